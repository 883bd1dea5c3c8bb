//! Temporary files, and the list by which an interrupted process finds them.

use super::destination::Destination;
use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

const BUFFER_BYTES: usize = 64 << 10;

/// The temporary files of this process that have a name. Names appear and go only while this is locked.
pub(super) struct Unfinished(Vec<PathBuf>);

impl Unfinished {
    pub(super) fn lock() -> MutexGuard<'static, Unfinished> {
        static UNFINISHED: Mutex<Unfinished> = Mutex::new(Unfinished(Vec::new()));
        UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn remove_all(&mut self) {
        for path in self.0.drain(..) {
            // The process is ending, so there is nobody to tell of a failure.
            let _ = fs::remove_file(path);
        }
    }

    fn forget(&mut self, path: &Path) {
        self.0.retain(|other| other != path);
    }
}

pub(super) struct Temporary {
    file: BufWriter<File>,
    /// The bytes for a stream wait in a file without a name, which the system removes by itself.
    path: Option<PathBuf>,
}

impl Temporary {
    pub(super) fn new(destination: &Destination) -> io::Result<Self> {
        let Destination::File(target, permissions) = destination else {
            return Ok(Temporary::of(tempfile::tempfile()?, None));
        };
        let temporary = Temporary::in_folder(target.parent().unwrap_or(target))?;
        if let Some(permissions) = permissions {
            let file = temporary.file.get_ref();
            file.set_permissions(permissions.clone())?;
        }
        Ok(temporary)
    }

    fn in_folder(folder: &Path) -> io::Result<Self> {
        let mut unfinished = Unfinished::lock();
        // `create_new` gives the permissions of any other new file; those of `tempfile` are private.
        let (file, path) = tempfile::Builder::new()
            .prefix(".dexalloc-")
            .make_in(folder, |path| File::create_new(path))?
            .keep()?;
        unfinished.0.push(path.clone());
        Ok(Temporary::of(file, Some(path)))
    }

    fn of(file: File, path: Option<PathBuf>) -> Self {
        Temporary {
            file: BufWriter::with_capacity(BUFFER_BYTES, file),
            path,
        }
    }

    pub(super) fn writer(&mut self) -> &mut dyn Write {
        &mut self.file
    }

    pub(super) fn copy_to(&mut self, mut stream: impl Write) -> io::Result<()> {
        self.file.rewind()?;
        io::copy(self.file.get_mut(), &mut stream)?;
        stream.flush()
    }

    pub(super) fn rename(&mut self, target: &Path, unfinished: &mut Unfinished) -> io::Result<()> {
        if let Some(path) = &self.path {
            fs::rename(path, target)?;
            unfinished.forget(path);
        }
        self.path = None;
        Ok(())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Some(path) = &self.path {
            let mut unfinished = Unfinished::lock();
            // The error that made the caller drop the file matters more than a failure here.
            let _ = fs::remove_file(path);
            unfinished.forget(path);
        }
    }
}
