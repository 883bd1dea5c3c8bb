//! SSA renaming, after Appel's algorithm 19.7.
//!
//! Names form one flat space. A name whose [`Def`] is `Variable` may be written many times; renaming gives each write a
//! new name, and leaves the old one to stand for the variable's undefined initial state.

use crate::function::InstPlace;
use crate::{
    Access, BlockId, BlockMap, Cfg, CopyCause, Def, Function, Groups, Kind, LiveIn, Phi, PhiInput,
    Unable, Value, refill,
};
use dexalloc_dex::{NO_INDEX, Opcode, Span};
use std::mem::replace;

/// Bounds the phi inputs of one function, and the entries of its dominance frontiers.
const MAX_PHI_INPUTS: usize = 1 << 23;

/// What to rename.
#[derive(Debug, Clone, Copy)]
pub struct Renaming {
    /// Names below this are left alone, which is how new variables are put into a function that is in SSA form.
    pub threshold: u32,
    /// The variables are the `count` names from the threshold on.
    pub count: u32,
    /// Whether a copy between variables gives way to its source. A copy of any other name always does.
    pub fold_copies: bool,
    /// Whether to keep what [`Renamer::names_at_entry`] and [`Renamer::name_written_at`] tell.
    pub record: bool,
}

/// The renamer's memory.
#[derive(Debug, Default)]
pub struct Renamer {
    /// The current name of each variable.
    names: Vec<Value>,
    /// The folded copy that gave each variable its name, if one did.
    copies: Vec<Option<InstPlace>>,
    undo: Vec<(u32, Value, Option<InstPlace>)>,
    scopes: Vec<(BlockId, usize)>,
    /// The variable of each new phi.
    phi_variables: Vec<u32>,
    /// For each block, the variables whose writes meet there.
    meetings: Groups<BlockId, u32>,
    filled_inputs: BlockMap<(u32, BlockId)>,
    live: LiveIn,
    /// For each variable, the last block that was seen to write it.
    written_in: Vec<BlockId>,
    /// Each variable with the blocks that read it before writing it.
    read_pairs: Vec<(u32, BlockId)>,
    sites: Groups<u32, BlockId>,
    frontiers: Groups<BlockId, BlockId>,
    site_pairs: Vec<(u32, BlockId)>,
    block_pairs: Vec<(BlockId, BlockId)>,
    variable_pairs: Vec<(BlockId, u32)>,
    marks: BlockMap<u32>,
    pending: Vec<BlockId>,
    entry_names: Vec<Value>,
    written_names: Vec<Value>,
}

impl Renamer {
    pub fn rename(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        renaming: Renaming,
    ) -> Result<(), Unable> {
        self.phi_variables.clear();
        let has_joins = cfg
            .order()
            .iter()
            .any(|&block| cfg.predecessors(block).len() > 1);
        let first_phi = function.phis.len();
        if has_joins {
            self.find_live_variables(function, cfg, renaming)?;
            self.find_frontiers(function, cfg)?;
            self.find_meetings(function, renaming)?;
            self.add_phis(function, cfg)?;
        }
        self.walk(function, cfg, renaming, has_joins, first_phi);
        Ok(())
    }

    /// The name of each variable on entry to a block that existed at the last recorded renaming.
    pub fn names_at_entry(&self, block: BlockId) -> Option<&[Value]> {
        self.entry_names
            .get(block.index() * self.names.len()..)?
            .get(..self.names.len())
    }

    /// The name that the original instruction at `position` writes.
    pub fn name_written_at(&self, position: usize) -> Option<Value> {
        self.written_names.get(position)?.get()
    }

    /// Finds the variables that are live on entry to each block, and lists the blocks that write each variable.
    fn find_live_variables(
        &mut self,
        function: &Function,
        cfg: &Cfg,
        renaming: Renaming,
    ) -> Result<(), Unable> {
        let count = renaming.count as usize;
        refill(&mut self.written_in, count, BlockId::NONE);
        self.read_pairs.clear();
        self.site_pairs.clear();
        for &block in cfg.order() {
            function.visit_accesses(cfg, block, |access, name| {
                let variable = name.0.wrapping_sub(renaming.threshold);
                if variable >= renaming.count || self.written_in[variable as usize] == block {
                    return;
                }
                if access == Access::Read {
                    return self.read_pairs.push((variable, block));
                }
                self.written_in[variable as usize] = block;
                self.site_pairs.push((variable, block));
            });
        }
        let [reads, writes] = [&self.read_pairs, &self.site_pairs].map(|it| it.iter().copied());
        self.sites.fill(count, writes.clone());
        self.live.solve(function, cfg, count, reads, writes)
    }

