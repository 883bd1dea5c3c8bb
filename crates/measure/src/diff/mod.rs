//! Compares two builds of an app, for `dexalloc diff`.
//!
//! Each figure is a [`Change`] from the *old* build to the *new*. Entries, packages and methods are paired by name.
//! What one build lacks counts as zero there, and only pairs that differ are listed, the largest change first.
//!
//! R8 gives classes other names in each build, so code is paired by its *original* names, which the mappings give. One
//! mapping serves both builds if R8's names are the same in both, as for an app and dexalloc's output of it. If both
//! are renamed and a mapping is missing, the names in the files are compared, and a *note* says so.
//!
//! The *budget* is by how many bytes the download may grow. [`Diff`] is also the JSON of the command, and `render`
//! makes the other forms.

mod render;

pub use crate::build::Build;
pub use crate::sheet::Form;

use crate::sizes::{CodeSizes, EntrySize, Kind, KindSize, PackageSize};
use crate::stats::IdCounts;
use dexalloc_dex::DexFile;
use dexalloc_input::Error;
use dexalloc_package::mapping::map_id::have_same_names;
use dexalloc_package::mapping::{Mapping, OriginalNames};
use dexalloc_report::Change;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// Serialised, it is the JSON of `dexalloc diff`.
#[derive(Debug, Serialize)]
pub struct Diff {
    schema: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    device: Option<&'static str>,
    /// The DEX files, and all other entries that reach a device, deflated.
    download: Change,
    #[serde(skip_serializing_if = "Option::is_none")]
    budget: Option<Budget>,
    /// The DEX files of that under zlib at level 6, however they are packed.
    dex_download: Change,
    /// From here on, the figures of code take in the modules that come on demand.
    dex_bytes: Change,
    file_bytes: Change,
    classes: Change,
    /// Those that have code.
    methods: Change,
    ids: IdChanges,
    by_kind: Vec<KindSize<Change>>,
    /// These three have what has changed in size, the largest change first. What a build lacks has zero there.
    by_entry: Vec<EntrySize<Change>>,
    by_package: Vec<PackageSize<Change>>,
    by_method: Vec<MethodChange>,
    notes: Vec<&'static str>,
    /// All of the new build, changed or not.
    #[serde(skip)]
    new: (Vec<EntrySize>, Vec<PackageSize>),
}

#[derive(Debug, Serialize)]
struct Budget {
    bytes: i64,
    /// Zero if the budget holds.
    exceeded_by: u64,
    /// If it does not, the entries that have grown, the largest growth first.
    causes: Vec<String>,
}

/// Summed over the DEX files.
#[derive(Debug, Serialize)]
struct IdChanges {
    strings: Change,
    types: Change,
    prototypes: Change,
    fields: Change,
    methods: Change,
}

#[derive(Debug, Serialize)]
struct MethodChange {
    name: String,
    code_bytes: Change,
    methods: Change,
}

fn growth(change: Change) -> i64 {
    change.after as i64 - change.before as i64
}

impl Diff {
    /// `budget` is by how many bytes the download may grow.
    pub fn between(old: &Build, mut new: Build, budget: Option<i64>) -> Result<Diff, Error> {
        new.correct_packaging_against(old);
        let new = &new;
        let (old_mapping, new_mapping) = rayon::join(|| old.mapping(), || new.mapping());
        let (old_mapping, new_mapping) = (old_mapping?, new_mapping?);
        let ([old_mapping, new_mapping], note) =
            choose_mappings([old, new], [old_mapping.as_ref(), new_mapping.as_ref()]);
        let measure = |build: &Build, mapping: Option<&Mapping<'_>>| {
            build.code_sizes(&mapping.map(OriginalNames::of).unwrap_or_default())
        };
        let (old_code, new_code) =
            rayon::join(|| measure(old, old_mapping), || measure(new, new_mapping));
        let (old_code, new_code) = (old_code?, new_code?);

        let change = |figure: &dyn Fn(&Build) -> u64| Change::new(figure(old), figure(new));
        let of_dex = |figure: &dyn Fn(&DexFile<'_>) -> u64| {
            change(&|build| {
                let files = build.code.iter().flat_map(|it| it.dex.container().files());
                files.map(figure).sum()
            })
        };
        let ids = |table: fn(IdCounts) -> u64| of_dex(&|dex| table(IdCounts::of(dex)));
        let of_kind = |kind| KindSize {
            kind,
            download: change(&|build| build.size_of(kind).download),
            bytes: change(&|build| build.size_of(kind).bytes),
        };
        let kinds: BTreeSet<Kind> = old.kinds().chain(new.kinds()).collect();
        let (download, by_entry) = (change(&Build::download), changed_entries(old, new));
        Ok(Diff {
            schema: 1,
            device: new.device.or(old.device),
            download,
            budget: budget.map(|bytes| Budget::check(bytes, growth(download), &by_entry)),
            dex_download: change(&|build| {
                build.code.iter().map(|it| it.deflated.len() as u64).sum()
            }),
            dex_bytes: change(&|build| {
                build
                    .code
                    .iter()
                    .map(|it| it.dex.container().bytes().len() as u64)
                    .sum()
            }),
            file_bytes: change(&|build| build.file_bytes),
            classes: of_dex(&|dex| dex.class_count() as u64),
            methods: of_dex(&|dex| dex.methods().len() as u64),
            ids: IdChanges {
                strings: ids(|ids| ids.strings),
                types: ids(|ids| ids.types),
                prototypes: ids(|ids| ids.prototypes),
                fields: ids(|ids| ids.fields),
                methods: ids(|ids| ids.methods),
            },
            by_kind: kinds.into_iter().map(of_kind).collect(),
            by_entry,
            by_package: changed_packages(&old_code, &new_code),
            by_method: changed_methods(&old_code, &new_code),
            notes: note.into_iter().collect(),
            new: (
                new.entries.clone(),
                new_code.packages.into_values().collect(),
            ),
        })
    }
}

