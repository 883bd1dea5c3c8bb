//! What a few changed bytes do to the compressed size of a text, in a form that can be asked millions of times.
//!
//! # The model
//!
//! Deflate pays for each literal, and for each match that it has to start. Both show in how many short strings are new
//! to its *window*, the last 32 KB. A literal makes every string that holds it new, and the end of a match every string
//! that spans it. A string that is frequent in the window is also likely to be found nearby, where a match costs fewer
//! bits. So the *price* of a string falls with the number of times that the window already holds it, and the price of
//! a text is the sum over all its strings of three lengths.
//!
//! That sum does not depend on the order in which strings are counted. A change that makes a string more frequent is
//! therefore rewarded whether its twin lies before it or after it, and many small changes drift towards common forms.
//! Brotli gains from the same repeats.
//!
//! Strings are counted in a table of hashes. Two that collide look like a repeat, which a search would be quick to
//! exploit, so the table has about fifteen times as many slots as the window has strings.

use std::ops::Range;

/// How far back deflate can look, less the room that zlib keeps for itself.
pub const WINDOW_BYTES: usize = 32_000;
/// A text must end with this many bytes that nothing changes, since strings are read as whole words.
pub const PADDING_BYTES: usize = 8;
/// What a string of four bytes costs if it is new. It is the unit in which searches state their tolerances.
pub const NEW_STRING: i32 = 256;

/// The lengths of the strings, each with the price of a new one. Three is deflate's shortest match. None of a dozen other
/// sets of lengths from 1 to 8 gains 0.1% more of an app's download, and each length costs time.
const LENGTHS: [(usize, i32); 3] = [(3, NEW_STRING), (4, NEW_STRING), (6, 3 * NEW_STRING / 4)];
/// A string that the window holds more often than this is as cheap as it gets.
const MOST_REPEATS: usize = 255;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// The price of a string of each length, by how often the window holds it.
///
/// The first repeat takes a fifth off, and each doubling a further twenty-fifth, as the bits of a match's distance would.
/// A model in which the first repeat takes most of the price off gains 0.25% less of an app's download.
static PRICES: [Prices; LENGTHS.len()] = {
    let mut prices = [[0; MOST_REPEATS + 1]; LENGTHS.len()];
    let mut cell = 0;
    while cell < LENGTHS.len() * (MOST_REPEATS + 1) {
        let (row, count) = (cell / (MOST_REPEATS + 1), cell % (MOST_REPEATS + 1));
        // The share is in 200ths. The logarithm of the count's eighth power gives the doublings in eighths.
        let share = match (count as u64).pow(8).checked_ilog2() {
            Some(eighths) => 160 - eighths as i32,
            None => 200,
        };
        prices[row][count] = (LENGTHS[row].1 * share / 200) as i16;
        cell += 1;
    }
    prices
};

/// The strings in a window, counted.
pub struct Repeats {
    /// One byte each, so that most of the table stays in the processor's cache. A count that has reached
    /// [`MOST_REPEATS`] stays there until the window is cleared.
    counts: Vec<u8>,
    /// A hash less this many low bits is a slot.
    shift: u32,
    /// The slots that have changed since the last commit, each with the count that it had.
    journal: Vec<(u32, u8)>,
}

/// Which lengths of string to look at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strings {
    /// These are few and mostly in the cache, and tell well which variants have a chance.
    Shortest,
    Longer,
}

type Prices = [i16; MOST_REPEATS + 1];

#[inline(always)]
fn one_less(count: u8) -> u8 {
    count.saturating_sub((usize::from(count) < MOST_REPEATS).into())
}

/// The `length` bytes of `text` from `start`, as a number.
#[inline(always)]
fn string_at(text: &[u8], start: usize, length: usize) -> u64 {
    let word = text[start..]
        .first_chunk()
        .map_or(0, |bytes| u64::from_le_bytes(*bytes));
    word & u64::MAX >> (64 - 8 * length)
}

/// The hash is linear in the string, so that of a string which differs by a multiple of something takes one addition.
#[inline(always)]
fn hash_at(text: &[u8], start: usize, length: usize) -> u64 {
    (string_at(text, start, length) | (length as u64) << 56).wrapping_mul(MULTIPLIER)
}

/// Calls `visit` once for each string that holds one of `places`, which ascend: with its start, its length and its
/// prices. `rows` chooses among the [`LENGTHS`].
#[inline(always)]
fn for_strings_at(
    places: &[u32],
    rows: Range<usize>,
    mut visit: impl FnMut(usize, usize, &Prices),
) {
    for (&(length, _), prices) in LENGTHS[rows.clone()].iter().zip(&PRICES[rows]) {
        let mut next = 0;
        for &place in places {
            let end = place as usize + 1;
            for start in next.max(end.saturating_sub(length))..end {
                visit(start, length, prices);
            }
            next = end;
        }
    }
}

