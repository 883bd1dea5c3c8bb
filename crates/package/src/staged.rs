//! Output that appears whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

enum Destination {
    /// A regular file, replaced by renaming. Has the permissions of the file that is there.
    File(PathBuf, Option<Permissions>),
    /// A device or pipe, which must not be replaced.
    Stream,
}

/// A file that takes its place only when it is committed. Dropping it leaves no trace.
pub struct StagedFile {
    path: PathBuf,
    destination: Destination,
    /// Made at the first write, so that a run which is killed while it computes leaves nothing behind.
    temporary: Option<BufWriter<NamedTempFile>>,
}

impl StagedFile {
    /// Fails at once if `path` is a folder, or lies in one that cannot be written.
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = StagedFile::unwritten(path)?;
        file.destination
            .temporary()
            .map_err(|error| blame(path, &error))?;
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

    pub fn with_contents(path: &Path, contents: &[u8]) -> io::Result<Self> {
        let mut file = StagedFile::unwritten(path)?;
        file.write_all(contents)?;
        Ok(file)
    }

    pub fn commit(self) -> io::Result<()> {
        StagedFile::commit_all([self])
    }

    /// Puts the files in place, after all of them are fully written.
    pub fn commit_all(files: impl IntoIterator<Item = StagedFile>) -> io::Result<()> {
        let mut files: Vec<_> = files.into_iter().collect();
        let mut targets = hashbrown::HashSet::new();
        for file in &mut files {
            file.flush()?;
            if let Destination::File(target, _) = &file.destination
                && !targets.insert(target.clone())
            {
                return Err(blame(
                    &file.path,
                    &io::Error::other("two outputs have this path"),
                ));
            }
        }
        // Writing to a stream can still fail, so the streams go first.
        files.sort_by_key(|file| matches!(file.destination, Destination::File(..)));
        for mut file in files {
            file.put_in_place()
                .map_err(|error| blame(&file.path, &error))?;
        }
        Ok(())
    }

    fn put_in_place(&mut self) -> io::Result<()> {
        let mut temporary = self.take_temporary()?.into_inner()?;
        match &self.destination {
            Destination::File(target, _) => drop(temporary.persist(target)?),
            Destination::Stream => {
                temporary.rewind()?;
                io::copy(
                    &mut temporary,
                    &mut File::options().write(true).open(&self.path)?,
                )?;
            }
        }
        Ok(())
    }

    fn take_temporary(&mut self) -> io::Result<BufWriter<NamedTempFile>> {
        match self.temporary.take() {
            Some(temporary) => Ok(temporary),
            None => Ok(BufWriter::with_capacity(
                64 << 10,
                self.destination.temporary()?,
            )),
        }
    }

    fn with_temporary<T>(
        &mut self,
        action: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> io::Result<T> {
        let result = self
            .take_temporary()
            .and_then(|temporary| action(self.temporary.insert(temporary)));
        result.map_err(|error| blame(&self.path, &error))
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.with_temporary(|temporary| temporary.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.with_temporary(|temporary| temporary.flush())
    }
}

impl Destination {
    fn of(path: &Path) -> io::Result<Self> {
        match fs::metadata(path) {
            Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(found) if found.is_file() => Ok(Destination::File(
                path.canonicalize()?,
                Some(found.permissions()),
            )),
            Ok(_) => Ok(Destination::Stream),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                if path.to_string_lossy().ends_with(std::path::is_separator) {
                    return Err(error);
                }
                let path = std::path::absolute(path)?;
                let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
                    return Err(error);
                };
                Ok(Destination::File(folder.canonicalize()?.join(name), None))
            }
            Err(error) => Err(error),
        }
    }

    fn temporary(&self) -> io::Result<NamedTempFile> {
        let Destination::File(target, permissions) = self else {
            return NamedTempFile::new();
        };
        let folder = target.parent().unwrap_or(target);
        // `create_new` gives the permissions of any other new file; those of `tempfile` are private.
        let file = tempfile::Builder::new()
            .prefix(".dexalloc-")
            .make_in(folder, |path| File::create_new(path))?;
        if let Some(permissions) = permissions {
            file.as_file().set_permissions(permissions.clone())?;
        }
        Ok(file)
    }
}

fn blame(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("cannot write {}: {error}", path.display()),
    )
}
