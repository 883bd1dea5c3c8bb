//! What single instructions do with objects.

use crate::operands::is_object_move;
use dexalloc_dex::{Body, Insn, Opcode};
use dexalloc_flow::Shape;
use dexalloc_linking::{Method, Symbols, TypeId};

/// The kinds of object that a source can give.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Object {
    Plain,
    /// It may be of a class of the app that has a finaliser.
    MayBeFinalisable,
}

impl Object {
    /// What the instruction at `position` gives, if it is a source.
    #[inline]
    pub fn given_by(symbols: &Symbols<'_>, body: &Body, position: usize) -> Option<Object> {
        let (insn, classes) = (&body.insns[position], symbols.classes);
        let of_type = |declared| classes.may_be_finalisable(declared);
        let may_be_finalisable = match insn.op {
            Opcode::NEW_ARRAY => false,
            Opcode::NEW_INSTANCE => {
                classes.is_finalisable(*symbols.types.get(insn.index() as usize)?)
            }
            Opcode::IGET_OBJECT | Opcode::SGET_OBJECT => {
                of_type(symbols.fields.get(insn.index() as usize)?.ty)
            }
            Opcode::AGET_OBJECT => of_type(TypeId::OBJECT),
            Opcode::MOVE_EXCEPTION => of_type(TypeId::THROWABLE),
            Opcode::MOVE_RESULT_OBJECT if copied_register(symbols, body, position).is_none() => {
                let call = body.insns[..position].last()?;
                call.op.is_invoke() && of_type(symbols.proto_of_call(call)?.return_type)
            }
            _ => return None,
        };
        Some(if may_be_finalisable {
            Object::MayBeFinalisable
        } else {
            Object::Plain
        })
    }
}

/// Knows the sources of a method better than [`Object::given_by`], which takes any element of an array for an `Object`.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    symbols: &'a Symbols<'a>,
    elements: Object,
}

impl<'a> Sources<'a> {
    /// Each array that `body` can load from has come to it under an array type that it names, or is cast to or tested for one.
    pub(super) fn of(method: Method<'a>, body: &Body) -> Self {
        let (symbols, classes) = (method.symbols, method.symbols.classes);
        let named_type = |insn: &Insn| match insn.op.without_range() {
            Opcode::CHECK_CAST
            | Opcode::INSTANCE_OF
            | Opcode::NEW_ARRAY
            | Opcode::FILLED_NEW_ARRAY => symbols.types.get(insn.index() as usize).copied(),
            Opcode::IGET_OBJECT | Opcode::SGET_OBJECT => {
                Some(symbols.fields.get(insn.index() as usize)?.ty)
            }
            op if op.is_invoke() => Some(symbols.proto_of_call(insn)?.return_type),
            _ => None,
        };
        let mut types = (method.parameter_types()).chain(body.insns.iter().filter_map(named_type));
        let may_be_finalisable = classes.may_be_finalisable(TypeId::OBJECT)
            && body.insns.iter().any(|insn| insn.op == Opcode::AGET_OBJECT)
            && types.any(|ty| classes.may_have_finalisable_elements(ty));
        let elements = if may_be_finalisable {
            Object::MayBeFinalisable
        } else {
            Object::Plain
        };
        Sources { symbols, elements }
    }

    /// What the instruction at `position` gives, in that body or in another that does the same.
    #[inline]
    pub(super) fn at(self, body: &Body, position: usize) -> Option<Object> {
        match body.insns[position].op {
            Opcode::AGET_OBJECT => Some(self.elements),
            _ => Object::given_by(self.symbols, body, position),
        }
    }
}

/// The register whose object the instruction at `position` copies. `append` returns the builder that it is called on.
#[inline]
pub fn copied_register(symbols: &Symbols<'_>, body: &Body, position: usize) -> Option<u32> {
    let insn = &body.insns[position];
    if insn.op != Opcode::MOVE_RESULT_OBJECT {
        return is_object_move(insn.op).then_some(insn.regs[1]);
    }
    let call = body.insns[..position].last()?;
    if call.op.without_range() != Opcode::INVOKE_VIRTUAL {
        return None;
    }
    let callee = symbols.methods.get(call.index() as usize)?;
    let is_builder = matches!(callee.class, TypeId::STRING_BUILDER | TypeId::STRING_BUFFER);
    let returns_builder = symbols.protos[callee.proto as usize].return_type == callee.class;
    if is_builder && returns_builder && symbols.name_of(callee) == b"append" {
        body.args_of(call).first().copied()
    } else {
        None
    }
}

/// Whether `insn` is a cast that no object with a finaliser passes.
pub fn rules_out_finaliser(symbols: &Symbols<'_>, insn: &Insn) -> bool {
    insn.op == Opcode::CHECK_CAST
        && (symbols.types.get(insn.index() as usize))
            .is_some_and(|&ty| !symbols.classes.may_be_finalisable(ty))
}

/// The targets of the instruction at `position` that do not lie after it.
pub(super) fn backward_targets(body: &Body, position: usize) -> impl Iterator<Item = usize> {
    let insn = &body.insns[position];
    let branch = (insn.op.is_goto() || insn.op.is_if()).then(|| insn.target());
    let cases = if insn.op.is_switch() {
        body.cases_of(insn)
    } else {
        &[]
    };
    let targets = branch
        .into_iter()
        .chain(cases.iter().map(|case| case.target as usize));
    targets.filter(move |&target| target <= position)
}

/// Whether the collector may run at `position` while the method waits or loops.
pub fn is_safepoint(body: &Body, position: usize) -> bool {
    let op = body.insns[position].op;
    op.has_arguments()
        || matches!(
            op,
            Opcode::NEW_INSTANCE | Opcode::NEW_ARRAY | Opcode::MONITOR_ENTER
        )
        || backward_targets(body, position).next().is_some()
}

/// The last place before `position` at which a constant may be inserted. The verifier narrows a type only if a move,
/// an `instance-of` and a branch follow each other directly, and Android 5 crashes on a constant between a compare and
/// its branch.
pub(super) fn start_of_inseparable_run(body: &Body, shape: &Shape, mut position: usize) -> usize {
    while position > 0 && !shape.is_target[position] {
        let (before, op) = (body.insns[position - 1].op, body.insns[position].op);
        let is_test = before == Opcode::INSTANCE_OF
            || (Opcode::CMPL_FLOAT..=Opcode::CMP_LONG).contains(&before);
        if !(is_test && op.is_if() || is_object_move(before) && op == Opcode::INSTANCE_OF) {
            break;
        }
        position -= 1;
    }
    position
}
