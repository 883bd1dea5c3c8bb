//! Assignments between classes: those that are certainly wrong, and those that a rewrite may rely on.

use super::Dialect;
use super::types::{RegType, Types, type_name};
use crate::fault::{Checked, FaultKind, Work, fault};
use dexalloc_dex::Body;
use dexalloc_linking::{Class, ClassTable, TypeId};

/// What an object is used as. ART asks of a receiver or holder only that it is of the class that declares the member,
/// which may lie above the class named.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Value,
    /// Of the method with this index.
    Receiver(u32),
    /// Of the field with this index.
    Holder(u32),
}

/// An assignment that must be legal for the method to verify on a device.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Need {
    pub(super) from: RegType,
    pub(super) class: TypeId,
    pub(super) role: Role,
    pub(super) position: u32,
}

impl Need {
    fn key(&self) -> (RegType, TypeId, Role) {
        (self.from, self.class, self.role)
    }
}

/// The platform's classes that every device has. Each extends `Object`, or a class that code cannot name.
fn is_platform_class(ty: TypeId) -> bool {
    (TypeId::OBJECT..=TypeId::METHOD_TYPE).contains(&ty)
}

/// Whether `ty` is certainly an array or a class and no interface, so that the verifier enforces it.
pub(crate) fn is_class(ty: TypeId, classes: &ClassTable) -> bool {
    is_platform_class(ty)
        || classes.component(ty).is_some()
        || classes.class(ty).is_some_and(|class| !class.is_interface())
}

/// Whether the verifier of every device refuses a `from` where a `to` is declared.
pub(super) fn cannot_assign(mut from: TypeId, mut to: TypeId, classes: &ClassTable) -> bool {
    while let Some(to_element) = classes.component(to) {
        let Some(from_element) = classes.component(from) else {
            return true;
        };
        (from, to) = (from_element, to_element);
    }
    if !from.is_reference() || !to.is_reference() {
        return from != to;
    }
    if to == TypeId::OBJECT || !is_class(to, classes) {
        return false;
    }
    let top = classes
        .superclasses(from)
        .find(|&ty| ty == to || ty == TypeId::OBJECT || classes.class(ty).is_none());
    top.is_some_and(|top| top != to && is_class(top, classes))
}

/// Whether `from` lacks the method `name` of `class`, whichever of its supertypes declares that.
pub(super) fn cannot_receive(
    from: TypeId,
    class: TypeId,
    name: &[u8],
    classes: &ClassTable,
) -> bool {
    const OBJECT_METHODS: [&[u8]; 9] = [
        b"clone",
        b"equals",
        b"finalize",
        b"getClass",
        b"hashCode",
        b"notify",
        b"notifyAll",
        b"toString",
        b"wait",
    ];
    let mut owners = classes
        .superclasses(class)
        .filter(|&owner| owner != TypeId::OBJECT);
    // A default method asks nothing of the receiver's type, so an `Object` or an interface may hold a right one.
    let may_be_right = from == TypeId::OBJECT || !is_class(from, classes);
    let lacks_defaults = |owner| {
        classes
            .class(owner)
            .is_some_and(|owner| owner.interfaces.is_empty())
    };
    owners.all(|owner| {
        cannot_assign(from, owner, classes) && (!may_be_right || lacks_defaults(owner))
    }) && !OBJECT_METHODS.contains(&name)
}

/// Shows that new code verifies wherever the original does.
#[derive(Default)]
pub(crate) struct Prover {
    /// What the original needs, also for each member of a merged type; sorted.
    granted: Vec<(RegType, TypeId, Role)>,
    reached: Vec<TypeId>,
    work: Work,
}

struct Context<'a> {
    types: &'a Types,
    classes: &'a ClassTable,
    dialect: Dialect,
}

impl Prover {
    pub(crate) fn prove(
        &mut self,
        (original, new): (&[Need], &[Need]),
        types: &Types,
        classes: &ClassTable,
        dialect: Dialect,
        body: &Body,
    ) -> Checked {
        if new.iter().map(Need::key).eq(original.iter().map(Need::key)) {
            return Ok(());
        }
        self.work = Work::default();
        self.granted.clear();
        self.granted.extend(original.iter().map(Need::key));
        self.sort_granted();
        for index in 0..self.granted.len() {
            let (from, class, role) = self.granted[index];
            if let members @ [_, _, ..] = types.members(&from) {
                self.granted
                    .extend(members.iter().map(|&member| (member, class, role)));
                self.work.check(self.granted.len(), body, 0)?;
            }
        }
        self.sort_granted();
        let context = Context {
            types,
            classes,
            dialect,
        };
        for need in new {
            if !self.holds(need.from, need, &context) {
                let (from, to) = (
                    types.describe(need.from, classes),
                    type_name(need.class, classes),
                );
                let message = format!(
                    "{from} is used as {to}, which neither the classes nor the original show to verify"
                );
                return fault(body, need.position as usize, FaultKind::Invalid, message);
            }
            self.work.check(0, body, need.position as usize)?;
        }
        Ok(())
    }

    fn sort_granted(&mut self) {
        self.granted.sort_unstable();
        self.granted.dedup();
    }

    fn holds(&mut self, from: RegType, need: &Need, context: &Context<'_>) -> bool {
        let Context {
            types,
            classes,
            dialect,
        } = *context;
        if self
            .granted
            .binary_search(&(from, need.class, need.role))
            .is_ok()
        {
            return true;
        }
        if let Some(class) = from.as_class() {
            return self.class_holds(class, need, classes);
        }
        if let Some((base, tested)) = types.as_narrowed(from) {
            let narrows = !dialect.includes_dalvik()
                && is_class(tested, classes)
                && types
                    .views(base)
                    .all(|view| classes.is_subtype(tested, view));
            // Some devices may narrow to an unrelated class too, and then forget the old one.
            let is_unrelated =
                |view| cannot_assign(view, tested, classes) && cannot_assign(tested, view, classes);
            let survives =
                !types.views(base).any(is_unrelated) || self.class_holds(tested, need, classes);
            return (survives && self.holds(base, need, context))
                || (narrows && self.class_holds(tested, need, classes));
        }
        // Arrays of two classes merge to an array of their superclass, whatever interfaces they share.
        let members = types.members(&from);
        let element =
            std::iter::successors(classes.component(need.class), |&ty| classes.component(ty))
                .last();
        let survives_merge = element
            .is_none_or(|element| !element.is_reference() || is_class(element, classes))
            || (members.len() == 2 && members.contains(&RegType::of(need.class)));
        survives_merge
            && members
                .iter()
                .all(|&member| self.holds(member, need, context))
    }

    /// Searches for a chain of subtypes and of assignments that the original makes.
    fn class_holds(&mut self, from: TypeId, need: &Need, classes: &ClassTable) -> bool {
        if classes.class(need.class).is_some_and(Class::is_interface) {
            return true;
        }
        self.reached.clear();
        self.reached.push(from);
        let mut next = 0;
        while let Some(&current) = self.reached.get(next) {
            next += 1;
            if classes.is_subtype(current, need.class) {
                return true;
            }
            self.work.add(self.granted.len() * Work::INSTRUCTION);
            for &(source, class, role) in &self.granted {
                let is_goal = (class, role) == (need.class, need.role);
                let applies = || {
                    source
                        .as_class()
                        .is_some_and(|source| classes.is_subtype(current, source))
                };
                if (is_goal || role == Role::Value) && applies() {
                    if is_goal {
                        return true;
                    }
                    if !self.reached.contains(&class) {
                        self.reached.push(class);
                    }
                }
            }
        }
        false
    }
}
