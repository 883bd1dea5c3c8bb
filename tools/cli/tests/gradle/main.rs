//! The Gradle plugin, in a real Gradle with the stand-in for the Android Gradle plugin.
//!
//! Starting Gradle is costly, so one test takes one project through all cases, each of which builds on the last.
//!
//! The plugin is published with `scripts/gradle-repository`, and builds the app of `tools/gradle-plugin/test`, which is
//! R8's output with a dynamic feature. In `addresses` mode the app crashes on ART, and R8's retrace must give the right
//! frames from each uploaded mapping. The stand-in follows the source of AGP 8.3 and 9.0, and of the plugins of
//! Crashlytics, Sentry, Compose and Flutter; each of its classes names its model.
#![cfg(unix)]

mod project;

use project::{DEXALLOC, Project, sha256};
use std::fs;
use std::io::{Cursor, Read};

const EVERYTHING: &str = "-Pscenario=addresses assembleRelease bundleRelease installRelease \
    packageReleaseUniversalApk assemblePlain bundlePlain assembleSkipped assembleDebug";
const APK: &str = "build/outputs/apk/release/app.apk";
const BUNDLE: &str = "build/outputs/bundle/release/app.aab";
const MAPPING: &str = "build/outputs/mapping/release/mapping.txt";
const PLAIN_APK: &str = "build/outputs/apk/plain/app.apk";
const R8_CODE: [&str; 2] = [
    "fixtures/r8/base/classes.dex",
    "fixtures/r8/features/feature-checkout/classes.dex",
];

#[test]
fn a_release_goes_from_gradle_to_the_crash_report() {
    let Some(project) = Project::new() else {
        return;
    };
    let log = project.build(EVERYTHING);
    assert!(log.contains("last-release.aab does not exist"), "{log}");
    let is_a_saving =
        |line: &str| line.contains("code of release goes") && line.contains("bytes (-");
    assert!(log.lines().any(is_a_saving), "{log}");
    every_package_holds_the_same_new_code(&project);
    the_uploads_retrace_a_crash(&project);
    every_form_of_the_mapping_and_the_metadata_is_new(&project);
    each_variant_gets_its_own_treatment(&project);
    nothing_is_optimised_twice(&project);
    the_next_release_follows_the_last(&project);
    faults_fail_the_build_and_say_why(&project);
    flags_on_tasks_and_a_folder_of_mappings_work_with_the_oldest_agp(&project);
}

