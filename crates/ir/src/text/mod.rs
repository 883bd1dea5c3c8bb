//! The text form of a function, which both prints and parses.
//!
//! ```text
//! b0(%0: [I, %1: I):
//!   %2 = aget %0, %1
//!   to b1
//!   catch Ljava/lang/Exception;: b2, all: b2
//! b1:
//!   %3 = add-int %2, #1
//!   to b3
//! b2 handler:
//!   to b3
//! b3:
//!   %4: narrow = phi b1: %3, b2: #0
//!   return %4
//! ```
//!
//! | Text | Meaning |
//! |---|---|
//! | `%2` | A value with one definition. |
//! | `v2` | A variable, which may be written many times. It has its number from the same space as values. |
//! | `#1`, `#1L` | A narrow and a wide constant that have no place in the code. |
//! | `: narrow` | The [`Kind`] of a result, where the opcode does not imply it. |
//! | `!lock` | The [`CopyCause`] or [`Narrowing`] of an instruction, or `!in-place` on a cast. |
//! | `to` | The way on, then the target of an `if`, or `key: block` for each case of a switch. |
//! | `catch` | The handlers of the last instruction. |
//!
//! Blocks stand in the order of the layout. A line that starts with `#` is a comment. The text leaves out what only
//! points back to the input: origins, removed instructions, and the folded copies of phi inputs.

mod parse;
mod print;

pub use parse::ParseError;

use crate::{CopyCause, Kind, Narrowing};
use dexalloc_dex::{IndexKind, Opcode};

/// What a number in a function refers to. The caller knows how ids are spelled; by default the third is `@3`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IdTable {
    /// The type of a parameter, as a [`TypeId`](dexalloc_linking::TypeId).
    Parameter,
    /// The index of an instruction or the type of a handler.
    Code(IndexKind),
}

const KINDS: [(&str, Kind); 4] = [
    ("zero", Kind::Zero),
    ("narrow", Kind::Narrow),
    ("ref", Kind::Ref),
    ("wide", Kind::Wide),
];
const CAUSES: [(&str, CopyCause); 7] = [
    ("type-test", CopyCause::TypeTest),
    ("lock", CopyCause::Lock),
    ("phi", CopyCause::Phi),
    ("range", CopyCause::Range),
    ("reach", CopyCause::Reach),
    ("constant", CopyCause::Constant),
    ("cast", CopyCause::Cast),
];
const NARROWINGS: [(&str, Narrowing); 2] = [("keep", Narrowing::Keep), ("avoid", Narrowing::Avoid)];
const IN_PLACE: &str = "in-place";

/// The word for `meaning`. A default has none.
fn word_for<T: PartialEq>(words: &[(&'static str, T)], meaning: T) -> Option<&'static str> {
    Some(words.iter().find(|entry| entry.1 == meaning)?.0)
}

fn meaning_of<T: Copy>(words: &[(&str, T)], word: &str) -> Option<T> {
    Some(words.iter().find(|entry| entry.0 == word)?.1)
}

/// The kind of the result that an opcode implies. That of a copy, a constant or a call depends on more.
fn implied_kind(op: Opcode) -> Kind {
    if op.writes_first() && !matches!(op, Opcode::MOVE | Opcode::CONST) {
        Kind::of_operand(op.info().operands[0])
    } else {
        Kind::Unknown
    }
}
