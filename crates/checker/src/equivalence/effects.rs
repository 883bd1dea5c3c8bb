//! Instructions that have an effect or may throw.
//!
//! Both sides must run such an instruction together: the same operation on equal values, with the same handlers and the
//! same line. The one exception is an instruction of the original that is *redundant*: its result is already known, and
//! the facts of the path show that it cannot throw. The original may run that alone.
//!
//! | Instruction | It is redundant if |
//! |---|---|
//! | `const-string` | Always. |
//! | `const-class`, `instance-of` | The same has run before on this path. |
//! | `div`, `rem`, `array-length` | The divisor is a non-zero constant, the array was just made, or the path shows the operand not to be zero. |
//! | `check-cast` | The class follows from an allocation, an earlier cast, or a type that the verifier enforces. It never follows from a declared interface, from a class that is not sure, or from the verifier in a method with unbalanced locks. |
//! | `iget`, `sget`, `aget` | The place was read or written on every path, with no call, monitor, possible initialiser, aliasing store, or volatile or unresolved field since. That a class's code runs does not show that the class is initialised. |
//!
//! Where several lines stand at one address, both the first, which ART reports, and the last must be kept.

use super::Walk;
use super::facts::Fact;
use super::heap::is_load;
use super::lifetimes::returned_receiver;
use super::state::Side;
use super::values::{Term, Value};
use crate::fault::Checked;
use dexalloc_dex::{Body, Insn, Opcode};
use dexalloc_linking::TypeId;

/// The opcode that stands for all encodings of an instruction that is no computation.
fn plain_form(op: Opcode) -> Opcode {
    if op == Opcode::CONST_STRING_JUMBO {
        Opcode::CONST_STRING
    } else {
        op.without_range()
    }
}

/// How the next instruction of the new code departs from that of the original.
enum Mismatch {
    Instruction,
    Register(u32),
    Handlers,
    Line,
}

impl<'a> Walk<'a> {
    pub(super) fn named_type(&self, insn: &Insn) -> TypeId {
        self.pair.method.symbols.types[insn.index() as usize]
    }

    /// Runs an instruction of the original that may throw, or a return, and tells whether control goes on.
    pub(super) fn effect(&mut self, insn: &Insn) -> Checked<bool> {
        if self.hints.is_dropped(self.state.original) && self.skip_if_redundant(insn) {
            return Ok(true);
        }
        if self
            .next(Side::New)
            .is_some_and(|new| !new.op.can_throw() || new.op.is_computation())
        {
            self.catch_up()?;
        }
        let next = self.next(Side::New).ok_or(Mismatch::Instruction);
        let new = match next.and_then(|new| self.compare(insn, new).map(|()| new)) {
            Ok(new) => new,
            Err(_) if self.skip_if_redundant(insn) => return Ok(true),
            Err(mismatch) => return self.report(insn, mismatch),
        };
        self.note_effect(insn.op);
        if !self.pair.new.soft_failures.is_empty() {
            self.compare_soft_failures(insn)?;
        }
        if insn.op.can_throw() && self.has_handlers {
            self.enter_handlers()?;
        }
        if !insn.op.falls_through() {
            return Ok(false);
        }
        let result = self.result(insn);
        if self.hints.may_drop_loads {
            self.update_heap(insn, result);
        }
        self.complete(Side::Original, insn, result);
        self.complete(Side::New, new, result);
        if insn.op.has_arguments() {
            self.deliver(Opcode::is_move_result, result);
        }
        Ok(true)
    }

    /// Gives `value` to each side whose next instruction takes it.
    #[inline]
    pub(super) fn deliver(&mut self, takes: impl Fn(Opcode) -> bool, value: Value) {
        for side in [Side::Original, Side::New] {
            if let Some(insn) = self.next(side).filter(|insn| takes(insn.op)) {
                self.complete(side, insn, value);
            }
        }
    }

