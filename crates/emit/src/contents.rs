//! Which value each register holds, live or not. A forward analysis: a register is known only if all paths agree.
//!
//! It finds moves and constant loads that change nothing, and tells a debugger where a local still is.

use crate::Job;
use dexalloc_dex::{NO_INDEX, Opcode};
use dexalloc_ir::{BlockId, BlockMap, CopyCause, Inst, Kind, Value, ValueMap, refill};

const UNKNOWN: u32 = NO_INDEX;
const HIGH_HALF: u32 = NO_INDEX - 1;
const MAX_REGISTERS: u32 = 256;
/// Past this many entries, each block starts with nothing known.
const MAX_STATE: usize = 1 << 22;

/// The value number in each of the first registers.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    current: Vec<u32>,
    at_entry: Vec<u32>,
    is_seen: BlockMap<bool>,
    is_stale: BlockMap<bool>,
    /// Constants that no instruction reads from their own register, and that are never loaded.
    is_unread: ValueMap<bool>,
}

impl Contents {
    /// Without `across_blocks`, nothing is known at the start of a block.
    pub(crate) fn analyse(&mut self, job: &Job<'_>, across_blocks: bool) {
        let function = &job.code.function;
        let width = job.allocation.frame_size.min(MAX_REGISTERS) as usize;
        refill(&mut self.current, width, UNKNOWN);
        for &parameter in function.parameters() {
            self.write(
                job.allocation.register(parameter),
                function.kind(parameter),
                parameter.0,
            );
        }
        self.at_entry.clone_from(&self.current);
        if !across_blocks
            || job.cfg.order().len() == 1
            || function.block_count() * width > MAX_STATE
        {
            return;
        }
        self.at_entry
            .resize(function.block_count() * width, UNKNOWN);
        refill(&mut self.is_seen, function.block_count(), false);
        refill(&mut self.is_stale, function.block_count(), false);
        self.is_stale[BlockId::ENTRY] = true;
        while self.sweep(job) {}
    }

    /// Tells whether a loop needs another sweep.
    fn sweep(&mut self, job: &Job<'_>) -> bool {
        let function = &job.code.function;
        let mut again = false;
        for &block in job.cfg.order() {
            if !std::mem::take(&mut self.is_stale[block])
                || function.targets(block).next().is_none()
            {
                continue;
            }
            self.enter(block);
            let mut send = |this: &mut Self, to: BlockId| {
                again |= this.flow_into(to) && job.cfg.rank(to) <= job.cfg.rank(block)
            };
            let insts = function.inst_range(block);
            for index in insts.clone() {
                let inst = function.inst(index);
                if index + 1 == insts.end && function.has_handlers(block) {
                    if inst.op == Opcode::CHECK_CAST {
                        self.copy(job, inst.result, function.args(inst)[0]);
                    }
                    function
                        .handlers(block)
                        .iter()
                        .for_each(|edge| send(self, edge.to));
                }
                self.step(job, index);
            }
            function
                .successors(block)
                .iter()
                .for_each(|edge| send(self, edge.to));
        }
        again
    }

    /// Tells whether the block has to be visited again.
    fn flow_into(&mut self, block: BlockId) -> bool {
        let known = &mut self.at_entry[block.index() * self.current.len()..][..self.current.len()];
        let mut changed = !std::mem::replace(&mut self.is_seen[block], true);
        if changed {
            known.copy_from_slice(&self.current);
        } else {
            for (known, &own) in known.iter_mut().zip(&self.current) {
                changed |= *known != own && *known != UNKNOWN;
                *known = if *known == own { own } else { UNKNOWN };
            }
        }
        self.is_stale[block] |= changed;
        changed
    }

    #[inline]
    pub(crate) fn enter(&mut self, block: BlockId) {
        let width = self.current.len();
        match self
            .at_entry
            .get(block.index() * width..(block.index() + 1) * width)
        {
            Some(known) => self.current.copy_from_slice(known),
            None => self.current.fill(UNKNOWN),
        }
    }

