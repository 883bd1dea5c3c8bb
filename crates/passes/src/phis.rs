//! Phis that choose nothing, and the kinds of phis and copies.

use dexalloc_dex::Opcode;
use dexalloc_ir::{Cfg, Function, Kind, Value};

/// Each round reaches one loop deeper. What is left after these is only a missed saving.
const MAX_ROUNDS: usize = 32;

/// Replaces each phi whose inputs are all one value or itself.
pub(crate) fn remove_trivial(function: &mut Function, cfg: &Cfg) {
    if function.phis.is_empty() {
        return;
    }
    for _ in 0..MAX_ROUNDS {
        let mut changed = false;
        for &block in cfg.order() {
            for index in function.blocks[block].phis.range() {
                let phi = function.phis[index];
                if let Some(only) = phi.result.get().and_then(|_| only_input(function, index)) {
                    function.replace(phi.result, only);
                    function.phis[index].result = Value::NONE;
                    changed = true;
                }
            }
        }
        if !(changed && cfg.has_cycle()) {
            return;
        }
    }
}

fn only_input(function: &Function, index: usize) -> Option<Value> {
    let phi = &function.phis[index];
    let mut inputs = function
        .inputs_of(phi)
        .iter()
        .map(|input| function.resolve(input.value))
        .filter(|&value| value != phi.result);
    let first = inputs.next()?;
    inputs.all(|value| value == first).then_some(first)
}

/// Gives each phi and copy the kind of its sources. A zero goes with either kind of narrow value.
pub(crate) fn infer_kinds(function: &mut Function, cfg: &Cfg) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let mut widen = |function: &mut Function, result: Value, source: Value| {
            let (own, kind) = (function.kind(result), function.kind(source));
            if matches!(own, Kind::Unknown | Kind::Zero) && kind != Kind::Unknown && kind != own {
                function.values[result].kind = kind;
                changed = cfg.has_cycle();
            }
        };
        for &block in cfg.order() {
            for index in function.blocks[block].phis.range() {
                let phi = function.phis[index];
                for input in phi.inputs.range().filter(|_| phi.result != Value::NONE) {
                    widen(function, phi.result, function.phi_inputs[input].value);
                }
            }
            for index in function.blocks[block].insts.range() {
                let inst = &function.insts[index];
                if inst.op == Opcode::MOVE {
                    let (result, source) = (inst.result, function.args(inst)[0]);
                    widen(function, result, source);
                }
            }
        }
    }
}
