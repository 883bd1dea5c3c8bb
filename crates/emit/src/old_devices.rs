//! The bugs of old devices that depend on how the code is laid out, and that no single instruction shows.
//!
//! The code must run on every Android version from the app's minSdk up; `Job::device` tells which bugs that includes.
//! The emitter meets them in three ways.
//!
//! **It avoids a form.** Selection uses no `mul/2addr`, no product that replaces its second operand and no move of a
//! narrow constant on Android 5, and keeps the literal of a right shift on Dalvik. Layout emits no unreachable
//! instruction and no `goto` to the next one, and ends a try range before a [phantom throw](PhantomThrows).
//!
//! **It adds a harmless instruction.** Layout puts a `nop` between a move and an `instance-of` that overwrites the
//! move's source, and wraps a final `throw` in two jumps on Dalvik. [`handlers_to_pad`] finds the handlers that need a
//! `nop` on Android 5.
//!
//! **It reports a [`Shape`].** A few patterns come about only by passes and allocation together, and have no local
//! cure. [`adds_device_bug`] counts them in the finished code. If there are more than in the original, the caller
//! compiles the method again with fewer passes.

use crate::Job;
use crate::graph::Node;
use dexalloc_dex::{Body, Insn, Opcode};
use dexalloc_ir::Device;
use dexalloc_linking::{Method, SureClasses, TypeId};
use dexalloc_typeflow::{Type, stated_type};
use std::collections::HashSet;

/// How many instructions ahead the rest of a shape is looked for, which keeps the search linear. An estimate.
const WINDOW: usize = 32;

/// Where jumps lead in a body.
pub(crate) struct Jumps {
    is_target: Vec<bool>,
    /// For each position, one more than the position of a jump that leads back to it or to an earlier one, or zero if
    /// there is none. A position lies in a loop if its entry is greater than itself.
    loop_end: Vec<u32>,
}

impl Jumps {
    pub(crate) fn of(body: &Body) -> Jumps {
        let mut jumps = Jumps {
            is_target: vec![false; body.insns.len()],
            loop_end: vec![0; body.insns.len()],
        };
        for (from, insn) in body.insns.iter().enumerate() {
            for to in body.jump_targets(insn) {
                jumps.is_target[to] = true;
                if to <= from {
                    jumps.loop_end[to] = from as u32 + 1;
                }
            }
        }
        for position in 1..body.insns.len() {
            jumps.loop_end[position] = jumps.loop_end[position].max(jumps.loop_end[position - 1]);
        }
        jumps
    }

    /// Whether control can come to each position other than from the one before.
    pub(crate) fn with_handlers(&self, body: &Body) -> Vec<bool> {
        let mut is_entered = self.is_target.clone();
        for catch in &body.catches {
            is_entered[catch.target as usize] = true;
        }
        is_entered
    }
}

