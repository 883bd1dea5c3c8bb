//! The faults of a class apart from its code: flags that a device refuses, and supertypes that it does not fit.
//!
//! A device checks these when it opens the file or links the class, or at the first call of a missing method. There are
//! three kinds:
//!
//! - The flags of the class or of a member contradict each other, or the member's code.
//! - A supertype is final, out of reach or of the wrong kind, or the class overrides a final method.
//! - An abstract method has no implementation in a concrete class, or an interface's method has one that is not public.
//!
//! The *lineage* of a class is the class itself and its superclasses, the nearest first. Its *ancestry* also has the
//! interfaces. A supertype that neither the app nor the classpath defines is *unknown*. It may implement anything, so
//! it excuses a missing method. It may also ask for anything, so below an unknown interface a public method must stay
//! public.

use super::Judge;
use crate::snapshot::Key;
use dexalloc_dex::access::{
    ABSTRACT, CONSTRUCTOR, FINAL, INTERFACE, NATIVE, PRIVATE, PROTECTED, PUBLIC, STATIC,
};
use dexalloc_dex::decode_mutf8;
use dexalloc_linking::{OBJECT_METHODS, TypeId};
use dexalloc_smali::{broken_by_field, broken_by_method};

/// The flags that the format defines for each kind of thing.
const CLASS_FLAGS: u32 = 0x7611;
const FIELD_FLAGS: u32 = 0x50df;
const METHOD_FLAGS: u32 = 0x3_1dff;

const FINAL_IN_OBJECT: [&str; 6] = [
    "getClass()Ljava/lang/Class;",
    "notify()V",
    "notifyAll()V",
    "wait()V",
    "wait(J)V",
    "wait(JI)V",
];

const NOT_PUBLIC: &str = "is implemented by a method that is not public";
const NOT_IMPLEMENTED: &str = "is not implemented";

fn is_virtual(flags: u32) -> bool {
    flags & (STATIC | PRIVATE | CONSTRUCTOR) == 0
}

