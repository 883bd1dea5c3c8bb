//! Keeps the mapping file in step with the code. Without a mapping file, all of this does nothing.
//!
//! In the new mapping, each throwing instruction retraces to the frames that it had. An instruction between two of
//! them, which only a thread dump shows, gets the frames of the one before. The text has LF line ends and a new
//! `pg_map_hash`, from which Sentry's plugin derives its id.
//!
//! A retry must not spoil a mapping. So a DEX file whose lines have moved holds a `~~dexalloc` string that names the
//! revision, and the new mapping names it in a `dexalloc_lines` comment. A mapping is refused if:
//!
//! - it gives other lines than the code has, as R8's does after a run that has moved them;
//! - it is the output of an earlier run on the same input, which its `dexalloc_input_crc32` comment tells;
//! - its `pg_map_id` is not that of the DEX marker or, for code with no marker, most of its classes are missing;
//! - a line cannot be read, or the text does not match its `pg_map_hash`.

use crate::lines_marker::{LinesMarker, hash_of_classes};
use crate::rewrite::{CanFollow, MovedFile};
use crate::{DebugInfo, Error, ErrorKind, NamedFile, Options};
use dexalloc_dex::{Container, DexFile, Marker, class_name, decode_mutf8};
use dexalloc_package::mapping::{Mapping, Revision, map_id};
use dexalloc_report::Report;
use std::collections::{HashMap, HashSet};

/// Under this name the Compose plugin adds frames to the mapping that belong to no code.
const COMPOSE_CLASS: &str = "$$compose";

pub(super) struct NewMapping {
    pub(super) bytes: Vec<u8>,
    /// Every DEX file must follow it.
    pub(super) id_change: Option<IdChange>,
}

pub(super) struct IdChange {
    old: String,
    new: String,
}

impl IdChange {
    /// Puts the new id into the source file names and markers of a finished file, and tells whether it had the old one.
    pub(super) fn apply(&self, dex: &mut Vec<u8>) -> Result<bool, Error> {
        let new = Container::parse(dex)?.respelled(&self.old, &self.new)?;
        Ok(new.map(|new| *dex = new).is_some())
    }
}

pub(super) struct MappingUpdate<'a> {
    /// The name of the file that `mapping` is read from, unless the run starts a mapping of its own.
    name: Option<&'a str>,
    mapping: Option<Mapping<'a>>,
    /// False if it is read only to give the sites their original names. Then no line may move.
    is_rewritten: bool,
    /// How often each class with code is defined in the DEX files seen so far.
    app_classes: HashMap<String, u32>,
    /// Whether a DEX file has the very revision of lines that the mapping names.
    is_tied_to_app: bool,
    /// Whether R8 has renamed the app, so that a mapping which stands alone leads only to R8's names.
    is_minified: bool,
    /// Whether a source file name holds the mapping's id, so that crash reporters can go by that.
    is_id_in_traces: bool,
}

