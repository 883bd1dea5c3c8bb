//! Fits baseline profiles and `.dm` files to the new DEX files, and says what could not be fitted.
//!
//! Versions 001, 005, 009, 010 and 015 are patched. Any other version is copied with a warning, and the app then keeps
//! its ids. A profile in a place where no tool looks for one, and a record whose checksum fits no DEX file, also stay
//! and get a warning. A `.dm` file in which no checksum fits is refused, since it is another build's.

use crate::rewrite::{Packaging, Previous};
use crate::{Error, ErrorKind, NamedFile, Options, Report};
use dexalloc_dex::Container;
use dexalloc_input::App;
use dexalloc_input::format::Format;
use dexalloc_model::{Place, Reindexing};
use dexalloc_package::profile::{
    self, DexChange, DexChanges, Findings, NewDex, NewIndex, NewIndices, Profile, TextProfile,
};
use dexalloc_package::zip::{Archive, Entry};

const COST: &str =
    "the app runs, but starts more slowly until the device has compiled it by itself";

/// What the format of the app, its profiles and the last release mean for the DEX files.
pub(super) fn packaging(app: &App<'_>, options: &Options) -> Result<Packaging, Error> {
    let mut packaging = Packaging::default();
    packaging.previous = Previous::of_options(options, app)?;
    if let Some(file) = &options.text_profile {
        let profile = TextProfile::parse(&file.bytes);
        let profile = profile.map_err(|error| Error::from(error).in_file(&file.name))?;
        packaging.text_profile = Some(profile).filter(TextProfile::has_startup_methods);
    }
    for file in &options.dex_metadata {
        let (profile, can_follow_ids) = profile::read_dex_metadata(&file.bytes)
            .map_err(|error| Error::from(error).in_file(&file.name))?;
        packaging.add_profile(&profile);
        packaging.keeps_ids |= !can_follow_ids;
    }
    for part in app.parts() {
        add_profiles(&part.archive, part.format, &mut packaging)
            .map_err(|error| error.in_split(&part.name))?;
        packaging.is_bundle |= part.format == Format::Bundle;
    }
    Ok(packaging)
}

/// Adds what the profiles in an archive mean for its DEX files. A damaged profile is an error.
fn add_profiles(
    archive: &Archive<'_>,
    format: Format,
    packaging: &mut Packaging,
) -> Result<(), Error> {
    for entry in archive.entries() {
        if format.is_profile(&entry.name()) {
            packaging.add_profile(&read_profile(archive, entry)?);
        } else if profile_of_companion(archive, format, entry).is_some() {
            packaging.keeps_ids |= !profile::can_patch_companion(&archive.read(entry)?);
        }
    }
    Ok(())
}

fn read_profile(archive: &Archive<'_>, entry: &Entry) -> Result<Profile, Error> {
    Ok(Profile::parse(&archive.read(entry)?).map_err(|error| error.in_entry(entry.name()))?)
}

/// The `baseline.prof` that goes with an entry, if that is a `baseline.profm`.
fn profile_of_companion<'a>(
    archive: &'a Archive<'_>,
    format: Format,
    entry: &Entry,
) -> Option<&'a Entry> {
    let name = entry.name();
    let profile = name
        .strip_suffix('m')
        .filter(|name| format.is_profile(name))?;
    archive.find(profile)
}

/// The new contents of an entry, if it is a profile or the companion of one, and changes.
pub(super) fn patch_entry(
    archive: &Archive<'_>,
    format: Format,
    entry: &Entry,
    changes: &DexChanges,
    report: &mut Report,
) -> Result<Option<Vec<u8>>, Error> {
    let placed = |error: dexalloc_package::Error| error.in_entry(entry.name());
    if format.is_profile(&entry.name()) {
        let (patched, findings) =
            profile::patch_profile(&archive.read(entry)?, changes).map_err(placed)?;
        warn(&entry.name(), &findings, report);
        return Ok(patched);
    }
    let Some(profile) = profile_of_companion(archive, format, entry) else {
        let has_changed = changes.iter().any(|(&old, new)| old != new.checksum);
        if has_changed
            && entry.name().ends_with(".prof")
            && archive.read(entry)?.starts_with(b"pro\0")
        {
            report.warnings.push(format!(
                "{}: Android reads no profile from this place, so it is copied and no longer matches the code",
                entry.name()
            ));
        }
        return Ok(None);
    };
    let (companion, profile) = (archive.read(entry)?, read_profile(archive, profile)?);
    let reindexes = changes.values().any(|change| change.ids.is_some());
    if reindexes && !profile::can_patch_companion(&companion) {
        report.warnings.push(format!(
            "{}: its format is unknown, so it is copied and no longer matches the code: {COST}",
            entry.name()
        ));
    }
    Ok(profile::patch_companion(&companion, &profile, changes).map_err(placed)?)
}

