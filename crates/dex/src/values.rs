//! Encoded values: the contents of annotations, static initialisers and call sites.
//!
//! Values nest, and hold indices but never offsets. They are read and written as a flat run of [`Token`]s, in which
//! an array or annotation states how many values follow it, so that no reader needs recursion.

use crate::bytes::{Cursor, push_uleb128};
use crate::{DexError, IndexKind};

const MAX_NESTING: usize = 1024;

/// The type of a value, which is the low five bits of its first byte.
pub mod tag {
    pub const BYTE: u8 = 0x00;
    pub const SHORT: u8 = 0x02;
    pub const CHAR: u8 = 0x03;
    pub const INT: u8 = 0x04;
    pub const LONG: u8 = 0x06;
    pub const FLOAT: u8 = 0x10;
    pub const DOUBLE: u8 = 0x11;
    pub const METHOD_TYPE: u8 = 0x15;
    pub const METHOD_HANDLE: u8 = 0x16;
    pub const STRING: u8 = 0x17;
    pub const TYPE: u8 = 0x18;
    pub const FIELD: u8 = 0x19;
    pub const METHOD: u8 = 0x1a;
    pub const ENUM: u8 = 0x1b;
    pub const ARRAY: u8 = 0x1c;
    pub const ANNOTATION: u8 = 0x1d;
    pub const NULL: u8 = 0x1e;
    pub const BOOLEAN: u8 = 0x1f;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Token {
    /// A number, a boolean or null. Signed integers are sign-extended, and a float lies in the upper half of `bits`.
    Literal { tag: u8, bits: u64 },
    /// A value that names an id.
    Id {
        tag: u8,
        kind: IndexKind,
        index: u32,
    },
    /// Starts an array of this many values.
    Array(u32),
    /// Starts an annotation. Each element is a [`Token::Name`] and a value.
    Annotation { ty: u32, elements: u32 },
    /// A string index.
    Name(u32),
}

impl Token {
    /// The id that the token names, if it names one.
    #[inline]
    pub fn id_mut(&mut self) -> Option<(IndexKind, &mut u32)> {
        match self {
            Token::Literal { .. } | Token::Array(_) => None,
            Token::Id { kind, index, .. } => Some((*kind, index)),
            Token::Annotation { ty, .. } => Some((IndexKind::Type, ty)),
            Token::Name(name) => Some((IndexKind::String, name)),
        }
    }

    /// Appends the token in its shortest form.
    pub fn encode(self, out: &mut Vec<u8>) {
        let mut push = |tag: u8, bytes: &[u8]| {
            out.push(tag | (bytes.len() as u8 - 1) << 5);
            out.extend_from_slice(bytes);
        };
        let bytes_for = |bits: u32| bits.div_ceil(8).max(1) as usize;
        match self {
            Token::Literal { tag, bits } => match tag {
                tag::NULL | tag::BOOLEAN => out.push(tag | (bits as u8) << 5),
                tag::FLOAT | tag::DOUBLE => {
                    let length = bytes_for(64 - bits.trailing_zeros());
                    push(tag, &bits.to_le_bytes()[8 - length..]);
                }
                tag::CHAR => push(
                    tag,
                    &bits.to_le_bytes()[..bytes_for(64 - bits.leading_zeros())],
                ),
                _ => {
                    let sign_bits = bits.leading_zeros().max(bits.leading_ones());
                    push(tag, &bits.to_le_bytes()[..bytes_for(65 - sign_bits)]);
                }
            },
            Token::Id { tag, index, .. } => push(
                tag,
                &index.to_le_bytes()[..bytes_for(32 - index.leading_zeros())],
            ),
            Token::Array(_) => out.push(tag::ARRAY),
            Token::Annotation { .. } => out.push(tag::ANNOTATION),
            Token::Name(name) => push_uleb128(out, name),
        }
        self.encode_outermost(out);
    }

    /// Appends the start of an array or annotation that is a whole item, and therefore has no tag.
    pub fn encode_outermost(self, out: &mut Vec<u8>) {
        match self {
            Token::Array(values) => push_uleb128(out, values),
            Token::Annotation { ty, elements } => {
                push_uleb128(out, ty);
                push_uleb128(out, elements);
            }
            _ => {}
        }
    }
}

/// An array or annotation that has been entered.
struct Open {
    values_left: u32,
    has_names: bool,
}

/// Reads one item after another, and keeps its memory between them.
#[derive(Default)]
pub struct ValueReader {
    open: Vec<Open>,
    has_read_name: bool,
}

impl ValueReader {
    /// Starts on the array or annotation under the cursor, as `outermost` says by its [`tag`], and gives its first token.
    pub fn start(&mut self, cursor: &mut Cursor<'_>, outermost: u8) -> Result<Token, DexError> {
        self.open.clear();
        self.has_read_name = false;
        self.enter(cursor, outermost)
    }

