//! Gives each value a register: interference and containment graphs, coalescing, colouring, splitting and spilling.
//!
//! Cost is encoded code units. Registers are plentiful and only v0 to v15 are scarce, so a spill is a move to a high
//! register. This crate knows no file format. It is internal to `dexalloc` and its interface may change in any release.

mod chunks;
mod colour;
mod constants;
mod containment;
mod crowding;
mod edits;
mod frame;
mod interference;
mod lower;
mod nodes;
mod occupancy;
mod request;
mod search;
mod split;
mod walk;

pub use containment::Containment;
pub use frame::Allocation;
pub use interference::{Interference, Neighbour};
pub use lower::Lowered;
pub use nodes::Node;
pub use request::Request;
pub use search::Allocator;

/// The highest register that a 4-bit operand can name.
const LOW: u32 = 15;
/// The highest register that an 8-bit operand can name.
const MIDDLE: u32 = 255;
/// The highest register that a move or a range can name.
const HIGH: u32 = 0xffff;
const NO_REGISTER: u32 = u32::MAX;
