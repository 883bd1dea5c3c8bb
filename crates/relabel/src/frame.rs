//! The registers of a method while its groups move about.
//!
//! Each group has a *shift*, by which its registers differ from the original's. The shifts are valid at all times: no
//! two groups hold one register in one step, and each number fits its field. They start at zero, so renaming can stop
//! anywhere and never fails. A group that is *settled* stays where it is; any other may be pushed aside to make room.

use crate::groups::{FIXED, Groups, Mention, Stay};
use crate::operands::{FOLLOWED, Registers, members, run_of};
use std::ops::Range;

/// Each register in each step may be cleared this often on average. Four times as much gains next to nothing.
const FUEL_PER_CELL: usize = 4;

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
    /// For each step, the registers that are held, and those of them that settled groups hold.
    taken: Vec<Registers>,
    settled: Vec<Registers>,
    /// For each register a row, with the group that holds it in each step in which it is taken.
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
        let cells = registers as usize * self.steps;
        self.holders.resize(cells.max(self.holders.len()), FIXED);
        self.fuel = FUEL_PER_CELL * cells;
        for register in members(reserved) {
            self.holders[register * self.steps..][..self.steps].fill(FIXED);
        }
        for masks in [&mut self.taken, &mut self.settled] {
            masks.clear();
            masks.resize(self.steps, reserved);
        }
        (0..groups.count as u32).for_each(|group| self.put_down(group));
        self.settle(FIXED);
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
        if self.shifts(group).start < self.shift(group) {
            for shift in self.open_shifts(group, &self.settled) {
                if shift >= self.shift(group) || self.wish(group, shift) {
                    break;
                }
            }
        }
        self.settle(group);
    }

    fn settle(&mut self, group: u32) {
        self.groups[group as usize].is_settled = true;
        let Group { shift, stays, .. } = self.groups[group as usize].clone();
        for stay in &self.stays[stays] {
            let bit = bit_of(stay, shift);
            self.settled[steps_of(stay)]
                .iter_mut()
                .for_each(|mask| *mask |= bit);
        }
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
            self.put_down(next.group);
            placed += 1;
        }
        for lifted in self.lifted.drain(..) {
            self.groups[lifted.group as usize].is_lifted = false;
        }
        true
    }

    fn lowest_free(&self, group: u32) -> Option<i32> {
        self.open_shifts(group, &self.taken).next()
    }

    /// Lifts the groups that hold what `mover` needs for `shift`, unless one of them has to stay.
    fn clear_way(&mut self, mover: Lifted, shift: i32) -> bool {
        if !self.shifts(mover.group).contains(&shift) {
            return false;
        }
        for place in self.groups[mover.group as usize].stays.clone() {
            let stay = self.stays[place].clone();
            for (step, cell) in steps_of(&stay).zip(self.cells(&stay, shift)) {
                if self.taken[step] & bit_of(&stay, shift) == 0 {
                    continue;
                }
                let holder = self.holders[cell];
                let group = &self.groups[holder as usize];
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
        self.take_up(group);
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
            self.take_up(self.lifted[place].group);
        }
        while let Some(lifted) = self.lifted.pop() {
            let group = &mut self.groups[lifted.group as usize];
            (group.shift, group.is_lifted) = (lifted.old_shift, false);
            self.put_down(lifted.group);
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

    /// The shifts, from the lowest, with which a group would need no register that `masks` has in the same step.
    fn open_shifts(&self, group: u32, masks: &[Registers]) -> impl Iterator<Item = i32> + use<> {
        let shifts = self.shifts(group);
        // Bit 0 stands for the lowest shift.
        let barred = self.stays_of(group).iter().fold(0, |barred, stay| {
            let in_use = masks[steps_of(stay)].iter().fold(0, |all, mask| all | mask);
            barred | in_use >> stay.register.wrapping_add_signed(shifts.start)
        });
        members(run_of(0, shifts.len() as u32) & !barred).map(move |bit| shifts.start + bit as i32)
    }

    fn put_down(&mut self, group: u32) {
        let Group { shift, stays, .. } = self.groups[group as usize].clone();
        for stay in &self.stays[stays] {
            let (cells, bit) = (self.cells(stay, shift), bit_of(stay, shift));
            for (holder, mask) in self.holders[cells]
                .iter_mut()
                .zip(&mut self.taken[steps_of(stay)])
            {
                (*holder, *mask) = (group, *mask | bit);
            }
        }
    }

    fn take_up(&mut self, group: u32) {
        let Group { shift, stays, .. } = self.groups[group as usize].clone();
        for stay in &self.stays[stays] {
            let bit = bit_of(stay, shift);
            self.taken[steps_of(stay)]
                .iter_mut()
                .for_each(|mask| *mask &= !bit);
        }
    }
}

fn steps_of(stay: &Stay) -> Range<usize> {
    stay.steps.start as usize..stay.steps.end as usize
}

/// The register of a stay whose group has `shift`.
fn bit_of(stay: &Stay, shift: i32) -> Registers {
    1 << stay.register.wrapping_add_signed(shift)
}
