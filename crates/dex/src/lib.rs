//! The DEX container and instruction codec of dexalloc. It knows no IR.
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

pub mod access;
mod bytes;
mod code;
mod container;
mod debug;
mod text;

pub use bytes::Cursor;
pub use code::{
    Body, Case, Catch, CodeError, Format, IndexKind, Insn, Opcode, OpcodeInfo, OperandType, Span,
    Try, code_item_units,
};
pub use container::{
    ClassDef, Container, DebugEdit, DexFile, Edit, Ids, Marker, Member, MemberId, MethodItem,
    ProtoId, TypeList, WritePlan, is_dex,
};
pub use debug::{DebugEvent, DebugInfo, DebugKind, Local};
pub use text::{class_name, decode_mutf8, printable, utf16_units};

/// An absent index.
pub const NO_INDEX: u32 = u32::MAX;

/// Why a file is refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("at offset {offset:#x}: {reason}")]
pub struct DexError {
    /// In bytes from the start of the file.
    pub offset: usize,
    pub reason: String,
}

impl DexError {
    #[cold]
    pub fn new(offset: usize, reason: impl Into<String>) -> Self {
        DexError {
            offset,
            reason: reason.into(),
        }
    }

    #[cold]
    pub(crate) fn cut_short(offset: usize, what: &str) -> Self {
        DexError::new(offset, format!("{what} runs past the end of the file"))
    }
}
