//! What each id stands for, and the ids for what is new.
//!
//! A pool only grows, and an entry never changes. An entry that no class uses any more costs nothing, since the writer
//! takes only what the classes reach.

use crate::Error;
use crate::ids::{
    AnnotationId, ArrayId, CallSiteId, DebugId, DirectoryId, FieldId, HandleId, MemberId, MethodId,
    PerTable, Pool, ProtoId, SetId, SetListId, SourceId, Table, TypeListId,
};
use dexalloc_dex::values::Token;
use dexalloc_dex::{IndexKind, MethodHandle, NO_INDEX, Symbol, compare_mutf8, decode_mutf8};
use dexalloc_linking::{Interner, Name, TypeId};
use std::borrow::Cow;
use std::cmp::Ordering;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Proto {
    pub(crate) shorty: Name,
    pub return_type: TypeId,
    pub parameters: Option<TypeListId>,
}

/// A field if `T` is a type, and a method if it is a prototype.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MemberName<T> {
    pub class: TypeId,
    pub name: Name,
    pub ty: T,
}

/// The tokens of one encoded value, with ids in the place of indices.
pub type Value = Box<[Token]>;

#[derive(PartialEq, Eq, Hash)]
pub struct Annotation {
    /// As the format numbers it: 0 for the build, 1 for reflection, 2 for the system.
    pub visibility: u8,
    /// A [`Token::Annotation`], and then the elements, which must be sorted by name.
    pub value: Value,
}

impl Annotation {
    pub fn ty(&self) -> TypeId {
        match self.value.first() {
            Some(&Token::Annotation { ty, .. }) => TypeId(ty),
            _ => TypeId::VOID,
        }
    }
}

/// The annotations of a class and of its members. An empty set differs from none, as it does for old devices.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Directory {
    pub(crate) class: Option<SetId>,
    /// The fields come first.
    pub(crate) members: Vec<(MemberId, Option<SetId>)>,
    pub(crate) parameters: Vec<(MemberId, Option<SetListId>)>,
}

/// The lines and locals of a method, still encoded. [`DebugInfo`](dexalloc_dex::DebugInfo) decodes and encodes it.
#[derive(PartialEq, Eq, Hash)]
pub struct DebugItem<'a> {
    pub source: SourceId,
    pub bytes: Cow<'a, [u8]>,
}

/// What the ids of a model stand for. Each pool only grows, in no particular order; the writer sorts what a file uses.
#[derive(Default)]
pub struct Tables<'a> {
    pub names: Interner<'a>,
    pub protos: Pool<ProtoId, Proto>,
    pub fields: Pool<FieldId, MemberName<TypeId>>,
    pub methods: Pool<MethodId, MemberName<ProtoId>>,
    pub annotations: Pool<AnnotationId, Annotation>,
    pub debug_items: Pool<DebugId, DebugItem<'a>>,
    /// Each call site is linked on its own, so equal ones stay apart.
    pub(crate) call_sites: Pool<CallSiteId, ArrayId>,
    /// Their targets are ids.
    pub(crate) handles: Pool<HandleId, MethodHandle>,
    pub(crate) type_lists: Pool<TypeListId, Box<[TypeId]>>,
    pub(crate) arrays: Pool<ArrayId, Value>,
    pub(crate) sets: Pool<SetId, Box<[AnnotationId]>>,
    pub(crate) set_lists: Pool<SetListId, Box<[Option<SetId>]>>,
    pub(crate) directories: Pool<DirectoryId, Directory>,
    /// For each source, the id of each index, or [`NO_INDEX`].
    sources: Vec<PerTable<Vec<u32>>>,
    /// By id, where a loaded file first had the item, or [`NO_INDEX`]. It lets the writer keep the old order.
    input_offsets: PerTable<Vec<u32>>,
}

