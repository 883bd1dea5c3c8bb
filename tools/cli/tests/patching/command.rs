//! Which files `dexalloc smali` touches, and what it says.

use crate::{dexalloc, read_tree, repair};
use dexalloc_testkit::{TempDir, scratch};
use std::fs;

const FINE: &str = ".class LA;\n.method static fine()V\n\t.locals 0 \n  return-void\n.end method\n";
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
    repair(folder.path());
    assert_eq!(
        fs::metadata(folder.path().join("a b/Fine.smali"))
            .unwrap()
            .modified()
            .unwrap(),
        std::time::UNIX_EPOCH
    );
    let repaired = HIGH.replace("neg-int v0, p0", "move/from16 v1, p0\n    neg-int v0, v1");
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
        "{}:8:5: would repair LA;->high(I)I (2 instructions changed or added)\n",
        file.display()
    );
    assert_eq!(outcome.stdout, listing);
    assert_eq!(read_tree(folder.path()), before);
}

#[test]
fn a_faulty_file_stays_whole_and_the_others_are_repaired() {
    let folder = folder_with(&[
        ("Bad.smali", &[FINE, HIGH, UNDEFINED]),
        ("High.smali", &[FINE, HIGH]),
    ]);
    let before = read_tree(folder.path());
    let outcome = dexalloc(&[&"smali", &folder.path().join("missing"), &folder.path()]);
    assert_eq!(outcome.status, Some(1));
    for expected in [
        "Bad.smali:13:17: error: v17 is read before any write",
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
fn a_byte_order_mark_alone_gets_a_warning() {
    let folder = folder_with(&[("Marked.smali", &["\u{feff}", FINE])]);
    let before = read_tree(folder.path());
    let outcome = dexalloc(&[&"smali", &folder.path()]);
    assert!(
        outcome.status == Some(0) && outcome.stderr.contains("Marked.smali:1:1: warning"),
        "{outcome:?}"
    );
    assert_eq!(read_tree(folder.path()), before);
}

#[cfg(unix)]
#[test]
fn links_to_files_are_kept_and_links_to_folders_are_not_followed() {
    let folder = folder_with(&[
        ("real/High.txt", &[FINE, HIGH]),
        ("app/Fine.smali", &[FINE]),
    ]);
    let (app, real) = (
        folder.path().join("app"),
        folder.path().join("real/High.txt"),
    );
    std::os::unix::fs::symlink(&real, app.join("High.smali")).unwrap();
    std::os::unix::fs::symlink(&app, app.join("cycle.smali")).unwrap();
    repair(&app);
    assert!(
        app.join("High.smali").is_symlink()
            && fs::read_to_string(real).unwrap().contains("move/from16")
    );
}
