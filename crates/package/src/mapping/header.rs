//! The comments at the top of a mapping file: which code it describes, and the hash of all that follows.

use super::Span;
use super::index::{clean_lines, lines};
use crate::{Error, Place};
use hashbrown::HashSet;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;

const ID_KEY: &str = "pg_map_id:";
const MIN_API_KEY: &str = "min_api:";
const HASH_KEY: &str = "pg_map_hash: SHA-256";
const ORIGIN_KEY: &str = "dexalloc_input_crc32:";
const REVISION_KEY: &str = "dexalloc_lines:";
pub(super) const STANDS_ALONE: &str = "# compiler: dexalloc";

/// Ties a rewritten mapping to a DEX file whose lines have moved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision {
    /// A hash of the names of the file's classes, which is the same before and after any run.
    pub classes: u32,
    /// Names the new lines. The new DEX file states it too.
    pub lines: u64,
    /// The CRC-32 of the file before its lines moved.
    pub input_crc32: u32,
}

#[derive(Default)]
pub(super) struct Header<'a> {
    pub(super) id: Option<&'a str>,
    pub(super) min_api: Option<u32>,
    pub(super) stands_alone: bool,
    pub(super) rewritten_from: HashSet<u32>,
    /// [`Revision::lines`] by [`Revision::classes`].
    pub(super) revisions: BTreeMap<u32, u64>,
    /// The line that holds the hash.
    hash_line: Option<Span>,
    /// Where the text that a hash covers starts.
    pub(super) end: usize,
}

fn value_of<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let comment = line.trim_ascii_start().strip_prefix('#')?;
    Some(comment.trim_ascii_start().strip_prefix(key)?.trim_ascii())
}

fn revision_in(line: &str) -> Option<(u32, u64)> {
    let (classes, lines) = value_of(line, REVISION_KEY)?.split_once(' ')?;
    let classes = u32::from_str_radix(classes, 16).ok()?;
    Some((classes, u64::from_str_radix(lines, 16).ok()?))
}

impl<'a> Header<'a> {
    pub(super) fn read(text: &'a str) -> Result<Self, Error> {
        let mut header = Header::default();
        for (index, (span, line)) in lines(text).enumerate() {
            if !line.is_empty() && !line.trim_ascii_start().starts_with('#') {
                break;
            }
            header.end = span.end;
            header.id = header.id.or(value_of(line, ID_KEY));
            let min_api = value_of(line, MIN_API_KEY).and_then(|level| level.parse().ok());
            header.min_api = header.min_api.or(min_api);
            header.stands_alone |= line == STANDS_ALONE;
            let origin = value_of(line, ORIGIN_KEY);
            header
                .rewritten_from
                .extend(origin.and_then(|crc| u32::from_str_radix(crc, 16).ok()));
            header.revisions.extend(revision_in(line));
            if let Some(hash) = value_of(line, HASH_KEY) {
                let body = &text[span.end..];
                if !starts_with_hashed_text(clean_lines(body), hash)
                    && !starts_with_hashed_text(body.lines(), hash)
                {
                    let reason = "it does not match its pg_map_hash (delete this line if it was edited on purpose)";
                    return Err(Error::new(Place::Line(index + 1), reason));
                }
                header.hash_line = Some(span);
                break;
            }
        }
        Ok(header)
    }

    /// The header of the mapping that is rewritten from `text` and goes on with `body`.
    pub(super) fn rewrite(&self, text: &str, new: &[Revision], body: &str) -> String {
        let kept = &text[..self.hash_line.as_ref().map_or(self.end, |line| line.start)];
        let mut header: String = clean_lines(kept)
            .filter(|line| revision_in(line).is_none())
            .flat_map(|line| [line, "\n"])
            .collect();
        let mut revisions = self.revisions.clone();
        for revision in new {
            header += &format!("# {ORIGIN_KEY} {:08x}\n", revision.input_crc32);
            revisions.insert(revision.classes, revision.lines);
        }
        for (classes, lines) in revisions {
            header += &format!("# {REVISION_KEY} {classes:08x} {lines:016x}\n");
        }
        if self.hash_line.is_some() {
            let hash: String = hex_digits(&Sha256::digest(body)).collect();
            header += &format!("# {HASH_KEY} {hash}\n");
        }
        header
    }
}

/// Builds append further mappings, such as that of the desugared library, and leave the hash as it is.
fn starts_with_hashed_text<'a>(lines: impl Iterator<Item = &'a str>, hash: &str) -> bool {
    let matches = |hasher: &Sha256| hex_digits(&hasher.clone().finalize()).eq(hash.chars());
    let mut hasher = Sha256::new();
    for line in lines {
        if !line.starts_with(' ') && matches(&hasher) {
            return true;
        }
        hasher.update(line);
        hasher.update("\n");
    }
    matches(&hasher)
}

pub(super) fn hex_digits(bytes: &[u8]) -> impl Iterator<Item = char> {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
}
