//! What must be known of the whole app before any method is touched.
//!
//! The load phase shows each DEX file to a [`Program`], which keeps the outlines of its classes, its markers and its
//! sites, and nothing of its code. The model of each file in flight later shares the interner of those outlines.

use crate::additions::{AddedClasses, Compiler, Sites};
use crate::lines_marker::LinesMarker;
use crate::{Error, ErrorKind, Options, choose_min_sdk};
use dexalloc_dex::{ClassDef, Container, DexFile, Marker, NATIVE_PC_MIN_SDK, decode_mutf8};
use dexalloc_input::format::BUNDLE_BASE_CODE;
use dexalloc_input::{App, for_each_library_entry, parse};
use dexalloc_linking::{ClassTable, Delivery, Origin, define_class_file, is_class_file};
use dexalloc_report::MinSdk;

/// A program that has the classes of the classpath, and none of the app yet.
pub fn start_program(options: &Options) -> Result<Program, Error> {
    let mut program = Program::new(options)?;
    for library in &options.classpath {
        for_each_library_entry(&library.bytes, |entry, bytes| {
            program.add_library(entry, bytes)
        })
        .map_err(|error| error.in_file(&library.name))?;
    }
    Ok(program)
}

/// The APK of a set, or the folder of a bundle, in which a DEX entry lies. It is "" in any other input.
fn place_of(entry: &str) -> &str {
    &entry[..entry.rfind(['/', '!']).unwrap_or(0)]
}

/// Whether a class has a source file name other than the one that R8 gives when the build does not care for it.
pub(crate) fn names_source_file(dex: &DexFile<'_>, class: &ClassDef<'_>) -> bool {
    (class.source_file).is_some_and(|name| dex.ids().strings[name] != b"SourceFile")
}

/// The classes and markers of the DEX files seen so far. It borrows nothing from them.
#[derive(Default)]
pub struct Program {
    classes: ClassTable,
    markers: Vec<Marker>,
    version_min_sdk: Option<u32>,
    /// The highest minSdk that the options, a manifest or the mapping file states.
    stated_min_sdk: Option<u32>,
    /// The name of the base APK, if the app is a set of split APKs.
    base_apk: Option<String>,
    /// The places of the splits and feature modules that have code, in the order of their numbers.
    splits: Vec<String>,
    files: u32,
    units: u64,
    /// Copies of the DEX files, which only a whole-program run keeps.
    originals: Option<Vec<Vec<u8>>>,
    /// Whether `classes` lists the methods of each class, which a whole-program run and the check of edits need.
    lists_methods: bool,
    pub(crate) added: AddedClasses,
    pub(crate) sites: Option<Sites>,
}

impl Program {
    /// A program with no classes but those that the run adds.
    pub fn new(options: &Options) -> Result<Program, Error> {
        let (added, mut sites) = (AddedClasses::read(options)?, Sites::new(options)?);
        let mut classes = ClassTable::default();
        for dex in added.files() {
            classes.add_dex(dex, Origin::App(0), options.editor.is_some());
            if let Some(sites) = &mut sites {
                sites.add_runtime(dex);
            }
        }
        for descriptor in sites.iter().flat_map(Sites::types) {
            classes.intern(descriptor);
        }
        Ok(Program {
            classes,
            originals: options.whole_program.then(Vec::new),
            lists_methods: options.whole_program || options.editor.is_some(),
            stated_min_sdk: options.min_sdk,
            added,
            sites,
            ..Program::default()
        })
    }

    /// Once all files are known, adds the classes that the hooks need, and fails if what the run adds cannot work in
    /// this app. `package` is the app's id, or "".
    pub(crate) fn finish_additions(
        &mut self,
        options: &Options,
        package: &str,
    ) -> Result<(), Error> {
        if let Some(sites) = &mut self.sites {
            sites.check_hooks(&options.hooks)?;
            let runtime = sites.runtime(&options.hooks, package, &self.classes)?;
            for dex in runtime.files() {
                self.classes.add_dex(dex, Origin::App(0), false);
            }
            self.added.append(runtime);
        }
        for dex in self.added.files() {
            for class in &dex.ids().classes {
                let name = dex.ids().type_descriptors[class.ty];
                if (self.classes.find(name)).is_some_and(|ty| self.classes.is_ambiguous(ty)) {
                    let fault = format!(
                        "cannot add {}: the app or the platform has such a class already",
                        decode_mutf8(name)
                    );
                    return Err(Error::of(ErrorKind::InvalidOptions, fault));
                }
            }
        }
        Ok(())
    }

    /// Takes note of a minSdk that something outside the DEX files states. It must come before the files are added.
    pub(crate) fn note_min_sdk(&mut self, level: Option<u32>) {
        self.stated_min_sdk = self.stated_min_sdk.max(level);
    }

