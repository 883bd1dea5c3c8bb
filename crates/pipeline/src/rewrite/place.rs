//! The stage *place*. The outcomes of a container's methods go in; drafts of the new files come out, with their final
//! line tables, ids and order.

use super::fit::fit;
use super::order::Arranger;
use super::outcome::{DebugItem, Outcome};
use super::previous::{Lineage, Matched};
use super::{FileInWork, Rewriter};
use crate::{DebugInfo, Error};
use dexalloc_checker::files::{DebugEdit, Edit, Expected};
use dexalloc_dex::Container;
use dexalloc_model::{Drafts, Model, Order};
use dexalloc_relabel::Depth;

/// The new files before they are assembled.
pub(super) struct Placed<'a> {
    pub(super) drafts: Drafts,
    /// These two have an entry for each file, and then one for each spilled file.
    pub(super) orders: Vec<Order>,
    lineages: Vec<Option<Lineage<'a>>>,
    /// How much of the code the last release has too.
    pub(super) matched: Matched,
}

impl Rewriter<'_> {
    /// `model` has been read from `input`, and `files` has an entry for each of its files.
    pub(super) fn place(
        &self,
        entry: &str,
        input: &Container<'_>,
        model: Model<'_>,
        files: &[FileInWork<'_>],
    ) -> Result<Placed<'_>, Error> {
        let drafts = self.draft(model, &self.changes(entry, files))?;
        let startup = self.packaging.startup_of(input);
        let previous = self.packaging.previous.as_ref();
        let (mut orders, mut lineages, mut matched) = (Vec::new(), Vec::new(), Matched::default());
        for draft in drafts.files.iter().chain(&drafts.spilled) {
            let mut lineage = previous.and_then(|it| it.lineage(entry, draft, &mut matched));
            let arranger = self.arranger(lineage.is_some());
            orders.push(arranger.choose(draft, &startup[draft.input_file()], lineage.as_mut()));
            lineages.push(lineage);
        }
        Ok(Placed {
            drafts,
            orders,
            lineages,
            matched,
        })
    }

    /// As [`Self::place`], and then names the registers against the window.
    pub(super) fn place_and_fit(
        &self,
        entry: &str,
        input: &Container<'_>,
        model: Model<'_>,
        files: &mut [FileInWork<'_>],
        depth: Depth,
    ) -> Result<Placed<'_>, Error> {
        let mut placed = self.place(entry, input, model, files)?;
        let drafts = (placed.drafts.files.iter_mut()).chain(&mut placed.drafts.spilled);
        for ((draft, order), lineage) in drafts.zip(&mut placed.orders).zip(&placed.lineages) {
            let (arranger, number) = (self.arranger(lineage.is_some()), draft.input_file());
            // Code keeps its order for the sake of small updates, which names that depend on neighbours would spoil.
            if arranger.grain.is_none() {
                continue;
            }
            if self.plan.orders_twice && lineage.is_none() {
                fit(draft, order, &mut files[number], Depth::DEFAULT, None);
                *order = arranger.choose(draft, &self.packaging.startup_of(input)[number], None);
            }
            fit(draft, order, &mut files[number], depth, lineage.as_ref());
        }
        Ok(placed)
    }

    /// For a file that `follows` the last release, or does not.
    fn arranger(&self, follows: bool) -> Arranger {
        Arranger {
            grain: (self.packaging).grain(self.options.layout, self.plan, follows),
            ignores_registers: self.plan.window.is_some(),
            is_bundle: self.packaging.is_bundle,
        }
    }

    pub(super) fn changes<'a>(
        &'a self,
        entry: &str,
        files: &'a [FileInWork<'_>],
    ) -> Vec<Expected<'a>> {
        let mut changes: Vec<_> = files.iter().map(FileInWork::changes).collect();
        let hosts = &self.packaging.hosts_of_added_classes;
        if entry.is_empty() || hosts.iter().any(|host| host == entry) {
            changes[0].added_classes.extend(self.program.added.files());
        }
        changes
    }
}

impl FileInWork<'_> {
    /// The code and the debug item that the method at `position` is written with. The check reads them here too.
    pub(super) fn placed(&self, position: usize) -> (Option<&[u8]>, &DebugItem) {
        let Outcome { old_debug, new, .. } = &self.outcomes[position];
        let (code, debug) = match new {
            Ok(new) => (Some(&*new.code), &new.debug),
            Err(_) => (None, old_debug),
        };
        (code, self.numbering.debug_item(position).unwrap_or(debug))
    }

    fn changes(&self) -> Expected<'_> {
        let edit = |position| {
            let (code, debug) = self.placed(position);
            let debug = match debug {
                DebugItem::Keep => DebugEdit::Keep,
                DebugItem::Remove => DebugEdit::Remove,
                DebugItem::Replace(bytes) => DebugEdit::Replace(bytes),
            };
            Edit { code, debug }
        };
        let context = &self.context;
        let mut changes = Expected {
            edits: (0..self.outcomes.len()).map(edit).collect(),
            names: context.edits.map_or(&[], |edits| &edits.names),
            addresses_are_lines: context.native_pcs && context.debug_info != DebugInfo::None,
            ..Expected::default()
        };
        self.numbering.mark(context.dex, &mut changes);
        changes
    }
}
