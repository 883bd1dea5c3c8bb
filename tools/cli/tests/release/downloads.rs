//! The figures of the summary, against the signed file and against `bundletool get-size`.

use crate::scripts::PASSWORD;
use crate::signing::Signer;
use crate::*;
use dexalloc_testkit::{Random, corpus, scratch, succeed, tool};
use serde_json::Value;

const FRAMEWORK: &str = "/usr/share/android-framework-res/framework-res.apk";
const DEVICE: &str = r#"{"sdkVersion":35,"supportedAbis":["arm64-v8a"],"screenDensity":480,"supportedLocales":["en-US"],
    "glExtensions":["GL_KHR_texture_compression_astc_ldr"],"deviceFeatures":["reqGlEsVersion=0x30000"]}"#;
/// They save much in little time.
const FLAGS: [&str; 4] = [
    "--effort=fast",
    "--debug-info=none",
    "--report",
    "report.json",
];

/// Bytes that do not deflate.
fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut random = Random::new(seed);
    (0..length).map(|_| random.below(256) as u8).collect()
}

fn report_in(folder: &Path) -> Value {
    serde_json::from_slice(&fs::read(folder.join("report.json")).unwrap()).unwrap()
}

/// The change must be right to 0.2 points, and the size to 2%.
#[track_caller]
fn assert_is_true(figure: &Value, [before, after]: [u64; 2]) {
    let [our_before, our_after] = ["before", "after"].map(|side| figure[side].as_f64().unwrap());
    let points = 100.0 * (our_after / our_before - after as f64 / before as f64);
    assert!(
        points.abs() < 0.2 && (our_before / before as f64 - 1.0).abs() < 0.02,
        "{figure}, but it is {before} -> {after}"
    );
}

/// The entries that aapt2 makes of a manifest with this content, and of what `flags` add.
fn link(folder: &Path, attributes: &str, children: &str, flags: &[&str]) -> Vec<Entry> {
    let manifest = format!(
        r#"<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="com.example.shop"
            xmlns:dist="http://schemas.android.com/apk/distribution" android:versionCode="1" {attributes}>
            <uses-sdk android:minSdkVersion="26"/>{children}</manifest>"#
    );
    fs::write(folder.join("AndroidManifest.xml"), manifest).unwrap();
    let mut aapt2 = Command::new("aapt2");
    aapt2.args([
        "link",
        "-I",
        FRAMEWORK,
        "--manifest",
        "AndroidManifest.xml",
        "-o",
        "linked.zip",
    ]);
    succeed(aapt2.args(flags).current_dir(folder));
    entries(&folder.join("linked.zip"))
}

#[test]
fn stored_code_has_one_figure_for_a_store_and_one_for_the_signed_file() {
    let (Some(signer), Some(dex)) = (Signer::new(), corpus("okhttp.d8.039.dex")) else {
        return;
    };
    let folder = &signer.folder;
    let mut app = link(folder, "", "<application/>", &[]);
    app.push(Entry::stored("classes.dex", fs::read(dex).unwrap()));
    app.push(Entry::stored("assets/photo", noise(1, 1_500_000)));
    write_archive(&app, &folder.join("unsigned.apk"));
    let sign = |words: &str| messages(signer.command().args(words.split(' ')).args(FLAGS));
    // This signs the app and leaves its code about as it is.
    messages(
        signer
            .command()
            .args(["unsigned.apk", "app.apk", "--exclude=*", "--layout=keep"]),
    );
    let file = |name| folder.join(name).metadata().unwrap().len();
    let gzipped =
        |name| dexalloc_package::zip::download_size(&fs::read(folder.join(name)).unwrap());

    let summary = sign("app.apk stored.apk");
    assert!(
        summary.contains("--deflate-dex would take") && summary.contains("keep that copy"),
        "{summary}"
    );
    assert_is_true(
        &report_in(folder)["direct_download"],
        ["app.apk", "stored.apk"].map(file),
    );
    assert_is_true(
        &report_in(folder)["download"],
        ["app.apk", "stored.apk"].map(gzipped),
    );

    let summary = sign("app.apk deflated.apk --deflate-dex");
    assert!(
        !summary.contains("would take") && summary.contains("keep that copy"),
        "{summary}"
    );
    assert_is_true(
        &report_in(folder)["direct_download"],
        ["app.apk", "deflated.apk"].map(file),
    );
    assert_is_true(
        &report_in(folder)["download"],
        ["app.apk", "deflated.apk"].map(gzipped),
    );
    let code = Entry::new(
        "classes.dex",
        contents(&folder.join("stored.apk"), "classes.dex"),
    );
    assert!(entries(&folder.join("deflated.apk")).contains(&code));
}

