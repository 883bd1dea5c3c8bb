//! Flags, messages, reports and exit statuses.

mod support;

use dexalloc_testkit::{Outcome, Smali, repository, run, scratch, succeed, testdata, tool};
use serde_json::{Value, json};
use std::fs;
use std::process::{Command, Stdio};
use support::{dexalloc, optimize};

#[test]
fn bad_usage_is_status_2() {
    for words in [
        "",
        "optimize in.dex",
        "optimize in.dex -o out.dex --effort huge",
        "optimize in.dex -o out.dex --jobs 0",
        "optimize in.dex -o out.dex --min-sdk 0",
        "optimize in.dex -o out.dex --disable nothing",
        "optimize in.dex -o out.dex --mapping in.txt",
        "optimize in.dex -o out.dex --quiet --verbose",
        "reserve in.dex -o out.dex",
        "reserve in.dex -o out.dex --registers 13",
    ] {
        let Outcome {
            status,
            stdout,
            stderr,
        } = run(dexalloc().args(words.split_whitespace()));
        assert_eq!(
            (status, stdout.is_empty(), stderr.is_empty()),
            (Some(2), true, false),
            "{words}"
        );
    }
}

#[test]
fn help_man_page_and_completions_name_flags_and_passes() {
    let help = succeed(dexalloc().args(["optimize", "--help"]));
    let page = succeed(dexalloc().arg("man")).replace("\\-", "-");
    let completions =
        ["bash", "zsh", "fish"].map(|shell| succeed(dexalloc().args(["completions", shell])));
    for text in completions.iter().chain([&help, &page]) {
        let words = dexalloc::Pass::ALL
            .iter()
            .map(|pass| pass.name())
            .chain(["mapping-out", "force-rewrite"]);
        words.for_each(|word| assert!(text.contains(word), "{word} in\n{text}"));
    }
    assert!(page.contains(".SH \"DEXALLOC RESERVE\"") && page.contains(".SH \"EXIT STATUS\""));
}

#[test]
fn the_report_adds_up_and_agrees_with_dexscore() {
    let Some(python) = tool("python3") else {
        return;
    };
    let folder = scratch();
    let (input, output) = (testdata("sample/sample.apk"), folder.path().join("out.apk"));
    let report = optimize(&input, &output, &[]);
    let score = succeed(
        Command::new(python)
            .arg(repository("scripts/dexscore"))
            .args(["--json", "--diff"])
            .args([&input, &output]),
    );
    let score: Value = serde_json::from_str(&score).unwrap();

    let count = |name: &str| report["methods"][name].as_u64().unwrap();
    assert_eq!(
        (&report["schema"], &report["min_sdk"]["source"]),
        (&json!(1), &json!("manifest"))
    );
    assert_eq!(count("total"), count("rewritten") + count("unchanged"));
    assert_eq!(score["old_methods"], count("total"));
    // A method whose registers have only got other names counts as rewritten too.
    assert!(Some(count("rewritten")) >= score["shrank"].as_u64());
    assert!(count("rewritten") > 0 && score["grew"] == 0);
    assert_eq!(
        report["units"],
        json!({"before": score["old_units"], "after": score["new_units"]})
    );
    assert_eq!(
        report["dex_bytes"],
        json!({"before": score["old_dex_bytes"], "after": score["new_dex_bytes"]})
    );
    assert_eq!(
        report["file_bytes"]["after"],
        fs::metadata(&output).unwrap().len()
    );
    assert_eq!(report["dex_files"][0]["name"], "classes.dex");
    let mut units = &report["units"]["before"];
    for pass in report["passes"].as_array().unwrap() {
        assert_eq!(&pass["units"]["before"], units);
        units = &pass["units"]["after"];
    }
    assert_eq!(units, &report["units"]["after"]);

    let stats: Value =
        serde_json::from_str(&succeed(dexalloc().args(["stats", "--json"]).arg(&input))).unwrap();
    for column in ["dex_bytes", "methods", "units", "registers", "moves", "tax"] {
        assert_eq!(stats[column], score[format!("old_{column}")], "{column}");
    }
    let sections = stats["sections"]
        .as_array()
        .unwrap()
        .iter()
        .map(|section| section["bytes"].as_u64().unwrap());
    assert_eq!(stats["dex_bytes"], sections.sum::<u64>());
    let worst = stats["worst_methods"][0]["method"].as_str().unwrap();
    assert!(succeed(dexalloc().arg("stats").arg(&input)).contains(worst));
}