    #[inline]
    fn compare(&mut self, insn: &Insn, new: &Insn) -> Result<(), Mismatch> {
        let (original_body, new_body) = (self.pair.original.body, self.pair.new.body);
        if insn.op.is_computation() {
            if !new.op.is_computation()
                || self.computation(Side::Original, insn) != self.computation(Side::New, new)
            {
                return Err(Mismatch::Instruction);
            }
        } else if (insn.op != new.op && plain_form(insn.op) != plain_form(new.op))
            || insn.imm != new.imm
            || insn.list.len != new.list.len
        {
            return Err(Mismatch::Instruction);
        } else if insn.op.has_arguments() {
            let (original, renamed) = self
                .state
                .registers
                .split_at(original_body.registers as usize);
            for (&a, &b) in original_body
                .args_of(insn)
                .iter()
                .zip(new_body.args_of(new))
            {
                if original[a as usize] != renamed[b as usize] {
                    return Err(Mismatch::Register(b));
                }
            }
        } else {
            for index in insn.source_places() {
                if self.operand(Side::Original, insn, index) != self.operand(Side::New, new, index)
                {
                    return Err(Mismatch::Register(new.regs[index]));
                }
            }
            if insn.op == Opcode::FILL_ARRAY_DATA
                && original_body.array_data_of(insn) != new_body.array_data_of(new)
            {
                return Err(Mismatch::Instruction);
            }
        }
        if !insn.op.can_throw() {
            return Ok(());
        }
        let caught =
            |body: &'a Body, position| body.handlers_at(position).iter().map(|catch| catch.ty);
        if self.has_handlers
            && !caught(original_body, self.state.original).eq(caught(new_body, self.state.new))
        {
            return Err(Mismatch::Handlers);
        }
        if self.pair.lines.agree(self.state.original, self.state.new) {
            Ok(())
        } else {
            Err(Mismatch::Line)
        }
    }

    #[cold]
    fn report<T>(&self, insn: &Insn, mismatch: Mismatch) -> Checked<T> {
        let text = |side, insn| self.body(side).insn_text(insn);
        let original = format!(
            "`{}` at 0x{:04x} of the original",
            text(Side::Original, insn),
            insn.pc
        );
        self.differs(match (mismatch, self.next(Side::New)) {
            (Mismatch::Instruction, Some(new)) => {
                let new = text(Side::New, new);
                format!("`{new}` is not shown to do what {original} does")
            }
            (Mismatch::Instruction, None) => format!("the new code never comes to {original}"),
            (Mismatch::Register(register), _) => {
                format!("v{register} is not shown to hold what {original} reads")
            }
            (Mismatch::Handlers, _) => format!("the handlers are not those of {original}"),
            (Mismatch::Line, _) => format!("the line is not that of {original}"),
        })
    }

    /// The handlers see the registers as they are before the instruction, and may find any change to memory.
    fn enter_handlers(&mut self) -> Checked {
        let (original, new, idle_since) =
            (self.state.original, self.state.new, self.state.idle_since);
        let handlers = self.pair.original.body.handlers_at(original);
        if handlers.is_empty() {
            return Ok(());
        }
        self.saved.known.clone_from(&self.state.known);
        self.saved.known.retain(|known| !known.place.is_memory());
        std::mem::swap(&mut self.saved.known, &mut self.state.known);
        for (catch, new_catch) in handlers.iter().zip(self.pair.new.body.handlers_at(new)) {
            self.compare_handlers(catch, new_catch)?;
            self.jump(Side::Original, catch.target as usize);
            self.jump(Side::New, new_catch.target as usize);
            self.meet(true)?;
        }
        std::mem::swap(&mut self.saved.known, &mut self.state.known);
        (self.state.original, self.state.new, self.state.idle_since) = (original, new, idle_since);
        Ok(())
    }

