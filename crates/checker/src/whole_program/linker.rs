//! Judges whether the body of a callee does the same in the place of a call to it.
//!
//! The compiler chooses by rules of its own, and names only the call and its *target*. A *permit* says that the call
//! runs that target, and that the target's body links, initialises classes and verifies in the caller as it did in
//! its own class, on every device.

use super::callee::{Callee, Held, Symbol};
use super::world::World;
use dexalloc_dex::access::{FINAL, PRIVATE, PROTECTED, PUBLIC, STATIC};
use dexalloc_dex::{Body, Opcode};
use dexalloc_linking::{
    ClassTable, Method, Receiver, ResolvedField, ResolvedMethod, SureClasses, Symbols, TypeId,
    Unused,
};
use hashbrown::HashMap;

/// An invoke instruction of any form.
#[derive(Debug, Clone, Copy)]
pub(super) struct Call {
    pub(super) op: Opcode,
    pub(super) index: u32,
    pub(super) reads_result: bool,
    /// As by [`Call::tests_types`].
    pub(super) caller_tests_types: bool,
}

impl Call {
    /// Whether a body has an `instance-of`. What the verifier makes of one depends on the very type of its operand: it
    /// takes a null for the tested class, and does not narrow to a class that is unrelated.
    pub(super) fn tests_types(body: &Body) -> bool {
        body.insns.iter().any(|insn| insn.op == Opcode::INSTANCE_OF)
    }
}

/// On what terms a body may stand in for a call.
#[derive(Debug, Clone, Copy)]
pub(super) struct Permit<'a> {
    /// Copies and constants, at most one operation, and a return.
    pub(super) body: &'a Body,
    /// What the caller's DEX file calls the id of the operation, if that has one.
    pub(super) index: Option<u32>,
    /// Whether the receiver must be shown not to be null.
    pub(super) needs_object: bool,
    /// The index of a private field that needs package access.
    pub(super) widened: Option<u32>,
}

/// The [`World`] as the code of one DEX file sees it.
pub struct Linker<'a> {
    world: &'a World,
    symbols: &'a Symbols<'a>,
    classes: &'a ClassTable,
    min_sdk: u32,
    fields: HashMap<(TypeId, ResolvedField), u32>,
    types: HashMap<TypeId, u32>,
}

