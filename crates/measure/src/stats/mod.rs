//! Where the bytes of an app are, and what its choice of registers costs.
//!
//! The figures are of two kinds, which do not add up to each other:
//!
//! - The *download* is what one device gets at a first install, deflated. It is divided three ways: by kind of file, by
//!   entry, and for the DEX files by package. `sizes` has those parts.
//! - The figures of *code* are plain counts over all DEX files, also those of modules that come on demand. They are
//!   summed from methods to files to the app.
//!
//! The *tax* of a method is the code units that it spends on moves, and on instructions that would have a shorter form
//! in other registers. The types here are also the JSON of `dexalloc stats`, and `render` makes the other forms.

mod render;

pub use crate::sizes::{EntrySize, Kind, KindSize, PackageSize};

use crate::build::Build;
use dexalloc_dex::{Body, Container, DexFile};
use dexalloc_input::{App, Error, NamedFile};
use dexalloc_package::mapping::OriginalNames;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeSet;

const WORST_METHODS: usize = 20;

/// The result of [`stats`]. Names in it are as the app has them; see `printable`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// The version of this layout: 1. Later releases may add fields to it.
    pub schema: u32,
    /// For a bundle or a set of split APKs, the device whose first install the download is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<&'static str>,
    /// The DEX files, and all other entries that reach a device, deflated.
    pub download: u64,
    /// The size of all DEX files, uncompressed. Like the figures of code below, it takes in the modules that come on
    /// demand, but only one variant of a set.
    pub dex_bytes: u64,
    /// The code of all DEX files.
    #[serde(flatten)]
    pub code: CodeStats,
    /// The kinds of section in all DEX files, the largest first.
    pub sections: Vec<SectionStats>,
    /// In the order of the input.
    pub dex_files: Vec<DexStats>,
    /// The twenty methods with the highest tax, of those that have any.
    pub worst_methods: Vec<MethodStats>,
    /// These add up to [`Stats::download`].
    pub by_kind: Vec<KindSize>,
    /// The largest first. They add up to [`Stats::download`].
    pub by_entry: Vec<EntrySize>,
    /// Under their original names, the largest first. They add up to the share of [`Kind::Dex`].
    pub by_package: Vec<PackageSize>,
    /// What a reader should know about the names.
    pub notes: Vec<String>,
}

/// Counts over some methods. A method that cannot be decoded counts only in `methods` and `units`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize)]
#[non_exhaustive]
pub struct CodeStats {
    /// The methods that have code.
    pub methods: u64,
    /// Their 16-bit code units.
    pub units: u64,
    /// The sum of their frame sizes.
    pub registers: u64,
    /// Their move instructions.
    pub moves: u64,
    /// The code units that the choice of registers costs: the sum of the next three.
    pub tax: u64,
    /// The code units of moves.
    pub move_tax: u64,
    /// One unit for each arithmetic instruction that is not in its `/2addr` form.
    pub three_address_tax: u64,
    /// One unit for each `const/16` whose value would fit `const/4`.
    pub constant_tax: u64,
}

/// The bytes in one kind of section.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SectionStats {
    /// Such as `code` or `string data`; `padding` for what lies between sections.
    pub name: &'static str,
    /// Its size.
    pub bytes: u64,
}

/// One DEX file, or one container of version 041.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct DexStats {
    /// The entry of the archive; empty for a bare DEX file.
    pub name: String,
    /// Such as 35.
    pub version: u32,
    /// Its size, uncompressed.
    pub bytes: u64,
    /// The classes that it defines.
    pub classes: u64,
    /// The entries of its id tables. For a container, those of its fullest file.
    pub ids: IdCounts,
    /// Its code.
    #[serde(flatten)]
    pub code: CodeStats,
}

/// The entries of the id tables of a DEX file. An instruction can name only the first 65,536 of each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize)]
#[non_exhaustive]
pub struct IdCounts {
    /// Past the limit, a string is loaded by a longer instruction.
    pub strings: u64,
    /// Classes, arrays and primitive types.
    pub types: u64,
    /// The signatures of methods.
    pub prototypes: u64,
    /// Fields that are defined or used.
    pub fields: u64,
    /// Methods that are defined or used.
    pub methods: u64,
}

impl IdCounts {
    pub(crate) fn of(dex: &DexFile<'_>) -> IdCounts {
        let ids = dex.ids();
        IdCounts {
            strings: ids.strings.len() as u64,
            types: ids.type_descriptors.len() as u64,
            prototypes: ids.protos.len() as u64,
            fields: ids.fields().len() as u64,
            methods: ids.methods().len() as u64,
        }
    }

    fn max(self, other: IdCounts) -> IdCounts {
        IdCounts {
            strings: self.strings.max(other.strings),
            types: self.types.max(other.types),
            prototypes: self.prototypes.max(other.prototypes),
            fields: self.fields.max(other.fields),
            methods: self.methods.max(other.methods),
        }
    }
}

