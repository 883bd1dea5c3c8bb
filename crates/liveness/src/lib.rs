//! Which values are still needed: by block for the allocator, and by value for the removal of dead code.
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod blocks;
mod calls;
mod sparse;

pub use blocks::BlockLiveness;
pub use calls::{CallLiveness, Hidden, Ignored, Routine};
pub use sparse::{Reason, SparseLiveness};
