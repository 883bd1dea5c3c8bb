//! The debug information of one method: what stays with its old code, and what new code gets.

use super::context::{DexContext, Task};
use super::outcome::{DebugItem, Left, NewLines, appended};
use crate::DebugInfo;
use dexalloc_dex::{Body, MethodItem, class_name};
use dexalloc_emit::Emitted;
use dexalloc_emit::lines::{LineTable, NewCode};
use dexalloc_package::mapping::MovedLines;

/// One worker's memory. It holds the lines of the method that was read last.
#[derive(Default)]
pub(super) struct MethodLines {
    pub(super) table: LineTable,
    /// The debug item that goes with the body that was read, if that body stays.
    pub(super) old_debug: DebugItem,
    /// The debug item that states the lines of that body, which is the input's unless the body is edited.
    pub(super) source_debug: DebugItem,
}

impl MethodLines {
    /// Reads the lines of a method of the input.
    pub(super) fn read(
        &mut self,
        context: &DexContext<'_>,
        item: &MethodItem,
        body: &Body,
        output: &mut Vec<u8>,
    ) -> Result<(), Left> {
        self.read_table(context, body, context.dex.debug_item(item))?;
        self.source_debug = DebugItem::Keep;
        self.old_debug = match context.options.debug_info {
            DebugInfo::None if item.debug.len > 0 => DebugItem::Remove,
            DebugInfo::Lines if self.table.locals().is_some() => DebugItem::Replace(
                appended(output, |output| self.table.write_without_locals(output)).0,
            ),
            _ => DebugItem::Keep,
        };
        Ok(())
    }

    /// Makes `edited` the body whose lines are held, in the place of `old`.
    pub(super) fn follow_edit(
        &mut self,
        task: Task<'_>,
        old: &Body,
        edited: NewCode<'_>,
        output: &mut Vec<u8>,
    ) -> Result<(), Left> {
        let debug = self.write_debug_item(task, old, edited, output);
        self.old_debug = debug;
        self.source_debug = debug;
        self.read_table(
            task.context,
            edited.body,
            debug.bytes(task.context, task.item, output),
        )
    }

    /// Gives the code that was compiled from `old` the same lines, or lines that the mapping file leads back from.
    pub(super) fn carry_over(
        &mut self,
        task: Task<'_>,
        old: &Body,
        new: &Emitted,
        output: &mut Vec<u8>,
    ) -> NewLines {
        let has_locals = task.context.kept_locals(&self.table).is_some();
        let code = NewCode {
            body: &new.body,
            origins: &new.origins,
            locals: has_locals.then_some(&new.locals),
        };
        let moved = if task.is_edited {
            None
        } else {
            moved_lines(task.context, task.item, old, &self.table, code)
        };
        let debug = match moved {
            Some(_) => self.old_debug,
            None => self.write_debug_item(task, old, code, output),
        };
        NewLines { debug, moved }
    }

    fn read_table(
        &mut self,
        context: &DexContext<'_>,
        body: &Body,
        debug_item: Option<&[u8]>,
    ) -> Result<(), Left> {
        let wanted = context.options.debug_info != DebugInfo::None;
        self.table
            .read(
                body,
                debug_item.filter(|_| wanted),
                context.native_pcs && wanted,
            )
            .ok_or_else(|| Left::skipped("the debug item is too long for the method"))
    }

    /// Keeps the item that the method has if it serves the new code as well.
    fn write_debug_item(
        &mut self,
        task: Task<'_>,
        old: &Body,
        code: NewCode<'_>,
        output: &mut Vec<u8>,
    ) -> DebugItem {
        let parameters = task.context.method(task.item).proto().parameters.len as usize;
        let (span, is_new) = appended(output, |output| {
            self.table.write(old, code, parameters, output)
        });
        if is_new {
            DebugItem::Replace(span)
        } else {
            self.old_debug
        }
    }
}

/// What the mapping file needs to follow a method whose lines are its addresses, if any of them move.
fn moved_lines(
    context: &DexContext<'_>,
    item: &MethodItem,
    old: &Body,
    table: &LineTable,
    code: NewCode<'_>,
) -> Option<Box<MovedLines>> {
    let (may_move, bias) = (context.may_move?, table.form().pc_bias()?);
    let lines: Vec<(u32, u32)> = table
        .throwing(code)
        .map(|(line, pc)| (line, pc + bias))
        .collect();
    // A higher line may belong to an overload, or lie past the end of the shared table.
    let highest = old.insns.iter().rfind(|insn| insn.op.can_throw())?.pc + bias;
    if lines.last()?.1 > highest || lines.iter().all(|(old, new)| old == new) {
        return None;
    }
    let (class, method) = context.dex.method_name(item.index);
    let moved = MovedLines {
        class: class_name(class),
        method: dexalloc_dex::decode_mutf8(method).into_owned(),
        descriptor: context.dex.method_descriptor(item.index),
        lines,
        old_lines: bias..=*table.lines().last()?,
    };
    may_move(&moved).then(|| Box::new(moved))
}
