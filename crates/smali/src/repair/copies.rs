//! Keeps up the copies that an earlier repair has made.
//!
//! A repair may let one register *stand for* another over a long way, and says so in a comment. If a later patch writes
//! the original, the copy must follow, or the code would not do what it seems to. In such a method the repair marks the
//! other lines that write the original, since those do it only to borrow the register.

use super::changes::Move;
use super::code::Code;
use super::edit::{Editor, MARK, STANDS_FOR};
use super::registers::{NEAR_REGISTERS, NearSet, Value};
use crate::MethodText;
use dexalloc_checker::Token;
use dexalloc_dex::Insn;
use dexalloc_flow::Predecessors;
use dexalloc_linking::Method;
use std::collections::BTreeMap;

/// Returns the position of the first write that gets a copy behind it, and how many do.
pub(super) fn refresh(
    text: &[u8],
    method: Method<'_>,
    written: &MethodText,
    token: Token,
    editor: &mut Editor<'_>,
) -> Option<(usize, usize)> {
    let insns = &written.body.insns;
    let comment = |position: usize| {
        let rest = text[written.layout.insns[position].end..].trim_ascii_start();
        let is_on_line =
            !text[written.layout.insns[position].end..text.len() - rest.len()].contains(&b'\n');
        let line = rest
            .split(|&byte| byte == b'\n')
            .next()
            .filter(|line| is_on_line && line.starts_with(b"#"));
        String::from_utf8_lossy(line.unwrap_or_default())
    };
    let moves = (0..insns.len()).filter(|&position| insns[position].op.is_move());
    let copies = moves.filter(|&position| comment(position).contains(STANDS_FOR));
    // Each pair has the original, the copy, and their width.
    let pair = |insn: &Insn| {
        [
            insn.regs[1],
            insn.regs[0],
            1 + u32::from(insn.op.info().operands[0].is_wide()),
        ]
    };
    let mut pairs: Vec<[u32; 3]> = copies.map(|position| pair(&insns[position])).collect();
    if pairs.is_empty() {
        return None;
    }
    pairs.sort_unstable();
    pairs.dedup();

    let code = Code::new(method, written, token, 0);
    let predecessors = Predecessors::new(code.body);
    let mut steps: BTreeMap<usize, Vec<Move>> = BTreeMap::new();
    for pairs in pairs.chunks(NEAR_REGISTERS as usize) {
        // A copy may be in any register, so these sets hold the numbers of pairs in its place.
        let copies_among = |values: &mut dyn Iterator<Item = Value>| -> NearSet {
            let of_value = |value: Value| {
                (0..)
                    .zip(pairs)
                    .filter(move |(_, pair)| value.words().contains(&pair[1]))
            };
            values
                .flat_map(of_value)
                .map(|(number, _)| number..number + 1)
                .collect()
        };
        let read_at = |position| {
            copies_among(
                &mut code
                    .operands(position)
                    .iter()
                    .filter(|it| it.reads)
                    .map(|it| it.value),
            )
        };
        let written_at = |position| copies_among(&mut code.result(position).into_iter());
        let live = predecessors.live_in((0..code.len()).map(read_at).collect(), written_at);
        for (position, live_after) in live.iter().skip(1).enumerate() {
            let Some(from) = code
                .result(position)
                .filter(|_| !comment(position).contains(MARK))
            else {
                continue;
            };
            let stale = (0..).zip(pairs).filter(|&(number, pair)| {
                [pair[0], pair[2]] == [from.register, from.width()] && live_after.contains(number)
            });
            stale.for_each(|(_, &[_, to, _])| {
                steps.entry(position).or_default().push(Move { to, from })
            });
        }
    }
    steps
        .iter()
        .for_each(|(&position, steps)| editor.add_copies(&code, position, steps));
    Some((*steps.keys().next()?, steps.len()))
}
