//! One archive on its way through a run: what is learnt from it, and what becomes of each entry.
//!
//! A *package* is one zip archive of the app: an APK, a bundle, a JAR, or one APK of a set. Packages of a set that have
//! the same DEX files for the same split are *twins*. They form a *group*, whose code is rewritten once and packed for
//! each. A package goes through four steps:
//!
//! 1. *Learn*: its classes join the program. The first DEX files, as many as can be in flight, stay parsed in memory.
//!    The others are read again later, so that memory follows the files in flight and not the app.
//! 2. *Rewrite*: each DEX entry goes through the driver. Classes for which its id tables have no room *spill* into
//!    further DEX files.
//! 3. *Pack*: the new files are compressed and put aside in the [`Spool`]. If the mapping's id may change, they *wait*
//!    for this step until all files are rewritten, since they name that id.
//! 4. *Write*: each entry meets its [`Fate`], as this table says.
//!
//! | Entry | What becomes of it |
//! |---|---|
//! | A DEX file that the runtime loads | It is rewritten. Bytes after its last section stay. |
//! | A DEX file after a gap in the numbers, or in `assets/` | It is copied. |
//! | `META-INF/*.SF`, `*.RSA`, `*.DSA`, `*.EC`, `SIG-*`, `stamp-cert-sha256`, code transparency | It is dropped, like the APK signing block. |
//! | `META-INF/MANIFEST.MF` | It loses its digests, and is dropped if a signer wrote all of it. |
//! | A profile, or a bundle's `r8.json`, `d8.json` or `proguard.map` | It follows the new code; the mapping only if the run rewrites it. |
//! | One that points into a stored, nested APK | It gets bytes of its own, so the file grows. |
//! | Any other | It is checked against its CRC-32, and copied without being compressed again. |
//!
//! Entries keep their order in the directory, their compression method, names, times, attributes and comments.

use super::build_metadata::{self, DexFacts, DexUpdate};
use super::lanes::{files_in_flight, map_in_lanes};
use super::mapping::{IdChange, MappingUpdate};
use super::profiles;
use super::sizes::DexSizes;
use super::spool::{Spool, Spooled};
use crate::program::Program;
use crate::rewrite::{MovedFile, Rewriter, Tally, Written};
use crate::{Compression, Effort, Error, Options, Report};
use dexalloc_input::download::download_of_deflated_code;
use dexalloc_input::format::{self, Format};
use dexalloc_input::{LoadedDex, Part};
use dexalloc_model::Reindexing;
use dexalloc_package::profile::DexChanges;
use dexalloc_package::signature::{self, Unsigned};
use dexalloc_package::zip::{Archive, Entry, Level, Packed, Writer};
use dexalloc_report::Change;
use rayon::prelude::*;
use std::collections::HashMap;
use std::io::Write;
use std::sync::Mutex;

pub(super) struct Package<'a> {
    pub(super) part: &'a Part<'a>,
    archive: &'a Archive<'a>,
    dex_entries: Vec<&'a Entry>,
    stray_dex: Vec<&'a Entry>,
    /// By the name of the entry, the files that stay in memory from being learnt until they are rewritten.
    kept: Mutex<HashMap<String, LoadedDex>>,
    level: Level,
    deflates_dex: bool,
    /// Whether the report has the downloads.
    measures: bool,
    spool: &'a Spool,
    waiting: Vec<NewCode>,
    /// By the name of the entry, its new headers and data.
    changed: HashMap<String, (Entry, Spooled)>,
    added: Vec<(Entry, Spooled)>,
    /// One for each changed DEX file, if the archive has metadata that lists such files.
    updates: Vec<DexUpdate>,
    /// Each DEX file whose lines have moved, with the CRC-32 that its entry had.
    pub(super) moved_lines: Vec<(u32, MovedFile)>,
    pub(super) dex_sizes: Vec<DexSizes>,
    /// Where the entries end, once the archive is written.
    pub(super) new_directory_offset: u64,
    /// The place of each other entry that has changed, such as a profile, and what it adds to a download.
    pub(super) other_sizes: Vec<(String, Change)>,
}

