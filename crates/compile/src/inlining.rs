//! Decides which calls may be replaced by their callee's body.
//!
//! The checker judges each choice again by rules of its own, so a fault here costs a method its savings and no more.

use crate::small_bodies::{Operation, Origin, SmallBodies, SmallBody};
use crate::{Source, Survey};
use dexalloc_checker::whole_program::Linker;
use dexalloc_dex::{Opcode, access};
use dexalloc_ir::{Inst, Value};
use dexalloc_linking::{
    ClassTable, Method, Receiver, ResolvedField, ResolvedMethod, Subclasses, SureClasses, Symbols,
    TypeId, Unused,
};
use dexalloc_passes::{Callees, Inlinee};
use dexalloc_typeflow::Type;
use std::collections::HashMap;

/// The whole program as the code of one DEX file sees it.
pub struct Links<'a> {
    /// The checker's view, which the compiler asks only for what is proved to be unused.
    pub judge: Linker<'a>,
    small: &'a SmallBodies,
    subclasses: &'a Subclasses,
    symbols: &'a Symbols<'a>,
    min_sdk: u32,
    /// By method index, the declaration that it leads to, if that or an override of it may be small.
    declarations: Vec<Option<ResolvedMethod>>,
    field_indices: HashMap<(TypeId, ResolvedField), u32>,
    type_indices: HashMap<TypeId, u32>,
}

impl<'a> Links<'a> {
    pub fn new(survey: &'a Survey, symbols: &'a Symbols<'a>, min_sdk: u32) -> Self {
        let small = &survey.small;
        let declarations = symbols.methods.iter().map(|id| {
            let is_virtual_name = || small.virtual_names.contains(symbols.signature_of(id).name);
            symbols
                .declaration(id)
                .filter(|found| small.bodies.contains_key(found) || is_virtual_name())
        });
        let fields = (0..).zip(&symbols.fields);
        Links {
            judge: Linker::new(&survey.world, symbols, min_sdk),
            small,
            subclasses: survey.world.subclasses(),
            symbols,
            min_sdk,
            declarations: declarations.collect(),
            field_indices: fields
                .filter_map(|(index, id)| Some(((id.class, id.resolved?), index)))
                .collect(),
            type_indices: symbols.types.iter().copied().zip(0..).collect(),
        }
    }

    /// What makes no difference in a call from `caller` to the method with this index.
    pub fn unused(&self, caller: &Method<'_>, index: u32) -> Unused {
        self.judge.unused(caller, index)
    }

    /// The declaration that a call leads to, if any receiver could make it a call of a small body.
    pub(crate) fn declaration(&self, op: Opcode, index: u32) -> Option<ResolvedMethod> {
        let found = (*self
            .declarations
            .get(index as usize)
            .filter(|_| op.is_invoke())?)?;
        self.symbols
            .suits_call(op, &self.symbols.methods[index as usize], found)
            .then_some(found)
    }
}

/// The program as one method sees it.
pub struct Surroundings<'a> {
    links: &'a Links<'a>,
    classes: &'a ClassTable,
    caller: Method<'a>,
    sure: SureClasses<'a>,
    /// What the verifier makes of an `instance-of` depends on the very type of its operand.
    tests_types: bool,
}

impl<'a> Surroundings<'a> {
    pub fn new(links: &'a Links<'a>, source: Source<'a>) -> Self {
        Surroundings {
            links,
            classes: links.symbols.classes,
            caller: source.method,
            sure: SureClasses::new(&source.method, links.min_sdk),
            tests_types: source
                .body
                .insns
                .iter()
                .any(|insn| insn.op == Opcode::INSTANCE_OF),
        }
    }

    /// The one method that the call runs on every receiver of this type.
    pub fn target(&self, call: &Inst, receiver: Type) -> Option<ResolvedMethod> {
        let receiver = match receiver {
            Type::Exact(class) => Receiver::Exact(class),
            Type::Declared(class) => Receiver::Declared(class),
            Type::Unreached | Type::Null | Type::Unknown => Receiver::Unknown,
        };
        let Links {
            symbols,
            subclasses,
            ..
        } = self.links;
        let declaration = self.links.declaration(call.op, call.index())?;
        subclasses.target(
            symbols,
            &symbols.methods[call.index() as usize],
            declaration,
            receiver,
        )
    }

    fn own_class(&self) -> TypeId {
        self.caller.id().class
    }

    /// Whether the caller may name `class` where it has named `called`. A third DEX file may be installed later.
    fn can_count_on(&self, class: TypeId, called: TypeId) -> bool {
        !self.sure.may_lack(class)
            && (self.classes.share_file(class, called)
                || self.classes.share_file(class, self.own_class()))
    }

    /// Whether a static call may go though it initialises `owner`.
    fn initialisation_can_wait(&self, owner: TypeId, operation: &Operation) -> bool {
        if let Operation::Field { field, .. } = operation
            && field.owner == owner
            && field.access & access::STATIC != 0
        {
            return true;
        }
        let is_loud = |&ty: &TypeId| match self.classes.app_class(ty) {
            Some(_) => self.links.small.loud_classes.contains(&ty),
            None => !self.classes.is_platform(ty),
        };
        (self.caller.is_static() && self.own_class() == owner)
            || self
                .classes
                .supertypes(owner)
                .is_some_and(|above| !above.iter().any(is_loud))
    }

