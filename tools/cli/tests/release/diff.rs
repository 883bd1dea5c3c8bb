//! `dexalloc diff`.

use crate::*;
use dexalloc_testkit::{Smali, corpus, scratch, succeed};
use serde_json::{Value, json};

pub fn diff(old: &Path, new: &Path) -> Command {
    let mut command = Command::new(DEXALLOC);
    command.arg("diff").arg(old).arg(new);
    command
}

pub fn document(command: &mut Command) -> Value {
    serde_json::from_str(&succeed(command.arg("--json"))).unwrap()
}

#[test]
fn the_figures_are_those_of_the_run_and_a_budget_holds() {
    let folder = scratch();
    let (app, [smaller, report]) = (
        testdata("sample/sample.apk"),
        ["out.apk", "r.json"].map(|name| folder.path().join(name)),
    );
    messages(optimize(&app, &smaller).arg("--report").arg(&report));
    let report: Value = serde_json::from_slice(&fs::read(report).unwrap()).unwrap();
    let changes = document(&mut diff(&app, &smaller));
    for figure in ["download", "dex_download", "dex_bytes", "file_bytes"] {
        assert_eq!(changes[figure], report[figure], "{figure}");
    }
    let saved = report["download"]["before"].as_i64().unwrap()
        - report["download"]["after"].as_i64().unwrap();
    for (old, new, budget, status) in [
        (&smaller, &app, saved, 0),
        (&smaller, &app, saved - 1, 1),
        (&app, &smaller, -saved, 0),
    ] {
        let outcome = run(diff(old, new).arg("--budget").arg(budget.to_string()));
        assert_eq!(
            (outcome.status, outcome.stderr.contains("over the budget")),
            (Some(status), status == 1)
        );
        assert!(outcome.stdout.contains("download"));
    }
    assert_eq!(document(&mut diff(&app, &app))["by_method"], json!([]));
}

