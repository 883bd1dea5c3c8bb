//! Chooses registers against the compressor's window: the code around a method decides its names.
//!
//! A register number takes four or eight bits in the midst of opcodes and ids. If it differs from the number in the
//! last place where the same instructions stood, it cuts a match in two, which costs about three bytes. So once the
//! code items have their final order and ids, each method gets the registers with which it repeats most of the code
//! within the compressor's reach, and of itself.
//!
//! ```text
//! earlier in the file                   this method              this method, renamed
//! iget-object v1, v4, A.list            iget-object v0, v4, …    iget-object v1, v4, A.list
//! invoke-interface {v1}, List.size      invoke-interface {v0}    invoke-interface {v1}, List.size
//! move-result v0                        move-result v2           move-result v0
//! ```
//!
//! The *text* is the code items in their order, and its *skeleton* is the text with every register number blanked.
//! This file slides the window over the text and hands each method to `search`, which moves registers only by the wishes
//! of [`Frame`](crate::frame::Frame). So each result keeps to interference, fields and lifetimes, whatever the prices say.
//!
//! A *sweep* names each method once. In the first, the window is the text before the method, since what follows is about
//! to change. In later ones it reaches ahead too, so that a method keeps the registers that its successors have adopted.
//!
//! The text is cut into *pieces* of a fixed size. Each sees the text around it as it was at the start of the sweep, so
//! the pieces can go to any number of threads and give the same bytes.

mod inherit;
mod runs;
mod search;

pub use inherit::Heir;

use crate::fields::blank_registers;
use crate::{Relabeller, Rules};
use dexalloc_dex::Body;
use dexalloc_layout::{NEW_STRING, PADDING_BYTES, Repeats};
use runs::Skeleton;
use search::{Memory, Search};
use std::ops::Range;

/// A piece starts with a window whose registers are not final, which costs it a little, but large pieces leave a second
/// thread idle on a small app. Four windows are an estimate of the best size.
const PIECE_BYTES: usize = 128_000;

/// How far the window reaches before and after a method. Deflate reaches further, but pays more for a distant match; the
/// full 32 KB gain 0.05% less of an app's download.
const BYTES_BEHIND: usize = 24_000;
const BYTES_AHEAD: usize = 20_000;
/// By how much the price may rise with a move of the last lenient sweep. Each sweep before that allows as much again.
const LENIENCY_STEP: i32 = NEW_STRING / 3;

/// How hard the search tries. The default is the best for its time that trials on two shipped apps have found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Depth {
    /// So many sweeps after the first also keep moves that raise the price a little, and ever less. That leads out of
    /// namings which no single move improves.
    lenient_sweeps: i32,
    /// So many follow that keep only gains.
    strict_sweeps: i32,
    /// How many of its cheapest bases a group tries in a sweep.
    bases: u32,
    /// How many earlier places with the same skeleton each instruction is compared with.
    sources: u32,
    /// Quotes miss what moves gain from each other. A move is priced exactly unless its quotes have risen by more than
    /// this for each group.
    quote_error: i32,
    /// How many of a group's bases are quoted in full.
    finalists: usize,
    slot_bits: u32,
}

impl Depth {
    pub const DEFAULT: Depth = Depth {
        lenient_sweeps: 0,
        strict_sweeps: 1,
        bases: 3,
        sources: 4,
        quote_error: NEW_STRING,
        finalists: 8,
        slot_bits: 21,
    };
    pub const MAX: Depth = Depth {
        lenient_sweeps: 8,
        strict_sweeps: 2,
        bases: 5,
        sources: 8,
        quote_error: 2 * NEW_STRING,
        finalists: 12,
        slot_bits: 23,
    };

