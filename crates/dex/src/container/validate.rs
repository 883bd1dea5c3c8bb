//! Walks the sections of a container item by item, as the runtime does before it loads a file.
//!
//! A *section* is the run of all items of one kind, and the *map list* says where each section starts. The walk notes where
//! each item starts, and each offset that an item holds. Afterwards every such offset must lead to the start of an item of
//! the right kind.

use super::header::{LINK, MAP_OFFSET};
use super::ids::read_string;
use super::sections::{Kind, MAP_ENTRY_BYTES, MapEntry, merged_maps};
use super::{Container, DexFile};
use crate::bytes::{Cursor, u32_at};
use crate::code::{DEBUG_OFFSET_FIELD, skip_code_item};
use crate::debug::skip_debug_item;
use crate::values::{ValueReader, tag};
use crate::{DexError, compare_mutf8};
use fixedbitset::FixedBitSet;
use std::ops::Range;

impl Container<'_> {
    /// Checks what [`Container::parse`] passes over: the map lists, the order of the ids, the debug items, and that
    /// each offset in the remaining sections leads to an item of the right kind.
    pub fn check_sections(&self) -> Result<(), DexError> {
        self.check_items(false)
    }

    /// Like [`Container::check_sections`], and also demands that the map lists describe the code, debug items and
    /// class data exactly, and that all padding is zero. An input is not held to that, since it is written anew.
    pub fn check_layout(&self) -> Result<(), DexError> {
        self.check_items(true)
    }

    fn check_items(&self, is_strict: bool) -> Result<(), DexError> {
        let mut walked = Walked {
            bytes: self.bytes,
            sections: Vec::new(),
            item_starts: FixedBitSet::with_capacity(self.bytes.len() + 4),
        };
        let mut walker = Walker::default();
        for entry in merged_maps(self)? {
            if is_strict || !entry.kind.is_read_by_parse() {
                walked.check_gap(entry, is_strict)?;
                let end =
                    walker.walk(self.bytes, entry, |start| walked.item_starts.insert(start))?;
                walked.sections.push((entry.kind, entry.offset..end));
            }
        }
        for (at, kind) in walker.offsets {
            if is_strict || !kind.is_read_by_parse() {
                walked.check_target(at as usize, u32_at(self.bytes, at as usize), kind)?;
            }
        }
        for dex in &self.files {
            dex.check_id_order()?;
            dex.check_debug_items()?;
            if is_strict {
                for method in dex.methods() {
                    let offset = method.code.start;
                    walked.check_target(offset as usize, offset, Kind::Code)?;
                }
                let at = dex.header.start + MAP_OFFSET;
                walked.check_target(at, u32_at(self.bytes, at), Kind::Map)?;
            }
        }
        Ok(())
    }
}

/// The sections that have been walked, by offset.
struct Walked<'a> {
    bytes: &'a [u8],
    sections: Vec<(Kind, Range<usize>)>,
    item_starts: FixedBitSet,
}

impl Walked<'_> {
    fn check_gap(&self, next: MapEntry, must_be_zero: bool) -> Result<(), DexError> {
        let Some((previous, range)) = self.sections.last() else {
            return Ok(());
        };
        // What lies before a header is the tail of the previous file, and no padding.
        let is_padding = must_be_zero && next.kind != Kind::Header;
        let reason = match self.bytes.get(range.end..next.offset) {
            None => format!("the {} overlap the {}", next.kind.name(), previous.name()),
            Some(gap) if is_padding && gap.iter().any(|&byte| byte != 0) => {
                format!("the padding before the {} is not zero", next.kind.name())
            }
            Some(_) => return Ok(()),
        };
        Err(DexError::new(next.offset, reason))
    }

    fn check_target(&self, at: usize, offset: u32, kind: Kind) -> Result<(), DexError> {
        let offset = offset as usize;
        let after = self
            .sections
            .partition_point(|(_, range)| range.start <= offset);
        match self.sections[..after].last() {
            Some((found, _)) if *found == kind && self.item_starts.contains(offset) => Ok(()),
            _ => Err(DexError::new(
                at,
                format!(
                    "the offset {offset:#x} leads to no item of the {}",
                    kind.name()
                ),
            )),
        }
    }
}

