//! A method as blocks of instructions on values.

use crate::inst::literal_form;
use crate::{BlockId, Cfg, CopyCause, Inst, Narrowing, Value, reset_map};
use dexalloc_dex::{Opcode, Span};
use dexalloc_linking::TypeId;
use hashbrown::HashMap;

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
    /// Into [`Function::phis`].
    Phi(u32),
    /// Into [`Function::insts`].
    Inst(u32),
    /// Its instruction is yet to be inserted.
    Unplaced,
    /// A pass has found that another value can stand for this one.
    Replaced(Value),
}

#[derive(Debug, Clone, Copy)]
pub struct ValueData {
    pub def: Def,
    pub kind: Kind,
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
    /// Into [`Function::phi_inputs`]: one for each predecessor.
    pub inputs: Span,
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
#[derive(Debug, Clone, Copy)]
pub struct Block {
    pub insts: Span,
    pub phis: Span,
    /// Into [`Function::edges`]: first the way on, then the target of an `if` or the cases of a switch.
    pub successors: Span,
    /// Into [`Function::edges`].
    pub handlers: Span,
    /// The block that follows in the layout.
    pub next: BlockId,
    /// Whether exceptions lead here. Nothing else then does.
    pub is_handler: bool,
    /// The position of the original instruction at which the block starts.
    pub origin: u32,
}

/// One method. Lifting into a used function keeps its memory.
#[derive(Debug, Default)]
pub struct Function {
    pub blocks: Vec<Block>,
    pub edges: Vec<Edge>,
    pub insts: Vec<Inst>,
    pub operands: Vec<Value>,
    pub phis: Vec<Phi>,
    pub phi_inputs: Vec<PhiInput>,
    pub values: Vec<ValueData>,
    /// The incoming values in order, `this` first.
    pub parameters: Vec<Value>,
    constants: HashMap<(i64, bool), Value>,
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

    #[inline]
    pub fn add_value(&mut self, def: Def, kind: Kind) -> Value {
        self.values.push(ValueData { def, kind });
        Value(self.values.len() as u32 - 1)
    }

    /// The one value for a constant. A narrow one is sign-extended.
    pub fn constant(&mut self, bits: i64, wide: bool) -> Value {
        *self.constants.entry((bits, wide)).or_insert_with(|| {
            let narrow = if bits == 0 { Kind::Zero } else { Kind::Narrow };
            self.values.push(ValueData {
                def: Def::Constant(bits),
                kind: if wide { Kind::Wide } else { narrow },
            });
            Value(self.values.len() as u32 - 1)
        })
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

    #[inline]
    pub fn args(&self, inst: &Inst) -> &[Value] {
        &self.operands[inst.args.range()]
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
        Inst {
            cause,
            ..Inst::new(
                Opcode::MOVE,
                result,
                Span::append(&mut self.operands, [source]),
                0,
                origin,
            )
        }
    }

    /// Adds an empty block to the layout, behind `after`.
    pub fn add_block(&mut self, after: BlockId, origin: u32) -> BlockId {
        let id = BlockId(self.blocks.len() as u32);
        let next = after.get().map_or(BlockId::NONE, |after| {
            std::mem::replace(&mut self.blocks[after].next, id)
        });
        let none = Span::default();
        self.blocks.push(Block {
            insts: none,
            phis: none,
            successors: none,
            handlers: none,
            next,
            is_handler: false,
            origin,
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
        self.phis[self.blocks[block].phis.range()]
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

    /// The index of the instruction before which code for all ways out of `block` goes.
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

    /// Replaces the branch that ends `block` by a jump to its successor number `successor`.
    pub fn decide_branch(&mut self, block: BlockId, successor: usize) {
        let block = &mut self.blocks[block];
        block.successors = Span {
            start: block.successors.start + successor as u32,
            len: 1,
        };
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
        for phi in &mut self.phis[self.blocks[target].phis.range()] {
            let inputs = &self.phi_inputs[phi.inputs.range()];
            let model = inputs
                .iter()
                .find(|input| input.from == like)
                .filter(|_| inputs.iter().all(|input| input.from != from));
            if let Some(&model) = model {
                let start = self.phi_inputs.len() as u32;
                self.phi_inputs.extend_from_within(phi.inputs.range());
                self.phi_inputs.push(PhiInput { from, ..model });
                phi.inputs = Span {
                    start,
                    len: phi.inputs.len + 1,
                };
            }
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
            Opcode::ADD_INT
            | Opcode::MUL_INT
            | Opcode::AND_INT
            | Opcode::OR_INT
            | Opcode::XOR_INT => true,
            Opcode::ADD_LONG
            | Opcode::MUL_LONG
            | Opcode::AND_LONG
            | Opcode::OR_LONG
            | Opcode::XOR_LONG => true,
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

    /// Turns an instruction into its literal form, if it has one.
    pub fn use_literal(&mut self, index: usize) {
        if let Some((operand, op, literal)) = self.literal_operand(&self.insts[index]) {
            let inst = &mut self.insts[index];
            (inst.op, inst.imm, inst.args) = (
                op,
                literal,
                Span {
                    start: inst.args.start + 1 - operand as u32,
                    len: 1,
                },
            );
        }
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
