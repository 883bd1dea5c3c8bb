//! From a whole input to a whole output: a bare DEX file or an archive, and the files that go with it.

mod app;
mod layout;
mod mapping;
mod profiles;
mod spool;

use crate::program::{Program, parse};
use crate::rewrite::Rewriter;
use crate::{Error, ErrorKind, Options, Output};
use dexalloc_dex::is_dex;
use dexalloc_linking::is_class_file;
use dexalloc_package::Input;
use dexalloc_package::manifest::Manifest;
use dexalloc_package::zip::{Archive, MAX_ENTRY_BYTES, is_zip};
use layout::Layout;
use mapping::MappingUpdate;
use spool::Spool;
use std::borrow::Cow;
use std::fs::File;
use std::io::Write;

#[doc(hidden)]
impl From<dexalloc_package::Error> for Error {
    fn from(error: dexalloc_package::Error) -> Self {
        let kind = if error.is_io {
            ErrorKind::Io
        } else {
            ErrorKind::InvalidInput
        };
        Error::of(kind, &error).in_entry(error.entry.as_deref().unwrap_or(""))
    }
}

pub(crate) fn optimize(input: &[u8], options: &Options) -> Result<Output, Error> {
    let mut bytes = Vec::new();
    let output = optimize_input(
        &Input::from_bytes(input),
        Spool::in_memory(),
        &mut bytes,
        options,
    )?;
    Ok(Output { bytes, ..output })
}

pub(crate) fn optimize_file(
    input: File,
    out: &mut (dyn Write + Send),
    options: &Options,
) -> Result<Output, Error> {
    optimize_input(&Input::from_file(input)?, Spool::on_disk(), out, options)
}

/// What the manifest of an app says; nothing, for a bare DEX file or a JAR.
pub(crate) fn manifest(input: &[u8]) -> Result<Manifest, Error> {
    match Contents::of(&Input::from_bytes(input))? {
        Contents::Dex(_) => Ok(Manifest::default()),
        Contents::Archive(archive) => Layout::of(&archive).read_manifest(&archive),
    }
}

/// Passes on each DEX file of an app with the name of its entry, which is "" for a bare file.
pub(crate) fn for_each_dex(
    input: &[u8],
    visit: impl FnMut(&str, &[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    for_each_entry(input, false, visit)
}

/// A program that has the classes of the classpath, and none of the app yet.
pub(crate) fn start_program(options: &Options) -> Result<Program, Error> {
    let mut program = Program::empty(options);
    for library in &options.classpath {
        for_each_library_entry(&library.bytes, |entry, bytes| {
            program.add_library(entry, bytes)
        })
        .map_err(|error| error.in_file(&library.name))?;
    }
    Ok(program)
}

/// Like [`for_each_dex`], with the class files too.
fn for_each_library_entry(
    input: &[u8],
    mut visit: impl FnMut(&str, &[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    if is_class_file(input) {
        visit("", input)
    } else {
        for_each_entry(input, true, visit)
    }
}

fn for_each_entry(
    input: &[u8],
    with_class_files: bool,
    mut visit: impl FnMut(&str, &[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let input = Input::from_bytes(input);
    match Contents::of(&input)? {
        Contents::Dex(bytes) => visit("", &bytes),
        Contents::Archive(archive) => {
            let layout = Layout::of(&archive);
            let mut entries = layout.dex_entries(&archive);
            if with_class_files {
                entries.extend(
                    archive
                        .entries()
                        .iter()
                        .filter(|entry| layout::is_class(&entry.name())),
                );
            }
            layout.expect_code(&archive, &entries)?;
            entries
                .into_iter()
                .try_for_each(|entry| visit(&entry.name(), &archive.read(entry)?))
        }
    }
}

enum Contents<'a> {
    Dex(Cow<'a, [u8]>),
    Archive(Archive<'a>),
}

impl<'a> Contents<'a> {
    fn of(input: &'a Input<'a>) -> Result<Self, Error> {
        let size = input.size();
        let start = input.read(0..size.min(8))?;
        let fault = if is_zip(&start) {
            return Ok(Contents::Archive(Archive::open(input)?));
        } else if size == 0 {
            "the file is empty".to_owned()
        } else if !is_dex(&start) {
            format!(
                "not a DEX file or a zip archive: it starts with \"{}\"",
                start.escape_ascii()
            )
        } else if size > MAX_ENTRY_BYTES {
            format!(
                "the DEX file has {size} bytes; the limit is {} MiB",
                MAX_ENTRY_BYTES >> 20
            )
        } else {
            return Ok(Contents::Dex(input.read(0..size)?));
        };
        Err(Error::new(format!("at offset 0x0: {fault}")))
    }
}

fn optimize_input(
    input: &Input<'_>,
    spool: Spool,
    out: &mut (dyn Write + Send),
    options: &Options,
) -> Result<Output, Error> {
    let contents = Contents::of(input)?;
    let (program, mapping) = rayon::join(
        || start_program(options),
        || MappingUpdate::new(options.mapping.as_ref()),
    );
    let mut output = match contents {
        Contents::Dex(bytes) => optimize_dex(&bytes, program?, mapping?, out, options),
        Contents::Archive(archive) => {
            app::optimize(&archive, program?, mapping?, spool, out, options)
        }
    }?;
    let report = &mut output.report;
    report.file_bytes.before = input.size();
    if report.file_bytes.after > report.file_bytes.before
        && report.dex_bytes.after <= report.dex_bytes.before
    {
        let causes =
            "its stored entries needed aligning, or its DEX files had a stronger compressor";
        report
            .notes
            .push(format!("the archive has grown: {causes}"));
    }
    Ok(output)
}

fn optimize_dex(
    bytes: &[u8],
    mut program: Program,
    mut mapping: MappingUpdate<'_>,
    out: &mut dyn Write,
    options: &Options,
) -> Result<Output, Error> {
    let container = parse("", bytes)?;
    program.add(&container);
    mapping.see(&container)?;
    mapping.check_build(program.markers())?;
    let packaging = profiles::packaging_of_bare_file(options)?;
    let rewriter = Rewriter::new(program, options, None, false).with_packaging(packaging);
    let done = mapping.rewrite_dex(&rewriter, "", &container)?;

    let mut report = rewriter.report([done.tally]);
    report.file_bytes.after = done.files.bytes.len() as u64;
    let changes =
        profiles::changes_of_bare_file(&container, &done.files.bytes, &done.files.moves, options)?;
    let dex_metadata = profiles::patch_dex_metadata(options, &changes, &mut report)?;
    let mapping = mapping.finish(options, &mut report);
    out.write_all(&done.files.bytes)
        .and_then(|()| out.flush())
        .map_err(|error| Error::of(ErrorKind::Io, error))?;
    Ok(Output {
        bytes: Vec::new(),
        mapping,
        dex_metadata,
        report,
    })
}