    #[inline]
    fn write(&mut self, register: u32, kind: Kind, number: u32) {
        let (low, end) = (register as usize, (register + kind.width()) as usize);
        if self.current.get(low) == Some(&HIGH_HALF) {
            self.current[low - 1] = UNKNOWN;
        }
        if self.current.get(end) == Some(&HIGH_HALF) {
            self.current[end] = UNKNOWN;
        }
        match self.current.get_mut(low..end) {
            Some([only]) => *only = number,
            Some([first, second]) => (*first, *second) = (number, HIGH_HALF),
            _ => self
                .current
                .iter_mut()
                .skip(low)
                .for_each(|last| *last = UNKNOWN),
        }
    }

    #[inline]
    fn copy(&mut self, job: &Job<'_>, result: Value, source: Value) {
        let number = job.code.number(source).unwrap_or(UNKNOWN);
        self.write(
            job.allocation.register(result),
            job.code.function.kind(result),
            number,
        );
    }

    /// Moves past the instruction at `index`.
    #[inline]
    pub(crate) fn step(&mut self, job: &Job<'_>, index: usize) {
        let function = &job.code.function;
        let inst = function.inst(index);
        if matches!(inst.op, Opcode::INSTANCE_OF | Opcode::MONITOR_ENTER) {
            self.forget_other_copies(job, index);
        }
        let Some(result) = inst
            .result
            .get()
            .filter(|&result| !self.is_unread(inst, result))
        else {
            return;
        };
        match job.code.number(result) {
            Some(number) if !inst.casts_in_place => self.write(
                job.allocation.register(result),
                function.kind(result),
                number,
            ),
            _ if inst.casts_in_place
                && job.allocation.register(result)
                    != job.allocation.register(function.args(inst)[0]) =>
            {
                self.write(job.allocation.register(result), Kind::Ref, result.0);
            }
            _ => self.copy(job, result, function.args(inst)[0]),
        }
    }

    /// Older copies do not get the narrowed type or the lock, so they cannot stand in for new ones.
    fn forget_other_copies(&mut self, job: &Job<'_>, index: usize) {
        let function = &job.code.function;
        let value = function.args(function.inst(index))[0];
        let home = function
            .definition(value)
            .filter(|load| load.op == Opcode::MOVE && load.cause == CopyCause::Reach);
        let kept = [value, home.map_or(value, |load| function.args(load)[0])]
            .map(|value| job.allocation.register(value));
        for (known, register) in self.current.iter_mut().zip(0..) {
            if Some(*known) == job.code.number(value) && !kept.contains(&register) {
                *known = UNKNOWN;
            }
        }
    }

    #[inline]
    pub(crate) fn holds(&self, register: u32, number: Option<u32>) -> bool {
        number.is_some() && self.current.get(register as usize).copied() == number
    }

    /// The lowest register whose value number passes `test`.
    #[inline]
    pub(crate) fn find(&self, test: impl Fn(u32) -> bool) -> Option<u32> {
        self.current
            .iter()
            .position(|&number| number < HIGH_HALF && test(number))
            .map(|register| register as u32)
    }

    /// Marks the constants that are read only in ways that `reads` denies. Comes before [`Contents::analyse`].
    pub(crate) fn find_unread_constants(
        &mut self,
        job: &Job<'_>,
        reads: impl Fn(&Inst, usize) -> bool,
    ) {
        let function = &job.code.function;
        refill(&mut self.is_unread, function.value_count(), true);
        for inst in function.insts() {
            for (position, &value) in function.args(inst).iter().enumerate() {
                if self.is_unread[value] && reads(inst, position) {
                    self.is_unread[value] = false;
                }
            }
        }
    }

    #[inline]
    pub(crate) fn is_unread(&self, inst: &Inst, result: Value) -> bool {
        inst.op == Opcode::CONST && self.is_unread[result]
    }
}
