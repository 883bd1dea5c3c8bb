//! Split sets, odd packages, second runs, and what the summary claims.

use crate::*;
use dexalloc_testkit::{Smali, scratch};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Changes even the tiny DEX files of the fixtures.
const STRIP: &str = "--debug-info=none";

fn report_of(command: &mut Command) -> Value {
    let outcome = run(command.args(["--quiet", "--report", "-"]));
    serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}"))
}

#[test]
fn a_second_run_cannot_spoil_the_mapping() {
    for (name, mode) in [
        ("app.apk", "keep"),
        ("app.apk", "addresses"),
        ("app.aab", "addresses"),
    ] {
        let folder = scratch();
        let [app, new_mapping] = [name, "out.txt"].map(|name| folder.path().join(name));
        fs::copy(fixture(name), &app).unwrap();
        let mut command = optimize(&app, &app);
        command
            .args(["--force-rewrite", "--debug-info", mode, "--mapping"])
            .arg(fixture("mapping.txt"));
        messages(command.arg("--mapping-out").arg(&new_mapping));
        assert_refused(
            &mut command,
            folder.path(),
            &["mapping.txt", "no longer describes the code"],
        );
        // The mapping that goes with the output does serve.
        messages(
            optimize(&app, &app)
                .arg("--mapping")
                .arg(&new_mapping)
                .arg("--mapping-out")
                .arg(&new_mapping),
        );
    }
}

#[test]
fn neither_the_signature_nor_recompression_counts_as_a_saving() {
    let folder = scratch();
    let [input, output] = ["in.apk", "out.apk"].map(|name| folder.path().join(name));
    let noise: Vec<u8> = (0..100u8).flat_map(|seed| Sha256::digest([seed])).collect();
    let signature = ["META-INF/KEY.SF", "META-INF/KEY.RSA", "stamp-cert-sha256"]
        .map(|name| Entry::new(name, noise.clone()));
    write_changed("app.apk", &signature, &input);
    let report = report_of(optimize(&input, &output).args(["--exclude", "*", "--layout", "keep"]));
    let figure = |side: &str| report["download"][side].as_i64().unwrap();
    // The library of the input is not aligned, and its page of padding deflates to some dozens of bytes.
    assert!((figure("before") - figure("after")).abs() < 100);
    assert!(report["signature_bytes"].as_u64().unwrap() >= 3 * 3200);
    assert_keeps_other_entries(&fixture("app.apk"), &output);
}

#[test]
fn profiles_in_other_places_are_patched_or_named() {
    let folder = scratch();
    let [input, output] = ["in", "out"].map(|name| folder.path().join(name));
    let profile = contents(&fixture("app.apk"), "assets/dexopt/baseline.prof");
    for (name, place) in [
        ("app.apk", "assets/art-profile/baseline.prof"),
        ("app.aab", "BUNDLE-METADATA/assets.dexopt/baseline.prof"),
    ] {
        write_changed(
            name,
            &[place, "unread/other.prof"].map(|place| Entry::new(place, profile.clone())),
            &input,
        );
        let summary = messages(optimize(&input, &output).arg(STRIP));
        assert_ne!(contents(&output, place), profile);
        profiles::assert_profile_fits(&output);
        assert!(summary.contains("warning: unread/other.prof"), "{summary}");
    }
}

