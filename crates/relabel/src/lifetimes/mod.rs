//! What the lives of objects demand of a body's registers.
//!
//! ART takes every register that holds a reference for a root, dead or not. An object is therefore *held* until its
//! registers are overwritten, and programs depend on that in both directions: compilers drop `data = null` because the
//! next value overwrites the register anyway, and a finaliser must not free a handle while a call still uses it. A
//! *safepoint* is a place where that shows: a call, an allocation, a `monitor-enter` or a backward branch.
//!
//! A *source* is an instruction that gives an object for which a register may come to be the only root. That is any object
//! but a parameter, a string or a class constant; one from a field counts, since the field may be cleared. A *holder* is
//! a source, or a move that copies a source's object. A *leak* is a safepoint at which a register has a dead object that
//! the original has let go. There are two kinds of demand:
//!
//! - An [`Overwrite`]: one of some instructions must write the holder's register, or the dead object reaches a
//!   safepoint at which the original has let it go.
//! - A [`Keep`]: some instruction must not write the holder's register, since the object may have a finaliser and the
//!   original still holds it at a safepoint after that instruction.
//!
//! ```text
//! 0  invoke-static {}, load
//! 1  move-result-object v0        the holder
//! 2  invoke-static {v0}, use
//! 3  const/4 v1, 1                Overwrite: 3 or 4 must write the register of 1
//! 4  const-string v0, "released"
//! 5  invoke-static {v0, v1}, log  a safepoint
//! ```
//!
//! Both kinds are found by walking forward from each holder. For code that is only renamed, the original is the body
//! itself, and lets an object go where it overwrites the holder's register. For recompiled code, `timing` carries the
//! original's moments over to the new instructions.

mod cut;
mod keepers;
mod nulls;
pub(crate) mod objects;
mod timing;

pub use keepers::{Keepers, Kept};
pub(crate) use nulls::places_for_nulls;

use crate::operands::{Access, FOLLOWED, overwrites};
use dexalloc_dex::{Body, Insn, NO_INDEX, Opcode, Span};
use dexalloc_flow::{Liveness, Path, edges_from};
use dexalloc_linking::{Method, Symbols};
use objects::{
    Object, Sources, copied_register, is_safepoint, rules_out_finaliser, start_of_inseparable_run,
};
use timing::{Mark, Timing};

/// How many instructions before and after an overwrite are searched for others that could do its job. Each further one
/// makes a clause easier to meet and slower to check; the number is an estimate.
const WINDOW: usize = 16;
/// The instructions that the walks of one method may visit. It takes thousands of long-lived objects to get there.
const MAX_STEPS: usize = 1 << 28;
/// Many objects that each stay in their register along many paths have demands in proportion to the square of the method.
/// Past this many steps for each instruction, no more [`Overwrite`]s are listed, and the method keeps its names.
const LISTED_STEPS_PER_INSN: usize = 256;

/// What new code was compiled from.
#[derive(Clone, Copy)]
pub struct Recompiled<'a> {
    pub original: &'a Body,
    /// For each original instruction, the position of the new one that stands for it, or `NO_INDEX`.
    pub stands_for: &'a [u32],
    /// The original's sources whose objects the caller holds in [keepers](Keepers), sorted.
    pub with_keepers: &'a [u32],
}

/// All are positions in the body.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Overwrite {
    pub(crate) holder: u32,
    /// Into [`Demands::writers`]. Each runs whenever the object would otherwise reach the safepoint.
    pub(crate) writers: Span,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Keep {
    pub(crate) holder: u32,
    pub(crate) writer: u32,
}

/// A register at the place before an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub position: u32,
    pub register: u32,
}

#[derive(Default)]
pub(crate) struct Demands {
    pub(crate) overwrites: Vec<Overwrite>,
    pub(crate) writers: Vec<u32>,
    /// Whether some of `overwrites` are left out. A renaming may then cause leaks, and must look for them afterwards.
    pub(crate) is_cut_short: bool,
    pub(crate) keeps: Vec<Keep>,
    /// Where the body, as it is, has a dead object that it should have let go.
    pub(crate) leaks: Vec<Spot>,
    /// The positions of the holders of those objects.
    leaking_holders: Vec<u32>,
    /// Where it must still have an object that may have a finaliser, with the original's source of that object. Sorted.
    pub(crate) kept: Vec<(Spot, u32)>,
    /// The original's sources of such objects that the body, as it is, lets go too early.
    pub(crate) lost: Vec<u32>,
    /// Whether it lacks the very instruction that gives one of them, so that no renaming can help.
    pub(crate) lacks_source: bool,
}

