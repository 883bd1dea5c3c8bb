//! The lines that stack traces report for the old and the new code.

use crate::fault::{Checked, FaultKind, fault};
use dexalloc_dex::{Body, DebugInfo, DebugKind, NO_INDEX};

/// How the lines of throwing instructions must relate.
///
/// `original` has the line of each original instruction, or `NO_INDEX` before the first entry of its debug item.
/// `debug_item` is the encoded new item; without one, the line of a new instruction is its address.
#[derive(Clone, Copy)]
pub enum Lines<'a> {
    Ignore,
    Same {
        original: &'a [u32],
        debug_item: Option<&'a [u8]>,
    },
    /// `agree` tells whether an old and a new line retrace to the same frames.
    Mapped {
        original: &'a [u32],
        debug_item: Option<&'a [u8]>,
        agree: &'a dyn Fn(u32, u32) -> bool,
    },
}

/// The lines of both bodies, by position.
#[derive(Clone, Copy)]
pub(crate) struct LinePairs<'a> {
    rule: Lines<'a>,
    new: &'a [u32],
}

impl LinePairs<'_> {
    #[inline]
    pub(crate) fn agree(&self, original_position: usize, new_position: usize) -> bool {
        match self.rule {
            Lines::Ignore => true,
            Lines::Same { original, .. } => original.get(original_position) == Some(&self.new[new_position]),
            Lines::Mapped { original, agree, .. } => {
                original.get(original_position).is_some_and(|&line| agree(line, self.new[new_position]))
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct NewLines {
    info: DebugInfo,
    lines: Vec<u32>,
}

impl NewLines {
    pub(crate) fn read<'a>(&'a mut self, rule: Lines<'a>, body: &Body) -> Checked<LinePairs<'a>> {
        self.lines.clear();
        if let Lines::Same { debug_item, .. } | Lines::Mapped { debug_item, .. } = rule {
            match debug_item {
                Some(item) => self.read_item(item, body)?,
                None => self.lines.extend(body.insns.iter().map(|insn| insn.pc)),
            }
        }
        Ok(LinePairs { rule, new: &self.lines })
    }

    fn read_item(&mut self, item: &[u8], body: &Body) -> Checked {
        if self.info.decode(item, body.units).is_none() {
            return fault(body, 0, FaultKind::Invalid, "the debug item is cut short");
        }
        let mut events = self.info.events.iter().peekable();
        let mut line = NO_INDEX;
        for insn in &body.insns {
            while let Some(event) = events.next_if(|event| event.pc <= insn.pc) {
                if let DebugKind::Line(next) = event.kind {
                    line = next;
                }
            }
            self.lines.push(line);
        }
        Ok(())
    }
}
