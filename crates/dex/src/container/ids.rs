//! The id tables and class definitions.
//!
//! An *id* is an index into one of the tables that the header names: strings, types, prototypes, fields and methods. Each
//! table refers only to those before it. They are read in that order, and each index in them is checked once, so that
//! later code can index without a check.

use super::header::{Header, ID_TABLES};
use super::sections::Kind;
use crate::bytes::{Cursor, u16_at, u32_at};
use crate::debug::scan_debug_item;
use crate::{DexError, IndexKind, NO_INDEX};
use std::ffi::CStr;

/// The most that the format allows in a call.
const MAX_PARAMETERS: usize = 255;
const MAX_INTERFACES: usize = 4096;

/// A table of items of `N` bytes.
#[derive(Clone, Copy)]
struct Table<'a, const N: usize> {
    offset: usize,
    items: &'a [[u8; N]],
}

impl<'a, const N: usize> Table<'a, N> {
    fn read(bytes: &'a [u8], header: &Header, kind: Kind) -> Result<Self, DexError> {
        let field = ID_TABLES + 8 * (kind as usize - Kind::StringIds as usize);
        let (count, offset) = (header.field(bytes, field), header.field(bytes, field + 4));
        let fault = |reason: &str| {
            DexError::new(
                header.start + field,
                format!("the {} {reason}", kind.name()),
            )
        };
        if count > 0xffff && matches!(kind, Kind::TypeIds | Kind::ProtoIds | Kind::ClassDefs) {
            return Err(fault("are more than 65535"));
        }
        let items = count
            .checked_mul(N)
            .and_then(|length| Cursor::new(bytes, offset).take(length));
        let items = items.ok_or_else(|| fault("run past the end of the file"))?;
        Ok(Table {
            offset,
            items: items.as_chunks().0,
        })
    }

    /// Each item with its offset.
    fn located(self) -> impl ExactSizeIterator<Item = (usize, &'a [u8; N])> {
        self.items
            .iter()
            .enumerate()
            .map(move |(index, item)| (self.offset + index * N, item))
    }

    fn try_map<T>(
        self,
        mut read: impl FnMut(usize, &'a [u8; N]) -> Result<T, DexError>,
    ) -> Result<Vec<T>, DexError> {
        let mut results = Vec::with_capacity(self.items.len());
        for (offset, item) in self.located() {
            results.push(read(offset, item)?);
        }
        Ok(results)
    }
}

#[derive(Clone, Copy, Default)]
pub struct TypeList<'a>(&'a [[u8; 2]]);

impl<'a> TypeList<'a> {
    fn read(bytes: &'a [u8], offset: usize, limit: usize, types: usize) -> Result<Self, DexError> {
        if offset == 0 {
            return Ok(TypeList::default());
        }
        let mut cursor = Cursor::new(bytes, offset);
        let cut_short = || DexError::cut_short(offset, "a type list");
        let count = cursor.u32().ok_or_else(cut_short)? as usize;
        if count > limit {
            return Err(DexError::new(
                offset,
                format!("a list has {count} types, more than the limit of {limit}"),
            ));
        }
        let list = TypeList(cursor.take(2 * count).ok_or_else(cut_short)?.as_chunks().0);
        list.iter()
            .try_for_each(|ty| check_index(offset, ty, types, "type").map(drop))?;
        Ok(list)
    }

    /// The indices as the file holds them, without their count.
    pub fn as_bytes(self) -> &'a [u8] {
        self.0.as_flattened()
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = usize> + 'a {
        self.0.iter().map(|&ty| usize::from(u16::from_le_bytes(ty)))
    }
}

pub struct ProtoId<'a> {
    /// A string with one letter for the return type and for each parameter.
    pub shorty: usize,
    pub return_type: usize,
    pub parameters: TypeList<'a>,
}

/// A field or method id. For a method, `ty` is its prototype. Ids compare as their table is sorted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct MemberId {
    pub class: usize,
    pub name: usize,
    pub ty: usize,
}

impl MemberId {
    #[inline]
    fn read(item: &[u8; 8]) -> MemberId {
        MemberId {
            class: u16_at(item, 0).into(),
            ty: u16_at(item, 2).into(),
            name: u32_at(item, 4) as usize,
        }
    }
}