#[test]
fn the_saving_of_a_small_app_is_true_wherever_gzip_cuts_its_blocks() {
    let (Some(dex), Some(_), folder) = (corpus("okhttp.d8.039.dex"), tool("aapt2"), scratch())
    else {
        return;
    };
    let folder = folder.path();
    let manifest = link(folder, "", "<application/>", &[]);
    let [input, output] = ["in.apk", "out.apk"].map(|name| folder.join(name));
    let gzipped = |path| dexalloc_package::zip::download_size(&fs::read(path).unwrap()) as i64;
    for shift in [0, 4_000, 8_000, 12_000] {
        let more = [
            Entry::stored("assets/before", noise(1, shift)),
            Entry::stored("classes.dex", fs::read(&dex).unwrap()),
            Entry::stored("assets/after", noise(2, 40_000)),
        ];
        write_archive(&[&manifest[..], &more].concat(), &input);
        messages(optimize(&input, &output).args(FLAGS).current_dir(folder));
        let figure = &report_in(folder)["download"];
        let saved = figure["before"].as_i64().unwrap() - figure["after"].as_i64().unwrap();
        let truth = gzipped(&input) - gzipped(&output);
        assert!(
            500 * (saved - truth).abs() < gzipped(&input),
            "{saved}, not {truth}"
        );
        assert_eq!(
            &diff::document(&mut diff::diff(&input, &output))["download"],
            figure
        );
    }
}

#[test]
fn the_padding_before_libraries_does_not_swallow_the_saving() {
    let (Some(signer), Some(dex)) = (Signer::new(), corpus("gson.r8.dex")) else {
        return;
    };
    let folder = &signer.folder;
    let mut app = link(folder, "", "<application/>", &[]);
    app.push(Entry::stored("classes.dex", fs::read(dex).unwrap()));
    for (seed, abi) in (0..).zip(["arm64-v8a", "armeabi-v7a", "x86_64"]) {
        app.push(Entry::stored(
            &format!("lib/{abi}/liba.so"),
            noise(seed, 5_000),
        ));
    }
    app.push(Entry::stored("assets/large", noise(3, 20_000)));
    app.extend((10..70).map(|seed| Entry::stored(&format!("assets/{seed}"), noise(seed, 701))));
    let [input, output] = ["in.apk", "out.apk"].map(|name| folder.join(name));
    write_archive(&app, &input);
    messages(signer.command().args(["in.apk", "out.apk"]).args(FLAGS));
    assert_keeps_other_entries(&input, &output);
    succeed(
        Command::new("zipalign")
            .args(["-c", "-p", "4"])
            .arg(&output),
    );

    // The input has no padding at all. Each library may now have less of it than one asset takes.
    let report = report_in(folder);
    assert_eq!(
        report["direct_download"]["after"],
        output.metadata().unwrap().len()
    );
    let growth = |name: &str| {
        report[name]["after"].as_i64().unwrap() - report[name]["before"].as_i64().unwrap()
    };
    let padding = growth("file_bytes") - growth("dex_bytes");
    assert!(padding < 3 * 800, "{padding}");
}

