//! A bytecode verifier with the rules of ART's, for code whose classes are mostly unknown.
//!
//! It is a forward analysis over the blocks of a body. A *line* gives each register a type (`types`). Each instruction
//! checks the types that it reads and sets the one that it writes (`step`, `members`), and lines merge where paths meet,
//! until nothing changes. A *dialect* adds the stricter rules of an older device (`dialect`).
//!
//! Whether one class may be assigned to another depends on the device's classes. The verifier refuses such an assignment
//! only if it is wrong everywhere. Otherwise it notes a [`Need`]. New code may need no more than the original did
//! (`needs`), and must fail softly in the same places when a class is missing (`soft_failures`).
//!
//! It accepts a few things that ART refuses (`docs/checker.md` lists them), for these reasons:
//!
//! - Methods are not resolved. ART asks a receiver only to be of the class that declares the method, which may be any
//!   superclass of the named one, and a default method asks nothing of it. Of a call site only the prototype is read.
//! - Merged classes are kept as a set, and not as their common superclass.
//! - After `instance-of`, both the old and the tested class are allowed. But if the two are unrelated, new code may use
//!   the register as its old class only where the original does, since some devices' verifiers then forget the old class
//!   and keep only the tested one.

mod dialect;
mod insight;
mod locks;
mod members;
mod needs;
mod soft_failures;
mod step;
mod structure;
mod types;

pub(crate) use dialect::Dialect;
pub(crate) use needs::{Prover, Trust, is_class};
pub(crate) use soft_failures::SoftFailures;
pub(crate) use structure::Outline;
pub(crate) use types::{RegType, Types, type_name};

use crate::fault::{Checked, Fault, FaultKind, Work, fault, invalid};
use dexalloc_dex::{Body, Catch, Insn, Opcode};
use dexalloc_linking::{ClassTable, Method, TypeId};
use fixedbitset::FixedBitSet;
use locks::Locks;
use needs::Need;
use std::ops::Range;

const MAX_LIST_WORDS: u32 = 5;

/// The order in which blocks are visited. A few verdicts depend on the states that ART passes on its way to the fixed
/// point, but its order can take quadratic time, so it is followed only where it may matter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Sweep,
    Art,
}

/// The results for one body, and the memory that led to them.
#[derive(Default)]
pub(crate) struct Verifier {
    pub(crate) outline: Outline,
    pub(crate) needs: Vec<Need>,
    /// Each call of a constructor: its position, and the class of the new object.
    constructed: Vec<(u32, TypeId)>,
    /// The position of each `check-cast` with each type that its operand was seen to have, sorted.
    pub(crate) cast_operands: Vec<(u32, RegType)>,
    pub(crate) lock_fault: Option<Box<Fault>>,
    /// Whether the body is verified in Dalvik's dialect, and may rely on a rule that ART lacks. It is then verified for ART too.
    pub(crate) may_pass_only_dalvik: bool,
    /// The most words that a call passes, and the position of such a call.
    widest_call: (usize, usize),
    /// The type of each register, then a cell that is `CONFLICT` until `this` is initialised.
    line: Vec<RegType>,
    lines_at_blocks: Vec<RegType>,
    /// What each block catches, if it is a handler.
    caught: Vec<Option<RegType>>,
    reached: FixedBitSet,
    pending: FixedBitSet,
    locks: Locks,
}

impl Verifier {
    pub(crate) fn verify(
        &mut self,
        types: &mut Types,
        method: &Method<'_>,
        body: &Body,
        dialect: Dialect,
    ) -> Checked {
        self.outline.scan(method, body)?;
        let mut run = Run::new(self, types, method, body, dialect);
        let outline = &run.memory.outline;
        let order = if outline.has_monitors || outline.starts.len() == 1 {
            Order::Art
        } else {
            Order::Sweep
        };
        let mut verdict = run.solve(order);
        if order == Order::Sweep && (run.depends_on_order || verdict.is_err()) {
            verdict = run.solve(Order::Art);
        }
        self.cast_operands.sort_unstable();
        verdict
    }

