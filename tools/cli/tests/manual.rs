//! The manual says what the product does: its commands run, its links lead somewhere, and it names every flag.

use dexalloc_testkit::{Oracle, corpus, repository, scratch, succeed, tool};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const DEXALLOC: &str = env!("CARGO_BIN_EXE_dexalloc");
/// A page that says this is not run, and nor is a block that starts with the second.
const UNTESTED_PAGE: &str = "No test runs the commands on this page";
const UNTESTED_BLOCK: &str = "# Not tested";

/// Makes the files that the commands name, and puts `dexalloc` and `d8` on the path.
const SET_UP: &str = r#"
    ln -s "$REPOSITORY"/{examples,scripts,testdata,tools} .
    mkdir -p bin apks build/classes
    ln -s "$DEXALLOC" bin/dexalloc
    printf '#!/bin/sh\nexec java -cp "$BUNDLETOOL" com.android.tools.r8.D8 "$@"\n' >bin/d8
    chmod +x bin/d8
    export PATH=$PWD/bin:$PATH KEYSTORE_PASSWORD=secret
    cp testdata/sample/sample.apk app.apk
    cp app.apk apks
    for kind in apk aab dm; do cp "testdata/release/app.$kind" "app-release.$kind"; done
    cp testdata/release/mapping.txt .
    dexalloc optimize --quiet app-release.aab -o last-release.aab
    keytool -genkeypair -keyalg RSA -dname CN=test -keystore release.jks -storepass secret
    javac --release 8 -d build/classes examples/coverage/Coverage.java
"#;

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(repository("docs")).unwrap();
    let paths = docs.map(|entry| entry.unwrap().path());
    let others = ["README.md", "CONTRIBUTING.md", "tools/art-oracle/README.md"];
    let paths = paths.chain(others.map(repository));
    paths
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// The parts of `text` that lie between `start` and the next `end`.
fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    let rests = text.split(start).skip(1);
    rests.map(move |rest| rest.split_once(end).unwrap().0)
}

#[test]
fn the_commands_of_each_page_run_in_turn() {
    let tools = ["apksigner", "apktool", "javac", "keytool", "python3"].map(tool);
    let (Some(bundletool), Some(_)) = (corpus("bundletool.jar"), Oracle::find()) else {
        return;
    };
    if tools.contains(&None) {
        return;
    }
    let mut blocks_run = 0;
    for (path, text) in pages() {
        let blocks = between(&text, "```sh\n", "```");
        let blocks: Vec<_> = blocks
            .filter(|it| !it.starts_with(UNTESTED_BLOCK))
            .collect();
        if blocks.is_empty() || text.contains(UNTESTED_PAGE) {
            continue;
        }
        blocks_run += blocks.len();
        let (folder, script) = (scratch(), [SET_UP, &blocks.concat()].concat());
        let mut bash = Command::new("bash");
        bash.args(["-eux", "-c", &script]).arg(path);
        bash.env("REPOSITORY", repository(""))
            .env("DEXALLOC", DEXALLOC);
        succeed(bash.env("BUNDLETOOL", &bundletool).current_dir(&folder));
    }
    assert!(blocks_run >= 10);
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap();
    let headings = text.lines().filter(|line| line.starts_with('#'));
    let mut headings = headings.map(|line| line.trim_start_matches('#').trim().to_lowercase());
    headings.any(|heading| heading.replace(' ', "-").replace(['`', '\'', ','], "") == anchor)
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    for (page, text) in pages() {
        for link in between(&text, "](", ")") {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.clone(),
                _ => page.with_file_name(file),
            };
            assert!(
                target.exists() && (anchor.is_empty() || has_heading(&target, anchor)),
                "{page:?} links to {link}"
            );
        }
    }
}

#[test]
fn each_flag_is_named() {
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    for command in
        "optimize verify stats diff explain smali assemble reserve instrument to-lcov".split(' ')
    {
        let help = succeed(Command::new(DEXALLOC).args([command, "-h"]));
        for flag in help
            .split_whitespace()
            .filter(|word| word.starts_with("--"))
        {
            let flag = flag.trim_end_matches(|it: char| !it.is_alphanumeric());
            assert!(manual.contains(flag), "{command} {flag} is in no page");
        }
    }
}
