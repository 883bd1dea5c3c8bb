//! Divides the classes of one file among as many files as their ids need.

use super::Settings;
use super::usage::Usage;
use crate::class::Class;
use crate::ids::{PerTable, Table};
use crate::{Error, Model};

/// From this level on, the runtime loads all DEX files of an app by itself.
const MULTIDEX_MIN_SDK: u32 = 21;

/// The classes of one output file.
pub(super) struct Part<'a> {
    pub(super) classes: Vec<&'a Class<'a>>,
    pub(super) usage: Usage<'a>,
}

impl<'a> Part<'a> {
    fn new(model: &'a Model<'a>, file: usize) -> Self {
        let mut usage = Usage::new(model);
        usage.add_all(model.files[file].markers.iter().copied());
        Part {
            classes: Vec::new(),
            usage,
        }
    }
}

struct Limit {
    table: Table,
    name: &'static str,
    entries: usize,
}

struct Limits([Limit; 6]);

impl Limits {
    /// Up to API 25 some devices mistake a type index of 32,768 or more for a negative one, and up to API 35 the
    /// runtime takes the field index 65,535 for none. A file that is past such a mark already is not held to it.
    fn new(model: &Model<'_>, file: usize, min_sdk: u32) -> Self {
        let old = |table: Table| model.sources[file].ids[table].len();
        let types = if min_sdk <= 25 && old(Table::Types) <= 0x8000 {
            0x8000
        } else {
            0xffff
        };
        let fields = if min_sdk <= 35 && old(Table::Fields) <= 0xffff {
            0xffff
        } else {
            0x1_0000
        };
        let limit = |table, name, entries: usize| Limit {
            table,
            name,
            entries: entries.max(old(table)),
        };
        Limits([
            limit(Table::Methods, "method ids", 0x1_0000),
            limit(Table::Fields, "field ids", fields),
            limit(Table::Types, "type ids", types),
            limit(Table::Protos, "prototype ids", 0xffff),
            limit(Table::CallSites, "call site ids", 0x1_0000),
            limit(Table::Handles, "method handles", 0x1_0000),
        ])
    }

    fn passed_by(&self, counts: &PerTable<usize>) -> Option<&Limit> {
        self.0
            .iter()
            .find(|limit| counts[limit.table] > limit.entries)
    }

    /// Fails if a table is full, with `cause` as the reason why that cannot be helped.
    fn demand(&self, usage: &Usage<'_>, cause: impl FnOnce() -> String) -> Result<(), Error> {
        let counts = usage.counts();
        self.passed_by(&counts).map_or(Ok(()), |limit| {
            Err(Error::TableFull {
                table: limit.name,
                count: counts[limit.table],
                limit: limit.entries,
                cause: cause(),
            })
        })
    }
}

/// The first part takes the place of the file, and the others are new files.
pub(super) fn divide<'a>(
    model: &'a Model<'a>,
    file: usize,
    settings: &Settings<'_>,
) -> Result<Vec<Part<'a>>, Error> {
    let input = &model.files[file];
    let limits = Limits::new(model, file, settings.min_sdk);
    let mut whole = Part::new(model, file);
    whole.classes.extend(&input.classes);
    for class in &input.classes {
        whole.usage.add_class(class);
    }
    // Bytes that the writer does not understand may hold indices, as the hidden code of a packer does.
    let has_unknown_bytes = !input.trailing_bytes.is_empty() || !input.link_section.is_empty();
    let needed = whole.usage.counts();
    if settings.keeps_ids || has_unknown_bytes || whole.usage.has_damaged_code {
        whole.usage.add_source(file);
    }
    // Indices move anyway once ids are added, so unused ids are no reason to run out of room.
    if limits.passed_by(&whole.usage.counts()).is_some() {
        whole.usage.roll_back(&needed);
    }

    let may_move = match settings.may_move {
        _ if limits.passed_by(&needed).is_none() => return Ok(vec![whole]),
        Some(may_move) if settings.min_sdk >= MULTIDEX_MIN_SDK => may_move,
        other => {
            let cause = match other {
                Some(_) => "below minSdk 21 a device does not load a further DEX file by itself",
                None => "a bare DEX file has no place for a second one; pass the APK or a JAR",
            };
            let refusal = limits.demand(&whole.usage, || cause.to_owned());
            return refusal.map(|()| vec![whole]);
        }
    };
    let tables = &model.tables;
    let stays = |class: &Class<'_>| !may_move(&tables.strings[tables.types[class.ty]]);
    spill(model, file, &limits, stays)
}

/// Fills one file after another with the classes in their order, which puts start-up classes first if the compiler
/// knew of them, and keeps supertypes before subtypes.
fn spill<'a>(
    model: &'a Model<'a>,
    file: usize,
    limits: &Limits,
    stays: impl Fn(&Class<'_>) -> bool,
) -> Result<Vec<Part<'a>>, Error> {
    let classes = &model.files[file].classes;
    let mut parts = Vec::new();
    let mut open = Part::new(model, file);
    for class in classes.iter().filter(|class| stays(class)) {
        open.usage.add_class(class);
    }
    limits.demand(&open.usage, || {
        "the classes that need them must stay in this file".to_owned()
    })?;
    for class in classes {
        if stays(class) {
            parts.first_mut().unwrap_or(&mut open).classes.push(class);
            continue;
        }
        let before = open.usage.counts();
        open.usage.add_class(class);
        if limits.passed_by(&open.usage.counts()).is_some() {
            open.usage.roll_back(&before);
            parts.push(std::mem::replace(&mut open, Part::new(model, file)));
            open.usage.add_class(class);
            limits.demand(&open.usage, || {
                let name = model.tables.descriptor(class.ty);
                format!("the class {name} needs them all")
            })?;
        }
        open.classes.push(class);
    }
    parts.push(open);
    Ok(parts)
}