impl Budget {
    fn check(bytes: i64, grown: i64, entries: &[EntrySize<Change>]) -> Budget {
        let mut budget = Budget {
            bytes,
            exceeded_by: 0,
            causes: Vec::new(),
        };
        if grown > bytes {
            let larger = entries.iter().filter(|entry| growth(entry.download) > 0);
            budget.exceeded_by = grown.abs_diff(bytes);
            budget.causes = larger.map(|entry| entry.name.clone()).collect();
            // The packaging follows the entries, so it is a cause only if none of them has grown.
            if budget.causes.len() > 1 {
                budget.causes.retain(|name| name != crate::build::PACKAGING);
            }
        }
        budget
    }
}

type Mappings<'a> = [Option<&'a Mapping<'a>>; 2];

/// The mappings under which equal code has equal names in both builds, and a note if there are none such.
fn choose_mappings<'a>(
    [old, new]: [&Build; 2],
    own: Mappings<'a>,
) -> (Mappings<'a>, Option<&'static str>) {
    let chosen = match own {
        // A rewritten mapping has the names of R8's, but may have lost the only lines that tell one of them.
        [Some(first), Some(second)]
            if (first.id().zip(second.id())).is_some_and(|(a, b)| have_same_names(a, b)) =>
        {
            [Some(first); 2]
        }
        [Some(only), None] if new.may_use(only) => [Some(only); 2],
        [None, Some(only)] if old.may_use(only) => [Some(only); 2],
        own => own,
    };
    let lacks_names = |build: &Build, mapping: Option<_>| build.is_renamed() && mapping.is_none();
    let note = match [lacks_names(old, chosen[0]), lacks_names(new, chosen[1])] {
        [false, false] => return (chosen, None),
        [true, true] if old.has_names_of(new) => crate::NO_MAPPING,
        [true, true] => {
            "R8 has named the builds differently, so a change in the code may be only a new name. \
             Give --mapping and --old-mapping."
        }
        [true, false] => {
            "OLD has no mapping that fits, so a change in the code may be only a new name from R8. Give --old-mapping."
        }
        [false, true] => {
            "NEW has no mapping that fits, so a change in the code may be only a new name from R8. Give --mapping."
        }
    };
    // R8's names in two builds have more in common than either has with the original ones.
    let are_both_renamed = old.is_renamed() && new.is_renamed();
    (
        if are_both_renamed { [None; 2] } else { chosen },
        Some(note),
    )
}

/// Each key whose `figures` differ, with their changes. The largest change in the first figure comes first.
fn changed<K: Ord, T, const N: usize>(
    [old, new]: [&BTreeMap<K, T>; 2],
    figures: impl Fn(&T) -> [u64; N],
) -> impl Iterator<Item = (&K, [Change; N])> {
    let keys: BTreeSet<&K> = old.keys().chain(new.keys()).collect();
    let mut changed = Vec::new();
    for key in keys {
        let [before, after] = [old, new].map(|side| side.get(key).map_or([0; N], &figures));
        if before != after {
            let changes: [Change; N] = std::array::from_fn(|at| Change::new(before[at], after[at]));
            changed.push((key, changes));
        }
    }
    changed.sort_by_key(|(_, changes)| Reverse(growth(changes[0]).abs()));
    changed.into_iter()
}

fn changed_entries(old: &Build, new: &Build) -> Vec<EntrySize<Change>> {
    let [old, new] = [old, new].map(|build| {
        let entries = build.entries.iter();
        entries.map(|it| ((&it.name, it.kind), it)).collect()
    });
    changed([&old, &new], |entry: &&EntrySize| {
        [entry.download, entry.bytes]
    })
    .map(|(&(name, kind), [download, bytes])| EntrySize {
        name: String::clone(name),
        kind,
        download,
        bytes,
    })
    .collect()
}

fn changed_packages(old: &CodeSizes, new: &CodeSizes) -> Vec<PackageSize<Change>> {
    changed([&old.packages, &new.packages], |it| {
        [it.download, it.code_bytes, it.methods]
    })
    .map(|(name, [download, code_bytes, methods])| PackageSize {
        name: name.clone(),
        download,
        code_bytes,
        methods,
    })
    .collect()
}

fn changed_methods(old: &CodeSizes, new: &CodeSizes) -> Vec<MethodChange> {
    changed([&old.methods, &new.methods], |it| {
        [it.code_bytes, it.methods]
    })
    .map(|(name, [code_bytes, methods])| MethodChange {
        name: name.clone(),
        code_bytes,
        methods,
    })
    .collect()
}
