//! The driver: one DEX file from bytes to bytes.
//!
//! The methods of a file go through five stages, each in a module of its name: [`compile`], [`weigh`], [`name`],
//! [`place`] and [`check`]. The [`Plan`] says what a command asks of them. Each method has one [`Outcome`], from which
//! all else is derived. The check comes last and sees what is written. If it refuses a method, that method is undone
//! and the file is placed again; see [`rounds`]. Registers are named twice: by the method alone, and after placing by [`fit`].

mod addresses;
mod check;
mod compile;
mod context;
mod fit;
mod inspect;
mod name;
mod order;
mod original;
mod outcome;
mod packaging;
mod place;
mod previous;
mod rounds;
mod schedule;
mod tally;
#[cfg(test)]
mod tests;
mod transform;
mod weigh;
mod write;

pub(crate) use addresses::{CanFollow, MovedFile};
pub(crate) use packaging::Packaging;
pub(crate) use previous::Previous;
pub(crate) use tally::Tally;
pub(crate) use write::Written;

use crate::additions::{Drafts, FileEdits, unknown_classes};
use crate::plan::Plan;
use crate::program::Program;
use crate::selection::Selection;
use crate::{DebugInfo, Error, Options};
use addresses::{FreeGroups, Numbering};
use compile::Worker;
use context::{DexContext, serves_debugger};
use dexalloc_compile::{Links, REACHABILITY_SENSITIVE, Settings, Survey};
use dexalloc_dex::{Container, DexError, DexFile};
use dexalloc_edit::MethodSite;
use dexalloc_linking::Symbols;
use dexalloc_model::Model;
use dexalloc_package::mapping::Mapping;
use dexalloc_package::zip::download_size;
use dexalloc_report::{Change, MinSdk, Report};
use outcome::{Outcome, WhyKept};
use previous::Matched;
use schedule::map_methods;
use std::sync::atomic::{AtomicU64, Ordering};

/// What takes the place of one container, and what the mapping and the report need to follow it.
pub(crate) struct RewrittenDex {
    pub(crate) files: Written,
    /// Each of the files as a store sends it. Empty if the input is copied, or if nothing needs the download's size.
    pub(crate) deflated: Vec<Vec<u8>>,
    pub(crate) download: Change,
    /// Takes the place of `download` where only weighing needs that.
    rough_download: Option<Change>,
    pub(crate) moved_lines: Vec<MovedFile>,
    matched: Matched,
    /// What edits name, though neither the app nor the platform has it.
    unknown_classes: Vec<String>,
    /// By file and position.
    outcomes: Vec<Vec<Outcome>>,
}

/// What is known and needed of deflated sizes, so that nothing is deflated twice.
#[derive(Clone, Copy, Default)]
struct Deflating {
    /// The deflated size of the input, once it is measured.
    old_download: Option<u64>,
    /// Whether the caller packs the new files as a store sends them.
    packs_output: bool,
}

/// One file of a container between the stages.
struct FileInWork<'a> {
    context: DexContext<'a>,
    groups: FreeGroups,
    /// By position in [`DexFile::methods`].
    outcomes: Vec<Outcome>,
    /// From the last placing.
    numbering: Numbering,
    /// The methods on which the last placing has failed, by position.
    failures: Vec<(usize, WhyKept)>,
}

/// Rewrites the DEX files of one app, in any order and on any threads.
pub struct Rewriter<'a> {
    options: &'a Options,
    plan: Plan,
    program: Program,
    min_sdk: MinSdk,
    settings: Settings,
    selection: Selection,
    world: Option<Survey>,
    packaging: Packaging,
    units_done: AtomicU64,
}

impl<'a> Rewriter<'a> {
    /// The last two arguments are what the manifest says.
    pub fn new(
        mut program: Program,
        options: &'a Options,
        min_sdk: Option<u32>,
        debuggable: bool,
    ) -> Self {
        let min_sdk = program.min_sdk(options, min_sdk);
        let debuggable = debuggable || program.markers().iter().any(|marker| marker.is_debug);
        let settings = options.settings(min_sdk.value, debuggable);
        let selection = Selection::new(options);
        let world = program
            .take_originals()
            .and_then(|files| selection.survey(&files, program.classes(), options));
        Rewriter {
            options,
            plan: Plan::new(options),
            program,
            min_sdk,
            settings,
            selection,
            world,
            packaging: Packaging::default(),
            units_done: AtomicU64::new(0),
        }
    }

    pub(crate) fn with_packaging(self, packaging: Packaging) -> Self {
        Rewriter { packaging, ..self }
    }