/// One worker's memory.
#[derive(Default)]
pub(crate) struct Lifetimes {
    pub(crate) demands: Demands,
    timing: Timing,
    /// By position: whether it is a safepoint, and not zero if one can be reached from there.
    is_safepoint: Vec<bool>,
    safepoint_ahead: Vec<u64>,
    /// By position, the latest walk that has come there while the original holds the object, and after that.
    visits: Vec<[u32; 2]>,
    walk: u32,
    /// By position, the latest walk that has come there, and the one instruction from which it has, or `NO_INDEX`.
    ways: Vec<(u32, u32)>,
    /// Where the paths of the present walk have ended.
    ends: Vec<(usize, End)>,
    /// By position, the same for the search that has found it as a holder.
    found: Vec<[u32; 2]>,
    search: u32,
    /// Each copy from a register that is not followed: that register, its position, and the latest search that has found it.
    far_copies: Vec<(u32, u32, u32)>,
    /// The holders that are still to be walked from, and the places that the present walk has yet to go on from. Each
    /// comes with whether the original has let the object go by then.
    holders: Vec<(usize, bool)>,
    pending: Vec<(usize, bool)>,
    steps: usize,
}

#[derive(Clone, Copy)]
enum End {
    /// The instruction overwrites the holder's register. The original may have let the object go by then.
    Overwritten {
        is_let_go: bool,
    },
    Leak,
}

/// The body whose demands are being found.
#[derive(Clone, Copy)]
struct Code<'a> {
    symbols: &'a Symbols<'a>,
    body: &'a Body,
    liveness: &'a Liveness,
    /// If not, the body is its own original.
    is_recompiled: bool,
}

impl Lifetimes {
    /// Finds what other names for the registers of `body` must keep to. `None` means that this takes too much work.
    pub(crate) fn of_renaming(
        &mut self,
        method: Method<'_>,
        body: &Body,
        liveness: &Liveness,
    ) -> Option<()> {
        let sources = Sources::of(method, body);
        let code = Code {
            symbols: method.symbols,
            body,
            liveness,
            is_recompiled: false,
        };
        self.start(body);
        self.look_ahead(code)?;
        self.far_copies.clear();
        if body.registers > FOLLOWED {
            for position in 0..body.insns.len() {
                if let Some(from @ FOLLOWED..) = copied_register(method.symbols, body, position) {
                    self.far_copies.push((from, position as u32, 0));
                }
            }
            self.far_copies.sort_unstable();
        }
        // A holder has the same demands whichever source its object is from, so one search serves each kind of object.
        for kind in [Object::MayBeFinalisable, Object::Plain] {
            for position in 0..body.insns.len() {
                if sources.at(body, position) == Some(kind) {
                    self.follow_source(code, position, kind, false)?;
                }
            }
        }
        Some(())
    }

    /// Finds what `body` must keep to, which the compiler has made.
    pub(crate) fn of_recompiled(
        &mut self,
        method: Method<'_>,
        from: Recompiled<'_>,
        body: &Body,
        liveness: &Liveness,
    ) -> Option<()> {
        let (original, stands_for) = (from.original, from.stands_for);
        let symbols = method.symbols;
        let sources = Sources::of(method, body);
        let code = Code {
            symbols,
            body,
            liveness,
            is_recompiled: true,
        };
        self.start(body);
        self.timing.read(original, stands_for, body);
        self.look_ahead(code)?;
        let mut has_original = vec![false; body.insns.len()];
        for source in 0..original.insns.len() {
            let Some(kind) = sources.at(original, source) else {
                continue;
            };
            let partner = timing::partner_of_source(original, stands_for, source)
                .filter(|&partner| sources.at(body, partner).is_some());
            if partner.is_none() && kind == Object::Plain {
                continue;
            }
            let life = self
                .timing
                .trace(symbols, original, source, kind, &mut self.steps);
            let must_be_held =
                life.passes_safepoint && from.with_keepers.binary_search(&(source as u32)).is_err();
            if let Some(partner) = partner {
                has_original[partner] = true;
                self.search += 1;
                if life.ends {
                    self.follow_source(code, partner, kind, life.ends_at_once)?;
                }
                if must_be_held {
                    self.keep_holder(code, source, partner, life.outlives_round);
                }
            } else if must_be_held {
                self.demands.lacks_source = true;
                self.demands.lost.push(source as u32);
            }
            (self.steps <= MAX_STEPS).then_some(())?;
        }
        // The original never holds what only the new code takes into a register.
        self.timing.forget_trace();
        for position in (0..body.insns.len()).filter(|&position| !has_original[position]) {
            if sources.at(body, position).is_some() {
                self.search += 1;
                self.follow_source(code, position, Object::Plain, true)?;
            }
        }
        let Demands { leaks, kept, .. } = &mut self.demands;
        leaks.sort_unstable();
        leaks.dedup();
        kept.sort_unstable();
        Some(())
    }

