//! `dexalloc optimize`.

use crate::rewrite;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    rewrite: rewrite::Flags,
    /// Emit the new code even where it is no smaller (for testing)
    #[arg(long)]
    force_rewrite: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut options = args.rewrite.options()?;
    options.force_rewrite = args.force_rewrite;
    args.rewrite.run(options)
}
