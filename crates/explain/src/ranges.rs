//! The live ranges of the registers of a DEX body, instruction by instruction, for drawing.

use dexalloc_dex::{Body, Insn};
use dexalloc_flow::{Predecessors, live_out};
use std::cmp::Reverse;

/// One bit for each lane.
pub(crate) type Lanes = u32;
/// More bars would leave no room for the code.
const MAX_LANES: usize = 20;

/// The registers that an instruction reads, and those that it writes, with both halves of each pair.
pub(crate) fn registers_of(body: &Body, insn: &Insn) -> (Vec<u32>, Vec<u32>) {
    if insn.op.has_arguments() {
        return (body.args_of(insn).to_vec(), Vec::new());
    }
    let (mut read, mut written) = (Vec::new(), Vec::new());
    for (operand, (ty, &low)) in insn.op.info().operands.iter().zip(&insn.regs).enumerate() {
        let halves = low..=low + u32::from(ty.is_wide());
        if operand == 0 && insn.op.writes_first() {
            written.extend(halves.clone());
        }
        if operand > 0 || insn.op.reads_first() {
            read.extend(halves);
        }
    }
    (read, written)
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Step {
    pub(crate) reads: Lanes,
    pub(crate) writes: Lanes,
    pub(crate) live_in: Lanes,
    /// On any way on but an exception.
    pub(crate) live_out: Lanes,
}

pub(crate) struct Ranges {
    /// The register of each lane, ascending.
    pub(crate) registers: Vec<u32>,
    /// The number of registers that are named but have no lane.
    pub(crate) hidden: usize,
    /// One for each instruction.
    pub(crate) steps: Vec<Step>,
}

impl Ranges {
    /// The lanes go to the registers that the first `shown` instructions name most often.
    pub(crate) fn new(body: &Body, shown: usize) -> Ranges {
        let operands: Vec<_> = body
            .insns
            .iter()
            .map(|insn| registers_of(body, insn))
            .collect();
        let mut named: Vec<u32> = operands
            .iter()
            .take(shown)
            .flat_map(|(read, written)| read.iter().chain(written))
            .copied()
            .collect();
        named.sort_unstable();
        let mut counted: Vec<&[u32]> = named.chunk_by(|a, b| a == b).collect();
        counted.sort_by_key(|mentions| Reverse(mentions.len()));
        let mut registers: Vec<u32> = counted
            .iter()
            .take(MAX_LANES)
            .map(|mentions| mentions[0])
            .collect();
        registers.sort_unstable();

        let lanes = |named: &[u32]| {
            named
                .iter()
                .filter_map(|register| registers.binary_search(register).ok())
                .fold(0, |lanes, lane| lanes | 1 << lane)
        };
        let step = |(read, written): &(Vec<u32>, Vec<u32>)| Step {
            reads: lanes(read),
            writes: lanes(written),
            ..Step::default()
        };
        let mut steps: Vec<Step> = operands.iter().map(step).collect();
        propagate(body, &mut steps);
        Ranges {
            hidden: counted.len() - registers.len(),
            registers,
            steps,
        }
    }
}

fn propagate(body: &Body, steps: &mut [Step]) {
    let reads = steps.iter().map(|step| step.reads).collect();
    let live_in = Predecessors::new(body).live_in(reads, |position| steps[position].writes);
    for (position, step) in steps.iter_mut().enumerate() {
        step.live_in = live_in[position];
        step.live_out = live_out(body, &live_in, position);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dexalloc_smali::Program;

    #[test]
    fn pairs_loops_and_handlers_keep_registers_live() {
        let text = ".class LA; .method static f(IJ)J .registers 4
            const/4 v0, 1
            :again
            div-int v0, v1, v1
            :end
            if-nez v1, :again
            return-wide v2
            :caught
            int-to-long v2, v0
            return-wide v2
            .catchall {:again .. :end} :caught
            .end method";
        let program = Program::parse(text).unwrap();
        let ranges = Ranges::new(&program.methods[0].body, usize::MAX);
        let live: Vec<_> = ranges
            .steps
            .iter()
            .map(|step| (step.live_in, step.live_out))
            .collect();
        assert_eq!(
            live,
            [
                (0b1110, 0b1111),
                (0b1111, 0b1111),
                (0b1111, 0b1111),
                (0b1100, 0),
                (0b0001, 0b1100),
                (0b1100, 0)
            ]
        );
    }
}
