//! The analyses themselves: dominators, renaming, both kinds of liveness, and the two graphs.

use crate::{MODERN, method};
use dexalloc_dex::Opcode;
use dexalloc_ir::{
    BlockId, Cfg, Def, Device, Function, Inst, Kind, Lifter, Renamer, Renaming, Value,
};
use dexalloc_liveness::{BlockLiveness, Reason, SparseLiveness};
use dexalloc_regalloc::{Allocator, Request};
use dexalloc_smali::Program;
use dexalloc_testkit::Random;

fn in_ssa_form(header: &str, body: &str) -> (Program, Function, Cfg) {
    let program = Program::parse(method(header, body).text).unwrap();
    let (mut function, mut cfg, text) = (Function::default(), Cfg::default(), &program.methods[0]);
    Lifter::default().lift(text.method(&program.symbols()), &text.body, &mut function);
    cfg.compute(&function);
    let renaming = Renaming {
        threshold: 0,
        count: text.body.registers,
        fold_copies: true,
        record: false,
    };
    Renamer::default()
        .rename(&mut function, &cfg, renaming)
        .unwrap();
    (program, function, cfg)
}

/// The block and index of the first instruction with this opcode.
fn place(function: &Function, op: Opcode) -> (BlockId, usize) {
    let places = function
        .layout()
        .flat_map(|block| function.inst_range(block).map(move |at| (block, at)));
    places
        .into_iter()
        .find(|&(_, index)| function.inst(index).op == op)
        .unwrap()
}

fn result(function: &Function, op: Opcode) -> Value {
    function.inst(place(function, op).1).result
}

#[test]
fn a_block_dominates_those_that_cannot_be_reached_without_it() {
    let (mut random, mut cfg) = (Random::new(7), Cfg::default());
    for _ in 0..300 {
        let (count, mut function) = (random.between(2, 12), Function::default());
        let blocks: Vec<BlockId> = (0..count)
            .map(|_| function.add_block(BlockId::NONE, 0))
            .collect();
        for &block in &blocks {
            let targets: Vec<_> = (0..random.between(1, 2))
                .map(|_| random.pick(&blocks[1..]))
                .collect();
            function.set_successors(block, targets);
        }
        cfg.compute(&function);
        for &closed in cfg.order() {
            let (mut reached, mut pending) = (Vec::new(), vec![BlockId::ENTRY]);
            while let Some(block) = pending.pop() {
                if block != closed && !reached.contains(&block) {
                    reached.push(block);
                    pending.extend(function.targets(block));
                }
            }
            for &block in cfg.order() {
                assert_eq!(
                    cfg.dominates(closed, block),
                    !reached.contains(&block),
                    "{function}"
                );
            }
        }
    }
}

fn phis(function: &Function) -> Vec<dexalloc_ir::Phi> {
    function
        .layout()
        .flat_map(|block| function.phis_of(block))
        .copied()
        .collect()
}

const DIAMOND: &str = ".locals 2 | if-eqz p0, :other | neg-int v0, p0 | neg-int v1, v0 | goto :join
    :other | not-int v0, p0 | not-int v1, v0 | :join | return v0";

#[test]
fn only_a_live_register_gets_a_phi() {
    let (_, function, _) = in_ssa_form("static m(I)I", DIAMOND);
    let [phi] = phis(&function)[..] else {
        panic!("{function}")
    };
    let inputs: Vec<Value> = function
        .inputs_of(&phi)
        .iter()
        .map(|input| input.value)
        .collect();
    assert_eq!(
        inputs,
        [
            result(&function, Opcode::NEG_INT),
            result(&function, Opcode::NOT_INT)
        ]
    );
    assert!(
        function
            .values()
            .take(3)
            .all(|value| function.def(value) == Def::Variable)
    );
}

#[test]
fn renaming_leaves_the_names_below_the_threshold_alone() {
    let (_, mut function, cfg) = in_ssa_form("static m(I)I", DIAMOND);
    let (old_phi, variable) = (
        phis(&function)[0].result,
        function.add_value(Def::Variable, Kind::Unknown),
    );
    let writes = [Opcode::NEG_INT, Opcode::NOT_INT].map(|op| place(&function, op).1 + 1);
    writes
        .iter()
        .for_each(|&index| function.inst_mut(index).result = variable);
    let (join, exit) = place(&function, Opcode::RETURN);
    function.inst_mut(exit).args = function.add_operands([variable, old_phi]);
    let before: Vec<Inst> = function.insts().to_vec();

    let renaming = Renaming {
        threshold: variable.0,
        count: 1,
        fold_copies: true,
        record: false,
    };
    Renamer::default()
        .rename(&mut function, &cfg, renaming)
        .unwrap();

    let [kept, new] = function.phis_of(join).collect::<Vec<_>>()[..] else {
        panic!("{function}")
    };
    assert_eq!(function.args(function.inst(exit)), [new.result, old_phi]);
    assert_eq!(kept.result, old_phi);
    assert!(
        function
            .inputs_of(new)
            .iter()
            .map(|input| input.value)
            .eq(writes.map(|index| function.inst(index).result))
    );
    assert!(
        (0..before.len())
            .all(|index| (before[index] == *function.inst(index)) != writes.contains(&index))
    );
}

