//! Phis that choose nothing, and the kinds of phis and copies.

use dexalloc_dex::Opcode;
use dexalloc_ir::{Cfg, Function, Kind, PhiId, Value};

/// Each round reaches one loop deeper. What is left after these is only a missed saving.
const MAX_ROUNDS: usize = 32;

/// Replaces each phi whose inputs are all one value or itself.
pub(crate) fn remove_trivial(function: &mut Function, cfg: &Cfg) {
    if !function.has_phis() {
        return;
    }
    for _ in 0..MAX_ROUNDS {
        let mut changed = false;
        for &block in cfg.order() {
            for index in function.phi_ids(block) {
                let phi = function.phi(index);
                if let Some(only) = phi.result.get().and_then(|_| only_input(function, index)) {
                    function.replace(phi.result, only);
                    function.remove_phi(index);
                    changed = true;
                }
            }
        }
        if !(changed && cfg.has_cycle()) {
            return;
        }
    }
}

fn only_input(function: &Function, index: PhiId) -> Option<Value> {
    let phi = function.phi(index);
    let mut inputs = function
        .inputs_of(&phi)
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
                function.set_kind(result, kind);
                changed = cfg.has_cycle();
            }
        };
        for &block in cfg.order() {
            for index in function.phi_ids(block) {
                let phi = function.phi(index);
                for input in
                    (0..function.inputs_of(&phi).len()).filter(|_| phi.result != Value::NONE)
                {
                    widen(function, phi.result, function.inputs_of(&phi)[input].value);
                }
            }
            for index in function.inst_range(block) {
                let inst = function.inst(index);
                if inst.op == Opcode::MOVE {
                    let (result, source) = (inst.result, function.args(inst)[0]);
                    widen(function, result, source);
                }
            }
        }
    }
}
