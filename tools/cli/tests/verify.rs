//! `dexalloc verify`, beside ART.

mod support;

use dexalloc_testkit::{
    Oracle, Outcome, Smali, art_suite, corpus_programs, is_thorough, repository, run, scratch,
    testdata,
};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use support::{dexalloc, optimize};

fn verify(file: &Path, flags: &[&str]) -> Outcome {
    run(dexalloc().arg("verify").arg(file).args(flags))
}

/// Each faulty method, and whether the fault is in its locks alone.
fn findings(file: &Path) -> BTreeSet<(String, bool)> {
    let stdout = verify(file, &[]).stdout;
    let fields = stdout
        .lines()
        .map(|line| line.split('\t').collect::<Vec<_>>());
    fields
        .map(|fields| (fields[2].to_owned(), fields[0] == "lock"))
        .collect()
}

/// The methods on which the two verifiers differ.
fn differences(art: &Oracle, file: &Path) -> Vec<String> {
    let verdict = art.verify(file);
    let theirs = verdict
        .failures()
        .map(|finding| (finding.method.clone(), finding.kind == "LOCK"))
        .collect();
    findings(file)
        .symmetric_difference(&theirs)
        .map(|(method, _)| method.clone())
        .collect()
}

#[test]
fn a_valid_app_passes() {
    let Outcome {
        status,
        stdout,
        stderr,
    } = verify(&testdata("sample/sample.apk"), &["--fail-on-lock"]);
    assert_eq!((status, &stdout[..]), (Some(0), ""));
    assert!(
        stderr.ends_with(" methods, 0 invalid, 0 with unbalanced locks, 0 unchecked\n"),
        "{stderr}"
    );
}

#[test]
fn a_damaged_file_is_named() {
    let dir = scratch();
    let file = dir.path().join("cut.dex");
    fs::write(
        &file,
        &fs::read(testdata("sample/sample.dex")).unwrap()[..200],
    )
    .unwrap();
    let Outcome { status, stderr, .. } = verify(&file, &[]);
    assert!(
        status == Some(1) && stderr.contains("cut.dex: at offset"),
        "{stderr}"
    );
}

#[test]
fn unbalanced_locks_fail_only_on_request() {
    let Some(smali) = Smali::find() else { return };
    let class = ".class LA;\n.super Ljava/lang/Object;\n.method f()V\n.locals 0\nmonitor-enter p0\nreturn-void\n.end method";
    let dir = scratch();
    let file = dir.path().join("a.dex");
    fs::write(&file, smali.assemble_text(&[class])).unwrap();
    let line = format!(
        "lock\t{}\tLA;->f()V\t0x0001\tthe method returns while a monitor is held\n",
        file.display()
    );
    for (flags, status) in [(&[][..], 0), (&["--fail-on-lock"], 1)] {
        let outcome = verify(&file, flags);
        assert_eq!((outcome.status, &outcome.stdout), (Some(status), &line));
    }
}

#[test]
fn broken_methods_are_those_that_art_refuses() {
    let (Some(art), Some(smali)) = (Oracle::find(), Smali::find()) else {
        return;
    };
    let dir = scratch();
    let file = dir.path().join("broken.dex");
    let sources = [
        "tools/art-oracle/tests/Broken.smali",
        "tools/art-oracle/tests/Fixed.smali",
    ]
    .map(repository);
    smali.assemble(&[&sources[0], &sources[1], &testdata("hazards")], &file);
    assert_eq!(verify(&file, &[]).status, Some(1));
    // Both mix up classes of the platform.
    let names = differences(&art, &file)
        .into_iter()
        .map(|method| method.split('(').next().unwrap().to_owned());
    assert_eq!(
        names.collect::<Vec<_>>(),
        [
            "LBroken;->wrongFrameworkReference",
            "LBroken;->wrongReference"
        ]
    );
}

#[test]
fn art_s_own_tests_get_art_s_verdicts_and_only_what_art_refuses_is_skipped() {
    let (Some(art), Some(suite), folder) = (Oracle::find(), art_suite(), scratch()) else {
        return;
    };
    for file in fs::read_dir(suite)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        // The JARs hold the tests that are written in smali, and with them all that do not verify.
        match file.extension().and_then(|extension| extension.to_str()) {
            Some("dex") if !is_thorough() => {}
            Some("dex" | "jar") => {
                assert_eq!(differences(&art, &file), [""; 0], "{}", file.display())
            }
            _ => continue,
        }
        let report = optimize(&file, &folder.path().join("out"), &["--force-rewrite"]);
        let kept = ["skipped", "rejected"]
            .iter()
            .flat_map(|list| report[list].as_array().unwrap());
        let kept: BTreeSet<_> = kept
            .map(|kept| kept["method"].as_str().unwrap().to_owned())
            .collect();
        let invalid = findings(&file)
            .into_iter()
            .filter(|&(_, is_lock)| !is_lock)
            .map(|(method, _)| method);
        assert_eq!(
            kept,
            invalid.collect(),
            "{}: {} {}",
            file.display(),
            report["skipped"],
            report["rejected"]
        );
        assert!(
            report["methods"]["rejected"] == 0 && report["methods"]["unchanged"] == 0,
            "{}",
            file.display()
        );
    }
}

#[test]
fn apps_get_art_s_verdicts() {
    let Some(art) = Oracle::find() else { return };
    for file in corpus_programs(&["okhttp.d8.039.dex", "gson.r8.dex"]) {
        assert_eq!(verify(&file, &[]).status, Some(0), "{}", file.display());
        assert_eq!(differences(&art, &file), [""; 0], "{}", file.display());
    }
}
