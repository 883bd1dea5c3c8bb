//! Chooses the base of each free method, and builds the shared tables and what the mapping file needs.
//!
//! A *free* method may give up its lines, because the mapping will lead back. The new line of each instruction is its
//! address plus the method's *base*. The methods of one name in one class are a *group*. A stack trace does not tell
//! them apart, so their ranges of lines must not overlap: the longest gets the lowest base, and each further one starts
//! above the last line of the one before.
//!
//! Base 0 is *native*: the method has no debug item, and the runtime reports its addresses. Any other base takes a
//! *table*, a debug item that all methods with that base and as many parameters share. A table is *full* if it has an
//! entry for every address, and otherwise has entries only where some method can throw.
//!
//! The result is the debug item of each free method, the pairs of old and new lines for the mapping, and a *revision*:
//! a hash by which the DEX file and the mapping name these lines.

use super::groups::{FreeGroups, Group, Member};
use crate::DebugInfo;
use crate::lines_marker::{LinesMarker, hash_of_classes};
use crate::program::names_source_file;
use crate::rewrite::context::DexContext;
use crate::rewrite::outcome::{Addresses, DebugItem, Outcome};
use dexalloc_checker::files::Expected;
use dexalloc_dex::{
    ClassDef, DebugEvent, DebugKind, DexFile, MethodItem, NATIVE_PC_MIN_SDK, NO_INDEX, decode_mutf8,
};
use dexalloc_emit::lines::{LineForm, NO_LINE};
use dexalloc_package::mapping::{MovedLines, MovedMethod};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

/// The bases of overloads are one more than a multiple of this, so that few tables serve them all.
const BASE_STEP: u32 = 1000;

/// Names a shared table. Old runtimes ignore a table that has the wrong number of parameters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct TableKey {
    base: u32,
    parameters: usize,
}

/// What the mapping file needs to follow one DEX file.
pub(crate) struct MovedFile {
    /// The methods of each class stand side by side.
    pub(crate) methods: Vec<MovedLines>,
    pub(crate) hash_of_classes: u32,
    pub(crate) revision: u64,
}

/// The new debug items of the free methods of one DEX file.
#[derive(Default)]
pub(in crate::rewrite) struct Numbering {
    /// By the position of a method, its table, or `None` if it is to have no debug item.
    items: BTreeMap<u32, Option<TableKey>>,
    tables: BTreeMap<TableKey, DebugItem>,
    marker: Option<LinesMarker>,
    /// `None` if no line changes.
    pub(in crate::rewrite) moved: Option<MovedFile>,
}

struct Numberer<'a> {
    dex: &'a DexFile<'a>,
    outcomes: &'a [Outcome],
    /// Whether a method that has a debug item may lose it.
    prefers_native: bool,
    items: Vec<(u32, Option<TableKey>)>,
    /// For each table, and each address that it must reach, whether a method can throw there.
    tables: BTreeMap<TableKey, Vec<bool>>,
    has_native_pcs: bool,
}

impl Numbering {
    pub(in crate::rewrite) fn new(
        context: &DexContext<'_>,
        free: &FreeGroups,
        outcomes: &[Outcome],
    ) -> Numbering {
        let dex = context.dex;
        let mut numberer = Numberer {
            dex,
            outcomes,
            prefers_native: context.debug_info == DebugInfo::Addresses
                && context.settings.min_sdk >= NATIVE_PC_MIN_SDK,
            items: Vec::new(),
            tables: BTreeMap::new(),
            has_native_pcs: false,
        };
        let methods: Vec<_> = free
            .groups
            .iter()
            .filter_map(|group| numberer.number(group))
            .collect();
        // No line changes, so the items that the methods have serve as well as new ones.
        if methods.is_empty() {
            return Numbering::default();
        }

        let moved = MovedFile {
            hash_of_classes: hash_of_classes(dex),
            revision: revision(dex, &methods),
            methods,
        };
        let had_native_pcs = LinesMarker::of(dex).is_some_and(|old| old.native_pcs);
        // A table with an entry for every address deflates to almost nothing, but a small file has no room for it.
        let old_items = numberer
            .items
            .iter()
            .map(|&(position, _)| dex.methods()[position as usize].debug);
        let old_items: HashSet<_> = old_items.collect();
        let saved = |(item, outcome): (&MethodItem, &Outcome)| {
            Some((item.code.len as usize).saturating_sub(outcome.new.as_ref().ok()?.code.len()))
        };
        let saved_bytes: usize = dex.methods().iter().zip(outcomes).filter_map(saved).sum();
        let room = saved_bytes / 2
            + old_items
                .iter()
                .map(|item| item.len as usize)
                .sum::<usize>();
        let is_full = numberer.tables.values().map(Vec::len).sum::<usize>() <= room;
        Numbering {
            items: numberer.items.into_iter().collect(),
            tables: (numberer.tables.into_iter())
                .map(|(key, throws)| (key, DebugItem::Replace(table(key, &throws, is_full).into())))
                .collect(),
            marker: Some(LinesMarker {
                revision: moved.revision,
                native_pcs: numberer.has_native_pcs || had_native_pcs,
            }),
            moved: Some(moved),
        }
    }

    /// The debug item that the method at `position` gets in the place of its own.
    pub(in crate::rewrite) fn debug_item(&self, position: usize) -> Option<&DebugItem> {
        let key = self.items.get(&(position as u32))?;
        Some(key.map_or(&DebugItem::Remove, |key| &self.tables[&key]))
    }