#[test]
fn the_metadata_of_r8_and_d8_stays_true() {
    let folder = scratch();
    let [input, output] = ["in.aab", "out.aab"].map(|name| folder.path().join(name));
    // Older versions of R8 give no size.
    for (compiler, has_size) in [("r8", true), ("r8", false), ("d8", true)] {
        let name = format!("BUNDLE-METADATA/com.android.tools/{compiler}.json");
        let metadata = |bundle: &Path| {
            let [base, feature] = ["base", "feature"].map(|module| {
                let dex = contents(bundle, &format!("{module}/dex/classes.dex"));
                let checksum: String = Sha256::digest(&dex)
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect();
                let size = if has_size {
                    format!(r#""sizeInBytes":{},"#, dex.len())
                } else {
                    String::new()
                };
                format!(r#""dexFiles":[{{"checksum":"{checksum}",{size}"startup":false}}]"#)
            });
            format!(
                r#"{{"version":"9",{base},"featureSplits":{{"featureSplits":[{{{feature}}}]}}}}"#
            )
        };
        let entry = Entry::new(&name, metadata(&fixture("app.aab")));
        write_changed("app.aab", &[entry], &input);
        messages(optimize(&input, &output).arg(STRIP));
        assert_ne!(metadata(&output), metadata(&input));
        assert_eq!(
            String::from_utf8(contents(&output, &name)).unwrap(),
            metadata(&output)
        );
    }
}

#[test]
fn a_dex_file_after_a_gap_is_an_asset() {
    let folder = scratch();
    let [input, output] = ["in.apk", "out.apk"].map(|name| folder.path().join(name));
    write_changed(
        "app.apk",
        &[Entry::new("classes4.dex", "not even DEX")],
        &input,
    );
    assert!(
        messages(optimize(&input, &output).arg(STRIP))
            .contains("classes4.dex: Android never loads it")
    );
    assert_eq!(contents(&output, "classes4.dex"), b"not even DEX");
}

#[test]
fn bytes_after_the_last_section_stay() {
    const TAIL: &[u8] = b"a packer's data.";
    let folder = scratch();
    let [input, output] = ["in.dex", "out.dex"].map(|name| folder.path().join(name));
    let mut dex = [&fs::read(testdata("sample/sample.dex")).unwrap(), TAIL].concat();
    let length = dex.len() as u32;
    dex[0x20..0x24].copy_from_slice(&length.to_le_bytes());
    let checksum = simd_adler32::adler32(&&dex[12..]);
    dex[8..12].copy_from_slice(&checksum.to_le_bytes());
    fs::write(&input, &dex).unwrap();
    messages(&mut optimize(&input, &output));
    let new = fs::read(output).unwrap();
    assert!(new.len() < dex.len() && new.ends_with(TAIL));
}

#[test]
fn splits_are_one_app_in_an_archive_and_in_a_folder() {
    let Some(smali) = Smali::find() else { return };
    let folder = scratch();
    let [set, splits, new_set, new_splits, alone] =
        ["in.xapk", "in", "out.xapk", "out", "alone.apk"].map(|name| folder.path().join(name));
    // Only the base tells that the field is not volatile, so that one load can serve for all.
    let base = ".class public LBase;\n.super Ljava/lang/Object;\n.field public count:I";
    let loads = "iget v1, p0, LBase;->count:I\nmul-int/2addr v0, v1\n".repeat(9);
    let feature = format!(
        ".class public LFeature;\n.super Ljava/lang/Object;\n.method static f(LBase;)I\n.locals 2\n.line 1\niget v0, p0, LBase;->count:I\n{loads}return v0\n.end method"
    );
    fs::create_dir(&splits).unwrap();
    let manifest = Entry::new(
        "AndroidManifest.xml",
        contents(&fixture("app.apk"), "AndroidManifest.xml"),
    );
    let mut members = vec![Entry::new("manifest.json", "{}")];
    for (name, class) in [
        ("base.apk", Some(base)),
        ("config.xhdpi.apk", None),
        ("feature.apk", Some(&feature)),
    ] {
        let code = class.map(|class| Entry::new("classes.dex", smali.assemble_text(&[class])));
        write_archive(
            &[std::slice::from_ref(&manifest), code.as_slice()].concat(),
            &splits.join(name),
        );
        members.push(Entry::new(name, fs::read(splits.join(name)).unwrap()));
    }
    write_archive(&members, &set);

    let saved = |report: Value| {
        report["units"]["before"].as_u64().unwrap() - report["units"]["after"].as_u64().unwrap()
    };
    assert_eq!(
        saved(report_of(&mut optimize(
            &splits.join("feature.apk"),
            &alone
        ))),
        0
    );
    assert!(saved(report_of(&mut optimize(&set, &new_set))) >= 16);
    messages(&mut optimize(&splits, &new_splits));
    for member in &members[1..] {
        assert_eq!(
            contents(&new_set, &member.name),
            fs::read(new_splits.join(&member.name)).unwrap()
        );
    }
    assert_eq!(contents(&new_set, "manifest.json"), b"{}");
}

#[test]
fn zlib_reproduces_each_entry_that_is_written() {
    const CHECK: &str = "
import sys, zipfile, zlib
archive, data = zipfile.ZipFile(sys.argv[1]), open(sys.argv[1], 'rb').read()
def deflated(level):
    stream = zlib.compressobj(level, zlib.DEFLATED, -15)
    return stream.compress(archive.read('classes.dex')) + stream.flush()
print(any(deflated(level) in data for level in (6, 9)))";
    let (Some(python), Some(dex)) = (
        dexalloc_testkit::tool("python3"),
        dexalloc_testkit::corpus("okhttp.d8.039.dex"),
    ) else {
        return;
    };
    let folder = scratch();
    let [input, output] = ["in.jar", "out.jar"].map(|name| folder.path().join(name));
    write_archive(&[Entry::new("classes.dex", fs::read(dex).unwrap())], &input);
    for (compression, verdict) in [("zlib", "True\n"), ("smallest", "False\n")] {
        let summary = messages(optimize(&input, &output).args(["--compression", compression]));
        assert_eq!(
            summary.contains("each update downloads them whole"),
            compression == "smallest"
        );
        assert_eq!(
            run(Command::new(&python).args(["-c", CHECK]).arg(&output)).stdout,
            verdict
        );
    }
}