    /// As [`Verifier::verify`], but unbalanced monitors are an error too.
    pub(crate) fn verify_with_locks(
        &mut self,
        types: &mut Types,
        method: &Method<'_>,
        body: &Body,
        dialect: Dialect,
    ) -> Checked {
        self.verify(types, method, body, dialect)?;
        self.lock_fault.take().map_or(Ok(()), Err)
    }

    /// See [`Checker::receivers`](crate::Checker::receivers).
    pub(crate) fn receivers(&self, types: &Types) -> Vec<(usize, Vec<TypeId>)> {
        let mut all = Vec::new();
        for &(position, class) in &self.constructed {
            all.push((position as usize, vec![class]));
        }
        for need in &self.needs {
            if let needs::Role::Receiver(_) = need.role {
                for &member in types.members(&need.from) {
                    all.push((need.position as usize, types.views(member).collect()));
                }
            }
        }
        all
    }

    /// The rules that only an encoded code item must keep.
    pub(crate) fn check_outs(&self, body: &Body) -> Checked {
        let (words, position) = self.widest_call;
        if words > body.outs as usize {
            let message = format!(
                "the call passes {words} words, but outs_size is {}",
                body.outs
            );
            return invalid(body, position, message);
        }
        if body.outs > body.registers.max(MAX_LIST_WORDS) {
            return invalid(body, 0, "outs_size is larger than the frame");
        }
        Ok(())
    }

    /// The type of `register` before the instruction at `position` of the body last verified.
    pub(crate) fn type_at(
        &mut self,
        types: &mut Types,
        method: &Method<'_>,
        body: &Body,
        position: usize,
        register: u32,
    ) -> RegType {
        let block = self.outline.block_around(position);
        if register >= body.registers || !self.reached.contains(block) {
            return RegType::UNDEFINED;
        }
        let recorded = (self.needs.len(), self.cast_operands.len());
        let mut run = Run::new(self, types, method, body, Dialect::CURRENT);
        let is_reached = run.run_block(block, position).is_ok() && run.position == position;
        self.needs.truncate(recorded.0);
        self.cast_operands.truncate(recorded.1);
        if is_reached {
            self.line[register as usize]
        } else {
            RegType::UNDEFINED
        }
    }
}

/// The analysis of one body.
struct Run<'a> {
    memory: &'a mut Verifier,
    types: &'a mut Types,
    method: &'a Method<'a>,
    classes: &'a ClassTable,
    body: &'a Body,
    dialect: Dialect,
    position: usize,
    /// What the last call left for a `move-result`.
    result: RegType,
    depends_on_order: bool,
    work: Work,
}

impl<'a> Run<'a> {
    fn new(
        memory: &'a mut Verifier,
        types: &'a mut Types,
        method: &'a Method<'a>,
        body: &'a Body,
        dialect: Dialect,
    ) -> Self {
        Run {
            memory,
            types,
            method,
            classes: method.symbols.classes,
            body,
            dialect,
            position: 0,
            result: RegType::CONFLICT,
            depends_on_order: false,
            work: Work::default(),
        }
    }

    fn solve(&mut self, order: Order) -> Checked {
        self.start()?;
        let mut guess = 0;
        loop {
            let pending = &mut self.memory.pending;
            let Some(block) = next_one(pending, guess).or_else(|| next_one(pending, 0)) else {
                return Ok(());
            };
            pending.remove(block);
            let last = self.run_block(block, usize::MAX)?;
            let jump = (order == Order::Art && last.op.is_goto())
                .then(|| self.memory.outline.block_at(last.target()));
            guess = jump.flatten().unwrap_or(block + 1);
            self.work.add(self.memory.pending.len() / 64);
            self.work.check(
                self.types.cells() + self.memory.needs.len(),
                self.body,
                self.position,
            )?;
        }
    }

