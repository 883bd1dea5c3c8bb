//! Splitting: what to do after a round in which some value has found no register within its limit.
//!
//! A value that is split, a *victim*, keeps a high register as its *home*. The instructions that cannot name the home
//! use *pieces*: copies in low registers, each of which serves as many uses as there is room for.
//!
//! ```text
//! x = iget ...          p1 = iget ...          the definition writes a piece,
//!                       x = move p1            which is *stored* to the home
//! iput x, ...           iput p1, ...           and also serves a use nearby
//! (all 16 are taken)    (all 16 are taken)
//!                       p2 = move x            a later piece is *loaded* from the home
//! iput x, ...           iput p2, ...
//! ```
//!
//! The pieces of a short constant are loaded by `const` instead, so it may need no home. A small frame has no homes,
//! so it splits only constants, and loads those of any length again. In a far frame a value may also fail to get one of the first 256 registers, and then gets a
//! piece for each 8-bit field.
//!
//! A split has three steps:
//!
//! 1. `evict` chooses the victims. Usually they are the values that have failed, and those that must make room for
//!    their pieces. But if a failed value is used often, and the holders of some low register are idle during its life,
//!    it takes that register and the holders are the victims. The containment graph tells which are idle.
//! 2. `pieces` cuts each victim, the densest first, and reserves a register for each piece in the [`Occupancy`].
//! 3. The registers of this plan become hints for the next round, which colours the changed code afresh.
//!
//! After the first few rounds there is no plan: only the failed values are split, and each use gets a piece of its own.

mod evict;
mod pieces;
mod sites;

use sites::Sites;

use crate::chunks::Chunks;
use crate::colour::{Colouring, density};
use crate::containment::Containment;
use crate::edits::Edits;
use crate::interference::Interference;
use crate::lower::Lowered;
use crate::occupancy::Occupancy;
use crate::walk::Walker;
use crate::{LOW, MIDDLE, NO_REGISTER, Request};
use dexalloc_ir::{Cfg, Value, ValueMap, refill};
use pieces::Pieces;
use std::cmp::Reverse;

/// The state of a round that has failed.
pub(crate) struct Round<'a> {
    pub(crate) code: &'a mut Lowered,
    pub(crate) cfg: &'a Cfg,
    pub(crate) request: &'a Request<'a>,
    pub(crate) graph: &'a Interference,
    pub(crate) chunks: &'a Chunks,
    pub(crate) colouring: &'a mut Colouring,
    pub(crate) edits: &'a mut Edits,
}

impl Round<'_> {
    /// The *reach* of a split: the uses and definitions whose limit is at most this get pieces, and the others name the
    /// home. A small frame has no homes, so all get pieces. A split with the reach `MIDDLE` is never planned, since the
    /// occupancy covers only the low registers.
    fn reach(&self, value: Value) -> u32 {
        match self.graph.nodes[value].limit {
            _ if !self.chunks.frame.can_spill() => u32::MAX,
            ..=LOW => LOW,
            _ => MIDDLE,
        }
    }

    /// Whether a split can help: the value is no temporary, and the frame has homes beyond its limit or it is a
    /// constant in a small frame.
    fn can_split(&self, value: Value) -> bool {
        let node = &self.graph.nodes[value];
        let frame = self.chunks.frame;
        let has_somewhere_to_go = if frame.can_spill() {
            node.limit <= LOW || (node.limit <= MIDDLE && frame.is_far())
        } else {
            self.code.function.known_bits(value).is_some()
        };
        has_somewhere_to_go && !node.is_temporary
    }
}

#[derive(Debug, Default)]
pub(crate) struct Splitter {
    sites: Sites,
    occupancy: Occupancy,
    containment: Containment,
    pieces: Pieces,
    /// The values to split.
    victims: Vec<Value>,
    is_victim: ValueMap<bool>,
    /// The values that an eviction has yet to visit.
    web: Vec<Value>,
}

impl Splitter {
    /// Splits the values that have failed, or others in their place, and tells whether any could be split. Without
    /// `plans`, each use gets a temporary of its own.
    pub(crate) fn split(
        &mut self,
        round: &mut Round<'_>,
        walker: &mut Walker,
        plans: bool,
    ) -> bool {
        let mut failed = std::mem::take(&mut round.colouring.failed);
        failed.retain(|&value| round.can_split(value));
        failed.sort_by_cached_key(|&value| Reverse(density(round.graph, [value])));
        let is_stuck = failed.is_empty();
        if !is_stuck {
            self.sites.find(round.code, round.cfg, round.request);
            refill(&mut self.is_victim, round.graph.nodes.len(), false);
            self.victims.clear();
            self.plan(round, walker, &failed, plans);
        }
        round.colouring.failed = failed;
        !is_stuck
    }

    fn plan(&mut self, round: &mut Round<'_>, walker: &mut Walker, failed: &[Value], plans: bool) {
        if plans {
            // One bit for each low register that is in the frame and not reserved.
            let open = (u32::MAX << round.request.reserved
                & !(u32::MAX << round.chunks.frame.top.min(LOW + 1))) as u16;
            self.occupancy.survey(
                round.code,
                round.cfg,
                round.graph,
                walker,
                &round.colouring.colours,
                open,
            );
            self.choose_victims(round, walker, failed);
            self.victims
                .sort_by_cached_key(|&value| Reverse(density(round.graph, [value])));
        } else {
            self.victims.extend_from_slice(failed);
        }
        for (traits, &colour) in round.code.traits.iter_mut().zip(&round.colouring.colours) {
            if !traits.is_parked {
                traits.hint = if plans { colour } else { NO_REGISTER };
            }
        }
        for &value in &self.victims {
            let reach = round.reach(value);
            let occupancy = (plans && reach != MIDDLE).then_some(&mut self.occupancy);
            self.pieces.split(
                round.code,
                round.cfg,
                round.request,
                round.edits,
                &self.sites,
                occupancy,
                value,
                reach,
            );
        }
        round.edits.apply(&mut round.code.function, round.cfg);
    }

    /// Prepares `values` for parking: each use and definition that cannot name every register gets a temporary.
    pub(crate) fn spill_everywhere(
        &mut self,
        code: &mut Lowered,
        cfg: &Cfg,
        request: &Request,
        edits: &mut Edits,
        values: &[Value],
    ) {
        self.sites.find(code, cfg, request);
        for &value in values {
            self.pieces
                .split(code, cfg, request, edits, &self.sites, None, value, MIDDLE);
        }
        edits.apply(&mut code.function, cfg);
    }
}
