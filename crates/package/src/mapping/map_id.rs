//! The id by which a crash reporter finds a mapping.
//!
//! R8 takes the SHA-256 of its mapping for the id, and from 8.12 on writes it into every frame as the source file name
//! `r8-map-id-…`. A mapping with other lines must not go by the same id. Its id keeps the first half of R8's, which
//! tells whose names it has, and gets a second half from the new text.

use super::header::hex_digits;
use sha2::{Digest, Sha256};

const DIGITS: usize = 64;

/// Whether an id is a whole hash. A shorter one is from an older R8, or is the user's own choice.
pub fn is_renewable(id: &str) -> bool {
    id.len() == DIGITS && id.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// Whether two ids go back to the same run of R8, so that their mappings have the same names.
pub fn have_same_names(first: &str, second: &str) -> bool {
    first == second
        || is_renewable(first)
            && is_renewable(second)
            && first[..DIGITS / 2] == second[..DIGITS / 2]
}

/// Gives a rewritten mapping a new id in the place of `old`, which [`is_renewable`], and returns it.
pub fn renew(text: &mut String, old: &str) -> String {
    let hash = Sha256::digest(&*text);
    let new: String = old
        .chars()
        .take(DIGITS / 2)
        .chain(hex_digits(&hash))
        .take(DIGITS)
        .collect();
    let comments = text
        .split_inclusive('\n')
        .take_while(|line| line.trim_ascii_start().starts_with('#'));
    let (mut length, mut header) = (0, String::new());
    for line in comments {
        length += line.len();
        // The hash may have the same digits, and stays. Crashlytics reads `r8_map_id` as well as `pg_map_id`.
        if line.contains("_map_id:") {
            header += &line.replace(old, &new);
        } else {
            header += line;
        }
    }
    text.replace_range(..length, &header);
    new
}
