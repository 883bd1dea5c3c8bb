//! Disjoint sets of small numbers.

#[derive(Default)]
pub(crate) struct Sets {
    parents: Vec<u32>,
}

impl Sets {
    pub(crate) fn clear(&mut self) {
        self.parents.clear();
    }

    pub(crate) fn len(&self) -> u32 {
        self.parents.len() as u32
    }

    /// Makes a set of the next number, and returns that.
    pub(crate) fn add(&mut self) -> u32 {
        self.parents.push(self.len());
        self.len() - 1
    }

    /// The lowest member of the set that holds `member`.
    pub(crate) fn find(&mut self, mut member: u32) -> u32 {
        while self.parents[member as usize] != member {
            let grandparent = self.parents[self.parents[member as usize] as usize];
            self.parents[member as usize] = grandparent;
            member = grandparent;
        }
        member
    }

    pub(crate) fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.find(a), self.find(b));
        self.parents[a.max(b) as usize] = a.min(b);
    }
}
