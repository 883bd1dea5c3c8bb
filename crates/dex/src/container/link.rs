//! Ties a DEX file to the classes of the whole app.

use super::DexFile;
use super::ids::{MemberId, check_index};
use super::sections::Kind;
use super::values::call_site_proto;
use crate::bytes::{Cursor, u16_at};
use crate::{
    Class, ClassTable, DexError, FieldDef, FieldRef, IndexKind, MethodDef, MethodRef, Origin,
    Proto, Span, Symbols, TypeId,
};
use rayon::prelude::*;

impl<'a> DexFile<'a> {
    /// Adds the types that the file names and the classes that it defines.
    pub fn define_classes(&self, table: &mut ClassTable, origin: Origin, with_methods: bool) {
        let ids = &self.ids;
        let types: Vec<TypeId> = ids
            .type_descriptors
            .iter()
            .map(|descriptor| table.intern(descriptor))
            .collect();
        let mut names = vec![None; ids.strings.len()];
        for (class, members) in ids.classes.iter().zip(&self.members.classes) {
            let mut name = |index: usize| {
                *names[index].get_or_insert_with(|| table.keep_name(ids.strings[index]))
            };
            let fields = self.members.all[members.fields.range()]
                .iter()
                .map(|field| {
                    let id = ids.field(field.index as usize);
                    FieldDef {
                        name: name(id.name),
                        ty: types[id.ty],
                        access: field.access,
                    }
                });
            let fields = fields.collect();
            let methods = if with_methods {
                &self.members.all[members.methods.range()]
            } else {
                &[]
            };
            let methods = methods.iter().map(|method| {
                let id = ids.method(method.index as usize);
                let proto = &ids.protos[id.ty];
                let signature = [proto.return_type]
                    .into_iter()
                    .chain(proto.parameters.iter())
                    .map(|ty| types[ty]);
                MethodDef {
                    name: name(id.name),
                    signature: signature.collect(),
                    access: method.access,
                }
            });
            let definition = Class {
                origin,
                access: class.access,
                superclass: class.superclass.map(|ty| types[ty]),
                interfaces: class.interfaces.iter().map(|ty| types[ty]).collect(),
                fields,
                methods: methods.collect(),
            };
            table.define(types[class.ty], definition);
        }
    }

    /// What the file's indices stand for. `classes` holds all classes of the app, this file's among them.
    pub fn symbols<'s>(&self, classes: &'s ClassTable) -> Result<Symbols<'s>, DexError>
    where
        'a: 's,
    {
        let ids = &self.ids;
        let mut symbols = Symbols::new(classes);
        let types: Option<Vec<TypeId>> = ids
            .type_descriptors
            .iter()
            .map(|ty| classes.find(ty))
            .collect();
        let types = types
            .ok_or_else(|| DexError::new(self.header.start, "the file is no part of the app"))?;
        let resolve = |index| {
            let id = ids.field(index);
            let (class, ty) = (types[id.class], types[id.ty]);
            let resolved = classes.resolve_field(class, ids.strings[id.name], ty);
            FieldRef {
                class,
                ty,
                name: id.name as u32,
                resolved,
            }
        };
        let other_tables = || {
            symbols.strings = ids.strings.clone();
            let protos = ids.protos.iter().map(|proto| Proto {
                return_type: types[proto.return_type],
                parameters: Span::append(
                    &mut symbols.parameters,
                    proto.parameters.iter().map(|ty| types[ty]),
                ),
            });
            symbols.protos = protos.collect();
            let method = |id: MemberId| MethodRef {
                class: types[id.class],
                proto: id.ty as u32,
                name: id.name as u32,
            };
            symbols.methods = ids.methods().map(method).collect();
        };
        let fields = || {
            (0..ids.fields().len())
                .into_par_iter()
                .with_min_len(1024)
                .map(resolve)
                .collect()
        };
        (symbols.fields, ()) = rayon::join(fields, other_tables);
        symbols.types = types;
        for entry in self.map()? {
            match entry.kind {
                Kind::CallSiteIds => {
                    symbols.call_sites = self.call_site_protos(entry.offset, entry.count)?
                }
                Kind::MethodHandles => symbols.method_handles = entry.count as u32,
                _ => {}
            }
        }
        Ok(symbols)
    }

    /// The type index of each class that the file defines, with that of its superclass.
    pub fn superclass_pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.ids
            .classes
            .iter()
            .filter_map(|class| Some((class.ty, class.superclass?)))
    }

    /// The field or method that each method handle names. The index is not checked.
    pub fn handle_targets(&self) -> Result<Vec<(IndexKind, usize)>, DexError> {
        const LAST_FIELD_HANDLE: u16 = 3;
        let map = self.map()?;
        let Some(entry) = map.iter().find(|entry| entry.kind == Kind::MethodHandles) else {
            return Ok(Vec::new());
        };
        let mut cursor = Cursor::new(self.bytes, entry.offset);
        let read = |_| {
            let item = cursor
                .take(8)
                .ok_or_else(|| DexError::cut_short(entry.offset, "the table of method handles"))?;
            let kind = if u16_at(item, 0) <= LAST_FIELD_HANDLE {
                IndexKind::Field
            } else {
                IndexKind::Method
            };
            Ok((kind, u16_at(item, 4).into()))
        };
        (0..entry.count).map(read).collect()
    }

    fn call_site_protos(&self, offset: usize, count: usize) -> Result<Vec<u32>, DexError> {
        let mut cursor = Cursor::new(self.bytes, offset);
        let read = |_| {
            let site = cursor
                .u32()
                .ok_or_else(|| DexError::cut_short(offset, "the table of call sites"))?
                as usize;
            let proto = call_site_proto(Cursor::new(self.bytes, site)).ok_or_else(|| {
                DexError::new(
                    site,
                    "a call site lacks its method handle, name or method type",
                )
            })?;
            check_index(site, proto as usize, self.ids.protos.len(), "prototype").map(|_| proto)
        };
        (0..count).map(read).collect()
    }
}
