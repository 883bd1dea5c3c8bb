//! Chooses the values to split, so that each instruction has low registers for its operands.

use super::{Round, Splitter};
use crate::colour::density;
use crate::interference::Tie;
use crate::nodes::KEEP_WHOLE;
use crate::walk::Walker;
use crate::{LOW, MIDDLE, NO_REGISTER};
use dexalloc_ir::Value;

/// A store before and a load after, in code units.
const SPLIT_AROUND_UNITS: u32 = 4;

impl Splitter {
    pub(super) fn choose_victims(
        &mut self,
        round: &mut Round<'_>,
        walker: &mut Walker,
        failed: &[Value],
    ) {
        let is_busy = |round: &Round<'_>, value: Value| {
            let node = &round.graph.nodes[value];
            let is_alone = round
                .chunks
                .ring(round.chunks.members[value].root)
                .nth(1)
                .is_none();
            node.benefit > 2 * SPLIT_AROUND_UNITS
                && node.limit <= LOW
                && is_alone
                && round.colouring.colours[value] == NO_REGISTER
        };
        if round.chunks.frame.can_spill() && failed.iter().any(|&value| is_busy(round, value)) {
            failed
                .iter()
                .for_each(|&value| self.is_victim[value] = is_busy(round, value));
            self.containment
                .build(round.code, round.cfg, walker, |value| self.is_victim[value]);
            self.is_victim.raw.fill(false);
        }
        for &value in failed {
            if !(round.chunks.frame.can_spill()
                && is_busy(round, value)
                && self.split_others_around(round, value))
            {
                self.add_victim(round, value);
            }
        }
        let mut next = 0;
        while let Some(&value) = self.victims.get(next) {
            next += 1;
            let reach = round.reach(value);
            let points: Vec<usize> = self
                .sites
                .demands(value, reach)
                .map(|(block, index)| self.occupancy.point(block, index))
                .collect();
            for point in points.into_iter().filter(|_| reach != MIDDLE) {
                self.make_room(round, point, round.graph.nodes[value].width());
            }
        }
    }

    fn add_victim(&mut self, round: &Round<'_>, value: Value) {
        if std::mem::replace(&mut self.is_victim[value], true) {
            return;
        }
        self.victims.push(value);
        let reach = round.reach(value);
        for (block, index) in self.sites.demands(value, reach).filter(|_| reach != MIDDLE) {
            let point = self.occupancy.point(block, index);
            self.occupancy.points[point].promised += round.graph.nodes[value].width() as u16;
        }
    }

    fn can_evict(round: &Round<'_>, value: Value) -> bool {
        let node = &round.graph.nodes[value];
        let can_move_up = round.chunks.frame.can_spill() && node.limit > LOW;
        !node.is_parameter && !node.is_in_range && (can_move_up || round.can_split(value))
    }

    /// Takes the low register from a value and from those that phis tie to it.
    fn evict(&mut self, round: &mut Round<'_>, value: Value) {
        self.web.push(value);
        while let Some(member) = self.web.pop() {
            let (register, node) = (round.colouring.colours[member], &round.graph.nodes[member]);
            if register > LOW || !Self::can_evict(round, member) {
                continue;
            }
            round.colouring.colours[member] = NO_REGISTER;
            self.occupancy.release(member, register, node.width());
            if node.limit <= LOW || !round.chunks.frame.can_spill() {
                self.add_victim(round, member);
            }
            let merged = round
                .chunks
                .ties
                .of(member)
                .iter()
                .filter(|&&number| round.chunks.is_merged[number as usize]);
            let copies = merged
                .map(|&number| &round.graph.affinities[number as usize])
                .filter(|affinity| affinity.tie == Tie::Copy);
            self.web
                .extend(copies.map(|affinity| affinity.other(member)));
        }
    }

    /// Evicts the values that gain least until the promises at a point can be kept.
    fn make_room(&mut self, round: &mut Round<'_>, point: usize, width: u32) {
        loop {
            let at = &self.occupancy.points[point];
            let pair_fits = width == 1 || at.free & at.free >> 1 != 0;
            if at.free.count_ones() >= u32::from(at.promised) && pair_fits {
                return;
            }
            let is_needed_here = |value| {
                self.sites
                    .demands(value, round.reach(value).max(LOW))
                    .any(|(block, index)| self.occupancy.point(block, index) == point)
            };
            let owners = at
                .owners
                .iter()
                .filter_map(|owner| owner.get())
                .filter(|&owner| Self::can_evict(round, owner));
            let mut owners: smallvec::SmallVec<[(u32, Value); 16]> = owners
                .map(|owner| (density(round.graph, [owner].into_iter()), owner))
                .collect();
            owners.sort_unstable();
            let is_idle = |&&(_, owner): &&(u32, Value)| {
                round.reach(owner) == MIDDLE || !is_needed_here(owner)
            };
            let Some(&(_, owner)) = owners.iter().find(is_idle) else {
                return;
            };
            self.evict(round, owner);
        }
    }

    /// Finds a register whose holders are all idle while `value` is live, and hands it over if that costs less.
    fn split_others_around(&mut self, round: &mut Round<'_>, value: Value) -> bool {
        let (graph, node) = (round.graph, round.graph.nodes[value]);
        let blocks = |other: Value, register: u32| {
            let colour = round.colouring.colours[other];
            colour <= LOW
                && colour < register + node.width()
                && register < colour + graph.nodes[other].width()
        };
        let mut costs = [0u32; LOW as usize + 1];
        for other in graph
            .neighbours(value)
            .iter()
            .map(|neighbour| neighbour.value())
            .filter(|&other| round.colouring.colours[other] <= LOW)
        {
            let cost = match graph.nodes[other] {
                _ if !Self::can_evict(round, other) => u32::MAX,
                other if other.benefit >= KEEP_WHOLE => other.benefit,
                other if other.limit > LOW => other.benefit,
                _ if self.containment.has_edge(other, value) => u32::MAX,
                _ => SPLIT_AROUND_UNITS,
            };
            let colour = round.colouring.colours[other];
            for register in (colour.saturating_sub(1)..=(colour + 1).min(LOW))
                .filter(|&register| blocks(other, register))
            {
                costs[register as usize] = costs[register as usize].saturating_add(cost);
            }
        }
        let best =
            (round.request.reserved..=node.limit).min_by_key(|&register| costs[register as usize]);
        // Its own pieces would save about half of what the value gains.
        let Some(register) = best.filter(|&register| costs[register as usize] < node.benefit / 2)
        else {
            return false;
        };
        let holders: Vec<Value> = graph
            .neighbours(value)
            .iter()
            .map(|neighbour| neighbour.value())
            .filter(|&other| blocks(other, register))
            .collect();
        holders
            .into_iter()
            .for_each(|holder| self.evict(round, holder));
        round.colouring.colours[value] = register;
        self.occupancy.place(value, register, node.width());
        true
    }
}
