//! Cuts the registers of a body into the parts that can be renamed, and finds which of them interfere.
//!
//! A *name* is one register from one write to its reads. Names that meet at a join must keep one register, and form a
//! *web*. The halves of a pair and the words of a range are webs of their own, which are *bound* to keep their distance.
//! Two webs *interfere*, and so cannot share a register, if one is written while the other is live.
//!
//! One walk through the code finds all of this, since each branch target gets its names before the walk starts.

use crate::operands::{Access, FOLLOWED, Registers, is_object_move, members, minds_overlap, width};
use crate::sets::Sets;
use dexalloc_dex::{Body, Opcode};
use dexalloc_flow::Liveness;
use dexalloc_flow::{Path, edges_from};

/// The number of a web. While the walk lasts, that of a name.
pub(crate) type WebId = u32;

/// Stands for whatever lies in a register that is not followed. All that is bound to it stays where it is.
pub(crate) const UNFOLLOWED: WebId = 0;

/// A register number in the code.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mention {
    pub(crate) position: u32,
    /// The number of the operand, or of the word in an argument list. A range mentions only its first word.
    pub(crate) operand: u8,
    pub(crate) web: WebId,
}

/// The registers that renaming must respect.
#[derive(Clone, Copy, Default)]
pub(crate) struct Limits<'a> {
    /// No value moves into these or out of them.
    pub(crate) reserved: Registers,
    /// By position, the registers that a table of locals names there; or empty. The values in them stay where they are.
    pub(crate) named: &'a [Registers],
}

/// One worker's memory. It holds the webs of the body that was cut last.
#[derive(Default)]
pub(crate) struct Webs {
    /// By web, the register that it has in the body.
    pub(crate) registers: Vec<u8>,
    /// By web, the lowest web that it is bound to, directly or not.
    pub(crate) leaders: Vec<WebId>,
    /// In the order of their instructions.
    pub(crate) mentions: Vec<Mention>,
    pub(crate) interferences: Vec<(WebId, WebId)>,
    /// By position, the webs that the instruction writes: one, or the halves of a pair. The rest is [`UNFOLLOWED`].
    pub(crate) written: Vec<[WebId; 2]>,
    /// By position, the registers whose values must last: the live ones, and those that a table of locals names.
    needed: Vec<Registers>,
    /// By name, its register.
    name_registers: Vec<u8>,
    joined: Sets,
    bound: Sets,
    /// By the position of a target, the first of its names; it has one for each needed register, in order.
    first_name: Vec<WebId>,
    web_of_name: Vec<WebId>,
}

/// The name that each followed register has at one place of the walk.
struct Names([WebId; FOLLOWED as usize]);

impl Names {
    /// The names that the registers have when the method starts.
    fn at_entry() -> Names {
        Names(std::array::from_fn(|register| register as WebId + 1))
    }

    fn of(&self, register: u32) -> WebId {
        self.0.get(register as usize).copied().unwrap_or(UNFOLLOWED)
    }
}

impl Webs {
    /// Cuts a body that verifies. `None` means that this takes too much work.
    pub(crate) fn cut(
        &mut self,
        body: &Body,
        liveness: &Liveness,
        limits: Limits<'_>,
    ) -> Option<()> {
        let shape = &liveness.shape;
        if limits.named.is_empty() {
            liveness.first_bank().clone_into(&mut self.needed);
        } else {
            let access = |position: usize| Access {
                reads: liveness.access[position].reads | limits.named[position],
                ..liveness.access[position]
            };
            shape.solve_backward(body, access, &mut self.needed)?;
        }
        self.mentions.clear();
        self.interferences.clear();
        crate::refill(&mut self.written, body.insns.len(), [UNFOLLOWED; 2]);
        self.name_entry_and_targets(body, &shape.is_target);

        let (mut names, mut falls_in) = (Names::at_entry(), true);
        for (position, insn) in body.insns.iter().enumerate() {
            if shape.is_target[position] {
                if falls_in {
                    self.flow_into(position, &names);
                }
                let needed = members(self.needed[position]);
                for (register, name) in needed.zip(self.first_name[position]..) {
                    names.0[register] = name;
                }
            } else if !falls_in {
                // Nothing leads here, so whatever this code reads may as well stay where it is.
                names = Names::at_entry();
            }
            for register in members(limits.named.get(position).copied().unwrap_or(0)) {
                self.bound.join(names.0[register], UNFOLLOWED);
            }
            self.read_operands(body, position, &names);
            if shape.has_side_exit[position] {
                for edge in edges_from(body, position).filter(|edge| edge.path != Path::Next) {
                    self.flow_into(edge.to, &names);
                }
            }
            if insn.op.writes_first() {
                self.write_result(body, liveness, position, limits.reserved, &mut names);
            }
            falls_in = insn.op.falls_through();
        }
        self.number_webs();
        Some(())
    }

    /// The mentions of registers that may be renamed.
    pub(crate) fn followed_mentions(&self) -> impl Iterator<Item = &Mention> {
        self.mentions.iter().filter(|it| it.web != UNFOLLOWED)
    }