/// What has become of one DEX entry, before it is compressed.
struct NewCode {
    /// Among the DEX entries.
    position: usize,
    files: Written,
    /// As in [`RewrittenDex`](crate::rewrite::RewrittenDex).
    deflated: Vec<Vec<u8>>,
    download: Change,
    has_changed: bool,
    dex_files: usize,
    /// Of the input, if the archive has metadata that lists it.
    old_facts: Option<DexFacts>,
}

struct FinishedDex {
    position: usize,
    /// One for the package and one for each of its twins.
    packed: Vec<PackedDex>,
    reindexings: Vec<Reindexing>,
    dex_files: usize,
    update: Option<DexUpdate>,
}

enum Progress {
    /// The code names the mapping's id, which is known only when all files are rewritten.
    Waiting(NewCode),
    Finished(FinishedDex),
}

/// What takes the place of a DEX entry in one archive.
struct PackedDex {
    headers: Entry,
    /// `None` if the entry is copied.
    spooled: Option<Spooled>,
    /// Further DEX files, with the classes that found no room.
    spilled: Vec<Spooled>,
    sizes: DexSizes,
}

/// What becomes of an entry.
enum Fate {
    /// It is a DEX file whose new data is put aside.
    Rewritten,
    Copied,
    Dropped,
    Replaced(Vec<u8>),
}