    /// Finds the base among the APKs of a set, before the files are added.
    pub fn note_manifests(&mut self, app: &App<'_>) -> Result<(), Error> {
        let mut bases = Vec::new();
        for part in app.parts() {
            let manifest = part.manifest()?;
            self.note_min_sdk(manifest.min_sdk);
            if manifest.split.is_none() && part.twin_of.is_none() {
                bases.push(&part.name);
            }
        }
        // If the variants of a set have bases with different code, then no class of a base is sure to be there.
        if let [name] = bases[..] {
            self.base_apk = Some(name.clone());
        }
        Ok(())
    }

    /// Whether a method of this file that has no debug item has its addresses for lines.
    ///
    /// R8 may mark only the first file of an app, and later tools drop markers. So a file without one keeps the meaning
    /// of its addresses if it may be built for a level at which R8 relies on them. That is ruled out only if the
    /// app's markers deny it, and the file has source file names, which R8 would have erased.
    pub fn has_native_pcs(&self, dex: &DexFile<'_>) -> bool {
        let own = dex.markers();
        let by_compiler = if own.is_empty() {
            let level = dex.version_min_sdk().max(self.stated_min_sdk.unwrap_or(0));
            let mut classes = dex.ids().classes.iter();
            let is_ruled_out =
                !self.markers.is_empty() && classes.any(|class| names_source_file(dex, class));
            (level >= NATIVE_PC_MIN_SDK && !is_ruled_out)
                || self.markers.iter().any(Marker::uses_native_pcs)
        } else {
            own.iter().any(Marker::uses_native_pcs)
        };
        by_compiler || LinesMarker::of(dex).is_some_and(|marker| marker.native_pcs)
    }

    /// Adds a DEX file or a class file of the classpath.
    pub fn add_library(&mut self, entry: &str, bytes: &[u8]) -> Result<(), Error> {
        if is_class_file(bytes) || entry.ends_with(".class") {
            return define_class_file(bytes, &mut self.classes)
                .map_err(|error| Error::from(error).in_entry(entry));
        }
        for dex in parse(entry, bytes)?.files() {
            self.classes.add_dex(dex, Origin::Library, false);
        }
        Ok(())
    }

    /// The number of the split or feature module that holds an entry, or `None` for the base.
    fn split_of(&mut self, entry: &str) -> Option<u32> {
        if self.is_in_base(entry) {
            return None;
        }
        let place = place_of(entry);
        let number = self.splits.iter().position(|known| known == place);
        Some(number.unwrap_or_else(|| {
            self.splits.push(place.to_owned());
            self.splits.len() - 1
        }) as u32)
    }

    /// Adds the next DEX file of the app. `entry` is its name in the report, which is "" for a bare file.
    pub fn add(&mut self, entry: &str, container: &Container<'_>) {
        let split = self.split_of(entry);
        let mut is_later_file = !entry.is_empty() && !entry.ends_with("classes.dex");
        if let Some(originals) = &mut self.originals {
            originals.push(container.bytes().to_vec());
        }
        for dex in container.files() {
            // Number 0 is that of the added classes.
            self.files += 1;
            let delivery = Delivery {
                split,
                is_later_file,
            };
            self.classes.set_delivery(self.files, delivery);
            is_later_file = true;
            self.classes
                .add_dex(dex, Origin::App(self.files), self.lists_methods);
            self.markers.extend(dex.markers());
            let level = dex.version_min_sdk();
            self.version_min_sdk = Some(self.version_min_sdk.unwrap_or(level).min(level));
            if let Some(mut sites) = self.sites.take() {
                sites.add(
                    dex,
                    Compiler::of(dex, &self.markers, self.has_native_pcs(dex)),
                );
                self.sites = Some(sites);
            }
            let units = dex.methods().iter().map(|method| u64::from(method.units));
            self.units += units.sum::<u64>();
        }
    }

    /// Whether every device that has the app has this entry.
    pub(crate) fn is_in_base(&self, entry: &str) -> bool {
        let place = place_of(entry);
        ["", BUNDLE_BASE_CODE].contains(&place) || self.base_apk.as_deref() == Some(place)
    }

    pub fn take_originals(&mut self) -> Option<Vec<Vec<u8>>> {
        self.originals.take()
    }

    pub fn classes(&self) -> &ClassTable {
        &self.classes
    }

    /// Those of all files: R8 marks only the first file of an app.
    pub fn markers(&self) -> &[Marker] {
        &self.markers
    }

    /// The number of DEX files so far.
    pub(crate) fn file_count(&self) -> usize {
        self.files as usize
    }

    /// The code units of all methods.
    pub(crate) fn units(&self) -> u64 {
        self.units
    }

    pub fn min_sdk(&self, options: &Options, manifest: Option<u32>) -> MinSdk {
        choose_min_sdk(options, manifest, &self.markers, self.version_min_sdk)
    }
}
