//! `dexalloc instrument`.

use crate::{files, json, rewrite};
use dexalloc::Output;
use dexalloc::edit::MethodSite;
use serde::Serialize;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("hooks").required(true).multiple(true))]
pub struct Args {
    /// Where to write what each site number means, as JSON
    ///
    /// The file has schema (1), count and methods. Sites are numbered from 0. Each method has:
    ///
    /// - method, source_file and line: its signature, and where it starts.
    /// - site: the number that its entry and exit pass, if there is a hook for either.
    /// - instrumented: false if it was left as it was, so that its numbers never come.
    /// - blocks: for each its site, its address in the input, and its lines.
    /// - original: with a mapping or Kotlin's source map, the class, method, source_file and line in the
    ///   source. A block then has a list of them.
    /// - needs_mapping: present if its lines are not those of the source, and no mapping was given.
    #[arg(long, value_name = "FILE", verbatim_doc_comment)]
    sites: PathBuf,
    /// Record each call, for `to-perfetto`
    ///
    /// A trace holds about 11 million calls, unless the system property dexalloc.trace.bytes allows more.
    #[arg(long, group = "hooks", conflicts_with_all = ["on_entry", "on_exit"])]
    trace: bool,
    /// Record which blocks run, for `to-lcov`
    ///
    /// Like a trace, it goes to Android/media/ID/dexalloc, else Android/data/ID/files/dexalloc, else the app's cache.
    #[arg(long, group = "hooks", conflicts_with = "on_block")]
    coverage: bool,
    /// Classes that join the app and are not instrumented: DEX, a JAR of DEX files, or smali; repeatable
    ///
    /// If these classes can reach the app's code, a guard keeps that code from calling the hooks again. The
    /// guard costs a ThreadLocal and one more stack frame.
    #[arg(long, value_name = "FILE", verbatim_doc_comment)]
    runtime: Vec<PathBuf>,
    /// Call this first in each method, such as 'Lcom/example/Trace;->enter(I)V'
    #[arg(long, value_name = "METHOD", group = "hooks")]
    on_entry: Option<String>,
    /// Call this when a method returns or throws, with the number of its entry
    #[arg(long, value_name = "METHOD", group = "hooks")]
    on_exit: Option<String>,
    /// Call this at the start of each block
    #[arg(long, value_name = "METHOD", group = "hooks")]
    on_block: Option<String>,
    /// Run the passes of `optimize` too, which may merge or drop lines
    #[arg(long)]
    optimize: bool,
    #[command(flatten)]
    rewrite: rewrite::Flags,
}

#[derive(Serialize)]
struct Sites<'a> {
    schema: u32,
    /// The sites are numbered from 0 to one less than this.
    count: usize,
    methods: &'a [MethodSite],
}

fn sites(output: &Output) -> anyhow::Result<Vec<u8>> {
    let methods = &output.sites;
    if !methods.iter().any(|method| method.instrumented) {
        let report = &output.report;
        let cause = match report.skipped.iter().chain(&report.rejected).next() {
            Some(kept) => format!("for one, {}: {}", kept.method, kept.reason),
            None => "none with code is chosen, outside the classes of the hooks".to_owned(),
        };
        anyhow::bail!("no method could be instrumented, so nothing is written; {cause}");
    }
    json::compact(&Sites {
        schema: 1,
        count: dexalloc_recording::site_count(methods),
        methods,
    })
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut options = args.rewrite.options()?;
    options.hooks.on_entry = args.on_entry;
    options.hooks.on_exit = args.on_exit;
    options.hooks.on_block = args.on_block;
    options.hooks.trace = args.trace;
    options.hooks.coverage = args.coverage;
    options.added_classes = files::read_named(&args.runtime)?;
    options.registers_only = !args.optimize;
    let extra = rewrite::Extra {
        inputs: &args.runtime,
        output: &args.sites,
        contents: sites,
    };
    args.rewrite.run_with(options, Some(&extra))
}
