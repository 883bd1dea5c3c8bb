//! The allocator against an exact search, on tiny loops.
//!
//! The search tries every way to give registers to the values of a loop in SSA form, with the copies of its phis on the
//! edges. `--nocapture` shows how often the allocator does as well.

use crate::method;
use dexalloc::{Effort, Pass};
use dexalloc_testkit::Random;

const PARAMETERS: usize = 2;
const LOOPS: usize = 400;

/// `a + b` or `a - b`.
#[derive(Clone, Copy)]
struct Operation {
    a: usize,
    b: usize,
    commutes: bool,
}

/// Values are numbered: the parameters, the loop's variables, and the results of the body.
struct Loop {
    /// What each variable starts with, and what it gets for the next round.
    variables: Vec<(usize, usize)>,
    body: Vec<Operation>,
}

impl Loop {
    fn generate(random: &mut Random) -> Loop {
        let (variables, operations) = (2 + random.below(2) as usize, 3 + random.below(3) as usize);
        let mut below = |count: usize| random.below(count as u32) as usize;
        let first = PARAMETERS + variables;
        let body = (first..first + operations).map(|own| Operation {
            a: below(own),
            b: below(own),
            commutes: below(2) == 0,
        });
        let body = body.collect();
        Loop {
            variables: (0..variables)
                .map(|_| {
                    (
                        below(PARAMETERS),
                        PARAMETERS + below(variables + operations),
                    )
                })
                .collect(),
            body,
        }
    }

    fn first_result(&self) -> usize {
        PARAMETERS + self.variables.len()
    }

    /// For each value, the earlier ones that are live where it is defined. `None` if anything is dead or never changes.
    fn conflicts(&self) -> Option<Vec<u32>> {
        let first = self.first_result();
        let invariants = self
            .body
            .iter()
            .fold(0, |set, it| set | 1 << it.a | 1 << it.b)
            & ((1 << PARAMETERS) - 1);
        let mut conflicts = vec![0u32; first + self.body.len()];
        let mut live = self
            .variables
            .iter()
            .fold(invariants, |set, &(_, next)| set | 1 << next);
        for (operation, value) in self.body.iter().zip(first..conflicts.len()).rev() {
            (live >> value & 1 == 1).then_some(())?;
            conflicts[value] = live & !(1 << value);
            live = conflicts[value] | 1 << operation.a | 1 << operation.b;
        }
        for (value, conflicts) in conflicts[..first].iter_mut().enumerate() {
            let earlier = (1 << value) - 1;
            *conflicts = if value < PARAMETERS {
                earlier
            } else {
                earlier & (invariants | !0 << PARAMETERS)
            };
        }
        self.variables
            .iter()
            .any(|&(_, next)| next >= first)
            .then_some(())?;
        self.variables
            .iter()
            .zip(PARAMETERS..)
            .all(|(&(_, next), own)| next != own)
            .then_some(conflicts)
    }

    fn smali(&self) -> String {
        let name = |value: usize| {
            if value < PARAMETERS {
                format!("p{value}")
            } else {
                format!("v{value}")
            }
        };
        let copies = |pick: fn(&(usize, usize)) -> usize| {
            let numbered = || self.variables.iter().zip(PARAMETERS..);
            let reads = numbered()
                .map(|(variable, own)| format!("move v{}, {} |", 20 + own, name(pick(variable))));
            reads
                .chain(numbered().map(|(_, own)| format!("move v{own}, v{} |", 20 + own)))
                .collect::<String>()
        };
        let operations = self
            .body
            .iter()
            .zip(self.first_result()..)
            .map(|(it, own)| {
                format!(
                    "{}-int v{own}, {}, {} |",
                    if it.commutes { "add" } else { "sub" },
                    name(it.a),
                    name(it.b)
                )
            });
        let variables = (PARAMETERS..self.first_result())
            .map(name)
            .collect::<Vec<_>>()
            .join(", ");
        format!(
            ".locals 30 | {} :head | invoke-static {{{variables}}}, LA;->take({})V | {} {} goto :head",
            copies(|variable| variable.0),
            "I".repeat(self.variables.len()),
            operations.collect::<String>(),
            copies(|variable| variable.1),
        )
    }

    /// The call and the `goto` take four units.
    fn units(&self, registers: &[usize]) -> u32 {
        let operations =
            self.body
                .iter()
                .zip(&registers[self.first_result()..])
                .map(|(it, &own)| {
                    if own == registers[it.a] || (it.commutes && own == registers[it.b]) {
                        1
                    } else {
                        2
                    }
                });
        let edge = |pick: fn(&(usize, usize)) -> usize| {
            let moves = self
                .variables
                .iter()
                .zip(&registers[PARAMETERS..])
                .map(|(it, &to)| (to, registers[pick(it)]));
            parallel_move_units(moves.collect())
        };
        4 + operations.sum::<u32>() + edge(|variable| variable.0) + edge(|variable| variable.1)
    }

    /// Registers differ only by name, so each value tries those in use and one new one.
    fn least_units(&self, conflicts: &[u32], registers: &mut Vec<usize>) -> u32 {
        let Some(&own) = conflicts.get(registers.len()) else {
            return self.units(registers);
        };
        let mut least = u32::MAX;
        for register in 0..=registers.iter().max().map_or(0, |highest| highest + 1) {
            if registers
                .iter()
                .enumerate()
                .all(|(value, &other)| other != register || own >> value & 1 == 0)
            {
                registers.push(register);
                least = least.min(self.least_units(conflicts, registers));
                registers.pop();
            }
        }
        least
    }
}

/// One unit for each move, and one for a cycle that no copy leads out of. Three moves hold one cycle at most.
fn parallel_move_units(mut moves: Vec<(usize, usize)>) -> u32 {
    moves.retain(|(to, from)| to != from);
    let is_read = |register: usize| moves.iter().filter(|&&(_, from)| from == register).count();
    let is_written = |register: usize| moves.iter().any(|&(to, _)| to == register);
    let in_cycle: Vec<_> = moves
        .iter()
        .filter(|&&(to, from)| is_read(to) > 0 && is_written(from))
        .collect();
    moves.len() as u32
        + u32::from(in_cycle.len() > 1 && in_cycle.iter().all(|&&(to, _)| is_read(to) == 1))
}

#[test]
fn the_allocator_mostly_finds_the_optimum() {
    let mut random = Random::new(1);
    let loops = std::iter::repeat_with(|| Loop::generate(&mut random));
    let solved = loops.filter_map(|it| {
        Some((
            it.least_units(&it.conflicts()?, &mut Vec::new()),
            it.smali(),
        ))
    });
    let solved: Vec<(u32, String)> = solved.take(LOOPS).collect();
    for (effort, least_percent) in [(Effort::Fast, 85), (Effort::Default, 87), (Effort::Max, 98)] {
        let excess = |(least, smali): &(u32, String)| {
            let tiny = method("static m(II)V", smali)
                .without(Pass::Values)
                .without(Pass::Fold);
            i64::from(
                tiny.with(|options| options.effort = effort)
                    .compile()
                    .units(),
            ) - i64::from(*least)
        };
        let excesses: Vec<i64> = solved.iter().map(excess).collect();
        let (found, worst) = (
            excesses.iter().filter(|&&excess| excess <= 0).count(),
            excesses.iter().max().unwrap(),
        );
        println!("{effort:?}: optimal in {found} of {LOOPS} loops, at worst {worst} units longer");
        assert!(100 * found >= least_percent * LOOPS);
    }
}
