//! The DEX container and instruction codec of dexalloc. It knows no IR.
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod bytes;
mod code;
mod debug;
mod symbols;

pub use code::{
    Body, Case, Catch, CodeError, Format, IndexKind, Insn, Opcode, OpcodeInfo, OperandType, Span, Try, code_item_units,
};
pub use debug::{DebugEvent, DebugInfo, DebugKind, Local};
pub use symbols::{
    Class, ClassTable, FieldDef, FieldRef, Method, MethodDef, MethodRef, Name, Origin, Proto, ResolvedField, Symbols,
    TypeId, TypeKind, access,
};

/// An absent index.
pub const NO_INDEX: u32 = u32::MAX;