impl Tables<'_> {
    pub fn types_in(&self, list: Option<TypeListId>) -> &[TypeId] {
        list.map_or(&[], |list| &self.type_lists[list])
    }

    /// An empty list has no id.
    pub fn type_list(&mut self, types: &[TypeId]) -> Option<TypeListId> {
        (!types.is_empty()).then(|| self.type_lists.intern(types.into()))
    }

    pub fn field(&mut self, class: TypeId, name: &[u8], ty: TypeId) -> MemberId {
        let name = self.names.intern_name(name);
        MemberId::Field(self.fields.intern(MemberName { class, name, ty }))
    }

    /// `signature` is the return type, and then the parameters.
    pub fn method(&mut self, class: TypeId, name: &[u8], signature: &[TypeId]) -> MemberId {
        let (name, ty) = (self.names.intern_name(name), self.proto(signature));
        MemberId::Method(self.methods.intern(MemberName { class, name, ty }))
    }

    /// `signature` is as for [`Tables::method`].
    pub fn proto(&mut self, signature: &[TypeId]) -> ProtoId {
        let letter = |&ty: &TypeId| match self.names.descriptor(ty) {
            &[primitive] => primitive,
            _ => b'L',
        };
        let shorty: Vec<u8> = signature.iter().map(letter).collect();
        let proto = Proto {
            shorty: self.names.intern_name(&shorty),
            return_type: signature[0],
            parameters: self.type_list(&signature[1..]),
        };
        self.protos.intern(proto)
    }

    /// The raw id of a method handle whose target is a raw id.
    pub fn method_handle(&mut self, handle: MethodHandle) -> u32 {
        self.handles.intern(handle).0
    }

    /// The raw id of a new call site. Its array holds the bootstrap method, the name, the type and any arguments.
    pub fn add_call_site(&mut self, array: Value) -> u32 {
        // The arrays of call sites must lie in the order of the sites, so equal ones are not merged.
        self.call_sites.push(self.arrays.push(array)).0
    }

    /// The class of a member, its name, its type or return type, and its parameters.
    pub fn parts_of(&self, member: MemberId) -> (TypeId, Name, TypeId, &[TypeId]) {
        match member {
            MemberId::Field(id) => {
                let MemberName { class, name, ty } = self.fields[id];
                (class, name, ty, &[])
            }
            MemberId::Method(id) => {
                let MemberName { class, name, ty } = self.methods[id];
                let proto = self.protos[ty];
                (
                    class,
                    name,
                    proto.return_type,
                    self.types_in(proto.parameters),
                )
            }
        }
    }

    /// The raw id that an index in a code or debug item stands for. An index outside its table has none.
    #[inline]
    pub fn id_at(&self, source: SourceId, kind: IndexKind, index: u32) -> Option<u32> {
        let id = *self.source(source)[Table::of(kind)].get(index as usize)?;
        (id != NO_INDEX).then_some(id)
    }

    /// A source for new code. Each listed index stands for its symbol, and any other for what it does in `base`.
    pub fn add_source(&mut self, base: Option<SourceId>, symbols: &[(u32, Symbol)]) -> SourceId {
        let mut ids = base
            .map(|base| self.source(base).clone())
            .unwrap_or_default();
        for (index, symbol) in symbols {
            *entry(&mut ids[Table::of(symbol.kind())], *index) = self.intern(symbol);
        }
        self.push_source(ids)
    }

    /// A source for new code, from the raw id that each index of a kind stands for.
    pub fn add_source_of_ids(
        &mut self,
        tables: impl IntoIterator<Item = (IndexKind, Vec<u32>)>,
    ) -> SourceId {
        let mut source = PerTable::default();
        for (kind, ids) in tables {
            source[Table::of(kind)] = ids;
        }
        self.push_source(source)
    }

    /// The raw id of a symbol, in the table of its kind.
    fn intern(&mut self, symbol: &Symbol) -> u32 {
        let types = symbol
            .types()
            .map(|descriptor| self.names.intern_type(descriptor));
        let types: Vec<TypeId> = types.collect();
        match symbol {
            Symbol::String(text) => self.names.intern_name(text).0,
            Symbol::Type(_) => types[0].0,
            Symbol::Proto(_) => self.proto(&types).0,
            Symbol::Field { name, .. } => self.field(types[0], name, types[1]).raw().1,
            Symbol::Method { name, .. } => self.method(types[0], name, &types[1..]).raw().1,
        }
    }

    pub(crate) fn push_source(&mut self, ids: PerTable<Vec<u32>>) -> SourceId {
        self.sources.push(ids);
        SourceId(self.sources.len() as u32 - 1)
    }

    #[inline]
    pub(crate) fn source(&self, source: SourceId) -> &PerTable<Vec<u32>> {
        &self.sources[source.0 as usize]
    }

    pub(crate) fn source_mut(&mut self, source: SourceId) -> &mut PerTable<Vec<u32>> {
        &mut self.sources[source.0 as usize]
    }

    pub(crate) fn input_offset(&self, table: Table, id: u32) -> u32 {
        let offset = self.input_offsets[table].get(id as usize);
        offset.copied().unwrap_or(NO_INDEX)
    }

    pub(crate) fn note_input_offset(&mut self, table: Table, id: u32, offset: u32) {
        if self.input_offset(table, id) == NO_INDEX {
            *entry(&mut self.input_offsets[table], id) = offset;
        }
    }

    pub(crate) fn len(&self, table: Table) -> usize {
        match table {
            Table::Strings => self.names.name_count(),
            Table::Types => self.names.type_count(),
            Table::Protos => self.protos.len(),
            Table::Fields => self.fields.len(),
            Table::Methods => self.methods.len(),
            Table::CallSites => self.call_sites.len(),
            Table::Handles => self.handles.len(),
            Table::TypeLists => self.type_lists.len(),
            Table::Arrays => self.arrays.len(),
            Table::Annotations => self.annotations.len(),
            Table::Sets => self.sets.len(),
            Table::SetLists => self.set_lists.len(),
            Table::Directories => self.directories.len(),
            Table::DebugItems => self.debug_items.len(),
        }
    }

    /// The order of the format: fields before methods, and then by class, name, type and parameters.
    pub(crate) fn compare_members(&self, a: MemberId, b: MemberId) -> Ordering {
        let texts = |member| {
            let (class, name, ty, parameters) = self.parts_of(member);
            let descriptor = |&ty: &TypeId| self.names.descriptor(ty);
            let head = [descriptor(&class), self.names.text(name), descriptor(&ty)];
            head.into_iter().chain(parameters.iter().map(descriptor))
        };
        let rank = |member: MemberId| member.raw().0 as u8;
        let mut orders = texts(a).zip(texts(b)).map(|(a, b)| compare_mutf8(a, b));
        let by_text = orders.find(|order| order.is_ne());
        rank(a)
            .cmp(&rank(b))
            .then(by_text.unwrap_or_else(|| texts(a).count().cmp(&texts(b).count())))
    }

    pub(crate) fn type_name(&self, ty: TypeId) -> String {
        decode_mutf8(self.names.descriptor(ty)).into()
    }

    /// Such as `La/B;->c`.
    pub(crate) fn member_name(&self, member: MemberId) -> String {
        let (class, name, ..) = self.parts_of(member);
        let name = decode_mutf8(self.names.text(name));
        format!("{}->{name}", self.type_name(class))
    }

    pub(crate) fn wrong_member(&self, member: MemberId) -> Error {
        Error::WrongMember(self.member_name(member))
    }
}

/// The entry at a position of a list that is filled up with [`NO_INDEX`] as far as that takes.
fn entry(list: &mut Vec<u32>, position: u32) -> &mut u32 {
    list.resize(list.len().max(position as usize + 1), NO_INDEX);
    &mut list[position as usize]
}
