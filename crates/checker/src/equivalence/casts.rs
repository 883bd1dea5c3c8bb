//! Proofs that a `check-cast` of the original cannot throw.

use super::Walk;
use super::facts::Fact;
use super::values::{Term, Value};
use crate::verify::{RegType, is_class};
use dexalloc_dex::Opcode;
use dexalloc_linking::TypeId;

impl Walk<'_> {
    /// Whether `object`, the operand of the original's next instruction, is null or a `class`.
    ///
    /// A cast loads its class even for null, and throws if that is missing or out of reach.
    pub(super) fn passes_cast(&self, object: Value, class: TypeId) -> bool {
        if !self.pair.sure.can_name(class) {
            return false;
        }
        let classes = self.pair.method.symbols.classes;
        let is_below = |ty| classes.is_always_subtype(ty, class);
        let by_origin = match self.values.term(object) {
            Term::Narrow(0) => true,
            Term::Allocated(ty, _) => is_below(ty),
            Term::Declared(ty) => self.is_enforced(ty) && is_below(ty),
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
        let (types, classes) = (self.pair.types, self.pair.method.symbols.classes);
        let position = self.state.original as u32;
        let proves = |member: &RegType| {
            // A member without a class is null. A class that was tested for holds whether or not it is enforced.
            let Some(declared) = types.views(*member).last() else {
                return true;
            };
            types
                .views(*member)
                .filter(|&view| view != declared || self.is_enforced(view))
                .any(|view| classes.is_always_subtype(view, class))
        };
        let operands = self.pair.cast_operands;
        let operands = &operands[operands.partition_point(|&(at, _)| at < position)..];
        let mut seen = operands
            .iter()
            .take_while(|&&(at, _)| at == position)
            .peekable();
        seen.peek().is_some() && seen.all(|(_, ty)| types.members(ty).iter().all(proves))
    }

    /// Whether a value that is declared as `ty` is one. Verifiers let any object pass for an interface or a missing class.
    fn is_enforced(&self, ty: TypeId) -> bool {
        is_class(ty, self.pair.method.symbols.classes) && !self.pair.sure.may_lack(ty)
    }
}