    fn find_frontiers(&mut self, function: &Function, cfg: &Cfg) -> Result<(), Unable> {
        self.block_pairs.clear();
        refill(&mut self.marks, function.blocks.len(), NO_INDEX);
        for &join in cfg.order() {
            for &predecessor in cfg.predecessors(join) {
                let mut runner = predecessor;
                while runner != cfg.dominator(join) && self.marks[runner] != join.0 {
                    self.marks[runner] = join.0;
                    self.block_pairs.push((runner, join));
                    runner = cfg.dominator(runner);
                }
            }
            if self.block_pairs.len() > MAX_PHI_INPUTS {
                return Err(Unable::TooLarge);
            }
        }
        self.frontiers
            .fill(function.blocks.len(), self.block_pairs.iter().copied());
        Ok(())
    }

    /// The iterated dominance frontier of each variable's writes.
    fn find_meetings(&mut self, function: &Function, renaming: Renaming) -> Result<(), Unable> {
        self.variable_pairs.clear();
        self.marks.raw.fill(NO_INDEX);
        for variable in 0..renaming.count {
            self.pending.extend_from_slice(self.sites.of(variable));
            while let Some(block) = self.pending.pop() {
                for &join in self.frontiers.of(block) {
                    if replace(&mut self.marks[join], variable) != variable {
                        self.pending.push(join);
                        if renaming.record || self.live.contains(join, variable) {
                            self.variable_pairs.push((join, variable));
                        }
                    }
                }
            }
            if self.variable_pairs.len() > MAX_PHI_INPUTS {
                return Err(Unable::TooLarge);
            }
        }
        self.meetings
            .fill(function.blocks.len(), self.variable_pairs.iter().copied());
        Ok(())
    }

    fn add_phis(&mut self, function: &mut Function, cfg: &Cfg) -> Result<(), Unable> {
        for &block in cfg.order() {
            let is_live = |&&variable: &&u32| self.live.contains(block, variable);
            let mut variables = self.meetings.of(block).iter().filter(is_live).peekable();
            if variables.peek().is_none() {
                continue;
            }
            // The phis of a block lie together, so those that it has move along.
            let start = function.phis.len();
            for index in function.blocks[block].phis.range() {
                let phi = function.phis[index];
                function.phis[index].result = Value::NONE;
                if phi.result != Value::NONE {
                    function.values[phi.result].def = Def::Phi(function.phis.next_idx());
                    function.phis.push(phi);
                    self.phi_variables.push(NO_INDEX);
                }
            }
            for &variable in variables {
                let result = function.add_value(Def::Phi(function.phis.next_idx()), Kind::Unknown);
                let inputs =
                    std::iter::repeat_n(PhiInput::default(), cfg.predecessors(block).len());
                function.phis.push(Phi {
                    result,
                    inputs: Span::append(&mut function.phi_inputs, inputs),
                });
                self.phi_variables.push(variable);
                if function.phi_inputs.len() > MAX_PHI_INPUTS {
                    return Err(Unable::TooLarge);
                }
            }
            function.blocks[block].phis = Span::of(start..function.phis.len());
        }
        refill(
            &mut self.filled_inputs,
            function.blocks.len(),
            (0, BlockId::NONE),
        );
        Ok(())
    }

    #[inline]
    fn set_name(&mut self, variable: u32, name: Value, copy: Option<InstPlace>) {
        let slot = variable as usize;
        self.undo.push((
            variable,
            replace(&mut self.names[slot], name),
            replace(&mut self.copies[slot], copy),
        ));
    }

    /// The indices of the phis of `block` that this renaming has added.
    fn new_phis(
        &self,
        function: &Function,
        block: BlockId,
        first_phi: usize,
    ) -> std::ops::Range<usize> {
        let range = function.blocks[block].phis.range();
        let is_old =
            |&index: &usize| index < first_phi || self.phi_variables[index - first_phi] == NO_INDEX;
        range.start + range.clone().take_while(is_old).count()..range.end
    }

