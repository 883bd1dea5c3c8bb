//! Adopts the registers of an earlier run of the same instructions.
//!
//! Where two or three registers of a run differ from those of its twin, moving one alone gains next to nothing, and a
//! search by single moves never gets there. So at each instruction this looks up the latest places with the same
//! skeleton, the *sources*, and wishes for all the registers of one at once.

use super::search::{Search, Slot};
use crate::frame::Manner;
use crate::graph::{FIXED, GroupId};
use crate::operands::run_of;
use dexalloc_dex::{CODE_HEADER_BYTES, NO_INDEX};
use dexalloc_layout::{NEW_STRING, PADDING_BYTES, WINDOW_BYTES};

/// A source has at least this many bytes in common with the place, which is one call or two short instructions. Both
/// four and eight gain less.
const SHORTEST_RUN: usize = 6;
/// The rest of a longer run is adopted from one of its later instructions.
const LONGEST_RUN: usize = 48;
/// Each register of a run may look this much dearer by itself, since only the whole run is a match.
const QUOTE_ERROR_PER_GROUP: i32 = 4 * NEW_STRING;
const HASH_BITS: u32 = 17;

/// The text without its registers, and where each place of it has stood before.
#[derive(Default)]
pub(super) struct Skeleton {
    bytes: Vec<u8>,
    /// By code unit, the last one before it at which the same [`SHORTEST_RUN`] bytes may start, or `NO_INDEX`.
    earlier: Vec<u32>,
    /// By hash, the last code unit so far at which such bytes start.
    latest: Vec<u32>,
}

impl Skeleton {
    /// `blank` is given a copy of `text`, and clears the registers in it.
    pub(super) fn read(&mut self, text: &[u8], blank: impl FnOnce(&mut [u8])) {
        text.clone_into(&mut self.bytes);
        blank(&mut self.bytes);
        dexalloc_flow::refill(&mut self.latest, 1 << HASH_BITS, NO_INDEX);
        self.earlier.clear();
        for (unit, word) in (0..).zip(self.bytes.array_windows::<PADDING_BYTES>().step_by(2)) {
            let start = u64::from_le_bytes(*word) << (64 - 8 * SHORTEST_RUN);
            let hash = start.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - HASH_BITS);
            self.earlier
                .push(std::mem::replace(&mut self.latest[hash as usize], unit));
        }
    }

    /// How far before `start` its sources lie, the nearest first.
    fn distances(&self, start: usize) -> impl Iterator<Item = usize> {
        let earlier = |&unit: &u32| Some(self.earlier[unit as usize]).filter(|&it| it != NO_INDEX);
        let units = std::iter::successors(earlier(&(start as u32 / 2)), earlier);
        units
            .map(move |unit| start - 2 * unit as usize)
            .take_while(|&distance| distance <= WINDOW_BYTES)
    }

    /// The end of the bytes from `start` that repeat those `distance` before them, at most `limit`.
    fn end_of_run(&self, start: usize, distance: usize, limit: usize) -> usize {
        let pairs = self.bytes[start..limit]
            .iter()
            .zip(&self.bytes[start - distance..]);
        start + pairs.take_while(|(own, source)| own == source).count()
    }
}

impl Search<'_> {
    pub(super) fn adopt_runs(&mut self, skeleton: &Skeleton) {
        // The runs that have been tried and reach the present instruction, each as its distance and its end.
        let mut tried: Vec<(usize, usize)> = Vec::new();
        let (mut wanted, mut first_slot) = (Vec::new(), 0);
        for insn in &self.body.insns {
            let start = self.place.start + CODE_HEADER_BYTES + 2 * insn.pc as usize;
            let passed = self.memory.slots[first_slot..].iter();
            first_slot += passed
                .take_while(|slot| (slot.field.place as usize) < start)
                .count();
            tried.retain(|&(_, end)| end > start);
            for distance in skeleton
                .distances(start)
                .take(self.sweep.depth.sources as usize)
            {
                if tried.iter().all(|&(other, _)| other != distance) && self.may_go_on() {
                    let end = skeleton.end_of_run(
                        start,
                        distance,
                        self.place.end.min(start + LONGEST_RUN),
                    );
                    let end = self.read_source(first_slot, end, distance, &mut wanted);
                    tried.push((distance, end));
                    if end >= start + SHORTEST_RUN {
                        self.adopt(&wanted);
                    }
                }
            }
        }
    }

    /// Fills `wanted` with the bases that would give the slots from `first_slot` up to the byte `end` the registers that
    /// stand `distance` before them. The result is where that stops, at `end` or at a slot that cannot have its register.
    fn read_source(
        &self,
        first_slot: usize,
        end: usize,
        distance: usize,
        wanted: &mut Vec<(GroupId, u8)>,
    ) -> usize {
        wanted.clear();
        let slots = self.memory.slots[first_slot..].iter();
        for &Slot { field, web } in slots.take_while(|slot| (slot.field.place as usize) < end) {
            let register = field.read(self.text[field.place as usize - distance]);
            let (group, offset) = (
                self.graph.group_of(web),
                self.graph.webs[web as usize].offset,
            );
            let base = register.wrapping_sub(offset);
            let fits = if group == FIXED {
                register == field.read(self.text[field.place as usize])
            } else if let Some(&(_, earlier)) = wanted.iter().find(|&&(other, _)| other == group) {
                earlier == base
            } else {
                let is_allowed = self.graph.allowed[group as usize] & run_of(base.into(), 1) != 0;
                wanted.extend(is_allowed.then_some((group, base)));
                is_allowed
            };
            if !fits {
                return field.place as usize;
            }
        }
        end
    }

    /// Wishes for the bases in turn, as far as they are granted, and keeps them if that pays.
    fn adopt(&mut self, wanted: &[(GroupId, u8)]) {
        let moving = wanted
            .iter()
            .filter(|&&(group, base)| self.frame.base(group) != base);
        let surcharge: i32 = moving
            .clone()
            .map(|&(group, base)| self.frame.surcharge(group, base))
            .sum();
        let count = moving.count() as i32;
        let tolerance = count * (QUOTE_ERROR_PER_GROUP + self.sweep.leniency);
        // A single move has its turn anyway.
        if count < 2 || surcharge > tolerance {
            return;
        }
        self.frame.manner = Manner::Swap;
        self.memory.moved.clear();
        for &(group, base) in wanted {
            if self.frame.base(group) != base && !self.wish(group, base) {
                break;
            }
            self.frame.settle(group);
        }
        wanted
            .iter()
            .for_each(|&(group, _)| self.frame.unsettle(group));
        if !self.memory.moved.is_empty() {
            self.keep_if_cheaper(tolerance);
        }
    }
}
