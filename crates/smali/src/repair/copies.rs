//! Keeps up the copies that an earlier repair has made.
//!
//! A repair may let one register *stand for* another over a long way, and says so in a comment. If a later patch writes
//! the original, the copy must follow, or the code would not do what it seems to. In such a method the repair marks its
//! other moves too, since those write the original only to borrow it.

use super::code::Code;
use super::edit::{Editor, MARK, STANDS_FOR};
use super::flow::{Use, is_used};
use super::plan::Move;
use crate::MethodText;
use dexalloc_checker::Token;
use dexalloc_linking::Method;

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
    let mut pairs: Vec<[u32; 2]> = copies
        .map(|position| [insns[position].regs[1], insns[position].regs[0]])
        .collect();
    if pairs.is_empty() {
        return None;
    }
    pairs.sort_unstable();
    pairs.dedup();

    let code = Code::new(method, written, token, 0);
    let mut refreshed = Vec::new();
    for position in 0..insns.len() {
        let Some(from) = code
            .result(position)
            .filter(|_| !comment(position).contains(MARK))
        else {
            continue;
        };
        let is_stale = |&&[original, copy]: &&[u32; 2]| {
            original == from.register && is_used(&code, position + 1, copy, Use::Any)
        };
        let steps: Vec<Move> = pairs
            .iter()
            .filter(is_stale)
            .map(|&[_, to]| Move { to, from })
            .collect();
        if !steps.is_empty() {
            editor.add_copies(&code, position, &steps);
            refreshed.push(position);
        }
    }
    Some((*refreshed.first()?, refreshed.len()))
}
