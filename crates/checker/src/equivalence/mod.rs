//! Shows that two bodies do the same, by running both on symbolic values along every path of the original.
//!
//! # Terms
//!
//! - A *side* is one of the two bodies: the original or the new code.
//! - A *value* stands for what a register holds. Two registers with one value are equal on every run (`values`).
//! - *Glue* is a move, a numeric constant, a `goto` or a `nop`. The compiler adds and drops those at will.
//! - A *computation* is a compare, a conversion or arithmetic. It is *pure* if it cannot throw.
//! - An *effect* is any other instruction that is no branch: what may throw, and a return.
//! - The *state* is the position and the registers of both sides, the *facts* that the branches so far have shown
//!   (`facts`), and the fields and array elements whose values are known (`heap`).
//!
//! # The walk
//!
//! Both sides start with the same values in their parameters. Either runs glue and pure computations on its own. At an
//! effect of the original, the new code must be at the same instruction, with equal operands, handlers and line, and both
//! then take one step together (`effects`). The original may step alone only over an effect that is proved to do nothing,
//! such as a second load of a field or a cast that cannot fail (`casts`).
//!
//! At a branch the original chooses. The walk follows each way, and the new code must be shown to go along: by the same
//! test, or by the facts (`branches`).
//!
//! A *meeting point* is a pair of positions to which several paths may come. Their states are merged there, so that the
//! work does not grow with the number of paths. A loop is first assumed to change nothing. Each way round that
//! contradicts this weakens the assumption, and the walk runs again; a *pass* with no contradiction is the proof
//! (`meetings`).
//!
//! By induction over the steps of any run, both bodies then have the same effects in the same order. The compiler's
//! *hints* of which instruction stands for which only choose among such steps, so they need not be true (`hints`).
//!
//! The paths that the proof has paired then show whether both sides hold their objects equally long (`lifetimes`).

mod branches;
mod casts;
mod effects;
mod exposure;
mod facts;
mod heap;
mod hints;
mod lifetimes;
mod meetings;
mod order;
mod state;
mod values;

pub(crate) use lifetimes::may_load_finalisable_elements;

use crate::fault::{Checked, FaultKind, Work, fault};
use crate::lines::LinePairs;
use crate::shape::{SHAPES, Shape};
use crate::verify::{Outline, RegType, SoftFailures, Types};
use dexalloc_dex::{Body, Insn, Opcode};
use dexalloc_linking::{Method, SureClasses};
use facts::{Facts, Path};
use hints::Hints;
use lifetimes::{Event, Lifetimes};
use meetings::Meetings;
use order::Order;
use state::{NOT_IDLE, Side, State, is_glue};
use values::{Term, Value, Values};

/// A body that has verified.
#[derive(Clone, Copy)]
pub(crate) struct Code<'a> {
    pub(crate) body: &'a Body,
    pub(crate) outline: &'a Outline,
    pub(crate) soft_failures: &'a SoftFailures,
}

pub(crate) struct Pair<'a> {
    pub(crate) method: &'a Method<'a>,
    pub(crate) sure: SureClasses<'a>,
    pub(crate) original: Code<'a>,
    pub(crate) new: Code<'a>,
    pub(crate) lines: LinePairs<'a>,
    pub(crate) stands_for: &'a [u32],
    pub(crate) types: &'a Types,
    /// What the verifier saw at each `check-cast` of the original.
    pub(crate) cast_operands: &'a [(u32, RegType)],
    /// Both sides load the same elements of arrays, so the new code alone can tell this.
    pub(crate) elements_may_be_finalisable: bool,
}

/// Ways to search for a proof. Each is sound, and each is tried only if those before it fail.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// Follows both arms of a kept branch even if it seems decided, as it does in the first round of a loop. That finds
    /// all loops in one pass, but may meet a contradiction on a path that cannot be taken.
    Eager,
    /// Also keeps the range of a value that differs between paths, which is seldom worth its time.
    Exact,
    Unhinted,
}

#[derive(Default)]
pub(crate) struct Equivalence {
    hints: Hints,
    order: Order,
    values: Values,
    facts: Facts,
    meetings: Meetings,
    lifetimes: Lifetimes,
    state: State,
    saved: State,
    /// For each block of the original, the last round of [`Walk::settle`] that entered it.
    entered: Vec<u64>,
    round: u64,
}

