//! Cuts the registers of a body into groups that can be renamed one at a time.
//!
//! A *name* is one register from one write to its reads. Names that meet at a join must keep one register, and the
//! halves of a pair or the words of a range must keep their distance. A *group* is a set of names that such bonds hold
//! together: all its registers move by the same amount, or none does.
//!
//! Two names can only clash where one of them is written, so time is counted in *steps*, one for each instruction that
//! writes. A *stay* is a register and a run of steps in which a group holds it.

use crate::fields::Field;
use crate::liveness::Liveness;
use crate::operands::{FOLLOWED, Registers, is_object_move, members, minds_overlap, width};
use crate::sets::Sets;
use dexalloc_dex::{Body, Insn, Opcode};
use dexalloc_flow::{Path, edges_from};
use std::ops::Range;

/// The group of all that may not move: parameters, and whatever is bound to a register that is not followed.
pub(crate) const FIXED: u32 = 0;

/// A register number in the code.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mention {
    pub(crate) field: Field,
    pub(crate) group: u32,
    /// The number in the original.
    pub(crate) register: u32,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Stay {
    pub(crate) group: u32,
    /// The number in the original.
    pub(crate) register: u32,
    pub(crate) steps: Range<u32>,
}

/// One worker's memory. It holds the groups of the body that was cut last.
#[derive(Default)]
pub(crate) struct Groups {
    pub(crate) count: usize,
    pub(crate) steps: u32,
    /// In the order of their instructions.
    pub(crate) mentions: Vec<Mention>,
    pub(crate) stays: Vec<Stay>,
    liveness: Liveness,
    names: Sets,
    /// By the position of a target, the first of its names; it has one for each live register, in order.
    first_name: Vec<u32>,
    group_of_name: Vec<u32>,
}

/// What the walk through the code knows of each followed register.
struct Walk {
    names: [u32; FOLLOWED as usize],
    /// The registers that the last step has held.
    held: Registers,
    /// For those, the place of the stay in [`Groups::stays`].
    stays: [usize; FOLLOWED as usize],
}

impl Walk {
    fn name(&self, register: u32) -> u32 {
        self.names.get(register as usize).copied().unwrap_or(FIXED)
    }
}

impl Groups {
    /// Cuts a body that verifies. No name may take a register of `reserved` from the value that it starts with.
    pub(crate) fn cut(&mut self, body: &Body, reserved: Registers) -> Option<()> {
        self.liveness.compute(body)?;
        self.mentions.clear();
        self.stays.clear();
        self.steps = 0;
        self.name_targets();
        let mut walk = Walk {
            names: [FIXED; FOLLOWED as usize],
            held: 0,
            stays: [0; FOLLOWED as usize],
        };
        let mut falls_in = true;
        for (position, insn) in body.insns.iter().enumerate() {
            if self.liveness.is_target[position] {
                if falls_in {
                    self.flow_into(position, &walk);
                }
                let live = members(self.liveness.before[position]);
                for (register, name) in live.zip(self.first_name[position]..) {
                    walk.names[register] = name;
                }
                walk.held = 0;
            } else if !falls_in {
                // Nothing leads here, so whatever this code reads may as well stay where it is.
                walk.names.fill(FIXED);
                walk.held = 0;
            }
            self.read_operands(body, insn, &walk);
            if self.liveness.has_side_exit[position] {
                for edge in edges_from(body, position).filter(|edge| edge.path != Path::Next) {
                    self.flow_into(edge.to, &walk);
                }
            }
            if insn.op.writes_first() {
                self.write_result(body, position, reserved, &mut walk);
            }
            falls_in = insn.op.falls_through();
        }
        self.number_groups();
        Some(())
    }

    fn name_targets(&mut self) {
        self.names.clear();
        self.names.add();
        self.first_name.clear();
        for (&is_target, live) in self.liveness.is_target.iter().zip(&self.liveness.before) {
            self.first_name.push(self.names.len());
            if is_target {
                for _ in 0..live.count_ones() {
                    self.names.add();
                }
            }
        }
    }

