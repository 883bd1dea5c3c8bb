//! From DEX files to the model.

use crate::class::{Class, Code, Field, Method};
use crate::ids::{
    AnnotationId, ArrayId, DebugId, DirectoryId, Id, PerTable, Pool, SetId, SetListId, Table,
    TypeListId,
};
use crate::tables::{Annotation, DebugItem, Directory, MemberName, Proto, Tables, Value};
use crate::{Error, File, Model, Source};
use dexalloc_dex::values::{ValueReader, tag};
use dexalloc_dex::{
    AnnotatedMembers, Container, Cursor, DexError, DexFile, Member, MemberId, MemberList,
    MethodHandle, MethodItem, TypeList, is_marker,
};
use hashbrown::HashMap;
use std::hash::Hash;

impl<'a> Model<'a> {
    /// Checks what [`Container::check_sections`] does, and the indices in annotations and values.
    pub fn read(container: &'a Container<'a>) -> Result<Self, Error> {
        container.check_sections()?;
        let mut model = Model {
            tables: Tables::default(),
            sources: Vec::new(),
            files: Vec::new(),
        };
        for (source, dex) in container.files().iter().enumerate() {
            let classes = model.read_source(dex, true)?;
            let strings = dex.ids().strings.iter();
            let markers = strings
                .zip(&model.sources[source].ids[Table::Strings])
                .filter(|(text, _)| is_marker(text));
            model.files.push(File {
                classes,
                markers: markers.map(|(_, &id)| Id::new(id)).collect(),
                link_section: dex.link_section()?,
                trailing_bytes: dex.trailing_bytes()?,
                addresses_are_lines: false,
            });
        }
        Ok(model)
    }

    /// Gives ids to the symbols of a file whose sections have been checked, and returns its classes.
    pub(crate) fn read_source(
        &mut self,
        dex: &'a DexFile<'a>,
        is_input: bool,
    ) -> Result<Vec<Class<'a>>, DexError> {
        let mut reader = Reader {
            dex,
            source: self.sources.len() as u32,
            is_input,
            tables: &mut self.tables,
            ids: PerTable::default(),
            by_offset: HashMap::new(),
            values: ValueReader::default(),
        };
        reader.read_symbols()?;
        let mut hidden_api_flags = dex.hidden_api_flags()?.unwrap_or_default().into_iter();
        let classes = (0..dex.class_count())
            .map(|class_def| reader.class(class_def, hidden_api_flags.next().unwrap_or_default()))
            .collect();
        let ids = reader.ids;
        self.sources.push(Source { dex, ids });
        classes
    }
}

struct Reader<'a, 'm> {
    dex: &'a DexFile<'a>,
    source: u32,
    /// Whether the file is part of the container that is being rewritten, so that its offsets tell the old order.
    is_input: bool,
    tables: &'m mut Tables<'a>,
    ids: PerTable<Vec<u32>>,
    /// The id of each item that has been read, since an item may have any number of users.
    by_offset: HashMap<u32, u32>,
    values: ValueReader,
}

/// Gives an id to each entry of one of a file's tables, which has no duplicates of its own.
fn add_all<I: Id, T: Hash + Eq>(
    pool: &mut Pool<I, T>,
    entries: impl Iterator<Item = (T, Option<u32>)>,
) -> Vec<u32> {
    let add = if pool.len() == 0 {
        Pool::push
    } else {
        Pool::intern
    };
    entries
        .map(|(value, offset)| add(pool, value, offset).raw())
        .collect()
}

/// The id for an index that the parser has checked.
fn id<I: Id>(ids: &PerTable<Vec<u32>>, index: usize) -> I {
    I::new(ids[I::TABLE][index])
}

fn member_name<T: Id>(ids: &PerTable<Vec<u32>>, member: MemberId) -> (MemberName<T>, Option<u32>) {
    let name = MemberName {
        class: id(ids, member.class),
        name: id(ids, member.name),
        ty: id(ids, member.ty),
    };
    (name, None)
}

