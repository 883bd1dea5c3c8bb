//! How a written file is meant to differ from its input. The caller states this from the same new code items that
//! the check of each method sees, and never from the model, whose work is what is being checked.

use dexalloc_dex::{DexFile, Symbol};

/// What becomes of a method's debug item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum DebugEdit<'a> {
    #[default]
    Keep,
    Remove,
    /// A whole debug item, with the indices of the input file.
    Replace(&'a [u8]),
}

/// What becomes of a method. The default changes nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Edit<'a> {
    /// A whole code item; its debug offset is ignored.
    pub code: Option<&'a [u8]>,
    pub debug: DebugEdit<'a>,
}

/// All that may differ in one DEX file.
#[derive(Clone, Default)]
pub struct Expected<'a> {
    /// By position in [`DexFile::methods`]. Methods past the end stay as they are.
    pub edits: Vec<Edit<'a>>,
    /// In new code, each of these indices stands for its symbol, and every other for what it does in the input.
    pub names: &'a [(u32, Symbol)],
    /// Strings in MUTF-8 for which [`is_marker`](dexalloc_dex::is_marker) holds.
    pub added_markers: Vec<Vec<u8>>,
    pub removed_markers: Vec<Vec<u8>>,
    /// Their classes join those of the input.
    pub added_classes: Vec<&'a DexFile<'a>>,
    /// Whether a method without a debug item reports its addresses as lines. If the writer must give a `const-string` a
    /// wider index, which moves the code behind it, the method then needs a table with the old addresses.
    pub addresses_are_lines: bool,
}
