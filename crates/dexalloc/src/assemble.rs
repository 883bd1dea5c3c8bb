//! Assembles smali to DEX files, as `dexalloc assemble` does.
//!
//! A method that fits as it is written stays so, except that a `goto` that falls short, and a constant or a string index
//! that is too large, get a longer form. A class that is defined twice is an error. A member that is defined twice gets
//! a warning, and the first counts. Values nest at most 1,023 deep. Below API 21 there is no second DEX file.
//!
//! ```
//! let text = ".class LA; .super Ljava/lang/Object;
//!     .method static twice(J)J
//!         .locals 0
//!         add-long $sum, p0, p0
//!         return-wide $sum
//!     .end method";
//! let files = [dexalloc::NamedFile::new("A.smali", text.into())];
//! let assembly = dexalloc::assemble(&files, &Default::default())?;
//! assert!(assembly.dex_files[0].starts_with(b"dex\n035"));
//! # Ok::<(), dexalloc::assemble::Failure>(())
//! ```

use crate::{Error, NamedFile, printable};
use std::fmt;

/// How to run [`assemble`]. Start from the default, and set what differs.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The oldest API level to run on. It sets the DEX version, which is otherwise the lowest that holds the classes.
    pub min_sdk: Option<u32>,
    /// Whether what a device would refuse is an error, and not a warning.
    pub strict: bool,
}

/// What the files have become.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Assembly {
    /// One file, or more if a table of ids was full.
    pub dex_files: Vec<Vec<u8>>,
    /// How many classes they hold.
    pub classes: usize,
    /// How many methods did not fit as they were written, and got their registers from the allocator.
    pub allocated_methods: usize,
    /// What the DEX files hold as it was written, though a device would refuse it.
    pub warnings: Vec<Finding>,
}

/// Something that is wrong at a place in a file. It prints as `file:line:column: message`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The name of the [`NamedFile`].
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, in characters.
    pub column: u32,
    /// What is wrong. Control characters from the file are escaped.
    pub message: String,
    /// What to do.
    pub hint: String,
}

/// Why there is no DEX file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Failure {
    /// The errors in the files, in their order. It prints each, with its hint.
    InText(Vec<Finding>),
    /// What has no place in a file, such as a full table of ids.
    Other(Error),
}

/// Assembles smali files, each of which holds one or more classes. A method that fits as it is written keeps its
/// instructions. One with `$` names or with registers out of reach gets new registers, and is checked.
pub fn assemble(files: &[NamedFile], options: &Options) -> Result<Assembly, Failure> {
    let texts: Vec<_> = (files.iter())
        .map(|file| (&file.name[..], &file.bytes[..]))
        .collect();
    let assembly = dexalloc_assemble::assemble(&texts, options.min_sdk);
    let mut assembly = assembly.map_err(|error| Failure::Other(error.into()))?;
    if options.strict {
        assembly.errors.append(&mut assembly.warnings);
        assembly
            .errors
            .sort_by_key(|it| (it.text, it.fault.line, it.fault.column));
    }
    let finding = |dexalloc_assemble::Finding { text, fault }| Finding {
        file: files[text].name.clone(),
        line: fault.line,
        column: fault.column,
        message: fault.cause,
        hint: fault.hint,
    };
    if !assembly.errors.is_empty() {
        return Err(Failure::InText(
            assembly.errors.into_iter().map(finding).collect(),
        ));
    }
    Ok(Assembly {
        dex_files: assembly.files,
        classes: assembly.class_count,
        allocated_methods: assembly.allocated_methods,
        warnings: assembly.warnings.into_iter().map(finding).collect(),
    })
}

impl Assembly {
    /// An archive that holds the files as `classes.dex`, `classes2.dex` and so on.
    pub fn to_zip(&self) -> Result<Vec<u8>, Error> {
        let names = (1..).map(|number| match number {
            1 => "classes.dex".to_owned(),
            _ => format!("classes{number}.dex"),
        });
        let entries = names.zip(self.dex_files.iter().cloned());
        Ok(dexalloc_package::zip::new_archive(entries)?)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, line, column) = (printable(&self.file), self.line, self.column);
        write!(f, "{file}:{line}:{column}: {}", self.message)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::InText(errors) => {
                let texts = errors
                    .iter()
                    .map(|it| format!("{it}\n    hint: {}", it.hint));
                f.write_str(&texts.collect::<Vec<_>>().join("\n"))
            }
            Failure::Other(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Failure {}
