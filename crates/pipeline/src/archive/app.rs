//! An app in three steps: learn the classes, rewrite the DEX files, write the archives.
//!
//! An app is one APK, JAR or bundle, or a set of split APKs. Each step holds only a few DEX files at a time, so the
//! second inflates again those that the first had no room to keep.
//!
//! Where the variants of a set have the same code, that is learnt and rewritten once, and goes into each of them. So
//! each variant defines its classes once, and one mapping and one table of sites are right for all.

use super::mapping::MappingUpdate;
use super::package::{self, Package};
use super::spool::Spool;
use super::{Out, profiles, sizes};
use crate::program::Program;
use crate::rewrite::Rewriter;
use crate::{Compression, Error, ErrorKind, Options, Output, Report};
use dexalloc_input::format::Format;
use dexalloc_input::{App, Form};
use dexalloc_package::profile::DexChanges;
use dexalloc_package::signature::{is_jar_manifest, is_signature_file};
use dexalloc_package::zip::{Archive, NewContents, Writer};
use std::io::Write;

pub(super) fn optimize(
    app: &App<'_>,
    mut program: Program,
    mut mapping: MappingUpdate<'_>,
    spool: &Spool,
    outs: &mut [Out<'_>],
    options: &Options,
) -> Result<Output, Error> {
    let manifest = app.manifest()?;
    if options.deflate_dex && manifest.uses_embedded_dex {
        let fault = "its manifest sets android:useEmbeddedDex, so no device would install it with --deflate-dex";
        return Err(Error::of(ErrorKind::InvalidOptions, fault));
    }
    let mut packaging = profiles::packaging(app, options)?;
    program.note_manifests(app)?;
    program.note_min_sdk(mapping.min_sdk());
    let packages = app
        .parts()
        .iter()
        .map(|part| Package::new(part, spool, options));
    let mut packages: Vec<_> = packages.collect::<Result<_, _>>()?;
    // A new file would close the gap, and the runtime would then load what it has never loaded.
    packaging.may_spill = !packages.iter().any(Package::has_stray_dex);
    // This finds damage before the long step, even in what is only copied.
    let (learnt, download) = rayon::join(
        || {
            packages
                .iter()
                .try_for_each(|package| package.learn(&mut program, &mut mapping))
        },
        || {
            app.check_other_entries()?;
            (!options.skip_download)
                .then(|| app.download_without_code())
                .transpose()
        },
    );
    let download = learnt.and(download)?;
    mapping.check_build(program.markers())?;
    program.finish_additions(options, &manifest.package)?;
    if program.added.files().next().is_some() || options.transform.is_some() {
        packaging.hosts_of_added_classes = hosts_of_added_classes(app, &program)?;
    }

    let rewriter = Rewriter::new(program, options, manifest.min_sdk, manifest.debuggable)
        .with_packaging(packaging);
    let (mut changes, mut tallies) = (DexChanges::new(), Vec::new());
    for_each_group(&mut packages, |group| {
        tallies.extend(package::rewrite(group, &rewriter, &mapping, &mut changes)?);
        Ok(())
    })?;
    let (mut report, sites) = rewriter.finish(tallies, mapping.of_input());
    let moved = packages
        .iter_mut()
        .flat_map(|package| package.moved_lines.drain(..));
    let mapping = mapping.finish(moved.collect(), options, &mut report);
    let id_change = mapping.as_ref().and_then(|it| it.id_change.as_ref());
    for_each_group(&mut packages, |group| {
        package::pack_waiting(group, id_change, &mut changes)
    })?;
    let mapping = mapping.map(|it| it.bytes);
    let dex_metadata = profiles::patch_dex_metadata(options, &changes, &mut report)?;

    let mut streamed = Vec::new();
    let mut write = |package: &mut Package<'_>, out: &mut dyn Write| {
        let written = if (download.as_ref()).is_some_and(|it| sizes::is_streamed(package, it)) {
            let mut copy = Vec::new();
            let mut out = sizes::Copying {
                out,
                copy: &mut copy,
            };
            let written = package.write(&changes, mapping.as_deref(), &mut out, &mut report);
            streamed.push(copy);
            written
        } else {
            package.write(&changes, mapping.as_deref(), out, &mut report)
        };
        written.map_err(|error| error.in_split(&package.part.name))
    };
    report.file_bytes.after = match app.form() {
        Form::Set(set) => write_set(set, &mut packages, write, outs[0])?,
        _ => (packages.iter_mut().zip(outs))
            .map(|(package, out)| write(package, out))
            .sum::<Result<_, _>>()?,
    };
    if let Some(download) = download {
        sizes::report(
            app,
            &manifest,
            &packages,
            &download,
            &streamed,
            options,
            &mut report,
        );
    }
    describe_output(app, options, &mut report);
    Ok(Output {
        bytes: Vec::new(),
        splits: Vec::new(),
        sites,
        mapping,
        dex_metadata,
        report,
    })
}

