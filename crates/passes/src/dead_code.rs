//! Removes what sparse liveness finds dead.

use crate::Subject;
use dexalloc_dex::Opcode;
use dexalloc_ir::{Inst, Pass, Value};
use dexalloc_liveness::SparseLiveness;

/// A round that removes edges can leave more dead code behind.
const MAX_ROUNDS: usize = 4;

/// Dead copies and phis go even if the pass is off: they may mix kinds that no move can copy.
pub(crate) fn remove(subject: &mut Subject<'_>, liveness: &mut SparseLiveness) {
    let is_on = subject.ledger.allows(Pass::DeadCode);
    for _ in 0..MAX_ROUNDS {
        let function = &*subject.function;
        if is_on {
            liveness.compute(function, subject.cfg, |inst| {
                SparseLiveness::has_effect(function, inst)
            });
        } else {
            liveness.compute(function, subject.cfg, |inst: &Inst| {
                !inst.is_removed() && inst.op != Opcode::MOVE
            });
        }
        if !sweep(subject, liveness, is_on) {
            return;
        }
        subject.settle(true);
    }
}

/// Tells whether edges have gone.
fn sweep(subject: &mut Subject<'_>, liveness: &SparseLiveness, drops_results: bool) -> bool {
    let mut edges_changed = false;
    subject
        .function
        .retain_phis(|result| liveness.is_live(result));
    for place in 0..subject.cfg.order().len() {
        let block = subject.cfg.order()[place];
        for index in subject.function.inst_range(block) {
            let inst = *subject.function.inst(index);
            if liveness.is_needed(index) {
                if drops_results
                    && inst.op.has_arguments()
                    && inst
                        .result
                        .get()
                        .is_some_and(|result| !liveness.is_live(result))
                {
                    subject.ledger.credit(Pass::DeadCode, 1);
                    subject.function.inst_mut(index).result = Value::NONE;
                }
            } else if inst.is_branch() {
                subject.credit(Pass::DeadCode, &inst);
                subject.function.decide_branch(block, 0);
                edges_changed = true;
            } else if !inst.is_removed() {
                subject.credit(Pass::DeadCode, &inst);
                edges_changed |= subject.function.remove_inst(block, index);
            }
        }
    }
    edges_changed
}
