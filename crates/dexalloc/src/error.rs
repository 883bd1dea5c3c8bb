//! Why a run fails.

use dexalloc_dex::DexError;
use dexalloc_dex::printable;
use std::fmt;

/// Bad input or bad options. Its text gives the place and the cause, with control characters escaped.
#[derive(Debug, Clone)]
pub struct Error {
    file: Option<String>,
    entry: Option<String>,
    message: String,
}

impl Error {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Error {
            file: None,
            entry: None,
            message: message.to_string(),
        }
    }

    /// Names the entry of an archive, unless one is named already. A bare file has the entry "".
    pub(crate) fn in_entry(mut self, entry: &str) -> Self {
        self.entry = self
            .entry
            .or_else(|| (!entry.is_empty()).then(|| entry.to_owned()));
        self
    }

    pub(crate) fn in_file(mut self, file: &str) -> Self {
        self.file.get_or_insert_with(|| file.to_owned());
        self
    }

    /// The name of the [`NamedFile`](crate::NamedFile) at fault, with which the text starts. `None` stands for the
    /// main input.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for place in self.file.iter().chain(&self.entry) {
            write!(f, "{}: ", printable(place))?;
        }
        f.write_str(&printable(&self.message))
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
impl From<DexError> for Error {
    fn from(error: DexError) -> Self {
        Error::new(error)
    }
}
