//! Sparse liveness across the private calls of one class.
//!
//! An argument is live only if the callee's parameter is, and a returned value only if some caller's result is. All
//! start dead, so that chains and recursion reach the least fixed point.

use crate::SparseLiveness;
use dexalloc_dex::{Insn, Opcode};
use dexalloc_ir::{Cfg, Def, Function, Inst, Value};
use dexalloc_linking::{Symbols, Unused};
use std::collections::VecDeque;

/// How many times over the code of a class may be analysed, before all is taken for live.
const MAX_PASSES: usize = 32;

/// A method of the class, in SSA form.
#[derive(Debug, Default)]
pub struct Routine {
    /// Its method index.
    pub index: u32,
    pub function: Function,
    pub cfg: Cfg,
    /// At first all that could be unused, and in the end all that is.
    pub unused: Unused,
}

/// An operand that makes no difference, and for which a zero stands.
#[derive(Debug, Clone, Copy)]
pub struct Hidden {
    /// Into [`Function::insts`].
    pub inst: usize,
    /// Its place among the operands.
    pub number: u32,
    value: Value,
}

/// The analysis's memory.
#[derive(Debug, Default)]
pub struct CallLiveness {
    liveness: SparseLiveness,
    hidden: Vec<Hidden>,
    /// Callee and caller, sorted.
    calls: Vec<(usize, usize)>,
    pending: VecDeque<usize>,
    is_pending: Vec<bool>,
}

fn is_private_call(inst: &Inst) -> bool {
    matches!(inst.op, Opcode::INVOKE_DIRECT | Opcode::INVOKE_STATIC)
}

impl CallLiveness {
    /// `routines` is sorted by index, and holds each method that has, or reads the result of one that has, anything unused.
    pub fn solve(&mut self, symbols: &Symbols<'_>, routines: &mut [Routine]) {
        let indices: Vec<u32> = routines.iter().map(|routine| routine.index).collect();
        let callee = |inst: &Inst| {
            is_private_call(inst).then(|| indices.binary_search(&inst.index()).ok())?
        };
        self.calls.clear();
        for (caller, routine) in routines.iter().enumerate() {
            self.calls.extend(
                routine
                    .function
                    .insts()
                    .iter()
                    .filter_map(callee)
                    .map(|callee| (callee, caller)),
            );
        }
        self.calls.sort_unstable();
        self.calls.dedup();
        self.pending = (0..routines.len()).collect();
        self.is_pending = vec![true; routines.len()];
        let mut unused: Vec<Unused> = routines.iter().map(|routine| routine.unused).collect();
        let mut steps_left = MAX_PASSES
            * routines
                .iter()
                .map(|routine| routine.function.insts().len())
                .sum::<usize>();
        while let Some(current) = self.pending.pop_front() {
            self.is_pending[current] = false;
            let Routine { function, cfg, .. } = &mut routines[current];
            let Some(rest) = steps_left.checked_sub(function.insts().len()) else {
                unused.fill(Unused::NOTHING);
                break;
            };
            steps_left = rest;
            let of_call =
                |inst: &Inst| callee(inst).map_or(Unused::NOTHING, |callee| unused[callee]);
            self.analyse(symbols, function, cfg, unused[current].result, of_call);
            self.hidden
                .drain(..)
                .for_each(|hidden| hidden.restore(function));

            let parameters = function.parameters().iter().enumerate();
            let live: u64 = parameters
                .filter(|&(_, &value)| self.liveness.is_live(value))
                .map(|(at, _)| Unused::bit(at))
                .sum();
            if unused[current].arguments & live != 0 {
                unused[current].arguments &= !live;
                let first = self.calls.partition_point(|&(callee, _)| callee < current);
                for at in first..self.calls.partition_point(|&(callee, _)| callee <= current) {
                    self.enqueue(self.calls[at].1);
                }
            }
            for inst in cfg
                .order()
                .iter()
                .flat_map(|&block| function.insts_of(block))
            {
                if let Some(callee) = callee(inst)
                    && inst
                        .result
                        .get()
                        .is_some_and(|result| self.liveness.is_live(result))
                    && std::mem::take(&mut unused[callee].result)
                {
                    self.enqueue(callee);
                }
            }
        }
        routines
            .iter_mut()
            .zip(unused)
            .for_each(|(routine, unused)| routine.unused = unused);
    }

    /// Puts a zero in the place of each unused operand that nothing else needs, which leaves its computation dead.
    pub fn drop_operands(
        &mut self,
        symbols: &Symbols<'_>,
        function: &mut Function,
        cfg: &Cfg,
        is_result_unused: bool,
        of_call: impl Fn(&Inst) -> Unused,
    ) -> &[Hidden] {
        self.analyse(symbols, function, cfg, is_result_unused, of_call);
        let liveness = &self.liveness;
        self.hidden.retain(|hidden| {
            let is_there_anyway = liveness.is_live(hidden.value)
                || match function.def(hidden.value) {
                    Def::Inst(index) => liveness.is_needed(index as usize),
                    Def::Constant(bits) => bits == 0,
                    Def::Phi(_) => false,
                    _ => true,
                };
            if is_there_anyway {
                hidden.restore(function);
            }
            !is_there_anyway
        });
        &self.hidden
    }

    fn enqueue(&mut self, routine: usize) {
        if !std::mem::replace(&mut self.is_pending[routine], true) {
            self.pending.push_back(routine);
        }
    }

    /// Hides the unused operands, and finds what is live without them.
    fn analyse(
        &mut self,
        symbols: &Symbols<'_>,
        function: &mut Function,
        cfg: &Cfg,
        is_result_unused: bool,
        of_call: impl Fn(&Inst) -> Unused,
    ) {
        self.hidden.clear();
        for &block in cfg.order() {
            for index in function.inst_range(block) {
                let inst = *function.inst(index);
                if is_result_unused && inst.op.is_return() && inst.args.len > 0 {
                    self.hide(function, index, 0, inst.op == Opcode::RETURN_WIDE);
                } else if is_private_call(&inst) {
                    let unused = of_call(&inst);
                    let proto = symbols.proto_of_call(&Insn::new(inst.op, [0; 3], inst.imm));
                    let types = proto
                        .filter(|_| unused.arguments != 0)
                        .map_or(&[][..], |proto| symbols.parameters_of(proto));
                    let numbered = types
                        .iter()
                        .zip(u32::from(inst.op == Opcode::INVOKE_DIRECT)..);
                    for (ty, number) in
                        numbered.filter(|&(_, number)| unused.has_argument(number as usize))
                    {
                        self.hide(function, index, number, ty.is_wide());
                    }
                }
            }
        }
        let function = &*function;
        self.liveness.compute(function, cfg, |inst| {
            SparseLiveness::has_effect(function, inst)
        });
    }

    fn hide(&mut self, function: &mut Function, inst: usize, number: u32, is_wide: bool) {
        let zero = function.constant(0, is_wide);
        let slot = function.inst(inst).args.start + number;
        let value = function.operand(slot as usize);
        function.set_operand(slot as usize, zero);
        self.hidden.push(Hidden {
            inst,
            number,
            value,
        });
    }
}

impl Hidden {
    fn restore(&self, function: &mut Function) {
        let slot = function.inst(self.inst).args.start + self.number;
        function.set_operand(slot as usize, self.value);
    }
}
