//! The last resort for objects that may have a finaliser: registers that do nothing but hold them.
//!
//! The caller names the sources whose objects an earlier compilation has let go too early. Each register of the original
//! that ever holds such an object gets a *keeper*, which no other value uses. The keeper gets the object when the register
//! does, and a null when the register loses it. That costs an instruction for each such *step*, but works however the
//! other values are allocated.
//!
//! A step is left out if the next one undoes it before the collector can look. A keeper needs a null at the start
//! only if a path on which it has had no step joins one on which it has an object. The verifier would no longer take
//! it for a reference there. It would refuse a copy, and a collector that goes by its types would miss the object.

use super::objects::{Object, copied_register, is_safepoint, rules_out_finaliser};
use crate::operands::{Access, Registers, overwrites, run_of};
use dexalloc_dex::{Body, Opcode};
use dexalloc_flow::{Path, Shape, edges_from};
use dexalloc_linking::Symbols;
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// By the position of an original instruction and a keeper, what that gets once the instruction has run.
type Steps = BTreeMap<(u32, u32), Kept>;

/// What a keeper gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kept {
    /// The object that the instruction has given.
    Result,
    /// The object of this other keeper.
    CopyOf(u32),
    Null,
}

#[derive(Debug, Default)]
pub struct Keepers {
    /// The positions in the original of the sources whose objects are kept, sorted.
    pub sources: Vec<u32>,
    pub count: u32,
    pub steps: Steps,
    /// The keepers that need no null when the method starts, one bit each. Those past the last bit all get one.
    start_empty: Registers,
}

impl Keepers {
    /// The positions of all sources in `original` whose object may have a finaliser.
    pub fn all_sources(symbols: &Symbols<'_>, original: &Body) -> Vec<u32> {
        let is_source = |&position: &u32| {
            Object::given_by(symbols, original, position as usize) == Some(Object::MayBeFinalisable)
        };
        (0..original.insns.len() as u32).filter(is_source).collect()
    }

    /// `None` means that the method takes too much work.
    pub fn of(symbols: &Symbols<'_>, original: &Body, mut sources: Vec<u32>) -> Option<Keepers> {
        sources.sort_unstable();
        sources.dedup();
        let shape = Shape::of(original);
        let (mut steps, held) = follow_objects(symbols, original, &shape, &sources)?;
        drop_undone_steps(original, &shape, &mut steps);

        // So far a keeper goes by its register in the original. Those that still get an object are now numbered.
        let fillings = steps.iter().filter(|(_, kept)| **kept != Kept::Null);
        let registers: BTreeSet<u32> = fillings.map(|(&(_, register), _)| register).collect();
        let numbers: BTreeMap<u32, u32> = registers.into_iter().zip(0..).collect();
        let renumber = |((position, register), kept)| {
            let kept = match kept {
                Kept::CopyOf(other) => numbers
                    .get(&other)
                    .map_or(Kept::Null, |&it| Kept::CopyOf(it)),
                kept => kept,
            };
            Some(((position, *numbers.get(&register)?), kept))
        };
        let steps: Steps = steps.into_iter().filter_map(renumber).collect();
        let held = (held.into_iter())
            .filter_map(|(position, register)| Some((position, *numbers.get(&register)?)));
        Some(Keepers {
            sources,
            count: numbers.len() as u32,
            start_empty: !used_before_any_step(original, &shape, &steps, held)?,
            steps,
        })
    }

    /// Whether the keeper must get a null when the method starts.
    pub fn starts_with_null(&self, keeper: u32) -> bool {
        self.start_empty & run_of(keeper, 1) == 0
    }
}

/// Whether the new code may have a safepoint here. A `throw` counts too: to avoid a bug of Dalvik, the emitter may put a
/// backward jump in front of one.
fn may_become_safepoint(original: &Body, position: usize) -> bool {
    is_safepoint(original, position) || original.insns[position].op == Opcode::THROW
}

