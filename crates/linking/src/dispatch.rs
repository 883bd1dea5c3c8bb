//! Where a call leads, in an app whose classes nobody else extends.
//!
//! A call first *resolves* to a declaration, by the class and signature that it names. For a virtual or interface call,
//! the class of the receiver then picks the *target* among that declaration and its overrides.

use crate::{ClassTable, MethodRef, ResolvedMethod, Signature, Symbols, TypeId};
use dexalloc_dex::Opcode;
use dexalloc_dex::access::{ABSTRACT, CONSTRUCTOR, FINAL, PRIVATE, PROTECTED, PUBLIC, STATIC};
use hashbrown::{HashMap, HashSet};

/// A method with more overrides is only taken for the target if the receiver's class is exact.
const MAX_OVERRIDERS: usize = 64;

/// What is known of the class of a receiver that is not null.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Receiver {
    Exact(TypeId),
    /// The verifier takes it for this type.
    Declared(TypeId),
    Unknown,
}

impl Symbols<'_> {
    /// The declaration that a method id leads to, if the app has it.
    pub fn declaration(&self, id: &MethodRef) -> Option<ResolvedMethod> {
        let classes = self.classes;
        let class = classes.class(id.class)?;
        let signature = self.signature_of(id);
        let inherited = classes.inherited_method(id.class, signature);
        if inherited.is_some() || !class.is_interface() {
            return inherited;
        }
        let interfaces = classes.supertypes(id.class)?;
        interfaces
            .iter()
            .find_map(|&interface| classes.declared_method(interface, signature))
            .filter(|found| found.access & (STATIC | PRIVATE) == 0)
    }

    /// Whether an instruction with this opcode can call `declaration` through `id`, and is not an error of linking.
    pub fn suits_call(&self, op: Opcode, id: &MethodRef, declaration: ResolvedMethod) -> bool {
        let named = self.classes.class(id.class);
        let is_interface = named.is_some_and(|class| class.is_interface());
        let kind = declaration.access & (STATIC | PRIVATE);
        match op.without_range() {
            Opcode::INVOKE_STATIC => kind & STATIC != 0 && !is_interface,
            Opcode::INVOKE_DIRECT => kind == PRIVATE && !is_interface,
            Opcode::INVOKE_VIRTUAL => kind == 0 && !is_interface,
            Opcode::INVOKE_INTERFACE => kind == 0 && is_interface,
            _ => false,
        }
    }
}

/// What lies below each class of the app.
#[derive(Debug, Default)]
pub struct Subclasses {
    /// The classes whose nearest inherited declaration is this method, and which declare it again.
    overriders: HashMap<ResolvedMethod, Vec<TypeId>>,
    /// Classes with a subclass whose definition is not known. `Object` stands for all.
    open: HashSet<TypeId>,
    /// Classes that have a finaliser or hold an object that may have one, and their superclasses.
    above_finalisers: HashSet<TypeId>,
}

impl Subclasses {
    /// The classes of the app must list their methods.
    pub fn new(classes: &ClassTable) -> Subclasses {
        let mut found = Subclasses::default();
        for ty in classes.types() {
            let Some(class) = classes.class(ty) else {
                continue;
            };
            let Some(parent) = class.superclass else {
                continue;
            };
            let top = classes.superclasses(parent).last();
            let top = top.and_then(|top| classes.class(top));
            if top.is_some_and(|top| top.superclass.is_some()) {
                // The hierarchy is deeper than a search goes.
                found.open.insert(TypeId::OBJECT);
                break;
            }
            if adds_finaliser(classes, ty) {
                found.above_finalisers.extend(classes.superclasses(ty));
            }
            for method in &class.methods {
                let overridden = classes.inherited_method(parent, classes.signature(method));
                if let Some(overridden) = overridden.filter(|_| method.access & CONSTRUCTOR == 0) {
                    found.overriders.entry(overridden).or_default().push(ty);
                }
            }
        }
        found
    }

