//! What each id stands for.

use crate::ids::{
    AnnotationId, ArrayId, CallSiteId, DebugId, DirectoryId, FieldId, HandleId, Id, MethodId, Pool,
    ProtoId, SetId, SetListId, StringId, Table, TypeId, TypeListId,
};
use dexalloc_dex::values::Token;
use dexalloc_dex::{MethodHandle, Prototype, Symbol, decode_mutf8};
use std::borrow::Cow;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Proto {
    pub(crate) shorty: StringId,
    pub(crate) return_type: TypeId,
    pub(crate) parameters: Option<TypeListId>,
}

/// A field if `T` is a type, and a method if it is a prototype.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct MemberName<T> {
    pub(crate) class: TypeId,
    pub(crate) name: StringId,
    pub(crate) ty: T,
}

/// An encoded array or annotation, with ids in the place of indices.
pub(crate) type Value = Box<[Token]>;

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Annotation {
    pub(crate) visibility: u8,
    pub(crate) value: Value,
}

/// The annotations of a class and of its members. An empty set differs from none, as it does for old devices.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Directory {
    pub(crate) class: Option<SetId>,
    pub(crate) fields: Vec<(FieldId, Option<SetId>)>,
    pub(crate) methods: Vec<(MethodId, Option<SetId>)>,
    pub(crate) parameters: Vec<(MethodId, Option<SetListId>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct DebugItem<'a> {
    /// A position in [`Model::sources`](crate::Model).
    pub(crate) source: u32,
    pub(crate) bytes: &'a [u8],
}

/// The format sorts members and annotations by their symbols, so each list keeps its order under any indices.
#[derive(Default)]
pub(crate) struct Tables<'a> {
    /// In MUTF-8.
    pub(crate) strings: Pool<StringId, Cow<'a, [u8]>>,
    pub(crate) types: Pool<TypeId, StringId>,
    pub(crate) protos: Pool<ProtoId, Proto>,
    pub(crate) fields: Pool<FieldId, MemberName<TypeId>>,
    pub(crate) methods: Pool<MethodId, MemberName<ProtoId>>,
    /// Each call site is linked on its own, so equal ones stay apart.
    pub(crate) call_sites: Pool<CallSiteId, ArrayId>,
    /// Their targets are ids.
    pub(crate) handles: Pool<HandleId, MethodHandle>,
    pub(crate) type_lists: Pool<TypeListId, Box<[TypeId]>>,
    pub(crate) arrays: Pool<ArrayId, Value>,
    pub(crate) annotations: Pool<AnnotationId, Annotation>,
    pub(crate) sets: Pool<SetId, Box<[AnnotationId]>>,
    pub(crate) set_lists: Pool<SetListId, Box<[Option<SetId>]>>,
    pub(crate) directories: Pool<DirectoryId, Directory>,
    pub(crate) debug_items: Pool<DebugId, DebugItem<'a>>,
}

impl<'a> Tables<'a> {
    pub(crate) fn len(&self, table: Table) -> usize {
        match table {
            Table::Strings => self.strings.len(),
            Table::Types => self.types.len(),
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

    pub(crate) fn types_in(&self, list: Option<TypeListId>) -> &[TypeId] {
        list.map_or(&[], |list| &self.type_lists[list])
    }

    pub(crate) fn descriptor(&self, ty: TypeId) -> Cow<'_, str> {
        decode_mutf8(&self.strings[self.types[ty]])
    }

    /// Such as `La/B;->c`.
    pub(crate) fn method_name(&self, method: MethodId) -> String {
        let MemberName { class, name, .. } = self.methods[method];
        let name = decode_mutf8(&self.strings[name]);
        format!("{}->{name}", self.descriptor(class))
    }

    /// The id of a symbol, in the table of its kind.
    pub(crate) fn intern_symbol(&mut self, symbol: &'a Symbol) -> u32 {
        match symbol {
            Symbol::String(text) => self.intern_string(text).raw(),
            Symbol::Type(descriptor) => self.intern_type(descriptor).raw(),
            Symbol::Proto(proto) => self.intern_proto(proto).raw(),
            Symbol::Field { class, name, ty } => {
                let field = MemberName {
                    class: self.intern_type(class),
                    name: self.intern_string(name),
                    ty: self.intern_type(ty),
                };
                self.fields.intern(field, None).raw()
            }
            Symbol::Method { class, name, proto } => {
                let method = MemberName {
                    class: self.intern_type(class),
                    name: self.intern_string(name),
                    ty: self.intern_proto(proto),
                };
                self.methods.intern(method, None).raw()
            }
        }
    }

    pub(crate) fn intern_string(&mut self, text: &'a [u8]) -> StringId {
        self.strings.intern(text.into(), None)
    }

    pub(crate) fn intern_type(&mut self, descriptor: &'a [u8]) -> TypeId {
        let descriptor = self.intern_string(descriptor);
        self.types.intern(descriptor, None)
    }

    fn intern_proto(&mut self, proto: &'a Prototype) -> ProtoId {
        let letter = |descriptor: &Vec<u8>| match descriptor[..] {
            [primitive] => primitive,
            _ => b'L',
        };
        let types = [&proto.return_type].into_iter().chain(&proto.parameters);
        let shorty: Vec<u8> = types.map(letter).collect();
        let parameters = proto.parameters.iter();
        let parameters: Box<[TypeId]> = parameters.map(|ty| self.intern_type(ty)).collect();
        let proto = Proto {
            shorty: self.strings.intern(shorty.into(), None),
            return_type: self.intern_type(&proto.return_type),
            parameters: (!parameters.is_empty()).then(|| self.type_lists.intern(parameters, None)),
        };
        self.protos.intern(proto, None)
    }
}
