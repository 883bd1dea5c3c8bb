//! From a whole input to a whole output: a bare DEX file or an archive, and the files that go with it.

mod app;
mod build_metadata;
mod explain;
mod lanes;
mod mapping;
mod package;
mod profiles;
mod sizes;
mod spool;

pub use explain::inspect;

use crate::program::{Program, start_program};
use crate::rewrite::Rewriter;
use crate::{Error, ErrorKind, NamedFile, Options, Output};
use dexalloc_input::{App, Form, parse};
use dexalloc_package::mapping::{Mapping, OriginalNames};
use dexalloc_package::zip::download_size;
use dexalloc_report::MethodReport;
use mapping::MappingUpdate;
use spool::Spool;
use std::io::Write;

/// Where one new file goes.
type Out<'a> = &'a mut (dyn Write + Send);

/// Gives the new file in [`Output::bytes`], or the new splits in [`Output::splits`].
pub fn optimize_in_memory(app: &App<'_>, options: &Options) -> Result<Output, Error> {
    let mut files = vec![Vec::new(); file_count(app)];
    let output = optimize_with(app, &Spool::in_memory(), &mut files, options)?;
    Ok(match app.form() {
        Form::Folder => Output {
            splits: files,
            ..output
        },
        _ => Output {
            bytes: files.remove(0),
            ..output
        },
    })
}

pub fn optimize(
    app: &App<'_>,
    outs: &mut [impl Write + Send],
    options: &Options,
) -> Result<Output, Error> {
    let (given, needed) = (outs.len(), file_count(app));
    if given != needed {
        let fault = format!("the app is {needed} files, but there are outputs for {given}");
        return Err(Error::of(ErrorKind::InvalidOptions, fault));
    }
    optimize_with(app, &Spool::on_disk(), outs, options)
}

fn file_count(app: &App<'_>) -> usize {
    app.split_names().map_or(1, |names| names.len())
}

fn optimize_with(
    app: &App<'_>,
    spool: &Spool,
    outs: &mut [impl Write + Send],
    options: &Options,
) -> Result<Output, Error> {
    let mut outs: Vec<Out<'_>> = outs.iter_mut().map(|out| out as Out<'_>).collect();
    let bundled = bundled_mapping(app, options)?;
    let mapping = options.mapping.as_ref().or(bundled.as_ref());
    let (program, mapping) = rayon::join(
        || start_program(options),
        || MappingUpdate::new(mapping, options),
    );
    let (program, mapping) = (program?, mapping?);
    let mut output = match app.form() {
        Form::Dex(input) => {
            let bytes = input.read(0..input.size())?;
            optimize_dex(app, &bytes, program, mapping, outs[0], options)
        }
        _ => app::optimize(app, program, mapping, spool, &mut outs, options),
    }?;
    let report = &mut output.report;
    if options.list_methods {
        add_original_names(app, options, &mut report.method_list);
    }
    report.file_bytes.before = app.size();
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

/// A mapping that the run needs has been checked by now. One that only a bundle holds is not worth failing for.
fn add_original_names(app: &App<'_>, options: &Options, methods: &mut [MethodReport]) {
    let bundled = app.mapping().ok().flatten();
    if let Some(file) = options.mapping.as_ref().or(bundled.as_ref())
        && let Ok(mapping) = Mapping::parse(&file.bytes)
    {
        let names = OriginalNames::of(&mapping);
        for method in methods {
            method.original = Some(names.method(&method.method).name);
        }
    }
}

/// The mapping inside a bundle, if the run is to use it.
fn bundled_mapping(app: &App<'_>, options: &Options) -> Result<Option<NamedFile>, Error> {
    let is_wanted = options.writes_mapping();
    if options.mapping.is_some() || !(is_wanted || options.hooks.are_set()) {
        return Ok(None);
    }
    let mapping = app.mapping()?;
    if mapping.is_none() && options.use_bundled_mapping {
        let fault = "it is no bundle with a mapping of its own, so R8's mapping file must be given with --mapping";
        return Err(Error::of(ErrorKind::InvalidOptions, fault));
    }
    Ok(mapping)
}

fn optimize_dex(
    app: &App<'_>,
    bytes: &[u8],
    mut program: Program,
    mut mapping: MappingUpdate<'_>,
    out: &mut dyn Write,
    options: &Options,
) -> Result<Output, Error> {
    let container = parse("", bytes)?;
    program.note_min_sdk(mapping.min_sdk());
    program.add("", &container);
    mapping.see(&container)?;
    mapping.check_build(program.markers())?;
    program.finish_additions(options, "")?;
    let packaging = profiles::packaging(app, options)?;
    let rewriter = Rewriter::new(program, options, None, false).with_packaging(packaging);
    let mut done = rewriter.rewrite(
        "",
        &container,
        mapping.can_follow(&container).as_deref(),
        false,
    )?;
    let tally = rewriter.tally("", &container, &done);

    let (mut report, sites) = rewriter.finish(vec![tally], mapping.of_input());
    let moved = (done.moved_lines.drain(..)).map(|file| (crc32fast::hash(bytes), file));
    let mapping = mapping.finish(moved.collect(), options, &mut report);
    if let Some(change) = mapping.as_ref().and_then(|it| it.id_change.as_ref()) {
        change.apply(&mut done.files.bytes)?;
        done.download.after = download_size(&done.files.bytes);
    }
    report.file_bytes.after = done.files.bytes.len() as u64;
    report.dex_download = options.measure_download.then_some(done.download);
    if options.deflate_dex {
        let warning = "--deflate-dex does nothing to a DEX file that is in no archive";
        report.warnings.push(warning.to_owned());
    }
    let changes = profiles::changes_of_bare_file(
        &container,
        &done.files.bytes,
        &done.files.reindexings,
        options,
    )?;
    let dex_metadata = profiles::patch_dex_metadata(options, &changes, &mut report)?;
    out.write_all(&done.files.bytes)
        .and_then(|()| out.flush())
        .map_err(|error| Error::of(ErrorKind::Io, error))?;
    Ok(Output {
        bytes: Vec::new(),
        splits: Vec::new(),
        sites,
        mapping: mapping.map(|it| it.bytes),
        dex_metadata,
        report,
    })
}
