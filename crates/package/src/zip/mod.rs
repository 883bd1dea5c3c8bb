//! Zip archives, read by offset and written as a stream.

mod deflate;
mod download;
mod nested;
mod read;
mod write;

pub use deflate::{Level, Packed, deflated_for_download, download_size, rough_download_size};
pub use download::estimate_download_size;
pub use nested::NewContents;
pub use read::{Archive, MAX_ENTRY_BYTES};
pub use write::{Writer, new_archive};

use std::borrow::Cow;
use std::ops::Range;

const LOCAL_SIGNATURE: &[u8; 4] = b"PK\x03\x04";
const END_SIGNATURE: &[u8; 4] = b"PK\x05\x06";
const LOCAL_HEADER_BYTES: u64 = 30;
const STORED: u16 = 0;
const DEFLATED: u16 = 8;
/// The first version of the format that has deflate.
const DEFLATE_VERSION: u16 = 20;
/// An archive inside another one goes through a temporary file if it is larger than this.
const MAX_NESTED_BYTES_IN_MEMORY: u64 = 1 << 20;

/// Whether a file that starts with these bytes is an archive.
pub fn is_zip(start: &[u8]) -> bool {
    start.starts_with(LOCAL_SIGNATURE) || start.starts_with(END_SIGNATURE)
}

/// What the headers say about an entry's data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sums {
    pub crc32: u32,
    pub size: u64,
    pub compressed_size: u64,
}

/// One file or folder of an archive.
#[derive(Debug, Clone)]
pub struct Entry {
    raw_name: Box<[u8]>,
    sums: Sums,
    method: u16,
    flags: u16,
    version_made_by: u16,
    version_needed: u16,
    time_and_date: [u8; 4],
    internal_and_external_attributes: [u8; 6],
    /// Both without padding and zip64 fields, which depend on where the entry lies.
    local_extra: Box<[u8]>,
    central_extra: Box<[u8]>,
    comment: Box<[u8]>,
    header_offset: u64,
    data: Range<u64>,
}

impl Entry {
    /// For matching and for messages; an archive is written with the name's own bytes.
    pub fn name(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.raw_name)
    }

    pub fn sums(&self) -> Sums {
        self.sums
    }

    pub fn is_stored(&self) -> bool {
        self.method == STORED
    }

    /// The same entry for new contents that are deflated. Like a renamed one, it cannot be copied.
    pub fn deflated(&self) -> Entry {
        Entry {
            method: DEFLATED,
            version_needed: self.version_needed.max(DEFLATE_VERSION),
            ..self.clone()
        }
    }

    /// A further entry with this one's date and attributes. It has no data of its own, so it cannot be copied.
    pub fn renamed(&self, name: &str) -> Entry {
        Entry {
            raw_name: name.as_bytes().into(),
            ..self.clone()
        }
    }
}
