//! The short strings that items have in common.
//!
//! Strings are known by a hash. Two that collide count as one, which can only make the order a little worse.

/// A string that more items hold than this says nothing of which should be neighbours.
const MAX_HOLDERS: u32 = 200;
const NONE: u32 = u32::MAX;

/// Which items hold which features, in both directions.
pub(crate) struct Features {
    /// The features of all items, and where each item's end.
    by_item: Vec<u32>,
    item_ends: Vec<usize>,
    /// The holders of all features, and the start and the number of each feature's.
    holders: Vec<u32>,
    lists: Vec<(u32, u32)>,
}

#[derive(Clone, Copy)]
struct Bucket {
    last_holder: u32,
    holders: u32,
}

impl Features {
    /// The strings of an item are those of each of `lengths`, up to 7, that start at a multiple of `step`.
    pub(crate) fn new(items: &[&[u8]], step: usize, lengths: &[usize]) -> Features {
        let strings = items.iter().map(|item| item.len()).sum::<usize>() / step * lengths.len();
        let bits = strings.next_power_of_two().ilog2().max(8);
        let empty = Bucket {
            last_holder: NONE,
            holders: 0,
        };
        let mut buckets = vec![empty; 1 << bits];
        let mut by_item = Vec::with_capacity(strings);
        let mut item_ends = Vec::with_capacity(items.len());
        let mut padded = Vec::new();
        for (item, bytes) in (0..).zip(items) {
            padded.clear();
            padded.extend_from_slice(bytes);
            padded.extend([0; 8]);
            for &length in lengths {
                let starts = (0..(bytes.len() + 1).saturating_sub(length)).step_by(step);
                for eight in starts.filter_map(|start| padded[start..].first_chunk()) {
                    // The leading 1 keeps strings of different lengths apart.
                    let word = 1 << (8 * length) | u64::from_be_bytes(*eight) >> (64 - 8 * length);
                    let hash = (word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as u32;
                    let bucket = &mut buckets[hash as usize];
                    if std::mem::replace(&mut bucket.last_holder, item) != item {
                        bucket.holders += 1;
                        by_item.push(hash);
                    }
                }
            }
            item_ends.push(by_item.len());
        }
        Features::of_buckets(&buckets, by_item, item_ends)
    }

    /// Numbers the buckets that are features, drops the others from the items' lists, and lists the holders.
    fn of_buckets(
        buckets: &[Bucket],
        mut by_item: Vec<u32>,
        mut item_ends: Vec<usize>,
    ) -> Features {
        let mut lists = Vec::new();
        let mut total = 0;
        let number = |bucket: &Bucket| {
            if !(2..=MAX_HOLDERS).contains(&bucket.holders) {
                return NONE;
            }
            lists.push((total, 0));
            total += bucket.holders;
            lists.len() as u32 - 1
        };
        let numbers: Vec<u32> = buckets.iter().map(number).collect();
        let mut holders = vec![0; total as usize];
        let (mut read, mut kept) = (0, 0);
        for (item, end) in (0..).zip(&mut item_ends) {
            for place in read..*end {
                let feature = numbers[by_item[place] as usize];
                if let Some((start, count)) = lists.get_mut(feature as usize) {
                    holders[(*start + *count) as usize] = item;
                    *count += 1;
                    by_item[kept] = feature;
                    kept += 1;
                }
            }
            read = std::mem::replace(end, kept);
        }
        by_item.truncate(kept);
        Features {
            by_item,
            item_ends,
            holders,
            lists,
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.lists.len()
    }

    pub(crate) fn of(&self, item: usize) -> &[u32] {
        let start = item.checked_sub(1).map_or(0, |last| self.item_ends[last]);
        &self.by_item[start..self.item_ends[item]]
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