/// Rewrites the DEX files of the first package of `group`, for it and for its twins, which are the others. It adds to
/// `changes` what profiles need to follow them.
pub(super) fn rewrite(
    group: &mut [&mut Package<'_>],
    rewriter: &Rewriter<'_>,
    mapping: &MappingUpdate<'_>,
    changes: &mut DexChanges,
) -> Result<Vec<Tally>, Error> {
    let entries: Vec<_> = group[0].dex_entries.iter().copied().enumerate().collect();
    let waits = mapping.may_change_id();
    let rewrite_and_pack = |position| {
        let (code, tally, moved_lines) = rewrite_entry(group[0], position, rewriter, mapping)?;
        let progress = if waits {
            Progress::Waiting(code)
        } else {
            Progress::Finished(pack(group, code)?)
        };
        Ok((progress, tally, moved_lines))
    };
    let results = map_in_lanes(&entries, |&(position, entry)| {
        rewrite_and_pack(position).map_err(|error: Error| error.in_entry(&entry.name()))
    })?;
    let mut tallies = Vec::new();
    for ((_, entry), (progress, tally, moved_lines)) in entries.into_iter().zip(results) {
        match progress {
            Progress::Waiting(code) => group[0].waiting.push(code),
            Progress::Finished(dex) => hand_out(group, dex, changes),
        }
        let moved = moved_lines.into_iter().map(|it| (entry.sums().crc32, it));
        group[0].moved_lines.extend(moved);
        tallies.push(tally);
    }
    Ok(tallies)
}

/// Ends what [`rewrite`] has left for the time when the mapping's id is known.
pub(super) fn pack_waiting(
    group: &mut [&mut Package<'_>],
    id_change: Option<&IdChange>,
    changes: &mut DexChanges,
) -> Result<(), Error> {
    let waiting = std::mem::take(&mut group[0].waiting);
    let follow_and_pack = |mut code: NewCode| {
        if let Some(change) = id_change {
            code.follow(change)?;
        }
        pack(group, code)
    };
    let finished = waiting.into_par_iter().map(|code| {
        let entry = group[0].dex_entries[code.position];
        follow_and_pack(code).map_err(|error| error.in_entry(&entry.name()))
    });
    for dex in finished.collect::<Vec<_>>() {
        hand_out(group, dex?, changes);
    }
    Ok(())
}

fn rewrite_entry(
    package: &Package<'_>,
    position: usize,
    rewriter: &Rewriter<'_>,
    mapping: &MappingUpdate<'_>,
) -> Result<(NewCode, Tally, Vec<MovedFile>), Error> {
    let entry = package.dex_entries[position];
    let dex = package.load(entry)?;
    let (container, bytes) = (dex.container(), dex.container().bytes());
    let name = package.part.place_of(entry);
    let can_follow = mapping.can_follow(container);
    let packs_output =
        package.level == Level::Default && (package.deflates_dex || !entry.is_stored());
    let done = rewriter.rewrite(&name, container, can_follow.as_deref(), packs_output)?;
    let tally = rewriter.tally(&name, container, &done);
    let is_listed =
        (build_metadata::ENTRIES.iter()).any(|name| package.archive.find(name).is_some());
    let code = NewCode {
        position,
        has_changed: done.files.bytes != bytes,
        files: done.files,
        deflated: done.deflated,
        download: done.download,
        dex_files: container.files().len(),
        old_facts: is_listed.then(|| DexFacts::of(bytes)),
    };
    Ok((code, tally, done.moved_lines))
}

impl NewCode {
    fn follow(&mut self, change: &IdChange) -> Result<(), Error> {
        let mut has_id = false;
        for file in [&mut self.files.bytes]
            .into_iter()
            .chain(&mut self.files.spilled)
        {
            has_id |= change.apply(file)?;
        }
        if has_id {
            self.deflated = self.files.deflated();
            self.download.after = self.deflated.iter().map(|file| file.len() as u64).sum();
            self.has_changed = true;
        }
        Ok(())
    }
}

fn pack(group: &[&mut Package<'_>], code: NewCode) -> Result<FinishedDex, Error> {
    let packed = group.iter().map(|package| package.pack(&code));
    let packed = packed.collect::<Result<_, _>>()?;
    let update = match code.old_facts {
        Some(old) if code.has_changed => {
            Some(DexUpdate::new(old, &code.files.bytes, &code.files.spilled))
        }
        _ => None,
    };
    Ok(FinishedDex {
        position: code.position,
        packed,
        reindexings: code.files.reindexings,
        dex_files: code.dex_files,
        update,
    })
}

/// Gives each package its new entries, and notes in `changes` what profiles need to follow them.
fn hand_out(group: &mut [&mut Package<'_>], dex: FinishedDex, changes: &mut DexChanges) {
    let old = group[0].dex_entries[dex.position].sums().crc32;
    let new = (dex.packed[0].spooled.as_ref()).map_or(old, |spooled| spooled.sums.crc32);
    let mut spilled = Vec::new();
    for (package, packed) in group.iter_mut().zip(dex.packed) {
        spilled = package.take(packed);
    }
    changes.extend(profiles::changes_of_entry(
        [old, new],
        dex.dex_files,
        &dex.reindexings,
        &spilled,
    ));
    group[0].updates.extend(dex.update);
}

impl<'a> Package<'a> {
    pub(super) fn new(
        part: &'a Part<'a>,
        spool: &'a Spool,
        options: &Options,
    ) -> Result<Self, Error> {
        let archive = &part.archive;
        let (dex_entries, stray_dex) = part.format.loaded_and_stray(archive);
        let has_code = part.format.expect_code(archive, &dex_entries);
        has_code.map_err(|error| error.in_split(&part.name))?;
        Ok(Package {
            part,
            archive,
            dex_entries,
            stray_dex,
            kept: Mutex::default(),
            deflates_dex: options.deflate_dex && part.format != Format::Bundle,
            measures: !options.skip_download,
            level: match (options.compression, options.effort) {
                (Compression::Smallest, _) => Level::Smallest,
                (Compression::Zlib, Effort::Max) => Level::Best,
                (Compression::Zlib, _) => Level::Default,
            },
            spool,
            waiting: Vec::new(),
            changed: HashMap::new(),
            added: Vec::new(),
            updates: Vec::new(),
            moved_lines: Vec::new(),
            dex_sizes: Vec::new(),
            new_directory_offset: 0,
            other_sizes: Vec::new(),
        })
    }

    pub(super) fn has_stray_dex(&self) -> bool {
        !self.stray_dex.is_empty()
    }

    /// A twin has nothing to add.
    pub(super) fn learn(
        &self,
        program: &mut Program,
        mapping: &mut MappingUpdate<'_>,
    ) -> Result<(), Error> {
        if self.part.twin_of.is_some() {
            return Ok(());
        }
        (self.learn_classes(program, mapping)).map_err(|error| error.in_split(&self.part.name))
    }

    fn learn_classes(
        &self,
        program: &mut Program,
        mapping: &mut MappingUpdate<'_>,
    ) -> Result<(), Error> {
        for entries in self.dex_entries.chunks(files_in_flight()) {
            let files = map_in_lanes(entries, |entry| self.load(entry))?;
            for (entry, dex) in entries.iter().zip(files) {
                program.add(&self.part.place_of(entry), dex.container());
                mapping.see(dex.container())?;
                // The first files are the first in flight, so keeping them does not raise the peak of memory.
                if program.file_count() <= files_in_flight()
                    && let Ok(mut kept) = self.kept.lock()
                {
                    kept.insert(entry.name().into_owned(), dex);
                }
            }
        }
        Ok(())
    }

    /// Hands over a file that was kept, or else inflates and parses it.
    fn load(&self, entry: &Entry) -> Result<LoadedDex, Error> {
        let (name, kept) = (entry.name(), self.kept.lock().ok());
        match kept.and_then(|mut kept| kept.remove(&*name)) {
            Some(dex) => Ok(dex),
            None => LoadedDex::parse(&name, self.archive.read(entry)?),
        }
    }

    /// Compresses what has become of a DEX entry, and puts it aside.
    fn pack(&self, done: &NewCode) -> Result<PackedDex, Error> {
        let entry = self.dex_entries[done.position];
        let changes_method = self.deflates_dex && entry.is_stored();
        let headers = if changes_method {
            entry.deflated()
        } else {
            entry.clone()
        };
        let is_copied = !done.has_changed && !changes_method;
        let mut sent = done.download;
        if self.measures && self.part.is_sent_as_packed(entry) {
            sent.before = self.part.download_of_packed(entry)?;
        }
        let measures_packed = self.measures && self.part.is_sent_as_packed(&headers);
        if measures_packed {
            sent.after = if is_copied { sent.before } else { 0 };
        }
        let mut spooled = Vec::new();
        let files = [&done.files.bytes].into_iter().chain(&done.files.spilled);
        for (number, contents) in files.enumerate().skip(usize::from(is_copied)) {
            let at_level_6 = done.deflated.get(number).cloned();
            let packed = Packed::of(&headers, contents.clone(), at_level_6, self.level);
            if measures_packed {
                sent.after += download_of_deflated_code(&packed.data);
            }
            spooled.push(self.spool.put(&packed)?);
        }
        let sizes = DexSizes {
            place: self.part.place_of(entry),
            deflated: done.download,
            sent,
            was_stored: if entry.is_stored() && self.part.format != Format::Bundle {
                done.files.size() as u64
            } else {
                0
            },
        };
        Ok(PackedDex {
            headers,
            spooled: (!is_copied).then(|| spooled.remove(0)),
            spilled: spooled,
            sizes,
        })
    }

    /// Notes the new entries, and gives the file name and the CRC-32 of each that classes have spilled into.
    fn take(&mut self, packed: PackedDex) -> Vec<(String, u32)> {
        let (name, mut spilled) = (packed.headers.name().into_owned(), Vec::new());
        for spooled in packed.spilled {
            let is_taken = |name: &str| {
                self.archive.find(name).is_some()
                    || self.added.iter().any(|(other, _)| other.name() == name)
            };
            let (folder, file) = format::next_dex_name(&name, is_taken);
            spilled.push((file.clone(), spooled.sums.crc32));
            self.added
                .push((packed.headers.renamed(&(folder + &file)), spooled));
        }
        self.changed.extend(
            packed
                .spooled
                .map(|spooled| (name, (packed.headers, spooled))),
        );
        self.dex_sizes.push(packed.sizes);
        spilled
    }

    /// Writes the new archive, and gives its size.
    pub(super) fn write(
        &mut self,
        changes: &DexChanges,
        mapping: Option<&[u8]>,
        out: &mut dyn Write,
        report: &mut Report,
    ) -> Result<u64, Error> {
        let mut writer = Writer::new(self.archive, out);
        report.signature_bytes += self.archive.signing_block_size();
        let fates = (self.archive.entries().iter())
            .map(|entry| Ok((entry, self.fate_of(entry, changes, mapping, report)?)));
        let fates: Vec<_> = fates.collect::<Result<_, Error>>()?;
        // Android finds entries through the central directory, while a JAR may be read from its start.
        if self.part.format == Format::Apk {
            let copied = fates.iter().filter(|(_, it)| matches!(it, Fate::Copied));
            writer.allow_as_fillers(copied.map(|&(entry, _)| entry));
        }
        for (entry, fate) in fates {
            match fate {
                Fate::Rewritten => {
                    let (headers, spooled) = &self.changed[&*entry.name()];
                    writer.replace(headers, &self.spool.get(spooled)?)?;
                }
                Fate::Copied => writer.copy(entry)?,
                Fate::Dropped => report.signature_bytes += entry.sums().compressed_size,
                Fate::Replaced(contents) => {
                    let packed = Packed::new(entry, contents, self.level);
                    writer.replace(entry, &packed)?;
                    if self.measures {
                        let sent = Change::new(
                            self.archive.download_size(entry)?,
                            packed.download_size(entry)?,
                        );
                        self.other_sizes.push((self.part.place_of(entry), sent));
                    }
                }
            }
        }
        for (entry, spooled) in &self.added {
            writer.replace(entry, &self.spool.get(spooled)?)?;
            let note = "it is new, and holds the classes for which the id tables had no room";
            report.notes.push(self.about(entry, note));
        }
        self.warn(report);
        self.new_directory_offset = writer.offset();
        Ok(writer.finish()?)
    }

    fn fate_of(
        &self,
        entry: &Entry,
        changes: &DexChanges,
        mapping: Option<&[u8]>,
        report: &mut Report,
    ) -> Result<Fate, Error> {
        Ok(match &*entry.name() {
            name if self.changed.contains_key(name) => Fate::Rewritten,
            name if signature::is_signature_file(name) => Fate::Dropped,
            name if signature::is_jar_manifest(name) => {
                match signature::without_digests(&self.archive.read(entry)?) {
                    Unsigned::Same => Fate::Copied,
                    Unsigned::Nothing => Fate::Dropped,
                    Unsigned::Rest(rest) => Fate::Replaced(rest),
                }
            }
            // Google Play retraces with this copy.
            format::BUNDLE_MAPPING => {
                mapping.map_or(Fate::Copied, |mapping| Fate::Replaced(mapping.to_vec()))
            }
            name if build_metadata::ENTRIES.contains(&name) && !self.updates.is_empty() => {
                build_metadata::updated(&self.archive.read(entry)?, &self.updates)
                    .map_or(Fate::Copied, Fate::Replaced)
            }
            _ => profiles::patch_entry(self.archive, self.part.format, entry, changes, report)?
                .map_or(Fate::Copied, Fate::Replaced),
        })
    }

    fn about(&self, entry: &Entry, text: &str) -> String {
        format!("{}: {text}", self.part.place_of(entry))
    }

    fn warn(&self, report: &mut Report) {
        for entry in &self.stray_dex {
            let text = "Android never loads it, since a lower number is missing; it is copied like an asset";
            report.warnings.push(self.about(entry, text));
        }
        for entry in self.archive.entries() {
            if signature::is_code_transparency(&entry.name()) {
                let text = "code transparency signs the old code, so it is dropped and must be made again; \
                     run `bundletool add-transparency` on the optimised bundle";
                report.warnings.push(self.about(entry, text));
            }
        }
        if let Some(entry) = self.archive.entry_with_entries_inside() {
            let text = "other entries lie inside it; it is copied as it is, and they get bytes of their own";
            report.warnings.push(self.about(entry, text));
        }
    }
}
