//! The blocks that type flow visits, in full and driven by a watch list, for the project's benchmarks.

use super::{Surroundings, survey};
use crate::compile::{Compiler, Source};
use crate::program::{Program, parse};
use crate::selection::Selection;
use crate::{Error, Options, archive};
use dexalloc_checker::Checker;
use dexalloc_checker::whole_program::Linker;
use dexalloc_dex::{Body, DexFile};
use dexalloc_linking::{Method, Symbols};
use dexalloc_passes::{Callees, Inliner, cast_sites, is_redundant_cast};
use dexalloc_typeflow::TypeFlow;

/// The work on the methods that have one kind of site. Neither analysis needs to run on any other.
#[derive(Debug, Clone, Copy, Default)]
pub struct Visits {
    /// Those that pass the early test.
    pub sites: u64,
    /// The blocks visited by one full analysis of each such method.
    pub full: u64,
    /// The blocks visited with the watch list, in all rounds of the inliner.
    pub watched: u64,
}

impl Visits {
    fn add(&mut self, sites: usize, full: u64, watched: u64) {
        if sites > 0 {
            *self = Visits {
                sites: self.sites + sites as u64,
                full: self.full + full,
                watched: self.watched + watched,
            };
        }
    }
}

/// For the casts and for the calls of an app.
pub fn count_visits(input: &[u8]) -> Result<[Visits; 2], Error> {
    let options = Options {
        whole_program: true,
        ..Options::default()
    };
    let mut program = Program::new(&options)?;
    archive::for_each_dex(input, |entry, bytes| {
        parse(entry, bytes).map(|container| program.add(&container))
    })?;
    let files = program.take_originals().unwrap_or_default();
    let world = survey(
        &files,
        program.classes(),
        &options,
        &Selection::new(&options),
    );
    let world = world.ok_or_else(|| Error::new("a DEX file is damaged"))?;
    let mut visits = [Visits::default(); 2];
    for bytes in &files {
        for dex in parse("", bytes)?.files() {
            let symbols = Symbols::of(dex, program.classes())?;
            let method = |index, access| Method {
                symbols: &symbols,
                index,
                access,
            };
            add_file(
                &mut visits,
                dex,
                method,
                &Linker::new(&world, &symbols),
                &options,
            );
        }
    }
    Ok(visits)
}

fn add_file<'a>(
    [casts, calls]: &mut [Visits; 2],
    dex: &DexFile<'_>,
    method: impl Fn(u32, u32) -> Method<'a>,
    linker: &Linker<'_>,
    options: &Options,
) {
    let (mut body, mut checker, mut compiler) =
        (Body::default(), Checker::default(), Compiler::default());
    let (settings, mut sites) = (options.settings(1, false), Vec::new());
    for item in dex.methods() {
        let method = method(item.index, item.access);
        if body.decode(dex.code(item)).is_err() || checker.verify_item(&method, &body).is_err() {
            continue;
        }
        let source = Source {
            method,
            body: &body,
            lines: &[],
            locals: None,
        };
        compiler.lift(source);
        if compiler.rename(source, &settings).is_err() {
            continue;
        }
        let Compiler { function, cfg, .. } = &mut compiler;
        let (mut full, mut watch, mut inliner) =
            (TypeFlow::default(), TypeFlow::default(), Inliner::default());
        full.analyse(function, cfg, method.symbols);

        cast_sites(function, cfg, &mut sites);
        let count = sites.len();
        watch.watch(function, cfg, method.symbols, &mut sites, |site| {
            is_redundant_cast(function, method, site)
        });
        casts.add(count, full.visits, watch.visits);

        let callees = Surroundings::new(linker, source);
        let count = function
            .insts
            .iter()
            .filter(|inst| callees.may_inline(inst))
            .count();
        if inliner.run(method, function, cfg, &callees).is_ok() {
            calls.add(count, full.visits, inliner.types.visits);
        }
    }
}
