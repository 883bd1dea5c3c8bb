//! What a command asks of the stages. The options are read once, here, and no stage asks which command it serves.

use crate::{DebugInfo, Options, Pass};
use dexalloc_compile::Effort;
use dexalloc_relabel::Depth;

/// In larger frames, naming takes a third of the time of `--effort fast` and gives a twelfth of what it saves.
const LARGEST_FAST_FRAME: u32 = 16;

/// What new code a method is to get.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Demand {
    /// None.
    Nothing,
    /// The compiler's code if that is smaller, and else its own under better register names.
    Smaller,
    /// The compiler's code, whatever its size. An edited method always has this demand.
    Compiled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Plan {
    /// As the report names it.
    pub(crate) command: &'static str,
    /// For a method that nobody has edited.
    pub(crate) demand: Demand,
    /// Whether a `nop` stays where a line or a block would otherwise vanish.
    pub(crate) anchors_lines: bool,
    /// Whether registers are renamed. Whoever adds code counts on the registers that stay free.
    pub(crate) names: bool,
    /// A method with more registers than this keeps their names.
    pub(crate) largest_named_frame: u32,
    /// How hard registers are fitted to the compressor's window, in a file whose code is reordered.
    pub(crate) window: Option<Depth>,
    /// Whether the code is ordered and fitted once beforehand, so that its final order can follow the fitted registers.
    pub(crate) orders_twice: bool,
    /// Whether the frames of a file must add up to no more than they did.
    pub(crate) limits_frames: bool,
    /// Whether a file that gains nothing is dropped. One from which debug information is to go never is.
    pub(crate) weighs_files: bool,
    /// Whether each file is made both with and without the changes that cross calls, and the smaller one kept.
    pub(crate) weighs_crossing: bool,
    /// Whether `Layout::Auto` may reorder code even if `--previous` gives no earlier build of the app to copy an order from.
    pub(crate) reorders: bool,
    /// Whether the run gives up some size so that R8's mapping file stays true, and should say how much.
    pub(crate) pays_for_lines: bool,
    /// If the caller relies on each chosen method being changed, what is wrong with those that are not.
    pub(crate) shortfall: Option<&'static str>,
}

impl Plan {
    pub(crate) fn new(options: &Options) -> Plan {
        let reserves = options.reserved_registers > 0;
        let (command, shortfall) = if options.edits() {
            ("instrument", Some("lack the code that was to be added"))
        } else if reserves {
            ("reserve", Some("have no free registers"))
        } else {
            ("optimize", None)
        };
        let demand = if options.force_rewrite || reserves {
            Demand::Compiled
        } else if options.registers_only {
            Demand::Nothing
        } else {
            Demand::Smaller
        };
        let optimizes = shortfall.is_none();
        let is_after_size = optimizes && !options.force_rewrite;
        let strips = matches!(options.debug_info, DebugInfo::Lines | DebugInfo::None);
        let keeps_lines = matches!(options.debug_info, DebugInfo::Keep | DebugInfo::Lines);
        let has_mapping = options.mapping.is_some() || options.use_bundled_mapping;
        let names =
            optimizes && !options.registers_only && !options.disabled.contains(&Pass::Names);
        let window = match options.effort {
            _ if !names || options.disabled.contains(&Pass::Window) => None,
            Effort::Fast => None,
            Effort::Max => Some(Depth::MAX),
            _ => Some(Depth::DEFAULT),
        };
        Plan {
            command,
            demand,
            anchors_lines: options.registers_only,
            names,
            largest_named_frame: match options.effort {
                Effort::Fast => LARGEST_FAST_FRAME,
                _ => u32::MAX,
            },
            window,
            orders_twice: window == Some(Depth::MAX),
            limits_frames: is_after_size,
            weighs_files: is_after_size && !strips,
            weighs_crossing: is_after_size && options.whole_program,
            reorders: optimizes,
            pays_for_lines: is_after_size && keeps_lines && !has_mapping,
            shortfall,
        }
    }
}
