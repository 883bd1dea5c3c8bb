//! The copies that lifting keeps before a `monitor-enter`.
//!
//! The verifier follows each lock by its register, and loses track if one register and its copies hold different sets of
//! locks. That takes an object that is locked twice; for any other, the copy can go.

use crate::Subject;

use dexalloc_ir::{CopyCause, Def, Value};

pub(crate) fn remove_needless(subject: &mut Subject<'_>) {
    let function = &mut *subject.function;
    let places = || {
        subject
            .cfg
            .order()
            .iter()
            .flat_map(|&block| function.inst_range(block))
    };
    let locked = function.locked_values(subject.cfg);
    let mut locked: Vec<Value> = locked.map(|value| function.original(value)).collect();
    locked.sort_unstable();
    // A phi may be any of the others.
    if locked.len() > 1
        && locked
            .iter()
            .any(|&value| matches!(function.def(value), Def::Phi(_)))
    {
        return;
    }
    let is_locked_twice =
        |value| locked.get(locked.partition_point(|&other| other < value) + 1) == Some(&value);
    let needless: Vec<usize> = places()
        .filter(|&index| {
            let inst = function.inst(index);
            inst.cause == CopyCause::Lock
                && !inst.is_removed()
                && !is_locked_twice(function.original(inst.result))
        })
        .collect();
    for index in needless {
        let copy = *function.inst(index);
        function.replace(copy.result, function.args(&copy)[0]);
        function.inst_mut(index).remove();
    }
    subject.settle(false);
}
