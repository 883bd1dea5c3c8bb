//! Finds places for items in an order that is already there: that of the last release.
//!
//! The old file is cut into *zones*. An item's *score* in a zone is the number of its features that another item in or
//! near that zone holds, since deflate then pays for them once. An item goes to the zone with its best score, behind
//! the item there with which it shares most.

use crate::features::{Features, STRING_LENGTHS};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const ZONE_BYTES: u32 = 8192;
/// So many zones on each side are near, which is a little less than deflate's window.
const NEAR_ZONES: u32 = 2;
/// An item moves only for at least this many more features, and one more for each [`BYTES_PER_GAIN`]. Its registers
/// and those of its neighbours have been fitted to the place that it leaves.
const LEAST_GAIN: usize = 4;
const BYTES_PER_GAIN: usize = 16;

/// `offsets` has the old offset of each item, or `None` for a new one. The result has the offset behind which an item
/// should now lie: for each new item that resembles another, and for up to `budget` bytes of the old ones that gain most.
pub fn better_places(
    items: &[&[u8]],
    offsets: &[Option<u32>],
    mut budget: usize,
) -> Vec<Option<u32>> {
    let mut order = OldOrder {
        sets: STRING_LENGTHS.map(|length| Features::new(items, length)),
        offsets: offsets.to_vec(),
        scores: Vec::new(),
    };
    let mut places = vec![None; items.len()];
    for item in (0..items.len()).filter(|&item| offsets[item].is_none()) {
        places[item] = order.best_zone(item).map(|(zone, _)| order.put(item, zone));
    }
    if budget == 0 {
        return places;
    }
    let pays = |order: &mut OldOrder, item: usize| {
        let least = LEAST_GAIN + items[item].len() / BYTES_PER_GAIN;
        order.best_zone(item).filter(|&(_, gain)| gain >= least)
    };
    let mut movers = Vec::new();
    for item in (0..items.len()).filter(|&item| offsets[item].is_some()) {
        if let Some((_, gain)) = pays(&mut order, item) {
            movers.push((Reverse(1024 * gain / items[item].len().max(1)), item));
        }
    }
    movers.sort_unstable();
    for (_, item) in movers {
        // Earlier moves may have brought it company.
        if items[item].len() <= budget
            && let Some((zone, _)) = pays(&mut order, item)
        {
            budget -= items[item].len();
            places[item] = Some(order.put(item, zone));
        }
    }
    places
}

struct OldOrder {
    sets: [Features; 2],
    /// By item, once it has a place.
    offsets: Vec<Option<u32>>,
    /// By zone: the score of the item in hand, and the number of the last feature that has counted.
    scores: Vec<(u32, u32)>,
}

impl OldOrder {
    /// For each feature of `item`, the items that hold it.
    fn holders(sets: &[Features], item: usize) -> impl Iterator<Item = &[u32]> {
        sets.iter().flat_map(move |set| {
            let features = set.of(item).iter();
            features.map(|&feature| set.holders(feature as usize))
        })
    }

    /// The zone with the best score, and by how much that exceeds the score where the item is.
    fn best_zone(&mut self, item: usize) -> Option<(u32, usize)> {
        self.scores.clear();
        for (feature, holders) in (1..).zip(Self::holders(&self.sets, item)) {
            let others = holders.iter().filter(|&&other| other as usize != item);
            for offset in others.filter_map(|&other| self.offsets[other as usize]) {
                let zone = offset / ZONE_BYTES;
                let near =
                    zone.saturating_sub(NEAR_ZONES) as usize..(zone + NEAR_ZONES + 1) as usize;
                self.scores.resize(self.scores.len().max(near.end), (0, 0));
                for (score, last) in &mut self.scores[near] {
                    *score += u32::from(std::mem::replace(last, feature) != feature);
                }
            }
        }
        let own = self.offsets[item].and_then(|it| self.scores.get((it / ZONE_BYTES) as usize));
        let (zone, best) = (0..).zip(&self.scores).max_by_key(|(_, score)| score.0)?;
        Some((zone, (best.0 - own.map_or(0, |own| own.0)) as usize))
    }

    /// Gives `item` the offset of the item near `zone` with which it shares most.
    fn put(&mut self, item: usize, zone: u32) -> u32 {
        let mut shared: BTreeMap<u32, u32> = BTreeMap::new();
        let holders = Self::holders(&self.sets, item).flatten();
        let others = holders.filter(|&&other| other as usize != item);
        for offset in others.filter_map(|&other| self.offsets[other as usize]) {
            let distance = (offset / ZONE_BYTES).abs_diff(zone);
            if distance <= NEAR_ZONES {
                *shared.entry(offset).or_default() += 2 * NEAR_ZONES - distance;
            }
        }
        let best = shared.into_iter().max_by_key(|&(_, count)| count);
        *self.offsets[item].insert(best.map_or(zone * ZONE_BYTES, |(offset, _)| offset))
    }
}
