//! No import circle joins two folders of a crate.
//!
//! Within each folder, the *siblings* are its files and subfolders. One sibling imports another if any of its code names
//! it by a `crate::` or `super::` path, directly or through a name that the folder's root file imports. Files may import
//! each other in a circle, but a subfolder may not be part of one. The root file (`lib.rs`, `main.rs` or `mod.rs`)
//! declares the siblings and may hold what they share, so it is not a sibling itself.

use crate::{Graph, entries, reached, read, repository};
use std::collections::BTreeMap;
use std::path::Path;

const ROOT_FILES: [&str; 3] = ["lib", "main", "mod"];

/// Every path of a source text, with each `{..}` list multiplied out. Comments and unit tests are left out.
fn paths(source: &str) -> Vec<Vec<String>> {
    let product = source.split("#[cfg(test)]\nmod tests").next().unwrap();
    let lines = product
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    let code = lines.collect::<Vec<_>>().join("\n");
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let mut found = Vec::new();
    let mut path: Vec<String> = Vec::new();
    // The path before each open list.
    let mut prefixes: Vec<Vec<String>> = Vec::new();
    for token in code.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b)) {
        match token {
            b":" => {}
            _ if is_word(&token[0]) => path.push(String::from_utf8_lossy(token).into_owned()),
            b"{" => prefixes.push(path.clone()),
            _ => {
                if token == b"}" {
                    prefixes.pop();
                }
                let prefix = prefixes.last().cloned().unwrap_or_default();
                found.push(std::mem::replace(&mut path, prefix));
            }
        }
    }
    found
}

/// The paths that the file or folder of the module `own` names within its crate, each from the crate's root.
fn imports(place: &Path, own: &[String]) -> Vec<Vec<String>> {
    if place.is_dir() {
        let of_entry = |(name, path): (String, _)| {
            let name = (!ROOT_FILES.contains(&name.as_str())).then_some(name);
            imports(Path::new(&path), &[own, name.as_slice()].concat())
        };
        return entries(place).into_iter().flat_map(of_entry).collect();
    }
    if place.extension().is_none_or(|extension| extension != "rs") {
        return Vec::new();
    }
    let from_root = |path: Vec<String>| {
        let levels_up = path.iter().take_while(|word| *word == "super").count();
        match path.first()?.as_str() {
            "crate" => Some(path[1..].to_vec()),
            "super" => Some(
                [
                    &own[..own.len().checked_sub(levels_up)?],
                    &path[levels_up..],
                ]
                .concat(),
            ),
            _ => None,
        }
    };
    paths(&read(place))
        .into_iter()
        .filter_map(from_root)
        .collect()
}

/// Describes each circle through a subfolder, in the folder of the module `own` and below.
fn circles(folder: &Path, own: &[String]) -> Vec<String> {
    let (roots, siblings): (Vec<_>, Vec<_>) = entries(folder)
        .into_iter()
        .partition(|(name, _)| ROOT_FILES.contains(&name.as_str()));
    let mut homes: BTreeMap<String, String> = BTreeMap::new();
    for path in roots.iter().flat_map(|(_, root)| paths(&read(root))) {
        if let [home, .., name] = &path[..]
            && siblings.iter().any(|(sibling, _)| sibling == home)
        {
            homes.insert(name.clone(), home.clone());
        }
    }
    homes.extend(
        siblings
            .iter()
            .map(|(name, _)| (name.clone(), name.clone())),
    );

    let module_of = |name: &String| [own, std::slice::from_ref(name)].concat();
    let mut graph = Graph::new();
    for (name, place) in &siblings {
        let imports = imports(place, &module_of(name));
        let named = imports
            .iter()
            .filter_map(|path| homes.get(path.strip_prefix(own)?.first()?));
        graph
            .entry(name.clone())
            .or_default()
            .extend(named.filter(|&other| other != name).cloned());
    }

    let mut found = Vec::new();
    for (name, place) in siblings.iter().filter(|(_, place)| place.is_dir()) {
        let leads_back = |other: &&String| reached(&graph, other).contains(name.as_str());
        let others: Vec<&String> = graph[name].iter().filter(leads_back).collect();
        if !others.is_empty() {
            found.push(format!(
                "{} is in a circle with {others:?}",
                place.display()
            ));
        }
        found.extend(circles(place, &module_of(name)));
    }
    found
}

#[test]
fn no_import_circle_joins_two_folders() {
    let crates = ["crates", "tools"]
        .into_iter()
        .flat_map(|group| entries(&repository().join(group)));
    let sources = crates
        .filter(|(_, folder)| folder.join("Cargo.toml").exists())
        .map(|(_, folder)| folder.join("src"))
        .filter(|sources| sources.is_dir());
    let found: Vec<String> = sources.flat_map(|sources| circles(&sources, &[])).collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn a_circle_is_found_through_lists_and_names_of_the_root() {
    let circles_with = |report: &str| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("rewrite")).unwrap();
        for (name, text) in [
            ("lib.rs", "pub use report::{Line, Report};"),
            ("rewrite/mod.rs", "mod size;"),
            ("rewrite/size.rs", "use crate::{\n    Report,\n};"),
            ("report.rs", report),
        ] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        circles(folder.path(), &[]).len()
    };
    assert_eq!(circles_with("fn f() { super::rewrite::size::g(); }"), 1);
    assert_eq!(
        circles_with("/// Filled by [`crate::rewrite`].\nstruct Report;"),
        0
    );
}
