//! The short strings that items have in common.
//!
//! Each string of each item is written down as one number, with 42 bits of the string's hash above the item's number.
//! Sorting those numbers brings the holders of each string together, and no two strings are taken for one in practice.
//! A table of hashes that is small enough to be quicker has so many collisions that it costs 0.3% of an app's download.

/// Code is made of 16-bit units, and most instructions have two or three.
const STRING_STEP: usize = 2;
pub(crate) const STRING_LENGTHS: [usize; 2] = [4, 8];
/// A string that more items hold than this says nothing of which should be neighbours.
const MAX_HOLDERS: usize = 200;
const ITEM_BITS: u32 = 22;
/// The most items that can be told apart. That many code items take 80 MB, and callers order far less at a time.
const MAX_ITEMS: usize = 1 << ITEM_BITS;

/// Which items hold which features, in both directions.
pub(crate) struct Features {
    /// The features of all items, and where each item's start.
    by_item: Vec<u32>,
    item_starts: Vec<u32>,
    /// The holders of all features, and the start and the number of each feature's.
    holders: Vec<u32>,
    lists: Vec<(u32, u32)>,
}

impl Features {
    /// The strings of an item are those of `length` bytes, an even number, that start at a code unit.
    pub(crate) fn new(items: &[&[u8]], length: usize) -> Features {
        debug_assert!(items.len() <= MAX_ITEMS);
        let mut entries =
            Vec::with_capacity(items.iter().map(|item| item.len() / STRING_STEP).sum());
        for (item, bytes) in (0..).zip(items) {
            entries.extend(bytes.windows(length).step_by(STRING_STEP).map(|string| {
                let units = string
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&unit| u64::from(u16::from_le_bytes(unit)));
                let hash = units.fold(0, |hash: u64, unit| {
                    (hash.rotate_left(29) ^ unit).wrapping_mul(0x9e37_79b9_7f4a_7c15)
                });
                hash >> ITEM_BITS << ITEM_BITS | item
            }));
        }
        entries.sort_unstable();
        entries.dedup();

        let (mut holders, mut lists) = (Vec::new(), Vec::new());
        let mut item_starts = vec![0; items.len() + 2];
        for string in entries.chunk_by(|a, b| (a ^ b) >> ITEM_BITS == 0) {
            if (2..=MAX_HOLDERS).contains(&string.len()) {
                lists.push((holders.len() as u32, string.len() as u32));
                holders.extend(string.iter().map(|&entry| entry as u32 % MAX_ITEMS as u32));
            }
        }
        drop(entries);
        holders
            .iter()
            .for_each(|&item| item_starts[item as usize + 2] += 1);
        for item in 2..item_starts.len() {
            item_starts[item] += item_starts[item - 1];
        }
        // Each item's start lies one place up for now, and has become its end once its features are in.
        let mut by_item = vec![0; holders.len()];
        for (feature, &(start, count)) in (0..).zip(&lists) {
            for &item in &holders[start as usize..][..count as usize] {
                let next = &mut item_starts[item as usize + 1];
                by_item[*next as usize] = feature;
                *next += 1;
            }
        }
        Features {
            by_item,
            item_starts,
            holders,
            lists,
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.lists.len()
    }

    pub(crate) fn of(&self, item: usize) -> &[u32] {
        &self.by_item[self.item_starts[item] as usize..self.item_starts[item + 1] as usize]
    }

    pub(crate) fn holders(&self, feature: usize) -> &[u32] {
        let (start, count) = self.lists[feature];
        &self.holders[start as usize..][..count as usize]
    }

    /// Forgets the holders of a feature that fail `keep`, and returns the others.
    pub(crate) fn retain_holders(&mut self, feature: usize, keep: impl Fn(u32) -> bool) -> &[u32] {
        let (start, count) = &mut self.lists[feature];
        let holders = &mut self.holders[*start as usize..][..*count as usize];
        let mut kept = 0;
        for place in 0..holders.len() {
            holders[kept] = holders[place];
            kept += usize::from(keep(holders[place]));
        }
        *count = kept as u32;
        &holders[..kept]
    }
}
