//! Replaces calls by the bodies that they run, where those are no longer.
//!
//! A call whose target depends on its receiver goes on the watch list of the type flow. An inlined body may return a
//! narrower type than its method declares, so the sites downstream of it get another look.

use dexalloc_dex::{Body, IndexKind, Opcode, Span, access};
use dexalloc_ir::{
    BlockId, BlockMap, Cfg, CopyCause, Def, Function, Inst, Kind, Lifter, Renamer, Renaming,
    Unable, Value, refill,
};
use dexalloc_linking::{Method, ResolvedMethod};
use dexalloc_typeflow::{Site, Type, TypeFlow};
use smallvec::SmallVec;

/// Each round reaches one call further down a chain of receivers.
const MAX_ROUNDS: usize = 8;
const CALL_UNITS: u32 = 3;

/// A body that may stand in for a call.
#[derive(Debug, Clone, Copy)]
pub struct Inlinee<'a> {
    pub method: ResolvedMethod,
    /// Copies and constants, at most one operation, and a return.
    pub body: &'a Body,
    /// What the caller's DEX file calls the id of the operation.
    pub index: Option<u32>,
    /// Whether the body lacks the call's check for a null receiver.
    pub needs_object: bool,
}

/// What the inliner knows of the rest of the program.
pub trait Callees {
    /// The early test, which needs no types.
    fn may_inline(&self, call: &Inst) -> bool;

    /// The body that the call runs on every receiver of this type, if that may be inlined.
    fn choose(&self, call: &Inst, receiver: Type) -> Option<Inlinee<'_>>;
}

/// The inliner's memory.
#[derive(Debug, Default)]
pub struct Inliner {
    /// The position of each call that has been replaced, and by which method.
    pub inlined: Vec<(u32, ResolvedMethod)>,
    /// The code units that this saves.
    pub saved: u32,
    pub types: TypeFlow,
    /// The calls that are left, each with the type last found for its receiver.
    sites: Vec<Site>,
    watched: Vec<Site>,
    changed: Vec<BlockId>,
    splicer: Splicer,
}

