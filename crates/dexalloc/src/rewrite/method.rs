//! One method from bytes to bytes: decode, verify, compile, encode, compare sizes, check.

use super::{DexContext, MovedLines};
use crate::compile::{Compiler, Source};
use crate::text::class_name;
use crate::{DebugInfo, Pass};
use dexalloc_dex::{Body, DebugEdit, Method, MethodItem, Span};
use dexalloc_emit::lines::{LineTable, NewCode};
use std::fmt::Display;

/// A new debug item has an offset and contents that deflate far worse than the code that it helps to remove.
const DEBUG_BYTE_WEIGHT: usize = 2;
const NEW_DEBUG_OFFSET_BYTES: usize = 2;

/// A [`DebugEdit`] whose bytes lie in a worker's output.
#[derive(Clone, Copy, Default)]
pub(super) enum DebugItem {
    #[default]
    Keep,
    Remove,
    Replace(Span),
}

impl DebugItem {
    pub(super) fn edit(self, output: &[u8]) -> DebugEdit<'_> {
        match self {
            DebugItem::Keep => DebugEdit::Keep,
            DebugItem::Remove => DebugEdit::Remove,
            DebugItem::Replace(span) => DebugEdit::Replace(&output[span.range()]),
        }
    }
}

pub(super) struct NewMethod {
    /// In the worker's output.
    pub(super) code: Span,
    pub(super) debug: DebugItem,
    pub(super) units: u32,
    pub(super) saved: [u32; Pass::ALL.len()],
    pub(super) moved_lines: Option<Box<MovedLines>>,
}

pub(super) enum Failure {
    Skipped(String),
    Rejected(String),
}

pub(super) fn skipped(reason: impl Display) -> Failure {
    Failure::Skipped(reason.to_string())
}

/// Appends to `output` with `write`, and tells where that went.
fn appended<T>(output: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> T) -> (Span, T) {
    let start = output.len();
    let result = write(output);
    (Span { start: start as u32, len: (output.len() - start) as u32 }, result)
}

/// One worker's memory.
#[derive(Default)]
pub(super) struct Scratch {
    body: Body,
    lines: LineTable,
    compiler: Compiler,
}

impl Scratch {
    /// Decodes and verifies a method, and returns the debug item to go with its original code.
    pub(super) fn load(
        &mut self,
        context: &DexContext<'_>,
        item: &MethodItem,
        output: &mut Vec<u8>,
    ) -> Result<DebugItem, Failure> {
        self.body.decode(context.dex.code(item)).map_err(skipped)?;
        let (debug_item, native_pcs) = match context.options.debug_info {
            DebugInfo::None => (None, false),
            _ => (context.dex.debug_item(item), context.native_pcs),
        };
        let read = self.lines.read(&self.body, debug_item, native_pcs);
        read.ok_or_else(|| skipped("the debug item is too long for the method"))?;
        Ok(match context.options.debug_info {
            DebugInfo::None if item.debug.len > 0 => DebugItem::Remove,
            DebugInfo::Lines if self.lines.locals().is_some() => {
                DebugItem::Replace(appended(output, |output| self.lines.write_without_locals(output)).0)
            }
            _ => DebugItem::Keep,
        })
    }

    /// Gives the loaded method new code, or `None` if that would be no smaller than the original with `old_debug`.
    pub(super) fn rewrite(
        &mut self,
        context: &DexContext<'_>,
        item: &MethodItem,
        old_debug: DebugItem,
        output: &mut Vec<u8>,
    ) -> Result<Option<NewMethod>, Failure> {
        let Scratch { body, lines, compiler } = self;
        let method = context.method(item);
        let must_keep = context.options.keeps_all_new_code();
        let keeps_locals = context.options.debug_info == DebugInfo::Keep;
        let locals = if keeps_locals { lines.locals() } else { None };
        let has_locals = locals.is_some();
        let source = Source { method, body, lines: lines.merge_keys(), locals };
        let compiled = compiler.compile(source, context.settings).map_err(skipped)?;
        // At the same length, only shorter try items could make the code smaller.
        let units = compiled.body.units;
        if !must_keep && (units > item.units || (units == item.units && body.tries.is_empty())) {
            return Ok(None);
        }

        let (code, encoded) = appended(output, |output| compiled.body.encode(output));
        encoded.map_err(|error| Failure::Rejected(error.to_string()))?;
        let locals = has_locals.then_some(&compiled.locals[..]);
        let new_code = NewCode { body: &compiled.body, origins: &compiled.origins, locals };
        let moved_lines = moved_lines(context, item, body, lines, new_code);
        let write_debug = |output: &mut _| lines.write(body, new_code, parameter_count(&method), output);
        let debug = match moved_lines.is_none().then(|| appended(output, write_debug)) {
            Some((span, true)) => DebugItem::Replace(span),
            _ => old_debug,
        };
        let new = NewMethod { code, debug, units, saved: compiled.saved, moved_lines };
        if !must_keep && !is_smaller(&new, item, old_debug) {
            return Ok(None);
        }
        Ok(Some(new))
    }
}

fn parameter_count(method: &Method<'_>) -> usize {
    method.proto().parameters.len as usize
}

/// Whether the file gains, also once it is deflated. A debug item that other methods use stays behind.
fn is_smaller(new: &NewMethod, item: &MethodItem, old_debug: DebugItem) -> bool {
    let debug_growth = match (new.debug, old_debug) {
        (DebugItem::Replace(new), _) if item.shares_debug || item.debug.len == 0 => {
            new.len as usize + NEW_DEBUG_OFFSET_BYTES
        }
        (DebugItem::Replace(new), DebugItem::Replace(old)) => new.len.saturating_sub(old.len) as usize,
        (DebugItem::Replace(new), _) => new.len.saturating_sub(item.debug.len) as usize,
        _ => 0,
    };
    let (old_bytes, new_bytes) = (item.code.len as usize, new.code.len as usize);
    (new.units < item.units || new_bytes < old_bytes)
        && new_bytes.next_multiple_of(4) + debug_growth * DEBUG_BYTE_WEIGHT <= old_bytes.next_multiple_of(4)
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
    let lines: Vec<(u32, u32)> = table.throwing(code).map(|(line, pc)| (line, pc + bias)).collect();
    // A higher line may belong to an overload, or lie past the end of the shared table.
    let highest = old.insns.iter().rfind(|insn| insn.op.can_throw())?.pc + bias;
    if lines.last()?.1 > highest || lines.iter().all(|(old, new)| old == new) {
        return None;
    }
    let (class, method) = context.dex.method_name(item.index);
    let moved = MovedLines {
        class: class_name(class),
        method: String::from_utf8_lossy(method).into_owned(),
        descriptor: context.dex.method_descriptor(item.index),
        lines,
        old_lines: bias..=*table.lines().last()?,
    };
    may_move(&moved).then(|| Box::new(moved))
}
