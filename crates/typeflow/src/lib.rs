//! Type flow: the class of each reference, joined over the class hierarchy.
//!
//! An unknown class gives an unknown answer, never a guess. This crate is internal to `dexalloc` and its interface may
//! change in any release.

mod flow;
mod lattice;

pub use flow::{Site, TypeFlow};
pub use lattice::{Type, stated_type};
