//! The names and strings of a DEX file, as text.

use std::borrow::Cow;
use std::cmp::Ordering;

/// The order of the string table, which is that of the UTF-16 units. The bytes of MUTF-8 sort the same way, except
/// that the zero character starts with 0xc0.
pub fn compare_mutf8(a: &[u8], b: &[u8]) -> Ordering {
    // Neighbours in the table often share a long start, such as a package name.
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    let equal = 8 * words.take_while(|(a, b)| a == b).count();
    let rank = |&byte: &u8| if byte == 0xc0 { 0 } else { byte };
    a[equal..].iter().map(rank).cmp(b[equal..].iter().map(rank))
}

/// The UTF-16 units of MUTF-8 text.
pub fn utf16_units(mutf8: &[u8]) -> impl Iterator<Item = u16> {
    mutf8
        .chunk_by(|_, &next| next & 0xc0 == 0x80)
        .map(|sequence| {
            let lead = sequence[0] & if sequence.len() == 1 { 0xff } else { 0x1f };
            sequence[1..].iter().fold(u16::from(lead), |unit, &byte| {
                unit << 6 | u16::from(byte & 0x3f)
            })
        })
}

/// MUTF-8 differs from UTF-8 in the zero character, and in those above U+FFFF, which it writes as two surrogates.
pub fn decode_mutf8(mutf8: &[u8]) -> Cow<'_, str> {
    let by_units = |_| {
        Cow::Owned(String::from_utf16_lossy(
            &utf16_units(mutf8).collect::<Vec<_>>(),
        ))
    };
    str::from_utf8(mutf8).map_or_else(by_units, Cow::Borrowed)
}

/// Escapes the characters that would steer a terminal, end a line or reorder one.
pub fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control()
            || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}')
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// `com.example.Foo` for `Lcom/example/Foo;`.
pub fn class_name(descriptor: &[u8]) -> String {
    let name = descriptor
        .strip_prefix(b"L")
        .and_then(|name| name.strip_suffix(b";"))
        .unwrap_or(descriptor);
    decode_mutf8(name).replace('/', ".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mutf8_has_surrogates_and_a_long_zero() {
        assert_eq!(
            decode_mutf8(b"a\xc3\xa9\xed\xa1\x82\xed\xbe\xb7\xc0\x80\xe5\x90\x8d"),
            "aé𠮷\0名"
        );
        assert_eq!(decode_mutf8(b"\xed\xa1\x82z"), "\u{fffd}z");
    }

    #[test]
    fn strings_sort_by_their_utf16_units() {
        let sorted: [&[u8]; 6] = [
            b"long start",
            b"long start\xc0\x80",
            b"long start\x01",
            b"long start\xc3\xa9",
            b"long start\xed\xa1\x82\xed\xbe\xb7",
            b"long start\xef\xbf\xbf",
        ];
        assert!(sorted.is_sorted_by(|a, b| utf16_units(a).lt(utf16_units(b))));
        assert!(sorted.is_sorted_by(|a, b| compare_mutf8(a, b).is_lt()));
    }

    #[test]
    fn only_controls_are_escaped() {
        assert_eq!(
            printable("a\x1b[2J\n\u{9b}\u{202e}\"é名"),
            "a\\u{1b}[2J\\n\\u{9b}\\u{202e}\"é名"
        );
    }
}
