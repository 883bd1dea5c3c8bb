//! The second half of the stage *name*, which needs the order that the stage *place* has chosen. A draft goes in; the
//! same draft comes out, with registers that [fit the compressor's window](dexalloc_relabel::WindowNamer).
//!
//! A method that the last release had takes its old registers instead.
//! Each method's outcome gets the same registers, so the checker sees what is written.

use super::FileInWork;
use super::name::rules;
use super::outcome::{NewMethod, Origin, WhyKept, contained};
use super::previous::{Counterpart, Lineage};
use crate::plan::Demand;
use dexalloc_compile::{Observer, Step};
use dexalloc_dex::{Body, DebugInfo, SectionKind};
use dexalloc_linking::Method;
use dexalloc_model::{Draft, Order};
use dexalloc_relabel::{Depth, Heir, Item, Renamable, Sweep, WindowNamer, copy_registers, pieces};
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Code items start at multiples of this.
const ALIGNMENT: usize = 4;
/// A method in which this percentage of the register numbers is as in the last release is not named against the window.
const ENOUGH_INHERITED: usize = 90;

pub(super) fn fit(
    draft: &mut Draft,
    order: &Order,
    file: &mut FileInWork<'_>,
    depth: Depth,
    lineage: Option<&Lineage<'_>>,
) {
    let numbers = order.items(SectionKind::Code);
    let (mut text, mut places) = (Vec::new(), Vec::new());
    for &number in numbers {
        let code_item = draft.items(SectionKind::Code).get(number);
        text.resize(text.len().next_multiple_of(ALIGNMENT), 0);
        places.push(text.len()..text.len() + code_item.len());
        text.extend_from_slice(code_item);
    }
    let users = renamable_users(draft, numbers, file);
    let locals: Vec<_> = users
        .iter()
        .map(|users| locals(file, *users.first()?))
        .collect();

    let (context, methods) = (&file.context, file.context.dex.methods());
    let renamable = |place: usize| {
        let position = *users[place].first()?;
        let events = locals[place].as_ref().map(|table| &table.events[..]);
        let rules = rules(context, &methods[position], events);
        let (code_item, compiled_from) = file.before_naming(position);
        Some(Renamable {
            rules,
            code_item,
            compiled_from,
        })
    };
    let items = places.iter().cloned().enumerate();
    let mut items: Vec<Item<'_>> = items
        .map(|(at, place)| Item {
            place,
            method: renamable(at),
        })
        .collect();
    let mut failures = Vec::new();
    let mut fail = |item: usize, why: WhyKept| {
        failures.extend(users[item].iter().map(|&position| (position, why.clone())));
    };
    if let Some(lineage) = lineage {
        let counterpart = |at: usize| lineage.counterparts[numbers[at] as usize];
        let heirs = items.par_iter_mut().enumerate();
        let heirs = heirs.map_init(Heir::default, |heir, (at, item)| {
            Some((at, inherit(heir, &text, item, counterpart(at)?)))
        });
        for (at, result) in heirs.flatten().collect::<Vec<_>>() {
            match result {
                Ok(bytes) => text[places[at].clone()].copy_from_slice(&bytes),
                Err(why) => fail(at, why),
            }
        }
    }
    for sweep in depth.sweeps() {
        for result in name_pieces(&text, &items, file, sweep) {
            match result {
                Ok((start, bytes)) => text[start..][..bytes.len()].copy_from_slice(&bytes),
                Err((item, why)) => fail(item, why),
            }
        }
    }
    // The check refuses these along with its own finds, and the file is then placed again without renaming them.
    for &(position, _) in &failures {
        file.rename(position, file.code(position).into());
    }
    file.failures.extend(failures);

    let mut body = Body::default();
    for ((&number, place), users) in numbers.iter().zip(places).zip(users) {
        let (written, fitted) = (draft.code_mut(number), &text[place]);
        if written != fitted {
            written.copy_from_slice(fitted);
            for position in users {
                let mut code: Box<[u8]> = file.code(position).into();
                copy_registers(&mut body, fitted, &mut code);
                file.rename(position, code);
            }
        }
    }
}

/// The bytes of `item` with the registers of its counterpart. If it is not renewed and has nearly all of those, the window
/// then leaves it alone.
fn inherit(
    heir: &mut Heir,
    text: &[u8],
    item: &mut Item<'_>,
    counterpart: Counterpart<'_>,
) -> Result<Vec<u8>, WhyKept> {
    let mut bytes = text[item.place.clone()].to_vec();
    if let Some(method) = &item.method {
        let kept = contained(heir, |heir| {
            Ok(heir.inherit(method, counterpart.code, &mut bytes))
        })?;
        if !counterpart.is_renewed && kept.is_none_or(|kept| kept >= ENOUGH_INHERITED) {
            item.method = None;
        }
    }
    Ok(bytes)
}

/// Where a piece starts and its new bytes; or the number of the item that has caused a panic.
type NamedPiece = Result<(usize, Vec<u8>), (usize, WhyKept)>;