impl<'a> MappingUpdate<'a> {
    pub(super) fn new(file: Option<&'a NamedFile>, options: &Options) -> Result<Self, Error> {
        let parse = |file: &'a NamedFile| {
            Mapping::parse(&file.bytes).map_err(|error| Error::from(error).in_file(&file.name))
        };
        let own = || (options.debug_info == DebugInfo::Addresses).then(Mapping::empty);
        Ok(MappingUpdate {
            name: file.map(|file| file.name.as_str()),
            mapping: file.map(parse).transpose()?.or_else(own),
            is_rewritten: options.writes_mapping(),
            app_classes: HashMap::new(),
            is_tied_to_app: false,
            is_minified: false,
            is_id_in_traces: false,
        })
    }

    pub(super) fn mapping(&self) -> Option<&Mapping<'a>> {
        self.mapping.as_ref()
    }

    /// The level that the mapping says the app was compiled for.
    pub(super) fn min_sdk(&self) -> Option<u32> {
        self.mapping.as_ref()?.min_api()
    }

    /// The mapping that describes the input, if there is one.
    pub(super) fn of_input(&self) -> Option<&Mapping<'a>> {
        self.name.and(self.mapping.as_ref())
    }

    fn refuse(&self, fault: &str) -> Error {
        let error = Error::of(ErrorKind::Mismatch, fault);
        match self.name {
            Some(name) => error.in_file(name),
            None => error,
        }
    }

    /// Takes note of the next DEX file of the app, and refuses a mapping that gives other lines than that has.
    pub(super) fn see(&mut self, container: &Container<'_>) -> Result<(), Error> {
        const DESCRIBES_OUTPUT: &str = "it was written by an earlier run on this input, and describes that run's \
             output; pass the mapping that goes with the input";
        let Some(mapping) = &self.mapping else {
            return Ok(());
        };
        if mapping.is_rewritten_from(crc32fast::hash(container.bytes())) {
            return Err(self.refuse(DESCRIBES_OUTPUT));
        }
        for dex in container.files() {
            match LinesMarker::of(dex) {
                Some(marker) if mapping.has_revision(marker.revision) => self.is_tied_to_app = true,
                Some(_) if self.name.is_none() => {
                    return Err(self.refuse(
                        "an earlier run has moved its lines; start from that run's input, or pass the mapping \
                         that it wrote as --mapping",
                    ));
                }
                Some(_) => {
                    return Err(self.refuse(
                        "it no longer describes the code, whose lines an earlier run has moved; start from that \
                         run's input, or pass the mapping that it wrote",
                    ));
                }
                None if mapping.revision_of(hash_of_classes(dex)).is_some() => {
                    return Err(self.refuse(DESCRIBES_OUTPUT));
                }
                None => {}
            }
            self.is_id_in_traces |= mapping
                .id()
                .is_some_and(|id| is_in_source_file_name(dex, id));
            for methods in dex.methods().chunk_by(|a, b| a.class_def == b.class_def) {
                let class = class_name(dex.method_name(methods[0].index).0);
                *self.app_classes.entry(class).or_default() += 1;
            }
        }
        Ok(())
    }

    /// Refuses the mapping of another build: by its id, or by its classes if the app has no marker to tell.
    pub(super) fn check_build(&mut self, markers: &[Marker]) -> Result<(), Error> {
        let mut app_ids = markers.iter().filter_map(|marker| marker.map_id.as_deref());
        self.is_minified = app_ids.clone().next().is_some();
        let (Some(mapping), false) = (&self.mapping, self.is_tied_to_app) else {
            return Ok(());
        };
        let count_classes = || {
            let classes: HashSet<_> = mapping.classes_with_lines().collect();
            let found = classes
                .iter()
                .filter(|it| self.app_classes.contains_key(**it));
            (found.count(), classes.len())
        };
        let fault = match (mapping.id(), app_ids.clone().next()) {
            // It may come from a run on another APK of the same app, which has other classes.
            _ if mapping.stands_alone() => match count_classes() {
                (0, _) => return Ok(()),
                (found, _) => format!("it gives other lines for {found} classes of this code"),
            },
            (Some(id), _) if app_ids.any(|app_id| app_id == id) => return Ok(()),
            (Some(id), Some(app_id)) => {
                format!("its pg_map_id is {id}, but the code names {app_id}")
            }
            (None, Some(app_id)) => format!("it has no pg_map_id, but the code names {app_id}"),
            (Some(id), None) if !markers.is_empty() => {
                format!("its pg_map_id is {id}, but the code names no mapping")
            }
            (_, None) => match count_classes() {
                (found, all) if 2 * found >= all => return Ok(()),
                (found, all) => format!("the code has only {found} of its {all} classes"),
            },
        };
        Err(self.refuse(&format!("the mapping belongs to another build: {fault}")))
    }

    /// Tells which lines of this container may move, unless the mapping does not describe it.
    pub(super) fn can_follow(&self, container: &Container<'_>) -> Option<Box<CanFollow<'_>>> {
        let mapping = self
            .mapping
            .as_ref()
            .filter(|it| self.is_rewritten && describes(it, container))?;
        // A stack trace does not tell which of two definitions of a class the device has loaded.
        Some(Box::new(
            |class: &str, method: &str, descriptors: &[String]| {
                self.app_classes.get(class) == Some(&1)
                    && mapping.can_follow(class, method, descriptors)
            },
        ))
    }

    /// Once all files are seen, whether the mapping gets a new id if a line moves.
    pub(super) fn may_change_id(&self) -> bool {
        self.is_rewritten && self.is_id_in_traces && self.why_id_stays().is_none()
    }

    fn why_id_stays(&self) -> Option<&'static str> {
        let mapping = self.mapping.as_ref()?;
        let is_at_hand = |class| class == COMPOSE_CLASS || self.app_classes.contains_key(class);
        if !mapping.id().is_some_and(map_id::is_renewable) {
            Some("it is not the whole hash that R8 gives by default")
        } else if !mapping.classes_with_lines().all(is_at_hand) {
            // The rest of the app would go on naming the old id, under which no mapping is then uploaded.
            Some("the input is only a part of the code that the mapping describes")
        } else {
            None
        }
    }

    /// The new mapping file. `files` has each file whose lines have moved, with the CRC-32 that its container had.
    pub(super) fn finish(
        self,
        mut files: Vec<(u32, MovedFile)>,
        options: &Options,
        report: &mut Report,
    ) -> Option<NewMapping> {
        if !self.is_rewritten {
            return None;
        }
        let mapping = self.mapping.as_ref()?;
        let changes_id = !files.is_empty() && self.may_change_id();
        if let (true, false, Some(cause)) =
            (self.is_id_in_traces, files.is_empty(), self.why_id_stays())
        {
            report.warnings.push(format!(
                "the map id in stack traces stays, since {cause}; a crash reporter that goes by it cannot tell this \
                 output from another of the same R8 build"
            ));
        }
        if options.debug_info == DebugInfo::None {
            let loss = "without debug information, the mapping gives the names in a stack trace but not its lines";
            report.warnings.push(loss.to_owned());
        }
        if mapping.stands_alone() && self.is_minified && !files.is_empty() {
            let steps = "the new mapping file leads only to R8's names and lines, so a stack trace needs it first and \
                 R8's after it; with --mapping one file does both";
            report.warnings.push(steps.to_owned());
        }
        let repeated = self
            .app_classes
            .values()
            .filter(|&&count| count > 1)
            .count();
        if repeated > 0 {
            report.warnings.push(format!(
                "{repeated} classes keep their lines, since they are defined more than once, as in variants with \
                 different code, and one mapping can follow only one definition"
            ));
        }
        report.notes.push(String::from(if files.is_empty() {
            "no line has moved, so stack traces retrace as before and the new mapping file needs no upload"
        } else if mapping.stands_alone() {
            "upload and keep the new mapping file: the lines in a stack trace mean nothing without it"
        } else if changes_id {
            "upload and keep the new mapping file, not R8's; it has a new map id, which stack traces now show"
        } else {
            "upload and keep the new mapping file, not R8's; it has the same map id"
        }));

        files.sort_unstable_by_key(|(_, file)| (file.hash_of_classes, file.revision));
        let (mut methods, mut revisions) = (Vec::new(), Vec::new());
        for (input_crc32, file) in files {
            methods.extend(file.methods);
            revisions.push(Revision {
                classes: file.hash_of_classes,
                lines: file.revision,
                input_crc32,
            });
        }
        let (mut text, mut id_change) = (mapping.rewrite(&methods, &revisions), None);
        if changes_id && let Some(old) = mapping.id() {
            let (old, new) = (old.to_owned(), map_id::renew(&mut text, old));
            id_change = Some(IdChange { old, new });
        }
        let bytes = text.into_bytes();
        Some(NewMapping { bytes, id_change })
    }
}

fn is_in_source_file_name(dex: &DexFile<'_>, id: &str) -> bool {
    let ids = dex.ids();
    let names: HashSet<_> = ids.classes.iter().filter_map(|it| it.source_file).collect();
    let has_id = |name| decode_mutf8(ids.strings[name]).contains(id);
    !id.is_empty() && names.into_iter().any(has_id)
}

/// The desugared library is compiled apart from the app, with a mapping and an id of its own.
fn describes(mapping: &Mapping<'_>, container: &Container<'_>) -> bool {
    let ids: Vec<_> = container
        .files()
        .iter()
        .flat_map(DexFile::markers)
        .filter_map(|marker| marker.map_id)
        .collect();
    mapping.stands_alone()
        || ids.is_empty()
        || ids.iter().any(|id| Some(id.as_str()) == mapping.id())
}
