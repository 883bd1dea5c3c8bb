//! Short methods whose branches lead anywhere, as an obfuscator's do. They are valid, but need not end, so none is run.

use crate::Random;

const TESTS: [&str; 6] = ["eq", "ne", "lt", "ge", "gt", "le"];

/// The smali text of a class with `methods` such methods.
pub fn tangled_class(seed: u64, methods: usize) -> String {
    let mut random = Random::new(seed);
    let methods: String = (0..methods)
        .map(|number| method(number, &mut random))
        .collect();
    format!(
        ".class LTangles;\n.super Ljava/lang/Object;\n.field static s:I\n.field static t:I\n{methods}"
    )
}

/// All registers are parameters, so that each is an int on every path. The label `:Ln` is on instruction `n`.
fn method(number: usize, random: &mut Random) -> String {
    let (registers, most) = (random.between(2, 4), random.pick(&[6, 10, 16, 24]));
    let length = random.between(3, most);
    let mut code = String::new();
    let mut tables = String::new();
    for position in 0..length {
        let [a, b, c] = [(); 3].map(|()| random.below(registers));
        let (literal, test) = (random.pick(&[-1, 0, 0, 1, 2, 3]), random.pick(&TESTS));
        let target = |random: &mut Random| match position > 0 && random.percent(20) {
            true => random.below(position),
            false => random.between(position + 1, length),
        };
        let insn = match random.below(17) {
            0 | 1 => format!("const/4 p{a}, {literal}"),
            2 | 3 => format!("move p{a}, p{b}"),
            4 => format!(
                "{}-int/lit8 p{a}, p{b}, {literal}",
                random.pick(&["add", "add", "mul", "div", "and"])
            ),
            5 | 6 => format!(
                "{}-int p{a}, p{b}, p{c}",
                random.pick(&["add", "sub", "div", "xor"])
            ),
            7 | 8 => format!("if-{test}z p{a}, :L{}", target(random)),
            9 => format!("if-{test} p{a}, p{b}, :L{}", target(random)),
            10 => format!("goto :L{}", target(random)),
            11 => {
                let case = |key| {
                    random
                        .percent(40)
                        .then(|| format!("{key} -> :L{}\n", target(random)))
                };
                let cases: String = (-1..5).filter_map(case).collect();
                tables += &format!(":S{position}\n.sparse-switch\n{cases}.end sparse-switch\n");
                format!("sparse-switch p{a}, :S{position}")
            }
            12 => format!("sget p{a}, LTangles;->s:I"),
            13 | 14 => format!("sput p{a}, LTangles;->{}:I", random.pick(&["s", "t"])),
            15 => format!("invoke-static {{p{a}}}, LOutside;->take(I)V"),
            _ => format!("{} p{a}", random.pick(&["return", "neg-int p0,"])),
        };
        code += &format!(":L{position}\n{insn}\n");
    }
    if random.percent(25) {
        let start = random.below(length);
        let (end, handler) = (random.between(start + 1, length), random.between(1, length));
        tables += &format!(".catchall {{:L{start} .. :L{end}}} :L{handler}\n");
    }
    let parameters = "I".repeat(registers as usize);
    format!(
        ".method static m{number}({parameters})I\n.locals 0\n{code}:L{length}\nreturn p0\n{tables}.end method\n"
    )
}
