//! Adds up what became of the methods.

use crate::Pass;
use crate::report::{
    Change, DexReport, KeptMethod, MethodCounts, MethodReport, MinSdk, PassReport, Report,
};

/// One DEX file's part of the report.
#[derive(Default)]
pub(crate) struct Tally {
    pub(super) dex: DexReport,
    /// Code units, indexed by `Pass as usize`.
    pub(super) saved: [u64; Pass::ALL.len()],
    pub(super) skipped: Vec<KeptMethod>,
    pub(super) rejected: Vec<KeptMethod>,
    pub(super) method_list: Vec<MethodReport>,
}

impl Tally {
    /// Says that the input is kept after all.
    pub(super) fn undo_rewrites(&mut self) {
        self.dex.methods.unchanged += std::mem::take(&mut self.dex.methods.rewritten);
        self.dex.units.after = self.dex.units.before;
        self.saved.fill(0);
        for method in &mut self.method_list {
            (method.units.after, method.moves.after) = (method.units.before, method.moves.before);
        }
    }
}

pub(super) fn report(min_sdk: MinSdk, tallies: impl IntoIterator<Item = Tally>) -> Report {
    let mut report = Report {
        schema: 1,
        min_sdk,
        methods: MethodCounts::default(),
        file_bytes: Change::default(),
        dex_bytes: Change::default(),
        units: Change::default(),
        dex_files: Vec::new(),
        passes: Vec::new(),
        skipped: Vec::new(),
        rejected: Vec::new(),
        method_list: Vec::new(),
        warnings: Vec::new(),
        notes: Vec::new(),
    };
    let mut saved = [0; Pass::ALL.len()];
    for tally in tallies {
        report.methods.add(tally.dex.methods);
        report.dex_bytes.add(tally.dex.bytes);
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
        report.passes.push(PassReport {
            name: pass.name(),
            units: Change { before, after },
        });
        before = after;
    }
    report.passes.push(PassReport {
        name: "allocation",
        units: Change {
            before,
            after: report.units.after,
        },
    });
    report
}
