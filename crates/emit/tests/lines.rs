//! Line tables for new code.

use dexalloc_dex::{Body, DebugEvent, DebugInfo, DebugKind, Insn, NO_INDEX, Opcode};
use dexalloc_emit::lines::{LineForm, LineTable, NewCode};

/// Each takes one unit, so addresses are positions.
const MOVE: Opcode = Opcode::MOVE;
const CONST: Opcode = Opcode::CONST_4;
const THROWS: Opcode = Opcode::ARRAY_LENGTH;
const RETURN: Opcode = Opcode::RETURN_VOID;

fn body(opcodes: impl IntoIterator<Item = Opcode>) -> Body {
    let mut body = Body {
        insns: opcodes
            .into_iter()
            .map(|op| Insn::new(op, [0; 3], 0))
            .collect(),
        ..Body::default()
    };
    body.assign_addresses();
    body
}

fn lines(entries: &[(u32, u32)]) -> Vec<DebugEvent> {
    entries
        .iter()
        .map(|&(pc, line)| DebugEvent {
            pc,
            kind: DebugKind::Line(line),
        })
        .collect()
}

fn item(events: Vec<DebugEvent>) -> Vec<u8> {
    let mut item = Vec::new();
    DebugInfo {
        line_start: 1,
        parameter_names: vec![NO_INDEX],
        events,
    }
    .encode(&mut item);
    item
}

/// The events of the new item for the original instructions at `origins`; `NO_INDEX` stands for a new move.
fn carried(old: &[Opcode], item: Option<&[u8]>, origins: &[u32]) -> Option<Vec<DebugEvent>> {
    let (old_body, mut table) = (body(old.iter().copied()), LineTable::default());
    table.read(&old_body, item, true).unwrap();
    let new = body(
        origins
            .iter()
            .map(|&origin| old.get(origin as usize).copied().unwrap_or(MOVE)),
    );
    let (mut out, mut decoded) = (Vec::new(), DebugInfo::default());
    table
        .write(
            &old_body,
            NewCode {
                body: &new,
                origins,
                locals: None,
            },
            1,
            &mut out,
        )
        .then(|| {
            decoded.decode(&out, u32::MAX).unwrap();
            assert_eq!(decoded.parameter_names, [NO_INDEX]);
            decoded.events
        })
}

#[test]
fn a_pc_table_must_cover_the_method() {
    let form = |item: Option<&[u8]>, native_pcs| {
        let mut table = LineTable::default();
        table
            .read(&body([MOVE, THROWS, RETURN]), item, native_pcs)
            .unwrap();
        table.form()
    };
    assert_eq!(
        form(Some(&[1, 0, 0x0e, 0x1e, 0x1e, 0x1e, 0x1e, 0]), false),
        LineForm::PcPlusOne
    );
    assert_eq!(
        form(Some(&[1, 1, 0, 0x0e, 0x1e, 0x1e, 0]), false),
        LineForm::PcPlusOne
    );
    assert_eq!(form(Some(&[1, 0, 0x0e, 0x1e, 0]), false), LineForm::Table);
    assert_eq!(
        form(Some(&[1, 1, 5, 0x0e, 0x1e, 0x1e, 0]), true),
        LineForm::Table
    );
    assert_eq!(
        [form(None, true), form(None, false)],
        [LineForm::NativePc, LineForm::Absent]
    );
}

#[test]
fn addresses_become_lines_only_if_a_throwing_instruction_moves() {
    let old = [MOVE, THROWS, MOVE, THROWS, MOVE, RETURN];
    let pc_table = item(lines(&[(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 6)]));
    assert_eq!(carried(&old, None, &[0, 1, 2, 3, 5]), None);
    assert_eq!(carried(&old, Some(&pc_table), &[0, 1, 2, 3, 5]), None);
    assert_eq!(
        carried(&old, None, &[0, 1, 3, 5]),
        Some(lines(&[(0, 1), (2, 3)]))
    );
    assert_eq!(
        carried(&old, Some(&pc_table), &[0, 1, 3, 5]),
        Some(lines(&[(0, 2), (2, 4)]))
    );
}

#[test]
fn a_constant_keeps_its_line_only_in_its_place() {
    let old = [CONST, THROWS, THROWS, CONST, RETURN];
    let table = item(lines(&[(0, 10), (1, 11), (3, 12), (4, 13)]));
    assert_eq!(carried(&old, Some(&table), &[0, 1, 2, 3, 4]), None);
    assert_eq!(
        carried(&old, Some(&table), &[0, 1, 3, 2, 4]),
        Some(lines(&[(0, 10), (1, 11), (4, 13)]))
    );
    assert_eq!(
        carried(&old, Some(&table), &[NO_INDEX, 1, 0, 2, 4]),
        Some(lines(&[(0, 11), (4, 13)]))
    );
}

#[test]
fn an_instruction_before_the_first_entry_stays_without_a_line() {
    let table = item(lines(&[(2, 7)]));
    assert_eq!(
        carried(&[MOVE, THROWS, THROWS, RETURN], Some(&table), &[1, 2, 3]),
        Some(lines(&[(1, 7)]))
    );
}

#[test]
fn the_first_and_last_entry_at_a_throwing_instruction_both_stay() {
    let old = [MOVE, THROWS, THROWS, RETURN];
    let table = item(lines(&[(0, 9), (1, 5), (1, 6), (1, 9)]));
    assert_eq!(
        carried(&old, Some(&table), &[NO_INDEX, 1, 2, 3]),
        Some(lines(&[(1, 5), (1, 9)]))
    );
    let mut read = LineTable::default();
    read.read(&body(old), Some(&table), false).unwrap();
    assert!(read.lines()[1] == read.lines()[2] && read.merge_keys()[1] != read.merge_keys()[2]);
}

#[test]
fn the_prologue_and_the_file_follow_their_instructions() {
    let marked = |[prologue, file]: [u32; 2]| {
        let mut events = lines(&[(prologue, 3), (file, 80)]);
        events.insert(
            1,
            DebugEvent {
                pc: file,
                kind: DebugKind::SetFile(4),
            },
        );
        events.insert(
            0,
            DebugEvent {
                pc: prologue,
                kind: DebugKind::PrologueEnd,
            },
        );
        events
    };
    let old = [MOVE, THROWS, MOVE, THROWS, RETURN];
    assert_eq!(
        carried(&old, Some(&item(marked([0, 2]))), &[1, 3, 4]),
        Some(marked([0, 1]))
    );
}

#[test]
fn an_item_that_is_far_too_long_is_not_read() {
    let long = item(vec![
        DebugEvent {
            pc: 0,
            kind: DebugKind::PrologueEnd
        };
        100_000
    ]);
    assert_eq!(
        LineTable::default().read(&body([RETURN]), Some(&long), false),
        None
    );
}
