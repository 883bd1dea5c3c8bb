//! Makes attempts with different frames and strategies, and hands each allocation to the caller to measure.
//!
//! 1. The small frame comes first, since no value in it needs a move to be named.
//! 2. If that fails, the large frame is tried, and then one straddling frame for every two retries that the request
//!    allows.
//! 3. The frame with the shortest code is tried again with one new strategy for each retry.
//! 4. If none of those frames has an allocation, the far frame is tried.
//! 5. If that fails too, or too many values are live for a graph, long live ranges are parked and the far frame is
//!    tried again.
//!
//! Steps 2 and 3 stop early once the best result is perfect, or too long for the caller to want it. Each attempt starts
//! from the unsplit function, so the splits of one attempt never burden the next.
//!
//! Of equally short allocations the first wins. Choosing the one that compresses best gains under 0.01% of an app's
//! download. It would also depend on the numbers by which instructions name strings, fields and methods. Those shift
//! with each version of the app, so an unchanged method could get other code, and the app's updates would grow.

use crate::chunks::Chunks;
use crate::colour::Colouring;
use crate::containment::Containment;
use crate::edits::Edits;
use crate::frame::{Allocation, Frame};
use crate::interference::{Affinity, Interference, Obstacle, Tie};
use crate::lower::{self, Lowered, Lowering};
use crate::request::{Request, Strategy};
use crate::split::{Round, Splitter};
use crate::walk::Walker;
use crate::{LOW, crowding};
use dexalloc_ir::{Cfg, Function, Unable, Value};

/// In this many rounds a split is planned, so that a piece serves several uses. A plan may fail again, so later rounds
/// give each use a piece of its own, which is longer but needs the fewest low registers. An estimate.
const PLANNED_ROUNDS: u32 = 5;
/// An attempt is given up after this many rounds. The number only bounds the work, and is an estimate.
pub(crate) const MAX_ROUNDS: u32 = 40;

/// The allocator. It keeps its buffers from one function to the next.
#[derive(Debug, Default)]
pub struct Allocator {
    lowering: Lowering,
    edits: Edits,
    /// The function before any split.
    whole: Lowered,
    /// The function of the attempt at hand, once it has been split.
    cut: Lowered,
    walker: Walker,
    graph: Interference,
    /// Whether the graph is that of `whole`.
    graph_is_whole: bool,
    chunks: Chunks,
    colouring: Colouring,
    splitter: Splitter,
    allocation: Allocation,
}

/// How an attempt has ended.
#[derive(Clone, Copy)]
struct Outcome {
    frame: Frame,
    /// The length of the code, as the caller has measured it.
    units: u32,
    /// Whether no move or long form is left that another order could save.
    is_perfect: bool,
}

impl Allocator {
    /// Allocates `function`, which is used up. `measure` sees each allocation that is found and returns its length; the
    /// caller keeps the best.
    pub fn allocate(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        request: &Request<'_>,
        mut measure: impl FnMut(&Lowered, &Allocation) -> u32,
    ) -> Result<(), Unable> {
        std::mem::swap(function, &mut self.whole.function);
        self.lowering
            .lower(&mut self.whole, cfg, request, &mut self.edits);
        let pins_this = !request.method.is_static() && request.device.pins_this();
        self.walker.pinned = pins_this.then(|| self.whole.function.parameters()[0]);
        self.graph_is_whole = false;
        match self.search(cfg, request, &mut measure) {
            Ok(true) => return Ok(()),
            Ok(false) if self.attempt_far(cfg, request, 0, &mut measure).is_ok() => return Ok(()),
            Ok(false) | Err(Obstacle::Crowded) => {}
            Err(Obstacle::Unable(unable)) => return Err(unable),
        }
        let parked_registers = self.park(cfg, request)?;
        self.attempt_far(cfg, request, parked_registers, &mut measure)
    }

