//! Deliberate faults in a method, to show that the checker finds them.
//!
//! Every mutation keeps the number of instructions, so hints by position stay as good as a faulty compiler's would be.

mod output;
mod passes;

use crate::Random;
use dexalloc_dex::{Body, Insn, Opcode};

/// A method to damage.
#[derive(Debug, Clone, PartialEq)]
pub struct Victim {
    pub body: Body,
    /// The line of each instruction.
    pub lines: Vec<u32>,
}

/// One kind of fault.
#[derive(Debug, Clone, Copy)]
pub struct Mutation {
    pub name: &'static str,
    change: fn(&mut Victim, &mut Random) -> Option<()>,
}

impl Mutation {
    /// What a faulty allocator or emitter would do; for the compiler's output.
    pub const OF_OUTPUT: &[Mutation] = &output::MUTATIONS;
    /// What the pass of the same name would do without its proof; for the compiler's input.
    pub const OF_PASSES: &[Mutation] = &passes::MUTATIONS;

    /// `None` if the method has no place for this fault. The result need not be encodable.
    pub fn apply(&self, victim: &Victim, random: &mut Random) -> Option<Victim> {
        let mut mutant = victim.clone();
        (self.change)(&mut mutant, random)?;
        (mutant != *victim).then_some(mutant)
    }
}

impl Victim {
    /// The position of some instruction that suits.
    fn find(&self, random: &mut Random, suits: impl Fn(&Insn) -> bool) -> Option<usize> {
        random.pick_from(
            (0..self.body.insns.len()).filter(|&position| suits(&self.body.insns[position])),
        )
    }

    fn find_mut(
        &mut self,
        random: &mut Random,
        suits: impl Fn(&Insn) -> bool,
    ) -> Option<&mut Insn> {
        self.find(random, suits)
            .map(|position| &mut self.body.insns[position])
    }

    /// The registers that an instruction names.
    fn registers_mut(&mut self, position: usize) -> &mut [u32] {
        let insn = &mut self.body.insns[position];
        match insn.op.has_arguments() {
            true => &mut self.body.args[insn.list.range()],
            false => &mut insn.regs[..insn.op.info().operands.len()],
        }
    }

    fn erase(&mut self, random: &mut Random, suits: impl Fn(&Insn) -> bool) -> Option<()> {
        *self.find_mut(random, suits)? = Insn::new(Opcode::NOP, [0; 3], 0);
        Some(())
    }

    /// A position one or two away from `position`.
    fn near(&self, position: usize, random: &mut Random) -> Option<usize> {
        position
            .checked_add_signed(random.pick(&[-2, -1, -1, 1, 1, 2]))
            .filter(|&near| near < self.body.insns.len())
    }
}
