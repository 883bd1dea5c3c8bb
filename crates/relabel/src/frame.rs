//! The registers of a method while its groups move about.
//!
//! The terms are those of [`graph`](crate::graph): a *clause* says that some value, one of its *writers*, must get the
//! register of a dead object, its *holder*, and so overwrite it before the garbage collector looks.
//!
//! A *wish* asks for one group to get another base. It sets off a chain of moves:
//!
//! 1. Each group in the way is *lifted* off its registers. It comes down in the cheapest free place if there is one, and otherwise
//!    trades places with the group that has pushed it out, which may lift others in turn.
//! 2. Once all are down, a clause that was met may no longer be. One of its writers then *follows* the holder, or else
//!    the holder follows a writer, and the chain goes on with step 1.
//!
//! That is a *nudge*, which tries to end soon. A *swap* instead lets each group in the way trade places, and lets the
//! writer that overwrote an object go on doing so. It exchanges two registers in as large a part of the method as hangs
//! together, so that instructions which were equal within that part stay equal, and go on compressing well.
//!
//! No group moves twice for one wish, and a *settled* group does not move at all. If the chain cannot be completed, all
//! of it is undone. So whatever held before a wish holds after it, and renaming can stop at any time and never fails.

use crate::graph::{Clause, FIXED, Graph, GroupId, Web};
use crate::operands::{Registers, members};
use crate::webs::WebId;

/// The most groups that one wish may move. A quarter of this loses 0.2% of an app's download, and more gains next to
/// nothing.
const MAX_MOVES: usize = 64;
/// What a follower is charged, in the unit of quotes, for each further move that it is likely to set off. Half of this
/// loses 0.03% of an app's download.
const FURTHER_MOVE: i32 = 3 * dexalloc_layout::NEW_STRING;
/// In the place of a register: the web's group is lifted.
const NOWHERE: u8 = u8::MAX;

/// How a wish deals with the groups in its way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) enum Manner {
    #[default]
    Nudge,
    Swap,
}

/// One group that the present wish has lifted.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Move {
    pub(crate) group: GroupId,
    pub(crate) old_base: u8,
    /// Where it goes if `is_wanted`, or if no place is free. It may lie outside the frame.
    fallback: i32,
    is_wanted: bool,
}

/// One worker's memory.
#[derive(Default)]
pub(crate) struct Frame {
    /// By web.
    registers: Vec<u8>,
    /// By group.
    bases: Vec<u8>,
    is_settled: Vec<bool>,
    has_moved: Vec<bool>,
    /// By clause, whether a wish must leave it met.
    is_binding: Vec<bool>,
    /// That of the wishes from now on.
    pub(crate) manner: Manner,
    /// The moves of the latest wish, in order.
    pub(crate) moves: Vec<Move>,
    /// The edges and writers that have been looked at, by which callers bound their time.
    pub(crate) work: usize,
    /// For each group a row of `stride` *quotes*: what it costs at each base. Without them, a lower base is cheaper.
    quotes: Vec<i32>,
    stride: usize,
}

#[inline]
fn bit(register: u8) -> Registers {
    Registers::checked_shl(1, register.into()).unwrap_or(0)
}

impl Frame {
    /// Puts each group where the body has it. The clauses that this meets are binding.
    pub(crate) fn reset(&mut self, graph: &Graph) {
        self.bases.clone_from(&graph.first_bases);
        self.registers.clear();
        let registers = graph
            .webs
            .iter()
            .map(|web| self.bases[web.group as usize] + web.offset);
        self.registers.extend(registers);
        crate::refill(&mut self.has_moved, graph.group_count(), false);
        crate::refill(&mut self.is_settled, graph.group_count(), false);
        self.settle(FIXED);
        self.moves.clear();
        let mut is_binding = std::mem::take(&mut self.is_binding);
        is_binding.clear();
        is_binding.extend(graph.clauses.iter().map(|&it| self.is_met(graph, it)));
        self.is_binding = is_binding;
        self.quotes.clear();
        self.manner = Manner::Nudge;
        self.work = 0;
    }

    #[inline]
    pub(crate) fn register(&self, web: WebId) -> u8 {
        self.registers[web as usize]
    }

