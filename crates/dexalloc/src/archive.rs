//! Finds the DEX files in the input.

use crate::program::{Program, parse};
use crate::rewrite::Rewriter;
use crate::{Error, Options, Output};
use std::io::{Read, Write};

pub(crate) fn optimize(input: &[u8], options: &Options) -> Result<Output, Error> {
    let container = parse("", input)?;
    let mut program = Program::new(options)?;
    program.add(&container);
    let rewriter = Rewriter::new(program, options, None, false);
    let done = rewriter.rewrite("", &container, None)?;
    let mut report = rewriter.report([done.tally]);
    report.file_bytes = report.dex_bytes;
    Ok(Output { bytes: done.bytes, mapping: None, dex_metadata: Vec::new(), report })
}

pub(crate) fn optimize_file(
    mut input: std::fs::File,
    output: &mut (dyn Write + Send),
    options: &Options,
) -> Result<Output, Error> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes).map_err(Error::new)?;
    let mut done = optimize(&bytes, options)?;
    output.write_all(&std::mem::take(&mut done.bytes)).map_err(Error::new)?;
    Ok(done)
}

pub(crate) fn for_each_dex(input: &[u8], mut visit: impl FnMut(&str, &[u8]) -> Result<(), Error>) -> Result<(), Error> {
    visit("", input)
}

pub(crate) use for_each_dex as for_each_library_entry;
