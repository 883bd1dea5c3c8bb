//! Methods, blocks and the choice of statements; where values come from and how they are observed.

use super::builder::Builder;
use super::variables::{Access, Kind, Var};
use dexalloc_dex::{DebugKind, Opcode};

const MAX_DEPTH: u32 = 4;

type Statement<'a> = fn(&mut Builder<'a>) -> Option<()>;

impl<'a> Builder<'a> {
    /// With their weights.
    const SIMPLE: [(u32, Statement<'a>); 20] = [
        (8, Self::arithmetic),
        (6, Self::arithmetic_with_constant),
        (4, Self::arithmetic_on_constants),
        (4, Self::arithmetic_with_literal),
        (4, Self::conversion),
        (4, Self::repeated_expression),
        (5, Self::assignment),
        (2, Self::rotation),
        (1, Self::untyped_zero),
        (5, Self::memory_access),
        (8, Self::repeated_load),
        (3, Self::new_array),
        (1, Self::array_length),
        (2, Self::new_object),
        (4, Self::casts),
        (7, Self::any_call),
        (3, Self::helper_call),
        (2, Self::concatenation),
        (2, Self::early_exit),
        (1, Self::conditional_throw),
    ];

    const COMPOUND: [(u32, Statement<'a>); 11] = [
        (6, Self::conditional),
        (3, Self::repeated_condition),
        (3, Self::branch_on_flag),
        (3, Self::equal_tails),
        (4, Self::counted_loop),
        (2, Self::irreducible_loop),
        (4, Self::any_switch),
        (7, Self::try_catch),
        (2, Self::synchronized),
        (3, Self::type_test),
        (1, Self::unreachable_code),
    ];

    pub(super) fn whole_method(&mut self) {
        // Values that stay live to the end fill a share of the frame.
        let room = self.variables.free_words() * self.random.pick(&[10, 40, 70, 100]) / 100;
        while self.variables.free_words() > room.max(6) {
            let kind = Kind::any(&mut self.random);
            if !self.attempt(|this| {
                this.new_value(kind)
                    .map(|var| this.publish(var, Access::Write))
            }) {
                break;
            }
        }
        while self.fuel > 0 {
            self.statement();
        }
        self.observe_above(0);
        self.leave();
    }

    pub(super) fn statement(&mut self) {
        self.fuel = self.fuel.saturating_sub(1);
        if self.random.percent(self.line_chance) {
            self.line = self.line + self.random.below(9) - 2;
        }
        let height = self.variables.height();
        for _ in 0..8 {
            let nests = self.context.depth < MAX_DEPTH && self.fuel > 0 && self.random.percent(35);
            let table: &[_] = if nests {
                &Self::COMPOUND
            } else {
                &Self::SIMPLE
            };
            let weighted = table
                .iter()
                .flat_map(|&(weight, build)| std::iter::repeat_n(build, weight as usize));
            if self
                .random
                .pick_from(weighted)
                .is_some_and(|build| self.attempt(build))
            {
                break;
            }
        }
        self.variables.release(height, Access::Private);
    }

    /// Runs `build`, then observes and frees the variables that it made.
    pub(super) fn scope(&mut self, build: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let height = self.variables.height();
        self.context.depth += 1;
        build(self)?;
        self.context.depth -= 1;
        self.observe_above(height);
        for var in self.variables.readable_above(height) {
            self.note(DebugKind::EndLocal {
                register: var.register,
            });
        }
        self.variables.release(height, Access::Write);
        Some(())
    }

    /// A few statements, or none, in a scope of their own.
    pub(super) fn block(&mut self) {
        self.scope(|this| {
            let count = this.random.pick(&[0, 1, 1, 1, 2, 2, 3]);
            (0..count).for_each(|_| this.statement());
            Some(())
        });
    }

    /// Leaves some out, which makes dead code.
    fn observe_above(&mut self, height: usize) {
        for var in self.variables.readable_above(height) {
            if var != self.sum && self.random.percent(80) {
                self.observe(var);
            }
        }
    }

    /// Makes the output depend on `var`. For an int that takes no call, so earlier loads stay valid.
    pub(super) fn observe(&mut self, var: Var) {
        if var.kind == Kind::Int {
            let sum = self.sum;
            self.emit(Opcode::MUL_INT_LIT8, &[sum, sum], 31);
            self.emit(Opcode::ADD_INT_2ADDR, &[sum, var], 0);
        } else {
            self.send_out(var);
        }
    }

    fn send_out(&mut self, var: Var) {
        let kind = if var.kind.is_reference() {
            Kind::Object
        } else {
            var.kind
        };
        let mix = self
            .ids
            .method(&format!("LWorld;->mix({})V", kind.descriptor()));
        self.emit_call(Opcode::INVOKE_STATIC, mix, &[var])
            .expect("one argument needs no room");
    }

    pub(super) fn leave(&mut self) {
        if self.result == Some(Kind::Int) && self.random.percent(70) {
            return self.emit(Opcode::RETURN, &[self.sum], 0);
        }
        self.send_out(self.sum);
        let Some(kind) = self.result else {
            return self.emit(Opcode::RETURN_VOID, &[], 0);
        };
        let var = self
            .variables
            .pick(kind, Access::Read, &mut self.random)
            .unwrap_or_else(|| {
                let zero = Var { register: 0, kind };
                self.constant(zero, 0);
                zero
            });
        self.emit(Opcode(Opcode::RETURN.0 + kind.form()), &[var], 0);
    }

    /// Whether to do something that is likely to throw. Outside a try range that ends the run, so it is rare there.
    pub(super) fn dares(&mut self) -> bool {
        self.random
            .percent(if self.context.handlers.len > 0 { 20 } else { 1 })
    }

    /// Some value to use as a `kind`.
    pub(super) fn read(&mut self, kind: Kind) -> Option<Var> {
        let known = self.variables.pick(kind, Access::Read, &mut self.random);
        if known.is_some() && self.random.percent(85) {
            known
        } else {
            self.new_value(kind).or(known)
        }
    }

    /// A temporary that holds a constant, or something from the world or from the sum.
    pub(super) fn new_value(&mut self, kind: Kind) -> Option<Var> {
        let var = self.temporary(kind)?;
        let varies = self.random.percent(50);
        match kind {
            Kind::Int if varies => {
                let mask = self.random.below(2000);
                self.emit(Opcode::XOR_INT_LIT16, &[var, self.sum], mask.into());
            }
            Kind::Long if varies => self.emit(Opcode::INT_TO_LONG, &[var, self.sum], 0),
            Kind::Float if varies => self.emit(Opcode::INT_TO_FLOAT, &[var, self.sum], 0),
            Kind::Double if varies => self.emit(Opcode::INT_TO_DOUBLE, &[var, self.sum], 0),
            Kind::Int | Kind::Long | Kind::Float | Kind::Double => self.any_constant(var),
            _ if self.dares() => self.constant(var, 0),
            Kind::Text => {
                let op = if varies {
                    Opcode::CONST_STRING
                } else {
                    Opcode::CONST_STRING_JUMBO
                };
                let text = self.random.pick(&["", "a", "b", "text"]);
                self.emit(op, &[var], self.ids.string(text));
            }
            Kind::Object if self.random.percent(20) => {
                let class = self.random.pick(&[Kind::Cell, Kind::Text]);
                self.emit(Opcode::CONST_CLASS, &[var], self.ids.ty(class.descriptor()));
            }
            Kind::Object => self.emit(Opcode::SGET_OBJECT, &[var], self.ids.field("LWorld;->any")),
            _ => {
                let field = format!("LWorld;->{}", format!("{kind:?}").to_lowercase());
                self.emit(Opcode::SGET_OBJECT, &[var], self.ids.field(&field));
            }
        }
        Some(var)
    }

    /// Lets `assign` write a `kind` into an old variable or a new one. It must do so with its last instruction.
    pub(super) fn define(
        &mut self,
        kind: Kind,
        assign: impl FnOnce(&mut Self, Var),
    ) -> Option<Var> {
        let old = self.variables.pick(kind, Access::Write, &mut self.random);
        let new = if old.is_some() && self.random.percent(55) {
            None
        } else {
            self.temporary(kind)
        };
        let var = new.or(old)?;
        assign(self, var);
        if new.is_some() {
            self.publish(var, Access::Write);
        }
        if self.random.percent(if kind == Kind::Int { 50 } else { 15 }) {
            self.observe(var);
        }
        Some(var)
    }

    /// `define` for one instruction.
    pub(super) fn compute(
        &mut self,
        kind: Kind,
        op: Opcode,
        sources: &[Var],
        imm: i64,
    ) -> Option<Var> {
        self.define(kind, |this, var| {
            this.emit(op, &[&[var], sources].concat(), imm)
        })
    }
}
