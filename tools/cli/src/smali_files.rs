//! Finds the smali files that the command line names.

use anyhow::ensure;
use dexalloc_smali::MAX_TEXT_BYTES;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Gathers files in a fixed order, each once, however links and arguments lead to it.
#[derive(Default)]
pub struct Search {
    pub files: Vec<PathBuf>,
    pub errors: Vec<anyhow::Error>,
    seen: HashSet<PathBuf>,
}

impl Search {
    pub fn add(&mut self, root: &Path) {
        let mut pending = vec![root.to_owned()];
        let mut has_files = false;
        while let Some(path) = pending.pop() {
            match self.visit(&path, &mut pending) {
                Ok(is_file) => has_files |= is_file,
                Err(error) => {
                    has_files = true;
                    self.errors.push(error.context(path.display().to_string()));
                }
            }
        }
        if !has_files {
            self.errors
                .push(anyhow::anyhow!("{} holds no .smali file", root.display()));
        }
    }

    /// Tells whether `path` is a file. Links to folders are not followed inside a folder, as they may form a cycle.
    fn visit(&mut self, path: &Path, pending: &mut Vec<PathBuf>) -> anyhow::Result<bool> {
        let found = fs::metadata(path)?;
        if !found.is_dir() {
            ensure!(found.is_file(), "it is neither a file nor a folder");
            ensure!(
                found.len() <= MAX_TEXT_BYTES as u64,
                "it is larger than the limit of {} MiB",
                MAX_TEXT_BYTES >> 20
            );
            self.files.extend(
                self.seen
                    .insert(path.canonicalize()?)
                    .then(|| path.to_owned()),
            );
            return Ok(true);
        }
        let start = pending.len();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            let path = entry.path();
            let is_smali = path
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("smali"));
            if entry.file_type()?.is_dir() || is_smali && !path.is_dir() {
                pending.push(path);
            }
        }
        pending[start..].sort_unstable_by(|a, b| b.cmp(a));
        Ok(false)
    }
}