impl Inliner {
    /// Takes and leaves a function in SSA form.
    pub fn run(
        &mut self,
        method: Method<'_>,
        function: &mut Function,
        cfg: &mut Cfg,
        callees: &impl Callees,
    ) -> Result<(), Unable> {
        self.inlined.clear();
        self.saved = 0;
        call_sites(function, cfg, callees, &mut self.sites);
        self.changed.clear();
        self.changed.push(BlockId::ENTRY);
        for _ in 0..MAX_ROUNDS {
            self.find_receivers(method, function, cfg, callees);
            let mut chosen = Vec::new();
            self.changed.clear();
            self.sites.retain(|site| {
                let call = function.inst(site.inst as usize);
                let Some((inlinee, saved)) = choice(method, function, callees, site) else {
                    return true;
                };
                self.inlined.push((call.origin, inlinee.method));
                self.saved += saved;
                self.changed.extend(
                    call.result
                        .get()
                        .filter(|&result| function.kind(result) == Kind::Ref)
                        .map(|_| site.block),
                );
                chosen.push((*site, inlinee));
                false
            });
            if chosen.is_empty() {
                break;
            }
            self.splicer.splice(method, function, cfg, &chosen)?;
            self.sites.retain_mut(|site| {
                site.inst = self.splicer.new_indices[site.inst as usize];
                site.value = function.resolve(site.value);
                cfg.is_reachable(site.block)
            });
            if self.changed.is_empty() || self.sites.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Brings the type at each site up to date. A site that drops off the watch list is left with an unknown one.
    fn find_receivers(
        &mut self,
        method: Method<'_>,
        function: &Function,
        cfg: &Cfg,
        callees: &impl Callees,
    ) {
        let needs_type = |site: &&Site| {
            let call = function.inst(site.inst as usize);
            matches!(call.op, Opcode::INVOKE_VIRTUAL | Opcode::INVOKE_INTERFACE)
                && callees.choose(call, Type::Unknown).is_none()
        };
        self.watched.clear();
        self.watched.extend(self.sites.iter().filter(needs_type));
        if self.watched.is_empty() {
            return;
        }
        let is_wanted = |site: &Site| has_one_target(function, callees, site);
        self.types.watch_downstream(
            function,
            cfg,
            method.symbols,
            &self.changed,
            &mut self.watched,
            is_wanted,
        );
        self.watched.sort_unstable_by_key(|site| site.inst);
        for site in &mut self.sites {
            let found = self
                .watched
                .binary_search_by_key(&site.inst, |site| site.inst);
            site.ty = found.map_or(Type::Unknown, |found| self.watched[found].ty);
        }
    }
}

/// The calls that pass the early test, each with its receiver.
fn call_sites(function: &Function, cfg: &Cfg, callees: &impl Callees, sites: &mut Vec<Site>) {
    sites.clear();
    for &block in cfg.order() {
        for index in function
            .inst_range(block)
            .filter(|&index| callees.may_inline(function.inst(index)))
        {
            // A call without arguments has no use for a value.
            let receiver = function
                .args(function.inst(index))
                .first()
                .copied()
                .unwrap_or_default();
            sites.push(Site {
                ty: Type::Unknown,
                ..Site::new(block, index, receiver)
            });
        }
    }
}

/// The test of the watch list.
fn has_one_target(function: &Function, callees: &impl Callees, site: &Site) -> bool {
    matches!(site.ty, Type::Unreached | Type::Null)
        || callees
            .choose(function.inst(site.inst as usize), site.ty)
            .is_some()
}

/// The body to put at a site, and the code units that it saves.
fn choice<'a>(
    method: Method<'_>,
    function: &Function,
    callees: &'a impl Callees,
    site: &Site,
) -> Option<(Inlinee<'a>, u32)> {
    let call = function.inst(site.inst as usize);
    let inlinee = callees.choose(call, site.ty)?;
    let reads_result = call.result != Value::NONE;
    let steps = inlinee
        .body
        .insns
        .iter()
        .map(|insn| insn.op)
        .filter(|op| !op.is_move() && !op.is_return());
    let stays = reads_result || steps.clone().any(Opcode::can_throw);
    let units = if stays {
        steps.map(|op| op.info().format.units()).sum()
    } else {
        0
    };
    let saved = (CALL_UNITS + u32::from(reads_result)).checked_sub(units)?;
    (!inlinee.needs_object || is_object(method, function, site.value)).then_some((inlinee, saved))
}

/// Whether a reference is certainly not null.
pub fn is_object(method: Method<'_>, function: &Function, value: Value) -> bool {
    let value = function.original(value);
    (!method.is_static() && value == function.parameters()[0])
        || function
            .definition(value)
            .is_some_and(|inst| inst.op == Opcode::NEW_INSTANCE)
}

/// Puts bodies in the place of calls. Their registers become new variables, which the renamer then puts into SSA form.
#[derive(Debug, Default)]
struct Splicer {
    lifter: Lifter,
    renamer: Renamer,
    callee: Function,
    /// The inlined instructions, and by old instruction those that replace it.
    pool: Vec<Inst>,
    replacements: Vec<Option<Span>>,
    /// By block, the instructions that go first in it.
    prefixes: BlockMap<Span>,
    /// By old instruction.
    new_indices: Vec<u32>,
    old_insts: Vec<Inst>,
}

impl Splicer {
    fn splice(
        &mut self,
        method: Method<'_>,
        function: &mut Function,
        cfg: &mut Cfg,
        chosen: &[(Site, Inlinee<'_>)],
    ) -> Result<(), Unable> {
        // Each body writes a register before it reads it, so they can all use the same variables.
        let threshold = function.value_count() as u32;
        let count = chosen
            .iter()
            .map(|(_, inlinee)| inlinee.body.registers)
            .max()
            .unwrap_or(0);
        for _ in 0..count {
            function.add_value(Def::Variable, Kind::Unknown);
        }
        self.pool.clear();
        refill(&mut self.replacements, function.insts().len(), None);
        refill(&mut self.prefixes, function.block_count(), Span::default());
        let mut results = Vec::new();
        let mut edges_changed = false;
        for (site, inlinee) in chosen {
            let call = *function.inst(site.inst as usize);
            let mut insts = self.copy_body(method, function, &call, inlinee, threshold);
            results.extend(call.result.get());
            if function.has_handlers(site.block)
                && site.inst as usize + 1 == function.inst_range(site.block).end
            {
                // Only the last instruction of a block has handlers.
                if let Some(throwing) = self.pool[insts.range()]
                    .iter()
                    .position(|inst| inst.op.can_throw())
                {
                    let head = throwing as u32 + 1;
                    self.prefixes[function.successors(site.block)[0].to] = Span {
                        start: insts.start + head,
                        len: insts.len - head,
                    };
                    insts.len = head;
                } else {
                    function.remove_handlers(site.block);
                    edges_changed = true;
                }
            }
            self.replacements[site.inst as usize] = Some(insts);
        }
        self.rebuild(function);
        if edges_changed {
            cfg.update(function);
        }
        self.renamer.rename(
            function,
            cfg,
            Renaming {
                threshold,
                count,
                fold_copies: true,
                record: false,
            },
        )?;
        for result in results {
            if let Def::Inst(index) = function.def(result) {
                function.replace(result, function.args(function.inst(index as usize))[0]);
                function.inst_mut(index as usize).remove();
            }
        }
        function.resolve_operands();
        Ok(())
    }

    /// Adds the body to the pool. Its return becomes a copy to the result of the call.
    fn copy_body(
        &mut self,
        method: Method<'_>,
        function: &mut Function,
        call: &Inst,
        inlinee: &Inlinee<'_>,
        threshold: u32,
    ) -> Span {
        // The callee may lie in another DEX file, but the id that the call names has the same prototype.
        let callee = Method {
            index: call.index(),
            access: inlinee.method.access & access::STATIC,
            ..method
        };
        self.lifter.lift(callee, inlinee.body, &mut self.callee);
        let start = self.pool.len();
        for inst in self.callee.insts() {
            let mut operands = SmallVec::<[Value; 4]>::new();
            for &operand in self.callee.args(inst) {
                let value = match self
                    .callee
                    .parameters()
                    .iter()
                    .position(|&parameter| parameter == operand)
                {
                    Some(number) => function.args(call)[number],
                    None => match self.callee.as_constant(operand) {
                        Some(bits) => {
                            function.constant(bits, self.callee.kind(operand) == Kind::Wide)
                        }
                        None => Value(threshold + operand.0),
                    },
                };
                operands.push(value);
            }
            let args = function.add_operands(operands);
            if !inst.op.is_return() {
                let result = inst
                    .result
                    .get()
                    .map_or(Value::NONE, |register| Value(threshold + register.0));
                let index = inlinee
                    .index
                    .filter(|_| inst.op.info().index != IndexKind::None);
                let (imm, cause) = (index.map_or(inst.imm, i64::from), CopyCause::Input);
                self.pool.push(Inst {
                    result,
                    args,
                    imm,
                    cause,
                    origin: call.origin,
                    ..*inst
                });
            } else if call.result != Value::NONE {
                self.pool
                    .push(Inst::new(Opcode::MOVE, call.result, args, 0, call.origin));
            }
        }
        Span {
            start: start as u32,
            len: (self.pool.len() - start) as u32,
        }
    }

    /// Lays the instructions out anew, and mends all that points to one.
    fn rebuild(&mut self, function: &mut Function) {
        refill(&mut self.new_indices, function.insts().len(), 0);
        function.rebuild_insts(&mut self.old_insts, |block, range, old, new| {
            new.extend_from_slice(&self.pool[self.prefixes[block].range()]);
            for index in range {
                self.new_indices[index] = new.len() as u32;
                match self.replacements[index] {
                    Some(insts) => new.extend_from_slice(&self.pool[insts.range()]),
                    None => new.push(old[index]),
                }
            }
        });
        function.move_phi_copies(&self.new_indices);
    }
}
