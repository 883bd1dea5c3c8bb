//! The stages that can be shown, and the formats.

/// One step on the way from the old code to the new.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// The input in basic blocks.
    Blocks,
    /// The input in SSA form.
    Ssa,
    /// The values that are live at the borders of each block.
    Liveness,
    /// Why each value is live.
    SparseLiveness,
    /// The type of each reference, and the watch lists of casts and calls.
    Types,
    /// Which values cannot share a register.
    Interference,
    /// Which live ranges can be split around which.
    Containment,
    /// The register of each value.
    Assignment,
    /// The new code, and the cause of each move in it.
    Result,
}

impl Stage {
    /// Every stage, in the order of the compiler.
    pub const ALL: &'static [Stage] = &[
        Stage::Blocks,
        Stage::Ssa,
        Stage::Liveness,
        Stage::SparseLiveness,
        Stage::Types,
        Stage::Interference,
        Stage::Containment,
        Stage::Assignment,
        Stage::Result,
    ];

    /// The name on the command line and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Stage::Blocks => "blocks",
            Stage::Ssa => "ssa",
            Stage::Liveness => "liveness",
            Stage::SparseLiveness => "sparse-liveness",
            Stage::Types => "types",
            Stage::Interference => "interference",
            Stage::Containment => "containment",
            Stage::Assignment => "assignment",
            Stage::Result => "result",
        }
    }
}

/// How to write an explanation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Tables for a terminal.
    Text,
    /// The same tables for a program.
    Json,
    /// One Graphviz graph for each stage.
    Dot,
    /// One self-contained page.
    Html,
}
