//! Notices when the passes have taken a class that a device may lack out of a merge of references.
//!
//! On such a device the verifier stops at a use of the merged value, and does not look at the code behind it. If a
//! decided branch removes the way on which that class came in, the verifier goes on, and may refuse what it then finds.

use crate::Subject;
use dexalloc_ir::{BlockId, Kind};
use dexalloc_linking::SureClasses;
use dexalloc_typeflow::{Type, stated_type};

/// The blocks in which references merge, each with the number of its ways in.
#[derive(Default)]
pub(crate) struct DoubtfulMerges(Vec<(BlockId, usize)>);

impl DoubtfulMerges {
    /// Notes none if no class that may be missing takes part in a merge.
    pub(crate) fn note(&mut self, subject: &Subject<'_>) {
        self.0.clear();
        let (function, cfg, symbols) = (&*subject.function, &*subject.cfg, subject.method.symbols);
        let sure = SureClasses::new(&subject.method, subject.device.min_sdk);
        let mut has_doubt = false;
        for &block in cfg.order() {
            let mut merges_references = false;
            for phi in function.phis_of(block) {
                for input in function.inputs_of(phi) {
                    let value = function.original(input.value);
                    merges_references |= matches!(function.kind(value), Kind::Ref | Kind::Unknown);
                    let class = stated_type(function, symbols, value).and_then(Type::id);
                    has_doubt |= class.is_some_and(|class| sure.may_lack(class));
                }
            }
            self.0
                .extend(merges_references.then(|| (block, cfg.predecessors(block).len())));
        }
        if !has_doubt {
            self.0.clear();
        }
    }

    pub(crate) fn have_lost_a_way(&self, subject: &Subject<'_>) -> bool {
        let cfg = &*subject.cfg;
        (self.0.iter())
            .any(|&(block, ways)| cfg.is_reachable(block) && cfg.predecessors(block).len() < ways)
    }
}
