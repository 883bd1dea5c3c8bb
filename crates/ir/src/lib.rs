//! Values, blocks, exception edges, lifting, dominators and SSA form.
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod cfg;
mod device;
mod edit;
mod function;
mod groups;
mod ids;
mod inst;
mod lift;
mod live_in;
mod pass;
mod ssa;
mod text;
mod verify;

pub use cfg::Cfg;
pub use device::Device;
pub use function::{Access, Def, Edge, Function, Kind, Phi, PhiInput};
pub use groups::Groups;
pub use ids::{BlockId, BlockMap, PhiId, Table, Value, ValueMap, refill};
pub use inst::{CopyCause, Inst, Narrowing, constant_units};
pub use lift::Lifter;
pub use live_in::LiveIn;
pub use pass::{Ledger, Pass};
pub use ssa::{Renamer, Renaming};
pub use text::{IdTable, ParseError};
pub use verify::{Form, Violation};

/// Why a method cannot be rewritten.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unable {
    #[error("the method is past the limit on work")]
    TooLarge,
    #[error("no allocation fits the registers that the instructions can name")]
    NoAllocation,
    #[error("the new code would have a shape that an old device gets wrong")]
    DeviceBug,
    #[error("the new code would let go too early of an object that may have a finaliser")]
    Finaliser,
}

/// Empties a reused map. A map that one large method has grown would make each later call slow.
#[inline]
pub fn reset_map<K, V>(map: &mut hashbrown::HashMap<K, V>) {
    /// Clearing a map of this size costs less than allocating another.
    const KEPT_CAPACITY: usize = 512;
    if map.capacity() > KEPT_CAPACITY {
        *map = hashbrown::HashMap::new();
    } else {
        map.clear();
    }
}
