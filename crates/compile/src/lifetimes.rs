//! The last stage of the compiler: the new code is made to hold its objects as long as the original does.
//!
//! `dexalloc-relabel` has the rules and finds what to change. This file turns that into instructions.

use crate::settings::{Settings, Source};
use dexalloc_dex::{Body, Insn, NO_INDEX, Opcode};
use dexalloc_emit::{Addition, Emitted, Place};
use dexalloc_flow::{Path, Shape, edges_from};
use dexalloc_ir::{Pass, Unable};
use dexalloc_regalloc::Request;
use dexalloc_relabel::{Clearing, Keepers, Kept, Recompiled, Relabeller, Rules, Unrestored};

/// The highest register into which a constant can be loaded.
const HIGHEST_FOR_CONSTANTS: u32 = 0xff;

/// Keepers lie in the lowest registers, where their moves are shortest, if no more than this many are then withheld from
/// the allocator. With fewer than the other ten low registers, it would need many moves. The number is an estimate.
const MAX_WITHHELD: u32 = 6;

/// A keeper changes after a certain instruction of the original. These passes may lead a path past that instruction, or
/// share it with another path.
pub(crate) const SPOIL_KEEPERS: [Pass; 2] = [Pass::Branches, Pass::Tails];
/// These passes may drop the instruction after which a keeper changes. [`add_keepers`] notices that, so the first try
/// may leave them on.
pub(crate) const MAY_DROP_STEPS: [Pass; 5] = [
    Pass::Casts,
    Pass::DeadCode,
    Pass::Fold,
    Pass::Loads,
    Pass::Values,
];

/// Renames registers of `code`, and adds nulls where that is not enough. With `keepers`, the code has been compiled with
/// [`anchors_for`] them, and the allocator was asked to [`Aid::make_room`] for them.
pub(crate) fn restore(
    relabeller: &mut Relabeller,
    source: Source<'_>,
    settings: &Settings,
    keepers: Option<&Keepers>,
    code: &mut Emitted,
) -> Result<(), Unable> {
    let first_parameter = code.body.registers - code.body.ins;
    let spare = match keepers {
        Some(keepers) if are_low(keepers, settings.reserved) => {
            settings.reserved..settings.reserved + keepers.count
        }
        Some(keepers) => first_parameter - keepers.count - 1..first_parameter,
        None => 0..0,
    };
    let rules = Rules {
        method: source.method,
        pins_this: settings.device().pins_this() && !source.method.is_static(),
        reserved: settings.reserved,
        spare: spare.clone(),
        locals: source.locals.map(|_| &code.locals[..]),
    };
    let from = Recompiled {
        original: source.body,
        stands_for: &code.stands_for,
        with_keepers: keepers.map_or(&[], |keepers| &keepers.sources),
    };
    let clearings = relabeller.restore_lifetimes(&rules, from, &mut code.body);
    let clearings = clearings.map_err(|why| match why {
        Unrestored::TooLarge => Unable::TooLarge,
        Unrestored::LosesObject => Unable::Finaliser,
    })?;
    let mut additions = Vec::new();
    if let Some(keepers) = keepers {
        let is_whole = add_keepers(
            keepers,
            spare.start,
            settings.reserved,
            source.body,
            code,
            &mut additions,
        );
        // A step has lost its instruction. If a pass may have dropped that, the caller must try again without the pass.
        // Otherwise the instruction could not be reached, and the step is not needed.
        if !is_whole
            && MAY_DROP_STEPS
                .iter()
                .any(|&pass| settings.enabled[pass as usize])
        {
            return Err(Unable::Finaliser);
        }
    }
    for Clearing { spot, through } in clearings {
        log::debug!(
            "v{} gets a null before instruction {}",
            spot.register,
            spot.position
        );
        let copy = (through != spot.register).then(|| move_object(spot.register, through));
        for insn in [null(through)].into_iter().chain(copy) {
            if source.locals.is_some() {
                let is_spoilt = reach(&code.body, spot.position as usize, insn.regs[0]);
                code.hide_local(insn.regs[0], |position| is_spoilt[position]);
            }
            additions.push(Addition {
                position: spot.position,
                place: Place::Before,
                insn,
            });
        }
    }
    if additions.is_empty() && keepers.is_none() {
        return Ok(());
    }
    code.insert(&mut additions)?;
    code.pad_handlers_again(settings.device(), source.body)
}

fn are_low(keepers: &Keepers, reserved: u32) -> bool {
    reserved + keepers.count <= MAX_WITHHELD
}

/// What a compilation gets so that it can hold the objects that may have a finaliser.
#[derive(Clone, Copy)]
pub(crate) enum Aid<'a> {
    None,
    /// A low register is withheld from the allocator, and is then free for [`restore`] to move values into.
    IdleRegister,
    Keepers(&'a Keepers),
}

impl<'a> Aid<'a> {
    pub(crate) fn make_room(self, request: &mut Request<'_>) {
        match self {
            Aid::IdleRegister if request.reserved < MAX_WITHHELD => request.reserved += 1,
            Aid::None | Aid::IdleRegister => {}
            Aid::Keepers(keepers) if are_low(keepers, request.reserved) => {
                request.reserved += keepers.count
            }
            // One more holds null, for the keepers that a constant cannot reach.
            Aid::Keepers(keepers) => request.spare = keepers.count + 1,
        }
    }

    pub(crate) fn keepers(self) -> Option<&'a Keepers> {
        match self {
            Aid::Keepers(keepers) => Some(keepers),
            Aid::None | Aid::IdleRegister => None,
        }
    }
}

