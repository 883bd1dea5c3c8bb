//! From a whole input to a whole output: a bare DEX file or an archive, and the files that go with it.

mod app;
mod download;
mod format;
mod lanes;
mod mapping;
mod package;
mod profiles;
mod splits;
mod spool;

use crate::error::place_in_split;
use crate::program::{Program, parse};
use crate::report::Change;
use crate::rewrite::Rewriter;
use crate::{DebugInfo, Error, ErrorKind, NamedFile, Options, Output};
use app::Part;
use dexalloc_dex::is_dex;
use dexalloc_linking::is_class_file;
use dexalloc_package::Input;
use dexalloc_package::manifest::Manifest;
use dexalloc_package::zip::{Archive, Entry, MAX_ENTRY_BYTES, download_size, is_zip};
use format::Format;
use mapping::MappingUpdate;
use spool::Spool;
use std::borrow::Cow;
use std::fs::File;
use std::io::Write;

pub(crate) use download::download_without_code;
pub(crate) use splits::optimize_splits;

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
        Contents::Archive(archive) => splits::manifest(&archive),
    }
}

/// Passes on each DEX file of an app with the name of its entry, which is "" for a bare file.
pub(crate) fn for_each_dex(
    input: &[u8],
    mut visit: impl FnMut(&str, &[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    for_each_entry(input, false, &mut visit)
}

/// A program that has the classes of the classpath, and none of the app yet.
pub(crate) fn start_program(options: &Options) -> Result<Program, Error> {
    let mut program = Program::new(options)?;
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
        for_each_entry(input, true, &mut visit)
    }
}

type Visit<'a> = &'a mut dyn FnMut(&str, &[u8]) -> Result<(), Error>;

fn for_each_entry(input: &[u8], with_class_files: bool, visit: Visit<'_>) -> Result<(), Error> {
    let input = Input::from_bytes(input);
    let archive = match Contents::of(&input)? {
        Contents::Dex(bytes) => return visit("", &bytes),
        Contents::Archive(archive) => archive,
    };
    let splits = Format::of(&archive).splits(&archive);
    if splits.is_empty() {
        return for_each_in_archive("", &archive, with_class_files, visit);
    }
    splits.into_iter().try_for_each(|entry| {
        let (name, input) = (entry.name(), Input::from_bytes(archive.read(entry)?));
        for_each_in_archive(
            &name,
            &splits::open(&name, &input)?,
            with_class_files,
            visit,
        )
    })
}

fn for_each_in_archive(
    split: &str,
    archive: &Archive<'_>,
    with_class_files: bool,
    visit: Visit<'_>,
) -> Result<(), Error> {
    let format = Format::of(archive);
    let mut entries = format.dex_entries(archive);
    if with_class_files {
        entries.extend(
            archive
                .entries()
                .iter()
                .filter(|entry| format::is_class(&entry.name())),
        );
    }
    format
        .expect_code(archive, &entries)
        .map_err(|error| error.in_split(split))?;
    entries.into_iter().try_for_each(|entry| {
        let bytes = archive
            .read(entry)
            .map_err(|error| Error::from(error).in_split(split))?;
        visit(&place_in_split(split, &entry.name()), &bytes)
    })
}

enum Contents<'a> {
    Dex(Cow<'a, [u8]>),
    Archive(Archive<'a>),
}

impl<'a> Contents<'a> {
    /// The one that a bundle holds.
    fn mapping(&self) -> Result<Option<NamedFile>, Error> {
        let Contents::Archive(archive) = self else {
            return Ok(None);
        };
        let read = |entry: &Entry| Ok(NamedFile::new(entry.name(), archive.read(entry)?));
        archive.find(format::BUNDLE_MAPPING).map(read).transpose()
    }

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
    let bundled = bundled_mapping(&contents, options)?;
    let mapping = options.mapping.as_ref().or(bundled.as_ref());
    let (program, mapping) = rayon::join(
        || start_program(options),
        || MappingUpdate::new(mapping, options),
    );
    let (program, mapping) = (program?, mapping?);
    let mut output = match &contents {
        Contents::Dex(bytes) => optimize_dex(bytes, program, mapping, out, options),
        Contents::Archive(archive) if Format::of(archive).splits(archive).is_empty() => {
            app::optimize(
                vec![Part {
                    name: "",
                    archive,
                    out,
                }],
                program,
                mapping,
                &spool,
                options,
            )
        }
        Contents::Archive(set) => splits::optimize_set(set, program, mapping, &spool, out, options),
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

pub(crate) fn mapping_in_bundle(input: &[u8]) -> Result<Option<NamedFile>, Error> {
    Contents::of(&Input::from_bytes(input))?.mapping()
}

/// The mapping inside a bundle, if the run is to use it.
fn bundled_mapping(contents: &Contents<'_>, options: &Options) -> Result<Option<NamedFile>, Error> {
    let is_wanted = options.use_bundled_mapping || options.debug_info == DebugInfo::Addresses;
    if options.mapping.is_some() || !is_wanted {
        return Ok(None);
    }
    let mapping = contents.mapping()?;
    if mapping.is_none() && options.use_bundled_mapping {
        let fault = "it is no bundle with a mapping of its own, so R8's mapping file must be given with --mapping";
        return Err(Error::of(ErrorKind::InvalidOptions, fault));
    }
    Ok(mapping)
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
    program.check_additions(options)?;
    let packaging = profiles::packaging(options)?;
    let rewriter = Rewriter::new(program, options, None, false).with_packaging(packaging);
    let done = mapping.rewrite_dex(&rewriter, "", &container)?;

    let (mut report, sites) = rewriter.finish([done.tally]);
    report.file_bytes.after = done.files.bytes.len() as u64;
    report.dex_download = options.measure_download.then(|| {
        let (before, after) =
            rayon::join(|| download_size(bytes), || download_size(&done.files.bytes));
        Change { before, after }
    });
    let changes =
        profiles::changes_of_bare_file(&container, &done.files.bytes, &done.files.moves, options)?;
    let dex_metadata = profiles::patch_dex_metadata(options, &changes, &mut report)?;
    let mapping = mapping.finish(options, &mut report);
    out.write_all(&done.files.bytes)
        .and_then(|()| out.flush())
        .map_err(|error| Error::of(ErrorKind::Io, error))?;
    Ok(Output {
        bytes: Vec::new(),
        splits: Vec::new(),
        sites,
        mapping,
        dex_metadata,
        report,
    })
}