    #[inline]
    pub(crate) fn base(&self, group: GroupId) -> u8 {
        self.bases[group as usize]
    }

    /// Makes room for a quote for each group in each of the first `registers`.
    pub(crate) fn clear_quotes(&mut self, graph: &Graph, registers: u32) {
        self.stride = registers as usize;
        crate::refill(&mut self.quotes, graph.group_count() * self.stride, 0);
    }

    pub(crate) fn set_quote(&mut self, group: GroupId, base: u8, price: i32) {
        self.quotes[group as usize * self.stride + usize::from(base)] = price;
    }

    #[inline]
    fn quote(&self, group: GroupId, base: u8) -> i32 {
        let known = self
            .quotes
            .get(group as usize * self.stride + usize::from(base));
        known.copied().unwrap_or(base.into())
    }

    /// By how much `base` is dearer for `group` than the one that it has.
    #[inline]
    pub(crate) fn surcharge(&self, group: GroupId, base: u8) -> i32 {
        self.quote(group, base) - self.quote(group, self.base(group))
    }

    /// The lowest of the cheapest.
    #[inline]
    pub(crate) fn cheapest(&self, group: GroupId, bases: Registers) -> Option<u8> {
        members(bases)
            .map(|base| base as u8)
            .min_by_key(|&base| self.quote(group, base))
    }

    pub(crate) fn unsettle(&mut self, group: GroupId) {
        self.is_settled[group as usize] = false;
    }

    pub(crate) fn settle(&mut self, group: GroupId) {
        self.is_settled[group as usize] = true;
    }

    #[inline]
    pub(crate) fn is_met(&self, graph: &Graph, clause: Clause) -> bool {
        let register = self.register(clause.holder);
        (graph.writers_of(clause).iter()).any(|&writer| self.register(writer) == register)
    }

    /// The allowed bases at which `group` would meet no neighbour whose group `counts`.
    #[inline]
    fn open_bases(
        &mut self,
        graph: &Graph,
        group: GroupId,
        counts: impl Fn(&Frame, WebId) -> bool,
    ) -> Registers {
        let mut open = graph.allowed[group as usize];
        if open == 0 {
            return 0;
        }
        for &web in graph.members.of(group) {
            let neighbours = graph.neighbours.of(web);
            self.work += neighbours.len();
            let neighbours = neighbours.iter().filter(|&&other| counts(self, other));
            let taken = neighbours.fold(0, |taken, &other| taken | bit(self.register(other)));
            open &= !(taken >> graph.webs[web as usize].offset);
        }
        open
    }

    /// The bases that `group` could take without pushing out any other.
    pub(crate) fn free_bases(&mut self, graph: &Graph, group: GroupId) -> Registers {
        self.open_bases(graph, group, |_, _| true)
    }

    /// The bases that `group` could take without pushing out a settled group.
    pub(crate) fn unsettled_bases(&mut self, graph: &Graph, group: GroupId) -> Registers {
        self.open_bases(graph, group, |frame, web| {
            frame.is_settled[graph.group_of(web) as usize]
        })
    }

    /// The bases at which `group` would leave all its binding clauses met, if nothing else moved.
    pub(crate) fn timely_bases(&mut self, graph: &Graph, group: GroupId) -> Registers {
        let mut timely = Registers::MAX;
        for &number in graph.clauses_of.of(group) {
            if !self.is_binding[number as usize] {
                continue;
            }
            let clause = graph.clauses[number as usize];
            let (holder, writers) = (graph.webs[clause.holder as usize], graph.writers_of(clause));
            self.work += writers.len();
            let (mut others, mut own) = (0, 0);
            let held = bit(self.register(clause.holder));
            for &writer in writers {
                let web = graph.webs[writer as usize];
                if web.group == group {
                    own |= held >> web.offset;
                } else {
                    others |= bit(self.register(writer));
                }
            }
            if holder.group == group {
                timely &= others >> holder.offset;
            } else if held & others == 0 && held != 0 {
                timely &= own;
            }
        }
        timely
    }