#[test]
fn methods_are_matched_by_their_original_names() {
    let Some(smali) = Smali::find() else { return };
    let folder = scratch();
    let build = |class: &str, name: &str, padding: &str| {
        let method = |parameters: &str, body: &str| {
            format!(
                ".method static {name}({parameters})V\n.locals 0\n{body}return-void\n.end method\n"
            )
        };
        let text = format!(
            ".class L{class};\n.super Ljava/lang/Object;\n{}{}",
            method(&format!("[L{class};"), padding),
            method("I", "")
        );
        let mapping = format!(
            "shop.Cart -> {class}:\n    1:1:void shop.Log.inlined():3:3 -> {name}\n    1:1:void <fill|>(shop.Cart[]):7 -> {name}\n    2:2:void clear(int):9:9 -> {name}\n"
        );
        let paths =
            ["dex", "txt"].map(|extension| folder.path().join(format!("{class}.{extension}")));
        fs::write(&paths[0], smali.assemble_text(&[text])).unwrap();
        fs::write(&paths[1], mapping).unwrap();
        paths
    };
    let ([old, old_mapping], [new, new_mapping]) =
        (build("a", "b", ""), build("c", "d", "nop\nnop\n"));
    let command = || {
        let mut command = diff(&old, &new);
        command
            .arg("--old-mapping")
            .arg(&old_mapping)
            .arg("--mapping")
            .arg(&new_mapping);
        command
    };
    let changes = document(&mut command());
    let grown = json!({"name": "shop.Cart.<fill|>(shop.Cart[])", "code_bytes": {"before": 18, "after": 22}, "methods": {"before": 1, "after": 1}});
    assert_eq!(changes["by_method"], json!([grown]));
    assert_eq!(changes["by_package"][0]["name"], "shop");
    assert_eq!(
        document(&mut diff(&old, &new))["by_method"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
    assert!(
        succeed(command().arg("--format=markdown"))
            .contains("| `shop.Cart.<fill\\|>(shop.Cart[])` | 18 | 22 | +4 |")
    );
    assert!(
        succeed(command().arg("--format=html")).contains("shop.Cart.&lt;fill|&gt;(shop.Cart[])")
    );
    assert_refused(
        diff(&old, &new).arg("--mapping").arg(&old),
        folder.path(),
        &["a.dex"],
    );
}

/// Bytes that do not deflate.
pub fn noise(length: usize) -> Vec<u8> {
    let mut state = 1u64;
    let next = |_| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 56) as u8
    };
    (0..length).map(next).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn growth(change: &Value) -> i64 {
    change["after"].as_i64().unwrap() - change["before"].as_i64().unwrap()
}

#[test]
fn a_failed_budget_names_the_file_in_every_format() {
    let folder = scratch();
    let [old, new] = ["old.apk", "new.apk"].map(|name| folder.path().join(name));
    let name = "assets/<b>|`intro\x1b[2J.mp4";
    write_changed(
        "app.apk",
        &[Entry::new("lib/x86/libold.so", noise(5000))],
        &old,
    );
    write_changed("app.apk", &[Entry::new(name, noise(300_000))], &new);
    let failed = |format: &str| {
        let outcome = run(diff(&old, &new).args(["--budget=50000", "--top=0", "--format", format]));
        assert_eq!(outcome.status, Some(1));
        assert!(
            outcome
                .stderr
                .contains("over the budget: assets/<b>|`intro\\u{1b}[2J.mp4 +300,"),
            "{}",
            outcome.stderr
        );
        outcome.stdout
    };
    for (format, shown) in [
        ("text", "  assets/<b>|`intro\\u{1b}[2J.mp4\n"),
        (
            "markdown",
            "| `` assets/<b>\\|`intro\\\\u{1b}[2J.mp4 `` | 0 | 300,",
        ),
        ("html", ">assets/&lt;b&gt;|`intro\\u{1b}[2J.mp4<"),
    ] {
        let text = failed(format);
        assert!(
            text.contains("Over the budget by 245,") && text.contains(shown),
            "{text}"
        );
        assert!(!text.contains('\x1b'));
    }
    let changes: Value = serde_json::from_str(&failed("json")).unwrap();
    let grown = growth(&changes["download"]);
    assert_eq!(
        changes["budget"],
        json!({"bytes": 50_000, "exceeded_by": grown - 50_000, "causes": [name]})
    );
    let kinds = items(&changes["by_entry"])
        .iter()
        .map(|entry| &entry["kind"]);
    assert_eq!(kinds.collect::<Vec<_>>(), ["assets", "native", "other"]);
    for list in ["by_entry", "by_kind"] {
        let shares = items(&changes[list])
            .iter()
            .map(|it| growth(&it["download"]));
        assert_eq!(shares.sum::<i64>(), grown, "{list}");
    }
    assert_eq!(changes["by_package"], json!([]));
    assert!(succeed(diff(&old, &new).arg("--budget=400000")).starts_with("Within the budget"));
}

#[track_caller]
pub fn assert_has_the_same_methods(command: &mut Command, package: &str) {
    let changes = document(command);
    for list in ["by_method", "by_package"] {
        let parts = items(&changes[list]).iter();
        let invented: Vec<_> = parts.filter(|it| growth(&it["methods"]) != 0).collect();
        assert!(invented.is_empty(), "{command:?}: {:?}", invented[0]);
    }
    let is_original = |it: &Value| it["name"].as_str().unwrap().starts_with(package);
    assert!(
        items(&changes["by_package"]).iter().any(is_original),
        "{command:?}: {changes}"
    );
    let shares = items(&changes["by_package"])
        .iter()
        .map(|it| growth(&it["download"]));
    assert_eq!(
        shares.sum::<i64>(),
        growth(&changes["by_kind"][0]["download"])
    );
}

/// `mapping` is that of an app which does not hold its own.
fn compare_with_own_output(app: &Path, mapping: Option<&Path>, package: &str) {
    let folder = scratch();
    let [output, new_mapping] = ["out", "out.txt"].map(|name| folder.path().join(name));
    for (level, is_rewritten) in [
        ("keep", false),
        ("keep", true),
        ("addresses", true),
        ("none", false),
    ] {
        let (mut run, mut compare) = (optimize(app, &output), diff(app, &output));
        run.args(["--effort", "fast", "--debug-info", level]);
        if is_rewritten {
            run.arg("--mapping-out").arg(&new_mapping);
        }
        match mapping {
            Some(mapping) if is_rewritten => {
                run.arg("--mapping").arg(mapping);
                compare
                    .arg("--old-mapping")
                    .arg(mapping)
                    .arg("--mapping")
                    .arg(&new_mapping);
            }
            Some(mapping) => drop(compare.arg("--mapping").arg(mapping)),
            None => {}
        }
        messages(&mut run);
        assert_has_the_same_methods(&mut compare, package);
        if let (Some(mapping), true) = (mapping, is_rewritten) {
            assert_has_the_same_methods(
                diff(app, &output).arg("--mapping").arg(&new_mapping),
                package,
            );
            assert_has_the_same_methods(
                diff(app, &output).arg("--old-mapping").arg(mapping),
                package,
            );
        }
    }
}

#[test]
fn a_build_and_its_own_output_have_the_same_methods_in_every_mode() {
    compare_with_own_output(
        &fixture("app.apk"),
        Some(&fixture("mapping.txt")),
        "com.example",
    );
    compare_with_own_output(&fixture("app.aab"), None, "com.example");
}

#[test]
fn so_have_real_builds_of_r8() {
    let (Some(library), Some(mapping)) = (corpus("gson.r8.dex"), corpus("gson.r8.map")) else {
        return;
    };
    compare_with_own_output(&library, Some(&mapping), "com.google.gson");
}

#[test]
#[ignore = "the shipped apps are on GitHub; scripts/check-large-apps runs this"]
fn so_has_a_shipped_bundle() {
    if let Some(bundle) = corpus("filmify.aab") {
        compare_with_own_output(&bundle, None, "androidx.");
    }
}

#[test]
fn the_mapping_of_another_build_names_nothing() {
    let files = [
        "gson.r8-api21.dex",
        "gson.r8.dex",
        "gson.r8-api21.map",
        "gson.r8.map",
    ];
    let [Some(old), Some(new), Some(old_mapping), Some(mapping)] = files.map(corpus) else {
        return;
    };
    let (folder, plain) = (scratch(), document(&mut diff(&old, &new)));
    let half = document(diff(&old, &new).arg("--mapping").arg(&mapping));
    assert!(
        half["notes"][0]
            .as_str()
            .unwrap()
            .contains("Give --old-mapping")
    );
    assert_eq!(half["by_method"], plain["by_method"]);
    let both = document(
        diff(&old, &new)
            .arg("--mapping")
            .arg(&mapping)
            .arg("--old-mapping")
            .arg(&old_mapping),
    );
    assert!(both["notes"] == json!([]) && both["by_method"] != plain["by_method"]);
    assert_refused(
        diff(&old, &new).arg("--mapping").arg(&old_mapping),
        folder.path(),
        &["gson.r8-api21.map", "belongs to another build"],
    );
}

#[test]
fn a_method_that_a_rewritten_mapping_has_lost_keeps_its_name() {
    let folder = scratch();
    let (app, shorter) = (fixture("app.apk"), folder.path().join("shorter.txt"));
    let text = fs::read_to_string(fixture("mapping.txt")).unwrap();
    let is_kept = |line: &&str| !line.contains("pg_map_hash") && !line.contains(" one(long)");
    fs::write(
        &shorter,
        text.lines().filter(is_kept).collect::<Vec<_>>().join("\n"),
    )
    .unwrap();
    let mut command = diff(&app, &app);
    command.arg("--old-mapping").arg(fixture("mapping.txt"));
    assert_eq!(
        document(command.arg("--mapping").arg(&shorter))["by_method"],
        json!([])
    );
}
