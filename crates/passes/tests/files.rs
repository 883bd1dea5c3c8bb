//! Each pass by itself, on the cases of its file. A snapshot marks the lines that the pass changes.
//!
//! A case whose name ends in `_at_api_N` is compiled for that minSdk. `INSTA_UPDATE=always` writes the snapshots anew.

use dexalloc_filetests::{Case, changes, run_file};
use dexalloc_ir::{Device, Form, Ledger, Pass};
use dexalloc_passes::{Passes, Subject};

/// No rule for old devices applies at this level.
const MODERN: u32 = 30;

fn run_passes(case: &mut Case<'_>, enabled: &[Pass]) -> String {
    case.make_ssa();
    let before = case.text();
    let level = case.name.rsplit_once("_at_api_");
    Passes::default().run(&mut Subject {
        method: case.method,
        body: case.body,
        device: Device {
            min_sdk: level.map_or(MODERN, |(_, level)| level.parse().unwrap()),
            debuggable: false,
        },
        function: &mut case.function,
        cfg: &mut case.cfg,
        ledger: &mut Ledger::new(|pass| enabled.contains(&pass)),
    });
    case.verify(Form::Ssa);
    changes(&before, &case.reachable_text())
}

macro_rules! files {
    ($($file:ident: [$($pass:ident),*],)*) => {$(
        #[test]
        fn $file() {
            let path = concat!("tests/cases/", stringify!($file), ".ir");
            let snapshot = run_file(path, |case| run_passes(case, &[$(Pass::$pass),*]));
            insta::assert_snapshot!(stringify!($file), snapshot);
        }
    )*};
}

files! {
    branches: [Branches],
    builders: [Builders],
    casts: [Casts],
    dead_code: [DeadCode],
    fold: [Fold],
    kept_copies: [],
    literals: [Literals, Constants],
    loads: [Loads],
    returns: [Tails],
    switches: [Switches],
    values: [Values],
}