#[test]
fn the_summary_follows_quiet_and_verbose() {
    let folder = scratch();
    let stderr = |flags: &[&str]| {
        let mut command = dexalloc();
        run(command
            .arg("optimize")
            .arg(testdata("container/whole.dex"))
            .args(["-o", "out.dex"])
            .args(flags)
            .current_dir(&folder))
        .stderr
    };
    assert_eq!(stderr(&["--quiet"]), "");
    let summary = stderr(&[]);
    assert!(
        summary.contains("28, from the DEX version") && !summary.contains("dead-code"),
        "{summary}"
    );
    let summary = stderr(&["--verbose", "--min-sdk", "30"]);
    assert!(
        summary.contains("30, from --min-sdk") && summary.contains("dead-code"),
        "{summary}"
    );
    assert_eq!(
        stderr(&["--quiet", "--include", "fixture/Whole"]),
        "warning: the glob 'fixture/Whole' matches no method\n"
    );
}

#[test]
fn globs_choose_classes_and_methods() {
    let folder = scratch();
    let rewritten = |globs: &[&str]| {
        let flags = [globs, &["--force-rewrite"]].concat();
        optimize(
            &testdata("container/whole.dex"),
            &folder.path().join("out.dex"),
            &flags,
        )["methods"]["rewritten"]
            .clone()
    };
    assert_eq!(rewritten(&["--include", "fixture.Whole"]), 6);
    assert_eq!(
        rewritten(&["--include", "fixture.Whole.same", "--include", "*.twin*"]),
        3
    );
    assert_eq!(
        rewritten(&["--include", "fixture.*", "--exclude", "*.twin*"]),
        4
    );
    assert_eq!(rewritten(&["--exclude", "*"]), 0);
}

#[test]
fn threads_and_writing_in_place_change_no_byte() {
    let folder = scratch();
    let [one, many] = ["one.apk", "many.apk"].map(|name| folder.path().join(name));
    fs::copy(testdata("sample/sample.apk"), &many).unwrap();
    let report = optimize(&testdata("sample/sample.apk"), &one, &["--jobs", "1"]);
    assert_eq!(optimize(&many, &many, &["--jobs", "7"]), report);
    assert!(fs::read(one).unwrap() == fs::read(many).unwrap());
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let closed = || Stdio::from(writer.try_clone().unwrap());
    let outcome = run(dexalloc()
        .arg("stats")
        .arg(testdata("container/whole.dex"))
        .stdout(closed()));
    assert_eq!((outcome.status, &outcome.stderr[..]), (Some(0), ""));
    let folder = scratch();
    let mut command = dexalloc();
    command
        .arg("optimize")
        .arg(testdata("container/whole.dex"))
        .args(["-o", "out.dex"])
        .current_dir(&folder);
    assert_eq!(run(command.stderr(closed())).status, Some(0));
    assert!(folder.path().join("out.dex").exists());
}

