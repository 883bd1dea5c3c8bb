//! Typed ids, and the tables that they are the keys of.

use dexalloc_dex::{IndexKind, NO_INDEX};
use hashbrown::{DefaultHashBuilder, HashTable};
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

pub(crate) trait Id: Copy {
    const TABLE: Table;
    fn new(raw: u32) -> Self;
    fn raw(self) -> u32;
}

macro_rules! ids {
    ($($table:ident $id:ident,)*) => {
        /// The first seven are the id tables of the format. The rest hold items that a file finds by offset.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum Table {
            $($table,)*
        }

        impl Table {
            pub(crate) const ALL: &[Table] = &[$(Table::$table),*];
        }

        $(
            #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
            pub(crate) struct $id(u32);

            impl Id for $id {
                const TABLE: Table = Table::$table;

                fn new(raw: u32) -> Self {
                    $id(raw)
                }

                fn raw(self) -> u32 {
                    self.0
                }
            }
        )*
    };
}

ids! {
    Strings StringId,
    Types TypeId,
    Protos ProtoId,
    Fields FieldId,
    Methods MethodId,
    CallSites CallSiteId,
    Handles HandleId,
    TypeLists TypeListId,
    Arrays ArrayId,
    Annotations AnnotationId,
    Sets SetId,
    SetLists SetListId,
    Directories DirectoryId,
    DebugItems DebugId,
}

impl Table {
    /// The table that an index points into, if it is one.
    #[inline]
    pub(crate) fn of(kind: IndexKind) -> Option<Table> {
        Some(match kind {
            IndexKind::None => return None,
            IndexKind::String => Table::Strings,
            IndexKind::Type => Table::Types,
            IndexKind::Proto => Table::Protos,
            IndexKind::Field => Table::Fields,
            IndexKind::Method => Table::Methods,
            IndexKind::CallSite => Table::CallSites,
            IndexKind::MethodHandle => Table::Handles,
        })
    }
}

#[derive(Clone, Default)]
pub(crate) struct PerTable<T>([T; Table::ALL.len()]);

impl<T> PerTable<T> {
    pub(crate) fn from_fn(mut value: impl FnMut(Table) -> T) -> Self {
        PerTable(std::array::from_fn(|table| value(Table::ALL[table])))
    }
}

impl<T> Index<Table> for PerTable<T> {
    type Output = T;

    #[inline]
    fn index(&self, table: Table) -> &T {
        &self.0[table as usize]
    }
}

impl<T> IndexMut<Table> for PerTable<T> {
    #[inline]
    fn index_mut(&mut self, table: Table) -> &mut T {
        &mut self.0[table as usize]
    }
}

/// Holds values under ids, and equal values under the same id.
///
/// The tables of one DEX file have no duplicates, so the first file is taken in with [`Pool::push`], and nothing is
/// hashed until the first call of [`Pool::intern`].
pub(crate) struct Pool<I, T> {
    values: Vec<T>,
    /// Where the input holds each value, or [`NO_INDEX`].
    input_offsets: Vec<u32>,
    /// The ids below its length.
    by_value: HashTable<u32>,
    hasher: DefaultHashBuilder,
    key: PhantomData<I>,
}

impl<I, T> Default for Pool<I, T> {
    fn default() -> Self {
        Pool {
            values: Vec::new(),
            input_offsets: Vec::new(),
            by_value: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            key: PhantomData,
        }
    }
}

impl<I: Id, T: Hash + Eq> Pool<I, T> {
    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn input_offset(&self, id: I) -> Option<u32> {
        Some(self.input_offsets[id.raw() as usize]).filter(|&offset| offset != NO_INDEX)
    }

    /// Gives the value a new id.
    pub(crate) fn push(&mut self, value: T, input_offset: Option<u32>) -> I {
        self.values.push(value);
        self.input_offsets.push(input_offset.unwrap_or(NO_INDEX));
        I::new(self.values.len() as u32 - 1)
    }

    /// The id of an equal value, or else a new one.
    pub(crate) fn intern(&mut self, value: T, input_offset: Option<u32>) -> I {
        let (values, hasher) = (&self.values, &self.hasher);
        let hash_of = |&id: &u32| hasher.hash_one(&values[id as usize]);
        self.by_value
            .reserve(values.len() + 1 - self.by_value.len(), hash_of);
        for id in self.by_value.len() as u32..values.len() as u32 {
            self.by_value.insert_unique(hash_of(&id), id, hash_of);
        }
        let hash = hasher.hash_one(&value);
        // Values that were pushed may be equal. The lowest id wins, so that the answer does not depend on the hashes.
        let equal = self.by_value.iter_hash(hash);
        if let Some(&id) = equal.filter(|&&id| values[id as usize] == value).min() {
            return I::new(id);
        }
        self.by_value
            .insert_unique(hash, values.len() as u32, hash_of);
        self.push(value, input_offset)
    }
}

impl<I: Id, T> Index<I> for Pool<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.values[id.raw() as usize]
    }
}