/// Each thread takes the next piece that is left.
fn name_pieces(
    text: &[u8],
    items: &[Item<'_>],
    file: &FileInWork<'_>,
    sweep: Sweep,
) -> Vec<NamedPiece> {
    let (pieces, next) = (pieces(items), AtomicUsize::new(0));
    let share = |_| {
        let (mut namer, mut results) = (WindowNamer::new(sweep), Vec::new());
        let mut stopwatch = file.context.stopwatch.started();
        while let Some(piece) = pieces.get(next.fetch_add(1, Ordering::Relaxed)) {
            let bytes = contained(&mut (), |()| {
                Ok(namer.name_piece(text, items, piece.clone()).to_vec())
            });
            results.push(match bytes {
                Ok(bytes) => Ok((items[piece.start].place.start, bytes)),
                Err(why) => Err((
                    std::mem::replace(&mut namer, WindowNamer::new(sweep)).item_in_hand,
                    why,
                )),
            });
        }
        stopwatch.finished(Step::Names);
        results
    };
    let threads = 0..rayon::current_num_threads().min(pieces.len());
    threads
        .into_par_iter()
        .with_max_len(1)
        .flat_map_iter(share)
        .collect()
}

/// For each code item, the positions of the methods that have it; or none, if one of them must keep its registers,
/// or if one naming might not suit them all.
fn renamable_users(draft: &Draft, numbers: &[u32], file: &FileInWork<'_>) -> Vec<Vec<usize>> {
    let methods = file.context.dex.methods().iter().enumerate();
    let positions: HashMap<u32, usize> = methods
        .map(|(position, item)| (item.index, position))
        .collect();
    let of_item = |&number: &u32| {
        let users = draft.code_users(number).iter().map(|user| {
            let position = *positions.get(&user.input_method?)?;
            file.outcomes[position].may_be_renamed().then_some(position)
        });
        let users = users.collect::<Option<Vec<usize>>>().unwrap_or_default();
        if users
            .windows(2)
            .all(|pair| file.have_same_demands(pair[0], pair[1]))
        {
            users
        } else {
            Vec::new()
        }
    };
    numbers.iter().map(of_item).collect()
}

/// The debug item that the method is written with, if that has a table of locals.
fn locals(file: &FileInWork<'_>, position: usize) -> Option<DebugInfo> {
    let (dex, mut table) = (file.context.dex, DebugInfo::default());
    if !file.outcomes[position].has_locals {
        return None;
    }
    let debug_item = file
        .placed(position)
        .1
        .bytes(dex.debug_item(&dex.methods()[position]))?;
    table.decode(debug_item, u32::MAX)?;
    Some(table)
}

/// A code item, and the position of the partner of each of its instructions in the code that is compiled from it.
type Original<'a> = (&'a [u8], &'a [u32]);

impl FileInWork<'_> {
    /// The code item that the method has by now, with the indices of the input.
    fn code(&self, position: usize) -> &[u8] {
        let dex = self.context.dex;
        self.placed(position)
            .0
            .unwrap_or(dex.code(&dex.methods()[position]))
    }

    /// The two fields of a [`Renamable`] that tell how long the method's objects live.
    fn before_naming(&self, position: usize) -> (&[u8], Option<Original<'_>>) {
        let dex = self.context.dex;
        let original = dex.code(&dex.methods()[position]);
        match self.outcomes[position]
            .new
            .as_deref()
            .map(|new| &new.origin)
        {
            Ok(Origin::Compiled {
                unnamed,
                stands_for,
                crossing,
                ..
            }) => (
                unnamed,
                crossing.is_none().then_some((original, stands_for)),
            ),
            _ => (original, None),
        }
    }

    /// Whether two methods whose code is equal by now allow the same registers. The types of the parameters tell
    /// whether the elements of an array may have a finaliser.
    fn have_same_demands(&self, first: usize, second: usize) -> bool {
        let methods = self.context.dex.methods();
        let [a, b] = [first, second].map(|position| self.context.method(&methods[position]));
        let classes = self.context.symbols.classes;
        let has_suspect_array = |method: Method<'_>| {
            (method.parameter_types()).any(|ty| classes.may_have_finalisable_elements(ty))
        };
        self.before_naming(first) == self.before_naming(second)
            && a.is_static() == b.is_static()
            && has_suspect_array(a) == has_suspect_array(b)
    }

    /// Gives the method the same instructions as it has by now, under other register names.
    fn rename(&mut self, position: usize, code: Box<[u8]>) {
        let outcome = &mut self.outcomes[position];
        match &mut outcome.new {
            Ok(new) => new.code = code,
            Err(why) => {
                outcome.new = Ok(Box::new(NewMethod {
                    code,
                    debug: outcome.old_debug.clone(),
                    addresses: None,
                    units: self.context.dex.methods()[position].units,
                    demand: Demand::Smaller,
                    origin: Origin::Renamed(why.clone()),
                }));
            }
        }
    }
}
