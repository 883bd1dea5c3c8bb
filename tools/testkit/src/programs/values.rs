//! Expressions: how a generated method comes by its numbers and objects, and which members it uses.

use super::assembler::{Assembler, Var, outside};
use super::file::Symbol;
use super::hierarchy::{
    ClassId, EVERYWHERE, Field, Hierarchy, Method, OBJECT, Role, SHARED, Ty, Worlds,
};
use crate::Random;
use dexalloc_dex::{Opcode, access};

pub(super) const OBJECT_NAME: &str = "Ljava/lang/Object;";

/// The chance in percent that code uses what it has no right to, or what may be missing. That error must stay as well.
const RECKLESS: u32 = 2;

pub(super) struct Builder<'a> {
    pub(super) program: &'a Hierarchy,
    pub(super) class: ClassId,
    pub(super) method: &'a Method,
    pub(super) random: &'a mut Random,
    pub(super) asm: Assembler,
    pub(super) this: Option<Var>,
    /// Where the code under construction can run, given the tests around it.
    pub(super) worlds: Worlds,
    /// Whether it is in the handler of a class that may be missing. The verifier does not look there if it is.
    pub(super) is_hidden: bool,
    /// How deep statements and expressions are nested.
    pub(super) depth: u32,
}

/// A field of type `int`, named through `class`, with its object unless it is static.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) class: ClassId,
    pub(super) field: &'a Field,
    pub(super) object: Option<Var>,
}

impl<'a> Builder<'a> {
    pub(super) fn type_symbol(&self, class: ClassId) -> Symbol {
        Symbol::Type(self.program.classes[class].name.clone())
    }

    pub(super) fn trace(&mut self, var: Var) {
        let method = match var.ty {
            Ty::Void => return,
            Ty::Int => outside("LTrace;", "number", &["I", "V"]),
            Ty::Class(_) => outside("LTrace;", "object", &[OBJECT_NAME, "V"]),
        };
        self.asm
            .call(Opcode::INVOKE_STATIC, method, &[var], Ty::Void);
    }

    /// A class that `is_fit`, and nearly always one that this code can rely on.
    pub(super) fn pick_class(&mut self, is_fit: impl Fn(ClassId) -> bool) -> Option<ClassId> {
        let (program, is_reckless) = (self.program, self.random.percent(RECKLESS));
        let is_safe = |id: ClassId| {
            let class = &program.classes[id];
            self.worlds & !class.loads_in == 0 && program.may_access(self.class, id, class.access)
        };
        let mut fit = program.types.clone();
        fit.retain(|&class| is_fit(class) && (is_reckless || is_safe(class)));
        // Code stands behind a test in order to use what others cannot.
        let is_rare = |&class: &ClassId| program.classes[class].loads_in != EVERYWHERE;
        if self.random.percent(50) && fit.iter().any(is_rare) {
            fit.retain(is_rare);
        }
        self.random.pick_from(fit)
    }

    pub(super) fn any_class(&mut self) -> ClassId {
        self.pick_class(|_| true).unwrap_or(OBJECT)
    }

    pub(super) fn local(&mut self, is_fit: impl Fn(Ty) -> bool) -> Option<Var> {
        let locals = self.asm.locals.iter().copied();
        self.random.pick_from(locals.filter(|var| is_fit(var.ty)))
    }

    pub(super) fn number(&mut self) -> Var {
        let local = self.local(|ty| ty == Ty::Int);
        match (self.random.below(10), local) {
            (..4, Some(local)) => local,
            (4..6, Some(local)) => {
                let sum = self.asm.temporary(Ty::Int);
                self.asm
                    .emit(Opcode::ADD_INT_LIT8, &[sum, local], self.random.below(3));
                sum
            }
            (6..8, _) => self.load(self.counter()),
            _ => self
                .asm
                .constant(Ty::Int, self.random.pick(&[0, 0, 1, 2, 255])),
        }
    }

    pub(super) fn construct(&mut self, class: ClassId) -> Var {
        let object = self.asm.temporary(Ty::Class(class));
        self.asm
            .emit_naming(Opcode::NEW_INSTANCE, &[object], self.type_symbol(class));
        self.initialise(object, class);
        object
    }

    /// Calls the constructor of `class`.
    pub(super) fn initialise(&mut self, object: Var, class: ClassId) {
        let constructor = outside(&self.program.classes[class].name, "<init>", &["V"]);
        self.asm
            .call(Opcode::INVOKE_DIRECT, constructor, &[object], Ty::Void);
    }

    pub(super) fn cast(&mut self, object: Var, class: ClassId) -> Var {
        let copy = self.asm.temporary(Ty::Class(class));
        self.asm.copy(copy, object);
        self.asm
            .emit_naming(Opcode::CHECK_CAST, &[copy], self.type_symbol(class));
        copy
    }

