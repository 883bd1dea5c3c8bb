//! The dexalloc executable.

use std::process::ExitCode;

// The allocator of musl, which the static binary would use, lets only one thread work at a time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ExitCode::from(dexalloc_cli::run(std::env::args_os()))
}
