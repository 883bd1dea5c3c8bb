//! The registers of a method while its groups move about.
//!
//! Each group has a *shift*, by which its registers differ from the original's. The shifts are valid at all times: no
//! two groups hold one register in one step, and each number fits its field. They start at zero, so renaming can stop
//! anywhere and never fails. A group that is *settled* stays where it is; any other may be pushed aside to make room.

use crate::groups::{FIXED, Groups, Mention, Stay};
use crate::operands::{FOLLOWED, Registers, members};
use std::ops::Range;

const FREE: u32 = u32::MAX;
/// Each register in each step may be cleared this often on average. Compilers' code rarely comes near it.
const FUEL_PER_CELL: usize = 16;

#[derive(Debug, Clone, Copy)]
struct Lifted {
    group: u32,
    old_shift: i32,
    /// The distance by which it would trade places with the group that has pushed it out.
    trade: i32,
}

#[derive(Debug, Clone)]
struct Group {
    shift: i32,
    /// The shifts that its fields and the frame allow.
    least: i32,
    most: i32,
    is_settled: bool,
    is_lifted: bool,
    /// The steps in which it holds a register, summed over its registers.
    weight: usize,
    /// Into [`Frame::stays`].
    stays: Range<usize>,
}

/// One worker's memory.
#[derive(Default)]
pub(crate) struct Frame {
    groups: Vec<Group>,
    /// By group.
    stays: Vec<Stay>,
    steps: usize,
    /// For each register a row, with the group that holds it in each step.
    holders: Vec<u32>,
    /// The groups that the present wish has lifted off their registers, in order.
    lifted: Vec<Lifted>,
    /// How many more steps may be cleared. It keeps the time linear however the groups are entangled.
    fuel: usize,
}

impl Frame {
    pub(crate) fn reset(&mut self, groups: &Groups, registers: u32, reserved: Registers) {
        let registers = registers.min(FOLLOWED) as i32;
        self.groups.clear();
        let unbounded = Group {
            shift: 0,
            least: -registers,
            most: registers,
            is_settled: false,
            is_lifted: false,
            weight: 0,
            stays: 0..0,
        };
        self.groups.resize(groups.count, unbounded);
        for stay in &groups.stays {
            let group = &mut self.groups[stay.group as usize];
            group.most = group.most.min(registers - 1 - stay.register as i32);
            group.least = group.least.max(-(stay.register as i32));
            group.stays.end += 1;
            group.weight += stay.steps.len();
        }
        for mention in &groups.mentions {
            let group = &mut self.groups[mention.group as usize];
            let room = mention.field.highest() as i32 - mention.register as i32;
            group.most = group.most.min(room);
            group.least = group.least.max(-(mention.register as i32));
        }
        let mut start = 0;
        for group in &mut self.groups {
            // Only code that cannot be reached reads a register that nothing writes.
            group.is_settled = group.stays.is_empty();
            let count = group.stays.end;
            group.stays = start..start;
            start += count;
        }
        self.groups[FIXED as usize].is_settled = true;
        self.stays.clear();
        self.stays.resize(start, Stay::default());
        for stay in &groups.stays {
            let places = &mut self.groups[stay.group as usize].stays;
            self.stays[places.end] = stay.clone();
            places.end += 1;
        }

        self.steps = groups.steps as usize;
        self.holders.clear();
        self.holders.resize(registers as usize * self.steps, FREE);
        self.fuel = FUEL_PER_CELL * self.holders.len();
        for register in members(reserved) {
            self.holders[register * self.steps..][..self.steps].fill(FIXED);
        }
        for group in 0..groups.count as u32 {
            self.mark(group, group);
        }
    }

    pub(crate) fn register(&self, mention: &Mention) -> u32 {
        let shift = self.groups[mention.group as usize].shift;
        mention.register.wrapping_add_signed(shift)
    }

    /// The steps in which a group holds a register, summed over its registers.
    pub(crate) fn weight(&self, group: u32) -> usize {
        self.groups[group as usize].weight
    }

    /// Moves a group as low as the settled ones allow, and settles it there.
    pub(crate) fn settle_low(&mut self, group: u32) {
        if self.is_settled(group) {
            return;
        }
        for shift in self.shifts(group).start..self.shift(group) {
            let is_barred = self.find_holder(group, shift, |holder| self.is_settled(holder));
            if is_barred.is_none() && self.wish(group, shift) {
                break;
            }
        }
        self.groups[group as usize].is_settled = true;
    }

