//! Everything but the bodies of methods stays as it is, in the eyes of baksmali and of ART.

mod support;

use dexalloc_testkit::{Oracle, Smali, corpus, scratch, testdata};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use support::optimize;

/// The text of each class, by its path.
fn disassembled(smali: &Smali, dex: &Path) -> BTreeMap<PathBuf, String> {
    let folder = scratch();
    smali.disassemble(dex, folder.path(), &["--api", "29"]);
    let (mut classes, mut pending) = (BTreeMap::new(), vec![folder.path().to_owned()]);
    while let Some(path) = pending.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => drop(classes.insert(
                path.strip_prefix(&folder).unwrap().to_owned(),
                fs::read_to_string(&path).unwrap(),
            )),
        }
    }
    assert!(!classes.is_empty());
    classes
}

/// What lies outside methods, and their parameters and annotations.
fn outline(class: &str) -> Vec<&str> {
    let (mut in_method, mut in_annotation) = (false, false);
    let mut keep = |line: &&str| {
        let starts = |directive| line.trim_start().starts_with(directive);
        in_annotation |= starts(".annotation ");
        let kept = !in_method || in_annotation || starts(".param ");
        in_annotation &= !starts(".end annotation");
        in_method = (in_method || starts(".method ")) && !starts(".end method");
        kept
    };
    class.lines().filter(&mut keep).collect()
}

#[track_caller]
fn assert_only_bodies_change(input: &Path) {
    let (Some(smali), Some(art)) = (Smali::find(), Oracle::find()) else {
        return;
    };
    let folder = scratch();
    let output = folder.path().join("out.dex");
    let before = disassembled(&smali, input);

    // Forcing it keeps the writer's output even where that is no smaller.
    optimize(input, &output, &["--exclude", "*", "--force-rewrite"]);
    assert!(fs::read(&output).unwrap() != fs::read(input).unwrap());
    assert!(disassembled(&smali, &output) == before);

    assert_ne!(optimize(input, &output, &[])["methods"]["rewritten"], 0);
    art.assert_verifies(&output);
    let after = disassembled(&smali, &output);
    assert!(after.keys().eq(before.keys()) && after != before);
    for ((path, before), after) in before.iter().zip(after.values()) {
        assert_eq!(outline(before), outline(after), "{}", path.display());
    }
}

#[test]
fn annotations_values_and_call_sites_stay() {
    assert_only_bodies_change(&testdata("container/whole.dex"));
}

#[test]
fn hidden_api_flags_stay() {
    assert_only_bodies_change(&testdata("container/hidden.dex"));
}

#[test]
fn a_real_library_stays() {
    let Some(input) = corpus("okhttp.dx.039.dex") else {
        return;
    };
    assert_only_bodies_change(&input);
}

fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()) as usize
}

/// The file of a container that starts at `start`, as one of version 039.
///
/// Its offsets count from the start of the container, so its sections stay where they are and all else becomes padding.
fn split(container: &[u8], start: usize) -> Vec<u8> {
    let sections = |start: usize| {
        let map = word(container, start + 0x34);
        (0..word(container, map)).map(move |entry| word(container, map + 12 + 12 * entry))
    };
    let headers = std::iter::successors(Some(0), |&at| {
        Some(at + word(container, at + 0x20)).filter(|&next| next < container.len())
    });
    let all: Vec<usize> = headers.flat_map(sections).collect();
    let mut file = vec![0; container.len()];
    for offset in sections(start).skip(1) {
        let end = all
            .iter()
            .copied()
            .filter(|&other| other > offset)
            .min()
            .unwrap_or(container.len());
        file[offset..end].copy_from_slice(&container[offset..end]);
    }
    file[..0x70].copy_from_slice(&container[start..start + 0x70]);
    file[4..7].copy_from_slice(b"039");
    let (size, header_entry) = (file.len(), word(&file, 0x34) + 12);
    for (at, value) in [
        (0x20, size),
        (0x24, 0x70),
        (0x68, size - 0x70),
        (0x6c, 0x70),
        (header_entry, 0),
    ] {
        file[at..at + 4].copy_from_slice(&(value as u32).to_le_bytes());
    }
    let checksum = simd_adler32::adler32(&&file[12..]);
    file[8..12].copy_from_slice(&checksum.to_le_bytes());
    file
}

#[test]
fn the_files_of_a_container_run_once_they_are_split() {
    let Some(art) = Oracle::find() else { return };
    let folder = scratch();
    let [output, first, second] =
        ["out.dex", "first.dex", "second.dex"].map(|name| folder.path().join(name));
    let report = optimize(&testdata("container/joined.dex"), &output, &[]);
    assert_eq!(
        (&report["methods"]["total"], &report["methods"]["rewritten"]),
        (&2.into(), &2.into())
    );
    let container = fs::read(output).unwrap();
    for (path, start) in [(&first, 0), (&second, word(&container, 0x20))] {
        fs::write(path, split(&container, start)).unwrap();
        art.assert_verifies(path);
    }
    assert_eq!(art.run(&[&first, &second], "fixture.First", &[]), "42\n");
}
