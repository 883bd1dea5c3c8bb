//! The independent checker of dexalloc: a bytecode verifier, and a proof that new code does what the original did.
//!
//! It shares only the DEX codec with the compiler whose output it judges.
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod equivalence;
mod fault;
mod lines;
mod shape;
mod verify;
pub mod whole_program;

pub use fault::{Fault, FaultKind};
pub use lines::{Line, LineReader, Lines};

use dexalloc_dex::Body;
use dexalloc_linking::Method;
use equivalence::{Code, Equivalence, Pair};
use fault::{Checked, fault};
use hashbrown::HashMap;
use verify::{Dialect, Prover, Types, Verifier};

/// A method that verifies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verified {
    /// Why its monitors are not provably balanced. ART accepts such a method, but only interprets it.
    pub lock_fault: Option<Fault>,
}

/// New code for a method.
#[derive(Clone, Copy)]
pub struct Rewrite<'a> {
    pub original: &'a Body,
    /// The encoded new code item.
    pub code_item: &'a [u8],
    pub lines: Lines<'a>,
    /// For each original instruction the position of the new one that stands for it, or `NO_INDEX`; may be empty.
    /// It guides the search for a proof, so a wrong hint can only lead to a refusal.
    pub stands_for: &'a [u32],
    pub min_sdk: u32,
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
    /// The method and the length of the body that `original` has accepted.
    verified: Option<(u32, usize)>,
    new: Verifier,
    new_body: Body,
    new_lines: LineReader,
    prover: Prover,
    equivalence: Equivalence,
}

impl Checker {
    /// Checks the structure, indices, types and locks of a body whose registers may be out of its instructions' reach.
    pub fn verify(&mut self, method: &Method<'_>, body: &Body) -> Result<Verified, Fault> {
        self.verified = None;
        self.types.clear();
        self.original
            .verify(&mut self.types, method, body, Dialect::CURRENT)
            .map_err(|fault| *fault)?;
        self.verified = Some((method.index, body.insns.len()));
        Ok(Verified {
            lock_fault: self.original.lock_fault.as_deref().cloned(),
        })
    }

    /// As [`Checker::verify`], for a body decoded from a code item, whose `outs_size` must be right too.
    pub fn verify_item(&mut self, method: &Method<'_>, body: &Body) -> Result<Verified, Fault> {
        let verified = self.verify(method, body)?;
        self.original.check_outs(body).map_err(|fault| *fault)?;
        Ok(verified)
    }

    /// What `register` holds before the instruction at `position` of the body that was just verified.
    pub fn register_kind(
        &mut self,
        method: &Method<'_>,
        body: &Body,
        position: usize,
        register: u32,
    ) -> RegisterKind {
        if self.verified != Some((method.index, body.insns.len())) {
            return RegisterKind::Undefined;
        }
        self.original
            .register_kind(&mut self.types, method, body, position, register)
    }

    /// Shows that the new code verifies and does what the original does. The original must be the body last verified.
    pub fn check(&mut self, method: &Method<'_>, rewrite: &Rewrite<'_>) -> Result<(), Fault> {
        if self.verified != Some((method.index, rewrite.original.insns.len())) {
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
        check_padding(&self.new_body, rewrite.code_item)
            .and_then(|()| self.check_rules(method, rewrite))
            .and_then(|()| self.check_behaviour(method, rewrite))
            .map_err(|fault| *fault)
    }

    /// The new code must verify, with its locks, on each device on which the original does.
    fn check_rules(&mut self, method: &Method<'_>, rewrite: &Rewrite<'_>) -> Checked {
        let Checker {
            types,
            original,
            new,
            new_body,
            prover,
            ..
        } = self;
        let mut dialect = Dialect(rewrite.min_sdk);
        while let Err(fault) = new.verify_with_locks(types, method, new_body, dialect) {
            let is_lock = fault.kind == FaultKind::Lock;
            let Some(next) = dialect.next() else {
                if is_lock && original.lock_fault.is_some() {
                    break;
                }
                return Err(fault);
            };
            match new.verify_with_locks(types, method, rewrite.original, dialect) {
                Err(own)
                    if own.kind != FaultKind::WorkLimit
                        && (is_lock || own.kind != FaultKind::Lock) =>
                {
                    dialect = next
                }
                _ => return Err(fault),
            }
        }
        new.check_outs(new_body)?;
        let classes = method.symbols.classes;
        prover.prove(
            (&original.needs, &new.needs),
            types,
            classes,
            Dialect(rewrite.min_sdk),
            new_body,
        )
    }

    fn check_behaviour(&mut self, method: &Method<'_>, rewrite: &Rewrite<'_>) -> Checked {
        self.equivalence.prove(&Pair {
            method,
            original: Code {
                body: rewrite.original,
                outline: &self.original.outline,
            },
            new: Code {
                body: &self.new_body,
                outline: &self.new.outline,
            },
            lines: self.new_lines.pair(rewrite.lines, &self.new_body)?,
            stands_for: rewrite.stands_for,
            types: &self.types,
            // The verifier leaves out the edges from `monitor-exit`, which are taken if the locks are unbalanced.
            cast_operands: if self.original.lock_fault.is_none() {
                &self.original.cast_operands
            } else {
                &[]
            },
        })
    }
}

/// ART refuses a whole file in which the unit between code of odd length and its try items is not zero.
fn check_padding(body: &Body, code_item: &[u8]) -> Checked {
    const HEADER_BYTES: usize = 16;
    let is_padded = !body.tries.is_empty() && body.units % 2 == 1;
    if is_padded && !code_item[HEADER_BYTES + 2 * body.units as usize..].starts_with(&[0, 0]) {
        return fault(
            body,
            body.insns.len(),
            FaultKind::Invalid,
            "the padding before the try items is not zero",
        );
    }
    Ok(())
}

/// Empties a map. Clearing takes time in proportion to the capacity, so one large method must not leave it large.
fn reset<K, V>(map: &mut HashMap<K, V>) {
    if map.capacity() > 512 {
        *map = HashMap::new();
    }
    map.clear();
}
