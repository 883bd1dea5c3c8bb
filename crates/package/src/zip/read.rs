//! The directory of an archive, and the contents of its entries.
//!
//! A zip archive ends with its *central directory*, which lists each entry and where its *local header* lies. The entry's
//! data follows that header. Opening an archive reads both headers of every entry, and refuses what Android would refuse.
//! Data is read only when it is asked for, in chunks, and is then checked against its stated size and CRC-32.

use super::{
    DEFLATED, Entry, LOCAL_HEADER_BYTES, LOCAL_SIGNATURE, MAX_NESTED_BYTES_IN_MEMORY, STORED, Sums,
};
use crate::{Error, Input};
use flate2::{Decompress, FlushDecompress, Status};
use rawzip::extra_fields::{ExtraFieldId, ExtraFields};
use rawzip::{ErrorKind, ZipFileHeaderRecord, ZipLocator};
use std::borrow::Cow;
use std::io::{Read, Write};

/// The most that is unpacked into memory as one piece. Entries that are only copied may have any size.
pub const MAX_ENTRY_BYTES: u64 = 256 << 20;
/// A large entry that inflates by more than this is taken for a zip bomb. DEX files inflate by a factor of 2 to 5.
const MAX_RATIO: u64 = 200;
const MAX_BYTES_AT_ANY_RATIO: u64 = 16 << 20;
const MAX_ENTRIES: usize = 1 << 20;
const MAX_NAMES_IN_MESSAGE: usize = 5;

/// An archive whose headers are consistent.
pub struct Archive<'a> {
    pub(super) input: Input<'a>,
    pub(super) comment: Vec<u8>,
    entries: Vec<Entry>,
    directory_offset: u64,
    /// The header offset of an entry that holds others.
    nesting_entry: Option<u64>,
}

impl<'a> Archive<'a> {
    pub fn open(input: &Input<'a>) -> Result<Self, Error> {
        let mut buffer = vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
        let zip = ZipLocator::new()
            .locate_in_reader(input, &mut buffer, input.size())
            .map_err(|(_, error)| {
                let offset = error.eocd_offset().unwrap_or(input.size());
                let reason = match error.kind() {
                    ErrorKind::MissingEndOfCentralDirectory => {
                        "the archive has no central directory; it may be cut short".to_owned()
                    }
                    _ => format!("the end of the central directory is damaged: {error}"),
                };
                Error::at(offset, reason)
            })?;
        // Android also refuses data behind the end record. In a file that is cut short, the end that was found is that of an archive inside it.
        for chunk in input.chunks(zip.end_offset()..input.size()) {
            if chunk?.iter().any(|&byte| byte != 0) {
                return Err(Error::at(
                    zip.end_offset(),
                    "data follows the end of the archive; it may be cut short",
                ));
            }
        }
        let mut archive = Archive {
            input: input.clone(),
            comment: Vec::new(),
            entries: Vec::new(),
            directory_offset: zip.directory_offset(),
            nesting_entry: None,
        };
        zip.comment().read_to_end(&mut archive.comment)?;

        let mut records = zip.entries(&mut buffer);
        let mut offset = archive.directory_offset;
        while let Some(record) = records.next_entry().map_err(|error| {
            Error::at(
                offset,
                format!("the central directory is damaged after this place: {error}"),
            )
        })? {
            offset = record.central_directory_offset();
            if archive.entries.len() == MAX_ENTRIES {
                return Err(Error::at(
                    offset,
                    format!("the archive has more than {MAX_ENTRIES} entries"),
                ));
            }
            let name = || String::from_utf8_lossy(record.file_path().as_ref()).into_owned();
            archive
                .entries
                .push(read_entry(input, &record).map_err(|error| error.in_entry(name()))?);
        }
        // Writers without zip64 let the count wrap, or leave it at its highest value.
        let (found, stated) = (archive.entries.len() as u64, zip.entries_hint());
        if found != stated && (found <= 0xffff || (stated != 0xffff && stated != found & 0xffff)) {
            return Err(Error::at(
                offset,
                format!("the central directory lists {found} of {stated} entries"),
            ));
        }
        archive.nesting_entry = archive.check_entries()?;
        Ok(archive)
    }