    fn flow_into(&mut self, target: usize, walk: &Walk) {
        let live = members(self.liveness.before[target]);
        for (register, name) in live.zip(self.first_name[target]..) {
            self.names.join(name, walk.names[register]);
        }
    }

    fn mention(&mut self, insn: &Insn, operand: usize, register: u32, walk: &Walk) {
        self.mentions.push(Mention {
            field: Field::of(insn, operand),
            group: walk.name(register),
            register,
        });
    }

    /// Keeps `count` registers from `first` side by side.
    fn bind_run(&mut self, first: u32, count: u32, walk: &Walk) {
        for register in first + 1..first + count {
            self.names.join(walk.name(first), walk.name(register));
        }
    }

    fn read_operands(&mut self, body: &Body, insn: &Insn, walk: &Walk) {
        if insn.op.is_range() {
            if let Some(&first) = body.args_of(insn).first() {
                self.mention(insn, 0, first, walk);
                self.bind_run(first, insn.list.len, walk);
            }
        } else if insn.op.has_arguments() {
            for (word, &register) in body.args_of(insn).iter().enumerate() {
                self.mention(insn, word, register, walk);
            }
        } else {
            for operand in usize::from(!insn.op.reads_first())..insn.op.info().operands.len() {
                self.mention(insn, operand, insn.regs[operand], walk);
                self.bind_run(insn.regs[operand], width(insn, operand), walk);
            }
        }
    }

    fn write_result(&mut self, body: &Body, position: usize, reserved: Registers, walk: &mut Walk) {
        let insn = &body.insns[position];
        let access = self.liveness.access[position];
        let mut watched = if minds_overlap(insn.op) {
            access.reads
        } else {
            0
        };
        // The verifier also narrows the source of a move that stands before a type test.
        if insn.op == Opcode::INSTANCE_OF
            && let Some(previous) = position.checked_sub(1)
            && is_object_move(body.insns[previous].op)
            && !self.liveness.is_target[position]
        {
            watched |= self.liveness.access[previous].reads;
        }
        if !insn.op.reads_first() {
            for register in members(access.writes) {
                let name = self.names.add();
                if reserved >> register & 1 != 0 {
                    self.names.join(name, FIXED);
                } else if watched >> register & 1 != 0 {
                    self.names.join(name, walk.names[register]);
                }
                walk.names[register] = name;
            }
            walk.held &= !access.writes;
            self.mention(insn, 0, insn.regs[0], walk);
            self.bind_run(insn.regs[0], width(insn, 0), walk);
        }
        let held = self.liveness.before[position + 1] | access.writes | watched;
        self.take_step(held & !reserved, walk);
    }

    fn take_step(&mut self, held: Registers, walk: &mut Walk) {
        let step = self.steps;
        self.steps += 1;
        for register in members(held & walk.held) {
            self.stays[walk.stays[register]].steps.end = self.steps;
        }
        for register in members(held & !walk.held) {
            walk.stays[register] = self.stays.len();
            self.stays.push(Stay {
                group: walk.names[register],
                register: register as u32,
                steps: step..self.steps,
            });
        }
        walk.held = held;
    }

    /// Replaces each name by the number of its group.
    fn number_groups(&mut self) {
        self.group_of_name.clear();
        self.count = 0;
        for name in 0..self.names.len() {
            let lowest = self.names.find(name);
            self.count += usize::from(lowest == name);
            let earlier = self.group_of_name.get(lowest as usize).copied();
            self.group_of_name
                .push(earlier.unwrap_or(self.count as u32 - 1));
        }
        for mention in &mut self.mentions {
            mention.group = self.group_of_name[mention.group as usize];
        }
        for stay in &mut self.stays {
            stay.group = self.group_of_name[stay.group as usize];
        }
    }
}
