//! Faults of an allocator or emitter.

use super::{Mutation, Victim};
use crate::Random;
use dexalloc_dex::{Opcode, Span};

pub(super) const MUTATIONS: [Mutation; 11] = [
    Mutation {
        name: "swap two operands",
        change: swap_operands,
    },
    Mutation {
        name: "swap two registers",
        change: swap_registers,
    },
    Mutation {
        name: "shift a register",
        change: shift_register,
    },
    Mutation {
        name: "drop a move",
        change: |victim, random| victim.erase(random, |insn| insn.op.is_move()),
    },
    Mutation {
        name: "misplace a move",
        change: misplace_move,
    },
    Mutation {
        name: "change a move's kind",
        change: change_move_kind,
    },
    Mutation {
        name: "overlap a pair",
        change: overlap_pair,
    },
    Mutation {
        name: "move a try edge",
        change: move_try_edge,
    },
    Mutation {
        name: "change a handler",
        change: change_handler,
    },
    Mutation {
        name: "move a branch target",
        change: move_branch_target,
    },
    Mutation {
        name: "change a line",
        change: change_line,
    },
];

pub(super) fn swap_operands(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let position = victim.find(random, |insn| {
        insn.op.info().operands.len() > 1 || insn.list.len > 1
    })?;
    let registers = victim.registers_mut(position);
    let first = random.pick_from(1..registers.len())?;
    registers.swap(first - 1, first);
    Some(())
}

/// From some instruction on, two registers stand for each other.
fn swap_registers(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let start = victim.find(random, |insn| insn.op.writes_first())?;
    let pair = [
        victim.body.insns[start].regs[0],
        random.below(victim.body.registers.min(16)),
    ];
    for position in start..victim.body.insns.len() {
        for register in victim
            .registers_mut(position)
            .iter_mut()
            .filter(|register| pair.contains(register))
        {
            *register ^= pair[0] ^ pair[1];
        }
    }
    Some(())
}

fn shift_register(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let position = victim.find(random, |_| true)?;
    let registers = victim.registers_mut(position);
    let register = &mut registers[random.pick_from(0..registers.len())?];
    *register = register.checked_add_signed(random.pick(&[-1, 1]))?;
    Some(())
}

/// Exchanges a move or a constant with the instruction before or after it.
fn misplace_move(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let wants_move = random.percent(70);
    let position = victim.find(random, |insn| {
        if wants_move {
            insn.op.is_move()
        } else {
            insn.op.is_const()
        }
    })?;
    let other = victim
        .near(position, random)
        .filter(|other| other.abs_diff(position) == 1)?;
    victim.body.insns.swap(position, other);
    victim.lines.swap(position, other);
    Some(())
}

fn change_move_kind(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let insn = victim.find_mut(random, |insn| insn.op.is_move())?;
    insn.op = Opcode(Opcode::MOVE.0 + (insn.op.0 - Opcode::MOVE.0 + random.pick(&[3, 6])) % 9);
    Some(())
}

/// Moves a pair by one register wherever it is named as a pair.
fn overlap_pair(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let position = victim.find(random, |insn| {
        insn.op.writes_first() && insn.op.info().operands[0].is_wide()
    })?;
    let (old, step) = (victim.body.insns[position].regs[0], random.pick(&[-1, 1]));
    let new = old.checked_add_signed(step)?;
    for insn in &mut victim.body.insns {
        for (register, operand) in insn.regs.iter_mut().zip(insn.op.info().operands) {
            *register = if operand.is_wide() && *register == old {
                new
            } else {
                *register
            };
        }
        if insn.op.has_arguments()
            && let words = &mut victim.body.args[insn.list.range()]
            && let Some(at) = words.windows(2).position(|pair| pair == [old, old + 1])
        {
            words[at..at + 2].copy_from_slice(&[new, new + 1]);
        }
    }
    Some(())
}

/// The ranges stay sorted and disjoint; otherwise ART would refuse the whole file.
fn move_try_edge(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let (tries, length) = (&mut victim.body.tries, victim.body.insns.len() as u32);
    let chosen = random.pick_from(0..tries.len())?;
    let edge = if random.percent(50) {
        &mut tries[chosen].start
    } else {
        &mut tries[chosen].end
    };
    *edge = edge.checked_add_signed(random.pick(&[-3, -1, -1, 1, 1, 3]))?;
    let is_sound = tries[chosen].start < tries[chosen].end && tries[chosen].end <= length;
    (is_sound && tries.is_sorted_by(|a, b| a.end <= b.start)).then_some(())
}

/// Sends a handler elsewhere, drops it, or exchanges it with the next.
fn change_handler(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let body = &mut victim.body;
    let chosen = random.pick_from(0..body.tries.len())?;
    let mut catches = body.catches[body.tries[chosen].catches.range()].to_vec();
    let place = random.pick_from(0..catches.len())?;
    match random.below(3) {
        0 => catches[place].target = random.pick(&body.catches).target,
        1 if catches.len() > 1 => drop(catches.remove(place)),
        _ if catches.len() > place + 2 => catches.swap(place, place + 1),
        _ => catches[place].target = (catches[place].target + 1) % body.insns.len() as u32,
    }
    body.tries[chosen].catches = Span::append(&mut body.catches, catches);
    Some(())
}

fn move_branch_target(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let position = victim.find(random, |insn| {
        insn.op.is_goto() || insn.op.is_if() || insn.op.is_switch()
    })?;
    let insn = victim.body.insns[position];
    if insn.op.is_switch() {
        let case = random.pick_from(insn.list.range())?;
        victim.body.cases[case].target =
            victim.near(victim.body.cases[case].target as usize, random)? as u32;
    } else {
        victim.body.insns[position].imm = victim.near(insn.target(), random)? as i64;
    }
    Some(())
}

fn change_line(victim: &mut Victim, random: &mut Random) -> Option<()> {
    let position = victim.find(random, |insn| insn.op.can_throw())?;
    victim.lines[position] += 1;
    Some(())
}
