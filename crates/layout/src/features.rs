//! The short strings that items have in common.
//!
//! Strings are known by a hash. Two that collide count as one, which can only make the order a little worse.

/// A string that more items hold than this says nothing of which should be neighbours.
const MAX_HOLDERS: u8 = 200;

/// Which items hold which features, in both directions.
pub(crate) struct Features {
    /// The features of all items, and where each item's end.
    by_item: Vec<u32>,
    item_ends: Vec<usize>,
    /// The holders of all features, and the start and the number of each feature's.
    holders: Vec<u32>,
    lists: Vec<(u32, u32)>,
}

/// There is one for each string of the input, so it is small: the table then mostly stays in the cache.
#[derive(Clone, Copy, Default)]
struct Bucket {
    /// Only the low bits of its number. An item that is taken for an earlier one merely lacks the feature.
    last_holder: u8,
    holders: u8,
}

impl Bucket {
    fn is_feature(self) -> bool {
        (2..=MAX_HOLDERS).contains(&self.holders)
    }
}

/// Of 32 buckets in a row: a bit for each that is a feature, and the number of features before them.
#[derive(Clone, Copy)]
struct Run {
    members: u32,
    before: u32,
}

impl Features {
    /// The strings of an item are those of `length` bytes, up to 8, that start at a multiple of `step`.
    pub(crate) fn new(items: &[&[u8]], step: usize, length: usize) -> Features {
        let strings = items
            .iter()
            .map(|item| item.len().div_ceil(step))
            .sum::<usize>();
        let bits = strings.next_power_of_two().ilog2().max(8);
        let mut buckets = vec![Bucket::default(); 1 << bits];
        let (mut by_item, mut count) = (vec![0; strings], 0);
        let mut item_ends = Vec::with_capacity(items.len());
        let mut padded = Vec::new();
        for (item, bytes) in items.iter().enumerate() {
            padded.clear();
            padded.extend_from_slice(bytes);
            padded.extend([0; 8]);
            let starts = (0..(bytes.len() + 1).saturating_sub(length)).step_by(step);
            for eight in starts.filter_map(|start| padded[start..].first_chunk()) {
                let word = u64::from_be_bytes(*eight) >> (64 - 8 * length);
                let hash = (word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as u32;
                // Whether a string counts cannot be predicted, so this is written without a branch.
                let bucket = &mut buckets[hash as usize];
                let is_new = (bucket.last_holder != item as u8) | (bucket.holders == 0);
                let counts = is_new & (bucket.holders <= MAX_HOLDERS);
                *bucket = Bucket {
                    last_holder: item as u8,
                    holders: bucket.holders + u8::from(counts),
                };
                by_item[count] = hash;
                count += usize::from(counts);
            }
            item_ends.push(count);
        }
        Features::of_buckets(buckets, by_item, item_ends)
    }

    /// Numbers the buckets that are features, drops the others from the items' lists, and lists the holders.
    fn of_buckets(
        buckets: Vec<Bucket>,
        mut by_item: Vec<u32>,
        mut item_ends: Vec<usize>,
    ) -> Features {
        let mut lists = Vec::new();
        let mut total = 0;
        let number = |buckets: &[Bucket]| {
            let flags = (0..)
                .zip(buckets)
                .map(|(bit, bucket)| u32::from(bucket.is_feature()) << bit);
            let run = Run {
                members: flags.sum(),
                before: lists.len() as u32,
            };
            let mut rest = run.members;
            while rest != 0 {
                lists.push((total, 0));
                total += u32::from(buckets[rest.trailing_zeros() as usize].holders);
                rest &= rest - 1;
            }
            run
        };
        let runs: Vec<Run> = buckets.chunks(32).map(number).collect();
        drop(buckets);
        let mut holders = vec![0; total as usize];
        let (mut read, mut kept) = (0, 0);
        for (item, end) in (0..).zip(&mut item_ends) {
            for place in read..*end {
                let (run, bit) = (
                    runs[by_item[place] as usize / 32],
                    1 << (by_item[place] % 32),
                );
                if run.members & bit != 0 {
                    let feature = run.before + (run.members & (bit - 1)).count_ones();
                    let (start, count) = &mut lists[feature as usize];
                    holders[(*start + *count) as usize] = item;
                    *count += 1;
                    by_item[kept] = feature;
                    kept += 1;
                }
            }
            read = std::mem::replace(end, kept);
        }
        by_item.truncate(kept);
        by_item.shrink_to_fit();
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
