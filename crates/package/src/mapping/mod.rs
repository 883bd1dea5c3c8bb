//! R8's mapping file, rewritten for methods whose lines are addresses and have moved.
//!
//! A *range* is a run of reported lines of one method, with its inlined frames and the metadata below them:
//!
//! ```text
//!     3:11:void a.B.inlined():45:45 -> c
//!     3:11:void caller():7 -> c
//!       # {"id":"com.android.tools.r8.rewriteFrame", ...}
//! ```
//!
//! Everything but the ranges of moved methods, the positions at outline call sites and the hash is kept, except for
//! blank lines and white space at the end of a line.

mod hash;
mod index;
mod rewrite;
mod syntax;

use crate::{Error, Place};
use hashbrown::{HashMap, HashSet};
use std::ops::RangeInclusive;

/// A method whose throwing instructions report other lines than they did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MovedLines {
    /// As in the DEX file, written `a.b.C`.
    pub class: String,
    pub method: String,
    /// As in the DEX file, such as `(ILa/b;)V`.
    pub descriptor: String,
    /// The old and the new line of each throwing instruction, ascending by the new line.
    pub lines: Vec<(u32, u32)>,
    /// All lines that the method had. No other method of this name reports one of them.
    pub old_lines: RangeInclusive<u32>,
}

impl MovedLines {
    /// The method as an outline call site names it.
    fn reference(&self) -> String {
        format!(
            "L{};{}{}",
            self.class.replace('.', "/"),
            self.method,
            self.descriptor
        )
    }
}

/// A mapping file that is well formed and matches its hash.
pub struct Mapping<'a> {
    /// Without a byte-order mark.
    text: &'a str,
    header: hash::Header<'a>,
    /// By the names of class and method in the DEX file.
    methods: HashMap<(&'a str, &'a str), Overloads>,
    /// The lines that hold the positions of an outline call site.
    call_sites: Vec<Span>,
    /// The outlines that call sites name, or `None` if some call site names no outline of the file.
    called_outlines: Option<HashSet<&'a str>>,
}

/// Whole lines of the text.
type Span = std::ops::Range<usize>;

/// The ranges of all methods of one name.
#[derive(Default)]
struct Overloads {
    /// Ascending.
    ranges: Vec<LineRange>,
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
        let text = str::from_utf8(bytes).map_err(|error| {
            let line = 1 + bytes[..error.valid_up_to()]
                .iter()
                .filter(|&&byte| byte == b'\n')
                .count();
            Error::new(Place::Line(line), "the mapping is not UTF-8 text")
        })?;
        index::build(text.strip_prefix('\u{feff}').unwrap_or(text))
            .map_err(|error| error.in_damaged("mapping"))
    }

    /// The `pg_map_id`, which R8 also writes into the DEX file.
    pub fn id(&self) -> Option<&'a str> {
        self.header.id
    }

    /// Whether this mapping came from rewriting the DEX file with this CRC-32, and so no longer describes that file.
    pub fn is_rewritten_from(&self, crc32: u32) -> bool {
        self.header.rewritten_from.contains(&crc32)
    }

    /// The DEX names of the class and the method, for all methods that have ranges, in no fixed order.
    pub fn methods(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.methods.keys().copied()
    }

    /// Whether the mapping can be rewritten so that the new lines retrace as the old ones did.
    pub fn can_follow(&self, moved: &MovedLines) -> bool {
        self.overloads_of(moved).is_some()
    }

    fn overloads_of<'s>(&'s self, moved: &'s MovedLines) -> Option<&'s Overloads> {
        let overloads = self
            .methods
            .get(&(moved.class.as_str(), moved.method.as_str()))?;
        let is_own = |line| moved.old_lines.contains(&line);
        // Retracers take line 0 for an unknown line, each in its own way.
        let can_move = |old, new| is_own(old) && is_own(new) && (old == 0) == (new == 0);
        let callers_are_known = || {
            self.called_outlines
                .as_ref()
                .is_some_and(|called| called.contains(moved.reference().as_str()))
        };
        let can_follow = !overloads.is_ambiguous
            && (!overloads.is_outline || callers_are_known())
            && moved.lines.is_sorted_by(|a, b| a.1 < b.1)
            && moved
                .lines
                .iter()
                .all(|&(old, new)| can_move(old, new) && overloads.covering(old).is_some());
        can_follow.then_some(overloads)
    }
}
