//! From the noted edits to the new app.
//!
//! The app goes through the pipeline once to change its classes, and then once more if the method editor has work. In
//! that order, inserted code may use what has been added. The result is read anew and judged by [`check`].

use crate::editing::last_position;
use crate::edits::{Edits, refusal};
use crate::snapshot::{Contents, Snapshot};
use crate::{Classes, check};
use dexalloc_input::{Error, NamedFile};
use dexalloc_pipeline::{Options, Output, on_threads, optimize_in_memory};
use hashbrown::HashMap;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

/// An error lists no more faults than this.
const MAX_LISTED: usize = 5;

impl Classes {
    /// Makes the edits, and gives the whole app in [`Output::bytes`], or a folder's APKs in [`Output::splits`] in the
    /// order of [`Classes::split_names`]. Nothing is written, and the edits stay noted.
    ///
    /// Each class and method of the result is checked, since one that nobody has touched may name what is gone. Any
    /// fault that the app did not have is an error:
    ///
    /// - code that does not verify, or a call or field access of the wrong kind;
    /// - a use of a class or member that is gone, misspelt, out of reach, or now abstract or final;
    /// - flags that a device refuses, a supertype that does not fit, or an abstract method that is not implemented.
    ///
    /// Methods that nobody has edited keep their instructions, and profiles are fitted to the new code. A class that the
    /// app defines twice, or that has a name of the platform's, takes only the edits of the method editor. A set whose
    /// variants have different code cannot be saved.
    pub fn save(&self) -> Result<Output, Error> {
        let mut edits = self.edits().clone();
        edits.min_sdk = self.0.min_sdk;
        on_threads(&self.0.options, || self.save_with(Arc::new(edits)))
    }

    /// The file names of the split APKs, if the app is a folder.
    pub fn split_names(&self) -> Vec<String> {
        match &self.0.contents {
            Contents::File(_) => Vec::new(),
            Contents::Splits(splits) => splits.iter().map(|it| it.name.clone()).collect(),
        }
    }

    fn save_with(&self, edits: Arc<Edits>) -> Result<Output, Error> {
        self.expect_one_variant()?;
        let mut options = self.run_options();
        options.transform_classes(edits.clone());
        let (mut contents, mut output) = self.run(&self.0.contents, &options)?;
        let mut faults = Vec::new();
        if !edits.bodies.is_empty() {
            let mut options = self.run_options();
            for (file, bytes) in options.dex_metadata.iter_mut().zip(output.dex_metadata) {
                file.bytes = bytes;
            }
            let earlier = output.report;
            (contents, output, faults) = self.edit_bodies(&contents, options, &edits)?;
            let report = &mut output.report;
            report.file_bytes.before = earlier.file_bytes.before;
            report.dex_bytes.before = earlier.dex_bytes.before;
            report.warnings.retain(|it| !earlier.warnings.contains(it));
            report.warnings.extend(earlier.warnings);
        }
        if faults.is_empty() {
            let saved = Snapshot::read(&contents.app()?, &self.0.options.classpath)?;
            faults = check::new_faults(self.snapshot(), &saved);
        }
        if !faults.is_empty() {
            let more = match faults.len().saturating_sub(MAX_LISTED) {
                0 => String::new(),
                count => format!(" | and {count} more"),
            };
            faults.truncate(MAX_LISTED);
            return Err(refusal(format!(
                "cannot save: {}{more}",
                faults.join(" | ")
            )));
        }
        match contents {
            Contents::File(bytes) => output.bytes = bytes,
            Contents::Splits(splits) => {
                output.splits = splits.into_iter().map(|it| it.bytes).collect()
            }
        }
        Ok(output)
    }

    /// The snapshot has one variant of a set, so edits of another's code could be neither placed nor checked.
    fn expect_one_variant(&self) -> Result<(), Error> {
        let app = self.0.contents.app()?;
        if app.dex_names_in_modules()?.len() > self.snapshot().container_count() {
            return Err(refusal(
                "cannot save a set whose variants have different code; edit the bundle, or the APKs of one variant",
            ));
        }
        Ok(())
    }

    fn run_options(&self) -> Options {
        let (given, mut options) = (&self.0.options, Options::default());
        options.min_sdk = given.min_sdk;
        options.classpath = given.classpath.clone();
        options.compression = given.compression;
        options.deflate_dex = given.deflate_dex;
        options.dex_metadata = given.dex_metadata.clone();
        (options.registers_only, options.skip_download) = (true, true);
        options
    }

    /// Gives the new app apart from the rest of the output.
    fn run(&self, contents: &Contents, options: &Options) -> Result<(Contents, Output), Error> {
        let mut output = optimize_in_memory(&contents.app()?, options)?;
        let contents = match contents {
            Contents::File(_) => Contents::File(std::mem::take(&mut output.bytes)),
            Contents::Splits(_) => {
                let pairs = self.split_names().into_iter().zip(output.splits.drain(..));
                Contents::Splits(
                    pairs
                        .map(|(name, bytes)| NamedFile::new(name, bytes))
                        .collect(),
                )
            }
        };
        Ok((contents, output))
    }

    /// Also tells why each method that has not got its edits has not.
    fn edit_bodies(
        &self,
        contents: &Contents,
        mut options: Options,
        edits: &Edits,
    ) -> Result<(Contents, Output, Vec<String>), Error> {
        let bodies = edits.bodies.iter();
        let bodies = bodies.map(|((class, text), body)| (format!("{class}->{text}"), body.clone()));
        let bodies: Arc<HashMap<_, _>> = Arc::new(bodies.collect());
        // The pipeline shows only valid code to the editor, so a method keeps this cause unless it is shown.
        let unseen = |name: &String| {
            (
                name.clone(),
                "after the other edits it has no code that verifies".to_owned(),
            )
        };
        let causes = Arc::new(Mutex::new(BTreeMap::from_iter(bodies.keys().map(unseen))));
        let (shared_bodies, shared_causes) = (bodies.clone(), causes.clone());
        options.edit_methods(move |editor| {
            let name = editor.signature();
            let Some(body) = shared_bodies.get(&name) else {
                return;
            };
            let mut causes = shared_causes.lock().unwrap_or_else(PoisonError::into_inner);
            if body.last_position.is_none() || body.last_position == last_position(editor.body) {
                causes.remove(&name);
                editor.edits.extend(body.edits.iter().cloned());
            } else {
                let cause = "the other edits have moved its instructions; save those first";
                causes.insert(name, cause.to_owned());
            }
        });
        let (contents, output) = self.run(contents, &options)?;
        let mut causes = causes.lock().unwrap_or_else(PoisonError::into_inner);
        for kept in output.report.skipped.iter().chain(&output.report.rejected) {
            if bodies.contains_key(&kept.method) {
                causes.insert(kept.method.clone(), kept.reason.clone());
            }
        }
        let faults = causes
            .iter()
            .map(|(name, cause)| format!("{name}: {cause}"));
        Ok((contents, output, faults.collect()))
    }
}
