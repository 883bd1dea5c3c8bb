//! Searches all the code that a real library becomes for the forms that old devices get wrong.

use dexalloc::{Options, optimize};
use dexalloc_dex::{Body, Container, Insn, Opcode, OperandType, access};
use std::collections::BTreeSet;

/// The registers that operand number `operand` takes.
fn span(insn: &Insn, operand: usize) -> std::ops::Range<u32> {
    let is_wide = insn
        .op
        .info()
        .operands
        .get(operand)
        .is_some_and(|ty: &OperandType| ty.is_wide());
    insn.regs[operand]..insn.regs[operand] + 1 + u32::from(is_wide)
}

fn forms_in(body: &Body, is_static: bool, found: &mut BTreeSet<&'static str>) {
    let mut note = |form, is_there: bool| found.extend(is_there.then_some(form));
    for (position, insn) in body.insns.iter().enumerate() {
        let (name, following) = (insn.op.info().name, &body.insns[position + 1..]);
        note(
            "goto to the next",
            insn.op.is_goto() && insn.target() == position + 1,
        );
        if !insn.op.writes_first() {
            continue;
        }
        let result = span(insn, 0);
        let sources = || (1..insn.op.info().operands.len()).map(|operand| span(insn, operand));
        let overlaps =
            |source: &std::ops::Range<u32>| source.start < result.end && result.start < source.end;
        let half_overlaps = |source: std::ops::Range<u32>| {
            source.len() == 2 && overlaps(&source) && source != result
        };
        note(
            "half overlap",
            result.len() == 2 && sources().any(half_overlaps),
        );
        note(
            "this overwritten",
            !is_static && result.contains(&(body.registers - body.ins)),
        );
        note(
            "compare over operand",
            name.starts_with("cmp") && sources().any(|it| it.len() == 2 && overlaps(&it)),
        );
        note(
            "long-to-int in place",
            insn.op == Opcode::LONG_TO_INT && insn.regs[0] == insn.regs[1],
        );
        note(
            "aget-wide over array",
            insn.op == Opcode::AGET_WIDE && insn.regs[0] == insn.regs[1],
        );
        note("mul/2addr", name.starts_with("mul-") && insn.op.is_2addr());
        let constants = following
            .iter()
            .take_while(|next| next.op.is_const())
            .count();
        let is_tested = following
            .get(constants)
            .is_some_and(|next| next.op.is_if() && next.regs[0] == insn.regs[0]);
        note(
            "constant after compare",
            (name.starts_with("cmpl") || name.starts_with("cmpg")) && constants > 0 && is_tested,
        );
    }
    let goes_back = |(position, insn): (usize, &Insn)| {
        (insn.op.is_goto() || insn.op.is_if()) && insn.target() <= position
    };
    let ends_in_throw = body
        .insns
        .last()
        .is_some_and(|last| last.op == Opcode::THROW);
    note(
        "final throw after loop",
        ends_in_throw && body.insns.iter().enumerate().any(goes_back),
    );
}

fn forms_at(input: &[u8], min_sdk: u32) -> Vec<&'static str> {
    let mut options = Options::default();
    (options.min_sdk, options.force_rewrite) = (Some(min_sdk), true);
    // With its tables of locals, the library would keep `this` for a debugger at any level.
    options.debug_info = dexalloc::DebugInfo::Lines;
    let output = optimize(input, &options).unwrap();
    assert_eq!(output.report.methods.rewritten, output.report.methods.total);
    let (container, mut body, mut found) = (
        Container::parse(&output.bytes).unwrap(),
        Body::default(),
        BTreeSet::new(),
    );
    let dex = &container.files()[0];
    for method in dex.methods() {
        body.decode(dex.code(method)).unwrap();
        forms_in(&body, method.access & access::STATIC != 0, &mut found);
    }
    found.into_iter().collect()
}

#[test]
fn a_library_is_free_of_them_only_where_it_has_to_be() {
    let Some(library) = dexalloc_testkit::corpus("commons-math3.dx.dex") else {
        return;
    };
    let input = std::fs::read(library).unwrap();
    assert_eq!(forms_at(&input, 15), [""; 0]);
    let tempting = [
        "aget-wide over array",
        "compare over operand",
        "constant after compare",
        "final throw after loop",
        "long-to-int in place",
        "mul/2addr",
        "this overwritten",
    ];
    assert_eq!(forms_at(&input, crate::MODERN), tempting);
}
