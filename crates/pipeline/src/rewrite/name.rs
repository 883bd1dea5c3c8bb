//! The stage *name*. A code item goes in, the compiler's or the original; the same instructions come out, with
//! register names that deflate well.

use super::context::DexContext;
use dexalloc_dex::{Body, DebugEvent, MethodItem};
use dexalloc_emit::lines::LineTable;
use dexalloc_relabel::{Relabeller, Rules};

/// What a renaming of this method must keep to. `locals` are the events of its table of locals, if it has one.
pub(super) fn rules<'a>(
    context: &'a DexContext<'_>,
    item: &MethodItem,
    locals: Option<&'a [DebugEvent]>,
) -> Rules<'a> {
    let method = context.method(item);
    Rules {
        method,
        pins_this: context.settings.device().pins_this() && !method.is_static(),
        reserved: 0,
        spare: 0..0,
        locals,
    }
}

/// Renames the registers in `code_item`, of which `body` is the decoded form, and tells whether any has changed.
pub(super) fn name(
    relabeller: &mut Relabeller,
    context: &DexContext<'_>,
    item: &MethodItem,
    lines: &LineTable,
    body: &Body,
    code_item: &mut [u8],
) -> bool {
    // A table of locals pins most values, and what is left gains only from the window.
    context.plan.names
        && body.registers <= context.plan.largest_named_frame
        && context.kept_locals(lines).is_none()
        && relabeller.relabel(&rules(context, item, None), body, code_item)
}
