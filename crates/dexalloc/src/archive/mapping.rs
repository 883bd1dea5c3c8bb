//! Keeps R8's mapping file in step with the code. Without a mapping file, all of this does nothing.

use crate::report::Report;
use crate::rewrite::{Rewriter, RewrittenDex};
use crate::{Error, ErrorKind, NamedFile, Options};
use dexalloc_dex::class_name;
use dexalloc_dex::{Container, DebugInfo, DebugKind, DexFile, Marker, MethodItem, decode_mutf8};
use dexalloc_package::mapping::{Mapping, MovedLines};
use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

pub(super) struct MappingUpdate<'a> {
    file: Option<(&'a str, Mapping<'a>)>,
    /// The classes with code seen so far, if the mapping has no id to go by.
    app_classes: HashSet<String>,
    moved: Mutex<Moved>,
}

#[derive(Default)]
struct Moved {
    methods: Vec<MovedLines>,
    /// The CRC-32 that the files of those methods had.
    files: Vec<u32>,
}

impl<'a> MappingUpdate<'a> {
    pub(super) fn new(file: Option<&'a NamedFile>) -> Result<Self, Error> {
        let parse = |file: &'a NamedFile| match Mapping::parse(&file.bytes) {
            Ok(mapping) => Ok((file.name.as_str(), mapping)),
            Err(error) => Err(Error::from(error).in_file(&file.name)),
        };
        Ok(MappingUpdate {
            file: file.map(parse).transpose()?,
            app_classes: HashSet::new(),
            moved: Mutex::default(),
        })
    }

    /// Takes note of the next DEX file of the app.
    pub(super) fn see(&mut self, container: &Container<'_>) -> Result<(), Error> {
        let Some((name, mapping)) = &self.file else {
            return Ok(());
        };
        if mapping.is_rewritten_from(crc32fast::hash(container.bytes())) {
            let fault = "it was written by an earlier run on this input, and describes that run's output; pass R8's own";
            return Err(Error::of(ErrorKind::Mismatch, fault).in_file(name));
        }
        for dex in container.files() {
            let classes = dex.methods().chunk_by(|a, b| a.class_def == b.class_def);
            self.app_classes
                .extend(classes.map(|methods| class_name(dex.method_name(methods[0].index).0)));
        }
        Ok(())
    }

    /// Refuses the mapping of another build: by its id, or by its classes if the app has no marker to tell.
    pub(super) fn check_build(&self, markers: &[Marker]) -> Result<(), Error> {
        let Some((name, mapping)) = &self.file else {
            return Ok(());
        };
        let mut app_ids = markers.iter().filter_map(|marker| marker.map_id.as_deref());
        let fault = match (mapping.id(), app_ids.clone().next()) {
            (Some(id), _) if app_ids.any(|app_id| app_id == id) => return Ok(()),
            (Some(id), Some(app_id)) => {
                format!("its pg_map_id is {id}, but the code names {app_id}")
            }
            (None, Some(app_id)) => format!("it has no pg_map_id, but the code names {app_id}"),
            (Some(id), None) if !markers.is_empty() => {
                format!("its pg_map_id is {id}, but the code names no mapping")
            }
            (_, None) => {
                let classes: HashSet<_> = mapping.methods().map(|(class, _)| class).collect();
                let found = classes
                    .iter()
                    .filter(|class| self.app_classes.contains(**class))
                    .count();
                if 2 * found >= classes.len() {
                    return Ok(());
                }
                format!("the code has only {found} of its {} classes", classes.len())
            }
        };
        Err(Error::of(
            ErrorKind::Mismatch,
            format!("the mapping belongs to another build: {fault}"),
        )
        .in_file(name))
    }

    /// Rewrites one DEX file, letting the lines move wherever the mapping can follow.
    pub(super) fn rewrite_dex(
        &self,
        rewriter: &Rewriter<'_>,
        entry: &str,
        container: &Container<'_>,
    ) -> Result<RewrittenDex, Error> {
        let Some((_, mapping)) = self
            .file
            .as_ref()
            .filter(|(_, mapping)| describes(mapping, container))
        else {
            return rewriter.rewrite(entry, container, None);
        };
        let contested: HashSet<_> = container
            .files()
            .iter()
            .flat_map(overloads_sharing_lines)
            .collect();
        let may_move = |moved: &MovedLines| {
            mapping.can_follow(moved)
                && !contested.contains(&(moved.class.clone(), moved.method.as_str().into()))
        };
        let done = rewriter.rewrite(entry, container, Some(&may_move))?;
        if !done.moved_lines.is_empty() {
            let crc32 = crc32fast::hash(container.bytes());
            let mut moved = self.moved.lock().unwrap_or_else(PoisonError::into_inner);
            moved.methods.extend(done.moved_lines.iter().cloned());
            moved.files.push(crc32);
        }
        Ok(done)
    }

    /// The new mapping file.
    pub(super) fn finish(self, options: &Options, report: &mut Report) -> Option<Vec<u8>> {
        let (_, mapping) = self.file?;
        let mut moved = self
            .moved
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        moved.files.sort_unstable();
        if options.debug_info == crate::DebugInfo::None {
            let loss = "without debug information, the mapping gives the names in a stack trace but not its lines";
            report.warnings.push(loss.to_owned());
        }
        report.notes.push(
            "upload and keep the new mapping file, not R8's; it has the same map id".to_owned(),
        );
        Some(mapping.rewrite(&moved.methods, &moved.files).into_bytes())
    }
}

/// The desugared library is compiled apart from the app, with a mapping and an id of its own.
fn describes(mapping: &Mapping<'_>, container: &Container<'_>) -> bool {
    let ids: Vec<_> = container
        .files()
        .iter()
        .flat_map(DexFile::markers)
        .filter_map(|marker| marker.map_id)
        .collect();
    ids.is_empty() || ids.iter().any(|id| Some(id.as_str()) == mapping.id())
}

/// A mapping lists ranges by class and name, so it cannot tell apart overloads that report the same line.
fn overloads_sharing_lines<'a>(dex: &DexFile<'a>) -> Vec<(String, Cow<'a, str>)> {
    let mut methods: Vec<_> = dex
        .methods()
        .iter()
        .map(|method| (dex.method_name(method.index), method))
        .collect();
    methods.sort_unstable_by_key(|&(names, _)| names);
    let mut debug = DebugInfo::default();
    let share_lines = |overloads: &&[(_, &MethodItem)]| {
        let mut spans: Vec<_> = overloads
            .iter()
            .filter_map(|(_, method)| line_span(dex, method, &mut debug))
            .collect();
        spans.sort_unstable();
        !spans.is_sorted_by(|a, b| a.1 < b.0)
    };
    let groups = methods
        .chunk_by(|a, b| a.0 == b.0)
        .filter(|overloads| overloads.len() > 1)
        .filter(share_lines);
    groups
        .map(|overloads| overloads[0].0)
        .map(|(class, name)| (class_name(class), decode_mutf8(name)))
        .collect()
}

/// The lowest and the highest line that a method can report.
fn line_span(dex: &DexFile<'_>, method: &MethodItem, debug: &mut DebugInfo) -> Option<(u32, u32)> {
    let last_pc = method.units.saturating_sub(1);
    let Some(item) = dex.debug_item(method) else {
        return Some((0, last_pc));
    };
    debug.decode(item, last_pc)?;
    let lines = debug.events.iter().filter_map(|event| match event.kind {
        DebugKind::Line(line) => Some(line),
        _ => None,
    });
    lines.clone().min().zip(lines.max())
}
