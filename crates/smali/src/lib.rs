//! Smali text for dexalloc: classes parsed to instruction lists, instructions printed, and registers repaired.
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod fault;
mod parse;
mod print;
mod program;
mod repair;
mod tokens;

pub use fault::{BYTE_ORDER_MARK, Fault};
pub use parse::MAX_TEXT_BYTES;
pub use print::{body_text, insn_text, method_text, reference_text, type_text};
pub use program::{MethodText, Program};
pub use repair::{Repair, RepairedMethod, repair};
pub use tokens::marked_words;
