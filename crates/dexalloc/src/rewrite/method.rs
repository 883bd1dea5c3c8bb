//! One method from bytes to bytes: decode, verify, compile, encode, compare sizes, check.

use super::{DexContext, MovedLines};
use crate::compile::{Compiler, Source};
use crate::deflated::DeflateModel;
use crate::text::class_name;
use crate::whole_program::AcrossCalls;
use crate::{DebugInfo, MethodEditor, Pass};
use dexalloc_checker::whole_program::{Linker, Verdict};
use dexalloc_checker::{Checker, Fault, FaultKind, LineReader, Lines, Rewrite};
use dexalloc_dex::{Body, DebugEdit, MethodItem, Span};
use dexalloc_emit::lines::{LineTable, NewCode};
use dexalloc_linking::Method;
use std::fmt::Display;

/// What the offset of a debug item costs after deflating, unless other code items repeat it.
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

    fn bytes<'a>(
        self,
        context: &DexContext<'a>,
        item: &MethodItem,
        output: &'a [u8],
    ) -> Option<&'a [u8]> {
        match self.edit(output) {
            DebugEdit::Keep => context.dex.debug_item(item),
            DebugEdit::Remove => None,
            DebugEdit::Replace(bytes) => Some(bytes),
        }
    }
}

pub(super) struct NewMethod {
    /// In the worker's output.
    pub(super) code: Span,
    pub(super) debug: DebugItem,
    pub(super) units: u32,
    /// Whether it is kept whatever its size.
    pub(super) is_forced: bool,
    pub(super) saved: [u32; Pass::ALL.len()],
    pub(super) moved_lines: Option<Box<MovedLines>>,
    /// The indices of the private fields that it needs package access to.
    pub(super) widened: Vec<u32>,
}

/// The two ways to compile a method. A whole-program run tries both, so that it never does worse.
enum Route<'a> {
    AcrossCalls(&'a Linker<'a>),
    /// With what the other way has given, which wins a tie.
    Plain(Option<&'a mut NewMethod>),
}

pub(super) enum Failure {
    Skipped(String),
    Rejected(String),
}

pub(super) fn skipped(reason: impl Display) -> Failure {
    Failure::Skipped(reason.to_string())
}

fn refused(fault: Fault) -> Failure {
    if matches!(fault.kind, FaultKind::WorkLimit) {
        skipped(fault)
    } else {
        Failure::Rejected(fault.to_string())
    }
}

/// Appends to `output` with `write`, and tells where that went.
fn appended<T>(output: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> T) -> (Span, T) {
    let start = output.len();
    let result = write(output);
    (
        Span {
            start: start as u32,
            len: (output.len() - start) as u32,
        },
        result,
    )
}