impl<'a> Linker<'a> {
    pub fn new(world: &'a World, symbols: &'a Symbols<'a>, min_sdk: u32) -> Self {
        let classes = symbols.classes;
        let fields = symbols.fields.iter().zip(0..);
        let fields = fields
            .filter_map(|(field, index)| Some(((field.class, field.resolved?), index)))
            .collect();
        let types = symbols.types.iter().copied().zip(0..).collect();
        Linker {
            world,
            symbols,
            classes,
            min_sdk,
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

    /// The method that the call names, if the instruction is of the right kind for it.
    fn declaration(&self, call: Call) -> Option<ResolvedMethod> {
        let id = self.symbols.methods.get(call.index as usize)?;
        let found = self.symbols.declaration(id)?;
        self.symbols.suits_call(call.op, id, found).then_some(found)
    }

    /// The one method that the call runs on any such receiver.
    pub(super) fn target(&self, call: Call, receiver: Receiver) -> Option<ResolvedMethod> {
        let declaration = self.declaration(call)?;
        let id = &self.symbols.methods[call.index as usize];
        (self.world.subclasses).target(self.symbols, id, declaration, receiver)
    }

    /// Whether the body of `target`, which the call runs, links, initialises and verifies the same in `caller`.
    pub(super) fn permit(
        &self,
        caller: &Method<'_>,
        call: Call,
        target: ResolvedMethod,
    ) -> Option<Permit<'a>> {
        let (callee, declaration) = (self.world.callees.get(&target)?, self.declaration(call)?);
        let (classes, sure) = (self.classes, SureClasses::new(caller, self.min_sdk));
        let (from, id) = (
            caller.id().class,
            &self.symbols.methods[call.index as usize],
        );
        let is_static = target.access & STATIC != 0;
        let loads = |class| self.is_at_hand(class, [from, id.class]) && !sure.may_lack(class);
        let signature = self.symbols.signature_of(id);
        let mut arguments = signature
            .parameters
            .iter()
            .copied()
            .chain((!is_static).then_some(target.owner));
        let may_keep_alive = callee.operation == Opcode::NOP
            && !call.reads_result
            && arguments.any(|ty| self.world.subclasses.lifetime_may_matter(classes, ty));
        let is_sound = classes.may_access_class(from, id.class)
            && !sure.may_lack(id.class)
            && classes.may_access_member(from, declaration.owner, declaration.access)
            && !may_keep_alive
            && (!is_static || self.initialises_alike(caller, target.owner, callee))
            && (!call.reads_result
                || self.keeps_type(
                    call,
                    callee.returned,
                    target.owner,
                    signature.return_type,
                    loads,
                ));
        if !is_sound {
            return None;
        }
        let both_may_name = |class| {
            loads(class)
                && classes.may_access_class(from, class)
                && classes.may_access_class(target.owner, class)
        };
        let mut widened = None;
        let index = match callee.symbol {
            Symbol::None => None,
            Symbol::String(ref text) => {
                Some(self.symbols.strings.binary_search(&&text[..]).ok()? as u32)
            }
            Symbol::Class(class) => Some(*self.types.get(&class).filter(|_| both_may_name(class))?),
            Symbol::Field(named, field) => {
                let is_legal = both_may_name(named)
                    && (field.access & PUBLIC != 0 || sure.contains(from))
                    && classes.app_class(field.owner).is_some()
                    && classes.may_access_member(target.owner, field.owner, field.access)
                    && (field.access & STATIC != 0) == (callee.operation >= Opcode::SGET)
                    && (field.access & FINAL == 0 || callee.operation.writes_first());
                if !classes.may_access_member(from, field.owner, field.access) {
                    let index = self.fields.get(&(field.owner, field));
                    widened = Some(*index.filter(|_| self.may_widen(from, field))?);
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
        known
            .iter()
            .any(|&other| self.classes.share_file(class, other))
    }

    fn may_widen(&self, from: TypeId, field: ResolvedField) -> bool {
        field.access & (PUBLIC | PRIVATE | PROTECTED) == PRIVATE
            && self.classes.share_package(from, field.owner)
            && !self.world.guarded.contains(&field)
            && !self.classes.serialisation_sees_flags(field)
    }

    /// A static call initialises the owner of the method, so the body must do that too, or nobody must be able to tell.
    ///
    /// That an instance of the owner exists is not enough: it may have escaped from an initialiser that failed, or that
    /// still runs on another thread.
    fn initialises_alike(&self, caller: &Method<'_>, owner: TypeId, callee: &Callee) -> bool {
        let classes = self.classes;
        let initialises_owner = matches!(callee.symbol,
            Symbol::Field(_, field) if field.access & STATIC != 0 && field.owner == owner);
        let is_quiet = |ty| {
            classes.is_platform(ty)
                || (classes.app_class(ty).is_some() && !self.world.noisy.contains(&ty))
        };
        (caller.id().class == owner && caller.is_static())
            || initialises_owner
            || classes
                .supertypes(owner)
                .is_some_and(|supertypes| supertypes.into_iter().all(is_quiet))
    }

    /// Whether the returned value verifies wherever one of the declared type does.
    fn keeps_type(
        &self,
        call: Call,
        returned: Held,
        owner: TypeId,
        declared: TypeId,
        loads: impl Fn(TypeId) -> bool,
    ) -> bool {
        let classes = self.classes;
        if declared.is_reference() && call.caller_tests_types && returned != Held::Typed(declared) {
            return false;
        }
        let is_below = |ty| {
            ty == declared
                || (classes.is_always_subtype(ty, declared) && (ty == TypeId::STRING || loads(ty)))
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
            (Held::This, _) => is_below(owner),
            (Held::Typed(ty) | Held::Argument(ty), TypeId::INT) => ty.kind() == declared.kind(),
            (Held::Argument(ty) | Held::Typed(ty), _) => is_below(ty),
        }
    }
}
