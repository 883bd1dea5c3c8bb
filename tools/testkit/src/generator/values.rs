//! Constants, arithmetic and copies.

use super::builder::Builder;
use super::variables::{Access, Kind, Var};
use dexalloc_dex::{Opcode, OperandType};

/// Identities, the ends of each literal's range, shift counts past the width, and what overflows.
#[rustfmt::skip]
const INTS: [i32; 28] = [
    0, 0, 0, 1, 1, 1, -1, -1, 2, 3, 7, 8, -8, -9, 31, 32, 33, 64, 127, 128, -128, -129, 32767, 32768, -32768, 0x10000,
    i32::MAX, i32::MIN,
];
const LONGS: [i64; 6] = [
    i64::MIN,
    i64::MAX,
    1 << 32,
    0xffff_ffff,
    (1 << 53) + 1,
    0x0100_0001_0000_0001,
];
const REALS: [f64; 10] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    2.0,
    0.1,
    3e9,
    1e19,
    f64::INFINITY,
    f64::NAN,
];

fn kind_of(operand: OperandType) -> Kind {
    match operand {
        OperandType::Long => Kind::Long,
        OperandType::Float => Kind::Float,
        OperandType::Double => Kind::Double,
        _ => Kind::Int,
    }
}

/// The kinds of the result and the two sources.
fn kinds(op: Opcode) -> [Kind; 3] {
    std::array::from_fn(|place| kind_of(op.info().operands[place]))
}

