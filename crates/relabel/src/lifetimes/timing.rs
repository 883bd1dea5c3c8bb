//! Finds when the original lets an object go, and states that in terms of the new code.
//!
//! The compiler moves, adds and drops copies, constants and jumps at will, but keeps the other instructions in their
//! order. An *anchor* is an original instruction that still stands in the new code, as its *partner*. So any moment of
//! the original lies between two anchors, and the partners of those enclose the same moment of the new code.
//!
//! A *trace* follows the object of one source forward through the original, and leaves marks on the partners of the
//! anchors that it passes. Where paths that differ meet, it errs on the safe side of each rule: it takes the object for
//! let go if that is so on any path, and for still held if that is so on any path. If the object may have a finaliser,
//! the two can contradict each other, and then no choice of registers will do.

use super::WINDOW;
use super::objects::{
    Object, backward_targets, copied_register, is_safepoint, rules_out_finaliser,
};
use crate::operands::overwrites;
use dexalloc_dex::{Body, NO_INDEX};
use dexalloc_flow::Shape;
use dexalloc_flow::{Path, edges_from};
use dexalloc_linking::Symbols;
use smallvec::{SmallVec, smallvec};

/// What a trace says of a partner. *After* reaches to the end of the straight code that follows the anchor.
#[derive(Debug, Clone, Copy)]
pub(super) enum Mark {
    /// The original has let the object go on the way here.
    LetGoBefore,
    LetGoAfter,
    /// It may still hold an object that may have a finaliser.
    HeldBefore,
    HeldAfter,
}

/// What a trace has found besides its marks.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Life {
    /// Whether the original lets the object go on some path, and whether it does so before the next anchor.
    pub(super) ends: bool,
    pub(super) ends_at_once: bool,
    /// Whether it holds an object that may have a finaliser at a safepoint.
    pub(super) passes_safepoint: bool,
    /// Whether it may still hold such an object once a loop has run the source's partner again.
    pub(super) outlives_round: bool,
}

type Holders = SmallVec<[u32; 4]>;

/// What is known of the object at one place of the original.
#[derive(Debug, Clone, Default, PartialEq)]
struct State {
    /// The registers that hold it on all paths on which it is not taken for let go. Empty if there is no such path.
    surely: Holders,
    /// The registers that hold it on some path, if it may have a finaliser.
    possibly: Holders,
    /// Whether some path has let it go since its last anchor.
    owes_mark: bool,
}

impl State {
    fn is_over(&self) -> bool {
        self.surely.is_empty() && self.possibly.is_empty() && !self.owes_mark
    }

    /// Adds the paths of `other`. Tells whether the object is in different registers on them, and so counts as let go.
    fn join(&mut self, other: &State) -> bool {
        let mut is_lost = false;
        if self.surely.is_empty() {
            self.surely.clone_from(&other.surely);
        } else if !other.surely.is_empty() {
            let is_shared = |register: &u32| other.surely.contains(register);
            is_lost = !self.surely.iter().any(is_shared);
            if !is_lost {
                self.surely.retain(|register| is_shared(register));
            }
        }
        for register in &other.possibly {
            if !self.possibly.contains(register) {
                self.possibly.push(*register);
            }
        }
        self.owes_mark |= other.owes_mark || is_lost;
        is_lost
    }
}

/// One worker's memory.
#[derive(Default)]
pub(super) struct Timing {
    shape: Shape,
    /// By original position: its partner, or `NO_INDEX`.
    partners: Vec<u32>,
    /// By original position: whether it is an anchor whose partner runs whenever it does. The compiler may lead a path
    /// past a branch that follows a join, if it can tell which way that path goes.
    is_firm: Vec<bool>,
    /// By original position: the partner of the anchor at the start of the straight code that it is in, or `NO_INDEX`.
    run_partners: Vec<u32>,
    /// By new position.
    is_partner: Vec<bool>,
    /// Each backward branch of the new code, after the first partner that it leads to, or `NO_INDEX`. Sorted.
    loop_ends: Vec<(u32, u32)>,
    /// By new position, the latest trace that has left each kind of mark there.
    marks: Vec<[u32; 4]>,
    trace: u32,
    /// By original position, the latest trace that has come to that target, and its state.
    states: Vec<(u32, State)>,
    pending: Vec<usize>,
    /// The position of the present trace's source.
    source: usize,
    life: Life,
    /// Whether `surely` has been emptied on a path that still holds the object.
    has_lost_track: bool,
}

/// The new instruction that gives the object of an original source. For a call that is inlined, it stands for the call.
pub(super) fn partner_of_source(
    original: &Body,
    stands_for: &[u32],
    source: usize,
) -> Option<usize> {
    let first = source - usize::from(original.insns[source].op.is_move_result());
    let partner = stands_for[first..=source]
        .iter()
        .rfind(|&&it| it != NO_INDEX)?;
    Some(*partner as usize)
}

