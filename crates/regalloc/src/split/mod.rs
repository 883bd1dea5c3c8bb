//! What to do when a value finds no register within its instructions' reach.
//!
//! The value moves to a high *home* register, and its uses read *pieces*: copies in low registers, each of which serves
//! as many uses as there is room for. A constant's pieces are loaded afresh. Where a value that is not in use blocks a
//! busier one, the containment graph shows it, and the idle one is split around the other instead.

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
    /// The limit up to which the uses of a failed value get pieces. Without high registers, all do.
    fn reach(&self, value: Value) -> u32 {
        match self.graph.nodes[value].limit {
            _ if !self.chunks.frame.can_spill() => u32::MAX,
            ..=LOW => LOW,
            _ => MIDDLE,
        }
    }

    fn can_split(&self, value: Value) -> bool {
        let node = &self.graph.nodes[value];
        let has_somewhere_to_go = match self.chunks.frame.can_spill() {
            true => {
                node.limit <= LOW || (node.limit <= MIDDLE && self.chunks.frame.top > MIDDLE + 1)
            }
            false => self.code.function.known_bits(value).is_some(),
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
    web: Vec<Value>,
}

impl Splitter {
    /// Splits what has failed, or others in its place, and tells whether anything has changed. Without `plans`, each use
    /// gets a piece of its own, which always ends the rounds.
    pub(crate) fn split(
        &mut self,
        round: &mut Round<'_>,
        walker: &mut Walker,
        plans: bool,
    ) -> bool {
        let mut failed = std::mem::take(&mut round.colouring.failed);
        failed.retain(|&value| round.can_split(value));
        failed.sort_by_cached_key(|&value| u32::MAX - density(round.graph, [value].into_iter()));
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
                .sort_by_cached_key(|&value| u32::MAX - density(round.graph, [value].into_iter()));
        } else {
            self.victims.extend_from_slice(failed);
        }
        for (traits, &colour) in round
            .code
            .traits
            .iter_mut()
            .zip(&round.colouring.colours)
            .filter(|(traits, _)| !traits.is_parked)
        {
            traits.hint = if plans { colour } else { NO_REGISTER };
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

    /// Gives each use and the definition of each of `values` a temporary, unless it can name any register.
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
