//! Sets of split APKs: as a folder, with several variants, and too large for memory.

use crate::*;
use dexalloc_testkit::{scratch, succeed, tool};

const HOOK: &str = ".class public LHook;\n.super Ljava/lang/Object;\n.method public static enter(I)V\n.registers 1\nreturn-void\n.end method";
const BASES: [&str; 2] = ["splits/base-master.apk", "splits/base-master_2.apk"];

fn dexalloc(folder: &Path, words: &str) -> Command {
    let mut command = Command::new(DEXALLOC);
    command.current_dir(folder).args(words.split(' '));
    command
}

/// Writes `set.apks`, whose two variants pack the code of these APKs in different ways, as bundletool's do.
fn write_variants(folder: &Path, apks: [PathBuf; 2]) {
    let methods = [CompressionMethod::Deflated, CompressionMethod::Stored];
    let mut members = Vec::new();
    for ((name, method), apk) in BASES.into_iter().zip(methods).zip(apks) {
        let repacked = entries(&apk)
            .into_iter()
            .map(|entry| Entry { method, ..entry });
        write_archive(&repacked.collect::<Vec<_>>(), &folder.join("member.apk"));
        members.push(Entry::stored(
            name,
            fs::read(folder.join("member.apk")).unwrap(),
        ));
    }
    write_archive(&members, &folder.join("set.apks"));
}

/// Copies an APK out of `out.apks`.
fn member(folder: &Path, name: &str) -> PathBuf {
    let path = folder.join("member.apk");
    fs::write(&path, contents(&folder.join("out.apks"), name)).unwrap();
    path
}

fn has_hook(apk: &Path) -> bool {
    let mut explain = Command::new(DEXALLOC);
    run(explain.arg("explain").arg(apk).arg("Hook.enter")).status == Some(0)
}

#[test]
fn each_command_takes_a_folder() {
    let folder = scratch();
    let folder = folder.path();
    fs::create_dir(folder.join("in")).unwrap();
    // The feature comes first, and its DEX file has the same name as that of the base.
    for (name, new_name) in [("feature", "ads"), ("base", "main")] {
        let apk = testdata(&format!("faults/linking/feature-split/{name}.apk"));
        fs::copy(apk, folder.join(format!("in/{new_name}.apk"))).unwrap();
    }
    fs::write(
        folder.join("in/._main.apk"),
        "what macOS leaves on a foreign disk",
    )
    .unwrap();
    messages(&mut dexalloc(folder, "optimize in -o first"));
    assert!(messages(&mut dexalloc(folder, "verify first")).contains(" 0 invalid"));
    assert!(succeed(&mut dexalloc(folder, "explain in Main.main")).contains("return-void"));
    let stats = succeed(&mut dexalloc(folder, "stats in"));
    assert!(
        stats.contains("ads.apk!classes.dex") && stats.contains("main.apk!classes.dex"),
        "{stats}"
    );
    succeed(&mut dexalloc(folder, "diff in first --budget 0"));

    // A split is known by its manifest, whatever its file was called in the last release.
    fs::rename(folder.join("first/main.apk"), folder.join("first/base.apk")).unwrap();
    let summary = messages(&mut dexalloc(
        folder,
        "optimize in -o second --previous first",
    ));
    assert!(summary.contains("100.0% of the code matched"), "{summary}");
    let mut onto_previous = dexalloc(folder, "optimize in -o first --previous first");
    assert_refused(
        &mut onto_previous,
        &folder.join("first"),
        &["ads.apk is an input"],
    );

    fs::write(folder.join("hook.smali"), HOOK).unwrap();
    let instrument = "instrument in -o hooked --runtime hook.smali --on-entry LHook;->enter(I)V --sites sites.json";
    messages(&mut dexalloc(folder, instrument));
    assert!(has_hook(&folder.join("hooked/main.apk")) && !has_hook(&folder.join("hooked/ads.apk")));
}

#[test]
fn each_variant_gets_the_code_and_the_mapping_that_it_would_get_alone() {
    let folder = scratch();
    let folder = folder.path();
    for name in ["app.apk", "mapping.txt"] {
        fs::copy(fixture(name), folder.join(name)).unwrap();
    }
    write_variants(folder, ["app.apk"; 2].map(fixture));
    let flags = "--force-rewrite --debug-info addresses --mapping mapping.txt --mapping-out";
    messages(&mut dexalloc(
        folder,
        &format!("optimize app.apk -o alone.apk {flags} alone.txt"),
    ));
    let summary = messages(&mut dexalloc(
        folder,
        &format!("optimize set.apks -o out.apks {flags} out.txt"),
    ));
    assert!(
        summary.contains("upload and keep") && !summary.contains("warning"),
        "{summary}"
    );
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    assert_eq!(read("out.txt"), read("alone.txt"));
    for (name, method) in BASES
        .into_iter()
        .zip([CompressionMethod::Deflated, CompressionMethod::Stored])
    {
        let alone = entries(&folder.join("alone.apk")).into_iter();
        let expected: Vec<_> = alone.map(|entry| Entry { method, ..entry }).collect();
        assert!(entries(&member(folder, name)) == expected, "{name}");
    }
}