struct Walk<'a> {
    pair: &'a Pair<'a>,
    shapes: &'a [Shape; 256],
    mode: Mode,
    /// Whether either side has a try range.
    has_handlers: bool,
    hints: &'a Hints,
    order: &'a Order,
    values: &'a mut Values,
    facts: &'a mut Facts,
    meetings: &'a mut Meetings,
    /// What this pass has seen happen to registers.
    trail: &'a mut Vec<Event>,
    state: &'a mut State,
    /// The state before a branch, while one of its arms is followed.
    saved: &'a mut State,
    entered: &'a mut [u64],
    round: &'a mut u64,
    work: Work,
}

impl Equivalence {
    pub(crate) fn prove(&mut self, pair: &Pair<'_>) -> Checked {
        self.order.compute(pair.original);
        self.entered.resize(
            self.entered.len().max(pair.original.outline.starts.len()),
            0,
        );
        self.attempt(pair, Mode::Eager)
            .or_else(|_| self.attempt(pair, Mode::Exact))
            .or_else(|fault| {
                let may_retry = fault.kind != FaultKind::WorkLimit && !self.hints.is_empty();
                if may_retry && self.attempt(pair, Mode::Unhinted).is_ok() {
                    Ok(())
                } else {
                    Err(fault)
                }
            })
    }

    fn attempt(&mut self, pair: &Pair<'_>, mode: Mode) -> Checked {
        let stands_for = match mode {
            Mode::Unhinted => &[],
            _ => pair.stands_for,
        };
        self.hints.read(pair, stands_for);
        self.meetings.clear();
        self.facts.searched.take();
        let mut walk = Walk {
            pair,
            shapes: &SHAPES,
            mode,
            has_handlers: !(pair.original.body.tries.is_empty() && pair.new.body.tries.is_empty()),
            hints: &self.hints,
            order: &self.order,
            values: &mut self.values,
            facts: &mut self.facts,
            meetings: &mut self.meetings,
            trail: &mut self.lifetimes.trail,
            state: &mut self.state,
            saved: &mut self.saved,
            entered: &mut self.entered,
            round: &mut self.round,
            work: Work::default(),
        };
        loop {
            walk.pass()?;
            if !walk.meetings.needs_another_pass {
                walk.check_progress()?;
                return self.lifetimes.check(pair, self.meetings.count());
            }
        }
    }
}

