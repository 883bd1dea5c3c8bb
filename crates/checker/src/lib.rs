//! The independent checker of dexalloc.
//!
//! It is given the *original* body of a method and the encoded *new code*, and answers three questions:
//!
//! 1. Does the new code verify on each device on which the original does? A *device* is an API level from minSdk up,
//!    together with the classes that it has. See the module `verify`.
//! 2. Does it hold a shape that some device's compiler or interpreter gets wrong? See `devices`.
//! 3. Does it do the same as the original, and hold its objects as long? See `equivalence`.
//!
//! The module `files` then compares each written file with its input.
//!
//! With the compiler whose output it judges, it shares only the DEX codec and the facts of `dexalloc-linking`.
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod devices;
mod edges;
mod equivalence;
mod fault;
pub mod files;
mod lines;
mod shape;
mod verify;
pub mod whole_program;

pub use devices::{DeviceRules, device_rule_names};
pub use fault::{Fault, FaultKind};
pub use lines::{Line, LineReader, Lines};

use dexalloc_dex::{Body, CODE_HEADER_BYTES};
use dexalloc_linking::{Method, SureClasses};
use equivalence::{Code, Equivalence, Pair};
use fault::{Checked, invalid};
use hashbrown::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use verify::{Dialect, Prover, SoftFailures, Trust, Types, Verifier};

/// A method that verifies.
#[derive(Debug, Clone)]
pub struct Verified {
    /// Why its monitors are not provably balanced. ART accepts such a method, but only interprets it.
    pub lock_fault: Option<Fault>,
    pub token: Token,
}

/// Names one run of the verifier. While that is a checker's latest, the checker still has the types that it found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Token {
    checker: u64,
    run: u64,
}

impl Default for Token {
    /// A token that no run has.
    fn default() -> Self {
        static CHECKERS: AtomicU64 = AtomicU64::new(0);
        Token {
            checker: CHECKERS.fetch_add(1, Ordering::Relaxed),
            run: 0,
        }
    }
}

/// New code for a method.
#[derive(Clone, Copy)]
pub struct Rewrite<'a> {
    pub original: &'a Body,
    /// What verifying `original` gave. Without it, or if it is out of date, the checker verifies the original again.
    pub token: Option<Token>,
    /// The encoded new code item.
    pub code_item: &'a [u8],
    pub lines: Lines<'a>,
    /// For each original instruction the position of the new one that stands for it, or `NO_INDEX`; may be empty.
    /// It guides the search for a proof, so a wrong hint can only lead to a refusal.
    pub stands_for: &'a [u32],
    pub min_sdk: u32,
    pub device_rules: DeviceRules,
}

/// What a register holds at some point.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RegisterKind {
    /// Nothing, on at least one path.
    Undefined,
    /// Types that differ between paths.
    Conflict,
    /// The constant that is both narrow and a reference.
    Zero,
    Narrow,
    /// Also null and uninitialised objects.
    Reference,
    WideLow,
    WideHigh,
}

/// One worker's memory.
#[derive(Default)]
pub struct Checker {
    types: Types,
    original: Verifier,
    /// The latest run of `original`.
    latest: Token,
    original_failures: SoftFailures,
    new: Verifier,
    new_body: Body,
    new_failures: SoftFailures,
    new_lines: LineReader,
    prover: Prover,
    equivalence: Equivalence,
}

impl Checker {
    /// Checks the structure, indices, types and locks of a body whose registers may be out of its instructions' reach.
    pub fn verify(&mut self, method: &Method<'_>, body: &Body) -> Result<Verified, Fault> {
        self.latest.run += 1;
        self.types.clear();
        self.original
            .verify(&mut self.types, method, body, Dialect::CURRENT)?;
        Ok(Verified {
            lock_fault: self.original.lock_fault.as_deref().cloned(),
            token: self.latest,
        })
    }

    /// As [`Checker::verify`], for a body decoded from a code item, whose `outs_size` must be right too.
    pub fn verify_item(&mut self, method: &Method<'_>, body: &Body) -> Result<Verified, Fault> {
        let verified = self.verify(method, body)?;
        self.original.check_outs(body)?;
        Ok(verified)
    }

    /// What `register` holds before the instruction at `position` of `body`, whose verification gave `token`.
    pub fn register_kind(
        &mut self,
        token: Token,
        method: &Method<'_>,
        body: &Body,
        position: usize,
        register: u32,
    ) -> RegisterKind {
        if token != self.latest && self.verify(method, body).is_err() {
            return RegisterKind::Undefined;
        }
        let types = &mut self.types;
        self.original
            .type_at(types, method, body, position, register)
            .kind()
    }

    /// The objects on which the body that was verified last calls methods of classes: the position of a call, and all
    /// classes that one object there is known to be. The verifier itself refuses only what fails on every device.
    pub fn receivers(&self) -> Vec<(usize, Vec<dexalloc_linking::TypeId>)> {
        self.original.receivers(&self.types)
    }

    /// Shows that the new code verifies, keeps to the device rules, and does what the original does.
    pub fn check(&mut self, method: &Method<'_>, rewrite: &Rewrite<'_>) -> Result<(), Fault> {
        if rewrite.token != Some(self.latest) {
            self.verify(method, rewrite.original)?;
        }
        if let Err(error) = self.new_body.decode(rewrite.code_item) {
            return Err(Fault {
                position: 0,
                pc: error.pc,
                kind: FaultKind::Invalid,
                message: error.reason.to_owned(),
            });
        }
        Ok(self.check_decoded(method, rewrite)?)
    }