#[test]
fn code_is_deflated_even_if_it_stays_but_never_if_the_device_needs_it_stored() {
    let (Some(_), folder) = (tool("aapt2"), scratch()) else {
        return;
    };
    let folder = folder.path();
    let [input, output] = ["in.apk", "out.apk"].map(|name| folder.join(name));
    // Code that has been through such a run stays as it is in the next.
    let leave_code = ["--exclude=*", "--layout=keep"];
    messages(optimize(&fixture("app.apk"), &output).args(leave_code));
    let dex = contents(&output, "classes.dex");
    let write = |application| {
        let mut app = link(folder, "", application, &[]);
        app.push(Entry::stored("classes.dex", dex.clone()));
        write_archive(&app, &input);
    };
    write(r#"<application android:useEmbeddedDex="true"/>"#);
    assert_refused(
        optimize(&input, &output).arg("--deflate-dex"),
        folder,
        &["useEmbeddedDex"],
    );
    assert!(!messages(&mut optimize(&input, &output)).contains("--deflate-dex"));

    write(r#"<application android:useEmbeddedDex="false"/>"#);
    messages(
        optimize(&input, &output)
            .args(leave_code)
            .args(["--deflate-dex", "--quiet"]),
    );
    assert!(entries(&output).contains(&Entry::new("classes.dex", dex.clone())));
    let summary = messages(optimize(&fixture("app.aab"), &output).arg("--deflate-dex"));
    assert!(
        summary.contains("warning: --deflate-dex does nothing"),
        "{summary}"
    );
}

/// The modules of a bundle with alternatives of each kind. Every one is so large that counting it wrongly shows.
fn write_modules(folder: &Path, dex: Vec<u8>) {
    let mut seeds = 0..;
    let mut large = || noise(seeds.next().unwrap(), 60_000);
    for (place, count) in [
        ("drawable-xhdpi", 2),
        ("drawable-xxhdpi", 1),
        ("drawable-xxxhdpi", 2),
        ("mipmap-hdpi", 1),
        ("mipmap-xxhdpi", 1),
        ("raw", 1),
        ("raw-de", 1),
        ("raw-en-rGB", 1),
    ] {
        let place = folder.join("res").join(place);
        fs::create_dir_all(&place).unwrap();
        for number in 0..count {
            fs::write(place.join(format!("picture{number}.webp")), large()).unwrap();
        }
    }
    // A device takes the drawing for any density in the place of the pictures.
    for (name, bytes) in [
        ("drawable-anydpi/arrow.xml", b"<shape/>".to_vec()),
        ("drawable-xxhdpi/arrow.webp", large()),
        (
            "values/strings.xml",
            br#"<resources><string name="title">Extras</string></resources>"#.to_vec(),
        ),
    ] {
        let path = folder.join("res").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    succeed(
        Command::new("aapt2")
            .args(["compile", "--dir", "res", "-o", "res.zip"])
            .current_dir(folder),
    );

    let add = |module: &str, mut linked: Vec<Entry>, more: Vec<Entry>| {
        linked[0].name = format!("manifest/{}", linked[0].name);
        write_archive(
            &[linked, more].concat(),
            &folder.join(format!("{module}.zip")),
        );
    };
    let mut files = vec![Entry::new("dex/classes.dex", dex)];
    for name in [
        "lib/arm64-v8a/liba.so",
        "lib/armeabi-v7a/liba.so",
        "lib/x86_64/liba.so",
        "assets/art/a",
        "assets/art#tcf_astc/a",
        "assets/art#tcf_etc2/a",
        "assets/voice#lang_en/a",
        "assets/voice#lang_fr/a",
    ] {
        files.push(Entry::new(name, large()));
    }
    add(
        "base",
        link(folder, "", "<application/>", &["--proto-format", "res.zip"]),
        files,
    );
    // The titles of the features are resources of the base.
    link(folder, "", "<application/>", &["res.zip"]);
    fs::rename(folder.join("linked.zip"), folder.join("base.apk")).unwrap();
    let condition = |text| {
        format!("<dist:install-time><dist:conditions>{text}</dist:conditions></dist:install-time>")
    };
    for (module, delivery) in [
        ("later", "<dist:on-demand/>".to_owned()),
        ("modern", condition(r#"<dist:min-sdk dist:value="30"/>"#)),
        ("legacy", condition(r#"<dist:max-sdk dist:value="29"/>"#)),
    ] {
        let children = format!(
            r#"<dist:module dist:instant="false" dist:title="@com.example.shop:string/title"><dist:delivery>{delivery}</dist:delivery><dist:fusing dist:include="true"/></dist:module>
            <application android:hasCode="{}"/>"#,
            module == "later"
        );
        let attributes = format!(r#"split="{module}" android:isFeatureSplit="true""#);
        let mut files = vec![Entry::new(&format!("assets/{module}"), large())];
        if module == "later" {
            files.push(Entry::new(
                "dex/classes.dex",
                fs::read(testdata("sample/sample.dex")).unwrap(),
            ));
        }
        add(
            module,
            link(
                folder,
                &attributes,
                &children,
                &["--proto-format", "-I", "base.apk"],
            ),
            files,
        );
    }
    let config = r#"{"optimizations":{"splitsConfig":{"splitDimension":[{"value":"TEXTURE_COMPRESSION_FORMAT"}]}}}"#;
    fs::write(folder.join("config.json"), config).unwrap();
}

#[test]
fn a_bundle_and_its_splits_count_what_bundletool_gives_one_device() {
    let (Some(signer), Some(jar), Some(dex)) = (
        Signer::new(),
        corpus("bundletool.jar"),
        corpus("okhttp.d8.039.dex"),
    ) else {
        return;
    };
    let folder = &signer.folder;
    let bundletool = |words: &str| {
        let mut java = Command::new("java");
        java.args(["-XX:TieredStopAtLevel=1", "-jar"])
            .arg(&jar)
            .args(words.split(' '));
        if words.starts_with("build-apks") {
            java.args([
                "--ks=my keys.p12",
                "--ks-key-alias=my key",
                &format!("--ks-pass=pass:{PASSWORD}"),
            ]);
        }
        succeed(java.current_dir(folder))
    };
    let size = |name: &str| {
        let sizes = bundletool(&format!(
            "get-size total --apks={name}.apks --device-spec=device.json"
        ));
        sizes
            .trim()
            .rsplit(',')
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let figure = |input: &str, output: &str| {
        let summary = messages(
            optimize(input.as_ref(), output.as_ref())
                .args(FLAGS)
                .current_dir(folder),
        );
        assert!(
            summary.contains("API 35, arm64-v8a, xxhdpi, English"),
            "{summary}"
        );
        report_in(folder)["download"].clone()
    };
    fs::write(folder.join("device.json"), DEVICE).unwrap();
    write_modules(folder, fs::read(dex).unwrap());
    bundletool(
        "build-bundle --modules=base.zip,later.zip,modern.zip,legacy.zip --config=config.json --output=app.aab",
    );
    let of_bundle = figure("app.aab", "out.aab");
    let sizes = ["app", "out"].map(|name| {
        bundletool(&format!(
            "build-apks --bundle={name}.aab --output={name}.apks"
        ));
        size(name)
    });
    assert_is_true(&of_bundle, sizes);

    // A rewritten set is laid out otherwise than bundletool's splits of the rewritten bundle, so it is measured itself. It
    // has no signatures, and neither has a copy of the input with no method changed.
    let of_set = figure("app.apks", "set.apks");
    let mut copy = optimize("app.apks".as_ref(), "copy.apks".as_ref());
    succeed(
        copy.args(["--exclude=*", "--layout=keep"])
            .current_dir(folder),
    );
    let sizes = [sizes[0], sizes[0] + size("set") - size("copy")];
    assert_is_true(&of_set, sizes);

    // Without the table of contents, the manifests tell the same.
    fs::create_dir(folder.join("splits")).unwrap();
    for apk in entries(&folder.join("app.apks")) {
        if apk.name.starts_with("splits/") {
            fs::write(folder.join(apk.name), apk.contents).unwrap();
        }
    }
    assert_is_true(&figure("splits", "new splits"), sizes);
}

#[test]
fn a_run_that_measures_nothing_writes_the_same() {
    let folder = scratch();
    let [measured, quiet] = ["measured", "quiet"].map(|name| folder.path().join(name));
    let mut options = dexalloc::Options::default();
    options.skip_download = true;
    for name in ["app.apk", "app.aab"] {
        messages(&mut optimize(&fixture(name), &measured));
        messages(optimize(&fixture(name), &quiet).arg("--quiet"));
        assert!(fs::read(&measured).unwrap() == fs::read(&quiet).unwrap());
        let output = dexalloc::optimize(&fs::read(fixture(name)).unwrap(), &options);
        assert_eq!(output.unwrap().report.download, None);
    }
}
