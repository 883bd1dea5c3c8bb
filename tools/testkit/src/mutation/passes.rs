//! What each pass would do if it skipped its proof.

use super::output::swap_operands;
use super::{Mutation, Victim};
use crate::Random;
use dexalloc_dex::{Insn, Opcode, OperandType};

pub(super) const MUTATIONS: [Mutation; 12] = [
    Mutation {
        name: "copies",
        change: read_source_of_copy,
    },
    Mutation {
        name: "fold",
        change: fold,
    },
    Mutation {
        name: "values",
        change: reuse_value,
    },
    Mutation {
        name: "literals",
        change: change_literal,
    },
    Mutation {
        name: "constants",
        change: share_constant,
    },
    Mutation {
        name: "loads",
        change: reuse_load,
    },
    Mutation {
        name: "casts",
        change: |victim, random| victim.erase(random, |insn| insn.op == Opcode::CHECK_CAST),
    },
    Mutation {
        name: "builders",
        change: use_receiver_as_result,
    },
    Mutation {
        name: "branches",
        change: change_branch,
    },
    Mutation {
        name: "switches",
        change: change_switch,
    },
    Mutation {
        name: "dead-code",
        change: |victim, random| victim.erase(random, |insn| insn.op != Opcode::NOP),
    },
    Mutation {
        name: "tails",
        change: share_tail,
    },
];

fn is_arithmetic(insn: &Insn) -> bool {
    (Opcode::NEG_INT..=Opcode::USHR_INT_LIT8).contains(&insn.op)
        || (Opcode::CMPL_FLOAT..=Opcode::CMP_LONG).contains(&insn.op)
}

fn is_load(insn: &Insn) -> bool {
    insn.op.is_array_get() || insn.op.is_instance_get() || insn.op.is_static_get()
}

/// Replaces `insn` by a copy of `source` into its result.
fn copy_instead(insn: &mut Insn, source: u32) {
    let op = match insn.op.info().operands[0] {
        OperandType::Ref => Opcode::MOVE_OBJECT_16,
        operand if operand.is_wide() => Opcode::MOVE_WIDE_16,
        _ => Opcode::MOVE_16,
    };
    *insn = Insn::new(op, [insn.regs[0], source, 0], 0);
}

/// Replaces an instruction by the first operand of the nearest earlier one that looks the same.
fn reuse(
    victim: &mut Victim,
    position: usize,
    looks_same: impl Fn(&Insn, &Insn) -> bool,
) -> Option<()> {
    let (before, rest) = victim.body.insns.split_at_mut(position);
    let earlier = before
        .iter()
        .rfind(|earlier| looks_same(earlier, &rest[0]))?;
    copy_instead(&mut rest[0], earlier.regs[0]);
    Some(())
}

/// All later reads of a copy go to its source, whatever has been written since.
fn read_source_of_copy(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let start = victim.find(random, |insn| insn.op.is_move())?;
    let [copy, source, _] = victim.body.insns[start].regs;
    for position in start + 1..victim.body.insns.len().min(start + 20) {
        let written = usize::from(victim.body.insns[position].op.writes_first());
        victim.registers_mut(position)[written..]
            .iter_mut()
            .filter(|read| **read == copy)
            .for_each(|read| *read = source);
    }
    Some(())
}

/// Takes an operation for an identity, or its result for zero, or treats it as the one next to it.
fn fold(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let insn = victim.find_mut(random, |insn| is_arithmetic(insn) && insn.imm != 31)?;
    let zero = if insn.op.info().operands[0].is_wide() {
        Opcode::CONST_WIDE_16
    } else {
        Opcode::CONST_16
    };
    let neighbour = Opcode(insn.op.0 + 1);
    match random.below(3) {
        0 => *insn = Insn::new(zero, [insn.regs[0], 0, 0], 0),
        1 if neighbour.info().format == insn.op.info().format && neighbour.writes_first() => {
            insn.op = neighbour
        }
        _ => copy_instead(insn, insn.regs[usize::from(!insn.op.is_2addr())]),
    }
    Some(())
}

