//! The dexalloc command, as one function that the executable and the Python package call.
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod app;
mod assemble;
mod completions;
mod console;
mod diff;
mod explain;
mod files;
mod instrument;
mod json;
mod man;
mod optimize;
mod overwrites;
mod recordings;
mod reserve;
mod rewrite;
mod signals;
mod smali;
mod smali_files;
mod stats;
mod summary;
mod verify;

use clap::{Parser, Subcommand};
use std::ffi::OsString;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

const DONE: u8 = 0;
const FAILED: u8 = 1;
const BAD_USAGE: u8 = 2;

/// Re-allocates the registers of DEX bytecode, and checks every method it rewrites
#[derive(Parser)]
#[command(name = "dexalloc", version)]
#[command(
    after_help = "Exit status: 0 done; 1 bad input, a failed check or an I/O error; 2 bad usage."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make the code of a DEX, APK, JAR or bundle smaller
    Optimize(optimize::Args),
    /// Check the structure, types and locks of every method
    Verify(verify::Args),
    /// Show where the bytes are, and what the choice of registers costs
    ///
    /// The JSON has these fields:
    ///
    /// - schema (1), download, dex_bytes and notes; for a bundle or a set also the device that is counted.
    /// - by_kind and by_entry, with kind, download and unpacked bytes; an entry also has its name.
    /// - by_package, with name, download, methods and unpacked code_bytes.
    /// - The counts methods, units (of 16 bits), registers, moves and tax. The tax is the sum of move_tax,
    ///   three_address_tax (arithmetic that is not /2addr) and constant_tax (const/16 that would fit const/4).
    /// - sections, with name and bytes.
    /// - dex_files, with name, version, bytes, classes, ids and those counts.
    /// - worst_methods, the twenty with the highest tax, with dex, method, original and those counts.
    #[command(verbatim_doc_comment)]
    Stats(stats::Args),
    /// Compare two builds: download, installed bytes and ids, by package and by method
    ///
    /// The JSON has these fields, in which a change is {"before": N, "after": N}:
    ///
    /// - schema (1), device and notes, as in stats.
    /// - download, dex_download, dex_bytes, file_bytes, classes and methods, each a change.
    /// - ids, with a change for each table.
    /// - by_kind, by_entry and by_package, as in stats, but with a change for each figure.
    /// - by_method, with name and the changes code_bytes and methods. It lists only what has changed, as do
    ///   by_entry and by_package.
    /// - budget, with bytes, exceeded_by (0 if it holds) and causes, the names of the entries that have grown.
    #[command(verbatim_doc_comment)]
    Diff(diff::Args),
    /// Show what each stage makes of one method, and why each move remains
    Explain(explain::Args),
    /// Check smali files as one app, and repair in place what does not assemble
    Smali(smali::Args),
    /// Assemble smali files to DEX, with registers for what does not fit as written
    Assemble(assemble::Args),
    /// Keep the lowest registers of methods free for an instrumenting tool
    Reserve(reserve::Args),
    /// Make an app record its calls or its coverage, or call hooks of your own
    ///
    /// It fails if no method can be instrumented, or if a chosen method calls a hook already.
    Instrument(instrument::Args),
    /// Turn what `instrument --trace` has recorded into a trace for Perfetto
    ToPerfetto(recordings::Args),
    /// Turn what `instrument --coverage` has recorded into LCOV
    ToLcov(recordings::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// Print the manual page in roff
    Man,
}

fn dispatch(command: Command) -> anyhow::Result<ExitCode> {
    signals::clean_up_on_interrupt()?;
    match command {
        Command::Optimize(args) => optimize::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Stats(args) => stats::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Smali(args) => smali::run(args),
        Command::Assemble(args) => assemble::run(args),
        Command::Reserve(args) => reserve::run(args),
        Command::Instrument(args) => instrument::run(args),
        Command::ToPerfetto(args) => recordings::to_perfetto(&args),
        Command::ToLcov(args) => recordings::to_lcov(&args),
        Command::Completions(args) => completions::run(args),
        Command::Man => man::run(),
    }
}

/// Runs a command line, which starts with the program's name, and returns the exit status.
///
/// It sets the panic hook and the handlers of interrupts, so it is meant to be the whole of a process.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let command = match Cli::try_parse_from(args.into_iter().map(Into::into)) {
        Ok(cli) => cli.command,
        Err(usage) => {
            // A reader of the help text that has gone away is no error.
            let _ = usage.print();
            return if usage.use_stderr() { BAD_USAGE } else { DONE };
        }
    };
    start_log();
    match catching_panics(|| dispatch(command)) {
        Ok(status) if status == ExitCode::SUCCESS => DONE,
        Ok(_) => FAILED,
        Err(error) => {
            console::message(format_args!("error: {error:#}"));
            FAILED
        }
    }
}

/// Prints the compiler's decisions on standard error if `DEXALLOC_LOG` asks for them.
fn start_log() {
    let filter = env_logger::Env::new().filter_or("DEXALLOC_LOG", "off");
    // A program that embeds the command may have a logger already, which then stays.
    let _ = env_logger::try_init_from_env(filter);
}

/// A panic within one method is reported with that method, so only one that gets this far is printed.
fn catching_panics(work: impl FnOnce() -> anyhow::Result<ExitCode>) -> anyhow::Result<ExitCode> {
    static LAST_PANIC: Mutex<String> = Mutex::new(String::new());
    let last_panic = || LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner);
    panic::set_hook(Box::new(move |panic| {
        *last_panic() = panic.to_string().replace('\n', " ");
    }));
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(anyhow::anyhow!("internal error: {}", last_panic())))
}