pub struct ClassDef<'a> {
    pub ty: usize,
    pub access: u32,
    pub superclass: Option<usize>,
    pub interfaces: TypeList<'a>,
    /// A string index.
    pub source_file: Option<usize>,
    /// Where its [`Directory`](super::Directory) lies. Like the two offsets below, zero if it has none.
    pub annotations_offset: u32,
    pub data_offset: u32,
    /// Where the encoded array lies that has a value for each of the first static fields.
    pub static_values_offset: u32,
}

pub struct Ids<'a> {
    pub strings: Vec<&'a [u8]>,
    pub type_descriptors: Vec<&'a [u8]>,
    pub protos: Vec<ProtoId<'a>>,
    pub classes: Vec<ClassDef<'a>>,
    string_ids: &'a [[u8; 4]],
    type_ids: &'a [[u8; 4]],
    fields: &'a [[u8; 8]],
    methods: &'a [[u8; 8]],
}

#[inline]
pub(super) fn check_index(
    offset: usize,
    index: usize,
    count: usize,
    what: &str,
) -> Result<usize, DexError> {
    if index < count {
        Ok(index)
    } else {
        Err(DexError::new(
            offset,
            format!("{what} index {index} is outside its table of {count}"),
        ))
    }
}

/// The text of the string data item under the cursor.
pub(super) fn read_string<'a>(cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
    cursor.uleb128()?;
    let text = CStr::from_bytes_until_nul(cursor.rest()).ok()?.to_bytes();
    cursor.take(text.len() + 1)?;
    Some(text)
}

fn is_descriptor(descriptor: &[u8]) -> bool {
    let dimensions = descriptor.iter().take_while(|&&byte| byte == b'[').count();
    match descriptor[dimensions..] {
        _ if dimensions > 255 => false,
        [b'V'] => dimensions == 0,
        [b'Z' | b'B' | b'S' | b'C' | b'I' | b'J' | b'F' | b'D'] | [b'L', _, .., b';'] => true,
        _ => false,
    }
}

