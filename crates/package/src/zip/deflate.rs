//! New contents for an entry, compressed by the entry's own method.

use super::{Entry, STORED, Sums};
use libdeflater::{CompressionLvl, Compressor};

/// Time against size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Fast = 6,
    Default = 8,
    Best = 12,
}

impl Level {
    pub(crate) fn compressor(self) -> Compressor {
        Compressor::new(CompressionLvl::new(self as i32).unwrap_or_default())
    }
}

/// An entry's data as it lies in an archive.
pub struct Packed {
    pub sums: Sums,
    pub data: Vec<u8>,
}

impl Packed {
    /// Goes on to the best level if `level` would make the entry larger than it was.
    pub fn new(entry: &Entry, contents: Vec<u8>, level: Level) -> Self {
        let (crc32, size) = (crc32fast::hash(&contents), contents.len() as u64);
        let data = if entry.method == STORED {
            contents
        } else {
            let data = deflate(&contents, level);
            let grew = data.len() as u64 > entry.sums.compressed_size;
            if grew && level != Level::Best {
                deflate(&contents, Level::Best)
            } else {
                data
            }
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

fn deflate(contents: &[u8], level: Level) -> Vec<u8> {
    let mut compressor = level.compressor();
    let mut data = vec![0; compressor.deflate_compress_bound(contents.len())];
    let length = compressor
        .deflate_compress(contents, &mut data)
        .expect("the buffer has the size of the bound");
    data.truncate(length);
    data
}
