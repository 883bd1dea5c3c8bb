//! One pass over a mapping file that checks each line and notes where the ranges of each method lie.

use super::hash::Header;
use super::syntax::{CallSite, Line, Metadata};
use super::{LineRange, Mapping, Overloads, Span};
use crate::{Error, Place};
use hashbrown::HashSet;

/// The lines that are not blank, without the white space at their ends that editors add.
pub(super) fn clean_lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.lines()
        .map(str::trim_ascii_end)
        .filter(|line| !line.is_empty())
}

/// Each line without its end, and where it lies with its end.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (Span, &str)> {
    text.split_inclusive('\n').scan(0, |offset, line| {
        let start = std::mem::replace(offset, *offset + line.len());
        Some((start..*offset, line.trim_ascii_end()))
    })
}

struct Indexer<'a> {
    mapping: Mapping<'a>,
    class: Option<&'a str>,
    /// The method of the last line, if that was a frame or a comment below one, and its ranges since the last other line.
    open: Option<(&'a str, Overloads)>,
}

pub(super) fn build(text: &str) -> Result<Mapping<'_>, Error> {
    let mapping = Mapping {
        text,
        header: Header::default(),
        methods: Default::default(),
        call_sites: Vec::new(),
        called_outlines: Some(HashSet::new()),
    };
    let mut indexer = Indexer {
        mapping,
        class: None,
        open: None,
    };
    for (index, (span, line)) in lines(text).enumerate() {
        indexer
            .add(span, line)
            .map_err(|reason| Error::new(Place::Line(index + 1), reason))?;
    }
    indexer.close_method();
    let mut mapping = indexer.mapping;
    // After the syntax, whose faults have a more exact place than a wrong hash has.
    mapping.header = Header::read(text)?;
    if indexer.class.is_none() && mapping.header.id.is_none() {
        let reason = if text.trim_end().contains('\r') && !text.contains('\n') {
            "its lines end in CR alone, not in LF or CRLF"
        } else {
            "it lists no class"
        };
        return Err(Error::new(Place::Line(1), reason));
    }

    for overloads in mapping.methods.values_mut() {
        overloads.ranges.sort_by_key(|range| range.first);
        overloads.is_ambiguous = !overloads.ranges.is_sorted_by(|a, b| a.last < b.first);
    }
    let names_an_outline = |reference: &&str| {
        let Some((class, rest)) = reference[1..].split_once(';') else {
            return false;
        };
        let (class, name) = (
            class.replace('/', "."),
            rest.split('(').next().unwrap_or(rest),
        );
        mapping
            .methods
            .get(&(class.as_str(), name))
            .is_some_and(|overloads| overloads.is_outline)
    };
    mapping.called_outlines = mapping
        .called_outlines
        .filter(|called| called.iter().all(names_an_outline));
    Ok(mapping)
}

impl<'a> Indexer<'a> {
    fn add(&mut self, span: Span, line: &'a str) -> Result<(), &'static str> {
        match Line::parse(line)? {
            Line::Comment => return self.add_comment(span, line),
            Line::Class { name } => {
                self.close_method();
                self.class = Some(name);
            }
            _ if self.class.is_none() => return Err("a member comes before the first class"),
            Line::OtherMember => self.close_method(),
            Line::Frame(frame) => {
                if self
                    .open
                    .as_ref()
                    .is_some_and(|(name, _)| *name != frame.name)
                {
                    self.close_method();
                }
                let ranges = &mut self
                    .open
                    .get_or_insert_with(|| (frame.name, Overloads::default()))
                    .1
                    .ranges;
                match ranges.last_mut() {
                    Some(range) if (range.first, range.last) == (frame.first, frame.last) => {
                        range.text.end = span.end
                    }
                    _ => ranges.push(LineRange {
                        first: frame.first,
                        last: frame.last,
                        text: span,
                    }),
                }
            }
        }
        Ok(())
    }

    fn add_comment(&mut self, span: Span, line: &'a str) -> Result<(), &'static str> {
        let metadata = Metadata::of(line);
        if metadata == Some(Metadata::OutlineCallSite) {
            match (
                CallSite::parse(line)?.outline,
                &mut self.mapping.called_outlines,
            ) {
                (Some(outline), Some(called)) => drop(called.insert(outline)),
                _ => self.mapping.called_outlines = None,
            }
            self.mapping.call_sites.push(span.clone());
        }
        // Other comments in the first column are about the file, such as the header of an appended mapping.
        if let Some((_, overloads)) = &mut self.open
            && let Some(range) = overloads.ranges.last_mut()
            && (metadata.is_some()
                || line.starts_with([' ', '\t'])
                || line.contains("rewriteFrame"))
        {
            range.text.end = span.end;
            overloads.is_outline |= metadata == Some(Metadata::Outline);
        }
        Ok(())
    }

    fn close_method(&mut self) {
        if let (Some(class), Some((name, run))) = (self.class, self.open.take()) {
            let overloads = self.mapping.methods.entry((class, name)).or_default();
            overloads.ranges.extend(run.ranges);
            overloads.is_outline |= run.is_outline;
        }
    }
}
