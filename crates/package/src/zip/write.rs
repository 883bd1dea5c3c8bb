//! Writes the entries of an archive again: aligned, without data descriptors, and with zip64 only where it is needed.
//!
//! A stored library starts on a page, so padding lies before it, which would swallow up to a page of what the entries
//! before it have lost. *Fillers* are small entries from later in the archive that lie in that room instead. The central
//! directory keeps its order all the same.

use super::{
    Archive, DEFLATE_VERSION, DEFLATED, END_SIGNATURE, Entry, LOCAL_HEADER_BYTES, LOCAL_SIGNATURE,
    Level, NewContents, Packed, STORED, Sums,
};
use crate::{Error, Input, Place};
use rawzip::extra_fields::ExtraFieldId;
use std::collections::{HashMap, VecDeque};
use std::io::Write;

const WORD_ALIGNMENT: u16 = 4;
/// The largest page size of Android, at which the loader maps a library straight from the archive.
const PAGE_ALIGNMENT: u16 = 16 << 10;
/// Fillers are taken in their order, so a larger one would leave much room empty and hold up the rest.
const MAX_FILLER_BYTES: u64 = 4 << 10;
/// The id and the length of the extra field that pads a library, and the alignment in it.
const ALIGNMENT_FIELD_BYTES: u64 = 6;
const HAS_DATA_DESCRIPTOR: u16 = 1 << 3;
const ZIP64_VERSION: u16 = 45;
/// In a 32-bit field, this says that the value is in a zip64 field.
const SEE_ZIP64: u64 = u32::MAX as u64;

/// A new archive, made from the entries of an old one.
pub struct Writer<'a, W> {
    source: &'a Archive<'a>,
    out: W,
    offset: u64,
    directory: Vec<u8>,
    entries: u64,
    /// Those that are not written yet.
    fillers: VecDeque<&'a Entry>,
    /// The directory records of the fillers that are written before their turn, by their offset in the source.
    early_records: HashMap<u64, Vec<u8>>,
}

impl<'a, W: Write> Writer<'a, W> {
    pub fn new(source: &'a Archive<'a>, out: W) -> Self {
        Writer {
            source,
            out,
            offset: 0,
            directory: Vec::new(),
            entries: 0,
            fillers: VecDeque::new(),
            early_records: HashMap::new(),
        }
    }

    /// Lets the small ones of these entries serve as fillers. The caller must [copy](Writer::copy) them all, in this order.
    pub fn allow_as_fillers(&mut self, entries: impl IntoIterator<Item = &'a Entry>) {
        let is_filler =
            |entry: &&Entry| !is_on_page(entry) && most_bytes_of(entry) <= MAX_FILLER_BYTES;
        self.fillers = entries.into_iter().filter(is_filler).collect();
    }

    /// Adds an entry with the data that it has, still compressed.
    pub fn copy(&mut self, entry: &Entry) -> Result<(), Error> {
        if (self.fillers.front()).is_some_and(|next| next.header_offset == entry.header_offset) {
            self.fillers.pop_front();
        }
        if is_on_page(entry) {
            self.fill_room_before(entry)?;
        }
        let record = match self.early_records.remove(&entry.header_offset) {
            Some(record) => record,
            None => self.write_copy(entry)?,
        };
        self.list(&record);
        Ok(())
    }

    fn fill_room_before(&mut self, library: &Entry) -> Result<(), Error> {
        let header = header_bytes(library) + ALIGNMENT_FIELD_BYTES;
        let end_of_room = (self.offset + header).next_multiple_of(PAGE_ALIGNMENT.into()) - header;
        while let Some(&filler) = self.fillers.front()
            && self.offset + most_bytes_of(filler) <= end_of_room
        {
            self.fillers.pop_front();
            let record = self.write_copy(filler)?;
            self.early_records.insert(filler.header_offset, record);
        }
        Ok(())
    }

    /// Gives the entry's record for the central directory.
    fn write_copy(&mut self, entry: &Entry) -> Result<Vec<u8>, Error> {
        let record = self.write_header(entry, entry.sums)?;
        for chunk in self.source.input.chunks(entry.data.clone()) {
            self.write(&chunk?)?;
        }
        Ok(record)
    }

