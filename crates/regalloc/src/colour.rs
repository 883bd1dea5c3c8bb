//! Colouring: the chunks take turns, and each picks a register for its root.
//!
//! # Whose turn it is
//!
//! Low registers go to those who come first. Chunks are ordered by [`Class`], and within a class by a *rank*. The usual
//! rank is the [`density`]: what a low register saves the chunk, divided by how much it is in the way of other values.
//!
//! # Which register a chunk picks
//!
//! A register is *free* for the root if it keeps every member within its limit, and clear of the interfering values
//! that already have registers. The *default* is the lowest free register, with two exceptions: a pair prefers an even
//! low register, and a dead parameter's register is preferred to one that would enlarge the frame. Other registers
//! become candidates by an *offer*:
//!
//! - Each affinity to a value that has its register offers its weight for sharing that register. That of a `/2addr`
//!   form offers only a low register, since the form can name no other.
//! - A *hint*, the register that the last round has planned for a member, offers [`HINT_WEIGHT`] if it is low. High
//!   registers are plenty, so they need no plan.
//!
//! The free candidate with the largest sum of offers wins, where a low register also counts the benefit of all members.
//! Of equal candidates the lowest wins.
//!
//! For example, let `x` have a benefit of 2 units and be a copy of `y`, which is in v20. That offers 1 unit for v20. If
//! v3 is free it counts 2 units and wins, though the move stays. If no low register is free, v20 wins, if the limit of
//! `x` allows it.
//!
//! # If no register is good
//!
//! A chunk with no free register gives up its weakest merges, and its parts queue again. So does a chunk that would be
//! high and has merges for `/2addr`. A chunk that has nothing worth giving up *fails*, as does a parameter whose fixed
//! register is beyond its limit. Parking apart, a failure is the only thing that leads to a split.

use crate::chunks::Chunks;
use crate::frame::FAR_LOCALS;
use crate::interference::{Affinity, Interference, Tie};
use crate::lower::Lowered;
use crate::request::Strategy;
use crate::{LOW, NO_REGISTER};
use dexalloc_ir::{Def, Kind, Value, ValueMap, refill};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// No chunk can choose this register or a higher one, and no member lies further than this from its root.
const BEYOND: usize = FAR_LOCALS as usize;
/// The entry in [`Colouring::held`] of a value that has no register yet, or one that no chunk can choose. It is so high
/// that it rules out no real register at any offset, which saves the inner loop of [`Colouring::choose`] a test.
const BLOCKS_NOTHING: [u16; 2] = [2 * BEYOND as u16 + 2; 2];
/// The index of register 0 in [`Colouring::ruled_out`]. Subtracting a member's offset can give a negative register,
/// whose mark lands harmlessly in this margin.
const MARGIN: usize = BEYOND + 1;
/// What a hint offers: 64 code units. It is an estimate, meant to outweigh the affinities of a chunk, because a chunk that
/// leaves its planned register may take the one that was planned for another.
const HINT_WEIGHT: u32 = 64 * Affinity::UNIT;

/// How soon a chunk gets to choose. The variants run from the last to choose to the first.
#[derive(Debug, Clone, Copy)]
enum Class {
    /// Chunks that can best do without a low register, or would do most harm in one: constants in a small frame, which can
    /// be loaded again; very long ranges in a far frame; and under some strategies, all whose limit lets them be high.
    Yielding,
    /// All other chunks.
    Ordinary,
    /// Chunks that need particular registers, which an ordinary chunk might take. These are the ranges in a small frame,
    /// which need a run of free registers, and the chunks for which the last round has planned a low register. The plain
    /// strategy ignores such plans in a small frame.
    Planned,
    /// Temporaries that must be low. No split could help them if they failed. The plain strategy takes them for ordinary
    /// in a small frame, where all registers are low.
    Unsplittable,
    /// The chunk of the parameters, whose registers the frame dictates.
    Fixed,
}

