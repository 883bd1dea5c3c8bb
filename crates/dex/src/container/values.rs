//! Encoded values: the contents of annotations, static initialisers and call sites. They hold indices, never offsets.

use crate::DexError;
use crate::bytes::Cursor;

const MAX_NESTING: usize = 1024;

const METHOD_TYPE: u8 = 0x15;
const METHOD_HANDLE: u8 = 0x16;
const STRING: u8 = 0x17;
const ARRAY: u8 = 0x1c;
const ANNOTATION: u8 = 0x1d;
const NULL: u8 = 0x1e;
const BOOLEAN: u8 = 0x1f;

/// An array or annotation that has been entered.
struct Open {
    values_left: u32,
    has_names: bool,
}

/// Passes over encoded arrays and annotations without recursion.
#[derive(Default)]
pub(super) struct ValueSkipper {
    open: Vec<Open>,
}

impl ValueSkipper {
    pub(super) fn skip_array(&mut self, cursor: &mut Cursor<'_>) -> Result<(), DexError> {
        self.skip(cursor, ARRAY)
    }

    pub(super) fn skip_annotation(&mut self, cursor: &mut Cursor<'_>) -> Result<(), DexError> {
        self.skip(cursor, ANNOTATION)
    }

    fn skip(&mut self, cursor: &mut Cursor<'_>, outermost: u8) -> Result<(), DexError> {
        let start = cursor.position();
        let cut_short = || DexError::cut_short(start, "an encoded value");
        self.open.clear();
        self.enter(cursor, outermost).ok_or_else(cut_short)?;
        while let Some(innermost) = self.open.last_mut() {
            if innermost.values_left == 0 {
                self.open.pop();
                continue;
            }
            innermost.values_left -= 1;
            if innermost.has_names {
                cursor.uleb128().ok_or_else(cut_short)?;
            }
            let at = cursor.position();
            let first = cursor.u8().ok_or_else(cut_short)?;
            match first & 0x1f {
                ARRAY | ANNOTATION if self.open.len() == MAX_NESTING => {
                    return Err(DexError::new(
                        at,
                        format!("values are nested deeper than the limit of {MAX_NESTING}"),
                    ));
                }
                kind @ (ARRAY | ANNOTATION) => self.enter(cursor, kind).ok_or_else(cut_short)?,
                NULL | BOOLEAN => {}
                0x00 | 0x02..=0x04 | 0x06 | 0x10 | 0x11 | METHOD_TYPE..ARRAY => {
                    cursor
                        .take(usize::from(first >> 5) + 1)
                        .ok_or_else(cut_short)?;
                }
                kind => {
                    return Err(DexError::new(
                        at,
                        format!("an encoded value has the unknown type {kind:#04x}"),
                    ));
                }
            }
        }
        Ok(())
    }

    fn enter(&mut self, cursor: &mut Cursor<'_>, kind: u8) -> Option<()> {
        let has_names = kind == ANNOTATION;
        if has_names {
            cursor.uleb128()?;
        }
        self.open.push(Open {
            values_left: cursor.uleb128()?,
            has_names,
        });
        Some(())
    }
}

/// The prototype index in a call site, whose array starts with a method handle, a name and a method type.
pub(super) fn call_site_proto(mut cursor: Cursor<'_>) -> Option<u32> {
    cursor.uleb128().filter(|&count| count >= 3)?;
    let mut index_of = |kind: u8| {
        let first = cursor
            .u8()
            .filter(|first| first & 0x1f == kind && first >> 5 < 4)?;
        let bytes = cursor.take(usize::from(first >> 5) + 1)?;
        Some(
            bytes
                .iter()
                .rev()
                .fold(0, |index, &byte| index << 8 | u32::from(byte)),
        )
    };
    index_of(METHOD_HANDLE)?;
    index_of(STRING)?;
    index_of(METHOD_TYPE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nested_arrays(depth: usize) -> Result<usize, DexError> {
        let mut bytes = [1, ARRAY].repeat(depth - 1);
        bytes.extend([1, NULL, 0xff]);
        let mut cursor = Cursor::new(&bytes, 0);
        ValueSkipper::default()
            .skip_array(&mut cursor)
            .map(|()| cursor.position())
    }

    #[test]
    fn nesting_is_read_up_to_the_limit_and_refused_past_it() {
        assert_eq!(nested_arrays(MAX_NESTING), Ok(2 * MAX_NESTING));
        let error = nested_arrays(1_000_000).unwrap_err();
        assert_eq!(
            error.to_string(),
            "at offset 0x7ff: values are nested deeper than the limit of 1024"
        );
    }
}