/// The positions of the handlers in `body` that need a `nop` in front of them on Android 5. There are two kinds: those
/// that would get stale types, and those that lead straight to the test at the head of a loop, on which its compiler
/// crashes. A handler that starts with `move-exception` is neither.
pub(crate) fn handlers_to_pad(job: &Job<'_>, body: &Body) -> Vec<u32> {
    let mut handlers = body.catches.iter().map(|catch| catch.target);
    let is_bare = |at: u32| body.insns[at as usize].op != Opcode::MOVE_EXCEPTION;
    if !job.device.may_be_lollipop() || !handlers.clone().any(is_bare) {
        return Vec::new();
    }
    let jumps = Jumps::of(body);
    let mut positions = newly_stale_handlers(job.original, body, &jumps);
    // The handlers that lie before the end of their own range, and so may lead back into it.
    let retried: HashSet<u32> = (body.tries.iter())
        .flat_map(|range| {
            body.catches[range.catches.range()]
                .iter()
                .filter(|it| it.target < range.end)
        })
        .map(|catch| catch.target)
        .collect();
    let is_loop_test = |&handler: &u32| {
        // Android 5's compiler skips jumps, so the handler starts where they lead.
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
        // A handler that leads back into its own range closes a loop without any jump. Its start is the head of that
        // loop if ordinary control flow comes there too.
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

/// Compilers often emit handlers with stale types. If the original has one, the method already runs that risk, and
/// padding would only cost bytes, so none is listed.
pub(crate) fn newly_stale_handlers(original: &Body, body: &Body, jumps: &Jumps) -> Vec<u32> {
    let mut positions = handlers_with_stale_types(body, jumps);
    if !positions.is_empty()
        && !handlers_with_stale_types(original, &Jumps::of(original)).is_empty()
    {
        positions.clear();
    }
    positions
}

/// The handlers that may get *stale types*. Once Android 5's verifier has met a missing class, it also treats a jump
/// target that cannot throw as throwing, and passes the register types of an unrelated instruction to its handlers.
/// That harms a handler whose first instruction reads a register, if its range holds such a target.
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

/// Tells the *phantom throws*: a `return-object` or `move-exception` that involves a class which a device may lack. It
/// cannot throw, but the verifier of such a device gives it an edge to the handlers of the try range around it. The
/// allocator has not kept the handlers' registers alive there, so no range may stretch over one.
pub(crate) struct PhantomThrows<'a> {
    job: &'a Job<'a>,
    /// The classes that every device has.
    sure: SureClasses<'a>,
    /// Whether any value of the function has a class that may be missing. It is computed when first needed.
    has_unsure_value: Option<bool>,
}

impl<'a> PhantomThrows<'a> {
    pub(crate) fn new(job: &'a Job<'a>) -> Self {
        PhantomThrows {
            job,
            sure: SureClasses::new(&job.method, job.device.min_sdk),
            has_unsure_value: None,
        }
    }

    pub(crate) fn includes(&mut self, node: &Node) -> bool {
        let PhantomThrows { job, sure, .. } = *self;
        let (function, symbols) = (&job.code.function, job.method.symbols);
        let returned = job.method.proto().return_type;
        match node.insn.op {
            _ if !job.device.has_phantom_throws() => false,
            Opcode::MOVE_EXCEPTION => job.original.catches.iter().any(|catch| {
                let class = symbols.types.get(catch.ty as usize);
                catch.target == node.origin && class.is_some_and(|&class| sure.may_lack(class))
            }),
            Opcode::RETURN_OBJECT if returned != TypeId::OBJECT => {
                // To be safe, any value of the function counts as one that may be returned. Only parameters and the
                // results of the remaining instructions are asked, since a value whose instruction is gone has no type
                // to look up.
                let results = function.insts().iter().filter_map(|inst| inst.result.get());
                let mut classes = results
                    .chain(function.parameters().iter().copied())
                    .filter_map(|value| stated_type(function, symbols, value).and_then(Type::id))
                    .chain([returned]);
                *self
                    .has_unsure_value
                    .get_or_insert_with(|| classes.any(|class| sure.may_lack(class)))
            }
            _ => false,
        }
    }
}

/// Whether `new` has more instances than `original` of some pattern of instructions that an old device gets wrong.
///
/// That is rare. The caller then compiles the method again with fewer passes.
pub fn adds_device_bug(method: Method<'_>, device: Device, original: &Body, new: &Body) -> bool {
    let mut added = find_shapes(method, device, new);
    if !added.is_empty() {
        for shape in find_shapes(method, device, original) {
            if let Some(place) = added.iter().position(|&it| it == shape) {
                added.swap_remove(place);
            }
        }
    }
    if let Some(shape) = added.first() {
        log::debug!("the new code adds the shape {shape:?}");
    }
    !added.is_empty()
}

/// A pattern of instructions that verifies, but that some old device gets wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// A constant is loaded between a compare and the branch on its result. Android 5 crashes.
    ConstantAfterCompare,
    /// Two branches test the result of one `cmp-long`. Dalvik's JIT takes the wrong way.
    CompareWithTwoBranches,
    /// A conversion to double feeds arithmetic, with no call in between. Dalvik's JIT corrupts the value.
    FreshDouble,
    /// A block starts with a `mul-long` that feeds a sum. Android 6's compiler hangs.
    LongProductAtTarget,
    /// A new `String` is copied before its constructor runs. The JIT of Android 7 to 9 miscompiles that.
    CopiedNewString,
    /// A `move-exception` catches only classes that may be missing. Dalvik refuses the method if they are.
    UnsureHandler,
}

