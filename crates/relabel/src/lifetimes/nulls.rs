//! Finds few places at which nulls mend all leaks of a body.
//!
//! A null just before each leak always does it. But one dead object often leaks on several paths, and then one null
//! before they part is enough:
//!
//! ```text
//! 0  move-result-object v0        the holder
//! 1  invoke-static {v0}, use
//! 2  if-eqz v1, 5                 a null before this mends both leaks
//! 3  invoke-static {}, left       a leak of v0
//! 4  return-void
//! 5  invoke-static {}, right      another
//! ```
//!
//! Every path on which an object comes from its holder to a leak must pass a null. So the places are a minimum cut of
//! those paths, for each register on its own. A null must not stand where something *needs* the register: where a path
//! from there reads it, or must still have its object for the sake of a finaliser. Nor may it part two instructions
//! that belong together. Of all the smallest cuts, the one nearest to the leaks is taken, whose nulls run on the fewest
//! other paths. Registers from [`FOLLOWED`] up are rare, and get a null for each leak.

use super::cut::{Network, UNCUTTABLE};
use super::objects::start_of_inseparable_run;
use super::{Demands, Spot};
use crate::operands::{Access, FOLLOWED, Registers, overwrites, run_of};
use dexalloc_dex::{Body, Opcode};
use dexalloc_flow::{Liveness, Path, edges_from};

/// The steps that the cut of one register may take for each instruction of the method, which keeps the time linear. A
/// register that needs more gets a null for each leak. This is enough for about a hundred nulls.
const STEPS_PER_INSN: usize = 512;

/// The spots before which nulls must go. `demands` are those of `body`.
pub(crate) fn places_for_nulls(body: &Body, liveness: &Liveness, demands: &Demands) -> Vec<Spot> {
    let mut leaks = demands.leaks.clone();
    if leaks.len() < 2 {
        return leaks;
    }
    let needed = needed_registers(body, liveness, demands);
    leaks.sort_unstable_by_key(|spot| (spot.register, spot.position));
    let mut places = Vec::new();
    for leaks in leaks.chunk_by(|one, other| one.register == other.register) {
        let register = leaks[0].register;
        if leaks.len() == 1 || register >= FOLLOWED {
            places.extend(leaks);
            continue;
        }
        let can_take_null = |position: usize| {
            let op = body.insns[position].op;
            needed[position] & run_of(register, 1) == 0
                && !op.is_move_result()
                && op != Opcode::MOVE_EXCEPTION
                && start_of_inseparable_run(body, &liveness.shape, position) == position
        };
        let holders = demands.leaking_holders.iter().map(|&it| it as usize);
        let holders = holders.filter(|&holder| body.insns[holder].regs[0] == register);
        places.extend(cut_paths(body, holders, leaks, can_take_null));
    }
    places
}

/// By position, the followed registers that are needed before it.
fn needed_registers(body: &Body, liveness: &Liveness, demands: &Demands) -> Vec<Registers> {
    let mut accesses: Vec<Access> = liveness.access.clone();
    for (spot, _) in &demands.kept {
        accesses[spot.position as usize].reads |= run_of(spot.register, 1);
    }
    let mut needed = Vec::new();
    // If the solver gives up, it takes all registers for needed, and the nulls stay at their leaks.
    let _ = (liveness.shape).solve_backward(body, |position| accesses[position], &mut needed);
    needed
}

/// Cuts the paths from `holders` to `leaks`, which are all of one register and sorted.
///
/// Each position is two nodes of the network, one on either side of the place for a null, and the arc between them
/// stands for that null. All arcs run against the flow of control, so that the cut lies near the leaks.
fn cut_paths(
    body: &Body,
    holders: impl Iterator<Item = usize>,
    leaks: &[Spot],
    can_take_null: impl Fn(usize) -> bool,
) -> Vec<Spot> {
    let (register, length) = (leaks[0].register, body.insns.len());
    let before_null = |position: usize| 2 * position;
    let after_null = |position: usize| 2 * position + 1;
    let (all_leaks, all_holders) = (2 * length, 2 * length + 1);
    let mut network = Network::new(2 * length + 2);

    let mut pending = Vec::new();
    for holder in holders {
        network.add_arc(before_null(holder + 1), all_holders, UNCUTTABLE);
        pending.push(holder + 1);
    }
    let mut is_visited = vec![false; length];
    while let Some(position) = pending.pop() {
        if std::mem::replace(&mut is_visited[position], true) {
            continue;
        }
        let is_leak = (leaks.binary_search_by_key(&position, |it| it.position as usize)).is_ok();
        let can_be_cut = is_leak || can_take_null(position);
        let price = if can_be_cut { 1 } else { UNCUTTABLE };
        network.add_arc(after_null(position), before_null(position), price);
        if is_leak {
            network.add_arc(all_leaks, after_null(position), UNCUTTABLE);
            continue;
        }
        let stays = !overwrites(&body.insns[position], register);
        for edge in edges_from(body, position).filter(|edge| stays || edge.path == Path::Throw) {
            network.add_arc(before_null(edge.to), after_null(position), UNCUTTABLE);
            pending.push(edge.to);
        }
    }

    let Some(is_near) = network.near_side(all_leaks, all_holders, STEPS_PER_INSN * length) else {
        return leaks.to_vec();
    };
    let is_cut =
        |&position: &usize| is_near[after_null(position)] && !is_near[before_null(position)];
    let spot = |position: usize| Spot {
        position: position as u32,
        register,
    };
    (0..length).filter(is_cut).map(spot).collect()
}
