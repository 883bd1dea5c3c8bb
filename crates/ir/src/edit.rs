//! The changes that can be made to a function.
//!
//! A single change takes nothing out of a pool, so indices stay valid: a removed instruction becomes a `nop`, a removed
//! phi loses its result, and a list that grows is written again at the end. Only `clear_phis` and `rebuild_insts`, which
//! act on the whole function, make old indices void. After a change of edges, call [`Cfg::update`](crate::Cfg::update).

use crate::function::{Block, ValueData};
use crate::{BlockId, CopyCause, Def, Edge, Function, Inst, Kind, Phi, PhiId, PhiInput, Value};
use dexalloc_dex::{Opcode, Span};
use std::ops::Range;

impl Function {
    #[inline]
    pub fn add_value(&mut self, def: Def, kind: Kind) -> Value {
        self.values.push(ValueData { def, kind })
    }

    /// The one value for a constant. The caller gives the bits of a narrow one sign-extended.
    pub fn constant(&mut self, bits: i64, wide: bool) -> Value {
        *self.constants.entry((bits, wide)).or_insert_with(|| {
            let narrow = if bits == 0 { Kind::Zero } else { Kind::Narrow };
            self.values.push(ValueData {
                def: Def::Constant(bits),
                kind: if wide { Kind::Wide } else { narrow },
            })
        })
    }

    /// Lets `by` stand for `value`. [`Function::resolve_operands`] finishes the job.
    #[inline]
    pub fn replace(&mut self, value: Value, by: Value) {
        if value != Value::NONE {
            self.values[value].def = Def::Replaced(by);
        }
    }

    /// Makes every operand and phi input name the value that stands for it.
    pub fn resolve_operands(&mut self) {
        let inputs = self.phi_inputs.iter_mut().map(|input| &mut input.value);
        for operand in self.operands.iter_mut().chain(inputs) {
            let first = *operand;
            while let Def::Replaced(other) = self.values[*operand].def {
                *operand = other;
                self.values[first].def = Def::Replaced(other);
            }
        }
    }

    /// A copy instruction, not yet in any block.
    #[inline]
    pub fn new_copy(
        &mut self,
        result: Value,
        source: Value,
        cause: CopyCause,
        origin: u32,
    ) -> Inst {
        let args = self.add_operands([source]);
        Inst {
            cause,
            ..Inst::new(Opcode::MOVE, result, args, 0, origin)
        }
    }

    /// Adds an empty block to the layout, behind `after`.
    pub fn add_block(&mut self, after: BlockId, origin: u32) -> BlockId {
        let id = BlockId(self.blocks.len() as u32);
        let next = after.get().map_or(BlockId::NONE, |after| {
            std::mem::replace(&mut self.blocks[after].next, id)
        });
        self.blocks.push(Block {
            next,
            origin,
            ..Block::default()
        });
        id
    }

    pub fn set_successors(
        &mut self,
        block: BlockId,
        successors: impl IntoIterator<Item = BlockId>,
    ) {
        self.blocks[block].successors = Span::append(
            &mut self.edges,
            successors.into_iter().map(|to| Edge { to, label: 0 }),
        );
    }

    /// Replaces the branch that ends `block` by a jump to its successor number `successor`.
    pub fn decide_branch(&mut self, block: BlockId, successor: usize) {
        let block = &mut self.blocks[block];
        block.successors.start += successor as u32;
        block.successors.len = 1;
        self.insts[block.insts.range().end - 1].remove();
    }

    /// Removes the instruction at `index` of `block` with its handlers, and tells whether it had any.
    #[inline]
    pub fn remove_inst(&mut self, block: BlockId, index: usize) -> bool {
        self.insts[index].remove();
        let block = &mut self.blocks[block];
        index + 1 == block.insts.range().end && std::mem::take(&mut block.handlers.len) > 0
    }

    /// Gives the phis of `target` an input from `from`, equal to the one that they take from `like`.
    pub fn add_phi_inputs(&mut self, target: BlockId, like: BlockId, from: BlockId) {
        for phi in &mut self.phis.raw[self.blocks[target].phis.range()] {
            let inputs = &self.phi_inputs[phi.inputs.range()];
            if let Some(&model) = inputs.iter().find(|input| input.from == like)
                && inputs.iter().all(|input| input.from != from)
            {
                let start = self.phi_inputs.len();
                self.phi_inputs.extend_from_within(phi.inputs.range());
                self.phi_inputs.push(PhiInput { from, ..model });
                phi.inputs = Span::of(start..self.phi_inputs.len());
            }
        }
    }

    /// Turns an instruction into its literal form, if it has one.
    pub fn use_literal(&mut self, index: usize) {
        if let Some((operand, op, literal)) = self.literal_operand(&self.insts[index]) {
            let inst = &mut self.insts[index];
            (inst.op, inst.imm) = (op, literal);
            // The other of the two operands is the one that stays.
            inst.args.start += 1 - operand as u32;
            inst.args.len = 1;
        }
    }

