//! Which objects may have a finaliser that the app has written.
//!
//! A class is *finalisable* if it or a superclass declares `finalize()` in the app. A value with a declared type may
//! be such an object if any finalisable class lies at or below that type. Every definition counts here, also one that
//! a device may pass over for another, since the question is what may happen on some device.

use crate::{Class, ClassTable, TypeId, platform};
use hashbrown::HashMap;

/// The supertypes that one definition in the app states, and whether it declares a finaliser.
#[derive(Debug, Clone)]
pub(crate) struct Lineage {
    class: TypeId,
    superclass: Option<TypeId>,
    interfaces: Box<[TypeId]>,
    declares_finaliser: bool,
}

/// Both lists go by type.
#[derive(Debug, Clone, Default)]
pub(crate) struct Finalisers {
    is_finalisable: Vec<bool>,
    is_above_one: Vec<bool>,
}

/// Final classes of the platform, below which no class of an app can lie.
const FINAL_CLASSES: [TypeId; 4] = [
    TypeId::STRING,
    TypeId::CLASS,
    TypeId::STRING_BUILDER,
    TypeId::STRING_BUFFER,
];

impl ClassTable {
    /// Whether an object of exactly this class has a finaliser of the app, on some device.
    pub fn is_finalisable(&self, class: TypeId) -> bool {
        self.finalisers().is_finalisable[class.0 as usize]
    }

    /// Whether a value that is declared with this type may be an object with a finaliser of the app.
    pub fn may_be_finalisable(&self, declared: TypeId) -> bool {
        self.finalisers().is_above_one[declared.0 as usize]
    }

    /// Whether `declared` is an array type whose innermost elements may be such objects.
    pub fn may_have_finalisable_elements(&self, declared: TypeId) -> bool {
        self.component(declared).is_some() && self.may_be_finalisable(self.element(declared))
    }

    pub(crate) fn lineage_of(&self, ty: TypeId, class: &Class) -> Lineage {
        // A class from a DEX file lists its virtual methods, and one from smali text all of its methods.
        let virtual_names =
            (class.virtual_methods.iter().filter(|it| !it.has_parameters)).map(|it| it.name);
        // A signature starts with the return type.
        let others = (class.methods.iter().filter(|it| it.signature.len() == 1)).map(|it| it.name);
        let mut names = virtual_names.chain(others);
        Lineage {
            class: ty,
            superclass: class.superclass,
            interfaces: class.interfaces[..].into(),
            declares_finaliser: !class.is_interface()
                && names.any(|name| self.text(name) == b"finalize"),
        }
    }

    pub(crate) fn find_finalisers(&self, lineages: &[Lineage]) -> Finalisers {
        let mut found = Finalisers {
            is_finalisable: vec![false; self.types().len()],
            is_above_one: vec![false; self.types().len()],
        };
        let declaring = lineages.iter().filter(|it| it.declares_finaliser);
        let mut pending: Vec<TypeId> = declaring.map(|it| it.class).collect();
        if pending.is_empty() {
            return found;
        }
        let mut subclasses: HashMap<TypeId, Vec<TypeId>> = HashMap::new();
        let mut supertypes: HashMap<TypeId, Vec<TypeId>> = HashMap::new();
        for lineage in lineages {
            let above = supertypes.entry(lineage.class).or_default();
            above.extend(lineage.superclass.iter().chain(&lineage.interfaces));
            if let Some(superclass) = lineage.superclass {
                let below = subclasses.entry(superclass).or_default();
                below.push(lineage.class);
            }
        }

        let mut finalisable = vec![TypeId::OBJECT];
        while let Some(class) = pending.pop() {
            if !std::mem::replace(&mut found.is_finalisable[class.0 as usize], true) {
                finalisable.push(class);
                pending.extend(subclasses.get(&class).into_iter().flatten());
            }
        }

        let mut unknown = Vec::new();
        let mut pending = finalisable;
        while let Some(ty) = pending.pop() {
            if std::mem::replace(&mut found.is_above_one[ty.0 as usize], true) {
                continue;
            }
            if let Some(above) = supertypes.get(&ty) {
                pending.extend(above);
            } else if let Some(above) = platform::supertypes(self.descriptor(ty)) {
                pending.extend(above.iter().filter_map(|name| self.find(name.as_bytes())));
            } else {
                unknown.push(ty);
            }
        }
        // Any class or interface from outside the app may lie above a type whose own supertypes are not known. But the
        // core library is built without the rest of the platform, so only `java.*` lies above `java.*`.
        let is_core = |ty: TypeId| self.descriptor(ty).starts_with(b"Ljava/");
        let are_all_core = unknown.iter().all(|&ty| is_core(ty));
        if !unknown.is_empty() {
            for ty in self.types().filter(|ty| ty.is_reference()) {
                let is_outside = self.app_class(ty).is_none() && self.component(ty).is_none();
                let may_lie_above = is_outside && (is_core(ty) || !are_all_core);
                found.is_above_one[ty.0 as usize] |= may_lie_above && !FINAL_CLASSES.contains(&ty);
            }
        }
        found
    }
}
