//! What a repair of registers changes in a method.

use super::registers::Value;
use dexalloc_dex::Opcode;
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Move {
    pub(super) to: u32,
    pub(super) from: Value,
}

/// The change at one instruction. The lists run in the order of these fields.
#[derive(Debug, Default)]
pub(super) struct Change {
    /// Restores of what an instruction that leads here borrowed. They follow a `move-exception`.
    pub(super) arrival: Vec<Move>,
    pub(super) before: Vec<Move>,
    /// The new opcode and registers.
    pub(super) form: Option<(Opcode, Vec<u32>)>,
    pub(super) after: Vec<Move>,
    /// Keeps the mirror of the result up to date.
    pub(super) mirror: Option<Move>,
    /// What a branch does on the way to its target.
    pub(super) taken: Vec<Move>,
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    /// Copies of parameters that are never written, made once at the start.
    pub(super) pins: Vec<Move>,
    /// The mirrors of parameters.
    pub(super) entry: Vec<Move>,
    /// By position.
    pub(super) changes: BTreeMap<usize, Change>,
}

impl Plan {
    /// The number of lines that are changed or added.
    pub(super) fn lines(&self) -> usize {
        let lines = |change: &Change| {
            let moves = [
                &change.arrival,
                &change.before,
                &change.after,
                &change.taken,
            ]
            .map(Vec::len);
            moves.iter().sum::<usize>()
                + usize::from(change.form.is_some())
                + usize::from(change.mirror.is_some())
        };
        self.pins.len() + self.entry.len() + self.changes.values().map(lines).sum::<usize>()
    }
}

/// Registers that are added to the frame.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Room {
    /// For ranges, and for values that are saved during one instruction.
    pub(super) scratch: u32,
    /// The last locals, each of which always holds what a borrowed register should.
    pub(super) mirrors: u32,
}

/// Where the arguments of a call may be gathered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ranges {
    InFreeRegisters,
    /// Also over live values, which step aside for the call.
    Anywhere,
}

/// Why an attempt gives no plan.
pub(super) enum Obstacle {
    /// This much more is needed.
    Room(Room),
    /// The instruction at this position has no registers to borrow.
    Stuck(usize),
}