    /// The sweeps that the caller should make over the whole text, in order.
    pub fn sweeps(self) -> impl Iterator<Item = Sweep> {
        let sweep = move |bytes_ahead, steps: i32| Sweep {
            depth: self,
            bytes_ahead,
            leniency: steps.max(0) * LENIENCY_STEP,
        };
        let later = (1 - self.strict_sweeps..=self.lenient_sweeps).rev();
        std::iter::once(sweep(0, 0)).chain(later.map(move |steps| sweep(BYTES_AHEAD, steps)))
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Sweep {
    depth: Depth,
    bytes_ahead: usize,
    /// By how much the price may rise with a move that is kept.
    leniency: i32,
}

/// One code item of the text.
pub struct Item<'a> {
    pub place: Range<usize>,
    /// `None` if its registers must stay.
    pub method: Option<Renamable<'a>>,
}

pub struct Renamable<'a> {
    pub rules: Rules<'a>,
    /// The same instructions at the same addresses as they were before any renaming, with the indices that `rules`
    /// explains. These registers tell how long each object may live. Later names may overwrite an object sooner than they
    /// have to, so going by those would leave each renaming less choice than the one before.
    pub code_item: &'a [u8],
    /// If the compiler has made that code, then for the same reason the original's code item, and the position of the
    /// partner of each of its instructions.
    pub compiled_from: Option<(&'a [u8], &'a [u32])>,
}

/// Cuts the items of a text into pieces, which depend on nothing but their places.
pub fn pieces(items: &[Item<'_>]) -> Vec<Range<usize>> {
    let mut end = 0;
    let piece_of = |item: &Item<'_>| item.place.start / PIECE_BYTES;
    let pieces = items.chunk_by(|a, b| piece_of(a) == piece_of(b));
    let range = |piece: &[Item<'_>]| {
        end += piece.len();
        end - piece.len()..end
    };
    pieces.map(range).collect()
}

/// One worker's memory.
pub struct WindowNamer {
    sweep: Sweep,
    relabeller: Relabeller,
    repeats: Repeats,
    skeleton: Skeleton,
    memory: Memory,
    body: Body,
    /// The present piece, with the windows of its first and its last method.
    text: Vec<u8>,
    /// The number of the item that was begun last, for a caller who has caught a panic.
    pub item_in_hand: usize,
}

impl WindowNamer {
    pub fn new(sweep: Sweep) -> WindowNamer {
        WindowNamer {
            sweep,
            relabeller: Relabeller::default(),
            repeats: Repeats::new(sweep.depth.slot_bits),
            skeleton: Skeleton::default(),
            memory: Memory::default(),
            body: Body::default(),
            text: Vec::new(),
            item_in_hand: 0,
        }
    }

    /// The bytes of `text` from the first item of `piece` to the last, with other registers.
    pub fn name_piece(&mut self, text: &[u8], items: &[Item<'_>], piece: Range<usize>) -> &[u8] {
        self.item_in_hand = piece.start;
        let own = items[piece.start].place.start..items[piece.end - 1].place.end;
        let first_seen = items.partition_point(|item| item.place.end + BYTES_BEHIND <= own.start);
        let origin = items[first_seen].place.start;
        self.text.clear();
        let end = text.len().min(own.end + self.sweep.bytes_ahead);
        self.text.extend_from_slice(&text[origin..end]);
        self.text.extend([0; PADDING_BYTES]);
        self.skeleton.read(&self.text, |blank| {
            for Item { place, .. } in &items[first_seen..piece.end] {
                blank_registers(
                    &mut self.body,
                    &mut blank[place.start - origin..place.end - origin],
                );
            }
        });

        let mut window = 0..0;
        self.repeats.clear();
        for (item, number) in items[piece.clone()].iter().zip(piece) {
            self.item_in_hand = number;
            let place = item.place.start - origin..item.place.end - origin;
            let next = place.start.saturating_sub(BYTES_BEHIND)
                ..(place.end + self.sweep.bytes_ahead).min(end - origin);
            self.repeats.slide(&self.text, window, next.clone());
            window = next;
            if let Some(method) = &item.method {
                self.name_method(method, place);
            }
        }
        &self.text[own.start - origin..own.end - origin]
    }

    /// `None` means that the method is left alone, since it has no choice or takes too much work.
    fn name_method(&mut self, method: &Renamable<'_>, place: Range<usize>) -> Option<()> {
        (self.relabeller).resume(method, &mut self.body, &self.text[place.clone()])?;
        let mut search = Search {
            sweep: self.sweep,
            body: &self.body,
            graph: &self.relabeller.graph,
            frame: &mut self.relabeller.frame,
            repeats: &mut self.repeats,
            text: &mut self.text,
            place,
            memory: &mut self.memory,
        };
        search.run(&self.relabeller.webs, &self.skeleton);
        Some(())
    }
}
