//! Coalescing. A chunk is a set of values at fixed distances from each other, which gets its registers as one.
//!
//! The parameters start as one chunk, as do the arguments of each range call. Affinities then merge chunks, heaviest
//! first, wherever no two values that interfere would overlap. Colouring takes a chunk apart again if it finds no room.

use crate::frame::Frame;
use crate::interference::{Interference, Tie};
use crate::lower::Lowered;
use crate::request::Strategy;
use crate::{LOW, NO_REGISTER, Request};
use dexalloc_ir::{Groups, Value, ValueMap, refill};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Member {
    pub(crate) root: Value,
    /// The next of a ring through the chunk.
    next: Value,
    /// The distance from the root's register.
    pub(crate) offset: i32,
    /// The rest is kept for roots only: the number of members, and the registers that the root may have.
    size: u32,
    pub(crate) lowest: i32,
    pub(crate) highest: i32,
}

#[derive(Debug, Default)]
pub(crate) struct Chunks {
    pub(crate) members: ValueMap<Member>,
    /// The affinities of each value.
    pub(crate) ties: Groups<Value, u32>,
    /// Whether each affinity has merged two chunks.
    pub(crate) is_merged: Vec<bool>,
    /// Values that must follow each other.
    followers: ValueMap<Value>,
    order: Vec<(u32, u32)>,
    reserved: u32,
    pub(crate) old_locals: u32,
    pub(crate) frame: Frame,
    parts: Vec<Value>,
}

impl Chunks {
    pub(crate) fn coalesce(
        &mut self,
        code: &Lowered,
        graph: &Interference,
        request: &Request,
        frame: Frame,
        strategy: Strategy,
    ) {
        let function = &code.function;
        (self.reserved, self.frame) = (request.reserved, frame);
        self.old_locals = request.old_locals;
        self.members.clear();
        for value in (0..graph.nodes.len() as u32).map(Value) {
            self.members.push(self.alone(graph, value));
        }
        refill(&mut self.followers, graph.nodes.len(), Value::NONE);
        let ranges = graph
            .range_calls()
            .map(|(index, _)| function.args(function.inst(index)));
        for pair in ranges
            .chain([function.parameters()])
            .flat_map(|row| row.windows(2))
        {
            self.followers[pair[0]] = pair[1];
            self.join(pair[0], pair[1], graph.nodes[pair[0]].width() as i32);
        }
        if let Some(&first) = function.parameters().first() {
            self.fix(first);
        }
        let ends = graph
            .affinities
            .iter()
            .zip(0..)
            .flat_map(|(affinity, number)| [(affinity.a, number), (affinity.b, number)]);
        self.ties.fill(graph.nodes.len(), ends);
        refill(&mut self.is_merged, graph.affinities.len(), false);
        self.order.clear();
        for (affinity, number) in graph
            .affinities
            .iter()
            .zip(0..)
            .filter(|(affinity, _)| affinity.tie != Tie::Wish)
        {
            self.order.push((
                u32::MAX - strategy.jitter(affinity.weight * 16, number),
                u32::MAX - number,
            ));
        }
        self.order.sort_unstable();
        for place in 0..self.order.len() {
            let number = (u32::MAX - self.order[place].1) as usize;
            let affinity = graph.affinities[number];
            let (hint_a, hint_b) = (code.traits[affinity.a].hint, code.traits[affinity.b].hint);
            // A later round keeps to the plan of the one before.
            let was_apart = hint_a != hint_b
                && hint_a != NO_REGISTER
                && hint_b != NO_REGISTER
                && hint_a.min(hint_b) <= LOW;
            if !was_apart && self.can_merge(graph, affinity.a, affinity.b, affinity.tie) {
                self.join(affinity.a, affinity.b, 0);
                self.is_merged[number] = true;
            }
        }
    }

    #[inline]
    fn alone(&self, graph: &Interference, value: Value) -> Member {
        let (reserved, top, node) = (self.reserved, self.frame.top, &graph.nodes[value]);
        let highest = if node.is_parameter {
            i32::MAX / 2
        } else {
            (node.limit as i32).min(top as i32 - node.width() as i32)
        };
        Member {
            root: value,
            next: value,
            offset: 0,
            size: 1,
            lowest: reserved as i32,
            highest,
        }
    }

