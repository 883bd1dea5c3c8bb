//! Arithmetic and conditions on constants, exactly as the runtime computes them.

use dexalloc_dex::Opcode;

/// The bits of `op` on one constant. Conversions from floating point are left to the device.
pub(crate) fn unary(op: Opcode, a: i64) -> Option<i64> {
    let narrow = |value: i32| Some(i64::from(value));
    match op {
        Opcode::NEG_INT => narrow((a as i32).wrapping_neg()),
        Opcode::NEG_LONG => Some(a.wrapping_neg()),
        Opcode::NOT_INT | Opcode::NOT_LONG => Some(!a),
        Opcode::INT_TO_LONG => Some(a),
        Opcode::LONG_TO_INT => narrow(a as i32),
        Opcode::INT_TO_FLOAT | Opcode::LONG_TO_FLOAT => narrow((a as f32).to_bits() as i32),
        Opcode::INT_TO_DOUBLE | Opcode::LONG_TO_DOUBLE => Some((a as f64).to_bits() as i64),
        Opcode::INT_TO_BYTE => Some(i64::from(a as i8)),
        Opcode::INT_TO_CHAR => Some(i64::from(a as u16)),
        Opcode::INT_TO_SHORT => Some(i64::from(a as i16)),
        _ => None,
    }
}

/// The int operation that an int or long operation corresponds to, and its width in bits.
fn integer_operation(op: Opcode) -> Option<(Opcode, u32)> {
    if (Opcode::ADD_INT..=Opcode::USHR_INT).contains(&op) {
        Some((op, 32))
    } else {
        (Opcode::ADD_LONG..=Opcode::USHR_LONG)
            .contains(&op)
            .then(|| (Opcode(op.0 - (Opcode::ADD_LONG.0 - Opcode::ADD_INT.0)), 64))
    }
}

/// The bits of `op` on two constants; none if it would throw.
pub(crate) fn binary(op: Opcode, a: i64, b: i64) -> Option<i64> {
    if op == Opcode::CMP_LONG {
        return Some(a.cmp(&b) as i64);
    }
    let (op, bits) = integer_operation(op)?;
    let count = b as u32 % bits;
    let result = match op {
        Opcode::ADD_INT => a.wrapping_add(b),
        Opcode::SUB_INT => a.wrapping_sub(b),
        Opcode::MUL_INT => a.wrapping_mul(b),
        Opcode::DIV_INT | Opcode::REM_INT if b == 0 => return None,
        Opcode::DIV_INT => a.wrapping_div(b),
        Opcode::REM_INT => a.wrapping_rem(b),
        Opcode::AND_INT => a & b,
        Opcode::OR_INT => a | b,
        Opcode::XOR_INT => a ^ b,
        Opcode::SHL_INT => a << count,
        Opcode::SHR_INT => a >> count,
        _ => ((a as u64 & u64::MAX >> (64 - bits)) >> count) as i64,
    };
    Some(result << (64 - bits) >> (64 - bits))
}

/// If `constant` as operand number `operand` makes the result equal to an operand, that operand's number.
pub(crate) fn identity(op: Opcode, operand: usize, constant: i64) -> Option<usize> {
    let (op, bits) = integer_operation(op)?;
    match (op, constant, operand) {
        (Opcode::ADD_INT | Opcode::OR_INT | Opcode::XOR_INT, 0, _)
        | (Opcode::MUL_INT, 1, _)
        | (Opcode::AND_INT, -1, _) => Some(1 - operand),
        (Opcode::SUB_INT, 0, 1) | (Opcode::DIV_INT, 1, 1) => Some(0),
        (Opcode::SHL_INT | Opcode::SHR_INT | Opcode::USHR_INT, count, 1)
            if (count as u32).is_multiple_of(bits) =>
        {
            Some(0)
        }
        (Opcode::MUL_INT | Opcode::AND_INT, 0, _) => Some(operand),
        _ => None,
    }
}

/// The number of an `if`'s condition: eq, ne, lt, ge, gt, le. The lowest bit negates it.
pub(crate) fn condition(op: Opcode) -> u8 {
    (op.0 - Opcode::IF_EQ.0) % 6
}

/// Whether an `if` branches; `b` is zero for the forms with one operand.
pub(crate) fn is_taken(op: Opcode, a: i64, b: i64) -> bool {
    [a == b, a != b, a < b, a >= b, a > b, a <= b][usize::from(condition(op))]
}

#[cfg(test)]
mod tests {
    use super::*;

    const INT_MIN: i64 = i32::MIN as i64;

    #[test]
    fn arithmetic_wraps_as_in_java() {
        for (op, a, b, expected) in [
            (Opcode::ADD_INT, i64::from(i32::MAX), 1, Some(INT_MIN)),
            (Opcode::DIV_INT, INT_MIN, -1, Some(INT_MIN)),
            (Opcode::DIV_LONG, i64::MIN, -1, Some(i64::MIN)),
            (Opcode::REM_INT, -7, 2, Some(-1)),
            (Opcode::REM_LONG, 1, 0, None),
            (Opcode::SHL_INT, 1, 63, Some(INT_MIN)),
            (Opcode::USHR_INT, -1, 28, Some(15)),
            (Opcode::USHR_INT, -1, 32, Some(-1)),
            (Opcode::USHR_LONG, -1, -1, Some(1)),
            (Opcode::CMP_LONG, i64::MIN, 1, Some(-1)),
            (Opcode::ADD_FLOAT, 0, 0, None),
        ] {
            assert_eq!(binary(op, a, b), expected, "{op:?} {a} {b}");
        }
    }

    #[test]
    fn floating_point_has_no_identities() {
        assert_eq!(identity(Opcode::ADD_FLOAT, 1, 0), None);
        assert_eq!(identity(Opcode::SUB_INT, 0, 0), None);
        assert_eq!(identity(Opcode::SHL_LONG, 1, 32), None);
        assert_eq!(identity(Opcode::SHL_INT, 1, 32), Some(0));
    }
}
