//! Gives code and debug items the indices of the new file, and shares those that are equal.

use super::draft::{CodeUser, Items};
use super::encode::Target;
use super::numbering::Numbering;
use super::widen::{self, Lines};
use crate::class::{Class, Code};
use crate::ids::{DebugId, Id, Table};
use crate::operands::{HandlerPart, TRY_ITEM_BYTES, scan_handlers, scan_instructions, try_items};
use crate::{Error, Model};
use dexalloc_dex::bytes::{push_uleb128, set_u16, set_u32, u16_at};
use dexalloc_dex::{
    CODE_HEADER_BYTES, Cursor, DEBUG_OFFSET_FIELD, IndexKind, NO_INDEX, Opcode, scan_debug_item,
};
use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};
use std::hash::BuildHasher;

#[derive(Default)]
pub(super) struct EncodedCode {
    pub(super) items: Items,
    pub(super) debug_items: Items,
    /// The methods that have code, class by class, and the number of the item of each.
    users: Vec<CodeUser>,
    pub(super) item_of_user: Vec<u32>,
}

impl EncodedCode {
    /// The users of one item after another, and where those of each item start and those of the last end.
    pub(super) fn users_by_item(&self) -> (Vec<CodeUser>, Vec<u32>) {
        let mut order: Vec<u32> = (0..self.users.len() as u32).collect();
        let item_of = |&user: &u32| self.item_of_user[user as usize];
        order.sort_by_key(item_of);
        let mut starts = vec![0];
        for sharers in order.chunk_by(|a, b| item_of(a) == item_of(b)) {
            starts.push(starts[starts.len() - 1] + sharers.len() as u32);
        }
        let users = order.iter().map(|&user| self.users[user as usize]);
        (users.collect(), starts)
    }
}

/// From the indices of one item to those of the new file.
#[derive(Clone, Copy)]
pub(super) struct Translation<'a> {
    model: &'a Model<'a>,
    numbering: &'a Numbering,
    source: u32,
    /// Absent for a debug item.
    code: Option<&'a Code<'a>>,
}

impl Translation<'_> {
    /// An index outside its table stays as it is, so that invalid code stays invalid.
    #[inline]
    pub(super) fn index(&self, kind: IndexKind, index: u32) -> Result<u32, &'static str> {
        let Some(table) = Table::of(kind) else {
            return Ok(index);
        };
        let renamed = self.code.and_then(|code| code.renamed_id(table, index));
        match renamed.or_else(|| self.model.id_at(self.source, table, index)) {
            Some(id) => Ok(self.numbering.of_raw(table, id)),
            None if index as usize >= self.numbering.count(table) => Ok(index),
            None => Err("it has an index outside its table, which would now name something"),
        }
    }
}

/// An item that later methods may share.
struct Shareable {
    item: u32,
    /// Limits the sharing to the users of one item of a source, by that source and the item's offset in it.
    only_with: Option<(u32, u32)>,
}

pub(super) struct CodeEncoder<'a> {
    model: &'a Model<'a>,
    numbering: &'a Numbering,
    target: Target,
    /// For each source, whether each of its ids that is still in use keeps its index, so that items need only be copied.
    keeps_indices: Vec<bool>,
    /// By [`DebugId`]; zero until the item is encoded.
    debug_links: Vec<u32>,
    shareable: HashTable<Shareable>,
    hasher: DefaultHashBuilder,
    /// The code item at hand.
    item: Vec<u8>,
    done: EncodedCode,
}

impl<'a> CodeEncoder<'a> {
    pub(super) fn new(model: &'a Model<'a>, numbering: &'a Numbering, target: Target) -> Self {
        let keeps_indices = model.sources.iter().map(|source| {
            Table::ALL.iter().all(|&table| {
                let ids = &source.ids[table];
                let new = ids.iter().map(|&id| numbering.of_raw(table, id));
                numbering.count(table) <= ids.len()
                    && (0..)
                        .zip(new)
                        .all(|(old, new)| new == old || new == NO_INDEX)
            })
        });
        CodeEncoder {
            model,
            numbering,
            target,
            keeps_indices: keeps_indices.collect(),
            debug_links: vec![0; model.tables.debug_items.len()],
            shareable: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            item: Vec::new(),
            done: EncodedCode::default(),
        }
    }

