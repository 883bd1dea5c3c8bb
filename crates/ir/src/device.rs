//! The bugs of old Android versions that emitted code must avoid.

/// The oldest device that the code must run on.
#[derive(Debug, Clone, Copy)]
pub struct Device {
    pub min_sdk: u32,
    /// Whether a debugger may attach.
    pub debuggable: bool,
}

impl Device {
    /// Dalvik fixes a constant's type at its first use, mistakes one compare that feeds two branches, and reads past a
    /// final `throw` in a method with a backward branch.
    pub fn may_be_dalvik(self) -> bool {
        self.min_sdk <= 20
    }

    /// Android 5 miscompiles `mul/2addr`, a product that replaces its second operand, a narrow constant that is moved or
    /// that follows a compare, a compare or `long-to-int` that writes over its operand, a handler that is a loop header,
    /// and some constructors with no locals.
    pub fn may_be_lollipop(self) -> bool {
        self.min_sdk <= 22
    }

    /// Old verifiers look for `this` in its parameter register. So does a debugger on any device, whatever the table of
    /// locals says; see ART's `StackVisitor::GetThisObject`.
    pub fn pins_this(self) -> bool {
        self.min_sdk <= 22 || self.debuggable
    }

    /// The arm32 interpreter throws the wrong exception if `aget-wide` writes over its array.
    pub fn has_wide_array_get_bug(self) -> bool {
        self.min_sdk <= 27
    }

    /// The verifier narrows the source of a move before `instance-of` even if that register now holds the result.
    pub fn has_instance_of_bug(self) -> bool {
        self.min_sdk <= 28
    }

    /// Android 6's compiler hangs on a `mul-long` and a sum at the start of a block.
    pub fn has_long_multiply_add_bug(self) -> bool {
        self.min_sdk <= 23
    }

    /// The verifier gives a return or `move-exception` of a missing class an edge to the handlers of its try range.
    pub fn has_phantom_throws(self) -> bool {
        self.min_sdk <= 32
    }

    /// The verifier may fail on an element of `filled-new-array` that is of a subclass of the element type.
    pub fn has_filled_array_bug(self) -> bool {
        self.min_sdk <= 34
    }

    /// The JIT miscompiles a new String that is copied before its constructor runs.
    pub fn has_new_string_bug(self) -> bool {
        self.min_sdk <= 28
    }
}
