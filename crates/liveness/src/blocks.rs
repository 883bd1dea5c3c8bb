//! Block liveness: the values that are live where a block starts or ends.
//!
//! This file lists what each block reads and writes, and [`LiveIn`] solves the rest. A phi reads its input at the end of
//! the block that the input comes from. A handler sees the values as they were before the throwing instruction.

use dexalloc_dex::NO_INDEX;
use dexalloc_ir::{Access, BlockId, Cfg, Function, LiveIn, Unable, Value, ValueMap, refill};

/// The values that are live at the borders of blocks. Constants with no place in the code are never live.
#[derive(Debug, Default)]
pub struct BlockLiveness {
    live_in: LiveIn,
    /// By the solver's number for it, which is its *column*, each value that crosses a border. No other value has one.
    values: Vec<Value>,
    states: ValueMap<ValueState>,
    uses: Vec<(u32, BlockId)>,
    writes: Vec<(BlockId, Value)>,
}

#[derive(Debug, Clone, Copy)]
struct ValueState {
    column: u32,
    /// The last block that was seen to read or write the value.
    seen_in: BlockId,
}

impl BlockLiveness {
    /// Values for which `is_tracked` is false are left out.
    pub fn compute(
        &mut self,
        function: &Function,
        cfg: &Cfg,
        is_tracked: impl Fn(Value) -> bool,
    ) -> Result<(), Unable> {
        self.values.clear();
        self.uses.clear();
        self.writes.clear();
        refill(
            &mut self.states,
            function.value_count(),
            ValueState {
                column: NO_INDEX,
                seen_in: BlockId::NONE,
            },
        );
        for &block in cfg.order() {
            self.scan(function, cfg, block, &is_tracked);
        }
        let reads = self.uses.iter().copied();
        let writes = self
            .writes
            .iter()
            .map(|&(block, value)| (self.states[value].column, block));
        let writes = writes.filter(|&(column, _)| column != NO_INDEX);
        self.live_in
            .solve(function, cfg, self.values.len(), reads, writes)
    }

    fn scan(
        &mut self,
        function: &Function,
        cfg: &Cfg,
        block: BlockId,
        is_tracked: impl Fn(Value) -> bool,
    ) {
        for phi in function.phis_of(block) {
            self.write(block, phi.result);
        }
        let mut visit = |access, value| match access {
            Access::Write => self.write(block, value),
            Access::Read if self.states[value].seen_in == block => {}
            Access::Read if function.as_constant(value).is_some() || !is_tracked(value) => {}
            Access::Read => self.read(block, value),
        };
        function.visit_accesses(cfg, block, &mut visit);
        if function.has_phis() {
            phi_uses(function, block).for_each(|value| visit(Access::Read, value));
        }
    }

    #[inline]
    fn read(&mut self, block: BlockId, value: Value) {
        let state = &mut self.states[value];
        state.seen_in = block;
        if state.column == NO_INDEX {
            state.column = self.values.len() as u32;
            self.values.push(value);
        }
        self.uses.push((state.column, block));
    }

    #[inline]
    fn write(&mut self, block: BlockId, value: Value) {
        if value != Value::NONE {
            self.states[value].seen_in = block;
            self.writes.push((block, value));
        }
    }

    /// The values that are live on entry to a block, before its phis. The result of a throwing instruction counts as
    /// written at the start of its block's normal successor, as a phi's does, and so is not live on entry there.
    #[inline]
    pub fn live_in(&self, block: BlockId) -> impl Iterator<Item = Value> + '_ {
        let columns = self.live_in.of(block);
        columns.map(|column| self.values[column as usize])
    }

    /// The values that are live on some edge out of a block, in order.
    pub fn live_out(&self, function: &Function, block: BlockId) -> Vec<Value> {
        let inputs =
            phi_uses(function, block).filter(|&value| function.as_constant(value).is_none());
        let mut values: Vec<Value> = function
            .targets(block)
            .flat_map(|target| self.live_in(target))
            .chain(inputs)
            .collect();
        values.sort_unstable();
        values.dedup();
        values
    }
}

/// The values that phis take from `block`.
fn phi_uses(function: &Function, block: BlockId) -> impl Iterator<Item = Value> + '_ {
    let inputs = function
        .targets(block)
        .flat_map(|target| function.phis_of(target))
        .flat_map(|phi| function.inputs_of(phi));
    inputs
        .filter(move |input| input.from == block)
        .map(|input| input.value)
}
