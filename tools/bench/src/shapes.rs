//! Methods of any size, each of a shape that tempts some analysis into quadratic time.

use std::fmt::Write;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Shape {
    /// One block of arithmetic and calls
    Straight,
    /// Small loops and diamonds in a row
    Blocks,
    /// A try range and a handler for each call
    Handlers,
    /// Values that all stay live across calls until the end
    LiveValues,
    /// The static initialiser of an icon library: thousands of objects, built one by one and then stored in an array
    IconTable,
}

const CALL: &str = "invoke-static {v0}, LShape;->next(I)I\nmove-result v0";

impl Shape {
    /// The code units that one repetition takes.
    fn units_per_step(self) -> u32 {
        match self {
            Shape::Straight => 9,
            Shape::Blocks => 13,
            Shape::Handlers => 9,
            Shape::LiveValues => 10,
            Shape::IconTable => 13,
        }
    }

    /// Two parts of repetition `step`: all first parts come before all second ones.
    fn step(self, step: u32) -> [String; 2] {
        let (literal, kept) = (step % 100 + 2, 4 + step);
        match self {
            Shape::Straight => [
                format!("move v2, v0\nadd-int v1, v1, v2\nxor-int/lit8 v0, v1, {literal}\n{CALL}"),
                "".into(),
            ],
            Shape::Blocks => [
                format!(
                    ":head{step}\nif-gez v0, :else{step}\nadd-int/lit8 v1, v1, {literal}\ngoto :end{step}\n\
                     :else{step}\nmove v2, v0\nxor-int/2addr v1, v2\n\
                     :end{step}\nadd-int/lit16 v0, v0, {literal}\nif-lt v0, v1, :head{step}\nnop\nnop"
                ),
                "".into(),
            ],
            Shape::Handlers => [
                format!(
                    ":start{step}\n{CALL}\n:end{step}\ngoto :next{step}\n\
                     .catchall {{:start{step} .. :end{step}}} :handler{step}\n\
                     :handler{step}\nmove-exception v2\nadd-int/lit8 v1, v1, {literal}\n:next{step}\nadd-int/2addr v1, v0"
                ),
                "".into(),
            ],
            Shape::LiveValues => [
                format!("{CALL}\nmove/16 v{kept}, v0"),
                format!("move/from16 v2, v{kept}\nsub-int/2addr v1, v2"),
            ],
            Shape::IconTable => [
                format!(
                    "invoke-static {{v0}}, LShape;->icon(I)Ljava/lang/Object;\nmove-result-object v2\nmove-object/16 v{kept}, v2"
                ),
                format!(
                    "const/16 v0, {step}\nmove-object/from16 v2, v{kept}\naput-object v2, v3, v0"
                ),
            ],
        }
    }

    /// A class whose one method has about `units` code units, in smali.
    pub fn class(self, units: u32) -> String {
        let steps = units / self.units_per_step();
        let locals = 4 + if matches!(self, Shape::LiveValues | Shape::IconTable) {
            steps
        } else {
            0
        };
        let mut parts = [String::new(), String::new()];
        for step in 0..steps {
            for (part, text) in parts.iter_mut().zip(self.step(step)) {
                let _ = writeln!(part, "{text}");
            }
        }
        let [first, second] = parts;
        format!(
            ".class LShape;\n.super Ljava/lang/Object;\n.method static run(I[Ljava/lang/Object;)I\n.locals {locals}\n\
             move/from16 v0, p0\nmove v1, v0\nmove-object/from16 v3, p1\n{first}{second}return v1\n.end method\n"
        )
    }
}
