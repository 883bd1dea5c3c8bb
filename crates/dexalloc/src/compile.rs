//! One method from instructions to instructions: lift, passes, allocate, emit.

use crate::options::{Effort, Pass};
use dexalloc_dex::{Body, DebugEvent, Method};
use dexalloc_emit::{Emitted, Emitter, Job, LocalScopes};
use dexalloc_ir::{Cfg, Device, Function, Ledger, Lifter, Renamer, Renaming, Unable};
use dexalloc_passes::{Passes, Subject};
use dexalloc_regalloc::{Allocator, Request};

/// What holds for every method of a run.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) min_sdk: u32,
    pub(crate) effort: Effort,
    /// Indexed by `Pass as usize`.
    pub(crate) enabled: [bool; Pass::ALL.len()],
    /// No instruction may name a register below this.
    pub(crate) reserved: u32,
    /// Whether a debugger may attach, so that `this` must stay in its register on more devices.
    pub(crate) debuggable: bool,
}

/// A method that the checker's verifier has accepted. Its registers may be out of its instructions' reach.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(crate) method: Method<'a>,
    pub(crate) body: &'a Body,
    /// The line of each instruction; throwing instructions are merged only if theirs agree. Empty if lines may change.
    pub(crate) lines: &'a [u32],
    /// The events of the debug item, if its locals are to be carried over.
    pub(crate) locals: Option<&'a [DebugEvent]>,
}

impl Settings {
    fn device(&self) -> Device {
        Device { min_sdk: self.min_sdk, debuggable: self.debuggable }
    }

    fn ledger(&self) -> Ledger {
        let mut ledger = Ledger { enabled: self.enabled, saved: [0; Pass::ALL.len()] };
        if self.effort == Effort::Fast {
            SLOW_PASSES.iter().for_each(|&pass| ledger.enabled[pass as usize] = false);
        }
        ledger
    }

    /// How many more allocations a method of this many instructions may try.
    fn retries(&self, instructions: usize) -> u32 {
        let (most, work) = match self.effort {
            _ if !self.enabled[Pass::Recolour as usize] => (0, 0),
            Effort::Fast => (0, 0),
            Effort::Default => (2, 4_000),
            Effort::Max => (48, 200_000),
        };
        most.min(work / instructions.max(1)) as u32
    }
}

/// What `--effort fast` leaves out.
const SLOW_PASSES: [Pass; 3] = [Pass::Values, Pass::Loads, Pass::Tails];
/// Past this many blocks times registers, the record of values that locals need would be too large, and they are dropped.
const MAX_RECORDED_NAMES: usize = 1 << 22;

/// One worker's memory.
#[derive(Default)]
pub(crate) struct Compiler {
    function: Function,
    cfg: Cfg,
    lifter: Lifter,
    renamer: Renamer,
    passes: Passes,
    allocator: Allocator,
    scopes: LocalScopes,
    emitter: Emitter,
    best: Emitted,
    candidate: Emitted,
}

impl Compiler {
    pub(crate) fn compile(&mut self, source: Source<'_>, settings: &Settings) -> Result<&mut Emitted, Unable> {
        let Source { method, body, lines, .. } = source;
        let Compiler { function, cfg, renamer, scopes, emitter, best, candidate, .. } = self;
        let (device, mut ledger) = (settings.device(), settings.ledger());
        self.lifter.lift(method, body, function);
        cfg.compute(function);
        let locals = source.locals.filter(|_| function.blocks.len() * body.registers as usize <= MAX_RECORDED_NAMES);
        let renaming = Renaming {
            threshold: 0,
            count: body.registers,
            fold_copies: ledger.allows(Pass::Copies),
            record: locals.is_some(),
        };
        renamer.rename(function, cfg, renaming)?;
        locals.inspect(|events| scopes.read(method, body, events));
        self.passes.run(&mut Subject { method, body, device, function, cfg, ledger: &mut ledger });

        let request = Request {
            method,
            device,
            ins: body.ins,
            reserved: settings.reserved,
            shares_constants: ledger.allows(Pass::Constants),
            uses_literals: ledger.allows(Pass::Literals),
            retries: settings.retries(body.insns.len()),
        };
        let locals = locals.map(|_| (&*scopes, &*renamer));
        let mut first_units = None;
        self.allocator.allocate(function, cfg, &request, |code, allocation| {
            emitter.emit(
                &Job { method, original: body, lines, locals, device, cfg, code, allocation },
                ledger,
                candidate,
            );
            let units = candidate.body.units;
            if first_units.is_none() || units < best.body.units {
                std::mem::swap(best, candidate);
                best.saved[Pass::Recolour as usize] = *first_units.get_or_insert(units) - units;
            }
            units
        })?;
        Ok(best)
    }
}
