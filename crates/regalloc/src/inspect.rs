//! Tells where the values of lowered code come from and which of them compete. Allocation does not need this; it serves
//! the command `dexalloc explain`, which shows a user why each move remains.

use crate::lower::Lowered;
use crate::search::MAX_ROUNDS;
use crate::walk::{Moment, Walker};
use dexalloc_dex::Opcode;
use dexalloc_ir::{Cfg, Value, ValueMap};
use std::ops::ControlFlow;

impl Lowered {
    /// For each value, the one from before lowering that it is a copy of. The variable of a phi counts as the phi's.
    pub fn roots(&self) -> ValueMap<Value> {
        let function = &self.function;
        // A copy's number is that of the value which it copies. But where one constant is used as two types, such as int
        // and float, `Flavour::number` in `constants` makes up a number for the float, and that names no value.
        let is_value = |&number: &u32| (number as usize) < function.value_count();
        let own = |value| self.number(value).filter(is_value).map_or(value, Value);
        let mut roots = ValueMap::from_vec(function.values().map(own).collect());
        let is_known = |value: Value| self.number(value).is_some();
        let mut readers = ValueMap::from_vec(vec![Value::NONE; function.value_count()]);
        for inst in function
            .insts()
            .iter()
            .filter(|inst| inst.op == Opcode::MOVE)
        {
            let source = function.args(inst)[0];
            if readers[source] == Value::NONE || is_known(inst.result) {
                readers[source] = inst.result;
            }
        }
        for variable in function.values().filter(|&value| !is_known(value)) {
            // Each round of splitting can put one more copy between a variable and its phi.
            let onward = std::iter::successors(Some(variable), |&value| readers[value].get());
            let phi = onward
                .take(MAX_ROUNDS as usize + 2)
                .find(|&value| is_known(value));
            roots[variable] = phi.map_or(variable, own);
        }
        roots
    }

    /// Shows the values that are live before each instruction, with its index. It shows none if they are too many.
    pub fn visit_live(&self, cfg: &Cfg, mut visit: impl FnMut(usize, &[Value])) {
        let (mut walker, mut code) = (Walker::default(), Lowered::default());
        // A walk leaves out the values that are parked.
        code.copy_from(self);
        code.traits.iter_mut().for_each(|it| it.is_parked = false);
        if walker.blocks.compute(&self.function, cfg, |_| true).is_ok() {
            let _: ControlFlow<()> = walker.walk(&code, cfg, |moment, _, index, _, live| {
                if moment == Moment::Before {
                    visit(index, live.members());
                }
                ControlFlow::Continue(())
            });
        }
    }
}
