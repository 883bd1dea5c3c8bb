//! What the compiler is given: the settings of a run, and one method.

use dexalloc_dex::{Body, DebugEvent};
use dexalloc_ir::{Device, Ledger, Pass};
use dexalloc_linking::Method;
use dexalloc_regalloc::Request;

/// Time against size.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Effort {
    /// One allocation and only the cheap passes, on the methods that have moves or long forms to lose.
    Fast,
    /// All passes, and a short search for a better allocation.
    #[default]
    Default,
    /// A long search. The changed entries of an archive get zlib's level 9 instead of 6.
    Max,
}

/// What holds for every method of a run.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub min_sdk: u32,
    pub effort: Effort,
    /// Indexed by `Pass as usize`.
    pub enabled: [bool; Pass::ALL.len()],
    /// No instruction may name a register below this.
    pub reserved: u32,
    /// Whether a debugger may attach, so that `this` must stay in its register.
    pub debuggable: bool,
}

/// A method that the checker's verifier has accepted. Its registers may be out of its instructions' reach.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub method: Method<'a>,
    pub body: &'a Body,
    /// The line of each instruction; throwing instructions are merged only if theirs agree. Empty if lines may change.
    pub lines: &'a [u32],
    /// The events of the debug item, if its locals are to be carried over.
    pub locals: Option<&'a [DebugEvent]>,
    /// The positions at which a `nop` is to stand for a line or block that could otherwise vanish.
    pub anchors: &'a [u32],
    /// New code is of use only if it has fewer code units than this. `None` if it is kept whatever its size.
    pub goal: Option<u32>,
}

impl Settings {
    pub fn device(&self) -> Device {
        Device {
            min_sdk: self.min_sdk,
            debuggable: self.debuggable,
        }
    }

    /// These settings, and then ones that move and drop ever fewer instructions.
    pub(crate) fn ever_more_cautious(&self) -> impl Iterator<Item = Settings> + use<> {
        use Pass::*;
        const STEPS: [&[Pass]; 4] = [
            &[],
            &[Constants, Branches],
            &[Values, Loads, Tails],
            &[Fold, Casts, Builders, Switches, DeadCode],
        ];
        STEPS.into_iter().scan(*self, |settings, passes| {
            *settings = settings.without(passes);
            Some(*settings)
        })
    }

    pub(crate) fn without(mut self, passes: &[Pass]) -> Settings {
        for &pass in passes {
            self.enabled[pass as usize] = false;
        }
        self
    }

    pub(crate) fn ledger(&self) -> Ledger {
        let is_too_slow = |pass| self.effort == Effort::Fast && SLOW_PASSES.contains(&pass);
        Ledger::new(|pass| self.enabled[pass as usize] && !is_too_slow(pass))
    }

    /// `--effort fast` passes over methods that have next to no moves and long forms. If new code needs a new debug item,
    /// which takes time and eats much of the gain, it tries only small frames with very many.
    pub fn is_worth_trying(&self, body: &Body, needs_debug_item: bool) -> bool {
        match self.effort {
            Effort::Fast if needs_debug_item => {
                body.registers <= SMALL_FRAME
                    && tax(body) * FAST_UNITS_PER_TAX_WITH_LINES >= body.units
            }
            Effort::Fast => tax(body) * FAST_UNITS_PER_TAX >= body.units,
            _ => true,
        }
    }

    /// Whether there is hope of getting below `goal`. The passes seldom take much beyond the moves and long forms. In a
    /// large frame about half of those must stay: trying all the same would add a third to the compiler's time on shipped
    /// apps, and 3% to what it saves.
    pub fn may_reach(&self, body: &Body, goal: u32) -> bool {
        let hope = match body.registers {
            ..=SMALL_FRAME => tax(body) + body.units / UNITS_PER_CHANCE_SAVING,
            _ => tax(body) / 2,
        };
        self.effort == Effort::Max || body.units <= goal + hope
    }

    pub fn request<'a>(&self, source: Source<'a>) -> Request<'a> {
        Request {
            method: source.method,
            device: self.device(),
            ins: source.body.ins,
            old_locals: source.body.registers - source.body.ins,
            reserved: self.reserved,
            spare: 0,
            shares_constants: self.enabled[Pass::Constants as usize],
            uses_literals: self.enabled[Pass::Literals as usize],
            retries: self.retries(source.body.insns.len()),
            hopeless_units: match source.goal {
                Some(goal) if self.effort != Effort::Max => {
                    goal + 2 + source.body.units / UNITS_PER_CHANCE_SAVING
                }
                _ => u32::MAX,
            },
        }
    }

    /// How many more allocations a method of this many instructions may try.
    fn retries(&self, instructions: usize) -> u32 {
        let (most, work) = match self.effort {
            _ if !self.enabled[Pass::Recolour as usize] => (0, 0),
            Effort::Fast => (0, 0),
            Effort::Default => (2, 4_000),
            Effort::Max => (48, 20_000),
        };
        most.min(work / instructions.max(1)) as u32
    }
}

/// The part of the [tax](Body::tax) that compiling can hope to save. It leaves out the constants.
pub fn tax(body: &Body) -> u32 {
    let tax = body.tax();
    tax.move_units + tax.three_address + tax.strings
}

/// A pass, or another try at the allocation, seldom saves more than one in this many code units.
const UNITS_PER_CHANCE_SAVING: u32 = 40;
/// What `--effort fast` leaves out.
const SLOW_PASSES: [Pass; 3] = [Pass::Values, Pass::Loads, Pass::Tails];
/// `--effort fast` tries a method if one in this many of its code units is owed to registers.
const FAST_UNITS_PER_TAX: u32 = 50;
/// The same for a method that needs a new debug item. Twice this gains 0.1% of an app's download for half as much time again.
const FAST_UNITS_PER_TAX_WITH_LINES: u32 = 5;
/// Every instruction can name all registers of a frame of this size, so the allocator has nothing to split.
const SMALL_FRAME: u32 = 16;
