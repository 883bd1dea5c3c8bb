//! The shape of the code is as `docs/architecture.md` says.

mod crates;
mod folders;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// For each crate or module, those that it names.
type Graph = BTreeMap<String, BTreeSet<String>>;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The name and path of each entry of a folder, without the extension.
fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let named = |path: PathBuf| (path.file_stem().unwrap().display().to_string(), path);
    let entries = std::fs::read_dir(folder).unwrap();
    entries.map(|entry| named(entry.unwrap().path())).collect()
}

/// All that `start` names, itself or through others.
fn reached<'a>(graph: &'a Graph, start: &str) -> BTreeSet<&'a str> {
    let mut reached = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(name) = pending.pop() {
        for next in graph.get(name).into_iter().flatten() {
            if reached.insert(next.as_str()) {
                pending.push(next);
            }
        }
    }
    reached
}
