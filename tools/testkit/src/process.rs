//! Running a program to its end.

use std::process::Command;

/// What a program printed, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outcome {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command`, whatever its exit status.
#[track_caller]
pub fn run(command: &mut Command) -> Outcome {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    Outcome {
        status: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// Runs `command` and returns its standard output. Any status but 0 fails the test.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let Outcome {
        status,
        stdout,
        stderr,
    } = run(command);
    assert!(
        status == Some(0),
        "{command:?} ended with status {status:?}\n{stdout}\n{stderr}"
    );
    stdout
}
