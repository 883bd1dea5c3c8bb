//! The dexalloc command.

mod completions;
mod console;
mod explain;
mod files;
mod man;
mod optimize;
mod reserve;
mod rewrite;
mod smali;
mod stats;
mod summary;
mod verify;

use clap::{Parser, Subcommand};
use std::panic;
use std::process::ExitCode;
use std::sync::Mutex;

// It takes memory in huge pages, which halves the time of the steps that only one thread can do.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    Stats(stats::Args),
    /// Show what each stage makes of one method, and why each move remains
    Explain(explain::Args),
    /// Repair registers that are out of reach in smali files, in place
    Smali(smali::Args),
    /// Keep the lowest registers of methods free for an instrumenting tool
    Reserve(reserve::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// Print the manual page in roff
    Man,
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Optimize(args) => optimize::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Stats(args) => stats::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Smali(args) => smali::run(args),
        Command::Reserve(args) => reserve::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Man => man::run(),
    }
}

fn main() -> ExitCode {
    // A panic within one method is reported with that method, so only one that gets this far is printed.
    static LAST_PANIC: Mutex<String> = Mutex::new(String::new());
    panic::set_hook(Box::new(|panic| {
        if let Ok(mut last) = LAST_PANIC.lock() {
            *last = panic.to_string().replace('\n', " ");
        }
    }));
    let error = match panic::catch_unwind(|| run(Cli::parse().command)) {
        Ok(Ok(status)) => return status,
        Ok(Err(error)) => format!("{error:#}"),
        Err(_) => format!(
            "internal error: {}",
            LAST_PANIC
                .lock()
                .map(|last| last.clone())
                .unwrap_or_default()
        ),
    };
    console::message(format_args!("error: {error}"));
    ExitCode::FAILURE
}
