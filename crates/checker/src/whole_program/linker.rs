//! The runtime's rules of linking: where a call leads, and whether that body does the same in the caller's place.

use super::callee::{Callee, Held, Symbol};
use super::platform;
use super::world::World;
use dexalloc_dex::access::{ABSTRACT, FINAL, PRIVATE, PROTECTED, PUBLIC, STATIC};
use dexalloc_dex::{Body, Opcode};
use dexalloc_linking::{
    ClassTable, Method, Origin, ResolvedField, ResolvedMethod, Symbols, TypeId, Unused,
};
use hashbrown::HashMap;

/// A method with more overrides is only taken for the target if the receiver's class is exact.
const MAX_OVERRIDERS: usize = 64;

/// An invoke instruction of any form.
#[derive(Debug, Clone, Copy)]
pub struct Call {
    pub op: Opcode,
    pub index: u32,
    pub reads_result: bool,
    /// As by [`Call::tests_types`].
    pub caller_tests_types: bool,
}

impl Call {
    /// Whether a body has an `instance-of`. What the verifier makes of one depends on the very type of its operand: it
    /// takes a null for the tested class, and does not narrow to a class that is unrelated.
    pub fn tests_types(body: &Body) -> bool {
        body.insns.iter().any(|insn| insn.op == Opcode::INSTANCE_OF)
    }
}

/// What is known of the class of a receiver that is not null.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Receiver {
    Exact(TypeId),
    /// The verifier takes it for this type.
    Declared(TypeId),
    Unknown,
}

/// On what terms a body may stand in for a call.
#[derive(Debug, Clone, Copy)]
pub struct Permit<'a> {
    /// Copies and constants, at most one operation, and a return.
    pub body: &'a Body,
    /// What the caller's DEX file calls the id of the operation, if that has one.
    pub index: Option<u32>,
    /// Whether the receiver must be shown not to be null.
    pub needs_object: bool,
    /// The index of a private field that needs package access.
    pub widened: Option<u32>,
}

/// The [`World`] as the code of one DEX file sees it.
pub struct Linker<'a> {
    world: &'a World,
    symbols: &'a Symbols<'a>,
    classes: &'a ClassTable,
    /// By method index, the declaration that it leads to, if that or an override of it may be inlined.
    declarations: Vec<Option<ResolvedMethod>>,
    fields: HashMap<(TypeId, ResolvedField), u32>,
    types: HashMap<TypeId, u32>,
}

impl<'a> Linker<'a> {
    pub fn new(world: &'a World, symbols: &'a Symbols<'a>) -> Self {
        let classes = symbols.classes;
        let declarations = symbols.methods.iter().map(|id| {
            let (class, signature) = (classes.class(id.class)?, symbols.signature_of(id));
            let is_virtual_name = || world.virtual_names.contains(signature.name);
            let from_interfaces = || {
                let interfaces = classes.supertypes(id.class)?;
                let found = interfaces
                    .iter()
                    .find_map(|&interface| classes.declared_method(interface, signature));
                found.filter(|found| found.access & (STATIC | PRIVATE) == 0)
            };
            let found = classes.inherited_method(id.class, signature);
            let found = found
                .or_else(|| (class.is_interface() && is_virtual_name()).then(from_interfaces)?)?;
            (world.callees.contains_key(&found) || is_virtual_name()).then_some(found)
        });
        let fields = symbols.fields.iter().zip(0..);
        let fields = fields
            .filter_map(|(field, index)| Some(((field.class, field.resolved?), index)))
            .collect();
        let types = symbols.types.iter().copied().zip(0..).collect();
        Linker {
            world,
            symbols,
            classes,
            declarations: declarations.collect(),
            fields,
            types,
        }
    }

    /// What is proved to make no difference in a call from `caller` to the method with this index.
    pub fn unused(&self, caller: &Method<'_>, index: u32) -> Unused {
        let class = caller.id().class;
        let is_own = self
            .symbols
            .methods
            .get(index as usize)
            .is_some_and(|id| id.class == class);
        is_own
            .then(|| self.world.unused.get(&(class, index)))
            .flatten()
            .copied()
            .unwrap_or_default()
    }

