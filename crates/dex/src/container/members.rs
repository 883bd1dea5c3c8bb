//! Class data: the fields and methods that each class defines, and where their code lies.
//!
//! The members of all classes are read into one list. A second and a third pass then find where each code item and each
//! debug item ends, and which methods share one. Items of a sound file do not overlap, so each pass has a budget, `room`,
//! of about the file's length. A file that exhausts it is refused, since it could otherwise cause any amount of work.

use super::ids::Ids;
use crate::bytes::{Cursor, u32_at};
use crate::code::{DEBUG_OFFSET_FIELD, skip_code_item};
use crate::{DexError, IndexKind, NO_INDEX, Span, code_item_units};
use hashbrown::HashMap;

/// Methods may share a code item, so a small file could otherwise hold any amount of work.
const MAX_CODE_PER_FILE_BYTE: usize = 16;

/// A method that has code.
#[derive(Debug, Clone, Copy)]
pub struct MethodItem {
    /// A valid method index.
    pub index: u32,
    pub access: u32,
    /// The position of its class among the class definitions.
    pub class_def: u32,
    /// The length of its instructions in code units.
    pub units: u32,
    /// Where its code item lies in the file.
    pub code: Span,
    /// Where its debug item lies; empty if it has none.
    pub debug: Span,
    /// Whether its debug item names a parameter, a local or a source file.
    pub debug_has_names: bool,
    pub shares_code: bool,
    pub shares_debug: bool,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub index: u32,
    pub access: u32,
    /// Into [`Members::methods`], or [`NO_INDEX`].
    code: u32,
}

impl Member {
    /// The position of the method in [`DexFile::methods`](super::DexFile::methods), if it has code.
    pub fn code_position(self) -> Option<usize> {
        (self.code != NO_INDEX).then_some(self.code as usize)
    }
}

/// The four lists of which class data consists. Each ascends by index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemberList {
    StaticFields,
    InstanceFields,
    DirectMethods,
    VirtualMethods,
}

impl MemberList {
    pub const ALL: [MemberList; 4] = [
        MemberList::StaticFields,
        MemberList::InstanceFields,
        MemberList::DirectMethods,
        MemberList::VirtualMethods,
    ];

    /// The table that the indices of the members point into.
    pub fn kind(self) -> IndexKind {
        match self {
            MemberList::StaticFields | MemberList::InstanceFields => IndexKind::Field,
            MemberList::DirectMethods | MemberList::VirtualMethods => IndexKind::Method,
        }
    }
}

pub(super) struct Members {
    /// Where each list of each class definition starts in `all`, and where the last ends.
    list_starts: Vec<u32>,
    all: Vec<Member>,
    pub(super) methods: Vec<MethodItem>,
}

impl Members {
    pub(super) fn read(bytes: &[u8], ids: &Ids<'_>) -> Result<Members, DexError> {
        let mut members = Members {
            list_starts: vec![0],
            all: Vec::with_capacity(ids.fields().len() + ids.methods().len()),
            methods: Vec::with_capacity(ids.methods().len()),
        };
        let mut room = bytes.len();
        for (class_def, class) in ids.classes.iter().enumerate() {
            let offset = class.data_offset as usize;
            let cut_short = || DexError::cut_short(offset, "the data of a class");
            let mut cursor = Cursor::new(bytes, offset);
            let mut counts = [0; 4];
            if offset != 0 {
                for count in &mut counts {
                    *count = cursor.uleb128().ok_or_else(cut_short)?;
                }
            }
            for (list, count) in MemberList::ALL.into_iter().zip(counts) {
                members.read_list(&mut cursor, ids, class_def, list.kind(), count)?;
                members.list_starts.push(members.all.len() as u32);
            }
            let overlap = || DexError::new(offset, "the data of several classes overlaps");
            room = room
                .checked_sub(cursor.position() - offset)
                .ok_or_else(overlap)?;
        }
        members.measure_code(bytes)?;
        members.measure_debug_items(bytes, ids)?;
        Ok(members)
    }

    /// The members of a class in the lists from `first` to `last`.
    pub(super) fn of(&self, class_def: usize, first: MemberList, last: MemberList) -> &[Member] {
        let starts = &self.list_starts[MemberList::ALL.len() * class_def..];
        &self.all[starts[first as usize] as usize..starts[last as usize + 1] as usize]
    }