/// The first position from `start` that `is_wanted` accepts, if control comes there soon and without a choice.
fn first_of(body: &Body, start: usize, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
    let onward = |&position: &usize| {
        let mut edges = edges_from(body, position);
        match (edges.next(), edges.next()) {
            (Some(only), None) => Some(only.to),
            _ => None,
        }
    };
    (std::iter::successors(Some(start), onward).take(4 * WINDOW))
        .find(|&position| is_wanted(position))
}

impl Timing {
    /// Finds the anchors.
    pub(super) fn read(&mut self, original: &Body, stands_for: &[u32], new: &Body) {
        let length = original.insns.len();
        self.shape.compute(original);
        self.partners.clear();
        self.partners.extend(
            original
                .insns
                .iter()
                .zip(stands_for)
                .map(|(insn, &partner)| {
                    // A return is copied to wherever a jump would lead to it, so it has no one partner.
                    if insn.op.is_return() {
                        NO_INDEX
                    } else {
                        partner
                    }
                }),
        );
        crate::refill(&mut self.is_firm, length, false);
        crate::refill(&mut self.run_partners, length, NO_INDEX);
        crate::refill(&mut self.is_partner, new.insns.len(), false);
        crate::refill(&mut self.marks, new.insns.len(), [0; 4]);
        crate::refill(&mut self.states, length, Default::default());
        self.trace = 0;
        // By position, whether an anchor that is no branch has run since the last join.
        let mut is_past_anchor = vec![false; length];
        for (position, insn) in original.insns.iter().enumerate() {
            let (partner, is_branch) = (
                self.partners[position],
                insn.op.is_if() || insn.op.is_switch(),
            );
            let previous = self.shape.sole_predecessor(position);
            is_past_anchor[position] = previous.is_some_and(|it| is_past_anchor[it])
                || (partner != NO_INDEX && !is_branch);
            if partner != NO_INDEX {
                self.is_partner[partner as usize] = true;
                self.is_firm[position] = is_past_anchor[position];
            }
            self.run_partners[position] = match partner {
                _ if is_branch || insn.op.is_goto() => NO_INDEX,
                NO_INDEX if position > 0 && !self.shape.is_target[position] => {
                    self.run_partners[position - 1]
                }
                partner => partner,
            };
        }

        self.loop_ends.clear();
        for position in 0..new.insns.len() {
            for target in backward_targets(new, position) {
                let start = first_of(new, target, |it| self.is_partner[it]);
                self.loop_ends.push((
                    start.map_or(NO_INDEX, |start| start as u32),
                    position as u32,
                ));
            }
        }
        self.loop_ends.sort_unstable();
    }

    /// The original has let the object go on its way back to `target`, after its last anchor. So must the new code on
    /// its way back to the same place.
    fn mark_loop_ends(&mut self, original: &Body, target: usize) {
        let anchor = first_of(original, target, |it| self.partners[it] != NO_INDEX);
        let start = anchor.map_or(NO_INDEX, |anchor| self.partners[anchor]);
        let first = self.loop_ends.partition_point(|&(other, _)| other < start);
        for place in first..self.loop_ends.partition_point(|&(other, _)| other <= start) {
            self.mark(self.loop_ends[place].1, Mark::LetGoBefore);
        }
    }

    pub(super) fn has(&self, new_position: usize, mark: Mark) -> bool {
        self.marks[new_position][mark as usize] == self.trace
    }

    /// Whether the instruction is a partner, and no path of the original holds the object there.
    pub(super) fn is_gone(&self, new_position: usize, held: Mark) -> bool {
        self.is_partner[new_position] && !self.has(new_position, held)
    }

    pub(super) fn forget_trace(&mut self) {
        self.trace += 1;
    }

    fn mark(&mut self, partner: u32, mark: Mark) {
        self.marks[partner as usize][mark as usize] = self.trace;
    }

    /// Follows the object of the source at `source`, and adds the instructions that it visits to `steps`.
    pub(super) fn trace(
        &mut self,
        symbols: &Symbols<'_>,
        original: &Body,
        source: usize,
        kind: Object,
        steps: &mut usize,
    ) -> Life {
        self.forget_trace();
        (self.source, self.life, self.has_lost_track) = (source, Life::default(), false);
        let mut state = State {
            surely: smallvec![original.insns[source].regs[0]],
            ..State::default()
        };
        if kind == Object::MayBeFinalisable {
            state.possibly.clone_from(&state.surely);
        }
        if self.shape.is_target[source + 1] {
            self.arrive(source + 1, &state);
        } else {
            *steps += self.run(
                symbols,
                original,
                source + 1,
                state,
                self.run_partners[source],
            );
        }
        // Taking the earliest target first lets most paths meet before the walk goes on from their join.
        while let Some(place) = (0..self.pending.len()).min_by_key(|&place| self.pending[place]) {
            let target = self.pending.swap_remove(place);
            *steps += self.pending.len();
            *steps += self.run(
                symbols,
                original,
                target,
                self.states[target].1.clone(),
                NO_INDEX,
            );
        }
        self.life
    }

