//! Control flow between the instructions of a decoded body, and which registers are live at each.
//!
//! This serves the tools that keep a body's own instructions and registers, and so have no IR. A *position* is an index
//! into [`Body::insns`]. A register is *live* before an instruction if some path from there reads it before writing it.
//! A handler sees the registers as they were before the instruction that throws.
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

use dexalloc_dex::Body;

/// How control leaves an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Path {
    Next,
    Jump,
    /// The instruction has written nothing.
    Throw,
}

/// A way from the instruction at one position to that at another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub to: usize,
    pub path: Path,
    pub from: usize,
}

/// The ways out of an instruction: the next one, then the targets of a branch or switch, then the handlers.
pub fn edges_from(body: &Body, from: usize) -> impl Iterator<Item = Edge> + '_ {
    let insn = &body.insns[from];
    let next = (insn.op.falls_through() && from + 1 < body.insns.len()).then_some(from + 1);
    let branch = (insn.op.is_goto() || insn.op.is_if()).then_some(insn.target());
    let cases = if insn.op.is_switch() {
        body.cases_of(insn)
    } else {
        &[]
    };
    let handlers = if insn.op.can_throw() {
        body.handlers_at(from)
    } else {
        &[]
    };
    let jumps = cases.iter().map(|case| case.target as usize);
    let throws = handlers.iter().map(|catch| catch.target as usize);
    let by = move |path| move |to| Edge { to, path, from };
    next.into_iter()
        .map(by(Path::Next))
        .chain(branch.into_iter().chain(jumps).map(by(Path::Jump)))
        .chain(throws.map(by(Path::Throw)))
}

/// A set of registers. The caller chooses which registers it follows, and which bit stands for each.
pub trait RegisterSet: Copy + Default + Eq {
    fn union(self, other: Self) -> Self;
    fn without(self, other: Self) -> Self;
}

impl RegisterSet for u32 {
    fn union(self, other: u32) -> u32 {
        self | other
    }

    fn without(self, other: u32) -> u32 {
        self & !other
    }
}

/// The edges of a body, found by their target.
#[derive(Debug)]
pub struct Predecessors {
    /// Sorted by target.
    edges: Vec<Edge>,
    /// Where the edges into each position start.
    first_edge: Vec<usize>,
}

impl Predecessors {
    pub fn new(body: &Body) -> Predecessors {
        let length = body.insns.len();
        let mut edges: Vec<Edge> = (0..length)
            .flat_map(|from| edges_from(body, from))
            .collect();
        edges.sort_unstable();
        let first_edge = (0..=length)
            .map(|to| edges.partition_point(|edge| edge.to < to))
            .collect();
        Predecessors { edges, first_edge }
    }

    pub fn edges_into(&self, position: usize) -> &[Edge] {
        &self.edges[self.first_edge[position]..self.first_edge[position + 1]]
    }

    /// The registers that are live before each instruction, given those that each reads and writes.
    pub fn live_in<S: RegisterSet>(&self, reads: Vec<S>, writes: impl Fn(usize) -> S) -> Vec<S> {
        debug_assert_eq!(reads.len() + 1, self.first_edge.len());
        let mut live = reads;
        let mut pending: Vec<usize> = (0..live.len()).collect();
        while let Some(position) = pending.pop() {
            for edge in self.edges_into(position) {
                let needed = match edge.path {
                    Path::Throw => live[position],
                    Path::Next | Path::Jump => live[position].without(writes(edge.from)),
                };
                let grown = live[edge.from].union(needed);
                if grown != live[edge.from] {
                    live[edge.from] = grown;
                    pending.push(edge.from);
                }
            }
        }
        live
    }
}

/// The registers that are live after an instruction has completed, given the result of [`Predecessors::live_in`].
pub fn live_out<S: RegisterSet>(body: &Body, live_in: &[S], position: usize) -> S {
    edges_from(body, position)
        .filter(|edge| edge.path != Path::Throw)
        .filter_map(|edge| live_in.get(edge.to).copied())
        .fold(S::default(), S::union)
}
