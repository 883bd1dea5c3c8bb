//! Output files that appear whole and together, or not at all.
//!
//! All bytes first go to a temporary file. A commit renames that over a regular file, or copies it into a stream. What
//! a stream has received cannot be taken back.

mod destination;
mod replacement;
mod temporary;

pub use temporary::NewFolders;

use destination::Destination;
use replacement::{Replacement, replace_all};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use temporary::{Temporary, Unfinished};

/// A file that takes its place only when it is committed. Dropping it leaves no trace.
pub struct StagedFile {
    path: PathBuf,
    destination: Destination,
    /// Made at the first write, so that a run which is killed while it computes leaves nothing behind.
    temporary: Option<Temporary>,
}

impl StagedFile {
    /// Fails at once if `path` is a folder, or lies in one that cannot be written. `-` is standard output.
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = StagedFile::unwritten(path)?;
        Temporary::new(&file.destination).map_err(|error| blame(path, &error))?;
        Ok(file)
    }

    fn unwritten(path: &Path) -> io::Result<Self> {
        let destination = Destination::of(path).map_err(|error| blame(path, &error))?;
        Ok(StagedFile {
            path: path.to_owned(),
            destination,
            temporary: None,
        })
    }

    /// A complete file, to which nothing more can be written.
    pub fn with_contents(path: &Path, contents: &[u8]) -> io::Result<Self> {
        let mut file = StagedFile::unwritten(path)?;
        file.write_all(contents)?;
        file.complete()?;
        Ok(file)
    }

    /// Closes the file until it is committed. Nothing more can be written to it.
    pub fn complete(&mut self) -> io::Result<()> {
        self.with_temporary(Temporary::complete)
    }

    /// Whether an output at `path` is appended to what is there, and does not replace it.
    pub fn is_stream(path: &Path) -> bool {
        Destination::of(path).is_ok_and(|found| !matches!(found, Destination::File(..)))
    }

    pub fn is_standard_output(&self) -> bool {
        matches!(self.destination, Destination::StandardOutput)
    }

    pub fn commit(self) -> io::Result<()> {
        StagedFile::commit_all([self])
    }

    /// Puts the files in place, after all of them are fully written. After an error every regular file is as it was.
    pub fn commit_all(files: impl IntoIterator<Item = StagedFile>) -> io::Result<()> {
        let mut files: Vec<_> = files.into_iter().collect();
        let mut targets = hashbrown::HashSet::new();
        for file in &mut files {
            file.complete()?;
            if let Some(target) = file.destination.exclusive_name()
                && !targets.insert(target.to_owned())
            {
                let error = io::Error::other("two outputs have this path");
                return Err(blame(&file.path, &error));
            }
        }
        // Writing to a stream can still fail or block, so the streams go first.
        for file in &mut files {
            file.copy_to_stream()
                .map_err(|error| blame(&file.path, &error))?;
        }
        let replacements: Vec<_> = files.iter().filter_map(StagedFile::replacement).collect();
        // An interrupt waits for this lock, so it cannot leave a new app beside an old mapping.
        let _unfinished = Unfinished::lock();
        replace_all(&replacements)
    }

    fn replacement(&self) -> Option<Replacement<'_>> {
        let Destination::File(target, _) = &self.destination else {
            return None;
        };
        Some(Replacement {
            name: &self.path,
            new: self.temporary.as_ref()?.path()?,
            target,
        })
    }

    /// Removes the temporary files of all threads, and keeps them from making or committing any while `exit` runs.
    /// This is for a process that is about to end without unwinding.
    pub fn abandon_all<T>(exit: impl FnOnce() -> T) -> T {
        let mut unfinished = Unfinished::lock();
        unfinished.remove_all();
        exit()
    }

    fn copy_to_stream(&mut self) -> io::Result<()> {
        let Some(temporary) = &mut self.temporary else {
            return Ok(());
        };
        match self.destination {
            Destination::File(..) => Ok(()),
            Destination::StandardOutput => temporary.copy_to(io::stdout().lock()),
            Destination::StandardError => temporary.copy_to(io::stderr().lock()),
            Destination::Stream => {
                temporary.copy_to(File::options().append(true).open(&self.path)?)
            }
        }
    }

    fn with_temporary<T>(
        &mut self,
        action: impl FnOnce(&mut Temporary) -> io::Result<T>,
    ) -> io::Result<T> {
        let temporary = match self.temporary.take() {
            Some(temporary) => Ok(temporary),
            None => Temporary::new(&self.destination),
        };
        temporary
            .and_then(|temporary| action(self.temporary.insert(temporary)))
            .map_err(|error| blame(&self.path, &error))
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.with_temporary(|temporary| temporary.writer()?.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.with_temporary(|temporary| temporary.writer()?.flush())
    }
}

fn blame(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("cannot write {}: {error}", path.display()),
    )
}
