//! Which files `dexalloc smali` touches, and what it says.

use crate::{dexalloc, read_tree};
use dexalloc_testkit::{TempDir, scratch};
use std::fs;

const FINE: &str = ".class LA;\n.super Ljava/lang/Object;\n.method static fine()V\n\t.locals 0 \n  return-void\n.end method\n";
const HIGH: &str =
    ".method static high(I)I\n    .locals 16\n    neg-int v0, p0\n    return v0\n.end method\n";
const UNDEFINED: &str = ".method static undefined()I\n    .locals 20\n    neg-int v0, v17\n    return v0\n.end method\n";

fn folder_with(files: &[(&str, &[&str])]) -> TempDir {
    let folder = scratch();
    for (name, parts) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, parts.concat()).unwrap();
    }
    folder
}

#[test]
fn only_what_needs_repair_is_written() {
    let folder = folder_with(&[
        ("a b/Fine.smali", &[FINE]),
        ("a b/c/High.SMALI", &[FINE, HIGH]),
        ("notes.txt", &[HIGH]),
    ]);
    let fine = fs::File::open(folder.path().join("a b/Fine.smali")).unwrap();
    fine.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(dexalloc(&[&"smali", &folder.path()]).status, Some(0));
    assert_eq!(
        fs::metadata(folder.path().join("a b/Fine.smali"))
            .unwrap()
            .modified()
            .unwrap(),
        std::time::UNIX_EPOCH
    );
    let repaired = HIGH.replace(".locals 16", ".locals 15");
    let texts: Vec<String> = read_tree(folder.path())
        .into_iter()
        .map(|(_, text)| text)
        .collect();
    assert_eq!(texts, [FINE, &format!("{FINE}{repaired}"), HIGH]);
}

#[test]
fn check_lists_each_method_once_and_writes_nothing() {
    let folder = folder_with(&[("High.smali", &[FINE, HIGH])]);
    let (file, before) = (folder.path().join("High.smali"), read_tree(folder.path()));
    let outcome = dexalloc(&[&"smali", &"--check", &folder.path(), &file]);
    assert_eq!(outcome.status, Some(1));
    let listing = format!(
        "{}:9:5: would repair LA;->high(I)I (1 instruction changed or added, 1 fewer register)\n",
        file.display()
    );
    assert_eq!(outcome.stdout, listing);
    assert_eq!(read_tree(folder.path()), before);
}

#[test]
fn a_faulty_file_stays_whole_and_the_others_are_repaired() {
    let folder = folder_with(&[
        ("a/Bad.smali", &[FINE, HIGH, UNDEFINED]),
        ("b/High.smali", &[FINE, HIGH]),
    ]);
    let before = read_tree(folder.path());
    let outcome = dexalloc(&[&"smali", &folder.path().join("missing"), &folder.path()]);
    assert_eq!(outcome.status, Some(1));
    for expected in [
        "Bad.smali:14:17: error: v17 is read before any write",
        "\n    hint: ",
        "missing: No such file",
    ] {
        assert!(outcome.stderr.contains(expected), "{}", outcome.stderr);
    }
    let after = read_tree(folder.path());
    assert!(
        after.len() == 2 && after[0] == before[0] && after[1] != before[1],
        "{after:?}"
    );
}

#[test]
fn a_folder_without_smali_is_an_error() {
    let outcome = dexalloc(&[&"smali", &folder_with(&[("classes.dex", &[""])]).path()]);
    assert!(
        outcome.status == Some(1) && outcome.stderr.contains("holds no .smali file"),
        "{outcome:?}"
    );
}

#[test]
fn a_byte_order_mark_is_removed_with_a_warning() {
    let folder = folder_with(&[("Marked.smali", &["\u{feff}", FINE])]);
    let outcome = dexalloc(&[&"smali", &folder.path()]);
    assert!(
        outcome.status == Some(0) && outcome.stderr.contains("Marked.smali:1:1: warning"),
        "{outcome:?}"
    );
    assert_eq!(read_tree(folder.path())[0].1, FINE);
}

#[test]
fn a_dash_filters_standard_input() {
    let folder = folder_with(&[("High.smali", &[FINE, HIGH])]);
    let input = fs::File::open(folder.path().join("High.smali")).unwrap();
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_dexalloc"))
        .args(["smali", "-"])
        .stdin(input)
        .output()
        .unwrap();
    assert!(output.status.success());
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        [FINE, HIGH].concat().replace(".locals 16", ".locals 15")
    );
}

#[test]
fn diff_and_json_say_what_would_change_and_what_is_wrong() {
    let folder = folder_with(&[
        ("a/High.smali", &[FINE, HIGH]),
        ("b/Bad.smali", &[FINE, UNDEFINED]),
    ]);
    let before = read_tree(folder.path());
    let diff = dexalloc(&[&"smali", &"--diff", &folder.path().join("a")]).stdout;
    assert!(
        diff.starts_with("--- ") && diff.contains("\n-    .locals 16\n+    .locals 15\n"),
        "{diff}"
    );
    let outcome = dexalloc(&[&"smali", &"--json", &"--check", &folder.path()]);
    let document: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
    let error = &document["errors"][0];
    assert!(error["file"].as_str().unwrap().ends_with("Bad.smali") && error["hint"].is_string());
    assert_eq!((&error["line"], &error["column"]), (&9.into(), &17.into()));
    assert_eq!(
        error["message"],
        "v17 is read before any write, on at least one path"
    );
    assert_eq!(document["repairs"][0]["method"], "LA;->high(I)I");
    assert_eq!(
        (outcome.status, read_tree(folder.path())),
        (Some(1), before)
    );
}

#[cfg(unix)]
#[test]
fn links_to_files_are_kept_and_links_to_folders_are_not_followed() {
    let folder = folder_with(&[
        ("real/High.txt", &[FINE, HIGH]),
        ("app/b/Fine.smali", &[FINE]),
    ]);
    let (app, real) = (
        folder.path().join("app"),
        folder.path().join("real/High.txt"),
    );
    std::os::unix::fs::symlink(&real, app.join("High.smali")).unwrap();
    std::os::unix::fs::symlink(&app, app.join("cycle.smali")).unwrap();
    assert_eq!(dexalloc(&[&"smali", &app]).status, Some(0));
    assert!(
        app.join("High.smali").is_symlink()
            && fs::read_to_string(real).unwrap().contains(".locals 15")
    );
}
