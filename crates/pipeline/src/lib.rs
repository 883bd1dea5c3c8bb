//! An app from its first byte to its last: options, archives, threads, and the stages of each DEX file.
//!
//! This crate is internal to `dexalloc`, which exports the part of it that is supported.

mod additions;
mod archive;
mod lines_marker;
mod min_sdk;
mod options;
mod output;
mod plan;
mod program;
mod rewrite;
mod selection;
mod stopwatch;
mod threads;
mod transform;

pub use archive::{inspect, optimize, optimize_in_memory};
pub use min_sdk::choose_min_sdk;
pub use options::{Compression, DebugInfo, Effort, Layout, Options, Pass};
pub use output::Output;
pub use program::{Program, start_program};
pub use rewrite::Rewriter;
pub use selection::Selection;
pub use stopwatch::STEPS;
pub use threads::on_threads;
pub use transform::Transform;

use dexalloc_edit::{Hooks, MethodEditor};
use dexalloc_input::{Error, ErrorKind, NamedFile};
use dexalloc_report::Report;
