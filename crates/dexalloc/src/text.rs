//! Names from an app, as text.

/// Escapes the characters that would steer a terminal, end a line or reorder one.
pub fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// `com.example.Foo` for `Lcom/example/Foo;`.
pub(crate) fn class_name(descriptor: &[u8]) -> String {
    let name = descriptor.strip_prefix(b"L").and_then(|name| name.strip_suffix(b";")).unwrap_or(descriptor);
    String::from_utf8_lossy(name).replace('/', ".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_controls_are_escaped() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}\"é名"), "a\\u{1b}[2J\\n\\u{9b}\\u{202e}\"é名");
    }
}
