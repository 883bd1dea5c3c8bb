//! A debugger never shows a wrong value: random methods are stepped through, before and after.

use dexalloc::{Options, optimize};
use dexalloc_dex::{Body, Container, DebugInfo, DebugKind, DexFile, MethodItem};
use dexalloc_testkit::{Random, Smali};
use std::collections::{BTreeMap, BTreeSet};

/// The name and value of each local that a debugger shows.
type View = BTreeSet<(u32, i32)>;

/// Variables are v2 and up, v1 counts the rounds of a loop, and each store to the field ends a stretch.
fn random_method(number: u32, random: &mut Random) -> String {
    let count = random.pick(&[3, 8, 22]);
    let mut text = format!(
        ".method static m{number}(I)V | .locals {} | .param p0, \"p\" |",
        count + 2
    );
    for register in 2..count + 2 {
        text += &format!(
            "add-int/lit8 v{register}, p0, {register} | .local v{register}, \"n{register}\":I |"
        );
    }
    for label in 0..12 {
        let mut body = String::new();
        for _ in 0..random.between(2, 8) {
            let [a, b, c] = [(); 3].map(|()| 2 + random.below(count));
            body += &match random.below(10) {
                0 => format!("const/16 v{a}, {} |", random.below(3)),
                1 | 2 => format!("move/from16 v{a}, v{b} |"),
                3 | 4 => format!("add-int v{a}, v{b}, v{c} |"),
                5 => format!("move/from16 v0, v{b} | neg-int v0, v0 | move/from16 v{a}, v0 |"),
                6 => format!("add-int p0, p0, v{a} |"),
                7 => format!(".end local v{a} | sput v{b}, LA;->f:I | .restart local v{a} |"),
                _ => format!("sput v{a}, LA;->f:I |"),
            };
        }
        text += &match random.below(4) {
            3 => format!(
                "and-int/lit8 v0, p0, 1 | if-eqz v0, :e{label} | {body} goto :l{label} | :e{label} | sput v2, LA;->f:I | :l{label} |"
            ),
            0 => {
                format!(
                    "and-int/lit8 v0, v{}, 1 | if-eqz v0, :l{label} | {body} :l{label} |",
                    2 + random.below(count)
                )
            }
            1 => format!(
                "const/4 v1, 2 | :l{label} | {body} add-int/lit8 v1, v1, -1 | if-nez v1, :l{label} |"
            ),
            _ => body,
        };
    }
    (text + "return-void | .end method |").replace('|', "\n")
}

/// The name of the local in each register, at an address.
fn names_at(debug: &DebugInfo, parameter: u32, pc: u32) -> BTreeMap<u32, u32> {
    let mut open = BTreeMap::from([(parameter, debug.parameter_names[0])]);
    let mut last = open.clone();
    for event in debug.events.iter().take_while(|event| event.pc <= pc) {
        match event.kind {
            DebugKind::StartLocal { register, local } => _ = open.insert(register, local.name),
            DebugKind::RestartLocal { register } => _ = open.insert(register, last[&register]),
            DebugKind::EndLocal { register } => _ = open.remove(&register),
            _ => {}
        }
        last.extend(&open);
    }
    open
}

/// For each stretch, all that is shown within it and at its two ends, and what is shown at the store or return that ends it.
fn step_through(dex: &DexFile<'_>, method: &MethodItem, argument: i32) -> Vec<(View, View)> {
    let (mut body, mut debug) = (Body::default(), DebugInfo::default());
    body.decode(dex.code(method)).unwrap();
    debug
        .decode(dex.debug_item(method).unwrap(), body.units)
        .unwrap();
    let mut frame = vec![0x5eed; body.registers as usize];
    *frame.last_mut().unwrap() = argument;
    let (mut stretches, mut within, mut position) = (Vec::new(), View::new(), 0);
    loop {
        let insn = body.insns[position];
        let names = names_at(&debug, body.registers - 1, insn.pc);
        let view: View = names
            .into_iter()
            .map(|(register, name)| (name, frame[register as usize]))
            .collect();
        within.extend(&view);
        let (name, read) = (insn.op.info().name, |operand: usize| {
            frame[insn.regs[operand] as usize]
        });
        let operands = || match insn.op.info().operands.len() {
            3 => (read(1), read(2)),
            _ if insn.op.is_2addr() => (read(0), read(1)),
            _ => (read(1), insn.imm as i32),
        };
        position += 1;
        frame[insn.regs[0] as usize] = match name.split('/').next().unwrap() {
            "const" => insn.imm as i32,
            "move" => read(1),
            "neg-int" => read(1).wrapping_neg(),
            "add-int" => operands().0.wrapping_add(operands().1),
            "sub-int" => operands().0.wrapping_sub(operands().1),
            "and-int" => operands().0 & operands().1,
            "goto" | "if-eqz" | "if-nez" => {
                if insn.op.is_goto() || (read(0) == 0) == (name == "if-eqz") {
                    position = insn.target();
                }
                continue;
            }
            "sput" | "return-void" => {
                stretches.push((std::mem::replace(&mut within, view.clone()), view));
                if insn.op.is_return() {
                    return stretches;
                }
                continue;
            }
            "nop" => continue,
            other => panic!("{other} is not interpreted"),
        };
    }
}

#[test]
fn a_local_is_shown_with_its_value_or_not_at_all() {
    let (Some(smali), mut random) = (Smali::find(), Random::new(3)) else {
        return;
    };
    let methods: String = (0..150)
        .map(|number| random_method(number, &mut random))
        .collect();
    let input = smali.assemble_text(&[format!(".class LA;\n.super Ljava/lang/Object;\n{methods}")]);
    let mut options = Options::default();
    options.force_rewrite = true;
    let output = optimize(&input, &options).unwrap();
    assert_eq!(output.report.methods.rewritten, 150);
    let (old, new) = (
        Container::parse(&input).unwrap(),
        Container::parse(&output.bytes).unwrap(),
    );
    let (old, new, mut shown) = (&old.files()[0], &new.files()[0], [0, 0]);
    for ((old_method, new_method), argument) in old.methods().iter().zip(new.methods()).zip(100..) {
        let (before, after) = (
            step_through(old, old_method, argument),
            step_through(new, new_method, argument),
        );
        assert_eq!(before.len(), after.len());
        for (stretch, (before, after)) in before.iter().zip(&after).enumerate() {
            let place = || {
                format!(
                    "stretch {stretch} of {}",
                    old.method_signature(old_method.index)
                )
            };
            assert_eq!(
                &after.1 - &before.1,
                View::new(),
                "at the end of {}",
                place()
            );
            assert_eq!(&after.0 - &before.0, View::new(), "within {}", place());
            shown = [shown[0] + before.1.len(), shown[1] + after.1.len()];
        }
    }
    assert!(
        3 * shown[1] > shown[0],
        "only {} of {} locals are still shown",
        shown[1],
        shown[0]
    );
}