    /// Tries to give `base` to `group`, and tells whether it has it now. [`Frame::undo`] takes a granted wish back.
    pub(crate) fn wish(&mut self, graph: &Graph, group: GroupId, base: u8) -> bool {
        self.forget_moves();
        let is_granted = self.lift(graph, group, base.into(), true) && self.complete(graph);
        if !is_granted {
            self.undo(graph);
        }
        is_granted
    }

    /// Gives each group its base, which must be allowed, unless that breaks an edge or a binding clause.
    pub(crate) fn move_at_once(&mut self, graph: &Graph, bases: &[(GroupId, u8)]) -> bool {
        self.forget_moves();
        for &(group, base) in bases {
            let old_base = self.base(group);
            if old_base != base {
                self.moves.push(Move {
                    group,
                    old_base,
                    fallback: base.into(),
                    is_wanted: true,
                });
                self.put_down(graph, group, base);
            }
        }
        let mut moved = self.moves.iter().flat_map(|it| graph.members.of(it.group));
        let keeps_apart = moved.all(|&web| {
            let mut neighbours = graph.neighbours.of(web).iter();
            neighbours.all(|&other| self.register(other) != self.register(web))
        });
        let is_allowed = keeps_apart && self.broken_clause(graph).is_none();
        if !is_allowed {
            self.undo(graph);
        }
        is_allowed
    }

    /// Lets wishes break the clauses of `group`, until [`Frame::meet`] binds them again.
    pub(crate) fn release(&mut self, graph: &Graph, group: GroupId) {
        for &number in graph.clauses_of.of(group) {
            self.is_binding[number as usize] = false;
        }
    }

    /// Tries to meet a clause that is not met, and makes it binding if that works.
    pub(crate) fn meet(&mut self, graph: &Graph, number: usize) -> bool {
        let clause = graph.clauses[number];
        self.is_binding[number] = true;
        if self.is_met(graph, clause) {
            return true;
        }
        let followers = graph.writers_of(clause).iter();
        let ways = followers.flat_map(|&writer| [(writer, clause.holder), (clause.holder, writer)]);
        // A move into a free place comes first, since it changes least.
        for must_be_free in [true, false] {
            for (mover, to) in ways.clone() {
                self.forget_moves();
                if let Some((group, base)) = self.way_to(graph, mover, to)
                    && must_be_free == (self.free_bases(graph, group) & bit(base) != 0)
                    && self.wish(graph, group, base)
                {
                    return true;
                }
            }
        }
        self.is_binding[number] = false;
        false
    }

    /// Puts the groups that the latest wish has moved back.
    pub(crate) fn undo(&mut self, graph: &Graph) {
        while let Some(Move {
            group, old_base, ..
        }) = self.moves.pop()
        {
            self.has_moved[group as usize] = false;
            self.put_down(graph, group, old_base);
        }
    }

    fn forget_moves(&mut self) {
        for Move { group, .. } in self.moves.drain(..) {
            self.has_moved[group as usize] = false;
        }
    }

    fn can_move(&self, group: GroupId) -> bool {
        !self.is_settled[group as usize] && !self.has_moved[group as usize]
    }

    fn lift(&mut self, graph: &Graph, group: GroupId, fallback: i32, is_wanted: bool) -> bool {
        if !self.can_move(group) || self.moves.len() == MAX_MOVES {
            return false;
        }
        self.has_moved[group as usize] = true;
        self.moves.push(Move {
            group,
            old_base: self.base(group),
            fallback,
            is_wanted,
        });
        for &web in graph.members.of(group) {
            self.registers[web as usize] = NOWHERE;
        }
        true
    }

    pub(crate) fn put_down(&mut self, graph: &Graph, group: GroupId, base: u8) {
        self.bases[group as usize] = base;
        for &web in graph.members.of(group) {
            self.registers[web as usize] = base + graph.webs[web as usize].offset;
        }
    }

    /// Runs the chain of moves, and tells whether it has come to an end.
    fn complete(&mut self, graph: &Graph) -> bool {
        let mut placed = 0;
        loop {
            while let Some(&next) = self.moves.get(placed) {
                if !self.place(graph, next) {
                    return false;
                }
                placed += 1;
            }
            let Some(broken) = self.broken_clause(graph) else {
                return true;
            };
            let Some((group, base)) = self.follower(graph, broken) else {
                return false;
            };
            if !self.lift(graph, group, base.into(), true) {
                return false;
            }
        }
    }

