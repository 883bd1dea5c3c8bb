//! One thread's share of the methods of a DEX file.

use super::method::{DebugItem, Failure, NewMethod, Scratch, skipped};
use super::{DexContext, MovedLines};
use crate::Pass;
use dexalloc_dex::{Edit, MethodItem, Span};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What became of one method.
#[derive(Default)]
struct Outcome {
    /// Goes with the original code.
    old_debug: DebugItem,
    new: Option<NewMethod>,
    failure: Option<Failure>,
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
                },
            )
        })
    }
}

pub(super) struct Worker<'a> {
    context: &'a DexContext<'a>,
    scratch: Scratch,
    results: Results,
}

impl<'a> Worker<'a> {
    pub(super) fn new(context: &'a DexContext<'a>) -> Self {
        Worker {
            context,
            scratch: Scratch::default(),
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
                self.process_sharers(sharers);
            }
        }
    }

    /// Methods that share a code item get new code only if they can go on sharing it.
    fn process_sharers(&mut self, positions: &[u32]) {
        let outcomes: Vec<Outcome> = positions
            .iter()
            .map(|&position| self.contained(self.item(position)))
            .collect();
        let output = &self.results.output;
        let items = |outcome: &Outcome| {
            outcome
                .new
                .as_ref()
                .map(|new| (&output[new.code.range()], new.debug.edit(output)))
        };
        let agree = outcomes
            .iter()
            .all(|outcome| items(outcome) == items(&outcomes[0]));
        for (&position, mut outcome) in positions.iter().zip(outcomes) {
            outcome.new = outcome.new.filter(|new| agree || new.is_forced);
            self.record(position, outcome);
        }
    }

    /// A panic costs only this method.
    fn contained(&mut self, item: &MethodItem) -> Outcome {
        catch_unwind(AssertUnwindSafe(|| self.attempt(item))).unwrap_or_else(|panic| {
            self.scratch = Scratch::default();
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            let failure = skipped(format!("internal error: {}", text.unwrap_or("panic")));
            Outcome {
                failure: Some(failure),
                ..Outcome::default()
            }
        })
    }

    fn attempt(&mut self, item: &MethodItem) -> Outcome {
        let Worker {
            context,
            scratch,
            results: Results { output, .. },
        } = self;
        if !context.selection.chooses(context.dex, item.index) {
            return Outcome::default();
        }
        if context.reachability_sensitive[item.class_def as usize] {
            // A register that is reused lets the finaliser of its object run earlier.
            let reason = "its class has a member that is marked @ReachabilitySensitive";
            let failure = context.options.instruments().then(|| skipped(reason));
            return Outcome {
                failure,
                ..Outcome::default()
            };
        }
        let old_debug = match scratch.load(context, item, output) {
            Ok(old_debug) => old_debug,
            Err(failure) => {
                return Outcome {
                    failure: Some(failure),
                    ..Outcome::default()
                };
            }
        };
        let length = output.len();
        match scratch.rewrite(context, item, old_debug, output) {
            Ok(Some(new)) => Outcome {
                old_debug,
                new: Some(new),
                failure: None,
            },
            other => {
                output.truncate(length);
                Outcome {
                    old_debug,
                    new: None,
                    failure: other.err(),
                }
            }
        }
    }

    fn record(&mut self, position: u32, outcome: Outcome) {
        let old_units = self.item(position).units;
        let results = &mut self.results;
        results
            .failures
            .extend(outcome.failure.map(|failure| (position, failure)));
        results.units_after += u64::from(outcome.new.as_ref().map_or(old_units, |new| new.units));
        if let Some(new) = outcome.new {
            results.rewritten += 1;
            results.widened.extend(new.widened);
            results
                .saved
                .iter_mut()
                .zip(new.saved)
                .for_each(|(total, units)| *total += u64::from(units));
            results
                .moved_lines
                .extend(new.moved_lines.map(|moved| (position, *moved)));
            results.changed.push(Changed {
                position,
                code: Some(new.code),
                debug: new.debug,
            });
        } else if !matches!(outcome.old_debug, DebugItem::Keep) {
            results.changed.push(Changed {
                position,
                code: None,
                debug: outcome.old_debug,
            });
        }
    }
}
