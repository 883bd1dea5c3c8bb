//! Method bodies: the instruction set, and code items decoded and encoded.

mod body;
mod decode;
mod encode;
mod opcode;
mod table;

pub use body::{Body, Case, Catch, Insn, Span, Try};
pub use decode::code_item_units;
pub(crate) use decode::skip_code_item;
pub use opcode::{Format, IndexKind, Opcode, OpcodeInfo, OperandType};

/// Where a code item holds the offset of its debug item.
pub(crate) const DEBUG_OFFSET_FIELD: usize = 8;

const PACKED_SWITCH_PAYLOAD: u16 = 0x0100;
const SPARSE_SWITCH_PAYLOAD: u16 = 0x0200;
const ARRAY_PAYLOAD: u16 = 0x0300;

/// Why a code item cannot be decoded or encoded.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("at 0x{pc:04x}: {reason}")]
pub struct CodeError {
    /// The address in code units.
    pub pc: u32,
    pub reason: &'static str,
}
