//! Notices when the passes have taken a way out of a merge of references. That matters for two reasons.
//!
//! - On a device that lacks a class, the verifier stops at a use of a value into which that class is merged, and does not
//!   look at the code behind it. If a decided branch removes the way on which the class came in, the verifier goes on,
//!   and may refuse what it then finds.
//! - The checker knows a merged value only by the types that the verifier gives it in the original. It cannot follow a
//!   proof that a cast is needless which counts on the way being gone, so the method's casts stay.

use crate::Subject;
use dexalloc_ir::{BlockId, Kind};
use dexalloc_linking::SureClasses;
use dexalloc_typeflow::{Type, stated_type};

#[derive(Default)]
pub(crate) struct Merges {
    /// The blocks in which references merge, each with the number of its ways in.
    blocks: Vec<(BlockId, usize)>,
    /// Whether a class that a device may lack takes part in any merge.
    pub(crate) has_unsure_class: bool,
}

impl Merges {
    pub(crate) fn note(&mut self, subject: &Subject<'_>) {
        self.blocks.clear();
        self.has_unsure_class = false;
        let (function, cfg, symbols) = (&*subject.function, &*subject.cfg, subject.method.symbols);
        let sure = SureClasses::new(&subject.method, subject.device.min_sdk);
        for &block in cfg.order() {
            let mut merges_references = false;
            for phi in function.phis_of(block) {
                for input in function.inputs_of(phi) {
                    let value = function.original(input.value);
                    merges_references |= matches!(function.kind(value), Kind::Ref | Kind::Unknown);
                    let class = stated_type(function, symbols, value).and_then(Type::id);
                    self.has_unsure_class |= class.is_some_and(|class| sure.may_lack(class));
                }
            }
            self.blocks
                .extend(merges_references.then(|| (block, cfg.predecessors(block).len())));
        }
    }

    pub(crate) fn have_lost_a_way(&self, subject: &Subject<'_>) -> bool {
        let cfg = &*subject.cfg;
        (self.blocks.iter())
            .any(|&(block, ways)| cfg.is_reachable(block) && cfg.predecessors(block).len() < ways)
    }
}