#[test]
fn variants_with_different_code_keep_their_lines_and_say_so() {
    let folder = scratch();
    let folder = folder.path();
    messages(optimize(&fixture("app.apk"), &folder.join("other.apk")).arg("--force-rewrite"));
    let code = |apk: &Path| contents(apk, "classes.dex");
    assert_ne!(code(&folder.join("other.apk")), code(&fixture("app.apk")));
    write_variants(folder, [fixture("app.apk"), folder.join("other.apk")]);
    let words = "optimize set.apks -o out.apks --debug-info addresses --mapping-out out.txt";
    let summary = messages(&mut dexalloc(folder, words));
    assert!(
        summary.contains("classes keep their lines") && summary.contains("no line has moved"),
        "{summary}"
    );
}

#[test]
fn one_mapping_follows_the_classes_that_only_one_variant_has() {
    let (Some(dexdump), folder) = (tool("dexdump"), scratch()) else {
        return;
    };
    let folder = folder.path();
    // The second variant lacks the second DEX file, so the classes of the first are defined twice.
    let mut smaller = entries(&fixture("app.apk"));
    smaller.retain(|entry| entry.name != "classes2.dex");
    write_archive(&smaller, &folder.join("smaller.apk"));
    let inputs = [fixture("app.apk"), folder.join("smaller.apk")];
    write_variants(folder, inputs.clone());
    let words = "optimize set.apks -o out.apks --force-rewrite --debug-info addresses --mapping-out out.txt --mapping";
    let summary = messages(dexalloc(folder, words).arg(fixture("mapping.txt")));
    assert!(
        summary.contains("classes keep their lines") && summary.contains("upload and keep"),
        "{summary}"
    );
    let build = |code, mapping| retrace::Build {
        code,
        mapping: fs::read_to_string(mapping).unwrap(),
    };
    for (name, input) in BASES.into_iter().zip(inputs) {
        let before = build(input, fixture("mapping.txt")).frames(26, &dexdump);
        let after = build(member(folder, name), folder.join("out.txt")).frames(26, &dexdump);
        assert!(
            before
                .values()
                .flatten()
                .any(|(_, frames)| frames.is_some())
        );
        assert_eq!(after, before, "{name}");
    }
}

#[test]
fn the_runtime_joins_the_base_of_every_variant() {
    for second in [fixture("app.apk"), testdata("sample/sample.apk")] {
        let folder = scratch();
        let folder = folder.path();
        write_variants(folder, [fixture("app.apk"), second]);
        fs::write(folder.join("hook.smali"), HOOK).unwrap();
        let words = "instrument set.apks -o out.apks --runtime hook.smali --on-entry LHook;->enter(I)V --sites sites.json";
        messages(&mut dexalloc(folder, words));
        for name in BASES {
            assert!(has_hook(&member(folder, name)), "{name}");
        }
    }
}

#[test]
fn a_damaged_apk_in_a_set_is_named() {
    let folder = scratch();
    let folder = folder.path();
    write_variants(folder, ["app.apk"; 2].map(fixture));
    let mut set = fs::read(folder.join("set.apks")).unwrap();
    let code = contents(&fixture("app.apk"), "classes.dex");
    let start = set.windows(code.len()).position(|bytes| bytes == code);
    set[start.unwrap() + code.len() / 2] ^= 1;
    fs::write(folder.join("set.apks"), set).unwrap();
    let mut command = dexalloc(folder, "optimize set.apks -o out.apks");
    assert_refused(
        &mut command,
        folder,
        &["base-master_2.apk!classes.dex", "CRC-32"],
    );
}

/// The asset pack is larger than the limit on an entry that is read, and than all the memory that the run may have.
#[cfg(target_os = "linux")]
#[test]
fn the_apks_of_a_set_are_streamed() {
    const ASSET_BYTES: u64 = 270 << 20;
    let folder = scratch();
    let folder = folder.path();
    fs::create_dir(folder.join("in")).unwrap();
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let manifest = contents(
        &testdata("faults/linking/feature-split/feature.apk"),
        "AndroidManifest.xml",
    );
    let mut pack = ZipWriter::new(File::create(folder.join("in/pack.apk")).unwrap());
    pack.start_file("AndroidManifest.xml", stored).unwrap();
    pack.write_all(&manifest).unwrap();
    pack.start_file("assets/level", stored).unwrap();
    std::io::copy(
        &mut std::io::repeat(7).take(ASSET_BYTES),
        &mut std::io::BufWriter::new(&mut pack),
    )
    .unwrap();
    pack.finish().unwrap();
    fs::copy(fixture("app.apk"), folder.join("in/base.apk")).unwrap();
    let mut set = ZipWriter::new(File::create(folder.join("set.apks")).unwrap());
    for name in ["base.apk", "pack.apk"] {
        set.start_file(name, stored).unwrap();
        let apk = File::open(folder.join("in").join(name)).unwrap();
        std::io::copy(
            &mut std::io::BufReader::with_capacity(1 << 20, apk),
            &mut set,
        )
        .unwrap();
    }
    set.finish().unwrap();

    let script = r#"ulimit -v 250000; export RAYON_NUM_THREADS=2 MALLOC_ARENA_MAX=1
        "$0" optimize in -o out --previous set.apks && "$0" optimize set.apks -o set.apks && "$0" verify set.apks"#;
    messages(
        Command::new("sh")
            .args(["-c", script, DEXALLOC])
            .current_dir(folder),
    );
    let mut set = ZipArchive::new(File::open(folder.join("set.apks")).unwrap()).unwrap();
    let size = std::io::copy(&mut set.by_name("pack.apk").unwrap(), &mut std::io::sink()).unwrap();
    assert!(size > ASSET_BYTES && size == folder.join("out/pack.apk").metadata().unwrap().len());
}
