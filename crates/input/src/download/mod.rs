//! What one device downloads from a store when it first installs an app.
//!
//! A store sends each APK through gzip, which is also what `bundletool get-size` counts. So an entry that is deflated
//! costs the bytes that it has, and a stored one what it deflates to. The headers and the signature are the *packaging*.
//! That is reckoned from the number of entries and APKs, so that a signed and an unsigned build compare.
//! Between two small apps, the sum is corrected by what gzip makes of whole APKs.
//!
//! A bundle or a set has alternatives for many devices. Only those for one, the [reference device](DEVICE), count.

mod bundle;
mod device;
mod set;
mod stream;

pub use device::DEVICE;

use crate::format::Format;
use crate::{App, Error, Form, Part};
use dexalloc_package::signature::{is_jar_manifest, is_signature_file};
use dexalloc_package::zip::{Entry, download_size, estimate_download_size};
use rayon::prelude::*;
use std::collections::HashSet;

/// What is left of an entry's two headers once they are deflated. Each has a CRC-32, two sizes and a name.
const HEADER_BYTES: u64 = 32;
/// A certificate, a public key and a signature of RSA with 2,048 bits.
const SIGNATURE_BYTES: u64 = 1_500;
/// Older devices know no other scheme than v1.
pub const FIRST_SDK_WITHOUT_V1: u32 = 24;

/// A signature of scheme v1 lists each entry twice, with its name and a SHA-256.
pub fn v1_signature_bytes(entries: u64) -> u64 {
    SIGNATURE_BYTES + 80 * entries
}

/// What the reference device gets.
#[derive(Debug, Clone)]
pub struct Download {
    /// [`DEVICE`] for a bundle or a set. Of any other app, every device gets the same.
    pub device: Option<&'static str>,
    pub entries: Vec<DownloadEntry>,
    /// The headers and signatures of the APKs.
    pub packaging: u64,
    /// By how much [`App::stream_size`] is above what is counted for the same entries. It tells nothing by itself, but
    /// its change from one app to another belongs to the change of the packaging.
    pub stream_excess: Option<i64>,
}

#[derive(Debug, Clone)]
pub struct DownloadEntry {
    /// The module of a bundle, or the split as its manifest names it, such as `base` or `config.en`. Otherwise empty.
    pub split: String,
    /// Its name in the module or split, such as `dex/classes.dex` or `classes.dex`; empty for a bare DEX file.
    pub name: String,
    /// As [`App::for_each_dex_of_variant`] and messages name it.
    pub place: String,
    /// Whether it is a DEX file that the runtime loads.
    pub is_code: bool,
    /// Its size when it is not compressed.
    pub size: u64,
    /// What it adds to the download. A bundle's `resources.pb` counts as the table that the device gets in its place.
    pub download: u64,
}

impl Download {
    pub fn total(&self) -> u64 {
        self.packaging + self.entries.iter().map(|entry| entry.download).sum::<u64>()
    }
}

/// A download for a caller that knows the sizes of the DEX files, and wants only a total of the rest.
pub struct DownloadWithoutCode {
    /// As in [`Download::device`].
    pub device: Option<&'static str>,
    /// The [places](DownloadEntry::place) of all entries that the device gets, with the DEX files.
    pub places: HashSet<String>,
    /// If the app has many stored bytes, their part of it is an estimate from samples.
    pub bytes: u64,
    /// As [`App::stream_size`] gives it.
    pub stream_size: Option<u64>,
}

/// The first install, before anything is measured.
#[derive(Default)]
struct Install<'a> {
    entries: Vec<Sent<'a>>,
    apks: u64,
}

struct Sent<'a> {
    part: &'a Part<'a>,
    entry: &'a Entry,
    split: String,
    name: String,
    is_code: bool,
    /// The download size of an entry that is converted on its way.
    known_size: Option<u64>,
}

impl Sent<'_> {
    fn measure(&self) -> Result<DownloadEntry, Error> {
        let (part, entry) = (self.part, self.entry);
        let download = match self.known_size {
            Some(size) => size,
            None if self.is_code && part.is_sent_as_packed(entry) => {
                part.download_of_packed(entry)?
            }
            None if self.is_code => download_size(&part.read(entry)?),
            None => part
                .archive
                .download_size(entry)
                .map_err(|error| part.blame(error))?,
        };
        Ok(DownloadEntry {
            split: self.split.clone(),
            name: self.name.clone(),
            place: part.place_of(entry),
            is_code: self.is_code,
            size: entry.sums().size,
            download,
        })
    }
}

