//! Little-endian and LEB128 numbers.

/// A cursor that answers `None` at the end of its bytes.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], position: usize) -> Self {
        Cursor { bytes, position }
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.position
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.position..).unwrap_or_default()
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.position..)?.get(..length)?;
        self.position += length;
        Some(taken)
    }

    #[inline]
    pub fn u8(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.position)?;
        self.position += 1;
        Some(byte)
    }

    #[inline]
    pub fn u16(&mut self) -> Option<u16> {
        Some(u16::from_le_bytes(self.take(2)?.try_into().ok()?))
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        Some(u32::from_le_bytes(self.take(4)?.try_into().ok()?))
    }

    /// The value and its number of bits. Like ART, this ends at the fifth byte whatever that holds.
    #[inline]
    fn leb128(&mut self) -> Option<(u32, u32)> {
        let mut value = 0;
        for shift in [0, 7, 14, 21] {
            let byte = self.u8()?;
            value |= u32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((value, shift + 7));
            }
        }
        Some((value | u32::from(self.u8()?) << 28, 32))
    }

    #[inline]
    pub fn uleb128(&mut self) -> Option<u32> {
        Some(self.leb128()?.0)
    }

    /// An index stored plus one, so that zero reads as `NO_INDEX`.
    #[inline]
    pub fn uleb128p1(&mut self) -> Option<u32> {
        Some(self.uleb128()?.wrapping_sub(1))
    }

    #[inline]
    pub fn sleb128(&mut self) -> Option<i32> {
        let (value, bits) = self.leb128()?;
        Some((value << (32 - bits)) as i32 >> (32 - bits))
    }
}

/// The place must be known to lie within `bytes`, here and in the three functions below.
#[inline]
pub fn u16_at(bytes: &[u8], at: usize) -> u16 {
    u16::from_le_bytes([bytes[at], bytes[at + 1]])
}

#[inline]
pub fn u32_at(bytes: &[u8], at: usize) -> u32 {
    let word = &bytes[at..at + 4];
    u32::from_le_bytes([word[0], word[1], word[2], word[3]])
}

#[inline]
pub fn set_u16(bytes: &mut [u8], at: usize, value: u16) {
    bytes[at..at + 2].copy_from_slice(&value.to_le_bytes());
}

#[inline]
pub fn set_u32(bytes: &mut [u8], at: usize, value: u32) {
    bytes[at..at + 4].copy_from_slice(&value.to_le_bytes());
}

#[inline]
pub fn push_u32(out: &mut Vec<u8>, value: u32) {
    out.extend_from_slice(&value.to_le_bytes());
}

#[inline]
pub fn push_uleb128(out: &mut Vec<u8>, mut value: u32) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub fn push_sleb128(out: &mut Vec<u8>, mut value: i32) {
    while !(-64..64).contains(&value) {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8 & 0x7f);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leb128_matches_the_examples_of_the_format() {
        for (bytes, signed, unsigned) in [
            (&[0][..], 0, 0),
            (&[1], 1, 1),
            (&[0x7f], -1, 127),
            (&[0x80, 0x7f], -128, 16256),
        ] {
            assert_eq!(Cursor::new(bytes, 0).sleb128(), Some(signed));
            assert_eq!(Cursor::new(bytes, 0).uleb128(), Some(unsigned));
        }
    }

    #[test]
    fn leb128_round_trips() {
        for value in
            (0..32).flat_map(|bit| [1u32 << bit, (1 << bit) - 1, !(1 << bit), u32::MAX << bit])
        {
            let mut bytes = Vec::new();
            push_uleb128(&mut bytes, value);
            push_sleb128(&mut bytes, value as i32);
            let mut cursor = Cursor::new(&bytes, 0);
            assert_eq!(
                (cursor.uleb128(), cursor.sleb128()),
                (Some(value), Some(value as i32))
            );
            assert_eq!(cursor.u8(), None);
        }
    }
}
