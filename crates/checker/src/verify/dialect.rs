//! Where the verifiers of old devices are stricter than today's.
//!
//! The verifiers of Dalvik and Android 5 cannot be run in tests, so their rules come from the sources of Android 4.4.4
//! and 5.0. The dialect is stricter than Dalvik in two places: Dalvik takes the result of a compare for a boolean, and
//! an element of a null array for zero. A method that relies on either is checked as for Android 5.

/// The rules that code must keep to verify on every device from this API level on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Dialect(pub(crate) u32);

impl Dialect {
    pub(crate) const CURRENT: Dialect = Dialect(29);

    /// The next level at which a rule falls away.
    pub(crate) fn next(self) -> Option<Dialect> {
        [16, 21, 23, 24, Self::CURRENT.0]
            .into_iter()
            .find(|&level| level > self.0)
            .map(Dialect)
    }

    /// Android 4.0 takes an element of a null array for an int, even where the code uses it as a float.
    pub(super) fn types_null_elements_as_ints(self) -> bool {
        self.0 <= 15
    }

    /// Dalvik gives a constant the type of its first use, takes no int for a smaller type, has an edge from
    /// `monitor-exit` to its handlers, and narrows nothing after `instance-of`.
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
