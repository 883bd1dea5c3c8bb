//! Branches, loops, switches, exceptions and monitors.

use super::builder::{Builder, Label};
use super::variables::{Access, Kind, Var};
use dexalloc_dex::{Case, Catch, Opcode, Span};

const EXCEPTIONS: [&str; 7] = [
    "Ljava/lang/ArithmeticException;",
    "Ljava/lang/NullPointerException;",
    "Ljava/lang/ClassCastException;",
    "Ljava/lang/IndexOutOfBoundsException;",
    "Ljava/lang/IllegalStateException;",
    "Ljava/lang/RuntimeException;",
    "Ljava/lang/RuntimeException;",
];
const SPARSE_KEYS: [i32; 12] = [i32::MIN, -129, -1, 0, 1, 2, 3, 5, 7, 100, 0x12345, i32::MAX];

#[derive(Clone)]
struct Condition {
    /// The distance from `if-eq` or `if-eqz`.
    test: u8,
    operands: Vec<Var>,
}

impl Builder<'_> {
    fn condition(&mut self) -> Option<Condition> {
        let mut test = self.random.below(6) as u8;
        let mut operands = match self.random.below(12) {
            0..3 => vec![self.read(Kind::Int)?],
            3 | 4 => vec![self.masked(3)?],
            5 | 6 => vec![self.read(Kind::Int)?, self.read(Kind::Int)?],
            7 => vec![self.read(Kind::Int)?, self.new_int(0)?],
            8 => vec![self.new_constant(Kind::Int)?, self.read(Kind::Int)?],
            9 => {
                test %= 2;
                let kind = self.random.pick(&[Kind::Object, Kind::Cell]);
                (0..self.random.between(1, 2))
                    .map(|_| self.read(kind))
                    .collect::<Option<_>>()?
            }
            _ => {
                let form = self.random.below(5) as u8;
                let kind = [Kind::Float, Kind::Double, Kind::Long][usize::from(form / 2)];
                let operands = [
                    self.temporary(Kind::Int)?,
                    self.read(kind)?,
                    self.read(kind)?,
                ];
                self.emit(Opcode(Opcode::CMPL_FLOAT.0 + form), &operands, 0);
                vec![operands[0]]
            }
        };
        // A value compared with itself leaves one way dead, so that is kept rare.
        if operands.first() == operands.get(1) && self.random.percent(90) {
            operands[1] = self.new_value(operands[0].kind)?;
        }
        if self.random.percent(50) {
            operands.reverse();
        }
        Some(Condition { test, operands })
    }

    fn branch(&mut self, condition: &Condition, target: Label) {
        let first = if condition.operands.len() == 2 {
            Opcode::IF_EQ
        } else {
            Opcode::IF_EQZ
        };
        if self.random.percent(15) {
            let stay = self.label();
            self.emit(
                Opcode(first.0 + (condition.test ^ 1)),
                &condition.operands,
                stay.into(),
            );
            self.goto(target);
            self.bind(stay);
        } else {
            self.emit(
                Opcode(first.0 + condition.test),
                &condition.operands,
                target.into(),
            );
        }
    }

    /// Runs what `build` emits on some inputs only.
    pub(super) fn perhaps(&mut self, build: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let (condition, end) = (self.condition()?, self.label());
        self.branch(&condition, end);
        self.scope(build)?;
        self.bind(end);
        Some(())
    }

    /// Calls `arm` for each of the two ways.
    fn either(
        &mut self,
        condition: &Condition,
        mut arm: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let (other, end) = (self.label(), self.label());
        self.branch(condition, other);
        self.scope(&mut arm)?;
        self.goto(end);
        self.bind(other);
        self.scope(&mut arm)?;
        self.bind(end);
        Some(())
    }

    fn block_arm(&mut self) -> Option<()> {
        self.block();
        Some(())
    }

    /// A step that tells which way was taken.
    fn leave_mark(&mut self) {
        let mark = self.random.between(1, 127);
        self.emit(Opcode::ADD_INT_LIT8, &[self.sum, self.sum], mark.into());
    }

    fn marked_arm(&mut self) -> Option<()> {
        self.leave_mark();
        self.perhaps_statement();
        Some(())
    }

    pub(super) fn conditional(&mut self) -> Option<()> {
        if self.random.percent(50) {
            return self.perhaps(Self::block_arm);
        }
        let condition = self.condition()?;
        self.either(&condition, Self::block_arm)
    }

    /// A test inside the arms of the same test, or of one that only looks like it.
    pub(super) fn repeated_condition(&mut self) -> Option<()> {
        let outer = self.condition()?;
        self.either(&outer, |this| {
            let mut inner = outer.clone();
            match this.random.below(4) {
                0 => inner.operands.reverse(),
                1 => inner.test ^= 1,
                2 if inner.operands[0].kind == Kind::Int => inner.test = this.random.below(6) as u8,
                _ => {}
            }
            this.perhaps_statement();
            this.either(&inner, Self::marked_arm)
        })
    }

    /// Each way sets a flag, mostly to a constant, and the flag then steers a branch or a switch.
    pub(super) fn branch_on_flag(&mut self) -> Option<()> {
        let (flag, condition) = (self.temporary(Kind::Int)?, self.condition()?);
        self.either(&condition, |this| {
            this.perhaps_statement();
            match this.random.below(5) {
                4 => this.read(Kind::Int).map(|source| this.copy(flag, source))?,
                value => this.constant(flag, (value % 3).into()),
            }
            Some(())
        })?;
        if self.random.percent(30) {
            self.publish(flag, Access::Write);
        }
        let test = self.random.below(6) as u8;
        match self.random.percent(30) {
            true => self.switch(flag),
            false => self.either(
                &Condition {
                    test,
                    operands: vec![flag],
                },
                Self::marked_arm,
            ),
        }
    }

    /// Both ways end in the same statements, on the same lines or on others.
    pub(super) fn equal_tails(&mut self) -> Option<()> {
        let condition = self.condition()?;
        let (tail, line, fuel) = (crate::Random::new(self.random.bits()), self.line, self.fuel);
        self.either(&condition, |this| {
            this.leave_mark();
            (this.line, this.fuel) = (line + u32::from(this.random.percent(20)), fuel.min(2));
            let own = std::mem::replace(&mut this.random, tail.clone());
            this.block();
            this.random = own;
            Some(())
        })?;
        self.fuel = fuel.saturating_sub(2);
        Some(())
    }

    /// Only the loop writes its counter, which is why every program ends.
    fn counter(&mut self) -> Option<Var> {
        let rounds = self.random.between(1, 3).into();
        let counter = if self.random.percent(50) {
            self.masked(3)
        } else {
            self.new_int(rounds)
        }?;
        self.publish(counter, Access::Read);
        Some(counter)
    }

    fn block_with_exits(&mut self, exits: &[Label]) {
        self.context.exits.extend(exits);
        self.block();
        self.context
            .exits
            .truncate(self.context.exits.len() - exits.len());
    }

    pub(super) fn counted_loop(&mut self) -> Option<()> {
        let (counter, head, step, end) =
            (self.counter()?, self.label(), self.label(), self.label());
        let tests_first = self.random.percent(50);
        self.bind(head);
        if tests_first {
            self.emit(Opcode::IF_LEZ, &[counter], end.into());
        }
        self.block_with_exits(&[step, end]);
        self.bind(step);
        self.emit(Opcode::ADD_INT_LIT8, &[counter, counter], -1);
        if tests_first {
            self.goto(head)
        } else {
            self.emit(Opcode::IF_GTZ, &[counter], head.into())
        }
        self.bind(end);
        Some(())
    }

    /// A loop with two entries.
    pub(super) fn irreducible_loop(&mut self) -> Option<()> {
        let (counter, head, middle, end) =
            (self.counter()?, self.label(), self.label(), self.label());
        let condition = self.condition()?;
        self.branch(&condition, middle);
        self.bind(head);
        self.leave_mark();
        self.block_with_exits(&[middle, end]);
        self.bind(middle);
        self.block_with_exits(&[end]);
        self.emit(Opcode::ADD_INT_LIT8, &[counter, counter], -1);
        self.emit(Opcode::IF_GTZ, &[counter], head.into());
        self.bind(end);
        Some(())
    }

    pub(super) fn any_switch(&mut self) -> Option<()> {
        let key = if self.random.percent(50) {
            self.masked(7)
        } else {
            self.read(Kind::Int)
        }?;
        self.switch(key)
    }

    /// Arms may be shared, fall through, or be the default.
    fn switch(&mut self, key: Var) -> Option<()> {
        let is_packed = self.random.percent(60);
        let keys: Vec<i32> = if is_packed {
            let first = self
                .random
                .pick(&[0, 0, 0, 1, 2, -2, 99, i32::MIN, i32::MAX - 7]);
            (0..self.random.between(1, 8) as i32)
                .map(|step| first + step)
                .collect()
        } else {
            let chance = self.random.pick(&[15, 30, 70]);
            SPARSE_KEYS
                .into_iter()
                .filter(|_| self.random.percent(chance))
                .collect()
        };
        let arms: Vec<Label> = (0..self.random.between(2, 5))
            .map(|_| self.label())
            .collect();
        let mut target = arms[1];
        let cases = keys.into_iter().map(|key| {
            target = if self.random.percent(40) {
                target
            } else {
                self.random.pick(&arms)
            };
            Case { key, target }
        });
        let cases = Span::append(&mut self.body.cases, cases);
        self.emit_with_list(
            if is_packed {
                Opcode::PACKED_SWITCH
            } else {
                Opcode::SPARSE_SWITCH
            },
            &[key],
            0,
            cases,
        );
        let end = self.label();
        for arm in arms {
            self.bind(arm);
            if self.random.percent(85) {
                self.scope(Self::marked_arm)?;
            }
            if self.random.percent(80) {
                self.goto(end);
            }
        }
        self.bind(end);
        Some(())
    }

    /// A `break`, `continue` or `return` under a condition.
    pub(super) fn early_exit(&mut self) -> Option<()> {
        if let Some(exit) = self.random.pick_from(self.context.exits.iter().copied()) {
            return self
                .condition()
                .map(|condition| self.branch(&condition, exit));
        }
        (!self.context.holds_lock).then_some(())?;
        self.rarely(|this| {
            this.leave();
            Some(())
        })
    }

    /// For what ends the method, so that most inputs reach the code after it.
    fn rarely(&mut self, build: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let (bits, end) = (self.temporary(Kind::Int)?, self.label());
        self.emit(Opcode::REM_INT_LIT8, &[bits, self.sum], 5);
        self.emit(Opcode::IF_NEZ, &[bits], end.into());
        self.scope(build)?;
        self.bind(end);
        Some(())
    }

    pub(super) fn conditional_throw(&mut self) -> Option<()> {
        self.rarely(|this| {
            let exception = this.temporary(Kind::Object)?;
            this.emit(
                Opcode::NEW_INSTANCE,
                &[exception],
                this.ids.ty("Ljava/lang/IllegalStateException;"),
            );
            let constructor = this
                .ids
                .method("Ljava/lang/IllegalStateException;-><init>()V");
            this.emit_call(Opcode::INVOKE_DIRECT, constructor, &[exception])?;
            this.emit(Opcode::THROW, &[exception], 0);
            Some(())
        })
    }

    pub(super) fn unreachable_code(&mut self) -> Option<()> {
        let end = self.label();
        self.goto(end);
        self.block();
        self.bind(end);
        Some(())
    }

    /// Emits a block under `catches`, which come before those of the enclosing ranges.
    fn guarded_block(&mut self, mut catches: Vec<Catch>) {
        let outer = self.context.handlers;
        for &catch in &self.body.catches[outer.range()] {
            if catches
                .iter()
                .all(|inner| inner.ty != catch.ty && inner.ty != Catch::ALL)
            {
                catches.push(catch);
            }
        }
        self.context.handlers = Span::append(&mut self.body.catches, catches);
        self.block();
        self.block();
        self.context.handlers = outer;
    }

    pub(super) fn try_catch(&mut self) -> Option<()> {
        let mut types: Vec<u32> = (0..self.random.below(3))
            .map(|_| self.ids.ty(self.random.pick(&EXCEPTIONS)) as u32)
            .collect();
        types.dedup();
        if types.is_empty() || self.random.percent(40) {
            types.push(Catch::ALL);
        }
        let mut catches: Vec<Catch> = types
            .into_iter()
            .map(|ty| Catch {
                ty,
                target: self.label(),
            })
            .collect();
        if catches.len() > 1 && self.random.percent(25) {
            catches[0].target = catches[1].target;
        }
        let end = self.label();
        self.guarded_block(catches.clone());
        catches.dedup_by_key(|catch| catch.target);
        for catch in catches {
            self.goto(end);
            self.bind(catch.target);
            self.scope(Self::handler)?;
        }
        self.bind(end);
        Some(())
    }

    fn handler(&mut self) -> Option<()> {
        if self.random.percent(25) {
            return self.block_arm();
        }
        let exception = self.temporary(Kind::Object)?;
        self.emit(Opcode::MOVE_EXCEPTION, &[exception], 0);
        if self.random.percent(70) {
            self.observe(exception);
        }
        self.block();
        if self.random.percent(10) {
            self.emit(Opcode::THROW, &[exception], 0);
        }
        Some(())
    }

    pub(super) fn synchronized(&mut self) -> Option<()> {
        let source = self.read(Kind::Object)?;
        let lock = self
            .copy_of(source, Kind::Object)
            .filter(|lock| lock.register < 256)?;
        let (handler, end) = (self.label(), self.label());
        self.emit(Opcode::MONITOR_ENTER, &[lock], 0);
        let outer = self.context.clone();
        (self.context.holds_lock, self.context.exits) = (true, Vec::new());
        self.guarded_block(vec![Catch {
            ty: Catch::ALL,
            target: handler,
        }]);
        self.context = outer;
        self.emit(Opcode::MONITOR_EXIT, &[lock], 0);
        self.goto(end);
        self.bind(handler);
        let exception = self.temporary(Kind::Object)?;
        self.emit(Opcode::MOVE_EXCEPTION, &[exception], 0);
        self.emit(Opcode::MONITOR_EXIT, &[lock], 0);
        self.emit(Opcode::THROW, &[exception], 0);
        self.bind(end);
        Some(())
    }
}
