//! The places in the source that a line of a method stands for.
//!
//! A stack trace does not tell overloads apart, but a caller here has the method itself. So where the ranges of one name
//! overlap, only those count whose outermost frame is that method.

use super::index::clean_lines;
use super::names::{Listed, split};
use super::syntax::{CallSite, Frame, Line, Metadata};
use super::{LineRange, Mapping, OriginalNames, Overloads};
use hashbrown::{HashMap, HashSet};

/// One place in the source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct OriginalFrame<'a> {
    /// Such as `com.example.Foo`.
    pub class: &'a str,
    pub method: &'a str,
    /// Zero if it is not known.
    pub line: u32,
}

/// Making one takes a pass over the mapping. It holds no copy of its text.
pub struct OriginalLines<'a> {
    mapping: &'a Mapping<'a>,
    pub names: OriginalNames<'a>,
    /// By the original name of a class.
    source_files: HashMap<&'a str, &'a str>,
    /// The entries that a line alone cannot choose from. The key is the class and the name in the DEX file, and the
    /// signature. Each list ascends by first line.
    by_signature: HashMap<(&'a str, &'a str, &'a str), Vec<&'a LineRange>>,
    /// The methods that R8 has made up, by the original name of their holder and their signature.
    synthesized: HashSet<(&'a str, &'a str)>,
}

/// What the mapping lists for one method.
pub struct MethodLines<'a> {
    text: &'a str,
    synthesized: &'a HashSet<(&'a str, &'a str)>,
    /// The original name of the class that holds it.
    class: &'a str,
    overloads: Option<&'a Overloads>,
    own_entries: &'a [&'a LineRange],
}

fn frames_in(text: &str) -> impl DoubleEndedIterator<Item = Frame<'_>> {
    clean_lines(text).filter_map(|line| match Line::parse(line) {
        Ok(Line::Frame(frame)) => Some(frame),
        _ => None,
    })
}

/// R8 may leave out a class that it has removed, and then a class that was nested in it tells its file.
fn source_files<'a>(mapping: &Mapping<'a>) -> HashMap<&'a str, &'a str> {
    let classes = mapping.classes.values();
    let mut listed: Vec<_> = classes
        .filter_map(|it| Some((it.original, it.source_file?)))
        .collect();
    listed.sort_unstable();
    let mut files: HashMap<_, _> = listed.iter().copied().collect();
    for (class, file) in listed {
        // With two dollars a class is a tool's, or one that Kotlin has copied from an inline function's file.
        if let (Some((outermost, _)), false) = (class.split_once('$'), class.contains("$$")) {
            files.entry(outermost).or_insert(file);
        }
    }
    files
}

/// R8's `synthesized` comment stands below the first range of a method only, and is about the frame just above it.
fn synthesized_methods<'a>(mapping: &Mapping<'a>) -> HashSet<(&'a str, &'a str)> {
    let mut methods = HashSet::new();
    for class in mapping.classes.values() {
        let mut last = None;
        for text in clean_lines(&mapping.text[class.members.clone()]) {
            match Line::parse(text) {
                Ok(Line::Frame(frame)) => last = Some((class.original, frame.signature)),
                Ok(Line::Comment) if Metadata::of(text) == Some(Metadata::Synthesized) => {
                    methods.extend(last)
                }
                Ok(Line::Comment) => {}
                _ => last = None,
            }
        }
    }
    methods
}

impl<'a> OriginalLines<'a> {
    pub fn of(mapping: &'a Mapping<'a>) -> Self {
        let mut by_signature = HashMap::<_, Vec<_>>::new();
        for (&(class, name), overloads) in &mapping.methods {
            let ranges = if overloads.is_ambiguous {
                &overloads.ranges[..]
            } else {
                &[]
            };
            for entry in overloads.without_lines.iter().chain(ranges) {
                if let Some(outermost) = frames_in(&mapping.text[entry.text.clone()]).next_back() {
                    let key = (class, name, outermost.signature);
                    by_signature.entry(key).or_default().push(entry);
                }
            }
        }
        OriginalLines {
            mapping,
            names: OriginalNames::of(mapping),
            source_files: source_files(mapping),
            by_signature,
            synthesized: synthesized_methods(mapping),
        }
    }

    /// Takes the original name of a class. A nested class that is not listed has the file of the one around it.
    pub fn source_file(&self, class: &str) -> Option<&'a str> {
        let around = class.rmatch_indices('$').map(|(end, _)| &class[..end]);
        let mut classes = [class].into_iter().chain(around);
        classes.find_map(|class| self.source_files.get(class).copied())
    }

    /// Takes a signature such as `La/b;->c(I)V`.
    pub fn method<'s>(&'s self, signature: &'s str) -> MethodLines<'s> {
        let (holder, name, descriptor) = split(signature);
        let class = self.mapping.classes.get_key_value(holder.as_str());
        let key = class.map(|(&holder, _)| (holder, name));
        let own_entries = key.and_then(|(holder, name)| {
            let listed = self.names.signature(holder, name, descriptor)?;
            self.by_signature.get(&(holder, name, listed))
        });
        MethodLines {
            text: self.mapping.text,
            synthesized: &self.synthesized,
            class: class.map_or("", |(_, class)| class.original),
            overloads: key.and_then(|key| self.mapping.methods.get(&key)),
            own_entries: own_entries.map_or(&[], Vec::as_slice),
        }
    }
}

impl<'a> MethodLines<'a> {
    fn entry(&self, line: u32) -> Option<&'a LineRange> {
        let overloads = self.overloads?;
        if !overloads.is_ambiguous
            && let Some(range) = overloads.covering(line)
        {
            return Some(range);
        }
        let own = self.own_entries;
        let begun = &own[..own.partition_point(|entry| entry.first <= line)];
        begun.last().copied().filter(|entry| line <= entry.last)
    }

    /// The frames of a line, the innermost first, without one that R8 has made up. A call of an outline also has the
    /// frames of all the code that has moved there. `None` if the mapping does not say, so that the line may stand for
    /// itself.
    pub fn frames(&self, line: u32) -> Option<Vec<OriginalFrame<'a>>> {
        let Some(entry) = self.entry(line) else {
            // If R8 has numbered the lines of this name, a line that it does not list has no place in the source.
            return self
                .overloads
                .is_some_and(|it| it.without_lines.is_empty())
                .then(Vec::new);
        };
        let text = &self.text[entry.text.clone()];
        if frames_in(text).all(|frame| frame.range.is_none() && !frame.states_original()) {
            return None;
        }
        let mut frames = Vec::new();
        for (_, stand_in) in clean_lines(text)
            .filter_map(CallSite::of)
            .flat_map(|it| it.positions)
        {
            if let Some(entry) = self.entry(stand_in) {
                self.add_frames(entry, stand_in, &mut frames);
            }
        }
        self.add_frames(entry, line, &mut frames);
        Some(frames)
    }

    fn add_frames(&self, entry: &LineRange, line: u32, frames: &mut Vec<OriginalFrame<'a>>) {
        for frame in frames_in(&self.text[entry.text.clone()]) {
            if !self.synthesized.contains(&(self.class, frame.signature)) {
                frames.extend(Listed::parse(frame.signature).map(|listed| OriginalFrame {
                    class: listed.class.unwrap_or(self.class),
                    method: listed.name,
                    line: frame.original_line(line),
                }));
            }
        }
    }
}
