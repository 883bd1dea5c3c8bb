//! The map list, and the sections that are carried over as they are but for the offsets in them.

use super::header::{ID_TABLES, MAP_OFFSET};
use super::ids::read_string;
use super::values::ValueSkipper;
use super::{Container, DexFile};
use crate::DexError;
use crate::bytes::{Cursor, u16_at, u32_at};
use fixedbitset::FixedBitSet;
use std::ops::Range;

pub(super) const MAP_ENTRY_BYTES: usize = 12;

macro_rules! kinds {
    ($($kind:ident $code:literal $alignment:literal $name:literal,)*) => {
        /// A kind of section. They are written in this order: code first of all data, for short offsets in the class
        /// data, and then the other aligned kinds, so that padding is needed only twice.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub(super) const ALL: &[Kind] = &[$(Kind::$kind),*];

            pub(super) fn code(self) -> u16 {
                [$($code),*][self as usize]
            }

            pub(super) fn alignment(self) -> usize {
                [$($alignment),*][self as usize]
            }

            pub(super) fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }
    };
}

kinds! {
    Header 0x0000 4 "header",
    StringIds 0x0001 4 "string ids",
    TypeIds 0x0002 4 "type ids",
    ProtoIds 0x0003 4 "prototype ids",
    FieldIds 0x0004 4 "field ids",
    MethodIds 0x0005 4 "method ids",
    ClassDefs 0x0006 4 "class definitions",
    CallSiteIds 0x0007 4 "call site ids",
    MethodHandles 0x0008 4 "method handles",
    Code 0x2001 4 "code",
    AnnotationSets 0x1003 4 "annotation sets",
    AnnotationSetLists 0x1002 4 "annotation set lists",
    AnnotationDirectories 0x2006 4 "annotation directories",
    HiddenApi 0xf000 4 "hidden API flags",
    TypeLists 0x1001 4 "type lists",
    DebugItems 0x2003 1 "debug information",
    StringData 0x2002 1 "string data",
    Annotations 0x2004 1 "annotations",
    EncodedArrays 0x2005 1 "encoded arrays",
    ClassData 0x2000 1 "class data",
    Map 0x1000 4 "map list",
}

impl Kind {
    /// The tables that the header names, in its order.
    pub(super) const ID_TABLES: &[Kind] = Kind::ALL
        .split_at(Kind::CallSiteIds as usize)
        .0
        .split_at(1)
        .1;