const GUARDED: &str = ".locals 1 | neg-int v0, p1 | :start | aget v0, p0, p1 | :end | return v0
    .catchall {:start .. :end} :failed | :failed | return v0";

#[test]
fn a_handler_keeps_alive_what_the_throwing_instruction_overwrites() {
    let (_, function, cfg) = in_ssa_form("static m([II)I", GUARDED);
    let mut liveness = BlockLiveness::default();
    liveness.compute(&function, &cfg, |_| true).unwrap();
    let (block, _) = place(&function, Opcode::AGET);
    assert_eq!(
        liveness.live_out(&function, block),
        [result(&function, Opcode::NEG_INT)]
    );
    assert_eq!(
        liveness.live_in(function.successors(block)[0].to).count(),
        0
    );
}

#[test]
fn sparse_liveness_tells_why_and_finds_dead_cycles() {
    let (_, function, cfg) = in_ssa_form(
        "static m(II)I",
        ".locals 2 | neg-int v0, p0 | not-int v1, p0 | :again | mul-int/2addr v1, v1 | shl-int/2addr p1, p0
         if-nez p1, :again | int-to-byte v0, v0 | return v0",
    );
    let mut liveness = SparseLiveness::default();
    liveness.compute(&function, &cfg, |inst| {
        SparseLiveness::has_effect(&function, inst)
    });
    let (reason, index) = (
        |op| liveness.reason(result(&function, op)),
        |op| place(&function, op).1 as u32,
    );
    assert_eq!(
        reason(Opcode::INT_TO_BYTE),
        Some(Reason::Effect(index(Opcode::RETURN)))
    );
    assert_eq!(
        reason(Opcode::NEG_INT),
        Some(Reason::Computes(result(&function, Opcode::INT_TO_BYTE)))
    );
    assert_eq!(
        reason(Opcode::SHL_INT),
        Some(Reason::Branch(index(Opcode::IF_NEZ)))
    );
    assert_eq!(
        [reason(Opcode::NOT_INT), reason(Opcode::MUL_INT)],
        [None, None]
    );
}

#[test]
fn the_graphs_have_the_edges_of_casts_pairs_and_nested_ranges() {
    let (program, mut function, cfg) = in_ssa_form(
        "static m(LA;LA;J)J",
        ".locals 3 | :start | check-cast p0, LB; | :end | neg-long v0, p2 | long-to-int v2, v0
         invoke-static {v2}, LA;->take(I)V | return-wide v0
         .catchall {:start .. :end} :failed | :failed | throw p1",
    );
    let symbols = program.symbols();
    let request = Request {
        method: program.methods[0].method(&symbols),
        device: Device {
            min_sdk: MODERN,
            debuggable: false,
        },
        ins: 4,
        reserved: 0,
        shares_constants: true,
        uses_literals: true,
        retries: 0,
    };
    let [cast, long, int] =
        [Opcode::CHECK_CAST, Opcode::NEG_LONG, Opcode::LONG_TO_INT].map(|op| result(&function, op));
    let [source, thrown, wide] = function.parameters()[..] else {
        unreachable!()
    };
    let mut allocator = Allocator::default();
    allocator
        .allocate(&mut function, &cfg, &request, |_, _| 0)
        .unwrap();
    let (_, graph, containment) = allocator.graphs(&cfg, &request).unwrap();
    let is_coalescible = |a, b| {
        graph
            .neighbours(a)
            .iter()
            .find(|edge| edge.value() == b)
            .map(|edge| edge.is_coalescible())
    };
    assert_eq!(
        [is_coalescible(cast, thrown), is_coalescible(cast, source)],
        [Some(false), None]
    );
    assert_eq!(
        [is_coalescible(long, wide), is_coalescible(long, int)],
        [Some(true), Some(false)]
    );
    assert!(containment.has_edge(int, long) && !containment.has_edge(long, int));
}

#[test]
fn a_huge_function_has_the_live_sets_of_a_small_one() {
    let live_counts = |loops: u32| {
        let each = |number| {
            format!(
                ":head{number} | :start{number} | aget v0, p0, p1 | :end{number} | add-int/2addr p1, v0
                 .catchall {{:start{number} .. :end{number}}} :next{number} | if-nez v0, :head{number} | :next{number} |"
            )
        };
        let body = format!(
            ".locals 1 | {} return p1",
            (0..loops).map(each).collect::<String>()
        );
        let (_, function, cfg) = in_ssa_form("static m([II)I", &body);
        let mut liveness = BlockLiveness::default();
        liveness.compute(&function, &cfg, |_| true).unwrap();
        function
            .layout()
            .map(|block| liveness.live_in(block).count())
            .collect::<Vec<_>>()
    };
    let (small, huge) = (live_counts(3), live_counts(1000));
    assert_eq!(
        (&huge[..10], &huge[huge.len() - 10..]),
        (&small[..10], &small[small.len() - 10..])
    );
    assert!(small.contains(&1) && small.contains(&2));
}
