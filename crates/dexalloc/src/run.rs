//! The entry points of a whole run.

use crate::{Error, ErrorKind, Options, Report, archive};
use std::fs::File;
use std::io::Write;
use std::num::NonZeroUsize;

/// What a run gives.
#[derive(Debug)]
#[non_exhaustive]
pub struct Output {
    /// The new file, of the same kind as the input. An archive needs signing again.
    pub bytes: Vec<u8>,
    /// The new mapping file, if [`Options::mapping`] is set.
    pub mapping: Option<Vec<u8>>,
    /// One new file for each of [`Options::dex_metadata`].
    pub dex_metadata: Vec<Vec<u8>>,
    /// What was done.
    pub report: Report,
}

/// Rewrites a DEX file, or those in an APK, JAR or bundle; which it is, is told by its content.
///
/// A damaged file is an error. A method that cannot be handled is not: it is copied, and named in the report.
pub fn optimize(input: &[u8], options: &Options) -> Result<Output, Error> {
    on_threads(options, || archive::optimize(input, options))
}

/// Like [`optimize`], but does not hold a whole archive in memory. The new file goes to `output`, and
/// [`Output::bytes`] stays empty. After an error, what has been written is of no use.
pub fn optimize_file(
    input: File,
    mut output: impl Write + Send,
    options: &Options,
) -> Result<Output, Error> {
    on_threads(options, || {
        archive::optimize_file(input, &mut output, options)
    })
}

pub(crate) fn on_threads<T: Send>(
    options: &Options,
    run: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    options.check()?;
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(options.jobs.map_or(0, NonZeroUsize::get))
        .build();
    pool.map_err(|error| Error::of(ErrorKind::Io, format!("cannot start threads: {error}")))?
        .install(run)
}
