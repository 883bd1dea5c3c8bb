//! The class definitions of an app and its libraries, under the ids of the app's [`Interner`].
//!
//! The table holds the *outline* of each class: its flags, supertypes and members, but no code. It is small enough to
//! stay in memory for the whole app. A definition is *known* if it is the only one, and *ambiguous* if a device might
//! load another.

use crate::finalisers::{Finalisers, Lineage};
use crate::sure::Requirement;
use crate::{Delivery, Interner, Name, TypeId, VirtualMethod, platform};
use dexalloc_dex::access;
use hashbrown::{DefaultHashBuilder, HashMap};
use std::sync::OnceLock;

/// Bounds each search of the hierarchy, which bad input can make cyclic or very deep.
pub(crate) const MAX_SUPERTYPES: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The app's DEX file with this number.
    App(u32),
    Library,
}

#[derive(Debug, Clone, Copy)]
pub struct FieldDef {
    pub name: Name,
    pub ty: TypeId,
    pub access: u32,
}

#[derive(Debug, Clone)]
pub struct MethodDef {
    pub name: Name,
    /// The return type, then the parameters.
    pub signature: Box<[TypeId]>,
    pub access: u32,
}

/// The definition of a class or interface.
#[derive(Debug, Clone)]
pub struct Class {
    pub origin: Origin,
    pub access: u32,
    pub superclass: Option<TypeId>,
    pub interfaces: Vec<TypeId>,
    /// In a table, sorted by name and type.
    pub fields: Vec<FieldDef>,
    /// Listed only for a whole-program run. In a table, sorted by signature.
    pub methods: Vec<MethodDef>,
    /// Listed for a class from a DEX file. In a table, sorted by key.
    pub virtual_methods: Vec<VirtualMethod>,
}

impl Class {
    pub fn is_interface(&self) -> bool {
        self.access & access::INTERFACE != 0
    }
}

/// A field definition. Two references lead to the same field exactly if these are equal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ResolvedField {
    pub owner: TypeId,
    /// Into the owner's [`Class::fields`].
    pub position: u32,
    pub access: u32,
}

#[derive(Debug, Clone)]
enum Definition {
    Known(Box<Class>),
    /// Defined more than once, so that the device may load either.
    Ambiguous,
}

/// All types that an app names, and the definitions that can be relied on.
#[derive(Debug, Clone, Default)]
pub struct ClassTable {
    names: Interner<'static>,
    /// By type. Those past its end have no definition.
    definitions: Vec<Option<Definition>>,
    pub(crate) hasher: DefaultHashBuilder,
    /// By the number of the DEX file.
    deliveries: HashMap<u32, Delivery>,
    /// By type, what a device must have in order to load it. It is made when first asked for, and dropped by any change.
    requirements: OnceLock<Vec<Requirement>>,
    /// Of every definition in the app, ambiguous ones too.
    lineages: Vec<Lineage>,
    /// Made when first asked for. It depends only on `lineages` and on which types there are, so it outlasts other changes.
    finalisers: OnceLock<Finalisers>,
}

