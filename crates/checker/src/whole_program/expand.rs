//! Writes the changes that cross calls into a copy of the original, in the plainest way.
//!
//! The copy has its own registers moved up. Those below serve one inlined body, or one call's zeros, at a time.

use super::Changes;
use super::graph::arguments;
use super::linker::{Call, Linker, Permit};
use crate::Line;
use crate::fault::{Checked, FaultKind, fault};
use dexalloc_dex::{Body, Case, Catch, IndexKind, Insn, NO_INDEX, Opcode, Span, Try};
use dexalloc_linking::{Method, ResolvedMethod, Symbols, TypeId};

/// A call whose receiver is yet to be judged.
pub(super) struct InlinedCall {
    /// Of the first instruction that stands for it.
    pub(super) position: usize,
    pub(super) call: Call,
    pub(super) target: ResolvedMethod,
    pub(super) receiver: Option<u32>,
    pub(super) needs_object: bool,
}

#[derive(Default)]
pub(super) struct Expansion {
    pub(super) body: Body,
    pub(super) calls: Vec<InlinedCall>,
    pub(super) widened: Vec<u32>,
    /// For each instruction, the original one that it comes from, and whether it takes over that one's hint.
    origins: Vec<(u32, bool)>,
    /// For each original instruction and the end, the first new one.
    positions: Vec<u32>,
    /// The moves that stand for a `move-result`, with the type that the callee declares.
    results: Vec<(usize, TypeId)>,
    spare_registers: u32,
}

impl Expansion {
    pub(super) fn build(
        &mut self,
        linker: &Linker<'_>,
        method: &Method<'_>,
        original: &Body,
        changes: &Changes,
    ) -> Checked {
        let (mut inlined, mut zeroed) = (changes.inlined.clone(), changes.zeroed.clone());
        inlined.sort_unstable_by_key(|&(position, _)| position);
        zeroed.sort_unstable();
        let (mut permits, tests_types) = (
            Vec::with_capacity(inlined.len()),
            Call::tests_types(original),
        );
        for (position, target) in inlined
            .into_iter()
            .map(|(position, target)| (position as usize, target))
        {
            let call = call_at(original, position, tests_types)
                .filter(|_| has_all_arguments(method.symbols, original, position));
            let Some((call, permit)) =
                call.and_then(|call| Some((call, linker.permit(method, call, target)?)))
            else {
                return fault(
                    original,
                    position,
                    FaultKind::Differs,
                    "the call may not be inlined",
                );
            };
            permits.push((position, call, target, permit));
        }
        for &(position, operand) in &zeroed {
            if !is_unused(
                linker,
                method,
                original,
                position as usize,
                operand as usize,
            ) {
                return fault(
                    original,
                    position as usize,
                    FaultKind::Differs,
                    "the operand is not shown to be unused",
                );
            }
        }
        let for_zeros = zeroed.iter().map(|&(_, operand)| 2 * operand + 2);
        self.start(
            original,
            permits
                .iter()
                .map(|(.., permit)| permit.body.registers)
                .chain(for_zeros)
                .max()
                .unwrap_or(0),
        );

        let (mut permits, mut zeroed) = (
            permits.into_iter().peekable(),
            zeroed.into_iter().peekable(),
        );
        let mut returned = None;
        for (position, old) in original.insns.iter().enumerate() {
            self.positions.push(self.body.insns.len() as u32);
            let mut insn = *old;
            insn.regs[..old.op.info().operands.len()]
                .iter_mut()
                .for_each(|register| *register += self.spare_registers);
            if let Some((source, ty)) = returned.take() {
                self.results.push((self.body.insns.len(), ty));
                self.push(
                    Insn::new(move_of(ty), [insn.regs[0], source, 0], 0),
                    position,
                    false,
                );
            } else if let Some((_, call, target, permit)) =
                permits.next_if(|&(at, ..)| at == position)
            {
                let receiver = self.body.args_of(&insn).first().copied();
                let needs_object = permit.needs_object;
                self.calls.push(InlinedCall {
                    position: self.body.insns.len(),
                    call,
                    target,
                    receiver,
                    needs_object,
                });
                let source = self.splice(method.symbols, &insn, permit, position);
                let ty = method
                    .symbols
                    .proto_of_call(&insn)
                    .map(|proto| proto.return_type);
                returned = ty.filter(|_| call.reads_result).map(|ty| (source, ty));
            } else {
                while let Some((_, operand)) = zeroed.next_if(|&(at, _)| at as usize == position) {
                    self.pass_zero(method.symbols, &mut insn, operand, position);
                }
                self.push(insn, position, true);
            }
        }
        if permits.peek().is_some() || zeroed.peek().is_some() {
            return fault(
                original,
                0,
                FaultKind::Differs,
                "two changes name the same instruction",
            );
        }
        self.finish(original);
        Ok(())
    }

    fn start(&mut self, original: &Body, spare_registers: u32) {
        self.body.clear();
        self.calls.clear();
        self.widened.clear();
        self.origins.clear();
        self.positions.clear();
        self.results.clear();
        self.spare_registers = spare_registers;
        let body = &mut self.body;
        (body.registers, body.ins) = (original.registers + spare_registers, original.ins);
        (body.outs, body.units) = (original.outs, original.units);
        body.args.extend(
            original
                .args
                .iter()
                .map(|register| register + spare_registers),
        );
        body.array_data.extend_from_slice(&original.array_data);
    }

    fn push(&mut self, insn: Insn, origin: usize, takes_hint: bool) {
        self.body.insns.push(insn);
        self.origins.push((origin as u32, takes_hint));
    }

