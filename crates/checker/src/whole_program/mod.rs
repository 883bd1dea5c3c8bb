//! Changes that cross calls.
//!
//! The compiler only names what it did. This module writes each such change into a copy of the original, the
//! *expansion* (`expand`), and shows that the expansion does what the original does: an inlined call always runs the
//! accessor that it is replaced by (`accessors`), and a zeroed argument makes no difference to its callee (`ignored`).
//! The new code is then checked against the expansion.
//!
//! These proofs use the original bodies and the class table, and none of the rules by which the compiler chooses.
//!
//! A change that is refused, or whose expansion fails to verify, counts as rejected. `testdata/whole-program` holds
//! calls that must be inlined, dropped or kept, and tests mislead the compiler to show that this module then objects.

mod accessors;
mod expand;
mod ignored;
mod world;

pub use world::{ClassFacts, Member, World};

use crate::fault::{Checked, FaultKind, fault};
use crate::verify::Trust;
use crate::{Checker, Fault, Line, Lines, Rewrite};
use dexalloc_dex::NO_INDEX;
use dexalloc_linking::{Method, ResolvedMethod};
use expand::{Expansion, expand};

/// What the compiler says it did to a method, by the positions of the original.
#[derive(Debug, Clone, Default)]
pub struct Changes {
    pub inlined: Vec<InlinedCall>,
    /// The calls that pass zero for their argument with this number. A receiver counts, and a pair counts as one.
    pub zeroed: Vec<(u32, u32)>,
}

/// A call that is replaced by the field access of an accessor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct InlinedCall {
    pub position: u32,
    pub accessor: ResolvedMethod,
    /// The index of the field in the caller's DEX file.
    pub field: u32,
}

impl Checker {
    /// As [`Checker::check`], for new code with `changes` in it. The original must be valid.
    pub fn check_across_calls(
        &mut self,
        world: &World,
        method: &Method<'_>,
        rewrite: &Rewrite<'_>,
        changes: &Changes,
    ) -> Result<(), Fault> {
        let (original, min_sdk) = (rewrite.original, rewrite.min_sdk);
        let expansion = expand(world, method, original, changes)?;
        self.verify_in_place_of(
            method,
            (original, None),
            &expansion.body,
            min_sdk,
            Trust::Nothing,
        )?;
        let token = self.verify(method, &expansion.body)?.token;
        for call in &changes.inlined {
            self.prove_inlined(world, method, rewrite, &expansion, call)?;
        }

        // The instructions before the original ones throw nothing, so any line will do for them.
        let mut lines = rewrite.lines;
        let mut old_lines = vec![Line::from(NO_INDEX); expansion.prefix];
        if let Lines::Same { original, .. } | Lines::Mapped { original, .. } = &mut lines {
            old_lines.extend_from_slice(original);
            *original = &old_lines;
        }
        let mut stands_for = rewrite.stands_for.to_vec();
        if !stands_for.is_empty() {
            stands_for.splice(..0, vec![NO_INDEX; expansion.prefix]);
        }
        let rewrite = Rewrite {
            original: &expansion.body,
            token: Some(token),
            lines,
            stands_for: &stands_for,
            ..*rewrite
        };
        self.check(method, &rewrite)
    }

    /// The expansion must be the body last verified. The class of a receiver may rest on the inlined calls that run
    /// earlier, since each of those is proved in its turn.
    fn prove_inlined(
        &mut self,
        world: &World,
        method: &Method<'_>,
        rewrite: &Rewrite<'_>,
        expansion: &Expansion,
        call: &InlinedCall,
    ) -> Checked {
        let (original, position) = (rewrite.original, call.position as usize);
        let refuse = |message| fault(original, position, FaultKind::Differs, message);
        let site = accessors::Site {
            world,
            caller: method,
            call: &original.insns[position],
            inlined: call,
        };
        if !site.links_alike(rewrite.min_sdk) {
            return refuse("the call may not be inlined");
        }
        if !site.depends_on_receiver() {
            return Ok(());
        }
        let (body, types) = (&expansion.body, &mut self.types);
        let access = expansion.prefix + position;
        let holder = body.insns[access].regs[1];
        let receiver = self.original.type_at(types, method, body, access, holder);
        // Each member of a merged type is one object, whose views are all the classes that it is known to be.
        let runs_accessor = |&member| types.views(member).any(|class| site.dispatches(class));
        if types.members(&receiver).iter().all(runs_accessor) {
            Ok(())
        } else {
            refuse("the receiver is not shown to run the inlined accessor")
        }
    }
}
