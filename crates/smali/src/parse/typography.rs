//! Characters that come along when code is pasted from a web page or from Java, in place of those that smali needs.

use crate::fault::Problem;

const LOOKALIKES: [(&str, &str, &str); 4] = [
    (
        "\u{a0}\u{2007}\u{202f}",
        "a no-break space",
        "type a plain space",
    ),
    (
        "\u{2002}\u{2003}\u{2009}\u{3000}",
        "a typographic space",
        "type a plain space",
    ),
    (
        "\u{200b}\u{200c}\u{200d}\u{2060}",
        "an invisible character",
        "delete it",
    ),
    (
        "\u{201c}\u{201d}\u{2018}\u{2019}\u{2013}\u{2212}",
        "a typographic quote or dash",
        "type a plain one",
    ),
];

/// Blames a syntax error on such a character, if its line has one before any string or comment.
pub(super) fn explain(text: &[u8], problem: Box<Problem>) -> Box<Problem> {
    let start = text[..problem.offset]
        .iter()
        .rposition(|byte| b"\r\n".contains(byte))
        .map_or(0, |end| end + 1);
    let code = text[start..]
        .split(|byte| b"\r\n\"#".contains(byte))
        .next()
        .unwrap_or_default();
    let code = str::from_utf8(code).unwrap_or_default();
    for (at, character) in code.char_indices() {
        if let Some((_, name, hint)) = LOOKALIKES.iter().find(|(all, ..)| all.contains(character)) {
            let cause = format!(
                "syntax error: the line has {name} (U+{:04X})",
                u32::from(character)
            );
            return Problem::new(start + at, cause, hint);
        }
    }
    match dotted_class(code) {
        Some((at, name)) => Problem::new(
            start + at,
            "syntax error: the name of a class has slashes for its dots",
            format!("write `{};`", name.replace('.', "/")),
        ),
        None => problem,
    }
}

/// The place and the text of the first name such as `Ljava.lang.String;`, without its semicolon.
fn dotted_class(code: &str) -> Option<(usize, &str)> {
    code.match_indices(';').find_map(|(end, _)| {
        let before =
            code[..end].trim_end_matches(|it: char| it.is_alphanumeric() || "./$_".contains(it));
        let start = before.len() + code[before.len()..end].find('L')?;
        code[start..end]
            .contains('.')
            .then(|| (start, &code[start..end]))
    })
}
