//! Outputs that are not plain files, and runs that are interrupted.
#![cfg(unix)]

use dexalloc_testkit::{Outcome, TempDir, run, scratch, succeed, testdata};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

/// A folder that holds `in.dex`.
fn folder() -> TempDir {
    let folder = scratch();
    fs::copy(testdata("sample/sample.dex"), folder.path().join("in.dex")).unwrap();
    folder
}

/// A shell in which `optimize` runs dexalloc on `in.dex`.
fn shell(folder: &TempDir, script: &str) -> Command {
    let mut command = Command::new("sh");
    let function = r#"optimize() { "$0" optimize --quiet --exclude '*.main' in.dex "$@"; }"#;
    command
        .args(["-ec", &format!("{function}\n{script}")])
        .arg(env!("CARGO_BIN_EXE_dexalloc"))
        .current_dir(folder.path());
    command
}

fn names(folder: &TempDir) -> Vec<String> {
    let entries = fs::read_dir(folder.path()).unwrap();
    let mut names: Vec<String> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn a_log_that_the_shell_has_opened_keeps_its_other_lines() {
    let folder = folder();
    succeed(&mut shell(&folder, "ln -s /dev/stdout link"));
    for script in [
        "echo first >log; optimize -o out.dex --report /dev/stdout >>log; echo last >>log",
        "{ echo first; optimize -o out.dex --report /dev/stdout; echo last; } >log",
        "{ echo first; optimize -o out.dex --report link; echo last; } >log",
        "{ echo first; optimize -o out.dex --report -; echo last; } | cat >log",
        "echo first >log; optimize -o out.dex --report /dev/stderr 2>>log; echo last >>log",
        "echo first >log; optimize -o out.dex --report /dev/fd/7 7>>log; echo last >>log",
    ] {
        succeed(&mut shell(&folder, script));
        let log = fs::read_to_string(folder.path().join("log")).unwrap();
        let report = log
            .strip_prefix("first\n")
            .and_then(|rest| rest.strip_suffix("last\n"))
            .unwrap_or_else(|| panic!("{script}\n{log}"));
        let report: serde_json::Value = serde_json::from_str(report).unwrap();
        assert_eq!(report["schema"], 1, "{script}");
    }
}

#[test]
fn a_dash_is_standard_output() {
    let folder = folder();
    let script = "optimize -o - | cat >piped; optimize -o out.dex; cmp piped out.dex";
    succeed(&mut shell(&folder, script));
    assert_eq!(names(&folder), ["in.dex", "out.dex", "piped"]);
}

#[test]
fn standard_output_takes_one_output_and_the_null_device_many() {
    let folder = folder();
    let Outcome {
        status,
        stdout,
        stderr,
    } = run(&mut shell(&folder, "optimize -o - --report /dev/stdout"));
    assert_eq!((status, &stdout[..]), (Some(1), ""));
    assert!(stderr.contains("two outputs"), "{stderr}");
    succeed(&mut shell(
        &folder,
        "optimize -o /dev/null --report /dev/null",
    ));
}

#[test]
fn a_link_to_a_new_file_stays_a_link() {
    let folder = folder();
    let script = "ln -s new.dex link; optimize -o link; test -L link; test -s new.dex";
    succeed(&mut shell(&folder, script));
}

#[test]
fn an_interrupt_during_the_last_write_leaves_nothing_behind() {
    for (signal, number) in [("-INT", 2), ("-TERM", 15)] {
        let folder = folder();
        // Nobody reads the pipe, so the run stops there, with the app in its temporary file.
        succeed(&mut shell(&folder, "mkfifo pipe"));
        let mut child = Command::new(env!("CARGO_BIN_EXE_dexalloc"))
            .args("optimize in.dex -o out.dex --report pipe".split(' '))
            .current_dir(folder.path())
            .spawn()
            .unwrap();
        let is_written = |name: &String| {
            let metadata = folder.path().join(name).metadata();
            name.starts_with(".dexalloc-") && metadata.is_ok_and(|file| file.len() > 0)
        };
        while !names(&folder).iter().any(is_written) {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(20));
        }
        succeed(&mut shell(
            &folder,
            &format!("kill {signal} {}", child.id()),
        ));
        assert_eq!(child.wait().unwrap().signal(), Some(number));
        assert_eq!(names(&folder), ["in.dex", "pipe"]);
    }
}
