use crate::with_flipped_bits;
use dexalloc_package::Place;
use dexalloc_package::profile::{DexChange, DexChanges, Findings, patch_profile};
use libdeflater::{CompressionLvl, Compressor};

const VERSIONS: [&str; 5] = ["001", "005", "009", "010", "015"];
const METHOD_IDS: u32 = 9;

fn with_same_ids(checksums: &[(u32, u32)]) -> DexChanges {
    let change = |&(old, checksum)| {
        (
            old,
            DexChange {
                checksum,
                ids: None,
            },
        )
    };
    checksums.iter().map(change).collect()
}

fn shorts(values: &[u16]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

fn words(values: &[usize]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|&value| (value as u32).to_le_bytes())
        .collect()
}

fn zlib(data: &[u8]) -> Vec<u8> {
    let mut out = vec![0; 1000];
    let length = Compressor::new(CompressionLvl::best())
        .zlib_compress(data, &mut out)
        .unwrap();
    out[..length].to_vec()
}

/// Two hot methods. The first may have three inline caches: with two classes, megamorphic, and with missing types.
fn hot_methods(version: &str, has_caches: bool) -> Vec<u8> {
    let with_classes: &[u8] = if version == "015" {
        &[4, 0, 2, 1, 0, 2, 0]
    } else {
        &[4, 0, 1, 0, 2, 1, 0, 2, 0]
    };
    let first = if has_caches {
        [&shorts(&[3, 3]), with_classes, &[8, 0, 7, 9, 0, 6]].concat()
    } else {
        shorts(&[3, 0])
    };
    [first, shorts(&[5, 0])].concat()
}

/// A profile of DEX files that each have a checksum, and may have inline caches.
fn profile(version: &str, files: &[(usize, bool)]) -> Vec<u8> {
    let (name, classes, bitmap) = (b"base.apk!classes.dex", shorts(&[1, 2]), [0xa5; 3]);
    let name_length = name.len() as u16;
    let (mut headers, mut data) = (Vec::new(), Vec::new());
    for (index, &(checksum, has_caches)) in files.iter().enumerate() {
        let hot = hot_methods(version, has_caches);
        let (fields, record) = match version {
            "001" => (
                [shorts(&[name_length, 1, 2]), words(&[checksum])],
                shorts(&[3, 1, 2]),
            ),
            "005" => (
                [shorts(&[name_length, 2]), words(&[hot.len(), checksum])],
                [&hot[..], &classes].concat(),
            ),
            "015" => (
                [
                    words(&[checksum, 4, METHOD_IDS as usize]),
                    shorts(&[name_length]),
                ],
                [
                    &shorts(&[index as u16])[..],
                    &words(&[5 + hot.len()]),
                    &shorts(&[7]),
                    &bitmap,
                    &hot,
                ]
                .concat(),
            ),
            _ => (
                [
                    shorts(&[name_length, 2]),
                    words(&[hot.len(), checksum, METHOD_IDS as usize]),
                ],
                [&hot[..], &classes, &bitmap].concat(),
            ),
        };
        headers.push([&fields.concat()[..], name].concat());
        data.push(record);
    }
    let interleaved: Vec<u8> = headers
        .iter()
        .zip(&data)
        .flat_map(|(a, b)| [&a[..], b].concat())
        .collect();
    let (count, headers, data) = (files.len() as u8, headers.concat(), data.concat());
    let compressed = |data: &[u8]| {
        [
            vec![count],
            words(&[data.len(), zlib(data).len()]),
            zlib(data),
        ]
        .concat()
    };
    let body = match version {
        "001" => [vec![count, 0], interleaved].concat(),
        "005" => [vec![count], interleaved].concat(),
        "009" => compressed(&interleaved),
        "010" => compressed(&[headers, data].concat()),
        _ => {
            let (names, methods) = (2 + headers.len(), zlib(&data));
            let table = [
                3,
                0,
                60,
                names,
                0,
                2,
                60 + names,
                6,
                0,
                3,
                66 + names,
                methods.len(),
                data.len(),
            ];
            [
                words(&table),
                vec![count, 0],
                headers,
                shorts(&[0, 1, 2]),
                methods,
            ]
            .concat()
        }
    };
    [format!("pro\0{version}\0").into_bytes(), body].concat()
}

#[test]
fn each_version_gets_the_new_checksums_and_loses_only_stale_inline_caches() {
    let checksums = with_same_ids(&[(10, 11), (20, 20)]);
    for version in VERSIONS {
        let (patched, findings) = patch_profile(
            &profile(version, &[(20, true), (10, true), (30, true)]),
            &checksums,
        )
        .unwrap();
        assert_eq!(
            patched,
            Some(profile(version, &[(20, true), (11, false), (30, true)])),
            "{version}"
        );
        let expected = Findings {
            matched: 2,
            unmatched: vec!["base.apk!classes.dex".to_owned()],
            dropped_inline_caches: if version == "001" { 0 } else { 3 },
            ..Findings::default()
        };
        assert_eq!(findings, expected, "{version}");
    }
}

#[test]
fn a_profile_of_unchanged_code_or_of_an_unknown_version_is_left() {
    let checksums = with_same_ids(&[(20, 20)]);
    assert_eq!(
        patch_profile(&profile("010", &[(20, true)]), &checksums)
            .unwrap()
            .0,
        None
    );
    assert_eq!(patch_profile(b"", &checksums).unwrap().0, None);
    let (patched, findings) = patch_profile(b"pro\x00099\0anything", &checksums).unwrap();
    assert_eq!(
        (patched, findings.unknown_version.as_deref()),
        (None, Some("099"))
    );
}

#[test]
fn damage_is_refused_with_its_offset() {
    let checksums = with_same_ids(&[(10, 11)]);
    for version in VERSIONS {
        let good = profile(version, &[(10, true), (10, false)]);
        for length in 1..good.len() {
            let error = patch_profile(&good[..length], &checksums).unwrap_err();
            assert!(
                matches!(error.place, Place::Offset(_))
                    && error.reason.contains("profile is damaged"),
                "{error}"
            );
        }
        assert!(
            with_flipped_bits(&good)
                .filter(|damaged| patch_profile(damaged, &checksums).is_err())
                .count()
                > 20
        );
    }
}
