//! Writes a container again with other code and debug items. Indices and the order of classes stay as they are.

use super::header::{
    self, CONTAINER_SIZE, DATA, FILE_SIZE, HEADER_OFFSET, ID_TABLES, LINK, MAP_OFFSET,
};
use super::ids::CLASS_DATA_FIELD;
use super::sections::{Kind, MAP_ENTRY_BYTES, MapEntry, Sections};
use super::{Container, DexFile, MethodItem};
use crate::bytes::{Cursor, push_uleb128, set_u32, u32_at};
use crate::code::DEBUG_OFFSET_FIELD;
use crate::{Body, DexError, Opcode, access};
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use rayon::prelude::*;

/// What becomes of a method's debug item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum DebugEdit<'a> {
    #[default]
    Keep,
    Remove,
    Replace(&'a [u8]),
}

/// What becomes of a method. The default changes nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Edit<'a> {
    /// A whole code item; its debug offset is ignored.
    pub code: Option<&'a [u8]>,
    pub debug: DebugEdit<'a>,
}

/// What the writer can do before the edits are known.
pub struct WritePlan<'a> {
    container: &'a Container<'a>,
    sections: Sections,
    out: Vec<u8>,
    /// Where the input holds the access flags of the fields that are to be private no more.
    widened: Vec<u32>,
}

impl Container<'_> {
    /// Checks what [`Container::check_sections`] does.
    pub fn plan_write(&self) -> Result<WritePlan<'_>, DexError> {
        // Touching fresh memory takes longer than the copying that follows.
        let mut out = vec![u8::MAX; self.bytes.len()];
        out.clear();
        Ok(WritePlan {
            container: self,
            sections: Sections::read(self)?,
            out,
            widened: Vec::new(),
        })
    }

    /// [`Container::plan_write`] and [`WritePlan::write`] in one.
    pub fn write(&self, edits: &[Vec<Edit<'_>>], share_code: bool) -> Result<Vec<u8>, DexError> {
        self.plan_write()?.write(edits, share_code)
    }
}

impl WritePlan<'_> {
    /// Gives package access to the private fields of `file` that have these indices, which are sorted.
    pub fn widen_fields(&mut self, file: &DexFile<'_>, indices: &[u32]) {
        if !indices.is_empty() {
            let fields = file
                .members
                .classes
                .iter()
                .flat_map(|class| &file.members.all[class.fields.range()]);
            let chosen = fields.filter(|field| indices.binary_search(&field.index).is_ok());
            self.widened.extend(chosen.map(|field| field.access_at));
            self.widened.sort_unstable();
        }
    }

    /// Applies `edits`, which has for each file one entry for each of its [`methods`](DexFile::methods).
    ///
    /// Equal debug items are shared. So are equal code items that the input shared, and with `share_code`, which
    /// needs API 31, all equal ones that have no `invoke-super`.
    pub fn write(self, edits: &[Vec<Edit<'_>>], share_code: bool) -> Result<Vec<u8>, DexError> {
        let WritePlan {
            container: Container { files, .. },
            sections,
            out,
            widened,
        } = self;
        let mut writer = Writer {
            out,
            moved_to: vec![0; sections.copied.len()],
            sections: &sections,
            share_code,
            widened,
        };
        let mut written = Vec::new();
        for ((file, edits), map) in files.iter().zip(edits).zip(&sections.maps) {
            written.push(writer.write_file(file, edits, map)?);
        }
        writer.relocate();
        for ((file, written), map) in files.iter().zip(&written).zip(&sections.maps) {
            writer.write_tables(file, written, map);
        }
        for file in &written {
            header::seal(&mut writer.out[file.start..file.end]);
        }
        Ok(writer.out)
    }
}

/// Where the parts of one file went.
#[derive(Default)]
struct Written {
    start: usize,
    data_start: usize,
    map_start: usize,
    data_end: usize,
    end: usize,
    rebuilt: Vec<MapEntry>,
    /// For each class definition, or zero.
    class_data: Vec<usize>,
}

