//! The bugs of old devices that depend on how the code is laid out, and that no single instruction shows.

use crate::Job;
use crate::graph::Node;
use dexalloc_dex::{Body, Insn, Opcode};
use dexalloc_ir::Device;
use dexalloc_linking::{Method, SureClasses, TypeId};
use dexalloc_typeflow::{Type, stated_type};
use std::collections::HashSet;

/// How far ahead of an instruction the rest of a shape is looked for.
const WINDOW: usize = 32;

/// Where jumps lead in a body.
struct Jumps {
    is_target: Vec<bool>,
    /// For each position, the last one that jumps back to it or to an earlier one; zero if none does.
    loop_end: Vec<u32>,
}

impl Jumps {
    fn of(body: &Body) -> Jumps {
        let mut jumps = Jumps {
            is_target: vec![false; body.insns.len()],
            loop_end: vec![0; body.insns.len()],
        };
        for (from, insn) in body.insns.iter().enumerate() {
            if insn.op.is_goto() || insn.op.is_if() {
                jumps.add(from, insn.target());
            } else if insn.op.is_switch() {
                for case in body.cases_of(insn) {
                    jumps.add(from, case.target as usize);
                }
            }
        }
        for position in 1..body.insns.len() {
            jumps.loop_end[position] = jumps.loop_end[position].max(jumps.loop_end[position - 1]);
        }
        jumps
    }

    fn add(&mut self, from: usize, to: usize) {
        self.is_target[to] = true;
        if to <= from {
            self.loop_end[to] = from as u32 + 1;
        }
    }

    /// Whether control can come to each position other than from the one before.
    fn with_handlers(&self, body: &Body) -> Vec<bool> {
        let mut is_entered = self.is_target.clone();
        for catch in &body.catches {
            is_entered[catch.target as usize] = true;
        }
        is_entered
    }
}

/// The positions of the handlers in `body` that need a `nop` in front of them on Android 5.
pub(crate) fn handlers_to_pad(job: &Job<'_>, body: &Body) -> Vec<u32> {
    let mut handlers = body.catches.iter().map(|catch| catch.target);
    let is_bare = |at: u32| body.insns[at as usize].op != Opcode::MOVE_EXCEPTION;
    if !job.device.may_be_lollipop() || !handlers.clone().any(is_bare) {
        return Vec::new();
    }
    let jumps = Jumps::of(body);
    let mut positions = handlers_with_stale_types(body, &jumps);
    // Padding cannot make code safer than a compiler's own output, which often has this shape.
    if !positions.is_empty()
        && !handlers_with_stale_types(job.original, &Jumps::of(job.original)).is_empty()
    {
        positions.clear();
    }
    let retried: HashSet<u32> = (body.tries.iter())
        .flat_map(|range| {
            body.catches[range.catches.range()]
                .iter()
                .filter(|it| it.target < range.end)
        })
        .map(|catch| catch.target)
        .collect();
    let is_loop_test = |&handler: &u32| {
        // Android 5 looks through jumps.
        let onward = |&at: &usize| body.insns[at].op.is_goto().then(|| body.insns[at].target());
        let hops = std::iter::successors(Some(handler as usize), onward).take(WINDOW);
        let start = hops.last().unwrap_or(handler as usize);
        let ends_block = |&at: &usize| {
            let op = body.insns[at].op;
            op.is_if()
                || op.is_switch()
                || !op.falls_through()
                || jumps.is_target.get(at + 1) == Some(&true)
                || (op.can_throw() && body.try_at(at).is_some())
        };
        let is_branch = |at: usize| body.insns[at].op.is_if() || body.insns[at].op.is_switch();
        let is_in_loop = jumps.is_target[start] && jumps.loop_end[start] as usize > start;
        // A handler that leads back into its own range closes a loop without any jump.
        let is_retried = retried.contains(&handler)
            && (start == 0 || jumps.is_target[start] || body.insns[start - 1].op.falls_through());
        (is_in_loop || is_retried)
            && (start..body.insns.len())
                .find(ends_block)
                .is_some_and(is_branch)
    };
    positions.extend(handlers.by_ref().filter(is_loop_test));
    positions
}

/// The handlers that read a register at once, and whose range holds a target that cannot throw. Once it has met a missing
/// class, Android 5's verifier gives such a handler the types of an unrelated instruction.
fn handlers_with_stale_types(body: &Body, jumps: &Jumps) -> Vec<u32> {
    let is_entered = jumps.with_handlers(body);
    let is_quiet_target =
        |at: u32| at > 0 && is_entered[at as usize] && !body.insns[at as usize].op.can_throw();
    let reads_nothing = |insn: &Insn| {
        if insn.op.has_arguments() {
            insn.list.len == 0
        } else {
            insn.op.info().operands.len() <= 1 && !insn.op.reads_first()
        }
    };
    body.tries
        .iter()
        .filter(|range| (range.start..range.end).any(is_quiet_target))
        .flat_map(|range| &body.catches[range.catches.range()])
        .map(|catch| catch.target)
        .filter(|&handler| !reads_nothing(&body.insns[handler as usize]))
        .collect()
}

