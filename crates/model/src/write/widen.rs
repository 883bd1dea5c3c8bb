//! Encodes a method anew when the index of one of its strings no longer fits `const-string`.
//!
//! That instruction becomes `const-string/jumbo`, which is a unit longer, and each branch that then falls short takes a
//! longer form. Nothing becomes shorter, and every instruction keeps its line.

use super::code::Translation;
use dexalloc_dex::{Body, DebugEvent, DebugInfo, DebugKind, Insn, Opcode};

/// Where a method has its lines from.
#[derive(Clone, Copy)]
pub(super) enum Lines<'a> {
    None,
    Item(&'a [u8]),
    /// It has no debug item, and reports its addresses.
    Addresses {
        parameters: usize,
    },
}

/// Appends the code item, with new indices, to `out`. Returns its debug item, which still has the old indices.
pub(super) fn widen(
    item: &[u8],
    lines: Lines<'_>,
    translation: Translation<'_>,
    out: &mut Vec<u8>,
) -> Result<Option<Vec<u8>>, &'static str> {
    let mut body = Body::default();
    body.decode(item).map_err(|error| error.reason)?;
    let debug = debug_info(&body, lines)?;
    let old_addresses: Vec<u32> = body.insns.iter().map(|insn| insn.pc).collect();
    body.map_indices(|kind, index| translation.index(kind, index))?;
    let positions = lengthen_branches(&mut body);
    body.encode(out).map_err(|error| error.reason)?;

    Ok(debug.map(|mut debug| {
        // An event takes effect at the first instruction that starts at or after its address.
        for event in &mut debug.events {
            let position = positions[old_addresses.partition_point(|&pc| pc < event.pc)];
            let insn = body.insns.get(position as usize);
            event.pc = insn.map_or(body.units, |insn| insn.pc);
        }
        let mut item = Vec::new();
        debug.encode(&mut item);
        item
    }))
}

fn debug_info(body: &Body, lines: Lines<'_>) -> Result<Option<DebugInfo>, &'static str> {
    let mut debug = DebugInfo::default();
    match lines {
        Lines::None => return Ok(None),
        Lines::Item(item) => debug
            .decode(item, body.units)
            .ok_or("its debug item is damaged")?,
        Lines::Addresses { parameters } => {
            debug.parameter_names = vec![dexalloc_dex::NO_INDEX; parameters];
            debug
                .events
                .extend(body.insns.iter().map(|insn| DebugEvent {
                    pc: insn.pc,
                    kind: DebugKind::Line(insn.pc),
                }));
        }
    }
    Ok(Some(debug))
}

/// Gives each branch a form that reaches its target. Returns the new position of each instruction, and of the end.
///
/// An `if` has no long form, so one that falls short becomes its opposite, which skips a `goto/32` to the target. The
/// forms are chosen once, for the case that every branch grows, which takes linear time and wastes a few units at most.
fn lengthen_branches(body: &mut Body) -> Vec<u32> {
    let longest = |insn: &Insn| match insn.op {
        op if op.is_goto() => 3,
        op if op.is_if() => 5,
        op => i64::from(op.info().format.units()),
    };
    let mut latest_addresses = vec![0];
    for insn in &body.insns {
        latest_addresses.push(latest_addresses[latest_addresses.len() - 1] + longest(insn));
    }

    let mut insns = Vec::with_capacity(body.insns.len());
    let mut positions = Vec::with_capacity(body.insns.len() + 1);
    for (position, mut insn) in body.insns.iter().copied().enumerate() {
        positions.push(insns.len() as u32);
        if insn.op.is_goto() || insn.op.is_if() {
            let offset = latest_addresses[insn.target()] - latest_addresses[position];
            if offset.abs() > 0x7ff0 {
                if insn.op.is_if() {
                    // Opposite tests are neighbours: eq and ne, lt and ge, gt and le.
                    let opposite = Opcode(insn.op.0 ^ 1);
                    insns.push(Insn::new(opposite, insn.regs, position as i64 + 1));
                }
                insn = Insn::new(Opcode::GOTO_32, [0; 3], insn.imm);
            } else if insn.op == Opcode::GOTO && i8::try_from(offset).is_err() {
                insn.op = Opcode::GOTO_16;
            }
        }
        insns.push(insn);
    }
    positions.push(insns.len() as u32);

    let follow = |position: &mut u32| *position = positions[*position as usize];
    for insn in &mut insns {
        if insn.op.is_goto() || insn.op.is_if() {
            insn.imm = positions[insn.target()].into();
        }
    }
    let cases = body.cases.iter_mut().map(|case| &mut case.target);
    let catches = body.catches.iter_mut().map(|catch| &mut catch.target);
    let tries = body.tries.iter_mut();
    let bounds = tries.flat_map(|range| [&mut range.start, &mut range.end]);
    cases.chain(catches).chain(bounds).for_each(follow);
    body.insns = insns;
    positions
}