/// What has become of the DEX files in one entry, whose CRC-32 was `old` and is `new`. `reindexings` has an item for each,
/// or none if they are copied. `spilled` has the name and the CRC-32 of each entry that their classes have spilled into.
///
/// The runtime knows a zip entry by its CRC-32, and the further DEX files of a container by that too or, in some
/// versions, by the numbers after it.
pub(super) fn changes_of_entry(
    [old, new]: [u32; 2],
    dex_files: usize,
    reindexings: &[Reindexing],
    spilled: &[(String, u32)],
) -> DexChanges {
    let mut spilled = spilled.iter().cloned();
    let change = |position: u32| {
        let checksum = new.wrapping_add(position);
        let files = [(String::new(), checksum)].into_iter().chain(&mut spilled);
        let ids = reindexings
            .get(position as usize)
            .and_then(|one| new_indices(one, files));
        (old.wrapping_add(position), DexChange { checksum, ids })
    };
    (0..dex_files as u32).map(change).collect()
}

/// Takes from `files` a name and a checksum for each file that the ids have gone to.
fn new_indices(
    reindexing: &Reindexing,
    files: impl Iterator<Item = (String, u32)>,
) -> Option<NewIndices> {
    let convert = |places: &[Option<Place>]| {
        let new_index = |Place { file, index }| NewIndex { file, index };
        places.iter().map(|place| place.map(new_index)).collect()
    };
    let files = reindexing.sizes.iter().zip(files);
    let files = files.map(|(sizes, (name, checksum))| NewDex {
        name,
        checksum,
        type_ids: sizes.types,
        method_ids: sizes.methods,
    });
    (!reindexing.changes_nothing()).then(|| NewIndices {
        types: convert(&reindexing.types),
        methods: convert(&reindexing.methods),
        class_defs: convert(&reindexing.class_defs),
        files: files.collect(),
    })
}

/// A bare file is either put into an archive later, or loaded as it is and known by the checksums in its headers.
pub(super) fn changes_of_bare_file(
    old: &Container<'_>,
    new: &[u8],
    reindexings: &[Reindexing],
    options: &Options,
) -> Result<DexChanges, Error> {
    if options.dex_metadata.is_empty() {
        return Ok(DexChanges::new());
    }
    let sums = [old.bytes(), new].map(crc32fast::hash);
    let mut changes = changes_of_entry(sums, old.files().len(), reindexings, &[]);
    let new = Container::parse(new)?;
    for (position, (old, new)) in old.files().iter().zip(new.files()).enumerate() {
        let reindexings = reindexings.get(position..=position).unwrap_or_default();
        changes.extend(changes_of_entry(
            [old.checksum(), new.checksum()],
            1,
            reindexings,
            &[],
        ));
    }
    Ok(changes)
}

pub(super) fn patch_dex_metadata(
    options: &Options,
    changes: &DexChanges,
    report: &mut Report,
) -> Result<Vec<Vec<u8>>, Error> {
    let mut patch = |file: &NamedFile| {
        let (bytes, findings) = profile::patch_dex_metadata(&file.bytes, changes)?;
        if findings.matched == 0 && !findings.unmatched.is_empty() {
            return Err(Error::of(
                ErrorKind::Mismatch,
                "it belongs to another build: none of its checksums is that of a DEX file here",
            ));
        }
        warn(&file.name, &findings, report);
        Ok(bytes)
    };
    options
        .dex_metadata
        .iter()
        .map(|file| patch(file).map_err(|error: Error| error.in_file(&file.name)))
        .collect()
}

fn warn(name: &str, findings: &Findings, report: &mut Report) {
    let mut warn = |text: String| report.warnings.push(format!("{name}: {text}"));
    if let Some(version) = &findings.unknown_version {
        warn(format!(
            "profile version {version} is unknown, so it is copied and no longer matches the code: {COST}"
        ));
    }
    if let Some(first) = findings.unmatched.first() {
        let count = findings.unmatched.len();
        warn(format!(
            "{count} of its checksums, such as that of {first}, fit no DEX file of the input and are kept"
        ));
    }
    if findings.dropped_inline_caches > 0 {
        let count = findings.dropped_inline_caches;
        warn(format!(
            "{count} inline caches are dropped, since their calls have moved; the device collects new ones"
        ));
    }
    if findings.has_vdex {
        warn("primary.vdex is copied but no longer matches the code, so the device verifies the app itself".into());
    }
}
