//! What must be known of the whole app before any method is touched.

use crate::report::{MinSdk, MinSdkSource};
use crate::{Error, Options};
use dexalloc_dex::{Container, Marker};
use dexalloc_linking::{ClassTable, Origin, define_class_file, is_class_file};

/// Reads the DEX file in the archive entry `entry`, which is "" for a bare file.
pub(crate) fn parse<'a>(entry: &str, bytes: &'a [u8]) -> Result<Container<'a>, Error> {
    Container::parse(bytes).map_err(|error| Error::from(error).in_entry(entry))
}

/// The classes and markers of the DEX files seen so far. It borrows nothing from them.
#[derive(Default)]
pub(crate) struct Program {
    classes: ClassTable,
    markers: Vec<Marker>,
    version_min_sdk: Option<u32>,
    files: u32,
    units: u64,
    /// Copies of the DEX files, which only a whole-program run keeps.
    originals: Option<Vec<Vec<u8>>>,
}

impl Program {
    /// A program with no classes, not even those of the classpath.
    pub(crate) fn empty(options: &Options) -> Program {
        Program {
            originals: options.whole_program.then(Vec::new),
            ..Program::default()
        }
    }

    /// Adds a DEX file or a class file of the classpath.
    pub(crate) fn add_library(&mut self, entry: &str, bytes: &[u8]) -> Result<(), Error> {
        if is_class_file(bytes) || entry.ends_with(".class") {
            return define_class_file(bytes, &mut self.classes)
                .map_err(|error| Error::from(error).in_entry(entry));
        }
        for dex in parse(entry, bytes)?.files() {
            self.classes.add_dex(dex, Origin::Library, false);
        }
        Ok(())
    }

    /// Adds the next DEX file of the app.
    pub(crate) fn add(&mut self, container: &Container<'_>) {
        self.originals
            .iter_mut()
            .for_each(|originals| originals.push(container.bytes().to_vec()));
        for dex in container.files() {
            self.classes
                .add_dex(dex, Origin::App(self.files), self.originals.is_some());
            self.markers.extend(dex.markers());
            self.version_min_sdk = self
                .version_min_sdk
                .into_iter()
                .chain([dex.version_min_sdk()])
                .min();
            self.files += 1;
            self.units += dex
                .methods()
                .iter()
                .map(|method| u64::from(method.units))
                .sum::<u64>();
        }
    }

    pub(crate) fn take_originals(&mut self) -> Option<Vec<Vec<u8>>> {
        self.originals.take()
    }

    pub(crate) fn classes(&self) -> &ClassTable {
        &self.classes
    }

    /// Those of all files: R8 marks only the first file of an app.
    pub(crate) fn markers(&self) -> &[Marker] {
        &self.markers
    }

    /// The code units of all methods.
    pub(crate) fn units(&self) -> u64 {
        self.units
    }

    /// Where the files disagree, the lowest level is the safe one.
    pub(crate) fn min_sdk(&self, options: &Options, manifest: Option<u32>) -> MinSdk {
        let known = |value: Option<u32>, source| value.map(|value| MinSdk { value, source });
        known(options.min_sdk, MinSdkSource::Option)
            .or(known(manifest, MinSdkSource::Manifest))
            .or(known(
                self.markers
                    .iter()
                    .filter_map(|marker| marker.min_api)
                    .min(),
                MinSdkSource::Marker,
            ))
            .unwrap_or(MinSdk {
                value: self.version_min_sdk.unwrap_or(1),
                source: MinSdkSource::DexVersion,
            })
    }
}
