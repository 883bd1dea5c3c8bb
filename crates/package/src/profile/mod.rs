//! ART profiles, which name each DEX file by its checksum and are ignored if that differs.
//!
//! Classes and methods are listed by id, and ids do not change. Inline caches are listed by the address of a call, so
//! those of a changed DEX file are dropped.

mod metadata;
mod records;
mod sections;

pub use metadata::patch_dex_metadata;

use crate::Error;
use crate::cursor::Cursor;
use crate::zip::Level;
use std::collections::BTreeMap;

const MAGIC: &[u8; 4] = b"pro\0";
/// ART itself refuses profiles of more than a few megabytes.
const MAX_INFLATED_BYTES: u32 = 64 << 20;

/// The new checksum of each DEX file of the app, by its old one.
pub type Checksums = BTreeMap<u32, u32>;

/// What patching has met.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Findings {
    /// How many of the profile's DEX files the app has.
    pub matched: usize,
    /// The profile's names for the others.
    pub unmatched: Vec<String>,
    pub dropped_inline_caches: usize,
    /// The version, if it is unknown; the profile is then left as it is.
    pub unknown_version: Option<String>,
    /// Whether a `.dm` file also holds the verifier's results, which are tied to the old DEX files.
    pub has_vdex: bool,
}

/// Gives the profile with new checksums, or `None` if it stays as it is.
pub fn patch_profile(
    profile: &[u8],
    checksums: &Checksums,
) -> Result<(Option<Vec<u8>>, Findings), Error> {
    let mut patcher = Patcher {
        checksums,
        findings: Findings::default(),
        changed: false,
    };
    let patched = patcher
        .profile(Cursor::new(profile))
        .map_err(|error| error.in_damaged("profile"))?;
    Ok((patcher.changed.then_some(patched), patcher.findings))
}

struct Patcher<'a> {
    checksums: &'a Checksums,
    findings: Findings,
    changed: bool,
}

/// How an inline cache lists its classes.
#[derive(Clone, Copy)]
enum CacheLayout {
    ByDexFile,
    Flat,
}

impl Patcher<'_> {
    fn profile(&mut self, file: Cursor<'_>) -> Result<Vec<u8>, Error> {
        // ART takes an empty file for an empty profile.
        if file.is_empty() {
            return Ok(Vec::new());
        }
        let mut body = file;
        if body.array()? != *MAGIC {
            return Err(file.fault("it does not start with \"pro\""));
        }
        let version: [u8; 4] = body.array()?;
        let mut out = [*MAGIC, version].concat();
        match &version {
            b"001\0" => self.version_001(body, &mut out)?,
            b"005\0" => self.version_005(body, &mut out)?,
            b"009\0" => self.compressed_records(body, records::Order::Interleaved, &mut out)?,
            b"010\0" => self.compressed_records(body, records::Order::HeadersFirst, &mut out)?,
            b"015\0" => self.sections(file, &mut out)?,
            _ => {
                let digits = version.strip_suffix(b"\0").unwrap_or(&version);
                self.findings.unknown_version = Some(digits.escape_ascii().to_string());
            }
        }
        Ok(out)
    }

    fn new_checksum(&mut self, old: u32, name: Cursor<'_>) -> u32 {
        let Some(&new) = self.checksums.get(&old) else {
            self.findings
                .unmatched
                .push(String::from_utf8_lossy(name.rest()).into_owned());
            return old;
        };
        self.findings.matched += 1;
        self.changed |= new != old;
        new
    }

    /// The list of hot methods, without their inline caches if the code has moved.
    fn hot_methods(
        &mut self,
        mut list: Cursor<'_>,
        layout: CacheLayout,
        moved: bool,
    ) -> Result<Vec<u8>, Error> {
        const MISSING_TYPES: u8 = 6;
        const MEGAMORPHIC: u8 = 7;
        if !moved {
            return Ok(list.rest().to_vec());
        }
        let mut out = Vec::new();
        while !list.is_empty() {
            let (method, caches) = (list.u16()?, list.u16()?);
            out.extend([method, 0].map(u16::to_le_bytes).as_flattened());
            self.findings.dropped_inline_caches += usize::from(caches);
            for _ in 0..caches {
                let (_address, count) = (list.u16()?, list.u8()?);
                for _ in 0..if matches!(count, MISSING_TYPES | MEGAMORPHIC) {
                    0
                } else {
                    count
                } {
                    let classes = match layout {
                        CacheLayout::ByDexFile => {
                            list.array().map(|[_dex_file, classes]| classes)?
                        }
                        CacheLayout::Flat => 1,
                    };
                    list.part(2 * u16::from(classes))?;
                }
            }
        }
        Ok(out)
    }
}

/// Inflates `data` and passes it to `parse`. A fault inside is placed at the start of the compressed data.
fn with_inflated<T>(
    data: Cursor<'_>,
    size: u32,
    parse: impl FnOnce(Cursor<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    if size > MAX_INFLATED_BYTES {
        return Err(data.fault(format!(
            "it inflates to {size} bytes; the limit is {} MiB",
            MAX_INFLATED_BYTES >> 20
        )));
    }
    let mut inflated = vec![0; size as usize];
    match libdeflater::Decompressor::new().zlib_decompress(data.rest(), &mut inflated) {
        Ok(length) if length == inflated.len() => parse(Cursor::new(&inflated))
            .map_err(|error| data.fault(format!("once inflated, {error}"))),
        _ => Err(data.fault(format!(
            "its data does not inflate to the stated {size} bytes"
        ))),
    }
}

fn compress(data: &[u8]) -> Vec<u8> {
    let mut compressor = Level::Best.compressor();
    let mut out = vec![0; compressor.zlib_compress_bound(data.len())];
    let length = compressor
        .zlib_compress(data, &mut out)
        .expect("the buffer has the size of the bound");
    out.truncate(length);
    out
}

fn push_u32(out: &mut Vec<u8>, value: usize) {
    out.extend((value as u32).to_le_bytes());
}
