//! Accepts a method that the writer has lengthened, because the index of a string no longer fitted its instruction.
//!
//! `const-string` may have become `const-string/jumbo`, a `goto` a longer one, and an `if` its opposite followed by a
//! `goto/32`. Every other instruction, each handler and each line must be as before.

use super::code::Side;
use dexalloc_dex::{Body, Catch, DebugInfo, DebugKind, Format, IndexKind, Insn, Opcode};

pub(super) fn is_widened(old: Side<'_>, new: Side<'_>, addresses_are_lines: bool) -> bool {
    let spell = |side: Side<'_>, shape: Option<&Spelt>| {
        let mut body = Body::default();
        body.decode(side.code).ok()?;
        Spelt::of(side, body, shape, addresses_are_lines)
    };
    let Some(old) = spell(old, None) else {
        return false;
    };
    spell(new, Some(&old)).is_some_and(|new| {
        let has_same_names = old.parameters.is_none() || old.parameters == new.parameters;
        old.body == new.body && old.events == new.events && has_same_names
    })
}

/// A method with symbols for indices, the shortest opcodes, and positions for addresses.
struct Spelt {
    body: Body,
    events: Vec<(u32, DebugKind)>,
    parameters: Option<Vec<u32>>,
}

impl Spelt {
    /// `original` tells which tests have been turned round.
    fn of(
        side: Side<'_>,
        mut body: Body,
        original: Option<&Spelt>,
        addresses_are_lines: bool,
    ) -> Option<Spelt> {
        let (insns, positions) = undo_far_tests(&body, original)?;
        let (events, parameters) = match side.debug {
            Some(item) => spell_debug_item(side, item, &body, &positions)?,
            None if addresses_are_lines => {
                let line = |(insn, &position): (&Insn, _)| (position, DebugKind::Line(insn.pc));
                (body.insns.iter().zip(&positions).map(line).collect(), None)
            }
            None => (Vec::new(), None),
        };
        body.insns = insns;
        for insn in &mut body.insns {
            let info = insn.op.info();
            if insn.op.is_goto() || insn.op.is_if() {
                insn.imm = positions[insn.target()].into();
            } else if info.index != IndexKind::None {
                let proto = match info.format {
                    Format::F45cc | Format::F4rcc => side.symbol(IndexKind::Proto, insn.proto()),
                    _ => 0,
                };
                insn.imm =
                    i64::from(side.symbol(info.index, insn.index())) | i64::from(proto) << 32;
            }
            insn.pc = 0;
            insn.op = match insn.op {
                Opcode::CONST_STRING_JUMBO => Opcode::CONST_STRING,
                op if op.is_goto() => Opcode::GOTO,
                op => op,
            };
        }
        let follow = |position: &mut u32| *position = positions[*position as usize];
        body.cases
            .iter_mut()
            .for_each(|case| follow(&mut case.target));
        for range in &mut body.tries {
            follow(&mut range.start);
            follow(&mut range.end);
        }
        for catch in &mut body.catches {
            follow(&mut catch.target);
            if catch.ty != Catch::ALL {
                catch.ty = side.symbol(IndexKind::Type, catch.ty);
            }
        }
        body.units = 0;
        Some(Spelt {
            body,
            events,
            parameters,
        })
    }
}

/// The instructions with each opposite test and its `goto/32` as one, and where each position, and the end, has gone.
fn undo_far_tests(body: &Body, original: Option<&Spelt>) -> Option<(Vec<Insn>, Vec<u32>)> {
    let (mut insns, mut positions) = (Vec::new(), Vec::new());
    while let Some(&(mut insn)) = body.insns.get(positions.len()) {
        positions.push(insns.len() as u32);
        let counterpart = original.and_then(|original| original.body.insns.get(insns.len()));
        if insn.op.is_if() && counterpart.is_some_and(|old| old.op.0 == insn.op.0 ^ 1) {
            let jump = body.insns.get(positions.len())?;
            if jump.op != Opcode::GOTO_32 || insn.target() != positions.len() + 1 {
                return None;
            }
            (insn.op, insn.imm) = (Opcode(insn.op.0 ^ 1), jump.imm);
            // Nothing may lead to the jump itself.
            positions.push(u32::MAX);
        }
        insns.push(insn);
    }
    positions.push(insns.len() as u32);
    Some((insns, positions))
}

type Events = Vec<(u32, DebugKind)>;

fn spell_debug_item(
    side: Side<'_>,
    item: &[u8],
    body: &Body,
    positions: &[u32],
) -> Option<(Events, Option<Vec<u32>>)> {
    let mut info = DebugInfo::default();
    info.decode(item, body.units)?;
    let string = |index| side.file.symbol(IndexKind::String, index);
    let events = info.events.iter().map(|event| {
        let mut kind = event.kind;
        match &mut kind {
            DebugKind::StartLocal { local, .. } => {
                (local.name, local.signature) = (string(local.name), string(local.signature));
                local.ty = side.file.symbol(IndexKind::Type, local.ty);
            }
            DebugKind::SetFile(name) => *name = string(*name),
            _ => {}
        }
        (
            positions[body.insns.partition_point(|insn| insn.pc < event.pc)],
            kind,
        )
    });
    let parameters = info.parameter_names.iter().map(|&name| string(name));
    Some((events.collect(), Some(parameters.collect())))
}