    /// The next token, or `None` at the end of the item.
    pub fn next(&mut self, cursor: &mut Cursor<'_>) -> Result<Option<Token>, DexError> {
        while self.open.pop_if(|open| open.values_left == 0).is_some() {}
        let Some(innermost) = self.open.last_mut() else {
            return Ok(None);
        };
        let at = cursor.position();
        if innermost.has_names && !self.has_read_name {
            self.has_read_name = true;
            let name = cursor.uleb128().ok_or_else(|| cut_short(at))?;
            return Ok(Some(Token::Name(name)));
        }
        self.has_read_name = false;
        innermost.values_left -= 1;
        let first = cursor.u8().ok_or_else(|| cut_short(at))?;
        match first & 0x1f {
            tag::ARRAY | tag::ANNOTATION if self.open.len() == MAX_NESTING => Err(DexError::new(
                at,
                format!("values are nested deeper than the limit of {MAX_NESTING}"),
            )),
            tag @ (tag::ARRAY | tag::ANNOTATION) => self.enter(cursor, tag).map(Some),
            tag => read_plain_value(cursor, tag, first >> 5).map(Some),
        }
    }

    /// Passes over a whole item.
    pub(crate) fn skip(&mut self, cursor: &mut Cursor<'_>, outermost: u8) -> Result<(), DexError> {
        self.start(cursor, outermost)?;
        while self.next(cursor)?.is_some() {}
        Ok(())
    }

    fn enter(&mut self, cursor: &mut Cursor<'_>, tag: u8) -> Result<Token, DexError> {
        let at = cursor.position();
        let mut number = || cursor.uleb128().ok_or_else(|| cut_short(at));
        let ty = (tag == tag::ANNOTATION).then(&mut number).transpose()?;
        let values = number()?;
        self.open.push(Open {
            values_left: values,
            has_names: ty.is_some(),
        });
        Ok(match ty {
            Some(ty) => Token::Annotation {
                ty,
                elements: values,
            },
            None => Token::Array(values),
        })
    }
}

fn cut_short(at: usize) -> DexError {
    DexError::cut_short(at, "an encoded value")
}

/// Reads a value that does not nest. The cursor is past its first byte, whose upper bits are `argument`.
fn read_plain_value(cursor: &mut Cursor<'_>, tag: u8, argument: u8) -> Result<Token, DexError> {
    let at = cursor.position() - 1;
    let (most_bytes, kind) = match tag {
        tag::NULL | tag::BOOLEAN => {
            let bits = u64::from(tag == tag::BOOLEAN && argument != 0);
            return Ok(Token::Literal { tag, bits });
        }
        tag::BYTE => (1, IndexKind::None),
        tag::SHORT | tag::CHAR => (2, IndexKind::None),
        tag::INT | tag::FLOAT => (4, IndexKind::None),
        tag::LONG | tag::DOUBLE => (8, IndexKind::None),
        tag::METHOD_TYPE => (4, IndexKind::Proto),
        tag::METHOD_HANDLE => (4, IndexKind::MethodHandle),
        tag::STRING => (4, IndexKind::String),
        tag::TYPE => (4, IndexKind::Type),
        tag::FIELD | tag::ENUM => (4, IndexKind::Field),
        tag::METHOD => (4, IndexKind::Method),
        _ => {
            let reason = format!("an encoded value has the unknown type {tag:#04x}");
            return Err(DexError::new(at, reason));
        }
    };
    let length = usize::from(argument) + 1;
    if length > most_bytes {
        return Err(DexError::new(
            at,
            "an encoded value is too long for its type",
        ));
    }
    let bytes = cursor.take(length).ok_or_else(|| cut_short(at))?;
    let stored = bytes
        .iter()
        .rfold(0, |stored, &byte| stored << 8 | u64::from(byte));
    if kind != IndexKind::None {
        let index = stored as u32;
        return Ok(Token::Id { tag, kind, index });
    }
    let missing_bits = 64 - 8 * length;
    let bits = match tag {
        tag::CHAR => stored,
        tag::FLOAT | tag::DOUBLE => stored << missing_bits,
        _ => ((stored << missing_bits) as i64 >> missing_bits) as u64,
    };
    Ok(Token::Literal { tag, bits })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nested_arrays(depth: usize) -> Result<usize, DexError> {
        let mut bytes = [1, tag::ARRAY].repeat(depth - 1);
        bytes.extend([1, tag::NULL, 0xff]);
        let mut cursor = Cursor::new(&bytes, 0);
        ValueReader::default()
            .skip(&mut cursor, tag::ARRAY)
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

    #[test]
    fn literals_take_their_shortest_form_and_are_read_back() {
        let cases: [(u8, u64, &[u8]); 10] = [
            (tag::INT, 0, &[0x04, 0]),
            (tag::INT, 127, &[0x04, 0x7f]),
            (tag::INT, 128, &[0x24, 0x80, 0]),
            (tag::INT, -128i64 as u64, &[0x04, 0x80]),
            (tag::SHORT, -129i64 as u64, &[0x22, 0x7f, 0xff]),
            (tag::CHAR, 0xff, &[0x03, 0xff]),
            (tag::LONG, 1 << 63, &[0xe6, 0, 0, 0, 0, 0, 0, 0, 0x80]),
            (tag::FLOAT, 0x3fc0_0000 << 32, &[0x30, 0xc0, 0x3f]),
            (tag::DOUBLE, 0, &[0x11, 0]),
            (tag::BOOLEAN, 1, &[0x3f]),
        ];
        for (tag, bits, expected) in cases {
            let token = Token::Literal { tag, bits };
            let mut bytes = Vec::new();
            token.encode(&mut bytes);
            assert_eq!(bytes, expected);
            let read = read_plain_value(&mut Cursor::new(&bytes, 1), tag, bytes[0] >> 5);
            assert_eq!(read, Ok(token));
        }
    }
}
