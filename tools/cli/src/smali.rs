//! `dexalloc smali`.

use crate::overwrites::{Inputs, Kind};
use crate::smali_files::{counted, print_finding, read_all};
use crate::{console, files, json};
use clap::ValueHint;
use dexalloc::smali::{Finding, Options, Outcome, RepairedMethod};
use dexalloc::{NamedFile, printable};
use dexalloc_package::StagedFile;
use rayon::prelude::*;
use serde::Serialize;
use similar::TextDiff;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// A smali file, a folder to search for .smali files, or - to filter standard input
    #[arg(value_name = "PATH", required = true, value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    /// Write nothing; list what would change, and exit with 1 if anything would
    #[arg(long)]
    check: bool,
    /// Write nothing; print the changes as a unified diff
    #[arg(long, conflicts_with = "json")]
    diff: bool,
    /// Print the errors, warnings and repairs as JSON
    ///
    /// The fields are schema (1), errors, warnings and repairs. Each error and warning has file, line, column,
    /// message and hint. Each repair has file, method, line, column, instructions (how many were changed or
    /// added) and growth (of the frame). If the input is -, text is what it has become.
    #[arg(long, verbatim_doc_comment)]
    json: bool,
    /// Raise .locals until every v name is a local
    #[arg(long)]
    grow: bool,
    /// Never give a value another register, or lower .locals
    #[arg(long)]
    keep_registers: bool,
    /// A library: DEX, or a JAR of class files such as android.jar; repeatable
    #[arg(long, value_name = "FILE")]
    classpath: Vec<PathBuf>,
    /// The app before it was patched, which tells a new slip from what it already had
    #[arg(long, value_name = "FILE")]
    original: Option<PathBuf>,
    /// Print only warnings and errors
    #[arg(short, long)]
    quiet: bool,
}

/// One file, or standard input if it has no path.
struct Text {
    path: Option<PathBuf>,
    file: NamedFile,
    outcome: Outcome,
}

#[derive(Serialize)]
struct InFile<'a, T> {
    file: &'a str,
    #[serde(flatten)]
    item: &'a T,
}

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    errors: Vec<InFile<'a, Finding>>,
    warnings: Vec<InFile<'a, Finding>>,
    repairs: Vec<InFile<'a, RepairedMethod>>,
    /// What standard input has become.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut options = Options::default();
    (options.grow, options.keep_registers) = (args.grow, args.keep_registers);
    options.classpath = files::read_named(&args.classpath)?;
    options.original = files::read_named(args.original.as_slice())?.pop();
    let (paths, files, mut failures) = read_all(&args.paths);
    let outcomes = dexalloc::smali::repair(&files, &options)?;
    let texts = paths.into_iter().zip(files).zip(outcomes);
    let mut texts: Vec<Text> = texts
        .map(|((path, file), outcome)| Text {
            path,
            file,
            outcome,
        })
        .collect();

    let writes = !args.check && !args.diff;
    let mut is_written = writes;
    if writes && let Err(error) = write_all(&texts, &args) {
        failures.push(error.context("no file is changed"));
        is_written = false;
        for text in &mut texts {
            text.outcome.text = None;
            text.outcome.methods.clear();
        }
    }
    failures
        .iter()
        .for_each(|error| console::message(format_args!("error: {error:#}")));
    // Standard output carries only one thing.
    let filtered = texts
        .iter()
        .find(|text| text.path.is_none() && is_written && text.outcome.errors.is_empty());
    let filtered = filtered.map(|text| text.outcome.text.as_ref().unwrap_or(&text.file.bytes));
    if args.json {
        console::data(json::document(&document(&texts, filtered))?)?;
    } else {
        for text in &texts {
            text.print_findings();
            if args.diff {
                console::data(text.diff())?;
            } else if !args.quiet && filtered.is_none() {
                console::data(text.listing(args.check))?;
            }
        }
        filtered.map(console::data).transpose()?;
    }

    let failed = failures.len()
        + texts
            .iter()
            .filter(|text| !text.outcome.errors.is_empty())
            .count();
    let changed = texts
        .iter()
        .filter(|text| text.outcome.text.is_some())
        .count();
    if !args.quiet {
        let verb = if writes { "Repaired" } else { "Would repair" };
        let methods = counted(
            texts.iter().map(|text| text.outcome.methods.len()).sum(),
            "method",
        );
        let left = (failed > 0).then(|| format!("; left {} with errors", counted(failed, "path")));
        let (files, left) = (counted(texts.len(), "file"), left.unwrap_or_default());
        console::message(format_args!(
            "{verb} {methods} in {changed} of {files}{left}."
        ));
    }
    Ok(ExitCode::from(u8::from(
        failed > 0 || args.check && changed > 0,
    )))
}