    /// The early test: whether any receiver could make this instruction a call of a body that may be inlined.
    #[inline]
    pub fn may_inline(&self, op: Opcode, index: u32) -> bool {
        op.is_invoke() && self.declaration(op, index).is_some()
    }

    /// The method that the call names, if the instruction is of the right kind for it.
    fn declaration(&self, op: Opcode, index: u32) -> Option<ResolvedMethod> {
        let found = (*self.declarations.get(index as usize)?)?;
        let named = self.symbols.methods[index as usize].class;
        let is_interface = self.classes.class(named)?.is_interface();
        let suits = match op.without_range() {
            Opcode::INVOKE_STATIC => found.access & STATIC != 0 && !is_interface,
            Opcode::INVOKE_DIRECT => found.access & (STATIC | PRIVATE) == PRIVATE && !is_interface,
            Opcode::INVOKE_VIRTUAL => found.access & (STATIC | PRIVATE) == 0 && !is_interface,
            Opcode::INVOKE_INTERFACE => found.access & (STATIC | PRIVATE) == 0 && is_interface,
            _ => false,
        };
        suits.then_some(found)
    }

    /// The one method that the call runs on any such receiver.
    pub fn target(&self, call: Call, receiver: Receiver) -> Option<ResolvedMethod> {
        let (classes, declaration) = (self.classes, self.declaration(call.op, call.index)?);
        if declaration.access & (STATIC | PRIVATE | FINAL) != 0 {
            return Some(declaration);
        }
        let id = &self.symbols.methods[call.index as usize];
        // The verifier holds a value to a declared class, but not to an interface.
        let is_class = |ty| classes.class(ty).is_some_and(|class| !class.is_interface());
        let (class, is_exact) = match receiver {
            Receiver::Exact(ty) if is_class(ty) && classes.is_subtype(ty, id.class) => (ty, true),
            Receiver::Declared(ty) if is_class(ty) && classes.is_subtype(ty, id.class) => {
                (ty, false)
            }
            _ if is_class(id.class) => (declaration.owner, false),
            _ => return None,
        };
        let found = classes.inherited_method(class, self.symbols.signature_of(id))?;
        let overrides = match found.access & (STATIC | PRIVATE | ABSTRACT) {
            0 if !is_class(id.class) => found.access & PUBLIC != 0,
            0 => {
                declaration.access & (PUBLIC | PROTECTED) != 0
                    || self.share_package(found.owner, declaration.owner)
            }
            _ => false,
        };
        (overrides && (is_exact || !self.may_be_overridden(found, class))).then_some(found)
    }

    fn may_be_overridden(&self, method: ResolvedMethod, below: TypeId) -> bool {
        let overriders = self
            .world
            .overriders
            .get(&method)
            .map_or(&[][..], Vec::as_slice);
        self.world.open.contains(&below)
            || self.world.open.contains(&TypeId::OBJECT)
            || overriders.len() > MAX_OVERRIDERS
            || overriders
                .iter()
                .any(|&class| self.classes.superclasses(class).any(|ty| ty == below))
    }

