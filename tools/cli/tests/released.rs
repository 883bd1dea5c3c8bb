//! Scripts that were written against the first release keep working: its flags, exit statuses and JSON fields.
//!
//! `testdata/released` holds what that release printed. Nothing here may ever be changed to suit a later one.

use dexalloc_testkit::{Outcome, TempDir, run, scratch, testdata};
use serde_json::Value;
use std::fs;
use std::process::Command;

/// The files that the commands below name.
const FILES: [(&str, &str); 10] = [
    ("sample.apk", "sample/sample.apk"),
    ("sample.dex", "sample/sample.dex"),
    ("library.dex", "container/whole.dex"),
    ("app.apk", "release/app.apk"),
    ("app.aab", "release/app.aab"),
    ("app.dm", "release/app.dm"),
    ("mapping.txt", "release/mapping.txt"),
    ("patched.smali", "overflow/1-locals-raised.smali"),
    ("invalid.dex", "released/invalid.dex"),
    ("locks.dex", "released/locks.dex"),
];

/// The exit status and the arguments of each command. They run in this order, in one folder.
const COMMANDS: &str = "
    0 --version
    0 -V
    0 --help
    0 -h
    0 help optimize
    0 optimize sample.dex -o out.dex -q -j 1 --effort fast --debug-info none --force-rewrite
    0 optimize sample.dex --output out.dex --quiet --jobs 2 --effort max --debug-info lines --min-sdk 14
    0 optimize sample.apk -o out.apk -v --effort default --debug-info keep --whole-program --report out.html
    0 optimize sample.apk -o out.apk --verbose --include *.a* --include *.b* --exclude *.c* --classpath library.dex
    0 optimize sample.dex -o out.dex --disable copies --disable fold --disable values --disable literals
    0 optimize sample.dex -o out.dex --disable constants --disable loads --disable casts --disable builders
    0 optimize sample.dex -o out.dex --disable branches --disable switches --disable dead-code --disable tails
    0 optimize sample.dex -o out.dex --disable recolour --disable inline --disable private-calls
    0 optimize out.dex -o out.dex
    0 optimize app.apk -o out.apk --mapping mapping.txt --mapping-out out.txt --dm app.dm
    0 optimize app.aab -o out.aab
    0 optimize invalid.dex -o out.dex
    1 optimize missing.dex -o out.dex
    1 optimize mapping.txt -o out.dex
    2 optimize sample.dex
    2 optimize sample.dex -o out.dex -q -v
    2 optimize sample.dex -o out.dex --jobs 0
    2 optimize sample.dex -o out.dex --disable everything
    0 reserve sample.apk -o out.apk --registers 12 -q -j 1 --effort fast --min-sdk 21 --debug-info lines
    0 reserve sample.apk --output out.apk --registers 1 -v --include *.a* --exclude *.c* --disable tails
    0 reserve app.apk -o out.apk --registers 2 --mapping mapping.txt --mapping-out out.txt --report out.json
    0 reserve sample.dex -o out.dex --registers 2 --classpath library.dex
    2 reserve sample.dex -o out.dex
    0 verify sample.apk --classpath library.dex --fail-on-lock
    0 verify locks.dex
    1 verify locks.dex --fail-on-lock
    1 verify invalid.dex
    1 verify missing.dex
    0 stats sample.apk
    1 stats mapping.txt
    0 explain locks.dex Locks.enter --format text --effort max --min-sdk 21 --debug-info lines --disable fold
    0 explain locks.dex Locks.enter --format html --whole-program --classpath library.dex
    0 explain locks.dex Locks.enter --format dot --show blocks
    0 explain locks.dex Locks.enter --show ssa,liveness,sparse-liveness,types,interference,containment,assignment,result
    1 explain locks.dex nothing
    1 smali patched.smali --check
    0 smali patched.smali --quiet
    0 smali patched.smali --check -q
    1 smali mapping.txt
    2 smali
    0 completions bash
    0 completions zsh
    0 completions fish
    0 completions elvish
    0 completions powershell
    0 man
    2 shrink
";

fn folder() -> TempDir {
    let folder = scratch();
    for (name, source) in FILES {
        fs::copy(testdata(source), folder.path().join(name)).unwrap();
    }
    folder
}

/// `DEXALLOC_RELEASED` may name the released binary, to show that this test asks only for what that did.
fn dexalloc(folder: &TempDir, arguments: &str) -> Outcome {
    let binary = std::env::var_os("DEXALLOC_RELEASED");
    let mut command = Command::new(binary.unwrap_or(env!("CARGO_BIN_EXE_dexalloc").into()));
    run(command.current_dir(folder).args(arguments.split(' ')))
}

#[test]
fn each_flag_is_taken_and_each_status_is_the_same() {
    let folder = folder();
    for line in COMMANDS.trim().lines() {
        let (status, arguments) = line.trim().split_once(' ').unwrap();
        let outcome = dexalloc(&folder, arguments);
        assert_eq!(
            outcome.status,
            status.parse().ok(),
            "{arguments}\n{}",
            outcome.stderr
        );
    }
}

/// Requires that `now` has each field of `released`, with the same type. Each item of a list needs a like in the new one.
fn missing(released: &Value, now: &Value, path: &str) -> Option<String> {
    match (released, now) {
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .find_map(|(name, value)| missing(value, &now[name], &format!("{path}.{name}"))),
        (Value::Array(items), Value::Array(new_items)) => items
            .iter()
            .find(|item| new_items.iter().all(|new| missing(item, new, "").is_some()))
            .map(|item| format!("{path} has nothing like {item}")),
        (Value::Null, _) => None,
        _ if std::mem::discriminant(released) == std::mem::discriminant(now) => None,
        _ => Some(format!("{path} was {released}, and is {now}")),
    }
}

#[test]
fn each_json_field_is_still_there() {
    let folder = folder();
    let printed = |arguments| dexalloc(&folder, arguments).stdout;
    printed("optimize invalid.dex -o out.dex --report report.json");
    for (name, text) in [
        (
            "report",
            fs::read_to_string(folder.path().join("report.json")).unwrap(),
        ),
        ("stats", printed("stats invalid.dex --json")),
        (
            "explain",
            printed("explain locks.dex Locks.enter --show all --format json"),
        ),
    ] {
        let released = fs::read(testdata(&format!("released/{name}.json"))).unwrap();
        let released: Value = serde_json::from_slice(&released).unwrap();
        let now: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(now["schema"], 1, "{name}");
        assert_eq!(missing(&released, &now, name), None);
        assert!(missing(&released, &serde_json::json!({ "schema": 1 }), name).is_some());
    }
}

#[test]
fn verify_prints_five_columns_for_each_finding() {
    let stdout = dexalloc(&folder(), "verify invalid.dex").stdout;
    let columns: Vec<&str> = stdout.trim_end().split('\t').collect();
    assert_eq!(
        columns[..4],
        [
            "invalid",
            "invalid.dex",
            "LInvalid;->unwritten()I",
            "0x0000"
        ]
    );
    assert_eq!(columns.len(), 5);
}
