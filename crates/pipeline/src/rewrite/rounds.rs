//! The last stages of the driver, which may have to run again.
//!
//! A *round* places the methods, writes the files and checks both. If the check refuses a method, that method gets its
//! original code back, which may change where all others go. So another round follows, until none is refused.

use super::addresses::Numbering;
use super::outcome::WhyKept;
use super::place::Placed;
use super::previous::Matched;
use super::write::{Written, assemble, check_files};
use super::{Deflating, FileInWork, Rewriter, RewrittenDex, check, total_size, weigh};
use crate::Error;
use dexalloc_dex::Container;
use dexalloc_model::Model;
use dexalloc_package::zip::{download_size, rough_download_size};
use dexalloc_report::Change;

/// What stays the same in all rounds of one container.
#[derive(Clone, Copy)]
struct Task<'a> {
    entry: &'a str,
    input: &'a Container<'a>,
    /// Deflating is slow, so the output is deflated only if its exact size or its packed bytes are needed.
    deflates: bool,
    /// Whether input and output are to be weighed against each other, and the input's exact size is not needed. Both
    /// then get a quick estimate.
    estimates: bool,
}

/// The files that a round has written. They have passed the check of whole files.
struct Output {
    files: Written,
    matched: Matched,
    /// These two are there if the [`Task`] asks for them.
    deflated: Vec<Vec<u8>>,
    rough_download: Option<u64>,
}

/// For each file, the positions of the methods that the check refuses, with the reason.
type Refusals = Vec<Vec<(usize, WhyKept)>>;

impl Rewriter<'_> {
    /// Places the files until the check refuses no method. `model` has been read from `input`.
    pub(super) fn place_and_check<'b>(
        &'b self,
        entry: &'b str,
        input: &'b Container<'b>,
        mut model: Model<'b>,
        mut files: Vec<FileInWork<'_>>,
        deflating: Deflating,
    ) -> Result<RewrittenDex, Error> {
        let measures = self.measures(entry);
        let task = Task {
            entry,
            input,
            deflates: measures || deflating.packs_output,
            estimates: self.plan.weighs_files && !measures,
        };
        let measure_input = || {
            let exact = || measures.then(|| download_size(input.bytes()));
            let rough = task.estimates.then(|| rough_download_size(input.bytes()));
            (deflating.old_download.or_else(exact), rough)
        };
        // Each round takes new code away from a method, so the rounds come to an end.
        let run_rounds = || loop {
            let (output, refusals) = self.run_round(task, model, &mut files)?;
            if refusals.iter().all(Vec::is_empty) {
                return Ok::<Output, Error>(output);
            }
            for (file, refused) in files.iter_mut().zip(refusals) {
                for (position, why) in refused {
                    file.outcomes[position].undo(why);
                }
            }
            model = self.model(input)?;
        };
        let (output, (before, rough_before)) = rayon::join(run_rounds, measure_input);
        let output = output?;
        Ok(RewrittenDex {
            files: output.files,
            matched: output.matched,
            unknown_classes: Vec::new(),
            rough_download: (rough_before.zip(output.rough_download))
                .map(|(before, after)| Change::new(before, after)),
            download: Change::new(before.unwrap_or(0), total_size(&output.deflated)),
            deflated: output.deflated,
            moved_lines: (files.iter_mut())
                .filter_map(|file| file.numbering.moved.take())
                .collect(),
            outcomes: files.into_iter().map(|file| file.outcomes).collect(),
        })
    }

    fn run_round<'b>(
        &'b self,
        task: Task<'b>,
        model: Model<'b>,
        files: &mut [FileInWork<'_>],
    ) -> Result<(Output, Refusals), Error> {
        let Task { entry, input, .. } = task;
        for file in &mut *files {
            weigh::neighbours(&file.context, &mut file.outcomes);
            file.numbering = Numbering::new(&file.context, &file.groups, &file.outcomes);
            file.failures.clear();
        }
        let check_methods = |files: &[FileInWork<'_>]| -> Result<Refusals, Error> {
            files.iter().map(check::check).collect()
        };
        // Placing and writing keep one thread busy, and the check of the methods takes the others. It can start as soon
        // as the registers are final.
        let (output, refusals) = if let Some(depth) = self.plan.window {
            let placed = self.place_and_fit(entry, input, model, files, depth)?;
            rayon::join(|| self.write(task, placed, files), || check_methods(files))
        } else {
            let place_and_write =
                || self.write(task, self.place(entry, input, model, files)?, files);
            rayon::join(place_and_write, || check_methods(files))
        };
        Ok((output?, refusals?))
    }

    /// Assembles the placed files, and compresses them while they are compared with the input.
    fn write(
        &self,
        task: Task<'_>,
        placed: Placed<'_>,
        files: &[FileInWork<'_>],
    ) -> Result<Output, Error> {
        let written = assemble(placed.drafts, placed.orders)?;
        let compress = || {
            let deflated = task.deflates.then(|| written.deflated());
            (deflated, task.estimates.then(|| written.rough_download()))
        };
        let compare = || check_files(task.input, &self.changes(task.entry, files), &written);
        let ((deflated, rough_download), verdict) = rayon::join(compress, compare);
        verdict?;
        Ok(Output {
            files: written,
            matched: placed.matched,
            deflated: deflated.unwrap_or_default(),
            rough_download,
        })
    }
}
