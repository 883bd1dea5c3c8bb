//! Lines and locals before and after, as `dexdump` reads them.

mod support;

use dexalloc_testkit::{Throwing, corpus, scratch, succeed, testdata, throwing_instructions, tool};
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use support::optimize;

/// With `native_pcs`, a method without a table reports addresses.
fn lines(instructions: &[Throwing], native_pcs: bool) -> impl Iterator<Item = (&str, Option<u32>)> {
    let shows_addresses = native_pcs && instructions.iter().all(|insn| insn.line.is_none());
    instructions.iter().map(move |insn| {
        (
            &insn.what[..],
            insn.line.or(shows_addresses.then_some(insn.pc)),
        )
    })
}

/// Passes remove throwing instructions that cannot throw or be reached, but never add or reorder any.
#[track_caller]
fn assert_lines_stay(name: &str, native_pcs: bool, runs: &[&[&str]]) {
    let (Some(dexdump), Some(input)) = (tool("dexdump"), corpus(name)) else {
        return;
    };
    let folder = scratch();
    let output = folder.path().join(name);
    let before = throwing_instructions(&dexdump, &input);
    let distinct_calls = |instructions: &[Throwing]| {
        lines(instructions, native_pcs)
            .filter(|(what, _)| what.starts_with("invoke"))
            .collect::<BTreeSet<_>>()
            .len()
    };
    let calls: usize = before.values().map(|old| distinct_calls(old)).sum();
    for flags in runs {
        optimize(&input, &output, flags);
        let after = throwing_instructions(&dexdump, &output);
        for (method, new) in &after {
            let mut rest = lines(&before[method], native_pcs);
            for kept in lines(new, native_pcs) {
                assert!(
                    rest.any(|original| original == kept),
                    "{kept:?} of {method} with {flags:?}"
                );
            }
        }
        assert!(
            after != before,
            "with {flags:?} no instruction has moved, so nothing is shown"
        );
        let kept_calls: usize = after.values().map(|new| distinct_calls(new)).sum();
        assert!(
            kept_calls * 100 >= calls * 99,
            "{kept_calls} of {calls} calls are left with {flags:?}"
        );
    }
}

#[test]
fn addresses_that_stand_for_lines_stay() {
    assert_lines_stay("gson.r8.dex", true, &[&[], &["--force-rewrite"]]);
}

#[test]
fn the_lines_of_shared_pc_tables_stay() {
    assert_lines_stay("gson.r8-api21.dex", false, &[&[], &["--force-rewrite"]]);
}

#[test]
fn the_lines_of_a_dx_app_stay() {
    assert_lines_stay(
        "a2dp.Vol_137.apk",
        false,
        &[&[], &["--force-rewrite", "--debug-info", "lines"]],
    );
}

#[test]
fn the_lines_of_a_d8_app_stay() {
    assert_lines_stay("com.test.intent_filter.apk", false, &[&["--force-rewrite"]]);
}

#[test]
fn each_level_drops_what_it_says_also_from_code_that_is_kept() {
    let Some(dexdump) = tool("dexdump") else {
        return;
    };
    let folder = scratch();
    let (input, output) = (testdata("sample/sample.dex"), folder.path().join("out.dex"));
    // The methods that list a line, and those that list a local other than `this`.
    let counts = |file: &Path| {
        let dump = succeed(Command::new(&dexdump).arg("-d").arg(file));
        let methods = || dump.split("positions     :").skip(1);
        let is_named = |line: &str| {
            line.contains(" reg=") && !line.contains(" this ") && !line.contains(" (null) ")
        };
        let with_names = methods().filter(|method| method.lines().any(is_named));
        (
            methods().filter(|method| method.contains(" line=")).count(),
            with_names.count(),
        )
    };
    let after = |level| {
        assert_ne!(
            optimize(&input, &output, &["--debug-info", level])["methods"]["unchanged"],
            0
        );
        counts(&output)
    };
    let (with_lines, with_names) = counts(&input);
    assert!(with_lines > 0 && with_names > 0);
    assert_eq!(after("keep"), (with_lines, with_names));
    assert_eq!(after("lines"), (with_lines, 0));
    assert_eq!(after("none"), (0, 0));
}
