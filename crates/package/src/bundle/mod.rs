//! The files by which bundletool tells what goes to which device. The numbers of the fields are those of its
//! `config.proto` and `commands.proto`, and of aapt2's `Resources.proto` and `Configuration.proto`.

mod config;
mod contents;
mod resources;

pub use config::{SplitDimensions, stores_dex};
pub use contents::{ListedApk, TableOfContents, Variant};
pub use resources::{Resource, ResourceValue, compiled_table, parse_resources};
