//! One thread's share of the methods of a DEX file.

use super::context::DexContext;
use super::method::Scratch;
use super::outcome::{DebugItem, Failure, Left, NewMethod};
use crate::Pass;
use crate::stopwatch::Stopwatch;
use dexalloc_dex::{Edit, MethodItem, Span};
use dexalloc_package::mapping::MovedLines;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What became of one method.
pub(super) struct Outcome {
    /// Goes with the original code.
    old_debug: DebugItem,
    pub(super) new: Result<NewMethod, Left>,
}

impl From<Left> for Outcome {
    fn from(reason: Left) -> Self {
        Outcome {
            old_debug: DebugItem::Keep,
            new: Err(reason),
        }
    }
}

struct Changed {
    position: u32,
    code: Option<Span>,
    debug: DebugItem,
}

/// Each list names a method by its position in the file.
#[derive(Default)]
pub(super) struct Results {
    /// The new code and debug items.
    output: Vec<u8>,
    changed: Vec<Changed>,
    pub(super) failures: Vec<(u32, Failure)>,
    pub(super) moved_lines: Vec<(u32, MovedLines)>,
    /// The indices of the private fields that new code needs package access to.
    pub(super) widened: Vec<u32>,
    pub(super) rewritten: u64,
    pub(super) units_after: u64,
    pub(super) saved: [u64; Pass::ALL.len()],
}

impl Results {
    pub(super) fn edits(&self) -> impl Iterator<Item = (usize, Edit<'_>)> {
        self.changed.iter().map(|changed| {
            let code = changed.code.map(|code| &self.output[code.range()]);
            (
                changed.position as usize,
                Edit {
                    code,
                    debug: changed.debug.edit(&self.output),
                    names: None,
                },
            )
        })
    }
}

pub(super) struct Worker<'a> {
    context: &'a DexContext<'a>,
    scratch: Scratch,
    stopwatch: Stopwatch,
    results: Results,
}

impl<'a> Worker<'a> {
    pub(super) fn new(context: &'a DexContext<'a>) -> Self {
        Worker {
            context,
            scratch: Scratch::default(),
            stopwatch: context.options.stopwatch.clone(),
            results: Results::default(),
        }
    }

    pub(super) fn finish(self) -> Results {
        self.results
    }

    fn item(&self, position: u32) -> &'a MethodItem {
        &self.context.dex.methods()[position as usize]
    }

    pub(super) fn process(&mut self, positions: &[u32]) {
        let methods = self.context.dex.methods();
        for sharers in
            positions.chunk_by(|&a, &b| methods[a as usize].code == methods[b as usize].code)
        {
            if let &[position] = sharers {
                let outcome = self.contained(self.item(position));
                self.record(position, outcome);
            } else {
                for (&position, outcome) in sharers.iter().zip(self.outcomes_of_sharers(sharers)) {
                    self.record(position, outcome);
                }
            }
        }
    }

    /// Methods that share a code item get new code only if they can go on sharing it.
    pub(super) fn outcomes_of_sharers(&mut self, positions: &[u32]) -> Vec<Outcome> {
        let mut outcomes: Vec<Outcome> = positions
            .iter()
            .map(|&position| self.contained(self.item(position)))
            .collect();
        let output = &self.results.output;
        let items = |outcome: &Outcome| {
            let new = outcome.new.as_ref().ok()?;
            Some((&output[new.code.range()], new.lines.debug.edit(output)))
        };
        if outcomes
            .iter()
            .any(|outcome| items(outcome) != items(&outcomes[0]))
        {
            for outcome in &mut outcomes {
                if outcome.new.as_ref().is_ok_and(|new| !new.is_forced) {
                    outcome.new = Err(Left::SharersDisagree);
                }
            }
        }
        outcomes
    }

    /// A panic costs only this method.
    fn contained(&mut self, item: &MethodItem) -> Outcome {
        catch_unwind(AssertUnwindSafe(|| self.attempt(item))).unwrap_or_else(|panic| {
            self.scratch = Scratch::default();
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Left::skipped(format!("internal error: {}", text.unwrap_or("panic"))).into()
        })
    }

    fn attempt(&mut self, item: &MethodItem) -> Outcome {
        let Worker {
            context,
            scratch,
            stopwatch,
            results: Results { output, .. },
        } = self;
        if !context.selection.chooses(context.dex, item.index) {
            return Left::Excluded.into();
        }
        if context.reachability_sensitive[item.class_def as usize] {
            // A caller who instruments relies on each method being changed, and must be told of this one.
            if context.options.instruments() {
                return Left::skipped(Left::ReachabilitySensitive).into();
            }
            return Left::ReachabilitySensitive.into();
        }
        stopwatch.start();
        let old_debug = match scratch.load(context, item, output, stopwatch) {
            Ok(old_debug) => old_debug,
            Err(reason) => return reason.into(),
        };
        let length = output.len();
        let new = scratch.rewrite(context, item, output, stopwatch);
        if new.is_err() {
            output.truncate(length);
        }
        Outcome { old_debug, new }
    }

    fn record(&mut self, position: u32, outcome: Outcome) {
        let old_units = self.item(position).units;
        let results = &mut self.results;
        match outcome.new {
            Ok(new) => {
                results.rewritten += 1;
                results.units_after += u64::from(new.units);
                results.widened.extend(new.widened);
                for (total, units) in results.saved.iter_mut().zip(new.saved) {
                    *total += u64::from(units);
                }
                results
                    .moved_lines
                    .extend(new.lines.moved.map(|moved| (position, *moved)));
                results.changed.push(Changed {
                    position,
                    code: Some(new.code),
                    debug: new.lines.debug,
                });
            }
            Err(reason) => {
                results.units_after += u64::from(old_units);
                if let Left::Failed(failure) = reason {
                    results.failures.push((position, failure));
                }
                if !matches!(outcome.old_debug, DebugItem::Keep) {
                    results.changed.push(Changed {
                        position,
                        code: None,
                        debug: outcome.old_debug,
                    });
                }
            }
        }
    }
}
