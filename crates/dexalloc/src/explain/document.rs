//! An explanation before it has a format, and its forms as text and JSON.

use super::code::Code;
use super::graph::Graph;
use super::moves::Move;
use super::{Format, Stage, html};
use crate::Error;
use crate::report::{Change, MinSdk};
use crate::rewrite::Verdict;
use crate::table::{Object, Table};
use serde::{Serialize, Serializer};
use std::fmt::{self, Display};

pub(super) struct Section {
    pub(super) stage: Stage,
    pub(super) title: &'static str,
    /// How to read the tables.
    pub(super) legend: &'static str,
    pub(super) tables: Vec<Table>,
    pub(super) graph: Graph,
}

/// The old and the new code.
pub(super) struct Comparison {
    pub(super) old: Code,
    pub(super) new: Code,
    /// As in [`Emitted::stands_for`](dexalloc_emit::Emitted::stands_for).
    pub(super) stands_for: Vec<u32>,
    pub(super) moves: Vec<Move>,
}

#[derive(Serialize)]
pub(super) struct Sizes {
    pub(super) units: Change,
    pub(super) registers: Change,
    pub(super) moves: Change,
}

impl Sizes {
    pub(super) fn named(&self) -> [(&'static str, u64, u64); 3] {
        [
            ("code units", self.units),
            ("registers", self.registers),
            ("moves", self.moves),
        ]
        .map(|(name, change)| (name, change.before, change.after))
    }
}

/// Serialised, it is the JSON form.
#[derive(Serialize)]
pub(super) struct Document {
    pub(super) schema: u32,
    pub(super) method: String,
    pub(super) dex: String,
    pub(super) min_sdk: MinSdk,
    #[serde(flatten)]
    pub(super) verdict: Verdict,
    /// `None` if the compiler has given up.
    #[serde(flatten)]
    pub(super) sizes: Option<Sizes>,
    #[serde(rename = "stages", serialize_with = "by_name")]
    pub(super) sections: Vec<Section>,
    /// Only with the stage [`Stage::Result`].
    #[serde(skip)]
    pub(super) comparison: Option<Comparison>,
}

fn by_name<S: Serializer>(sections: &[Section], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(sections.iter().map(|section| {
        (
            section.stage.name(),
            Object(section.tables.iter().map(|table| (table.name, table))),
        )
    }))
}

impl Document {
    pub(super) fn render(&self, format: Format) -> Result<String, Error> {
        Ok(match format {
            Format::Text => self.to_string(),
            Format::Json => serde_json::to_string_pretty(self).map_err(Error::new)? + "\n",
            Format::Dot => self
                .sections
                .iter()
                .map(|section| section.graph.dot(section.stage.name(), &self.method))
                .collect(),
            Format::Html => html::render(self),
        })
    }

    /// Where the method is, and what a run does with it.
    pub(super) fn summary(&self) -> String {
        let place = if self.dex.is_empty() {
            String::new()
        } else {
            format!("In {}. ", self.dex)
        };
        let Verdict { outcome, reason } = &self.verdict;
        let reason = reason
            .as_ref()
            .map_or_else(String::new, |reason| format!(": {reason}"));
        format!(
            "{place}min-sdk {}, from {}. The method is {outcome}{reason}.",
            self.min_sdk.value, self.min_sdk.source
        )
    }
}

impl Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", self.method, self.summary())?;
        if let Some(sizes) = &self.sizes {
            let figures = sizes
                .named()
                .map(|(name, before, after)| format!("{name} {before} -> {after}"));
            writeln!(f, "{}", figures.join(", "))?;
        }
        for section in &self.sections {
            writeln!(f, "\n== {} ==\n{}", section.title, section.legend)?;
            section
                .tables
                .iter()
                .try_for_each(|table| write!(f, "\n{table}"))?;
        }
        Ok(())
    }
}
