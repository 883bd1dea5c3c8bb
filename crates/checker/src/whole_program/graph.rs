//! The edges between the instructions of a valid body, for searches that run backward.

use crate::fault::{Checked, Work};
use dexalloc_dex::{Body, Insn, Opcode};
use dexalloc_linking::{Symbols, TypeId};
use fixedbitset::FixedBitSet;

/// A way into an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Edge {
    to: usize,
    pub(super) from: usize,
    /// The instruction at `from` has then written nothing.
    pub(super) is_exception: bool,
}

#[derive(Default)]
pub(super) struct Graph {
    /// Sorted.
    edges: Vec<Edge>,
    pub(super) reached: FixedBitSet,
    pending: Vec<usize>,
}

impl Graph {
    pub(super) fn read(&mut self, body: &Body) -> Checked {
        self.edges.clear();
        self.reached = FixedBitSet::with_capacity(body.insns.len());
        self.reached.insert(0);
        self.pending.clear();
        self.pending.push(0);
        while let Some(from) = self.pending.pop() {
            let handlers = if body.insns[from].op.can_throw() {
                body.handlers_at(from)
            } else {
                &[]
            };
            let normal = successors(body, from).map(|to| (to, false));
            for (to, is_exception) in
                normal.chain(handlers.iter().map(|catch| (catch.target as usize, true)))
            {
                self.edges.push(Edge {
                    to,
                    from,
                    is_exception,
                });
                self.pending.extend((!self.reached.put(to)).then_some(to));
            }
            Work::default().check(8 * self.edges.len(), body, from)?;
        }
        self.edges.sort_unstable();
        Ok(())
    }

    pub(super) fn ways_into(&self, position: usize) -> impl Iterator<Item = Edge> + '_ {
        let later = &self.edges[self.edges.partition_point(|edge| edge.to < position)..];
        later
            .iter()
            .copied()
            .take_while(move |edge| edge.to == position)
    }
}

impl Edge {
    /// Whether the register is written on this way. Valid code never reads half of a pair, so the low half stands for both.
    pub(super) fn writes(self, body: &Body, register: u32) -> bool {
        let insn = &body.insns[self.from];
        !self.is_exception && insn.op.writes_first() && insn.regs[0] == register
    }
}

/// Where control goes if nothing is thrown.
pub(super) fn successors(body: &Body, position: usize) -> impl Iterator<Item = usize> + '_ {
    let insn = &body.insns[position];
    let cases = if insn.op.is_switch() {
        body.cases_of(insn)
    } else {
        &[]
    };
    let next =
        Some(position + 1).filter(|&next| insn.op.falls_through() && next < body.insns.len());
    let target = (insn.op.is_goto() || insn.op.is_if()).then(|| insn.target());
    next.into_iter()
        .chain(target)
        .chain(cases.iter().map(|case| case.target as usize))
}

/// The type of each argument of an invoke, with the number of its first word. A receiver counts as an `Object`.
pub(super) fn arguments<'a>(
    symbols: &'a Symbols<'a>,
    call: &Insn,
) -> impl Iterator<Item = (TypeId, usize)> + use<'a> {
    let has_receiver = !matches!(
        call.op.without_range(),
        Opcode::INVOKE_STATIC | Opcode::INVOKE_CUSTOM
    );
    let parameters = symbols
        .proto_of_call(call)
        .map_or(&[][..], |proto| symbols.parameters_of(proto));
    with_words(
        has_receiver
            .then_some(TypeId::OBJECT)
            .into_iter()
            .chain(parameters.iter().copied()),
    )
}

/// Pairs each type with the number of words before it.
pub(super) fn with_words(
    types: impl Iterator<Item = TypeId>,
) -> impl Iterator<Item = (TypeId, usize)> {
    types.scan(0, |word, ty| {
        Some((
            ty,
            std::mem::replace(word, *word + 1 + usize::from(ty.is_wide())),
        ))
    })
}