impl Builder<'_> {
    /// Loads `bits`, mostly in the shortest form.
    pub(super) fn constant(&mut self, var: Var, bits: i64) {
        let longer = self.random.percent(10);
        let op = match (var.kind.words(), bits) {
            (1, -8..8) if !longer && var.register < 16 => Opcode::CONST_4,
            (1, -0x8000..0x8000) => Opcode::CONST_16,
            (1, _) if !longer && bits.trailing_zeros() >= 16 => Opcode::CONST_HIGH16,
            (1, _) => Opcode::CONST,
            (_, -0x8000..0x8000) if !longer => Opcode::CONST_WIDE_16,
            (_, -0x8000_0000..0x8000_0000) => Opcode::CONST_WIDE_32,
            _ if !longer && bits.trailing_zeros() >= 48 => Opcode::CONST_WIDE_HIGH16,
            _ => Opcode::CONST_WIDE,
        };
        self.emit(op, &[var], bits);
    }

    pub(super) fn any_constant(&mut self, var: Var) {
        let bits = match var.kind {
            Kind::Float => ((self.random.pick(&REALS) as f32).to_bits() as i32).into(),
            Kind::Double => self.random.pick(&REALS).to_bits() as i64,
            Kind::Long if self.random.percent(30) => self.random.pick(&LONGS),
            _ => self.random.pick(&INTS).into(),
        };
        self.constant(var, bits);
    }

    pub(super) fn new_constant(&mut self, kind: Kind) -> Option<Var> {
        self.temporary(kind).inspect(|&var| self.any_constant(var))
    }

    pub(super) fn new_int(&mut self, value: i64) -> Option<Var> {
        self.temporary(Kind::Int)
            .inspect(|&var| self.constant(var, value))
    }

    /// A temporary that holds some int's bits under `mask`.
    pub(super) fn masked(&mut self, mask: i64) -> Option<Var> {
        let source = self.read(Kind::Int)?;
        self.temporary(Kind::Int)
            .inspect(|&var| self.emit(Opcode::AND_INT_LIT8, &[var, source], mask))
    }

    fn opcode_between(&mut self, first: Opcode, last: Opcode) -> Opcode {
        Opcode(self.random.between(first.0.into(), last.0.into()) as u8)
    }

    fn binary_opcode(&mut self) -> Opcode {
        match self.random.below(10) {
            0 => self.opcode_between(Opcode::CMPL_FLOAT, Opcode::CMP_LONG),
            1..5 => self.opcode_between(Opcode::ADD_INT, Opcode::USHR_INT),
            _ => self.opcode_between(Opcode::ADD_INT, Opcode::REM_DOUBLE),
        }
    }

    /// Mostly replaces a divisor by one that cannot be zero.
    fn second_operand(&mut self, op: Opcode, var: Var) -> Option<Var> {
        if !op.can_throw() || self.context.handlers.len > 0 || self.random.percent(15) {
            return Some(var);
        }
        let odd = self.temporary(var.kind)?;
        self.constant(odd, 1);
        self.emit(
            if var.kind == Kind::Int {
                Opcode::OR_INT_2ADDR
            } else {
                Opcode::OR_LONG_2ADDR
            },
            &[odd, var],
            0,
        );
        Some(odd)
    }

    fn binary(&mut self, op: Opcode, left: Var, right: Var) -> Option<()> {
        let right = self.second_operand(op, right)?;
        let assign = |this: &mut Self, var: Var| match op.with_2addr() {
            Some(short) if var == left => this.emit(short, &[var, right], 0),
            _ => this.emit(op, &[var, left, right], 0),
        };
        self.define(kinds(op)[0], assign).map(drop)
    }

    pub(super) fn arithmetic(&mut self) -> Option<()> {
        let op = self.binary_opcode();
        let (left, right) = (self.read(kinds(op)[1])?, self.read(kinds(op)[2])?);
        self.binary(op, left, right)
    }

    pub(super) fn arithmetic_with_constant(&mut self) -> Option<()> {
        let op = self.binary_opcode();
        let [_, left, right] = kinds(op);
        let (left, right) = match self.random.percent(65) {
            true => (self.read(left)?, self.new_constant(right)?),
            false => (self.new_constant(left)?, self.read(right)?),
        };
        self.binary(op, left, right)
    }

    pub(super) fn arithmetic_on_constants(&mut self) -> Option<()> {
        let op = self.binary_opcode();
        let (left, right) = (
            self.new_constant(kinds(op)[1])?,
            self.new_constant(kinds(op)[2])?,
        );
        self.binary(op, left, right)
    }

    pub(super) fn arithmetic_with_literal(&mut self) -> Option<()> {
        let op = self.opcode_between(Opcode::ADD_INT_LIT16, Opcode::USHR_INT_LIT8);
        let literal = self.random.pick(&INTS);
        let literal = if op < Opcode::ADD_INT_LIT8 {
            i64::from(literal as i16)
        } else {
            i64::from(literal as i8)
        };
        let literal = if literal == 0 && op.can_throw() && !self.dares() {
            -1
        } else {
            literal
        };
        let source = self.read(Kind::Int)?;
        self.compute(Kind::Int, op, &[source], literal).map(drop)
    }

    pub(super) fn conversion(&mut self) -> Option<()> {
        let op = self.opcode_between(Opcode::NEG_INT, Opcode::INT_TO_SHORT);
        let [to, from] = [0, 1].map(|place| kind_of(op.info().operands[place]));
        let source = if self.random.percent(30) {
            self.new_constant(from)
        } else {
            self.read(from)
        }?;
        self.compute(to, op, &[source], 0).map(drop)
    }

    /// The same operation twice, perhaps with its operands swapped or changed in between.
    pub(super) fn repeated_expression(&mut self) -> Option<()> {
        let op = self.binary_opcode();
        let (left, right) = (self.read(kinds(op)[1])?, self.read(kinds(op)[2])?);
        let right = self.second_operand(op, right)?;
        self.compute(kinds(op)[0], op, &[left, right], 0)?;
        self.perhaps_statement();
        let swaps = left.kind == right.kind && self.random.percent(30);
        let second = self.compute(
            kinds(op)[0],
            op,
            &if swaps { [right, left] } else { [left, right] },
            0,
        )?;
        self.observe(second);
        Some(())
    }

    pub(super) fn perhaps_statement(&mut self) {
        if self.fuel > 0 && self.random.percent(50) {
            self.statement();
        }
    }

    pub(super) fn assignment(&mut self) -> Option<()> {
        let kind = Kind::any(&mut self.random);
        let source = self.read(kind)?;
        self.define(kind, |this, var| this.copy(var, source))
            .map(drop)
    }

    /// In a loop this makes a cycle of phis.
    pub(super) fn rotation(&mut self) -> Option<()> {
        let kind = Kind::any(&mut self.random);
        let mut ring = vec![self.temporary(kind)?];
        for _ in 0..self.random.between(2, 3) {
            ring.push(self.variables.pick(kind, Access::Write, &mut self.random)?);
        }
        ring.push(ring[0]);
        ring.windows(2).for_each(|pair| self.copy(pair[0], pair[1]));
        Some(())
    }

    /// One zero serves as a number of either kind and as null.
    pub(super) fn untyped_zero(&mut self) -> Option<()> {
        let kinds: &[Kind] = if self.random.percent(70) {
            &[Kind::Int, Kind::Float, Kind::Object]
        } else {
            &[Kind::Long, Kind::Double]
        };
        let zero = self.temporary(kinds[0])?;
        self.constant(zero, 0);
        for &kind in kinds {
            if self.random.percent(50) {
                self.observe(Var { kind, ..zero });
            } else {
                self.define(kind, |this, var| this.copy(var, zero))?;
            }
        }
        Some(())
    }
}