    /// The size of the whole file.
    pub fn size(&self) -> u64 {
        self.input.size()
    }

    pub fn directory_offset(&self) -> u64 {
        self.directory_offset
    }

    /// In the order of the central directory.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn find(&self, name: &str) -> Option<&Entry> {
        self.entries
            .iter()
            .find(|entry| *entry.raw_name == *name.as_bytes())
    }

    /// The size of the APK signature of scheme v2 or later before the central directory; zero if there is none.
    pub fn signing_block_size(&self) -> u64 {
        // The block ends with its magic, and before that its size, which leaves out the eight bytes of its twin.
        let tail = self
            .input
            .read(self.directory_offset.saturating_sub(24)..self.directory_offset);
        match tail.as_deref().map(<[u8]>::split_first_chunk) {
            Ok(Some((size, b"APK Sig Block 42"))) => u64::from_le_bytes(*size)
                .saturating_add(8)
                .min(self.directory_offset),
            _ => 0,
        }
    }

    /// The entries with their local headers and the gaps between them, as they lie in the file.
    pub fn bytes_before_directory(
        &self,
        is_left_out: impl Fn(&Entry) -> bool,
    ) -> Result<Vec<u8>, Error> {
        let end = self.directory_offset - self.signing_block_size();
        let left_out = self.entries.iter().filter(|entry| is_left_out(entry));
        let mut holes: Vec<_> = left_out
            .map(|it| (it.header_offset.min(end), it.data.end))
            .collect();
        holes.push((end, end));
        holes.sort_unstable();
        let (mut bytes, mut position) = (Vec::new(), 0);
        for (start, after) in holes {
            if position < start {
                bytes.extend_from_slice(&self.input.read(position..start)?);
            }
            position = position.max(after);
        }
        Ok(bytes)
    }

    /// A stored archive whose entries the directory names too, as some repackers leave it.
    pub fn entry_with_entries_inside(&self) -> Option<&Entry> {
        self.entries
            .iter()
            .find(|entry| Some(entry.header_offset) == self.nesting_entry)
    }

    /// The contents of an entry, checked against its size and CRC-32.
    pub fn read(&self, entry: &Entry) -> Result<Vec<u8>, Error> {
        let size = entry.sums.size;
        if size > MAX_ENTRY_BYTES {
            return Err(entry.fault(format!(
                "it holds {size} bytes; the limit is {} MiB",
                MAX_ENTRY_BYTES >> 20
            )));
        }
        entry.check_ratio()?;
        let mut contents = Vec::new();
        contents
            .try_reserve_exact(size as usize)
            .map_err(|error| entry.fault(error))?;
        self.unpack(entry, |piece| {
            contents.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(contents)
    }

    /// The data of an entry as it lies in the archive, unchecked.
    pub fn read_packed(&self, entry: &Entry) -> Result<Cow<'_, [u8]>, Error> {
        self.input.read(entry.data.clone())
    }

    /// The contents of an entry of any size, to be read by offset. Those of a stored entry are read where they lie, and
    /// are not checked against its CRC-32. A large deflated entry is inflated into a nameless temporary file.
    pub fn open_entry(&self, entry: &Entry) -> Result<Input<'a>, Error> {
        if entry.method == STORED {
            return self.input.part(entry.data.clone());
        }
        if entry.sums.size <= MAX_NESTED_BYTES_IN_MEMORY {
            return Ok(Input::from_bytes(self.read(entry)?));
        }
        entry.check_ratio()?;
        let mut file = tempfile::tempfile().map_err(Error::of_temporary_file)?;
        self.unpack(entry, |piece| {
            file.write_all(piece).map_err(Error::of_temporary_file)
        })?;
        Input::from_file(file)
    }

    /// Checks the size and CRC-32 of an entry that is to be copied, if it is stored or deflated.
    pub fn check(&self, entry: &Entry) -> Result<(), Error> {
        if matches!(entry.method, STORED | DEFLATED) {
            self.unpack(entry, |_| Ok(()))
        } else {
            Ok(())
        }
    }

    fn unpack(
        &self,
        entry: &Entry,
        mut sink: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut crc32, mut size) = (crc32fast::Hasher::new(), 0);
        let stated = entry.sums.size;
        let mut take = |piece: &[u8]| {
            size += piece.len() as u64;
            if size > stated {
                return Err(entry.fault(format!("it holds more than its stated {stated} bytes")));
            }
            crc32.update(piece);
            sink(piece)
        };
        match entry.method {
            STORED => self
                .input
                .chunks(entry.data.clone())
                .try_for_each(|chunk| take(&chunk?))?,
            DEFLATED => self.inflate(entry, take)?,
            method => {
                let method = rawzip::CompressionMethod::new(method);
                return Err(entry.fault(format!(
                    "its compression method is {method}, which Android cannot read"
                )));
            }
        }
        if size != stated {
            return Err(entry.fault(format!("it holds {size} of its stated {stated} bytes")));
        }
        let (found, stated) = (crc32.finalize(), entry.sums.crc32);
        if found != stated {
            return Err(entry.fault(format!(
                "the data is damaged: its CRC-32 is {found:08x}, not {stated:08x}"
            )));
        }
        Ok(())
    }

    fn inflate(
        &self,
        entry: &Entry,
        mut take: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut inflater = Decompress::new(false);
        let mut piece = vec![0; entry.sums.size.clamp(1 << 10, 128 << 10) as usize];
        for chunk in self.input.chunks(entry.data.clone()) {
            let chunk = chunk?;
            let mut rest = &*chunk;
            loop {
                let (read, written) = (inflater.total_in(), inflater.total_out());
                let status = inflater
                    .decompress(rest, &mut piece, FlushDecompress::None)
                    .map_err(|_| {
                        Error::at(
                            entry.data.start + inflater.total_in(),
                            "the deflated data is damaged",
                        )
                        .in_entry(entry.name())
                    })?;
                let (read, written) = (inflater.total_in() - read, inflater.total_out() - written);
                rest = &rest[read as usize..];
                take(&piece[..written as usize])?;
                if status == Status::StreamEnd {
                    return Ok(());
                }
                if read == 0 && written == 0 {
                    break;
                }
            }
        }
        // Some writers give an empty entry no data at all.
        if entry.data.is_empty() {
            Ok(())
        } else {
            Err(entry.fault("the deflated data is cut short"))
        }
    }

    /// Returns the header offset of an entry that holds others, if there is one.
    fn check_entries(&self) -> Result<Option<u64>, Error> {
        const ENCRYPTED: u16 = 1;
        let mut sorted: Vec<&Entry> = self.entries.iter().collect();
        let encrypted = self.entries.iter().filter(|it| it.flags & ENCRYPTED != 0);
        refuse("encrypted entries cannot be read", encrypted)?;

        sorted.sort_by_key(|entry| &entry.raw_name);
        let repeated = sorted
            .chunk_by(|a, b| a.raw_name == b.raw_name)
            .filter_map(|same| same.get(1).copied());
        refuse("duplicate entries, which Android refuses", repeated)?;

        sorted.sort_by_key(|entry| entry.header_offset);
        // Entries may lie inside a stored one, one level deep, so the output has at most twice the input's data.
        let mut nesting_entry = None;
        let mut rest = &sorted[..];
        while let [outer, later @ ..] = rest {
            let (inside, after) =
                later.split_at(later.partition_point(|it| it.header_offset < outer.data.end));
            let mut free_from = outer.data.start;
            let lies_apart = |entry: &&Entry| {
                std::mem::replace(&mut free_from, entry.data.end) <= entry.header_offset
                    && entry.data.end <= outer.data.end
                    && outer.method == STORED
            };
            if outer.data.end > self.directory_offset || !inside.iter().all(lies_apart) {
                return Err(outer.fault("its data overlaps what follows it"));
            }
            nesting_entry = nesting_entry.or((!inside.is_empty()).then_some(outer.header_offset));
            rest = after;
        }
        Ok(nesting_entry)
    }
}

