//! Reads the files that the command line names, with errors that name them.

use anyhow::{Context, anyhow};
use dexalloc::NamedFile;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

pub fn open(path: &Path) -> anyhow::Result<File> {
    File::open(path).with_context(|| cannot_read(path))
}

pub fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    fs::read(path).with_context(|| cannot_read(path))
}

pub fn read_named(paths: &[PathBuf]) -> anyhow::Result<Vec<NamedFile>> {
    paths.iter().map(|path| Ok(NamedFile::new(path.display().to_string(), read(path)?))).collect()
}

/// Names the main input in an error that names no other file.
pub fn blame(input: &Path, error: dexalloc::Error) -> anyhow::Error {
    if error.file().is_some() { error.into() } else { anyhow!("{}: {error}", input.display()) }
}
