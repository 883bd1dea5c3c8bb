//! Runs the command.

use dexalloc_testkit::{Outcome, run};
use serde_json::Value;
use std::fs;
use std::path::Path;
use std::process::Command;

pub fn dexalloc() -> Command {
    Command::new(env!("CARGO_BIN_EXE_dexalloc"))
}

/// Runs `optimize`, which must succeed, and returns its report. That lies beside `output`.
#[track_caller]
pub fn optimize(input: &Path, output: &Path, flags: &[&str]) -> Value {
    let report = output.with_extension("json");
    let Outcome {
        status,
        stdout,
        stderr,
    } = run(dexalloc()
        .arg("optimize")
        .arg(input)
        .arg("-o")
        .arg(output)
        .arg("--report")
        .arg(&report)
        .args(flags));
    assert_eq!((status, &stdout[..]), (Some(0), ""), "{stderr}");
    serde_json::from_slice(&fs::read(report).unwrap()).unwrap()
}