    /// Whether the caller's code still verifies with the callee's own value in the place of a `declared` one.
    fn result_fits(&self, result: Origin, owner: TypeId, declared: TypeId, called: TypeId) -> bool {
        let actual = match result {
            Origin::This => owner,
            Origin::Parameter(ty) | Origin::Loaded(ty) => ty,
            Origin::Computed => {
                return matches!(
                    declared,
                    TypeId::INT | TypeId::LONG | TypeId::FLOAT | TypeId::DOUBLE
                );
            }
            Origin::Constant(value) => {
                return match declared {
                    TypeId::BOOLEAN => value == 0 || value == 1,
                    TypeId::BYTE => value == i64::from(value as i8),
                    TypeId::SHORT => value == i64::from(value as i16),
                    TypeId::CHAR => value == i64::from(value as u16),
                    ty => !ty.is_reference() || self.may_vary(ty),
                };
            }
        };
        if !declared.is_reference() {
            return actual == declared
                || (declared == TypeId::INT && actual.kind() == declared.kind());
        }
        let narrows = || {
            self.classes.is_always_subtype(actual, declared)
                && (actual == TypeId::STRING || self.can_count_on(actual, called))
        };
        result == Origin::Loaded(declared)
            || (self.may_vary(declared) && (actual == declared || narrows()))
    }

    /// Whether a value of this type may turn out null or narrower. Old verifiers mistake the elements of a null array.
    fn may_vary(&self, declared: TypeId) -> bool {
        !self.tests_types && self.classes.component(declared).is_none()
    }

    /// The caller's index for what the operation names. The outer `None` means that the caller cannot use it.
    fn index_for(
        &self,
        operation: &Operation,
        owner: TypeId,
        called: TypeId,
    ) -> Option<Option<u32>> {
        let (classes, links, own) = (self.classes, self.links, self.own_class());
        let is_usable = |class| {
            self.can_count_on(class, called)
                && [own, owner]
                    .iter()
                    .all(|&user| classes.may_access_class(user, class))
        };
        let index = match *operation {
            Operation::None | Operation::Arithmetic => return Some(None),
            Operation::String(ref text) => {
                links.symbols.strings.binary_search(&&text[..]).ok()? as u32
            }
            Operation::Class(class) => *links
                .type_indices
                .get(&class)
                .filter(|_| is_usable(class))?,
            Operation::Field { named, field, .. } => {
                let can_open = || {
                    field.access & (access::PUBLIC | access::PROTECTED | access::PRIVATE)
                        == access::PRIVATE
                        && classes.share_package(own, field.owner)
                        && links.field_indices.contains_key(&(field.owner, field))
                        && !links.small.contested_fields.contains(&field)
                        && !classes.serialisation_sees_flags(field)
                };
                let may_access = |user| classes.may_access_member(user, field.owner, field.access);
                // The verifier cannot judge any but a public access from a class that does not load, and marks the caller.
                let is_open = (field.access & access::PUBLIC != 0 || self.sure.contains(own))
                    && classes.app_class(field.owner).is_some()
                    && may_access(owner)
                    && (may_access(own) || can_open());
                *links
                    .field_indices
                    .get(&(named, field))
                    .filter(|_| is_open && is_usable(named))?
            }
        };
        Some(Some(index))
    }
}

impl Callees for Surroundings<'_> {
    fn may_inline(&self, call: &Inst) -> bool {
        self.links.declaration(call.op, call.index()).is_some()
    }

    fn choose(&self, call: &Inst, receiver: Type) -> Option<Inlinee<'_>> {
        let (classes, links, own) = (self.classes, self.links, self.own_class());
        let declaration = links.declaration(call.op, call.index())?;
        let method = self.target(call, receiver)?;
        let SmallBody {
            body,
            operation,
            result,
        } = links.small.bodies.get(&method)?;
        let id = &links.symbols.methods[call.index() as usize];
        let signature = links.symbols.signature_of(id);
        let is_static = method.access & access::STATIC != 0;
        let result = result.filter(|_| call.result != Value::NONE);

        let call_links = !self.sure.may_lack(id.class)
            && classes.may_access_class(own, id.class)
            && classes.may_access_member(own, declaration.owner, declaration.access);
        // A call that does nothing may be there to keep an object from its finaliser.
        let matters = |&ty: &TypeId| links.subclasses.lifetime_may_matter(classes, ty);
        let is_fence = matches!((operation, result), (Operation::None, None))
            && (signature.parameters.iter().any(matters) || (!is_static && matters(&method.owner)));
        let may_go = call_links
            && !is_fence
            && (!is_static || self.initialisation_can_wait(method.owner, operation))
            && result.is_none_or(|result| {
                self.result_fits(result, method.owner, signature.return_type, id.class)
            });
        Some(Inlinee {
            method,
            body,
            index: self
                .index_for(operation, method.owner, id.class)
                .filter(|_| may_go)?,
            needs_object: !is_static
                && !matches!(
                    operation,
                    Operation::Field {
                        is_of_this: true,
                        ..
                    }
                ),
        })
    }
}
