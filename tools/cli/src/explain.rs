//! `dexalloc explain`.

use crate::console::{self, message, number};
use crate::rewrite::CompilerFlags;
use crate::{files, json};
use anyhow::bail;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ValueEnum, ValueHint};
use dexalloc::explain::{self, Answer, Stage};
use std::path::PathBuf;
use std::process::ExitCode;

const MAX_LISTED: usize = 200;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Tables
    Text,
    /// The same tables for a program
    Json,
    /// One Graphviz graph for each stage
    Dot,
    /// One self-contained page
    Html,
}

#[derive(clap::Args)]
pub struct Args {
    /// Any input that `optimize` takes
    #[arg(value_hint = ValueHint::AnyPath)]
    file: PathBuf,
    /// Such as Foo.run, com.example.Foo.run or 'Lcom/example/Foo;->run(I)V'; part of a name lists the matches
    method: String,
    /// The stage to show; repeatable [default: result, but all for json and html]
    #[arg(long, value_name = "STAGE", value_delimiter = ',', value_parser = stage_parser())]
    show: Vec<&'static [Stage]>,
    /// How to write it to standard output
    ///
    /// The JSON has schema (1), method, original, dex, min_sdk, outcome, reason, frame_growth, stages, and the
    /// changes in units, registers and moves. A table is stages.STAGE.TABLE, with its rows and the number that
    /// are omitted. If the compiler gives up on the method, the changes and the later stages are missing.
    ///
    /// Output that meets a limit says so. A table has at most a million entries, and a graph 1,000 nodes. A
    /// page shows 2,000 rows of code, 20 registers, 500 rows of a table and 40 nodes.
    #[arg(long, default_value = "text", verbatim_doc_comment)]
    format: Format,
    /// List each instruction that writes, moves or reads a value, such as %7 or p1
    #[arg(long, value_name = "VALUE")]
    follow: Option<String>,
    /// R8's mapping file, for the original names; a bundle has its own
    #[arg(long, value_name = "FILE")]
    mapping: Option<PathBuf>,
    #[command(flatten)]
    compiler: CompilerFlags,
    /// Explain what `optimize --whole-program` does
    ///
    /// This shows the choice for the method; the file as a whole may still be smaller without such changes.
    /// The table call_watch_list gives each call that might be inlined one of these verdicts:
    ///
    /// - inlined: the field access stands in the place of the call.
    /// - many-targets: the receiver's type does not lead to one known method.
    /// - not-allowed: the target is no getter or setter, or would not do the same in the caller.
    /// - no-gain: the method would be no shorter, nothing reads the result, or a device may lack a class.
    #[arg(long, verbatim_doc_comment)]
    whole_program: bool,
}

fn stage_parser() -> impl TypedValueParser<Value = &'static [Stage]> {
    let names = Stage::ALL.iter().map(|stage| stage.name()).chain(["all"]);
    PossibleValuesParser::new(names).map(|name| {
        Stage::ALL
            .chunks(1)
            .find(|one| one[0].name() == name)
            .unwrap_or(Stage::ALL)
    })
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (format, default_stages) = match args.format {
        Format::Text => (explain::Format::Text, &[Stage::Result][..]),
        Format::Dot => (explain::Format::Dot, &[Stage::Result][..]),
        Format::Json => (explain::Format::Json, Stage::ALL),
        Format::Html => (explain::Format::Html, Stage::ALL),
    };
    let stages = if args.show.is_empty() {
        default_stages.to_vec()
    } else {
        args.show.concat()
    };
    let mut options = args.compiler.options()?;
    options.whole_program = args.whole_program;
    options.mapping = files::read_named(args.mapping.as_slice())?.pop();
    let (app, file, method) = (
        files::open_app(&args.file)?,
        args.file.display(),
        &args.method,
    );
    let answer = match &args.follow {
        Some(value) => explain::follow(&app, method, value, &stages, format, &options),
        None => explain::explain(&app, method, &stages, format, &options),
    };
    match answer.map_err(|error| files::blame(&args.file, error))? {
        Answer::Explained(text) => {
            console::data(match args.format {
                Format::Json => json::escape(&text),
                _ => text,
            })?;
            Ok(ExitCode::SUCCESS)
        }
        Answer::Matches(matches) if matches.is_empty() => {
            bail!("{file}: no method with code matches '{method}'")
        }
        Answer::Matches(matches) => {
            message(format_args!(
                "error: {file}: '{method}' does not name one method; it matches:"
            ));
            matches
                .iter()
                .take(MAX_LISTED)
                .for_each(|signature| message(format_args!("  {signature}")));
            if matches.len() > MAX_LISTED {
                message(format_args!(
                    "  and {} more",
                    number((matches.len() - MAX_LISTED) as u64)
                ));
            }
            Ok(ExitCode::FAILURE)
        }
    }
}
