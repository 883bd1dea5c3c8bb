//! `dexalloc diff`, and what `stats` has in common with it.

use crate::{console, files, json};
use clap::{ValueEnum, ValueHint};
use dexalloc::diff::{Build, Diff, Form};
use serde::Serialize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    /// With every entry and package
    Json,
    /// For a comment on a pull request
    Markdown,
    /// One self-contained page, with a treemap
    Html,
}

#[derive(clap::Args)]
pub struct Printing {
    /// What to print
    #[arg(long, default_value = "text")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// How many entries, packages and methods to list; JSON is not cut
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
}

#[derive(clap::Args)]
pub struct Args {
    /// The earlier build: any input that `optimize` takes
    #[arg(value_hint = ValueHint::AnyPath)]
    old: PathBuf,
    /// The later build
    #[arg(value_hint = ValueHint::AnyPath)]
    new: PathBuf,
    /// Exit with 1 if the download grows by more than this
    ///
    /// The message names the entries that have grown. For a small app, up to a few kilobytes of a change come
    /// from where gzip ends its blocks, and show under (headers and signature). Leave that much room.
    #[arg(
        long,
        value_name = "BYTES",
        allow_negative_numbers = true,
        verbatim_doc_comment
    )]
    budget: Option<i64>,
    /// The mapping file of NEW, and of OLD too if that has none and it fits [default: a bundle's own]
    #[arg(long, value_name = "FILE")]
    mapping: Option<PathBuf>,
    /// The mapping file of OLD [default: a bundle's own]
    ///
    /// If the builds come from two runs of R8 and one lacks a mapping, both keep R8's names, and a note says
    /// so. The mapping of another build is refused.
    #[arg(long, value_name = "FILE", verbatim_doc_comment)]
    old_mapping: Option<PathBuf>,
    #[command(flatten)]
    printing: Printing,
}

impl Printing {
    /// The names of the `builds` make the title of a page.
    pub fn print<T: Serialize>(
        &self,
        result: &T,
        render: fn(&T, Form<'_>, usize) -> String,
        builds: &[&Path],
    ) -> anyhow::Result<()> {
        let name = |path: &&Path| {
            path.file_name()
                .unwrap_or(path.as_os_str())
                .display()
                .to_string()
        };
        let title = builds.iter().map(name).collect::<Vec<_>>().join(" → ");
        console::data(match if self.json { Format::Json } else { self.format } {
            Format::Text => render(result, Form::Text, self.top),
            Format::Json => json::document(result)?,
            Format::Markdown => render(result, Form::Markdown, self.top),
            Format::Html => render(result, Form::Html(&title), self.top),
        })
    }
}

fn open(path: &Path, mapping: Option<PathBuf>) -> anyhow::Result<Build> {
    let app = files::open_app(path)?;
    let mapping = files::read_named(mapping.as_slice())?.pop();
    Build::of(&app, mapping).map_err(|error| files::blame(path, error))
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (old, new) = rayon::join(
        || open(&args.old, args.old_mapping),
        || open(&args.new, args.mapping),
    );
    let diff = Diff::between(&old?, new?, args.budget)?;
    args.printing
        .print(&diff, Diff::render, &[&args.old, &args.new])?;
    match diff.failure() {
        Some(failure) => anyhow::bail!(failure),
        None => Ok(ExitCode::SUCCESS),
    }
}