/// Writes every repaired file, or none.
fn write_all(texts: &[Text], args: &Args) -> anyhow::Result<()> {
    let mut inputs = Inputs::default();
    inputs.add(Kind::Smali, texts.iter().flat_map(|text| &text.path));
    inputs.add(Kind::Reference, args.classpath.iter().chain(&args.original));
    let repaired = texts
        .par_iter()
        .filter_map(|text| text.path.as_ref().zip(text.outcome.text.as_ref()));
    let staged = repaired.map(|(path, text)| {
        inputs.check(path, Some((Kind::Smali, path)))?;
        Ok(StagedFile::with_contents(path, text)?)
    });
    let staged: Vec<StagedFile> = staged.collect::<anyhow::Result<_>>()?;
    Ok(StagedFile::commit_all(staged)?)
}

fn document<'a>(texts: &'a [Text], filtered: Option<&Vec<u8>>) -> Document<'a> {
    fn all<'a, T>(texts: &'a [Text], list: fn(&Outcome) -> &Vec<T>) -> Vec<InFile<'a, T>> {
        let of_text = |text: &'a Text| {
            list(&text.outcome).iter().map(|item| InFile {
                file: &text.file.name,
                item,
            })
        };
        texts.iter().flat_map(of_text).collect()
    }
    Document {
        schema: 1,
        errors: all(texts, |outcome| &outcome.errors),
        warnings: all(texts, |outcome| &outcome.warnings),
        repairs: all(texts, |outcome| &outcome.methods),
        text: filtered.map(|bytes| String::from_utf8_lossy(bytes).into_owned()),
    }
}

impl Text {
    fn print_findings(&self) {
        for (severity, findings) in [
            ("error", &self.outcome.errors),
            ("warning", &self.outcome.warnings),
        ] {
            for it in findings {
                let place = (&self.file.name[..], it.line, it.column);
                print_finding(place, severity, &it.message, &it.hint);
            }
        }
    }

    fn diff(&self) -> String {
        let Some(new) = &self.outcome.text else {
            return String::new();
        };
        let [old, new] = [&self.file.bytes, new].map(|bytes| String::from_utf8_lossy(bytes));
        let name = printable(&self.file.name);
        TextDiff::from_lines(&old, &new)
            .unified_diff()
            .header(&name, &name)
            .to_string()
    }

    fn listing(&self, is_check: bool) -> String {
        let (path, verb) = (
            printable(&self.file.name),
            if is_check { "would repair" } else { "repaired" },
        );
        let line = |RepairedMethod {
                        method,
                        line,
                        column,
                        instructions,
                        growth,
                        ..
                    }: &RepairedMethod| {
            let registers = |which| format!(", {}", counted(growth.unsigned_abs() as usize, which));
            let frame = match growth {
                0 => String::new(),
                1.. => registers("more register"),
                _ => registers("fewer register"),
            };
            let count = counted(*instructions, "instruction");
            format!("{path}:{line}:{column}: {verb} {method} ({count} changed or added{frame})\n")
        };
        self.outcome.methods.iter().map(line).collect()
    }
}
