//! Gives a method the registers that it had in the last release, so that the patch between the two stays small.
//!
//! The instructions of the two versions are *aligned* by all but their registers and ids. Each mention in an aligned
//! instruction *votes* for the base that would give it its old register. If the graph allows every group its favourite,
//! all move at once; that is so whenever the method has not changed. Otherwise the groups wish in the order of their votes.
//! The old code is only a hint, and may be anything.

use super::Renamable;
use super::search::WORK_PER_PART;
use crate::Relabeller;
use crate::fields::Field;
use crate::graph::{FIXED, GroupId};
use crate::operands::run_of;
use crate::webs::{UNFOLLOWED, WebId};
use dexalloc_dex::{Body, CODE_HEADER_BYTES, Insn};
use dexalloc_layout::{Print, counterparts};
use std::cmp::Reverse;

/// So many instructions in a row are rare enough to tell where they belong.
const ANCHOR_INSNS: usize = 4;
/// Fewer instructions in a row than this agree by chance.
const SHORTEST_RUN: usize = 3;

/// One worker's memory.
#[derive(Default)]
pub struct Heir {
    relabeller: Relabeller,
    old: Body,
    new: Body,
}

impl Heir {
    /// The share of the instructions of the code item `new` that `old` has too, in percent.
    pub fn likeness(&mut self, old: &[u8], new: &[u8]) -> usize {
        if self.old.decode(old).is_err() || self.new.decode(new).is_err() {
            return 0;
        }
        let aligned = align(&self.old.insns, &self.new.insns);
        100 * aligned.iter().flatten().count() / aligned.len().max(1)
    }

    /// Renames `code_item`, which is that of `method` with its final ids, after the code item `old`. The result is
    /// the percentage of its mentions that have their old register now. `None` means that it is left alone, since it has
    /// no choice or takes too much work.
    pub fn inherit(
        &mut self,
        method: &Renamable<'_>,
        old: &[u8],
        code_item: &mut [u8],
    ) -> Option<usize> {
        self.old.decode(old).ok()?;
        self.relabeller.resume(method, &mut self.new, code_item)?;
        let old_registers = self.old_registers(old);
        let favourites = self.favourites(&old_registers);
        let Relabeller {
            webs, graph, frame, ..
        } = &mut self.relabeller;
        if !frame.move_at_once(graph, &favourites) {
            let budget = WORK_PER_PART * (webs.interferences.len() + webs.mentions.len());
            for (group, base) in favourites {
                if frame.base(group) == base
                    || (frame.work < budget && frame.wish(graph, group, base))
                {
                    frame.settle(group);
                }
            }
        }
        self.relabeller.write_code_item(&self.new, code_item);
        let Relabeller { webs, frame, .. } = &self.relabeller;
        let is_kept =
            |&&(web, register): &&(WebId, u8)| web == UNFOLLOWED || frame.register(web) == register;
        (100 * old_registers.iter().filter(is_kept).count()).checked_div(webs.mentions.len())
    }

    /// The web of each mention in an aligned instruction, with the register that the code item `old` has there.
    fn old_registers(&self, old: &[u8]) -> Vec<(WebId, u8)> {
        let aligned = align(&self.old.insns, &self.new.insns);
        let mentions = self.relabeller.webs.mentions.iter();
        let registers = mentions.filter_map(|mention| {
            let insn = &self.old.insns[aligned[mention.position as usize]? as usize];
            let field = Field::of(insn, mention.operand).low_byte(CODE_HEADER_BYTES as u32);
            Some((mention.web, field.read(*old.get(field.place as usize)?)))
        });
        registers.collect()
    }

    /// Each group that has votes for a base that it may have, with the best such base. The most votes come first.
    fn favourites(&self, old_registers: &[(WebId, u8)]) -> Vec<(GroupId, u8)> {
        let graph = &self.relabeller.graph;
        let votes = old_registers.iter().filter_map(|&(web, register)| {
            let web = graph.webs[web as usize];
            let (group, base) = (web.group as usize, register.checked_sub(web.offset)?);
            let may_have = graph.allowed[group] & run_of(base.into(), 1) != 0
                || graph.first_bases[group] == base;
            (may_have && web.group != FIXED).then_some((web.group, base))
        });
        let mut votes: Vec<(GroupId, u8)> = votes.collect();
        votes.sort_unstable();
        let mut counted: Vec<&[(GroupId, u8)]> = votes.chunk_by(|a, b| a == b).collect();
        counted.sort_by_key(|votes| Reverse(votes.len()));
        let mut is_open = vec![true; graph.group_count()];
        let choices = counted.into_iter().map(|votes| votes[0]);
        choices
            .filter(|&(group, _)| std::mem::take(&mut is_open[group as usize]))
            .collect()
    }
}

/// For each instruction of `new`, the position of the same one in `old`.
fn align(old: &[Insn], new: &[Insn]) -> Vec<Option<u32>> {
    let shape = |insn: &Insn| u64::from(insn.op.0) << 8 | u64::from(insn.list.len.min(0xff));
    if old.iter().map(shape).eq(new.iter().map(shape)) {
        return (0..new.len() as u32).map(Some).collect();
    }
    let prints = |insns: &[Insn]| -> Vec<Print> {
        let print = |position: usize| {
            let run = insns[position..].iter().take(ANCHOR_INSNS);
            Print {
                exact: run.fold(0, |shapes, insn| shapes << 16 | shape(insn)),
                rough: shape(&insns[position]),
            }
        };
        (0..insns.len()).map(print).collect()
    };
    let mut aligned = counterparts(&prints(old), &prints(new));
    for (place, insn) in aligned.iter_mut().zip(new) {
        place.take_if(|place| shape(&old[*place as usize]) != shape(insn));
    }
    for run in aligned.chunk_by_mut(|&a, &b| a.map(|a| a + 1) == b) {
        if run.len() < SHORTEST_RUN {
            run.fill(None);
        }
    }
    aligned
}