    /// The last function that was allocated, lowered but not split, with its graphs.
    pub fn graphs(
        &mut self,
        cfg: &Cfg,
        request: &Request<'_>,
    ) -> Result<(&Lowered, &Interference, Containment), Unable> {
        self.graph
            .build(&self.whole, cfg, request, &mut self.walker)
            .map_err(|_| Unable::TooLarge)?;
        let mut containment = Containment::default();
        containment.build(&self.whole, cfg, &mut self.walker, |_| true);
        Ok((&self.whole, &self.graph, containment))
    }

    /// Tries the small, large and straddling frames, and tells whether any of them has an allocation.
    fn search(
        &mut self,
        cfg: &Cfg,
        request: &Request<'_>,
        measure: &mut impl FnMut(&Lowered, &Allocation) -> u32,
    ) -> Result<bool, Obstacle> {
        // Only a far frame has a gap below its parameters.
        if request.spare > 0 {
            return Ok(false);
        }
        let mut best = None;
        let mut attempt = |best: &mut Option<Outcome>, frame: Frame, strategy: Strategy| {
            if !best.is_some_and(|best| best.is_perfect || best.units >= request.hopeless_units)
                && let Some(outcome) = self.attempt(cfg, request, frame, strategy, measure)?
                && best.is_none_or(|best| outcome.units < best.units)
            {
                *best = Some(outcome);
            }
            Ok(())
        };
        if let Some(small) = Frame::small(request) {
            attempt(&mut best, small, Strategy::PLAIN)?;
        }
        if best.is_none()
            && let Some(large) = Frame::large(request)
        {
            attempt(&mut best, large, Strategy::PLAIN)?;
            // From this base on, the last parameter is high.
            let lowest = (LOW + 2).saturating_sub(request.ins).max(request.reserved);
            let count = request.retries.div_ceil(2) as usize;
            for base in (lowest..=LOW).rev().take(count) {
                let straddling = Frame::with_parameters_at(base, request.ins);
                attempt(&mut best, straddling, Strategy::PLAIN)?;
            }
        }
        if let Some(Outcome { frame, .. }) = best {
            for number in 1..=request.retries {
                attempt(&mut best, frame, Strategy(number))?;
            }
        }
        Ok(best.is_some())
    }

    fn attempt_far(
        &mut self,
        cfg: &Cfg,
        request: &Request<'_>,
        parked_registers: u32,
        measure: &mut impl FnMut(&Lowered, &Allocation) -> u32,
    ) -> Result<(), Unable> {
        if lower::stage_range_constants(&mut self.whole, cfg, &mut self.edits) {
            self.graph_is_whole = false;
        }
        let frame = Frame::far(parked_registers + request.spare);
        match self.attempt(cfg, request, frame, Strategy::PLAIN, measure) {
            Ok(outcome) => outcome.map(|_| ()).ok_or(Unable::NoAllocation),
            Err(Obstacle::Crowded) => Err(Unable::TooLarge),
            Err(Obstacle::Unable(unable)) => Err(unable),
        }
    }

    /// Takes the longest live ranges out of the graph, and returns the number of registers that they need.
    fn park(&mut self, cfg: &Cfg, request: &Request<'_>) -> Result<u32, Unable> {
        self.walker
            .blocks
            .compute(&self.whole.function, cfg, |_| true)?;
        let (parked, registers) = crowding::choose_parked(&self.whole, cfg, &self.walker);
        log::debug!("parking {} values in {registers} registers", parked.len());
        let values: Vec<Value> = parked.iter().map(|&(value, _)| value).collect();
        self.splitter
            .spill_everywhere(&mut self.whole, cfg, request, &mut self.edits, &values);
        for (value, register) in parked {
            let traits = &mut self.whole.traits[value];
            // A value that only its definition names has just become a temporary, and stays in the graph.
            if !traits.is_temporary {
                (traits.is_parked, traits.hint) = (true, register);
            }
        }
        self.graph_is_whole = false;
        Ok(registers)
    }

