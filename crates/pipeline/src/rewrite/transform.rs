//! A run that changes classes and compiles nothing: load, the caller's transform, partition and write.

use super::{Rewriter, RewrittenDex, Written};
use crate::{Error, ErrorKind, Transform};
use dexalloc_dex::Container;
use dexalloc_model::{Model, Order, assemble_container};

impl Rewriter<'_> {
    pub(super) fn transform(
        &self,
        entry: &str,
        input: &Container<'_>,
        transform: &dyn Transform,
    ) -> Result<RewrittenDex, Error> {
        let mut model = self.model(input)?;
        for (file, dex) in model.files.iter_mut().zip(input.files()) {
            file.addresses_are_lines = self.program.has_native_pcs(dex);
        }
        let hosts = &self.packaging.hosts_of_added_classes;
        let is_host = entry.is_empty() || hosts.iter().any(|host| host == entry);
        let files = if transform.apply(&mut model, is_host)? {
            self.write_in_input_order(model)?
        } else {
            Written::copy_of(input)
        };
        Ok(RewrittenDex {
            files,
            deflated: Vec::new(),
            download: Default::default(),
            rough_download: None,
            moved_lines: Vec::new(),
            matched: Default::default(),
            outcomes: Vec::new(),
            unknown_classes: Vec::new(),
        })
    }

    fn write_in_input_order(&self, model: Model<'_>) -> Result<Written, Error> {
        let drafts = self.draft(model, &[])?;
        let spilled = drafts.spilled.iter();
        let spilled = spilled.map(|draft| draft.assemble(&Order::of_input(draft)));
        let written = Written {
            bytes: assemble_container(&drafts.files, Order::of_input)?,
            spilled: spilled.collect::<Result<_, _>>()?,
            reindexings: drafts.reindexings,
        };
        for file in [&written.bytes].into_iter().chain(&written.spilled) {
            let checked = Container::parse(file).and_then(|new| new.check_layout());
            checked.map_err(|error| {
                let fault =
                    format!("the new file fails its check, which is a bug in dexalloc: {error}");
                Error::of(ErrorKind::Internal, fault)
            })?;
        }
        Ok(written)
    }
}
