//! The time that each stage takes, for the project's benchmarks. It is no part of the supported interface.

use crate::compile::{Compiler, Settings, Source};
use crate::program::parse;
use crate::{Effort, Error, Pass};
use dexalloc_checker::{Checker, LineReader, Lines, Rewrite};
use dexalloc_dex::{Body, DexFile, Edit, MethodItem};
use dexalloc_emit::lines::{LineTable, NewCode};
use dexalloc_linking::{ClassTable, Method, Origin, Symbols};
use std::time::{Duration, Instant};

pub use crate::whole_program::visits::{Visits, count_visits};

/// In the order in which they run.
pub const STAGES: [&str; 11] = [
    "parse",
    "link",
    "decode",
    "verify",
    "lift",
    "ssa",
    "passes",
    "allocate and emit",
    "encode",
    "check",
    "write",
];

struct Stopwatch {
    last: Instant,
    totals: [Duration; STAGES.len()],
}

impl Stopwatch {
    /// Charges the time since the last call to `stage`.
    fn lap(&mut self, stage: &str) {
        let start = std::mem::replace(&mut self.last, Instant::now());
        let place = STAGES
            .iter()
            .position(|&name| name == stage)
            .expect("a listed stage");
        self.totals[place] += self.last - start;
    }
}

#[derive(Default)]
struct Tools {
    body: Body,
    lines: LineTable,
    checker: Checker,
    old_lines: LineReader,
    compiler: Compiler,
    debug_item: Vec<u8>,
}

impl Tools {
    /// As in a real run, only shorter code is encoded and checked.
    fn rewrite(
        &mut self,
        (dex, item, method): (&DexFile<'_>, &MethodItem, Method<'_>),
        settings: &Settings,
        watch: &mut Stopwatch,
    ) -> Option<Vec<u8>> {
        let Tools {
            body,
            lines,
            checker,
            old_lines,
            compiler,
            debug_item,
        } = self;
        body.decode(dex.code(item)).ok()?;
        lines.read(body, dex.debug_item(item), false)?;
        watch.lap("decode");
        checker.verify_item(&method, body).ok()?;
        watch.lap("verify");
        let source = Source {
            method,
            body,
            lines: lines.merge_keys(),
            locals: lines.locals(),
        };
        let has_locals = source.locals.is_some();
        compiler.lift(source);
        watch.lap("lift");
        compiler.rename(source, settings).ok()?;
        watch.lap("ssa");
        let ledger = compiler.run_passes(source, settings);
        watch.lap("passes");
        let new = compiler
            .allocate(source, settings, ledger, |_, _| {})
            .ok()?;
        watch.lap("allocate and emit");
        if new.body.units >= item.units {
            return None;
        }

        let mut code_item = Vec::new();
        new.body.encode(&mut code_item).ok()?;
        let code = NewCode {
            body: &new.body,
            origins: &new.origins,
            locals: has_locals.then_some(&new.locals),
        };
        debug_item.clear();
        let is_new = lines.write(
            body,
            code,
            method.proto().parameters.len as usize,
            debug_item,
        );
        watch.lap("encode");
        let lines = match dex.debug_item(item) {
            None => Lines::Ignore,
            old => Lines::Same {
                original: old_lines.read(body, old).ok()?,
                debug_item: if is_new { Some(debug_item) } else { old },
            },
        };
        let (stands_for, min_sdk) = (&new.stands_for, settings.min_sdk);
        let verdict = checker.check(
            &method,
            &Rewrite {
                original: body,
                code_item: &code_item,
                lines,
                stands_for,
                min_sdk,
            },
        );
        watch.lap("check");
        verdict.ok().map(|()| code_item)
    }
}

/// Rewrites a DEX file on one thread, and tells how long each of [`STAGES`] took.
pub fn time_stages(
    dex: &[u8],
    min_sdk: u32,
    effort: Effort,
) -> Result<[Duration; STAGES.len()], Error> {
    let settings = Settings {
        min_sdk,
        effort,
        enabled: [true; Pass::ALL.len()],
        reserved: 0,
        debuggable: false,
    };
    let mut watch = Stopwatch {
        last: Instant::now(),
        totals: Default::default(),
    };
    let container = parse("", dex)?;
    watch.lap("parse");
    let (mut classes, mut tools, mut new_code) =
        (ClassTable::default(), Tools::default(), Vec::new());
    container
        .files()
        .iter()
        .for_each(|dex| classes.add_dex(dex, Origin::App(0), false));
    for dex in container.files() {
        let symbols = Symbols::of(dex, &classes)?;
        watch.lap("link");
        let rewrite = |item: &MethodItem| {
            let method = Method {
                symbols: &symbols,
                index: item.index,
                access: item.access,
            };
            tools.rewrite((dex, item, method), &settings, &mut watch)
        };
        new_code.push(dex.methods().iter().map(rewrite).collect::<Vec<_>>());
    }
    let edits = new_code.iter().map(|file| {
        file.iter()
            .map(|code| Edit {
                code: code.as_deref(),
                ..Edit::default()
            })
            .collect()
    });
    container.write(&edits.collect::<Vec<_>>(), false)?;
    watch.lap("write");
    Ok(watch.totals)
}
