//! Instructions waiting to be inserted.

use dexalloc_dex::Span;
use dexalloc_ir::{BlockId, Cfg, Def, Function, Groups, Inst, Value};

#[derive(Debug, Default)]
pub(crate) struct Edits {
    /// The place is four times the index, plus the turn among the insertions there.
    insertions: Vec<(BlockId, u32, Inst)>,
    by_block: Groups<(u32, u32)>,
    order: Vec<(u32, u32)>,
    rebuilt: Vec<Inst>,
}

impl Edits {
    /// Puts `inst` before the instruction at `index`, or at the end of the block, and after earlier insertions there.
    #[inline]
    pub(crate) fn insert(&mut self, block: BlockId, index: usize, inst: Inst) {
        self.insertions.push((block, 4 * index as u32 + 1, inst));
    }

    /// Like [`Edits::insert`], but ahead of what that puts at the same place.
    pub(crate) fn insert_first(&mut self, block: BlockId, index: usize, inst: Inst) {
        self.insertions.push((block, 4 * index as u32, inst));
    }

    /// Like [`Edits::insert`], but behind what that puts at the same place.
    pub(crate) fn insert_last(&mut self, block: BlockId, index: usize, inst: Inst) {
        self.insertions.push((block, 4 * index as u32 + 2, inst));
    }

    /// Lays the instructions out again in the order of the code, without removed and unreachable ones.
    pub(crate) fn apply(&mut self, function: &mut Function, cfg: &Cfg) {
        self.order.clear();
        self.order.extend(
            self.insertions
                .iter()
                .enumerate()
                .map(|(number, &(_, place, _))| (place, number as u32)),
        );
        self.order.sort_unstable();
        let keyed = self
            .order
            .iter()
            .map(|&entry| (self.insertions[entry.1 as usize].0.0, entry));
        self.by_block.fill(function.blocks.len(), keyed);
        self.rebuilt.clear();
        let mut next = Some(BlockId::ENTRY);
        while let Some(block) = next {
            let start = self.rebuilt.len() as u32;
            if cfg.is_reachable(block) {
                let mut keep = |inst: &Inst| {
                    if !inst.is_removed() {
                        if inst.result != Value::NONE
                            && function.values[inst.result].def != Def::Variable
                        {
                            function.values[inst.result].def = Def::Inst(self.rebuilt.len() as u32);
                        }
                        self.rebuilt.push(*inst);
                    }
                };
                let mut rest = function.blocks[block].insts.range();
                for &(place, number) in self.by_block.of(block.0) {
                    let index = place / 4;
                    function.insts[rest.start..index as usize]
                        .iter()
                        .for_each(&mut keep);
                    keep(&self.insertions[number as usize].2);
                    rest.start = index as usize;
                }
                function.insts[rest].iter().for_each(keep);
            }
            function.blocks[block].insts = Span {
                start,
                len: self.rebuilt.len() as u32 - start,
            };
            next = function.blocks[block].next.get();
        }
        std::mem::swap(&mut function.insts, &mut self.rebuilt);
        self.insertions.clear();
    }

    /// Forgets what a failed attempt has left.
    pub(crate) fn clear(&mut self) {
        self.insertions.clear();
    }
}
