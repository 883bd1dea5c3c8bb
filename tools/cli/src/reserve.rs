//! `dexalloc reserve`.

use crate::rewrite;
use dexalloc::Options;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// Keep v0 to vN-1 free; at most 12
    #[arg(long, value_name = "N", value_parser = register_count)]
    registers: u32,
    /// Run the passes of `optimize` too, which may merge or drop lines
    #[arg(long)]
    optimize: bool,
    #[command(flatten)]
    rewrite: rewrite::Flags,
}

fn register_count(text: &str) -> anyhow::Result<u32> {
    let (count, limit) = (text.parse()?, Options::MAX_RESERVED_REGISTERS);
    anyhow::ensure!(
        count <= limit,
        "at most {limit} can be reserved: many instructions reach only v0 to v15, and need up to four of those"
    );
    Ok(count)
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut options = args.rewrite.options()?;
    options.reserved_registers = args.registers;
    options.registers_only = !args.optimize;
    args.rewrite.run(options)
}
