//! Judges an edited method. Only faults that the edit has brought count, since shipped apps have some of their own.

use dexalloc_checker::{Checker, Token};
use dexalloc_dex::{Body, IndexKind, Insn, Opcode};
use dexalloc_linking::{ClassTable, Method, Symbols, TypeId};
use dexalloc_smali::{misuse, reference_text, type_text, wrong_receivers};

/// Shows that `edited` verifies on each device on which `original` does.
///
/// With `knows_methods`, the table of classes lists their methods. Each call and each access to a field is then held
/// against the definitions too, as in `dexalloc smali`.
pub fn check_edit(
    checker: &mut Checker,
    method: &Method<'_>,
    (original, token): (&Body, Token),
    edited: &Body,
    min_sdk: u32,
    knows_methods: bool,
) -> Result<(), String> {
    (checker.check_edit(method, (original, Some(token)), edited, min_sdk))
        .map_err(|fault| fault.to_string())?;
    if !knows_methods {
        return Ok(());
    }
    (checker.verify(method, edited)).map_err(|fault| fault.to_string())?;
    let faults = faults_of(checker, method, edited, min_sdk);
    if faults.is_empty() {
        return Ok(());
    }
    (checker.verify(method, original)).map_err(|fault| fault.to_string())?;
    let old = faults_of(checker, method, original, min_sdk);
    let new = faults.into_iter().find(|fault| !old.contains(fault));
    new.map_or(Ok(()), Err)
}

/// `body` is the one that the checker has verified last.
fn faults_of(checker: &Checker, method: &Method<'_>, body: &Body, min_sdk: u32) -> Vec<String> {
    let (symbols, class) = (method.symbols, method.id().class);
    let misuses = (body.insns.iter()).filter_map(|insn| misuse(symbols, insn, class));
    let receivers = wrong_receivers(symbols, body, checker.receivers());
    let members = misuses
        .chain(receivers.into_iter().map(|(_, misuse)| misuse))
        .map(|it| format!("{}: {}", it.cause, it.hint));
    let operands = body
        .insns
        .iter()
        .filter_map(|insn| operand_fault(symbols, insn, min_sdk));
    let caught = body
        .catches
        .iter()
        .filter_map(|catch| symbols.types.get(catch.ty as usize));
    let handlers = caught
        .filter(|&&ty| is_no_exception(symbols.classes, ty))
        .map(|&ty| format!("{} is caught, but is no exception", type_text(symbols, ty)));
    members.chain(operands).chain(handlers).collect()
}

/// What no compiler writes, so that the verifier of the original has no rule for it.
fn operand_fault(symbols: &Symbols<'_>, insn: &Insn, min_sdk: u32) -> Option<String> {
    let (info, index, level) = (insn.op.info(), insn.index() as usize, first_level(insn.op));
    if level > min_sdk {
        return Some(format!(
            "{} needs minSdk {level}, but the app's is {min_sdk}",
            info.name
        ));
    }
    let is_wrong = match info.index {
        IndexKind::Type if insn.op.without_range() == Opcode::FILLED_NEW_ARRAY => {
            let element = symbols.classes.component(symbols.types[index]);
            element.is_none_or(|ty| ty != TypeId::INT && !ty.is_reference())
        }
        IndexKind::Type => symbols.classes.element(symbols.types[index]) == TypeId::VOID,
        IndexKind::Method => match symbols.name_of(&symbols.methods[index]) {
            b"<init>" => insn.op.without_range() != Opcode::INVOKE_DIRECT,
            name => name.starts_with(b"<"),
        },
        _ => false,
    };
    is_wrong.then(|| {
        format!(
            "{} cannot name {}",
            info.name,
            reference_text(symbols, insn)
        )
    })
}

fn is_no_exception(classes: &ClassTable, ty: TypeId) -> bool {
    let top = classes.superclasses(ty).last().unwrap_or(ty);
    let is_known = top.is_core_class() || !top.is_reference() || classes.component(top).is_some();
    is_known && !classes.is_subtype(ty, TypeId::THROWABLE)
}

/// The API level from which devices have an opcode that new code can hold.
fn first_level(op: Opcode) -> u32 {
    match op.without_range() {
        Opcode::INVOKE_POLYMORPHIC => 26,
        Opcode::CONST_METHOD_TYPE => 28,
        _ => 0,
    }
}
