//! Takes up a method that has been renamed before.
//!
//! Its graph is built from the code as it was before any renaming, so that every renaming has the same choice. The groups
//! are then put where the last renaming has left them.

use crate::fields::{Field, has_same_instructions};
use crate::graph::GroupId;
use crate::operands::run_of;
use crate::{Recompiled, Relabeller, Renamable};
use dexalloc_dex::{Body, CODE_HEADER_BYTES};

impl Relabeller {
    /// Decodes `method` into `body`, builds its graph, and gives each group the base that it has in `code_item`. `None`
    /// means that the method has no choice of registers, that it takes too much work, or that an earlier renaming under
    /// other rules has chosen what this graph forbids.
    pub(crate) fn resume(
        &mut self,
        method: &Renamable<'_>,
        body: &mut Body,
        code_item: &[u8],
    ) -> Option<()> {
        body.decode(method.code_item).ok()?;
        if body.registers < 2 || !has_same_instructions(body, method.code_item, code_item) {
            return None;
        }
        if self.find_demands_of_original(method, body).is_some() {
            self.build_graph(&method.rules, body)?;
        } else {
            self.prepare_renaming(&method.rules, body)?;
        }
        let bases = self.bases_in(body, code_item)?;
        self.frame.move_at_once(&self.graph, &bases).then_some(())
    }

    /// `None` if the method is not compiled, or meets the original's demands in a way that they do not show, such as by
    /// keepers.
    fn find_demands_of_original(&mut self, method: &Renamable<'_>, body: &Body) -> Option<()> {
        let (original, stands_for) = method.compiled_from?;
        self.original.decode(original).ok()?;
        self.liveness.compute(body, body.registers)?;
        let from = Recompiled {
            original: &self.original,
            stands_for,
            with_keepers: &[],
        };
        (self.lifetimes).of_recompiled(method.rules.method, from, body, &self.liveness)?;
        let demands = &self.lifetimes.demands;
        (!demands.is_cut_short && demands.leaks.is_empty() && demands.lost.is_empty()).then_some(())
    }

    /// The groups that have moved in `code_item`, with their bases there. `None` if one has a base that is not allowed.
    fn bases_in(&self, body: &Body, code_item: &[u8]) -> Option<Vec<(GroupId, u8)>> {
        let mut bases = Vec::new();
        for mention in self.webs.followed_mentions() {
            let field = Field::of(&body.insns[mention.position as usize], mention.operand);
            let field = field.low_byte(CODE_HEADER_BYTES as u32);
            let register = field.read(code_item[field.place as usize]);
            if register != self.frame.register(mention.web) {
                let web = self.graph.webs[mention.web as usize];
                let base = register.checked_sub(web.offset)?;
                if self.graph.allowed[web.group as usize] & run_of(base.into(), 1) == 0 {
                    return None;
                }
                bases.push((web.group, base));
            }
        }
        Some(bases)
    }
}