/// One worker's memory.
#[derive(Default)]
pub(super) struct Scratch {
    body: Body,
    lines: LineTable,
    checker: Checker,
    old_lines: LineReader,
    compiler: Compiler,
    across_calls: AcrossCalls,
    deflate: DeflateModel,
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
        self.checker
            .verify_item(&context.method(item), &self.body)
            .map_err(skipped)?;
        self.read_lines(context, context.dex.debug_item(item))?;
        Ok(match context.options.debug_info {
            DebugInfo::None if item.debug.len > 0 => DebugItem::Remove,
            DebugInfo::Lines if self.lines.locals().is_some() => DebugItem::Replace(
                appended(output, |output| self.lines.write_without_locals(output)).0,
            ),
            _ => DebugItem::Keep,
        })
    }

    /// The loaded method, as the compiler gets it.
    pub(super) fn source<'a>(
        &'a self,
        context: &'a DexContext<'_>,
        item: &MethodItem,
    ) -> Source<'a> {
        let Scratch { body, lines, .. } = self;
        Source {
            method: context.method(item),
            body,
            lines: lines.merge_keys(),
            locals: context.kept_locals(lines),
        }
    }

    /// Lets the caller edit the loaded method. If it does, loads the result and returns its debug item.
    fn edit(
        &mut self,
        context: &DexContext<'_>,
        item: &MethodItem,
        old_debug: DebugItem,
        output: &mut Vec<u8>,
    ) -> Result<Option<DebugItem>, Failure> {
        let (Some(edit), Some(ids)) = (&context.options.editor, &context.ids) else {
            return Ok(None);
        };
        let method = context.method(item);
        let mut editor = MethodEditor::new(context.dex, method, &self.body);
        edit.0(&mut editor);
        let Some(edited) = editor.finish(ids).map_err(skipped)? else {
            return Ok(None);
        };
        self.checker
            .verify(&method, &edited.body)
            .map_err(|fault| skipped(format!("after the edit, {fault}")))?;
        let locals = context
            .kept_locals(&self.lines)
            .map(|events| edited.locals(&self.body, events));
        let code = NewCode {
            body: &edited.body,
            origins: &edited.origins,
            locals: locals.as_deref(),
        };
        let debug = write_debug_item(&mut self.lines, &method, &self.body, code, output)
            .unwrap_or(old_debug);
        self.body = edited.body;
        self.read_lines(context, debug.bytes(context, item, output))?;
        Ok(Some(debug))
    }

    fn read_lines(
        &mut self,
        context: &DexContext<'_>,
        debug_item: Option<&[u8]>,
    ) -> Result<(), Failure> {
        let wanted = context.options.debug_info != DebugInfo::None;
        let read = self.lines.read(
            &self.body,
            debug_item.filter(|_| wanted),
            context.native_pcs && wanted,
        );
        read.ok_or_else(|| skipped("the debug item is too long for the method"))
    }

    /// Gives the loaded method new code, or `None` if that would be no smaller than the original with `old_debug`.
    pub(super) fn rewrite(
        &mut self,
        context: &DexContext<'_>,
        item: &MethodItem,
        old_debug: DebugItem,
        output: &mut Vec<u8>,
    ) -> Result<Option<NewMethod>, Failure> {
        let edited_debug = self.edit(context, item, old_debug, output)?;
        let must_try = edited_debug.is_some()
            || context.options.keeps_all_new_code()
            || context.linker.is_some();
        if !must_try && !context.settings.is_worth_trying(&self.body) {
            return Ok(None);
        }
        // What a call does depends on its class, so methods would no longer agree on the code that they share.
        let mut across_calls = match context.linker.as_ref().filter(|_| !item.shares_code) {
            Some(linker) => self.build(
                context,
                item,
                (old_debug, None),
                Route::AcrossCalls(linker),
                output,
            )?,
            None => None,
        };
        let plain = self.build(
            context,
            item,
            (old_debug, edited_debug),
            Route::Plain(across_calls.as_mut()),
            output,
        )?;
        Ok(plain.or(across_calls))
    }

    fn build(
        &mut self,
        context: &DexContext<'_>,
        item: &MethodItem,
        (old_debug, edited_debug): (DebugItem, Option<DebugItem>),
        mut route: Route<'_>,
        output: &mut Vec<u8>,
    ) -> Result<Option<NewMethod>, Failure> {
        let is_forced = edited_debug.is_some() || context.options.keeps_all_new_code();
        let old_debug = edited_debug.unwrap_or(old_debug);
        let Scratch {
            body,
            lines,
            checker,
            old_lines,
            compiler,
            across_calls,
            deflate,
        } = self;
        let method = context.method(item);
        let locals = context.kept_locals(lines);
        let has_locals = locals.is_some();
        let source = Source {
            method,
            body,
            lines: lines.merge_keys(),
            locals,
        };
        let compiled = match route {
            Route::AcrossCalls(linker) => {
                across_calls.compile(compiler, linker, source, context.settings)
            }
            Route::Plain(_) => Some(
                compiler
                    .compile(source, context.settings)
                    .map_err(skipped)?,
            ),
        };
        let Some(compiled) = compiled else {
            return Ok(None);
        };
        if let Route::Plain(Some(rival)) = &mut route
            && (is_forced || rival.units <= compiled.body.units)
        {
            rival.saved = across_calls.savings(compiled, item.units, rival.units);
            return Ok(None);
        }
        // At the same length, only shorter try items could make the code smaller.
        let units = compiled.body.units;
        if !is_forced && (units > item.units || (units == item.units && body.tries.is_empty())) {
            return Ok(None);
        }

        let (code, encoded) = appended(output, |output| compiled.body.encode(output));
        encoded.map_err(|error| Failure::Rejected(error.to_string()))?;
        let locals = has_locals.then_some(&compiled.locals[..]);
        let new_code = NewCode {
            body: &compiled.body,
            origins: &compiled.origins,
            locals,
        };
        let moved_lines = edited_debug
            .is_none()
            .then(|| moved_lines(context, item, body, lines, new_code))
            .flatten();
        let debug = match moved_lines {
            Some(_) => old_debug,
            None => write_debug_item(lines, &method, body, new_code, output).unwrap_or(old_debug),
        };
        let new = NewMethod {
            code,
            debug,
            units,
            is_forced,
            saved: compiled.saved,
            moved_lines,
            widened: Vec::new(),
        };
        if !is_forced && !is_smaller(&new, item, old_debug) {
            return Ok(None);
        }

        // A table in place of addresses is all new to the file, while the code that it lets go may be mere repeats.
        if let (false, Some(_), DebugItem::Replace(table)) =
            (is_forced, lines.form().pc_bias(), debug)
        {
            let before = context.dex.bytes_before(item);
            let new_bits = deflate.bits(before, &output[code.range()])
                + deflate.bits(&[], &output[table.range()]);
            if new_bits + 8 * NEW_DEBUG_OFFSET_BYTES > deflate.bits(before, context.dex.code(item))
            {
                return Ok(None);
            }
        }

        let debug_item = debug.bytes(context, item, output);
        let pairs = new
            .moved_lines
            .as_ref()
            .map_or(&[][..], |moved| &moved.lines);
        let agree = |old, new| {
            pairs
                .binary_search_by_key(&(new, old), |&(old, new)| (new, old))
                .is_ok()
        };
        let old_item = edited_debug
            .unwrap_or_default()
            .bytes(context, item, output);
        let keeps_lines = context.options.debug_info != DebugInfo::None
            && (old_item.is_some() || context.native_pcs);
        let lines = match keeps_lines
            .then(|| old_lines.read(body, old_item))
            .transpose()
            .map_err(skipped)?
        {
            None => Lines::Ignore,
            Some(original) if new.moved_lines.is_some() => Lines::Mapped {
                original,
                debug_item,
                agree: &agree,
            },
            Some(original) => Lines::Same {
                original,
                debug_item,
            },
        };
        let (code_item, min_sdk) = (&output[code.range()], context.settings.min_sdk);
        let rewrite = Rewrite {
            original: body,
            code_item,
            lines,
            stands_for: &compiled.stands_for,
            min_sdk,
        };
        let Route::AcrossCalls(linker) = route else {
            checker.check(&method, &rewrite).map_err(refused)?;
            return Ok(Some(new));
        };
        Ok(
            match across_calls
                .checker
                .check(linker, &method, &rewrite, &across_calls.changes)
                .map_err(refused)?
            {
                Verdict::Right { widened } => Some(NewMethod { widened, ..new }),
                Verdict::Unfit => None,
            },
        )
    }
}

