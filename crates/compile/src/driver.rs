//! One method from instructions to instructions: lift, rename, cross calls, run the passes, allocate and emit.
//!
//! [`Compiler::run_stages`] is that way. Two faults of its result cannot be seen coming, and are met by going the way
//! again with fewer passes: a shape that an old device gets wrong, and an object with a finaliser that the new code does
//! not hold for as long as the original. For the second, each further try gets more [`Aid`].

use crate::Links;
use crate::across_calls::{AcrossCalls, Crossing};
use crate::lifetimes::{self, Aid};
use crate::observer::{Observer, Step};
use crate::settings::{Settings, Source};
use dexalloc_dex::{Body, decode_mutf8, printable};
use dexalloc_emit::{Emitted, Emitter, Job, LocalScopes, adds_device_bug};
use dexalloc_ir::{Cfg, Form, Function, Ledger, Lifter, Pass, Renamer, Renaming, Unable};
use dexalloc_passes::{Passes, Subject};
use dexalloc_regalloc::{Allocator, Request};
use dexalloc_relabel::{Keepers, Relabeller};
use std::fmt;

/// Past this many blocks times registers, the record of values that locals need would be too large, and they are dropped.
const MAX_RECORDED_NAMES: usize = 1 << 22;

/// More rounds than these gain under 0.01% of an app's code units.
const KEEPER_ROUNDS: u32 = 5;
/// The move that gives it its object.
const LEAST_UNITS_OF_A_KEEPER: u32 = 1;
const LOSES_OBJECT: Result<(), NoCandidate> = Err(NoCandidate::Unable(Unable::Finaliser));

/// How much of the app a compilation may rely on.
#[derive(Clone, Copy)]
pub enum Route<'a> {
    /// No other method's code.
    Plain,
    /// Callees may be inlined, and arguments that a private method ignores may be dropped.
    AcrossCalls(&'a Links<'a>),
}

/// New code for a method. Nothing has checked it yet, or compared its size with the original's.
pub struct Candidate<'a> {
    pub code: &'a mut Emitted,
    /// Only on [`Route::AcrossCalls`].
    pub crossing: Option<&'a Crossing>,
}

/// Why the compiler gives no code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NoCandidate {
    /// [`Route::AcrossCalls`] would give the same code as [`Route::Plain`].
    NothingCrossesCalls,
    Unable(Unable),
}

impl From<Unable> for NoCandidate {
    fn from(unable: Unable) -> Self {
        NoCandidate::Unable(unable)
    }
}

impl fmt::Display for NoCandidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            NoCandidate::NothingCrossesCalls => f.write_str("no change crosses a call"),
            NoCandidate::Unable(unable) => unable.fmt(f),
        }
    }
}

/// One worker's memory, which it uses again for each method.
#[derive(Default)]
pub struct Compiler {
    function: Function,
    cfg: Cfg,
    allocator: Allocator,
    lifter: Lifter,
    renamer: Renamer,
    across_calls: AcrossCalls,
    passes: Passes,
    scopes: LocalScopes,
    has_locals: bool,
    emitter: Emitter,
    relabeller: Relabeller,
    best: Emitted,
    candidate: Emitted,
}

