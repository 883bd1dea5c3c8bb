//! Moves each fragment from where it was asked for to the nearest place at which code may stand.
//!
//! | Nothing can stand | Because | So the code goes |
//! |---|---|---|
//! | before `move-result` or `move-exception` | they must come first | after it |
//! | between `instance-of` and its branch | the verifier would not narrow the tested register | on both ways out |
//! | between a copy and an `instance-of` or `monitor-enter` | the verifier would not see the copy's twin | before the copy, unless it reads the copy |
//! | in a constructor before its super call, if it uses `this` | `this` is not yet an object | after that call |
//!
//! Once an instruction is replaced, the edges from its position are the ways out of the code that takes its place.

use crate::registers::named_in;
use crate::{Fragment, Place};
use dexalloc_dex::{Body, Insn, Opcode};
use dexalloc_flow::{Path, Shape, edges_from};
use dexalloc_linking::Method;
use std::collections::HashMap;

pub(crate) struct Places<'a> {
    body: &'a Body,
    shape: Shape,
    /// By position, the fragments that run one after the other in the place of the instruction.
    replacements: HashMap<usize, Vec<&'a Fragment>>,
    /// For each position before a constructor's super call, the registers that hold `this`. Empty in other methods.
    uninitialised_this: Vec<Option<Vec<u32>>>,
    super_calls: Vec<usize>,
}

impl<'a> Places<'a> {
    pub(crate) fn new(method: &Method<'_>, body: &'a Body, edits: &'a [(Place, Fragment)]) -> Self {
        let mut places = Places {
            body,
            shape: Shape::of(body),
            replacements: HashMap::new(),
            uninitialised_this: Vec::new(),
            super_calls: Vec::new(),
        };
        for (place, fragment) in edits {
            if let Place::Instead(position) = *place {
                (places.replacements.entry(position).or_default()).push(fragment);
            }
        }
        if method.name() == b"<init>" && !method.is_static() {
            places.follow_this(method);
        }
        places
    }

    /// Valid code has `this` in some register on every way to the super call, so the first way to a position serves.
    fn follow_this(&mut self, method: &Method<'_>) {
        let (body, symbols) = (self.body, method.symbols);
        self.uninitialised_this = vec![None; body.insns.len()];
        let mut pending = vec![(0, vec![body.locals()])];
        while let Some((position, mut holders)) = pending.pop() {
            if self.uninitialised_this[position].is_some() {
                continue;
            }
            self.uninitialised_this[position] = Some(holders.clone());
            let insn = &body.insns[position];
            if insn.op.without_range() == Opcode::INVOKE_DIRECT
                && body
                    .args_of(insn)
                    .first()
                    .is_some_and(|receiver| holders.contains(receiver))
                && symbols.name_of(&symbols.methods[insn.index() as usize]) == b"<init>"
            {
                self.super_calls.push(position);
                continue;
            }
            if insn.op.writes_first() {
                let copies_this = insn.op.is_move() && holders.contains(&insn.regs[1]);
                holders.retain(|&register| register != insn.regs[0]);
                holders.extend(copies_this.then_some(insn.regs[0]));
            }
            pending.extend(edges_from(body, position).map(|edge| (edge.to, holders.clone())));
        }
    }

    /// Gives `accept` each place at which the fragment is to run. None of them is [`Place::After`]. Exits and a whole
    /// body need none.
    pub(crate) fn settle(
        &self,
        wanted: Place,
        fragment: &Fragment,
        accept: &mut impl FnMut(Place),
    ) -> Result<(), String> {
        let length = self.body.insns.len();
        let fault = |position: usize, cause: &str| {
            Err(format!("the insertion at position {position}: {cause}"))
        };
        let start = wanted.position().unwrap_or(0);
        if let Some(&far) = [start]
            .iter()
            .chain(&fragment.originals)
            .find(|&&position| position >= length)
        {
            return fault(far, "the method has no such position");
        }
        if matches!(wanted, Place::Body | Place::Return | Place::Throw) {
            return Ok(());
        }
        let holders = self.uninitialised_this.get(start).and_then(Option::as_ref);
        let needs_this = || holders.is_some_and(|holders| passes_on(&fragment.body, holders));
        let op = self.body.insns[start].op;
        match wanted {
            Place::Instead(_) => accept(wanted),
            Place::After(_)
                if self.ways_out(start).is_empty() && (op.is_return() || op == Opcode::THROW) =>
            {
                return fault(start, "nothing runs after a return or a throw");
            }
            Place::Edge(_, to) if !self.ways_out(start).contains(&to) => {
                let cause = if self.replacements.contains_key(&start) {
                    "the instruction is replaced or removed, and its new code never leads"
                } else {
                    "no branch and no next instruction leads"
                };
                return fault(start, &format!("{cause} to position {to}"));
            }
            _ if needs_this() && !self.super_calls.is_empty() => {
                for &call in &self.super_calls {
                    self.after(call, accept);
                }
            }
            Place::Edge(_, to) => self.on_edge(start, to, accept),
            Place::After(_) => self.after(start, accept),
            Place::Before(_)
                if op.is_move_result()
                    || op == Opcode::MOVE_EXCEPTION
                    || self.is_narrowing_test(start) =>
            {
                self.after(start, accept);
            }
            Place::Before(_) if self.is_tied_to_copy(start, fragment) => {
                accept(Place::Before(start - 1))
            }
            _ => accept(wanted),
        }
        Ok(())
    }