impl<'a> DexFile<'a> {
    /// The data that the format reserves for static linking. No compiler writes any.
    pub fn link_section(&self) -> Result<&'a [u8], DexError> {
        let (length, offset) = self.link_place();
        Cursor::new(self.bytes, offset)
            .take(length)
            .ok_or_else(|| DexError::cut_short(self.header.start + LINK, "the link section"))
    }

    fn link_place(&self) -> (usize, usize) {
        match self.header.field(self.bytes, LINK) {
            0 => (0, 0),
            length => (length, self.header.field(self.bytes, LINK + 4)),
        }
    }

    /// What follows the last section, unless that is all zeros. The runtime ignores it, but a packer may read it.
    pub fn trailing_bytes(&self) -> Result<&'a [u8], DexError> {
        let map = self.map()?;
        let Some(&last) = map.iter().rfind(|entry| entry.offset < self.header.end) else {
            return Ok(&[]);
        };
        let (link_length, link_offset) = self.link_place();
        let end = Walker::default()
            .walk(self.bytes, last, drop)?
            .max(link_offset.saturating_add(link_length));
        let rest = self.bytes.get(end..self.header.end).unwrap_or_default();
        Ok(if rest.iter().all(|&byte| byte == 0) {
            &[]
        } else {
            rest
        })
    }

    /// The runtime checks each item of the section, whether or not a method uses it.
    fn check_debug_items(&self) -> Result<(), DexError> {
        let Some(section) = self.section(Kind::DebugItems)? else {
            return Ok(());
        };
        let mut cursor = Cursor::new(self.bytes, section.offset);
        for _ in 0..section.count {
            let start = cursor.position();
            if self.ids.check_debug_item(&mut cursor).is_none() {
                let fault = "a debug item is cut short, or has an index or a number out of range";
                return Err(DexError::new(start, fault));
            }
        }
        Ok(())
    }

    /// The runtime finds ids by binary search, and refuses a file whose tables do not ascend. Parsing has seen to the types.
    fn check_id_order(&self) -> Result<(), DexError> {
        let ids = &self.ids;
        let strings_ascend = ids.strings.is_sorted_by(|a, b| compare_mutf8(a, b).is_lt());
        let protos_ascend = ids.protos.is_sorted_by(|a, b| {
            let by_parameters = || a.parameters.iter().cmp(b.parameters.iter());
            a.return_type
                .cmp(&b.return_type)
                .then_with(by_parameters)
                .is_lt()
        });
        let tables = [
            (Kind::StringIds, strings_ascend),
            (Kind::ProtoIds, protos_ascend),
            (Kind::FieldIds, ids.fields().is_sorted_by(|a, b| a < b)),
            (Kind::MethodIds, ids.methods().is_sorted_by(|a, b| a < b)),
        ];
        match tables.into_iter().find(|(_, ascends)| !ascends) {
            Some((kind, _)) => Err(DexError::new(
                self.section(kind)?.map_or(0, |entry| entry.offset),
                format!("the {} are out of order", kind.name()),
            )),
            None => Ok(()),
        }
    }
}

/// Finds where items end, and the offsets in them.
#[derive(Default)]
pub(super) struct Walker {
    /// Where each offset that is not zero is stored, and what it must lead to.
    offsets: Vec<(u32, Kind)>,
    values: ValueReader,
}

impl Walker {
    /// Tells `found` where each item of a section starts, and returns where the last ends.
    pub(super) fn walk(
        &mut self,
        bytes: &[u8],
        section: MapEntry,
        mut found: impl FnMut(usize),
    ) -> Result<usize, DexError> {
        let kind = section.kind;
        let mut end = section.offset;
        for _ in 0..section.count {
            let start = end.next_multiple_of(kind.alignment());
            let cut_short =
                || DexError::cut_short(start, &format!("an item of the {}", kind.name()));
            let mut cursor = Cursor::new(bytes, start);
            match kind {
                Kind::EncodedArrays => self.values.skip(&mut cursor, tag::ARRAY)?,
                Kind::Annotations => {
                    let _visibility = cursor.u8().ok_or_else(cut_short)?;
                    self.values.skip(&mut cursor, tag::ANNOTATION)?;
                }
                _ => self.walk_item(kind, &mut cursor).ok_or_else(cut_short)?,
            }
            found(start);
            end = cursor.position();
        }
        Ok(end)
    }

