//! From the changes to a DEX file to the bytes of the new files.

use super::Rewriter;
use crate::{Error, ErrorKind};
use dexalloc_checker::files::{self, DebugEdit, Expected};
use dexalloc_dex::Container;
use dexalloc_model::{
    DebugItem, Draft, Drafts, Model, Order, Reindexing, Settings, assemble_container,
};
use dexalloc_package::zip::{deflated_for_download, rough_download_size};
use rayon::prelude::*;

/// What takes the place of one container.
#[derive(Default)]
pub(crate) struct Written {
    pub(crate) bytes: Vec<u8>,
    /// Further DEX files, with the classes that found no room. Those of the container's first file come first.
    pub(crate) spilled: Vec<Vec<u8>>,
    /// One for each file of the container, or none if that is copied.
    pub(crate) reindexings: Vec<Reindexing>,
}

impl Written {
    pub(super) fn copy_of(input: &Container<'_>) -> Written {
        Written {
            bytes: input.bytes().to_vec(),
            ..Written::default()
        }
    }

    fn all(&self) -> Vec<&[u8]> {
        let files = [&self.bytes].into_iter().chain(&self.spilled);
        files.map(Vec::as_slice).collect()
    }

    /// Each of the files as a store sends it.
    pub(crate) fn deflated(&self) -> Vec<Vec<u8>> {
        self.all()
            .into_par_iter()
            .map(deflated_for_download)
            .collect()
    }

    pub(super) fn rough_download(&self) -> u64 {
        self.all().into_iter().map(rough_download_size).sum()
    }

    pub(crate) fn size(&self) -> usize {
        self.bytes.len() + self.spilled.iter().map(Vec::len).sum::<usize>()
    }
}

impl Rewriter<'_> {
    /// Makes the changes, of which there is an entry for each file of `model`, and gives the items their final ids.
    pub(super) fn draft<'a>(
        &self,
        mut model: Model<'a>,
        changes: &'a [Expected<'a>],
    ) -> Result<Drafts, Error> {
        for (file, changes) in changes.iter().enumerate() {
            transform(&mut model, file, changes)?;
        }
        // Of two definitions a device loads the one in the earlier file, so such a class must not move to a later one.
        let classes = self.program.classes();
        let may_move = |class| !classes.is_ambiguous(class);
        Ok(model.draft(&Settings {
            min_sdk: self.min_sdk.value,
            keeps_ids: self.packaging.keeps_ids,
            may_move: self.packaging.may_spill.then_some(&may_move),
        })?)
    }
}

/// `orders` has one for each file and then one for each spilled file.
pub(super) fn assemble(drafts: Drafts, orders: Vec<Order>) -> Result<Written, Error> {
    let mut orders = orders.into_iter();
    let mut next_order = |draft: &Draft| orders.next().unwrap_or_else(|| Order::of_input(draft));
    let bytes = assemble_container(&drafts.files, &mut next_order)?;
    let spilled = drafts
        .spilled
        .iter()
        .map(|draft| draft.assemble(&next_order(draft)));
    Ok(Written {
        bytes,
        spilled: spilled.collect::<Result<_, _>>()?,
        reindexings: drafts.reindexings,
    })
}

/// Compares the written files with the input, from which they may differ only by `changes`.
pub(super) fn check_files(
    input: &Container<'_>,
    changes: &[Expected<'_>],
    written: &Written,
) -> Result<(), Error> {
    let files = written.all();
    files::check(input, changes, &files).map_err(|difference| {
        let fault =
            format!("the new file fails its check, which is a bug in dexalloc: {difference}");
        Error::of(ErrorKind::Internal, fault)
    })
}

/// Gives one file of the model its new code, markers and classes.
fn transform<'a>(model: &mut Model<'a>, file: usize, new: &'a Expected<'a>) -> Result<(), Error> {
    let (tables, target) = (&mut model.tables, &mut model.files[file]);
    let source = target.source;
    let extended = tables.add_source(Some(source), new.names);
    for (code, edit) in target.bodies_mut().zip(&new.edits) {
        if let Some(item) = edit.code {
            (code.item, code.source) = (item.into(), extended);
        }
        code.debug = match edit.debug {
            DebugEdit::Keep => code.debug,
            DebugEdit::Remove => None,
            DebugEdit::Replace(bytes) => {
                let bytes = bytes.into();
                Some(tables.debug_items.intern(DebugItem { source, bytes }))
            }
        };
    }
    target.addresses_are_lines = new.addresses_are_lines;
    for text in &new.removed_markers {
        (target.markers).retain(|&marker| tables.names.text(marker) != text);
    }
    for text in &new.added_markers {
        target.markers.push(tables.names.intern_name(text));
    }
    for dex in &new.added_classes {
        let classes = model.import(dex)?;
        model.files[file].classes.extend(classes);
    }
    Ok(())
}
