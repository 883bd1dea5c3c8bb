//! A method as blocks of instructions on values.
//!
//! A *value* is a name for what one definition gives: a parameter, a constant, a phi or an instruction. A *variable* is a
//! name that may be written many times, as each register is before SSA renaming. The *layout* is the order in which the
//! blocks will stand in the code. Instructions, operands, phis and edges each lie in one flat *pool* of the function, and a
//! block or an instruction holds a [`Span`] of the pool. This file reads a function, and `edit` changes it.
//!
//! The layout starts as the order of the input and stays so, because the verdict of Android 5's verifier can depend on
//! it.

use crate::inst::literal_form;
use crate::{
    BlockId, BlockMap, Cfg, CopyCause, Inst, Narrowing, PhiId, Value, ValueMap, reset_map,
};
use dexalloc_dex::{Opcode, OperandType, Span};
use dexalloc_linking::TypeId;
use hashbrown::HashMap;
use index_vec::IndexVec;
use std::ops::Range;

/// Which move instruction copies a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Kind {
    /// Not yet known, or never written.
    #[default]
    Unknown,
    /// Both an int and a reference.
    Zero,
    /// An int or a float.
    Narrow,
    Ref,
    Wide,
}

impl Kind {
    pub fn of(ty: TypeId) -> Kind {
        match ty {
            _ if ty.is_reference() => Kind::Ref,
            _ if ty.is_wide() => Kind::Wide,
            _ => Kind::Narrow,
        }
    }

    pub(crate) fn of_operand(operand: OperandType) -> Kind {
        match operand {
            OperandType::Ref => Kind::Ref,
            _ if operand.is_wide() => Kind::Wide,
            _ => Kind::Narrow,
        }
    }

    /// The number of registers.
    #[inline]
    pub fn width(self) -> u32 {
        1 + u32::from(self == Kind::Wide)
    }
}

/// Where a value comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Def {
    /// A register before renaming, and its undefined initial state after it.
    Variable,
    /// A constant has no place in the code until registers are allocated.
    Constant(i64),
    Parameter(TypeId),
    Phi(PhiId),
    /// Into [`Function::insts`].
    Inst(u32),
    /// Its instruction is yet to be inserted.
    Unplaced,
    /// A pass has found that another value can stand for this one.
    Replaced(Value),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct ValueData {
    pub(crate) def: Def,
    pub(crate) kind: Kind,
}

/// What an instruction does to a name. One without a result writes [`Value::NONE`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// The block of an instruction, and its index in [`Function::insts`].
pub(crate) type InstPlace = (BlockId, u32);

#[derive(Debug, Clone, Copy, Default)]
pub struct PhiInput {
    pub from: BlockId,
    pub value: Value,
    /// The removed copy through which the input brought the value here.
    pub copy: Option<InstPlace>,
}

/// A choice of value by the way into a block. A removed phi has no result.
#[derive(Debug, Clone, Copy)]
pub struct Phi {
    pub result: Value,
    /// One for each predecessor.
    pub(crate) inputs: Span,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    pub to: BlockId,
    /// The key of a switch case, or the type index of a handler.
    pub label: u32,
}

/// Instructions that run in a row.
///
/// Only the last instruction of a block has handlers. They see the values as they were before it; its result appears in
/// the block's one successor, which has no other predecessor.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Block {
    pub(crate) insts: Span,
    pub(crate) phis: Span,
    /// Into [`Function::edges`]: first the way on, then the target of an `if` or the cases of a switch.
    pub(crate) successors: Span,
    /// Into [`Function::edges`].
    pub(crate) handlers: Span,
    /// The block that follows in the layout.
    pub(crate) next: BlockId,
    /// Whether exceptions lead here. Nothing else then does.
    pub(crate) is_handler: bool,
    /// The position of the original instruction at which the block starts.
    pub(crate) origin: u32,
}