    /// Returns the register that holds the result.
    fn splice(
        &mut self,
        symbols: &Symbols<'_>,
        call: &Insn,
        permit: Permit<'_>,
        origin: usize,
    ) -> u32 {
        let callee = permit.body;
        // No try range may become empty.
        self.push(Insn::new(Opcode::NOP, [0; 3], 0), origin, false);
        for (ty, word) in arguments(symbols, call) {
            let registers = [
                callee.registers - callee.ins + word as u32,
                self.body.args_of(call)[word],
                0,
            ];
            self.push(Insn::new(move_of(ty), registers, 0), origin, false);
        }
        self.widened.extend(permit.widened);
        for insn in &callee.insns {
            if insn.op.is_return() {
                return insn.regs[0];
            }
            let index = permit
                .index
                .filter(|_| insn.op.info().index != IndexKind::None);
            self.push(
                Insn::new(insn.op, insn.regs, index.map_or(insn.imm, i64::from)),
                origin,
                true,
            );
        }
        0
    }

    fn pass_zero(&mut self, symbols: &Symbols<'_>, insn: &mut Insn, operand: u32, origin: usize) {
        let register = 2 * operand;
        let mut is_wide = insn.op == Opcode::RETURN_WIDE;
        if insn.op.is_return() {
            insn.regs[0] = register;
        } else if let Some((ty, word)) = arguments(symbols, insn).nth(operand as usize) {
            is_wide = ty.is_wide();
            let mut words = self.body.args_of(insn).to_vec();
            words[word..=word + usize::from(is_wide)]
                .iter_mut()
                .zip(register..)
                .for_each(|(word, to)| *word = to);
            insn.list = Span::append(&mut self.body.args, words);
        }
        let op = if is_wide {
            Opcode::CONST_WIDE_16
        } else {
            Opcode::CONST_16
        };
        self.push(Insn::new(op, [register, 0, 0], 0), origin, false);
    }

    fn finish(&mut self, original: &Body) {
        self.positions.push(self.body.insns.len() as u32);
        let (body, moved) = (&mut self.body, |position: u32| {
            self.positions[position as usize]
        });
        for (insn, &(origin, _)) in body.insns.iter_mut().zip(&self.origins) {
            insn.pc = original.insns[origin as usize].pc;
            if insn.op.is_goto() || insn.op.is_if() {
                insn.imm = moved(insn.imm as u32).into();
            }
        }
        body.cases.extend(original.cases.iter().map(|&case| Case {
            target: moved(case.target),
            ..case
        }));
        body.catches
            .extend(original.catches.iter().map(|&catch| Catch {
                target: moved(catch.target),
                ..catch
            }));
        body.tries.extend(original.tries.iter().map(|&range| Try {
            start: moved(range.start),
            end: moved(range.end),
            ..range
        }));
    }

    /// The type that the callee declares, if the instruction stands for a `move-result`.
    pub(super) fn result_type(&self, position: usize) -> Option<TypeId> {
        self.results
            .binary_search_by_key(&position, |&(at, _)| at)
            .ok()
            .map(|found| self.results[found].1)
    }

    /// An inlined instruction has the line of its call.
    pub(super) fn carry_lines<'a>(
        &self,
        original: &[Line],
        lines: &'a mut Vec<Line>,
    ) -> &'a [Line] {
        lines.clear();
        lines.extend(
            self.origins
                .iter()
                .map_while(|&(origin, _)| original.get(origin as usize)),
        );
        lines
    }

    pub(super) fn carry_hints(&self, original: &[u32], hints: &mut Vec<u32>) {
        hints.clear();
        let carry = |&(origin, takes_hint): &(u32, bool)| {
            original
                .get(origin as usize)
                .map(|&hint| if takes_hint { hint } else { NO_INDEX })
        };
        hints.extend(self.origins.iter().map_while(carry));
    }
}

fn call_at(body: &Body, position: usize, caller_tests_types: bool) -> Option<Call> {
    let insn = body
        .insns
        .get(position)
        .filter(|insn| insn.op.is_invoke())?;
    let reads_result = body
        .insns
        .get(position + 1)
        .is_some_and(|next| next.op.is_move_result());
    Some(Call {
        op: insn.op,
        index: insn.index(),
        reads_result,
        caller_tests_types,
    })
}

/// A call that cannot be reached need not be well formed.
fn has_all_arguments(symbols: &Symbols<'_>, body: &Body, position: usize) -> bool {
    let call = &body.insns[position];
    arguments(symbols, call)
        .all(|(ty, word)| word + usize::from(ty.is_wide()) < call.list.len as usize)
}

fn is_unused(
    linker: &Linker<'_>,
    method: &Method<'_>,
    body: &Body,
    position: usize,
    operand: usize,
) -> bool {
    match body
        .insns
        .get(position)
        .map(|insn| (insn.op.without_range(), insn.index()))
    {
        Some((Opcode::RETURN | Opcode::RETURN_WIDE | Opcode::RETURN_OBJECT, _)) => {
            operand == 0 && linker.unused(method, method.index).result
        }
        Some((Opcode::INVOKE_DIRECT | Opcode::INVOKE_STATIC, index)) => {
            linker.unused(method, index).has_argument(operand)
                && has_all_arguments(method.symbols, body, position)
        }
        _ => false,
    }
}

fn move_of(ty: TypeId) -> Opcode {
    match ty {
        _ if ty.is_reference() => Opcode::MOVE_OBJECT_16,
        _ if ty.is_wide() => Opcode::MOVE_WIDE_16,
        _ => Opcode::MOVE_16,
    }
}