    fn start(&mut self, body: &Body) {
        let demands = &mut self.demands;
        demands.overwrites.clear();
        demands.writers.clear();
        demands.keeps.clear();
        demands.leaks.clear();
        demands.leaking_holders.clear();
        demands.kept.clear();
        demands.lost.clear();
        (demands.lacks_source, demands.is_cut_short) = (false, false);
        let length = body.insns.len();
        crate::refill(&mut self.visits, length, [0; 2]);
        crate::refill(&mut self.ways, length + 1, (0, NO_INDEX));
        crate::refill(&mut self.found, length, [0; 2]);
        (self.walk, self.search, self.steps) = (0, 1, 0);
        self.holders.clear();
        self.is_safepoint.clear();
        (self.is_safepoint).extend((0..length).map(|position| is_safepoint(body, position)));
    }

    fn look_ahead(&mut self, code: Code<'_>) -> Option<()> {
        let access = |position: usize| Access {
            reads: self.is_safepoint[position].into(),
            writes: 0,
        };
        (code.liveness.shape).solve_backward(code.body, access, &mut self.safepoint_ahead)
    }

    /// Walks from a source, and from each move that copies its object.
    fn follow_source(
        &mut self,
        code: Code<'_>,
        source: usize,
        kind: Object,
        is_let_go: bool,
    ) -> Option<()> {
        self.holders.push((source, is_let_go));
        while let Some((holder, is_let_go)) = self.holders.pop() {
            let found = &mut self.found[holder][usize::from(is_let_go)];
            if std::mem::replace(found, self.search) == self.search {
                continue;
            }
            let register = code.body.insns[holder].regs[0];
            if register >= FOLLOWED && !code.is_recompiled {
                // This register stays as it is, so only the copies of its object have demands. A huge method may keep
                // thousands of objects in such registers, and walking from each would take most of its time.
                let first = self.far_copies.partition_point(|it| it.0 < register);
                let copies = self.far_copies[first..].iter_mut();
                for (_, position, search) in copies.take_while(|it| it.0 == register) {
                    if std::mem::replace(search, self.search) == self.search {
                        break;
                    }
                    self.holders.push((*position as usize, false));
                }
                continue;
            }
            self.let_go_holder(code, holder, is_let_go);
            if kind == Object::MayBeFinalisable && !code.is_recompiled {
                self.keep_holder(code, source, holder, false);
            }
            if self.steps > MAX_STEPS || (self.demands.is_cut_short && !code.is_recompiled) {
                return None;
            }
        }
        Some(())
    }

    /// Tells whether the present walk comes to `position` in this state for the first time.
    #[inline]
    fn visit(&mut self, position: usize, is_let_go: bool) -> bool {
        self.steps += 1;
        std::mem::replace(
            &mut self.visits[position][usize::from(is_let_go)],
            self.walk,
        ) != self.walk
    }

