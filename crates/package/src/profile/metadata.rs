//! `.dm` files: small archives that carry a profile beside an APK.

use super::{DexChanges, Findings, Profile, can_patch_companion, patch_companion, patch_profile};
use crate::zip::{Archive, Level, Packed, Writer, is_zip};
use crate::{Error, Input};

const PROFILE: &str = "primary.prof";
const COMPANION: &str = "primary.profm";
const VDEX: &str = "primary.vdex";

fn open<'a>(file: &[u8], input: &'a Input<'a>) -> Result<Archive<'a>, Error> {
    if !is_zip(file) {
        return Err(Error::at(0, "it is not a .dm file, which is a zip archive"));
    }
    let archive = Archive::open(input)?;
    for entry in archive.entries() {
        archive.check(entry)?;
    }
    if archive.find(PROFILE).or(archive.find(VDEX)).is_none() {
        return Err(Error::at(0, format!("it has no {PROFILE}")));
    }
    Ok(archive)
}

/// The contents of an entry. A missing one counts as empty, which for a profile means that it has no records.
fn contents(archive: &Archive<'_>, name: &str) -> Result<Vec<u8>, Error> {
    archive
        .find(name)
        .map_or(Ok(Vec::new()), |entry| archive.read(entry))
}

/// Gives the profile in a `.dm` file, and whether the file can follow ids that move.
pub fn read_dex_metadata(file: &[u8]) -> Result<(Profile, bool), Error> {
    let input = Input::from_bytes(file);
    let archive = open(file, &input)?;
    let profile = Profile::parse(&contents(&archive, PROFILE)?);
    let profile = profile.map_err(|error| error.in_entry(PROFILE))?;
    let companion = contents(&archive, COMPANION)?;
    let can_follow =
        profile.can_follow_ids() && (companion.is_empty() || can_patch_companion(&companion));
    Ok((profile, can_follow))
}

/// Gives the `.dm` file with its profile patched.
pub fn patch_dex_metadata(file: &[u8], changes: &DexChanges) -> Result<(Vec<u8>, Findings), Error> {
    let input = Input::from_bytes(file);
    let archive = open(file, &input)?;
    let old_profile = contents(&archive, PROFILE)?;
    let (mut profile, mut findings) =
        patch_profile(&old_profile, changes).map_err(|error| error.in_entry(PROFILE))?;
    findings.has_vdex = archive.find(VDEX).is_some();
    if profile.is_none() {
        return Ok((file.to_vec(), findings));
    }
    let old_profile = Profile::parse(&old_profile)?;
    let mut companion = patch_companion(&contents(&archive, COMPANION)?, &old_profile, changes)?;

    let mut out = Vec::new();
    let mut writer = Writer::new(&archive, &mut out);
    for entry in archive.entries() {
        let patched = match &*entry.name() {
            PROFILE => profile.take(),
            COMPANION => companion.take(),
            _ => None,
        };
        match patched {
            Some(patched) => writer.replace(entry, &Packed::new(entry, patched, Level::Best)),
            None => writer.copy(entry),
        }?;
    }
    writer.finish()?;
    Ok((out, findings))
}
