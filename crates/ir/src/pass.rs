//! The changes that can be turned off, and what each has saved.

macro_rules! passes {
    ($($variant:ident $name:literal $summary:literal,)*) => {
        /// A change to the code that can be turned off.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Pass {
            $(#[doc = $summary] $variant,)*
        }

        impl Pass {
            /// Every pass.
            pub const ALL: &'static [Pass] = &[$(Pass::$variant),*];

            /// The name on the command line and in reports.
            pub fn name(self) -> &'static str {
                match self {
                    $(Pass::$variant => $name,)*
                }
            }

            /// What the pass does, in one line.
            pub fn summary(self) -> &'static str {
                match self {
                    $(Pass::$variant => $summary,)*
                }
            }
        }
    };
}

passes! {
    Copies "copies" "Read the source of a copy in its place",
    Fold "fold" "Compute arithmetic on constants",
    Values "values" "Compute an equal value once",
    Literals "literals" "Put a constant operand into the instruction",
    Constants "constants" "Share one load of a constant among its uses",
    Loads "loads" "Reuse a field or array element that cannot have changed",
    Casts "casts" "Remove casts that cannot fail",
    Builders "builders" "Use the receiver of StringBuilder.append for its result",
    Branches "branches" "Decide, thread and invert branches",
    Switches "switches" "Choose the shortest form of each switch",
    DeadCode "dead-code" "Remove what has no effect",
    Tails "tails" "Share equal ends of blocks",
    Recolour "recolour" "Try other frames and registers",
    Inline "inline" "In a whole program, replace the call of a getter or setter by its field access",
    PrivateCalls "private-calls" "In a whole program, do not compute numbers that a private method ignores",
    Names "names" "Name registers so that equal code has equal bytes",
    Window "window" "Name registers after the layout, so that code repeats what lies near it",
}

/// Which passes may run on a method, and the code units that each has removed from it.
#[derive(Debug, Clone, Copy)]
pub struct Ledger {
    /// Indexed by `Pass as usize`.
    enabled: [bool; Pass::ALL.len()],
    saved: [u32; Pass::ALL.len()],
}

impl Ledger {
    /// A ledger with no savings, in which the passes run that `is_enabled` accepts.
    #[inline]
    pub fn new(is_enabled: impl Fn(Pass) -> bool) -> Ledger {
        Ledger {
            enabled: std::array::from_fn(|index| is_enabled(Pass::ALL[index])),
            saved: [0; Pass::ALL.len()],
        }
    }

    /// The code units that each pass has removed, in the order of [`Pass::ALL`].
    #[inline]
    pub fn saved(&self) -> [u32; Pass::ALL.len()] {
        self.saved
    }

    #[inline]
    pub fn allows(&self, pass: Pass) -> bool {
        self.enabled[pass as usize]
    }

    #[inline]
    pub fn credit(&mut self, pass: Pass, units: u32) {
        self.saved[pass as usize] += units;
    }
}