    /// Whether the writer builds the section anew.
    pub(super) fn is_rebuilt(self) -> bool {
        matches!(
            self,
            Kind::Header | Kind::Code | Kind::DebugItems | Kind::ClassData | Kind::Map
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MapEntry {
    pub(super) offset: usize,
    pub(super) kind: Kind,
    pub(super) count: usize,
}

impl DexFile<'_> {
    /// The entries of the map list that have items.
    pub(super) fn map(&self) -> Result<Vec<MapEntry>, DexError> {
        let start = self.header.field(self.bytes, MAP_OFFSET);
        let mut cursor = Cursor::new(self.bytes, start);
        let cut_short = || DexError::cut_short(self.header.start + MAP_OFFSET, "the map list");
        let mut entries: Vec<MapEntry> = Vec::new();
        for _ in 0..cursor.u32().ok_or_else(cut_short)? {
            let at = cursor.position();
            let item = cursor.take(MAP_ENTRY_BYTES).ok_or_else(cut_short)?;
            let code = u16_at(item, 0);
            let Some(&kind) = Kind::ALL.iter().find(|kind| kind.code() == code) else {
                return Err(DexError::new(
                    at,
                    format!("the map list has the unknown section type {code:#06x}"),
                ));
            };
            let entry = MapEntry {
                kind,
                count: u32_at(item, 4) as usize,
                offset: u32_at(item, 8) as usize,
            };
            let fault = if entries.iter().any(|other| other.kind == kind) {
                "twice"
            } else if entry.count == 0 {
                continue;
            } else if entries
                .last()
                .is_some_and(|previous| previous.offset >= entry.offset)
            {
                "out of order"
            } else if entry.offset < self.header.start || entry.offset >= self.bytes.len() {
                "outside the file"
            } else if !entry.offset.is_multiple_of(kind.alignment()) {
                "at an unaligned offset"
            } else {
                entries.push(entry);
                continue;
            };
            return Err(DexError::new(
                at,
                format!("the map list names the {} {fault}", kind.name()),
            ));
        }
        for (&kind, field) in Kind::ID_TABLES.iter().zip((ID_TABLES..).step_by(8)) {
            let (count, offset) = (
                self.header.field(self.bytes, field),
                self.header.field(self.bytes, field + 4),
            );
            let stated = (count > 0).then_some(MapEntry {
                kind,
                count,
                offset,
            });
            if stated != entries.iter().copied().find(|entry| entry.kind == kind) {
                let reason = format!(
                    "the header and the map list disagree on the {}",
                    kind.name()
                );
                return Err(DexError::new(self.header.start + field, reason));
            }
        }
        Ok(entries)
    }
}

/// The entries of all files by offset. Of entries that differ only in their count, the longest stands for all.
fn merged(maps: &[Vec<MapEntry>]) -> Vec<MapEntry> {
    let mut entries = maps.concat();
    entries.sort_unstable_by(|a, b| b.cmp(a));
    entries.dedup_by_key(|entry| (entry.offset, entry.kind));
    entries.reverse();
    entries
}

fn maps(container: &Container<'_>) -> Result<Vec<Vec<MapEntry>>, DexError> {
    container.files.iter().map(DexFile::map).collect()
}

pub(super) fn sizes(container: &Container<'_>) -> Result<Vec<(&'static str, usize)>, DexError> {
    let entries = merged(&maps(container)?);
    let ends = entries
        .iter()
        .skip(1)
        .map(|entry| entry.offset)
        .chain([container.bytes.len()]);
    Ok(entries
        .iter()
        .zip(ends)
        .map(|(entry, end)| (entry.kind.name(), end - entry.offset))
        .collect())
}

pub(super) struct Section {
    pub(super) kind: Kind,
    pub(super) bytes: Range<usize>,
    /// Into [`Sections::links`].
    pub(super) links: Range<usize>,
}

/// An offset that one section holds into another.
#[derive(Clone, Copy)]
pub(super) struct Link {
    /// Where the offset is stored.
    pub(super) at: u32,
    /// Into [`Sections::copied`].
    pub(super) target: u32,
}

pub(super) struct Sections {
    /// One for each file of the container.
    pub(super) maps: Vec<Vec<MapEntry>>,
    /// The sections that are not rebuilt, by offset.
    pub(super) copied: Vec<Section>,
    pub(super) links: Vec<Link>,
}

impl Sections {
    pub(super) fn read(container: &Container<'_>) -> Result<Sections, DexError> {
        let maps = maps(container)?;
        let mut walker = Walker {
            offsets: Vec::new(),
            values: ValueSkipper::default(),
        };
        let mut item_starts = FixedBitSet::with_capacity(container.bytes.len() + 4);
        let mut copied: Vec<Section> = Vec::new();
        for MapEntry {
            kind,
            offset,
            count,
        } in merged(&maps)
            .into_iter()
            .filter(|entry| !entry.kind.is_rebuilt())
        {
            if let Some(previous) = copied.last().filter(|previous| previous.bytes.end > offset) {
                return Err(DexError::new(
                    offset,
                    format!("the {} overlap the {}", kind.name(), previous.kind.name()),
                ));
            }
            let first_link = walker.offsets.len();
            let mut cursor = Cursor::new(container.bytes, offset);
            for _ in 0..count {
                cursor = Cursor::new(
                    container.bytes,
                    cursor.position().next_multiple_of(kind.alignment()),
                );
                item_starts.insert(cursor.position());
                walker.walk_item(kind, &mut cursor)?;
            }
            copied.push(Section {
                kind,
                bytes: offset..cursor.position(),
                links: first_link..walker.offsets.len(),
            });
        }
        let mut sections = Sections {
            maps,
            copied,
            links: Vec::with_capacity(walker.offsets.len()),
        };
        let mut target = 0;
        for (at, kind) in walker.offsets {
            let offset = u32_at(container.bytes, at as usize) as usize;
            let is_target =
                |section: &Section| section.kind == kind && section.bytes.contains(&offset);
            if !is_target(&sections.copied[target]) {
                target = sections.position_of(offset);
            }
            if !is_target(&sections.copied[target]) || !item_starts.contains(offset) {
                let reason = format!(
                    "the offset {offset:#x} leads to no item of the {}",
                    kind.name()
                );
                return Err(DexError::new(at as usize, reason));
            }
            sections.links.push(Link {
                at,
                target: target as u32,
            });
        }
        Ok(sections)
    }

    /// The last copied section that starts at or before `offset`, else the first.
    pub(super) fn position_of(&self, offset: usize) -> usize {
        self.copied
            .partition_point(|section| section.bytes.start <= offset)
            .saturating_sub(1)
    }
}

/// Finds where items end, and the offsets in them.
struct Walker {
    /// Where each offset is stored, and what it must point to.
    offsets: Vec<(u32, Kind)>,
    values: ValueSkipper,
}

impl Walker {
    fn walk_item(&mut self, kind: Kind, cursor: &mut Cursor<'_>) -> Result<(), DexError> {
        let start = cursor.position();
        let cut_short = || DexError::cut_short(start, &format!("an item of the {}", kind.name()));
        match kind {
            Kind::EncodedArrays => self.values.skip_array(cursor),
            Kind::Annotations => {
                let _visibility = cursor.u8().ok_or_else(cut_short)?;
                self.values.skip_annotation(cursor)
            }
            _ => self.walk_plain_item(kind, cursor).ok_or_else(cut_short),
        }
    }

    fn walk_plain_item(&mut self, kind: Kind, cursor: &mut Cursor<'_>) -> Option<()> {
        match kind {
            Kind::StringIds => self.offset(cursor, 0, Kind::StringData),
            Kind::TypeIds => cursor.take(4).map(drop),
            Kind::ProtoIds => self.offset(cursor, 8, Kind::TypeLists),
            Kind::FieldIds | Kind::MethodIds | Kind::MethodHandles => cursor.take(8).map(drop),
            Kind::ClassDefs => {
                self.offset(cursor, 12, Kind::TypeLists)?;
                self.offset(cursor, 4, Kind::AnnotationDirectories)?;
                self.offset(cursor, 4, Kind::EncodedArrays)
            }
            Kind::CallSiteIds => self.offset(cursor, 0, Kind::EncodedArrays),
            Kind::AnnotationSets => {
                (0..cursor.u32()?).try_for_each(|_| self.offset(cursor, 0, Kind::Annotations))
            }
            Kind::AnnotationSetLists => {
                (0..cursor.u32()?).try_for_each(|_| self.offset(cursor, 0, Kind::AnnotationSets))
            }
            Kind::AnnotationDirectories => {
                self.offset(cursor, 0, Kind::AnnotationSets)?;
                let (fields, methods, parameters) = (cursor.u32()?, cursor.u32()?, cursor.u32()?);
                (0..fields)
                    .chain(0..methods)
                    .try_for_each(|_| self.offset(cursor, 4, Kind::AnnotationSets))?;
                (0..parameters).try_for_each(|_| self.offset(cursor, 4, Kind::AnnotationSetLists))
            }
            // Its offsets are relative to its own start.
            Kind::HiddenApi => cursor
                .u32()
                .and_then(|size| cursor.take((size as usize).checked_sub(4)?))
                .map(drop),
            Kind::TypeLists => cursor
                .u32()
                .and_then(|count| cursor.take((count as usize).checked_mul(2)?))
                .map(drop),
            Kind::StringData => read_string(cursor).map(drop),
            _ => None,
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
