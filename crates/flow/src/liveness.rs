//! The one solver for the live registers of a decoded body.
//!
//! [`Shape`] notes which instructions are entered or left by another way than in a straight line, so that a sweep looks at
//! edges only there. [`Shape::solve_backward`] works on any kind of set. [`Liveness`] runs it on the registers themselves.

use crate::{Path, edges_from};
use dexalloc_dex::{Body, Insn, NO_INDEX};
use std::ops::{BitAnd, BitOr, Not};

/// One bit for each of 64 registers in a row.
pub type Registers = u64;

/// A set as bits. The caller chooses which registers it follows, and which bit stands for each.
pub trait RegisterSet:
    Copy + Default + Eq + BitOr<Output = Self> + BitAnd<Output = Self> + Not<Output = Self>
{
}

impl RegisterSet for Registers {}

/// What one instruction reads and writes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Access<S = Registers> {
    pub reads: S,
    pub writes: S,
}

impl Access {
    /// Bit 0 of each set stands for the register `first`.
    #[inline]
    pub fn of(body: &Body, insn: &Insn, first: u32) -> Access {
        let add = |set, register: u32| {
            set | Registers::checked_shl(1, register.wrapping_sub(first)).unwrap_or(0)
        };
        Access {
            reads: body.read_by(insn).fold(0, add),
            writes: insn.written().fold(0, add),
        }
    }
}

/// How control moves through a body. Each table goes by position.
#[derive(Default)]
pub struct Shape {
    /// Whether a branch, a switch or an exception leads here.
    pub is_target: Vec<bool>,
    /// Whether control can leave by another way than to the next instruction.
    pub has_side_exit: Vec<bool>,
    /// The instruction that has always just completed when control comes here, or a number past the end if
    /// there is no such one.
    sole_predecessor: Vec<u32>,
    has_back_edge: bool,
}

impl Shape {
    pub fn of(body: &Body) -> Shape {
        let mut shape = Shape::default();
        shape.compute(body);
        shape
    }

    pub fn compute(&mut self, body: &Body) {
        const UNSEEN: u32 = NO_INDEX - 1;
        let length = body.insns.len();
        crate::refill(&mut self.is_target, length, false);
        crate::refill(&mut self.has_side_exit, length, false);
        crate::refill(&mut self.sole_predecessor, length + 1, UNSEEN);
        self.sole_predecessor[0] = NO_INDEX;
        self.has_back_edge = false;
        let mut arrive = |to: usize, from: u32| {
            let known = &mut self.sole_predecessor[to];
            *known = if *known == UNSEEN { from } else { NO_INDEX };
        };
        for (position, insn) in body.insns.iter().enumerate() {
            let op = insn.op;
            if op.falls_through() {
                arrive(position + 1, position as u32);
            }
            let may_be_caught = op.can_throw() && !body.tries.is_empty();
            if op.has_target() || op.is_switch() || may_be_caught {
                for edge in edges_from(body, position).filter(|edge| edge.path != Path::Next) {
                    let has_completed = edge.path == Path::Jump;
                    let from = if has_completed {
                        position as u32
                    } else {
                        NO_INDEX
                    };
                    arrive(edge.to, from);
                    self.is_target[edge.to] = true;
                    self.has_side_exit[position] = true;
                    self.has_back_edge |= edge.to <= position;
                }
            }
        }
    }

    #[inline]
    pub fn sole_predecessor(&self, position: usize) -> Option<usize> {
        let known = self.sole_predecessor[position] as usize;
        (known < self.is_target.len()).then_some(known)
    }

    /// Solves a backward problem in which each instruction adds what it reads to a set, and removes what it writes.
    /// `sets` gets the set before each instruction, and an empty one for the end of the code.
    ///
    /// Each sweep goes from the last instruction to the first. Compilers' code settles in a few. `None` means that it
    /// has not settled within a number of steps that only contrived code needs. All sets are then full, which is
    /// safe for a caller that looks for free registers.
    pub fn solve_backward<S: RegisterSet>(
        &self,
        body: &Body,
        access: impl Fn(usize) -> Access<S>,
        sets: &mut Vec<S>,
    ) -> Option<()> {
        /// A fraction of a second's work.
        const MAX_STEPS: usize = 1 << 24;
        /// Even the longest method gets a sweep for each level of loops that real code nests.
        const MIN_SWEEPS: usize = 32;
        crate::refill(sets, body.insns.len() + 1, S::default());
        for _ in 0..(MAX_STEPS / sets.len()).max(MIN_SWEEPS) {
            let mut has_grown = false;
            for (position, insn) in body.insns.iter().enumerate().rev() {
                let Access { reads, writes } = access(position);
                let mut set = reads;
                if self.has_side_exit[position] {
                    for edge in edges_from(body, position) {
                        set = set
                            | match edge.path {
                                Path::Throw => sets[edge.to],
                                Path::Next | Path::Jump => sets[edge.to] & !writes,
                            };
                    }
                } else if insn.op.falls_through() {
                    set = set | sets[position + 1] & !writes;
                }
                has_grown |= self.is_target[position] && set != sets[position];
                sets[position] = set;
            }
            if !has_grown || !self.has_back_edge {
                return Some(());
            }
        }
        sets.fill(!S::default());
        None
    }
}

/// The live registers of a body, in *banks* of as many registers as a set has bits.
#[derive(Default)]
pub struct Liveness {
    pub shape: Shape,
    /// By position, what the instruction does to the first bank.
    pub access: Vec<Access>,
    /// By bank and position.
    banks: Vec<Vec<Registers>>,
}

impl Liveness {
    /// Follows the first `registers` registers. `None` means that this takes too much work.
    pub fn compute(&mut self, body: &Body, registers: u32) -> Option<()> {
        /// This many sets take 128 MiB.
        const MAX_SETS: usize = 1 << 24;
        let count = registers.div_ceil(Registers::BITS).max(1) as usize;
        if count * body.insns.len() > MAX_SETS {
            return None;
        }
        self.shape.compute(body);
        self.banks.resize(count, Vec::new());
        for (bank, sets) in self.banks.iter_mut().enumerate().rev() {
            let first = bank as u32 * Registers::BITS;
            self.access.clear();
            let accesses = body.insns.iter().map(|insn| Access::of(body, insn, first));
            self.access.extend(accesses);
            self.shape
                .solve_backward(body, |at| self.access[at], sets)?;
        }
        Some(())
    }

    /// By position, the live registers of the first bank.
    #[inline]
    pub fn first_bank(&self) -> &[Registers] {
        &self.banks[0]
    }

    #[inline]
    pub fn is_live(&self, position: usize, register: u32) -> bool {
        let bank = &self.banks[(register / Registers::BITS) as usize];
        bank[position] >> (register % Registers::BITS) & 1 != 0
    }
}
