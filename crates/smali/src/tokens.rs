//! Finds the names of temporaries and labels in text that has not been parsed yet.

use std::ops::Range;

/// The place of each word that starts with `sigil` where an operand or a statement may start. Comments, strings and
/// annotations' element names do not count, and nor does a `$` inside a descriptor or after `->`.
pub fn marked_words(text: &[u8], sigil: u8) -> Vec<Range<usize>> {
    let mut words = Vec::new();
    if !text.contains(&sigil) {
        return words;
    }
    let run_end = |from: usize, belongs: &dyn Fn(u8) -> bool| {
        from + text[from..]
            .iter()
            .take_while(|&&byte| belongs(byte))
            .count()
    };
    let is_in_line = |byte| byte != b'\n' && byte != b'\r';
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        let starts_word =
            at == 0 || b" \t\r\n,{".contains(&text[at - 1]) || text[..at].ends_with(b"..");
        at = match byte {
            b'#' => run_end(at, &is_in_line),
            b'"' | b'\'' => {
                let mut end = at + 1;
                while let Some(&inner) = text
                    .get(end)
                    .filter(|&&inner| inner != byte && is_in_line(inner))
                {
                    end += 1 + usize::from(inner == b'\\');
                }
                end + 1
            }
            _ if byte == sigil && starts_word => {
                let end = run_end(at + 1, &|byte| {
                    byte.is_ascii_alphanumeric() || b"_$-".contains(&byte)
                });
                // A member may have such a name too, but its type, prototype or value follows.
                let next = text.get(run_end(end, &|byte| byte == b' '));
                let is_member = matches!(text.get(end), Some(b':' | b'(')) || next == Some(&b'=');
                words.extend((end > at + 1 && !is_member).then_some(at..end));
                end
            }
            _ => at + 1,
        };
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_operands_are_temporaries() {
        let text = r#"const-string $tag, "a \" $no" # $no
            sget-object $all, La$no;->$no:[La$no;
            invoke-static/range {$a..$b}, La;->$no()V
            .field static $no:I .method $no()V $no = 1"#;
        let words: Vec<_> = marked_words(text.as_bytes(), b'$')
            .into_iter()
            .map(|word| &text[word])
            .collect();
        assert_eq!(words, ["$tag", "$all", "$a", "$b"]);
    }
}
