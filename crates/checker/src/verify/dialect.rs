//! Where the verifiers of old devices are stricter than today's.

/// The rules that code must keep to verify on every device from this API level on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Dialect(pub(crate) u32);

impl Dialect {
    pub(crate) const CURRENT: Dialect = Dialect(29);

    /// The next level at which a rule falls away.
    pub(crate) fn next(self) -> Option<Dialect> {
        [21, 23, 24, Self::CURRENT.0]
            .into_iter()
            .find(|&level| level > self.0)
            .map(Dialect)
    }

    /// Dalvik gives a constant the type of its first use, and narrows nothing after `instance-of`.
    pub(super) fn includes_dalvik(self) -> bool {
        self.0 <= 20
    }

    pub(super) fn copies_conflicts(self) -> bool {
        self.0 >= 23
    }

    pub(super) fn keeps_locks_through_casts(self) -> bool {
        self.0 >= 24
    }

    /// Two adjacent `const-class` of one class hold the same lock.
    pub(super) fn pairs_class_constants(self) -> bool {
        self.0 >= 29
    }

    /// The source of a move before `instance-of` is narrowed even if it now holds the result of the test.
    pub(super) fn narrows_test_results(self) -> bool {
        self.0 <= 28
    }
}