impl<'a> Ids<'a> {
    pub(super) fn read(bytes: &'a [u8], header: &Header) -> Result<Self, DexError> {
        let mut room = bytes.len();
        let string_ids = Table::<4>::read(bytes, header, Kind::StringIds)?;
        let strings = string_ids.try_map(|offset, item| {
            let text = read_string(&mut Cursor::new(bytes, u32_at(item, 0) as usize));
            let text = text.ok_or_else(|| DexError::cut_short(offset, "the string of this id"))?;
            room = room
                .checked_sub(text.len())
                .ok_or_else(|| DexError::new(offset, "strings overlap"))?;
            Ok(text)
        })?;

        let mut previous = None;
        let type_ids = Table::<4>::read(bytes, header, Kind::TypeIds)?;
        let type_descriptors = type_ids.try_map(|offset, item| {
            let index = check_index(offset, u32_at(item, 0) as usize, strings.len(), "string")?;
            if previous.replace(index) >= Some(index) {
                return Err(DexError::new(offset, "the type ids are out of order"));
            }
            let descriptor = Some(strings[index]).filter(|descriptor| is_descriptor(descriptor));
            descriptor.ok_or_else(|| DexError::new(offset, "a type has no valid descriptor"))
        })?;
        let types = type_descriptors.len();

        let protos =
            Table::<12>::read(bytes, header, Kind::ProtoIds)?.try_map(|offset, item| {
                let parameters =
                    TypeList::read(bytes, u32_at(item, 8) as usize, MAX_PARAMETERS, types)?;
                if parameters.iter().any(|ty| type_descriptors[ty] == b"V") {
                    return Err(DexError::new(offset, "a prototype has a void parameter"));
                }
                Ok(ProtoId {
                    shorty: check_index(offset, u32_at(item, 0) as usize, strings.len(), "string")?,
                    return_type: check_index(offset, u32_at(item, 4) as usize, types, "type")?,
                    parameters,
                })
            })?;

        let members = |kind, count, what| {
            let table = Table::<8>::read(bytes, header, kind)?;
            for (offset, item) in table.located() {
                let id = MemberId::read(item);
                check_index(offset, id.class, types, "type")?;
                check_index(offset, id.ty, count, what)?;
                check_index(offset, id.name, strings.len(), "string")?;
            }
            Ok::<_, DexError>(table.items)
        };
        let fields = members(Kind::FieldIds, types, "type")?;
        let methods = members(Kind::MethodIds, protos.len(), "prototype")?;

        let mut room = bytes.len();
        let classes =
            Table::<32>::read(bytes, header, Kind::ClassDefs)?.try_map(|offset, item| {
                let class_at = |field| {
                    let ty =
                        check_index(offset + field, u32_at(item, field) as usize, types, "type")?;
                    let class = type_descriptors[ty].starts_with(b"L").then_some(ty);
                    class.ok_or_else(|| {
                        DexError::new(
                            offset + field,
                            "a class definition names a type that is no class",
                        )
                    })
                };
                let interfaces =
                    TypeList::read(bytes, u32_at(item, 12) as usize, MAX_INTERFACES, types)?;
                let too_many = || {
                    DexError::new(
                        offset,
                        "the classes name more interfaces than the file has bytes",
                    )
                };
                room = room.checked_sub(interfaces.0.len()).ok_or_else(too_many)?;
                Ok(ClassDef {
                    ty: class_at(0)?,
                    access: u32_at(item, 4),
                    superclass: (u32_at(item, 8) != NO_INDEX)
                        .then(|| class_at(8))
                        .transpose()?,
                    interfaces,
                    source_file: match u32_at(item, 16) {
                        NO_INDEX => None,
                        name => Some(check_index(offset, name as usize, strings.len(), "string")?),
                    },
                    annotations_offset: u32_at(item, 20),
                    data_offset: u32_at(item, 24),
                    static_values_offset: u32_at(item, 28),
                })
            })?;
        Ok(Ids {
            strings,
            type_descriptors,
            protos,
            classes,
            string_ids: string_ids.items,
            type_ids: type_ids.items,
            fields,
            methods,
        })
    }

    /// The field or the method, as `kind` says, whose unchecked index is stored at `offset`.
    #[inline]
    pub(super) fn member(
        &self,
        offset: usize,
        kind: IndexKind,
        index: usize,
    ) -> Result<MemberId, DexError> {
        let (table, what) = match kind {
            IndexKind::Field => (self.fields, "field"),
            _ => (self.methods, "method"),
        };
        check_index(offset, index, table.len(), what).map(|index| MemberId::read(&table[index]))
    }

    /// Where the data of each string lies.
    pub fn string_offsets(&self) -> impl ExactSizeIterator<Item = u32> + use<'a> {
        self.string_ids.iter().map(|&item| u32::from_le_bytes(item))
    }

    /// The string index of the descriptor of each type.
    pub fn type_strings(&self) -> impl ExactSizeIterator<Item = usize> + use<'a> {
        self.type_ids.iter().map(|item| u32_at(item, 0) as usize)
    }

    pub fn fields(&self) -> impl ExactSizeIterator<Item = MemberId> + use<'a> {
        self.fields.iter().map(MemberId::read)
    }

    pub fn methods(&self) -> impl ExactSizeIterator<Item = MemberId> + use<'a> {
        self.methods.iter().map(MemberId::read)
    }

    #[inline]
    pub fn field(&self, index: usize) -> MemberId {
        MemberId::read(&self.fields[index])
    }

    #[inline]
    pub fn method(&self, index: usize) -> MemberId {
        MemberId::read(&self.methods[index])
    }

    /// Passes over a debug item, if the bytes are one that the runtime accepts in a file with these ids. The result
    /// tells whether it names anything.
    pub(super) fn check_debug_item(&self, cursor: &mut Cursor<'_>) -> Option<bool> {
        let mut has_names = false;
        scan_debug_item(cursor, |kind, index, _| {
            has_names = true;
            let count = match kind {
                IndexKind::Type => self.type_descriptors.len(),
                _ => self.strings.len(),
            };
            ((index as usize) < count).then_some(())
        })?;
        Some(has_names)
    }
}
