//! JSON that is safe to show in a terminal or a build log.

use serde::Serialize;
use std::fmt::Write;

/// An indented document that ends with a new line.
pub fn document(value: &impl Serialize) -> anyhow::Result<String> {
    Ok(escape(&serde_json::to_string_pretty(value)?) + "\n")
}

/// A document on one line, for lists that are too long for anybody to read.
pub fn compact(value: &impl Serialize) -> anyhow::Result<Vec<u8>> {
    let json = serde_json::to_string(value)? + "\n";
    let is_plain = json.is_ascii() && !json.contains('\x7f');
    Ok(if is_plain { json } else { escape(&json) }.into_bytes())
}

/// Spells as `\uXXXX` the characters that steer a terminal or reorder a line, which JSON allows to stand raw. They can
/// only be inside strings, so a parser reads the same values as before.
pub fn escape(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        let is_raw_control = character > '~' && {
            let text = character.to_string();
            dexalloc::printable(&text) != text
        };
        if is_raw_control {
            for unit in character.encode_utf16(&mut [0; 2]) {
                // Writing to a string cannot fail.
                let _ = write!(escaped, "\\u{unit:04x}");
            }
        } else {
            escaped.push(character);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn controls_are_escaped_and_the_value_stays() {
        let name = "é名\u{1b}\u{7f}\u{9b}\\\u{202e}\u{200f}\u{2066}";
        let json = super::document(&name).unwrap();
        assert_eq!(
            json.trim_end(),
            r#""é名\u001b\u007f\u009b\\\u202e\u200f\u2066""#
        );
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), name);
    }
}