    fn walk_item(&mut self, kind: Kind, cursor: &mut Cursor<'_>) -> Option<()> {
        match kind {
            Kind::Header => {
                cursor.take(super::header::HEADER_SIZE)?;
                let rest = (cursor.u32()? as usize).checked_sub(super::header::HEADER_SIZE + 4)?;
                cursor.take(rest).map(drop)
            }
            Kind::StringIds => self.offset(cursor, 0, Kind::StringData),
            Kind::TypeIds => cursor.take(4).map(drop),
            Kind::ProtoIds => self.offset(cursor, 8, Kind::TypeLists),
            Kind::FieldIds | Kind::MethodIds | Kind::MethodHandles => cursor.take(8).map(drop),
            Kind::ClassDefs => {
                self.offset(cursor, 12, Kind::TypeLists)?;
                self.offset(cursor, 4, Kind::AnnotationDirectories)?;
                self.offset(cursor, 0, Kind::ClassData)?;
                self.offset(cursor, 0, Kind::EncodedArrays)
            }
            Kind::CallSiteIds => self.offset(cursor, 0, Kind::EncodedArrays),
            Kind::Code => {
                self.offset(&mut cursor.clone(), DEBUG_OFFSET_FIELD, Kind::DebugItems)?;
                skip_code_item(cursor)
            }
            Kind::AnnotationSets => {
                (0..cursor.u32()?).try_for_each(|_| self.offset(cursor, 0, Kind::Annotations))
            }
            Kind::AnnotationSetLists => {
                (0..cursor.u32()?).try_for_each(|_| self.offset(cursor, 0, Kind::AnnotationSets))
            }
            Kind::AnnotationDirectories => {
                self.offset(cursor, 0, Kind::AnnotationSets)?;
                let [fields, methods, parameters] = [cursor.u32()?, cursor.u32()?, cursor.u32()?];
                (0..fields)
                    .chain(0..methods)
                    .try_for_each(|_| self.offset(cursor, 4, Kind::AnnotationSets))?;
                (0..parameters).try_for_each(|_| self.offset(cursor, 4, Kind::AnnotationSetLists))
            }
            Kind::HiddenApi => {
                let size_of_rest = (cursor.u32()? as usize).checked_sub(4)?;
                cursor.take(size_of_rest).map(drop)
            }
            Kind::TypeLists => skip_counted(cursor, 2),
            Kind::Map => skip_counted(cursor, MAP_ENTRY_BYTES),
            Kind::DebugItems => skip_debug_item(cursor),
            Kind::StringData => read_string(cursor).map(drop),
            Kind::ClassData => {
                let mut count = || cursor.uleb128().map(u64::from);
                let numbers = 2 * (count()? + count()?) + 3 * (count()? + count()?);
                (0..numbers).try_for_each(|_| cursor.uleb128().map(drop))
            }
            Kind::Annotations | Kind::EncodedArrays => None,
        }
    }

    /// Passes over `gap` bytes and then an offset into `target`, which may be zero.
    fn offset(&mut self, cursor: &mut Cursor<'_>, gap: usize, target: Kind) -> Option<()> {
        cursor.take(gap)?;
        let at = cursor.position();
        if cursor.u32()? != 0 {
            self.offsets.push((at as u32, target));
        }
        Some(())
    }
}

/// Passes over a count and that many entries.
fn skip_counted(cursor: &mut Cursor<'_>, entry_bytes: usize) -> Option<()> {
    let count = cursor.u32()? as usize;
    cursor.take(count.checked_mul(entry_bytes)?).map(drop)
}
