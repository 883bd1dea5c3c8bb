//! The method under construction: instructions on variables, labels, try ranges and debug events.

use super::ids::{Defined, Ids};
use super::variables::{Access, Kind, Var, Variables, kinds_of};
use crate::Random;
use dexalloc_dex::{
    Body, DebugEvent, DebugInfo, DebugKind, Insn, Local, NO_INDEX, Opcode, Span, Try,
};

/// In a frame that short instructions cannot span, this many low registers carry operands to and fro.
const SHUTTLES: u32 = 6;

/// Until the method is finished, branches and handlers hold this in place of a position.
pub(super) type Label = u32;

pub(super) struct Builder<'a> {
    pub(super) ids: &'a Ids,
    pub(super) random: Random,
    pub(super) case: usize,
    pub(super) variables: Variables,
    /// What the method computes flows into this, and from here to the outside.
    pub(super) sum: Var,
    pub(super) this: Option<Var>,
    pub(super) result: Option<Kind>,
    /// The private method that this one may call.
    pub(super) helper: Option<&'a Defined>,
    pub(super) body: Body,
    pub(super) line: u32,
    /// The chance in percent that a statement has a line of its own.
    pub(super) line_chance: u32,
    pub(super) context: Context,
    /// How many more statements the method may get.
    pub(super) fuel: u32,
    labels: Vec<u32>,
    /// The line and the handlers of each instruction.
    surroundings: Vec<(u32, Span)>,
    /// Starts and ends of locals, by position; `None` if the method names none.
    locals: Option<Vec<DebugEvent>>,
}

/// What the enclosing statements impose.
#[derive(Clone, Default)]
pub(super) struct Context {
    pub(super) depth: u32,
    /// Into `Body::catches`.
    pub(super) handlers: Span,
    /// Where `break` and `continue` may go. None of them leaves a monitor.
    pub(super) exits: Vec<Label>,
    pub(super) holds_lock: bool,
}

pub(super) fn generate(
    ids: &Ids,
    method: &Defined,
    case: usize,
    mut random: Random,
) -> (Body, DebugInfo) {
    let (kinds, result) = kinds_of(&method.signature, method.is_static);
    let ins: u32 = kinds.iter().map(|kind| kind.words()).sum();
    let (least, most) = random.pick(&[
        (2, 5),
        (6, 16),
        (6, 16),
        (6, 16),
        (14, 16),
        (17, 40),
        (17, 40),
        (41, 100),
    ]);
    let registers = if random.percent(3) {
        random.between(200, 400)
    } else {
        random.between(least, most)
    }
    .max(ins + 1);
    let shuttles = if registers > 16 { SHUTTLES } else { 0 };
    let registers = registers.max(shuttles + ins);

    let mut variables = Variables::new(shuttles, registers);
    let parameters = in_a_row(registers - ins, kinds);
    let this = (!method.is_static).then(|| parameters[0]);
    let sum = *parameters
        .iter()
        .find(|var| var.kind == Kind::Int)
        .expect("an int in each shape");
    for &var in &parameters {
        if var == sum || Some(var) == this {
            variables.push(var, Access::Read);
        } else if random.percent(80) {
            variables.push(var, Access::Write);
        }
    }
    let helper_name = format!("LCase{case};->helper(");
    let helper = ids
        .defined
        .iter()
        .find(|other| other.signature.starts_with(&helper_name));
    let mut builder = Builder {
        ids,
        case,
        variables,
        sum,
        this,
        result,
        helper: helper.filter(|helper| helper.signature != method.signature),
        body: Body {
            registers,
            ins,
            ..Body::default()
        },
        line: 1000,
        line_chance: random.pick(&[0, 30, 100]),
        context: Context::default(),
        fuel: random.pick(&[1, 2, 3, 5, 8, 12, 20, 40]),
        labels: Vec::new(),
        surroundings: Vec::new(),
        locals: random.percent(30).then(Vec::new),
        random,
    };
    builder.whole_method();
    builder.finish(parameters.len() - usize::from(this.is_some()))
}

