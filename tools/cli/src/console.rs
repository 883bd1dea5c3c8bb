//! Data goes to stdout, and messages to stderr.

use anyhow::Context;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

/// Writes as it is. A reader that has gone away, such as `head`, is no error.
pub fn data(data: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(data.as_ref())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes one line, with control characters escaped.
pub fn message(line: impl Display) {
    let line = dexalloc::printable(&line.to_string()) + "\n";
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Such as `1,234,567`.
pub fn number(value: u64) -> String {
    indicatif::HumanCount(value).to_string()
}

/// Zero if `whole` is.
pub fn percent(part: f64, whole: u64) -> f64 {
    if whole == 0 {
        0.0
    } else {
        100.0 * part / whole as f64
    }
}
