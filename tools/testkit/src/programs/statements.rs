//! Statements, in the shapes that javac and kotlinc give them.

use super::assembler::{Label, Var, outside};
use super::declare::LEAF;
use super::file::{Reference, Symbol};
use super::hierarchy::{ClassId, EVERYWHERE, OBJECT, RUNTIME_EXCEPTION, Ty, Worlds};
use super::values::Builder;
use dexalloc_dex::{Opcode, access};

type Statement<'a> = fn(&mut Builder<'a>);

impl<'a> Builder<'a> {
    /// Each comes with its weight.
    const PLAIN: [(u32, Statement<'a>); 9] = [
        (4, Self::declaration),
        (6, Self::load_twice),
        (5, Self::traced_call),
        (1, Self::super_call),
        (2, Self::assignment),
        (4, Self::pass_object),
        (1, Self::step),
        (2, Self::show_locals),
        (1, Self::tested_constant),
    ];
    const NESTING: [(u32, Statement<'a>); 5] = [
        (6, Self::test_of_world),
        (4, Self::try_catch),
        (2, Self::test_of_type),
        (1, |this| this.if_else(Self::block, Self::block)),
        (1, Self::two_rounds),
    ];

    pub(super) fn statements(&mut self, count: u32) {
        for _ in 0..count {
            let nesting = if self.depth < 2 {
                &Self::NESTING[..]
            } else {
                &[]
            };
            let kinds = Self::PLAIN.iter().chain(nesting);
            let weighted = kinds.flat_map(|&(weight, kind)| (0..weight).map(move |_| kind));
            let statement = self.random.pick_from(weighted).expect("a statement");
            self.asm.next_line();
            let (top, locals) = (self.asm.top, self.asm.locals.len());
            statement(self);
            let declared = self.asm.locals[locals..].last();
            self.asm
                .release(declared.map_or(top, |var| var.register + 1));
        }
    }

    fn scope(&mut self, build: impl FnOnce(&mut Self)) {
        let outer = (self.asm.top, self.worlds, self.is_hidden);
        self.depth += 1;
        build(self);
        self.depth -= 1;
        self.asm.release(outer.0);
        (_, self.worlds, self.is_hidden) = outer;
    }

    fn block(&mut self) {
        let count = self.random.between(1, 2);
        self.scope(|this| this.statements(count));
    }

    /// The last statements of a branch, which may leave the method, or else go to `end`.
    fn block_or_return(&mut self, end: Label) {
        if self.random.percent(70) {
            self.block();
        }
        if self.method.result != Ty::Void && self.random.percent(35) {
            self.return_any();
        } else {
            self.asm.emit(Opcode::GOTO_16, &[], end);
        }
    }

    pub(super) fn return_any(&mut self) {
        match self.method.result {
            Ty::Void => self.asm.emit(Opcode::RETURN_VOID, &[], 0),
            ty => {
                let value = self.value(ty);
                self.return_value(value);
            }
        }
    }

    pub(super) fn return_value(&mut self, value: Var) {
        let op = if value.ty == Ty::Int {
            Opcode::RETURN
        } else {
            Opcode::RETURN_OBJECT
        };
        self.asm.emit(op, &[value], 0);
    }

    /// Goes to `otherwise` unless the world is one of `worlds`, as a test of the SDK level does.
    fn require_worlds(&mut self, worlds: Worlds, otherwise: Label) {
        let world = self.asm.temporary(Ty::Int);
        let (class, name, ty) = ("LHarness;".into(), "world".into(), "I".into());
        self.asm.emit_naming(
            Opcode::SGET,
            &[world],
            Symbol::Field(Reference { class, name, ty }),
        );
        self.asm.emit(Opcode::AND_INT_LIT8, &[world, world], worlds);
        self.asm.emit(Opcode::IF_EQZ, &[world], otherwise);
        self.asm.release(world.register);
        self.worlds &= worlds;
    }

    /// The worlds of a class that some lack, or else any.
    fn some_worlds(&mut self) -> Worlds {
        let sets = self.program.classes.iter().map(|class| class.loads_in);
        let narrower = self
            .random
            .pick_from(sets.filter(|set| self.worlds & !set != 0));
        narrower.unwrap_or(EVERYWHERE - 1)
    }

    pub(super) fn if_else(&mut self, then: impl FnOnce(&mut Self), or: impl FnOnce(&mut Self)) {
        let (otherwise, end) = (self.asm.label(), self.asm.label());
        self.scope(|this| {
            if this.random.percent(50) {
                let worlds = this.some_worlds();
                this.require_worlds(worlds, otherwise);
            } else {
                let number = this.number();
                this.asm.emit(Opcode::IF_EQZ, &[number], otherwise);
            }
            then(this);
        });
        self.asm.emit(Opcode::GOTO_16, &[], end);
        self.asm.bind(otherwise);
        self.scope(or);
        self.asm.bind(end);
    }

    fn test_of_world(&mut self) {
        let (worlds, end) = (self.some_worlds(), self.asm.label());
        self.scope(|this| {
            this.require_worlds(worlds, end);
            this.depth -= 1;
            this.block_or_return(end);
            this.depth += 1;
        });
        self.asm.bind(end);
    }

    fn test_of_type(&mut self) {
        let (declared, tested, end) = (self.any_class(), self.any_class(), self.asm.label());
        let object = self.object(declared);
        let answer = self.asm.temporary(Ty::Int);
        self.asm.emit_naming(
            Opcode::INSTANCE_OF,
            &[answer, object],
            self.type_symbol(tested),
        );
        self.asm.emit(Opcode::IF_EQZ, &[answer], end);
        self.scope(|this| {
            let narrowed = this.cast(object, tested);
            this.name(narrowed);
            this.block_or_return(end);
        });
        self.asm.bind(end);
    }

    fn two_rounds(&mut self) {
        let (left, start) = (self.asm.constant(Ty::Int, 2), self.asm.label());
        self.asm.bind(start);
        self.block();
        self.asm.emit(Opcode::ADD_INT_LIT8, &[left, left], -1);
        self.asm.emit(Opcode::IF_NEZ, &[left], start);
    }

    /// No handler takes a `VerifyError`, so each one shows in the output.
    fn try_catch(&mut self) {
        const ERRORS: [&str; 2] = ["NoClassDefFoundError", "ExceptionInInitializerError"];
        let program = self.program;
        let is_exception = |class: &ClassId| program.is_subtype(*class, RUNTIME_EXCEPTION);
        let exceptions = program.types.iter().copied().filter(is_exception);
        let caught = self
            .random
            .pick_from(exceptions)
            .filter(|_| self.random.percent(75));
        let name = match caught {
            Some(class) => program.classes[class].name.clone(),
            None => format!("Ljava/lang/{};", self.random.pick(&ERRORS)).into(),
        };
        let (outer, handler, end) = (self.asm.handlers, self.asm.label(), self.asm.label());
        let caught_in = caught.map_or(EVERYWHERE, |class| program.classes[class].loads_in);
        self.asm.enter_try(name, handler);
        self.scope(|this| {
            if caught.is_none() {
                // It tries what may be missing.
                this.worlds = (EVERYWHERE + 1) >> 1;
            }
            this.statements(1);
            match caught.filter(|_| this.random.percent(50)) {
                Some(class) => {
                    this.require_worlds(caught_in, end);
                    let exception = this.object(class);
                    this.asm.emit(Opcode::THROW, &[exception], 0);
                }
                None => this.asm.emit(Opcode::GOTO_16, &[], end),
            }
        });
        self.asm.handlers = outer;
        self.asm.bind(handler);
        self.scope(|this| {
            this.worlds &= caught_in;
            this.is_hidden |= caught_in != EVERYWHERE;
            let exception = this.asm.temporary(Ty::Class(caught.unwrap_or(OBJECT)));
            this.asm.emit(Opcode::MOVE_EXCEPTION, &[exception], 0);
            if caught.is_none() {
                this.trace(exception);
            }
            if this.random.percent(30) {
                this.name(exception);
            }
            this.block_or_return(end);
        });
        self.asm.bind(end);
    }

    fn name(&mut self, var: Var) {
        self.asm.name(var, self.program.descriptor(var.ty));
    }

    fn declaration(&mut self) {
        let class = self.any_class();
        let ty = self.random.pick(&[Ty::Int, Ty::Class(class)]);
        let var = self.asm.temporary(ty);
        let value = match ty {
            Ty::Int if self.random.percent(30) => Some(self.call(0)).filter(|it| it.ty == ty),
            _ => None,
        };
        let value = value.unwrap_or_else(|| self.value(ty));
        self.asm.copy(var, value);
        self.name(var);
    }

    pub(super) fn assignment(&mut self) {
        let place = self.place(0, access::FINAL);
        let value = self.number();
        self.store(place, value);
    }

    /// Something that looks harmless, but may run an initialiser, wait for one, or store to a field.
    fn step(&mut self) {
        let class = self.any_class();
        match self.random.below(12) {
            ..6 => _ = self.read_static(),
            6 => self.assignment(),
            7 | 8 => _ = self.call(LEAF),
            9 => _ = self.object(class),
            10 => {
                let mirror = self.asm.temporary(Ty::Class(OBJECT));
                self.asm
                    .emit_naming(Opcode::CONST_CLASS, &[mirror], self.type_symbol(class));
            }
            _ => {}
        }
    }

    fn read_static(&mut self) -> Var {
        let place = self.place(access::STATIC, 0);
        self.load(place)
    }

    pub(super) fn load_twice(&mut self) {
        let place = if self.random.percent(60) {
            self.counter()
        } else {
            self.place(0, 0)
        };
        let before = self.load(place);
        self.step();
        let after = self.load(place);
        self.trace(before);
        self.trace(after);
    }

    fn traced_call(&mut self) {
        let result = self.call(0);
        if self.random.percent(85) {
            self.trace(result);
        }
    }

    /// Calls the method that this one overrides. It lies further up, so the program still ends.
    fn super_call(&mut self) {
        let (program, class) = (self.program, &self.program.classes[self.class]);
        let declares = |above: &ClassId| {
            let mut methods = program.classes[*above].methods.iter();
            methods.any(|method| method.name == self.method.name)
        };
        let direct = class.interfaces.iter().copied().chain([class.superclass]);
        let above = self.random.pick_from(direct.filter(declares));
        let (Some(this), Some(above), ..3) = (self.this, above, self.method.rank) else {
            return self.traced_call();
        };
        let symbol = Symbol::Method(program.method_of(above, self.method));
        let result = self
            .asm
            .call(Opcode::INVOKE_SUPER, symbol, &[this], self.method.result);
        self.trace(result);
    }

    /// Uses an object in one of the ways for which the verifier asks its class.
    fn pass_object(&mut self) {
        let class = self.any_class();
        let object = self.object(class);
        let array_type = Symbol::Type(format!("[{}", self.program.classes[class].name).into());
        match self.random.below(4) {
            0 => _ = self.outline(class, &[object]),
            1 => self.slot(Opcode::SPUT_OBJECT, object),
            2 => {
                let any = Ty::Class(OBJECT);
                let array = self
                    .asm
                    .call(Opcode::FILLED_NEW_ARRAY, array_type, &[object], any);
                self.trace(array);
            }
            _ => {
                let index = self.asm.constant(Ty::Int, 0);
                let length = self.asm.constant(Ty::Int, 1);
                let [array, element] = [(); 2].map(|()| self.asm.temporary(object.ty));
                self.asm
                    .emit_naming(Opcode::NEW_ARRAY, &[array, length], array_type);
                self.asm
                    .emit(Opcode::APUT_OBJECT, &[object, array, index], 0);
                self.asm
                    .emit(Opcode::AGET_OBJECT, &[element, array, index], 0);
                self.outline(class, &[element]);
            }
        }
    }

    /// With `--whole-program`, a debugger may see zero for an argument that a private method ignores.
    fn show_locals(&mut self) {
        if self.method.access & access::PRIVATE == 0 {
            let show = outside("LTrace;", "locals", &["V"]);
            self.asm.call(Opcode::INVOKE_STATIC, show, &[], Ty::Void);
        } else {
            self.traced_call();
        }
    }

    /// A local gets a constant on one path and is then tested, so a jump can pass both the store and the test.
    fn tested_constant(&mut self) {
        let Some(local) = self.local(|ty| ty == Ty::Int) else {
            return self.declaration();
        };
        let value = self.random.pick(&[0, 1, 255]);
        let assign = |this: &mut Self| this.asm.emit(Opcode::CONST_16, &[local], value);
        self.if_else(assign, |_| {});
        let end = self.asm.label();
        let test = self.random.pick(&[Opcode::IF_EQZ, Opcode::IF_NEZ]);
        self.asm.emit(test, &[local], end);
        self.show_locals();
        self.asm.bind(end);
        self.show_locals();
    }
}
