//! Shows that objects live as long in the new code as in the original, as far as the garbage collector can tell.
//!
//! # The rules
//!
//! ART takes every register that holds a reference for a root, whether the code will read it again or not. So an object
//! is *held* until the last register with it is overwritten, and is then *let go*. A *safepoint* is a place at which the
//! collector may run while the method waits or loops: a call, an allocation, a `monitor-enter` or a backward branch.
//!
//! 1. At a safepoint, the new code holds no dead object that the original has let go. That would be a leak.
//! 2. At a safepoint, the new code still holds each object that the original holds, if the object may have a finaliser
//!    of the app. The finaliser could otherwise free what a running call still uses.
//!
//! Parameters, strings and class constants are exempt, because the caller or the runtime holds them.
//!
//! Whether an object may have a finaliser follows from its declared type or a cast, and for an array's element from the
//! array types that the method names. In an app with any finaliser, an `Object` may have one. At a backward branch, an
//! object may outlast the original's by that one jump: if an `instance-of` just before the branch tests it, or if the
//! original lets it go just before a `goto`.
//!
//! # The method
//!
//! The last pass of the walk has paired all paths of the two bodies, and has left a *trail* of what happens to
//! registers along them. The trail is a list of *stretches*, each of which starts at a meeting point. A *slot* is a
//! register of either side.
//!
//! A *watch* says: on some path, this slot holds an object, which the other side holds in these slots, its *cover*.
//! There is a watch on each slot of the new code with an object, and on each slot of the original with an object that
//! may have a finaliser. A write ends the watches on its slot and takes the slot out of all covers; a copy extends both.
//! A watch with an empty cover at a safepoint breaks a rule. Watches flow along the trail until no meeting point gets a
//! new one. Of two watches on one slot, that with the smaller cover fails first, so the other is dropped.

use super::state::Side;
use super::values::Value;
use super::{Pair, Walk};
use crate::edges::successors;
use crate::fault::{Checked, FaultKind, Work, fault};
use dexalloc_dex::{Body, Insn, Opcode};
use dexalloc_linking::{Method, Symbols, TypeId};
use hashbrown::HashMap;
use smallvec::SmallVec;

/// One step of the trail.
#[derive(Clone, Copy)]
pub(super) enum Event {
    /// A stretch starts at the meeting point with this number.
    Resume(u32),
    /// A path comes to the meeting point with this number.
    Meet(u32),
    /// The walk follows one way of a branch, and comes back for the next with [`Event::Restore`].
    Save,
    Restore,
    Write(u32),
    Copy {
        to: u32,
        from: u32,
    },
    /// The original gets an object from an instruction that is no copy.
    Obtain {
        slot: u32,
        may_be_finalisable: bool,
    },
    /// The new code gets an object, which is the original's if that has obtained one in the event before.
    Receive(u32),
    /// A cast has shown that the object in this slot has no finaliser.
    HasNoFinaliser(u32),
    /// Both sides are in step, the new code at this position.
    InStep {
        new: u32,
        is_safepoint: bool,
    },
    /// One side takes the backward branch at this position. Each side runs its jumps on its own.
    GoesBack(Side, u32),
}

#[derive(Clone, PartialEq, Eq)]
struct Watch {
    slot: u32,
    cover: SmallVec<[u32; 4]>,
    /// The two sides are not in step at a backward branch, so a rule is judged there in two halves: one side has let
    /// the object go, which sets this flag, and the other still holds it at a later moment. For rule 1 the later moment
    /// is a backward branch of the new code. For rule 2 the earlier one is, and the later is when both are next in step.
    /// The new code takes a `goto` before the original does. So an object that the original lets go just before a
    /// backward `goto` is not judged there, but at the next safepoint or on the next way round.
    is_overdue: bool,
}

impl Watch {
    /// In the place of a slot: the watch has ended.
    const ENDED: u32 = u32::MAX;
    /// About the memory of a watch, in registers.
    const CELLS: usize = 8;

    /// Whether this watch fails wherever `other` does.
    fn subsumes(&self, other: &Watch) -> bool {
        self.is_overdue >= other.is_overdue && self.cover.iter().all(|it| other.cover.contains(it))
    }
}

/// One worker's memory.
#[derive(Default)]
pub(super) struct Lifetimes {
    pub(super) trail: Vec<Event>,
    /// By meeting point: the watches that come to it, sorted by slot, and whether its stretch has yet to see some.
    arrived: Vec<(Vec<Watch>, bool)>,
    stored: usize,
    present: Watches,
    saved: Vec<Watch>,
    /// The positions and registers of the new code that the present search for a read has come to.
    searched: HashMap<(usize, u32), ()>,
    work: Work,
}