/// Variables of the given kinds in consecutive registers.
pub(super) fn in_a_row(mut next: u32, kinds: impl IntoIterator<Item = Kind>) -> Vec<Var> {
    let place = |kind: Kind| {
        next += kind.words();
        Var {
            register: next - kind.words(),
            kind,
        }
    };
    kinds.into_iter().map(place).collect()
}

impl Builder<'_> {
    /// Runs `build`, and takes back all that it did if it finds no room.
    pub(super) fn attempt(&mut self, build: impl FnOnce(&mut Self) -> Option<()>) -> bool {
        let (length, variables, context) = (
            self.body.insns.len(),
            self.variables.clone(),
            self.context.clone(),
        );
        let events = self.locals.as_ref().map_or(0, Vec::len);
        let succeeded = build(self).is_some();
        if !succeeded {
            self.body.insns.truncate(length);
            self.surroundings.truncate(length);
            self.locals
                .iter_mut()
                .for_each(|locals| locals.truncate(events));
            (self.variables, self.context) = (variables, context);
        }
        succeeded
    }

    /// A private variable, not yet assigned.
    pub(super) fn temporary(&mut self, kind: Kind) -> Option<Var> {
        let from = if self.random.percent(50) {
            0
        } else {
            self.random.below(self.body.registers)
        };
        let var = Var {
            register: self.variables.find_room(kind.words(), from)?,
            kind,
        };
        self.variables.push(var, Access::Private);
        Some(var)
    }

    /// Lets later statements use an assigned temporary, unless that leaves them no room for their own.
    pub(super) fn publish(&mut self, var: Var, access: Access) {
        if self.variables.free_words() >= 2 {
            self.variables.set_access(var, access);
            let (name, ty) = (
                self.ids.string("value") as u32,
                self.ids.ty(var.kind.descriptor()) as u32,
            );
            self.note(DebugKind::StartLocal {
                register: var.register,
                local: Local {
                    name,
                    ty,
                    signature: NO_INDEX,
                },
            });
        }
    }

    pub(super) fn note(&mut self, kind: DebugKind) {
        let pc = self.body.insns.len() as u32;
        self.locals
            .iter_mut()
            .for_each(|locals| locals.push(DebugEvent { pc, kind }));
    }

    pub(super) fn label(&mut self) -> Label {
        self.labels.push(NO_INDEX);
        self.labels.len() as Label - 1
    }

    pub(super) fn bind(&mut self, label: Label) {
        self.labels[label as usize] = self.body.insns.len() as u32;
    }

    pub(super) fn goto(&mut self, label: Label) {
        let op = if self.random.percent(3) {
            Opcode::GOTO_32
        } else {
            Opcode::GOTO_16
        };
        self.emit(op, &[], label.into());
    }

    pub(super) fn push(&mut self, insn: Insn) {
        self.body.insns.push(insn);
        self.surroundings.push((self.line, self.context.handlers));
    }

    pub(super) fn copy(&mut self, to: Var, from: Var) {
        let reach = match (to.register, from.register) {
            (..16, ..16) => 0,
            (..256, _) => 1,
            _ => 2,
        };
        self.push(Insn::new(
            Opcode(Opcode::MOVE.0 + 3 * to.kind.form() + reach),
            [to.register, from.register, 0],
            0,
        ));
    }

    pub(super) fn emit(&mut self, op: Opcode, operands: &[Var], imm: i64) {
        self.emit_with_list(op, operands, imm, Span::default());
    }

    /// Emits one instruction, with the moves that bring its operands into reach.
    pub(super) fn emit_with_list(&mut self, op: Opcode, operands: &[Var], imm: i64, list: Span) {
        let mut regs = [0; 3];
        for (place, &var) in operands.iter().enumerate() {
            regs[place] = var.register;
            if var.register > op.info().format.max_register(place) {
                regs[place] = 2 * place as u32;
                if place > 0 || op.reads_first() {
                    self.copy(
                        Var {
                            register: regs[place],
                            ..var
                        },
                        var,
                    );
                }
            }
        }
        self.push(Insn {
            list,
            ..Insn::new(op, regs, imm)
        });
        if op.writes_first() && regs[0] != operands[0].register {
            self.copy(
                operands[0],
                Var {
                    register: regs[0],
                    ..operands[0]
                },
            );
        }
    }

    /// Emits a call or `filled-new-array`, with a list or a range.
    pub(super) fn emit_call(&mut self, op: Opcode, index: i64, arguments: &[Var]) -> Option<()> {
        let words: u32 = arguments.iter().map(|var| var.kind.words()).sum();
        let kinds = || arguments.iter().map(|var| var.kind);
        let adjacent = arguments
            .first()
            .is_some_and(|first| in_a_row(first.register, kinds()) == arguments);
        let as_range =
            words > 5 || self.random.percent(if adjacent { 40 } else { 8 }) && arguments.len() > 1;
        let places = if as_range && adjacent {
            arguments.to_vec()
        } else if as_range {
            let from = self.random.below(self.body.registers);
            in_a_row(self.variables.find_room(words, from)?, kinds())
        } else {
            let in_reach = |(&var, shuttle): (&Var, Var)| {
                if var.register + var.kind.words() > 16 {
                    shuttle
                } else {
                    var
                }
            };
            arguments
                .iter()
                .zip(in_a_row(0, kinds()))
                .map(in_reach)
                .collect()
        };
        for (&place, &var) in places
            .iter()
            .zip(arguments)
            .filter(|(place, var)| place != var)
        {
            self.copy(place, var);
        }
        let registers = places
            .iter()
            .flat_map(|var| var.register..var.register + var.kind.words());
        let list = Span::append(&mut self.body.args, registers);
        self.body.outs = self.body.outs.max(words);
        self.push(Insn {
            list,
            ..Insn::new(if as_range { op.with_range() } else { op }, [0; 3], index)
        });
        Some(())
    }

    fn finish(self, parameters: usize) -> (Body, DebugInfo) {
        let Builder {
            mut body,
            labels,
            surroundings,
            locals,
            ..
        } = self;
        resolve_labels(&mut body, &labels);
        let guards: Vec<Span> = surroundings.iter().map(|&(_, catches)| catches).collect();
        body.tries = tries_of(&guards);
        body.assign_addresses();

        let mut debug = debug_info(&body, surroundings.iter().map(|&(line, _)| line));
        debug.parameter_names = vec![NO_INDEX; parameters];
        let at_address = |event: DebugEvent| {
            Some(DebugEvent {
                pc: body.insns.get(event.pc as usize)?.pc,
                ..event
            })
        };
        debug
            .events
            .extend(locals.into_iter().flatten().filter_map(at_address));
        debug.events.sort_by_key(|event| event.pc);
        (body, debug)
    }
}

