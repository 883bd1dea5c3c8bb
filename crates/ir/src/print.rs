//! Functions as text, with ids as numbers.

use crate::{Function, Inst, Value};
use dexalloc_dex::{IndexKind, Opcode};
use std::fmt;

impl Function {
    /// A value's name, or its bits if it is a constant with no place in the code.
    pub fn value_text(&self, value: Value) -> String {
        self.as_constant(value)
            .map_or_else(|| format!("{value:?}"), |bits| format!("#{bits}"))
    }

    fn inst_text(&self, inst: &Inst) -> String {
        let mut words: Vec<String> = self
            .args(inst)
            .iter()
            .map(|&value| self.value_text(value))
            .collect();
        match inst.op.info().index {
            IndexKind::None if inst.op == Opcode::CONST || inst.has_literal() => {
                words.push(inst.imm.to_string())
            }
            IndexKind::None => {}
            table => words.push(format!("{table:?}#{}", inst.index())),
        }
        let result = inst
            .result
            .get()
            .map_or_else(String::new, |result| format!("{result:?} = "));
        format!("{result}{:?} {}", inst.op, words.join(", "))
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "parameters {:?}", self.parameters)?;
        for block in self.layout() {
            writeln!(f, "{block:?}:")?;
            for phi in self.phis_of(block) {
                let inputs = self
                    .inputs_of(phi)
                    .iter()
                    .map(|input| format!("{:?}: {}", input.from, self.value_text(input.value)));
                writeln!(
                    f,
                    "  {:?} = phi {}",
                    phi.result,
                    inputs.collect::<Vec<_>>().join(", ")
                )?;
            }
            for inst in self
                .insts_of(block)
                .iter()
                .filter(|inst| !inst.is_removed())
            {
                writeln!(f, "  {}", self.inst_text(inst).trim_end())?;
            }
            for (word, edges) in [
                ("to", self.successors(block)),
                ("catch", self.handlers(block)),
            ] {
                if !edges.is_empty() {
                    writeln!(
                        f,
                        "  {word} {:?}",
                        edges.iter().map(|edge| edge.to).collect::<Vec<_>>()
                    )?;
                }
            }
        }
        Ok(())
    }
}
