//! Fields, arrays, objects and casts.

use super::builder::Builder;
use super::variables::{Access, Kind, Var};
use dexalloc_dex::{Opcode, Span};

/// Each with the kind of its value and its distance from the plain `iget`, `sget` or `aget`.
const INSTANCE_FIELDS: [(&str, Kind, u8); 15] = [
    ("LCell;->number", Kind::Int, 0),
    ("LCell;->number", Kind::Int, 0),
    ("LCell;->number", Kind::Int, 0),
    ("LDerived;->number", Kind::Int, 0),
    ("LCell;->other", Kind::Int, 0),
    ("LCell;->shared", Kind::Int, 0),
    ("LCell;->single", Kind::Float, 0),
    ("LCell;->wide", Kind::Long, 1),
    ("LCell;->real", Kind::Double, 1),
    ("LCell;->next", Kind::Cell, 2),
    ("LCell;->any", Kind::Object, 2),
    ("LCell;->flag", Kind::Int, 3),
    ("LCell;->small", Kind::Int, 4),
    ("LCell;->letter", Kind::Int, 5),
    ("LCell;->half", Kind::Int, 6),
];
const STATIC_FIELDS: [(&str, Kind, u8); 7] = [
    ("LWorld;->number", Kind::Int, 0),
    ("LWorld;->shared", Kind::Int, 0),
    ("LWorld;->wide", Kind::Long, 1),
    ("LWorld;->any", Kind::Object, 2),
    ("LBase;->inherited", Kind::Int, 0),
    ("LCase#;->own", Kind::Int, 0),
    ("LLazy#;->value", Kind::Int, 0),
];
const ARRAYS: [(Kind, Kind, u8); 5] = [
    (Kind::Ints, Kind::Int, 0),
    (Kind::Ints, Kind::Int, 0),
    (Kind::Longs, Kind::Long, 1),
    (Kind::Objects, Kind::Object, 2),
    (Kind::Bytes, Kind::Int, 4),
];

/// From a load to the matching store.
const GET_TO_PUT: u8 = Opcode::APUT.0 - Opcode::AGET.0;

/// A field or an array element.
#[derive(Clone)]
struct Place {
    get: Opcode,
    kind: Kind,
    /// The object, or the array and the index.
    path: Vec<Var>,
    field: i64,
}

