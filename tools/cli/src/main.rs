//! The dexalloc executable.

use std::process::ExitCode;

// It takes memory in huge pages, which halves the time of the steps that only one thread can do.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ExitCode::from(dexalloc_cli::run(std::env::args_os()))
}
