//! The comments at the top of a mapping file, and the hash of all that follows them.

use super::Span;
use super::index::{clean_lines, lines};
use crate::{Error, Place};
use sha2::{Digest, Sha256};

const ID_KEY: &str = "pg_map_id:";
const HASH_KEY: &str = "pg_map_hash: SHA-256";
const ORIGIN_KEY: &str = "dexalloc_input_crc32:";

#[derive(Default)]
pub(super) struct Header<'a> {
    pub(super) id: Option<&'a str>,
    pub(super) rewritten_from: hashbrown::HashSet<u32>,
    /// The line that holds the hash.
    pub(super) hash_line: Option<Span>,
}

impl<'a> Header<'a> {
    pub(super) fn read(text: &'a str) -> Result<Self, Error> {
        let mut header = Header::default();
        for (index, (span, line)) in lines(text).enumerate() {
            let line = line.trim_ascii();
            let Some(comment) = line.strip_prefix('#').or(line.is_empty().then_some("")) else {
                break;
            };
            let value_of = |key| {
                comment
                    .trim_ascii_start()
                    .strip_prefix(key)
                    .map(str::trim_ascii)
            };
            header.id = header.id.or(value_of(ID_KEY));
            header
                .rewritten_from
                .extend(value_of(ORIGIN_KEY).and_then(|crc| u32::from_str_radix(crc, 16).ok()));
            if let Some(hash) = value_of(HASH_KEY) {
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

fn hex_digits(bytes: &[u8]) -> impl Iterator<Item = char> {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
}

/// The lines that end the header of a mapping whose text goes on with `body`.
pub(super) fn closing_lines(rewritten_from: &[u32], body: Option<&str>) -> String {
    let mut lines: String = rewritten_from
        .iter()
        .map(|crc32| format!("# {ORIGIN_KEY} {crc32:08x}\n"))
        .collect();
    if let Some(body) = body {
        lines += &format!(
            "# {HASH_KEY} {}\n",
            hex_digits(&Sha256::digest(body)).collect::<String>()
        );
    }
    lines
}
