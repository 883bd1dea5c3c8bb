//! R8's mapping file, rewritten for methods that report other lines than they did.
//!
//! A stack trace names a class, a method and a line, but no parameters. So a mapping lists all *overloads* of a name
//! together, and tells them apart by their lines. A *range* is a run of those lines, with its inlined frames and the
//! metadata below them:
//!
//! ```text
//!     3:11:void a.B.inlined():45:45 -> c
//!     3:11:void caller():7 -> c
//!       # {"id":"com.android.tools.r8.rewriteFrame", ...}
//! ```
//!
//! Rewriting composes two steps: from a new line back to the old one, and from there through the old mapping. What
//! that does not list stands for itself, so composing with [`Mapping::empty`] gives a mapping that stands alone.
//!
//! Everything but the ranges of moved methods, the positions at outline call sites and the header is kept, except
//! for blank lines and white space at the end of a line.

mod frames;
mod header;
mod index;
pub mod map_id;
mod names;
mod ranges;
mod references;
mod rewrite;
mod signatures;
mod syntax;

pub use frames::{OriginalFrame, OriginalLines};
pub use header::Revision;
pub use names::{OriginalMethod, OriginalNames};

use crate::Error;
use crate::text::decode;
use hashbrown::{HashMap, HashSet};
use std::ops::RangeInclusive;

/// The methods of one name in one class, which report other lines than they did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MovedLines {
    /// As in the DEX file, written `a.b.C`.
    pub class: String,
    pub method: String,
    /// The name of the class's source file, as the DEX file gives it.
    pub source_file: Option<String>,
    /// Every method of this name that has lines. No two of them share a new line.
    pub overloads: Vec<MovedMethod>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MovedMethod {
    /// As in the DEX file, such as `(ILa/b;)V`.
    pub descriptor: String,
    /// The old and the new line of each throwing instruction, ascending by the new line.
    pub lines: Vec<(u32, u32)>,
    /// The line that the first instruction had.
    pub old_entry: u32,
    /// From the lowest to the highest line that the method had.
    pub old_lines: RangeInclusive<u32>,
    /// From the line of its first instruction to that of its end.
    pub new_lines: RangeInclusive<u32>,
}

/// A method as an outline call site names it.
fn reference(class: &str, method: &str, descriptor: &str) -> String {
    format!("L{};{method}{descriptor}", class.replace('.', "/"))
}

/// A mapping file that is well formed and matches its hash.
#[derive(Default)]
pub struct Mapping<'a> {
    /// Without a byte-order mark.
    text: &'a str,
    header: header::Header<'a>,
    /// By the name in the DEX file.
    classes: HashMap<&'a str, Class<'a>>,
    /// By the names of class and method in the DEX file.
    methods: HashMap<(&'a str, &'a str), Overloads>,
    /// The lines that hold the positions of an outline call site.
    call_sites: Vec<Span>,
    /// The outlines that call sites name, or `None` if some call site names no outline of the file.
    called_outlines: Option<HashSet<&'a str>>,
}

/// Whole lines of the text.
type Span = std::ops::Range<usize>;

struct Class<'a> {
    original: &'a str,
    source_file: Option<&'a str>,
    /// The lines below the class's own: its metadata and its members.
    members: Span,
}

/// What is listed for all methods of one name.
#[derive(Default)]
struct Overloads {
    /// Ascending.
    ranges: Vec<LineRange>,
    /// The entries that have no range. A retracer takes them for any line that no range covers.
    without_lines: Vec<LineRange>,
    /// Whether ranges overlap, so that a line does not tell its frames.
    is_ambiguous: bool,
    is_outline: bool,
}

struct LineRange {
    first: u32,
    last: u32,
    text: Span,
}

impl Overloads {
    fn covering(&self, line: u32) -> Option<&LineRange> {
        self.ranges
            .get(self.ranges.partition_point(|range| range.last < line))
            .filter(|range| range.first <= line)
    }

    fn meeting(&self, lines: &RangeInclusive<u32>) -> &[LineRange] {
        let rest = &self.ranges[self
            .ranges
            .partition_point(|range| range.last < *lines.start())..];
        &rest[..rest.partition_point(|range| range.first <= *lines.end())]
    }
}

impl<'a> Mapping<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        index::build(decode(bytes, "mapping")?).map_err(|error| error.in_damaged("mapping"))
    }

    /// The mapping of an app in which every name and line stands for itself.
    pub fn empty() -> Mapping<'static> {
        Mapping::parse(header::STANDS_ALONE.as_bytes()).expect("a comment is a valid mapping")
    }

    /// Whether this mapping descends from [`Mapping::empty`], and not from a compiler's.
    pub fn stands_alone(&self) -> bool {
        self.header.stands_alone
    }

    /// The `pg_map_id`, which R8 also writes into the DEX file.
    pub fn id(&self) -> Option<&'a str> {
        self.header.id
    }

    /// The API level that R8 has compiled for.
    pub fn min_api(&self) -> Option<u32> {
        self.header.min_api
    }

    /// Whether this mapping came from rewriting the DEX file with this CRC-32, and so no longer describes that file.
    pub fn is_rewritten_from(&self, crc32: u32) -> bool {
        self.header.rewritten_from.contains(&crc32)
    }

    /// The [`Revision::lines`] that this mapping describes for the DEX file with these [`Revision::classes`].
    pub fn revision_of(&self, classes: u32) -> Option<u64> {
        self.header.revisions.get(&classes).copied()
    }

    /// Whether this mapping describes a DEX file with these [`Revision::lines`].
    pub fn has_revision(&self, lines: u64) -> bool {
        self.header.revisions.values().any(|&known| known == lines)
    }

    /// The DEX names of the classes that have ranges, once for each name of a method and in no fixed order.
    pub fn classes_with_lines(&self) -> impl Iterator<Item = &'a str> {
        self.methods
            .iter()
            .filter(|(_, overloads)| !overloads.ranges.is_empty())
            .map(|(&(class, _), _)| class)
    }

    /// Whether the methods of this name may get new lines, which the rewritten mapping retraces as the old ones did.
    pub fn can_follow(&self, class: &str, method: &str, descriptors: &[String]) -> bool {
        let is_writable = [class, method]
            .iter()
            .all(|name| !name.is_empty() && signatures::is_writable(name))
            && descriptors
                .iter()
                .all(|descriptor| (descriptor.split(['(', ')'])).all(signatures::is_writable));
        let Some(overloads) = self.methods.get(&(class, method)) else {
            return is_writable;
        };
        let is_called = |descriptor: &String| {
            self.called_outlines.as_ref().is_some_and(|called| {
                called.contains(reference(class, method, descriptor).as_str())
            })
        };
        let has_only_alternatives =
            overloads.ranges.is_empty() && overloads.without_lines.len() > 1;
        is_writable
            && !overloads.is_ambiguous
            && !has_only_alternatives
            && (!overloads.is_outline || descriptors.iter().all(is_called))
    }
}
