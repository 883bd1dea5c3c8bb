//! What can become of one method: new code, or the reason why it keeps its own.

use crate::Pass;
use crate::plan::Demand;
use dexalloc_compile::Crossing;
use dexalloc_dex::bytes::u16_at;
use dexalloc_dex::{Body, Opcode};
use dexalloc_emit::lines::LineTable;
use dexalloc_input::panic_text;
use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What has become of one method so far.
pub(super) struct Outcome {
    /// Goes with the original code.
    pub(super) old_debug: DebugItem,
    pub(super) new: Result<Box<NewMethod>, WhyKept>,
    /// The code units of moves and long forms that stay because new code would need a line table.
    pub(super) tax_kept_for_lines: u32,
    /// Whether its debug item names registers.
    pub(super) has_locals: bool,
}

impl From<WhyKept> for Outcome {
    fn from(reason: WhyKept) -> Self {
        Outcome {
            old_debug: DebugItem::Keep,
            new: Err(reason),
            tax_kept_for_lines: 0,
            has_locals: false,
        }
    }
}

impl Outcome {
    /// Whether the method has verified, and nothing has asked for its code to stay as it is.
    pub(super) fn may_be_renamed(&self) -> bool {
        use WhyKept::*;
        !matches!(
            self.new,
            Err(Excluded
                | ReachabilitySensitive
                | NothingAsked
                | SharersDisagree
                | Skipped(_)
                | Rejected(_))
        )
    }

    /// Gives the method its original code back. Nothing else takes new code away, and the line tables, the mapping and
    /// the report are all derived from the outcomes afterwards, so there is nothing more to undo.
    pub(super) fn undo(&mut self, reason: WhyKept) {
        if self.new.is_ok() {
            self.new = Err(reason);
        }
    }
}

/// New code for a method. Its indices are those of the input file.
pub(super) struct NewMethod {
    /// A whole code item.
    pub(super) code: Box<[u8]>,
    pub(super) debug: DebugItem,
    /// If the lines become addresses, what the mapping file needs to lead back.
    pub(super) addresses: Option<Addresses>,
    pub(super) units: u32,
    pub(super) demand: Demand,
    pub(super) origin: Origin,
}

pub(super) enum Origin {
    /// The checker takes `stands_for` and `crossing` as hints, and none of it on trust.
    Compiled {
        stands_for: Box<[u32]>,
        /// The code item with the registers that the compiler has given it.
        unnamed: Box<[u8]>,
        crossing: Option<Box<Crossing>>,
        saved: [u32; Pass::ALL.len()],
    },
    /// The original instructions under other register names, and why the compiler's code is not taken.
    Renamed(WhyKept),
}

pub(super) fn frame_size(code_item: &[u8]) -> u16 {
    u16_at(code_item, 0)
}

/// Why a method keeps its instructions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum WhyKept {
    Excluded,
    ReachabilitySensitive,
    PassedOver,
    NothingAsked,
    LosesObject,
    NoShorter,
    DebugItemCostsMore,
    DeflatesWorse,
    SharersDisagree,
    FramesGrow,
    FileGrows,
    /// The method is invalid, or past a limit. The report lists it.
    Skipped(String),
    /// The checker refuses the new code. The report lists it.
    Rejected(String),
}

impl WhyKept {
    pub(super) fn skipped(reason: impl Display) -> WhyKept {
        WhyKept::Skipped(reason.to_string())
    }

    pub(super) fn is_failure(&self) -> bool {
        matches!(self, WhyKept::Skipped(_) | WhyKept::Rejected(_))
    }
}

impl Display for WhyKept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Excluded => "it is excluded",
            Self::ReachabilitySensitive => "its class has a member that is marked @ReachabilitySensitive",
            Self::PassedOver => "it has too few moves and long forms for --effort fast to try it",
            Self::NothingAsked => "nothing is added to it, and no register is reserved",
            Self::LosesObject => "no shorter code holds an object that may have a finaliser as long as the original",
            Self::NoShorter => "the new code would be no smaller",
            Self::DebugItemCostsMore => "new code would not save what its line table costs",
            Self::DeflatesWorse => "the new code is shorter, but would make the download no smaller",
            Self::SharersDisagree => "the methods that share its code would not all gain alike",
            Self::FramesGrow => "the new code saves too little for the registers that it adds to the frames of its file",
            Self::FileGrows => "its DEX file as a whole would be no smaller",
            Self::Skipped(reason) | Self::Rejected(reason) => reason,
        })
    }
}

/// What becomes of a method's debug item.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) enum DebugItem {
    #[default]
    Keep,
    Remove,
    Replace(Box<[u8]>),
}

impl DebugItem {
    /// `own` is the item that the method has in the input.
    pub(super) fn bytes<'a>(&'a self, own: Option<&'a [u8]>) -> Option<&'a [u8]> {
        match self {
            DebugItem::Keep => own,
            DebugItem::Remove => None,
            DebugItem::Replace(bytes) => Some(bytes),
        }
    }
}

/// Lets a panic cost one method only. The worker's memory may be in any state afterwards, so it starts afresh.
pub(super) fn contained<W: Default, T>(
    worker: &mut W,
    work: impl FnOnce(&mut W) -> Result<T, WhyKept>,
) -> Result<T, WhyKept> {
    catch_unwind(AssertUnwindSafe(|| work(worker))).unwrap_or_else(|panic| {
        *worker = W::default();
        Err(WhyKept::skipped(panic_text(&*panic)))
    })
}

/// Where the instructions of a free method lie that a stack trace can show.
pub(super) struct Addresses {
    /// The old line and the address of each throwing instruction, in order.
    pub(super) throwing: Vec<(u32, u32)>,
    /// The address of the last instruction that can run.
    pub(super) last: u32,
}

impl Addresses {
    /// `origins` gives for each instruction of `body` the position of its original in `table`.
    pub(super) fn of(body: &Body, origins: impl Iterator<Item = u32>, table: &LineTable) -> Self {
        let throwing = (body.insns.iter().zip(origins))
            .filter(|(insn, _)| insn.op.can_throw())
            .filter_map(|(insn, origin)| Some((table.reported(origin)?, insn.pc)));
        let last =
            (body.insns.iter()).rfind(|insn| !matches!(insn.op, Opcode::PAYLOAD | Opcode::NOP));
        Addresses {
            throwing: throwing.collect(),
            last: last.map_or(0, |insn| insn.pc),
        }
    }
}