/// The watches at one place of the trail.
#[derive(Default)]
struct Watches {
    all: Vec<Watch>,
    /// By slot, the watches that have or once had it as their own or in their cover.
    by_slot: Vec<Vec<u32>>,
    /// The watches whose cover is empty. Some may have ended.
    uncovered: Vec<u32>,
}

impl Watches {
    fn load(&mut self, watches: &[Watch]) {
        for watch in self.all.drain(..) {
            for &slot in watch.cover.iter().chain([&watch.slot]) {
                if let Some(list) = self.by_slot.get_mut(slot as usize) {
                    list.clear();
                }
            }
        }
        self.uncovered.clear();
        watches.iter().for_each(|watch| self.add(watch.clone()));
    }

    fn add(&mut self, watch: Watch) {
        let number = self.all.len() as u32;
        for &slot in watch.cover.iter().chain([&watch.slot]) {
            self.by_slot[slot as usize].push(number);
        }
        if watch.cover.is_empty() {
            self.uncovered.push(number);
        }
        self.all.push(watch);
    }

    fn start(&mut self, slot: u32, cover: Option<u32>) {
        self.add(Watch {
            slot,
            cover: cover.into_iter().collect(),
            is_overdue: false,
        });
    }

    fn ongoing(&self) -> impl Iterator<Item = &Watch> {
        self.all.iter().filter(|watch| watch.slot != Watch::ENDED)
    }

    /// Keeps the time for a long stretch with many handlers in proportion to the watches that are still on.
    fn drop_ended(&mut self) {
        if self.all.len() > 2 * self.ongoing().count() + 16 {
            let ongoing: Vec<Watch> = self.ongoing().cloned().collect();
            self.load(&ongoing);
        }
    }

    fn write(&mut self, slot: u32) {
        for number in self.by_slot[slot as usize].drain(..) {
            let watch = &mut self.all[number as usize];
            if watch.slot == slot {
                watch.slot = Watch::ENDED;
            } else if let Some(place) = watch.cover.iter().position(|&it| it == slot) {
                watch.cover.swap_remove(place);
                if watch.cover.is_empty() {
                    self.uncovered.push(number);
                }
            }
        }
    }

    fn copy(&mut self, to: u32, from: u32) {
        self.write(to);
        let all = &self.all;
        self.by_slot[from as usize].retain(|&number| all[number as usize].slot != Watch::ENDED);
        for place in 0..self.by_slot[from as usize].len() {
            let number = self.by_slot[from as usize][place];
            let watch = &mut self.all[number as usize];
            if watch.slot == from {
                let copy = Watch {
                    slot: to,
                    ..watch.clone()
                };
                self.add(copy);
            } else if watch.slot != Watch::ENDED {
                watch.cover.push(to);
                self.by_slot[to as usize].push(number);
            }
        }
    }

    /// Ends the watches of rule 2 whose object lies in `slot`. The slots below `first_new` are the original's.
    fn excuse(&mut self, slot: u32, first_new: u32) {
        let mut own_slots: SmallVec<[u32; 4]> = SmallVec::new();
        for &number in &self.by_slot[slot as usize] {
            let watch = &mut self.all[number as usize];
            if watch.slot < first_new {
                own_slots.push(std::mem::replace(&mut watch.slot, Watch::ENDED));
            }
        }
        for own in own_slots {
            let all = &self.all;
            self.by_slot[own as usize].retain(|&number| all[number as usize].slot != Watch::ENDED);
        }
    }
}

impl Lifetimes {
    /// Follows the trail, which has `points` meeting points.
    pub(super) fn check(&mut self, pair: &Pair<'_>, points: usize) -> Checked {
        let is_object = |event: &Event| matches!(event, Event::Obtain { .. } | Event::Receive(_));
        if !self.trail.iter().any(is_object) {
            return Ok(());
        }
        let slots = (pair.original.body.registers + pair.new.body.registers) as usize;
        let by_slot = &mut self.present.by_slot;
        by_slot.resize(by_slot.len().max(slots), Vec::new());
        self.arrived.clear();
        self.arrived.resize(points, (Vec::new(), true));
        (self.stored, self.work) = (0, Work::default());

        let trail = std::mem::take(&mut self.trail);
        let result = self.follow_all(pair, &trail);
        self.trail = trail;
        result
    }

