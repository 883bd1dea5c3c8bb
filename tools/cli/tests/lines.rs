//! Lines and locals before and after, as `dexdump` reads them.

mod support;

use dexalloc_testkit::{corpus, scratch, succeed, testdata, tool};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use support::optimize;

const THROWING: [&str; 21] = [
    "invoke",
    "iget",
    "iput",
    "sget",
    "sput",
    "aget",
    "aput",
    "new-",
    "fill",
    "throw",
    "check-cast",
    "instance-of",
    "array-length",
    "monitor",
    "const-string",
    "const-class",
    "const-method",
    "div-int",
    "div-long",
    "rem-int",
    "rem-long",
];

#[derive(Default)]
struct Method {
    /// The address of each throwing instruction, and its text without registers and encoding.
    throwing: Vec<(u32, String)>,
    positions: Vec<(u32, u32)>,
    locals: Vec<String>,
}

impl Method {
    /// Each throwing instruction with its line. With `native_pcs`, a method without a table reports addresses.
    fn lines(&self, native_pcs: bool) -> Vec<(&str, Option<u32>)> {
        let line_of = |pc: u32| match self.positions.iter().rfind(|&&(at, _)| at <= pc) {
            None if native_pcs && self.positions.is_empty() => Some(pc),
            entry => entry.map(|&(_, line)| line),
        };
        self.throwing.iter().map(|(pc, text)| (&text[..], line_of(*pc))).collect()
    }
}

fn dump(dexdump: &Path, file: &Path) -> BTreeMap<String, Method> {
    let mut methods: Vec<(String, Method)> = Vec::new();
    let hex = |text: &str| u32::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok();
    for line in succeed(Command::new(dexdump).arg("-d").arg(file)).lines() {
        let code = line.split_once('|').map(|(_, code)| code);
        if let Some((_, name)) = code.filter(|code| code.starts_with('[')).and_then(|code| code.split_once("] ")) {
            methods.push((name.to_owned(), Method::default()));
        }
        let Some((_, method)) = methods.last_mut() else { continue };
        if let Some((Some(pc), text)) = code.and_then(|code| code.split_once(": ")).map(|(pc, text)| (hex(pc), text)) {
            let name = text.split([' ', '/']).next().unwrap();
            let index = text.rsplit_once('@').and_then(|(_, index)| hex(index));
            if THROWING.iter().any(|prefix| name.starts_with(prefix)) {
                method.throwing.push((pc, format!("{name} {index:?}")));
            }
        } else if let Some((Some(pc), line)) = line.split_once(" line=").map(|(pc, line)| (hex(pc), line)) {
            method.positions.push((pc, line.parse::<i64>().unwrap() as u32));
        } else if let Some((_, local)) = line.split_once(" reg=") {
            method.locals.extend(local.split(' ').nth(1).map(str::to_owned));
        }
    }
    methods.into_iter().collect()
}

/// Passes remove throwing instructions that cannot throw or be reached, but never add or reorder any.
#[track_caller]
fn assert_lines_stay(name: &str, native_pcs: bool, runs: &[&[&str]]) {
    let (Some(dexdump), Some(input)) = (tool("dexdump"), corpus(name)) else { return };
    let folder = scratch();
    let output = folder.path().join(name);
    let before = dump(&dexdump, &input);
    for flags in runs {
        optimize(&input, &output, flags);
        let after = dump(&dexdump, &output);
        assert!(after.keys().eq(before.keys()));
        let (mut moved, mut calls, mut kept_calls) = (0, 0, 0);
        for ((method, old), new) in before.iter().zip(after.values()) {
            let (old_lines, new_lines) = (old.lines(native_pcs), new.lines(native_pcs));
            let mut rest = old_lines.iter();
            for kept in &new_lines {
                assert!(rest.any(|original| original == kept), "{kept:?} of {method} with {flags:?}");
            }
            let distinct_calls = |lines: &[(&str, Option<u32>)]| {
                lines.iter().filter(|(text, _)| text.starts_with("invoke")).collect::<BTreeSet<_>>().len()
            };
            calls += distinct_calls(&old_lines);
            kept_calls += distinct_calls(&new_lines);
            moved += usize::from(old.throwing != new.throwing);
        }
        assert!(moved > 0, "with {flags:?} no instruction has moved, so nothing is shown");
        assert!(kept_calls * 100 >= calls * 99, "{kept_calls} of {calls} calls are left with {flags:?}");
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
    assert_lines_stay("a2dp.Vol_137.apk", false, &[&[], &["--force-rewrite", "--debug-info", "lines"]]);
}

#[test]
fn the_lines_of_a_d8_app_stay() {
    assert_lines_stay("com.test.intent_filter.apk", false, &[&["--force-rewrite"]]);
}

#[test]
fn each_level_drops_what_it_says_also_from_code_that_is_kept() {
    let Some(dexdump) = tool("dexdump") else { return };
    let folder = scratch();
    let (input, output) = (testdata("sample/sample.dex"), folder.path().join("out.dex"));
    let named = |method: &Method| method.locals.iter().any(|name| name != "this" && name != "(null)");
    let counts = |file: &Path| {
        let methods = dump(&dexdump, file);
        let with_lines = methods.values().filter(|method| !method.positions.is_empty()).count();
        (with_lines, methods.values().filter(|method| named(method)).count())
    };
    let after = |level| {
        assert_ne!(optimize(&input, &output, &["--debug-info", level])["methods"]["unchanged"], 0);
        counts(&output)
    };
    let (with_lines, with_names) = counts(&input);
    assert!(with_lines > 0 && with_names > 0);
    assert_eq!(after("keep"), (with_lines, with_names));
    assert_eq!(after("lines"), (with_lines, 0));
    assert_eq!(after("none"), (0, 0));
}