/// The debug items of a file, each once, in the order of their first use.
#[derive(Default)]
struct DebugSection<'a> {
    items: Vec<&'a [u8]>,
    length: usize,
    by_content: HashMap<&'a [u8], u32>,
    /// For the items that the input shares, which may be too long to hash for each user.
    by_old_offset: HashMap<u32, u32>,
    /// Where a code item waits for the start of the section to be added.
    users: Vec<usize>,
}

impl<'a> DebugSection<'a> {
    /// The offset of the item within the section.
    fn add(&mut self, item: &'a [u8], shared_at: Option<u32>) -> u32 {
        if let Some(&offset) = shared_at.and_then(|old| self.by_old_offset.get(&old)) {
            return offset;
        }
        let offset = *self.by_content.entry(item).or_insert_with(|| {
            self.items.push(item);
            self.length += item.len();
            (self.length - item.len()) as u32
        });
        self.by_old_offset
            .extend(shared_at.map(|old| (old, offset)));
        offset
    }
}

/// Methods with equal keys share a code item.
#[derive(PartialEq, Eq, Hash)]
struct CodeKey<'a> {
    sizes: &'a [u8],
    debug_offset: Option<u32>,
    code: &'a [u8],
    /// Limits the sharing to the users of one item of the input.
    old_offset: Option<u32>,
}

/// The interpreter caches the target of an `invoke-super` by its address, whichever class it is in.
fn may_share(code: &[u8], body: &mut Body) -> bool {
    body.decode(code).is_ok()
        && body
            .insns
            .iter()
            .all(|insn| insn.op.without_range() != Opcode::INVOKE_SUPER)
}

/// The positions of the methods in the order of their new code items.
///
/// The order of the input may follow a start-up profile, so items change places only within a page of memory. There
/// the short ones, which are mostly header, go first and sorted, since that deflates better.
fn code_order(file: &DexFile<'_>, edits: &[Edit<'_>]) -> Vec<u32> {
    const PAGE_BYTES: u32 = 16 << 10;
    const SHORT_BYTES: usize = 64;
    let key = |(position, (method, edit)): (usize, (&MethodItem, &Edit<'_>))| {
        let item = edit.code.unwrap_or_else(|| file.code(method));
        let mut head = [u8::MAX; 16];
        if item.len() <= SHORT_BYTES {
            let bytes = item[..DEBUG_OFFSET_FIELD]
                .iter()
                .chain(&item[DEBUG_OFFSET_FIELD + 4..]);
            head.iter_mut()
                .zip(bytes)
                .for_each(|(to, &byte)| *to = byte);
        }
        (
            method.code.start / PAGE_BYTES,
            u128::from_be_bytes(head),
            method.code.start,
            position as u32,
        )
    };
    let mut keys: Vec<_> = file
        .methods()
        .par_iter()
        .zip(edits)
        .enumerate()
        .with_min_len(1024)
        .map(key)
        .collect();
    keys.par_sort_unstable();
    keys.into_iter().map(|(.., position)| position).collect()
}

struct Writer<'a> {
    out: Vec<u8>,
    sections: &'a Sections,
    /// The new offset of each copied section.
    moved_to: Vec<usize>,
    share_code: bool,
    widened: Vec<u32>,
}