    /// Calls `Shared.make`, or `Shared.take` if there is an argument.
    pub(super) fn outline(&mut self, class: ClassId, arguments: &[Var]) -> Var {
        let ty = Ty::Class(class);
        let is_fit = |method: &&Method| match arguments {
            [] => method.result == ty,
            _ => method.parameters == [ty],
        };
        let method = self.program.classes[SHARED].methods.iter().find(is_fit);
        let method = method.expect("outlines for each type");
        let symbol = Symbol::Method(self.program.method_of(SHARED, method));
        self.asm
            .call(Opcode::INVOKE_STATIC, symbol, arguments, method.result)
    }

    /// Reads or writes the field of `Shared` whose type is that of `var`.
    pub(super) fn slot(&mut self, op: Opcode, var: Var) {
        let mut fields = self.program.classes[SHARED].fields.iter();
        let field = fields
            .find(|field| field.ty == var.ty)
            .expect("a slot for each type");
        self.asm.emit_naming(
            op,
            &[var],
            Symbol::Field(self.program.field_of(SHARED, field)),
        );
    }

    /// An object whose declared type is `class`.
    fn exact_object(&mut self, class: ClassId) -> Var {
        let ty = Ty::Class(class);
        if let Some(local) = self
            .local(|it| it == ty)
            .filter(|_| self.random.percent(70))
        {
            return local;
        }
        match self.random.below(40) {
            0 => self.asm.constant(ty, 0),
            1..6 if self.depth < 3 => {
                let stored = self.object(class);
                self.slot(Opcode::SPUT_OBJECT, stored);
                let loaded = self.asm.temporary(ty);
                self.slot(Opcode::SGET_OBJECT, loaded);
                loaded
            }
            6..11 if self.depth < 3 => {
                let merged = self.asm.temporary(ty);
                let assign = |this: &mut Self| {
                    let value = this.object(class);
                    this.asm.copy(merged, value);
                };
                self.if_else(assign, assign);
                merged
            }
            11..22 if self.program.classes[class].is_concrete() => self.construct(class),
            _ => self.outline(class, &[]),
        }
    }

    /// An object of `wanted` or of a subtype, with or without a cast to `wanted`.
    pub(super) fn object(&mut self, wanted: ClassId) -> Var {
        let program = self.program;
        let class = self.pick_class(|class| program.is_subtype(class, wanted));
        let class = class.unwrap_or(wanted);
        self.depth += 1;
        let object = self.exact_object(class);
        self.depth -= 1;
        // Without the cast, code often does not verify where the class is missing. Then there is nothing to compare.
        let is_risky = program.classes[class].loads_in != EVERYWHERE && !self.is_hidden;
        let chance = match (class == wanted, is_risky) {
            (true, _) => 8,
            (false, true) => 85,
            (false, false) => 30,
        };
        if self.random.percent(chance) {
            return self.cast(object, wanted);
        }
        Var {
            ty: Ty::Class(wanted),
            ..object
        }
    }

    pub(super) fn value(&mut self, ty: Ty) -> Var {
        match ty {
            Ty::Class(class) => self.object(class),
            _ => self.number(),
        }
    }

    /// Often the method's own class, since code assumes most about that.
    fn class_with_members(&mut self) -> ClassId {
        let program = self.program;
        if program.types.contains(&self.class) && self.random.percent(60) {
            return self.class;
        }
        let has_members = |class: ClassId| program.classes[class].methods.len() > 1;
        self.pick_class(has_members).unwrap_or(OBJECT)
    }

    fn receiver(&mut self, class: ClassId) -> Var {
        match self.this {
            Some(this) if class == self.class && self.random.percent(80) => this,
            _ => self.object(class),
        }
    }

    /// A member that `class` declares or inherits and does not hide, with the class that declares it.
    fn member<T>(
        &mut self,
        class: ClassId,
        members: impl Fn(ClassId) -> &'a [T],
        name_and_flags: impl Fn(&'a T) -> (&'a str, u32),
        is_fit: impl Fn(ClassId, &T) -> bool,
    ) -> Option<(ClassId, &'a T)> {
        let is_reckless = self.random.percent(RECKLESS);
        let (mut names, mut fit) = (Vec::new(), Vec::new());
        for owner in self.program.supertypes(class) {
            for member in members(owner) {
                let (name, flags) = name_and_flags(member);
                let is_allowed = is_reckless || self.program.may_access(self.class, owner, flags);
                if !names.contains(&name) && is_allowed && is_fit(owner, member) {
                    fit.push((owner, member));
                }
                names.push(name);
            }
        }
        self.random.pick_from(fit)
    }