/// One method. Lifting into a used function keeps its memory.
#[derive(Debug, Default)]
pub struct Function {
    pub(crate) blocks: BlockMap<Block>,
    pub(crate) edges: Vec<Edge>,
    pub(crate) insts: Vec<Inst>,
    pub(crate) operands: Vec<Value>,
    pub(crate) phis: IndexVec<PhiId, Phi>,
    pub(crate) phi_inputs: Vec<PhiInput>,
    pub(crate) values: ValueMap<ValueData>,
    pub(crate) parameters: Vec<Value>,
    pub(crate) constants: HashMap<(i64, bool), Value>,
}

impl Function {
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.edges.clear();
        self.insts.clear();
        self.operands.clear();
        self.phis.clear();
        self.phi_inputs.clear();
        self.values.clear();
        self.parameters.clear();
        reset_map(&mut self.constants);
    }

    /// Becomes a copy of `other`, in the memory that it has.
    pub fn copy_from(&mut self, other: &Function) {
        self.blocks.clone_from(&other.blocks);
        self.edges.clone_from(&other.edges);
        self.insts.clone_from(&other.insts);
        self.operands.clone_from(&other.operands);
        self.phis.clone_from(&other.phis);
        self.phi_inputs.clone_from(&other.phi_inputs);
        self.values.clone_from(&other.values);
        self.parameters.clone_from(&other.parameters);
        self.constants.clone_from(&other.constants);
    }

    /// The incoming values in order, `this` first.
    #[inline]
    pub fn parameters(&self) -> &[Value] {
        &self.parameters
    }

    /// The length of a [`ValueMap`].
    #[inline]
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// Every name, whether it is still in use or not.
    #[inline]
    pub fn values(&self) -> impl Iterator<Item = Value> + Clone + use<> {
        (0..self.values.len() as u32).map(Value)
    }

    /// The length of a [`BlockMap`].
    #[inline]
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    pub fn def(&self, value: Value) -> Def {
        self.values[value].def
    }

    /// All instructions, with those that are removed or unreachable. Those of one block lie together.
    #[inline]
    pub fn insts(&self) -> &[Inst] {
        &self.insts
    }

    #[inline]
    pub fn inst(&self, index: usize) -> &Inst {
        &self.insts[index]
    }

    /// The indices of the instructions of a block.
    #[inline]
    pub fn inst_range(&self, block: BlockId) -> Range<usize> {
        self.blocks[block].insts.range()
    }

    /// The operand in a slot of [`Inst::args`].
    #[inline]
    pub fn operand(&self, slot: usize) -> Value {
        self.operands[slot]
    }

    /// False only if no block has a phi.
    #[inline]
    pub fn has_phis(&self) -> bool {
        !self.phis.is_empty()
    }

    #[inline]
    pub fn phi(&self, id: PhiId) -> Phi {
        self.phis[id]
    }

    /// The phis of a block, with those that are removed.
    #[inline]
    pub fn phi_ids(&self, block: BlockId) -> impl Iterator<Item = PhiId> + Clone + use<> {
        self.blocks[block]
            .phis
            .range()
            .map(|index| PhiId(index as u32))
    }

    /// The value that a phi takes on the way from `block`.
    pub fn input_from(&self, phi: &Phi, block: BlockId) -> Option<Value> {
        let mut inputs = self.inputs_of(phi).iter();
        Some(inputs.find(|input| input.from == block)?.value)
    }

    /// Whether the last instruction of a block may throw to a handler.
    #[inline]
    pub fn has_handlers(&self, block: BlockId) -> bool {
        self.blocks[block].handlers.len > 0
    }

    /// Whether exceptions lead to a block. Nothing else then does.
    #[inline]
    pub fn is_handler(&self, block: BlockId) -> bool {
        self.blocks[block].is_handler
    }

    /// The position of the original instruction at which a block starts.
    #[inline]
    pub fn origin_of(&self, block: BlockId) -> u32 {
        self.blocks[block].origin
    }

    /// The edges of all blocks. Blocks with one list of handlers share its edges.
    #[inline]
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// Where in [`Function::edges`] the successors of a block lie.
    #[inline]
    pub fn successor_span(&self, block: BlockId) -> Span {
        self.blocks[block].successors
    }

    /// Where in [`Function::edges`] the handlers of a block lie.
    #[inline]
    pub fn handler_span(&self, block: BlockId) -> Span {
        self.blocks[block].handlers
    }

    /// The value that `value` is a copy of, through any number of copies, or else `value` itself.
    pub fn original(&self, mut value: Value) -> Value {
        while let Some(copy) = self.definition(value)
            && copy.op == Opcode::MOVE
        {
            value = self.args(copy)[0];
        }
        value
    }

    /// Each instruction of the reachable blocks with its block and its index, in reverse postorder.
    pub fn reachable_insts<'a>(
        &'a self,
        cfg: &'a Cfg,
    ) -> impl Iterator<Item = (BlockId, usize, &'a Inst)> + 'a {
        cfg.order().iter().flat_map(move |&block| {
            self.inst_range(block)
                .map(move |index| (block, index, &self.insts[index]))
        })
    }

    /// The operand of each reachable `monitor-enter`.
    pub fn locked_values<'a>(&'a self, cfg: &'a Cfg) -> impl Iterator<Item = Value> + 'a {
        let insts = cfg.order().iter().flat_map(|&block| self.insts_of(block));
        insts
            .filter(|inst| inst.op == Opcode::MONITOR_ENTER)
            .map(|lock| self.args(lock)[0])
    }

    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<i64> {
        match self.values[value].def {
            Def::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// The instruction that defines a value.
    #[inline]
    pub fn definition(&self, value: Value) -> Option<&Inst> {
        match self.values[value].def {
            Def::Inst(index) => Some(&self.insts[index as usize]),
            _ => None,
        }
    }

    #[inline]
    pub fn kind(&self, value: Value) -> Kind {
        self.values[value].kind
    }

    /// The value that stands for `value` now.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Def::Replaced(other) = self.values[value].def {
            value = other;
        }
        value
    }

    #[inline]
    pub fn args(&self, inst: &Inst) -> &[Value] {
        &self.operands[inst.args.range()]
    }

    /// Every block, reachable or not, in the order of the code.
    pub fn layout(&self) -> impl Iterator<Item = BlockId> + '_ {
        std::iter::successors(Some(BlockId::ENTRY), |&block| self.blocks[block].next.get())
    }

    #[inline]
    pub fn insts_of(&self, block: BlockId) -> &[Inst] {
        &self.insts[self.blocks[block].insts.range()]
    }

    #[inline]
    pub fn phis_of(&self, block: BlockId) -> impl Iterator<Item = &Phi> {
        self.phis.raw[self.blocks[block].phis.range()]
            .iter()
            .filter(|phi| phi.result != Value::NONE)
    }

    #[inline]
    pub fn inputs_of(&self, phi: &Phi) -> &[PhiInput] {
        &self.phi_inputs[phi.inputs.range()]
    }

    #[inline]
    pub fn successors(&self, block: BlockId) -> &[Edge] {
        &self.edges[self.blocks[block].successors.range()]
    }

    #[inline]
    pub fn handlers(&self, block: BlockId) -> &[Edge] {
        &self.edges[self.blocks[block].handlers.range()]
    }

    /// The targets of all edges out of a block, handlers included. One may appear several times.
    #[inline]
    pub fn targets(&self, block: BlockId) -> impl Iterator<Item = BlockId> + '_ {
        self.successors(block)
            .iter()
            .chain(self.handlers(block))
            .map(|edge| edge.to)
    }

    /// Whether a block holds neither phis nor instructions.
    pub fn is_empty(&self, block: BlockId) -> bool {
        self.insts_of(block).iter().all(Inst::is_removed) && self.phis_of(block).next().is_none()
    }

    /// The index of the instruction whose result appears at the start of `block`, because it has handlers.
    #[inline]
    pub fn inherited_inst(&self, cfg: &Cfg, block: BlockId) -> Option<usize> {
        let &[only] = cfg.predecessors(block) else {
            return None;
        };
        let before = &self.blocks[only];
        (before.handlers.len > 0 && !self.blocks[block].is_handler)
            .then(|| before.insts.range().end - 1)
    }

    /// Calls `visit` for each read and each write of a name by the instructions of `block`, in the order in which
    /// they happen. The result of an instruction with handlers counts as written at the start of the next block.
    #[inline]
    pub fn visit_accesses(&self, cfg: &Cfg, block: BlockId, mut visit: impl FnMut(Access, Value)) {
        if let Some(index) = self.inherited_inst(cfg, block) {
            visit(Access::Write, self.insts[index].result);
        }
        let insts = self.insts_of(block);
        let own_results = insts.len() - usize::from(self.has_handlers(block));
        for (index, inst) in insts.iter().enumerate() {
            for &value in self.args(inst) {
                visit(Access::Read, value);
            }
            if index < own_results {
                visit(Access::Write, inst.result);
            }
        }
    }

    /// The index of the instruction before which code for all ways out of `block` goes.
    ///
    /// That is before a final branch, return or instruction with handlers. The verifier narrows a register only if an
    /// `instance-of` stands right before its branch, so the code also goes before that test, and before a load for it.
    pub fn exit_point(&self, block: BlockId) -> usize {
        let range = self.blocks[block].insts.range();
        match self.insts_of(block) {
            [.., load, test, last]
                if last.op.is_if()
                    && test.narrowing == Narrowing::Keep
                    && load.cause == CopyCause::Reach =>
            {
                range.end - 3
            }
            [.., load, test]
                if test.narrowing == Narrowing::Keep && load.cause == CopyCause::Reach =>
            {
                range.end - 2
            }
            [.., test, last] if last.op.is_if() && test.narrowing == Narrowing::Keep => {
                range.end - 2
            }
            [.., last]
                if last.is_branch()
                    || !last.op.falls_through()
                    || self.blocks[block].handlers.len > 0 =>
            {
                range.end - 1
            }
            _ => range.end,
        }
    }

    /// The bits of a value that is a constant, placed in the code or not.
    #[inline]
    pub fn known_bits(&self, value: Value) -> Option<i64> {
        self.as_constant(value).or_else(|| {
            self.definition(value)
                .filter(|inst| inst.op == Opcode::CONST)
                .map(|inst| inst.imm)
        })
    }

    /// Whether swapping the two operands of `inst` gives the same bits. Two NaNs would not.
    #[inline]
    pub fn commutes(&self, inst: &Inst) -> bool {
        let has_number = |is_nan: fn(i64) -> bool| {
            self.args(inst)
                .iter()
                .any(|&value| self.known_bits(value).is_some_and(|bits| !is_nan(bits)))
        };
        match inst.op {
            Opcode::ADD_INT | Opcode::MUL_INT | Opcode::ADD_LONG | Opcode::MUL_LONG => true,
            op if (Opcode::AND_INT..=Opcode::XOR_INT).contains(&op) => true,
            op if (Opcode::AND_LONG..=Opcode::XOR_LONG).contains(&op) => true,
            Opcode::ADD_FLOAT | Opcode::MUL_FLOAT => {
                has_number(|bits| f32::from_bits(bits as u32).is_nan())
            }
            Opcode::ADD_DOUBLE | Opcode::MUL_DOUBLE => {
                has_number(|bits| f64::from_bits(bits as u64).is_nan())
            }
            _ => false,
        }
    }

    /// For int arithmetic that has a literal form: the number of the constant operand, the opcode and the literal.
    #[inline]
    pub fn literal_operand(&self, inst: &Inst) -> Option<(usize, Opcode, i64)> {
        if !(Opcode::ADD_INT..=Opcode::USHR_INT).contains(&inst.op) {
            return None;
        }
        [1, 0].into_iter().find_map(|operand| {
            let (op, literal) =
                literal_form(inst.op, operand, self.known_bits(self.args(inst)[operand])?)?;
            Some((operand, op, literal))
        })
    }

    /// The number of registers that the operands of `inst` take.
    #[inline]
    pub fn argument_words(&self, inst: &Inst) -> u32 {
        self.args(inst)
            .iter()
            .map(|&value| self.kind(value).width())
            .sum()
    }
}
