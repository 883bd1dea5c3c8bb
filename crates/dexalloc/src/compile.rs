//! One method from instructions to instructions: lift, passes, allocate, emit.

use crate::options::{Effort, Pass};
use dexalloc_dex::{Body, DebugEvent, Method};

/// What holds for every method of a run.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) min_sdk: u32,
    pub(crate) effort: Effort,
    /// Indexed by `Pass as usize`.
    pub(crate) enabled: [bool; Pass::ALL.len()],
    /// No instruction may name a register below this.
    pub(crate) reserved: u32,
    /// Whether a debugger may attach, so that `this` must stay in its register on more devices.
    pub(crate) debuggable: bool,
}

/// A method that the checker's verifier has accepted. Its registers may be out of its instructions' reach.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(crate) method: Method<'a>,
    pub(crate) body: &'a Body,
    /// The line of each instruction; throwing instructions are merged only if theirs agree. Empty if lines may change.
    pub(crate) lines: &'a [u32],
    /// The events of the debug item, if its locals are to be carried over.
    pub(crate) locals: Option<&'a [DebugEvent]>,
}

#[derive(Default)]
pub(crate) struct Compiled {
    /// With its addresses assigned, ready to encode.
    pub(crate) body: Body,
    /// For each new instruction, the position of an original one that it came from, or `NO_INDEX`.
    pub(crate) origins: Vec<u32>,
    /// For each original instruction, the position of the new one that stands for it, or `NO_INDEX`.
    pub(crate) stands_for: Vec<u32>,
    /// The starts and ends of locals, at the new addresses.
    pub(crate) locals: Vec<DebugEvent>,
    /// The code units that each pass removed; the allocator accounts for the rest.
    pub(crate) saved: [u32; Pass::ALL.len()],
}

/// Why a method is left as it is.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unable(pub(crate) &'static str);

/// One worker's memory.
#[derive(Default)]
pub(crate) struct Compiler {
    compiled: Compiled,
}

impl Compiler {
    pub(crate) fn compile(&mut self, source: Source<'_>, _settings: &Settings) -> Result<&mut Compiled, Unable> {
        let compiled = &mut self.compiled;
        compiled.body.clone_from(source.body);
        compiled.body.assign_addresses();
        compiled.origins = (0..source.body.insns.len() as u32).collect();
        compiled.stands_for = compiled.origins.clone();
        Ok(compiled)
    }
}