    /// Adds an entry with other data.
    pub fn replace(&mut self, entry: &Entry, packed: &Packed) -> Result<(), Error> {
        self.start(entry, packed.sums)?;
        self.write(&packed.data)
    }

    /// Like [`Writer::replace`], for contents of any size.
    pub fn replace_with(&mut self, entry: &Entry, contents: NewContents) -> Result<(), Error> {
        let (sums, mut data) = contents.finish().map_err(Error::of_temporary_file)?;
        self.start(entry, sums)?;
        self.offset += std::io::copy(&mut data, &mut self.out)?;
        Ok(())
    }

    /// The number of bytes written so far.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Writes the central directory, and gives the size of the archive.
    pub fn finish(mut self) -> Result<u64, Error> {
        let mut tail = std::mem::take(&mut self.directory);
        let (count, size, start) = (self.entries, tail.len() as u64, self.offset);
        if count > u16::MAX.into() || size >= SEE_ZIP64 || start >= SEE_ZIP64 {
            tail.extend(b"PK\x06\x06");
            tail.extend(44u64.to_le_bytes());
            tail.extend([ZIP64_VERSION; 2].map(u16::to_le_bytes).as_flattened());
            tail.extend([0; 8]);
            tail.extend(
                [count, count, size, start]
                    .map(u64::to_le_bytes)
                    .as_flattened(),
            );
            tail.extend(b"PK\x06\x07\0\0\0\0");
            tail.extend((start + size).to_le_bytes());
            tail.extend(1u32.to_le_bytes());
        }
        let count = u16::try_from(count).unwrap_or(u16::MAX);
        tail.extend(END_SIGNATURE);
        tail.extend([0, 0, count, count].map(u16::to_le_bytes).as_flattened());
        tail.extend([size, start].map(narrow).as_flattened());
        tail.extend((self.source.comment.len() as u16).to_le_bytes());
        tail.extend(&self.source.comment);
        self.write(&tail)?;
        self.out.flush()?;
        Ok(self.offset)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.offset += bytes.len() as u64;
        Ok(self.out.write_all(bytes)?)
    }

    /// Writes the local header, and adds the entry to the central directory.
    fn start(&mut self, entry: &Entry, sums: Sums) -> Result<(), Error> {
        let record = self.write_header(entry, sums)?;
        self.list(&record);
        Ok(())
    }

    fn list(&mut self, record: &[u8]) {
        self.directory.extend_from_slice(record);
        self.entries += 1;
    }

    /// Writes the local header, and gives the entry's record for the central directory.
    fn write_header(&mut self, entry: &Entry, sums: Sums) -> Result<Vec<u8>, Error> {
        let is_large = sums.size.max(sums.compressed_size) >= SEE_ZIP64;
        let mut wide_values = if is_large {
            vec![sums.size, sums.compressed_size]
        } else {
            Vec::new()
        };
        let mut local_extra = with_zip64_field(&wide_values, &entry.local_extra);
        if entry.method == STORED {
            let extra_offset = self.offset + LOCAL_HEADER_BYTES + entry.raw_name.len() as u64;
            pad(&mut local_extra, extra_offset, is_on_page(entry));
        }
        if self.offset >= SEE_ZIP64 {
            wide_values.push(self.offset);
        }
        let central_extra = with_zip64_field(&wide_values, &entry.central_extra);
        let length = |extra: &[u8]| {
            let too_long = |_| {
                Error::new(Place::Nowhere, "its extra fields are too long").in_entry(entry.name())
            };
            u16::try_from(extra.len())
                .map(u16::to_le_bytes)
                .map_err(too_long)
        };

        let version = entry.version_needed.max(if wide_values.is_empty() {
            0
        } else {
            ZIP64_VERSION
        });
        let sizes = if is_large {
            [SEE_ZIP64; 2]
        } else {
            [sums.compressed_size, sums.size]
        };
        let shared = [
            [version, entry.flags & !HAS_DATA_DESCRIPTOR, entry.method]
                .map(u16::to_le_bytes)
                .as_flattened(),
            &entry.time_and_date,
            &sums.crc32.to_le_bytes(),
            sizes.map(narrow).as_flattened(),
            &(entry.raw_name.len() as u16).to_le_bytes(),
        ]
        .concat();
        let record = [
            &b"PK\x01\x02"[..],
            &entry.version_made_by.to_le_bytes(),
            &shared,
            &length(&central_extra)?,
            &(entry.comment.len() as u16).to_le_bytes(),
            &[0; 2],
            &entry.internal_and_external_attributes,
            &narrow(self.offset),
            &entry.raw_name,
            &central_extra,
            &entry.comment,
        ]
        .concat();
        self.write(
            &[
                &LOCAL_SIGNATURE[..],
                &shared,
                &length(&local_extra)?,
                &entry.raw_name,
                &local_extra,
            ]
            .concat(),
        )?;
        Ok(record)
    }
}

