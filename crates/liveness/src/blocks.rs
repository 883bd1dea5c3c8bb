//! Block liveness: a backward fixed point over bit sets, `in = use ∪ (out − def)`.
//!
//! Handlers count as successors, and see the values as they were before the throwing instruction.

use crate::paths::LiveLists;
use dexalloc_dex::NO_INDEX;
use dexalloc_ir::{Access, BitRows, BlockId, Cfg, Function, Unable, Value, ValueMap, refill};

/// Up to this many bits in all rows together, the rows are solved at once. Beyond it most bits would be zero, so
/// [`LiveLists`] are tried first.
const MAX_PLAIN_BITS: usize = 1 << 20;
/// The memory that one entry of the lists takes. The lists are given up once they would take more than the rows.
const ENTRY_BITS: usize = 96;

/// The values that are live at the borders of blocks. Constants with no place in the code are never live.
#[derive(Debug, Default)]
pub struct BlockLiveness {
    live_in: BitRows,
    defs: BitRows,
    lists: LiveLists,
    /// Whether the lists hold the result, and the rows are empty.
    is_listed: bool,
    /// Only values that cross a border have a column, which keeps the rows short.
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
        let (blocks, columns) = (function.block_count(), self.values.len());
        self.is_listed = blocks * columns > MAX_PLAIN_BITS
            && self.lists.compute(
                cfg,
                (blocks, columns),
                reads.clone(),
                writes.clone(),
                blocks * columns / ENTRY_BITS,
            );
        if self.is_listed {
            return self.live_in.reset(blocks, 0);
        }
        self.live_in.reset(blocks, columns)?;
        self.defs.reset(blocks, columns)?;
        reads.for_each(|(column, block)| self.live_in.insert(block.index(), column as usize));
        writes.for_each(|(column, block)| self.defs.insert(block.index(), column as usize));
        self.live_in.propagate_backward(&self.defs, function, cfg)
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
        let listed = if self.is_listed {
            self.lists.live_in.of(block)
        } else {
            &[]
        };
        self.live_in
            .ones(block.index())
            .chain(listed.iter().map(|&column| column as usize))
            .map(|column| self.values[column])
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
