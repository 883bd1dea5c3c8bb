//! The changes that cross calls: inlining, and the unused arguments and results of private methods.

mod survey;
#[cfg(feature = "stages")]
pub(crate) mod visits;

pub(crate) use survey::survey;

use crate::Pass;
use crate::compile::{Compiler, Settings, Source};
use dexalloc_checker::whole_program::{Call, CallChecker, Changes, Linker, Receiver};
use dexalloc_dex::{Body, Insn};
use dexalloc_emit::Emitted;
use dexalloc_ir::{BlockId, Cfg, Function, Inst, Value};
use dexalloc_linking::{Method, ResolvedMethod};
use dexalloc_liveness::CallLiveness;
use dexalloc_passes::{Callees, Inlinee, Inliner};
use dexalloc_typeflow::Type;

/// The program as one method sees it.
pub(crate) struct Surroundings<'a> {
    linker: &'a Linker<'a>,
    caller: Method<'a>,
    caller_tests_types: bool,
}

impl<'a> Surroundings<'a> {
    pub(crate) fn new(linker: &'a Linker<'a>, source: Source<'a>) -> Self {
        Surroundings {
            linker,
            caller: source.method,
            caller_tests_types: Call::tests_types(source.body),
        }
    }

    fn call(&self, inst: &Inst) -> Call {
        let (reads_result, caller_tests_types) =
            (inst.result != Value::NONE, self.caller_tests_types);
        Call {
            op: inst.op,
            index: inst.index(),
            reads_result,
            caller_tests_types,
        }
    }

    /// The one method that the call runs on every receiver of this type.
    pub(crate) fn target(&self, call: &Inst, receiver: Type) -> Option<ResolvedMethod> {
        let receiver = match receiver {
            Type::Exact(class) => Receiver::Exact(class),
            Type::Declared(class) => Receiver::Declared(class),
            Type::Unreached | Type::Null | Type::Unknown => Receiver::Unknown,
        };
        self.linker.target(self.call(call), receiver)
    }
}

impl Callees for Surroundings<'_> {
    fn may_inline(&self, call: &Inst) -> bool {
        self.linker.may_inline(call.op, call.index())
    }

    fn choose(&self, call: &Inst, receiver: Type) -> Option<Inlinee<'_>> {
        let method = self.target(call, receiver)?;
        let permit = self.linker.permit(&self.caller, self.call(call), method)?;
        Some(Inlinee {
            method,
            body: permit.body,
            index: permit.index,
            needs_object: permit.needs_object,
        })
    }
}

/// One worker's memory.
#[derive(Default)]
pub(crate) struct AcrossCalls {
    /// What the last compilation did.
    pub(crate) changes: Changes,
    pub(crate) checker: CallChecker,
    inliner: Inliner,
    liveness: CallLiveness,
}

impl AcrossCalls {
    /// As [`Compiler::compile`]. `None` if nothing crosses a call, or if the method can then not be allocated.
    pub(crate) fn compile<'c>(
        &mut self,
        compiler: &'c mut Compiler,
        linker: &Linker<'_>,
        source: Source<'_>,
        settings: &Settings,
    ) -> Option<&'c mut Emitted> {
        self.cross(compiler, linker, source, settings)?;
        let ledger = compiler.run_passes(source, settings);
        compiler.allocate(source, settings, ledger, |_, _| {}).ok()
    }

    /// Leaves the method in `compiler`, in SSA form and with the changes that cross calls. `None` if there are none.
    pub(crate) fn cross(
        &mut self,
        compiler: &mut Compiler,
        linker: &Linker<'_>,
        source: Source<'_>,
        settings: &Settings,
    ) -> Option<()> {
        let Source { method, body, .. } = source;
        let may_inline = |insn: &Insn| linker.may_inline(insn.op, insn.index());
        let inlines = settings.enabled[Pass::Inline as usize] && body.insns.iter().any(may_inline);
        let drops = has_unused_operand(linker, &method, body);
        if !inlines && !drops {
            return None;
        }
        compiler.lift(source);
        compiler.rename(source, settings).ok()?;
        let Changes { inlined, zeroed } = &mut self.changes;
        let (function, cfg) = (&mut compiler.function, &mut compiler.cfg);
        inlined.clear();
        zeroed.clear();
        if inlines {
            self.inliner
                .run(method, function, cfg, &Surroundings::new(linker, source))
                .ok()?;
            inlined.append(&mut self.inliner.inlined);
        }
        if drops && !has_loop_with_two_entries(function, cfg) {
            let is_result_unused = linker.unused(&method, method.index).result;
            let of_call = |call: &Inst| linker.unused(&method, call.index());
            let dropped = self.liveness.drop_operands(
                method.symbols,
                function,
                cfg,
                is_result_unused,
                of_call,
            );
            zeroed.extend(
                dropped
                    .iter()
                    .map(|hidden| (function.insts[hidden.inst].origin, hidden.number)),
            );
        }
        (!inlined.is_empty() || !zeroed.is_empty()).then_some(())
    }

    /// What each pass has saved in the last compilation, which turned `before` code units into `after`. All that it
    /// gains over the `plain` one is owed to the passes that cross calls.
    pub(crate) fn savings(
        &self,
        plain: &Emitted,
        before: u32,
        after: u32,
    ) -> [u32; Pass::ALL.len()] {
        let mut saved = if plain.body.units < before {
            plain.saved
        } else {
            [0; Pass::ALL.len()]
        };
        let further = plain.body.units.min(before).saturating_sub(after);
        let by_inlining = match (self.changes.inlined.len(), self.changes.zeroed.len()) {
            (0, _) => 0,
            (_, 0) => further,
            _ => further.min(self.inliner.saved),
        };
        (
            saved[Pass::Inline as usize],
            saved[Pass::PrivateCalls as usize],
        ) = (by_inlining, further - by_inlining);
        saved
    }
}

/// Such a loop can lose an entry along with a dead branch, and the checker then cannot pair it with the original.
fn has_loop_with_two_entries(function: &Function, cfg: &Cfg) -> bool {
    let enters_aside =
        |from: BlockId, to: BlockId| cfg.rank(to) <= cfg.rank(from) && !cfg.dominates(to, from);
    cfg.has_cycle()
        && cfg
            .order()
            .iter()
            .any(|&from| function.targets(from).any(|to| enters_aside(from, to)))
}

fn has_unused_operand(linker: &Linker<'_>, method: &Method<'_>, body: &Body) -> bool {
    linker.unused(method, method.index).result
        || body
            .insns
            .iter()
            .any(|insn| insn.op.is_invoke() && linker.unused(method, insn.index()).arguments != 0)
}