    pub(super) fn counter(&self) -> Place<'a> {
        let field = &self.program.classes[SHARED].fields[0];
        Place {
            class: SHARED,
            field,
            object: None,
        }
    }

    /// A field that has all of the flags `with` and none of `without`. The counter stands in if there is none.
    pub(super) fn place(&mut self, with: u32, without: u32) -> Place<'a> {
        let (program, class) = (self.program, self.class_with_members());
        let found = self.member(
            class,
            |owner| &program.classes[owner].fields,
            |field| (&field.name, field.access),
            |_, field| field.access & (with | without) == with,
        );
        let Some((owner, field)) = found else {
            return self.counter();
        };
        let object = (field.access & access::STATIC == 0).then(|| self.receiver(class));
        let class = self.random.pick(&[class, class, owner]);
        Place {
            class,
            field,
            object,
        }
    }

    fn access(&mut self, place: Place, var: Var, [on_object, on_class]: [Opcode; 2]) {
        let field = Symbol::Field(self.program.field_of(place.class, place.field));
        match place.object {
            Some(object) => self.asm.emit_naming(on_object, &[var, object], field),
            None => self.asm.emit_naming(on_class, &[var], field),
        }
    }

    pub(super) fn load(&mut self, place: Place) -> Var {
        let var = self.asm.temporary(Ty::Int);
        self.access(place, var, [Opcode::IGET, Opcode::SGET]);
        var
    }

    pub(super) fn store(&mut self, place: Place, var: Var) {
        self.access(place, var, [Opcode::IPUT, Opcode::SPUT]);
    }

    /// Calls a method of a rank of `least` or more.
    pub(super) fn call(&mut self, least: u8) -> Var {
        let class = self.class_with_members();
        self.call_on(class, None, least)
    }

    /// Calls a method of `class`: on `object` if that is given. Without such a method, any number is the result.
    pub(super) fn call_on(&mut self, class: ClassId, object: Option<Var>, least: u8) -> Var {
        let (program, least) = (self.program, least.max(self.method.rank + 1));
        let is_fit = |owner: ClassId, method: &Method| {
            let is_private = method.access & access::PRIVATE != 0;
            method.rank >= least
                && method.role != Role::Constructor
                && (object.is_none() || !method.is_static())
                && (owner == class || !is_private)
        };
        let found = self.member(
            class,
            |owner| &program.classes[owner].methods,
            |method| (&method.name, method.access),
            is_fit,
        );
        let Some((owner, method)) = found else {
            return self.number();
        };
        let symbol = Symbol::Method(program.method_of(class, method));
        if &*method.name == "reflected" && owner == self.class {
            return self.reflect(method);
        }
        let mut arguments = Vec::new();
        if !method.is_static() {
            arguments.push(object.unwrap_or_else(|| self.receiver(class)));
        }
        arguments.extend(method.parameters.iter().map(|&ty| self.value(ty)));
        let op = if method.is_static() {
            Opcode::INVOKE_STATIC
        } else if method.access & access::PRIVATE != 0 {
            Opcode::INVOKE_DIRECT
        } else if program.classes[class].is_interface() {
            Opcode::INVOKE_INTERFACE
        } else {
            Opcode::INVOKE_VIRTUAL
        };
        self.asm.call(op, symbol, &arguments, method.result)
    }

    /// Calls a static method of this class, which takes nothing and returns a number, through reflection.
    fn reflect(&mut self, method: &Method) -> Var {
        const METHOD: &str = "Ljava/lang/reflect/Method;";
        let any = Ty::Class(OBJECT);
        let [class, name] = [(); 2].map(|()| self.asm.temporary(any));
        self.asm
            .emit_naming(Opcode::CONST_CLASS, &[class], self.type_symbol(self.class));
        self.asm.emit_naming(
            Opcode::CONST_STRING,
            &[name],
            Symbol::String(method.name.clone()),
        );
        let null = self.asm.constant(any, 0);
        let types = ["Ljava/lang/String;", "[Ljava/lang/Class;", METHOD];
        let find = outside("Ljava/lang/Class;", "getDeclaredMethod", &types);
        let found = self
            .asm
            .call(Opcode::INVOKE_VIRTUAL, find, &[class, name, null], any);
        let invoke = outside(
            METHOD,
            "invoke",
            &[OBJECT_NAME, "[Ljava/lang/Object;", OBJECT_NAME],
        );
        let boxed = self
            .asm
            .call(Opcode::INVOKE_VIRTUAL, invoke, &[found, null, null], any);
        let unbox = outside(OBJECT_NAME, "hashCode", &["I"]);
        self.asm
            .call(Opcode::INVOKE_VIRTUAL, unbox, &[boxed], Ty::Int)
    }
}