    fn arrive(&mut self, target: usize, state: &State) {
        let (trace, known) = &mut self.states[target];
        if std::mem::replace(trace, self.trace) != self.trace {
            known.clone_from(state);
        } else {
            let before = known.clone();
            let is_lost = known.join(state);
            self.has_lost_track |= is_lost;
            self.life.ends |= is_lost;
            if *known == before {
                return;
            }
        }
        if !self.pending.contains(&target) {
            self.pending.push(target);
        }
    }

    /// Walks from `start` to the next target, and returns the number of steps. `birth` is the source's partner if
    /// the walk starts right after the source.
    fn run(
        &mut self,
        symbols: &Symbols<'_>,
        original: &Body,
        start: usize,
        mut state: State,
        birth: u32,
    ) -> usize {
        let mut position = start;
        loop {
            let (insn, partner) = (&original.insns[position], self.partners[position]);
            if partner != NO_INDEX {
                if state.owes_mark {
                    self.mark(partner, Mark::LetGoBefore);
                    state.owes_mark = !self.is_firm[position];
                }
                if !state.possibly.is_empty() {
                    self.mark(partner, Mark::HeldBefore);
                    // The new code may come here by a backward branch that the original does not have.
                    let starts = self.loop_ends.binary_search_by_key(&partner, |it| it.0);
                    self.life.passes_safepoint |= starts.is_ok();
                }
            }
            self.life.passes_safepoint |=
                !state.possibly.is_empty() && is_safepoint(original, position);
            if self.shape.has_side_exit[position] && !state.is_over() {
                if state.owes_mark {
                    backward_targets(original, position)
                        .for_each(|target| self.mark_loop_ends(original, target));
                }
                // An instruction that the compiler has dropped cannot throw.
                let is_taken =
                    |path| path == Path::Jump || (path == Path::Throw && partner != NO_INDEX);
                for edge in edges_from(original, position).filter(|edge| is_taken(edge.path)) {
                    self.arrive(edge.to, &state);
                }
            }
            if insn.op.writes_first() {
                self.write(symbols, original, position, &mut state, birth);
            }
            let run_partner = self.run_partners[position];
            let is_last_of_run = self.run_partners.get(position + 1) != Some(&run_partner)
                || self.partners[position + 1] != NO_INDEX;
            if run_partner != NO_INDEX && is_last_of_run && !state.possibly.is_empty() {
                self.mark(run_partner, Mark::HeldAfter);
            }
            position += 1;
            if state.is_over() || !insn.op.falls_through() || position == original.insns.len() {
                return position - start;
            }
            if self.shape.is_target[position] {
                self.arrive(position, &state);
                return position - start;
            }
        }
    }

    fn write(
        &mut self,
        symbols: &Symbols<'_>,
        original: &Body,
        position: usize,
        state: &mut State,
        birth: u32,
    ) {
        let insn = &original.insns[position];
        if !state.possibly.is_empty() && rules_out_finaliser(symbols, insn) {
            let is_the_object = !self.has_lost_track && state.surely.contains(&insn.regs[0]);
            (state.possibly).retain(|register| !is_the_object && *register != insn.regs[0]);
        }
        let was_held = !state.surely.is_empty();
        let copied = copied_register(symbols, original, position);
        for holders in [&mut state.surely, &mut state.possibly] {
            let is_copy = copied.is_some_and(|from| holders.contains(&from));
            holders.retain(|register| !overwrites(insn, *register));
            holders.extend(is_copy.then_some(insn.regs[0]));
        }
        // A shared tail makes one instruction the partner of several sources.
        let partner = self.partners[position];
        let runs_again = position == self.source
            || (partner != NO_INDEX && partner == self.partners[self.source]);
        self.life.outlives_round |= runs_again && !state.possibly.is_empty();
        if was_held && state.surely.is_empty() {
            self.life.ends = true;
            self.has_lost_track |= !state.possibly.is_empty();
            match self.run_partners[position] {
                NO_INDEX => state.owes_mark = true,
                partner if partner == birth => self.life.ends_at_once = true,
                partner => self.mark(partner, Mark::LetGoAfter),
            }
        }
    }
}