    /// Follows the holder's register until it is overwritten, and demands that this still happens in time.
    fn let_go_holder(&mut self, code: Code<'_>, holder: usize, is_let_go: bool) {
        let (body, shape) = (code.body, &code.liveness.shape);
        let register = body.insns[holder].regs[0];
        self.walk += 1;
        self.ends.clear();
        self.note_way(holder + 1, NO_INDEX);
        self.pending.push((holder + 1, is_let_go));
        while let Some((mut position, mut is_let_go)) = self.pending.pop() {
            while self.safepoint_ahead[position] != 0 && self.visit(position, is_let_go) {
                let insn = &body.insns[position];
                is_let_go |= code.is_recompiled && self.timing.has(position, Mark::LetGoBefore);
                if is_let_go
                    && self.is_safepoint[position]
                    && self.note_leak(code, position, register)
                {
                    self.demands.leaking_holders.push(holder as u32);
                    self.ends.push((position, End::Leak));
                    break;
                }
                if shape.has_side_exit[position] {
                    for edge in edges_from(body, position).filter(|edge| edge.path != Path::Next) {
                        let has_completed = edge.path == Path::Jump;
                        self.note_way(
                            edge.to,
                            if has_completed {
                                position as u32
                            } else {
                                NO_INDEX
                            },
                        );
                        self.pending.push((edge.to, is_let_go));
                    }
                }
                is_let_go |= code.is_recompiled && self.timing.has(position, Mark::LetGoAfter);
                if insn.op.writes_first() {
                    if copied_register(code.symbols, body, position) == Some(register) {
                        self.holders.push((position, is_let_go));
                    }
                    if overwrites(insn, register) {
                        let is_let_go = is_let_go || !code.is_recompiled;
                        self.ends.push((position, End::Overwritten { is_let_go }));
                        break;
                    }
                }
                if !insn.op.falls_through() {
                    break;
                }
                position += 1;
                self.note_way(position, position as u32 - 1);
            }
        }
        self.demands.is_cut_short |= self.steps > LISTED_STEPS_PER_INSN * body.insns.len();
        if register < FOLLOWED && !self.demands.is_cut_short {
            for place in 0..self.ends.len() {
                self.demand_overwrite(code, holder, self.ends[place]);
            }
        }
    }

    /// Notes that the present walk comes to `position` once the instruction at `from` has completed.
    #[inline]
    fn note_way(&mut self, position: usize, from: u32) {
        let (walk, known) = &mut self.ways[position];
        let is_first = std::mem::replace(walk, self.walk) != self.walk;
        *known = if is_first || *known == from {
            from
        } else {
            NO_INDEX
        };
    }

    /// The object in `register` comes to a safepoint though the original has let it go. If it is dead, that is a leak.
    fn note_leak(&mut self, code: Code<'_>, safepoint: usize, register: u32) -> bool {
        // A null that mends the leak has to stand here.
        let position = start_of_inseparable_run(code.body, &code.liveness.shape, safepoint);
        let is_dead = (position..=safepoint).all(|at| !code.liveness.is_live(at, register));
        if is_dead {
            let position = position as u32;
            self.demands.leaks.push(Spot { position, register });
        }
        is_dead
    }

    /// Lists the writers that could overwrite the holder's object on all its ways to one end of its walk.
    fn demand_overwrite(&mut self, code: Code<'_>, holder: usize, (position, end): (usize, End)) {
        let (body, register) = (code.body, code.body.insns[holder].regs[0]);
        let start = self.demands.writers.len();
        if let End::Overwritten { is_let_go } = end
            && !self.add_writers_from(code, position, is_let_go)
        {
            return self.demands.writers.truncate(start);
        }
        let mut next = position;
        for _ in 0..WINDOW {
            let previous = self.ways[next].1;
            if previous == NO_INDEX || code.liveness.is_live(next, register) {
                break;
            }
            next = previous as usize;
            if is_writer(&body.insns[next]) {
                self.demands.writers.push(previous);
            }
        }
        self.demands.overwrites.push(Overwrite {
            holder: holder as u32,
            writers: Span {
                start: start as u32,
                len: (self.demands.writers.len() - start) as u32,
            },
        });
    }

    /// Lists the writer at `first`, and those that are sure to follow it before the object must be gone. The result is
    /// false if that is never.
    fn add_writers_from(&mut self, code: Code<'_>, first: usize, mut is_let_go: bool) -> bool {
        self.demands.writers.push(first as u32);
        let mut position = first + 1;
        for _ in 0..WINDOW {
            if self.safepoint_ahead[position] == 0 {
                return false;
            }
            let insn = &code.body.insns[position];
            is_let_go |= code.is_recompiled && self.timing.has(position, Mark::LetGoBefore);
            let may_leave = code.liveness.shape.has_side_exit[position] && !insn.op.is_goto();
            if may_leave || (is_let_go && self.is_safepoint[position]) {
                break;
            }
            is_let_go |= code.is_recompiled && self.timing.has(position, Mark::LetGoAfter);
            if is_writer(insn) {
                self.demands.writers.push(position as u32);
            }
            position = if insn.op.is_goto() {
                insn.target()
            } else {
                position + 1
            };
        }
        true
    }