    /// Ties the chunk of the first parameter to its place in the frame.
    fn fix(&mut self, first: Value) {
        let Member { root, offset, .. } = self.members[first];
        let register = self.frame.base as i32 - offset;
        (self.members[root].lowest, self.members[root].highest) = (register, register);
    }

    #[inline]
    pub(crate) fn ring(&self, root: Value) -> impl Iterator<Item = Value> + '_ {
        std::iter::successors(Some(root), move |&value| {
            Some(self.members[value].next).filter(|&next| next != root)
        })
    }

    fn can_merge(&self, graph: &Interference, a: Value, b: Value, tie: Tie) -> bool {
        let (mut small, mut large) = (self.members[a], self.members[b]);
        if small.root == large.root {
            return false;
        }
        if self.members[small.root].size > self.members[large.root].size {
            (small, large) = (large, small);
        }
        let shift = large.offset - small.offset;
        let lowest = self.members[large.root]
            .lowest
            .max(self.members[small.root].lowest - shift);
        let highest = self.members[large.root]
            .highest
            .min(self.members[small.root].highest - shift);
        if lowest > highest || (tie == Tie::TwoAddress && lowest + large.offset > LOW as i32) {
            return false;
        }
        self.ring(small.root).all(|value| {
            let (start, width) = (
                self.members[value].offset + shift,
                graph.nodes[value].width() as i32,
            );
            graph.neighbours(value).iter().all(|neighbour| {
                let other = &self.members[neighbour.value()];
                other.root != large.root
                    || other.offset >= start + width
                    || other.offset + graph.nodes[neighbour.value()].width() as i32 <= start
                    || (neighbour.is_coalescible() && other.offset == start)
            })
        })
    }

    /// Merges two chunks so that `b` lies `distance` registers above `a`.
    fn join(&mut self, a: Value, b: Value, distance: i32) {
        let (mut kept, mut gone) = (self.members[a].root, self.members[b].root);
        let mut shift = self.members[a].offset + distance - self.members[b].offset;
        if self.members[gone].size > self.members[kept].size {
            (kept, gone, shift) = (gone, kept, -shift);
        }
        let old = self.members[gone];
        let mut value = gone;
        for _ in 0..old.size {
            let member = &mut self.members[value];
            (member.root, member.offset, value) = (kept, member.offset + shift, member.next);
        }
        let root = &mut self.members[kept];
        root.size += old.size;
        root.lowest = root.lowest.max(old.lowest - shift);
        root.highest = root.highest.min(old.highest - shift);
        self.members[gone].next = std::mem::replace(&mut root.next, old.next);
    }

    /// The tie that a chunk would give up first.
    pub(crate) fn weakest_tie(&self, graph: &Interference, root: Value) -> Option<Tie> {
        let numbers = self.ring(root).flat_map(|value| self.ties.of(value));
        numbers
            .filter(|&&number| self.is_merged[number as usize])
            .map(|&number| graph.affinities[number as usize].tie)
            .max()
    }

    /// Undoes the merges of a chunk, which holds no parameter, that `tie` or a weaker one made. Gives the roots of the parts.
    pub(crate) fn dissolve(&mut self, graph: &Interference, root: Value, tie: Tie) -> &[Value] {
        let mut parts = std::mem::take(&mut self.parts);
        parts.clear();
        parts.extend(self.ring(root));
        for &value in &parts {
            self.members[value] = self.alone(graph, value);
        }
        for &value in &parts {
            if let Some(follower) = self.followers[value].get() {
                self.join(value, follower, graph.nodes[value].width() as i32);
            }
            for place in 0..self.ties.of(value).len() {
                let number = self.ties.of(value)[place] as usize;
                let affinity = graph.affinities[number];
                self.is_merged[number] &= affinity.tie < tie;
                if self.is_merged[number] && affinity.a == value {
                    self.join(affinity.a, affinity.b, 0);
                }
            }
        }
        parts.retain(|&value| self.members[value].root == value);
        self.parts = parts;
        &self.parts
    }
}
