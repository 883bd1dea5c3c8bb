//! One method from instructions to instructions: lift, passes, allocate, emit.

use crate::deflated::DeflateModel;
use crate::options::{Effort, Pass};
use dexalloc_dex::{Body, DebugEvent, Insn, Opcode};
use dexalloc_emit::{Emitted, Emitter, Job, LocalScopes};
use dexalloc_ir::{Cfg, Device, Function, Ledger, Lifter, Renamer, Renaming, Unable};
use dexalloc_linking::Method;
use dexalloc_passes::{Passes, Subject};
use dexalloc_regalloc::{Allocation, Allocator, Lowered, Request};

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
    pub(crate) fn device(&self) -> Device {
        Device {
            min_sdk: self.min_sdk,
            debuggable: self.debuggable,
        }
    }

    fn ledger(&self) -> Ledger {
        let mut ledger = Ledger {
            enabled: self.enabled,
            saved: [0; Pass::ALL.len()],
        };
        if self.effort == Effort::Fast {
            SLOW_PASSES
                .iter()
                .for_each(|&pass| ledger.enabled[pass as usize] = false);
        }
        ledger
    }

    /// `--effort fast` passes over methods that have next to no moves and long forms.
    pub(crate) fn is_worth_trying(&self, body: &Body) -> bool {
        let tax = |insn: &Insn| match insn.op {
            op if op.is_move() => op.info().format.units(),
            Opcode::CONST_STRING_JUMBO => u32::from(insn.index() <= 0xffff),
            op => u32::from(op.with_2addr().is_some()),
        };
        self.effort != Effort::Fast
            || body.insns.iter().map(tax).sum::<u32>() * FAST_UNITS_PER_TAX >= body.units
    }

    pub(crate) fn request<'a>(&self, source: Source<'a>) -> Request<'a> {
        Request {
            method: source.method,
            device: self.device(),
            ins: source.body.ins,
            reserved: self.reserved,
            shares_constants: self.enabled[Pass::Constants as usize],
            uses_literals: self.enabled[Pass::Literals as usize],
            retries: self.retries(source.body.insns.len()),
        }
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
/// `--effort fast` tries a method if one in this many of its code units is owed to registers.
const FAST_UNITS_PER_TAX: u32 = 50;
/// Past this many blocks times registers, the record of values that locals need would be too large, and they are dropped.
const MAX_RECORDED_NAMES: usize = 1 << 22;

/// One worker's memory. The stages can be run one by one, to look at what each leaves.
#[derive(Default)]
pub(crate) struct Compiler {
    pub(crate) function: Function,
    pub(crate) cfg: Cfg,
    pub(crate) allocator: Allocator,
    lifter: Lifter,
    renamer: Renamer,
    passes: Passes,
    scopes: LocalScopes,
    has_locals: bool,
    emitter: Emitter,
    best: Emitted,
    candidate: Emitted,
    deflate: DeflateModel,
    encoded: Vec<u8>,
}

impl Compiler {
    pub(crate) fn compile(
        &mut self,
        source: Source<'_>,
        settings: &Settings,
    ) -> Result<&mut Emitted, Unable> {
        self.lift(source);
        self.rename(source, settings)?;
        let ledger = self.run_passes(source, settings);
        self.allocate(source, settings, ledger, |_, _| {})
    }

    pub(crate) fn lift(&mut self, source: Source<'_>) {
        self.lifter
            .lift(source.method, source.body, &mut self.function);
        self.cfg.compute(&self.function);
    }

    pub(crate) fn rename(&mut self, source: Source<'_>, settings: &Settings) -> Result<(), Unable> {
        let count = source.body.registers;
        let locals = source
            .locals
            .filter(|_| self.function.blocks.len() * count as usize <= MAX_RECORDED_NAMES);
        locals.inspect(|events| self.scopes.read(source.method, source.body, events));
        self.has_locals = locals.is_some();
        let fold_copies = settings.enabled[Pass::Copies as usize];
        self.renamer.rename(
            &mut self.function,
            &self.cfg,
            Renaming {
                threshold: 0,
                count,
                fold_copies,
                record: self.has_locals,
            },
        )
    }

    pub(crate) fn run_passes(&mut self, source: Source<'_>, settings: &Settings) -> Ledger {
        let (Source { method, body, .. }, mut ledger) = (source, settings.ledger());
        let (function, cfg) = (&mut self.function, &mut self.cfg);
        self.passes.run(&mut Subject {
            method,
            body,
            device: settings.device(),
            function,
            cfg,
            ledger: &mut ledger,
        });
        ledger
    }

    /// `on_best` sees each allocation that is better than all before it: shorter, or as short and smaller once deflated.
    pub(crate) fn allocate(
        &mut self,
        source: Source<'_>,
        settings: &Settings,
        ledger: Ledger,
        mut on_best: impl FnMut(&Lowered, &Allocation),
    ) -> Result<&mut Emitted, Unable> {
        let Source {
            method,
            body: original,
            lines,
            ..
        } = source;
        let Compiler {
            function,
            cfg,
            emitter,
            best,
            candidate,
            deflate,
            encoded,
            ..
        } = self;
        let request = settings.request(source);
        let locals = self.has_locals.then_some((&self.scopes, &self.renamer));
        let mut first_units = None;
        let mut deflated_bits = |body: &mut Body| {
            encoded.clear();
            body.encode(encoded)
                .map_or(usize::MAX, |()| deflate.bits(&[], encoded))
        };
        self.allocator
            .allocate(function, cfg, &request, |code, allocation| {
                let job = Job {
                    method,
                    original,
                    lines,
                    locals,
                    device: request.device,
                    cfg,
                    code,
                    allocation,
                };
                emitter.emit(&job, ledger, candidate);
                let units = candidate.body.units;
                // Only code that is shorter than the original is likely to be kept.
                let is_tie =
                    first_units.is_some() && units == best.body.units && units < original.units;
                let wins_tie =
                    is_tie && deflated_bits(&mut candidate.body) < deflated_bits(&mut best.body);
                if first_units.is_none() || units < best.body.units || wins_tie {
                    std::mem::swap(best, candidate);
                    best.saved[Pass::Recolour as usize] = *first_units.get_or_insert(units) - units;
                    on_best(code, allocation);
                }
                units
            })?;
        if ledger.allows(Pass::Copies) {
            best.saved[Pass::Copies as usize] =
                move_units(original).saturating_sub(move_units(&best.body));
        }
        Ok(best)
    }
}

fn move_units(body: &Body) -> u32 {
    body.insns
        .iter()
        .filter(|insn| insn.op.is_move())
        .map(|insn| insn.op.info().format.units())
        .sum()
}