impl Judge<'_> {
    pub(super) fn of_class(&self, ty: TypeId) -> Vec<String> {
        let (app, mut faults) = (self.app, Vec::new());
        let Some(class) = app.class(ty) else {
            return faults;
        };
        if app.table().is_ambiguous(ty) {
            faults.push("another file or the platform may define it too".to_owned());
        }
        faults.extend(broken_by_class(class.access, class.superclass).map(str::to_owned));
        faults.extend(
            class
                .superclass
                .and_then(|it| self.unfit_parent(ty, it, false)),
        );
        faults
            .extend((app.interfaces(ty).iter()).filter_map(|&it| self.unfit_parent(ty, it, true)));
        let lineage = app.lineage(ty);
        for key in app.members_of(ty) {
            let (result, parameters) = key.types(app.tables());
            let mut types = parameters.iter().chain([&result]);
            let fault = (self.wrong_flags(key, class.access).map(str::to_owned))
                .or_else(|| self.overrides_final(key, &lineage))
                .or_else(|| types.find_map(|&ty| self.missing_class(ty)));
            faults.extend(fault.map(|it| format!("{}: {it}", key.local_text(app.tables()))));
        }
        if class.access & INTERFACE == 0 {
            let inherited = app
                .ancestry(ty)
                .into_iter()
                .skip(1)
                .flat_map(|it| app.members_of(it));
            faults.extend(inherited.filter_map(|key| self.unimplemented(&lineage, key)));
            faults.extend(self.against_libraries(&lineage));
        }
        faults
    }

    fn unfit_parent(&self, ty: TypeId, parent: TypeId, as_interface: bool) -> Option<String> {
        let cause = match self.app.class_flags(parent) {
            Some(flags) if as_interface && flags & INTERFACE == 0 => "is no interface",
            Some(flags) if !as_interface && flags & INTERFACE != 0 => "is an interface",
            Some(flags) if flags & FINAL != 0 => "is final",
            Some(_) if self.app.ancestry(parent).contains(&ty) => "lies below it",
            _ => return self.unusable_class(ty, parent),
        };
        Some(format!(
            "its supertype {} {cause}",
            self.app.descriptor(parent)
        ))
    }

    fn wrong_flags(&self, key: Key, class_flags: u32) -> Option<&'static str> {
        let definition = self.app.member(key)?;
        let (flags, name) = (definition.access, self.app.name_of(key));
        if !key.is_method() {
            let unknown = (flags & !FIELD_FLAGS != 0).then_some("it has a flag that no field has");
            return unknown.or(broken_by_field(flags, class_flags));
        }
        let in_interface = class_flags & INTERFACE != 0;
        first_broken(&[
            (
                flags & !METHOD_FLAGS != 0,
                "it has a flag that no method has",
            ),
            (
                definition.code.is_none() && flags & (ABSTRACT | NATIVE) == 0,
                "it has no code, so it must be abstract or native",
            ),
            (
                flags & ABSTRACT != 0 && class_flags & (ABSTRACT | INTERFACE) == 0,
                "it is abstract, and its class is not",
            ),
            (
                in_interface && name == b"<init>",
                "an interface has no constructor",
            ),
            (
                in_interface && flags & FINAL != 0,
                "a method of an interface is not final",
            ),
            (
                in_interface && name != b"<clinit>" && flags & (PUBLIC | PRIVATE) == 0,
                "a method of an interface is public or private",
            ),
            (
                name.starts_with(b"<") && flags & CONSTRUCTOR == 0,
                "it needs the flag `constructor`",
            ),
        ])
        .or(broken_by_method(name, flags, class_flags))
    }

    fn overrides_final(&self, key: Key, lineage: &[TypeId]) -> Option<String> {
        if !key.is_method() || !is_virtual(self.app.declared(key)?) {
            return None;
        }
        let forbids = |&above: &TypeId| {
            if above == TypeId::OBJECT {
                return (FINAL_IN_OBJECT.iter())
                    .any(|it| key.has_local_text(self.app.tables(), it));
            }
            self.app.declared(key.in_class(above)).is_some_and(|flags| {
                let is_seen =
                    flags & (PUBLIC | PROTECTED) != 0 || self.share_package(key.class, above);
                is_virtual(flags) && flags & FINAL != 0 && is_seen
            })
        };
        let owner = lineage[1..]
            .iter()
            .copied()
            .chain([TypeId::OBJECT])
            .find(forbids)?;
        Some(format!(
            "it overrides a final method of {}",
            self.app.descriptor(owner)
        ))
    }

    /// Like [`Judge::unimplemented`], for the supertypes that the app does not define.
    fn against_libraries(&self, lineage: &[TypeId]) -> Vec<String> {
        let (app, table, ty) = (self.app, self.app.table(), lineage[0]);
        let (ancestry, mut faults) = (app.ancestry(ty), Vec::new());
        let is_concrete = app.class_flags(ty).is_some_and(|it| it & ABSTRACT == 0);
        let is_all_known = ancestry.iter().all(|&it| app.class_flags(it).is_some());
        for &above in ancestry.iter().filter(|&&it| app.class(it).is_none()) {
            let methods = table.class(above).into_iter().flat_map(|it| &it.methods);
            for wanted in methods.filter(|it| it.access & ABSTRACT != 0) {
                let signature = table.signature(wanted);
                let is_implementation = |flags: u32| is_virtual(flags) && flags & ABSTRACT == 0;
                let has_default = || {
                    let mut declared = ancestry
                        .iter()
                        .filter_map(|&it| table.declared_method(it, signature));
                    declared.any(|it| is_implementation(it.access))
                };
                let cause = match table.inherited_method(ty, signature).map(|it| it.access) {
                    Some(flags)
                        if app.is_interface(above) && is_virtual(flags) && flags & PUBLIC == 0 =>
                    {
                        NOT_PUBLIC
                    }
                    Some(flags) if is_concrete && !is_implementation(flags) => NOT_IMPLEMENTED,
                    None if is_concrete && is_all_known && !has_default() => NOT_IMPLEMENTED,
                    _ => continue,
                };
                let (class, name) = (app.descriptor(above), decode_mutf8(signature.name));
                faults.push(format!("{class}->{name} {cause}"));
            }
        }
        // Of an interface that is not known, only a change tells: what was public may have implemented it.
        let is_unknown = |it: &&TypeId| {
            !lineage.contains(it) && app.class_flags(**it).is_none() && !app.is_closed(**it)
        };
        if let Some(&interface) = ancestry.iter().find(is_unknown) {
            for key in lineage.iter().flat_map(|&it| app.members_of(it)) {
                let is_restricted = |flags| is_virtual(flags) && flags & PUBLIC == 0;
                if key.is_method()
                    && app
                        .resolve(key.in_class(ty))
                        .is_some_and(|(_, flags)| is_restricted(flags))
                    && self
                        .opened_flags(key.in_class(ty))
                        .is_some_and(|flags| flags & PUBLIC != 0)
                {
                    let (method, interface) = (app.signature(key), app.descriptor(interface));
                    faults.push(format!("{method} must stay public, unless the classpath shows that {interface} lacks it"));
                }
            }
        }
        faults
    }

    /// `key` is a member of a supertype of the class whose `lineage` is given.
    fn unimplemented(&self, lineage: &[TypeId], key: Key) -> Option<String> {
        let (app, wanted) = (self.app, self.app.declared(key)?);
        let is_of_interface = app.is_interface(key.class);
        if !key.is_method() || !is_virtual(wanted) || (wanted & ABSTRACT == 0 && !is_of_interface) {
            return None;
        }
        let (found, flags) = app.resolve(key.in_class(lineage[0]))?;
        let is_concrete = app.class_flags(lineage[0])? & ABSTRACT == 0;
        // A class of the platform, `Object` among them, may implement a method of an interface.
        let may_be_in_platform = app.is_interface(found.class)
            && (lineage
                .iter()
                .any(|&ty| ty != TypeId::OBJECT && app.class(ty).is_none())
                || OBJECT_METHODS.contains(&app.name_of(key)));
        let cause = if is_of_interface && is_virtual(flags) && flags & PUBLIC == 0 {
            NOT_PUBLIC
        } else if is_concrete
            && (flags & ABSTRACT != 0 || !is_virtual(flags))
            && !may_be_in_platform
        {
            NOT_IMPLEMENTED
        } else {
            return None;
        };
        Some(format!("{} {cause}", app.signature(key)))
    }
}

fn broken_by_class(flags: u32, superclass: Option<TypeId>) -> Option<&'static str> {
    let is_interface = flags & INTERFACE != 0;
    first_broken(&[
        (flags & !CLASS_FLAGS != 0, "it has a flag that no class has"),
        (
            flags & (ABSTRACT | FINAL) == ABSTRACT | FINAL,
            "it is both abstract and final",
        ),
        (
            is_interface && flags & ABSTRACT == 0,
            "an interface is abstract",
        ),
        (
            is_interface && superclass != Some(TypeId::OBJECT),
            "an interface extends Object",
        ),
    ])
}

fn first_broken(rules: &[(bool, &'static str)]) -> Option<&'static str> {
    Some(rules.iter().find(|(is_broken, _)| *is_broken)?.1)
}