    /// Sums up the files. The sizes of the whole input and output are left to the caller.
    pub(crate) fn finish(
        self,
        tallies: Vec<Tally>,
        mapping: Option<&Mapping<'_>>,
    ) -> (Report, Vec<MethodSite>) {
        let markers = self.program.markers();
        let is_of_r8 = markers.iter().any(|marker| marker.tool.starts_with("R8"));
        let note =
            (is_of_r8 && self.plan.pays_for_lines).then(|| tally::note_on_addresses(&tallies));
        let mut report = Report::new(self.plan.command, self.settings.reserved, self.min_sdk);
        if let Some(previous) = &self.packaging.previous {
            tally::report_previous(&previous.name, &tallies, &mut report);
        }
        tally::sum_up(tallies, &mut report);
        report.notes.extend(note);
        report.warnings.extend(
            self.selection
                .unmatched()
                .map(|glob| format!("the glob '{glob}' matches no method")),
        );
        if self.packaging.text_profile_is_foreign() {
            let warning = "the text profile names no start-up method of this app; it needs the names that R8 has given";
            report.warnings.push(warning.to_owned());
        }
        let left = report.methods.skipped + report.methods.rejected;
        if let (Some(what), 1..) = (self.plan.shortfall, left) {
            let total = report.methods.total;
            report.warnings.push(format!(
                "{left} of {total} methods are NOT changed, and {what}"
            ));
        }
        let sites = self
            .program
            .sites
            .map(|sites| sites.finish(self.options, mapping, &mut report));
        (report, sites.unwrap_or_default())
    }

    /// Rewrites the DEX file in the archive entry `entry`, which is "" for a bare file. An error does not name it.
    /// If the caller `packs_output` with zlib, the result has it deflated.
    pub(crate) fn rewrite(
        &self,
        entry: &str,
        input: &Container<'_>,
        can_follow: Option<&CanFollow<'_>>,
        packs_output: bool,
    ) -> Result<RewrittenDex, Error> {
        if let Some(transform) = &self.options.transform {
            return self.transform(entry, input, &*transform.0);
        }
        let mut deflating = Deflating {
            old_download: None,
            packs_output,
        };
        let mut done = self.attempt(self.world.as_ref(), entry, input, can_follow, deflating)?;
        let mut outcomes = done.outcomes.iter().flatten();
        // A change to a few methods shifts the order of all code after them, which moves the deflated size by more
        // than the changes that cross calls save. Only the finished files can tell which way is better. A rejection
        // is a bug, which the other way must not hide.
        if self.plan.weighs_crossing
            && !outcomes.any(|it| matches!(it.new, Err(WhyKept::Rejected(_))))
        {
            deflating.old_download = Some(done.download.before);
            let plain = self.attempt(None, entry, input, can_follow, deflating)?;
            if plain.download.after < done.download.after || plain.files.size() < done.files.size()
            {
                done = plain;
            }
        }
        Ok(done)
    }

    /// Makes the new files, and falls back on the input if they are no gain. Changes cross calls only if `world` is
    /// given.
    fn attempt(
        &self,
        world: Option<&Survey>,
        entry: &str,
        input: &Container<'_>,
        can_follow: Option<&CanFollow<'_>>,
        deflating: Deflating,
    ) -> Result<RewrittenDex, Error> {
        let mut done = self.run_stages(world, entry, input, can_follow, deflating)?;
        if !self.plan.weighs_files {
            return Ok(done);
        }
        let bytes = Change::new(input.bytes().len() as u64, done.files.size() as u64);
        if let Some(rough) = done.rough_download {
            if weigh::is_clear_gain(bytes, rough) {
                return Ok(done);
            }
            if done.deflated.is_empty() {
                done.deflated = done.files.deflated();
            }
            let before = (deflating.old_download).unwrap_or_else(|| download_size(input.bytes()));
            done.download = Change::new(before, total_size(&done.deflated));
        }
        let has_new_code = done.outcomes.iter().flatten().any(|it| it.new.is_ok());
        if weigh::file(bytes, done.download, has_new_code) {
            return Ok(done);
        }
        // In a small file, the shared tables of overloads can cost more than moving lines gains.
        if !done.moved_lines.is_empty() {
            let old_download = Some(done.download.before);
            return self.attempt(
                world,
                entry,
                input,
                None,
                Deflating {
                    old_download,
                    ..deflating
                },
            );
        }
        for outcome in done.outcomes.iter_mut().flatten() {
            outcome.undo(WhyKept::FileGrows);
        }
        (done.files, done.deflated) = (Written::copy_of(input), Vec::new());
        done.download.after = done.download.before;
        Ok(done)
    }

