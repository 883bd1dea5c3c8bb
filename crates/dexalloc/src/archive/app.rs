//! An APK, JAR or bundle in three steps: learn the classes, rewrite the DEX files, write the archive.
//!
//! Each step holds only a few DEX files at a time, so the first two inflate them separately.

use super::layout::{self, Layout};
use super::mapping::MappingUpdate;
use super::profiles;
use super::spool::{Spool, Spooled};
use crate::program::{Program, parse};
use crate::rewrite::{Rewriter, Tally};
use crate::{Effort, Error, Options, Output, Report};
use dexalloc_model::Moves;
use dexalloc_package::profile::DexChanges;
use dexalloc_package::signature::{self, Unsigned};
use dexalloc_package::zip::{Archive, Entry, Level, Packed, Writer};
use rayon::prelude::*;
use std::collections::HashMap;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

/// With one file the threads would idle while it is inflated, written and deflated; each more costs its memory.
const MAX_FILES_IN_FLIGHT: usize = 8;

struct App<'a> {
    archive: &'a Archive<'a>,
    layout: Layout,
    dex_entries: Vec<&'a Entry>,
    level: Level,
    spool: Spool,
}

struct FinishedDex {
    /// `None` if no byte has changed.
    spooled: Option<Spooled>,
    /// Further DEX files, with the classes that found no room.
    spilled: Vec<Spooled>,
    moves: Vec<Moves>,
    dex_files: usize,
    tally: Tally,
}

/// What becomes of an entry that is not copied.
enum Fate {
    Dropped,
    Replaced(Vec<u8>),
    Spooled(Spooled),
}

pub(super) fn optimize(
    archive: &Archive<'_>,
    mut program: Program,
    mut mapping: MappingUpdate<'_>,
    spool: Spool,
    out: &mut dyn Write,
    options: &Options,
) -> Result<Output, Error> {
    let layout = Layout::of(archive);
    let level = match options.effort {
        Effort::Fast => Level::Fast,
        Effort::Max => Level::Best,
        _ => Level::Default,
    };
    let app = App {
        archive,
        layout,
        dex_entries: layout.dex_entries(archive),
        level,
        spool,
    };
    layout.expect_code(archive, &app.dex_entries)?;
    let manifest = layout.read_manifest(archive)?;
    let (learnt, checked) = rayon::join(
        || app.learn(&mut program, &mut mapping),
        || app.check_other_entries(),
    );
    learnt.and(checked)?;
    mapping.check_build(program.markers())?;

    let packaging = profiles::packaging_of_archive(archive, layout, options)?;
    let rewriter = Rewriter::new(program, options, manifest.min_sdk, manifest.debuggable)
        .with_packaging(packaging);
    let finished = map_in_lanes(&app.dex_entries, |entry| {
        app.rewrite(entry, &rewriter, &mapping)
    })?;

    let (mut fates, mut changes, mut tallies) = (HashMap::new(), DexChanges::new(), Vec::new());
    let mut added: Vec<(Entry, Spooled)> = Vec::new();
    for (entry, dex) in app.dex_entries.iter().zip(finished) {
        let new_sums = dex
            .spooled
            .as_ref()
            .map_or(entry.sums(), |spooled| spooled.sums);
        let mut spilled = Vec::new();
        for spooled in dex.spilled {
            let is_taken = |name: &str| {
                archive.find(name).is_some() || added.iter().any(|(other, _)| other.name() == name)
            };
            let (folder, file) = layout::next_dex_name(&entry.name(), is_taken);
            spilled.push((file.clone(), spooled.sums.crc32));
            added.push((entry.renamed(&(folder + &file)), spooled));
        }
        changes.extend(profiles::changes_of_entry(
            [entry.sums().crc32, new_sums.crc32],
            dex.dex_files,
            &dex.moves,
            &spilled,
        ));
        fates.extend(
            dex.spooled
                .map(|spooled| (entry.name(), Fate::Spooled(spooled))),
        );
        tallies.push(dex.tally);
    }
    let mut report = rewriter.report(tallies);
    if !fates.is_empty() {
        app.warn_of_stale_hashes(&mut report);
    }
    let dex_metadata = profiles::patch_dex_metadata(options, &changes, &mut report)?;
    let mapping = mapping.finish(options, &mut report);

    let mut writer = Writer::new(archive, out);
    for entry in archive.entries() {
        let fate = match fates.remove(&entry.name()) {
            Some(fate) => Some(fate),
            None => app.fate_of(entry, &changes, mapping.as_deref(), &mut report)?,
        };
        match fate {
            None => writer.copy(entry)?,
            Some(Fate::Dropped) => {}
            Some(Fate::Replaced(contents)) => {
                writer.replace(entry, &Packed::new(entry, contents, level))?
            }
            Some(Fate::Spooled(spooled)) => writer.replace(entry, &app.spool.get(&spooled)?)?,
        }
    }
    for (entry, spooled) in &added {
        writer.replace(entry, &app.spool.get(spooled)?)?;
        let note = "it is new, and holds the classes for which the id tables had no room";
        report.notes.push(format!("{}: {note}", entry.name()));
    }
    report.file_bytes.after = writer.finish()?;
    app.describe_output(&mut report);
    Ok(Output {
        bytes: Vec::new(),
        mapping,
        dex_metadata,
        report,
    })
}

