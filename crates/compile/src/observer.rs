//! How `explain` and the benchmarks watch a method on its way, without a copy of the driver.

use dexalloc_ir::{Cfg, Function};
use dexalloc_regalloc::{Allocation, Lowered};

/// The steps of one method, in their order. The driver takes those from `Lift` to `Allocate`, and its caller the rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Decode,
    Verify,
    Lift,
    Rename,
    /// Only on [`Route::AcrossCalls`](crate::Route::AcrossCalls).
    CrossCalls,
    Passes,
    /// Includes emitting, since each allocation is measured by its code.
    Allocate,
    /// Encoding the code and its lines, and weighing them against the original.
    Encode,
    /// Choosing other register numbers, which deflate better, for the code that is kept, be it new or the original.
    Names,
    Check,
}

/// Is told of each step, and can change nothing.
pub trait Observer {
    fn finished(&mut self, _step: Step) {}

    /// Shows the method as `step` has left it, for the steps from `Lift` to `Passes`.
    fn show_function(&mut self, _step: Step, _function: &Function, _cfg: &Cfg) {}

    /// Shows each allocation that is better than all before it, so the last one shown is that of the candidate.
    fn show_allocation(&mut self, _code: &Lowered, _allocation: &Allocation) {}
}

/// Watches nothing.
impl Observer for () {}
