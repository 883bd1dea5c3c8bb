//! One method as a run sees it, for `explain`. What becomes of a method depends on its neighbours, so its whole file
//! goes through the stages.

use super::addresses::CanFollow;
use super::compile::Worker;
use super::outcome::{Origin, WhyKept};
use super::{Rewriter, weigh};
use crate::Error;
use dexalloc_compile::{Compiler, Route};
use dexalloc_dex::{Body, Container, printable};
use dexalloc_explain::{MinSdk, Place, Subject, Verdict};
use dexalloc_linking::Symbols;

impl Rewriter<'_> {
    /// Shows the method at `place` to `visit`.
    pub(crate) fn inspect<T>(
        &self,
        input: &Container<'_>,
        place: &Place,
        can_follow: Option<&CanFollow<'_>>,
        original: &dyn Fn(&str) -> String,
        visit: impl FnOnce(&Subject<'_>) -> T,
    ) -> Result<T, Error> {
        let dex = &input.files()[place.file];
        let item = &dex.methods()[place.position];
        let symbols = Symbols::of(dex, self.program.classes())?;
        let (context, _) = self.context(self.world.as_ref(), dex, &symbols, None, can_follow)?;
        let mut worker = Worker::default();
        if let Err(reason) = worker.load(&context, item, &mut ()) {
            let method = dex.method_signature(item.index);
            return Err(Error::new(format!("{method} is skipped: {reason}")));
        }
        let goal = weigh::goal(&context, item, &worker.original, self.plan.demand);
        let source = worker.original.source(&context, item, goal);

        let done = self.rewrite(&place.entry, input, can_follow, false)?;
        let new = done.outcomes[place.file][place.position].new.as_deref();
        let mut written = Body::default();
        written
            .decode(new.map_or(dex.code(item), |new| &new.code))
            .map_err(Error::new)?;
        let (outcome, reason) = match new.map(|new| &new.origin) {
            Ok(Origin::Compiled { .. }) => ("rewritten", None),
            Ok(Origin::Renamed(why)) => (
                "rewritten",
                Some(format!("only its registers are renamed, since {why}")),
            ),
            Err(WhyKept::Skipped(why)) => ("skipped", Some(printable(why))),
            Err(WhyKept::Rejected(why)) => ("rejected", Some(printable(why))),
            Err(why) => ("unchanged", Some(why.to_string())),
        };

        // The changes that cross calls are shown unless code without them is written.
        let links = context.links.as_ref();
        let changes = match new.map(|new| &new.origin) {
            Ok(Origin::Compiled { crossing, .. }) => crossing.as_ref().map(|it| it.changes.clone()),
            Ok(Origin::Renamed(_)) => None,
            Err(_) => links.and_then(|links| {
                let (mut compiler, route) = (Compiler::default(), Route::AcrossCalls(links));
                let candidate = compiler.compile(source, &context.settings, route, &mut ());
                Some(candidate.ok()?.crossing?.changes.clone())
            }),
        };
        let min_sdk = MinSdk {
            value: self.min_sdk.value,
            source: serde_json::json!(self.min_sdk.source),
            stated_in: self.min_sdk.source.to_string(),
        };
        let verdict = Verdict { outcome, reason };
        Ok(visit(&Subject {
            place,
            original,
            source,
            settings: &context.settings,
            min_sdk,
            verdict,
            written,
            links,
            changes,
        }))
    }
}
