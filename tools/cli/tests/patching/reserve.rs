//! `dexalloc reserve`, judged by dexdump and ART.

use crate::{assert_programs_run, dexalloc, programs_in, read_tree, write_tree};
use dexalloc_testkit::{
    Driver, Oracle, Smali, corpus, corpus_programs, scratch, succeed, testdata, tool,
};
use serde_json::Value;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

/// Runs the command, and returns the report's counts of methods, and the messages.
#[track_caller]
fn reserve(
    input: &Path,
    output: &Path,
    count: u32,
    flags: &[&dyn AsRef<OsStr>],
) -> (Value, String) {
    let (report, count) = (output.with_extension("json"), count.to_string());
    let arguments: [&dyn AsRef<OsStr>; 8] = [
        &"reserve",
        &input,
        &"-o",
        &output,
        &"--registers",
        &count,
        &"--report",
        &report,
    ];
    let outcome = dexalloc(&[&arguments, flags].concat());
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    (
        serde_json::from_slice::<Value>(&fs::read(report).unwrap()).unwrap()["methods"].take(),
        outcome.stderr,
    )
}

/// For each method, the lowest register that an instruction names or a parameter occupies.
fn lowest_registers(dexdump: &Path, file: &Path) -> BTreeMap<String, u32> {
    let (mut lowest, mut method, mut registers, mut ins) = (BTreeMap::new(), String::new(), 0, 0);
    for line in succeed(Command::new(dexdump).arg("-d").arg(file)).lines() {
        let number = |label: &str| {
            line.trim()
                .strip_prefix(label)?
                .trim_start()
                .strip_prefix(": ")?
                .parse::<u32>()
                .ok()
        };
        (registers, ins) = (
            number("registers").unwrap_or(registers),
            number("ins").unwrap_or(ins),
        );
        let is_code = line
            .get(..7)
            .is_some_and(|at| at.ends_with(':') && u32::from_str_radix(&at[..6], 16).is_ok());
        let Some((_, text)) = line.split_once('|').filter(|_| is_code) else {
            continue;
        };
        if text.starts_with('[') {
            method = text.split_once("] ").unwrap().1.to_owned();
            lowest.insert(method.clone(), registers - ins);
        } else if let Some(lowest) = lowest.get_mut(&method) {
            let operands = text
                .split([' ', ',', '{', '}'])
                .filter(|word| !word.is_empty())
                .skip(2);
            *lowest = operands
                .map_while(|word| word.strip_prefix('v')?.parse().ok())
                .fold(*lowest, u32::min);
        }
    }
    assert!(!lowest.is_empty());
    lowest
}

/// Reserves registers in every method, and has dexdump confirm it.
#[track_caller]
fn reserve_everywhere(dexdump: &Path, input: &Path, output: &Path, count: u32) {
    let (methods, messages) = reserve(input, output, count, &[]);
    assert!(
        methods["skipped"] == 0 && methods["rejected"] == 0,
        "{input:?}: {messages}"
    );
    let mut lowest = lowest_registers(dexdump, output);
    lowest.retain(|_, register| *register < count);
    assert!(lowest.is_empty(), "{input:?}: {lowest:?}");
}

/// Overwrites the reserved registers, with values of changing kinds, wherever the verifier lets an instruction in.
fn with_junk(class: &str, count: u32) -> String {
    let mut lines = Vec::new();
    let (mut previous, mut is_in_annotation) = ("", false);
    for (number, line) in class.lines().enumerate() {
        let statement = line.strip_prefix("    ").unwrap_or("");
        let directive = line.trim_start();
        is_in_annotation = directive.starts_with(".annotation")
            || is_in_annotation && directive != ".end annotation";
        if !is_in_annotation && statement.starts_with(|first: char| first.is_ascii_lowercase()) {
            let is_tied = statement.starts_with("move-result")
                || statement.starts_with("move-exception")
                || previous.starts_with("instance-of") && statement.starts_with("if-")
                || previous.starts_with("move-object") && statement.starts_with("instance-of")
                || previous.starts_with("move-object") && statement.starts_with("monitor-enter");
            let junk = |register: u32| match (number + register as usize) % 3 {
                0 if register + 1 < count => format!("const-wide/16 v{register}, -0x2152"),
                1 => format!("const/4 v{register}, 0x0"),
                _ => format!("const v{register}, 0x7badf00d"),
            };
            lines.extend((0..count).filter(|_| !is_tied).map(junk));
            previous = statement;
        }
        lines.push(line.to_owned());
    }
    lines.join("\n")
}

