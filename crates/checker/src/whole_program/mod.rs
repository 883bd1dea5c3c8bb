//! Changes that cross calls.
//!
//! The compiler only names what it did. From the original bodies and the class table, this module shows that each such
//! change is allowed, and writes it into a copy of the original. The new code is then checked against that copy.

mod callee;
mod expand;
mod graph;
mod linker;
mod receivers;
mod unused;
mod world;

pub use linker::Linker;
pub use unused::PrivateMethods;
pub use world::{ClassFacts, Member, World};

use crate::verify::Trust;
use crate::{Checker, Fault, FaultKind, Line, Lines, Rewrite};
use dexalloc_linking::{Method, ResolvedMethod};
use expand::Expansion;
use receivers::ReceiverProof;

/// What the compiler says it did to a method, by the positions of the original.
#[derive(Debug, Clone, Default)]
pub struct Changes {
    /// The calls that are replaced by the body of this method.
    pub inlined: Vec<(u32, ResolvedMethod)>,
    /// The calls and returns that pass zero for their operand with this number.
    pub zeroed: Vec<(u32, u32)>,
}

/// The verdict on new code that is not wrong.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is right once the private fields with these indices have package access.
    Right { widened: Vec<u32> },
    /// The changes cost the method its verification, or the proof is past the limit on work.
    Unfit,
}

/// One worker's memory.
#[derive(Default)]
pub struct CallChecker {
    checker: Checker,
    expansion: Expansion,
    receivers: ReceiverProof,
    lines: Vec<Line>,
    stands_for: Vec<u32>,
}

impl CallChecker {
    /// As [`Checker::check`], for new code with `changes` in it. The original must be valid.
    pub fn check(
        &mut self,
        linker: &Linker<'_>,
        method: &Method<'_>,
        rewrite: &Rewrite<'_>,
        changes: &Changes,
    ) -> Result<Verdict, Fault> {
        match self.prove(linker, method, rewrite, changes) {
            Err(fault) if fault.kind == FaultKind::WorkLimit => Ok(Verdict::Unfit),
            other => other,
        }
    }

    fn prove(
        &mut self,
        linker: &Linker<'_>,
        method: &Method<'_>,
        rewrite: &Rewrite<'_>,
        changes: &Changes,
    ) -> Result<Verdict, Fault> {
        let CallChecker {
            checker,
            expansion,
            receivers,
            lines,
            stands_for,
        } = self;
        expansion
            .build(linker, method, rewrite.original, changes)
            .map_err(|fault| *fault)?;
        let (original, min_sdk) = (rewrite.original, rewrite.min_sdk);
        let verdict =
            checker.verify_in_place_of(method, original, &expansion.body, min_sdk, Trust::Nothing);
        let Ok(verified) = verdict.and_then(|()| checker.verify(method, &expansion.body)) else {
            return Ok(Verdict::Unfit);
        };
        receivers
            .prove(linker, method, expansion)
            .map_err(|fault| *fault)?;

        expansion.carry_hints(rewrite.stands_for, stands_for);
        let lines = match rewrite.lines {
            Lines::Ignore => Lines::Ignore,
            Lines::Same {
                original,
                debug_item,
            } => Lines::Same {
                original: expansion.carry_lines(original, lines),
                debug_item,
            },
            Lines::Mapped {
                original,
                debug_item,
                agree,
            } => Lines::Mapped {
                original: expansion.carry_lines(original, lines),
                debug_item,
                agree,
            },
        };
        checker.check(
            method,
            &Rewrite {
                original: &expansion.body,
                token: Some(verified.token),
                lines,
                stands_for,
                ..*rewrite
            },
        )?;
        Ok(Verdict::Right {
            widened: std::mem::take(&mut expansion.widened),
        })
    }
}
