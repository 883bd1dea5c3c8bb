//! Where files and programs are, and what happens to a test when one is missing.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};

/// A path in this repository.
pub fn repository(path: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("the crate is in tools/");
    root.join(path)
}

/// A path under `testdata/`.
pub fn testdata(path: &str) -> PathBuf {
    repository("testdata").join(path)
}

/// Says that the running test is skipped, or fails it in CI.
pub fn skip(reason: &str) {
    assert!(
        !env::var("CI").is_ok_and(|ci| ci == "true"),
        "no test may be skipped in CI: {reason}"
    );
    let thread = std::thread::current();
    let line = format!("SKIPPED {}: {reason}\n", thread.name().unwrap_or("a test"));
    // The test harness hides what `eprintln!` prints in a test that passes.
    std::io::stderr()
        .write_all(line.as_bytes())
        .expect("a writable stderr");
}

pub(crate) fn existing(path: PathBuf, remedy: &str) -> Option<PathBuf> {
    if !path.exists() {
        skip(&format!("{} is missing; {remedy}", path.display()));
        return None;
    }
    Some(path)
}

/// The folder that `variable` names, or else `~/.cache/<name>`.
pub(crate) fn cache(variable: &str, name: &str) -> PathBuf {
    env::var_os(variable).map_or_else(
        || {
            env::home_dir()
                .unwrap_or_default()
                .join(".cache")
                .join(name)
        },
        PathBuf::from,
    )
}

/// A program on the `PATH`.
pub fn tool(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&folders)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    if found.is_none() {
        skip(&format!(
            "{name} is not installed; scripts/test installs it on Debian 12"
        ));
    }
    found
}

/// The folder of ART's own run-tests, each with its expected output.
pub fn art_suite() -> Option<PathBuf> {
    existing(
        cache("ART_SUITE_HOME", "art-suite").join("programs"),
        "tools/art-oracle/setup-suite builds it",
    )
}

/// A file of the corpus, by its name in `testdata/corpus.tsv`.
pub fn corpus(name: &str) -> Option<PathBuf> {
    existing(
        cache("DEXALLOC_CORPUS", "dexalloc-corpus").join(name),
        "scripts/gather-corpus collects the corpus",
    )
}

/// Whether tests are to take the large programs of the corpus too, as under `scripts/check-large-apps`.
pub fn is_thorough() -> bool {
    env::var_os("DEXALLOC_THOROUGH").is_some()
}

/// These files of the corpus, or in a thorough run all that hold code.
pub fn corpus_programs(few: &[&str]) -> Vec<PathBuf> {
    let table = std::fs::read_to_string(testdata("corpus.tsv")).expect("the table of the corpus");
    let names = table.lines().filter_map(|row| row.split('\t').next());
    let has_code = |name: &str| name.ends_with(".apk") || name.ends_with(".dex");
    names
        .filter(|name| {
            if is_thorough() {
                has_code(name)
            } else {
                few.contains(name)
            }
        })
        .filter_map(corpus)
        .collect()
}