    fn new_name(&mut self, register: usize) -> WebId {
        self.name_registers.push(register as u8);
        self.bound.add();
        self.joined.add()
    }

    fn name_entry_and_targets(&mut self, body: &Body, is_target: &[bool]) {
        self.name_registers.clear();
        self.joined.clear();
        self.bound.clear();
        self.new_name(FOLLOWED as usize);
        // The caller chooses where the parameters arrive.
        for register in 0..body.registers.min(FOLLOWED) {
            let name = self.new_name(register as usize);
            self.bound.join(name, UNFOLLOWED);
        }
        self.first_name.clear();
        for (position, &is_target) in is_target.iter().enumerate() {
            self.first_name.push(self.joined.len());
            if is_target {
                for register in members(self.needed[position]) {
                    self.new_name(register);
                }
            }
        }
    }

    fn join(&mut self, a: WebId, b: WebId) {
        self.joined.join(a, b);
        self.bound.join(a, b);
    }

    fn flow_into(&mut self, target: usize, names: &Names) {
        for (register, name) in members(self.needed[target]).zip(self.first_name[target]..) {
            self.join(name, names.0[register]);
        }
    }

    /// Notes a mention of `count` registers from `first`, which stay side by side.
    fn mention(&mut self, position: usize, operand: usize, first: u32, count: u32, names: &Names) {
        self.mentions.push(Mention {
            position: position as u32,
            operand: operand as u8,
            web: names.of(first),
        });
        for register in first + 1..first + count {
            self.bound.join(names.of(first), names.of(register));
        }
    }

    fn read_operands(&mut self, body: &Body, position: usize, names: &Names) {
        let insn = &body.insns[position];
        if insn.op.is_range() {
            if let Some(&first) = body.args_of(insn).first() {
                self.mention(position, 0, first, insn.list.len, names);
            }
        } else if insn.op.has_arguments() {
            for (word, &register) in body.args_of(insn).iter().enumerate() {
                self.mention(position, word, register, 1, names);
            }
        } else {
            for operand in usize::from(!insn.op.reads_first())..insn.op.info().operands.len() {
                self.mention(
                    position,
                    operand,
                    insn.regs[operand],
                    width(insn, operand),
                    names,
                );
            }
        }
    }

    fn write_result(
        &mut self,
        body: &Body,
        liveness: &Liveness,
        position: usize,
        reserved: Registers,
        names: &mut Names,
    ) {
        let (insn, writes) = (&body.insns[position], liveness.access[position].writes);
        let watched = watched_operands(body, liveness, position);
        if !insn.op.reads_first() {
            for register in members(writes) {
                let name = self.new_name(register);
                if reserved >> register & 1 != 0 {
                    self.bound.join(name, UNFOLLOWED);
                }
                if watched >> register & 1 != 0 {
                    self.join(name, names.0[register]);
                }
                names.0[register] = name;
            }
            self.mention(position, 0, insn.regs[0], width(insn, 0), names);
        }
        let others = (self.needed[position + 1] | watched) & !writes;
        for (half, register) in members(writes).enumerate() {
            let own = names.0[register];
            self.written[position][half] = own;
            let pairs = members(others).map(|other| (own, names.0[other]));
            self.interferences.extend(pairs);
        }
    }

    /// Replaces each name by the number of its web.
    fn number_webs(&mut self) {
        self.web_of_name.clear();
        self.registers.clear();
        self.leaders.clear();
        for name in 0..self.joined.len() {
            let lowest = self.joined.find(name);
            if lowest == name {
                self.web_of_name.push(self.registers.len() as WebId);
                self.registers.push(self.name_registers[name as usize]);
                let leader = self.web_of_name[self.bound.find(name) as usize];
                self.leaders.push(leader);
            } else {
                self.web_of_name.push(self.web_of_name[lowest as usize]);
            }
        }
        let mentioned = self.mentions.iter_mut().map(|mention| &mut mention.web);
        let interfering = self.interferences.iter_mut().flat_map(|(a, b)| [a, b]);
        for name in mentioned
            .chain(interfering)
            .chain(self.written.as_flattened_mut())
        {
            *name = self.web_of_name[*name as usize];
        }
    }
}

/// The operands that the result of an instruction must stay on if it lies on them, and off if it does not.
fn watched_operands(body: &Body, liveness: &Liveness, position: usize) -> Registers {
    let insn = &body.insns[position];
    if !minds_overlap(insn.op) {
        return 0;
    }
    // The verifier also narrows the source of a move that stands before a type test. ART's does not if a branch leads to
    // the test, but the emitter parts the two all the same, and naming must not bring back what it avoids.
    let follows_move = insn.op == Opcode::INSTANCE_OF
        && body.insns[..position]
            .last()
            .is_some_and(|it| is_object_move(it.op));
    let first = position - usize::from(follows_move);
    liveness.access[first].reads | liveness.access[position].reads
}