impl Writer<'_> {
    fn align(&mut self, alignment: usize) -> usize {
        self.out
            .resize(self.out.len().next_multiple_of(alignment), 0);
        self.out.len()
    }

    fn write_file(
        &mut self,
        file: &DexFile<'_>,
        edits: &[Edit<'_>],
        map: &[MapEntry],
    ) -> Result<Written, DexError> {
        let header = &file.header;
        let mut written = Written {
            start: self.align(4),
            ..Written::default()
        };
        let mut debug = DebugSection::default();
        let mut code_offsets = Vec::new();
        for &kind in Kind::ALL {
            let offset = if kind.is_rebuilt() {
                self.align(kind.alignment())
            } else {
                0
            };
            let count = match kind {
                Kind::Header => {
                    self.out
                        .extend_from_slice(&file.bytes[header.start..][..header.length]);
                    1
                }
                Kind::Code => {
                    written.data_start = offset;
                    self.write_code(file, edits, &mut debug, &mut code_offsets)
                }
                Kind::DebugItems => self.write_debug_items(&debug),
                Kind::ClassData => {
                    self.write_class_data(file, &code_offsets, &mut written.class_data)
                }
                Kind::Map => {
                    let entries = written.rebuilt.len()
                        + map.iter().filter(|old| !old.kind.is_rebuilt()).count()
                        + 1;
                    written.map_start = offset;
                    self.out.resize(offset + 4 + entries * MAP_ENTRY_BYTES, 0);
                    1
                }
                _ => {
                    self.copy_sections(file, kind);
                    0
                }
            };
            written.rebuilt.extend((count > 0).then_some(MapEntry {
                kind,
                offset,
                count,
            }));
        }
        written.data_end = self.out.len();
        let link = Cursor::new(file.bytes, header.field(file.bytes, LINK + 4))
            .take(header.field(file.bytes, LINK));
        self.out.extend_from_slice(
            link.ok_or_else(|| DexError::cut_short(header.start + LINK, "the link section"))?,
        );
        written.end = if header.is_in_container() {
            self.align(4)
        } else {
            self.out.len()
        };
        match u32::try_from(written.end) {
            Ok(_) => Ok(written),
            Err(_) => Err(DexError::new(
                header.start,
                "the output would be larger than 4 GiB",
            )),
        }
    }

    /// Copies the sections of one kind that lie in `file`, whichever files of the container use them.
    fn copy_sections(&mut self, file: &DexFile<'_>, kind: Kind) {
        for (position, section) in self.sections.copied.iter().enumerate() {
            if section.kind == kind
                && (file.header.start..file.header.end).contains(&section.bytes.start)
            {
                self.moved_to[position] = self.align(kind.alignment());
                self.out
                    .extend_from_slice(&file.bytes[section.bytes.clone()]);
            }
        }
    }

    /// Returns the number of items.
    fn write_code<'e>(
        &mut self,
        file: &DexFile<'e>,
        edits: &[Edit<'e>],
        debug: &mut DebugSection<'e>,
        offsets: &mut Vec<u32>,
    ) -> usize {
        let methods = file.methods();
        offsets.resize(methods.len(), 0);
        debug.by_content.reserve(methods.len());
        let mut shared = HashMap::new();
        let mut body = Body::default();
        let mut count = 0;
        for position in code_order(file, edits) {
            let (method, edit) = (&methods[position as usize], edits[position as usize]);
            let item = edit.code.unwrap_or_else(|| file.code(method));
            let debug_offset = match edit.debug {
                DebugEdit::Keep => file
                    .debug_item(method)
                    .map(|old| debug.add(old, method.shares_debug.then_some(method.debug.start))),
                DebugEdit::Remove => None,
                DebugEdit::Replace(new) => Some(debug.add(new, None)),
            };
            let offset = self.out.len().next_multiple_of(4);
            offsets[position as usize] = offset as u32;
            let shares_freely = self.share_code && may_share(item, &mut body);
            if shares_freely || method.shares_code {
                let (sizes, code) = (&item[..DEBUG_OFFSET_FIELD], &item[DEBUG_OFFSET_FIELD + 4..]);
                let old_offset = (!shares_freely).then_some(method.code.start);
                match shared.entry(CodeKey {
                    sizes,
                    debug_offset,
                    code,
                    old_offset,
                }) {
                    Entry::Occupied(equal) => {
                        offsets[position as usize] = *equal.get();
                        continue;
                    }
                    Entry::Vacant(first) => first.insert(offset as u32),
                };
            }
            self.align(4);
            self.out.extend_from_slice(item);
            set_u32(
                &mut self.out,
                offset + DEBUG_OFFSET_FIELD,
                debug_offset.unwrap_or(0) as usize,
            );
            debug
                .users
                .extend(debug_offset.map(|_| offset + DEBUG_OFFSET_FIELD));
            count += 1;
        }
        count
    }

    fn write_debug_items(&mut self, debug: &DebugSection<'_>) -> usize {
        let start = self.out.len();
        debug
            .items
            .iter()
            .for_each(|item| self.out.extend_from_slice(item));
        for &user in &debug.users {
            let offset = start + u32_at(&self.out, user) as usize;
            set_u32(&mut self.out, user, offset);
        }
        debug.items.len()
    }

    fn write_class_data(
        &mut self,
        file: &DexFile<'_>,
        code_offsets: &[u32],
        offsets: &mut Vec<usize>,
    ) -> usize {
        let mut methods = file.methods().iter().zip(code_offsets).peekable();
        for (class_def, class) in file.members.classes.iter().enumerate() {
            let mut rest = class.data.range();
            let start = self.out.len();
            offsets.push(if rest.is_empty() { 0 } else { start });
            while let Some((method, &offset)) =
                methods.next_if(|(method, _)| method.class_def as usize == class_def)
            {
                let field = method.code_field.range();
                self.out
                    .extend_from_slice(&file.bytes[rest.start..field.start]);
                push_uleb128(&mut self.out, offset);
                rest.start = field.end;
            }
            self.out.extend_from_slice(&file.bytes[rest]);
            // The fields come before anything that changes its length.
            let later = &self.widened[self.widened.partition_point(|&at| at < class.data.start)..];
            for offset in later
                .iter()
                .map(|at| at - class.data.start)
                .take_while(|&offset| offset < class.data.len)
            {
                if let Some(flags) = self.out.get_mut(start + offset as usize) {
                    *flags &= !(access::PRIVATE as u8);
                }
            }
        }
        offsets.iter().filter(|&&offset| offset != 0).count()
    }

    /// The new place of an offset within the copied section at `position`.
    fn moved(&self, position: usize, offset: usize) -> usize {
        offset - self.sections.copied[position].bytes.start + self.moved_to[position]
    }

    fn relocate(&mut self) {
        for (position, section) in self.sections.copied.iter().enumerate() {
            for link in &self.sections.links[section.links.clone()] {
                let at = self.moved(position, link.at as usize);
                let target = self.moved(link.target as usize, u32_at(&self.out, at) as usize);
                set_u32(&mut self.out, at, target);
            }
        }
    }

    /// Fills in the map list, the header and the offsets of class data, once every section has its place.
    fn write_tables(&mut self, file: &DexFile<'_>, written: &Written, old_map: &[MapEntry]) {
        let copied = old_map.iter().filter(|old| !old.kind.is_rebuilt());
        let moved = |old: &MapEntry| MapEntry {
            offset: self.moved_to[self.sections.position_of(old.offset)],
            ..*old
        };
        let mut map: Vec<MapEntry> = copied
            .map(moved)
            .chain(written.rebuilt.iter().copied())
            .collect();
        map.sort_unstable();
        let container_size = self.out.len();
        let out = &mut self.out[..];
        set_u32(out, written.map_start, map.len());
        for (entry, at) in map
            .iter()
            .zip((written.map_start + 4..).step_by(MAP_ENTRY_BYTES))
        {
            set_u32(out, at, entry.kind.code().into());
            set_u32(out, at + 4, entry.count);
            set_u32(out, at + 8, entry.offset);
        }

        let offset_of = |kind| {
            map.iter()
                .find(|entry| entry.kind == kind)
                .map_or(0, |entry| entry.offset)
        };
        for (&offset, at) in written
            .class_data
            .iter()
            .zip((offset_of(Kind::ClassDefs)..).step_by(32))
        {
            set_u32(out, at + CLASS_DATA_FIELD, offset);
        }

        let header = &mut out[written.start..];
        set_u32(header, FILE_SIZE, written.end - written.start);
        set_u32(
            header,
            LINK + 4,
            if u32_at(header, LINK) == 0 {
                0
            } else {
                written.data_end
            },
        );
        set_u32(header, MAP_OFFSET, written.map_start);
        for (&kind, field) in Kind::ID_TABLES.iter().zip((ID_TABLES..).step_by(8)) {
            set_u32(header, field + 4, offset_of(kind));
        }
        if file.header.is_in_container() {
            // The size and offset of the data are unused here.
            header[DATA..CONTAINER_SIZE].fill(0);
            set_u32(header, CONTAINER_SIZE, container_size);
            set_u32(header, HEADER_OFFSET, written.start);
        } else {
            set_u32(header, DATA, written.data_end - written.data_start);
            set_u32(header, DATA + 4, written.data_start);
        }
    }
}
