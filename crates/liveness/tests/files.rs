//! Both kinds of liveness, on the cases of their files. `INSTA_UPDATE=always` writes the snapshots anew.

use dexalloc_filetests::{Case, run_file, with_case};
use dexalloc_ir::{BlockId, Def};
use dexalloc_liveness::{BlockLiveness, Reason, SparseLiveness};
use insta::assert_snapshot;

fn block_liveness(case: &mut Case<'_>) -> BlockLiveness {
    case.make_ssa();
    let mut liveness = BlockLiveness::default();
    liveness
        .compute(&case.function, &case.cfg, |_| true)
        .unwrap();
    liveness
}

#[test]
fn by_block() {
    let snapshot = run_file("tests/cases/blocks.ir", |case| {
        let liveness = block_liveness(case);
        let describe = |block: BlockId| {
            let mut live_in: Vec<_> = liveness.live_in(block).collect();
            live_in.sort_unstable();
            let live_out = liveness.live_out(&case.function, block);
            format!("{block:?}: in {live_in:?}, out {live_out:?}\n")
        };
        let sets: String = case.function.layout().map(describe).collect();
        format!("{}--\n{sets}", case.text())
    });
    assert_snapshot!("blocks", snapshot);
}

#[test]
fn by_value() {
    let snapshot = run_file("tests/cases/sparse.ir", |case| {
        case.make_ssa();
        let function = &case.function;
        let mut liveness = SparseLiveness::default();
        liveness.compute(function, &case.cfg, |inst| {
            SparseLiveness::has_effect(function, inst)
        });
        let op = |index: u32| function.inst(index as usize).op;
        let describe = |value| match liveness.reason(value) {
            None => format!("{value:?} is dead\n"),
            Some(Reason::Effect(index)) => format!("{value:?} is read by {:?}\n", op(index)),
            Some(Reason::Branch(index)) => format!("{value:?} steers {:?}\n", op(index)),
            Some(Reason::Computes(other)) => format!("{value:?} computes {other:?}\n"),
        };
        let named = function
            .values()
            .filter(|&value| !matches!(function.def(value), Def::Constant(_)));
        let reasons: String = named.map(describe).collect();
        format!("{}--\n{reasons}", case.text())
    });
    assert_snapshot!("sparse", snapshot);
}

/// The values of the huge one fill many banks of the solver.
#[test]
fn a_huge_function_has_the_live_sets_of_a_small_one() {
    let one_loop = |number| {
        format!(
            ":head{number}
             aget v0, p0, p1
             :end{number}
             .catchall {{:head{number} .. :end{number}}} :next{number}
             add-int/2addr p1, v0
             if-nez v0, :head{number}
             :next{number}\n"
        )
    };
    let live_counts = |loops: u32| {
        let loops: String = (0..loops).map(one_loop).collect();
        let text = format!(".method static m([II)I\n.locals 1\n{loops}return p1\n.end method");
        with_case(&text, |case| {
            let liveness = block_liveness(case);
            let blocks = case.function.layout();
            blocks
                .map(|block| liveness.live_in(block).count())
                .collect::<Vec<_>>()
        })
    };
    let (small, huge) = (live_counts(3), live_counts(1000));
    assert_eq!(huge[..10], small[..10]);
    assert_eq!(huge[huge.len() - 10..], small[small.len() - 10..]);
    assert!(small.contains(&1) && small.contains(&2));
}
