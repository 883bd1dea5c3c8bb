//! Chooses other registers for finished code. Each instruction keeps its opcode and its address, so lines, try ranges
//! and mapping files stay true, and the frame keeps its size.
//!
//! `webs` cuts the registers into parts that can move, and `lifetimes` finds what the garbage collector asks of them.
//! `graph` holds both as constraints, and `frame` moves the parts within those. There are three jobs:
//!
//! - [`Relabeller::relabel`] gives equal code in different methods equal bytes; see `lowest`.
//! - [`WindowNamer`] gives a method the registers that compress best where it lies in its file; see `window`.
//! - [`Relabeller::restore_lifetimes`] makes recompiled code hold its objects as long as the original does.
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod fields;
mod frame;
mod graph;
mod lifetimes;
mod lists;
mod locals;
mod lowest;
mod operands;
mod restore;
mod resume;
mod sets;
mod webs;
mod window;

pub use fields::{blank_registers, copy_registers};
pub use lifetimes::objects::{Object, copied_register, is_safepoint, rules_out_finaliser};
pub use lifetimes::{Keepers, Kept, Recompiled, Spot};
pub use restore::{Clearing, Unrestored};
pub use window::{Depth, Heir, Item, Renamable, Sweep, WindowNamer, pieces};

use dexalloc_dex::{Body, CODE_HEADER_BYTES, DebugEvent};
use dexalloc_flow::{Liveness, refill};
use dexalloc_linking::Method;
use fields::Field;
use frame::Frame;
use graph::Graph;
use lifetimes::Lifetimes;
use operands::{FOLLOWED, Registers, run_of};
use std::ops::Range;
use webs::{Limits, Webs};

/// What the registers of a method must keep to, besides what its code shows.
#[derive(Clone)]
pub struct Rules<'a> {
    pub method: Method<'a>,
    /// Whether nothing new may go into the register of the first parameter.
    pub pins_this: bool,
    /// No value may get a register below this.
    pub reserved: u32,
    /// Nor one of these.
    pub spare: Range<u32>,
    /// The events of a table of locals that goes with the code. The values that it names keep their registers.
    pub locals: Option<&'a [DebugEvent]>,
}

impl Rules<'_> {
    fn reserved_registers(&self, body: &Body) -> Registers {
        run_of(0, self.reserved)
            | run_of(self.spare.start, self.spare.len() as u32)
            | run_of(body.registers - body.ins, self.pins_this.into())
    }
}

/// One worker's memory.
#[derive(Default)]
pub struct Relabeller {
    /// Memory to decode into.
    original: Body,
    liveness: Liveness,
    lifetimes: Lifetimes,
    named: Vec<Registers>,
    webs: Webs,
    graph: Graph,
    frame: Frame,
}

impl Relabeller {
    /// Renames the registers in `code_item`, and tells whether any has changed. `body` is that item decoded, and verifies.
    pub fn relabel(&mut self, rules: &Rules<'_>, body: &Body, code_item: &mut [u8]) -> bool {
        if self.prepare_renaming(rules, body).is_none() {
            return false;
        }
        lowest::choose(&self.webs, &self.graph, &mut self.frame);
        self.write_code_item(body, code_item)
    }

    /// `None` means that the body has no choice of registers, or takes too much work.
    fn prepare_renaming(&mut self, rules: &Rules<'_>, body: &Body) -> Option<()> {
        if body.registers < 2 {
            return None;
        }
        self.liveness.compute(body, FOLLOWED)?;
        (self.lifetimes).of_renaming(rules.method, body, &self.liveness)?;
        self.build_graph(rules, body)
    }

    /// The liveness and the demands are those of `body`.
    fn build_graph(&mut self, rules: &Rules<'_>, body: &Body) -> Option<()> {
        self.named.clear();
        if let Some(events) = rules.locals {
            locals::named_registers(&rules.method, body, events, &mut self.named);
        }
        let limits = Limits {
            reserved: rules.reserved_registers(body),
            named: &self.named,
        };
        self.webs.cut(body, &self.liveness, limits)?;
        (self.graph).build(body, &self.webs, &self.lifetimes.demands, limits.reserved);
        self.frame.reset(&self.graph);
        Some(())
    }

    /// The mentions whose register has changed, each with its new one.
    fn changes(&self) -> impl Iterator<Item = (&webs::Mention, u32)> {
        self.webs.followed_mentions().filter_map(|mention| {
            let register = self.frame.register(mention.web);
            (register != self.webs.registers[mention.web as usize])
                .then_some((mention, register.into()))
        })
    }

    /// Writes the register of every mention, and tells whether any has changed.
    fn write_code_item(&self, body: &Body, code_item: &mut [u8]) -> bool {
        let (units, _) = code_item[CODE_HEADER_BYTES..].as_chunks_mut::<2>();
        let mut has_changed = false;
        for mention in self.webs.followed_mentions() {
            let field = Field::of(&body.insns[mention.position as usize], mention.operand);
            let unit = &mut units[field.unit as usize];
            let register = self.frame.register(mention.web).into();
            let new = field
                .write(u16::from_le_bytes(*unit), register)
                .to_le_bytes();
            has_changed |= std::mem::replace(unit, new) != new;
        }
        has_changed
    }
}