#[track_caller]
fn entry(project: &Project, archive: &str, name: &str) -> Vec<u8> {
    let mut archive = zip::ZipArchive::new(Cursor::new(project.read(archive))).unwrap();
    let mut bytes = Vec::new();
    let mut entry = archive.by_name(name).unwrap();
    entry.read_to_end(&mut bytes).unwrap();
    bytes
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

/// The base module's and the feature's.
fn code_of(project: &Project, bundle: &str) -> [Vec<u8>; 2] {
    ["base", "checkout"].map(|module| entry(project, bundle, &format!("{module}/dex/classes.dex")))
}

fn report(project: &Project, variant: &str) -> serde_json::Value {
    serde_json::from_slice(&project.read(&format!("build/reports/dexalloc/{variant}.json")))
        .unwrap()
}

/// The script calls `whenTaskAdded`, and the APK and the bundle still have their usual places.
fn every_package_holds_the_same_new_code(project: &Project) {
    let code = code_of(project, BUNDLE);
    for (new, old) in code.iter().zip(R8_CODE) {
        assert!(*new != project.read(old), "{old}");
    }
    assert!(code[0].len() < project.read(R8_CODE[0]).len());
    for apk in [APK, "build/outputs/flutter-apk/app-release.apk"] {
        assert!(entry(project, apk, "classes.dex") == code[0], "{apk}");
    }
    for name in ["universal.apk", "installed.apks"] {
        let path = format!("build/intermediates/release/{name}");
        assert!(code_of(project, &path) == code, "{name}");
    }
}

fn the_uploads_retrace_a_crash(project: &Project) {
    let [base, feature] = R8_CODE.map(|name| project.read(name));
    let [_, expected] = project.crash([&base, &feature], "fixtures/r8/mapping.txt");
    assert!(
        expected.contains("Checkout.parse(Checkout.java:12)") && expected.contains("JsonReader"),
        "{expected}"
    );
    let [base, feature] = code_of(project, BUNDLE);
    let [printed, with_r8s] = project.crash([&base, &feature], "fixtures/r8/mapping.txt");
    assert_ne!(with_r8s, expected, "no line has moved");

    for reporter in ["crashlytics", "sentry"] {
        let id = text(entry(project, BUNDLE, &format!("base/assets/{reporter}")));
        assert_eq!(text(entry(project, APK, &format!("assets/{reporter}"))), id);
        let upload = format!("uploads/{reporter}/{id}");
        assert_eq!(project.crash([&base, &feature], &upload)[1], expected);

        // From AGP 8.12 on, Crashlytics finds a mapping by the id in the frames.
        let upload = text(project.read(&upload));
        let map_id = upload
            .lines()
            .find_map(|it| it.strip_prefix("# pg_map_id: "));
        assert!(printed.contains(&format!("(r8-map-id-{}:", map_id.unwrap())));
        assert!(!text(project.read("fixtures/r8/mapping.txt")).contains(map_id.unwrap()));
    }
}

fn every_form_of_the_mapping_and_the_metadata_is_new(project: &Project) {
    let copied = text(project.read("build/tmp/minifyReleaseWithR8/copied.txt"));
    assert!(copied.contains("dexalloc_lines"));
    let partitions = "build/intermediates/release/mapping.prt";
    assert!(text(entry(project, partitions, "all")) == copied);
    assert!(!entry(project, partitions, "METADATA").is_empty());
    let mapping = text(project.read(MAPPING));
    assert!(mapping == copied + "ComposeStackTrace -> $$compose:\n");
    let for_play = "BUNDLE-METADATA/com.android.tools.build.obfuscation/proguard.map";
    assert!(text(entry(project, BUNDLE, for_play)) == mapping);

    let metadata = "BUNDLE-METADATA/com.android.tools/r8.json";
    let metadata = text(entry(project, BUNDLE, metadata));
    for dex in code_of(project, BUNDLE) {
        assert!(metadata.contains(&sha256(&dex)), "{metadata}");
    }
}

fn each_variant_gets_its_own_treatment(project: &Project) {
    let code = |variant: &str| {
        let apk = format!("build/outputs/apk/{variant}/app.apk");
        entry(project, &apk, "classes.dex")
    };
    let unminified = project.read("fixtures/d8/classes.dex");
    assert!(code("skipped") == project.read(R8_CODE[0]));
    assert!(code("debug") == unminified);
    assert!(code("plain").len() < unminified.len());

    let runs = project.take_runs();
    let [release, plain] = &runs[..] else {
        panic!("{runs:?}");
    };
    for (run, words) in [
        (release, ["release/baseline-prof.txt", "last-release.aab"]),
        (plain, ["plain/merged-prof.txt", "last-plain.apk"]),
    ] {
        assert!(words.iter().all(|word| run.contains(word)), "{run}");
    }
    // No reporter would get the mapping of a variant that is not minified, so its lines stay.
    assert!(!plain.contains("addresses"), "{plain}");
    assert_eq!(report(project, "plain")["min_sdk"]["value"], 24);
}

fn nothing_is_optimised_twice(project: &Project) {
    let outputs = || {
        let plain = entry(project, PLAIN_APK, "classes.dex");
        (code_of(project, BUNDLE), project.read(MAPPING), plain)
    };
    let first = outputs();

    project.write(
        "fixtures/d8/no-code.txt",
        "D8's task runs, and writes nothing",
    );
    let log = project.build(EVERYTHING);
    for line in [
        "Reusing configuration cache",
        ":minifyReleaseWithR8 UP-TO-DATE",
        ":mergeDexPlain\n",
    ] {
        assert!(log.contains(line), "{line}: {log}");
    }
    assert!(outputs() == first);

    fs::remove_dir_all(project.path("build")).unwrap();
    let log = project.build(EVERYTHING);
    assert!(log.contains(":minifyReleaseWithR8 FROM-CACHE"), "{log}");
    assert!(outputs() == first);
    assert_eq!(project.take_runs(), [""; 0]);
}

fn the_next_release_follows_the_last(project: &Project) {
    assert!(report(project, "release")["previous"].is_null());
    project.write("last-release.aab", project.read(BUNDLE));
    project.write("last-plain.apk", project.read(PLAIN_APK));
    project.build(EVERYTHING);
    for variant in ["release", "plain"] {
        let previous = &report(project, variant)["previous"];
        assert_eq!(previous["matched"], 1.0, "{variant}");
    }
    assert_eq!(project.take_runs().len(), 2);
}

fn faults_fail_the_build_and_say_why(project: &Project) {
    let faults = [
        (
            "assembleChangedLater",
            "app.apk lacks the code that dexalloc wrote",
        ),
        (
            "bundleChangedLater",
            "app.aab lacks the code that dexalloc wrote",
        ),
        ("bundleDisagreeing", "the APKs ask for [--debug-info=none]"),
        ("bundleOwnMapping", "may pass --mapping-out=elsewhere.txt"),
        ("bundleWithoutDex", "has written no DEX file"),
        ("bundleWholeProgram", "--whole-program must see all code"),
    ];
    let tasks = faults.map(|(task, _)| task).join(" ");
    let outcome = project.gradle(&format!("-Pscenario=faults --continue {tasks}"));
    assert_eq!(outcome.status, Some(1));
    for (_, message) in faults {
        assert!(
            outcome.stderr.contains(message),
            "{message}: {}",
            outcome.stderr
        );
    }

    let outcome = project.gradle("-Pscenario=addresses -Pagp=10.0 bundleRelease");
    assert!(
        outcome.status == Some(1) && outcome.stderr.contains("but the build has 10.0"),
        "{outcome:?}"
    );
}

/// This build includes the plugin's source, which has no command inside.
fn flags_on_tasks_and_a_folder_of_mappings_work_with_the_oldest_agp(project: &Project) {
    let of_the_user = [
        "mappings/release/bundle/1.0-mapping.txt",
        "build/outputs/apk/release/1.0.apk",
    ];
    for name in of_the_user {
        project.write(name, "the user's");
    }
    project.build(&format!(
        "-Pscenario=tasks -Pincluded -Pagp=8.3 -Pdexalloc.executable={DEXALLOC} \
         assembleRelease dexallocReleaseBundle assemblePlain"
    ));
    for name in of_the_user {
        assert_eq!(project.read(name), b"the user's");
    }
    assert_eq!(report(project, "release")["previous"]["matched"], 1.0);
    assert!(entry(project, APK, "classes.dex") == code_of(project, "last-release.aab")[0]);
    for kind in ["apk", "bundle"] {
        let copy = project.read(&format!("mappings/release/{kind}/app-mapping.txt"));
        assert!(copy == project.read(MAPPING), "{kind}");
    }
    let own = text(project.read("mappings/plain/apk/app-mapping.txt"));
    assert!(own.contains("dexalloc_lines"), "{own}");
}