/// `None` if the item that the method has serves the new code as well.
fn write_debug_item(
    lines: &mut LineTable,
    method: &Method<'_>,
    old: &Body,
    code: NewCode<'_>,
    output: &mut Vec<u8>,
) -> Option<DebugItem> {
    let parameters = method.proto().parameters.len as usize;
    let (span, is_new) = appended(output, |output| lines.write(old, code, parameters, output));
    is_new.then_some(DebugItem::Replace(span))
}

/// Whether the file gains. A debug item that other methods use stays behind.
fn is_smaller(new: &NewMethod, item: &MethodItem, old_debug: DebugItem) -> bool {
    let debug_growth = match (new.debug, old_debug) {
        (DebugItem::Replace(new), _) if item.shares_debug || item.debug.len == 0 => {
            new.len as usize + NEW_DEBUG_OFFSET_BYTES
        }
        (DebugItem::Replace(new), DebugItem::Replace(old)) => {
            new.len.saturating_sub(old.len) as usize
        }
        (DebugItem::Replace(new), _) => new.len.saturating_sub(item.debug.len) as usize,
        _ => 0,
    };
    let (old_bytes, new_bytes) = (item.code.len as usize, new.code.len as usize);
    (new.units < item.units || new_bytes < old_bytes)
        && new_bytes.next_multiple_of(4) + debug_growth <= old_bytes.next_multiple_of(4)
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
