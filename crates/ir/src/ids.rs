//! Typed indices, and the tables that they are the keys of.

use index_vec::{Idx, IndexVec};
use std::fmt;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Idx for $name {
            #[inline]
            fn from_usize(index: usize) -> $name {
                debug_assert!(index < u32::MAX as usize);
                $name(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl From<$name> for u32 {
            #[inline]
            fn from(id: $name) -> u32 {
                id.0
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", $prefix, self.0)
            }
        }
    };
}

id! {
    /// A name in the one flat space of a function. A 64-bit value is one name.
    Value "%"
}

id! {
    /// A basic block.
    BlockId "b"
}

id! {
    /// A phi of a function.
    PhiId "phi"
}

impl Value {
    /// No value, in the records that are too many to pay for an `Option`.
    pub const NONE: Value = Value(u32::MAX);

    /// This value, unless it is [`Value::NONE`].
    #[inline]
    pub fn get(self) -> Option<Value> {
        (self != Value::NONE).then_some(self)
    }
}

impl BlockId {
    pub const ENTRY: BlockId = BlockId(0);
    /// No block, in the records that are too many to pay for an `Option`.
    pub const NONE: BlockId = BlockId(u32::MAX);

    /// This block, unless it is [`BlockId::NONE`].
    #[inline]
    pub fn get(self) -> Option<BlockId> {
        (self != BlockId::NONE).then_some(self)
    }
}

/// A table with an entry for each value of a function.
pub type ValueMap<T> = IndexVec<Value, T>;
/// A table with an entry for each block of a function.
pub type BlockMap<T> = IndexVec<BlockId, T>;

/// A vector, with or without a typed key.
pub trait Table<T> {
    fn entries(&mut self) -> &mut Vec<T>;
}

impl<T> Table<T> for Vec<T> {
    #[inline]
    fn entries(&mut self) -> &mut Vec<T> {
        self
    }
}

impl<I: Idx, T> Table<T> for IndexVec<I, T> {
    #[inline]
    fn entries(&mut self) -> &mut Vec<T> {
        &mut self.raw
    }
}

/// Empties `table` and fills it with `length` copies of `value`, keeping its memory.
#[inline]
pub fn refill<T: Clone>(table: &mut impl Table<T>, length: usize, value: T) {
    let entries = table.entries();
    entries.clear();
    entries.resize(length, value);
}