impl Builder<'_> {
    fn index(&mut self) -> Option<Var> {
        if self.dares() {
            return self.read(Kind::Int);
        }
        let index = self.random.below(3).into();
        if self.random.percent(50) {
            self.new_int(index)
        } else {
            self.masked(3)
        }
    }

    fn static_place(&self, (name, kind, form): (&str, Kind, u8)) -> Place {
        let field = self.ids.field(&name.replace('#', &self.case.to_string()));
        Place {
            get: Opcode(Opcode::SGET.0 + form),
            kind,
            path: Vec::new(),
            field,
        }
    }

    fn instance_place(&mut self, (name, kind, form): (&str, Kind, u8)) -> Option<Place> {
        let object = self.read(Kind::of(name.split_once("->")?.0)?)?;
        Some(Place {
            get: Opcode(Opcode::IGET.0 + form),
            kind,
            path: vec![object],
            field: self.ids.field(name),
        })
    }

    fn place(&mut self) -> Option<Place> {
        match self.random.below(20) {
            0 => {
                // The class of this field is not in the file, so nothing is known of it.
                let tokens = self.temporary(Kind::Object)?;
                self.emit(
                    Opcode::SGET_OBJECT,
                    &[tokens],
                    self.ids.field("LWorld;->tokens"),
                );
                let field = self.ids.field("Ljava/io/StreamTokenizer;->ttype");
                Some(Place {
                    get: Opcode::IGET,
                    kind: Kind::Int,
                    path: vec![tokens],
                    field,
                })
            }
            1..5 => {
                let field = self.random.pick(&STATIC_FIELDS);
                Some(self.static_place(field))
            }
            5..11 => {
                let (array, kind, form) = self.random.pick(&ARRAYS);
                let path = vec![self.read(array)?, self.index()?];
                Some(Place {
                    get: Opcode(Opcode::AGET.0 + form),
                    kind,
                    path,
                    field: 0,
                })
            }
            _ => {
                let field = self.random.pick(&INSTANCE_FIELDS);
                self.instance_place(field)
            }
        }
    }

    /// A place that may be `place` under another name.
    fn alias(&mut self, place: &Place) -> Option<Place> {
        if place.field == self.ids.field("LCell;->number")
            && place.get == Opcode::IGET
            && self.random.percent(40)
        {
            return self.instance_place(("LDerived;->number", Kind::Int, 0));
        }
        let mut alias = place.clone();
        if let Some(holder) = alias
            .path
            .first_mut()
            .filter(|holder| holder.kind != Kind::Object)
        {
            *holder = if self.random.percent(50) {
                self.new_value(holder.kind)
            } else {
                self.read(holder.kind)
            }?;
        }
        if let Some(index) = alias.path.get_mut(1).filter(|_| self.random.percent(50)) {
            *index = self.index()?;
        }
        Some(alias)
    }

    fn load(&mut self, place: &Place) -> Option<Var> {
        self.compute(place.kind, place.get, &place.path, place.field)
    }

    /// An int goes into a narrower field as it is, so that the store cuts it. ART refuses that for a null array.
    fn store(&mut self, place: &Place) -> Option<()> {
        let value = match place.get {
            Opcode::IGET_BOOLEAN => self.masked(1)?,
            Opcode::AGET_BYTE => {
                let source = self.read(Kind::Int)?;
                self.temporary(Kind::Int)
                    .inspect(|&byte| self.emit(Opcode::INT_TO_BYTE, &[byte, source], 0))?
            }
            _ => self.read(place.kind)?,
        };
        self.emit(
            Opcode(place.get.0 + GET_TO_PUT),
            &[&[value], &place.path[..]].concat(),
            place.field,
        );
        Some(())
    }

    fn access(&mut self, place: &Place) -> Option<()> {
        if self.random.percent(60) {
            self.load(place).map(drop)
        } else {
            self.store(place)
        }
    }

    pub(super) fn memory_access(&mut self) -> Option<()> {
        let place = self.place()?;
        self.access(&place)
    }

    /// A load after an access to the same place, with something between that may or may not change it.
    pub(super) fn repeated_load(&mut self) -> Option<()> {
        let place = self.place()?;
        self.access(&place)?;
        match self.random.below(12) {
            0 | 1 => self.alias(&place).and_then(|alias| self.store(&alias))?,
            2 => self.perhaps(|this| this.alias(&place).and_then(|alias| this.store(&alias)))?,
            3 => self.memory_access()?,
            4 => self.call(Opcode::INVOKE_STATIC, "LWorld;->disturb()V")?,
            5 => self.access(&self.static_place(("LLazy#;->value", Kind::Int, 0)))?,
            6 => {
                let unused = self.temporary(Kind::Object)?;
                self.emit(
                    Opcode::NEW_INSTANCE,
                    &[unused],
                    self.ids.ty(&format!("LLazy{};", self.case)),
                );
            }
            7 => self.read(Kind::Ints).map(|array| self.fill(array))?,
            8 | 9 => self.perhaps_statement(),
            _ => {}
        }
        self.load(&place).map(|var| self.observe(var))
    }

    fn fill(&mut self, array: Var) {
        let width = match array.kind {
            Kind::Ints => 4,
            Kind::Longs => 8,
            _ => 1,
        };
        let (first, count) = (self.random.below(2), if self.dares() { 9 } else { 3 });
        let data = Span::append(
            &mut self.body.array_data,
            (first..first + count * width).map(|byte| byte as u8),
        );
        self.emit_with_list(Opcode::FILL_ARRAY_DATA, &[array], width.into(), data);
    }

    pub(super) fn new_array(&mut self) -> Option<()> {
        let (kind, element, _) = self.random.pick(&ARRAYS);
        let ty = self.ids.ty(kind.descriptor());
        if matches!(kind, Kind::Ints | Kind::Objects) && self.random.percent(40) {
            let elements: Option<Vec<Var>> = (0..self.random.between(4, 8))
                .map(|_| self.read(element))
                .collect();
            self.emit_call(Opcode::FILLED_NEW_ARRAY, ty, &elements?)?;
            return self.take_result(kind).map(drop);
        }
        let size = self.masked(3)?;
        let least = if self.dares() { -2 } else { 4 };
        self.emit(Opcode::ADD_INT_LIT8, &[size, size], least);
        let array = self.compute(kind, Opcode::NEW_ARRAY, &[size], ty)?;
        if kind != Kind::Objects && self.random.percent(50) {
            self.fill(array);
        }
        if self.random.percent(50) {
            self.compute(Kind::Int, Opcode::ARRAY_LENGTH, &[array], 0)?;
        }
        Some(())
    }

    pub(super) fn array_length(&mut self) -> Option<()> {
        let (kind, ..) = self.random.pick(&ARRAYS);
        let array = self.read(kind)?;
        self.compute(Kind::Int, Opcode::ARRAY_LENGTH, &[array], 0)?;
        self.perhaps_statement();
        self.compute(Kind::Int, Opcode::ARRAY_LENGTH, &[array], 0)
            .map(drop)
    }

    /// The object may be copied, and live across other code, before its constructor runs.
    pub(super) fn new_object(&mut self) -> Option<()> {
        let (kind, from) = self.random.pick(&[
            (Kind::Cell, Kind::Int),
            (Kind::Derived, Kind::Int),
            (Kind::Text, Kind::Text),
        ]);
        let object = self.temporary(kind)?;
        self.emit(
            Opcode::NEW_INSTANCE,
            &[object],
            self.ids.ty(kind.descriptor()),
        );
        let receiver = if self.random.percent(40) {
            self.copy_of(object, kind)?
        } else {
            object
        };
        if self.random.percent(30) {
            self.perhaps(Self::arithmetic)?;
        }
        let argument = self.read(from)?;
        let constructor = self.ids.method(&format!(
            "{}-><init>({})V",
            kind.descriptor(),
            from.descriptor()
        ));
        self.emit_call(Opcode::INVOKE_DIRECT, constructor, &[receiver, argument])?;
        self.define(kind, |this, var| this.copy(var, object))
            .map(drop)
    }

    pub(super) fn copy_of(&mut self, source: Var, kind: Kind) -> Option<Var> {
        self.temporary(kind).inspect(|&var| self.copy(var, source))
    }

    /// Casts of one value: needless, repeated, to a wider type, or failing.
    pub(super) fn casts(&mut self) -> Option<()> {
        let from = self.random.pick(&[
            Kind::Cell,
            Kind::Derived,
            Kind::Shape,
            Kind::Text,
            Kind::Ints,
            Kind::Objects,
        ]);
        let mut source = if self.dares() {
            self.read(Kind::Object)
        } else {
            self.read(from)
        }?;
        if self.random.percent(40) {
            self.emit_call(
                Opcode::INVOKE_STATIC,
                self.ids
                    .method("LWorld;->same(Ljava/lang/Object;)Ljava/lang/Object;"),
                &[source],
            )?;
            source = self.temporary(Kind::Object)?;
            self.emit(Opcode::MOVE_RESULT_OBJECT, &[source], 0);
        }
        for _ in 0..self.random.between(1, 3) {
            let kind = match from {
                _ if self.dares() => {
                    self.random
                        .pick(&[Kind::Derived, Kind::Shape, Kind::Text, Kind::Objects])
                }
                Kind::Cell | Kind::Derived | Kind::Shape => {
                    self.random
                        .pick(&[from, Kind::Cell, Kind::Shape, Kind::Object])
                }
                _ => self.random.pick(&[from, from, Kind::Object]),
            };
            let cast = self.copy_of(source, kind)?;
            self.emit(Opcode::CHECK_CAST, &[cast], self.ids.ty(kind.descriptor()));
            self.publish(cast, Access::Write);
            if kind == Kind::Cell {
                self.compute(
                    Kind::Int,
                    Opcode::IGET,
                    &[cast],
                    self.ids.field("LCell;->number"),
                )?;
            }
            source = self.random.pick(&[source, cast]);
        }
        Some(())
    }

    /// `instance-of` and a branch. The arm uses the value with a cast, or relies on the verifier's narrowing.
    pub(super) fn type_test(&mut self) -> Option<()> {
        let kind = self
            .random
            .pick(&[Kind::Cell, Kind::Derived, Kind::Text, Kind::Shape]);
        let (value, answer) = (self.temporary(Kind::Object)?, self.temporary(Kind::Int)?);
        let is_opaque = self.random.percent(60);
        if is_opaque {
            self.emit(
                Opcode::SGET_OBJECT,
                &[value],
                self.ids.field("LWorld;->any"),
            );
        } else {
            // Without the `nop` the verifier would give the source the tested type too, even if it is a typed null.
            let source = self.read(Kind::Object)?;
            self.copy(value, source);
            self.emit(Opcode::NOP, &[], 0);
        }
        let (ty, end) = (self.ids.ty(kind.descriptor()), self.label());
        self.emit(Opcode::INSTANCE_OF, &[answer, value], ty);
        self.emit(Opcode::IF_EQZ, &[answer], end.into());
        self.scope(|this| {
            let narrows =
                is_opaque && kind != Kind::Shape && answer.register < 16 && value.register < 16;
            let typed = this.copy_of(value, kind)?;
            if !narrows || this.random.percent(50) {
                this.emit(Opcode::CHECK_CAST, &[typed], ty);
            }
            let (op, method) = match kind {
                Kind::Text => (Opcode::INVOKE_VIRTUAL, "Ljava/lang/String;->length()I"),
                Kind::Shape => (Opcode::INVOKE_INTERFACE, "LShape;->area()I"),
                _ => (Opcode::INVOKE_VIRTUAL, "LCell;->kind()I"),
            };
            this.emit_call(op, this.ids.method(method), &[typed])?;
            this.take_result(Kind::Int)?;
            this.publish(typed, Access::Write);
            this.perhaps_statement();
            Some(())
        })?;
        self.bind(end);
        if self.random.percent(30) {
            self.emit(Opcode::INSTANCE_OF, &[answer, value], ty);
            self.observe(answer);
        }
        Some(())
    }
}