    /// Records in the file that its lines have moved.
    pub(in crate::rewrite) fn mark(&self, dex: &DexFile<'_>, changes: &mut Expected<'_>) {
        if let Some(marker) = self.marker {
            let old = LinesMarker::of(dex).map(LinesMarker::to_bytes);
            changes.removed_markers.extend(old);
            changes.added_markers.push(marker.to_bytes());
            changes.addresses_are_lines |= marker.native_pcs;
        }
    }
}

impl Numberer<'_> {
    /// Gives each method of the group its base. The result is `None` if no line of a throwing instruction changes.
    fn number(&mut self, group: &Group) -> Option<MovedLines> {
        let outcomes = self.outcomes;
        let addresses = group.members.iter().map(|member| {
            let new = outcomes[member.position as usize].new.as_ref().ok();
            new.and_then(|new| new.addresses.as_ref())
                .unwrap_or(&member.addresses)
        });
        let mut members: Vec<_> = group.members.iter().zip(addresses).collect();
        // The longest method gets the lowest base, whose tables are long anyway.
        members.sort_by_key(|(_, addresses)| Reverse(addresses.last));

        // A method without lines shows its addresses on newer devices, which must not pass for an overload's lines.
        let items = group.without_lines.iter();
        let units = items.map(|&position| self.dex.methods()[position as usize].units);
        let mut first_free = units.max().unwrap_or(0);
        (self.items).extend(group.without_lines.iter().map(|&position| (position, None)));

        let mut has_moved = false;
        let mut overloads = Vec::new();
        let class_def = group.members[0].item(self.dex).class_def;
        let ids = self.dex.ids();
        let class = &ids.classes[class_def as usize];
        for (member, addresses) in members {
            let base = match first_free {
                0 if self.may_be_native(member, addresses, class) => 0,
                0 => 1,
                _ => first_free.next_multiple_of(BASE_STEP) + 1,
            };
            self.give_item(member, addresses, base);
            let has_same_base = member.form.pc_bias() == Some(base);
            let moved = moved_method(member, addresses, base);
            has_moved |= !has_same_base || moved.lines.iter().any(|(old, new)| old != new);
            first_free = moved.new_lines.end() + 1;
            overloads.push(moved);
        }

        has_moved.then(|| MovedLines {
            class: group.class.clone(),
            method: group.name.clone(),
            source_file: class
                .source_file
                .map(|name| decode_mutf8(ids.strings[name]).into_owned()),
            overloads,
        })
    }

    /// Whether the method may do without a debug item.
    fn may_be_native(&self, member: &Member, addresses: &Addresses, class: &ClassDef<'_>) -> bool {
        if member.form == LineForm::NativePc {
            // Sentry's retracer takes line 0 for an unknown line, so no instruction moves there unless the user asks.
            let moves_to_zero = matches!(addresses.throwing[..], [(1.., 0), ..]);
            return self.prefers_native || !moves_to_zero;
        }
        // A frame without a line has no file name either. Programs read that name, and crash reporters find the
        // mapping by one such as `r8-map-id-…`, so only a name that says nothing may vanish.
        self.prefers_native && !names_source_file(self.dex, class)
    }

    fn give_item(&mut self, member: &Member, addresses: &Addresses, base: u32) {
        let ids = self.dex.ids();
        let proto = &ids.protos[ids.method(member.item(self.dex).index as usize).ty];
        let parameters = proto.parameters.iter().len();
        let key = (base > 0).then_some(TableKey { base, parameters });
        match key {
            Some(key) => {
                let throws = self.tables.entry(key).or_default();
                throws.resize(throws.len().max(addresses.last as usize + 1), false);
                for &(_, address) in &addresses.throwing {
                    throws[address as usize] = true;
                }
            }
            None => self.has_native_pcs = true,
        }
        self.items.push((member.position, key));
    }
}

fn moved_method(member: &Member, addresses: &Addresses, base: u32) -> MovedMethod {
    let Addresses { throwing, last } = addresses;
    // A mapping writes an unknown line as 0.
    let known = |line| if line == NO_LINE { 0 } else { line };
    MovedMethod {
        descriptor: member.descriptor.clone(),
        lines: (throwing.iter())
            .map(|&(line, address)| (known(line), base + address))
            .collect(),
        old_entry: member.old_entry,
        old_lines: member.old_lines.clone(),
        new_lines: base..=base + last + 1,
    }
}

/// A debug item with an entry for each address that `throws`, or for all. A full one with base 1 is the one that R8
/// writes and recognises.
fn table(key: TableKey, throws: &[bool], is_full: bool) -> Vec<u8> {
    let addresses =
        (0..throws.len() as u32).filter(|&pc| is_full || pc == 0 || throws[pc as usize]);
    let entry = |pc| DebugEvent {
        pc,
        kind: DebugKind::Line(key.base + pc),
    };
    let info = dexalloc_dex::DebugInfo {
        line_start: key.base,
        parameter_names: vec![NO_INDEX; key.parameters],
        events: addresses.map(entry).collect(),
    };
    let mut bytes = Vec::new();
    info.encode(&mut bytes);
    bytes
}

/// Two runs give the same revision only if they move the same lines of the same file.
fn revision(dex: &DexFile<'_>, methods: &[MovedLines]) -> u64 {
    let mut bytes = Vec::new();
    for method in methods.iter().flat_map(|group| &group.overloads) {
        let lines = method.lines.iter().flat_map(|&(old, new)| [old, new]);
        bytes.extend(
            lines
                .chain([*method.new_lines.start()])
                .flat_map(u32::to_le_bytes),
        );
    }
    u64::from(dex.checksum()) << 32 | u64::from(crc32fast::hash(&bytes))
}
