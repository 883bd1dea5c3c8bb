//! One DEX file from bytes to bytes, its methods spread over the threads.

mod check;
mod context;
mod inspect;
mod lines;
mod method;
mod names;
mod order;
mod outcome;
mod packaging;
mod schedule;
mod size;
mod tally;
mod worker;
mod write;

pub(crate) use context::MayMove;
pub(crate) use packaging::Packaging;
pub(crate) use tally::Tally;
pub(crate) use write::Written;

use crate::edit::IdIndex;
use crate::program::Program;
use crate::report::{Change, KeptMethod, MethodReport, MinSdk, Report};
use crate::selection::Selection;
use crate::{DebugInfo, Error, Options};
use context::DexContext;
use dexalloc_checker::whole_program::{Linker, World};
use dexalloc_compile::{REACHABILITY_SENSITIVE, Settings};
use dexalloc_dex::{Body, Changes, Container, DexError, DexFile, Edit, Marker, code_item_units};
use dexalloc_linking::Symbols;
use dexalloc_model::Model;
use dexalloc_package::mapping::MovedLines;
use outcome::Failure;
use rayon::prelude::*;
use schedule::Schedule;
use std::sync::atomic::{AtomicU64, Ordering};
use worker::{Results, Worker};

const MORE_THAN_PADDING: usize = 12;

pub(crate) struct RewrittenDex {
    pub(crate) files: Written,
    pub(crate) tally: Tally,
    pub(crate) moved_lines: Vec<MovedLines>,
}

/// Rewrites the DEX files of one app, in any order and on any threads.
pub(crate) struct Rewriter<'a> {
    options: &'a Options,
    program: Program,
    min_sdk: MinSdk,
    settings: Settings,
    selection: Selection,
    world: Option<World>,
    packaging: Packaging,
    units_done: AtomicU64,
}

impl<'a> Rewriter<'a> {
    /// The last two arguments are what the manifest says.
    pub(crate) fn new(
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

    /// Rewrites the DEX file in the archive entry `entry`, which is "" for a bare file.
    pub(crate) fn rewrite(
        &self,
        entry: &str,
        container: &Container<'_>,
        may_move: MayMove<'_>,
    ) -> Result<RewrittenDex, Error> {
        self.rewrite_container(entry, container, may_move)
            .map_err(|error| error.in_entry(entry))
    }

    /// Sums up the files. The sizes of the whole input and output are left to the caller.
    pub(crate) fn report(&self, tallies: impl IntoIterator<Item = Tally>) -> Report {
        let mut report = tally::report(self.min_sdk, tallies);
        report.warnings.extend(
            self.selection
                .unmatched()
                .map(|glob| format!("the glob '{glob}' matches no method")),
        );
        report
    }

    fn rewrite_container(
        &self,
        entry: &str,
        input: &Container<'_>,
        may_move: MayMove<'_>,
    ) -> Result<RewrittenDex, Error> {
        let rewrite_files = || {
            input
                .files()
                .iter()
                .map(|dex| self.rewrite_methods(dex, may_move))
                .collect()
        };
        let (results, model): (Result<Vec<_>, _>, _) =
            rayon::join(rewrite_files, || Model::read(input));
        let (model, mut results) = (model?, results?);
        let mut done = RewrittenDex {
            files: Written::default(),
            tally: Tally::default(),
            moved_lines: Vec::new(),
        };
        done.tally.dex.name = entry.to_owned();
        let mut changes = Vec::new();
        for (dex, results) in input.files().iter().zip(&mut results) {
            done.add(dex, results);
            let own = self.changes(dex, results);
            if self.options.list_methods {
                let methods = list_methods(entry, dex, &own.edits);
                done.tally.method_list.par_extend(methods);
            }
            changes.push(own);
        }
        done.files = self.write(input, model, &changes)?;

        // Padding can cost a small file more than its methods gain, and is itself no reason to change a file.
        let old_size = input.bytes().len();
        let least_gain = if done.tally.dex.methods.rewritten > 0 {
            0
        } else {
            MORE_THAN_PADDING
        };
        let gains = done.files.size() + least_gain <= old_size;
        let options = self.options;
        if !gains
            && options.debug_info == DebugInfo::Keep
            && !options.force_rewrite
            && !options.instruments()
        {
            done.files = Written::copy_of(input);
            done.tally.undo_rewrites();
            done.moved_lines.clear();
        }
        done.tally.dex.bytes = Change {
            before: old_size as u64,
            after: done.files.size() as u64,
        };
        Ok(done)
    }

    /// Everything that is to change in one file.
    fn changes<'b>(&self, dex: &DexFile<'_>, results: &'b [Results]) -> Changes<'b> {
        let mut edits = vec![Edit::default(); dex.methods().len()];
        for (position, edit) in results.iter().flat_map(Results::edits) {
            edits[position] = edit;
        }
        let widened = results.iter().flat_map(|results| &results.widened);
        Changes {
            edits,
            widened_fields: widened.copied().collect(),
            addresses_are_lines: self.has_native_pcs(&dex.markers())
                && self.options.debug_info != DebugInfo::None,
            ..Changes::default()
        }
    }

    /// Whether a method without a debug item has its addresses for lines, in a file with these markers.
    fn has_native_pcs(&self, own_markers: &[Marker]) -> bool {
        let markers = if own_markers.is_empty() {
            self.program.markers()
        } else {
            own_markers
        };
        markers.iter().any(Marker::uses_native_pcs)
    }

    fn context<'b>(
        &'b self,
        dex: &'b DexFile<'b>,
        symbols: &'b Symbols<'b>,
        own_markers: &[Marker],
        may_move: MayMove<'b>,
    ) -> Result<DexContext<'b>, DexError> {
        Ok(DexContext {
            options: self.options,
            settings: &self.settings,
            selection: &self.selection,
            dex,
            symbols,
            ids: self.options.editor.is_some().then(|| IdIndex::new(symbols)),
            linker: self.world.as_ref().map(|world| Linker::new(world, symbols)),
            reachability_sensitive: dex.classes_with_annotated_member(REACHABILITY_SENSITIVE)?,
            native_pcs: self.has_native_pcs(own_markers),
            may_move,
        })
    }

    fn rewrite_methods(
        &self,
        dex: &DexFile<'_>,
        may_move: MayMove<'_>,
    ) -> Result<Vec<Results>, DexError> {
        let (symbols, (own_markers, schedule)) = rayon::join(
            || Symbols::of(dex, self.program.classes()),
            || (dex.markers(), Schedule::new(dex.methods())),
        );
        let symbols = symbols?;
        let context = self.context(dex, &symbols, &own_markers, may_move)?;
        let work = |_| {
            let mut worker = Worker::new(&context);
            while let Some(positions) = schedule.take() {
                worker.process(positions);
                self.report_progress(dex, positions);
            }
            worker.finish()
        };
        let workers = rayon::current_num_threads().min(schedule.batch_count());
        Ok((0..workers)
            .into_par_iter()
            .with_max_len(1)
            .map(work)
            .collect())
    }

    fn report_progress(&self, dex: &DexFile<'_>, positions: &[u32]) {
        if let Some(progress) = &self.options.progress {
            let units = positions
                .iter()
                .map(|&position| u64::from(dex.methods()[position as usize].units))
                .sum();
            progress.0(
                self.units_done.fetch_add(units, Ordering::Relaxed) + units,
                self.program.units(),
            );
        }
    }
}

