//! Chooses the order of the items in a new DEX file.
//!
//! The code has two *parts*: what a profile marks for start-up, which comes first so that it fills few pages, and the
//! rest. In the *fresh order* of a part, the small items come first, sorted by shape, and then the others, with similar
//! ones together.
//!
//! After a release, items keep the order and the registers that they had in it, and a new item goes where similar ones
//! lie. That alone would compress worse with each release. So the items that would gain most are *renewed*: they
//! move, and are named against the window again. No larger share is renewed than has changed, so unchanged code gives
//! an unchanged file.

use super::packaging::Startup;
use super::previous::Lineage;
use dexalloc_dex::{Body, SectionKind};
use dexalloc_layout::{better_places, similar_together};
use dexalloc_model::{Draft, Order};
use dexalloc_relabel::blank_registers;
use rayon::prelude::*;
use std::ops::Range;

/// More code than this is ordered in equal pieces, which bounds memory and lets several threads work. Each
/// halving gives up about a fifth of what the order gains, so only the very largest files are cut.
const MAX_PIECE_BYTES: usize = 4_000_000;
/// An item of at most this size, a header and up to four calls, is *small*. Limits from 32 to 48 bytes gain about the same.
const SMALL_ITEM_BYTES: usize = 40;
/// An item of this size fills so much of a page that it has little to gain from lying beside its class.
const LARGE_ITEM_BYTES: usize = 1024;
/// Each insertion shifts the code behind it, and the patch pays for the offset of every method by the number of different
/// shifts. Below this many thousandths of change that outweighs all else, so new items go to the end and none moves.
const SMALL_CHANGE_PERMILLE: u64 = 3;
/// Once this percentage of the code has changed, the patch is so large that it hardly grows if the strings, the debug
/// items and a bundle's start-up code get their best order. Until then they keep the kind of order that they had.
const LARGE_CHANGE_PERCENT: u64 = 10;

/// What changes places as one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Grain {
    Methods,
    /// Without a profile, the class is the best guess of what runs together. Its small items still go with those of their
    /// shape, since all of them together fill few pages. On five apps whose profiles were withheld, that and moving large
    /// items alone gain 0.8 to 2.8% of the download, and start-up code lies on 5% more pages.
    Classes,
}

pub(super) struct Arranger {
    /// `None` keeps the order of the input.
    pub(super) grain: Option<Grain>,
    /// Whether registers are named after the order is chosen, so that their present names are only a hint.
    pub(super) ignores_registers: bool,
    /// Whether the last release may have the order of its input, with no part for start-up.
    pub(super) is_bundle: bool,
}

impl Arranger {
    /// Marks the counterparts in `lineage` whose items are renewed.
    pub(super) fn choose(
        &self,
        draft: &Draft,
        startup: &Startup,
        lineage: Option<&mut Lineage<'_>>,
    ) -> Order {
        let mut order = Order::of_input(draft);
        let Some(grain) = self.grain else {
            return order;
        };
        let runs_at_startup = |&item: &u32| {
            let mut users = draft.code_users(item).iter();
            users.any(|user| {
                user.input_method
                    .is_some_and(|own| startup.runs_at_startup(own))
            })
        };
        let items = 0..draft.items(SectionKind::Code).len() as u32;
        let (early, late): (Vec<u32>, Vec<u32>) = items.partition(runs_at_startup);
        let arrange = |part: &[u32]| {
            let code = draft.items(SectionKind::Code);
            let is_small = |&item: &u32| code.get(item).len() <= SMALL_ITEM_BYTES;
            let (small, large): (Vec<u32>, Vec<u32>) = part.iter().copied().partition(is_small);
            let large = Groups::new(draft, &large, grain, self.ignores_registers);
            [by_shape(draft, small), by_similarity(&large)].concat()
        };
        let parts: [Vec<u32>; 2] = rayon::join(|| arrange(&early), || arrange(&late)).into();
        let (mut code, mut sorts_strings, mut sorts_debug_items) = (parts.concat(), true, true);
        if let Some(lineage) = lineage {
            let mut places = Vec::new();
            for part in &parts {
                let groups = Groups::new(draft, part, grain, self.ignores_registers);
                places.extend(follow(&groups, lineage));
            }
            if lineage.matched.changed_part(100) < LARGE_CHANGE_PERCENT {
                sorts_strings = lineage.old.has_descriptors_first;
                sorts_debug_items = lineage.old.has_debug_items_by_first_use;
                if self.is_bundle {
                    places.sort_by_key(|&(offset, _)| offset);
                }
            }
            code = places.into_iter().map(|(_, item)| item).collect();
        }
        if sorts_debug_items {
            let debug_items = draft.debug_items_by_first_use(&code);
            order.set_items(SectionKind::DebugItems, debug_items);
        }
        if sorts_strings {
            order.set_items(SectionKind::StringData, descriptors_first(draft));
        }
        order.set_items(SectionKind::Code, code);
        order
    }
}

