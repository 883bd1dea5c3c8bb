//! Phis that choose nothing, and the kinds of phis and copies.

use dexalloc_dex::Opcode;
use dexalloc_ir::{Cfg, Function, Kind, Value, ValueMap};

/// Each round reaches one loop deeper. If these do not suffice, the phis stay, which is only a missed saving.
const MAX_ROUNDS: usize = 32;

/// Replaces each phi that can only ever hold one other value.
///
/// In nested loops such phis name each other, so none looks trivial by itself. Each round therefore assumes the best of a
/// phi that it has not yet seen, and the rounds go on until they agree.
pub(crate) fn remove_trivial(function: &mut Function, cfg: &Cfg) {
    if !function.has_phis() {
        return;
    }
    let mut sources: ValueMap<Value> = function.values().collect();
    let phis = || {
        cfg.order()
            .iter()
            .flat_map(|&block| function.phis_of(block))
    };
    phis().for_each(|phi| sources[phi.result] = Value::NONE);
    let has_settled = (0..MAX_ROUNDS).any(|_| {
        let mut changed = false;
        for phi in phis() {
            let mut inputs = function
                .inputs_of(phi)
                .iter()
                .map(|input| function.resolve(input.value))
                .filter(|&input| input != phi.result)
                .filter_map(|input| sources[input].get())
                .filter(|&source| source != phi.result);
            let first = inputs.next();
            let only = first.filter(|&first| inputs.all(|source| source == first));
            let source = only.unwrap_or(phi.result);
            changed |= std::mem::replace(&mut sources[phi.result], source) != source;
        }
        !(changed && cfg.has_cycle())
    });
    if !has_settled {
        return;
    }
    for &block in cfg.order() {
        for id in function.phi_ids(block) {
            if let Some(result) = function.phi(id).result.get()
                && sources[result] != result
            {
                function.replace(result, sources[result]);
                function.remove_phi(id);
            }
        }
    }
}

/// Gives each phi and copy the kind of its sources. A zero goes with either kind of narrow value.
pub(crate) fn infer_kinds(function: &mut Function, cfg: &Cfg) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let mut widen = |function: &mut Function, result: Value, source: Value| {
            let (own, kind) = (function.kind(result), function.kind(source));
            // The copy before a type test passes for a reference even if it is a zero, which may later merge with ints.
            let gives_way = matches!(own, Kind::Unknown | Kind::Zero)
                || (own, kind) == (Kind::Ref, Kind::Narrow);
            if gives_way && kind != Kind::Unknown && kind != own {
                function.set_kind(result, kind);
                changed = cfg.has_cycle();
            }
        };
        for &block in cfg.order() {
            for index in function.phi_ids(block) {
                let phi = function.phi(index);
                if phi.result == Value::NONE {
                    continue;
                }
                for input in 0..function.inputs_of(&phi).len() {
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
