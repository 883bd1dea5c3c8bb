//! What each stage of the compiler makes of one method.

mod align;
mod allocation;
mod analyses;
mod calls;
mod code;
mod document;
mod graph;
mod html;
mod lookup;
mod moves;
mod names;
mod ranges;
mod sides;
mod stages;
mod svg;

use crate::program::{Program, parse};
use crate::rewrite::Rewriter;
use crate::run::on_threads;
use crate::{Error, Options, archive};
use document::Document;
use lookup::{Lookup, Place};

/// One step on the way from the old code to the new.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// The input in basic blocks.
    Blocks,
    /// The input in SSA form.
    Ssa,
    /// The values that are live at the borders of each block.
    Liveness,
    /// Why each value is live.
    SparseLiveness,
    /// The type of each reference, and the watch lists of casts and calls.
    Types,
    /// Which values cannot share a register.
    Interference,
    /// Which live ranges can be split around which.
    Containment,
    /// The register of each value.
    Assignment,
    /// The new code, and the cause of each move in it.
    Result,
}

impl Stage {
    /// Every stage, in the order of the compiler.
    pub const ALL: &'static [Stage] = &[
        Stage::Blocks,
        Stage::Ssa,
        Stage::Liveness,
        Stage::SparseLiveness,
        Stage::Types,
        Stage::Interference,
        Stage::Containment,
        Stage::Assignment,
        Stage::Result,
    ];

    /// The name on the command line and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Stage::Blocks => "blocks",
            Stage::Ssa => "ssa",
            Stage::Liveness => "liveness",
            Stage::SparseLiveness => "sparse-liveness",
            Stage::Types => "types",
            Stage::Interference => "interference",
            Stage::Containment => "containment",
            Stage::Assignment => "assignment",
            Stage::Result => "result",
        }
    }
}

/// How to write an explanation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Tables for a terminal.
    Text,
    /// The same tables for a program.
    Json,
    /// One Graphviz graph for each stage.
    Dot,
    /// One self-contained page.
    Html,
}

/// The result of [`explain`]. Control characters from the app are escaped in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    /// The name is that of one method, and this is its explanation.
    Explained(String),
    /// The name is partial or ambiguous. These are the signatures that it matches, sorted; there may be none.
    Matches(Vec<String>),
}

/// Compiles one method of a DEX file, APK, JAR or bundle as [`optimize`](crate::optimize) would, and shows `stages`.
///
/// `method` is a signature such as `Lcom/example/Foo;->run(I)V`, or `com.example.Foo.run`, `Foo.run` or `run`, with
/// the descriptor behind it if there are overloads. A method that is invalid is an error.
pub fn explain(
    input: &[u8],
    method: &str,
    stages: &[Stage],
    format: Format,
    options: &Options,
) -> Result<Answer, Error> {
    on_threads(options, || {
        let (mut program, mut lookup) = (Program::new(options)?, Lookup::new(method));
        archive::for_each_dex(input, |entry, bytes| {
            let container = parse(entry, bytes)?;
            program.add(&container);
            lookup.search(entry, &container);
            Ok(())
        })?;
        let place = match lookup.finish() {
            Ok(place) => place,
            Err(matches) => return Ok(Answer::Matches(matches)),
        };
        let manifest = archive::manifest(input)?;
        let rewriter = Rewriter::new(program, options, manifest.min_sdk, manifest.debuggable);
        let mut text = String::new();
        archive::for_each_dex(input, |entry, bytes| {
            if entry == place.entry {
                text = study(&rewriter, bytes, &place, stages)
                    .map_err(|error| error.in_entry(entry))?
                    .render(format)?;
            }
            Ok(())
        })?;
        Ok(Answer::Explained(text))
    })
}

fn study(
    rewriter: &Rewriter<'_>,
    bytes: &[u8],
    place: &Place,
    stages: &[Stage],
) -> Result<Document, Error> {
    let container = parse(&place.entry, bytes)?;
    let dex = &container.files()[place.file];
    rewriter.inspect(dex, place.position, |subject| {
        stages::run(subject, place, stages)
    })
}
