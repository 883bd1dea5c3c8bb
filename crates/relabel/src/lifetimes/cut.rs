//! A minimum cut of a directed graph, by the method of Ford and Fulkerson.
//!
//! Each arc has a price. A *cut* is a set of arcs without which no path leads from the start to the end. Think of the
//! price as the amount that can flow along the arc. Flow is sent along one path after another until none has room left.
//! The nodes that can then still be reached from the start are the *near side*, and the arcs that leave it are all
//! full. They are a cut of the lowest price, and of all such cuts the nearest to the start.

/// The price of an arc that must not be cut.
pub(super) const UNCUTTABLE: u32 = u32::MAX;

struct Arc {
    to: usize,
    room: u32,
}

pub(super) struct Network {
    /// Arcs come in pairs: `number ^ 1` leads back, and has as much room as has flowed along `number`.
    arcs: Vec<Arc>,
    /// By node, the numbers of the arcs that leave it.
    leaving: Vec<smallvec::SmallVec<[u32; 4]>>,
}

impl Network {
    pub(super) fn new(nodes: usize) -> Network {
        Network {
            arcs: Vec::new(),
            leaving: vec![Default::default(); nodes],
        }
    }

    pub(super) fn add_arc(&mut self, from: usize, to: usize, price: u32) {
        for (from, to, room) in [(from, to, price), (to, from, 0)] {
            self.leaving[from].push(self.arcs.len() as u32);
            self.arcs.push(Arc { to, room });
        }
    }

    /// By node, whether it lies on the near side of the cut. Each unit of the cut's price takes one search of the
    /// network, and `None` means that the searches may take more than `max_steps` in all.
    pub(super) fn near_side(
        mut self,
        start: usize,
        end: usize,
        max_steps: usize,
    ) -> Option<Vec<bool>> {
        for _ in 0..max_steps / (self.leaving.len() + self.arcs.len()) {
            let (is_reached, came_by) = self.search(start, end);
            if !is_reached[end] {
                return Some(is_reached);
            }
            let mut node = end;
            while node != start {
                let (forth, back) = (came_by[node], came_by[node] ^ 1);
                self.arcs[forth].room -= 1;
                self.arcs[back].room += 1;
                node = self.arcs[back].to;
            }
        }
        None
    }

    /// Goes along the arcs that have room until it finds `end`. Tells for each node whether it has come there, and by
    /// which arc.
    fn search(&self, start: usize, end: usize) -> (Vec<bool>, Vec<usize>) {
        let nodes = self.leaving.len();
        let (mut is_reached, mut came_by) = (vec![false; nodes], vec![0; nodes]);
        is_reached[start] = true;
        let mut pending = vec![start];
        while let Some(node) = pending.pop()
            && !is_reached[end]
        {
            for &number in &self.leaving[node] {
                let Arc { to, room } = self.arcs[number as usize];
                if room > 0 && !std::mem::replace(&mut is_reached[to], true) {
                    came_by[to] = number as usize;
                    pending.push(to);
                }
            }
        }
        (is_reached, came_by)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries every network of five nodes whose arcs come from one fixed list, against every way to part its nodes.
    #[test]
    fn no_cut_is_cheaper_or_as_cheap_and_nearer() {
        const END: usize = 4;
        let possible = [
            (0, 1, 1),
            (0, 2, 2),
            (0, 3, 1),
            (1, 2, UNCUTTABLE),
            (2, 1, 1),
            (1, 3, 1),
            (3, 2, 1),
            (2, 3, UNCUTTABLE),
            (1, END, 2),
            (2, END, 1),
            (3, END, UNCUTTABLE),
        ];
        let has = |set: usize, member: usize| set >> member & 1 != 0;
        for choice in 0..1 << possible.len() {
            let arcs = || {
                (0..possible.len())
                    .filter(|&it| has(choice, it))
                    .map(|it| possible[it])
            };
            let price = |side: usize| -> u64 {
                let cut = arcs().filter(|&(from, to, _)| has(side, from) && !has(side, to));
                cut.map(|(.., price)| u64::from(price)).sum()
            };
            let sides = (0..1 << END).filter(|&side| has(side, 0));
            let best = sides.min_by_key(|&side| (price(side), side.count_ones()));

            let mut network = Network::new(END + 1);
            arcs().for_each(|(from, to, price)| network.add_arc(from, to, price));
            let expected: Vec<bool> = (0..=END).map(|node| has(best.unwrap(), node)).collect();
            assert_eq!(
                network.near_side(0, END, usize::MAX),
                Some(expected),
                "{choice:b}"
            );
        }
    }
}