impl Compiler {
    /// Compiles a method.
    pub fn compile(
        &mut self,
        source: Source<'_>,
        settings: &Settings,
        route: Route<'_>,
        observer: &mut dyn Observer,
    ) -> Result<Candidate<'_>, NoCandidate> {
        let mut result = self.avoid_device_bugs(source, settings, Aid::None, route, observer);
        // Holding an object for longer takes a register, and the allocator has left none to spare. Besides, an instruction
        // that is gone cannot hold its object, and a shared tail must suit the objects of all its paths.
        let plainer = settings.without(&[Pass::Loads, Pass::Tails]);
        let plainest = plainer.without(&[Pass::DeadCode]);
        for settings in [settings, &plainer, &plainest] {
            if result == LOSES_OBJECT && self.may_reach_goal(source, 0) {
                let aid = Aid::IdleRegister;
                result = self.avoid_device_bugs(source, settings, aid, route, observer);
            }
        }
        if result == LOSES_OBJECT && matches!(route, Route::Plain) {
            result = self.compile_with_keepers(source, settings, observer);
        }
        result?;
        let crosses_calls = matches!(route, Route::AcrossCalls(_));
        Ok(Candidate {
            code: &mut self.best,
            crossing: crosses_calls.then_some(&self.across_calls.crossing),
        })
    }

    /// Whether the last code would still be of use with `added_units` more.
    fn may_reach_goal(&self, source: Source<'_>, added_units: u32) -> bool {
        (source.goal).is_none_or(|goal| self.best.body.units + added_units < goal)
    }

    /// Gives [`Keepers`] to the objects that the last try has lost. Another allocation may lose others, which then get
    /// theirs too. The rounds stop once the code is too long to be of use. If they get to the last, every object has a
    /// keeper, so that none can be lost.
    fn compile_with_keepers(
        &mut self,
        source: Source<'_>,
        settings: &Settings,
        observer: &mut dyn Observer,
    ) -> Result<(), NoCandidate> {
        let (symbols, original) = (source.method.symbols, source.body);
        let mut troublesome = Vec::new();
        let mut settings = settings.without(&lifetimes::SPOIL_KEEPERS);
        for round in 1..=KEEPER_ROUNDS {
            if !self.may_reach_goal(source, LEAST_UNITS_OF_A_KEEPER) {
                break;
            }
            let lost = self.relabeller.lost_sources();
            if lost.is_empty() || round == KEEPER_ROUNDS {
                settings = settings.without(&lifetimes::MAY_DROP_STEPS);
            }
            troublesome.extend(lost);
            if round == KEEPER_ROUNDS {
                troublesome = Keepers::all_sources(symbols, original);
            }
            let keepers = Keepers::of(symbols, original, troublesome.clone());
            let keepers = keepers.ok_or(Unable::TooLarge)?;
            log::debug!(
                "{} registers keep objects from their finalisers",
                keepers.count
            );
            if lifetimes::changes_in_a_default_arm(&keepers, original) {
                settings = settings.without(&[Pass::Switches]);
            }
            let anchors = &lifetimes::anchors_for(&keepers, original, source.anchors);
            let aid = Aid::Keepers(&keepers);
            let source = Source { anchors, ..source };
            let result = self.avoid_device_bugs(source, &settings, aid, Route::Plain, observer);
            if result != LOSES_OBJECT {
                return result;
            }
        }
        LOSES_OBJECT
    }

    fn avoid_device_bugs(
        &mut self,
        source: Source<'_>,
        settings: &Settings,
        aid: Aid<'_>,
        route: Route<'_>,
        observer: &mut dyn Observer,
    ) -> Result<(), NoCandidate> {
        for settings in settings.ever_more_cautious() {
            if self.run_stages(source, &settings, aid, route, observer)?
                && !adds_device_bug(
                    source.method,
                    settings.device(),
                    source.body,
                    &self.best.body,
                )
            {
                return Ok(());
            }
            log::debug!("the code has a shape that an old device gets wrong");
        }
        Err(Unable::DeviceBug.into())
    }

    /// Runs every stage of the compiler, and leaves the code in `best`. No other place knows their order. The
    /// result is false if the passes have done what is not safe in this method.
    fn run_stages(
        &mut self,
        source: Source<'_>,
        settings: &Settings,
        aid: Aid<'_>,
        route: Route<'_>,
        observer: &mut dyn Observer,
    ) -> Result<bool, NoCandidate> {
        if let Route::AcrossCalls(links) = route
            && !AcrossCalls::may_find_work(links, source, settings)
        {
            return Err(NoCandidate::NothingCrossesCalls);
        }

        log::debug!("compiling {}", log_name(source));
        self.lifter
            .lift(source.method, source.body, &mut self.function);
        self.cfg.compute(&self.function);
        self.function
            .debug_verify(&self.cfg, Form::Variables, "lift");
        self.show(Step::Lift, observer);

        self.rename(source, settings)?;
        self.function.debug_verify(&self.cfg, Form::Ssa, "rename");
        self.show(Step::Rename, observer);

        if let Route::AcrossCalls(links) = route {
            let has_changed =
                self.across_calls
                    .run(&mut self.function, &self.cfg, links, source, settings);
            self.function
                .debug_verify(&self.cfg, Form::Ssa, "cross calls");
            self.show(Step::CrossCalls, observer);
            if !has_changed {
                return Err(NoCandidate::NothingCrossesCalls);
            }
        }

        let Some(ledger) = self.run_passes(source, settings) else {
            return Ok(false);
        };
        self.show(Step::Passes, observer);

        let mut request = settings.request(source);
        aid.make_room(&mut request);
        self.allocate(source, &request, ledger, observer)?;
        // Code that is longer than the original is of no use unless it is forced.
        if source.goal.is_none() || self.best.body.units <= source.body.units {
            lifetimes::restore(
                &mut self.relabeller,
                source,
                settings,
                aid.keepers(),
                &mut self.best,
            )?;
        }
        observer.finished(Step::Allocate);
        Ok(true)
    }

    /// The allocator and the control flow of the last compilation, from which `explain` draws its graphs.
    pub fn allocator(&mut self) -> (&mut Allocator, &Cfg) {
        (&mut self.allocator, &self.cfg)
    }

    /// The code of the last allocation, which `explain` shows even if it holds an object too briefly to be a candidate.
    pub fn take_last_code(&mut self) -> Emitted {
        std::mem::take(&mut self.best)
    }

    /// The blocks that the inliner's type flow has visited, in all compilations so far.
    pub fn inliner_visits(&self) -> u64 {
        self.across_calls.inliner.types.visits
    }

    fn show(&self, step: Step, observer: &mut dyn Observer) {
        observer.finished(step);
        observer.show_function(step, &self.function, &self.cfg);
    }

    fn rename(&mut self, source: Source<'_>, settings: &Settings) -> Result<(), Unable> {
        let count = source.body.registers;
        let can_record = self.function.block_count() * count as usize <= MAX_RECORDED_NAMES;
        self.has_locals = can_record && source.locals.is_some();
        if can_record && let Some(events) = source.locals {
            self.scopes.read(source.method, source.body, events);
        }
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

    fn run_passes(&mut self, source: Source<'_>, settings: &Settings) -> Option<Ledger> {
        let mut ledger = settings.ledger();
        let is_usable = self.passes.run(&mut Subject {
            method: source.method,
            body: source.body,
            device: settings.device(),
            function: &mut self.function,
            cfg: &mut self.cfg,
            ledger: &mut ledger,
        });
        is_usable.then_some(ledger)
    }

    /// Leaves in `best` the shortest code of all allocations. Of equally short ones the first stays: a choice by their
    /// bytes would depend on the ids, and so change from one release of the app to the next.
    fn allocate(
        &mut self,
        source: Source<'_>,
        request: &Request<'_>,
        ledger: Ledger,
        observer: &mut dyn Observer,
    ) -> Result<(), Unable> {
        let anchors = source
            .anchors
            .iter()
            .map(|&position| (self.lifter.block_of(position), position));
        let mut anchors: Vec<_> = anchors.collect();
        anchors.sort_unstable();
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
            ..
        } = self;
        let locals = self.has_locals.then_some((&self.scopes, &self.renamer));
        let mut first_units = None;
        self.allocator
            .allocate(function, cfg, request, |code, allocation| {
                let job = Job {
                    anchors: &anchors,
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
                log::debug!(
                    "an allocation takes {units} code units, against {} before",
                    original.units
                );
                if first_units.is_none() || units < best.body.units {
                    std::mem::swap(best, candidate);
                    best.saved[Pass::Recolour as usize] = *first_units.get_or_insert(units) - units;
                    observer.show_allocation(code, allocation);
                }
                units
            })?;
        if ledger.allows(Pass::Copies) {
            best.saved[Pass::Copies as usize] =
                move_units(original).saturating_sub(move_units(&best.body));
        }
        Ok(())
    }
}

fn log_name(source: Source<'_>) -> String {
    let method = source.method;
    let class = method.symbols.classes.descriptor(method.id().class);
    printable(&decode_mutf8(&[class, b"->", method.name()].concat()))
}

fn move_units(body: &Body) -> u32 {
    body.insns
        .iter()
        .filter(|insn| insn.op.is_move())
        .map(|insn| insn.op.info().format.units())
        .sum()
}
