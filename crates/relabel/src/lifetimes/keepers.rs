//! The last resort for objects that may have a finaliser: registers that do nothing but hold them.
//!
//! Each register of the original that ever holds the object of a *troublesome* source gets a *keeper*, which no other
//! value uses. The keeper gets the object when the register does, and a null when the register loses it. That costs an
//! instruction for each such moment, but works however the other values are allocated.

use super::objects::{Object, copied_register, is_safepoint, rules_out_finaliser};
use crate::operands::{Access, overwrites};
use dexalloc_dex::{Body, Opcode};
use dexalloc_flow::{Path, Shape, edges_from};
use dexalloc_linking::Symbols;
use std::collections::{BTreeMap, HashSet};

/// What a keeper gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kept {
    /// The object that the instruction has given.
    Result,
    /// The object of the keeper with this number.
    CopyOf(u32),
    Null,
}

#[derive(Debug, Default)]
pub struct Keepers {
    /// The positions in the original of the sources whose objects are kept, sorted.
    pub sources: Vec<u32>,
    pub count: u32,
    /// By the position of an original instruction and the number of a keeper, what that gets once the instruction has run.
    pub steps: BTreeMap<(u32, u32), Kept>,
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
        /// This many pairs of a position and a register take about 40 MiB.
        const MAX_VISITS: usize = 1 << 22;
        let mut numbers = BTreeMap::new();
        let mut keeper_of = |register: u32| {
            let next = numbers.len() as u32;
            *numbers.entry(register).or_insert(next)
        };
        let (mut steps, mut pending) = (BTreeMap::new(), Vec::new());
        sources.sort_unstable();
        sources.dedup();
        for &position in &sources {
            let register = original.insns[position as usize].regs[0];
            steps.insert((position, keeper_of(register)), Kept::Result);
            pending.push((position + 1, register));
        }
        let mut safepoint_ahead = Vec::new();
        // For some old devices the new code jumps back to a `throw`, which makes a safepoint there.
        let access = |position| Access {
            reads: (is_safepoint(original, position)
                || original.insns[position].op == Opcode::THROW)
                .into(),
            writes: 0,
        };
        let mut shape = Shape::default();
        shape.compute(original);
        shape.solve_backward(original, access, &mut safepoint_ahead)?;
        let mut visited = HashSet::new();
        while let Some((position, register)) = pending.pop() {
            let Some(insn) = original.insns.get(position as usize) else {
                continue;
            };
            // What a keeper holds on the way out of the method does not matter.
            if safepoint_ahead[position as usize] == 0 || !visited.insert((position, register)) {
                continue;
            }
            (visited.len() <= MAX_VISITS).then_some(())?;
            let keeper = keeper_of(register);
            if copied_register(symbols, original, position as usize) == Some(register) {
                steps.insert((position, keeper_of(insn.regs[0])), Kept::CopyOf(keeper));
                pending.push((position + 1, insn.regs[0]));
            }
            let ends = overwrites(insn, register)
                || (rules_out_finaliser(symbols, insn) && insn.regs[0] == register);
            if ends {
                steps.entry((position, keeper)).or_insert(Kept::Null);
            }
            let edges = edges_from(original, position as usize);
            let onward = edges.filter(|edge| !ends || edge.path == Path::Throw);
            pending.extend(onward.map(|edge| (edge.to as u32, register)));
        }
        Some(Keepers {
            sources,
            count: numbers.len() as u32,
            steps,
        })
    }
}