/// One method.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct MethodStats {
    /// As in [`DexStats::name`].
    pub dex: String,
    /// Such as `Lcom/example/Foo;->run(I)V`.
    pub method: String,
    /// If there is a mapping, its name in the source, such as `com.example.Foo.run(int)`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original: Option<String>,
    /// Its code.
    #[serde(flatten)]
    pub code: CodeStats,
}

impl CodeStats {
    fn add(&mut self, other: Self) {
        self.methods += other.methods;
        self.units += other.units;
        self.registers += other.registers;
        self.moves += other.moves;
        self.tax += other.tax;
        self.move_tax += other.move_tax;
        self.three_address_tax += other.three_address_tax;
        self.constant_tax += other.constant_tax;
    }

    fn count(&mut self, body: &Body) {
        self.registers = body.registers.into();
        let tax = body.tax();
        (self.moves, self.move_tax) = (tax.moves.into(), tax.move_units.into());
        self.three_address_tax = tax.three_address.into();
        self.constant_tax = tax.constants.into();
        self.tax = self.move_tax + self.three_address_tax + self.constant_tax;
    }
}

impl Stats {
    fn of(build: &Build) -> Result<Stats, Error> {
        let names = build.mapping()?.as_ref().map(OriginalNames::of);
        let sizes = build.code_sizes(names.as_ref().unwrap_or(&OriginalNames::default()))?;
        let kinds: BTreeSet<Kind> = build.kinds().collect();
        let mut stats = Stats {
            schema: 1,
            device: build.device,
            download: build.download(),
            dex_bytes: 0,
            code: CodeStats::default(),
            sections: Vec::new(),
            dex_files: Vec::new(),
            worst_methods: Vec::new(),
            by_kind: kinds.into_iter().map(|kind| build.size_of(kind)).collect(),
            by_entry: build.entries.clone(),
            by_package: sizes.packages.into_values().collect(),
            notes: Vec::new(),
        };
        for code in &build.code {
            let added = stats.add(&code.entry, code.dex.container());
            added.map_err(|error| error.in_entry(&code.entry))?;
        }
        for worst in &mut stats.worst_methods {
            worst.original = names.as_ref().map(|names| names.method(&worst.method).name);
        }
        if build.is_renamed() && names.is_none() {
            stats.notes.push(crate::NO_MAPPING.to_owned());
        }
        stats.sections.sort_by_key(|section| Reverse(section.bytes));
        stats.by_entry.sort_by_key(|entry| Reverse(entry.download));
        stats.by_package.sort_by_key(|it| Reverse(it.download));
        Ok(stats)
    }

    fn add(&mut self, entry: &str, container: &Container<'_>) -> Result<(), Error> {
        for (name, bytes) in container.section_sizes()? {
            match self
                .sections
                .iter_mut()
                .find(|section| section.name == name)
            {
                Some(section) => section.bytes += bytes as u64,
                None => self.sections.push(SectionStats {
                    name,
                    bytes: bytes as u64,
                }),
            }
        }
        let bytes = container.bytes().len() as u64;
        let mut file = DexStats {
            name: entry.to_owned(),
            version: 0,
            bytes,
            classes: 0,
            ids: IdCounts::default(),
            code: CodeStats::default(),
        };
        let mut body = Body::default();
        for dex in container.files() {
            file.ids = file.ids.max(IdCounts::of(dex));
            file.version = dex.version();
            file.classes += dex.class_count() as u64;
            for item in dex.methods() {
                let mut code = CodeStats {
                    methods: 1,
                    units: item.units.into(),
                    ..CodeStats::default()
                };
                if body.decode(dex.code(item)).is_ok() {
                    code.count(&body);
                }
                file.code.add(code);
                let rank = self
                    .worst_methods
                    .partition_point(|other| other.code.tax >= code.tax);
                if rank < WORST_METHODS && code.tax > 0 {
                    let method = dex.method_signature(item.index);
                    self.worst_methods.insert(
                        rank,
                        MethodStats {
                            dex: entry.to_owned(),
                            method,
                            original: None,
                            code,
                        },
                    );
                    self.worst_methods.truncate(WORST_METHODS);
                }
            }
        }
        self.dex_bytes += bytes;
        self.code.add(file.code);
        self.dex_files.push(file);
        Ok(())
    }
}

/// Measures a DEX file, or an APK, JAR, bundle or set of split APKs. A bundle's own mapping gives the original names.
pub fn stats(input: &[u8]) -> Result<Stats, Error> {
    stats_app(&App::from_bytes(input)?, None)
}

/// Like [`stats`], for an app in any form. `mapping` is R8's mapping file, and must be that of this build.
pub fn stats_app(app: &App<'_>, mapping: Option<NamedFile>) -> Result<Stats, Error> {
    Stats::of(&Build::of(app, mapping)?)
}
