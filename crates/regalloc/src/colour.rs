//! Picks a register for each chunk, those first that gain most from a low one for the room that they take.

use crate::chunks::Chunks;
use crate::frame::{FAR_LOCALS, Frame};
use crate::interference::{Affinity, Interference, Tie};
use crate::lower::Lowered;
use crate::request::Strategy;
use crate::{LOW, MIDDLE, NO_REGISTER};
use dexalloc_ir::{Def, Kind, Value, ValueMap, refill};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// No chunk can choose this register or a higher one, and no member lies further than this from its root.
const BEYOND: usize = FAR_LOCALS as usize;
/// Stands for the registers of a value that has none in a chunk's way. It stays beyond them at any offset.
const OUT_OF_THE_WAY: [u16; 2] = [2 * BEYOND as u16 + 2; 2];
/// Where register 0 is in [`Colouring::ruled_out`], so that what lies below it needs no test.
const MARGIN: usize = BEYOND + 1;

/// How soon a chunk gets to choose, from last to first.
#[derive(Debug, Clone, Copy)]
enum Class {
    Yielding,
    Ordinary,
    Planned,
    Unsplittable,
    Fixed,
}

#[derive(Debug, Default)]
pub(crate) struct Colouring {
    pub(crate) colours: ValueMap<u32>,
    /// The values that found no register.
    pub(crate) failed: Vec<Value>,
    /// The class, the rank and the complement of the root, as one number that compares quickly.
    queue: BinaryHeap<u128>,
    /// The first and the last register of each value, which is all that a neighbour needs to know.
    held: ValueMap<[u16; 2]>,
    /// For each register, the last choice in which a neighbour has ruled it out.
    ruled_out: Vec<u64>,
    choice: u64,
    /// What each register would gain for the chunk at hand.
    offers: Vec<(i32, u32)>,
    parts: Vec<Value>,
    /// One more than the highest register below the parameters that the original or this colouring uses.
    locals: u32,
    has_chosen_again: ValueMap<bool>,
}

/// The code units that a low register saves for each neighbour that must do without it, scaled.
#[inline]
pub(crate) fn density(graph: &Interference, values: impl Iterator<Item = Value>) -> u32 {
    let (mut benefit, mut room) = (0u64, 1u64);
    for value in values {
        benefit += u64::from(graph.nodes[value].benefit);
        room += graph.neighbours(value).len() as u64 * u64::from(graph.nodes[value].width());
    }
    ((benefit << 16) / room).min(1 << 28) as u32
}

impl Colouring {
    pub(crate) fn colour(
        &mut self,
        code: &Lowered,
        graph: &Interference,
        chunks: &mut Chunks,
        frame: Frame,
        strategy: Strategy,
    ) {
        refill(&mut self.colours, graph.nodes.len(), NO_REGISTER);
        refill(&mut self.held, graph.nodes.len(), OUT_OF_THE_WAY);
        self.failed.clear();
        self.locals = chunks.old_locals;
        for value in (0..graph.nodes.len() as u32).map(Value) {
            if code.traits[value].is_parked {
                self.colours[value] = code.traits[value].hint;
            } else if graph.nodes[value].is_present && chunks.members[value].root == value {
                self.enqueue(code, graph, chunks, frame, strategy, value);
            }
        }
        self.ruled_out
            .resize(2 * MARGIN + usize::from(OUT_OF_THE_WAY[0]), 0);
        while let Some(key) = self.queue.pop() {
            let (is_fixed, root) = (key >> 64 == Class::Fixed as u128, Value(!key as u32));
            let register = if is_fixed {
                Some(chunks.members[root].lowest)
            } else {
                self.choose(code, graph, chunks, root, None)
            };
            // Parts of a chain of `/2addr` may find low registers where the whole does not.
            let is_poor = register.is_none_or(|register| register > LOW as i32) && !is_fixed;
            let tie = is_poor.then(|| chunks.weakest_tie(graph, root)).flatten();
            let gives_up = |&tie: &Tie| match register {
                Some(_) => tie == Tie::TwoAddress,
                None => {
                    tie > Tie::Copy
                        || !frame.can_spill()
                        || chunks
                            .ring(root)
                            .any(|value| graph.nodes[value].is_temporary)
                }
            };
            if let Some(tie) = tie.filter(gives_up) {
                self.parts.clear();
                self.parts
                    .extend_from_slice(chunks.dissolve(graph, root, tie));
                for place in 0..self.parts.len() {
                    self.enqueue(code, graph, chunks, frame, strategy, self.parts[place]);
                }
            } else if let Some(register) = register {
                self.assign(graph, chunks, root, register);
            } else {
                self.failed.extend(chunks.ring(root));
            }
        }
        let is_beyond_reach =
            |&&parameter: &&Value| self.colours[parameter] > graph.nodes[parameter].limit;
        self.failed
            .extend(code.function.parameters().iter().filter(is_beyond_reach));
    }

