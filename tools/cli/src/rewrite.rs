//! What `optimize` and `reserve` share: their flags, and the way from the input to the outputs.

use crate::app::Job;
use crate::overwrites::{Inputs, Kind};
use crate::{console, files, json, summary};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{ValueEnum, ValueHint};
use dexalloc::{Options, Output, Pass, Report};
use dexalloc_package::StagedFile;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Clone, Copy, ValueEnum)]
enum Effort {
    Fast,
    Default,
    Max,
}

#[derive(Clone, Copy, ValueEnum)]
enum DebugInfo {
    /// Lines and locals
    Keep,
    /// No locals
    Lines,
    /// Each line becomes an address, and --mapping-out leads back
    Addresses,
    /// Nothing, so that stack traces change
    None,
}

#[derive(Clone, Copy, ValueEnum)]
enum Compression {
    /// What a store needs to ship an update as a small patch
    Zlib,
    /// About 4% smaller DEX entries, but each update downloads them whole
    Smallest,
}

#[derive(Clone, Copy, ValueEnum)]
enum Layout {
    /// By method with a start-up profile, else by class; a bundle keeps its order without --previous
    Auto,
    /// Similar methods lie together, for the smallest first download
    Download,
    /// The order of the input
    Keep,
}

/// What decides the new code of a method; `explain` takes these too.
#[derive(clap::Args)]
pub struct CompilerFlags {
    /// Time against size
    ///
    /// fast is the mode for every commit: it saves less, and has both checks on. max searches much longer, and
    /// raises zlib's level from 6 to 9 for the entries that change.
    #[arg(long, default_value = "default", verbatim_doc_comment)]
    effort: Effort,
    /// Which device bugs to avoid [default: from the manifest, the D8/R8 marker or the DEX version]
    ///
    /// The first of these that names a level counts, and the summary says which. A debuggable manifest, the
    /// marker of a debug build or tables of locals add the rules for debuggers.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), verbatim_doc_comment)]
    min_sdk: Option<u32>,
    /// What debug information to keep
    ///
    /// What is dropped also goes from methods that keep their code, but not from excluded or invalid ones. Code
    /// that was built without lines has addresses in its stack traces from API 26; none lets those move.
    #[arg(long, default_value = "keep", verbatim_doc_comment)]
    debug_info: DebugInfo,
    /// Do not run a pass; repeatable
    #[arg(long, value_name = "PASS", value_parser = pass_parser())]
    disable: Vec<Pass>,
    /// A library: DEX, or a JAR of class files such as android.jar; repeatable
    ///
    /// It lets more loads be reused. dexalloc still does not count on a device having its classes.
    #[arg(long, value_name = "FILE", verbatim_doc_comment)]
    classpath: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct Flags {
    /// A .dex, .apk, .jar, .zip, .aab, .apks, .xapk or .apkm, told by its content, or a folder of split APKs
    #[arg(value_name = "IN", value_hint = ValueHint::AnyPath)]
    input: PathBuf,
    /// Where to write the result; may be IN, or - for standard output
    ///
    /// An output may replace only its own input: OUT the app, --mapping-out the --mapping, and a .dm file
    /// itself. All outputs appear together and keep the mode of the files that they replace. After an error or
    /// a signal every file is as it was; only a crash or SIGKILL can leave a .dexalloc-* entry, which may hold
    /// an old file. A pipe or a device is written to first, which cannot be taken back.
    #[arg(short, long, value_name = "OUT", verbatim_doc_comment)]
    output: PathBuf,
    #[command(flatten)]
    compiler: CompilerFlags,
    /// Change only what matches, such as 'com.example.*' or com.example.Foo.method; repeatable
    ///
    /// A glob must match the whole of a class's name, or of class.method, as the DEX file has it. * stands for
    /// any text, dots included, and ? for one character. A nested class has a name of its own, so write
    /// 'com.example.Foo*' to take it in. --exclude wins over --include. A glob that matches nothing gets a
    /// warning.
    #[arg(long, value_name = "GLOB", verbatim_doc_comment)]
    include: Vec<String>,
    /// Leave alone what matches; repeatable
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// R8's mapping file, to be rewritten along with the code
    #[arg(long, value_name = "FILE", requires = "mapping_out")]
    mapping: Option<PathBuf>,
    /// Where to write the new mapping file; without --mapping, a bundle's own is rewritten
    ///
    /// Give the splits of an app as one set. If you cannot, pass the new mapping of each run to the next.
    #[arg(
        long,
        value_name = "FILE",
        required_if_eq("debug_info", "addresses"),
        verbatim_doc_comment
    )]
    mapping_out: Option<PathBuf>,
    /// The order of the code in each DEX file
    #[arg(long, default_value = "auto")]
    layout: Layout,
    /// The last release's output, whose order and registers are kept so that the update stays small
    ///
    /// It may be a DEX file, an APK, a bundle or a set of splits. A DEX file of which less than 30% is matched
    /// is written as without this flag. It does not go with --layout keep, and cannot also be OUT.
    #[arg(long, value_name = "FILE", value_hint = ValueHint::AnyPath, verbatim_doc_comment)]
    previous: Option<PathBuf>,
    /// As --previous, but a missing file means that this is the first release
    #[arg(long, value_name = "FILE", value_hint = ValueHint::AnyPath, conflicts_with = "previous")]
    previous_if_exists: Option<PathBuf>,
    /// How to deflate the changed entries of an archive
    #[arg(long, default_value = "zlib")]
    compression: Compression,
    /// Deflate the DEX files that an APK stores: a much smaller file, but a device keeps an extracted copy
    #[arg(long)]
    deflate_dex: bool,
    /// A .dm file, whose profile is fitted to the new DEX files in place; repeatable
    #[arg(long, value_name = "FILE")]
    dm: Vec<PathBuf>,
    /// A baseline profile in text form, with the names in the DEX files, for code that is not packaged yet
    #[arg(long, value_name = "FILE")]
    text_profile: Option<PathBuf>,
    /// Write a report: JSON, or one self-contained page if FILE ends in .html
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Fail, and write nothing, if the checker rejects a method
    #[arg(long)]
    strict: bool,
    /// The number of threads [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Print only warnings and errors
    ///
    /// Unless there is a --report, the download is then not measured, which saves time.
    #[arg(short, long, conflicts_with = "verbose", verbatim_doc_comment)]
    quiet: bool,
    /// Also print each DEX file, each pass, and every method that is skipped
    #[arg(short, long)]
    verbose: bool,
}

