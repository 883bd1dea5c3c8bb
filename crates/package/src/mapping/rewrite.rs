//! New ranges for the methods whose lines have moved.

use super::index::clean_lines;
use super::syntax::{CallSite, Line, Metadata};
use super::{LineRange, Mapping, MovedLines, Overloads, Span, hash};
use hashbrown::HashMap;
use std::collections::BTreeMap;

/// For each outline that has moved, by its reference: the new line of each throwing instruction, by the old one.
type MovedOutlines = HashMap<String, HashMap<u32, u32>>;

/// A new range, whose lines all retrace as `old_line` did.
struct Piece<'a> {
    first: u32,
    last: u32,
    old_line: u32,
    source: &'a LineRange,
}

impl Mapping<'_> {
    /// The mapping for the new code, with LF line ends. It passes over methods that it cannot follow.
    /// `rewritten_from` holds the CRC-32 of the DEX files that it then no longer describes.
    pub fn rewrite(&self, moved: &[MovedLines], rewritten_from: &[u32]) -> String {
        let methods: Vec<_> = moved
            .iter()
            .filter_map(|moved| Some((moved, self.overloads_of(moved)?)))
            .collect();
        let outlines: MovedOutlines =
            (methods.iter().filter(|(_, overloads)| overloads.is_outline))
                .map(|(moved, _)| (moved.reference(), moved.lines.iter().copied().collect()))
                .collect();

        // What takes the place of a span of the old text, by the start of the span.
        let mut edits: BTreeMap<usize, (usize, Option<MethodEdit<'_>>)> = BTreeMap::new();
        for (moved, overloads) in methods {
            let own = overloads.meeting(&moved.old_lines);
            if let (false, Some(start)) = (
                moved.lines.is_empty(),
                own.iter().map(|range| range.text.start).min(),
            ) {
                let edit = || MethodEdit {
                    text: self.text,
                    moved,
                    overloads,
                    own,
                    outlines: &outlines,
                };
                edits.extend(own.iter().map(|it| {
                    (
                        it.text.start,
                        (it.text.end, (it.text.start == start).then(edit)),
                    )
                }));
            }
        }

        let (header, body_start) = self
            .header
            .hash_line
            .as_ref()
            .map_or((0..0, 0), |line| (0..line.start, line.end));
        let mut out = String::with_capacity(self.text.len() + 1024);
        let mut position = body_start;
        for (start, (end, edit)) in edits {
            self.copy(position..start, &outlines, &mut out);
            edit.inspect(|edit| edit.write(&mut out));
            position = end;
        }
        self.copy(position..self.text.len(), &outlines, &mut out);

        let mut top = String::new();
        push_lines(&self.text[header], &mut top);
        top += &hash::closing_lines(
            rewritten_from,
            self.header.hash_line.as_ref().map(|_| out.as_str()),
        );
        out.insert_str(0, &top);
        out
    }

    /// Copies lines outside the moved methods, where only the call sites of moved outlines change.
    fn copy(&self, span: Span, outlines: &MovedOutlines, out: &mut String) {
        let sites = &self.call_sites[self
            .call_sites
            .partition_point(|site| site.start < span.start)..];
        let mut position = span.start;
        for site in sites.iter().take_while(|site| site.end <= span.end) {
            push_lines(&self.text[position..site.start], out);
            write_comment(
                self.text[site.clone()].trim_ascii_end(),
                outlines,
                &BTreeMap::new(),
                out,
            );
            position = site.end;
        }
        push_lines(&self.text[position..span.end], out);
    }
}

fn push_lines(text: &str, out: &mut String) {
    out.extend(clean_lines(text).flat_map(|line| [line, "\n"]));
}

fn call_site(comment: &str) -> Option<CallSite<'_>> {
    (Metadata::of(comment) == Some(Metadata::OutlineCallSite))
        .then(|| CallSite::parse(comment).ok())?
}

/// `stand_ins` gives the new place of the caller's lines that a call site refers to.
fn write_comment(
    comment: &str,
    outlines: &MovedOutlines,
    stand_ins: &BTreeMap<u32, u32>,
    out: &mut String,
) {
    if let Some(mut site) = call_site(comment) {
        let outline = site.outline.and_then(|outline| outlines.get(outline));
        if outline.is_some() || !stand_ins.is_empty() {
            let positions = site.positions.iter().filter_map(|&(key, value)| {
                let key = outline.map_or(Some(key), |new_lines| new_lines.get(&key).copied())?;
                Some((key, stand_ins.get(&value).copied().unwrap_or(value)))
            });
            site.positions = positions.collect();
            return site.write(out);
        }
    }
    out.extend([comment, "\n"]);
}

struct MethodEdit<'a> {
    text: &'a str,
    moved: &'a MovedLines,
    overloads: &'a Overloads,
    /// The old ranges that this edit replaces; not empty.
    own: &'a [LineRange],
    outlines: &'a MovedOutlines,
}