/// The instructions that cannot throw, but that the verifier takes for a throw where a class is missing. No try range may
/// stretch over one, since its handlers' registers are not kept there.
pub(crate) struct Doubts<'a> {
    job: &'a Job<'a>,
    sure: SureClasses<'a>,
    /// Whether any value has a class that may be missing, once that has been asked.
    has_doubtful_value: Option<bool>,
}

impl<'a> Doubts<'a> {
    pub(crate) fn new(job: &'a Job<'a>) -> Self {
        Doubts {
            job,
            sure: SureClasses::new(&job.method, job.device.min_sdk),
            has_doubtful_value: None,
        }
    }

    pub(crate) fn includes(&mut self, node: &Node) -> bool {
        let Doubts { job, sure, .. } = *self;
        let (function, symbols) = (&job.code.function, job.method.symbols);
        let returned = job.method.proto().return_type;
        match node.insn.op {
            _ if !job.device.throws_from_doubts() => false,
            Opcode::MOVE_EXCEPTION => job.original.catches.iter().any(|catch| {
                let class = symbols.types.get(catch.ty as usize);
                catch.target == node.origin && class.is_some_and(|&class| sure.may_lack(class))
            }),
            Opcode::RETURN_OBJECT if returned != TypeId::OBJECT => {
                // Lowering has moved the instructions, so only those that are left are asked for their types.
                let results = function.insts().iter().filter_map(|inst| inst.result.get());
                let mut classes = results
                    .chain(function.parameters().iter().copied())
                    .filter_map(|value| stated_type(function, symbols, value).and_then(Type::id))
                    .chain([returned]);
                *self
                    .has_doubtful_value
                    .get_or_insert_with(|| classes.any(|class| sure.may_lack(class)))
            }
            _ => false,
        }
    }
}

/// Whether `new` has more instances than `original` of a shape that passes and allocation can make only together.
///
/// These are rare, so the driver then compiles the method again with fewer passes.
pub fn adds_device_bug(method: Method<'_>, device: Device, original: &Body, new: &Body) -> bool {
    let counts = count_shapes(method, device, new);
    counts != [0; 6]
        && (counts.iter().zip(count_shapes(method, device, original))).any(|(&new, old)| new > old)
}

fn count_shapes(method: Method<'_>, device: Device, body: &Body) -> [u32; 6] {
    let mut counts = [0; 6];
    let (mut is_entered, mut has_sure_class) = (None, None);
    for (position, insn) in body.insns.iter().enumerate() {
        let onward = || straight_run(&body.insns[position..]);
        if insn.op == Opcode::CMP_LONG && device.may_be_dalvik() {
            counts[5] += u32::from(is_tested_twice(body, position));
        }
        let (shape, is_there) = match insn.op {
            Opcode::CMPL_FLOAT
            | Opcode::CMPG_FLOAT
            | Opcode::CMPL_DOUBLE
            | Opcode::CMPG_DOUBLE
            | Opcode::CMP_LONG
                if device.may_be_lollipop() =>
            {
                (0, is_parted_from_branch(insn, onward()))
            }
            Opcode::INT_TO_DOUBLE | Opcode::LONG_TO_DOUBLE | Opcode::FLOAT_TO_DOUBLE
                if device.may_be_dalvik() =>
            {
                (1, feeds_arithmetic(insn, onward()))
            }
            Opcode::MUL_LONG | Opcode::MUL_LONG_2ADDR
                if device.has_long_multiply_add_bug() && feeds_sum(insn, onward()) =>
            {
                let is_entered =
                    is_entered.get_or_insert_with(|| Jumps::of(body).with_handlers(body));
                (2, starts_block(&body.insns[..position], is_entered))
            }
            Opcode::NEW_INSTANCE
                if device.has_new_string_bug()
                    && method.symbols.types[insn.index() as usize] == TypeId::STRING =>
            {
                (3, is_copied_before_use(body, insn, onward()))
            }
            Opcode::MOVE_EXCEPTION if device.may_be_dalvik() => {
                let has_sure_class =
                    has_sure_class.get_or_insert_with(|| sure_handlers(method, device, body));
                (4, !has_sure_class.contains(&(position as u32)))
            }
            _ => continue,
        };
        counts[shape] += u32::from(is_there);
    }
    counts
}

/// The handlers that catch a class which every device has. Dalvik refuses a `move-exception` at any other if it lacks
/// that handler's classes, so a pass must not remove the last instruction that throws there under a sure class.
fn sure_handlers(method: Method<'_>, device: Device, body: &Body) -> HashSet<u32> {
    let sure = SureClasses::new(&method, device.min_sdk);
    let class = |ty: u32| method.symbols.types.get(ty as usize);
    (body.catches.iter())
        .filter(|catch| class(catch.ty).is_none_or(|&class| !sure.may_lack(class)))
        .map(|catch| catch.target)
        .collect()
}

