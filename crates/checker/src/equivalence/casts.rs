//! Proofs that a `check-cast` of the original cannot throw.

use super::Walk;
use super::facts::Fact;
use super::values::{Term, Value};
use crate::verify::{RegType, is_class};
use dexalloc_dex::{Opcode, access};
use dexalloc_linking::{ClassTable, TypeId};

impl Walk<'_> {
    /// Whether `object`, the operand of the original's next instruction, is null or a `class`.
    pub(super) fn passes_cast(&self, object: Value, class: TypeId) -> bool {
        let classes = self.pair.method.symbols.classes;
        if !is_accessible(class, self.pair.method.id().class, classes) {
            return false;
        }
        let is_below = |ty| classes.is_subtype(ty, class);
        let by_origin = match self.values.term(object) {
            Term::Narrow(0) => is_loadable(class, classes),
            Term::Allocated(ty, _) => is_below(ty),
            Term::Declared(ty) => is_enforced(ty, class, classes) && is_below(ty),
            Term::Named(Opcode::CONST_STRING, ..) => is_below(TypeId::STRING),
            Term::Named(Opcode::CONST_CLASS, ..) => is_below(TypeId::CLASS),
            _ => false,
        };
        class == TypeId::OBJECT
            || by_origin
            || self
                .facts
                .about(self.state.path, object)
                .any(|fact| matches!(fact, Fact::PassedCast(ty) if is_below(ty)))
            || self.is_typed_as(class)
    }

    /// Whether each type that the verifier saw at the cast proves the class.
    fn is_typed_as(&self, class: TypeId) -> bool {
        let (types, classes, position) = (
            self.pair.types,
            self.pair.method.symbols.classes,
            self.state.original as u32,
        );
        let proves = |member: &RegType| {
            let declared = types.views(*member).last();
            let mut proved = types
                .views(*member)
                .filter(|&view| Some(view) != declared || is_enforced(view, class, classes));
            if declared.is_none() {
                is_loadable(class, classes)
            } else {
                proved.any(|view| classes.is_subtype(view, class))
            }
        };
        let operands = self.pair.cast_operands;
        let operands = &operands[operands.partition_point(|&(at, _)| at < position)..];
        let mut seen = operands
            .iter()
            .take_while(|&&(at, _)| at == position)
            .peekable();
        seen.peek().is_some() && seen.all(|(_, ty)| types.members(ty).iter().all(proves))
    }
}

/// Whether a value that is declared as `ty` is one. An array of a missing class is null, and a cast to its type throws.
fn is_enforced(ty: TypeId, cast_to: TypeId, classes: &ClassTable) -> bool {
    is_class(ty, classes) && (is_loadable(ty, classes) || is_loadable(cast_to, classes))
}

fn element_class(ty: TypeId, classes: &ClassTable) -> TypeId {
    std::iter::successors(Some(ty), |&ty| classes.component(ty))
        .last()
        .unwrap_or(ty)
}

/// A cast resolves its class even for null.
fn is_loadable(ty: TypeId, classes: &ClassTable) -> bool {
    let element = element_class(ty, classes);
    !element.is_reference() || is_class(element, classes) || classes.class(element).is_some()
}

/// False if a cast to `ty` in the class `from` is known to throw `IllegalAccessError`.
fn is_accessible(ty: TypeId, from: TypeId, classes: &ClassTable) -> bool {
    let element = element_class(ty, classes);
    let package = |ty| {
        let descriptor = classes.descriptor(ty);
        &descriptor[..descriptor
            .iter()
            .rposition(|&byte| byte == b'/')
            .unwrap_or(0)]
    };
    classes
        .class(element)
        .is_none_or(|class| class.access & access::PUBLIC != 0 || package(element) == package(from))
}
