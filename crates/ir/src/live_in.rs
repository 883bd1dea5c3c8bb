//! The one solver for liveness between the blocks of a function. SSA renaming runs it on variables, and the allocator
//! on values.
//!
//! The caller numbers what it follows, and each such number is a *column*. A column is live on entry to a block if the
//! block reads it before writing it, or if the block does not write it and it is live on entry to a successor. Handlers
//! count as successors.
//!
//! Columns are solved in *banks* of 64, so that a set of them is one word. A bank's words start at the blocks that read
//! its columns, and spread to predecessors for as long as one grows. A block that they never reach costs that bank
//! nothing. That matters in a huge method, where most values live in only a few of its blocks.

use crate::{BlockId, BlockMap, Cfg, Function, Groups, Unable, refill};
use std::collections::BinaryHeap;

const BANK_SIZE: u32 = u64::BITS;
/// This many words take 320 MiB, in the two tables that hold them.
const MAX_WORDS: usize = 1 << 23;

/// The columns that are live on entry to each block.
#[derive(Debug, Default)]
pub struct LiveIn {
    /// For each block, the banks of which any column is live, in order, each with its word.
    words: Groups<BlockId, (u32, u64)>,
    /// The same, in the order in which it is found.
    found: Vec<(BlockId, (u32, u64))>,
    /// By bank, the blocks that read or write one of its columns, with that column's bit.
    reads: Groups<u32, (BlockId, u64)>,
    writes: Groups<u32, (BlockId, u64)>,
    /// The state of the bank in hand. It is blank again before the next one.
    states: BlockMap<BlockState>,
    /// The ranks of the blocks whose word has grown since their predecessors saw it. The latest block is taken first,
    /// so that outside loops no block needs a second turn.
    pending: BinaryHeap<u32>,
}

#[derive(Debug, Clone, Copy, Default)]
struct BlockState {
    live: u64,
    written: u64,
    is_pending: bool,
}

impl LiveIn {
    /// `reads` pairs each column with the blocks that read it before writing it, and `writes` with those that write it.
    pub fn solve(
        &mut self,
        function: &Function,
        cfg: &Cfg,
        columns: usize,
        reads: impl Iterator<Item = (u32, BlockId)> + Clone,
        writes: impl Iterator<Item = (u32, BlockId)> + Clone,
    ) -> Result<(), Unable> {
        let banks = columns.div_ceil(BANK_SIZE as usize);
        let by_bank = |(column, block)| (column / BANK_SIZE, (block, bit_of(column)));
        self.reads.fill(banks, reads.map(by_bank));
        self.writes.fill(banks, writes.map(by_bank));
        refill(
            &mut self.states,
            function.block_count(),
            BlockState::default(),
        );
        self.found.clear();
        for bank in 0..banks as u32 {
            self.solve_bank(cfg, bank);
            if self.found.len() > MAX_WORDS {
                return Err(Unable::TooLarge);
            }
        }
        self.words
            .fill(function.block_count(), self.found.iter().copied());
        Ok(())
    }

    fn solve_bank(&mut self, cfg: &Cfg, bank: u32) {
        for &(block, bit) in self.writes.of(bank) {
            self.states[block].written |= bit;
        }
        let first_found = self.found.len();
        for place in 0..self.reads.of(bank).len() {
            let (block, bit) = self.reads.of(bank)[place];
            self.make_live(cfg, block, (bank, bit));
        }
        while let Some(rank) = self.pending.pop() {
            let block = cfg.order()[rank as usize];
            self.states[block].is_pending = false;
            for &from in cfg.predecessors(block) {
                let word = self.states[block].live & !self.states[from].written;
                self.make_live(cfg, from, (bank, word));
            }
        }
        for (block, (_, word)) in &mut self.found[first_found..] {
            *word = std::mem::take(&mut self.states[*block].live);
        }
        for &(block, _) in self.writes.of(bank) {
            self.states[block].written = 0;
        }
    }

    #[inline]
    fn make_live(&mut self, cfg: &Cfg, block: BlockId, (bank, word): (u32, u64)) {
        let state = &mut self.states[block];
        if word & !state.live == 0 {
            return;
        }
        if state.live == 0 {
            // The word is filled in once the bank has settled.
            self.found.push((block, (bank, 0)));
        }
        state.live |= word;
        if !std::mem::replace(&mut state.is_pending, true) {
            self.pending.push(cfg.rank(block));
        }
    }

    #[inline]
    pub fn contains(&self, block: BlockId, column: u32) -> bool {
        let words = self.words.of(block);
        let place = words.binary_search_by_key(&(column / BANK_SIZE), |&(bank, _)| bank);
        place.is_ok_and(|place| words[place].1 & bit_of(column) != 0)
    }

    /// The columns that are live on entry to `block`, in order.
    #[inline]
    pub fn of(&self, block: BlockId) -> impl Iterator<Item = u32> + '_ {
        self.words.of(block).iter().flat_map(|&(bank, word)| {
            let without_lowest = |&word: &u64| Some(word & (word - 1)).filter(|&rest| rest != 0);
            std::iter::successors(Some(word), without_lowest)
                .map(move |word| bank * BANK_SIZE + word.trailing_zeros())
        })
    }
}

fn bit_of(column: u32) -> u64 {
    1 << (column % BANK_SIZE)
}
