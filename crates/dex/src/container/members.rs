//! Class data: the fields and methods that each class defines, and where their code lies.

use super::ids::{Ids, check_index};
use crate::bytes::{Cursor, u32_at};
use crate::code::{DEBUG_OFFSET_FIELD, skip_code_item};
use crate::debug::skip_debug_item;
use crate::{DexError, Span, code_item_units};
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
    pub shares_code: bool,
    pub shares_debug: bool,
    /// Where the class data holds the offset of the code.
    pub(super) code_field: Span,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub index: u32,
    pub access: u32,
    /// Where the class data holds the access flags.
    pub(super) access_at: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct ClassMembers {
    /// Where the class data lies in the file.
    pub(super) data: Span,
    /// Into [`Members::all`].
    pub(super) fields: Span,
    pub(super) methods: Span,
}

#[derive(Default)]
pub(super) struct Members {
    /// One for each class definition.
    pub(super) classes: Vec<ClassMembers>,
    pub(super) all: Vec<Member>,
    pub(super) methods: Vec<MethodItem>,
}

fn span(start: usize, end: usize) -> Span {
    Span {
        start: start as u32,
        len: (end - start) as u32,
    }
}

impl Members {
    pub(super) fn read(bytes: &[u8], ids: &Ids<'_>) -> Result<Members, DexError> {
        let mut members = Members::default();
        members
            .all
            .reserve(ids.fields().len() + ids.methods().len());
        members.methods.reserve(ids.methods().len());
        let mut room = bytes.len();
        for (class_def, class) in ids.classes.iter().enumerate() {
            let read = match class.data_offset {
                0 => ClassMembers::default(),
                offset => members.read_class(bytes, offset, ids, class_def)?,
            };
            let overlap =
                || DexError::new(class.data_offset, "the data of several classes overlaps");
            room = room
                .checked_sub(read.data.len as usize)
                .ok_or_else(overlap)?;
            members.classes.push(read);
        }
        members.measure_code(bytes)?;
        members.measure_debug_items(bytes)?;
        Ok(members)
    }

    fn read_class(
        &mut self,
        bytes: &[u8],
        offset: usize,
        ids: &Ids<'_>,
        class_def: usize,
    ) -> Result<ClassMembers, DexError> {
        let cut_short = || DexError::cut_short(offset, "the data of a class");
        let mut cursor = Cursor::new(bytes, offset);
        let mut counts = [0; 4];
        for count in &mut counts {
            *count = cursor.uleb128().ok_or_else(cut_short)?;
        }
        let mut list_starts = [0; 4];
        for (list, count) in counts.into_iter().enumerate() {
            list_starts[list] = self.all.len();
            let is_method = list >= 2;
            let mut index = 0u32;
            for position in 0..count {
                let at = cursor.position();
                let step = cursor.uleb128().ok_or_else(cut_short)?;
                index = index.saturating_add(step);
                let access_at = cursor.position() as u32;
                let access = cursor.uleb128().ok_or_else(cut_short)?;
                let id = match is_method {
                    true => ids.method(check_index(
                        at,
                        index as usize,
                        ids.methods().len(),
                        "method",
                    )?),
                    false => ids.field(check_index(
                        at,
                        index as usize,
                        ids.fields().len(),
                        "field",
                    )?),
                };
                if id.class != ids.classes[class_def].ty {
                    return Err(DexError::new(
                        at,
                        "a class defines a member of another class",
                    ));
                }
                if step == 0 && position > 0 && !is_method {
                    return Err(DexError::new(at, "a class defines a field twice"));
                }
                self.all.push(Member {
                    index,
                    access,
                    access_at,
                });
                let field_start = cursor.position();
                let code_offset = if is_method {
                    cursor.uleb128().ok_or_else(cut_short)?
                } else {
                    0
                };
                if code_offset != 0 {
                    self.methods.push(MethodItem {
                        index,
                        access,
                        class_def: class_def as u32,
                        units: 0,
                        code: Span {
                            start: code_offset,
                            len: 0,
                        },
                        debug: Span::default(),
                        shares_code: false,
                        shares_debug: false,
                        code_field: span(field_start, cursor.position()),
                    });
                }
            }
        }
        Ok(ClassMembers {
            data: span(offset, cursor.position()),
            fields: span(list_starts[0], list_starts[2]),
            methods: span(list_starts[2], self.all.len()),
        })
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
            method.code = span(offset, cursor.position());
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

    fn measure_debug_items(&mut self, bytes: &[u8]) -> Result<(), DexError> {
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
                skip_debug_item(&mut cursor)
                    .ok_or_else(|| DexError::cut_short(offset, "a debug item"))?;
                self.methods[position].debug = span(offset, cursor.position());
                let overlap = || DexError::new(offset, "debug items overlap");
                room = room
                    .checked_sub(cursor.position() - offset)
                    .ok_or_else(overlap)?;
            } else {
                self.methods[position].debug = self.methods[first].debug;
                (
                    self.methods[position].shares_debug,
                    self.methods[first].shares_debug,
                ) = (true, true);
            }
        }
        Ok(())
    }
}
