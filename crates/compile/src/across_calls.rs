//! The changes that cross calls: inlining, and the unused arguments and results of private methods.

use crate::settings::{Settings, Source};
use dexalloc_checker::whole_program::{Call, Changes, Linker, Receiver};
use dexalloc_dex::{Body, Insn};
use dexalloc_emit::Emitted;
use dexalloc_ir::{BlockId, Cfg, Function, Inst, Pass, Unable, Value};
use dexalloc_linking::{Method, ResolvedMethod};
use dexalloc_liveness::CallLiveness;
use dexalloc_passes::{Callees, Inlinee, Inliner};
use dexalloc_typeflow::Type;

/// The program as one method sees it.
pub struct Surroundings<'a> {
    linker: &'a Linker<'a>,
    caller: Method<'a>,
    caller_tests_types: bool,
}

impl<'a> Surroundings<'a> {
    pub fn new(linker: &'a Linker<'a>, source: Source<'a>) -> Self {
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
    pub fn target(&self, call: &Inst, receiver: Type) -> Option<ResolvedMethod> {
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

/// What a compilation has changed across calls.
#[derive(Default, Clone)]
pub struct Crossing {
    pub changes: Changes,
    /// The inliner's own estimate of the code units that it has saved.
    saved_by_inlining: u32,
}

impl Crossing {
    /// What each pass has saved in this compilation, which turned `before` code units into `after`. All that it gains
    /// over the `plain` one is owed to the passes that cross calls.
    pub fn savings(&self, plain: &Emitted, before: u32, after: u32) -> [u32; Pass::ALL.len()] {
        let mut saved = if plain.body.units < before {
            plain.saved
        } else {
            [0; Pass::ALL.len()]
        };
        let further = plain.body.units.min(before).saturating_sub(after);
        let by_inlining = match (self.changes.inlined.len(), self.changes.zeroed.len()) {
            (0, _) => 0,
            (_, 0) => further,
            _ => further.min(self.saved_by_inlining),
        };
        saved[Pass::Inline as usize] = by_inlining;
        saved[Pass::PrivateCalls as usize] = further - by_inlining;
        saved
    }
}

/// One worker's memory.
#[derive(Default)]
pub(crate) struct AcrossCalls {
    /// What the last run did.
    pub(crate) crossing: Crossing,
    pub(crate) inliner: Inliner,
    liveness: CallLiveness,
}

impl AcrossCalls {
    /// A test on the encoded instructions, which spares most methods a second compilation.
    pub(crate) fn may_find_work(
        linker: &Linker<'_>,
        source: Source<'_>,
        settings: &Settings,
    ) -> bool {
        has_call_to_inline(linker, source.body, settings)
            || has_unused_operand(linker, &source.method, source.body)
    }

    /// Makes the changes that cross calls to a method in SSA form, and tells whether there are any.
    pub(crate) fn run(
        &mut self,
        function: &mut Function,
        cfg: &mut Cfg,
        linker: &Linker<'_>,
        source: Source<'_>,
        settings: &Settings,
    ) -> Result<bool, Unable> {
        let Source { method, body, .. } = source;
        let Changes { inlined, zeroed } = &mut self.crossing.changes;
        inlined.clear();
        zeroed.clear();
        if has_call_to_inline(linker, body, settings) {
            self.inliner
                .run(method, function, cfg, &Surroundings::new(linker, source))?;
            inlined.append(&mut self.inliner.inlined);
            self.crossing.saved_by_inlining = self.inliner.saved;
        }
        if has_unused_operand(linker, &method, body) && !has_loop_with_two_entries(function, cfg) {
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
                    .map(|hidden| (function.inst(hidden.inst).origin, hidden.number)),
            );
        }
        Ok(!inlined.is_empty() || !zeroed.is_empty())
    }
}

fn has_call_to_inline(linker: &Linker<'_>, body: &Body, settings: &Settings) -> bool {
    let may_inline = |insn: &Insn| linker.may_inline(insn.op, insn.index());
    settings.enabled[Pass::Inline as usize] && body.insns.iter().any(may_inline)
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