    /// Notes the classes of a DEX file that the table does not know, given the type index of each class and its superclass.
    pub fn add_file(
        &mut self,
        symbols: &Symbols<'_>,
        superclass_pairs: impl Iterator<Item = (usize, usize)>,
    ) {
        let classes = symbols.classes;
        for (class, parent) in superclass_pairs {
            if classes.class(symbols.types[class]).is_none() {
                let above = classes.superclasses(symbols.types[parent]);
                self.open.extend(above.filter(|&ty| ty != TypeId::OBJECT));
            }
        }
    }

    /// The one method that a call through `id`, which resolves to `declaration`, runs on any such receiver.
    pub fn target(
        &self,
        symbols: &Symbols<'_>,
        id: &MethodRef,
        declaration: ResolvedMethod,
        receiver: Receiver,
    ) -> Option<ResolvedMethod> {
        if declaration.access & (STATIC | PRIVATE | FINAL) != 0 {
            return Some(declaration);
        }
        let classes = symbols.classes;
        // The verifier holds a value to a declared class, but not to an interface.
        let is_class = |ty| classes.class(ty).is_some_and(|class| !class.is_interface());
        let narrows = |ty| is_class(ty) && classes.is_always_subtype(ty, id.class);
        let (class, is_exact) = match receiver {
            Receiver::Exact(ty) if narrows(ty) => (ty, true),
            Receiver::Declared(ty) if narrows(ty) => (ty, false),
            _ if is_class(id.class) => (declaration.owner, false),
            _ => return None,
        };
        let signature = symbols.signature_of(id);
        let found = classes.inherited_method(class, signature)?;
        let is_callable = found.access & (STATIC | PRIVATE | ABSTRACT) == 0
            && (is_class(id.class) || found.access & PUBLIC != 0);
        let is_certain = (found == declaration || overrides_plainly(classes, found, signature))
            && (is_exact || !self.may_be_overridden(classes, found, class));
        (is_callable && is_certain).then_some(found)
    }

    fn is_open(&self, class: TypeId) -> bool {
        self.open.contains(&class) || self.open.contains(&TypeId::OBJECT)
    }

    fn may_be_overridden(
        &self,
        classes: &ClassTable,
        method: ResolvedMethod,
        below: TypeId,
    ) -> bool {
        let overriders = self.overriders.get(&method).map_or(&[][..], Vec::as_slice);
        self.is_open(below)
            || overriders.len() > MAX_OVERRIDERS
            || overriders
                .iter()
                .any(|&class| classes.superclasses(class).any(|ty| ty == below))
    }

    /// Whether the program may be able to tell how long a value of this declared type stays reachable. A call that does
    /// nothing with such an argument may be there to keep it from its finaliser.
    pub fn lifetime_may_matter(&self, classes: &ClassTable, ty: TypeId) -> bool {
        if !ty.is_reference() {
            return false;
        }
        let is_plain_class = || {
            let is_plain = |ty| {
                let class = classes.app_class(ty);
                class.is_some_and(|class| !class.is_interface()) && !adds_finaliser(classes, ty)
            };
            let mut above = classes.superclasses(ty).skip(1);
            is_plain(ty)
                && !self.is_open(ty)
                && !self.above_finalisers.contains(&ty)
                && above.all(|ty| ty == TypeId::OBJECT || is_plain(ty))
        };
        classes.habits().watches_objects || !(is_plain_data(classes, ty) || is_plain_class())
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

/// A primitive, a string, or an array of those.
fn is_plain_data(classes: &ClassTable, ty: TypeId) -> bool {
    let element = classes.element(ty);
    !element.is_reference() || element == TypeId::STRING
}

/// Whether the class declares a finaliser, or a field whose object may have one.
fn adds_finaliser(classes: &ClassTable, ty: TypeId) -> bool {
    let finalize = Signature {
        name: b"finalize",
        return_type: TypeId::VOID,
        parameters: &[],
    };
    let mut fields = classes.class(ty).into_iter().flat_map(|it| &it.fields);
    classes.declared_method(ty, finalize).is_some()
        || fields.any(|field| field.access & STATIC == 0 && !is_plain_data(classes, field.ty))
}