fn is_on_page(entry: &Entry) -> bool {
    entry.method == STORED && entry.raw_name.ends_with(b".so")
}

/// The size of its local header without padding.
fn header_bytes(entry: &Entry) -> u64 {
    LOCAL_HEADER_BYTES + (entry.raw_name.len() + entry.local_extra.len()) as u64
}

/// What an entry that needs no page takes at most, wherever it lies.
fn most_bytes_of(entry: &Entry) -> u64 {
    header_bytes(entry) + u64::from(WORD_ALIGNMENT - 1) + entry.sums.compressed_size
}

/// An archive of deflated files, each a name and its contents. They have the earliest date, so that runs agree.
pub fn new_archive(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<Vec<u8>, Error> {
    const FIRST_OF_JANUARY_1980: [u8; 4] = [0, 0, 0x21, 0];
    let (empty, mut bytes) = ([&END_SIGNATURE[..], &[0; 18]].concat(), Vec::new());
    let source = Archive::open(&Input::from_bytes(empty))?;
    let mut writer = Writer::new(&source, &mut bytes);
    for (name, contents) in files {
        let size = contents.len() as u64;
        let entry = Entry {
            raw_name: name.into_bytes().into(),
            sums: Sums {
                crc32: 0,
                size,
                compressed_size: size,
            },
            method: DEFLATED,
            flags: 0,
            version_made_by: DEFLATE_VERSION,
            version_needed: DEFLATE_VERSION,
            time_and_date: FIRST_OF_JANUARY_1980,
            internal_and_external_attributes: [0; 6],
            local_extra: Box::default(),
            central_extra: Box::default(),
            comment: Box::default(),
            header_offset: 0,
            data: 0..0,
        };
        writer.replace(&entry, &Packed::new(&entry, contents, Level::Default))?;
    }
    writer.finish()?;
    Ok(bytes)
}

fn narrow(value: u64) -> [u8; 4] {
    (value.min(SEE_ZIP64) as u32).to_le_bytes()
}

pub(super) fn push_field(extra: &mut Vec<u8>, id: ExtraFieldId, data: &[u8]) {
    extra.extend(id.as_u16().to_le_bytes());
    extra.extend((data.len() as u16).to_le_bytes());
    extra.extend(data);
}

fn with_zip64_field(values: &[u64], other_fields: &[u8]) -> Vec<u8> {
    let mut extra = other_fields.to_vec();
    if !values.is_empty() {
        let data: Vec<u8> = values
            .iter()
            .flat_map(|value| value.to_le_bytes())
            .collect();
        push_field(&mut extra, ExtraFieldId::ZIP64, &data);
    }
    extra
}

/// Lengthens the extra fields that start at `offset`, so that the data after them is aligned.
fn pad(extra: &mut Vec<u8>, offset: u64, is_library: bool) {
    let gap = |end: u64, alignment: u16| (end.next_multiple_of(alignment.into()) - end) as usize;
    let end = offset + extra.len() as u64;
    if is_library {
        // This field tells `apksigner` which alignment to keep; older versions would fall back to 4 KiB.
        let mut data = PAGE_ALIGNMENT.to_le_bytes().to_vec();
        data.resize(2 + gap(end + ALIGNMENT_FIELD_BYTES, PAGE_ALIGNMENT), 0);
        push_field(extra, ExtraFieldId::ANDROID_ZIP_ALIGNMENT, &data);
    } else {
        extra.resize(extra.len() + gap(end, WORD_ALIGNMENT), 0);
    }
}