    fn ways_out(&self, position: usize) -> Vec<usize> {
        let mut targets: Vec<usize> = match self.replacements.get(&position) {
            Some(fragments) => ways_out_of(fragments, position + 1),
            None => edges_from(self.body, position)
                .filter(|edge| edge.path != Path::Throw)
                .map(|edge| edge.to)
                .collect(),
        };
        // New code that leads out of the method is refused later.
        targets.retain(|&to| to < self.body.insns.len());
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    fn after(&self, position: usize, accept: &mut impl FnMut(Place)) {
        for to in self.ways_out(position) {
            self.on_edge(position, to, accept);
        }
    }

    fn on_edge(&self, from: usize, to: usize, accept: &mut impl FnMut(Place)) {
        if to == from + 1 && (self.body.insns[to].op.is_move_result() || self.is_narrowing_test(to))
        {
            self.after(to, accept);
        } else {
            accept(Place::Edge(from, to));
        }
    }

    fn follows(&self, position: usize, is_wanted: impl Fn(Opcode) -> bool) -> bool {
        position > 0
            && !self.shape.is_target[position]
            && is_wanted(self.body.insns[position - 1].op)
    }

    fn is_narrowing_test(&self, position: usize) -> bool {
        let insns = &self.body.insns;
        let first = match self.replacements.get(&position) {
            Some(fragments) => fragments.iter().find_map(|it| it.body.insns.first()),
            None => Some(&insns[position]),
        };
        let is_test = |insn: &Insn| matches!(insn.op, Opcode::IF_EQZ | Opcode::IF_NEZ);
        is_test(&insns[position])
            && first.is_some_and(is_test)
            && self.follows(position, |op| op == Opcode::INSTANCE_OF)
            && insns[position - 1].regs[0] == insns[position].regs[0]
    }

    fn is_tied_to_copy(&self, position: usize, fragment: &Fragment) -> bool {
        let insns = &self.body.insns;
        matches!(
            insns[position].op,
            Opcode::INSTANCE_OF | Opcode::MONITOR_ENTER
        ) && self.follows(position, Opcode::is_move)
            && named_in(&fragment.body)
                .all(|register| !insns[position - 1].regs[..2].contains(&register))
    }
}

/// The positions to which these fragments lead, other than by an exception. After the last of them comes `next`.
fn ways_out_of(fragments: &[&Fragment], next: usize) -> Vec<usize> {
    let mut targets = Vec::new();
    for Fragment {
        body, originals, ..
    } in fragments
    {
        let end = body.insns.len();
        let (mut is_reached, mut pending) = (vec![false; end + 1], vec![0]);
        while let Some(position) = pending.pop() {
            if std::mem::replace(&mut is_reached[position], true) || position == end {
                continue;
            }
            // The last instruction has no edge to the end.
            if body.insns[position].op.falls_through() {
                pending.push(position + 1);
            }
            for edge in edges_from(body, position) {
                if edge.to <= end {
                    pending.push(edge.to);
                } else if edge.path != Path::Throw {
                    targets.push(originals[edge.to - end - 1]);
                }
            }
        }
        if !is_reached[end] {
            return targets;
        }
    }
    targets.push(next);
    targets
}

/// Whether the code does more with one of these registers than to store to a field of it, which it may before the super call.
fn passes_on(code: &Body, registers: &[u32]) -> bool {
    code.insns.iter().any(|insn| {
        let is_store = insn.op.is_instance_access() && !insn.op.writes_first();
        let passed = if is_store {
            &insn.regs[..1]
        } else {
            code.registers_of(insn)
        };
        passed.iter().any(|register| registers.contains(register))
    })
}
