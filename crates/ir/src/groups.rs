//! Many short lists in two flat arrays.

use crate::refill;
use std::marker::PhantomData;

/// A list of items for each key in `0..keys`.
#[derive(Debug, Clone)]
pub struct Groups<K, T> {
    key: PhantomData<K>,
    bounds: Vec<u32>,
    items: Vec<T>,
}

impl<K, T> Default for Groups<K, T> {
    fn default() -> Self {
        Groups {
            key: PhantomData,
            bounds: Vec::new(),
            items: Vec::new(),
        }
    }
}

impl<K: Into<u32>, T: Copy + Default> Groups<K, T> {
    /// Replaces the contents by `pairs`, keeping their order within each key.
    #[inline]
    pub fn fill(&mut self, keys: usize, pairs: impl Iterator<Item = (K, T)> + Clone) {
        refill(&mut self.bounds, keys + 2, 0);
        pairs
            .clone()
            .for_each(|(key, _)| self.bounds[key.into() as usize + 2] += 1);
        self.sum_counts();
        pairs.for_each(|(key, item)| {
            let next = &mut self.bounds[key.into() as usize + 1];
            self.items[*next as usize] = item;
            *next += 1;
        });
    }

    /// Like [`Groups::fill`], where each of `edges` gives two pairs. Plain loops make this several times as fast.
    #[inline]
    pub fn fill_both_ways<E: Copy>(
        &mut self,
        keys: usize,
        edges: &[E],
        ends: impl Fn(E) -> [(K, T); 2],
    ) {
        refill(&mut self.bounds, keys + 2, 0);
        let counts = &mut self.bounds[2..];
        for &edge in edges {
            let [(first, _), (second, _)] = ends(edge);
            counts[first.into() as usize] += 1;
            counts[second.into() as usize] += 1;
        }
        self.sum_counts();
        let (next, items) = (&mut self.bounds[1..], &mut self.items[..]);
        for &edge in edges {
            for (key, item) in ends(edge) {
                let place = &mut next[key.into() as usize];
                items[*place as usize] = item;
                *place += 1;
            }
        }
    }

    fn sum_counts(&mut self) {
        let mut total = 0;
        for bound in &mut self.bounds {
            total += *bound;
            *bound = total;
        }
        if self.items.len() < total as usize {
            self.items.resize(total as usize, T::default());
        }
    }

    #[inline]
    pub fn of(&self, key: K) -> &[T] {
        let key = key.into() as usize;
        &self.items[self.bounds[key] as usize..self.bounds[key + 1] as usize]
    }
}
