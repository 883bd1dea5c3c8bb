//! The search for one method's registers.
//!
//! First each group gets a *quote* for each base that it may have: the price of the strings around its mentions, if it
//! moved there and nothing else did. Quotes are cheap, and steer the search. They tell which moves are worth a try,
//! and where a group that is pushed aside should go. But they ignore how moves affect each other, so a move is kept
//! only if the exact price of all the bytes that it changes has fallen, or in a lenient sweep has hardly risen.
//!
//! The search first tries to adopt the registers of whole earlier runs (`runs`), which moves several groups at once, and
//! then offers each group its cheapest bases.

use super::Sweep;
use super::runs::Skeleton;
use crate::fields::{ByteField, Field};
use crate::frame::{Frame, Manner};
use crate::graph::{FIXED, Graph, GroupId};
use crate::lists::Lists;
use crate::operands::{FOLLOWED, members, run_of};
use crate::webs::{WebId, Webs};
use dexalloc_dex::{Body, CODE_HEADER_BYTES};
use dexalloc_flow::refill;
use dexalloc_layout::{Repeats, Strings};
use std::ops::Range;

/// Two mentions lie in one string if they are closer than this, and each then has a say in the other's quotes.
const LONGEST_STRING: u32 = 6;
/// The work that a sweep may take for each edge and mention of the method. Compilers' code needs a small part of it; it
/// keeps the time linear where thousands of moves would each push a long-lived value about.
pub(super) const WORK_PER_PART: usize = 400;

/// A mention, as a place in the text.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) field: ByteField,
    pub(super) web: WebId,
}

/// One worker's memory.
#[derive(Default)]
pub(super) struct Memory {
    /// In the order of the text.
    pub(super) slots: Vec<Slot>,
    /// By group, the numbers of its slots.
    slots_of: Lists,
    /// By group, whether bytes near its mentions have changed since it was quoted.
    is_stale: Vec<bool>,
    /// The groups that the move in hand has moved, each with the base that it had.
    pub(super) moved: Vec<(GroupId, u8)>,
    places: Vec<u32>,
    old_bytes: Vec<u8>,
    /// As long as the text, and zero between uses; see [`Repeats::price_variants`].
    steps: Vec<u8>,
    budget: usize,
}

pub(super) struct Search<'a> {
    pub(super) sweep: Sweep,
    pub(super) body: &'a Body,
    pub(super) graph: &'a Graph,
    pub(super) frame: &'a mut Frame,
    /// It holds the strings of the method, and of the window before it.
    pub(super) repeats: &'a mut Repeats,
    pub(super) text: &'a mut [u8],
    /// Of the method's code item in the text.
    pub(super) place: Range<usize>,
    pub(super) memory: &'a mut Memory,
}