/// `anchors`, and the positions at which a keeper changes though the compiler may drop the instruction.
pub(crate) fn anchors_for(keepers: &Keepers, original: &Body, anchors: &[u32]) -> Vec<u32> {
    let positions = keepers.steps.keys().map(|&(position, _)| position);
    let mut all: Vec<u32> = positions
        .filter(|&it| needs_anchor(original.insns[it as usize].op))
        .collect();
    all.extend(anchors);
    all.sort_unstable();
    all.dedup();
    all
}

/// Whether a keeper changes in the default arm of a switch, before its first call or branch. That arm may look empty
/// to [`Pass::Switches`], which would then lead other cases through it.
pub(crate) fn changes_in_a_default_arm(keepers: &Keepers, original: &Body) -> bool {
    let mut is_in_bare_arm = false;
    (0..).zip(&original.insns).any(|(position, insn)| {
        let has_step = || {
            keepers
                .steps
                .range((position, 0)..(position + 1, 0))
                .next()
                .is_some()
        };
        let goes_on = insn.op.falls_through() && !insn.op.is_if() && !insn.op.has_arguments();
        is_in_bare_arm = insn.op.is_switch() || (is_in_bare_arm && goes_on);
        is_in_bare_arm && has_step()
    })
}

/// Whether the instruction has no effect and cannot throw.
fn needs_anchor(op: Opcode) -> bool {
    !op.can_throw() && !op.is_move_result() && op != Opcode::MOVE_EXCEPTION
}

/// The keepers lie in the registers from `first`. `low` is a register that nothing uses yet when the method starts.
/// The result tells whether each step has found its instruction, on the paths that it is meant for.
fn add_keepers(
    keepers: &Keepers,
    first: u32,
    low: u32,
    original: &Body,
    code: &mut Emitted,
    additions: &mut Vec<Addition>,
) -> bool {
    let null_register = first + keepers.count;
    let clear = |register: u32| match register {
        ..=HIGHEST_FOR_CONSTANTS => null(register),
        _ => move_object(register, null_register),
    };
    let mut add = |(position, place), insn| {
        additions.push(Addition {
            position,
            place,
            insn,
        })
    };
    if null_register > HIGHEST_FOR_CONSTANTS {
        add((0, Place::Entry), null(low));
        add((0, Place::Entry), move_object(null_register, low));
    }
    for keeper in (0..keepers.count).filter(|&it| keepers.starts_with_null(it)) {
        add((0, Place::Entry), clear(first + keeper));
    }

    let is_target = Shape::of(&code.body).is_target;
    let mut nops = vec![NO_INDEX; original.insns.len()];
    for (position, (insn, &origin)) in (0..).zip(code.body.insns.iter().zip(&code.origins)) {
        if insn.op == Opcode::NOP && origin != NO_INDEX {
            nops[origin as usize] = position;
        }
    }
    // An anchor in an arm of a branch that is gone would run on all paths.
    let mut partners = original.insns.iter().zip(&code.stands_for);
    let mut is_whole =
        !partners.any(|(insn, &at)| at == NO_INDEX && (insn.op.is_if() || insn.op.is_switch()));
    for (&(at, keeper), &kept) in &keepers.steps {
        let (op, keeper) = (original.insns[at as usize].op, first + keeper);
        let mut position = if needs_anchor(op) {
            nops[at as usize]
        } else {
            code.stands_for[at as usize]
        };
        if position == NO_INDEX && op.is_move_result() && kept == Kept::Null {
            position = code.stands_for[at as usize - 1];
        }
        let Some(partner) = code.body.insns.get(position as usize) else {
            is_whole = false;
            continue;
        };
        let insn = match kept {
            Kept::Result => move_object(keeper, partner.regs[0]),
            Kept::CopyOf(other) => move_object(keeper, first + other),
            Kept::Null => clear(keeper),
        };
        // The step takes the place of its anchor.
        if partner.op == Opcode::NOP {
            code.body.insns[position as usize] = Insn {
                pc: partner.pc,
                ..insn
            };
            continue;
        }
        // The verifier narrows a type only if the branch follows the test directly, so the step goes after the branch. If
        // other paths lead to the branch too, nothing is narrowed, and they must not take the step.
        let next = position as usize + 1;
        let is_tested =
            op == Opcode::INSTANCE_OF && code.body.insns[next].op.is_if() && !is_target[next];
        add((position + u32::from(is_tested), Place::After), insn);
    }
    is_whole
}

fn null(register: u32) -> Insn {
    Insn::new(
        Opcode::for_constant(0, false, register),
        [register, 0, 0],
        0,
    )
}

fn move_object(to: u32, from: u32) -> Insn {
    let op = match (to, from) {
        (..=0xf, ..=0xf) => Opcode::MOVE_OBJECT,
        (..=0xff, _) => Opcode::MOVE_OBJECT_FROM16,
        _ => Opcode::MOVE_OBJECT_16,
    };
    Insn::new(op, [to, from, 0], 0)
}

/// By position, whether a value that is put into `register` before `start` may still be there.
fn reach(body: &Body, start: usize, register: u32) -> Vec<bool> {
    let (mut is_reached, mut pending) = (vec![false; body.insns.len()], vec![start]);
    while let Some(position) = pending.pop() {
        if !std::mem::replace(&mut is_reached[position], true) {
            let insn = &body.insns[position];
            let stays = !insn.op.writes_first() || insn.regs[0] != register;
            let onward =
                edges_from(body, position).filter(|edge| stays || edge.path == Path::Throw);
            pending.extend(onward.map(|edge| edge.to));
        }
    }
    is_reached
}
