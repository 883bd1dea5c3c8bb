//! What a repair changes, and the choice of the frame and of copies of parameters.

use super::code::Code;
use super::flow::Flow;
use super::forms::{self, LIST_REACH};
use super::planner::Planner;
use super::registers::{NearSet, Value};
use crate::MethodText;
use crate::fault::Problem;
use dexalloc_checker::{Checker, Token};
use dexalloc_dex::Opcode;
use dexalloc_linking::Method;
use hashbrown::HashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The low registers that copies of parameters may take, so that the rest is left for scratch and for the next patch.
const PINNED_WORDS: u32 = 8;
/// A larger frame moves the parameters, which can call for a still larger one, though only a few times.
const GROWTH_ROUNDS: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Move {
    pub(super) to: u32,
    pub(super) from: Value,
}

/// The change at one instruction. The lists run in the order of these fields.
#[derive(Debug, Default)]
pub(super) struct Change {
    /// Restores of what an instruction that leads here borrowed. They follow a `move-exception`.
    pub(super) arrival: Vec<Move>,
    pub(super) before: Vec<Move>,
    /// The new opcode and registers.
    pub(super) form: Option<(Opcode, Vec<u32>)>,
    pub(super) after: Vec<Move>,
    /// Keeps the mirror of the result up to date.
    pub(super) mirror: Option<Move>,
    /// What a branch does on the way to its target.
    pub(super) taken: Vec<Move>,
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    /// Copies of parameters that are never written, made once at the start.
    pub(super) pins: Vec<Move>,
    /// The mirrors of parameters.
    pub(super) entry: Vec<Move>,
    /// By position.
    pub(super) changes: BTreeMap<usize, Change>,
}

impl Plan {
    /// The number of lines that are changed or added.
    pub(super) fn lines(&self) -> usize {
        let lines = |change: &Change| {
            let moves = [
                &change.arrival,
                &change.before,
                &change.after,
                &change.taken,
            ]
            .map(Vec::len);
            moves.iter().sum::<usize>()
                + usize::from(change.form.is_some())
                + usize::from(change.mirror.is_some())
        };
        self.pins.len() + self.entry.len() + self.changes.values().map(lines).sum::<usize>()
    }
}

/// Registers that are added to the frame.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Room {
    /// For ranges, and for values that are saved during one instruction.
    pub(super) scratch: u32,
    /// The last locals, each of which always holds what a borrowed register should.
    pub(super) mirrors: u32,
}

/// Where the arguments of a call may be gathered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ranges {
    InFreeRegisters,
    /// Also over live values, which step aside for the call.
    Anywhere,
}

/// Why an attempt gives no plan.
pub(super) enum Obstacle {
    /// This much more is needed.
    Room(Room),
    /// The instruction at this position has no registers to borrow.
    Stuck(usize),
}

/// Plans the repair of the method whose verification gave `token`.
pub(super) fn plan<'a>(
    checker: &mut Checker,
    token: Token,
    method: Method<'a>,
    text: &'a MethodText,
) -> Result<(Code<'a>, Plan), Box<Problem>> {
    let (code, plan) = plan_with(checker, token, method, text, Ranges::InFreeRegisters)?;
    // A larger frame may push the parameters out of reach, which changes lines far from the patch.
    let compact = (code.growth > 0)
        .then(|| plan_with(checker, token, method, text, Ranges::Anywhere).ok())
        .flatten();
    let is_better = |(frame, changes): &(Code<'_>, Plan)| {
        (changes.lines(), frame.growth) < (plan.lines(), code.growth)
    };
    Ok(compact.filter(is_better).unwrap_or((code, plan)))
}

fn plan_with<'a>(
    checker: &mut Checker,
    token: Token,
    method: Method<'a>,
    text: &'a MethodText,
    ranges: Ranges,
) -> Result<(Code<'a>, Plan), Box<Problem>> {
    let mut room = Room::default();
    for _ in 0..GROWTH_ROUNDS {
        let code = Code::new(method, text, token, room.scratch + room.mirrors);
        if code.locals() + text.body.ins > u32::from(u16::MAX) {
            break;
        }
        let flow = Flow::new(&code);
        match Planner::new(checker, &code, &flow, room, Vec::new()).run(ranges) {
            Ok(mut plan) => {
                let pins = choose_pins(&code, &flow, room);
                if !pins.is_empty()
                    && let Ok(pinned) = Planner::new(checker, &code, &flow, room, pins).run(ranges)
                    && pinned.lines() < plan.lines()
                {
                    plan = pinned;
                }
                return Ok((code, plan));
            }
            Err(Obstacle::Room(more)) => {
                room = Room {
                    scratch: room.scratch + more.scratch,
                    mirrors: room.mirrors + more.mirrors,
                };
            }
            Err(Obstacle::Stuck(position)) => {
                let offset = text.layout.insns[position].registers.start;
                let cause = "the instruction has more operands than any form of it can take";
                return Err(Problem::new(
                    offset,
                    cause,
                    "a call takes at most 255 registers",
                ));
            }
        }
    }
    let cause = "the repair needs more registers than a frame can have";
    Err(Problem::new(
        text.layout.frame.0.start,
        cause,
        "lower this number",
    ))
}

/// Gives unused low registers to the parameters that are most often out of reach and that never change, in value or type.
fn choose_pins(code: &Code<'_>, flow: &Flow, room: Room) -> Vec<Move> {
    let mut uses: HashMap<u32, usize> = HashMap::new();
    for position in 0..code.len() {
        if let Some((op, operands)) = super::planner::widened(code, position) {
            let distant = operands
                .iter()
                .filter(|operand| !forms::is_in_reach(op, operand.value));
            distant.for_each(|operand| *uses.entry(operand.value.register).or_default() += 1);
        }
    }
    let narrowed = flow
        .narrowings
        .values()
        .flat_map(|narrowing| [Some(narrowing.tested), narrowing.source])
        .flatten();
    for changed in (0..code.len())
        .filter_map(|position| code.result(position))
        .chain(narrowed)
    {
        changed.words().for_each(|word| _ = uses.remove(&word));
    }
    let uses_of = |parameter: &Value| uses.get(&parameter.register).copied().unwrap_or(0);
    let mut parameters: Vec<Value> = code
        .parameters()
        .filter(|parameter| uses_of(parameter) > 1)
        .collect();
    parameters.sort_by_key(|parameter| Reverse(uses_of(parameter)));
    let low = NearSet::of(0..(code.locals() - room.mirrors).min(LIST_REACH + 1));
    let mut unused = low - code.named().map(Value::words).collect();
    let mut words_left = PINNED_WORDS;
    let pin = |from: Value| {
        let to = unused.starts(from.width()).first()?;
        words_left = words_left.checked_sub(from.width())?;
        unused = unused - NearSet::of(from.at(to).words());
        Some(Move { to, from })
    };
    parameters.into_iter().filter_map(pin).collect()
}