    #[inline]
    fn assign(&mut self, graph: &Interference, chunks: &Chunks, root: Value, register: i32) {
        for value in chunks.ring(root) {
            let colour = (register + chunks.members[value].offset) as u32;
            self.colours[value] = colour;
            if colour < FAR_LOCALS {
                self.held[value] =
                    [colour, colour + graph.nodes[value].width() - 1].map(|end| end as u16);
            }
            if colour < chunks.frame.base {
                self.locals = self.locals.max(colour + graph.nodes[value].width());
            }
        }
    }

    /// Lets each chunk that has an unmet affinity choose again, now that all others have their registers.
    pub(crate) fn reconsider(&mut self, code: &Lowered, graph: &Interference, chunks: &Chunks) {
        refill(&mut self.has_chosen_again, graph.nodes.len(), false);
        for affinity in &graph.affinities {
            for value in [affinity.a, affinity.b] {
                let root = chunks.members[value].root;
                let is_free_to_move = chunks.members[root].lowest < chunks.members[root].highest
                    && !code.traits[value].is_parked;
                if is_free_to_move
                    && self.colours[affinity.a] != self.colours[affinity.b]
                    && !std::mem::replace(&mut self.has_chosen_again[root], true)
                {
                    let own = self.colours[root] as i32;
                    chunks.ring(root).for_each(|value| {
                        (self.colours[value], self.held[value]) = (NO_REGISTER, OUT_OF_THE_WAY)
                    });
                    let register = self.choose(code, graph, chunks, root, Some(own));
                    self.assign(graph, chunks, root, register.unwrap_or(own));
                }
            }
        }
    }

    #[inline]
    fn enqueue(
        &mut self,
        code: &Lowered,
        graph: &Interference,
        chunks: &Chunks,
        frame: Frame,
        strategy: Strategy,
        root: Value,
    ) {
        let (mut is_fixed, mut is_temporary, mut is_constant, mut is_planned) =
            (false, true, true, false);
        let (mut first, mut span) = (u32::MAX, 0);
        for value in chunks.ring(root) {
            let node = &graph.nodes[value];
            is_fixed |= node.is_parameter;
            is_temporary &= node.is_temporary;
            is_constant &= !node.is_temporary && code.function.known_bits(value).is_some();
            is_planned |= code.traits[value].hint <= LOW;
            span = span.max(chunks.members[value].offset.unsigned_abs());
            if let Def::Inst(index) = code.function.def(value) {
                first = first.min(index);
            }
        }
        let needs_low = chunks.members[root].highest <= LOW as i32;
        let (class, rank) = match () {
            _ if is_fixed => (Class::Fixed, 0),
            // In the order of definition, first fit needs no more registers than are ever live.
            _ if !frame.can_spill() && is_constant => {
                (Class::Yielding, density(graph, chunks.ring(root)))
            }
            _ if !frame.can_spill() && span > 0 => (Class::Planned, span),
            _ if !frame.can_spill() && strategy.is_plain() => (Class::Ordinary, u32::MAX - first),
            // It would leave no register for the loads that fill it.
            _ if span > LOW && frame.top > MIDDLE + 1 => (Class::Yielding, 0),
            _ if is_temporary && needs_low => (
                Class::Unsplittable,
                2 * u32::from(is_planned) + graph.nodes[root].width(),
            ),
            _ if is_planned => (Class::Planned, density(graph, chunks.ring(root))),
            _ if !needs_low && strategy.serves_needs_first() => {
                (Class::Yielding, density(graph, chunks.ring(root)))
            }
            _ => (
                Class::Ordinary,
                strategy.jitter(density(graph, chunks.ring(root)), root.0),
            ),
        };
        self.queue
            .push((class as u128) << 64 | u128::from(rank) << 32 | u128::from(!root.0));
    }

