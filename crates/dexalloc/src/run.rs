//! The entry points of a whole run.

use crate::{App, Error, NamedFile, Options, Output};
use dexalloc_pipeline as pipeline;
pub(crate) use dexalloc_pipeline::on_threads;
use std::fs::File;
use std::io::Write;

/// Rewrites a DEX file, or those in an APK, JAR or bundle; which it is, is told by its content.
///
/// A damaged file is an error. A method that cannot be handled is not: it is copied, and named in the report.
/// Each call runs on a thread pool of its own.
pub fn optimize(input: &[u8], options: &Options) -> Result<Output, Error> {
    on_threads(options, || {
        pipeline::optimize_in_memory(&App::from_bytes(input)?, options)
    })
}

/// Like [`optimize`], but does not hold a whole archive in memory. The new file goes to `output`, and
/// [`Output::bytes`] stays empty. After an error, what has been written is of no use.
pub fn optimize_file(
    input: File,
    output: impl Write + Send,
    options: &Options,
) -> Result<Output, Error> {
    on_threads(options, || {
        pipeline::optimize(&App::from_file(input)?, &mut [output], options)
    })
}

/// Like [`optimize_file`], for an app in any form. There must be one output for each of [`App::split_names`], or else
/// one. They are written in turn, and each is flushed once, when it is complete.
pub fn optimize_app(
    app: &App<'_>,
    outputs: &mut [impl Write + Send],
    options: &Options,
) -> Result<Output, Error> {
    on_threads(options, || pipeline::optimize(app, outputs, options))
}

/// Like [`optimize`], for the split APKs of one app, which share one class hierarchy. The new files are in
/// [`Output::splits`]. An archive that holds such a set, as an `.apks` file does, can go to [`optimize`] itself.
pub fn optimize_splits(splits: &[NamedFile], options: &Options) -> Result<Output, Error> {
    on_threads(options, || {
        pipeline::optimize_in_memory(&App::from_splits(splits)?, options)
    })
}