    /// What an instruction of the original gives if it does not throw; notes what follows from its not throwing.
    #[inline]
    fn result(&mut self, insn: &Insn) -> Value {
        let symbols = self.pair.method.symbols;
        let term = match insn.op {
            op if op.is_invoke() => return self.call_result(insn),
            op if is_load(op)
                && self.hints.may_drop_loads
                && let Some(value) = self.known_load(insn) =>
            {
                return value;
            }
            op if op.is_array_get() => Term::Unknown,
            op if is_load(op) => Term::Declared(symbols.fields[insn.index() as usize].ty),
            Opcode::NEW_INSTANCE => Term::Allocated(self.named_type(insn), Value::UNDEFINED),
            Opcode::NEW_ARRAY => {
                Term::Allocated(self.named_type(insn), self.operand(Side::Original, insn, 1))
            }
            Opcode::FILLED_NEW_ARRAY | Opcode::FILLED_NEW_ARRAY_RANGE => Term::Allocated(
                self.named_type(insn),
                self.values.number(insn.list.len.into(), false),
            ),
            Opcode::CONST_METHOD_HANDLE | Opcode::CONST_METHOD_TYPE => Term::Unknown,
            _ => {
                let Some((value, condition)) = self.repeatable(insn) else {
                    return Value::UNDEFINED;
                };
                if let Some((subject, fact)) = condition {
                    self.learn(subject, fact);
                }
                return value;
            }
        };
        self.values.fresh(term)
    }

    fn call_result(&mut self, insn: &Insn) -> Value {
        let symbols = self.pair.method.symbols;
        let Some(proto) = symbols.proto_of_call(insn) else {
            return self.values.fresh(Term::Unknown);
        };
        if let Some(receiver) = returned_receiver(symbols, self.pair.original.body, insn) {
            return self.state.registers[receiver as usize];
        }
        self.values.fresh(Term::Declared(proto.return_type))
    }

    /// For an instruction whose result follows from its operands: that result, and what shows that it will not throw.
    fn repeatable(&mut self, insn: &Insn) -> Option<(Value, Option<(Value, Fact)>)> {
        let op = plain_form(insn.op);
        Some(match op {
            Opcode::CONST_STRING | Opcode::CONST_CLASS | Opcode::INSTANCE_OF => {
                let object = match op {
                    Opcode::INSTANCE_OF => self.operand(Side::Original, insn, 1),
                    _ => Value::UNDEFINED,
                };
                let value = self.values.shared(Term::Named(op, insn.index(), object));
                // A string is always there, but a class may be missing until it has once been loaded.
                let names_class = op != Opcode::CONST_STRING;
                (value, names_class.then_some((value, Fact::Evaluated)))
            }
            Opcode::CHECK_CAST => {
                let object = self.operand(Side::Original, insn, 0);
                let has_passed = Fact::PassedCast(self.named_type(insn));
                (object, Some((object, has_passed)))
            }
            Opcode::ARRAY_LENGTH => {
                let array = self.operand(Side::Original, insn, 1);
                match self.values.term(array) {
                    Term::Allocated(_, length) => (length, None),
                    _ => (
                        self.values.shared(Term::Named(op, 0, array)),
                        Some((array, Fact::NOT_ZERO)),
                    ),
                }
            }
            _ if op.is_computation() => {
                let (op, dividend, divisor) = self.computation(Side::Original, insn);
                let quotient = self.values.apply(op, dividend, divisor);
                (quotient, Some((divisor, Fact::NOT_ZERO)))
            }
            _ => return None,
        })
    }

    /// Runs an instruction of the original alone, if it cannot throw and its result is known.
    pub(super) fn skip_if_redundant(&mut self, insn: &Insn) -> bool {
        let result = match self.repeatable(insn) {
            None if is_load(insn.op) => self.known_load(insn),
            Some((value, Some((subject, fact)))) => self.prove(subject, fact).then_some(value),
            repeated => repeated.map(|(value, _)| value),
        };
        if let Some(result) = result {
            self.complete(Side::Original, insn, result);
        }
        result.is_some()
    }

    fn prove(&mut self, subject: Value, fact: Fact) -> bool {
        let path = self.state.path;
        if self.facts.about(path, subject).any(|known| known == fact) {
            return true;
        }
        let follows = matches!(fact, Fact::PassedCast(class) if self.passes_cast(subject, class));
        // After a cast to an interface, the verifier's type no longer shows it.
        if follows {
            self.learn(subject, fact);
        }
        follows
    }
}
