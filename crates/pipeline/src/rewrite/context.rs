//! What the workers of one DEX file share.

use crate::DebugInfo;
use crate::additions::FileEdits;
use crate::plan::Plan;
use crate::selection::Selection;
use crate::stopwatch::Stopwatch;
use dexalloc_compile::Links;
use dexalloc_compile::Settings;
use dexalloc_dex::{DebugEvent, DexFile, MethodItem};
use dexalloc_emit::lines::LineTable;
use dexalloc_linking::{Method, Symbols};

/// With `javac -g` most methods name a local or a parameter, and after R8 hardly any. The line is drawn at one in this many.
const METHODS_PER_TABLE_OF_LOCALS: usize = 20;

/// Whether the file is built to be debugged, and the output is to stay so. A release build may keep the names of a few
/// parameters, but its compiler has already put other values into the register of `this`.
pub(super) fn serves_debugger(dex: &DexFile<'_>, debug_info: DebugInfo) -> bool {
    let with_names = dex.methods().iter().filter(|item| item.debug_has_names);
    debug_info == DebugInfo::Keep
        && with_names.count() * METHODS_PER_TABLE_OF_LOCALS >= dex.methods().len()
}

/// What holds for every method of one DEX file.
pub(super) struct DexContext<'a> {
    pub(super) plan: Plan,
    pub(super) debug_info: DebugInfo,
    pub(super) stopwatch: &'a Stopwatch,
    pub(super) settings: Settings,
    pub(super) selection: &'a Selection,
    pub(super) dex: &'a DexFile<'a>,
    pub(super) symbols: &'a Symbols<'a>,
    /// Only if methods are edited.
    pub(super) edits: Option<&'a FileEdits<'a>>,
    /// Only in a whole-program run.
    pub(super) links: Option<Links<'a>>,
    /// By class definition.
    pub(super) reachability_sensitive: Vec<bool>,
    /// Whether a method without a debug item has its addresses for lines.
    pub(super) native_pcs: bool,
    /// By method index, whether its lines become its addresses. Empty if none do.
    pub(super) free_methods: Vec<bool>,
}

impl DexContext<'_> {
    /// Whether the lines of this method become the addresses of whatever code it ends with.
    pub(super) fn frees(&self, item: &MethodItem) -> bool {
        self.free_methods.get(item.index as usize) == Some(&true)
    }

    pub(super) fn method(&self, item: &MethodItem) -> Method<'_> {
        Method {
            symbols: self.symbols,
            index: self.edits.map_or(item.index, |edits| edits.index_of(item)),
            access: item.access,
        }
    }

    pub(super) fn kept_locals<'a>(&self, lines: &'a LineTable) -> Option<&'a [DebugEvent]> {
        match self.debug_info {
            DebugInfo::Keep => lines.locals(),
            _ => None,
        }
    }
}