#[derive(Debug, Default)]
pub(crate) struct Colouring {
    pub(crate) colours: ValueMap<u32>,
    /// The values that found no register.
    pub(crate) failed: Vec<Value>,
    /// The chunks that wait for their turn. From the highest bits down, a key holds the class, the rank and the
    /// complement of the root, so that of equal chunks the lowest root comes first. One number compares faster than a
    /// tuple.
    queue: BinaryHeap<u128>,
    /// The first and the last register of each value. Choosing reads these for every neighbour, so they have a compact
    /// table.
    held: ValueMap<[u16; 2]>,
    /// For each register of the root, the last value of `choice` for which it was not free. So the table needs no
    /// clearing.
    ruled_out: Vec<u64>,
    /// Counts the calls of [`Colouring::choose`].
    choice: u64,
    /// The offers to the chunk at hand: a register for its root, and a weight.
    offers: Vec<(i32, u32)>,
    parts: Vec<Value>,
    /// One more than the highest register below the parameters that the original or this colouring uses.
    locals: u32,
    has_chosen_again: ValueMap<bool>,
}

/// The benefit of `values`, divided by the room that they take: their widths times their numbers of neighbours, each of
/// which cannot use the same registers. The result has 16 bits of fraction, and is capped so that a strategy can still
/// scale it.
#[inline]
pub(crate) fn density(graph: &Interference, values: impl IntoIterator<Item = Value>) -> u32 {
    let (mut benefit, mut room) = (0u64, 1u64);
    for value in values {
        benefit += u64::from(graph.nodes[value].benefit);
        room += graph.neighbours(value).len() as u64 * u64::from(graph.nodes[value].width());
    }
    ((benefit << 16) / room).min(1 << 28) as u32
}