    /// Follows an object that may have a finaliser for as long as the original holds it, and demands that nothing
    /// overwrites its holder. In recompiled code, a move that takes the object out of a register for good takes over.
    ///
    /// `source` gives the object in the original, and `first` in this body. The marks at `first` tell of the object that
    /// it gives. Whether the object of the last round of a loop is still needed once `first` has run again is told by
    /// `outlives_round`.
    fn keep_holder(&mut self, code: Code<'_>, source: usize, first: usize, outlives_round: bool) {
        let (body, shape) = (code.body, &code.liveness.shape);
        let mut holders: smallvec::SmallVec<[usize; 4]> = smallvec::smallvec![first];
        let mut done = 0;
        while let Some(&holder) = holders.get(done) {
            let register = body.insns[holder].regs[0];
            (done, self.walk) = (done + 1, self.walk + 1);
            self.pending.push((holder + 1, false));
            while let Some((mut position, _)) = self.pending.pop() {
                while self.is_needed_before(code, position) && self.visit(position, false) {
                    let insn = &body.insns[position];
                    // The null for a leak at a branch goes before its `instance-of`, whose handler may need the object.
                    let is_caught_test =
                        insn.op == Opcode::INSTANCE_OF && shape.has_side_exit[position];
                    if code.is_recompiled && (self.is_safepoint[position] || is_caught_test) {
                        let position = start_of_inseparable_run(body, shape, position) as u32;
                        let spot = Spot { position, register };
                        self.demands.kept.push((spot, source as u32));
                    }
                    if shape.has_side_exit[position] {
                        let edges =
                            edges_from(body, position).filter(|edge| edge.path != Path::Next);
                        self.pending.extend(edges.map(|edge| (edge.to, false)));
                    }
                    let is_replaced = code.is_recompiled && position == first && !outlives_round;
                    if is_replaced
                        || !insn.op.falls_through()
                        || !self.is_needed_after(code, position, register)
                    {
                        break;
                    }
                    let takes_over = code.is_recompiled
                        && copied_register(code.symbols, body, position) == Some(register)
                        && !code.liveness.is_live(position + 1, register);
                    if takes_over {
                        if !holders.contains(&position) {
                            holders.push(position);
                        }
                        break;
                    }
                    if is_writer(insn)
                        && self.is_needed_at_a_safepoint(code, position + 1, register)
                    {
                        if overwrites(insn, register) {
                            self.demands.lost.push(source as u32);
                        }
                        self.demands.keeps.push(Keep {
                            holder: holder as u32,
                            writer: position as u32,
                        });
                    }
                    position += 1;
                }
            }
        }
    }

    /// Whether the original may still hold the object before the instruction at `position`, and may yet need to.
    fn is_needed_before(&self, code: Code<'_>, position: usize) -> bool {
        self.safepoint_ahead[position] != 0
            && !(code.is_recompiled && self.timing.is_gone(position, Mark::HeldBefore))
    }

    /// The same after that instruction, for the object in `register`.
    fn is_needed_after(&self, code: Code<'_>, position: usize, register: u32) -> bool {
        let insn = &code.body.insns[position];
        if code.is_recompiled {
            insn.op.is_if()
                || insn.op.is_switch()
                || !self.timing.is_gone(position, Mark::HeldAfter)
        } else {
            let is_cleared = rules_out_finaliser(code.symbols, insn) && insn.regs[0] == register;
            !is_cleared && !overwrites(insn, register)
        }
    }

    /// False if the straight code from `start` shows that the object's life ends before any safepoint.
    fn is_needed_at_a_safepoint(&self, code: Code<'_>, start: usize, register: u32) -> bool {
        for position in start..start + WINDOW {
            if !self.is_needed_before(code, position) {
                return false;
            }
            if self.is_safepoint[position] || code.liveness.shape.has_side_exit[position] {
                return true;
            }
            if !self.is_needed_after(code, position, register) {
                return false;
            }
        }
        true
    }
}

/// Whether the instruction starts a new value, and so could do that in any free register.
fn is_writer(insn: &Insn) -> bool {
    insn.op.writes_first() && !insn.op.reads_first()
}