/// Turns the labels in jumps and handlers into positions. Those of a statement that was taken back may be unbound.
pub(crate) fn resolve_labels(body: &mut Body, labels: &[u32]) {
    for case in &mut body.cases {
        case.target = labels[case.target as usize];
    }
    for catch in &mut body.catches {
        catch.target = labels[catch.target as usize];
    }
    for (position, insn) in body.insns.iter_mut().enumerate() {
        if insn.op.is_goto() || insn.op.is_if() {
            insn.imm = labels[insn.target()].into();
        }
        if insn.op == Opcode::GOTO_16 && insn.target().abs_diff(position) < 25 {
            insn.op = Opcode::GOTO;
        }
    }
}

/// The try ranges of a body in which each instruction has these handlers.
pub(crate) fn tries_of(guards: &[Span]) -> Vec<Try> {
    let (mut tries, mut start) = (Vec::new(), 0);
    for run in guards.chunk_by(|a, b| a == b) {
        let end = start + run.len() as u32;
        tries.extend((run[0].len > 0).then_some(Try {
            start,
            end,
            catches: run[0],
        }));
        start = end;
    }
    tries
}

/// A debug item that gives each instruction its line. The addresses must be assigned.
pub fn debug_info(body: &Body, lines: impl IntoIterator<Item = u32>) -> DebugInfo {
    let event = |(insn, line): (&Insn, u32)| DebugEvent {
        pc: insn.pc,
        kind: DebugKind::Line(line),
    };
    let mut events: Vec<DebugEvent> = body.insns.iter().zip(lines).map(event).collect();
    events.dedup_by_key(|event| event.kind);
    DebugInfo {
        events,
        ..DebugInfo::default()
    }
}