impl App<'_> {
    /// Finds damage before the long step, also in what is only copied.
    fn check_other_entries(&self) -> Result<(), Error> {
        let check = |entry: &Entry| match entry.name() {
            name if self.layout.is_dex(&name) => Ok(()),
            _ => Ok(self.archive.check(entry)?),
        };
        self.archive
            .entries()
            .par_iter()
            .find_map_first(|entry| check(entry).err())
            .map_or(Ok(()), Err)
    }

    fn learn(&self, program: &mut Program, mapping: &mut MappingUpdate<'_>) -> Result<(), Error> {
        for entries in self.dex_entries.chunks(files_in_flight()) {
            let files = map_in_lanes(entries, |entry| Ok(self.archive.read(entry)?))?;
            let named: Vec<_> = entries.iter().zip(&files).collect();
            for container in map_in_lanes(&named, |&(entry, bytes)| parse(&entry.name(), bytes))? {
                program.add(&container);
                mapping.see(&container)?;
            }
        }
        Ok(())
    }

    fn rewrite(
        &self,
        entry: &Entry,
        rewriter: &Rewriter<'_>,
        mapping: &MappingUpdate<'_>,
    ) -> Result<FinishedDex, Error> {
        let (name, bytes) = (entry.name(), self.archive.read(entry)?);
        let container = parse(&name, &bytes)?;
        let done = mapping.rewrite_dex(rewriter, &name, &container)?;
        let spool = |contents| self.spool.put(&Packed::new(entry, contents, self.level));
        let files = done.files;
        Ok(FinishedDex {
            spooled: (files.bytes != bytes)
                .then(|| spool(files.bytes))
                .transpose()?,
            spilled: files
                .spilled
                .into_iter()
                .map(spool)
                .collect::<Result<_, _>>()?,
            moves: files.moves,
            dex_files: container.files().len(),
            tally: done.tally,
        })
    }

    /// For an entry that is not a changed DEX file. `None` means that it is copied.
    fn fate_of(
        &self,
        entry: &Entry,
        changes: &DexChanges,
        mapping: Option<&[u8]>,
        report: &mut Report,
    ) -> Result<Option<Fate>, Error> {
        Ok(match &*entry.name() {
            name if signature::is_signature_file(name) => Some(Fate::Dropped),
            name if signature::is_jar_manifest(name) => {
                match signature::without_digests(&self.archive.read(entry)?) {
                    Unsigned::Same => None,
                    Unsigned::Nothing => Some(Fate::Dropped),
                    Unsigned::Rest(rest) => Some(Fate::Replaced(rest)),
                }
            }
            // Google Play retraces with this copy.
            layout::BUNDLE_MAPPING => mapping.map(|mapping| Fate::Replaced(mapping.to_vec())),
            _ => profiles::patch_entry(self.archive, self.layout, entry, changes, report)?
                .map(Fate::Replaced),
        })
    }

    fn warn_of_stale_hashes(&self, report: &mut Report) {
        for name in self.archive.entries().iter().map(Entry::name) {
            if layout::is_code_transparency(&name) {
                report.warnings.push(format!(
                    "{name}: the code transparency file signs the old DEX files and must be made again; \
                     run `bundletool add-transparency` after dexalloc, not before"
                ));
            } else if name == layout::BUNDLE_R8_METADATA {
                report.warnings.push(format!(
                    "{name}: it is copied, so its DEX checksums are those of R8's output"
                ));
            }
        }
    }

    fn describe_output(&self, report: &mut Report) {
        if self.dex_entries.is_empty() {
            report
                .warnings
                .push("the archive has no DEX file".to_owned());
        }
        let was_signed = self.archive.has_signing_block()
            || self
                .archive
                .entries()
                .iter()
                .any(|entry| signature::is_signature_file(&entry.name()));
        let state = if was_signed {
            "the old signature is dropped"
        } else {
            "the output is not signed"
        };
        let command = match self.layout {
            Layout::Apk => "apksigner sign --ks KEYSTORE OUT (it is aligned already)",
            Layout::Jar if !was_signed => return,
            Layout::Jar | Layout::Bundle => "jarsigner -keystore KEYSTORE OUT ALIAS",
        };
        report
            .notes
            .push(format!("{state}; sign it with: {command}"));
    }
}

fn files_in_flight() -> usize {
    rayon::current_num_threads().min(MAX_FILES_IN_FLIGHT)
}

/// Maps the items in parallel, but only a few at a time. After a failure no further item is started, and the error is
/// that of the first item to fail in their order.
fn map_in_lanes<'a, T: Sync, R: Send>(
    items: &'a [T],
    work: impl Fn(&'a T) -> Result<R, Error> + Sync,
) -> Result<Vec<R>, Error> {
    let next = AtomicUsize::new(0);
    let lane = |_| {
        std::iter::from_fn(|| {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let result = work(items.get(position)?);
            if result.is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
            Some((position, result))
        })
    };
    let lanes = (0..files_in_flight().min(items.len()))
        .into_par_iter()
        .with_max_len(1);
    let mut results: Vec<_> = lanes.flat_map_iter(lane).collect();
    results.sort_unstable_by_key(|&(position, _)| position);
    results.into_iter().map(|(_, result)| result).collect()
}
