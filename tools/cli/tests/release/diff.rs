//! `dexalloc diff`.

use crate::*;
use dexalloc_testkit::{Smali, scratch, succeed};
use serde_json::{Value, json};

fn diff(old: &Path, new: &Path) -> Command {
    let mut command = Command::new(DEXALLOC);
    command.arg("diff").arg(old).arg(new);
    command
}

fn document(command: &mut Command) -> Value {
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