/// Passes on each package that has code of its own, followed by its twins.
fn for_each_group<'a>(
    packages: &mut [Package<'a>],
    mut visit: impl FnMut(&mut [&mut Package<'a>]) -> Result<(), Error>,
) -> Result<(), Error> {
    for first in 0..packages.len() {
        let part = packages[first].part;
        if part.twin_of.is_none() && !part.dex_entries().is_empty() {
            let (package, later) = packages[first..].split_at_mut(1);
            let twins = later
                .iter_mut()
                .filter(|other| other.part.twin_of == Some(first));
            let mut group: Vec<_> = package.iter_mut().chain(twins).collect();
            visit(&mut group).map_err(|error| error.in_split(&part.name))?;
        }
    }
    Ok(())
}

/// The first DEX file of each base, so that every device has the classes. An app whose base has no code gives another.
fn hosts_of_added_classes(app: &App<'_>, program: &Program) -> Result<Vec<String>, Error> {
    let (mut in_bases, mut others) = (Vec::new(), Vec::new());
    for part in app.parts().iter().filter(|part| part.twin_of.is_none()) {
        let places = part
            .dex_entries()
            .into_iter()
            .map(|entry| part.place_of(entry));
        let first = places.min_by_key(|place| (!program.is_in_base(place), place.len()));
        match part.manifest()?.split {
            None => in_bases.extend(first),
            Some(_) => others.extend(first),
        }
    }
    if in_bases.is_empty() {
        let fault = || Error::new("it has no DEX file that classes could be added to");
        in_bases.push(others.into_iter().next().ok_or_else(fault)?);
    }
    Ok(in_bases)
}

/// Writes an archive of APKs, one at a time, and gives its size. Its other entries are copied, except for a signature
/// over the whole.
fn write_set(
    set: &Archive<'_>,
    packages: &mut [Package<'_>],
    mut write: impl FnMut(&mut Package<'_>, &mut dyn Write) -> Result<u64, Error>,
    out: &mut dyn Write,
) -> Result<u64, Error> {
    let (mut writer, mut packages) = (Writer::new(set, out), packages.iter_mut().peekable());
    for entry in set.entries() {
        let name = entry.name();
        if let Some(package) = packages.next_if(|package| package.part.name == name) {
            let mut contents = NewContents::new(entry);
            write(package, &mut contents)?;
            writer.replace_with(entry, contents)?;
        } else if !is_signature_file(&name) && !is_jar_manifest(&name) {
            writer.copy(entry)?;
        }
    }
    Ok(writer.finish()?)
}

fn describe_output(app: &App<'_>, options: &Options, report: &mut Report) {
    if report.dex_files.is_empty() {
        report
            .warnings
            .push("the archive has no DEX file".to_owned());
    }
    if options.deflate_dex && app.parts().iter().any(|part| part.format == Format::Bundle) {
        let warning = "--deflate-dex does nothing to a bundle, whose BundleConfig.pb decides how its APKs are packed";
        report.warnings.push(warning.to_owned());
    }
    if options.compression == Compression::Smallest {
        let cost = "with the smallest compression a store cannot patch the DEX files, so each update downloads them whole";
        report.notes.push(cost.to_owned());
    }
    let was_signed = report.signature_bytes > 0;
    let state = if was_signed {
        "the old signature is dropped"
    } else {
        "the output is not signed"
    };
    let step = match app.parts() {
        [only] if only.name.is_empty() => match only.format {
            Format::Apk => "sign it with: apksigner sign --ks KEYSTORE OUT (it is aligned already)",
            Format::Jar if !was_signed => return,
            Format::Jar | Format::Bundle => "sign it with: jarsigner -keystore KEYSTORE OUT ALIAS",
        },
        _ => "sign each APK of the set with the same key: apksigner sign --ks KEYSTORE APK",
    };
    report.notes.push(format!("{state}; {step}"));
}
