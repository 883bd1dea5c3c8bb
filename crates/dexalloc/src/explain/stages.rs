//! Runs the compiler step by step, and has each wanted stage describe what it finds.

use super::code::{self, Code};
use super::document::{Comparison, Document, Section, Sizes};
use super::lookup::Place;
use super::names::{Labels, Names};
use super::{Stage, allocation, analyses, calls, moves};
use crate::Pass;
use crate::compile::Compiler;
use crate::report::Change;
use crate::rewrite::Subject;
use crate::table::{Cell, Table};
use crate::text::printable;
use dexalloc_dex::Body;
use dexalloc_emit::Emitted;
use dexalloc_ir::Unable;
use dexalloc_regalloc::{Allocation, Lowered};

pub(super) fn run(subject: &Subject<'_>, place: &Place, wanted: &[Stage]) -> Document {
    let mut document = Document {
        schema: 1,
        method: place.signature.clone(),
        dex: printable(&place.entry),
        min_sdk: subject.min_sdk,
        verdict: subject.verdict.clone(),
        sizes: None,
        sections: Vec::new(),
        comparison: None,
    };
    if let Err(unable) = add_stages(&mut document, subject, wanted) {
        document
            .verdict
            .reason
            .get_or_insert_with(|| format!("some stages are missing, since {unable}"));
    }
    document
        .sections
        .sort_by_key(|section| section.stage as usize);
    document
}

fn add_stages(
    document: &mut Document,
    subject: &Subject<'_>,
    wanted: &[Stage],
) -> Result<(), Unable> {
    let (source, settings) = (subject.source, subject.settings);
    let (symbols, sections) = (source.method.symbols, &mut document.sections);
    let wants = |stage| wanted.contains(&stage);
    let mut compiler = Compiler::default();

    compiler.lift(source);
    let (old, labels) = (
        Code::new(symbols, source.body),
        &Labels::new(&compiler.function),
    );
    sections.extend(
        wants(Stage::Blocks)
            .then(|| analyses::blocks(&compiler.function, &compiler.cfg, labels, &old)),
    );

    compiler.rename(source, settings)?;
    let names = Names {
        method: source.method,
        function: &compiler.function,
        cfg: &compiler.cfg,
        labels,
        allocation: None,
    };
    sections.extend(wants(Stage::Ssa).then(|| analyses::ssa(names)));
    sections.extend(
        wants(Stage::Liveness)
            .then(|| analyses::liveness(names))
            .transpose()?,
    );
    sections.extend(wants(Stage::SparseLiveness).then(|| analyses::sparse_liveness(names)));
    sections.extend(wants(Stage::Types).then(|| analyses::types(names)));
    sections.iter_mut().for_each(|section| {
        section
            .tables
            .extend(calls::table(section.stage, subject, names))
    });

    subject.cross_calls(&mut compiler);
    let ledger = compiler.run_passes(source, settings);
    let (mut best, mut registers) = (Lowered::default(), Allocation::default());
    let emitted =
        std::mem::take(
            compiler.allocate(source, settings, ledger, |code, allocation| {
                best.copy_from(code);
                registers.clone_from(allocation);
            })?,
        );
    document.sizes = Some(sizes(source.body, &emitted.body));
    let Compiler { cfg, allocator, .. } = &mut compiler;
    let names = Names {
        method: source.method,
        function: &best.function,
        cfg,
        labels,
        allocation: Some(&registers),
    };
    sections.extend(wants(Stage::Assignment).then(|| allocation::assignment(names)));

    if wants(Stage::Result) {
        let new = Code::new(symbols, &emitted.body);
        let moves = moves::explain(subject, &emitted);
        let tables = vec![
            new.table(&moves),
            moves::totals(&moves, &new),
            savings(source.body, &emitted),
            moves::table(&moves, &new),
        ];
        let graph = code::control_flow(source.method, &new);
        let legend = "The new code, and the cause of each move in it. A label such as :L7 names the instruction at 7.";
        sections.push(Section {
            stage: Stage::Result,
            title: "Result",
            legend,
            tables,
            graph,
        });
        document.comparison = Some(Comparison {
            old,
            new,
            stands_for: emitted.stands_for,
            moves,
        });
    }

    if wants(Stage::Interference) || wants(Stage::Containment) {
        let (whole, interference, containment) =
            allocator.graphs(cfg, &settings.request(source))?;
        let names = Names {
            function: &whole.function,
            allocation: None,
            ..names
        };
        let graphs = allocation::Graphs::new(names, interference, &registers);
        sections.extend(wants(Stage::Interference).then(|| graphs.interference()));
        sections.extend(wants(Stage::Containment).then(|| graphs.containment(&containment)));
    }
    Ok(())
}

fn sizes(old: &Body, new: &Body) -> Sizes {
    let change = |measure: fn(&Body) -> u64| Change {
        before: measure(old),
        after: measure(new),
    };
    Sizes {
        units: change(|body| body.units.into()),
        registers: change(|body| body.registers.into()),
        moves: change(|body| body.insns.iter().filter(|insn| insn.op.is_move()).count() as u64),
    }
}

/// As in a report, the allocation gets what no pass has claimed.
fn savings(old: &Body, emitted: &Emitted) -> Table {
    let mut rows: Vec<_> = Pass::ALL
        .iter()
        .map(|pass| pass.name())
        .zip(emitted.saved.map(i64::from))
        .collect();
    let claimed: i64 = rows.iter().map(|&(_, units)| units).sum();
    rows.push((
        "allocation",
        i64::from(old.units) - i64::from(emitted.body.units) - claimed,
    ));
    rows.retain(|&(_, units)| units != 0);
    Table::new("savings", &["pass", "units"], rows, |(pass, units)| {
        [Cell::code(pass), Cell::Number(units)]
    })
}