    /// Takes the files of a container through every stage.
    fn run_stages(
        &self,
        world: Option<&Survey>,
        entry: &str,
        input: &Container<'_>,
        can_follow: Option<&CanFollow<'_>>,
        deflating: Deflating,
    ) -> Result<RewrittenDex, Error> {
        let drafts = input.files().iter().map(|dex| self.drafts(dex));
        let drafts: Vec<Drafts> = drafts.collect::<Result<_, _>>()?;
        let classes: Vec<_> = drafts
            .iter()
            .map(|it| it.classes(self.program.classes()))
            .collect();
        let mut tables = Vec::new();
        for (dex, (drafts, classes)) in input.files().iter().zip(drafts.iter().zip(&classes)) {
            let (mut symbols, sites) = (Symbols::of(dex, classes)?, self.program.sites.as_ref());
            let edits =
                (self.options.edits()).then(|| FileEdits::new(dex, drafts, sites, &mut symbols));
            tables.push((dex, symbols, edits));
        }
        let compile_files = || -> Result<Vec<_>, DexError> {
            let contexts = tables.iter().map(|(dex, symbols, edits)| {
                self.context(world, dex, symbols, edits.as_ref(), can_follow)
            });
            contexts.map(|context| Ok(self.compile(context?))).collect()
        };
        let (files, model) = rayon::join(compile_files, || self.model(input));
        let mut done = self.place_and_check(entry, input, model?, files?, deflating)?;
        for extended in &classes {
            (done.unknown_classes).extend(unknown_classes(self.program.classes(), extended));
        }
        Ok(done)
    }

    /// Whether the deflated sizes of this entry are needed exactly.
    fn measures(&self, entry: &str) -> bool {
        self.plan.weighs_crossing || self.options.measures_download_of(entry)
    }

    fn model<'b>(&'b self, input: &'b Container<'b>) -> Result<Model<'b>, Error> {
        Ok(Model::new(self.program.classes().names()).load(input)?)
    }

    /// Shows the methods of a file to the caller's editor, if there is one.
    fn drafts(&self, dex: &DexFile<'_>) -> Result<Drafts, DexError> {
        if self.options.editor.is_none() {
            return Ok(Drafts::default());
        }
        let symbols = Symbols::of(dex, self.program.classes())?;
        let native_pcs = self.program.has_native_pcs(dex);
        Ok(Drafts::collect(
            dex,
            &symbols,
            self.options,
            &self.selection,
            native_pcs,
        ))
    }

    fn context<'b>(
        &'b self,
        world: Option<&'b Survey>,
        dex: &'b DexFile<'b>,
        symbols: &'b Symbols<'b>,
        edits: Option<&'b FileEdits<'b>>,
        can_follow: Option<&CanFollow<'_>>,
    ) -> Result<(DexContext<'b>, FreeGroups), DexError> {
        let mut context = DexContext {
            plan: self.plan,
            debug_info: self.options.debug_info,
            stopwatch: &self.options.stopwatch,
            settings: Settings {
                debuggable: self.settings.debuggable
                    || serves_debugger(dex, self.options.debug_info),
                ..self.settings
            },
            selection: &self.selection,
            dex,
            symbols,
            edits,
            links: world.map(|world| Links::new(world, symbols, self.min_sdk.value)),
            reachability_sensitive: dex.classes_with_annotated_member(REACHABILITY_SENSITIVE)?,
            native_pcs: self.program.has_native_pcs(dex),
            free_methods: Vec::new(),
        };
        let groups = match can_follow {
            Some(can_follow) if context.debug_info != DebugInfo::None => {
                FreeGroups::new(&context, can_follow)
            }
            _ => FreeGroups::default(),
        };
        context.free_methods = groups.free_methods(dex);
        Ok((context, groups))
    }

    fn compile<'b>(&self, (context, groups): (DexContext<'b>, FreeGroups)) -> FileInWork<'b> {
        let methods = context.dex.methods();
        let work = |worker: &mut Worker, position| worker.run(&context, &methods[position]);
        let outcomes = map_methods(methods, work, |units| {
            if let Some(progress) = &self.options.progress {
                // A file may be compiled twice.
                let done = self.units_done.fetch_add(units, Ordering::Relaxed) + units;
                progress.0(done.min(self.program.units()), self.program.units());
            }
        });
        FileInWork {
            context,
            groups,
            outcomes,
            numbering: Numbering::default(),
            failures: Vec::new(),
        }
    }
}

fn total_size(files: &[Vec<u8>]) -> u64 {
    files.iter().map(|file| file.len() as u64).sum()
}
