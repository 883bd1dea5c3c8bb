//! Live-in sets as lists, for functions whose rows of bits would be long and nearly empty.
//!
//! Each value is followed back from its reads to its writes, so the work is in proportion to the result.

use dexalloc_dex::NO_INDEX;
use dexalloc_ir::{BlockId, BlockMap, Cfg, Groups, refill};

#[derive(Debug, Default)]
pub(crate) struct LiveLists {
    /// The columns that are live on entry to each block, in order.
    pub(crate) live_in: Groups<BlockId, u32>,
    readers: Groups<u32, BlockId>,
    writers: Groups<u32, BlockId>,
    found: Vec<(BlockId, u32)>,
    /// For each block, the last column that stops there: it is written there, or known to be live.
    stops: BlockMap<u32>,
}

impl LiveLists {
    /// `reads` has each block that reads a column before writing it, once. Gives up past `limit` entries.
    pub(crate) fn compute(
        &mut self,
        cfg: &Cfg,
        (blocks, columns): (usize, usize),
        reads: impl Iterator<Item = (u32, BlockId)> + Clone,
        writes: impl Iterator<Item = (u32, BlockId)> + Clone,
        limit: usize,
    ) -> bool {
        self.readers.fill(columns, reads);
        self.writers.fill(columns, writes);
        self.found.clear();
        refill(&mut self.stops, blocks, NO_INDEX);
        for column in 0..columns as u32 {
            let (readers, mut next) = (self.readers.of(column), self.found.len());
            readers
                .iter()
                .chain(self.writers.of(column))
                .for_each(|&block| self.stops[block] = column);
            self.found
                .extend(readers.iter().map(|&block| (block, column)));
            while let Some(&(block, _)) = self.found.get(next) {
                next += 1;
                for &from in cfg.predecessors(block) {
                    if std::mem::replace(&mut self.stops[from], column) != column {
                        self.found.push((from, column));
                    }
                }
            }
            if self.found.len() > limit {
                return false;
            }
        }
        self.live_in.fill(blocks, self.found.iter().copied());
        true
    }
}