    /// Down the dominator tree. An undo log stands in for the copy of the table that each child would get.
    fn walk(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        renaming: Renaming,
        has_joins: bool,
        first_phi: usize,
    ) {
        let Renaming {
            threshold, count, ..
        } = renaming;
        self.names.clear();
        self.names.extend((threshold..threshold + count).map(Value));
        refill(&mut self.copies, count as usize, None);
        self.undo.clear();
        self.scopes.clear();
        self.written_names.clear();
        let recorded = usize::from(renaming.record) * function.blocks.len() * count as usize;
        refill(&mut self.entry_names, recorded, Value(threshold));
        for &block in cfg.tree_order() {
            while let Some((_, mark)) = self
                .scopes
                .pop_if(|(scope, _)| *scope != cfg.dominator(block))
            {
                for (variable, name, copy) in self.undo.drain(mark..).rev() {
                    self.names[variable as usize] = name;
                    self.copies[variable as usize] = copy;
                }
            }
            self.scopes.push((block, self.undo.len()));
            if renaming.record && has_joins {
                // A dead variable gets no phi where its writes meet. It is undefined from there on, and must not
                // be recorded under the name that it had in the dominator.
                for index in 0..self.meetings.of(block).len() {
                    let variable = self.meetings.of(block)[index];
                    self.set_name(variable, Value(threshold + variable), None);
                }
            }
            for index in self.new_phis(function, block, first_phi) {
                let variable = self.phi_variables[index - first_phi];
                self.set_name(variable, function.phis[index].result, None);
            }
            if let Some(index) = function.inherited_inst(cfg, block) {
                self.rename_result(function, block, index, renaming);
            }
            if renaming.record {
                self.entry_names[block.index() * count as usize..][..count as usize]
                    .copy_from_slice(&self.names);
            }
            let insts = function.blocks[block].insts.range();
            let own_results = insts.end - usize::from(function.blocks[block].handlers.len > 0);
            for index in insts {
                for operand in &mut function.operands[function.insts[index].args.range()] {
                    if let Some(&name) = self.names.get(operand.0.wrapping_sub(threshold) as usize)
                    {
                        // Marks a copy between variables for `rename_result`.
                        function.insts[index].imm |=
                            i64::from(function.insts[index].op == Opcode::MOVE);
                        *operand = name;
                    }
                }
                if index < own_results {
                    self.rename_result(function, block, index, renaming);
                }
            }
            if !self.phi_variables.is_empty() {
                self.fill_inputs(function, block, first_phi);
            }
        }
    }

    #[inline]
    fn rename_result(
        &mut self,
        function: &mut Function,
        block: BlockId,
        index: usize,
        renaming: Renaming,
    ) {
        let inst = function.insts[index];
        let variable = inst.result.0.wrapping_sub(renaming.threshold);
        if variable >= renaming.count {
            return;
        }
        let is_folded = inst.op == Opcode::MOVE
            && inst.cause == CopyCause::Input
            && (renaming.fold_copies || inst.imm == 0);
        let name = if is_folded {
            function.insts[index].remove();
            function.operands[inst.args.start as usize]
        } else {
            function.insts[index].result = function.add_value(Def::Inst(index as u32), inst.kind);
            function.insts[index].result
        };
        self.set_name(variable, name, is_folded.then_some((block, index as u32)));
        if renaming.record && inst.origin != NO_INDEX && inst.cause != CopyCause::TypeTest {
            let position = inst.origin as usize + usize::from(inst.op.has_arguments());
            if self.written_names.len() <= position {
                self.written_names.resize(position + 1, Value::NONE);
            }
            self.written_names[position] = name;
        }
    }

    fn fill_inputs(&mut self, function: &mut Function, from: BlockId, first_phi: usize) {
        let block = function.blocks[from];
        for edge in block.successors.range().chain(block.handlers.range()) {
            let target = function.edges[edge].to;
            let (filled, last) = self.filled_inputs[target];
            if last != from {
                self.filled_inputs[target] = (filled + 1, from);
                for index in self.new_phis(function, target, first_phi) {
                    let variable = self.phi_variables[index - first_phi] as usize;
                    let (value, copy) = (self.names[variable], self.copies[variable]);
                    function.phi_inputs[(function.phis[index].inputs.start + filled) as usize] =
                        PhiInput { from, value, copy };
                }
            }
        }
    }
}
