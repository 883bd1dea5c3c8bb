//! Renames the registers of finished code, so that equal code in different methods comes out equal.
//!
//! Compilers give a temporary whichever register happens to be free, so one idiom has other bytes in each place, and
//! deflate cannot match them. Here the values that live shortest for each of their mentions choose first, and each
//! takes the lowest register that it can get. Temporaries then lie in `v0` and `v1` whatever lives around them, and the
//! long-lived values, which are seldom named, take the rest.
//!
//! Nothing but register numbers changes. Each instruction keeps its opcode and its address, so lines, try ranges and
//! mapping files stay true, and the frame keeps its size. The result depends on the method alone and not on any id,
//! which keeps the patch between two releases small.
//!
//! `groups` cuts the registers into parts that can move, and `frame` moves them.
//!
//! This crate is internal to `dexalloc` and its interface may change in any release.

mod fields;
mod frame;
mod groups;
mod liveness;
mod operands;
mod sets;

use dexalloc_dex::Body;
use frame::Frame;
use groups::Groups;

const HEADER_BYTES: usize = 16;

/// One worker's memory.
#[derive(Default)]
pub struct Relabeller {
    groups: Groups,
    frame: Frame,
    mention_counts: Vec<u64>,
    /// Each group after its key in the order of choosing.
    turns: Vec<(u64, u32)>,
}

impl Relabeller {
    /// Renames the registers in `code_item`, and tells whether any has changed. `body` is that item decoded, and
    /// verifies. With `pins_this`, nothing new goes into the register of the first parameter.
    pub fn relabel(&mut self, body: &Body, pins_this: bool, code_item: &mut [u8]) -> bool {
        let reserved = operands::run_of(body.registers - body.ins, u32::from(pins_this));
        if body.registers < 2 || self.groups.cut(body, reserved).is_none() {
            return false;
        }
        self.frame.reset(&self.groups, body.registers, reserved);
        self.choose_turns();
        for &(_, group) in &self.turns {
            self.frame.settle_low(group);
        }

        let (units, _) = code_item[HEADER_BYTES..].as_chunks_mut::<2>();
        let mut has_changed = false;
        for mention in &self.groups.mentions {
            let register = self.frame.register(mention);
            if register != mention.register {
                let unit = &mut units[mention.field.unit as usize];
                let old = u16::from_le_bytes(*unit);
                *unit = mention.field.write(old, register).to_le_bytes();
                has_changed = true;
            }
        }
        has_changed
    }

    /// Sorts the groups by how long they hold a register for each mention, and then by their first mention.
    fn choose_turns(&mut self) {
        const FRACTION_BITS: u32 = 6;
        self.mention_counts.clear();
        self.mention_counts.resize(self.groups.count, 0);
        self.turns.clear();
        for mention in &self.groups.mentions {
            let count = &mut self.mention_counts[mention.group as usize];
            if *count == 0 {
                self.turns.push((0, mention.group));
            }
            *count += 1;
        }
        for (key, group) in &mut self.turns {
            let weight = self.frame.weight(*group) as u64;
            *key = (weight << FRACTION_BITS) / self.mention_counts[*group as usize];
        }
        self.turns.sort_by_key(|&(key, _)| key);
    }
}