impl Part<'_> {
    /// Whether a DEX entry is deflated in the APK that a store sends. If not, gzip is the first to deflate it.
    pub fn is_sent_as_packed(&self, entry: &Entry) -> bool {
        self.format != Format::Bundle && !entry.is_stored()
    }

    /// What such an entry adds to the download.
    pub fn download_of_packed(&self, entry: &Entry) -> Result<u64, Error> {
        let data = self
            .archive
            .read_packed(entry)
            .map_err(|error| self.blame(error))?;
        Ok(download_of_deflated_code(&data))
    }
}

/// gzip takes up to a percent more off a DEX file that is deflated already. That is too much to leave out, though it
/// finds next to nothing in other deflated entries.
pub fn download_of_deflated_code(data: &[u8]) -> u64 {
    download_size(data).min(data.len() as u64)
}

impl App<'_> {
    /// Lists and measures what the reference device gets. It deflates all that is stored.
    #[doc(hidden)]
    pub fn download(&self) -> Result<Download, Error> {
        let install = self.install()?;
        let packaging = self.packaging(&install)?;
        let (measured, stream_size): (Vec<_>, _) = rayon::join(
            || install.entries.par_iter().map(Sent::measure).collect(),
            || install.stream_size(),
        );
        let mut entries: Vec<_> = measured.into_iter().collect::<Result<_, _>>()?;
        let streamed: HashSet<_> = install.streamed_places().collect();
        let counted: u64 = (entries.iter())
            .filter(|entry| streamed.contains(&entry.place))
            .map(|entry| entry.download + stream::STREAMED_HEADER_BYTES)
            .sum();
        let stream_excess = stream_size?.map(|size| size as i64 - counted as i64);
        if let Form::Dex(input) = self.form() {
            entries.push(DownloadEntry {
                split: String::new(),
                name: String::new(),
                place: String::new(),
                is_code: true,
                size: input.size(),
                download: download_size(&input.read(0..input.size())?),
            });
        }
        Ok(Download {
            device: self.device(),
            entries,
            packaging,
            stream_excess,
        })
    }

    /// What gzip makes of the APKs with code, without their signatures and directories; `None` if they are large. Of a
    /// bundle it counts the code and the entries that lie next to it.
    #[doc(hidden)]
    pub fn stream_size(&self) -> Result<Option<u64>, Error> {
        self.install()?.stream_size()
    }

    #[doc(hidden)]
    pub fn download_without_code(&self) -> Result<DownloadWithoutCode, Error> {
        let install = self.install()?;
        let (mut places, mut unknown) = (HashSet::new(), Vec::new());
        let mut bytes = self.packaging(&install)?;
        for sent in &install.entries {
            places.insert(sent.part.place_of(sent.entry));
            match sent.known_size {
                Some(size) => bytes += size,
                None if sent.is_code => {}
                None => unknown.push((&sent.part.archive, sent.entry)),
            }
        }
        bytes += estimate_download_size(&unknown)?;
        Ok(DownloadWithoutCode {
            device: self.device(),
            places,
            bytes,
            stream_size: install.stream_size()?,
        })
    }

    fn device(&self) -> Option<&'static str> {
        let has_alternatives =
            |part: &Part<'_>| part.format == Format::Bundle || !part.name.is_empty();
        self.parts().iter().any(has_alternatives).then_some(DEVICE)
    }

    fn install(&self) -> Result<Install<'_>, Error> {
        let mut install = Install::default();
        let variant = self.variant()?;
        for member in set::installed(&variant) {
            let part = member.part;
            if part.format == Format::Bundle {
                bundle::add_bundle(part, &mut install)?;
                continue;
            }
            install.apks += u64::from(part.format == Format::Apk);
            let code: HashSet<_> = part.dex_entries().into_iter().map(Entry::name).collect();
            for entry in part.archive.entries() {
                let name = entry.name();
                if !is_signature_file(&name) && !is_jar_manifest(&name) && !name.ends_with('/') {
                    install.entries.push(Sent {
                        part,
                        entry,
                        split: member.split.clone(),
                        is_code: code.contains(&name),
                        name: name.into_owned(),
                        known_size: None,
                    });
                }
            }
        }
        Ok(install)
    }

    fn packaging(&self, install: &Install<'_>) -> Result<u64, Error> {
        let entries = install.entries.len() as u64;
        let mut bytes = entries * HEADER_BYTES + install.apks * SIGNATURE_BYTES;
        if install.apks > 0 && self.manifest()?.min_sdk < Some(FIRST_SDK_WITHOUT_V1) {
            bytes += v1_signature_bytes(entries) + (install.apks - 1) * SIGNATURE_BYTES;
        }
        Ok(bytes)
    }
}
