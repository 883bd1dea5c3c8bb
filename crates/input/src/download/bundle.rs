//! The entries of a bundle that the reference device gets, once bundletool has split it.

use super::device::{Dimension, FALLBACK, LANGUAGE, SDK, densities_in_split};
use super::{Install, Sent};
use crate::{Error, Part};
use dexalloc_package::bundle::{
    Resource, ResourceValue, SplitDimensions, compiled_table, parse_resources,
};
use dexalloc_package::manifest::Manifest;
use dexalloc_package::zip::{Entry, download_size};
use std::collections::{BTreeMap, HashMap, HashSet};

pub(super) const CONFIG: &str = "BundleConfig.pb";
const MANIFEST: &str = "manifest/AndroidManifest.xml";
const RESOURCES: &str = "resources.pb";
/// bundletool moves these into the assets of the base.
const PROFILES: &str = "BUNDLE-METADATA/com.android.tools.build.profiles/";
const DEFAULT_DPI: u64 = 160;
const ANY_DPI: u64 = 0xfffe;

/// The entries of one module, by their names in it.
type Module<'a> = BTreeMap<String, &'a Entry>;

pub(super) fn add_bundle<'a>(part: &'a Part<'a>, install: &mut Install<'a>) -> Result<(), Error> {
    let dimensions = match part.archive.find(CONFIG) {
        Some(entry) => SplitDimensions::parse(&part.read(entry)?)
            .map_err(|error| error.in_entry(entry.name()))?,
        None => SplitDimensions::default(),
    };
    let code: HashSet<_> = part.dex_entries().into_iter().map(Entry::name).collect();
    for (module, mut entries) in modules(part) {
        let Some(manifest) = entries.get(MANIFEST) else {
            continue;
        };
        let manifest = Manifest::parse(&part.read(manifest)?)
            .map_err(|error| error.in_entry(manifest.name()))?;
        if module != "base" && !manifest.delivery.is_at_install(SDK) {
            continue;
        }
        let (table_size, resource_splits) = keep_own_resources(part, &mut entries, dimensions)?;
        let folder_splits = keep_own_folders(&mut entries, dimensions);
        install.apks += 1 + resource_splits + folder_splits;
        for (name, entry) in entries {
            install.entries.push(Sent {
                part,
                entry,
                split: module.clone(),
                is_code: code.contains(&entry.name()),
                known_size: (name == RESOURCES).then_some(table_size),
                name,
            });
        }
    }
    Ok(())
}

fn modules<'a>(part: &'a Part<'a>) -> BTreeMap<String, Module<'a>> {
    let mut modules: BTreeMap<String, Module<'a>> = BTreeMap::new();
    for entry in part.archive.entries() {
        let path = entry.name();
        let (module, name) = match (path.strip_prefix(PROFILES), path.split_once('/')) {
            _ if path.ends_with('/') => continue,
            (Some(file), _) => ("base", format!("assets/dexopt/{file}")),
            // These only tell bundletool how to split.
            (None, None | Some((_, "assets.pb" | "native.pb" | "apex.pb"))) => continue,
            (None, Some((module, name))) => (module, name.to_owned()),
        };
        modules
            .entry(module.to_owned())
            .or_default()
            .insert(name, entry);
    }
    modules
}

/// Removes the files of other languages and densities. It gives the download size of the resource table that is left,
/// and the number of splits that this takes beside the master.
fn keep_own_resources(
    part: &Part<'_>,
    entries: &mut Module<'_>,
    dimensions: SplitDimensions,
) -> Result<(u64, u64), Error> {
    let Some(table) = entries.get(RESOURCES) else {
        return Ok((0, 0));
    };
    let bytes = part.read(table)?;
    let mut resources = parse_resources(&bytes).map_err(|error| error.in_entry(table.name()))?;
    let all_files = files_of(&resources);
    let (mut has_language_split, mut has_density_split) = (false, false);
    for resource in &mut resources {
        if dimensions.language {
            resource
                .values
                .retain(|value| value.locale.is_empty() || is_in_own_language(value));
            has_language_split |= resource.values.iter().any(is_in_own_language);
        }
        // A launcher may show an icon larger than the screen's density calls for, so every device gets all mipmaps.
        if dimensions.density && resource.kind != b"mipmap" {
            has_density_split |= keep_own_densities(&mut resource.values);
        }
    }
    for file in all_files.difference(&files_of(&resources)) {
        entries.remove(&*String::from_utf8_lossy(file));
    }
    let splits = u64::from(has_language_split) + u64::from(has_density_split);
    Ok((download_size(&compiled_table(&resources)), splits))
}