impl<'a> Reader<'a, '_> {
    fn input_offset(&self, offset: u32) -> Option<u32> {
        self.is_input.then_some(offset)
    }

    fn checked_id(&self, table: Table, index: u32, at: usize) -> Result<u32, DexError> {
        let outside = || DexError::new(at, format!("the index {index} is outside its table"));
        let id = self.ids[table].get(index as usize);
        id.copied().ok_or_else(outside)
    }

    fn read_symbols(&mut self) -> Result<(), DexError> {
        let (dex, is_input) = (self.dex, self.is_input);
        let file = dex.ids();
        let strings = file.strings.iter().zip(file.string_offsets());
        let strings = strings.map(|(&text, offset)| (text.into(), is_input.then_some(offset)));
        self.ids[Table::Strings] = add_all(&mut self.tables.strings, strings);

        let types = file.type_strings().map(|name| (id(&self.ids, name), None));
        self.ids[Table::Types] = add_all(&mut self.tables.types, types);

        let protos = file.protos.iter().map(|proto| {
            let proto = Proto {
                shorty: id(&self.ids, proto.shorty),
                return_type: id(&self.ids, proto.return_type),
                parameters: self.type_list(proto.parameters),
            };
            (proto, None)
        });
        let protos: Vec<_> = protos.collect();
        self.ids[Table::Protos] = add_all(&mut self.tables.protos, protos.into_iter());

        let fields = file.fields().map(|field| member_name(&self.ids, field));
        self.ids[Table::Fields] = add_all(&mut self.tables.fields, fields);
        let methods = file.methods().map(|method| member_name(&self.ids, method));
        self.ids[Table::Methods] = add_all(&mut self.tables.methods, methods);

        for handle in dex.method_handles()? {
            let table = Table::of(handle.target_kind()).unwrap_or(Table::Methods);
            let target = self.ids[table][handle.target as usize];
            let handle = MethodHandle { target, ..handle };
            let handle = self.tables.handles.push(handle, None);
            self.ids[Table::Handles].push(handle.raw());
        }
        for offset in dex.call_site_offsets()? {
            // The arrays of call sites must lie in the order of the sites, so equal ones are not merged.
            let missing = || DexError::new(0, "a call site has no array");
            let array = self.array(offset, Pool::push)?.ok_or_else(missing)?;
            let site = self.tables.call_sites.push(array, None);
            self.ids[Table::CallSites].push(site.raw());
        }
        Ok(())
    }

    fn class(
        &mut self,
        class_def: usize,
        hidden_api_flags: Vec<u32>,
    ) -> Result<Class<'a>, DexError> {
        let dex = self.dex;
        let class = &dex.ids().classes[class_def];
        let fields = [MemberList::StaticFields, MemberList::InstanceFields].map(|list| {
            let field = |field: &Member| Field {
                id: id(&self.ids, field.index as usize),
                access: field.access,
            };
            dex.members_of(class_def, list).iter().map(field).collect()
        });
        let methods = [MemberList::DirectMethods, MemberList::VirtualMethods].map(|list| {
            let method = |method: &Member| Method {
                id: id(&self.ids, method.index as usize),
                access: method.access,
                code: method
                    .code_position()
                    .map(|position| self.code(&dex.methods()[position])),
            };
            dex.members_of(class_def, list).iter().map(method).collect()
        });
        Ok(Class {
            source: self.source,
            ty: id(&self.ids, class.ty),
            access: class.access,
            superclass: class.superclass.map(|ty| id(&self.ids, ty)),
            interfaces: self.type_list(class.interfaces),
            source_file: class.source_file.map(|name| id(&self.ids, name)),
            annotations: self.directory(class.annotations_offset)?,
            static_values: self.array(class.static_values_offset, Pool::intern)?,
            fields,
            methods,
            hidden_api_flags,
        })
    }

    fn code(&mut self, original: &'a MethodItem) -> Code<'a> {
        Code {
            item: self.dex.code(original),
            debug: self.debug_item(original),
            renamed: Box::default(),
            original,
        }
    }

    fn debug_item(&mut self, method: &MethodItem) -> Option<DebugId> {
        let item = DebugItem {
            source: self.source,
            bytes: self.dex.debug_item(method)?,
        };
        let input_offset = self.input_offset(method.debug.start);
        let mut intern = || self.tables.debug_items.intern(item, input_offset).raw();
        // An item that the input shares may be too long to hash for each of its users.
        Some(Id::new(if method.shares_debug {
            // Nothing has checked that a debug offset is not also that of another item, so its key is set apart.
            let key = !method.debug.start;
            *self.by_offset.entry(key).or_insert_with(intern)
        } else {
            intern()
        }))
    }

    fn type_list(&mut self, list: TypeList<'_>) -> Option<TypeListId> {
        let input_offset = self.input_offset(self.dex.offset_of(list.as_bytes())?);
        let types = list.iter().map(|ty| id(&self.ids, ty)).collect();
        Some(self.tables.type_lists.intern(types, input_offset))
    }

    /// The id of the item at `offset`, which `read` gives when the item is first met. The offset zero has none.
    fn item<I: Id>(
        &mut self,
        offset: u32,
        read: impl FnOnce(&mut Self, Option<u32>) -> Result<I, DexError>,
    ) -> Result<Option<I>, DexError> {
        if offset == 0 {
            return Ok(None);
        }
        if let Some(&id) = self.by_offset.get(&offset) {
            return Ok(Some(I::new(id)));
        }
        let id = read(self, self.input_offset(offset))?;
        self.by_offset.insert(offset, id.raw());
        Ok(Some(id))
    }

    fn value(&mut self, mut cursor: Cursor<'_>, outermost: u8) -> Result<Value, DexError> {
        let start = cursor.position();
        let mut tokens = vec![self.values.start(&mut cursor, outermost)?];
        while let Some(token) = self.values.next(&mut cursor)? {
            tokens.push(token);
        }
        for (kind, index) in tokens.iter_mut().filter_map(|token| token.id_mut()) {
            if let Some(table) = Table::of(kind) {
                *index = self.checked_id(table, *index, start)?;
            }
        }
        Ok(tokens.into())
    }

    fn array(
        &mut self,
        offset: u32,
        add: fn(&mut Pool<ArrayId, Value>, Value, Option<u32>) -> ArrayId,
    ) -> Result<Option<ArrayId>, DexError> {
        self.item(offset, |reader, input_offset| {
            let cursor = Cursor::new(reader.dex.container_bytes(), offset as usize);
            let value = reader.value(cursor, tag::ARRAY)?;
            Ok(add(&mut reader.tables.arrays, value, input_offset))
        })
    }

    fn annotation(&mut self, offset: u32) -> Result<AnnotationId, DexError> {
        let annotation = self.item(offset, |reader, input_offset| {
            let (visibility, cursor) = reader.dex.annotation(offset)?;
            let value = reader.value(cursor, tag::ANNOTATION)?;
            let annotation = Annotation { visibility, value };
            Ok(reader.tables.annotations.intern(annotation, input_offset))
        })?;
        annotation.ok_or_else(|| DexError::new(0, "a set of annotations holds the offset zero"))
    }

    fn set(&mut self, offset: u32) -> Result<Option<SetId>, DexError> {
        self.item(offset, |reader, input_offset| {
            let offsets = reader.dex.offset_list(offset)?;
            let set: Result<_, _> = offsets.map(|offset| reader.annotation(offset)).collect();
            Ok(reader.tables.sets.intern(set?, input_offset))
        })
    }

    fn set_list(&mut self, offset: u32) -> Result<Option<SetListId>, DexError> {
        self.item(offset, |reader, input_offset| {
            let offsets = reader.dex.offset_list(offset)?;
            let list: Result<_, _> = offsets.map(|offset| reader.set(offset)).collect();
            Ok(reader.tables.set_lists.intern(list?, input_offset))
        })
    }

    fn directory(&mut self, offset: u32) -> Result<Option<DirectoryId>, DexError> {
        self.item(offset, |reader, input_offset| {
            let old = reader.dex.directory(offset)?;
            let directory = Directory {
                class: reader.set(old.class_set)?,
                fields: reader.annotated(offset, old.fields, Self::set)?,
                methods: reader.annotated(offset, old.methods, Self::set)?,
                parameters: reader.annotated(offset, old.parameters, Self::set_list)?,
            };
            Ok(reader.tables.directories.intern(directory, input_offset))
        })
    }

    fn annotated<M: Id, T>(
        &mut self,
        directory_offset: u32,
        members: AnnotatedMembers<'_>,
        read: fn(&mut Self, u32) -> Result<T, DexError>,
    ) -> Result<Vec<(M, T)>, DexError> {
        let entry = |(index, offset)| {
            let member = self.checked_id(M::TABLE, index, directory_offset as usize)?;
            Ok((M::new(member), read(self, offset)?))
        };
        members.iter().map(entry).collect()
    }
}
