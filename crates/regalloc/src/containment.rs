//! The containment graph, which tells which live ranges can be split around which.
//!
//! An edge runs from a value to each value that is live where the first is defined or used. Without an edge from `a` to
//! `b`, `a` can leave its register before `b` is defined and come back once `b` is dead.

use crate::lower::Lowered;
use crate::walk::{Moment, Walker};
use dexalloc_ir::{Cfg, Value, reset_map};
use hashbrown::HashMap;
use std::ops::ControlFlow;

#[derive(Debug, Default)]
pub struct Containment {
    edges: HashMap<(Value, Value), ()>,
}

impl Containment {
    /// Finds the edges that end at the values that `is_wanted` picks.
    pub(crate) fn build(
        &mut self,
        code: &Lowered,
        cfg: &Cfg,
        walker: &mut Walker,
        is_wanted: impl Fn(Value) -> bool,
    ) {
        reset_map(&mut self.edges);
        let _: ControlFlow<()> = walker.walk(code, cfg, |moment, _, _, inst, live| {
            let named = match moment {
                Moment::After if inst.result != Value::NONE => std::slice::from_ref(&inst.result),
                Moment::Before => code.function.args(inst),
                _ => return ControlFlow::Continue(()),
            };
            for &to in live.members().iter().filter(|&&value| is_wanted(value)) {
                self.edges.extend(
                    named
                        .iter()
                        .filter(|&&from| from != to)
                        .map(|&from| ((from, to), ())),
                );
            }
            ControlFlow::Continue(())
        });
    }

    /// Whether `from` is defined or used while `to` is live.
    pub fn has_edge(&self, from: Value, to: Value) -> bool {
        self.edges.contains_key(&(from, to))
    }

    /// All edges, in order.
    pub fn edges(&self) -> Vec<(Value, Value)> {
        let mut edges: Vec<_> = self.edges.keys().copied().collect();
        edges.sort_unstable();
        edges
    }
}
