//! The stage *weigh*. New code goes in; the verdict on whether it is worth keeping comes out.
//!
//! The cost is deflated bytes, and only a finished [`file`] can be measured in them. The tests of one method estimate
//! that cost, the cheapest test first. Besides, neither the bytes of a file nor the sum of its frames may grow.

use super::context::DexContext;
use super::original::Original;
use super::outcome::{DebugItem, NewMethod, Outcome, WhyKept, frame_size};
use crate::DebugInfo;
use crate::plan::Demand;
use dexalloc_dex::{Body, DexFile, MethodItem};
use dexalloc_layout::DeflateModel;
use dexalloc_report::Change;
use std::cmp::Reverse;

/// What the offset of a debug item costs after deflating, unless other code items repeat it.
const NEW_DEBUG_OFFSET_BYTES: usize = 2;
/// Other padding and another checksum move the size of a file by about this much, which is no reason to change it.
const NOISE_BYTES: u64 = 12;
/// On two dozen files the quick compressor saw at most 0.6% more of a small gain than zlib did.
const CLEAR_GAIN_PERMILLE: u64 = 20;
/// A smaller file is quickly measured in full, and chance has more of a say in it.
const SMALL_FILE_BYTES: u64 = 200_000;

/// See [`Source::goal`](dexalloc_compile::Source::goal). Where addresses are lines and must stay, new code needs a line
/// table, which takes about a byte for each instruction that can throw.
pub(super) fn goal(
    context: &DexContext<'_>,
    item: &MethodItem,
    original: &Original,
    demand: Demand,
) -> Option<u32> {
    let Original { body, lines, .. } = original;
    let mut table_bytes = 0;
    if lines.form().pc_bias().is_some() && !context.frees(item) {
        table_bytes = body.insns.iter().filter(|insn| insn.op.can_throw()).count() as u32;
    }
    (demand != Demand::Compiled).then(|| body.units - table_bytes / 2)
}

/// Spares hopeless methods the work of compiling.
pub(super) fn prospects(
    context: &DexContext<'_>,
    item: &MethodItem,
    body: &Body,
    goal: u32,
) -> Result<(), WhyKept> {
    let settings = &context.settings;
    let has_lines =
        context.debug_info != DebugInfo::None && (item.debug.len > 0 || context.native_pcs);
    if !settings.is_worth_trying(body, has_lines && !context.frees(item)) {
        Err(WhyKept::PassedOver)
    } else if !settings.may_reach(body, goal) {
        Err(WhyKept::DebugItemCostsMore)
    } else {
        Ok(())
    }
}

/// Spares most losers the work of encoding. At the same length, only shorter try items could make the code smaller.
pub(super) fn length(old: &Body, new: &Body) -> Result<(), WhyKept> {
    if new.units > old.units || (new.units == old.units && old.tries.is_empty()) {
        return Err(WhyKept::NoShorter);
    }
    Ok(())
}

/// Compares the encoded code and debug item of `new` with the original's.
pub(super) fn method(
    deflate: &mut DeflateModel,
    context: &DexContext<'_>,
    item: &MethodItem,
    original: &Original,
    new: &NewMethod,
) -> Result<(), WhyKept> {
    let old_code = context.dex.code(item);
    if new.units == item.units && new.code.len() >= old_code.len() {
        return Err(WhyKept::NoShorter);
    }
    let table = new.debug.bytes(None);
    // A debug item that other methods use stays in the file.
    let debug_growth = match (table, original.debug.bytes(context.dex.debug_item(item))) {
        (None, _) => 0,
        (Some(table), Some(old)) if !item.shares_debug => table.len().saturating_sub(old.len()),
        (Some(table), _) => table.len() + NEW_DEBUG_OFFSET_BYTES,
    };
    if new.code.len().next_multiple_of(4) + debug_growth > old_code.len().next_multiple_of(4) {
        return Err(WhyKept::DebugItemCostsMore);
    }

    // A table in place of addresses is all new to the file, while the instructions that new code saves may repeat
    // earlier ones and so cost next to nothing.
    if let (Some(_), Some(table)) = (original.lines.form().pc_bias(), table) {
        let before = context.dex.bytes_before(item);
        let new_bits = deflate.bits(before, &new.code) + deflate.bits(&[], table);
        if new_bits + 8 * NEW_DEBUG_OFFSET_BYTES > deflate.bits(before, old_code) {
            return Err(WhyKept::DeflatesWorse);
        }
    }
    Ok(())
}

