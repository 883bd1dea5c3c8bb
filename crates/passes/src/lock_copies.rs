//! The copies that lifting keeps before a `monitor-enter`.
//!
//! The verifier follows each lock by its register, and loses track if one register and its copies hold different sets of
//! locks. That takes an object that is locked twice; for any other, the copy can go.

use crate::Subject;
use dexalloc_dex::Opcode;
use dexalloc_ir::{CopyCause, Def, Function, Value};

pub(crate) fn remove_needless(subject: &mut Subject<'_>) {
    let function = &mut *subject.function;
    let places = || {
        subject
            .cfg
            .order()
            .iter()
            .flat_map(|&block| function.blocks[block].insts.range())
    };
    let locks = places()
        .map(|index| &function.insts[index])
        .filter(|inst| inst.op == Opcode::MONITOR_ENTER);
    let mut locked: Vec<Value> = locks
        .map(|lock| original(function, function.args(lock)[0]))
        .collect();
    locked.sort_unstable();
    // A phi may be any of the others.
    if locked.len() > 1
        && locked
            .iter()
            .any(|&value| matches!(function.values[value].def, Def::Phi(_)))
    {
        return;
    }
    let is_locked_twice =
        |value| locked.get(locked.partition_point(|&other| other < value) + 1) == Some(&value);
    let needless: Vec<usize> = places()
        .filter(|&index| {
            let inst = &function.insts[index];
            inst.cause == CopyCause::Lock
                && !inst.is_removed()
                && !is_locked_twice(original(function, inst.result))
        })
        .collect();
    for index in needless {
        let copy = function.insts[index];
        function.replace(copy.result, function.args(&copy)[0]);
        function.insts[index].remove();
    }
    subject.settle(false);
}

fn original(function: &Function, mut value: Value) -> Value {
    while let Some(copy) = function
        .definition(value)
        .filter(|inst| inst.op == Opcode::MOVE)
    {
        value = function.args(copy)[0];
    }
    value
}
