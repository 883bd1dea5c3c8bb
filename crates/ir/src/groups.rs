//! Many short lists in two flat arrays.

use crate::refill;

/// A list of items for each key in `0..keys`.
#[derive(Debug, Clone)]
pub struct Groups<T> {
    bounds: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Groups<T> {
    fn default() -> Self {
        Groups {
            bounds: Vec::new(),
            items: Vec::new(),
        }
    }
}

impl<T: Copy + Default> Groups<T> {
    /// Replaces the contents by `pairs`, keeping their order within each key.
    #[inline]
    pub fn fill(&mut self, keys: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) {
        refill(&mut self.bounds, keys + 2, 0);
        pairs
            .clone()
            .for_each(|(key, _)| self.bounds[key as usize + 2] += 1);
        let mut total = 0;
        for bound in &mut self.bounds {
            total += *bound;
            *bound = total;
        }
        self.items.resize(total as usize, T::default());
        pairs.for_each(|(key, item)| {
            let next = &mut self.bounds[key as usize + 1];
            self.items[*next as usize] = item;
            *next += 1;
        });
    }

    #[inline]
    pub fn of(&self, key: u32) -> &[T] {
        &self.items[self.bounds[key as usize] as usize..self.bounds[key as usize + 1] as usize]
    }
}
