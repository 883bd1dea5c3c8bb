//! What each fuzz target does with its input. Any panic is a finding, also one that the pipeline would contain.

mod bytecode;
mod packaging;

pub use bytecode::{class_file, dex, pipeline, smali};
pub use packaging::{manifest, mapping, profile, zip};
