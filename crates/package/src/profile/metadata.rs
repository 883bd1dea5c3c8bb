//! `.dm` files: small archives that carry a profile beside an APK.

use super::{Checksums, Findings, patch_profile};
use crate::zip::{Archive, Level, Packed, Writer, is_zip};
use crate::{Error, Input};

const PROFILE: &str = "primary.prof";
const VDEX: &str = "primary.vdex";

/// Gives the `.dm` file with its profile patched.
pub fn patch_dex_metadata(
    file: &[u8],
    checksums: &Checksums,
) -> Result<(Vec<u8>, Findings), Error> {
    if !is_zip(file) {
        return Err(Error::at(0, "it is not a .dm file, which is a zip archive"));
    }
    let input = Input::from_bytes(file);
    let archive = Archive::open(&input)?;
    archive
        .entries()
        .iter()
        .try_for_each(|entry| archive.check(entry))?;
    let has_vdex = archive.find(VDEX).is_some();
    let Some(profile) = archive.find(PROFILE) else {
        let findings = Findings {
            has_vdex,
            ..Findings::default()
        };
        return if has_vdex {
            Ok((file.to_vec(), findings))
        } else {
            Err(Error::at(0, format!("it has no {PROFILE}")))
        };
    };
    let (patched, findings) = patch_profile(&archive.read(profile)?, checksums)
        .map_err(|error| error.in_entry(PROFILE))?;
    let findings = Findings {
        has_vdex,
        ..findings
    };
    let Some(patched) = patched else {
        return Ok((file.to_vec(), findings));
    };

    let packed = Packed::new(profile, patched, Level::Best);
    let mut out = Vec::new();
    let mut writer = Writer::new(&archive, &mut out);
    for entry in archive.entries() {
        if entry.name() == PROFILE {
            writer.replace(entry, &packed)
        } else {
            writer.copy(entry)
        }?;
    }
    writer.finish()?;
    Ok((out, findings))
}