fn fill_with_junk(smali: &Smali, dex: &Path, count: u32) {
    let folder = scratch();
    smali.disassemble(dex, folder.path(), &[]);
    write_tree(folder.path(), &read_tree(folder.path()), |class| {
        with_junk(class, count)
    });
    let size = fs::metadata(dex).unwrap().len();
    smali.assemble(&[folder.path()], dex);
    assert!(fs::metadata(dex).unwrap().len() > size);
}

#[test]
fn hazards_run_with_junk_in_the_reserved_registers() {
    let (Some(art), Some(smali), Some(dexdump)) = (Oracle::find(), Smali::find(), tool("dexdump"))
    else {
        return;
    };
    let folder = scratch();
    let (input, output) = (folder.path().join("in.dex"), folder.path().join("out.dex"));
    smali.assemble(&[testdata("hazards")], &input);
    for count in 1..=12 {
        reserve_everywhere(&dexdump, &input, &output, count);
        if count == 8 || count == 12 {
            fill_with_junk(&smali, &output, count);
            assert_programs_run(&art, &output, &programs_in("hazards"));
        }
    }
}

#[test]
fn gson_computes_the_same_with_junk_in_the_reserved_registers() {
    let (Some(art), Some(smali), Some(dexdump)) = (Oracle::find(), Smali::find(), tool("dexdump"))
    else {
        return;
    };
    let (Some(gson), Some(driver)) = (corpus("gson.r8-api21.dex"), Driver::gson()) else {
        return;
    };
    let folder = scratch();
    let output = folder.path().join("out.dex");
    reserve_everywhere(&dexdump, &gson, &output, 12);
    fill_with_junk(&smali, &output, 12);
    art.assert_verifies(&output);
    driver.assert_same_output(&gson, &[&output]);
}

#[test]
fn only_chosen_and_valid_methods_change() {
    let (Some(smali), Some(dexdump)) = (Smali::find(), tool("dexdump")) else {
        return;
    };
    let class = ".class LA; .super Ljava/lang/Object;
        .method static chosen(I)I .locals 0 return p0 .end method
        .method static chosenButInvalid()I .locals 1 return v0 .end method
        .method static chosenWithoutRegisters()V .locals 0 return-void .end method
        .method static other(I)I .locals 0 return p0 .end method";
    let folder = scratch();
    let (input, output) = (folder.path().join("in.dex"), folder.path().join("out.dex"));
    fs::write(&input, smali.assemble_text(&[class])).unwrap();
    let (methods, messages) = reserve(
        &input,
        &output,
        4,
        &[&"--include", &"A.chosen*", &"--quiet"],
    );
    assert_eq!(
        ["rewritten", "skipped", "unchanged"].map(|outcome| methods[outcome].as_u64().unwrap()),
        [2, 1, 1]
    );
    assert!(
        messages.contains("warning") && messages.contains("chosenButInvalid"),
        "{messages}"
    );
    let lowest = lowest_registers(&dexdump, &output);
    let has_room = |name: &str| lowest[&format!("A.{name}")] >= 4;
    let names = [
        "chosen:(I)I",
        "chosenWithoutRegisters:()V",
        "chosenButInvalid:()I",
        "other:(I)I",
    ];
    assert_eq!(names.map(has_room), [true, true, false, false]);
}

#[test]
fn a_count_that_cannot_work_is_refused() {
    let folder = scratch();
    let output = folder.path().join("out.dex");
    let outcome = dexalloc(&[
        &"reserve",
        &testdata("sample/sample.dex"),
        &"-o",
        &output,
        &"--registers",
        &"16",
    ]);
    assert!(
        outcome.status == Some(2) && outcome.stderr.contains("at most 12") && !output.exists(),
        "{outcome:?}"
    );
}

#[test]
fn real_programs_leave_eight_registers_free() {
    let (Some(art), Some(dexdump)) = (Oracle::find(), tool("dexdump")) else {
        return;
    };
    for input in corpus_programs(&["com.teleca.jamendo_35.apk", "okhttp.d8.039.dex"]) {
        let folder = scratch();
        let output = folder.path().join(input.file_name().unwrap());
        reserve_everywhere(&dexdump, &input, &output, 8);
        art.assert_verifies(&output);
    }
}