    /// Colours and splits until all values have a register. The result is `None` if splitting cannot get there in this
    /// frame.
    fn attempt(
        &mut self,
        cfg: &Cfg,
        request: &Request<'_>,
        frame: Frame,
        strategy: Strategy,
        measure: &mut impl FnMut(&Lowered, &Allocation) -> u32,
    ) -> Result<Option<Outcome>, Obstacle> {
        if strategy.reorders_copies()
            && lower::shuffle_variable_writes(&mut self.whole.function, cfg, strategy)
        {
            self.graph_is_whole = false;
        }
        for round in 0..MAX_ROUNDS {
            let code = if round == 0 { &self.whole } else { &self.cut };
            if round > 0 || !self.graph_is_whole {
                self.graph.build(code, cfg, request, &mut self.walker)?;
                self.graph_is_whole = round == 0;
            }
            self.chunks
                .coalesce(code, &self.graph, request, frame, strategy);
            self.colouring
                .colour(code, &self.graph, &mut self.chunks, strategy);
            log::debug!(
                "{frame:?}, {strategy:?}, round {round}: values without a register: {:?}",
                self.colouring.failed
            );
            if self.colouring.failed.is_empty() {
                if round > 0 {
                    self.colouring.reconsider(code, &self.graph, &self.chunks);
                }
                self.allocation
                    .pack(code, &self.graph, request, frame, &self.colouring.colours)
                    .map_err(Obstacle::Unable)?;
                let is_perfect = round == 0 && self.meets_all_affinities();
                return Ok(Some(Outcome {
                    frame,
                    units: measure(code, &self.allocation),
                    is_perfect,
                }));
            }
            // A small frame has no homes, so only constants can be split in it: they are loaded again. A constant with
            // several uses, unless it is merged with another value, is in `Class::Yielding` and chooses last, so it cannot
            // have taken the register of one. So if a value that is no constant has failed, a larger frame is tried at once.
            let is_constant = |&value: &Value| code.function.known_bits(value).is_some();
            if !frame.can_spill() && !self.colouring.failed.iter().all(is_constant) {
                return Ok(None);
            }
            if round == 0 {
                self.cut.copy_from(&self.whole);
            }
            let mut failure = Round {
                code: &mut self.cut,
                cfg,
                request,
                graph: &self.graph,
                chunks: &self.chunks,
                colouring: &mut self.colouring,
                edits: &mut self.edits,
            };
            let plans = round < PLANNED_ROUNDS;
            if !self.splitter.split(&mut failure, &mut self.walker, plans) {
                return Ok(None);
            }
        }
        Ok(None)
    }

    /// Whether the frame is all low, and no affinity is unmet that another strategy might meet. That leaves out
    /// affinities of half a unit or less, those between values that interfere, and a `/2addr` whose result shares with
    /// its other operand.
    fn meets_all_affinities(&self) -> bool {
        let (graph, register) = (&self.graph, |value| self.allocation.register(value));
        let is_hopeless = |affinity: &Affinity| {
            graph
                .neighbours(affinity.a)
                .iter()
                .any(|edge| edge.value() == affinity.b && !edge.is_coalescible())
        };
        let is_met_otherwise = |affinity: &Affinity| {
            let ties = self.chunks.ties.of(affinity.a);
            let own = ties.iter().map(|&at| &graph.affinities[at as usize]);
            affinity.tie == Tie::TwoAddress
                && own
                    .filter(|other| other.a == affinity.a)
                    .any(|other| register(other.a) == register(other.b))
        };
        self.allocation.frame_size <= LOW + 1
            && graph.affinities.iter().all(|affinity| {
                affinity.weight <= Affinity::UNIT / 2
                    || register(affinity.a) == register(affinity.b)
                    || is_hopeless(affinity)
                    || is_met_otherwise(affinity)
            })
    }
}
