//! One build of an app, opened to be measured.

use crate::sizes::{EntrySize, Kind};
use dexalloc_input::download::DownloadEntry;
use dexalloc_input::{App, Error, ErrorKind, LoadedDex, NamedFile};
use dexalloc_package::mapping::Mapping;
use dexalloc_package::mapping::map_id::have_same_names;
use dexalloc_package::zip::deflated_for_download;
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap};

/// What reaches a device, and the mapping that came with it.
pub struct Build {
    /// The device whose share of a bundle or split set this is.
    pub(crate) device: Option<&'static str>,
    pub(crate) file_bytes: u64,
    /// The first install. The DEX files are among them, and one entry stands for the packaging.
    pub(crate) entries: Vec<EntrySize>,
    /// As in [`Download::stream_excess`](dexalloc_input::download::Download::stream_excess).
    stream_excess: Option<i64>,
    /// With that of the modules which the device gets only on demand.
    pub(crate) code: Vec<Code>,
    /// The ids of the mappings that R8 has written for the code.
    map_ids: Vec<String>,
    mapping: Option<NamedFile>,
    is_mapping_bundled: bool,
}

pub(crate) struct Code {
    pub(crate) entry: String,
    pub(crate) dex: LoadedDex,
    /// Under zlib at level 6; empty if it is no part of the first install.
    pub(crate) deflated: Vec<u8>,
    /// What it adds to the download. An APK is sent as its own compressor has left it, so this may differ from that.
    pub(crate) download: u64,
}

pub(crate) const PACKAGING: &str = "(headers and signature)";

/// Splits go by what their manifests call them, since the names of their files may change with each release.
fn shown_name(entry: &DownloadEntry) -> String {
    match &entry.split[..] {
        "" | "base" => entry.name.clone(),
        split => format!("{split}/{}", entry.name),
    }
}

impl Build {
    /// A bundle's own mapping serves if none is given.
    pub fn of(app: &App<'_>, mapping: Option<NamedFile>) -> Result<Build, Error> {
        let download = app.download()?;
        let (mut entries, mut of_code) = (BTreeMap::new(), HashMap::new());
        let mut add = |name: String, kind, download, bytes| {
            let (sum_of_downloads, sum_of_bytes) = entries.entry((name, kind)).or_insert((0, 0));
            *sum_of_downloads += download;
            *sum_of_bytes += bytes;
        };
        for entry in &download.entries {
            let kind = if entry.is_code {
                of_code.insert(&entry.place[..], entry.download);
                Kind::Dex
            } else {
                Kind::of(&entry.name)
            };
            add(shown_name(entry), kind, entry.download, entry.size);
        }
        if download.packaging > 0 {
            add(PACKAGING.to_owned(), Kind::Other, download.packaging, 0);
        }
        let entries = (entries.into_iter()).map(|((name, kind), (download, bytes))| EntrySize {
            name,
            kind,
            download,
            bytes,
        });

        let (mut code, mut map_ids) = (Vec::new(), Vec::new());
        app.for_each_dex_of_variant(|place, bytes| {
            let dex = LoadedDex::parse(place, bytes.to_vec())?;
            let markers = dex.container().files().iter().flat_map(|it| it.markers());
            map_ids.extend(markers.filter_map(|marker| marker.map_id));
            let download = of_code.get(place).copied().unwrap_or(0);
            code.push(Code {
                entry: place.to_owned(),
                dex,
                deflated: Vec::new(),
                download,
            });
            Ok(())
        })?;
        let installed = code.par_iter_mut().filter(|file| file.download > 0);
        installed
            .for_each(|file| file.deflated = deflated_for_download(file.dex.container().bytes()));
        Ok(Build {
            device: download.device,
            file_bytes: app.size(),
            entries: entries.collect(),
            stream_excess: download.stream_excess,
            code,
            map_ids,
            is_mapping_bundled: mapping.is_none(),
            mapping: match mapping {
                Some(given) => Some(given),
                None => app.mapping()?,
            },
        })
    }

    /// Books to the packaging what gzip gains or loses since `old` beyond the changes of the entries.
    pub(crate) fn correct_packaging_against(&mut self, old: &Build) {
        let packaging = self.entries.iter_mut().find(|it| it.name == PACKAGING);
        if let (Some(entry), Some(before), Some(after)) =
            (packaging, old.stream_excess, self.stream_excess)
        {
            entry.download = entry.download.saturating_add_signed(after - before);
        }
    }

    /// Whether R8 has given the code other names than its source has.
    pub(crate) fn is_renamed(&self) -> bool {
        !self.map_ids.is_empty()
    }

    /// Whether one run of R8 has named the code of both builds.
    pub(crate) fn has_names_of(&self, other: &Build) -> bool {
        self.map_ids.iter().all(|id| other.has_names_from(id))
    }

    fn has_names_from(&self, id: &str) -> bool {
        self.map_ids.iter().any(|own| have_same_names(own, id))
    }

    /// Whether nothing says that the mapping belongs to another build.
    pub(crate) fn may_use(&self, mapping: &Mapping<'_>) -> bool {
        !self.is_renamed() || mapping.id().is_none_or(|id| self.has_names_from(id))
    }

    /// The build's own mapping, if it has one that renames anything. A file that the user gave must be sound and fit.
    /// One inside a bundle is passed over if it does not, since the sizes are true without it.
    pub(crate) fn mapping(&self) -> Result<Option<Mapping<'_>>, Error> {
        let Some(file) = &self.mapping else {
            return Ok(None);
        };
        let fault = match Mapping::parse(&file.bytes) {
            Ok(mapping) if mapping.stands_alone() => return Ok(None),
            Ok(mapping) if self.may_use(&mapping) => return Ok(Some(mapping)),
            Ok(mapping) => {
                let (id, own) = (mapping.id().unwrap_or_default(), &self.map_ids[0]);
                let fault = format!(
                    "the mapping belongs to another build: its pg_map_id is {id}, but the code names {own}"
                );
                Error::of(ErrorKind::Mismatch, fault)
            }
            Err(error) => error.into(),
        };
        if self.is_mapping_bundled {
            Ok(None)
        } else {
            Err(fault.in_file(&file.name))
        }
    }
}
