//! The result of a run.

use crate::Report;

/// What a run gives.
#[derive(Debug)]
#[non_exhaustive]
pub struct Output {
    /// The new file, of the same kind as the input. An archive needs signing again.
    pub bytes: Vec<u8>,
    /// The new mapping file, if [`Options::mapping`](crate::Options::mapping) is set.
    pub mapping: Option<Vec<u8>>,
    /// One new file for each of [`Options::dex_metadata`](crate::Options::dex_metadata).
    pub dex_metadata: Vec<Vec<u8>>,
    /// What was done.
    pub report: Report,
}
