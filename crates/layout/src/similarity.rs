//! Puts items that hold the same byte strings close together, so that deflate finds more matches, and nearer ones.
//!
//! A *feature* is a short string that several items hold, but not so many that it is always near anyway. The order is
//! built greedily. Placing an item *warms* its features, and warmth fades with each byte that is placed after it. The
//! next item is the one whose features are warmest on average. A feature counts for more the fewer items are left that
//! could use it.
//!
//! Instead of cooling everything after each step, new warmth is made ever hotter, and all figures are scaled down from
//! time to time. Only additions, multiplications, divisions and square roots are used, which give the same result on
//! every machine.

use crate::features::{Features, STRING_LENGTHS};
use rayon::prelude::*;

/// Warmth falls to 1/e over this many bytes, which is somewhat less than deflate's window.
const FADING_BYTES: f32 = 25_000.0;
/// A feature that is still this warm is not warmed again. That saves half of the work and costs next to nothing.
const WARM_ENOUGH: f32 = 0.8;
/// Added for each form to the number of an item's features, so that a small item needs more than one lucky string to be chosen.
const PRIOR_FEATURES: f32 = 15.0;
const RESCALE_ABOVE: f32 = 1e12;
/// The best score is kept for each block of this many items.
const BLOCK: usize = 128;
const PLACED: f32 = -1.0;

/// The places of the items in their new order. Of two that are as good, the earlier comes first.
///
/// Each of the `forms`, of which there is at least one, lists all items. Their features are counted apart.
pub fn similar_together(forms: &[Vec<&[u8]>]) -> Vec<u32> {
    let items = &forms[0];
    let kinds = (forms.par_iter()).flat_map(|form| STRING_LENGTHS.map(|length| (form, length)));
    let of_kind = |(form, length): (&Vec<&[u8]>, usize)| {
        let features = Features::new(form, length);
        (vec![0.0f32; features.count()], features)
    };
    // For each form and length, the warmth of its features and the features themselves.
    let mut sets: Vec<(Vec<f32>, Features)> = kinds.map(of_kind).collect();
    let mut scores = Scores::new(items.len());
    let count_of = |item| {
        sets.iter()
            .map(|(_, set)| set.of(item).len())
            .sum::<usize>()
    };
    let shares: Vec<f32> = (0..items.len())
        .map(|item| 1.0 / (count_of(item) as f32 + PRIOR_FEATURES * forms.len() as f32))
        .collect();
    let mut now = 1.0f32;
    let mut order = Vec::with_capacity(items.len());
    while let Some(item) = scores.take_best() {
        order.push(item as u32);
        // The first terms of the exponential series are close enough, and stay finite for the largest item.
        let fading = (items[item].len() as f32 / FADING_BYTES).min(100.0);
        now *= 1.0 + fading + fading * fading / 2.0;
        if now > RESCALE_ABOVE {
            let cool = |value: f32| if value > 1e-6 { value / now } else { 0.0 };
            let warmth = sets.iter_mut().flat_map(|(warmth, _)| warmth);
            warmth.for_each(|value| *value = cool(*value));
            scores.rescale(cool);
            now = 1.0;
        }
        for (warmth, features) in &mut sets {
            for place in 0..features.of(item).len() {
                let feature = features.of(item)[place] as usize;
                if warmth[feature] > WARM_ENOUGH * now {
                    continue;
                }
                let gain = now - std::mem::replace(&mut warmth[feature], now);
                let holders = features.retain_holders(feature, |holder| !scores.is_placed(holder));
                let gain = gain / (holders.len() as f32).sqrt().sqrt();
                for &holder in holders {
                    scores.raise(holder as usize, gain * shares[holder as usize]);
                }
            }
        }
    }
    order
}

/// The scores of the items that are still to be placed.
struct Scores {
    items: Vec<f32>,
    blocks: Vec<f32>,
}

impl Scores {
    fn new(count: usize) -> Scores {
        Scores {
            items: vec![0.0; count],
            blocks: vec![0.0; count.div_ceil(BLOCK)],
        }
    }

    fn is_placed(&self, item: u32) -> bool {
        self.items[item as usize] < 0.0
    }

    fn raise(&mut self, item: usize, gain: f32) {
        self.items[item] += gain;
        let block = &mut self.blocks[item / BLOCK];
        *block = block.max(self.items[item]);
    }

    fn rescale(&mut self, scale: impl Fn(f32) -> f32) {
        for score in self.items.iter_mut().chain(&mut self.blocks) {
            if *score > 0.0 {
                *score = scale(*score);
            }
        }
    }

    /// Marks the first of the best items as placed.
    fn take_best(&mut self) -> Option<usize> {
        let best = highest(&self.blocks);
        if best < 0.0 {
            return None;
        }
        let block = self.blocks.iter().position(|&score| score == best)?;
        let items = self.items.chunks_mut(BLOCK).nth(block)?;
        let item = items.iter().position(|&score| score == best)?;
        items[item] = PLACED;
        self.blocks[block] = highest(items);
        Some(block * BLOCK + item)
    }
}

fn highest(scores: &[f32]) -> f32 {
    // Floats that are not negative compare as their bits do, and a maximum of integers is vectorised.
    let bits = scores.iter().map(|score| score.to_bits() as i32).max();
    bits.map_or(PLACED, |bits| f32::from_bits(bits as u32))
}