impl<'a> MethodEdit<'a> {
    fn lines_of(&self, range: &LineRange) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        clean_lines(&self.text[range.text.clone()])
    }

    fn own_lines(&self) -> impl Iterator<Item = &'a str> {
        self.own.iter().flat_map(|range| self.lines_of(range))
    }

    fn write(&self, out: &mut String) {
        let mut pieces = self.pieces();
        let stand_ins = self.stand_ins();
        pieces.extend(stand_ins.iter().filter_map(|(&old_line, &line)| {
            Some(Piece {
                first: line,
                last: line,
                old_line,
                source: self.overloads.covering(old_line)?,
            })
        }));
        let mut unsaid = self.method_metadata();
        for piece in &pieces {
            let mut owed = unsaid.remove(self.outermost_method(piece.source));
            for (position, line) in self.lines_of(piece.source).enumerate() {
                if let Ok(Line::Frame(frame)) = Line::parse(line) {
                    frame.write(piece.first, piece.last, piece.old_line, position == 0, out);
                } else if owed.is_some() || Metadata::of(line) != Some(Metadata::ResidualSignature)
                {
                    write_comment(line, self.outlines, &stand_ins, out);
                    owed.iter_mut().for_each(|owed| {
                        owed.retain(|&(kind, _)| Some(kind) != Metadata::of(line))
                    });
                }
            }
            out.extend(
                owed.into_iter()
                    .flatten()
                    .flat_map(|(_, comment)| [comment, "\n"]),
            );
        }
    }

    /// The ranges of one method may differ in this, since R8 can leave out an outer frame that it has synthesized.
    fn outermost_method(&self, range: &LineRange) -> &'a str {
        let signature = |line| {
            if let Ok(Line::Frame(frame)) = Line::parse(line) {
                Some(frame.signature)
            } else {
                None
            }
        };
        self.lines_of(range)
            .rev()
            .find_map(signature)
            .unwrap_or_default()
    }

    /// What is said of each outermost method as a whole. It stands below its first range, which may now be another one.
    fn method_metadata(&self) -> HashMap<&'a str, Vec<(Metadata, &'a str)>> {
        let mut by_method: HashMap<_, Vec<_>> = HashMap::new();
        for range in self.own {
            let said = by_method.entry(self.outermost_method(range)).or_default();
            let below_frames = self
                .lines_of(range)
                .rev()
                .take_while(|line| matches!(Line::parse(line), Ok(Line::Comment)));
            for comment in below_frames {
                if let Some(kind) = Metadata::of(comment)
                    && kind != Metadata::OutlineCallSite
                    && said.iter().all(|&(known, _)| known != kind)
                {
                    said.push((kind, comment));
                }
            }
        }
        by_method
    }

    /// Each range starts at a throwing instruction and reaches to the next that retraces differently.
    fn pieces(&self) -> Vec<Piece<'a>> {
        // A stack overflow or a thread dump can show the entry of a method, so that keeps its frames if it can.
        let entry = self.own[0].first;
        let keeps_entry = self
            .moved
            .lines
            .first()
            .is_some_and(|&(_, new)| entry < new);
        let end = self.own[self.own.len() - 1].last;

        let mut pieces: Vec<Piece<'a>> = Vec::new();
        let mut is_constant = false;
        for &(old_line, line) in keeps_entry
            .then_some(&(entry, entry))
            .into_iter()
            .chain(&self.moved.lines)
        {
            let Some(source) = self.overloads.covering(old_line) else {
                continue;
            };
            let last = end.max(line);
            if let Some(previous) = pieces.last_mut() {
                if std::ptr::eq(previous.source, source) && is_constant {
                    previous.last = last;
                    continue;
                }
                previous.last = line - 1;
            }
            is_constant = self
                .lines_of(source)
                .all(|line| !matches!(Line::parse(line), Ok(Line::Frame(it)) if !it.is_constant()));
            pieces.push(Piece {
                first: line,
                last,
                old_line,
                source,
            });
        }
        pieces
    }

    /// An outline call site refers to lines of the caller that no instruction reports. Those that lie among the ranges
    /// which are replaced get new lines, above all others of this name.
    fn stand_ins(&self) -> BTreeMap<u32, u32> {
        let replaced = self.own[0].first..=self.own[self.own.len() - 1].last;
        let lines = self
            .own_lines()
            .filter_map(call_site)
            .flat_map(|site| site.positions)
            .map(|(_, line)| line);
        let mut stand_ins: BTreeMap<_, _> = lines
            .filter(|line| replaced.contains(line))
            .map(|line| (line, 0))
            .collect();
        let mut next = self
            .overloads
            .ranges
            .last()
            .map_or(0, |range| range.last)
            .max(*self.moved.old_lines.end());
        for line in stand_ins.values_mut() {
            next = next.saturating_add(1);
            *line = next;
        }
        stand_ins
    }
}