    /// Shows that an edit of `original` verifies on each device on which that does, with balanced locks if it had them.
    ///
    /// The edit may do other things than the original, and its registers may be out of reach. It may assign any class that
    /// every device has to another, unless the known classes refute that. `token` is that of the verification of
    /// `original`, if there has been one.
    pub fn check_edit(
        &mut self,
        method: &Method<'_>,
        (original, token): (&Body, Option<Token>),
        edited: &Body,
        min_sdk: u32,
    ) -> Result<(), Fault> {
        self.verify_in_place_of(
            method,
            (original, token),
            edited,
            min_sdk,
            Trust::SureClasses,
        )
    }

    /// Leaves `original` as the body last verified.
    pub(crate) fn verify_in_place_of(
        &mut self,
        method: &Method<'_>,
        (original, token): (&Body, Option<Token>),
        changed: &Body,
        min_sdk: u32,
        trust: Trust,
    ) -> Result<(), Fault> {
        if token != Some(self.latest) {
            self.verify(method, original)?;
        }
        self.new_body.clone_from(changed);
        Ok(self.verify_everywhere(method, original, min_sdk, trust)?)
    }

    fn check_decoded(&mut self, method: &Method<'_>, rewrite: &Rewrite<'_>) -> Checked {
        check_padding(&self.new_body, rewrite.code_item)?;
        self.verify_everywhere(method, rewrite.original, rewrite.min_sdk, Trust::Nothing)?;
        self.new.check_outs(&self.new_body)?;

        let sure = SureClasses::new(method, rewrite.min_sdk);
        let classes = method.symbols.classes;
        self.original_failures
            .read(&self.original.needs, &self.types, classes, sure);
        self.new_failures
            .read(&self.new.needs, &self.types, classes, sure);
        let original = Code {
            body: rewrite.original,
            outline: &self.original.outline,
            soft_failures: &self.original_failures,
        };
        let new = Code {
            body: &self.new_body,
            outline: &self.new.outline,
            soft_failures: &self.new_failures,
        };
        self.equivalence.prove(&Pair {
            method,
            sure,
            original,
            new,
            lines: self.new_lines.pair(rewrite.lines, &self.new_body)?,
            stands_for: rewrite.stands_for,
            types: &self.types,
            elements_may_be_finalisable: equivalence::may_load_finalisable_elements(
                method,
                &self.new_body,
            ),
            // The verifier leaves out the edges from `monitor-exit`, which are taken if the locks are unbalanced.
            cast_operands: if self.original.lock_fault.is_none() {
                &self.original.cast_operands
            } else {
                &[]
            },
        })?;
        devices::check(method, rewrite, original, new)
    }

    /// The new body must verify, with its locks, on each device on which the original does.
    ///
    /// Old verifiers are stricter than new ones, so it is enough to pass the oldest that the original passes. The few
    /// places in which Dalvik is the more lenient ask for a run with the rules of ART as well.
    fn verify_everywhere(
        &mut self,
        method: &Method<'_>,
        original_body: &Body,
        min_sdk: u32,
        trust: Trust,
    ) -> Checked {
        let (types, new_body) = (&mut self.types, &self.new_body);
        let (original, new) = (&self.original, &mut self.new);
        let mut dialect = Dialect(min_sdk);
        loop {
            let verdict = new.verify_with_locks(types, method, new_body, dialect);
            dialect = match (verdict, dialect.next()) {
                (Ok(()), Some(next)) if new.may_pass_only_dalvik => next,
                (Ok(()), _) => break,
                (Err(fault), None)
                    if fault.kind == FaultKind::Lock && original.lock_fault.is_some() =>
                {
                    break;
                }
                (Err(fault), None) => return Err(fault),
                (Err(fault), Some(next)) => {
                    let is_as_bad = |own: &Fault| match own.kind {
                        FaultKind::WorkLimit => false,
                        FaultKind::Lock => fault.kind == FaultKind::Lock,
                        _ => true,
                    };
                    match new.verify_with_locks(types, method, original_body, dialect) {
                        Err(own) if is_as_bad(&own) => next,
                        _ => return Err(fault),
                    }
                }
            };
        }
        self.prover.prove(
            (&original.needs, &new.needs),
            types,
            method,
            min_sdk,
            trust,
            new_body,
        )
    }
}

/// ART refuses a whole file in which the unit between code of odd length and its try items is not zero.
fn check_padding(body: &Body, code_item: &[u8]) -> Checked {
    let is_padded = !body.tries.is_empty() && body.units % 2 == 1;
    if is_padded && !code_item[CODE_HEADER_BYTES + 2 * body.units as usize..].starts_with(&[0, 0]) {
        return invalid(
            body,
            body.insns.len(),
            "the padding before the try items is not zero",
        );
    }
    Ok(())
}

/// Empties a map. Clearing takes time in proportion to the capacity, so one large method must not leave it large.
fn reset<K, V>(map: &mut HashMap<K, V>) {
    /// Clearing a map of this size costs less than allocating another.
    const KEPT_CAPACITY: usize = 512;
    if map.capacity() > KEPT_CAPACITY {
        *map = HashMap::new();
    }
    map.clear();
}