    fn start(&mut self) -> Checked {
        let (memory, body) = (&mut *self.memory, self.body);
        let (blocks, width) = (memory.outline.starts.len(), body.registers as usize + 1);
        self.work.check(blocks.saturating_mul(width), body, 0)?;
        memory.needs.clear();
        memory.constructed.clear();
        memory.cast_operands.clear();
        (memory.lock_fault, self.position) = (None, 0);
        memory.widest_call = (0, 0);
        // Dalvik keeps a merge of small constants usable as a char where ART does not. That can decide whether a `return`
        // passes, so any method that returns a char is flagged from the start.
        memory.may_pass_only_dalvik =
            self.dialect.includes_dalvik() && self.method.proto().return_type == TypeId::CHAR;
        memory.line.clear();
        memory.line.resize(width, RegType::UNDEFINED);
        memory.lines_at_blocks.resize(
            memory.lines_at_blocks.len().max(blocks * width),
            RegType::UNDEFINED,
        );
        memory
            .locks
            .reset(memory.outline.has_monitors, body.registers, blocks);
        for set in [&mut memory.reached, &mut memory.pending] {
            // Clearing and searching take time in proportion to the length, which an earlier, larger method has set.
            if set.len() > 4 * blocks.max(64) {
                *set = FixedBitSet::new();
            }
            set.clear();
            set.grow(blocks);
        }
        memory.caught.clear();
        memory
            .caught
            .resize(if body.catches.is_empty() { 0 } else { blocks }, None);
        for catch in &body.catches {
            let ty = RegType::of(self.caught_class(catch));
            if let Some(block) = self.memory.outline.block_at(catch.target as usize) {
                let caught = &mut self.memory.caught[block];
                *caught = Some(self.types.merge(caught.unwrap_or(ty), ty, self.classes));
                self.work.check(self.types.cells(), body, 0)?;
            }
        }
        let first = body.locals();
        let mut register = first;
        for ty in self.method.parameter_types() {
            self.set(register, RegType::of(ty));
            register += ty.width();
        }
        let method = self.method;
        let constructs = !method.is_static()
            && method.name() == b"<init>"
            && method.id().class != TypeId::OBJECT;
        if constructs {
            self.set(first, RegType::UNINITIALISED_THIS);
        }
        self.set_this_initialised(!constructs);
        self.flow_to(0);
        Ok(())
    }

    fn caught_class(&self, catch: &Catch) -> TypeId {
        let class = self.method.symbols.types.get(catch.ty as usize);
        class.copied().unwrap_or(TypeId::THROWABLE)
    }

    fn set_this_initialised(&mut self, initialised: bool) {
        self.memory.line[self.body.registers as usize] = if initialised {
            RegType::INT
        } else {
            RegType::CONFLICT
        };
    }

    fn is_this_initialised(&self) -> bool {
        self.get(self.body.registers) == RegType::INT
    }

