//! `dexalloc smali`.

use crate::{console, files};
use anyhow::{Context, ensure};
use clap::ValueHint;
use dexalloc::printable;
use dexalloc_package::StagedFile;
use dexalloc_smali::{BYTE_ORDER_MARK, Fault, MAX_TEXT_BYTES, RepairedMethod};
use rayon::prelude::*;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, panic};

#[derive(clap::Args)]
pub struct Args {
    /// A smali file, or a folder to search for .smali files
    #[arg(value_name = "PATH", required = true, value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    /// Write nothing; list what would change, and exit with 1 if anything would
    #[arg(long)]
    check: bool,
    /// Print only warnings and errors
    #[arg(short, long)]
    quiet: bool,
}

enum Outcome {
    Unchanged { has_byte_order_mark: bool },
    Repaired(Vec<RepairedMethod>),
    Faulty(Vec<Fault>),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut search = Search::default();
    args.paths.iter().for_each(|path| search.add(path));
    let outcomes: Vec<_> = search
        .files
        .par_iter()
        .map(|path| repair_file(path, args.check))
        .collect();
    search
        .errors
        .iter()
        .for_each(|error| console::message(format_args!("error: {error:#}")));
    let (mut repaired_files, mut repaired_methods, mut failures) = (0, 0, search.errors.len());
    for (path, outcome) in search.files.iter().zip(outcomes) {
        let path = path.display();
        match outcome {
            Ok(Outcome::Unchanged {
                has_byte_order_mark: false,
            }) => {}
            Ok(Outcome::Unchanged { .. }) => console::message(format_args!(
                "{path}:1:1: warning: the assembler refuses a byte-order mark; save the file as UTF-8 without one"
            )),
            Ok(Outcome::Repaired(methods)) => {
                repaired_files += 1;
                repaired_methods += methods.len();
                if !args.quiet {
                    let path = printable(&path.to_string());
                    console::data(
                        methods
                            .iter()
                            .map(|method| listing(&path, method, args.check))
                            .collect::<String>(),
                    )?;
                }
            }
            Ok(Outcome::Faulty(faults)) => {
                failures += 1;
                for Fault {
                    line,
                    column,
                    cause,
                    hint,
                } in faults
                {
                    console::message(format_args!("{path}:{line}:{column}: error: {cause}"));
                    console::message(format_args!("    hint: {hint}"));
                }
            }
            Err(error) => {
                failures += 1;
                console::message(format_args!("error: {error:#}"));
            }
        }
    }
    if !args.quiet {
        let verb = if args.check {
            "Would repair"
        } else {
            "Repaired"
        };
        let (methods, files) = (
            counted(repaired_methods, "method"),
            counted(search.files.len(), "file"),
        );
        let failed = if failures > 0 {
            format!("; left {} with errors", counted(failures, "path"))
        } else {
            String::new()
        };
        console::message(format_args!(
            "{verb} {methods} in {repaired_files} of {files}{failed}."
        ));
    }
    Ok(ExitCode::from(u8::from(
        failures > 0 || args.check && repaired_files > 0,
    )))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn listing(path: &str, method: &RepairedMethod, is_check: bool) -> String {
    let RepairedMethod {
        name,
        line,
        column,
        instructions,
        growth,
    } = method;
    let verb = if is_check { "would repair" } else { "repaired" };
    let frame = if *growth > 0 {
        format!(", {}", counted(*growth as usize, "more register"))
    } else {
        String::new()
    };
    format!(
        "{path}:{line}:{column}: {verb} {name} ({} changed or added{frame})\n",
        counted(*instructions, "instruction")
    )
}

fn repair_file(path: &Path, is_check: bool) -> anyhow::Result<Outcome> {
    let text = files::read(path)?;
    let result = panic::catch_unwind(|| dexalloc_smali::repair(&text));
    Ok(
        match result
            .ok()
            .with_context(|| format!("{}: internal error; please report it", path.display()))?
        {
            Ok(None) => Outcome::Unchanged {
                has_byte_order_mark: text.starts_with(BYTE_ORDER_MARK),
            },
            Ok(Some(repair)) => {
                if !is_check {
                    StagedFile::with_contents(path, &repair.text)?.commit()?;
                }
                Outcome::Repaired(repair.methods)
            }
            Err(faults) => Outcome::Faulty(faults),
        },
    )
}

/// Gathers files in a fixed order, each once, however links and arguments lead to it.
#[derive(Default)]
struct Search {
    files: Vec<PathBuf>,
    errors: Vec<anyhow::Error>,
    seen: HashSet<PathBuf>,
}

impl Search {
    fn add(&mut self, root: &Path) {
        let mut pending = vec![root.to_owned()];
        let mut has_files = false;
        while let Some(path) = pending.pop() {
            match self.visit(&path, &mut pending) {
                Ok(is_file) => has_files |= is_file,
                Err(error) => {
                    has_files = true;
                    self.errors.push(error.context(path.display().to_string()));
                }
            }
        }
        if !has_files {
            self.errors
                .push(anyhow::anyhow!("{} holds no .smali file", root.display()));
        }
    }

    /// Tells whether `path` is a file. Links to folders are not followed inside a folder, as they may form a cycle.
    fn visit(&mut self, path: &Path, pending: &mut Vec<PathBuf>) -> anyhow::Result<bool> {
        let found = fs::metadata(path)?;
        if !found.is_dir() {
            ensure!(found.is_file(), "it is neither a file nor a folder");
            ensure!(
                found.len() <= MAX_TEXT_BYTES as u64,
                "it is larger than the limit of {} MiB",
                MAX_TEXT_BYTES >> 20
            );
            self.files.extend(
                self.seen
                    .insert(path.canonicalize()?)
                    .then(|| path.to_owned()),
            );
            return Ok(true);
        }
        let start = pending.len();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            let path = entry.path();
            let is_smali = path
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("smali"));
            if entry.file_type()?.is_dir() || is_smali && !path.is_dir() {
                pending.push(path);
            }
        }
        pending[start..].sort_unstable_by(|a, b| b.cmp(a));
        Ok(false)
    }
}