fn reuse_value(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let numbered = [
        Opcode::CONST_STRING,
        Opcode::CONST_CLASS,
        Opcode::ARRAY_LENGTH,
        Opcode::INSTANCE_OF,
    ];
    let position = victim.find(random, |insn| {
        is_arithmetic(insn) && insn.imm != 31 || numbered.contains(&insn.op)
    })?;
    reuse(victim, position, |earlier, later| earlier.op == later.op)
}

/// A literal with the wrong sign or mask, or operands swapped where that is not exact.
fn change_literal(victim: &mut Victim, random: &mut Random) -> Option<()> {
    if random.percent(40) {
        return swap_operands(victim, random);
    }
    let insn = victim.find_mut(random, |insn| {
        insn.op >= Opcode::ADD_INT_LIT16 && is_arithmetic(insn)
    })?;
    insn.imm = random.pick(&[-insn.imm, insn.imm & 15, insn.imm & 31, insn.imm + 32]);
    Some(())
}

fn share_constant(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let position = victim.find(random, |insn| insn.op.is_const())?;
    // Equal low halves, equal signs or equal values: each may have been overwritten since.
    let mask = random.pick(&[-1, -1, 0xffff_ffff, i64::MAX, 0xf]);
    reuse(victim, position, |earlier, later| {
        earlier.op.is_const() && (earlier.imm ^ later.imm) & mask == 0
    })
}

fn reuse_load(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let position = victim.find(random, is_load)?;
    let to_store = Opcode::APUT.0 - Opcode::AGET.0;
    reuse(victim, position, |earlier, later| {
        earlier.imm == later.imm && [later.op.0, later.op.0 + to_store].contains(&earlier.op.0)
    })
}

fn use_receiver_as_result(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let position = victim.find(random, |insn| insn.op.is_move_result())?;
    let receiver = *victim.registers_mut(position - 1).first()?;
    copy_instead(&mut victim.body.insns[position], receiver);
    Some(())
}

/// Decides a branch, changes its test, or threads it through the next branch.
fn change_branch(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let position = victim.find(random, |insn| insn.op.is_if())?;
    let insns = &mut victim.body.insns;
    let (insn, first) = (
        insns[position],
        if insns[position].op < Opcode::IF_EQZ {
            Opcode::IF_EQ
        } else {
            Opcode::IF_EQZ
        },
    );
    match random.below(4) {
        0 => insns[position] = Insn::new(Opcode::NOP, [0; 3], 0),
        1 => insns[position] = Insn::new(Opcode::GOTO_16, [0; 3], insn.imm),
        2 => insns[position].op = Opcode(first.0 + random.below(6) as u8),
        _ => {
            insns[position].imm = insns[insn.target()..]
                .iter()
                .take(4)
                .find(|next| next.op.is_if())?
                .imm
        }
    }
    Some(())
}

/// Drops the last case, shifts the keys, or gives a case the target of another.
fn change_switch(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let position = victim.find(random, |insn| insn.op.is_switch() && insn.list.len > 0)?;
    let list = &mut victim.body.insns[position].list;
    let cases = &mut victim.body.cases[list.range()];
    match random.below(3) {
        0 => list.len -= 1,
        1 => cases
            .iter_mut()
            .try_for_each(|case| case.key.checked_add(1).map(|key| case.key = key))?,
        _ => cases[random.below(list.len) as usize].target = random.pick(cases).target,
    }
    Some(())
}

/// Jumps to an equal instruction elsewhere, whatever follows it.
fn share_tail(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let position = victim.find(random, |insn| !insn.op.is_move_result())?;
    let (insns, insn) = (&victim.body.insns, victim.body.insns[position]);
    let is_twin = |other: &usize| {
        (insns[*other].op, insns[*other].regs, insns[*other].imm) == (insn.op, insn.regs, insn.imm)
    };
    let twin = random.pick_from((position + 1..insns.len()).filter(is_twin))?;
    victim.body.insns[position] = Insn::new(Opcode::GOTO_32, [0; 3], twin as i64);
    Some(())
}
