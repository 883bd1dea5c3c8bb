//! Holds the manifests to the table of crates.

use crate::{Graph, entries, reached, read, repository};

/// The folder of each crate of this project that a manifest depends on outside its tests.
fn dependencies(manifest: &str) -> impl Iterator<Item = String> {
    let section = manifest
        .split("\n[")
        .find(|section| section.starts_with("dependencies]"));
    let names = section
        .unwrap_or("")
        .lines()
        .filter_map(|line| line.split(['.', ' ']).next());
    names
        .filter(|name| name.starts_with("dexalloc"))
        .map(|name| name.trim_start_matches("dexalloc-").to_owned())
}

fn crate_graph() -> Graph {
    let crates = entries(&repository().join("crates")).into_iter();
    crates
        .map(|(name, folder)| {
            (
                name,
                dependencies(&read(&folder.join("Cargo.toml"))).collect(),
            )
        })
        .collect()
}

/// Each row of the table: the crate, and the names that the column "Must not know" has in backticks.
fn table() -> Vec<(String, Vec<String>)> {
    let page = read(&repository().join("docs/architecture.md"));
    let quoted = |cell: &str| -> Vec<String> {
        cell.split('`')
            .skip(1)
            .step_by(2)
            .map(str::to_owned)
            .collect()
    };
    let from_header = page
        .lines()
        .skip_while(|line| !line.starts_with("| Crate |"));
    let rows = from_header.skip(2).take_while(|line| line.starts_with('|'));
    rows.map(|row| {
        let cells: Vec<&str> = row.split('|').collect();
        (quoted(cells[1]).remove(0), quoted(cells[3]))
    })
    .collect()
}

#[test]
fn each_crate_has_a_row_and_depends_only_on_those_above() {
    let (graph, table) = (crate_graph(), table());
    let order: Vec<&String> = table.iter().map(|(name, _)| name).collect();
    let mut sorted = order.clone();
    sorted.sort();
    assert_eq!(
        sorted,
        graph.keys().collect::<Vec<_>>(),
        "the table and crates/ differ"
    );
    for (place, name) in order.iter().enumerate() {
        for dependency in &graph[*name] {
            assert!(
                order[..place].contains(&dependency),
                "`{name}` depends on `{dependency}`, which the table does not have above it"
            );
        }
    }
}

#[test]
fn no_crate_reaches_one_that_it_must_not_know() {
    let graph = crate_graph();
    assert!(reached(&graph, "passes").contains("dex"));
    for (name, forbidden) in table() {
        for other in forbidden {
            assert!(graph.contains_key(&other), "`{other}` is no crate");
            assert!(
                !reached(&graph, &name).contains(other.as_str()),
                "`{name}` must not know `{other}`"
            );
        }
    }
}