    fn follow_all(&mut self, pair: &Pair<'_>, trail: &[Event]) -> Checked {
        let stretches = || trail.chunk_by(|_, next| !matches!(next, Event::Resume(_)));
        let mut is_first_round = true;
        loop {
            let mut has_followed = false;
            for stretch in stretches() {
                match stretch[0] {
                    Event::Resume(point) => {
                        let (watches, is_due) = &mut self.arrived[point as usize];
                        if !std::mem::take(is_due) {
                            continue;
                        }
                        self.present.load(watches);
                    }
                    // The stretch from the method's entry starts with no watch, and so has nothing new to tell later.
                    _ if is_first_round => self.present.load(&[]),
                    _ => continue,
                }
                has_followed = true;
                self.follow(pair, stretch)?;
            }
            self.work.add(trail.len());
            is_first_round = false;
            if !has_followed {
                return Ok(());
            }
        }
    }

    fn follow(&mut self, pair: &Pair<'_>, stretch: &[Event]) -> Checked {
        let first_new = pair.original.body.registers;
        let (mut obtained, mut position) = (None, 0);
        for &event in stretch {
            let just_obtained = obtained.take();
            match event {
                Event::Resume(_) => {}
                Event::Meet(point) => {
                    self.present.drop_ended();
                    self.hand_over(point);
                    let cells = self.stored * Watch::CELLS;
                    self.work.check(cells, pair.new.body, position as usize)?;
                }
                Event::Save => {
                    self.saved.clear();
                    self.saved.extend(self.present.ongoing().cloned());
                }
                Event::Restore => self.present.load(&self.saved),
                Event::Write(slot) => self.present.write(slot),
                Event::Copy { to, from } if to == from => {}
                Event::Copy { to, from } => self.present.copy(to, from),
                Event::Obtain {
                    slot,
                    may_be_finalisable,
                } => {
                    self.present.write(slot);
                    obtained = Some((slot, may_be_finalisable));
                    if may_be_finalisable {
                        self.present.start(slot, None);
                    }
                }
                Event::Receive(slot) => {
                    self.present.write(slot);
                    if let Some((original, true)) = just_obtained {
                        self.present.write(original);
                        self.present.start(original, Some(slot));
                    }
                    self.present.start(slot, just_obtained.map(|it| it.0));
                }
                Event::HasNoFinaliser(slot) => self.present.excuse(slot, first_new),
                Event::InStep { new, is_safepoint } => {
                    position = new;
                    self.judge_in_step(pair, new as usize, is_safepoint)?;
                }
                Event::GoesBack(side, branch) => {
                    self.judge_backward_branch(pair, side, branch as usize)?
                }
            }
        }
        Ok(())
    }

    /// Adds the present watches to those of a meeting point.
    fn hand_over(&mut self, point: u32) {
        let (stored, is_due) = &mut self.arrived[point as usize];
        let before = stored.len();
        self.work.add(Watch::CELLS * self.present.all.len());
        for watch in self.present.ongoing() {
            let start = stored[..before].partition_point(|it| it.slot < watch.slot);
            let on_slot = stored[start..before].iter();
            let mut on_slot = on_slot.take_while(|it| it.slot == watch.slot);
            if !on_slot.any(|it| it.subsumes(watch)) {
                stored.push(watch.clone());
            }
        }
        if stored.len() == before {
            return;
        }
        *is_due = true;
        stored.sort_by_key(|it| (it.slot, it.cover.len(), !it.is_overdue));
        let mut kept = 0;
        for place in 0..stored.len() {
            let (earlier, watch) = (stored[..kept].iter().rev(), &stored[place]);
            let on_slot = earlier.take_while(|it| it.slot == watch.slot);
            let mut on_slot = on_slot.inspect(|_| self.work.add(Watch::CELLS));
            if !on_slot.any(|it| it.subsumes(watch)) {
                stored.swap(kept, place);
                kept += 1;
            }
        }
        stored.truncate(kept);
        self.stored = self.stored + kept - before;
    }

    fn judge_in_step(&mut self, pair: &Pair<'_>, position: usize, is_safepoint: bool) -> Checked {
        let (body, first_new) = (pair.new.body, pair.original.body.registers);
        let Watches { all, uncovered, .. } = &mut self.present;
        uncovered.retain(|&number| all[number as usize].slot != Watch::ENDED);
        self.work.add(uncovered.len());
        for place in 0..self.present.uncovered.len() {
            let watch = &mut self.present.all[self.present.uncovered[place] as usize];
            if let Some(register) = watch.slot.checked_sub(first_new) {
                watch.is_overdue = true;
                if is_safepoint && !self.is_read_from(body, position, register) {
                    return holds_too_long(body, position, register);
                }
            } else if is_safepoint || watch.is_overdue {
                return lets_go_early(body, position, watch.slot);
            }
        }
        self.work.check(0, body, position)
    }