    #[inline]
    pub fn inst_mut(&mut self, index: usize) -> &mut Inst {
        &mut self.insts[index]
    }

    #[inline]
    pub fn set_kind(&mut self, value: Value, kind: Kind) {
        self.values[value].kind = kind;
    }

    /// Takes a value out of SSA form, so that several instructions may write it.
    #[inline]
    pub fn make_variable(&mut self, value: Value) {
        self.values[value].def = Def::Variable;
    }

    /// Changes the operand in a slot of [`Inst::args`].
    #[inline]
    pub fn set_operand(&mut self, slot: usize, value: Value) {
        self.operands[slot] = value;
    }

    /// Makes the [`Inst::args`] of a new instruction.
    #[inline]
    pub fn add_operands(&mut self, values: impl IntoIterator<Item = Value>) -> Span {
        Span::append(&mut self.operands, values)
    }

    /// Makes every instruction read `by` in the place of `value`. Phis keep their inputs.
    pub fn replace_operands(&mut self, value: Value, by: Value) {
        for operand in &mut self.operands {
            if *operand == value {
                *operand = by;
            }
        }
    }

    /// Gives a new block its one instruction, which has no result.
    pub fn set_only_inst(&mut self, block: BlockId, inst: Inst) {
        debug_assert!(self.insts_of(block).is_empty() && inst.result == Value::NONE);
        self.blocks[block].insts = Span::append(&mut self.insts, [inst]);
    }

    /// Gives a new block its one phi, and returns the result.
    pub fn set_only_phi(
        &mut self,
        block: BlockId,
        inputs: impl IntoIterator<Item = PhiInput>,
    ) -> Value {
        debug_assert_eq!(self.blocks[block].phis.len, 0);
        let result = self.add_value(Def::Phi(self.phis.next_idx()), Kind::Unknown);
        let inputs = Span::append(&mut self.phi_inputs, inputs);
        self.blocks[block].phis = Span::append(&mut self.phis.raw, [Phi { result, inputs }]);
        result
    }

    /// Gives a phi of `block` a new result, in the instructions of that block too. The old value becomes a variable
    /// that nothing writes.
    pub fn rename_phi(&mut self, block: BlockId, old: Value) {
        let Def::Phi(id) = self.def(old) else { return };
        let new = self.add_value(Def::Phi(id), self.kind(old));
        self.phis[id].result = new;
        self.values[old].def = Def::Variable;
        for slot in self
            .inst_range(block)
            .flat_map(|index| self.insts[index].args.range())
        {
            if self.operands[slot] == old {
                self.operands[slot] = new;
            }
        }
    }

    #[inline]
    pub fn remove_phi(&mut self, id: PhiId) {
        self.phis[id].result = Value::NONE;
    }

    /// Removes every phi whose result `is_kept` refuses.
    pub fn retain_phis(&mut self, is_kept: impl Fn(Value) -> bool) {
        for phi in &mut self.phis {
            if phi.result != Value::NONE && !is_kept(phi.result) {
                phi.result = Value::NONE;
            }
        }
    }

    /// Removes every phi, once copies define their results.
    pub fn clear_phis(&mut self) {
        self.phis.clear();
        self.phi_inputs.clear();
        for block in &mut self.blocks {
            block.phis = Span::default();
        }
    }

    /// Makes the edges from `block` to `old` lead to `new` instead.
    pub fn redirect(&mut self, block: BlockId, old: BlockId, new: BlockId) {
        for edge in &mut self.edges[self.blocks[block].successors.range()] {
            if edge.to == old {
                edge.to = new;
            }
        }
    }

    /// Writes the instructions anew, in the order of the layout, and points each result to its new place.
    ///
    /// `fill` is given a block, its range in the old instructions, and those; it appends the block's new ones to its last
    /// argument. `spare` lends the memory for them, and gets that of the old ones.
    #[inline]
    pub fn rebuild_insts(
        &mut self,
        spare: &mut Vec<Inst>,
        mut fill: impl FnMut(BlockId, Range<usize>, &[Inst], &mut Vec<Inst>),
    ) {
        spare.clear();
        let mut next = Some(BlockId::ENTRY);
        while let Some(id) = next {
            let block = &mut self.blocks[id];
            let start = spare.len();
            fill(id, block.insts.range(), &self.insts, spare);
            block.insts = Span::of(start..spare.len());
            next = block.next.get();
        }
        std::mem::swap(&mut self.insts, spare);
        for (index, inst) in self.insts.iter().enumerate() {
            if let Some(value) = self.values.get_mut(inst.result)
                && value.def != Def::Variable
            {
                value.def = Def::Inst(index as u32);
            }
        }
    }
}