fn files_of<'a>(resources: &[Resource<'a>]) -> HashSet<&'a [u8]> {
    let values = resources.iter().flat_map(|resource| &resource.values);
    values.filter_map(|value| value.file).collect()
}

fn is_in_own_language(value: &ResourceValue<'_>) -> bool {
    value.locale.split(|&byte| byte == b'-').next() == Some(LANGUAGE.as_bytes())
}

/// Chooses among the values that differ only in density, and tells whether there was a choice.
fn keep_own_densities(values: &mut Vec<ResourceValue<'_>>) -> bool {
    let dpi_of = |value: &ResourceValue<'_>| {
        if value.density == 0 {
            DEFAULT_DPI
        } else {
            value.density
        }
    };
    let mut groups: HashMap<_, Vec<u64>> = HashMap::new();
    for value in &*values {
        groups
            .entry((value.locale, value.other_qualifiers.clone()))
            .or_default()
            .push(dpi_of(value));
    }
    // A value for any density suits a screen better than all others.
    let kept_of = |group: &[u64]| {
        if group.contains(&ANY_DPI) {
            ANY_DPI..=ANY_DPI
        } else {
            densities_in_split(group)
        }
    };
    let kept: HashMap<_, _> = groups
        .iter()
        .map(|(key, group)| (key, kept_of(group)))
        .collect();
    let count = values.len();
    values.retain(|value| {
        kept[&(value.locale, value.other_qualifiers.clone())].contains(&dpi_of(value))
    });
    count > groups.len()
}

/// Removes the libraries and assets that are meant for other devices, and gives the number of splits that the rest take.
///
/// The alternatives of a folder are `lib/x86` and the like for `lib`, and `assets/art#tcf_astc` and the like for
/// `assets/art`, which is itself the one to fall back on.
fn keep_own_folders(entries: &mut Module<'_>, dimensions: SplitDimensions) -> u64 {
    let (mut best, mut splits) = (HashMap::new(), HashSet::new());
    for name in entries.keys() {
        if let Some((folder, alternative, targets)) = targeted_folder(name, dimensions) {
            let ranks: Option<Vec<_>> = targets
                .iter()
                .map(|(dimension, value)| dimension.rank(value))
                .collect();
            // To name no value of a dimension is to fall back in it.
            let Some(mut ranks) = ranks else { continue };
            ranks.resize(2, FALLBACK);
            let candidate = (ranks, alternative.to_owned());
            let rival = best
                .entry(folder.to_owned())
                .or_insert_with(|| candidate.clone());
            *rival = candidate.min(rival.clone());
            splits.extend(targets.first().map(|&(dimension, _)| dimension));
        }
    }
    entries.retain(|name, _| match targeted_folder(name, dimensions) {
        Some((folder, alternative, _)) => best
            .get(folder)
            .is_some_and(|(_, best)| best == alternative),
        None => !name
            .match_indices('/')
            .any(|(end, _)| best.contains_key(&name[..end])),
    });
    splits.len() as u64
}

type Targets<'a> = Vec<(Dimension, &'a str)>;

/// If an entry lies in one alternative of a folder: that folder, the alternative, and what it is for.
fn targeted_folder(name: &str, dimensions: SplitDimensions) -> Option<(&str, &str, Targets<'_>)> {
    if let Some(rest) = name.strip_prefix("lib/") {
        let (abi, _) = rest.split_once('/')?;
        return dimensions
            .abi
            .then(|| ("lib", abi, vec![(Dimension::Abi, abi)]));
    }
    let (folder, rest) = name.split_once('#')?;
    let (alternative, _) = rest.split_once('/')?;
    let target = |mark| match str::split_once(mark, '_')? {
        ("lang", value) if dimensions.language => Some((Dimension::Language, value)),
        ("tcf", value) if dimensions.texture => Some((Dimension::Texture, value)),
        ("tier", value) if dimensions.tier => Some((Dimension::Tier, value)),
        ("countries", value) if dimensions.countries => Some((Dimension::Countries, value)),
        ("group", value) if dimensions.group => Some((Dimension::Group, value)),
        _ => None,
    };
    let targets: Targets<'_> = alternative.split('#').map(target).collect::<Option<_>>()?;
    folder
        .starts_with("assets/")
        .then_some((folder, alternative, targets))
}