/// The files that one command has beyond these flags.
pub struct Extra<'a> {
    pub inputs: &'a [PathBuf],
    pub output: &'a PathBuf,
    /// Gives the contents of `output` once the run is done.
    pub contents: fn(&Output) -> anyhow::Result<Vec<u8>>,
}

fn pass_parser() -> impl TypedValueParser<Value = Pass> {
    let names = Pass::ALL
        .iter()
        .map(|pass| PossibleValue::new(pass.name()).help(pass.summary()));
    let by_name = |name: String| {
        Pass::ALL
            .iter()
            .copied()
            .find(|pass| pass.name() == name)
            .ok_or("no such pass")
    };
    PossibleValuesParser::new(names).try_map(by_name)
}

/// What `--strict` asks for.
fn refuse_rejected(report: &Report) -> anyhow::Result<()> {
    for kept in &report.rejected {
        let (method, reason) = (&kept.method, &kept.reason);
        console::message(format_args!("error: {method} is rejected: {reason}"));
    }
    anyhow::ensure!(
        report.rejected.is_empty(),
        "nothing is written, because of --strict; without it a rejected method keeps its original code"
    );
    Ok(())
}

impl CompilerFlags {
    pub fn options(&self) -> anyhow::Result<Options> {
        let mut options = Options::default();
        options.effort = match self.effort {
            Effort::Fast => dexalloc::Effort::Fast,
            Effort::Default => dexalloc::Effort::Default,
            Effort::Max => dexalloc::Effort::Max,
        };
        options.min_sdk = self.min_sdk;
        options.debug_info = match self.debug_info {
            DebugInfo::Keep => dexalloc::DebugInfo::Keep,
            DebugInfo::Lines => dexalloc::DebugInfo::Lines,
            DebugInfo::Addresses => dexalloc::DebugInfo::Addresses,
            DebugInfo::None => dexalloc::DebugInfo::None,
        };
        options.disabled.clone_from(&self.disable);
        options.classpath = files::read_named(&self.classpath)?;
        Ok(options)
    }
}

impl Flags {
    pub fn options(&self) -> anyhow::Result<Options> {
        let mut options = self.compiler.options()?;
        options.include.clone_from(&self.include);
        options.exclude.clone_from(&self.exclude);
        options.list_methods = self.wants_page();
        options.mapping = files::read_named(self.mapping.as_slice())?.pop();
        options.use_bundled_mapping =
            self.mapping_out.is_some() && options.debug_info != dexalloc::DebugInfo::Addresses;
        options.compression = match self.compression {
            Compression::Zlib => dexalloc::Compression::Zlib,
            Compression::Smallest => dexalloc::Compression::Smallest,
        };
        options.layout = match self.layout {
            Layout::Auto => dexalloc::Layout::Auto,
            Layout::Download => dexalloc::Layout::Download,
            Layout::Keep => dexalloc::Layout::Keep,
        };
        options.previous_path = self.previous();
        options.deflate_dex = self.deflate_dex;
        options.skip_download = self.quiet && self.report.is_none();
        options.measure_download = self.verbose || self.report.is_some();
        options.dex_metadata = files::read_named(&self.dm)?;
        options.text_profile = files::read_named(self.text_profile.as_slice())?.pop();
        options.jobs = self.jobs.and_then(|jobs| NonZeroUsize::new(jobs.into()));
        Ok(options)
    }

    /// A file that may exist, but cannot be looked at, is still read, which gives the error.
    fn previous(&self) -> Option<PathBuf> {
        match &self.previous_if_exists {
            Some(path) if matches!(path.try_exists(), Ok(false)) => None,
            Some(path) => Some(path.clone()),
            None => self.previous.clone(),
        }
    }

