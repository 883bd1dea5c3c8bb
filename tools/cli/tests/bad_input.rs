//! Bad input and failing output: status 1, a message that names the place, and nothing half written.
#![cfg(unix)]

mod support;

use dexalloc_testkit::{Outcome, TempDir, corpus, run, scratch, testdata};
use std::fs::{self, File};
use std::process::{Command, Stdio};
use support::{dexalloc, optimize};

const OLD: &[u8] = b"the output of an earlier run";

/// A folder with the files `input` and `output`.
fn folder_with(input: &[u8]) -> TempDir {
    let folder = scratch();
    fs::write(folder.path().join("input"), input).unwrap();
    fs::write(folder.path().join("output"), OLD).unwrap();
    folder
}

/// Runs the command after some words of shell, and returns its error.
#[track_caller]
fn failure(folder: &TempDir, limits: &str, words: &str) -> String {
    let script = format!("{limits}; exec \"$0\" {words}");
    let Outcome {
        status,
        stdout,
        stderr,
    } = run(Command::new("sh")
        .args(["-c", &script])
        .arg(dexalloc().get_program())
        .current_dir(folder));
    assert_eq!((status, &stdout[..]), (Some(1), ""), "{stderr}");
    assert_eq!(fs::read(folder.path().join("output")).unwrap(), OLD);
    assert_eq!(
        fs::read_dir(folder).unwrap().count(),
        2,
        "a temporary file is left"
    );
    stderr
}

#[track_caller]
fn assert_refused(folder: &TempDir, expected: &str) {
    for words in [
        "optimize input -o output --report report.json",
        "reserve input -o output --registers 4",
        "stats input",
        "verify input",
    ] {
        let message = failure(folder, "ulimit -v 2097152", words);
        assert!(
            message.starts_with("error: input: ") && message.contains(expected),
            "{words}: {message}"
        );
    }
}

fn dex() -> Vec<u8> {
    fs::read(testdata("container/whole.dex")).unwrap()
}

fn changed(mut bytes: Vec<u8>, at: usize, new: &[u8]) -> Vec<u8> {
    bytes[at..at + new.len()].copy_from_slice(new);
    bytes
}

#[test]
fn a_damaged_dex_file_is_refused_with_an_offset() {
    for (input, expected) in [
        (Vec::new(), "at offset 0x0: the file is empty"),
        (b"<!DOCTYPE html>".to_vec(), "at offset 0x0: not a DEX file"),
        (
            dex()[..50].to_vec(),
            "at offset 0x32: the file is cut short",
        ),
        (
            dex()[..1000].to_vec(),
            "at offset 0x3e8: the file is cut short",
        ),
        (
            [dex(), vec![0]].concat(),
            "at offset 0x20: the header states",
        ),
        (
            changed(dex(), 1500, &[dex()[1500] ^ 4]),
            "at offset 0x8: the file is damaged",
        ),
        (
            changed(dex(), 4, b"042"),
            "at offset 0x4: DEX version 042 is not supported",
        ),
        (
            changed(dex(), 0x20, &[0xff; 4]),
            "at offset 0x20: the header states 4294967295 bytes, more than the limit",
        ),
    ] {
        assert_refused(&folder_with(&input), expected);
    }
}

#[test]
fn a_damaged_entry_is_named() {
    let apk = fs::read(testdata("sample/sample.apk")).unwrap();
    let within_dex = apk
        .windows(11)
        .position(|window| window == b"classes.dex")
        .unwrap()
        + 300;
    assert_refused(
        &folder_with(&changed(apk.clone(), within_dex, &[apk[within_dex] ^ 1])),
        "classes.dex: at offset 0x",
    );
    assert_refused(&folder_with(&apk[..apk.len() / 2]), "at offset 0x");
}

#[test]
fn an_oversized_file_is_refused_unread() {
    let folder = folder_with(&dex());
    File::options()
        .write(true)
        .open(folder.path().join("input"))
        .unwrap()
        .set_len(5 << 30)
        .unwrap();
    assert_refused(&folder, "the limit");
}

#[test]
fn the_file_at_fault_is_named() {
    let folder = folder_with(&dex());
    for (words, expected) in [
        (
            "optimize absent -o output",
            "error: cannot read absent: No such file",
        ),
        ("optimize . -o output", "error: cannot read .: "),
        (
            "optimize input -o absent/output",
            "error: cannot write absent/output: No such file",
        ),
        (
            "optimize input -o output --report absent/report",
            "error: cannot write absent/report: No such file",
        ),
        (
            "optimize input -o new --classpath output",
            "error: output: at offset 0x0: not a DEX file",
        ),
        (
            "optimize input -o output --report input",
            "error: input is an input",
        ),
        (
            "optimize input -o output --report output",
            "error: cannot write output: two outputs",
        ),
    ] {
        let message = failure(&folder, ":", words);
        assert!(message.starts_with(expected), "{words}: {message}");
    }
}

#[test]
fn a_full_disk_leaves_the_old_output() {
    let folder = folder_with(&dex());
    let message = failure(
        &folder,
        "trap '' XFSZ; ulimit -f 1",
        "optimize input -o output",
    );
    assert!(
        message.contains("cannot write output: File too large"),
        "{message}"
    );
    if cfg!(target_os = "linux") {
        let message = failure(&folder, ":", "optimize input -o output --report /dev/full");
        assert!(
            message.contains("cannot write /dev/full: No space left"),
            "{message}"
        );
        assert!(
            failure(&folder, ":", "stats input >/dev/full")
                .contains("cannot write to standard output")
        );
    }
}

#[test]
fn a_kill_leaves_the_old_output_or_the_whole_new_one() {
    let Some(input) = corpus("com.teleca.jamendo_35.apk") else {
        return;
    };
    let folder = scratch();
    let output = folder.path().join("out.apk");
    optimize(&input, &output, &[]);
    let whole = fs::read(&output).unwrap();
    // Each run is killed as soon as any file has more bytes than the old output.
    for _ in 0..3 {
        let folder = folder_with(b"");
        let output = folder.path().join("output");
        let mut child = dexalloc()
            .arg("optimize")
            .arg(&input)
            .arg("-o")
            .arg(&output)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let is_written = |entry: fs::DirEntry| {
            entry
                .metadata()
                .is_ok_and(|file| file.len() != OLD.len() as u64 && file.len() > 0)
        };
        while child.try_wait().unwrap().is_none()
            && !fs::read_dir(&folder).unwrap().flatten().any(is_written)
        {
            std::thread::yield_now();
        }
        child.kill().unwrap();
        child.wait().unwrap();
        let left = fs::read(output).unwrap();
        assert!(left == OLD || left == whole);
    }
}