    pub(super) fn encode(mut self, classes: &[&'a Class<'a>]) -> Result<EncodedCode, Error> {
        let methods = classes
            .iter()
            .flat_map(|class| class.methods.iter().flatten());
        let bodies = methods.filter_map(|method| method.code.as_ref());
        let length = bodies.map(|code| code.item.len()).sum();
        self.done.items.bytes.reserve(length);
        for (class_def, class) in (0..).zip(classes) {
            let is_input = class.source as usize == self.target.file;
            for method in class.methods.iter().flatten() {
                let Some(code) = &method.code else { continue };
                self.translate(class.source, code)
                    .map_err(|reason| Error::Method {
                        method: self.model.tables.method_name(method.id),
                        reason: reason.to_owned(),
                    })?;
                let item = self.keep_item(class.source, code, is_input);
                self.done.item_of_user.push(item);
                self.done.users.push(CodeUser {
                    method: self.numbering.of(method.id),
                    class_def,
                    input_method: is_input.then_some(code.original.index),
                });
            }
        }
        Ok(self.done)
    }

    fn translation(&self, source: u32, code: Option<&'a Code<'a>>) -> Translation<'a> {
        Translation {
            model: self.model,
            numbering: self.numbering,
            source,
            code,
        }
    }

    /// Makes `code`, with new indices and the link to its debug item, the item at hand.
    fn translate(&mut self, source: u32, code: &'a Code<'a>) -> Result<(), &'static str> {
        if code.item.len() < CODE_HEADER_BYTES {
            return Err("its code item is cut short");
        }
        let translation = self.translation(source, Some(code));
        self.item.clear();
        self.item.extend_from_slice(code.item);
        let is_copied = self.keeps_indices[source as usize] && code.renamed.is_empty();
        let debug_link = if is_copied {
            self.debug_link(code.debug)?
        } else if translate_instructions(code.item, translation, &mut self.item)? {
            translate_handlers(code.item, translation, &mut self.item)?;
            self.debug_link(code.debug)?
        } else {
            self.widen(source, code)?
        };
        set_u32(&mut self.item, DEBUG_OFFSET_FIELD, debug_link);
        Ok(())
    }

    /// Encodes the item at hand anew with room for its indices, and returns the link to its new debug item.
    fn widen(&mut self, source: u32, code: &'a Code<'a>) -> Result<u32, &'static str> {
        let has_address_lines = source as usize == self.target.file
            && self.model.files[self.target.file].addresses_are_lines;
        let lines = match code.debug {
            Some(id) => Lines::Item(self.model.tables.debug_items[id].bytes),
            None if has_address_lines => {
                let dex = self.model.sources[source as usize].dex.ids();
                let proto = &dex.protos[dex.method(code.original.index as usize).ty];
                Lines::Addresses {
                    parameters: proto.parameters.iter().len(),
                }
            }
            None => Lines::None,
        };
        let translation = self.translation(source, Some(code));
        self.item.clear();
        match widen::widen(code.item, lines, translation, &mut self.item)? {
            Some(debug_item) => self.add_debug_item(source, &debug_item, None),
            None => Ok(0),
        }
    }

    fn debug_link(&mut self, id: Option<DebugId>) -> Result<u32, &'static str> {
        let Some(id) = id else { return Ok(0) };
        let position = id.raw() as usize;
        if self.debug_links[position] == 0 {
            let pool = &self.model.tables.debug_items;
            self.debug_links[position] =
                self.add_debug_item(pool[id].source, pool[id].bytes, pool.input_offset(id))?;
        }
        Ok(self.debug_links[position])
    }

    /// Returns the link to the item.
    fn add_debug_item(
        &mut self,
        source: u32,
        item: &[u8],
        input_offset: Option<u32>,
    ) -> Result<u32, &'static str> {
        let translation = self.translation(source, None);
        let out = &mut self.done.debug_items.bytes;
        let mut copied = 0;
        if !self.keeps_indices[source as usize] {
            scan_debug_item(&mut Cursor::new(item, 0), |kind, index, place| {
                out.extend_from_slice(&item[copied..place.start]);
                push_uleb128(out, translation.index(kind, index).ok()? + 1);
                copied = place.end;
                Some(())
            })
            .ok_or("its debug item is damaged")?;
        }
        out.extend_from_slice(&item[copied..]);
        Ok(self.done.debug_items.end_item(input_offset) + 1)
    }

    /// The number of the item at hand, or of an equal one that the method may share.
    fn keep_item(&mut self, source: u32, code: &Code<'_>, is_input: bool) -> u32 {
        let items = &mut self.done.items;
        let offset = code.original.code.start;
        let shares_freely = self.target.shares_code && !calls_super(&self.item);
        if shares_freely || code.original.shares_code {
            let key = (&self.item[..], (!shares_freely).then_some((source, offset)));
            let key_of = |other: &Shareable| (items.get(other.item), other.only_with);
            match self.shareable.entry(
                self.hasher.hash_one(key),
                |other| key_of(other) == key,
                |other| self.hasher.hash_one(key_of(other)),
            ) {
                Entry::Occupied(equal) => return equal.get().item,
                Entry::Vacant(first) => first.insert(Shareable {
                    item: items.len() as u32,
                    only_with: key.1,
                }),
            };
        }
        items.bytes.extend_from_slice(&self.item);
        items.end_item(is_input.then_some(offset))
    }
}