    /// The free register for the root that satisfies most affinities, or else the `present` one, or else the lowest.
    #[inline]
    fn choose(
        &mut self,
        code: &Lowered,
        graph: &Interference,
        chunks: &Chunks,
        root: Value,
        present: Option<i32>,
    ) -> Option<i32> {
        let (lowest, highest) = (chunks.members[root].lowest, chunks.members[root].highest);
        if lowest > highest {
            return None;
        }
        self.choice += 1;
        let (choice, ruled_out) = (self.choice, &mut self.ruled_out[..]);
        let (mut low_gain, mut end) = (0, 0);
        self.offers.clear();
        for value in chunks.ring(root) {
            let (offset, width) = (chunks.members[value].offset, graph.nodes[value].width());
            let (marks, held) = (
                &mut ruled_out[(MARGIN as i32 - 1 - offset) as usize..],
                &self.held,
            );
            // The mark for a neighbour's register `r` is at `r + 1`, so that the one below it has a place too.
            if width == 1 {
                for neighbour in graph.neighbours(value) {
                    let [first, last] = held[neighbour.value()].map(usize::from);
                    (marks[first + 1], marks[last + 1]) = (choice, choice);
                }
            } else {
                for neighbour in graph.neighbours(value) {
                    let [first, last] = held[neighbour.value()].map(usize::from);
                    (marks[first], marks[last + 1]) = (choice, choice);
                    marks[first + usize::from(!neighbour.is_coalescible())] = choice;
                }
            }
            for &number in chunks.ties.of(value) {
                let affinity = &graph.affinities[number as usize];
                let colour = self.colours[affinity.other(value)];
                if colour != NO_REGISTER && (affinity.tie != Tie::TwoAddress || colour <= LOW) {
                    self.offers.push((colour as i32 - offset, affinity.weight));
                }
            }
            end = end.max(offset + width as i32);
            if code.traits[value].hint <= LOW && present.is_none() {
                self.offers
                    .push((code.traits[value].hint as i32 - offset, 64 * Affinity::UNIT));
            }
            low_gain += graph.nodes[value].benefit * Affinity::UNIT;
        }
        let is_free = |register: i32| {
            (lowest..=highest).contains(&register)
                && ruled_out[MARGIN + register as usize] != choice
        };
        let mut first_free = (lowest..=highest).find(|&register| is_free(register))?;
        // Aligned pairs leave fewer holes where low registers are short.
        if graph.nodes[root].kind == Kind::Wide && first_free % 2 == 1 && chunks.frame.can_spill() {
            first_free = (first_free + 1..LOW as i32)
                .step_by(2)
                .find(|&register| is_free(register))
                .unwrap_or(first_free);
        }
        // A dead parameter's register does not add to the frame.
        let is_as_good = !chunks.frame.can_spill() || first_free > LOW as i32;
        if is_as_good && first_free + end > self.locals as i32 {
            first_free = (lowest.max(chunks.frame.base as i32)..=highest)
                .find(|&register| is_free(register))
                .unwrap_or(first_free);
        }
        if let Some(present) = present {
            self.offers.push((present, 1));
            first_free = present;
        }
        if self.offers.is_empty() {
            return Some(first_free);
        }
        self.offers.push((first_free, 0));
        self.offers.sort_unstable();
        let gain = |offers: &[(i32, u32)]| {
            offers.iter().map(|offer| offer.1).sum::<u32>()
                + if offers[0].0 <= LOW as i32 {
                    low_gain
                } else {
                    0
                }
        };
        let candidates = self
            .offers
            .chunk_by(|a, b| a.0 == b.0)
            .filter(|offers| is_free(offers[0].0));
        candidates
            .min_by_key(|offers| Reverse(gain(offers)))
            .map(|offers| offers[0].0)
    }
}
