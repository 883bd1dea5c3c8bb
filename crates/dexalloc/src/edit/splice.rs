//! Joins a method and the code that is inserted into it.

use dexalloc_dex::{Body, Case, Catch, DebugEvent, DebugKind, Insn, Opcode, Span, Try};

/// A method with its insertions. The parameters must close the frame, so new registers go below the old ones.
pub(crate) struct Edited {
    pub(crate) body: Body,
    /// For each instruction, the position of the original that it is or stands before.
    pub(crate) origins: Vec<u32>,
    /// For each original position, where a branch to it now leads.
    starts: Vec<u32>,
    old_frame: u32,
    new_registers: u32,
}

/// The frame that the registers of `body` need, if each may be half of a pair.
fn frame_of(body: &Body) -> u32 {
    let operands = body
        .insns
        .iter()
        .flat_map(|insn| &insn.regs[..insn.op.info().operands.len()]);
    operands
        .chain(&body.args)
        .map(|register| register.saturating_add(2))
        .max()
        .unwrap_or(0)
}

impl Edited {
    /// `insertions` is sorted by position, which is `None` for the entry.
    pub(super) fn new(original: &Body, insertions: &[(Option<usize>, Body)]) -> Edited {
        let frame = insertions
            .iter()
            .map(|(_, body)| frame_of(body))
            .fold(original.registers, u32::max);
        let outs = insertions
            .iter()
            .map(|(_, body)| body.outs)
            .fold(original.outs, u32::max);
        let mut edited = Edited {
            body: Body {
                registers: frame,
                ins: original.ins,
                outs,
                ..Body::default()
            },
            origins: Vec::new(),
            starts: Vec::new(),
            old_frame: original.registers,
            new_registers: frame - original.registers,
        };
        let inserted_at = |position: Option<usize>| {
            let from_here = &insertions[insertions.partition_point(|&(at, _)| at < position)..];
            from_here
                .iter()
                .take_while(move |&&(at, _)| at == position)
                .map(|(_, body)| body)
        };
        let length_at = |position| {
            inserted_at(position)
                .map(|body| body.insns.len() as u32)
                .sum::<u32>()
        };
        let mut starts = vec![length_at(None)];
        for position in 1..original.insns.len() {
            starts.push(starts[position - 1] + length_at(Some(position - 1)) + 1);
        }
        let in_original = |target: u32| starts[target as usize];
        let pools = edited.append_pools(original, in_original);
        inserted_at(None).for_each(|body| edited.append_inserted(body, None));
        for (position, insn) in original.insns.iter().enumerate() {
            let handlers = pools.handlers(original, position);
            inserted_at(Some(position)).for_each(|body| edited.append_inserted(body, handlers));
            edited.push(pools.place(insn, in_original), handlers);
            edited
                .origins
                .resize(edited.body.insns.len(), position as u32);
        }
        edited.starts = starts;
        edited.body.assign_addresses();
        edited
    }

    fn append_inserted(&mut self, body: &Body, outer_handlers: Option<Span>) {
        let base = self.body.insns.len() as u32;
        let pools = self.append_pools(body, |target| base + target);
        for (position, insn) in body.insns.iter().enumerate() {
            // Control may run on past the data at the end of the text.
            let insn = if insn.op == Opcode::PAYLOAD {
                &Insn::default()
            } else {
                insn
            };
            self.push(
                pools.place(insn, |target| base + target),
                pools.handlers(body, position).or(outer_handlers),
            );
        }
    }

    fn register(&self, register: u32) -> u32 {
        register
            .checked_sub(self.old_frame)
            .unwrap_or_else(|| register + self.new_registers)
    }

    fn append_pools(&mut self, from: &Body, target: impl Fn(u32) -> u32) -> Pools {
        let args: Vec<u32> = from
            .args
            .iter()
            .map(|&register| self.register(register))
            .collect();
        let body = &mut self.body;
        let cases = from.cases.iter().map(|case| Case {
            target: target(case.target),
            ..*case
        });
        let catches = from.catches.iter().map(|catch| Catch {
            target: target(catch.target),
            ..*catch
        });
        Pools {
            args: Span::append(&mut body.args, args).start,
            cases: Span::append(&mut body.cases, cases).start,
            array_data: Span::append(&mut body.array_data, from.array_data.iter().copied()).start,
            catches: Span::append(&mut body.catches, catches).start,
        }
    }

    fn push(&mut self, mut insn: Insn, catches: Option<Span>) {
        for operand in 0..insn.op.info().operands.len() {
            insn.regs[operand] = self.register(insn.regs[operand]);
        }
        let position = self.body.insns.len() as u32;
        self.body.insns.push(insn);
        match (self.body.tries.last_mut(), catches) {
            (Some(last), Some(catches)) if last.end == position && last.catches == catches => {
                last.end += 1
            }
            (_, Some(catches)) => self.body.tries.push(Try {
                start: position,
                end: position + 1,
                catches,
            }),
            (_, None) => {}
        }
    }

    /// The starts and ends of locals among the events of `original`, at their new addresses and registers.
    pub(crate) fn locals(&self, original: &Body, events: &[DebugEvent]) -> Vec<DebugEvent> {
        let moved = |event: &DebugEvent| {
            let mut kind = event.kind;
            let (DebugKind::StartLocal { register, .. }
            | DebugKind::EndLocal { register }
            | DebugKind::RestartLocal { register }) = &mut kind
            else {
                return None;
            };
            *register = (*register < self.old_frame).then(|| self.register(*register))?;
            let start = self
                .starts
                .get(original.insns.partition_point(|insn| insn.pc < event.pc))?;
            Some(DebugEvent {
                pc: self.body.insns[*start as usize].pc,
                kind,
            })
        };
        events.iter().filter_map(moved).collect()
    }
}

/// Where the pools of one part start in those of the whole.
struct Pools {
    args: u32,
    cases: u32,
    array_data: u32,
    catches: u32,
}

impl Pools {
    fn place(&self, insn: &Insn, target: impl Fn(u32) -> u32) -> Insn {
        let mut insn = *insn;
        if insn.op.is_goto() || insn.op.is_if() {
            insn.imm = target(insn.imm as u32).into();
        } else if insn.op.has_arguments() {
            insn.list.start += self.args;
        } else if insn.op.is_switch() {
            insn.list.start += self.cases;
        } else if insn.op == Opcode::FILL_ARRAY_DATA {
            insn.list.start += self.array_data;
        }
        insn
    }

    fn handlers(&self, from: &Body, position: usize) -> Option<Span> {
        from.try_at(position).map(|range| Span {
            start: range.catches.start + self.catches,
            ..range.catches
        })
    }
}
