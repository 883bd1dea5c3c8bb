//! What gzip makes of the APKs with code as a whole.
//!
//! gzip sees an APK as one *stream*, and cuts it into blocks of some 16,000 symbols, each with codes of its own. A block
//! that holds both code and deflated data suits neither, so its cost depends on where the cuts fall, and they all move
//! when the code shrinks. The order of the entries and the gaps between them count too. Together that is up to a few
//! kilobytes which no sum over entries shows, and so the change between two small apps is taken from their streams.

use super::{HEADER_BYTES, Install, Sent};
use crate::format::Format;
use crate::{Error, Part};
use dexalloc_package::bundle::stores_dex;
use dexalloc_package::signature::{is_jar_manifest, is_signature_file};
use dexalloc_package::zip::{Entry, deflated_for_download, download_size};

/// With more, the cuts move a figure by about a tenth of a percent at most, which is not worth the time.
const MAX_STREAM_BYTES: u64 = 8 << 20;
/// A run holds its output in memory to measure it, and a bundle has much that is in no stream.
const MAX_ARCHIVE_BYTES: u64 = 32 << 20;
/// Of an entry's two headers, a stream has the first.
pub(super) const STREAMED_HEADER_BYTES: u64 = HEADER_BYTES / 2;

impl Install<'_> {
    /// The entries of each APK or module that has code.
    fn apks_with_code(&self) -> impl Iterator<Item = &[Sent<'_>]> {
        let apks = self.entries.chunk_by(|a, b| a.split == b.split);
        apks.filter(|entries| entries.iter().any(|sent| sent.is_code))
    }

    /// The places of the entries that are in a stream.
    pub(super) fn streamed_places(&self) -> impl Iterator<Item = String> {
        let streamed = self
            .apks_with_code()
            .flatten()
            .filter(|it| it.is_streamed());
        streamed.map(|sent| sent.part.place_of(sent.entry))
    }

    /// The deflated size of all streams, unless there are none or they are too large.
    pub(super) fn stream_size(&self) -> Result<Option<u64>, Error> {
        let length = |entries: &[Sent<'_>]| match entries[0].part {
            part if part.format != Format::Bundle => part.archive.size(),
            part if part.archive.size() > MAX_ARCHIVE_BYTES => u64::MAX,
            _ => (entries.iter().filter(|sent| sent.is_streamed()))
                .map(Sent::most_bytes_in_stream)
                .fold(0, u64::saturating_add),
        };
        let lengths = self.apks_with_code().map(length);
        if !(1..=MAX_STREAM_BYTES).contains(&lengths.fold(0, u64::saturating_add)) {
            return Ok(None);
        }
        let size = |entries: &[Sent<'_>]| {
            let stream = match entries[0].part {
                part if part.format == Format::Bundle => stream_of_module(part, entries)?,
                part => stream_of_apk(part)?,
            };
            Ok(download_size(&stream))
        };
        self.apks_with_code()
            .map(size)
            .sum::<Result<_, _>>()
            .map(Some)
    }
}

impl Sent<'_> {
    /// Libraries and targeted assets go into other splits than a module's code. Its resources come after the code, and
    /// only aapt2 could tell their bytes.
    fn is_streamed(&self) -> bool {
        let folder = self.name.split('/').next();
        self.part.format != Format::Bundle
            || matches!(folder, Some("manifest" | "dex" | "root" | "assets"))
                && !self.name.contains('#')
    }

    fn most_bytes_in_stream(&self) -> u64 {
        let sums = self.entry.sums();
        if self.is_code {
            sums.size
        } else {
            sums.compressed_size
        }
    }
}

/// It has no signature, so that a signed and an unsigned build compare.
fn stream_of_apk(part: &Part<'_>) -> Result<Vec<u8>, Error> {
    let is_signature =
        |entry: &Entry| is_signature_file(&entry.name()) || is_jar_manifest(&entry.name());
    (part.archive.bytes_before_directory(is_signature)).map_err(|error| part.blame(error))
}

/// The start of the module's master split, whose entries bundletool sorts by their paths.
fn stream_of_module(part: &Part<'_>, entries: &[Sent<'_>]) -> Result<Vec<u8>, Error> {
    let config = match part.archive.find(super::bundle::CONFIG) {
        Some(entry) => part.read(entry)?,
        None => Vec::new(),
    };
    let is_code_stored =
        stores_dex(&config).map_err(|error| error.in_entry(super::bundle::CONFIG))?;
    let mut entries: Vec<_> = entries.iter().filter(|sent| sent.is_streamed()).collect();
    entries.sort_by_key(|sent| path_in_apk(&sent.name));
    let mut stream = Vec::new();
    for sent in entries {
        let data = match (sent.is_code, is_code_stored) {
            (true, true) => part.read(sent.entry)?,
            (true, false) => deflated_for_download(&part.read(sent.entry)?),
            (false, _) => part.archive.read_packed(sent.entry)?.into_owned(),
        };
        // A local header, with zeros for the fields that are the same in all.
        let (path, sums) = (path_in_apk(&sent.name), sent.entry.sums());
        let fields = [
            sums.crc32,
            data.len() as u32,
            sums.size as u32,
            path.len() as u32,
        ];
        stream.extend([0; 14]);
        stream.extend(fields.map(u32::to_le_bytes).as_flattened());
        stream.extend(path.as_bytes());
        stream.extend(data);
    }
    Ok(stream)
}

fn path_in_apk(name: &str) -> &str {
    match name.split_once('/') {
        Some(("manifest" | "dex" | "root", path)) => path,
        _ => name,
    }
}