/// Takes one list from each worker's results, and puts the items in the order of the file.
fn in_file_order<T>(
    results: &mut [Results],
    list: impl Fn(&mut Results) -> &mut Vec<(u32, T)>,
) -> Vec<(u32, T)> {
    let mut items: Vec<(u32, T)> = results
        .iter_mut()
        .flat_map(|results| std::mem::take(list(results)))
        .collect();
    items.sort_unstable_by_key(|&(position, _)| position);
    items
}

impl RewrittenDex {
    fn add(&mut self, dex: &DexFile<'_>, results: &mut [Results]) {
        let tally = &mut self.tally;
        for results in results.iter() {
            tally.dex.methods.rewritten += results.rewritten;
            tally.dex.units.after += results.units_after;
            tally
                .saved
                .iter_mut()
                .zip(results.saved)
                .for_each(|(total, units)| *total += units);
        }
        for (position, failure) in in_file_order(results, |results| &mut results.failures) {
            let (list, reason) = match failure {
                Failure::Skipped(reason) => (&mut tally.skipped, reason),
                Failure::Rejected(reason) => (&mut tally.rejected, reason),
            };
            let method = dex.method_signature(dex.methods()[position as usize].index);
            list.push(KeptMethod {
                dex: tally.dex.name.clone(),
                method,
                reason,
            });
        }
        tally.dex.units.before += dex
            .methods()
            .iter()
            .map(|method| u64::from(method.units))
            .sum::<u64>();
        let counts = &mut tally.dex.methods;
        counts.total += dex.methods().len() as u64;
        (counts.skipped, counts.rejected) =
            (tally.skipped.len() as u64, tally.rejected.len() as u64);
        counts.unchanged = counts.total - counts.rewritten - counts.skipped - counts.rejected;
        let moved_lines = in_file_order(results, |results| &mut results.moved_lines);
        self.moved_lines
            .extend(moved_lines.into_iter().map(|(_, moved)| moved));
    }
}

fn list_methods(
    entry: &str,
    dex: &DexFile<'_>,
    edits: &[Edit<'_>],
) -> impl ParallelIterator<Item = MethodReport> {
    dex.methods()
        .par_iter()
        .zip(edits)
        .map_init(Body::default, move |body, (item, edit)| {
            let (old, new) = (dex.code(item), edit.code.unwrap_or(dex.code(item)));
            let mut moves = |code| {
                body.decode(code).map_or(0, |()| {
                    body.insns.iter().filter(|insn| insn.op.is_move()).count() as u64
                })
            };
            MethodReport {
                dex: entry.to_owned(),
                method: dex.method_signature(item.index),
                units: Change {
                    before: item.units.into(),
                    after: code_item_units(new).unwrap_or(0).into(),
                },
                moves: Change {
                    before: moves(old),
                    after: moves(new),
                },
            }
        })
}