/// Undoes the new code that is not worth keeping in view of the other methods of its file.
pub(super) fn neighbours(context: &DexContext<'_>, outcomes: &mut [Outcome]) {
    keep_sharing(context.dex, outcomes);
    if context.plan.limits_frames {
        limit_frames(context.dex, outcomes);
    }
}

/// Methods that share a code item get new code only if they can go on sharing it.
fn keep_sharing(dex: &DexFile<'_>, outcomes: &mut [Outcome]) {
    fn items(outcome: &Outcome) -> Option<(&[u8], &DebugItem)> {
        outcome
            .new
            .as_ref()
            .ok()
            .map(|new| (&*new.code, &new.debug))
    }
    let methods = dex.methods();
    let mut positions: Vec<usize> = (0..methods.len())
        .filter(|&at| methods[at].shares_code)
        .collect();
    positions.sort_by_key(|&at| methods[at].code.start);
    for sharers in positions.chunk_by(|&a, &b| methods[a].code == methods[b].code) {
        let first = items(&outcomes[sharers[0]]);
        if sharers.iter().all(|&at| items(&outcomes[at]) == first) {
            continue;
        }
        for &at in sharers {
            if (outcomes[at].new.as_ref()).is_ok_and(|new| new.demand == Demand::Smaller) {
                outcomes[at].undo(WhyKept::SharersDisagree);
            }
        }
    }
}

/// Gives up new code until the frames add up to no more than they did. One method may buy shorter code with a larger
/// frame, but an app must not, since the interpreter clears a frame on each call.
fn limit_frames(dex: &DexFile<'_>, outcomes: &mut [Outcome]) {
    let (mut excess, mut growers) = (0, Vec::new());
    for (position, (item, outcome)) in dex.methods().iter().zip(&*outcomes).enumerate() {
        let Ok(new) = &outcome.new else { continue };
        let growth = i64::from(frame_size(&new.code)) - i64::from(frame_size(dex.code(item)));
        excess += growth;
        if growth > 0 && !item.shares_code {
            let saved = i64::from(item.units) - i64::from(new.units);
            growers.push((Reverse((growth << 16) / saved.max(1)), position, growth));
        }
    }
    growers.sort_unstable();
    for (_, position, growth) in growers {
        if excess > 0 {
            outcomes[position].undo(WhyKept::FramesGrow);
            excess -= growth;
        }
    }
}

/// Whether a finished file gains so much that a quick compressor can tell, given its plain and its
/// [rough](dexalloc_package::zip::rough_download_size) size. Deflating both sides with zlib would take a third of the time of
/// `--effort fast`.
pub(super) fn is_clear_gain(bytes: Change, rough: Change) -> bool {
    bytes.before >= SMALL_FILE_BYTES
        && bytes.after <= bytes.before
        && rough.after * 1000 <= rough.before * (1000 - CLEAR_GAIN_PERMILLE)
}

/// Whether a finished file is to take the place of the input, given its plain and its deflated size.
pub(super) fn file(bytes: Change, download: Change, has_new_code: bool) -> bool {
    let gains = |size: Change, least| size.after + least <= size.before;
    let is_worth_a_change =
        has_new_code || gains(download, NOISE_BYTES) || gains(bytes, NOISE_BYTES);
    gains(download, 0) && gains(bytes, 0) && is_worth_a_change
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_file_that_gains_much_is_spared_its_measuring() {
        let is_clear = |before, after, rough| {
            is_clear_gain(Change::new(before, after), Change::new(1000, rough))
        };
        assert!(is_clear(300_000, 300_000, 970));
        assert!(!is_clear(300_000, 300_000, 990));
        assert!(!is_clear(300_000, 300_004, 900));
        assert!(!is_clear(3_000, 2_000, 500));
    }

    #[test]
    fn a_file_is_judged_by_its_download_and_never_grows() {
        let keeps = |bytes, download, has_new_code| {
            file(
                Change::new(1000, bytes),
                Change::new(500, download),
                has_new_code,
            )
        };
        assert!(keeps(1000, 499, true));
        assert!(!keeps(900, 501, true));
        assert!(!keeps(1004, 400, true));
        assert!(keeps(1000, 450, false));
        assert!(!keeps(996, 497, false));
    }
}
