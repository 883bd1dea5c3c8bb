//! Decides which calls may be replaced by the field access of an accessor.
//!
//! A call first *resolves* to a declaration, by the class and signature that it names. For a virtual or interface call,
//! the class of the receiver then picks the *target* among that declaration and its overrides.
//!
//! The checker judges each choice again by rules of its own, so a fault here costs a method its savings and no more.
//!
//! Here, in the pass and in the weighing of its result, these concerns keep a call:
//!
//! | Concern | The call stays if |
//! |---|---|
//! | Linking | it would fail to link, or the accessor's class does not verify. |
//! | Locks | the accessor is synchronised. |
//! | Access | the caller may not make the access itself, or it stores to a final field. |
//! | Packages | a method with package access is declared again in another package; runtimes differ on which one runs. |
//! | DEX files | the caller's file has no id for the field, or the field's class lies in a third file, which a device may install later. |
//! | Old devices | a device may lack the receiver's class, or one that the verifier would have to load. |
//! | Verifiers | the result would get a narrower type in a method with `instance-of` or `filled-new-array`. |
//! | Lifetimes | nothing reads the result of a getter, since the load would overwrite a register. |

use crate::accessors::Accessor;
use crate::{Source, Survey};
use dexalloc_dex::Opcode;
use dexalloc_dex::access::{PRIVATE, PROTECTED, PUBLIC, STATIC};
use dexalloc_ir::Inst;
use dexalloc_linking::{
    ClassTable, Method, ResolvedField, ResolvedMethod, Signature, SureClasses, Symbols, TypeId,
};
use dexalloc_liveness::Ignored;
use dexalloc_passes::{Callees, Inlinee};
use dexalloc_typeflow::Type;
use std::collections::HashMap;

/// The whole program as the code of one DEX file sees it.
pub struct Links<'a> {
    pub survey: &'a Survey,
    symbols: &'a Symbols<'a>,
    min_sdk: u32,
    /// By method index, the declaration that it leads to, if that or an override of it may be an accessor.
    declarations: Vec<Option<ResolvedMethod>>,
    /// The index that names a field through the class that declares it.
    field_indices: HashMap<ResolvedField, u32>,
}

impl<'a> Links<'a> {
    pub fn new(survey: &'a Survey, symbols: &'a Symbols<'a>, min_sdk: u32) -> Self {
        let accessors = &survey.accessors;
        let declarations = symbols.methods.iter().map(|id| {
            let found = symbols.declaration(id)?;
            let may_be_accessor = accessors.by_method.contains_key(&found)
                || accessors.virtual_names.contains(symbols.name_of(id));
            may_be_accessor.then_some(found)
        });
        let fields = symbols.fields.iter().zip(0..).filter_map(|(id, index)| {
            let field = id.resolved?;
            (field.owner == id.class).then_some((field, index))
        });
        Links {
            survey,
            symbols,
            min_sdk,
            declarations: declarations.collect(),
            field_indices: fields.collect(),
        }
    }

    /// The arguments that make no difference in a call from `caller` with this opcode and method index.
    pub fn ignored(&self, caller: &Method<'_>, op: Opcode, index: u32) -> Ignored {
        let key = (caller.id().class, op.without_range(), index);
        self.survey.ignored.get(&key).copied().unwrap_or_default()
    }

    /// The declaration that a call leads to, if any receiver could make it the call of an accessor.
    pub(crate) fn declaration(&self, op: Opcode, index: u32) -> Option<ResolvedMethod> {
        if !op.is_invoke() {
            return None;
        }
        let found = (*self.declarations.get(index as usize)?)?;
        let id = &self.symbols.methods[index as usize];
        self.symbols.suits_call(op, id, found).then_some(found)
    }
}

/// The program as one method sees it.
pub struct CallerView<'a> {
    links: &'a Links<'a>,
    classes: &'a ClassTable,
    own_class: TypeId,
    sure: SureClasses<'a>,
    /// What verifiers make of an `instance-of` or a `filled-new-array` depends on the very class of its operand.
    needs_exact_types: bool,
}

impl<'a> CallerView<'a> {
    pub fn new(links: &'a Links<'a>, source: Source<'a>) -> Self {
        let mut ops = source.body.insns.iter().map(|insn| insn.op.without_range());
        CallerView {
            links,
            classes: links.symbols.classes,
            own_class: source.method.id().class,
            sure: SureClasses::new(&source.method, links.min_sdk),
            needs_exact_types: ops
                .any(|op| op == Opcode::INSTANCE_OF || op == Opcode::FILLED_NEW_ARRAY),
        }
    }

