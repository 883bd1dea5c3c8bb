//! Programs print the same on ART after a rewrite: the hazards, ART's own tests, generated code and two libraries.

mod support;

use dexalloc_testkit::{
    Driver, Generator, Oracle, Smali, Trial, art_suite, corpus, is_thorough, repository, scratch,
    succeed, tangled_class, testdata, tool,
};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const DEXALLOC: &str = env!("CARGO_BIN_EXE_dexalloc");

/// The rules for devices change at these levels.
const FLAG_SETS: [&[&str]; 5] = [
    &[],
    &["--force-rewrite"],
    &["--force-rewrite", "--min-sdk", "15"],
    &["--force-rewrite", "--min-sdk", "21"],
    &["--force-rewrite", "--min-sdk", "24"],
];
const WHOLE_PROGRAM: &[&str] = &["--force-rewrite", "--whole-program"];

fn run_programs(paths: &[PathBuf], flag_sets: &[&[&str]]) {
    let (Some(_), Some(_), Some(_)) = (Oracle::find(), Smali::find(), tool("python3")) else {
        return;
    };
    let mut command = Command::new(repository("scripts/run-programs"));
    command.args(paths);
    for flags in flag_sets {
        command
            .args(["--", DEXALLOC, "optimize", "{in}", "-o", "{out}"])
            .args(*flags);
    }
    succeed(&mut command);
}

#[test]
fn hazards_print_what_they_should() {
    run_programs(
        &[testdata("hazards")],
        &[&FLAG_SETS[..], &[WHOLE_PROGRAM]].concat(),
    );
}

/// Each program gets one set of flags, in turn; all of them, as in a thorough run, would take most of CI's time.
#[test]
fn arts_own_tests_print_what_they_should() {
    let Some(suite) = art_suite() else {
        return;
    };
    if is_thorough() {
        return run_programs(&[suite], &FLAG_SETS);
    }
    let mut programs: Vec<PathBuf> = fs::read_dir(suite)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    programs.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension != "expected")
    });
    programs.sort();
    for (turn, flags) in FLAG_SETS.into_iter().chain([WHOLE_PROGRAM]).enumerate() {
        let share: Vec<PathBuf> = programs
            .iter()
            .skip(turn)
            .step_by(FLAG_SETS.len() + 1)
            .cloned()
            .collect();
        run_programs(&share, &[flags]);
    }
}

#[test]
fn generated_programs_print_the_same_and_give_work_to_every_pass() {
    let Some(art) = Oracle::find() else { return };
    let (generator, folder) = (Generator::new(&art, 150), scratch());
    assert!(
        generator.program(1) == generator.program(1)
            && generator.program(1) != generator.program(2)
    );
    for (seed, flags) in (0..).zip(FLAG_SETS) {
        let trial = Trial::new(&art, &generator, seed, folder.path(), true);
        assert!(
            trial.share_that_returns() > 0.6,
            "only {} of the calls return",
            trial.share_that_returns()
        );
        let faults = trial.faults(Path::new(DEXALLOC), flags);
        assert!(faults.is_empty(), "seed {seed} with {flags:?}: {faults:#?}");
    }
    let trial = Trial::new(&art, &generator, 5, folder.path(), true);
    assert_eq!(trial.faults(Path::new(DEXALLOC), WHOLE_PROGRAM), [""; 0]);
    // Other names for the registers make no code shorter.
    assert_eq!(trial.idle_passes(), ["\"names\"", "\"window\""]);
}

#[test]
fn no_tangle_of_branches_is_rejected() {
    let (Some(smali), folder) = (Smali::find(), scratch()) else {
        return;
    };
    let (input, output) = (
        folder.path().join("tangles.dex"),
        folder.path().join("out.dex"),
    );
    for seed in 0..if is_thorough() { 20 } else { 1 } {
        fs::write(&input, smali.assemble_text(&[tangled_class(seed, 5000)])).unwrap();
        for flags in &FLAG_SETS[1..] {
            let report = support::optimize(&input, &output, flags);
            assert_eq!(
                report["methods"]["rewritten"], 5000,
                "{seed} {flags:?}: {} {}",
                report["rejected"], report["skipped"]
            );
        }
    }
}

fn rewrite(input: &Path, output: &Path, flags: &[&str]) {
    succeed(
        Command::new(DEXALLOC)
            .arg("optimize")
            .args(flags)
            .arg(input)
            .arg("-o")
            .arg(output),
    );
}

#[test]
fn the_sample_app_prints_the_same() {
    let Some(art) = Oracle::find() else { return };
    let (folder, expected) = (
        scratch(),
        fs::read_to_string(testdata("sample/sample.expected")).unwrap(),
    );
    for name in ["sample.dex", "sample.apk"] {
        let output = folder.path().join(name);
        rewrite(&testdata("sample").join(name), &output, FLAG_SETS[1]);
        art.assert_verifies(&output);
        assert_eq!(
            art.run(&[&output], "com.example.sample.Main", &[]),
            expected
        );
    }
}

fn compare_libraries(driver: Option<Driver>, names: [&str; 2]) {
    let (Some(driver), folder) = (driver, scratch()) else {
        return;
    };
    for original in names.into_iter().filter_map(corpus) {
        let [copy, whole] = ["copy.dex", "whole.dex"].map(|name| folder.path().join(name));
        rewrite(&original, &copy, FLAG_SETS[1]);
        rewrite(&original, &whole, WHOLE_PROGRAM);
        driver.assert_same_output(&original, &[&copy, &whole]);
    }
}

#[test]
fn gson_computes_the_same() {
    compare_libraries(Driver::gson(), ["gson.r8.dex", "gson.r8-api21.dex"]);
}

#[test]
fn commons_math_computes_the_same() {
    compare_libraries(
        Driver::commons_math(),
        ["commons-math3.dx.dex", "commons-math3.r8.dex"],
    );
}
