//! Machine code as a graph of single instructions. A jump is only an edge; layout decides where it needs a `goto`.

use crate::locals::Binding;
use dexalloc_dex::{Insn, NO_INDEX, Opcode, Span};
use dexalloc_ir::{CopyCause, refill};

pub(crate) type NodeId = u32;

/// One instruction, with its `move-result` if it has one.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Node {
    /// `list` is into [`Graph::args`], or into [`Graph::edges`] for a switch.
    pub(crate) insn: Insn,
    pub(crate) move_result: Option<(Opcode, u32)>,
    pub(crate) next: NodeId,
    /// Where an `if` goes.
    pub(crate) target: NodeId,
    /// Into [`Graph::edges`].
    pub(crate) handlers: Span,
    /// The node that does this one's work: itself, unless it is gone.
    pub(crate) substitute: NodeId,
    /// Into the function's instructions, or `NO_INDEX`.
    pub(crate) inst: u32,
    pub(crate) origin: u32,
    pub(crate) cause: CopyCause,
    /// Into [`Graph::bindings`]: the locals that a debugger can show before the instruction runs.
    pub(crate) locals: Span,
    pub(crate) is_reachable: bool,
}

impl Node {
    #[inline]
    pub(crate) fn units(&self) -> u32 {
        self.insn.op.info().format.units() + u32::from(self.move_result.is_some())
    }

    /// Swaps the two ways out of an `if`.
    pub(crate) fn invert(&mut self) {
        self.insn.op.0 ^= 1;
        std::mem::swap(&mut self.next, &mut self.target);
    }
}

/// The nodes are in the order of the code.
#[derive(Debug, Default)]
pub(crate) struct Graph {
    pub(crate) nodes: Vec<Node>,
    pub(crate) entry: NodeId,
    pub(crate) args: Vec<u32>,
    /// The key or caught type, and the target, of each case and handler.
    pub(crate) edges: Vec<(u32, NodeId)>,
    pub(crate) bindings: Vec<Binding>,
    pending: Vec<NodeId>,
    ways_in: Vec<u32>,
}

impl Graph {
    #[inline]
    pub(crate) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    #[inline]
    pub(crate) fn resolve(&self, mut id: NodeId) -> NodeId {
        while let Some(node) = self
            .nodes
            .get(id as usize)
            .filter(|node| node.substitute != id)
        {
            id = node.substitute;
        }
        id
    }

    pub(crate) fn edges_of(&self, span: Span) -> impl Iterator<Item = (u32, NodeId)> + Clone + '_ {
        self.edges[span.range()]
            .iter()
            .map(|&(label, to)| (label, self.resolve(to)))
    }

    /// Drops branches that decide nothing, points all edges past the nodes that are gone, and finds what can be reached.
    pub(crate) fn tidy(&mut self) {
        for id in (0..self.nodes.len()).rev() {
            let (next, target) = (
                self.resolve(self.nodes[id].next),
                self.resolve(self.nodes[id].target),
            );
            let insn = self.nodes[id].insn;
            let is_idle = (insn.op.is_if() && next == target)
                || (insn.op.is_switch() && self.edges_of(insn.list).all(|(_, to)| to == next));
            let node = &mut self.nodes[id];
            if is_idle && next != id as u32 && node.substitute == id as u32 {
                node.substitute = next;
            }
            node.is_reachable = false;
        }
        self.entry = self.resolve(self.entry);
        refill(&mut self.ways_in, self.nodes.len(), 0);
        self.pending.push(self.entry);
        while let Some(mut id) = self.pending.pop() {
            while id != NO_INDEX {
                self.ways_in[id as usize] += 1;
                let node = self.node(id);
                if node.is_reachable {
                    break;
                }
                let (next, target) = (self.resolve(node.next), self.resolve(node.target));
                let cases = if node.insn.op.is_switch() {
                    node.insn.list
                } else {
                    Span::default()
                };
                for edge in node.handlers.range().chain(cases.range()) {
                    self.edges[edge].1 = self.resolve(self.edges[edge].1);
                    self.pending.push(self.edges[edge].1);
                }
                if target != NO_INDEX {
                    self.pending.push(target);
                }
                let node = &mut self.nodes[id as usize];
                (node.next, node.target, node.is_reachable) = (next, target, true);
                id = next;
            }
        }
    }

    /// The number of edges into a node at the last [`Graph::tidy`].
    #[inline]
    pub(crate) fn ways_in(&self, id: NodeId) -> u32 {
        self.ways_in[id as usize]
    }

    /// Turns a move that leads to a return of its result into a return of its source.
    pub(crate) fn shorten_returns(&mut self) {
        for id in (0..self.nodes.len()).rev() {
            let node = &self.nodes[id];
            if node.insn.op.is_move() && node.insn.regs[1] <= 0xff {
                let exit = *self.node(node.next);
                if exit.insn.op.is_return()
                    && exit.insn.op != Opcode::RETURN_VOID
                    && exit.insn.regs[0] == node.insn.regs[0]
                {
                    let insn = Insn::new(exit.insn.op, [node.insn.regs[1], 0, 0], 0);
                    self.nodes[id] = Node {
                        insn,
                        next: NO_INDEX,
                        inst: NO_INDEX,
                        origin: exit.origin,
                        ..*node
                    };
                }
            }
        }
        self.tidy();
    }
}