/// Walks forward from the sources. Returns the steps, and each position with each register that may hold one of the
/// objects before it.
fn follow_objects(
    symbols: &Symbols<'_>,
    original: &Body,
    shape: &Shape,
    sources: &[u32],
) -> Option<(Steps, HashSet<(u32, u32)>)> {
    /// This many pairs of a position and a register take about 72 MiB.
    const MAX_HELD: usize = 1 << 22;
    let (mut steps, mut pending) = (Steps::new(), Vec::new());
    for &position in sources {
        let register = original.insns[position as usize].regs[0];
        steps.insert((position, register), Kept::Result);
        pending.push((position + 1, register));
    }
    let mut safepoint_ahead = Vec::new();
    let access = |position| Access {
        reads: may_become_safepoint(original, position).into(),
        writes: 0,
    };
    shape.solve_backward(original, access, &mut safepoint_ahead)?;
    let mut held = HashSet::new();
    while let Some((position, register)) = pending.pop() {
        // What a keeper holds on the way out of the method does not matter.
        if safepoint_ahead[position as usize] == 0 || !held.insert((position, register)) {
            continue;
        }
        if held.len() > MAX_HELD {
            return None;
        }
        let insn = &original.insns[position as usize];
        if copied_register(symbols, original, position as usize) == Some(register) {
            steps.insert((position, insn.regs[0]), Kept::CopyOf(register));
            pending.push((position + 1, insn.regs[0]));
        }
        let ends = overwrites(insn, register)
            || (rules_out_finaliser(symbols, insn) && insn.regs[0] == register);
        if ends {
            steps.entry((position, register)).or_insert(Kept::Null);
        }
        let edges = edges_from(original, position as usize);
        let onward = edges.filter(|edge| !ends || edge.path == Path::Throw);
        pending.extend(onward.map(|edge| (edge.to as u32, register)));
    }
    Some((steps, held))
}

/// Drops each step that another on the same keeper follows in straight code, with no safepoint or copy between them.
fn drop_undone_steps(original: &Body, shape: &Shape, steps: &mut Steps) {
    // The walk goes backward. These keepers will get a step before anything looks at them.
    let mut are_undone = HashSet::new();
    for (position, insn) in original.insns.iter().enumerate().rev() {
        let leaves = shape.has_side_exit[position] || !insn.op.falls_through();
        let at = position as u32;
        let here: Vec<_> = (steps.range((at, 0)..(at + 1, 0)))
            .map(|(&(_, keeper), &kept)| (keeper, kept))
            .collect();
        let mut copied = None;
        for (keeper, kept) in here {
            if !are_undone.insert(keeper) {
                steps.remove(&(at, keeper));
            } else if let Kept::CopyOf(other) = kept {
                copied = Some(other);
            }
        }
        if leaves || may_become_safepoint(original, position) {
            are_undone.clear();
        } else if let Some(other) = copied {
            are_undone.remove(&other);
        }
    }
}

/// The keepers that some path from the start of the method brings, with no step, to a copy from them or to a safepoint
/// at which they may hold an object. `held` has each position with each keeper that may hold one before it.
fn used_before_any_step(
    original: &Body,
    shape: &Shape,
    steps: &Steps,
    held: impl Iterator<Item = (u32, u32)>,
) -> Option<Registers> {
    let mut accesses = vec![Access::default(); original.insns.len()];
    for (position, keeper) in held {
        if may_become_safepoint(original, position as usize) {
            accesses[position as usize].reads |= run_of(keeper, 1);
        }
    }
    for (&(position, keeper), &kept) in steps {
        let access: &mut Access = &mut accesses[position as usize];
        access.writes |= run_of(keeper, 1);
        if let Kept::CopyOf(other) = kept {
            access.reads |= run_of(other, 1);
        }
    }
    let mut live = Vec::new();
    shape.solve_backward(original, |position| accesses[position], &mut live)?;
    Some(live[0])
}