impl Entry {
    fn check_ratio(&self) -> Result<(), Error> {
        let (size, compressed_size) = (self.sums.size, self.sums.compressed_size);
        if size > MAX_BYTES_AT_ANY_RATIO && size / MAX_RATIO > compressed_size {
            let reason = format!(
                "it inflates from {compressed_size} to {size} bytes; the limit is {MAX_RATIO} to 1"
            );
            return Err(self.fault(reason));
        }
        Ok(())
    }

    fn fault(&self, reason: impl std::fmt::Display) -> Error {
        Error::at(self.data.start, reason).in_entry(self.name())
    }
}

fn refuse<'a>(reason: &str, entries: impl Iterator<Item = &'a Entry>) -> Result<(), Error> {
    let entries: Vec<_> = entries.collect();
    let Some(first) = entries.first() else {
        return Ok(());
    };
    let mut names: Vec<_> = entries
        .iter()
        .take(MAX_NAMES_IN_MESSAGE)
        .map(|entry| entry.name())
        .collect();
    if entries.len() > names.len() {
        names.push(format!("and {} more", entries.len() - names.len()).into());
    }
    Err(Error::at(
        first.header_offset,
        format!("{reason}: {}", names.join(", ")),
    ))
}

fn read_entry(input: &Input<'_>, record: &ZipFileHeaderRecord<'_>) -> Result<Entry, Error> {
    let field = |header: &[u8], at: usize| u16::from_le_bytes([header[at], header[at + 1]]);
    // `rawzip` lends neither the version needed nor the internal attributes.
    let central =
        input.read(record.central_directory_offset()..record.central_directory_offset() + 42)?;

    let header_offset = record.local_header_offset();
    let local = input.read(header_offset..header_offset.saturating_add(LOCAL_HEADER_BYTES))?;
    if !local.starts_with(LOCAL_SIGNATURE) {
        return Err(Error::at(header_offset, "its local header is missing"));
    }
    let name_start = header_offset + LOCAL_HEADER_BYTES;
    let data_start = name_start + u64::from(field(&local, 26)) + u64::from(field(&local, 28));
    let name_and_extra = input.read(name_start..data_start)?;
    let (name, local_extra) = name_and_extra.split_at(field(&local, 26).into());
    if name != record.file_path().as_ref() {
        return Err(Error::at(name_start, "its local header has another name"));
    }

    let compressed_size = record.compressed_size_hint();
    Ok(Entry {
        raw_name: name.into(),
        sums: Sums {
            crc32: record.crc32(),
            size: record.uncompressed_size_hint(),
            compressed_size,
        },
        method: record.compression_method().as_u16(),
        flags: record.flags().bits(),
        version_made_by: record.version_made_by().as_u16(),
        version_needed: field(&central, 6),
        time_and_date: std::array::from_fn(|i| central[12 + i]),
        internal_and_external_attributes: std::array::from_fn(|i| central[36 + i]),
        local_extra: lasting_fields(ExtraFields::new(local_extra)),
        central_extra: lasting_fields(record.extra_fields()),
        comment: record.comment().as_bytes().into(),
        header_offset,
        data: data_start..data_start.saturating_add(compressed_size),
    })
}

/// The extra fields that stay true wherever the entry comes to lie.
fn lasting_fields(fields: ExtraFields<'_>) -> Box<[u8]> {
    const ZERO_PADDING: ExtraFieldId = ExtraFieldId::new(0);
    let mut kept = Vec::new();
    for (id, data) in fields {
        let is_padding = id == ZERO_PADDING || id == ExtraFieldId::ANDROID_ZIP_ALIGNMENT;
        if !is_padding && id != ExtraFieldId::ZIP64 {
            super::write::push_field(&mut kept, id, data);
        }
    }
    kept.into()
}