impl Repeats {
    /// An empty window, with a table of `2^slot_bits` slots.
    pub fn new(slot_bits: u32) -> Repeats {
        Repeats {
            counts: vec![0; 1 << slot_bits],
            shift: u64::BITS - slot_bits,
            journal: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.counts.fill(0);
    }

    /// Moves the window, which holds the strings that start in `old`, forward to `new`.
    pub fn slide(&mut self, text: &[u8], old: Range<usize>, new: Range<usize>) {
        let mut change = |start: usize, change: fn(u8) -> u8| {
            for (length, _) in LENGTHS {
                let count = &mut self.counts[(hash_at(text, start, length) >> self.shift) as usize];
                *count = change(*count);
            }
        };
        (old.end..new.end).for_each(|start| change(start, |count| count.saturating_add(1)));
        (old.start..new.start).for_each(|start| change(start, one_less));
    }

    /// Takes the strings that hold one of `places` out of the window, and returns their price.
    pub fn take_out(&mut self, text: &[u8], places: &[u32]) -> i32 {
        self.recount(text, places, one_less)
    }

    /// Puts the strings that hold one of `places` into the window, and returns their price.
    pub fn put_in(&mut self, text: &[u8], places: &[u32]) -> i32 {
        self.recount(text, places, |count| count.saturating_add(1))
    }

    /// A string's price goes by the number of its twins, which is the lower of its counts before and after.
    #[inline(always)]
    fn recount(&mut self, text: &[u8], places: &[u32], change: impl Fn(u8) -> u8) -> i32 {
        let mut sum = 0;
        for_strings_at(places, 0..LENGTHS.len(), |start, length, prices| {
            let slot = (hash_at(text, start, length) >> self.shift) as usize;
            let old = self.counts[slot];
            self.journal.push((slot as u32, old));
            self.counts[slot] = change(old);
            sum += i32::from(prices[usize::from(old.min(change(old)))]);
        });
        sum
    }

    /// Keeps what has been taken out and put in.
    pub fn commit(&mut self) {
        self.journal.clear();
    }

    /// Undoes what has been taken out and put in since the last commit.
    pub fn roll_back(&mut self) {
        for (slot, count) in self.journal.drain(..).rev() {
            self.counts[slot as usize] = count;
        }
    }

    /// Prices several variants of a text at once. `steps` is as long as `text`, and zero but at `places`. Each variant
    /// is a sum and a number `n`. To the sum this adds the price of the strings at `places` in `text + n * steps`.
    /// The result is the highest price that those strings could have.
    pub fn price_variants(
        &self,
        (text, steps): (&[u8], &[u8]),
        places: &[u32],
        strings: Strings,
        variants: &mut [(i32, i32)],
    ) -> i32 {
        let rows = match strings {
            Strings::Shortest => 0..1,
            Strings::Longer => 1..LENGTHS.len(),
        };
        let mut highest = 0;
        for_strings_at(places, rows, |start, length, prices| {
            let hash = hash_at(text, start, length);
            let step = string_at(steps, start, length).wrapping_mul(MULTIPLIER);
            highest += i32::from(prices[0]);
            for (sum, times) in &mut *variants {
                let slot = hash.wrapping_add(step.wrapping_mul(*times as u64)) >> self.shift;
                *sum += i32::from(prices[usize::from(self.counts[slot as usize])]);
            }
        });
        highest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variant_that_the_window_holds_is_cheapest_and_all_ways_to_price_it_agree() {
        let mut text = b"abcdeAfghij-abcdeCfghij\0\0\0\0\0\0\0\0".to_vec();
        let mut steps = vec![0; text.len()];
        steps[17] = 1;
        let mut repeats = Repeats::new(16);
        repeats.slide(&text, 0..0, 0..23);
        let own = repeats.take_out(&text, &[17]);
        let mut variants = [(0, 0), (0, -1), (0, -2)];
        for strings in [Strings::Shortest, Strings::Longer] {
            repeats.price_variants((&text, &steps), &[17], strings, &mut variants);
        }
        assert_eq!(
            [own, variants[0].0, variants[1].0],
            [(3 + 4) * NEW_STRING + 6 * 3 * NEW_STRING / 4; 3]
        );
        text[17] = b'A';
        assert_eq!(repeats.put_in(&text, &[17]), variants[2].0);
        assert!(variants[2].0 < own);

        repeats.roll_back();
        text[17] = b'C';
        repeats.slide(&text, 0..23, 23..23);
        assert!(repeats.counts.iter().all(|&count| count == 0));
    }
}
