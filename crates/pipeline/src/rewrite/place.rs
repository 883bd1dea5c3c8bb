//! The stage *place*. The outcomes of a container's methods go in; the new files come out, with their final line
//! tables, ids and order, and the ranges that the mapping file needs.

use super::addresses::Numbering;
use super::fit::fit;
use super::order::Arranger;
use super::outcome::{DebugItem, Outcome};
use super::previous::Matched;
use super::write::write;
use super::{FileInWork, Rewriter, Written};
use crate::{DebugInfo, Error};
use dexalloc_checker::files::{DebugEdit, Edit, Expected};
use dexalloc_dex::Container;
use dexalloc_model::Model;
use dexalloc_relabel::Depth;

impl Rewriter<'_> {
    /// `model` has been read from `input`, and `files` has an entry for each of its files.
    pub(super) fn place(
        &self,
        entry: &str,
        input: &Container<'_>,
        model: Model<'_>,
        files: &mut [FileInWork<'_>],
    ) -> Result<Written, Error> {
        for file in &mut *files {
            file.numbering = Numbering::new(&file.context, &file.groups, &file.outcomes);
            file.failures.clear();
            file.matched = Matched::default();
        }
        let mut drafts = self.draft(model, &self.changes(entry, files))?;
        let startup = self.packaging.startup_of(input);
        let previous = self.packaging.previous.as_ref();
        let mut orders = Vec::new();
        for draft in drafts.files.iter_mut().chain(&mut drafts.spilled) {
            let (startup, file) = (&startup[draft.input_file()], &mut files[draft.input_file()]);
            let mut lineage = previous.and_then(|it| it.lineage(entry, draft, &mut file.matched));
            let arranger = Arranger {
                grain: (self.packaging).grain(self.options.layout, self.plan, lineage.is_some()),
                ignores_registers: self.plan.window.is_some(),
                is_bundle: self.packaging.is_bundle,
            };
            if self.plan.orders_twice && arranger.grain.is_some() && lineage.is_none() {
                let first_order = arranger.choose(draft, startup, None);
                fit(draft, &first_order, file, Depth::DEFAULT, None);
            }
            let order = arranger.choose(draft, startup, lineage.as_mut());
            // Code keeps its order for the sake of small updates, which names that depend on neighbours would spoil.
            if let (Some(depth), Some(_)) = (self.plan.window, arranger.grain) {
                fit(draft, &order, file, depth, lineage.as_ref());
            }
            orders.push(order);
        }
        write(input, drafts, orders, &self.changes(entry, files))
    }

    fn changes<'a>(&'a self, entry: &str, files: &'a [FileInWork<'_>]) -> Vec<Expected<'a>> {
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