    /// Runs a block to its end, or up to the position `stop`, and returns the instruction at which it stopped.
    fn run_block(&mut self, block: usize, stop: usize) -> Checked<&'a Insn> {
        let (memory, body) = (&mut *self.memory, self.body);
        let width = memory.line.len();
        memory
            .line
            .copy_from_slice(&memory.lines_at_blocks[block * width..][..width]);
        memory.locks.load(block);
        let Range { start, end } = memory.outline.positions(block);
        self.work.add(width + (end - start) * Work::INSTRUCTION);
        for (position, insn) in (start..end).zip(&body.insns[start..end]) {
            self.position = position;
            if position == stop {
                return Ok(insn);
            }
            if !body.tries.is_empty() && insn.op.can_throw() {
                self.flow_to_handlers(insn)?;
            }
            self.step(insn)?;
            if !insn.op.falls_through() {
                return Ok(insn);
            }
        }
        match body.insns.get(end) {
            None => return self.invalid("control runs off the end of the code"),
            Some(next) if next.op == Opcode::MOVE_EXCEPTION => {
                return self.invalid("control falls into move-exception");
            }
            Some(_) => self.flow_to(block + 1),
        }
        Ok(&body.insns[end - 1])
    }

    fn flow_to_handlers(&mut self, insn: &Insn) -> Checked {
        let handlers = self.body.handlers_at(self.position);
        if insn.op == Opcode::MONITOR_EXIT {
            // ART has no edge here. Dalvik has one, and does not count locks.
            if self.dialect.includes_dalvik() {
                for catch in handlers {
                    if let Some(block) = self.memory.outline.block_at(catch.target as usize) {
                        self.flow_types_to(block);
                    }
                }
            }
            return self.work.check(0, self.body, self.position);
        }
        let takes_all = |catch| self.caught_class(catch) == TypeId::THROWABLE;
        if self.memory.locks.depth() > 0 && !handlers.is_empty() && !handlers.iter().any(takes_all)
        {
            return self.invalid(format!(
                "{:?} may throw while a monitor is held, but has no catch-all",
                insn.op
            ));
        }
        for catch in handlers {
            self.flow_to_position(catch.target as usize);
        }
        self.work.check(0, self.body, self.position)
    }

    fn branch_to(&mut self, target: usize) -> Checked {
        let op = self.body.insns[target].op;
        if op.is_move_result() || op == Opcode::MOVE_EXCEPTION {
            return self.invalid(format!("the branch leads to {op:?}"));
        }
        self.flow_to_position(target);
        self.work.check(0, self.body, self.position)
    }

    fn flow_to_position(&mut self, target: usize) {
        if let Some(block) = self.memory.outline.block_at(target) {
            self.flow_to(block);
        }
    }

    fn flow_to(&mut self, block: usize) {
        self.flow_types_to(block);
        if !self.memory.locks.merge(block) {
            self.lock_fault("paths that hold different monitors meet");
        }
    }

    fn flow_types_to(&mut self, block: usize) {
        let memory = &mut *self.memory;
        let width = memory.line.len();
        let stored = &mut memory.lines_at_blocks[block * width..][..width];
        self.work.add(width);
        if !memory.reached.put(block) {
            stored.copy_from_slice(&memory.line);
            memory.locks.store(block);
            return memory.pending.insert(block);
        }
        let mut changed = false;
        for (stored, &incoming) in stored.iter_mut().zip(&memory.line) {
            if *stored != incoming && *stored != RegType::UNDEFINED {
                let mut merged = self.types.merge(*stored, incoming, self.classes);
                if !self.dialect.includes_dalvik() {
                    merged = merged.as_art_merges();
                }
                changed |= merged != std::mem::replace(stored, merged);
            }
        }
        if changed {
            memory.pending.insert(block);
        }
    }

    /// The instruction before `position`, if control can come from nowhere else.
    fn only_predecessor(&self, position: usize) -> Option<&'a Insn> {
        (!self.memory.outline.is_target(position)).then(|| &self.body.insns[position - 1])
    }

    #[cold]
    fn fault<T>(&self, kind: FaultKind, message: impl Into<String>) -> Checked<T> {
        fault(self.body, self.position, kind, message)
    }

    #[cold]
    fn invalid<T>(&self, message: impl Into<String>) -> Checked<T> {
        self.fault(FaultKind::Invalid, message)
    }
}

/// The first member of `set` that is at least `from`.
fn next_one(set: &FixedBitSet, from: usize) -> Option<usize> {
    const BITS: usize = usize::BITS as usize;
    let mut mask = usize::MAX << (from % BITS);
    set.as_slice()
        .iter()
        .enumerate()
        .skip(from / BITS)
        .find_map(|(index, &word)| {
            let word = word & std::mem::replace(&mut mask, usize::MAX);
            (word != 0).then(|| index * BITS + word.trailing_zeros() as usize)
        })
}