/// The kind of merge that a chunk should undo, if `register` is the best that it can get.
#[inline]
fn tie_to_give_up(
    graph: &Interference,
    chunks: &Chunks,
    root: Value,
    register: Option<i32>,
) -> Option<Tie> {
    if register.is_some_and(|register| register <= LOW as i32) {
        return None;
    }
    let tie = chunks.weakest_tie(graph, root)?;
    let is_temporary = |value: Value| graph.nodes[value].is_temporary;
    let gives_up = match register {
        // `/2addr` saves nothing in a high register, and the parts may find low ones where the whole does not.
        Some(_) => tie == Tie::TwoAddress,
        // Values that only copies join should fail together: they can then share one home, and the copies stay free. That
        // takes a frame with homes, and members that can be split.
        None => tie > Tie::Copy || !chunks.frame.can_spill() || chunks.ring(root).any(is_temporary),
    };
    gives_up.then_some(tie)
}
impl Colouring {
    /// Gives each value a colour, or lists it in `failed`.
    pub(crate) fn colour(
        &mut self,
        code: &Lowered,
        graph: &Interference,
        chunks: &mut Chunks,
        strategy: Strategy,
    ) {
        refill(&mut self.colours, graph.nodes.len(), NO_REGISTER);
        refill(&mut self.held, graph.nodes.len(), BLOCKS_NOTHING);
        self.failed.clear();
        self.locals = chunks.old_locals;
        for value in (0..graph.nodes.len() as u32).map(Value) {
            if code.traits[value].is_parked {
                self.colours[value] = code.traits[value].hint;
            } else if graph.nodes[value].is_present && chunks.members[value].root == value {
                self.enqueue(code, graph, chunks, strategy, value);
            }
        }
        self.ruled_out
            .resize(2 * MARGIN + usize::from(BLOCKS_NOTHING[0]), 0);
        while let Some(key) = self.queue.pop() {
            let (is_fixed, root) = (key >> 64 == Class::Fixed as u128, Value(!key as u32));
            let register = if is_fixed {
                Some(chunks.members[root].lowest)
            } else {
                self.choose(code, graph, chunks, root, None)
            };
            if !is_fixed && let Some(tie) = tie_to_give_up(graph, chunks, root, register) {
                log::trace!("the chunk of {root:?} gives up its {tie:?} merges");
                self.parts.clear();
                self.parts
                    .extend_from_slice(chunks.dissolve(graph, root, tie));
                for place in 0..self.parts.len() {
                    self.enqueue(code, graph, chunks, strategy, self.parts[place]);
                }
            } else if let Some(register) = register {
                log::trace!("the chunk of {root:?} takes v{register}");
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

    /// Lets each chunk that has an unmet affinity choose again, now that all others have their registers. This is done
    /// once a round with splits has succeeded: the hints of that round have outweighed the affinities, and are no
    /// longer needed.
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
                    for value in chunks.ring(root) {
                        (self.colours[value], self.held[value]) = (NO_REGISTER, BLOCKS_NOTHING);
                    }
                    let register = self.choose(code, graph, chunks, root, Some(own));
                    self.assign(graph, chunks, root, register.unwrap_or(own));
                }
            }
        }
    }

    /// Puts a chunk into the queue, by its class and rank.
    #[inline]
    fn enqueue(
        &mut self,
        code: &Lowered,
        graph: &Interference,
        chunks: &Chunks,
        strategy: Strategy,
        root: Value,
    ) {
        let (mut is_fixed, mut is_planned) = (false, false);
        let (mut is_temporary, mut is_constant) = (true, true);
        // The index of the first definition, and the greatest distance of a member from the root.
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
        let is_small = !chunks.frame.can_spill();
        let density = || density(graph, chunks.ring(root));
        let (class, rank) = if is_fixed {
            (Class::Fixed, 0)
        } else if is_small && is_constant {
            (Class::Yielding, density())
        } else if is_small && span > 0 {
            (Class::Planned, span)
        } else if is_small && strategy.is_plain() {
            // All registers are equally good here, so the aim is to fit. Single SSA values that take the lowest free
            // register in the order of their definitions need no more registers than are ever live at once.
            (Class::Ordinary, u32::MAX - first)
        } else if span > LOW && chunks.frame.is_far() {
            // If this range covered all of v0 to v15, the instructions that compute its arguments, such as `iget`, would
            // have no low register to work in. A far frame has room for it elsewhere, so there it chooses last.
            (Class::Yielding, 0)
        } else if is_temporary && needs_low {
            // Those with a plan come first, and then pairs, which are harder to fit.
            let width = graph.nodes[root].width();
            (Class::Unsplittable, 2 * u32::from(is_planned) + width)
        } else if is_planned {
            (Class::Planned, density())
        } else if !needs_low && strategy.serves_needs_first() {
            (Class::Yielding, density())
        } else {
            (Class::Ordinary, strategy.jitter(density(), root.0))
        };
        self.queue
            .push((class as u128) << 64 | u128::from(rank) << 32 | u128::from(!root.0));
    }

    /// The best free register for the root, as the head of this file describes it. If the chunk chooses again,
    /// `present` is the register that it has. That takes the place of the default and the hints, and wins a tie.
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
            // `marks[r + 1]` rules out that this member starts at register `r`. A pair must not start just below a
            // neighbour either, which is `marks[first]`. It may start exactly on a coalescible neighbour.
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
                    .push((code.traits[value].hint as i32 - offset, HINT_WEIGHT));
            }
            low_gain += graph.nodes[value].benefit * Affinity::UNIT;
        }
        let is_free = |register: i32| {
            (lowest..=highest).contains(&register)
                && ruled_out[MARGIN + register as usize] != choice
        };
        let mut first_free = (lowest..=highest).find(|&register| is_free(register))?;
        // Where low registers are scarce, pairs start at even ones, so that they leave fewer single registers unused
        // between them.
        if graph.nodes[root].kind == Kind::Wide && first_free % 2 == 1 && chunks.frame.can_spill() {
            first_free = (first_free + 1..LOW as i32)
                .step_by(2)
                .find(|&register| is_free(register))
                .unwrap_or(first_free);
        }
        // If the register would enlarge the frame, take that of a dead parameter instead, unless that trades a low
        // register for a high one.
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
            let offered: u32 = offers.iter().map(|&(_, weight)| weight).sum();
            let is_low = offers[0].0 <= LOW as i32;
            offered + if is_low { low_gain } else { 0 }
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