/// One entry for each instance in `body` of a shape that matters on `device`.
fn find_shapes(method: Method<'_>, device: Device, body: &Body) -> Vec<Shape> {
    let mut shapes = Vec::new();
    let (mut is_entered, mut sure) = (None, None);
    for (position, insn) in body.insns.iter().enumerate() {
        let onward = || straight_run(&body.insns[position..]);
        if insn.op == Opcode::CMP_LONG && device.may_be_dalvik() && is_tested_twice(body, position)
        {
            shapes.push(Shape::CompareWithTwoBranches);
        }
        let (shape, is_there) = match insn.op {
            op if (Opcode::CMPL_FLOAT..=Opcode::CMP_LONG).contains(&op) => (
                Shape::ConstantAfterCompare,
                device.may_be_lollipop() && is_parted_from_branch(insn, onward()),
            ),
            Opcode::INT_TO_DOUBLE | Opcode::LONG_TO_DOUBLE | Opcode::FLOAT_TO_DOUBLE
                if device.may_be_dalvik() =>
            {
                (Shape::FreshDouble, feeds_arithmetic(insn, onward()))
            }
            Opcode::MUL_LONG | Opcode::MUL_LONG_2ADDR
                if device.has_long_multiply_add_bug() && feeds_sum(insn, onward()) =>
            {
                let is_entered =
                    is_entered.get_or_insert_with(|| Jumps::of(body).with_handlers(body));
                let is_first = starts_block(&body.insns[..position], is_entered);
                (Shape::LongProductAtTarget, is_first)
            }
            Opcode::NEW_INSTANCE
                if device.has_new_string_bug()
                    && method.symbols.types[insn.index() as usize] == TypeId::STRING =>
            {
                let is_copied = is_copied_before_use(body, insn, onward());
                (Shape::CopiedNewString, is_copied)
            }
            Opcode::MOVE_EXCEPTION if device.may_be_dalvik() => {
                let sure = sure.get_or_insert_with(|| sure_handlers(method, device, body));
                (Shape::UnsureHandler, !sure.contains(&(position as u32)))
            }
            _ => continue,
        };
        if is_there {
            shapes.push(shape);
        }
    }
    shapes
}

/// The positions of the handlers that catch everything, or some class that every device has. A handler can lose that
/// status if a pass removes the last instruction that throws to it under such a class.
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

fn is_filler(insn: &Insn) -> bool {
    insn.op.is_move() || insn.op == Opcode::NOP
}

/// Whether `run`, the code after `compare`, loads a constant before it comes to a branch on the compare's result.
fn is_parted_from_branch(compare: &Insn, run: &[Insn]) -> bool {
    let result = compare.regs[0];
    let end = run.iter().position(|insn| {
        insn.op.is_if() || insn.op.is_switch() || insn.op.can_throw() || insn.writes(result)
    });
    end.is_some_and(|end| {
        run[end].op.is_if()
            && run[end].sources().contains(&result)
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

/// The first branch from `start` on that tests one of the registers `holders`. A register joins those when the value is
/// moved into it, and leaves them when it is overwritten.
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
        let is_read = holders
            .iter()
            .any(|&holder| insn.sources().contains(&holder));
        holders.retain(|&holder| !insn.writes(holder));
        holders.extend((is_read && insn.op.is_move()).then_some(insn.regs[0]));
        is_read && insn.op.is_if()
    })
}

/// Whether `run` computes with the result of `conversion`, or with a copy of it, before any call.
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
                if insn.sources().contains(&double) =>
            {
                return true;
            }
            op if op.is_move() && insn.sources().contains(&double) => double = insn.regs[0],
            _ if insn.writes(double) => break,
            _ => {}
        }
    }
    false
}

/// Whether the first instruction of `run`, moves apart, is a long sum or difference that may read `product`.
fn feeds_sum(product: &Insn, run: &[Insn]) -> bool {
    run.iter().find(|insn| !is_filler(insn)).is_some_and(|sum| {
        matches!(sum.op.without_2addr(), Opcode::ADD_LONG | Opcode::SUB_LONG)
            && (sum.sources().contains(&product.regs[0]) || run[0].op.is_move())
    })
}

/// Whether the instruction after `before` is the first of its block, moves and `nop`s apart. A block counts if it
/// starts the method or is a jump target or handler, unless it directly follows a branch.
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

/// Whether `run` copies the object that `allocation` makes before it calls the object's constructor.
fn is_copied_before_use(body: &Body, allocation: &Insn, run: &[Insn]) -> bool {
    let object = allocation.regs[0];
    let is_use = |insn: &&Insn| {
        insn.writes(object)
            || (insn.op.is_move() && insn.sources().contains(&object))
            || (insn.op.without_range() == Opcode::INVOKE_DIRECT
                && body.args_of(insn).first() == Some(&object))
    };
    let first = run.iter().find(is_use);
    first.is_some_and(|insn| insn.op.is_move() && !insn.writes(object))
}