    /// The method that the call runs on every receiver of this type. Only the overrides of accessors are known, so the
    /// answer is exact only if it is an accessor.
    pub fn target(&self, call: &Inst, receiver: Type) -> Option<ResolvedMethod> {
        let (classes, links) = (self.classes, self.links);
        let declaration = links.declaration(call.op, call.index())?;
        if declaration.access & (STATIC | PRIVATE) != 0 {
            return Some(declaration);
        }
        let (id, class) = (
            &links.symbols.methods[call.index() as usize],
            receiver.id()?,
        );
        // The verifier holds a value to a declared class, but not to an interface.
        if classes.app_class(class)?.is_interface() || !classes.is_always_subtype(class, id.class) {
            return None;
        }
        let signature = links.symbols.signature_of(id);
        let found = classes.inherited_method(class, signature)?;
        let is_certain = found.access & (STATIC | PRIVATE) == 0
            && (call.op == Opcode::INVOKE_VIRTUAL || found.access & PUBLIC != 0)
            && (found == declaration || overrides_plainly(classes, found, signature))
            && !links.survey.accessors.may_be_overridden(found, class);
        is_certain.then_some(found)
    }

    /// Whether the caller may certainly use a member of `owner` with these flags, on any object.
    fn may_access_member(&self, owner: TypeId, access: u32) -> bool {
        if access & PRIVATE != 0 {
            owner == self.own_class
        } else {
            access & PUBLIC != 0 || self.classes.share_package(self.own_class, owner)
        }
    }

    /// Whether the caller may rely on `class` where it has named `called`. A third DEX file may be installed later.
    fn can_count_on(&self, class: TypeId, called: TypeId) -> bool {
        !self.sure.may_lack(class)
            && (self.classes.share_file(class, called)
                || self.classes.share_file(class, self.own_class))
    }
}

/// Whether every runtime agrees that `method` overrides each declaration above it. They differ once one of those has
/// package access and another lies outside its package: Dalvik ignores packages, and ART may stop at the first match.
fn overrides_plainly(classes: &ClassTable, method: ResolvedMethod, signature: Signature) -> bool {
    let declarations = || {
        let above = classes.superclasses(method.owner);
        above.filter_map(|owner| classes.declared_method(owner, signature))
    };
    declarations().all(|other| other.access & (PUBLIC | PROTECTED) != 0)
        || declarations().all(|other| classes.share_package(other.owner, method.owner))
}

impl Callees for CallerView<'_> {
    fn may_inline(&self, call: &Inst) -> bool {
        self.links.declaration(call.op, call.index()).is_some()
    }

    fn choose(&self, call: &Inst, receiver: Type) -> Option<Inlinee> {
        let (classes, links, own) = (self.classes, self.links, self.own_class);
        let declaration = links.declaration(call.op, call.index())?;
        let accessor = self.target(call, receiver)?;
        let Accessor { op, field, ty } = *links.survey.accessors.by_method.get(&accessor)?;
        let id = &links.symbols.methods[call.index() as usize];
        let call_links = !self.sure.may_lack(id.class)
            && classes.may_access_class(own, id.class)
            && self.may_access_member(declaration.owner, declaration.access);
        let access_links = self.can_count_on(field.owner, id.class)
            && classes.may_access_class(own, field.owner)
            && self.may_access_member(field.owner, field.access)
            // The verifier cannot judge any but a public access from a class that does not load, and marks the caller.
            && (field.access & PUBLIC != 0 || self.sure.contains(own));
        let value_verifies = match links.symbols.signature_of(id).return_type {
            TypeId::VOID => !self.sure.may_lack(ty),
            declared if declared == ty => true,
            declared => {
                !self.needs_exact_types
                    && self.can_count_on(ty, id.class)
                    && classes.is_always_subtype(ty, declared)
            }
        };
        let field = *links.field_indices.get(&field)?;
        (call_links && access_links && value_verifies).then_some(Inlinee {
            accessor,
            op,
            field,
        })
    }

    fn is_on_every_device(&self, class: TypeId) -> bool {
        !self.sure.may_lack(class)
    }
}