impl Search<'_> {
    pub(super) fn run(&mut self, webs: &Webs, skeleton: &Skeleton) {
        self.find_slots(webs);
        let groups = FIXED + 1..self.graph.group_count() as GroupId;
        (self.frame).clear_quotes(self.graph, self.body.registers.min(FOLLOWED));
        groups.clone().for_each(|group| self.quote(group));
        let parts = webs.interferences.len() + webs.mentions.len();
        self.memory.budget = self.frame.work + WORK_PER_PART * parts;
        self.adopt_runs(skeleton);
        self.frame.manner = Manner::Nudge;
        for group in groups {
            if self.memory.is_stale[group as usize] {
                self.quote(group);
            }
            self.offer_bases(group);
        }
    }

    pub(super) fn may_go_on(&self) -> bool {
        self.frame.work < self.memory.budget
    }

    fn find_slots(&mut self, webs: &Webs) {
        let (memory, graph) = (&mut *self.memory, self.graph);
        let code = (self.place.start + CODE_HEADER_BYTES) as u32;
        memory.slots.clear();
        memory.slots.extend(webs.mentions.iter().map(|mention| {
            let insn = &self.body.insns[mention.position as usize];
            Slot {
                field: Field::of(insn, mention.operand).low_byte(code),
                web: mention.web,
            }
        }));
        memory.slots.sort_by_key(|slot| slot.field.place);
        let groups = || memory.slots.iter().map(|slot| graph.group_of(slot.web));
        memory
            .slots_of
            .fill(graph.group_count(), || groups().zip(0..));
        refill(&mut memory.is_stale, graph.group_count(), false);
        memory.steps.resize(self.text.len(), 0);
    }

    fn quote(&mut self, group: GroupId) {
        let memory = &mut *self.memory;
        memory.is_stale[group as usize] = false;
        let (allowed, base) = (self.graph.allowed[group as usize], self.frame.base(group));
        if allowed.count_ones() < 2 {
            return;
        }
        memory.places.clear();
        for &slot in memory.slots_of.of(group) {
            let field = memory.slots[slot as usize].field;
            memory.places.push(field.place);
            memory.steps[field.place as usize] += field.write(0, 1);
        }
        let mut variants = [(0, 0); FOLLOWED as usize];
        let variants = &mut variants[..allowed.count_ones() as usize];
        for ((_, distance), other) in variants.iter_mut().zip(members(allowed)) {
            *distance = other as i32 - i32::from(base);
        }
        // The group's own strings must not count as repeats of themselves.
        let own = self.repeats.take_out(self.text, &memory.places);
        let texts = (&*self.text, &memory.steps[..]);
        (self.repeats).price_variants(texts, &memory.places, Strings::Shortest, variants);
        // A base whose shortest strings are rare has next to no longer ones in the window, and they are taken for new.
        let count = variants.len().min(self.sweep.depth.finalists);
        if count < variants.len() {
            variants.select_nth_unstable(count);
        }
        let (finalists, others) = variants.split_at_mut(count);
        let all_new =
            (self.repeats).price_variants(texts, &memory.places, Strings::Longer, finalists);
        others.iter_mut().for_each(|(price, _)| *price += all_new);
        self.repeats.roll_back();
        for &place in &memory.places {
            memory.steps[place as usize] = 0;
        }
        for &(price, distance) in &*variants {
            let price = if distance == 0 { price.min(own) } else { price };
            self.frame
                .set_quote(group, (i32::from(base) + distance) as u8, price);
        }
    }

    /// Tries the bases that look cheaper than the group's own, the cheapest first, until one is.
    fn offer_bases(&mut self, group: GroupId) {
        let mut bases =
            self.graph.allowed[group as usize] & !run_of(self.frame.base(group).into(), 1);
        for _ in 0..self.sweep.depth.bases {
            let Some(base) = self.frame.cheapest(group, bases) else {
                return;
            };
            if self.frame.surcharge(group, base) >= self.sweep.leniency || !self.may_go_on() {
                return;
            }
            bases &= !run_of(base.into(), 1);
            self.memory.moved.clear();
            let is_granted = self.wish(group, base);
            let count = self.memory.moved.len() as i32;
            if is_granted && self.keep_if_cheaper((count + 1) * self.sweep.depth.quote_error) {
                return;
            }
        }
    }

    /// Adds a wish to the move in hand, and tells whether it is granted.
    pub(super) fn wish(&mut self, group: GroupId, base: u8) -> bool {
        let is_granted = self.frame.wish(self.graph, group, base);
        for step in &self.frame.moves {
            if self
                .memory
                .moved
                .iter()
                .all(|&(other, _)| other != step.group)
            {
                self.memory.moved.push((step.group, step.old_base));
            }
        }
        is_granted
    }

    /// Writes the move in hand into the text if that lowers its price, and otherwise takes the move back. The exact
    /// price is asked only if the quotes have risen by less than `tolerance`.
    pub(super) fn keep_if_cheaper(&mut self, tolerance: i32) -> bool {
        let moved = self.memory.moved.iter();
        let saving: i32 = moved
            .map(|&(group, old)| self.frame.surcharge(group, old))
            .sum();
        if -saving < tolerance && self.write_if_cheaper() {
            self.note_change();
            return true;
        }
        for &(group, old) in &self.memory.moved {
            self.frame.put_down(self.graph, group, old);
        }
        false
    }

    fn write_if_cheaper(&mut self) -> bool {
        let memory = &mut *self.memory;
        let slots = memory
            .moved
            .iter()
            .flat_map(|&(group, _)| memory.slots_of.of(group));
        let slots = slots.map(|&slot| memory.slots[slot as usize]);
        memory.places.clear();
        memory
            .places
            .extend(slots.clone().map(|slot| slot.field.place));
        memory.places.sort_unstable();
        self.frame.work += 4 * memory.places.len();
        memory.old_bytes.clear();
        (memory.old_bytes).extend(memory.places.iter().map(|&place| self.text[place as usize]));

        let old_price = self.repeats.take_out(self.text, &memory.places);
        for Slot { field, web } in slots {
            let byte = &mut self.text[field.place as usize];
            *byte = field.write(*byte, self.frame.register(web));
        }
        if self.repeats.put_in(self.text, &memory.places) < old_price + self.sweep.leniency {
            self.repeats.commit();
            return true;
        }
        self.repeats.roll_back();
        for (&place, &byte) in memory.places.iter().zip(&memory.old_bytes) {
            self.text[place as usize] = byte;
        }
        false
    }

    fn note_change(&mut self) {
        let memory = &mut *self.memory;
        for &slot in memory
            .moved
            .iter()
            .flat_map(|&(group, _)| memory.slots_of.of(group))
        {
            let (before, after) = memory.slots.split_at(slot as usize);
            let is_near =
                |other: &&Slot| other.field.place.abs_diff(after[0].field.place) < LONGEST_STRING;
            for other in before
                .iter()
                .rev()
                .take_while(is_near)
                .chain(after.iter().take_while(is_near))
            {
                memory.is_stale[self.graph.group_of(other.web) as usize] = true;
            }
        }
    }
}