impl ClassTable {
    /// The interner whose ids the table uses. The app's model adds its own names on top of these, so that a type or a
    /// name has the same id in both.
    pub fn names(&self) -> &Interner<'static> {
        &self.names
    }

    /// The id of a member's name.
    pub fn keep_name(&mut self, name: &[u8]) -> Name {
        self.names.intern_name(name)
    }

    pub fn text(&self, name: Name) -> &[u8] {
        self.names.text(name)
    }

    pub fn find(&self, descriptor: &[u8]) -> Option<TypeId> {
        self.names.find_type(descriptor)
    }

    /// The id of a type. An array brings in its component types.
    pub fn intern(&mut self, descriptor: &[u8]) -> TypeId {
        self.requirements.take();
        self.finalisers.take();
        self.names.intern_type(descriptor)
    }

    /// Adds a definition. A class that is defined twice, or by both the app and the platform, stays unknown.
    pub fn define(&mut self, ty: TypeId, mut class: Class) {
        class
            .fields
            .sort_by_key(|field| (self.text(field.name), field.ty));
        class
            .methods
            .sort_by(|a, b| self.signature(a).cmp(&self.signature(b)));
        class.virtual_methods.sort_by_key(|method| method.key);
        self.requirements.take();
        let shadowed = class.origin != Origin::Library && platform::may_define(self.descriptor(ty));
        if class.origin != Origin::Library {
            self.finalisers.take();
            self.lineages.push(self.lineage_of(ty, &class));
        }
        self.definitions.resize(self.names.type_count(), None);
        let definition = &mut self.definitions[ty.0 as usize];
        *definition = Some(match definition {
            None if !shadowed => Definition::Known(Box::new(class)),
            _ => Definition::Ambiguous,
        });
    }

    /// States how the app's DEX file with this number reaches a device.
    pub fn set_delivery(&mut self, file: u32, delivery: Delivery) {
        self.requirements.take();
        self.deliveries.insert(file, delivery);
    }

    /// That of the file which defines the class. Where there is none, or several, it is the default.
    pub(crate) fn delivery_of(&self, ty: TypeId) -> Delivery {
        match self.class(ty).map(|class| class.origin) {
            Some(Origin::App(file)) => self.deliveries.get(&file).copied().unwrap_or_default(),
            _ => Delivery::default(),
        }
    }

    #[inline]
    pub(crate) fn finalisers(&self) -> &Finalisers {
        (self.finalisers).get_or_init(|| self.find_finalisers(&self.lineages))
    }

    #[inline]
    pub(crate) fn requirements(&self) -> &[Requirement] {
        self.requirements.get_or_init(|| self.find_requirements())
    }

    /// Whether the class has one of the platform's names, and the app brings no rival definition.
    pub fn is_platform(&self, ty: TypeId) -> bool {
        platform::may_define(self.descriptor(ty)) && !self.is_ambiguous(ty)
    }

    /// Whether the platform has had the class in its API at some level.
    pub fn is_in_api(&self, ty: TypeId) -> bool {
        platform::first_level(self.descriptor(ty)).is_some()
    }

    /// Whether several files define the class, so that their order decides which definition a device loads. A class
    /// that has a name of the platform's counts too.
    pub fn is_ambiguous(&self, ty: TypeId) -> bool {
        let definition = self.definitions.get(ty.0 as usize);
        matches!(definition, Some(Some(Definition::Ambiguous)))
    }

    /// Every type, in the order of its id.
    pub fn types(&self) -> impl ExactSizeIterator<Item = TypeId> + use<> {
        (0..self.names.type_count() as u32).map(TypeId)
    }

    pub fn descriptor(&self, ty: TypeId) -> &[u8] {
        self.names.descriptor(ty)
    }

    /// The element type, if `ty` is an array.
    #[inline]
    pub fn component(&self, ty: TypeId) -> Option<TypeId> {
        self.names.parts_of(ty).1
    }

    /// The innermost element type of an array, or else `ty` itself.
    pub fn element(&self, mut ty: TypeId) -> TypeId {
        while let Some(component) = self.component(ty) {
            ty = component;
        }
        ty
    }

    /// The app's definition, if no device can have another.
    #[inline]
    pub fn app_class(&self, ty: TypeId) -> Option<&Class> {
        self.class(ty)
            .filter(|class| class.origin != Origin::Library)
    }

    /// The one known definition. One from the classpath holds for a new device, and an old one may differ.
    #[inline]
    pub fn class(&self, ty: TypeId) -> Option<&Class> {
        match self.definitions.get(ty.0 as usize)? {
            Some(Definition::Known(class)) => Some(class),
            _ => None,
        }
    }

    /// `ty` and its superclasses, up to and including the first that is unknown.
    pub fn superclasses(&self, ty: TypeId) -> impl Iterator<Item = TypeId> + '_ {
        std::iter::successors(Some(ty), |&ty| self.class(ty)?.superclass).take(MAX_SUPERTYPES)
    }

    /// Whether the app's own definitions prove that every instance of `sub` is an instance of `sup`, on any device.
    pub fn is_always_subtype(&self, sub: TypeId, sup: TypeId) -> bool {
        self.search_supertypes(sub, sup, |ty| self.app_class(ty))
    }

    /// As [`ClassTable::is_always_subtype`], on a device whose classes are those of the classpath.
    pub fn is_subtype(&self, sub: TypeId, sup: TypeId) -> bool {
        self.search_supertypes(sub, sup, |ty| self.class(ty))
    }

    fn search_supertypes<'a>(
        &self,
        mut sub: TypeId,
        mut sup: TypeId,
        definition: impl Fn(TypeId) -> Option<&'a Class>,
    ) -> bool {
        while let (Some(a), Some(b)) = (self.component(sub), self.component(sup)) {
            (sub, sup) = (a, b);
        }
        if sub == sup || (sup == TypeId::OBJECT && sub.is_reference()) {
            return true;
        }
        if self.component(sub).is_some() {
            return sup == TypeId::CLONEABLE || sup == TypeId::SERIALIZABLE;
        }
        let superclasses = || {
            std::iter::successors(Some(sub), |&ty| definition(ty)?.superclass).take(MAX_SUPERTYPES)
        };
        if superclasses().any(|ty| ty == sup) {
            return true;
        }
        if self.class(sup).is_some_and(|class| !class.is_interface()) {
            return false;
        }
        let interfaces_of = |ty| {
            definition(ty)
                .into_iter()
                .flat_map(|class| &class.interfaces)
        };
        let mut pending: Vec<&TypeId> = superclasses().flat_map(interfaces_of).collect();
        for _ in 0..MAX_SUPERTYPES {
            match pending.pop() {
                Some(&next) if next == sup => return true,
                Some(&next) => pending.extend(interfaces_of(next)),
                None => break,
            }
        }
        false
    }

    /// The field that a reference to `class.name:ty` leads to, where that is certain.
    pub fn resolve_field(&self, class: TypeId, name: &[u8], ty: TypeId) -> Option<ResolvedField> {
        let mut passed_interfaces = false;
        for owner in self.superclasses(class) {
            let definition = self.class(owner)?;
            let found = definition
                .fields
                .binary_search_by_key(&(name, ty), |field| (self.text(field.name), field.ty));
            if let Ok(position) = found {
                let access = definition.fields[position].access;
                // A static field of an interface on the way would win over an inherited one. An instance field stays
                // certain, since an `iget` or `iput` that found a static field would throw, and so reach no other.
                let is_certain = access & access::STATIC == 0 || !passed_interfaces;
                return is_certain.then_some(ResolvedField {
                    owner,
                    position: position as u32,
                    access,
                });
            }
            passed_interfaces |= !definition.interfaces.is_empty();
        }
        None
    }
}
