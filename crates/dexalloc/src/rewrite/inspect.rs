//! One method as a run sees it, for `explain`.

use super::method::{Failure, Scratch};
use super::worker::Worker;
use super::{DexContext, Rewriter};
use crate::Error;
use crate::compile::{Compiler, Settings, Source};
use crate::report::MinSdk;
use crate::text::printable;
use crate::whole_program::AcrossCalls;
use dexalloc_checker::whole_program::{Changes, Linker};
use dexalloc_dex::DexFile;
use dexalloc_emit::Emitted;
use dexalloc_linking::Symbols;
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
    /// Only in a whole-program run.
    pub(crate) linker: Option<&'a Linker<'a>>,
    /// Only if the new code has changes that cross calls.
    pub(crate) changes: Option<Changes>,
}

impl Subject<'_> {
    /// Makes the changes that cross calls, if the run does, to the SSA form in `compiler`.
    pub(crate) fn cross_calls(&self, compiler: &mut Compiler) {
        if let (Some(linker), Some(_)) = (self.linker, &self.changes) {
            AcrossCalls::default().cross(compiler, linker, self.source, self.settings);
        }
    }

    /// Compiles the method in the way that the run does, with other settings.
    pub(crate) fn compile<'c>(
        &self,
        compiler: &'c mut Compiler,
        settings: &Settings,
    ) -> Option<&'c mut Emitted> {
        match self.linker.filter(|_| self.changes.is_some()) {
            Some(linker) => AcrossCalls::default().compile(compiler, linker, self.source, settings),
            None => compiler.compile(self.source, settings).ok(),
        }
    }
}

impl Rewriter<'_> {
    /// Shows the method at `position` of `dex` to `visit`.
    pub(crate) fn inspect<T>(
        &self,
        dex: &DexFile<'_>,
        position: usize,
        visit: impl FnOnce(&Subject<'_>) -> T,
    ) -> Result<T, Error> {
        let symbols = Symbols::of(dex, self.program.classes())?;
        let context = self.context(dex, &symbols, &dex.markers(), None)?;
        let (item, mut scratch) = (&dex.methods()[position], Scratch::default());
        if let Err(Failure::Skipped(reason) | Failure::Rejected(reason)) =
            scratch.load(&context, item, &mut Vec::new())
        {
            return Err(Error::new(format!(
                "{} is skipped: {reason}",
                dex.method_signature(item.index)
            )));
        }
        let (source, (verdict, new_code)) =
            (scratch.source(&context, item), verdict(&context, position));
        let (settings, linker) = (&self.settings, context.linker.as_ref());
        let changes =
            linker.and_then(|linker| changes_in(new_code.as_deref(), linker, source, settings));
        Ok(visit(&Subject {
            source,
            settings,
            min_sdk: self.min_sdk,
            verdict,
            linker,
            changes,
        }))
    }
}

/// A run compiles a method with and without the changes that cross calls. This gives them unless the other way has won.
fn changes_in(
    new_code: Option<&[u8]>,
    linker: &Linker<'_>,
    source: Source<'_>,
    settings: &Settings,
) -> Option<Changes> {
    let (mut across_calls, mut code) = (AcrossCalls::default(), Vec::new());
    across_calls
        .compile(&mut Compiler::default(), linker, source, settings)?
        .body
        .encode(&mut code)
        .ok()?;
    new_code
        .is_none_or(|new_code| code == new_code)
        .then_some(across_calls.changes)
}

/// Rewrites the method for real, along with any that share its code. Also gives its new code item.
fn verdict(context: &DexContext<'_>, position: usize) -> (Verdict, Option<Vec<u8>>) {
    let methods = context.dex.methods();
    let item = &methods[position];
    let sharers: Vec<u32> = (0..)
        .zip(methods)
        .filter(|(_, other)| other.code == item.code)
        .map(|(at, _)| at)
        .collect();
    let mut worker = Worker::new(context);
    worker.process(&sharers);
    let results = worker.finish();
    let new_code = results
        .edits()
        .find(|&(at, _)| at == position)
        .and_then(|(_, edit)| edit.code);
    let (outcome, reason) = match results
        .failures
        .iter()
        .find(|&&(at, _)| at as usize == position)
    {
        Some((_, Failure::Skipped(reason))) => ("skipped", Some(&reason[..])),
        Some((_, Failure::Rejected(reason))) => ("rejected", Some(&reason[..])),
        None if new_code.is_some() => ("rewritten", None),
        None if !context.selection.chooses(context.dex, item.index) => {
            ("unchanged", Some("it is excluded"))
        }
        None if context.reachability_sensitive[item.class_def as usize] => (
            "unchanged",
            Some("its class has a member that is marked @ReachabilitySensitive"),
        ),
        None if sharers.len() > 1 => (
            "unchanged",
            Some("the methods that share its code would not all gain alike"),
        ),
        None => (
            "unchanged",
            Some("the new code, with its debug information, would be no smaller"),
        ),
    };
    (
        Verdict {
            outcome,
            reason: reason.map(printable),
        },
        new_code.map(<[u8]>::to_vec),
    )
}