impl Walk<'_> {
    fn pass(&mut self) -> Checked {
        self.values.clear();
        self.facts.clear();
        self.trail.clear();
        self.meetings.start_pass();
        self.enter_method();
        if !self.pair.original.outline.may_loop || self.arrive(false)? {
            self.run()?;
        }
        while let Some(is_handler) = self.resume() {
            if !is_handler || self.enter_handler()? {
                self.run()?;
            }
        }
        Ok(())
    }

    fn enter_method(&mut self) {
        let (original, new) = (self.pair.original.body, self.pair.new.body);
        let state = &mut *self.state;
        (state.original, state.new, state.path, state.idle_since) =
            (0, 0, Path::default(), NOT_IDLE);
        state.known.clear();
        state.registers.clear();
        state.registers.resize(
            original.registers as usize + new.registers as usize,
            Value::UNDEFINED,
        );
        let mut word = 0;
        for ty in self.pair.method.parameter_types() {
            let value = self.values.fresh(Term::Declared(ty));
            for side in [Side::Original, Side::New] {
                self.write(side, self.body(side).locals() + word, ty.is_wide(), value);
            }
            word += ty.width();
        }
    }

    /// Tells whether the walk goes on from the current state.
    fn enter_handler(&mut self) -> Checked<bool> {
        let before = (self.state.original, self.state.new);
        let exception = self.values.fresh(Term::Unknown);
        self.deliver(|op| op == Opcode::MOVE_EXCEPTION, exception);
        let met_target = self.settle();
        if met_target && before != (self.state.original, self.state.new) {
            self.meet(false)?;
            return Ok(false);
        }
        Ok(true)
    }

    /// Runs both sides until they leave the method or come to a meeting point. The original runs at least one instruction.
    fn run(&mut self) -> Checked {
        loop {
            self.work.add(Work::INSTRUCTION);
            let Some(insn) = self.next(Side::Original) else {
                return self.differs("the original runs off its end");
            };
            if is_glue(insn.op) {
                self.run_glue(Side::Original, insn);
            } else if insn.op.is_branch() {
                match self.branch(insn)? {
                    true => continue,
                    false => return Ok(()),
                }
            } else if let Some(result) = self.pure_result(Side::Original, insn) {
                self.compute(insn, result);
            } else if !insn.op.can_throw() && !insn.op.is_return() {
                return self.differs(format!(
                    "{:?} is out of place at 0x{:04x} of the original",
                    insn.op, insn.pc
                ));
            } else if !self.effect(insn)? {
                return self.check_work();
            }
            if self.pair.original.outline.is_target(self.state.original) && !self.arrive(false)? {
                return Ok(());
            }
        }
    }

    /// The new code computes in step with the original, so that both have done the same when paths meet.
    fn compute(&mut self, insn: &Insn, result: Value) {
        if !self.hints.is_dropped(self.state.original) {
            self.settle_new();
            if let Some(new) = self.next(Side::New)
                && let Some(new_result) = self.pure_result(Side::New, new)
                && (new_result == result || self.is_at_partner())
            {
                self.complete(Side::New, new, new_result);
            }
        }
        self.complete(Side::Original, insn, result);
    }

    fn is_at_partner(&self) -> bool {
        self.hints.are_partners(self.state.original, self.state.new)
    }

    /// Runs the new code up to an effect, a branch that is not decided, or the partner of the original's branch.
    #[inline]
    fn catch_up(&mut self) -> Checked {
        for _ in 0..=self.pair.new.body.insns.len() {
            self.settle_new();
            let Some(insn) = self.next(Side::New) else {
                return Ok(());
            };
            if let Some(result) = self.pure_result(Side::New, insn) {
                self.complete(Side::New, insn, result);
            } else if insn.op.is_branch()
                && !self.is_at_partner()
                && let Some(target) = self.decide(Side::New, insn)
            {
                self.branch_to(Side::New, target);
            } else {
                return Ok(());
            }
            self.work.add(Work::INSTRUCTION);
            self.check_work()?;
        }
        self.differs("the new code has a loop here, which the original does not")
    }

    /// Settles after a jump, and stops at a meeting point if other paths may come there or `must_stop` says so.
    /// Tells whether the walk goes on from the current state.
    fn arrive(&mut self, must_stop: bool) -> Checked<bool> {
        if self.settle() || must_stop {
            self.meet(false)?;
            return Ok(false);
        }
        Ok(true)
    }

    /// Runs the glue of both sides, and what the new code has left out on this path, while the values of this one path can
    /// still decide it. Tells whether either side met a branch target.
    fn settle(&mut self) -> bool {
        *self.round += 1;
        let mut met_target = self.settle_new();
        while let Some(insn) = self.next(Side::Original) {
            self.work.add(Work::INSTRUCTION);
            if let Some(block) = self.pair.original.outline.block_at(self.state.original) {
                met_target = true;
                if std::mem::replace(&mut self.entered[block], *self.round) == *self.round {
                    break;
                }
            }
            if is_glue(insn.op) {
                self.run_glue(Side::Original, insn);
            } else if insn.op.is_branch() {
                if self.is_at_partner() || !self.take_if_decided(insn) {
                    break;
                }
                met_target |= self.settle_new();
            } else if !self.hints.is_dropped(self.state.original) {
                break;
            } else if let Some(result) = self.pure_result(Side::Original, insn) {
                self.complete(Side::Original, insn, result);
            } else if !self.skip_if_redundant(insn) {
                break;
            }
        }
        met_target
    }

    fn check_work(&mut self) -> Checked {
        self.work
            .add(self.facts.searched.take() * Work::INSTRUCTION);
        self.work.check(
            self.meetings.cells() + 8 * self.values.len() + self.trail.len(),
            self.pair.new.body,
            self.state.new,
        )
    }

    #[cold]
    fn differs<T>(&self, message: impl Into<String>) -> Checked<T> {
        fault(
            self.pair.new.body,
            self.state.new,
            FaultKind::Differs,
            message,
        )
    }
}
