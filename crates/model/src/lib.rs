//! Classes, members and symbols apart from the DEX files that they came from, and the writer that makes files of them.
//!
//! A DEX file names things by *index*: a position in one of its sorted tables. The [`Model`] names them by *id*, which
//! is the same for equal symbols whichever file they came from, and does not change when others come or go. Code and
//! debug items stay encoded, and each remembers its *source*: the file whose indices it holds.
//!
//! A file is written in three steps.
//! 1. [`Model::read`] takes in the input, and [`Model::apply`] the changes to it.
//! 2. [`Model::draft`] finds the ids in use, divides the classes among as many files as those need, gives each id an
//!    index, and encodes every item. A [`Draft`] lacks only offsets.
//! 3. [`Draft::assemble`] puts the items in an [`Order`] that the caller chooses.
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod build;
mod changes;
mod class;
mod ids;
mod operands;
mod read;
mod tables;
mod write;

pub use build::{NewClass, NewMember, build};
pub use write::{
    CodeUser, Draft, Drafts, Items, Moves, Order, Place, Settings, TableSizes, assemble_container,
};

use class::Class;
use dexalloc_dex::{Changes, Container, DexError, DexFile, Edit};
use ids::{PerTable, StringId};
use tables::Tables;

/// Why a file cannot be written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Damaged(#[from] DexError),
    #[error("the table of {table} is full: {count} entries are more than {limit}, and {cause}")]
    TableFull {
        table: &'static str,
        count: usize,
        limit: usize,
        /// Why classes cannot move to another file.
        cause: String,
    },
    #[error("the class {0} is defined twice")]
    DuplicateClass(String),
    #[error("the added classes are of DEX version {version:03}, which needs minSdk {min_sdk}")]
    VersionTooNew { version: u32, min_sdk: u32 },
    #[error("{method} cannot be given new indices: {reason}")]
    Method { method: String, reason: String },
    #[error("the output would be larger than 4 GiB")]
    TooLarge,
}

/// The classes of the DEX files in one container, with those that were added to them.
pub struct Model<'a> {
    tables: Tables<'a>,
    /// The files of the container come first, in the order of `files`.
    sources: Vec<Source<'a>>,
    files: Vec<File<'a>>,
}

/// A DEX file that has been read.
struct Source<'a> {
    dex: &'a DexFile<'a>,
    /// The id for each of its indices.
    ids: PerTable<Vec<u32>>,
}

/// What is to be written in the place of one file of the input.
struct File<'a> {
    /// Each after its supertypes.
    classes: Vec<Class<'a>>,
    markers: Vec<StringId>,
    link_section: &'a [u8],
    trailing_bytes: &'a [u8],
    addresses_are_lines: bool,
}

/// Writes a container again with other code and debug items, and with its ids and its order as they are. `edits` has
/// a list for each file. `share_code` lets equal code items be shared.
pub fn rewrite(
    container: &Container<'_>,
    edits: &[Vec<Edit<'_>>],
    share_code: bool,
) -> Result<Vec<u8>, Error> {
    let changes = edits.iter().map(|edits| Changes {
        edits: edits.clone(),
        ..Changes::default()
    });
    let changes: Vec<Changes<'_>> = changes.collect();
    let mut model = Model::read(container)?;
    for (file, changes) in changes.iter().enumerate() {
        model.apply(file, changes)?;
    }
    let drafts = model.draft(&Settings {
        min_sdk: if share_code {
            write::SHARED_CODE_MIN_SDK
        } else {
            1
        },
        keeps_ids: true,
        ..Settings::default()
    })?;
    assemble_container(&drafts.files, Order::of_input)
}
