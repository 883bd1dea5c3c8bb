//! One method as a run sees it, for `explain`.

use super::method::{Failure, Scratch};
use super::worker::Worker;
use super::{DexContext, Rewriter};
use crate::Error;
use crate::compile::{Settings, Source};
use crate::report::MinSdk;
use crate::text::printable;
use dexalloc_dex::DexFile;
use serde::Serialize;

/// What a run does with a method.
#[derive(Clone, Serialize)]
pub(crate) struct Verdict {
    /// One of the four counts of a report.
    pub(crate) outcome: &'static str,
    /// With control characters escaped.
    pub(crate) reason: Option<String>,
}

/// A valid method, and all that the compiler is given with it.
pub(crate) struct Subject<'a> {
    pub(crate) source: Source<'a>,
    pub(crate) settings: &'a Settings,
    pub(crate) min_sdk: MinSdk,
    pub(crate) verdict: Verdict,
}

impl Rewriter<'_> {
    /// Shows the method at `position` of `dex` to `visit`.
    pub(crate) fn inspect<T>(
        &self,
        dex: &DexFile<'_>,
        position: usize,
        visit: impl FnOnce(&Subject<'_>) -> T,
    ) -> Result<T, Error> {
        let symbols = dex.symbols(self.program.classes())?;
        let context = self.context(dex, &symbols, &dex.markers(), None)?;
        let (item, mut scratch) = (&dex.methods()[position], Scratch::default());
        if let Err(Failure::Skipped(reason) | Failure::Rejected(reason)) = scratch.load(&context, item, &mut Vec::new())
        {
            return Err(Error::new(format!("{} is skipped: {reason}", dex.method_signature(item.index))));
        }
        let (source, verdict) = (scratch.source(&context, item), verdict(&context, position));
        Ok(visit(&Subject { source, settings: &self.settings, min_sdk: self.min_sdk, verdict }))
    }
}

/// Rewrites the method for real, along with any that share its code.
fn verdict(context: &DexContext<'_>, position: usize) -> Verdict {
    let methods = context.dex.methods();
    let item = &methods[position];
    let sharers: Vec<u32> = (0..).zip(methods).filter(|(_, other)| other.code == item.code).map(|(at, _)| at).collect();
    let mut worker = Worker::new(context);
    worker.process(&sharers);
    let results = worker.finish();
    let (outcome, reason) = match results.failures.iter().find(|&&(at, _)| at as usize == position) {
        Some((_, Failure::Skipped(reason))) => ("skipped", Some(&reason[..])),
        Some((_, Failure::Rejected(reason))) => ("rejected", Some(&reason[..])),
        None if results.edits().any(|(at, edit)| at == position && edit.code.is_some()) => ("rewritten", None),
        None if !context.selection.chooses(context.dex, item.index) => ("unchanged", Some("it is excluded")),
        None if context.reachability_sensitive[item.class_def as usize] => {
            ("unchanged", Some("its class has a member that is marked @ReachabilitySensitive"))
        }
        None if sharers.len() > 1 => ("unchanged", Some("the methods that share its code would not all gain alike")),
        None => ("unchanged", Some("the new code, with its debug information, would be no smaller")),
    };
    Verdict { outcome, reason: reason.map(printable) }
}
