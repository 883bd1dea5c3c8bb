//! Adds a few moves and constants to code that is already laid out, and keeps its branches, try ranges and locals
//! right.
//!
//! The caller uses this to make the new code hold each object for as long as the original did, since the garbage
//! collector keeps an object alive while any register holds it.

use crate::Emitted;
use crate::layout::widen_jumps;
use crate::old_devices::{Jumps, newly_stale_handlers};
use dexalloc_dex::{Body, DebugEvent, DebugKind, Insn, NO_INDEX, Opcode, Try};
use dexalloc_ir::{Device, Unable};

/// Where an added instruction stands, relative to one that is there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// Before the first instruction of the method. A branch to that instruction does not run the addition.
    Entry,
    /// Before the instruction. A branch to the instruction now leads to the addition.
    Before,
    /// It runs only when the instruction has completed. After an `if`, it runs on both ways.
    After,
}

/// An instruction to add, which neither throws nor branches.
#[derive(Debug, Clone, Copy)]
pub struct Addition {
    pub position: u32,
    pub place: Place,
    pub insn: Insn,
}

impl Emitted {
    /// Inserts `additions`. Those at one place keep their order. It fails if an `if` can then no longer reach its
    /// target.
    pub fn insert(&mut self, additions: &mut [Addition]) -> Result<(), Unable> {
        additions.sort_by_key(|addition| (addition.position, addition.place));
        let (old_insns, old_origins) = (
            std::mem::take(&mut self.body.insns),
            std::mem::take(&mut self.origins),
        );
        // For each old position: where a branch to it now leads, and where its instruction now stands.
        let (mut entries, mut positions) = (Vec::new(), Vec::new());
        let mut rest = additions.iter().peekable();
        for (position, (&insn, origin)) in (0..).zip(old_insns.iter().zip(old_origins)) {
            let mut add = |this: &mut Emitted, place: Place| {
                while let Some(addition) =
                    rest.next_if(|it| (it.position, it.place) == (position, place))
                {
                    this.body.insns.push(addition.insn);
                    this.origins.push(NO_INDEX);
                }
                this.body.insns.len() as u32
            };
            entries.push(add(self, Place::Entry));
            positions.push(add(self, Place::Before));
            self.body.insns.push(insn);
            self.origins.push(origin);
            let after = self.body.insns.len();
            if add(self, Place::After) as usize > after && insn.op.is_if() {
                self.repeat_on_both_ways(after - 1);
            }
        }

        let body = &mut self.body;
        for insn in (body.insns.iter_mut()).filter(|insn| insn.op.is_goto() || insn.op.is_if()) {
            insn.imm = match usize::try_from(insn.imm) {
                Ok(old) => entries[old].into(),
                Err(_) => !insn.imm,
            };
        }
        let cases = body.cases.iter_mut().map(|case| &mut case.target);
        for target in cases.chain(body.catches.iter_mut().map(|catch| &mut catch.target)) {
            *target = entries[*target as usize];
        }
        move_tries(body, &positions);
        let partners = self.stands_for.iter_mut().filter(|it| **it != NO_INDEX);
        for position in partners.chain(self.moves.iter_mut().map(|(position, ..)| position)) {
            *position = positions[*position as usize];
        }
        if !widen_jumps(body, |_| {}) {
            return Err(Unable::TooLarge);
        }
        for event in &mut self.locals {
            let position = old_insns.partition_point(|insn| insn.pc < event.pc);
            event.pc = body.insns[entries[position] as usize].pc;
        }
        Ok(())
    }

    /// Puts a `nop` in front of each handler to which Android 5's verifier could give the wrong types. The emitter has
    /// done so once, but an addition may start a handler with a read, or put a jump target into a try range.
    pub fn pad_handlers_again(&mut self, device: Device, original: &Body) -> Result<(), Unable> {
        if !device.may_be_lollipop() {
            return Ok(());
        }
        let mut handlers = newly_stale_handlers(original, &self.body, &Jumps::of(&self.body));
        if handlers.is_empty() {
            return Ok(());
        }
        handlers.sort_unstable();
        handlers.dedup();
        let pad = |position| Addition {
            position,
            place: Place::Before,
            insn: Insn::new(Opcode::NOP, [0; 3], 0),
        };
        self.insert(&mut handlers.into_iter().map(pad).collect::<Vec<_>>())
    }

    /// The code so far ends with an `if` at `branch` and its additions. They become the way that the `if` used to take,
    /// and a copy of them the way on which it fell through. The inverted `if` leads to that copy. Its target is thus
    /// already a new position, and is stored negated, so that [`Self::insert`] does not translate it as it does the others.
    fn repeat_on_both_ways(&mut self, branch: usize) {
        let insns = &mut self.body.insns;
        let (added, target) = (branch + 1..insns.len(), insns[branch].imm);
        insns.push(Insn::new(Opcode::GOTO, [0; 3], target));
        insns[branch].op = Opcode(insns[branch].op.0 ^ 1);
        insns[branch].imm = !(insns.len() as i64);
        insns.extend_from_within(added);
        self.origins.resize(insns.len(), NO_INDEX);
    }

    /// Hides the local in `register` from debuggers at each position for which `is_spoilt` holds, because an addition
    /// has overwritten the register there. The local stays hidden until it next starts.
    pub fn hide_local(&mut self, register: u32, is_spoilt: impl Fn(usize) -> bool) {
        let mut events = std::mem::take(&mut self.locals).into_iter().peekable();
        let mut is_shown = register >= self.body.locals();
        for (position, insn) in self.body.insns.iter().enumerate() {
            while let Some(event) = events.next_if(|event| event.pc <= insn.pc) {
                match event.kind {
                    DebugKind::StartLocal { register: own, .. }
                    | DebugKind::RestartLocal { register: own }
                        if own == register =>
                    {
                        is_shown = true
                    }
                    DebugKind::EndLocal { register: own } if own == register => is_shown = false,
                    _ => {}
                }
                self.locals.push(event);
            }
            if is_shown && is_spoilt(position) {
                is_shown = false;
                self.locals.push(DebugEvent {
                    pc: insn.pc,
                    kind: DebugKind::EndLocal { register },
                });
            }
        }
    }
}

/// Moves the try ranges to the new positions. A range is cut around each addition to which a branch leads: Android 5's
/// verifier can give a handler the wrong types if its range holds a jump target that cannot throw.
fn move_tries(body: &mut Body, positions: &[u32]) {
    let is_target = Jumps::of(body).with_handlers(body);
    for range in std::mem::take(&mut body.tries) {
        let mut start = positions[range.start as usize];
        for old in range.start as usize + 1..range.end as usize {
            let (entry, position) = (positions[old - 1] + 1, positions[old]);
            if is_target[entry as usize..position as usize].contains(&true) {
                body.tries.push(Try {
                    start,
                    end: entry,
                    ..range
                });
                start = position;
            }
        }
        let end = positions[range.end as usize - 1] + 1;
        body.tries.push(Try {
            start,
            end,
            ..range
        });
    }
}