    pub fn run(&self, options: Options) -> anyhow::Result<ExitCode> {
        self.run_with(options, None)
    }

    pub fn run_with(
        &self,
        mut options: Options,
        extra: Option<&Extra<'_>>,
    ) -> anyhow::Result<ExitCode> {
        let mut job = Job::open(&self.input, &self.output)?;
        self.check_outputs(&job, extra)?;
        let side_paths = self.mapping_out.iter().chain(&self.dm).chain(&self.report);
        let mut side_files: Vec<StagedFile> = side_paths
            .chain(extra.map(|extra| extra.output))
            .map(|path| StagedFile::create(path))
            .collect::<Result<_, _>>()?;

        let bar = self.show_progress(&mut options)?;
        let result = job.optimize(&options);
        bar.finish_and_clear();
        let mut output = result.map_err(|error| files::blame(&self.input, error))?;
        if let (Some(path), None) = (&self.previous_if_exists, &options.previous_path) {
            let note = format!(
                "{} does not exist, so this is a first release",
                path.display()
            );
            output.report.notes.push(note);
        }
        if self.strict {
            refuse_rejected(&output.report)?;
        }

        let report = self.render_report(&output.report)?;
        let extra = extra.map(|extra| (extra.contents)(&output)).transpose()?;
        let contents = output
            .mapping
            .iter()
            .chain(&output.dex_metadata)
            .chain(&report);
        for (file, bytes) in side_files.iter_mut().zip(contents.chain(&extra)) {
            file.write_all(bytes)?;
        }
        job.commit(side_files)?;

        if !self.quiet {
            summary::print(&self.input, &self.output, &output.report, self.verbose);
        }
        // Whoever instruments must know each method that is left out.
        summary::print_warnings(
            &output.report,
            self.verbose || output.report.command != "optimize",
        );
        Ok(ExitCode::SUCCESS)
    }

    fn check_outputs(&self, job: &Job, extra: Option<&Extra<'_>>) -> anyhow::Result<()> {
        let previous = self.previous().map(|path| files::files_of_app(&path));
        let mut inputs = Inputs::default();
        inputs.add(Kind::App, &job.inputs);
        inputs.add(Kind::Mapping, &self.mapping);
        inputs.add(Kind::Profile, &self.dm);
        inputs.add(Kind::Reference, &self.compiler.classpath);
        inputs.add(Kind::Reference, previous.iter().flatten());
        inputs.add(Kind::Reference, &self.text_profile);
        if let Some(extra) = extra {
            inputs.add(Kind::Reference, extra.inputs);
            inputs.check(extra.output, None)?;
        }
        for (input, output) in job.inputs.iter().zip(&job.outputs) {
            inputs.check(output, Some((Kind::App, input)))?;
        }
        for profile in &self.dm {
            inputs.check(profile, Some((Kind::Profile, profile)))?;
        }
        if let Some(output) = &self.mapping_out {
            inputs.check(
                output,
                self.mapping.as_deref().map(|path| (Kind::Mapping, path)),
            )?;
        }
        if let Some(report) = &self.report {
            inputs.check(report, None)?;
        }
        Ok(())
    }

    /// The bar is drawn only on a terminal.
    fn show_progress(&self, options: &mut Options) -> anyhow::Result<ProgressBar> {
        let bar = if self.quiet {
            ProgressBar::hidden()
        } else {
            ProgressBar::no_length()
        };
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}% of the code")?;
        let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            let bar = bar.clone();
            options.on_progress(move |done, total| {
                bar.update(|state| {
                    state.set_len(total);
                    state.set_pos(done.max(state.pos()));
                });
            });
        }
        Ok(bar)
    }

    fn wants_page(&self) -> bool {
        let extension = self.report.as_ref().and_then(|path| path.extension());
        extension.is_some_and(|extension| {
            ["html", "htm"]
                .iter()
                .any(|page| extension.eq_ignore_ascii_case(page))
        })
    }

    fn render_report(&self, report: &Report) -> anyhow::Result<Option<Vec<u8>>> {
        let text = match self.report {
            None => return Ok(None),
            Some(_) if self.wants_page() => {
                report.to_html(&self.input.file_name().unwrap_or_default().to_string_lossy())
            }
            Some(_) => json::document(report)?,
        };
        Ok(Some(text.into_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No known input makes the checker reject a method, so a skipped method stands in for a rejected one.
    #[test]
    fn strict_refuses_rejected_methods_only() {
        let dex = std::fs::read(dexalloc_testkit::testdata("sample/sample.dex")).unwrap();
        let mut options = Options::default();
        options.edit_methods(|_| panic!("this skips the method"));
        let mut report = dexalloc::optimize(&dex, &options).unwrap().report;
        assert!(!report.skipped.is_empty() && refuse_rejected(&report).is_ok());
        report.rejected.extend(report.skipped.pop());
        let error = refuse_rejected(&report).unwrap_err();
        assert!(error.to_string().contains("--strict"));
    }
}