/// The interpreter caches the target of an `invoke-super` by its address, whichever class it is in, so such code must
/// not be shared. Damaged code might hold one.
fn calls_super(item: &[u8]) -> bool {
    let mut found = false;
    let is_well_formed = scan_instructions(item, |operand| {
        found |= operand.kind == IndexKind::Method
            && Opcode(item[operand.at - 2]).without_range() == Opcode::INVOKE_SUPER;
    });
    found || !is_well_formed
}

/// Patches `new`, which is a copy of `old`, and tells whether every index has fitted its instruction.
fn translate_instructions(
    old: &[u8],
    translation: Translation<'_>,
    new: &mut [u8],
) -> Result<bool, &'static str> {
    let mut all_fit = Ok(true);
    scan_instructions(old, |operand| {
        match translation.index(operand.kind, operand.index) {
            Ok(index) if operand.is_jumbo => set_u32(new, operand.at, index),
            Ok(index @ ..=0xffff) => set_u16(new, operand.at, index as u16),
            Ok(_) => all_fit = all_fit.and(Ok(false)),
            Err(reason) => all_fit = Err(reason),
        }
    });
    all_fit
}

/// Writes the handler lists of `new` again. Their types are LEB128 numbers, so the lists may move, and the try items,
/// which find them by offset, must follow.
fn translate_handlers(
    old: &[u8],
    translation: Translation<'_>,
    new: &mut Vec<u8>,
) -> Result<(), &'static str> {
    const LIST_OFFSET_FIELD: usize = 6;
    const DAMAGED: &str = "its try items are damaged";
    let Some(tries) = try_items(old) else {
        return Ok(());
    };
    new.truncate(tries.end);
    let mut copied = tries.end;
    let mut list_offsets = Vec::new();
    let mut translated = Ok(());
    scan_handlers(old, |part| match part {
        HandlerPart::ListStart(at) => {
            let new_at = new.len() + at - copied;
            list_offsets.push((at - tries.end, new_at - tries.end));
        }
        HandlerPart::CaughtType { index, place } => {
            new.extend_from_slice(&old[copied..place.start]);
            copied = place.end;
            match translation.index(IndexKind::Type, index) {
                Ok(index) => push_uleb128(new, index),
                Err(reason) => translated = Err(reason),
            }
        }
    })
    .ok_or(DAMAGED)?;
    translated?;
    new.extend_from_slice(&old[copied..]);
    for at in (tries.start + LIST_OFFSET_FIELD..tries.end).step_by(TRY_ITEM_BYTES) {
        let list = list_offsets.binary_search_by_key(&u16_at(old, at).into(), |&(old, _)| old);
        let offset = list_offsets[list.or(Err(DAMAGED))?].1;
        let offset = u16::try_from(offset).or(Err("its handlers would pass 65535 bytes"))?;
        set_u16(new, at, offset);
    }
    Ok(())
}
