//! New contents for an entry, compressed by the entry's own method.

use super::{Entry, STORED, Sums};
use flate2::Compression;
use flate2::write::DeflateEncoder;
use libdeflater::{CompressionLvl, Compressor};
use std::io::Write;

/// libdeflate's quickest level that compresses.
const ROUGH_LEVEL: i32 = 1;

/// Which compressor to use, and how hard.
///
/// A store patches an entry of an update only if zlib, at some level, reproduces its bytes. Otherwise each user
/// downloads the whole entry again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// zlib at level 6, and at 9 if the entry would otherwise be larger than it was.
    Default,
    /// zlib at level 9.
    Best,
    /// libdeflate at its highest level, which no store can reproduce.
    Smallest,
}

/// An entry's data as it lies in an archive.
pub struct Packed {
    pub sums: Sums,
    pub data: Vec<u8>,
}

impl Packed {
    pub fn new(entry: &Entry, contents: Vec<u8>, level: Level) -> Self {
        Packed::of(entry, contents, None, level)
    }

    /// `at_level_6` is [`deflated_for_download`] of the contents, if that is at hand.
    pub fn of(entry: &Entry, contents: Vec<u8>, at_level_6: Option<Vec<u8>>, level: Level) -> Self {
        let (crc32, size) = (crc32fast::hash(&contents), contents.len() as u64);
        let data = match level {
            _ if entry.method == STORED => contents,
            Level::Default => {
                let data =
                    at_level_6.unwrap_or_else(|| with_zlib(&contents, Compression::default()));
                if data.len() as u64 > entry.sums.compressed_size {
                    with_zlib(&contents, Compression::best())
                } else {
                    data
                }
            }
            Level::Best => with_zlib(&contents, Compression::best()),
            Level::Smallest => with_libdeflate(&contents, CompressionLvl::best()),
        };
        Packed {
            sums: Sums {
                crc32,
                size,
                compressed_size: data.len() as u64,
            },
            data,
        }
    }
}

/// What these bytes cost in a download: their size under zlib at level 6.
pub fn download_size(contents: &[u8]) -> u64 {
    deflated_for_download(contents).len() as u64
}

/// A stand-in for [`download_size`] that takes a tenth of the time. It is some percent higher, so it serves only to
/// compare two versions of one file.
pub fn rough_download_size(contents: &[u8]) -> u64 {
    with_libdeflate(
        contents,
        CompressionLvl::new(ROUGH_LEVEL).unwrap_or_default(),
    )
    .len() as u64
}

/// These bytes as a store sends them.
pub fn deflated_for_download(contents: &[u8]) -> Vec<u8> {
    with_zlib(contents, Compression::default())
}

fn with_zlib(contents: &[u8], level: Compression) -> Vec<u8> {
    let mut encoder = DeflateEncoder::new(Vec::with_capacity(contents.len() / 2), level);
    encoder
        .write_all(contents)
        .and_then(|()| encoder.finish())
        .expect("writing to memory cannot fail")
}

fn with_libdeflate(contents: &[u8], level: CompressionLvl) -> Vec<u8> {
    let mut compressor = Compressor::new(level);
    let mut data = vec![0; compressor.deflate_compress_bound(contents.len())];
    let length = compressor
        .deflate_compress(contents, &mut data)
        .expect("the buffer has the size of the bound");
    data.truncate(length);
    data
}