    fn judge_backward_branch(&mut self, pair: &Pair<'_>, side: Side, branch: usize) -> Checked {
        let (body, first_new) = (pair.new.body, pair.original.body.registers);
        for place in 0..self.present.uncovered.len() {
            let watch = &mut self.present.all[self.present.uncovered[place] as usize];
            match (watch.slot.checked_sub(first_new), side) {
                _ if watch.slot == Watch::ENDED => {}
                (Some(_), Side::Original) | (None, Side::New) => watch.is_overdue = true,
                (Some(register), Side::New) if watch.is_overdue => {
                    // ART narrows a type only if a move, an `instance-of` and its branch follow each other directly.
                    // The new code cannot overwrite an object there, so one that any of the three reads is excused.
                    let is_test = body.insns[branch].op.is_if()
                        && body.insns[..branch]
                            .last()
                            .is_some_and(|it| it.op == Opcode::INSTANCE_OF);
                    let is_moved = is_test
                        && body.insns[..branch - 1]
                            .last()
                            .is_some_and(|it| it.op.is_move());
                    let mut starts = branch - usize::from(is_test) - usize::from(is_moved)..=branch;
                    if !starts.any(|start| self.is_read_from(body, start, register)) {
                        return holds_too_long(body, branch, register);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether some path from `start` reads the object in `register`, which is then not dead.
    fn is_read_from(&mut self, body: &Body, start: usize, register: u32) -> bool {
        crate::reset(&mut self.searched);
        let mut pending = vec![(start, register)];
        while let Some((position, register)) = pending.pop() {
            let Some(insn) = body.insns.get(position) else {
                continue;
            };
            if self.searched.insert((position, register), ()).is_some() {
                continue;
            }
            self.work.add(Work::INSTRUCTION);
            let is_read = insn.sources().contains(&register)
                || (insn.op.has_arguments() && body.args_of(insn).contains(&register));
            if is_read && !insn.op.is_move() {
                return true;
            }
            let onward = successors(body, position, insn.writes(register));
            pending.extend(onward.map(|next| (next, register)));
            // The new code may add moves at will, so a copy counts only if something reads that in turn.
            pending.extend(is_read.then_some((position + 1, insn.regs[0])));
        }
        false
    }
}

fn holds_too_long(body: &Body, position: usize, register: u32) -> Checked {
    let message = format!("v{register} still holds an object that the original has let go");
    fault(body, position, FaultKind::Lifetime, message)
}

fn lets_go_early(body: &Body, position: usize, register: u32) -> Checked {
    let message = format!(
        "the original still holds an object in v{register} that may have a finaliser, and the new code has let it go"
    );
    fault(body, position, FaultKind::Lifetime, message)
}

/// The register of the receiver, if `call` is an `append` of a `StringBuilder` or a `StringBuffer`. Both classes are
/// final, and each `append` of theirs returns `this`.
pub(super) fn returned_receiver(symbols: &Symbols<'_>, body: &Body, call: &Insn) -> Option<u32> {
    if call.op.without_range() != Opcode::INVOKE_VIRTUAL {
        return None;
    }
    let callee = &symbols.methods[call.index() as usize];
    let is_append = matches!(callee.class, TypeId::STRING_BUILDER | TypeId::STRING_BUFFER)
        && symbols.protos[callee.proto as usize].return_type == callee.class
        && symbols.name_of(callee) == b"append";
    match body.args_of(call) {
        [receiver, ..] if is_append => Some(*receiver),
        _ => None,
    }
}

/// Whether an `aget-object` of `body` may give an object with a finaliser. The verifier lets it load only from a register
/// of an array type, so the array has come from a parameter or an instruction that states such a type, or an
/// `instance-of` has narrowed its register to one.
pub(crate) fn may_load_finalisable_elements(method: &Method<'_>, body: &Body) -> bool {
    let (symbols, classes) = (method.symbols, method.symbols.classes);
    if !classes.may_be_finalisable(TypeId::OBJECT) {
        return false;
    }
    let is_suspect = |ty: TypeId| classes.may_have_finalisable_elements(ty);
    let states_suspect_type = |insn: &Insn| match insn.op {
        Opcode::IGET_OBJECT | Opcode::SGET_OBJECT => {
            is_suspect(symbols.fields[insn.index() as usize].ty)
        }
        Opcode::CHECK_CAST
        | Opcode::INSTANCE_OF
        | Opcode::NEW_ARRAY
        | Opcode::FILLED_NEW_ARRAY
        | Opcode::FILLED_NEW_ARRAY_RANGE => is_suspect(symbols.types[insn.index() as usize]),
        op if op.is_invoke() => {
            (symbols.proto_of_call(insn)).is_none_or(|proto| is_suspect(proto.return_type))
        }
        _ => false,
    };
    method.parameter_types().any(is_suspect) || body.insns.iter().any(states_suspect_type)
}

impl Walk<'_> {
    /// Notes that both sides are at the effect `op`.
    pub(super) fn note_effect(&mut self, op: Opcode) {
        let allocates = matches!(op, Opcode::NEW_INSTANCE | Opcode::NEW_ARRAY);
        self.note_in_step(op.has_arguments() || allocates || op == Opcode::MONITOR_ENTER);
    }

    pub(super) fn note_in_step(&mut self, is_safepoint: bool) {
        let new = self.state.new as u32;
        self.trail.push(Event::InStep { new, is_safepoint });
    }

    /// Notes what `insn`, which is the next instruction of `side`, does to the register that it writes.
    #[inline]
    pub(super) fn note_write(&mut self, side: Side, insn: &Insn, is_wide: bool) {
        let slot = self.slot(side, insn.regs[0]) as u32;
        match insn.op {
            Opcode::CHECK_CAST => self.note_cast(insn, self.state.registers[slot as usize]),
            Opcode::MOVE_OBJECT | Opcode::MOVE_OBJECT_FROM16 | Opcode::MOVE_OBJECT_16 => {
                let from = self.slot(side, insn.regs[1]) as u32;
                self.trail.push(Event::Copy { to: slot, from });
            }
            Opcode::MOVE_RESULT_OBJECT
            | Opcode::MOVE_EXCEPTION
            | Opcode::NEW_INSTANCE
            | Opcode::NEW_ARRAY
            | Opcode::AGET_OBJECT
            | Opcode::IGET_OBJECT
            | Opcode::SGET_OBJECT => self.note_object(side, insn, slot),
            _ => {
                self.trail.push(Event::Write(slot));
                if is_wide {
                    self.trail.push(Event::Write(slot + 1));
                }
            }
        }
    }

    fn note_cast(&mut self, cast: &Insn, object: Value) {
        let classes = self.pair.method.symbols.classes;
        if classes.may_be_finalisable(TypeId::OBJECT)
            && !classes.may_be_finalisable(self.named_type(cast))
        {
            self.work.add(self.state.registers.len());
            let slots = (0..).zip(&self.state.registers);
            let slots = slots.filter(|&(_, &value)| value == object);
            (self.trail).extend(slots.map(|(slot, _)| Event::HasNoFinaliser(slot)));
        }
    }

    fn note_object(&mut self, side: Side, insn: &Insn, slot: u32) {
        let (symbols, position) = (self.pair.method.symbols, self.position(side));
        let body = self.body(side);
        let call = (insn.op == Opcode::MOVE_RESULT_OBJECT).then(|| &body.insns[position - 1]);
        if let Some(receiver) = call.and_then(|call| returned_receiver(symbols, body, call)) {
            let from = self.slot(side, receiver) as u32;
            return self.trail.push(Event::Copy { to: slot, from });
        }
        if side == Side::New {
            return self.trail.push(Event::Receive(slot));
        }
        let classes = symbols.classes;
        let may_be_finalisable = match (insn.op, call) {
            (_, Some(call)) if call.op.is_invoke() => {
                let declared = symbols.proto_of_call(call).map(|proto| proto.return_type);
                classes.may_be_finalisable(declared.unwrap_or(TypeId::OBJECT))
            }
            (Opcode::NEW_INSTANCE, _) => classes.is_finalisable(self.named_type(insn)),
            (Opcode::MOVE_EXCEPTION, _) => classes.may_be_finalisable(TypeId::THROWABLE),
            (Opcode::AGET_OBJECT, _) => self.pair.elements_may_be_finalisable,
            (Opcode::IGET_OBJECT | Opcode::SGET_OBJECT, _) => {
                classes.may_be_finalisable(symbols.fields[insn.index() as usize].ty)
            }
            // What is left makes an array.
            _ => false,
        };
        self.trail.push(Event::Obtain {
            slot,
            may_be_finalisable,
        });
    }
}
