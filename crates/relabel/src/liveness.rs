//! The blocks of a body, and the registers that are live in them.
//!
//! A block ends at a branch or before a target, but not at an instruction that throws. A handler sees the registers as
//! they were before such an instruction.

use crate::operands::{Access, Registers};
use dexalloc_dex::Body;
use dexalloc_flow::{Path, edges_from};

/// One worker's memory. Each table is indexed by the position of an instruction.
#[derive(Default)]
pub(crate) struct Liveness {
    pub(crate) access: Vec<Access>,
    /// Whether a branch, a switch or an exception leads here.
    pub(crate) is_target: Vec<bool>,
    /// Whether control can leave by another way than to the next instruction.
    pub(crate) has_side_exit: Vec<bool>,
    /// With one more entry, which is empty, for the end of the code.
    pub(crate) before: Vec<Registers>,
}

/// Compilers' code settles in a few sweeps. One that needs more is left as it is, so that time stays linear.
const MAX_SWEEPS: usize = 32;

impl Liveness {
    /// `None` means that the sets have not settled.
    pub(crate) fn compute(&mut self, body: &Body) -> Option<()> {
        let length = body.insns.len();
        self.access.clear();
        self.access
            .extend(body.insns.iter().map(|insn| Access::of(body, insn)));
        self.before.clear();
        self.before.resize(length + 1, 0);
        let has_back_edge = self.find_targets(body);
        for _ in 0..MAX_SWEEPS {
            if !self.sweep(body) || !has_back_edge {
                return Some(());
            }
        }
        None
    }

    /// Tells whether any edge leads backwards.
    fn find_targets(&mut self, body: &Body) -> bool {
        self.is_target.clear();
        self.is_target.resize(body.insns.len(), false);
        self.has_side_exit.clear();
        let mut has_back_edge = false;
        for (position, insn) in body.insns.iter().enumerate() {
            let op = insn.op;
            let may_be_caught = op.can_throw() && !body.tries.is_empty();
            let mut has_side_exit = false;
            if op.is_if() || op.is_goto() || op.is_switch() || may_be_caught {
                for edge in edges_from(body, position).filter(|edge| edge.path != Path::Next) {
                    self.is_target[edge.to] = true;
                    has_side_exit = true;
                    has_back_edge |= edge.to <= position;
                }
            }
            self.has_side_exit.push(has_side_exit);
        }
        has_back_edge
    }

    /// Goes from the last instruction to the first, and tells whether the set of a target has grown.
    fn sweep(&mut self, body: &Body) -> bool {
        let mut has_grown = false;
        for (position, insn) in body.insns.iter().enumerate().rev() {
            let Access { reads, writes } = self.access[position];
            let mut live = reads;
            if self.has_side_exit[position] {
                for edge in edges_from(body, position) {
                    live |= match edge.path {
                        Path::Throw => self.before[edge.to],
                        Path::Next | Path::Jump => self.before[edge.to] & !writes,
                    };
                }
            } else if insn.op.falls_through() {
                live |= self.before[position + 1] & !writes;
            }
            has_grown |= self.is_target[position] && live != self.before[position];
            self.before[position] = live;
        }
        has_grown
    }
}
