//! What must be known of the whole app before any method is touched.

use crate::additions::{AddedClasses, Sites};
use crate::input::{for_each_library_entry, parse};
use crate::lines_marker::LinesMarker;
use crate::report::{MinSdk, MinSdkSource};
use crate::{Error, ErrorKind, Options};
use dexalloc_dex::{Container, DexFile, Marker, decode_mutf8};
use dexalloc_linking::{ClassTable, Origin, define_class_file, is_class_file};

/// A program that has the classes of the classpath, and none of the app yet.
pub(crate) fn start_program(options: &Options) -> Result<Program, Error> {
    let mut program = Program::new(options)?;
    for library in &options.classpath {
        for_each_library_entry(&library.bytes, |entry, bytes| {
            program.add_library(entry, bytes)
        })
        .map_err(|error| error.in_file(&library.name))?;
    }
    Ok(program)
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
    pub(crate) added: AddedClasses,
    pub(crate) sites: Option<Sites>,
}

impl Program {
    /// A program with no classes but those that the run adds.
    pub(crate) fn new(options: &Options) -> Result<Program, Error> {
        let (added, mut sites, mut classes) = (
            AddedClasses::read(options)?,
            Sites::new(options)?,
            ClassTable::default(),
        );
        for dex in added.containers()?.iter().flat_map(Container::files) {
            classes.add_dex(dex, Origin::App(0), false);
            sites.iter_mut().for_each(|sites| sites.find_hooks(dex));
        }
        for descriptor in sites.iter().flat_map(Sites::types) {
            classes.intern(descriptor);
        }
        Ok(Program {
            classes,
            originals: options.whole_program.then(Vec::new),
            added,
            sites,
            ..Program::default()
        })
    }

    /// Once all files are known, fails if what the run adds cannot work in this app.
    pub(crate) fn check_additions(&self, options: &Options) -> Result<(), Error> {
        for dex in self.added.containers()?.iter().flat_map(Container::files) {
            let mut names = dex
                .ids()
                .classes
                .iter()
                .map(|class| dex.ids().type_descriptors[class.ty]);
            if let Some(name) = names.find(|name| {
                self.classes
                    .find(name)
                    .is_some_and(|ty| self.classes.is_ambiguous(ty))
            }) {
                let fault = format!(
                    "cannot add {}: the app or the platform has such a class already",
                    decode_mutf8(name)
                );
                return Err(Error::of(ErrorKind::InvalidOptions, fault));
            }
        }
        self.sites
            .as_ref()
            .map_or(Ok(()), |sites| sites.check_hooks(&options.hooks))
    }

    /// Whether a method of this file that has no debug item has its addresses for lines.
    pub(crate) fn has_native_pcs(&self, dex: &DexFile<'_>) -> bool {
        let own = dex.markers();
        let markers = if own.is_empty() { &self.markers } else { &own };
        markers.iter().any(Marker::uses_native_pcs)
            || LinesMarker::of(dex).is_some_and(|marker| marker.native_pcs)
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
            if let Some(mut sites) = self.sites.take() {
                sites.add(dex, self.has_native_pcs(dex));
                self.sites = Some(sites);
            }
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

    pub(crate) fn into_classes(self) -> ClassTable {
        self.classes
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