#[test]
fn an_invalid_method_is_copied_and_its_name_stays_text() {
    let Some(smali) = Smali::find() else { return };
    let mut dex = smali.assemble_text(&[".class LA; .super Ljava/lang/Object;
        .method static bad____()I .registers 3 \n move v1, v2 \n move v0, v1 \n return v0 \n .end method
        .method static good(I)I .registers 3 \n move v1, p0 \n move v0, v1 \n return v0 \n .end method"]);
    let at = dex.windows(4).position(|window| window == b"____").unwrap();
    dex[at..at + 4].copy_from_slice(b"\x1b[2J");
    let checksum = simd_adler32::adler32(&&dex[12..]);
    dex[8..12].copy_from_slice(&checksum.to_le_bytes());
    let folder = scratch();
    let [input, output] = ["in.dex", "out.dex"].map(|name| folder.path().join(name));
    fs::write(&input, dex).unwrap();

    let report = optimize(&input, &output, &[]);
    assert_eq!(
        report["methods"],
        json!({"total": 2, "rewritten": 1, "unchanged": 0, "skipped": 1, "rejected": 0})
    );
    assert_eq!(report["skipped"][0]["method"], "LA;->bad\x1b[2J()I");
    assert!(
        report["skipped"][0]["reason"]
            .as_str()
            .unwrap()
            .starts_with("at 0x0000: ")
    );
    assert_eq!(report["units"], json!({"before": 6, "after": 4}));
    let warning = run(dexalloc()
        .args(["optimize", "--quiet"])
        .arg(&input)
        .arg("-o")
        .arg(&output))
    .stderr;
    for text in [warning, succeed(dexalloc().arg("stats").arg(&output))] {
        assert!(
            text.contains("LA;->bad\\u{1b}[2J()I") && !text.contains('\x1b'),
            "{text}"
        );
    }
}

#[test]
fn a_reachability_sensitive_class_is_left_alone() {
    let Some(smali) = Smali::find() else { return };
    let class = |name: &str, annotation: &str| {
        format!(".class L{name}; .super Ljava/lang/Object;
            .field handle:J \n .annotation runtime Ldalvik/annotation/optimization/{annotation}; .end annotation .end field
            .method static f(I)I .registers 2 \n move v0, p0 \n return v0 \n .end method")
    };
    let folder = scratch();
    let [input, output] = ["in.dex", "out.dex"].map(|name| folder.path().join(name));
    fs::write(
        &input,
        smali.assemble_text(&[class("A", "ReachabilitySensitive"), class("B", "Other")]),
    )
    .unwrap();
    let rewritten = |class| {
        optimize(&input, &output, &["--force-rewrite", "--include", class])["methods"]["rewritten"]
            .clone()
    };
    assert_eq!([rewritten("A"), rewritten("B")], [0, 1]);
}

#[test]
fn the_classpath_serves_the_verifier_but_vouches_for_no_field() {
    let (Some(smali), Some(javac), Some(jar)) = (Smali::find(), tool("javac"), tool("jar")) else {
        return;
    };
    let folder = scratch();
    let path = |name: &str| folder.path().join(name);
    let app = ".class LApp; .super Ljava/lang/Object; .method static twice(LBox;)I .registers 3
        iget v0, p0, LBox;->size:I \n iget v1, p0, LBox;->size:I \n add-int/2addr v0, v1 \n return v0 \n .end method
        .method static wrong(LApp;)LBox; .registers 1 \n return-object p0 \n .end method";
    fs::write(path("app.dex"), smali.assemble_text(&[app])).unwrap();
    fs::write(
        path("box.dex"),
        smali.assemble_text(&[".class LBox; .super Ljava/lang/Object; .field size:I"]),
    )
    .unwrap();
    fs::write(path("Box.java"), "class Box { int size; }").unwrap();
    succeed(Command::new(javac).arg("Box.java").current_dir(&folder));
    succeed(
        Command::new(jar)
            .args(["cf", "box.jar", "Box.class"])
            .current_dir(&folder),
    );

    let units = |flags: &[&str]| {
        optimize(&path("app.dex"), &path("out.dex"), flags)["units"]["after"].clone()
    };
    let verifies = |flags: &[&str]| {
        run(dexalloc().arg("verify").arg(path("app.dex")).args(flags)).status == Some(0)
    };
    assert!(verifies(&[]), "an unknown class may be a supertype");
    for library in ["box.dex", "box.jar"].map(path) {
        let flags = ["--classpath", library.to_str().unwrap()];
        assert!(!verifies(&flags), "{library:?}");
        assert_eq!(
            units(&flags),
            7,
            "on an older device the field may be volatile"
        );
    }
}