    fn read_list(
        &mut self,
        cursor: &mut Cursor<'_>,
        ids: &Ids<'_>,
        class_def: usize,
        kind: IndexKind,
        count: u32,
    ) -> Result<(), DexError> {
        let class = &ids.classes[class_def];
        let cut_short = || DexError::cut_short(class.data_offset as usize, "the data of a class");
        let mut index = 0u32;
        for position in 0..count {
            let at = cursor.position();
            let step = cursor.uleb128().ok_or_else(cut_short)?;
            index = index.saturating_add(step);
            let access = cursor.uleb128().ok_or_else(cut_short)?;
            let id = ids.member(at, kind, index as usize)?;
            if id.class != class.ty {
                return Err(DexError::new(
                    at,
                    "a class defines a member of another class",
                ));
            }
            if kind == IndexKind::Field && step == 0 && position > 0 {
                return Err(DexError::new(at, "a class defines a field twice"));
            }
            let code_offset = match kind {
                IndexKind::Method => cursor.uleb128().ok_or_else(cut_short)?,
                _ => 0,
            };
            let mut code = NO_INDEX;
            if code_offset != 0 {
                code = self.methods.len() as u32;
                // The lengths are filled in once all classes are read.
                self.methods.push(MethodItem {
                    index,
                    access,
                    class_def: class_def as u32,
                    units: 0,
                    code: Span::of(code_offset as usize..code_offset as usize),
                    debug: Span::default(),
                    debug_has_names: false,
                    shares_code: false,
                    shares_debug: false,
                });
            }
            self.all.push(Member {
                index,
                access,
                code,
            });
        }
        Ok(())
    }

    fn measure_code(&mut self, bytes: &[u8]) -> Result<(), DexError> {
        let mut room = bytes.len().saturating_mul(MAX_CODE_PER_FILE_BYTE);
        let mut first_users = HashMap::with_capacity(self.methods.len());
        for position in 0..self.methods.len() {
            let method = &mut self.methods[position];
            let offset = method.code.start as usize;
            if !offset.is_multiple_of(4) {
                return Err(DexError::new(offset, "a code item is not aligned"));
            }
            let mut cursor = Cursor::new(bytes, offset);
            skip_code_item(&mut cursor)
                .ok_or_else(|| DexError::cut_short(offset, "a code item"))?;
            method.code = Span::of(offset..cursor.position());
            method.units = code_item_units(&bytes[offset..]).unwrap_or(0);
            method.debug.start = u32_at(bytes, offset + DEBUG_OFFSET_FIELD);
            room = room.checked_sub(method.code.len as usize).ok_or_else(|| {
                let reason = format!(
                    "shared code adds up to more than {MAX_CODE_PER_FILE_BYTE} times the file"
                );
                DexError::new(offset, reason)
            })?;
            let first = *first_users
                .entry(method.code.start)
                .or_insert(position as u32) as usize;
            if first != position {
                method.shares_code = true;
                self.methods[first].shares_code = true;
            }
        }
        Ok(())
    }

    /// ART does not check where a debug offset leads, and tools have left stray ones. A method whose offset leads to
    /// no valid item counts as having none, since ART would refuse a file that listed those bytes as a debug item.
    fn measure_debug_items(&mut self, bytes: &[u8], ids: &Ids<'_>) -> Result<(), DexError> {
        let mut room = bytes.len();
        let mut first_users = HashMap::with_capacity(self.methods.len());
        for position in 0..self.methods.len() {
            let offset = self.methods[position].debug.start as usize;
            if offset == 0 {
                continue;
            }
            let first = *first_users.entry(offset as u32).or_insert(position as u32) as usize;
            if first == position {
                let mut cursor = Cursor::new(bytes, offset);
                let has_names = ids.check_debug_item(&mut cursor);
                self.methods[position].debug_has_names = has_names == Some(true);
                self.methods[position].debug = match has_names {
                    Some(_) => Span::of(offset..cursor.position()),
                    None => Span::default(),
                };
                let overlap = || DexError::new(offset, "debug items overlap");
                room = room
                    .checked_sub(cursor.position() - offset)
                    .ok_or_else(overlap)?;
            } else if self.methods[first].debug.len == 0 {
                self.methods[position].debug = Span::default();
            } else {
                self.methods[position].debug = self.methods[first].debug;
                self.methods[position].debug_has_names = self.methods[first].debug_has_names;
                self.methods[position].shares_debug = true;
                self.methods[first].shares_debug = true;
            }
        }
        Ok(())
    }
}
