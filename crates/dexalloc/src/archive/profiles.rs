//! Fits baseline profiles and `.dm` files to the new DEX files, and says what could not be fitted.

use crate::{Error, ErrorKind, NamedFile, Options, Report};
use dexalloc_dex::Container;
use dexalloc_package::profile::{self, Checksums, Findings};

const COST: &str =
    "the app runs, but starts more slowly until the device has compiled it by itself";

/// The runtime knows a zip entry by its CRC-32, and the further DEX files of a container by that too or, in some
/// versions, by the numbers after it.
pub(super) fn checksums_of_entry(
    old: u32,
    new: u32,
    dex_files: usize,
) -> impl Iterator<Item = (u32, u32)> {
    (0..dex_files as u32)
        .map(move |position| (old.wrapping_add(position), new.wrapping_add(position)))
}

/// A bare file is either put into an archive later, or loaded as it is and known by the checksums in its headers.
pub(super) fn checksums_of_bare_file(
    old: &Container<'_>,
    new: &[u8],
    options: &Options,
) -> Result<Checksums, Error> {
    if options.dex_metadata.is_empty() {
        return Ok(Checksums::new());
    }
    let as_entry = checksums_of_entry(
        crc32fast::hash(old.bytes()),
        crc32fast::hash(new),
        old.files().len(),
    );
    let new = Container::parse(new)?;
    Ok(as_entry
        .chain(
            old.files()
                .iter()
                .zip(new.files())
                .map(|(old, new)| (old.checksum(), new.checksum())),
        )
        .collect())
}

pub(super) fn patch_dex_metadata(
    options: &Options,
    checksums: &Checksums,
    report: &mut Report,
) -> Result<Vec<Vec<u8>>, Error> {
    let mut patch = |file: &NamedFile| {
        let (bytes, findings) = profile::patch_dex_metadata(&file.bytes, checksums)?;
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

pub(super) fn warn(name: &str, findings: &Findings, report: &mut Report) {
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
