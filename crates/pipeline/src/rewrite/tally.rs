//! Adds up what became of the methods.

use super::outcome::{Origin, Outcome, WhyKept, frame_size};
use super::previous::Matched;
use super::{Rewriter, RewrittenDex};
use crate::Pass;
use dexalloc_dex::{Body, Container, DexFile};
use dexalloc_report::{
    Change, DexReport, KeptMethod, MethodReport, PassReport, PreviousReport, Report,
};
use rayon::prelude::*;
use std::collections::BTreeSet;

/// One DEX file's part of the report.
#[derive(Default)]
pub(crate) struct Tally {
    dex: DexReport,
    /// Code units, indexed by `Pass as usize`.
    saved: [u64; Pass::ALL.len()],
    registers: Change,
    matched: Matched,
    unknown_classes: Vec<String>,
    /// An estimate of the bytes that would go if all lines became addresses.
    price_of_lines: u64,
    skipped: Vec<KeptMethod>,
    rejected: Vec<KeptMethod>,
    method_list: Vec<MethodReport>,
}

impl Rewriter<'_> {
    /// Counts what has become of `input`, which lies in `entry`.
    pub(crate) fn tally(&self, entry: &str, input: &Container<'_>, done: &RewrittenDex) -> Tally {
        let mut tally = Tally {
            matched: done.matched,
            unknown_classes: done.unknown_classes.clone(),
            ..Tally::default()
        };
        tally.dex.name = entry.to_owned();
        tally.dex.bytes = Change::new(input.bytes().len() as u64, done.files.size() as u64);
        for (dex, outcomes) in input.files().iter().zip(&done.outcomes) {
            tally.add(dex, outcomes);
            if self.options.list_methods {
                tally
                    .method_list
                    .par_extend(list_methods(entry, dex, outcomes));
            }
        }
        tally
    }
}

impl Tally {
    fn add(&mut self, dex: &DexFile<'_>, outcomes: &[Outcome]) {
        self.price_of_lines += price_of_lines(dex, outcomes);
        for (item, outcome) in dex.methods().iter().zip(outcomes) {
            let (old, counts) = (dex.code(item), &mut self.dex.methods);
            let (code, units) = outcome
                .new
                .as_ref()
                .map_or((old, item.units), |new| (&new.code, new.units));
            self.dex
                .units
                .add(Change::new(item.units.into(), units.into()));
            self.registers
                .add(Change::new(frame_size(old).into(), frame_size(code).into()));
            counts.total += 1;
            let kept = |why: &str| {
                KeptMethod::new(
                    self.dex.name.clone(),
                    dex.method_signature(item.index),
                    why.to_owned(),
                )
            };
            match &outcome.new {
                Ok(new) => {
                    counts.rewritten += 1;
                    if let Origin::Compiled { saved, .. } = new.origin {
                        for (total, units) in self.saved.iter_mut().zip(saved) {
                            *total += u64::from(units);
                        }
                    }
                }
                Err(WhyKept::Skipped(why)) => self.skipped.push(kept(why)),
                Err(WhyKept::Rejected(why)) => self.rejected.push(kept(why)),
                Err(_) => counts.unchanged += 1,
            }
        }
        let counts = &mut self.dex.methods;
        (counts.skipped, counts.rejected) = (self.skipped.len() as u64, self.rejected.len() as u64);
    }
}

/// The methods that are left for their lines would lose about twice their moves and long forms. A debug item of its
/// own also takes its method an offset that repeats nowhere, which adds about half.
fn price_of_lines(dex: &DexFile<'_>, outcomes: &[Outcome]) -> u64 {
    let own_items = dex.methods().iter().filter(|item| !item.shares_debug);
    let debug_bytes: u64 = own_items.map(|item| u64::from(item.debug.len)).sum();
    let tax: u64 = outcomes
        .iter()
        .map(|it| u64::from(it.tax_kept_for_lines))
        .sum();
    2 * 2 * tax + debug_bytes * 3 / 2
}

/// Tells in one line what `--debug-info addresses` would gain. No second run is made, so it can be a point or two off.
pub(super) fn note_on_addresses(tallies: &[Tally]) -> String {
    let price: u64 = tallies.iter().map(|tally| tally.price_of_lines).sum();
    let bytes: u64 = tallies.iter().map(|tally| tally.dex.bytes.before).sum();
    let gain = match (100 * price + bytes / 2) / bytes.max(1) {
        0 => "less than 1%".to_owned(),
        percent => format!("about {percent}%"),
    };
    format!(
        "--debug-info addresses would take {gain} more off the deflated DEX, but needs a new mapping file uploaded"
    )
}

/// Tells how well the last release, which is the file `name`, fits.
pub(super) fn report_previous(name: &str, tallies: &[Tally], report: &mut Report) {
    let matched: Matched = tallies.iter().map(|tally| tally.matched).sum();
    let share = matched.found as f64 / matched.total.max(1) as f64;
    report.previous = Some(PreviousReport::new(share, matched.is_followed));
    if !matched.is_followed {
        report.warnings.push(format!(
            "{name} is ignored, since it does not look like an earlier release of this app"
        ));
    }
}

pub(super) fn sum_up(tallies: Vec<Tally>, report: &mut Report) {
    let unknown: BTreeSet<&String> = tallies.iter().flat_map(|it| &it.unknown_classes).collect();
    report.warnings.extend(unknown.into_iter().map(|class| {
        format!("new code names {class}, which neither the app nor Android's API has; unless a device does, that code throws")
    }));
    let mut saved = [0; Pass::ALL.len()];
    for tally in tallies {
        report.methods.add(tally.dex.methods);
        report.dex_bytes.add(tally.dex.bytes);
        report.registers.add(tally.registers);
        report.units.add(tally.dex.units);
        report.dex_files.push(tally.dex);
        report.skipped.extend(tally.skipped);
        report.rejected.extend(tally.rejected);
        report.method_list.extend(tally.method_list);
        saved
            .iter_mut()
            .zip(tally.saved)
            .for_each(|(total, units)| *total += units);
    }
    let mut before = report.units.before;
    for (pass, saved) in Pass::ALL.iter().zip(saved) {
        let after = before.saturating_sub(saved);
        report
            .passes
            .push(PassReport::new(pass.name(), Change::new(before, after)));
        before = after;
    }
    report.passes.push(PassReport::new(
        "allocation",
        Change::new(before, report.units.after),
    ));
}

fn list_methods(
    entry: &str,
    dex: &DexFile<'_>,
    outcomes: &[Outcome],
) -> impl ParallelIterator<Item = MethodReport> {
    dex.methods()
        .par_iter()
        .zip(outcomes)
        .map_init(Body::default, move |body, (item, outcome)| {
            let old = dex.code(item);
            let (new, units) = outcome
                .new
                .as_ref()
                .map_or((old, item.units), |new| (&new.code, new.units));
            let mut moves = |code| {
                body.decode(code).map_or(0, |()| {
                    body.insns.iter().filter(|insn| insn.op.is_move()).count() as u64
                })
            };
            let units = Change::new(item.units.into(), units.into());
            let moves = Change::new(moves(old), moves(new));
            MethodReport::new(
                entry.to_owned(),
                dex.method_signature(item.index),
                units,
                moves,
            )
        })
}