/// The instructions after the first of `insns`, as far as control falls through.
fn straight_run(insns: &[Insn]) -> &[Insn] {
    let insns = &insns[..insns.len().min(WINDOW + 1)];
    let last = insns.iter().position(|insn| !insn.op.falls_through());
    &insns[1..=last.unwrap_or(insns.len() - 1)]
}

fn reads(insn: &Insn, register: u32) -> bool {
    let operands = insn.regs.iter().take(insn.op.info().operands.len());
    operands
        .skip(usize::from(!insn.op.reads_first()))
        .any(|&operand| operand == register)
}

fn overwrites(insn: &Insn, register: u32) -> bool {
    let is_wide = || insn.op.info().operands[0].is_wide();
    insn.op.writes_first()
        && (insn.regs[0] == register || (insn.regs[0] + 1 == register && is_wide()))
}

fn is_filler(insn: &Insn) -> bool {
    insn.op.is_move() || insn.op == Opcode::NOP
}

fn is_parted_from_branch(compare: &Insn, run: &[Insn]) -> bool {
    let result = compare.regs[0];
    let end = run.iter().position(|insn| {
        insn.op.is_if() || insn.op.is_switch() || insn.op.can_throw() || overwrites(insn, result)
    });
    end.is_some_and(|end| {
        run[end].op.is_if()
            && reads(&run[end], result)
            && run[..end].iter().any(|it| it.op.is_const())
    })
}

/// Whether the result of the compare at `position` comes to a branch, and on either way out of that to another.
fn is_tested_twice(body: &Body, position: usize) -> bool {
    let mut holders = vec![body.insns[position].regs[0]];
    next_test(body, position + 1, &mut holders).is_some_and(|first| {
        let ways = [first + 1, body.insns[first].target()];
        ways.iter()
            .any(|&start| next_test(body, start, &mut holders.clone()).is_some())
    })
}

/// The first branch from `start` on that tests one of `holders`, which follow the value through copies.
fn next_test(body: &Body, start: usize, holders: &mut Vec<u32>) -> Option<usize> {
    let onward = |&at: &usize| match body.insns.get(at)? {
        jump if jump.op.is_goto() => Some(jump.target()),
        other => other.op.falls_through().then_some(at + 1),
    };
    let mut way = std::iter::successors(Some(start), onward).take(WINDOW);
    way.find(|&at| {
        let Some(insn) = body.insns.get(at) else {
            return false;
        };
        let is_read = holders.iter().any(|&holder| reads(insn, holder));
        holders.retain(|&holder| !overwrites(insn, holder));
        holders.extend((is_read && insn.op.is_move()).then_some(insn.regs[0]));
        is_read && insn.op.is_if()
    })
}

fn feeds_arithmetic(conversion: &Insn, run: &[Insn]) -> bool {
    let mut double = conversion.regs[0];
    for insn in run.iter().take_while(|insn| !insn.op.is_invoke()) {
        match insn.op.without_2addr() {
            Opcode::NEG_DOUBLE
            | Opcode::ADD_DOUBLE
            | Opcode::SUB_DOUBLE
            | Opcode::MUL_DOUBLE
            | Opcode::DIV_DOUBLE
            | Opcode::REM_DOUBLE
                if reads(insn, double) =>
            {
                return true;
            }
            op if op.is_move() && reads(insn, double) => double = insn.regs[0],
            _ if overwrites(insn, double) => break,
            _ => {}
        }
    }
    false
}

fn feeds_sum(product: &Insn, run: &[Insn]) -> bool {
    run.iter().find(|insn| !is_filler(insn)).is_some_and(|sum| {
        matches!(sum.op.without_2addr(), Opcode::ADD_LONG | Opcode::SUB_LONG)
            && (reads(sum, product.regs[0]) || run[0].op.is_move())
    })
}

/// Whether only moves lie between the end of `before` and the start of a block that no branch falls into.
fn starts_block(before: &[Insn], is_entered: &[bool]) -> bool {
    let mut start = before.len();
    while start > 0 && !is_entered[start] {
        if !is_filler(&before[start - 1]) {
            return false;
        }
        start -= 1;
    }
    start == 0 || !(before[start - 1].op.is_if() || before[start - 1].op.is_switch())
}

fn is_copied_before_use(body: &Body, allocation: &Insn, run: &[Insn]) -> bool {
    let object = allocation.regs[0];
    let is_use = |insn: &&Insn| {
        overwrites(insn, object)
            || (insn.op.is_move() && reads(insn, object))
            || (insn.op.without_range() == Opcode::INVOKE_DIRECT
                && body.args_of(insn).first() == Some(&object))
    };
    let first = run.iter().find(is_use);
    first.is_some_and(|insn| insn.op.is_move() && !overwrites(insn, object))
}
