//! Makes recompiled code hold its objects as long as the original does.
//!
//! The allocator knows only when a value is last read. So its code may keep a dead object that the original has
//! overwritten, or overwrite one that the original keeps from its finaliser. Most of that is mended at no cost, by
//! moving values to other registers. A dead object that nothing can be made to overwrite is overwritten with null.

use crate::graph::GroupId;
use crate::lifetimes::{Demands, Recompiled, places_for_nulls};
use crate::operands::{Registers, members};
use crate::webs::UNFOLLOWED;
use crate::{Relabeller, Rules, Spot};
use dexalloc_dex::Body;

/// The highest register into which a constant can be loaded.
const HIGHEST_FOR_CONSTANTS: u32 = 0xff;
/// The work that mending may take for each edge and mention of the method; see [`Frame::work`](crate::frame::Frame::work).
const WORK_PER_PART: usize = 256;
/// How often registers are moved while an object is still lost. The number is an estimate.
const MAX_ROUNDS: usize = 3;

/// A null that must be put into a register.
#[derive(Debug, Clone, Copy)]
pub struct Clearing {
    pub spot: Spot,
    /// The register to load it into. If that is not the spot's own, it is a dead one from which to copy it.
    pub through: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unrestored {
    TooLarge,
    /// An object that may have a finaliser is let go too early; see [`Relabeller::lost_sources`].
    LosesObject,
}

impl Relabeller {
    /// Renames registers in `body`, and returns the nulls that the caller must then insert.
    pub fn restore_lifetimes(
        &mut self,
        rules: &Rules<'_>,
        from: Recompiled<'_>,
        body: &mut Body,
    ) -> Result<Vec<Clearing>, Unrestored> {
        self.find_demands(rules, from, body)?;
        let demands = &self.lifetimes.demands;
        if demands.lacks_source {
            return Err(Unrestored::LosesObject);
        }
        if demands.leaks.is_empty() && demands.lost.is_empty() {
            return Ok(Vec::new());
        }
        for _ in 0..MAX_ROUNDS {
            let has_lost_object = !self.lifetimes.demands.lost.is_empty();
            self.build_graph(rules, body).ok_or(Unrestored::TooLarge)?;
            self.mend();
            if self.changes().next().is_none() {
                break;
            }
            self.write_body(body);
            // The demands name a few of the instructions that may overwrite an object. Now another one may do it. And an
            // object that is no longer overwritten too early has demands further on, which need a round of their own.
            self.find_demands(rules, from, body)?;
            if !has_lost_object {
                break;
            }
        }
        let Demands {
            leaks, kept, lost, ..
        } = &mut self.lifetimes.demands;
        // A null must not overwrite an object that another path has left in the same register.
        for leak in &*leaks {
            let from_here = &kept[kept.partition_point(|(spot, _)| spot < leak)..];
            let here = from_here.iter().take_while(|(spot, _)| spot == leak);
            lost.extend(here.map(|&(_, source)| source));
        }
        if !lost.is_empty() {
            return Err(Unrestored::LosesObject);
        }
        let clearing = |&spot: &Spot| {
            let through = self.register_for_null(rules, body, spot);
            Ok(Clearing {
                spot,
                through: through.ok_or(Unrestored::LosesObject)?,
            })
        };
        let places = places_for_nulls(body, &self.liveness, &self.lifetimes.demands);
        places.iter().map(clearing).collect()
    }

    /// The positions in the original of the sources whose objects the last call of [`Self::restore_lifetimes`] has lost.
    pub fn lost_sources(&self) -> &[u32] {
        &self.lifetimes.demands.lost
    }

    fn find_demands(
        &mut self,
        rules: &Rules<'_>,
        from: Recompiled<'_>,
        body: &Body,
    ) -> Result<(), Unrestored> {
        (self.liveness.compute(body, body.registers)).ok_or(Unrestored::TooLarge)?;
        (self.lifetimes)
            .of_recompiled(rules.method, from, body, &self.liveness)
            .ok_or(Unrestored::TooLarge)
    }

    /// Parts the webs that must not share a register, and then meets as many clauses as it can.
    fn mend(&mut self) {
        let (webs, graph, frame) = (&self.webs, &self.graph, &mut self.frame);
        let budget = WORK_PER_PART * (webs.interferences.len() + webs.mentions.len());
        for keep in &self.lifetimes.demands.keeps {
            let holder = webs.written[keep.holder as usize][0];
            for writer in webs.written[keep.writer as usize] {
                if writer == UNFOLLOWED || frame.register(writer) != frame.register(holder) {
                    continue;
                }
                let groups: [GroupId; 2] = [writer, holder].map(|web| graph.group_of(web));
                // The clause that the writer meets by overwriting the object would drag it along. Losing an object is
                // the worse fault, since a null can mend the other.
                groups.iter().for_each(|&group| frame.release(graph, group));
                let free: [Registers; 2] = groups.map(|group| frame.free_bases(graph, group));
                let crowded = [0, 1].map(|side| graph.allowed[groups[side] as usize] & !free[side]);
                let choices = groups
                    .into_iter()
                    .cycle()
                    .zip(free.into_iter().chain(crowded));
                choices
                    .flat_map(|(group, bases)| members(bases).map(move |base| (group, base as u8)))
                    .find(|&(group, base)| frame.work < budget && frame.wish(graph, group, base));
            }
        }
        for number in 0..graph.clauses.len() {
            if frame.work < budget {
                frame.meet(graph, number);
            }
        }
    }

    fn write_body(&self, body: &mut Body) {
        for (mention, register) in self.changes() {
            let (insn, operand) = (
                &mut body.insns[mention.position as usize],
                usize::from(mention.operand),
            );
            if insn.op.is_range() {
                let words = body.args[insn.list.range()].iter_mut();
                words.zip(register..).for_each(|(word, new)| *word = new);
            } else if insn.op.has_arguments() {
                body.args[insn.list.range()][operand] = register;
            } else {
                insn.regs[operand] = register;
            }
        }
    }

    /// `None` if the register is too high for a constant, and no lower one is idle. The caller's remedy is the same as for
    /// a lost object: more registers.
    fn register_for_null(&self, rules: &Rules<'_>, body: &Body, spot: Spot) -> Option<u32> {
        let is_idle = |&register: &u32| {
            let is_kept = (self.lifetimes.demands.kept)
                .binary_search_by_key(&Spot { register, ..spot }, |&(kept, _)| kept)
                .is_ok();
            !is_kept && !self.liveness.is_live(spot.position as usize, register)
        };
        if spot.register <= HIGHEST_FOR_CONSTANTS {
            Some(spot.register)
        } else {
            let locals = rules.reserved..(body.registers - body.ins).min(HIGHEST_FOR_CONSTANTS + 1);
            locals.filter(|it| !rules.spare.contains(it)).find(is_idle)
        }
    }
}
