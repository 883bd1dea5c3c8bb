//! Slips at random in disassembled libraries. What `dexalloc smali` lets pass must assemble and verify.

use crate::{dexalloc, raised_frame, read_tree};
use dexalloc_testkit::{Oracle, Random, Smali, corpus, is_thorough, scratch};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

/// Each word of a row is easily written for another.
const CONFUSED: &[&[&str]] = &[
    &[
        "move-result ",
        "move-result-object ",
        "move-result-wide ",
        "move-exception ",
    ],
    &[
        "invoke-virtual ",
        "invoke-direct ",
        "invoke-static ",
        "invoke-interface ",
        "invoke-super ",
    ],
    &[
        "iget ",
        "iget-object ",
        "iget-boolean ",
        "iget-wide ",
        "iput ",
        "iput-object ",
    ],
    &["sget ", "sget-object ", "sput ", "sput-object "],
    &[
        "aget ",
        "aget-object ",
        "aget-char ",
        "aput ",
        "aput-object ",
    ],
    &["return ", "return-object ", "return-wide ", "throw "],
    &["move ", "move-object ", "move-wide "],
    &["const/4 ", "const-wide/16 "],
    &["new-instance ", "check-cast ", "const-class "],
    &[".locals ", ".registers "],
    &[
        " public ",
        " private ",
        " static ",
        " native ",
        " abstract ",
        " final ",
        " public private ",
        " ",
    ],
    &[
        "Ljava/lang/String;",
        "Ljava/lang/Object;",
        "Ljava.lang.String;",
        "Ljava/lang/String",
        "I",
        "J",
    ],
    &[" v0", " v1", " v2", " p0", " p1", " v16", " $new"],
    &[", ", " ", ",\u{a0}"],
    &[" 0x1", " 0x10", " 0x12345", " 1.5"],
    &[":cond_0", ":cond_1", ":goto_0", ":try_start_0", ":catch_0"],
];

fn slip(class: &str, random: &mut Random) -> String {
    let mut lines: Vec<String> = class
        .lines()
        .filter(|line| !line.is_empty())
        .map(str::to_owned)
        .collect();
    let Some(first) = lines.iter().position(|line| line.starts_with(".method")) else {
        return class.to_owned();
    };
    let at = random.between(first as u32, lines.len() as u32 - 1) as usize;
    match random.below(10) {
        0 => drop(lines.remove(at)),
        1 => lines.insert(at, lines[at].clone()),
        2 => lines.swap(at - 1, at),
        3 | 4 => {
            let Some(frame) = lines[..at]
                .iter()
                .rposition(|line| raised_frame(line, 0).is_some())
            else {
                return class.to_owned();
            };
            let (next, raised) = raised_frame(&lines[frame], random.pick(&[0, 1, 2, 16])).unwrap();
            let name = if random.percent(30) {
                "$text".to_owned()
            } else {
                format!("v{next}")
            };
            let argument = random.pick(&[&name, &name, "p0"]);
            let call = format!(
                "invoke-static {{{argument}}}, Ljava/lang/String;->valueOf(Ljava/lang/Object;)Ljava/lang/String;"
            );
            lines[frame] = raised;
            lines.insert(at, format!("const-string {name}, \"patch\"\n{call}"));
        }
        _ => {
            let row = random.pick(CONFUSED);
            let places =
                (first..lines.len()).flat_map(|line| row.iter().map(move |&word| (line, word)));
            let places =
                places.filter(|&(line, word)| word.len() > 1 && lines[line].contains(word));
            if let Some((line, word)) = random.pick_from(places) {
                lines[line] = lines[line].replacen(word, random.pick(row), 1);
            }
        }
    }
    lines.join("\n") + "\n"
}

fn assert_what_passes_is_valid(library: &str, seeds: std::ops::Range<u64>) {
    let (Some(art), Some(smali), Some(library)) = (Oracle::find(), Smali::find(), corpus(library))
    else {
        return;
    };
    let folder = scratch();
    let (sources, dex) = (
        folder.path().join("smali"),
        folder.path().join("patched.dex"),
    );
    smali.disassemble(&library, &sources, &["--use-locals"]);
    let classes: BTreeMap<PathBuf, String> = read_tree(&sources)
        .into_iter()
        .map(|(path, text)| (sources.join(path), text))
        .collect();
    let core = art.core_library();
    let mut refusals = Vec::new();
    for seed in seeds {
        let mut random = Random::new(seed);
        classes
            .iter()
            .for_each(|(path, text)| fs::write(path, slip(text, &mut random)).unwrap());
        let mut slipped: BTreeSet<&PathBuf> = classes.keys().collect();
        // Each file with an error is set right again, as its patcher would, until the folder passes.
        loop {
            let outcome = dexalloc(&[
                &"smali",
                &"--json",
                &"--check",
                &"--classpath",
                &core,
                &sources,
            ]);
            let document: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap();
            let errors = document["errors"].as_array().unwrap();
            assert!(
                errors
                    .iter()
                    .all(|error| !error["hint"].as_str().unwrap().contains("report")),
                "seed {seed}: {errors:#?}"
            );
            let faulty: Vec<PathBuf> = errors
                .iter()
                .map(|error| error["file"].as_str().unwrap().into())
                .collect();
            // A slip in one file can also show only in another, which names its class.
            let is_elsewhere = faulty.iter().all(|path| !slipped.contains(path));
            let is_named = |path: &PathBuf| {
                let class = classes[path]
                    .lines()
                    .next()
                    .unwrap()
                    .rsplit(' ')
                    .next()
                    .unwrap();
                errors
                    .iter()
                    .any(|error| error["message"].as_str().unwrap().contains(class))
            };
            let blamed: Vec<&PathBuf> = slipped
                .iter()
                .copied()
                .filter(|&path| {
                    if is_elsewhere {
                        is_named(path)
                    } else {
                        faulty.contains(path)
                    }
                })
                .collect();
            if blamed.is_empty() {
                break;
            }
            for path in blamed {
                fs::write(path, &classes[path]).unwrap();
                slipped.remove(path);
            }
        }
        assert!(
            slipped.len() > classes.len() / 10 && slipped.len() < classes.len() * 9 / 10,
            "{} slips pass",
            slipped.len()
        );
        let outcome = dexalloc(&[&"smali", &"-q", &"--classpath", &core, &sources]);
        assert_eq!(outcome.status, Some(0), "seed {seed}: {}", outcome.stderr);
        match smali.try_assemble(&[&sources], 28, &dex) {
            Err(errors) => refusals.push(format!("seed {seed}: {errors}")),
            Ok(()) => {
                // Unbalanced locks are valid: a device only counts them as the method runs.
                let verdict = art.verify(&dex);
                let failures = verdict.failures().filter(|finding| finding.kind != "LOCK");
                refusals.extend(failures.map(|finding| format!("seed {seed}: {finding:?}")));
            }
        }
    }
    assert!(refusals.is_empty(), "{}", refusals.join("\n"));
}

#[test]
fn what_passes_of_slips_in_r8_output_is_valid() {
    assert_what_passes_is_valid("gson.r8-api21.dex", 0..if is_thorough() { 60 } else { 4 });
}

#[test]
fn what_passes_of_slips_in_d8_output_is_valid() {
    assert_what_passes_is_valid(
        "okhttp.d8.039.dex",
        100..if is_thorough() { 160 } else { 104 },
    );
}
