//! What removes work before allocation. Each pass takes and leaves a function in SSA form.
//!
//! [`Pass`] says what each pass does. This is what each must leave alone:
//!
//! | Pass | Leaves alone |
//! |---|---|
//! | `copies` | A copy that shields a value from narrowing. |
//! | `fold` | Division by zero, and floating-point arithmetic. |
//! | `values` | Swapped float operands, since the NaN that comes out may differ. |
//! | `loads` | Anything across a call, monitor, possible initialiser, aliasing store, or volatile or unresolved field. |
//! | `casts` | Casts of null, of merged arrays, from a declared interface, or to or from a class that a device may lack. |
//! | `builders` | A receiver that is not declared as a builder, for which the verifier might need another class. |
//! | `branches` | Loop headers. |
//! | `dead-code` | Loops, and whatever may throw but for `const-string`. |
//! | `literals`, `constants` | On Dalvik, one constant that is used as two types. |
//! | `tails` | Tails whose types, lines, handlers or locks differ. |
//!
//! Whatever is turned off, jumps are threaded and inverted, unreachable code goes, and each instruction and switch
//! table takes its shortest form, since the emitter builds them anew. A pass with a walk of its own is called through
//! `Subject::apply` in [`Passes::run`], and books what it removes in the [`Ledger`].
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod casts;
mod dead_code;
mod fold;
mod inline;
mod literals;
mod loads;
mod lock_copies;
mod merges;
mod phis;
mod returns;
mod simplify;
mod sources;
mod switches;
mod threading;
mod type_tests;
mod uses;

pub use casts::{cast_sites, is_redundant_cast};
pub use inline::{Callees, Inlinee, Inliner};

use dexalloc_dex::{Body, Opcode};
use dexalloc_ir::{Cfg, Device, Form, Function, Inst, Ledger, Pass};
use dexalloc_linking::Method;
use dexalloc_liveness::SparseLiveness;
use dexalloc_typeflow::{Site, TypeFlow};

/// A method on its way through the passes.
pub struct Subject<'a> {
    pub method: Method<'a>,
    /// What the function was lifted from.
    pub body: &'a Body,
    pub device: Device,
    pub function: &'a mut Function,
    pub cfg: &'a mut Cfg,
    pub ledger: &'a mut Ledger,
}

impl Subject<'_> {
    /// Books the removal of an instruction to a pass.
    fn credit(&mut self, pass: Pass, inst: &Inst) {
        let original = self.body.insns.get(inst.origin as usize);
        let units = original.map_or(0, |insn| insn.op.info().format.units());
        log::debug!(
            "{}: removes the {:?} at position {}",
            pass.name(),
            inst.op,
            inst.origin
        );
        self.ledger.credit(pass, units);
    }

    /// Runs one pass. A debug build then verifies the function, so that a broken rule is blamed on this pass.
    #[inline]
    fn apply<T>(&mut self, name: &str, pass: impl FnOnce(&mut Self) -> T) -> T {
        let result = pass(self);
        self.function.debug_verify(self.cfg, Form::Ssa, name);
        result
    }

    /// Brings the operands, the control flow facts and the phis up to date after values were replaced.
    fn settle(&mut self, edges_changed: bool) {
        if edges_changed {
            self.cfg.update(self.function);
        }
        phis::remove_trivial(self.function, self.cfg);
        self.function.resolve_operands();
    }
}

/// Which kinds of instruction a function holds, so that passes with nothing to do are not run.
#[derive(Default)]
struct Census {
    casts: bool,
    type_tests: bool,
    locks: bool,
    switches: bool,
    int_arithmetic: bool,
    returns: u32,
}

impl Census {
    fn of(function: &Function) -> Census {
        let mut census = Census::default();
        for inst in function.insts() {
            match inst.op {
                Opcode::CHECK_CAST => census.casts = true,
                Opcode::INSTANCE_OF => census.type_tests = true,
                Opcode::MONITOR_ENTER => census.locks = true,
                Opcode::PACKED_SWITCH => census.switches = true,
                Opcode::RETURN | Opcode::RETURN_WIDE | Opcode::RETURN_OBJECT => census.returns += 1,
                op => census.int_arithmetic |= (Opcode::ADD_INT..=Opcode::USHR_INT).contains(&op),
            }
        }
        census
    }
}

/// The memory of the passes.
#[derive(Default)]
pub struct Passes {
    simplifier: simplify::Simplifier,
    liveness: SparseLiveness,
    types: TypeFlow,
    sites: Vec<Site>,
    uses: uses::UseCounts,
    merges: merges::Merges,
}

impl Passes {
    /// Runs all that the ledger allows, and leaves each value with its kind. The result is false if a decided
    /// branch may have shown code to a verifier that did not see it, so that the function must not be used.
    pub fn run(&mut self, subject: &mut Subject<'_>) -> bool {
        let census = Census::of(subject.function);
        if subject.function.has_phis() {
            subject.settle(false);
        }
        if census.type_tests {
            subject.apply("type tests", type_tests::remove_needless_pins);
        }
        self.merges.note(subject);
        subject.apply("simplify", |subject| self.simplifier.run(subject));
        let has_lost_a_way = self.merges.have_lost_a_way(subject);
        let may_show_code = has_lost_a_way && self.merges.has_unsure_class;
        let is_usable = !subject.ledger.allows(Pass::Branches) || !may_show_code;
        if census.locks {
            subject.apply("lock copies", lock_copies::remove_needless);
        }
        if census.casts && subject.ledger.allows(Pass::Casts) && !has_lost_a_way {
            subject.apply("casts", |subject| {
                casts::remove_redundant(subject, &mut self.types, &mut self.sites)
            });
        }
        subject.apply("dead code", |subject| {
            dead_code::remove(subject, &mut self.liveness)
        });
        if subject.ledger.allows(Pass::Branches)
            && subject.apply("threading", |subject| {
                threading::thread_constants(subject, &mut self.uses)
            })
        {
            subject.apply("dead code", |subject| {
                dead_code::remove(subject, &mut self.liveness)
            });
        }
        if census.switches && subject.ledger.allows(Pass::Switches) {
            subject.apply("switches", switches::shorten);
        }
        if census.returns > 1 && subject.ledger.allows(Pass::Tails) {
            subject.apply("returns", returns::unite);
        }
        subject.apply("kinds", |subject| {
            phis::infer_kinds(subject.function, subject.cfg)
        });
        if census.casts && subject.ledger.allows(Pass::Casts) {
            subject.apply("casts in place", |subject| {
                casts::mark_in_place(subject, &mut self.sites)
            });
        }
        if census.int_arithmetic && subject.device.may_be_dalvik() {
            subject.apply("right shifts", literals::keep_in_right_shifts);
        }
        if census.int_arithmetic && subject.ledger.allows(Pass::Literals) {
            subject.apply("literals", |subject| {
                literals::choose(subject, &mut self.uses)
            });
        }
        is_usable
    }
}
