//! Re-allocates the registers of Dalvik bytecode, and checks every method it rewrites.
//!
//! ```no_run
//! let mut options = dexalloc::Options::default();
//! options.min_sdk = Some(24);
//! let output = dexalloc::optimize(&std::fs::read("app.apk")?, &options)?;
//! std::fs::write("smaller.apk", &output.bytes)?;
//! println!("{} methods rewritten", output.report.methods.rewritten);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod additions;
mod allocate;
mod archive;
// What is hidden serves the command, which is released in step with this crate; it may change in any release.
#[doc(hidden)]
pub mod diff;
pub mod edit;
mod error;
#[doc(hidden)]
pub mod explain;
mod input;
mod lines_marker;
#[cfg(test)]
mod mutation_tests;
mod named_file;
mod options;
mod output;
mod program;
pub mod report;
mod report_page;
mod rewrite;
mod run;
mod selection;
pub mod smali;
#[cfg(feature = "stages")]
#[doc(hidden)]
pub mod stages;
pub mod stats;
mod stopwatch;
pub mod verify;

pub use allocate::allocate_method;
pub use dexalloc_dex::printable;
pub use edit::{Hooks, MethodEditor};
pub use error::{Error, ErrorKind};
pub use named_file::NamedFile;
pub use options::{Compression, DebugInfo, Effort, Layout, Options, Pass};
pub use output::Output;
pub use report::Report;
pub use run::{optimize, optimize_file, optimize_splits};
pub use stats::{Stats, stats};
pub use verify::{Verification, verify};
