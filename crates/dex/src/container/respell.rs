//! Changes a word in the strings of a finished file, where nothing else has to move.

use super::{Container, header};
use crate::DexError;

impl Container<'_> {
    /// The container with `new` wherever one of its strings has `old`; `None` if none has. Both are ASCII and equally
    /// long. It fails if the strings would no longer be in order.
    pub fn respelled(&self, old: &str, new: &str) -> Result<Option<Vec<u8>>, DexError> {
        let (old, new) = (old.as_bytes(), new.as_bytes());
        if old.is_empty() || old.len() != new.len() || !old.is_ascii() || !new.is_ascii() {
            return Err(DexError::new(
                0,
                "a word can give way only to ASCII of its own length",
            ));
        }
        let mut bytes = self.bytes.to_vec();
        for dex in &self.files {
            let strings = &dex.ids.strings;
            for (index, string) in strings.iter().enumerate() {
                let words = string.windows(old.len()).enumerate();
                let places: Vec<_> = words
                    .filter(|&(_, word)| word == old)
                    .map(|(at, _)| at)
                    .collect();
                let (Some(&first), Some(start)) = (places.first(), dex.offset_of(string)) else {
                    continue;
                };
                // The order is settled before the first changed byte, unless a neighbour is the same up to there.
                let same = old.iter().zip(new).take_while(|(a, b)| a == b).count();
                let (kept, with_word) = (&string[..first + same], &string[..first + old.len()]);
                let is_too_close =
                    |other: &&[u8]| other.starts_with(kept) && !other.starts_with(with_word);
                if strings[index.saturating_sub(1)..]
                    .iter()
                    .take(3)
                    .any(is_too_close)
                {
                    return Err(DexError::new(
                        start as usize,
                        "a changed string could leave its place in the order",
                    ));
                }
                for place in places {
                    bytes[start as usize + place..][..new.len()].copy_from_slice(new);
                }
            }
        }
        if bytes == self.bytes {
            return Ok(None);
        }
        for dex in &self.files {
            header::seal(&mut bytes[dex.header.start..dex.header.end]);
        }
        Ok(Some(bytes))
    }
}