    fn shift(&self, group: u32) -> i32 {
        self.groups[group as usize].shift
    }

    fn is_settled(&self, group: u32) -> bool {
        self.groups[group as usize].is_settled
    }

    /// The shifts that a group could have if it were alone, from the lowest.
    fn shifts(&self, group: u32) -> Range<i32> {
        let Group { least, most, .. } = self.groups[group as usize];
        least..most + 1
    }

    /// Tries to give `shift` to an unsettled group, and tells whether it has it now.
    ///
    /// Each group in the way goes to its lowest free place, or else trades places with the one that has pushed it out,
    /// which may push out others in turn. If that meets a group that cannot move, all of it is undone.
    fn wish(&mut self, group: u32, shift: i32) -> bool {
        self.lift(group, shift - self.shift(group));
        let mut placed = 0;
        while let Some(&next) = self.lifted.get(placed) {
            let free = (placed > 0).then(|| self.lowest_free(next.group)).flatten();
            let shift = free.unwrap_or(next.old_shift + next.trade);
            if free.is_none() && !self.clear_way(next, shift) {
                self.undo(placed);
                return false;
            }
            self.groups[next.group as usize].shift = shift;
            self.mark(next.group, next.group);
            placed += 1;
        }
        for lifted in self.lifted.drain(..) {
            self.groups[lifted.group as usize].is_lifted = false;
        }
        true
    }

    fn lowest_free(&self, group: u32) -> Option<i32> {
        self.shifts(group)
            .find(|&shift| self.find_holder(group, shift, |_| true).is_none())
    }

    /// Lifts the groups that hold what `mover` needs for `shift`, unless one of them has to stay.
    fn clear_way(&mut self, mover: Lifted, shift: i32) -> bool {
        if !self.shifts(mover.group).contains(&shift) {
            return false;
        }
        for place in self.groups[mover.group as usize].stays.clone() {
            for cell in self.cells(&self.stays[place], shift) {
                let holder = self.holders[cell];
                let Some(group) = self.groups.get(holder as usize) else {
                    continue;
                };
                if group.is_settled || group.is_lifted || group.weight > self.fuel {
                    return false;
                }
                self.fuel -= group.weight;
                self.lift(holder, -mover.trade);
            }
        }
        true
    }

    fn lift(&mut self, group: u32, trade: i32) {
        self.mark(group, FREE);
        self.groups[group as usize].is_lifted = true;
        self.lifted.push(Lifted {
            group,
            old_shift: self.shift(group),
            trade,
        });
    }

    /// Puts the lifted groups back, of which the first `placed` hold new registers.
    fn undo(&mut self, placed: usize) {
        for place in 0..placed {
            self.mark(self.lifted[place].group, FREE);
        }
        while let Some(lifted) = self.lifted.pop() {
            let group = &mut self.groups[lifted.group as usize];
            (group.shift, group.is_lifted) = (lifted.old_shift, false);
            self.mark(lifted.group, lifted.group);
        }
    }

    fn stays_of(&self, group: u32) -> &[Stay] {
        &self.stays[self.groups[group as usize].stays.clone()]
    }

    /// Where [`Frame::holders`] has the steps of a stay whose group has `shift`.
    fn cells(&self, stay: &Stay, shift: i32) -> Range<usize> {
        let row = stay.register.wrapping_add_signed(shift) as usize * self.steps;
        row + stay.steps.start as usize..row + stay.steps.end as usize
    }

    /// Another group that holds something which `group` would need for `shift`, and that passes `test`.
    fn find_holder(&self, group: u32, shift: i32, test: impl Fn(u32) -> bool) -> Option<u32> {
        self.stays_of(group).iter().find_map(|stay| {
            let mut holders = self.holders[self.cells(stay, shift)].iter().copied();
            holders.find(|&holder| holder != FREE && holder != group && test(holder))
        })
    }

    /// Writes `holder` into all that `group` holds.
    fn mark(&mut self, group: u32, holder: u32) {
        let Group { shift, stays, .. } = self.groups[group as usize].clone();
        for place in stays {
            let cells = self.cells(&self.stays[place], shift);
            self.holders[cells].fill(holder);
        }
    }
}