    /// Whether the body of `target`, which the call runs, links, initialises and verifies the same in `caller`.
    pub fn permit(
        &self,
        caller: &Method<'_>,
        call: Call,
        target: ResolvedMethod,
    ) -> Option<Permit<'a>> {
        let (callee, declaration) = (
            self.world.callees.get(&target)?,
            self.declaration(call.op, call.index)?,
        );
        let (from, id) = (
            caller.id().class,
            &self.symbols.methods[call.index as usize],
        );
        let is_static = target.access & STATIC != 0;
        let is_at_hand = |class| self.is_at_hand(class, [from, id.class]);
        let declared = self.symbols.signature_of(id).return_type;
        let is_sound = self.reaches_class(from, id.class)
            && self.reaches_member(from, declaration.owner, declaration.access)
            && (!is_static || self.initialises_alike(caller, id.class, target.owner, callee))
            && (!call.reads_result
                || self.keeps_type(call, callee.returned, target.owner, declared, is_at_hand));
        if !is_sound {
            return None;
        }
        let mut widened = None;
        let index = match callee.symbol {
            Symbol::None => None,
            Symbol::String(ref text) => {
                Some(self.symbols.strings.binary_search(&&text[..]).ok()? as u32)
            }
            Symbol::Class(class) => {
                let both_reach =
                    self.reaches_class(from, class) && self.reaches_class(target.owner, class);
                Some(
                    *self
                        .types
                        .get(&class)
                        .filter(|_| both_reach && is_at_hand(class) && self.resolves(class))?,
                )
            }
            Symbol::Field(named, field) => {
                let is_legal = self.reaches_class(target.owner, named)
                    && self.reaches_class(from, named)
                    && is_at_hand(named)
                    && self.is_app_class(field.owner)
                    && (field.access & PUBLIC != 0 || self.resolves(from))
                    && ((named == id.class && callee.operation.writes_first())
                        || self.resolves(named))
                    && self.reaches_member(target.owner, field.owner, field.access)
                    && (field.access & STATIC != 0) == (callee.operation >= Opcode::SGET)
                    && (field.access & FINAL == 0 || callee.operation.writes_first());
                if !self.reaches_member(from, field.owner, field.access) {
                    widened = Some(
                        *self
                            .fields
                            .get(&(field.owner, field))
                            .filter(|_| self.may_widen(from, field))?,
                    );
                }
                Some(*self.fields.get(&(named, field)).filter(|_| is_legal)?)
            }
        };
        Some(Permit {
            body: &callee.body,
            index,
            needs_object: !is_static && !callee.checks_this,
            widened,
        })
    }

    /// Whether `class` is in the DEX file of one of `known`, and so can be loaded when they are. A further file may be
    /// installed only after the caller is verified, and a method often exists to keep a new platform class out of it.
    fn is_at_hand(&self, class: TypeId, known: [TypeId; 2]) -> bool {
        let origin = |ty| self.classes.class(ty).map(|class| class.origin);
        self.is_app_class(class) && known.map(origin).contains(&origin(class))
    }

    /// The verifier cannot judge an access from or to a class that it cannot load, and marks the caller for that.
    fn resolves(&self, class: TypeId) -> bool {
        !self.world.doubtful.contains(&class)
    }

    /// Another DEX file may have another class loader, and with it packages of its own.
    fn share_package(&self, a: TypeId, b: TypeId) -> bool {
        let place = |ty| {
            let origin = self
                .classes
                .class(ty)
                .map(|class| class.origin)
                .filter(|&origin| origin != Origin::Library)?;
            Some((
                origin,
                self.classes
                    .descriptor(ty)
                    .rsplitn(2, |&byte| byte == b'/')
                    .nth(1),
            ))
        };
        place(a).is_some_and(|own| Some(own) == place(b))
    }

    fn reaches_class(&self, from: TypeId, class: TypeId) -> bool {
        self.classes
            .class(class)
            .is_some_and(|class| class.access & PUBLIC != 0)
            || self.share_package(from, class)
    }

    fn reaches_member(&self, from: TypeId, owner: TypeId, access: u32) -> bool {
        match access & (PUBLIC | PRIVATE | PROTECTED) {
            PUBLIC => true,
            PRIVATE => from == owner,
            PROTECTED if access & STATIC != 0 && self.classes.is_subtype(from, owner) => true,
            0 | PROTECTED => self.share_package(from, owner),
            _ => false,
        }
    }

    fn may_widen(&self, from: TypeId, field: ResolvedField) -> bool {
        field.access & (PUBLIC | PRIVATE | PROTECTED) == PRIVATE
            && self.share_package(from, field.owner)
            && !self.world.guarded.contains(&field)
            && !self.serialisation_sees_flags(field)
    }

    /// Unless a serialisable class states its version, that is a hash which covers the flags of its fields.
    fn serialisation_sees_flags(&self, field: ResolvedField) -> bool {
        let classes = self.classes;
        let Some((class, supertypes)) = classes
            .class(field.owner)
            .zip(classes.supertypes(field.owner))
        else {
            return true;
        };
        let states_version = classes
            .resolve_field(field.owner, b"serialVersionUID", TypeId::LONG)
            .is_some_and(|version| {
                version.owner == field.owner && version.access & (STATIC | FINAL) == STATIC | FINAL
            });
        let may_be_serialisable = |&ty: &TypeId| {
            let is_interface = classes.superclasses(field.owner).all(|class| class != ty);
            let is_plain = || {
                classes.is_platform(ty)
                    && platform::is_never_serialisable(classes.descriptor(ty), is_interface)
            };
            ty == TypeId::SERIALIZABLE || (classes.class(ty).is_none() && !is_plain())
        };
        classes.text(class.fields[field.position as usize].name) == b"serialPersistentFields"
            || (!states_version && supertypes.iter().any(may_be_serialisable))
    }

    /// A static call loads the class that it names and initialises the owner of the method.
    ///
    /// That an instance of the owner exists is not enough: it may have escaped from an initialiser that failed, or that
    /// still runs on another thread.
    fn initialises_alike(
        &self,
        caller: &Method<'_>,
        named: TypeId,
        owner: TypeId,
        callee: &Callee,
    ) -> bool {
        let (classes, from) = (self.classes, caller.id().class);
        let (loaded, initialised) = match callee.symbol {
            Symbol::Field(class, field) => (
                Some(class),
                (field.access & STATIC != 0).then_some(field.owner),
            ),
            _ => (None, None),
        };
        let is_there =
            |ty| ty == TypeId::OBJECT || ty == TypeId::SERIALIZABLE || self.is_app_class(ty);
        let loads = [Some(from), loaded]
            .into_iter()
            .flatten()
            .any(|class| classes.is_subtype(class, named))
            || classes
                .supertypes(named)
                .is_some_and(|supertypes| supertypes.into_iter().all(is_there));
        let is_quiet = |ty| {
            classes.is_platform(ty) || (self.is_app_class(ty) && !self.world.noisy.contains(&ty))
        };
        loads
            && ((from == owner && caller.is_static())
                || initialised == Some(owner)
                || classes
                    .supertypes(owner)
                    .is_some_and(|supertypes| supertypes.into_iter().all(is_quiet)))
    }

    fn is_app_class(&self, ty: TypeId) -> bool {
        self.classes
            .class(ty)
            .is_some_and(|class| class.origin != Origin::Library)
    }

    /// Whether the returned value verifies wherever one of the declared type does.
    fn keeps_type(
        &self,
        call: Call,
        returned: Held,
        owner: TypeId,
        declared: TypeId,
        is_at_hand: impl Fn(TypeId) -> bool,
    ) -> bool {
        let classes = self.classes;
        if declared.is_reference() && call.caller_tests_types && returned != Held::Typed(declared) {
            return false;
        }
        let is_below = |ty| {
            let is_loadable = || {
                classes
                    .superclasses(ty)
                    .all(|ty| ty == TypeId::OBJECT || is_at_hand(ty))
                    && self.resolves(ty)
            };
            ty == declared
                || (classes.is_subtype(ty, declared) && (ty == TypeId::STRING || is_loadable()))
        };
        // The verifier now sees the argument's own class. From API 30 it refuses to return one that it cannot load.
        let passes_on = |ty| {
            let is_known = || self.is_app_class(ty) && !self.world.above_doubtful.contains(&ty);
            is_below(ty) && (declared <= TypeId::STRING || is_known())
        };
        match (returned, declared) {
            (Held::Constant(value), TypeId::BOOLEAN) => (0..=1).contains(&value),
            (Held::Constant(value), TypeId::BYTE) => i8::try_from(value).is_ok(),
            (Held::Constant(value), TypeId::SHORT) => i16::try_from(value).is_ok(),
            (Held::Constant(value), TypeId::CHAR) => u16::try_from(value).is_ok(),
            // Old verifiers mistake the elements of a null array.
            (Held::Constant(_) | Held::Argument(_), _) if classes.component(declared).is_some() => {
                false
            }
            (Held::Constant(_), _) => true,
            (Held::This, _) => passes_on(owner),
            (Held::Typed(ty) | Held::Argument(ty), TypeId::INT) => ty.kind() == declared.kind(),
            (Held::Argument(ty), _) => passes_on(ty),
            (Held::Typed(ty), _) => is_below(ty),
        }
    }
}
