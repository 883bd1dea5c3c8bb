//! Where an instruction's encoding holds its register numbers.

use dexalloc_dex::{Body, CODE_HEADER_BYTES, Format, Insn, code_item_units};

/// The bits of one register number in a method's code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Field {
    /// The address of the code unit.
    pub(crate) unit: u32,
    shift: u8,
    bits: u8,
}

impl Field {
    /// The field of a register operand, or of a word in an argument list. A range has one field, for its first word.
    pub(crate) fn of(insn: &Insn, nth: u8) -> Field {
        use Format::*;
        let (unit, shift, bits) = match (insn.op.info().format, nth) {
            (F12x | F11n | F22t | F22s | F22c, _) => (0, 8 + 4 * nth, 4),
            (F35c | F45cc, 4) => (0, 8, 4),
            (F35c | F45cc, _) => (2, 4 * nth, 4),
            (F3rc | F4rcc, _) => (2, 0, 16),
            (F32x, _) => (1 + nth, 0, 16),
            (_, 0) => (0, 8, 8),
            (F22x, _) => (1, 0, 16),
            _ => (1, 8 * (nth - 1), 8),
        };
        Field {
            unit: insn.pc + u32::from(unit),
            shift,
            bits,
        }
    }

    /// The highest register that fits.
    pub(crate) fn highest(self) -> u32 {
        (1 << self.bits) - 1
    }

    /// The byte that holds the low bits of the number, in a text in which the method's instructions start at `code`.
    pub(crate) fn low_byte(self, code: u32) -> ByteField {
        let shift = self.shift % 8;
        ByteField {
            place: code + 2 * self.unit + u32::from(self.shift / 8),
            shift,
            mask: (self.highest() << shift) as u8,
        }
    }

    /// `unit` with `register` in this field.
    pub(crate) fn write(self, unit: u16, register: u32) -> u16 {
        unit & !(self.highest() << self.shift) as u16 | (register << self.shift) as u16
    }
}

/// All that can change of a [`Field`] whose register is followed, since such a number has at most six bits.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ByteField {
    pub(crate) place: u32,
    shift: u8,
    mask: u8,
}

impl ByteField {
    #[inline]
    pub(crate) fn read(self, byte: u8) -> u8 {
        (byte & self.mask) >> self.shift
    }

    /// `byte` with `register` in this field.
    #[inline]
    pub(crate) fn write(self, byte: u8, register: u8) -> u8 {
        byte & !self.mask | register << self.shift
    }
}

/// Each byte of a code item that holds bits of a register number, as its place and those bits. A byte may come twice.
fn register_bits(body: &Body) -> impl Iterator<Item = (usize, u8)> {
    let fields = body.insns.iter().flat_map(|insn| {
        let count = match insn.op {
            op if op.is_range() => insn.list.len.min(1) as usize,
            op if op.has_arguments() => insn.list.len as usize,
            op => op.info().operands.len(),
        };
        (0..count as u8).map(move |nth| Field::of(insn, nth))
    });
    fields.flat_map(|field| {
        let place = CODE_HEADER_BYTES + 2 * field.unit as usize;
        let [low, high] = field.write(0, field.highest()).to_le_bytes();
        [(place, low), (place + 1, high)]
    })
}

/// Clears every register number in a code item, unless that cannot be decoded. `body` is memory to decode into.
pub fn blank_registers(body: &mut Body, code_item: &mut [u8]) {
    if body.decode(code_item).is_ok() {
        register_bits(body).for_each(|(place, bits)| code_item[place] &= !bits);
    }
}

/// Gives the code item `to` the register numbers of `from`, which has the same instructions with other ids. `None`
/// means that their instructions differ after all, as they do once a string needs a wider index. `body` is memory to decode into.
pub fn copy_registers(body: &mut Body, from: &[u8], to: &mut [u8]) -> Option<()> {
    body.decode(to).ok()?;
    if !has_same_instructions(body, to, from) {
        return None;
    }
    register_bits(body)
        .for_each(|(place, bits)| to[place] = to[place] & !bits | from[place] & bits);
    Some(())
}

/// Whether the code item `other` has the opcodes of `own`, which is `body` encoded, at the same addresses.
pub(crate) fn has_same_instructions(body: &Body, own: &[u8], other: &[u8]) -> bool {
    let mut opcodes = (body.insns.iter()).map(|insn| CODE_HEADER_BYTES + 2 * insn.pc as usize);
    code_item_units(own) == code_item_units(other) && opcodes.all(|at| own[at] == other[at])
}
