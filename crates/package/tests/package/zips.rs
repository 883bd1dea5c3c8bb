use crate::with_flipped_bits;
use dexalloc_package::zip::{Archive, Level, Packed, Writer, estimate_download_size};
use dexalloc_package::{Error, Input, Place};
use std::io::{Cursor, Read, Write};
use zip::CompressionMethod::{self, Deflated, Stored};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

fn archive<'a>(
    entries: impl IntoIterator<Item = (&'a str, CompressionMethod, &'a [u8])>,
) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, method, contents) in entries {
        writer
            .start_file(
                name,
                SimpleFileOptions::default().compression_method(method),
            )
            .unwrap();
        writer.write_all(contents).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn copy(bytes: &[u8]) -> Result<Vec<u8>, Error> {
    let input = Input::from_bytes(bytes);
    let archive = Archive::open(&input)?;
    let mut out = Vec::new();
    let mut writer = Writer::new(&archive, &mut out);
    for entry in archive.entries() {
        archive.read(entry)?;
        writer.copy(entry)?;
    }
    writer.finish()?;
    Ok(out)
}

fn contents(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).unwrap();
    let read = |index| {
        let mut contents = Vec::new();
        archive
            .by_index(index)
            .unwrap()
            .read_to_end(&mut contents)
            .unwrap();
        contents
    };
    (0..ZipArchive::new(Cursor::new(bytes)).unwrap().len())
        .map(read)
        .collect()
}

/// Where the first central header starts.
fn directory(bytes: &[u8]) -> usize {
    bytes
        .windows(4)
        .position(|window| window == b"PK\x01\x02")
        .unwrap()
}

#[test]
fn stored_entries_are_aligned_and_copying_again_changes_nothing() {
    let names = ["a", "bb", "lib/x.so", "ccc", "dddd", "lib/y.so"];
    let once = copy(&archive(names.map(|name| (name, Stored, name.as_bytes())))).unwrap();
    let mut reader = ZipArchive::new(Cursor::new(&once)).unwrap();
    for name in names {
        let alignment = if name.ends_with(".so") { 16384 } else { 4 };
        assert_eq!(
            reader.by_name(name).unwrap().data_start().unwrap() % alignment,
            0,
            "{name}"
        );
    }
    assert_eq!(contents(&once), names.map(str::as_bytes));
    assert_eq!(copy(&once).unwrap(), once);
}

#[test]
fn the_count_of_entries_may_reach_and_pass_16_bits() {
    for count in [0xffff, 0x10001] {
        let names: Vec<_> = (0..count).map(|number| number.to_string()).collect();
        let copied = copy(&archive(
            names.iter().map(|name| (name.as_str(), Stored, &[][..])),
        ))
        .unwrap();
        assert_eq!(ZipArchive::new(Cursor::new(copied)).unwrap().len(), count);
    }
}

#[test]
fn a_replaced_entry_keeps_its_method() {
    let old = archive([("a", Stored, &b"old"[..]), ("b", Deflated, b"old")]);
    let input = Input::from_bytes(&old);
    let archive = Archive::open(&input).unwrap();
    let mut new = Vec::new();
    let mut writer = Writer::new(&archive, &mut new);
    for entry in archive.entries() {
        writer
            .replace(entry, &Packed::new(entry, vec![7; 1000], Level::Default))
            .unwrap();
    }
    assert_eq!(writer.finish().unwrap(), new.len() as u64);
    assert_eq!(contents(&new), [[7; 1000]; 2]);
    let mut reader = ZipArchive::new(Cursor::new(new)).unwrap();
    assert_eq!(
        [0, 1].map(|index| reader.by_index(index).unwrap().compression()),
        [Stored, Deflated]
    );
}

#[test]
fn damage_is_refused_with_its_place_or_does_no_harm() {
    let good = archive([
        ("a", Deflated, &b"abcabcabcabc"[..]),
        ("b", Stored, b"xyz"),
        ("c", Deflated, b""),
    ]);
    for length in 0..good.len() {
        assert!(
            matches!(copy(&good[..length]).unwrap_err().place, Place::Offset(_)),
            "cut at {length}"
        );
    }
    for damaged in with_flipped_bits(&good) {
        match copy(&damaged) {
            Ok(copied) => assert_eq!(contents(&copied), contents(&good)),
            Err(error) => assert!(matches!(error.place, Place::Offset(_)), "{error}"),
        }
    }
}

#[test]
fn an_archive_that_is_cut_short_is_not_taken_for_one_inside_it() {
    let inner = archive([("classes.dex", Stored, &b"inner"[..])]);
    let outer = archive([
        ("assets/plugin.jar", Stored, &inner[..]),
        ("classes.dex", Stored, b"outer"),
    ]);
    assert!(
        copy(&outer[..outer.len() - 30])
            .unwrap_err()
            .reason
            .contains("cut short")
    );
    let padded = [&outer[..], &[0; 100]].concat();
    assert_eq!(copy(&padded).unwrap(), copy(&outer).unwrap());
}

#[test]
fn entries_past_the_limits_are_refused_before_they_are_inflated() {
    let good = archive([("classes.dex", Deflated, &[0; 1000][..])]);
    for (size, cause) in [
        (300 << 20, "limit is 256 MiB"),
        (17 << 20, "limit is 200 to 1"),
        (999, "more than its stated"),
    ] {
        let mut claiming = good.clone();
        claiming[directory(&good) + 24..][..4].copy_from_slice(&u32::to_le_bytes(size));
        let error = copy(&claiming).unwrap_err();
        assert!(error.reason.contains(cause), "{error}");
        assert_eq!(error.entry.as_deref(), Some("classes.dex"));
    }
}

#[test]
fn entries_that_share_their_data_are_refused() {
    let mut bytes = archive([("a", Stored, &b"x"[..]), ("b", Stored, b"y")]);
    let compressed_size = directory(&bytes) + 20;
    bytes[compressed_size] = 20;
    assert!(copy(&bytes).unwrap_err().reason.contains("overlaps"));
}

#[test]
fn samples_of_large_stored_entries_come_close_to_deflating_them_all() {
    let mut random = dexalloc_testkit::Random::new(1);
    let noise: Vec<u8> = (0..7 << 20).map(|_| random.below(256) as u8).collect();
    let digits: Vec<u8> = noise.iter().map(|byte| byte % 10).collect();
    let zeros = vec![0; 9 << 20];
    let bytes = archive([
        ("noise", Stored, &noise[..]),
        ("empty", Stored, &[]),
        ("deflated", Deflated, &noise[..500_000]),
        ("zeros", Stored, &zeros),
        ("digits", Stored, &digits),
    ]);
    let archive = Archive::open(&Input::from_bytes(bytes)).unwrap();
    let entries: Vec<_> = archive
        .entries()
        .iter()
        .map(|entry| (&archive, entry))
        .collect();
    let exact: u64 = entries
        .iter()
        .map(|(_, entry)| archive.download_size(entry).unwrap())
        .sum();
    let estimate = estimate_download_size(&entries).unwrap();
    // An error of 2% in a download moves a saving of 10% by 0.2 points.
    assert!(
        estimate != exact && estimate.abs_diff(exact) < exact / 50,
        "{estimate} for {exact}"
    );
}
