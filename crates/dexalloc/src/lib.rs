//! Re-allocates the registers of Dalvik bytecode, and checks every method it rewrites.

#[allow(dead_code)]
mod compile;
mod options;

pub use options::{Effort, Pass};
