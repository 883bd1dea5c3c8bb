//! Classes and their members.

use crate::Model;
use crate::ids::{
    ArrayId, DebugId, DirectoryId, FieldId, MethodId, StringId, Table, TypeId, TypeListId,
};
use dexalloc_dex::MethodItem;

pub(crate) struct Class<'a> {
    /// A position in [`Model::sources`].
    pub(crate) source: u32,
    pub(crate) ty: TypeId,
    pub(crate) access: u32,
    pub(crate) superclass: Option<TypeId>,
    pub(crate) interfaces: Option<TypeListId>,
    pub(crate) source_file: Option<StringId>,
    pub(crate) annotations: Option<DirectoryId>,
    /// A value for each of the first static fields.
    pub(crate) static_values: Option<ArrayId>,
    /// The static fields, and the others.
    pub(crate) fields: [Vec<Field>; 2],
    /// The direct methods, and the virtual ones.
    pub(crate) methods: [Vec<Method<'a>>; 2],
    /// For each field and then each method, or empty.
    pub(crate) hidden_api_flags: Vec<u32>,
}

pub(crate) struct Field {
    pub(crate) id: FieldId,
    pub(crate) access: u32,
}

pub(crate) struct Method<'a> {
    pub(crate) id: MethodId,
    pub(crate) access: u32,
    pub(crate) code: Option<Code<'a>>,
}

pub(crate) struct Code<'a> {
    /// A whole code item, with the indices of the class's source. Its debug offset means nothing.
    pub(crate) item: &'a [u8],
    pub(crate) debug: Option<DebugId>,
    /// The indices that stand for something else than in the source, in order, each with its id.
    pub(crate) renamed: Box<[((Table, u32), u32)]>,
    /// The method as its source has it.
    pub(crate) original: &'a MethodItem,
}

impl Code<'_> {
    /// The id that new code has given to an index.
    #[inline]
    pub(crate) fn renamed_id(&self, table: Table, index: u32) -> Option<u32> {
        let position = self
            .renamed
            .binary_search_by_key(&(table, index), |&(key, _)| key);
        Some(self.renamed[position.ok()?].1)
    }
}

impl Model<'_> {
    /// The id that an index of a source stands for. An index outside its table has none.
    #[inline]
    pub(crate) fn id_at(&self, source: u32, table: Table, index: u32) -> Option<u32> {
        let ids = &self.sources[source as usize].ids[table];
        ids.get(index as usize).copied()
    }
}