/// Sorts a part by the offsets in the last release, and gives each item with its offset. An item that finds no better
/// place stays behind the one before it in the fresh order.
fn follow(groups: &Groups<'_>, lineage: &mut Lineage<'_>) -> Vec<(u32, u32)> {
    let old_offset = |&item: &u32| Some(lineage.counterparts[item as usize]?.offset);
    let offsets = groups.items.iter().map(|it| it.iter().find_map(old_offset));
    let offsets: Vec<Option<u32>> = offsets.collect();
    let better = if lineage.matched.changed_part(1000) < SMALL_CHANGE_PERMILLE {
        let at_end = |old: &Option<u32>| old.is_none().then_some(u32::MAX);
        offsets.iter().map(at_end).collect()
    } else {
        let budget = lineage.matched.changed_part(groups.size() as u64);
        better_places(
            &groups.contents(0, 0..offsets.len()),
            &offsets,
            budget as usize,
        )
    };
    let mut offset = offsets.iter().flatten().next().copied().unwrap_or(0);
    let mut places = Vec::new();
    for ((&group, old), better) in groups.items.iter().zip(offsets).zip(better) {
        offset = better.or(old).unwrap_or(offset);
        for &item in group {
            match &mut lineage.counterparts[item as usize] {
                Some(counterpart) if better.is_some() => counterpart.is_renewed = true,
                Some(counterpart) => offset = counterpart.offset,
                None => {}
            }
            places.push((offset, better.is_some() || old.is_none(), item));
        }
    }
    places.sort_by_key(|&(offset, is_newcomer, _)| (offset, is_newcomer));
    let without_flag = |(offset, _, item)| (offset, item);
    places.into_iter().map(without_flag).collect()
}

/// The ids of strings are sorted, so the names of classes lie in the midst of other names. They compress a little better
/// apart. Parting the other kinds of string too gains nothing more.
pub(super) fn descriptors_first(draft: &Draft) -> Vec<u32> {
    let strings = draft.items(SectionKind::StringData);
    let mut order: Vec<u32> = (0..strings.len() as u32).collect();
    order.sort_by_key(|&string| !strings.get(string).ends_with(b";\0"));
    order
}

/// Sorts small items by their *shape*, which is all but their ids, and then by their debug item.
///
/// Getters, constructors and bridges come in a few shapes, and each is one match of the item before it but for an id.
/// What such an item costs is that id, and its offset in the table of its class. Both ascend as long as the items of a
/// shape keep the order of their classes, so that their high bytes repeat. Placing them by similarity instead loses 0.2%
/// to 0.9% of an app's download.
fn by_shape(draft: &Draft, mut items: Vec<u32>) -> Vec<u32> {
    items.sort_by_cached_key(|&item| {
        let (shape, _) = draft.code_without_ids(item);
        (shape.len(), shape, draft.debug_item_of(item))
    });
    items
}

/// The items of a part that change places as one, and the bytes by which they are compared.
struct Groups<'a> {
    items: Vec<&'a [u32]>,
    /// The code of all groups in one or two *forms*. If registers are ignored, the first has them blanked and the second
    /// has them still: code that agrees in those too has less to rename, which gains 0.2% of an app's download.
    forms: Vec<Vec<u8>>,
    /// Where the bytes of each group start in a form, and where the last ends.
    starts: Vec<usize>,
}

impl<'a> Groups<'a> {
    /// The items of a class must be neighbours in `part`, if classes are the grain.
    fn new(draft: &Draft, part: &'a [u32], grain: Grain, ignores_registers: bool) -> Self {
        let class_of = |item: u32| draft.code_users(item)[0].class_def;
        let is_large =
            |item: u32| draft.items(SectionKind::Code).get(item).len() >= LARGE_ITEM_BYTES;
        let are_one = |&a: &u32, &b: &u32| {
            grain == Grain::Classes && class_of(a) == class_of(b) && !is_large(a) && !is_large(b)
        };
        let items: Vec<&[u32]> = part.chunk_by(are_one).collect();
        let (mut bytes, mut starts, mut places) = (Vec::new(), vec![0], Vec::new());
        for group in &items {
            for &item in *group {
                let start = bytes.len();
                bytes.extend_from_slice(draft.items(SectionKind::Code).get(item));
                places.push(start..bytes.len());
                bytes.resize(bytes.len().next_multiple_of(4), 0);
            }
            starts.push(bytes.len());
        }
        let mut forms = vec![bytes];
        if ignores_registers {
            forms.push(forms[0].clone());
            let mut body = Body::default();
            for place in places {
                blank_registers(&mut body, &mut forms[0][place]);
            }
        }
        Groups {
            items,
            forms,
            starts,
        }
    }

    fn size(&self) -> usize {
        self.forms[0].len()
    }

    /// The bytes of the groups in `range`, in one of the forms.
    fn contents(&self, form: usize, range: Range<usize>) -> Vec<&[u8]> {
        let bounds = self.starts[range.start..=range.end].windows(2);
        bounds
            .map(|ends| &self.forms[form][ends[0]..ends[1]])
            .collect()
    }
}

fn by_similarity(groups: &Groups<'_>) -> Vec<u32> {
    let size = groups.size();
    let pieces = size.div_ceil(MAX_PIECE_BYTES).next_power_of_two();
    let bound =
        |piece: usize| (groups.starts).partition_point(|&start| start * pieces < size * piece);
    let of_piece = |piece: usize| {
        let range = bound(piece)..bound(piece + 1);
        let forms = (0..groups.forms.len()).map(|form| groups.contents(form, range.clone()));
        let order = similar_together(&forms.collect::<Vec<_>>());
        let items = move |group: u32| groups.items[range.start + group as usize];
        order.into_iter().flat_map(items).copied()
    };
    (0..pieces)
        .into_par_iter()
        .flat_map_iter(of_piece)
        .collect()
}
