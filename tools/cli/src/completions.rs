//! `dexalloc completions`.

use crate::{Cli, console};
use clap::CommandFactory;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "dexalloc", &mut script);
    console::data(script)?;
    Ok(ExitCode::SUCCESS)
}
