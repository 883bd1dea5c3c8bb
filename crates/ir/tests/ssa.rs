//! Lifting, dominators and renaming.

use dexalloc_filetests::{changes, run_file};
use dexalloc_ir::{BlockId, Cfg, Form, Function, LiveIn, Renamer, Renaming};
use dexalloc_testkit::Random;
use insta::assert_snapshot;

#[test]
fn lifting_and_renaming() {
    let snapshot = run_file("tests/cases/ssa.ir", |case| {
        case.verify(Form::Variables);
        let lifted = case.text();
        case.rename(true);
        changes(&lifted, &case.text())
    });
    assert_snapshot!("ssa", snapshot);
}

#[test]
fn a_copy_stays_if_copies_are_not_folded() {
    let text = ".method static m(I)I\n .locals 1\n move v0, p0\n return v0\n .end method";
    let renamed = dexalloc_filetests::with_case(text, |case| {
        case.rename(false);
        case.text()
    });
    assert_eq!(renamed, "b0(%2: I):\n  %3 = move %2\n  return %3\n");
}

#[test]
fn renaming_leaves_the_names_below_the_threshold_alone() {
    let text = "
        b0(%0: @5):
          if-eqz %0
          to b1, b2
        b1:
          v2 = neg-int %0
          to b3
        b2:
          v2 = not-int %0
          to b3
        b3:
          %1 = phi b1: %0, b2: #1
          if-eq v2, %1
          to b4, b4
        b4:
          return-void";
    let mut function: Function = text.parse().unwrap();
    let before = function.to_string();
    let mut cfg = Cfg::default();
    cfg.compute(&function);
    let renaming = Renaming {
        threshold: 2,
        count: 1,
        fold_copies: true,
        record: false,
    };
    Renamer::default()
        .rename(&mut function, &cfg, renaming)
        .unwrap();
    assert_eq!(function.violations(&cfg, Form::Ssa), []);
    assert_snapshot!("threshold", changes(&before, &function.to_string()));
}

/// Empty blocks with random edges, of which none leads to the entry.
fn random_graph(random: &mut Random) -> Function {
    let mut function = Function::default();
    let blocks: Vec<BlockId> = (0..random.between(2, 12))
        .map(|_| function.add_block(BlockId::NONE, 0))
        .collect();
    for &block in &blocks {
        let targets: Vec<_> = (0..random.between(1, 2))
            .map(|_| random.pick(&blocks[1..]))
            .collect();
        function.set_successors(block, targets);
    }
    function
}

#[test]
fn a_column_is_live_where_a_path_leads_to_a_read_before_a_write() {
    let (mut random, mut cfg, mut live) = (Random::new(11), Cfg::default(), LiveIn::default());
    for _ in 0..200 {
        let (function, columns) = (random_graph(&mut random), random.between(1, 200));
        cfg.compute(&function);
        let [reads, writes]: [Vec<_>; 2] = [(); 2].map(|()| {
            (0..random.below(2 * columns))
                .map(|_| (random.below(columns), random.pick(cfg.order())))
                .collect()
        });
        let (read, written) = (reads.iter().copied(), writes.iter().copied());
        live.solve(&function, &cfg, columns as usize, read, written)
            .unwrap();
        let leads_to_read = |start: BlockId, column: u32| {
            let (mut reached, mut pending) = (Vec::new(), vec![start]);
            while let Some(block) = pending.pop() {
                if reads.contains(&(column, block)) {
                    return true;
                }
                if !reached.contains(&block) && !writes.contains(&(column, block)) {
                    reached.push(block);
                    pending.extend(function.targets(block));
                }
            }
            false
        };
        for &block in cfg.order() {
            let expected: Vec<_> = (0..columns)
                .filter(|&column| leads_to_read(block, column))
                .collect();
            let contained = (0..columns).filter(|&column| live.contains(block, column));
            assert_eq!(live.of(block).collect::<Vec<_>>(), expected, "{function}");
            assert_eq!(contained.collect::<Vec<_>>(), expected, "{function}");
        }
    }
}

#[test]
fn a_block_dominates_those_that_cannot_be_reached_without_it() {
    let (mut random, mut cfg) = (Random::new(7), Cfg::default());
    for _ in 0..300 {
        let function = random_graph(&mut random);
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