    /// Puts a lifted group down, and lifts those that are then in its way.
    fn place(&mut self, graph: &Graph, mover: Move) -> bool {
        let group = mover.group;
        let fallback = u8::try_from(mover.fallback).map_or(0, bit) & graph.allowed[group as usize];
        let choices = if mover.is_wanted || (self.manner == Manner::Swap && fallback != 0) {
            fallback
        } else {
            let free = self.free_bases(graph, group);
            let best = if free == 0 {
                0
            } else {
                free & self.timely_bases(graph, group)
            };
            [best, free & fallback, free, fallback]
                .into_iter()
                .find(|&it| it != 0)
                .unwrap_or(0)
        };
        let Some(base) = self.cheapest(group, choices) else {
            return false;
        };
        self.put_down(graph, group, base);
        let distance = i32::from(base) - i32::from(mover.old_base);
        for &web in graph.members.of(group) {
            let (register, neighbours) = (self.register(web), graph.neighbours.of(web));
            self.work += neighbours.len();
            for &other in neighbours {
                if self.register(other) == register {
                    let other = graph.group_of(other);
                    if !self.lift(graph, other, i32::from(self.base(other)) - distance, false) {
                        return false;
                    }
                }
            }
        }
        true
    }

    fn broken_clause(&mut self, graph: &Graph) -> Option<Clause> {
        for place in (0..self.moves.len()).rev() {
            for &number in graph.clauses_of.of(self.moves[place].group) {
                let clause = graph.clauses[number as usize];
                self.work += 2;
                if self.is_binding[number as usize] && !self.is_met(graph, clause) {
                    return Some(clause);
                }
            }
        }
        None
    }

    /// The move that would put `mover` on the register of `to`, if its group may make it.
    fn way_to(&self, graph: &Graph, mover: WebId, to: WebId) -> Option<(GroupId, u8)> {
        let web = graph.webs[mover as usize];
        let base = self.register(to).checked_sub(web.offset)?;
        let is_allowed = graph.allowed[web.group as usize] & bit(base) != 0;
        (is_allowed && self.can_move(web.group)).then_some((web.group, base))
    }

    /// The register that `web` had before the present wish.
    fn old_register(&self, graph: &Graph, web: WebId) -> u8 {
        let Web { group, offset } = graph.webs[web as usize];
        if !self.has_moved[group as usize] {
            return self.register(web);
        }
        let step = self.moves.iter().find(|step| step.group == group);
        step.map_or(NOWHERE, |step| step.old_base + offset)
    }

    /// The cheapest move that meets a broken clause. One that pushes out a group or breaks another clause costs extra.
    fn follower(&mut self, graph: &Graph, clause: Clause) -> Option<(GroupId, u8)> {
        if self.manner == Manner::Swap {
            let held = self.old_register(graph, clause.holder);
            let writers = graph.writers_of(clause).iter();
            let partners = writers.filter(|&&writer| self.old_register(graph, writer) == held);
            let mut ways =
                partners.flat_map(|&writer| [(writer, clause.holder), (clause.holder, writer)]);
            if let Some(way) = ways.find_map(|(mover, to)| self.way_to(graph, mover, to)) {
                return Some(way);
            }
        }
        let mut best: Option<(i32, (GroupId, u8))> = None;
        for &writer in graph.writers_of(clause) {
            for (mover, to) in [(writer, clause.holder), (clause.holder, writer)] {
                let Some((group, base)) = self.way_to(graph, mover, to) else {
                    continue;
                };
                let mut price = self.surcharge(group, base);
                if best.is_some_and(|(least, _)| least <= price) {
                    continue;
                }
                if self.free_bases(graph, group) & bit(base) == 0 {
                    price += 2 * FURTHER_MOVE;
                } else if self.timely_bases(graph, group) & bit(base) == 0 {
                    price += FURTHER_MOVE;
                }
                if best.is_none_or(|(least, _)| price < least) {
                    best = Some((price, (group, base)));
                }
            }
        }
        best.map(|(_, way)| way)
    }
}
