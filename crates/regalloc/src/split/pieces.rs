//! Cuts one live range into pieces, each as long as a low register is free for it.

use super::sites::{Site, Sites};
use crate::constants::load_point;
use crate::edits::Edits;
use crate::lower::Lowered;
use crate::occupancy::Occupancy;
use crate::{LOW, MIDDLE, NO_REGISTER, Request};
use dexalloc_dex::{NO_INDEX, Opcode};
use dexalloc_ir::{
    BlockId, BlockMap, Cfg, CopyCause, Function, Kind, Narrowing, Value, constant_units,
};

/// How many of the latest pieces a use tries to join.
const CANDIDATES: usize = 3;
/// A longer piece takes more time to find than its one move is worth.
const MAX_BLOCKS_PER_STEP: usize = 256;

#[derive(Debug, Clone, Copy)]
struct Piece {
    /// It is loaded before this instruction.
    block: BlockId,
    index: u32,
    /// The instruction that defines the value writes the piece.
    is_definition: bool,
    /// Its load must come right before an `instance-of`.
    feeds_type_test: bool,
    /// The registers that are free all along it.
    room: u16,
    /// Whether it serves any instruction but the one at its start.
    is_extended: bool,
    /// Marks the blocks that it covers.
    stamp: u32,
    value: Value,
}

#[derive(Debug, Default)]
pub(super) struct Pieces {
    pieces: Vec<Piece>,
    /// The points that each piece covers: piece, first, last.
    stretches: Vec<(usize, usize, usize)>,
    /// The piece of each use.
    readers: Vec<(usize, Site)>,
    /// For each block, the last piece that covers it from its start, and up to which instruction.
    covered: BlockMap<(u32, u32)>,
    last_stamp: u32,
    /// The piece of the latest `instance-of` that narrows the value.
    last_type_test: Option<usize>,
    undo: Vec<(BlockId, (u32, u32))>,
    pending: Vec<(BlockId, u32)>,
}

impl Pieces {
    /// Gives pieces to the sites of `value` that reach no further than `reach`. Without an occupancy, each gets its own.
    #[expect(clippy::too_many_arguments)]
    pub(super) fn split(
        &mut self,
        code: &mut Lowered,
        cfg: &Cfg,
        request: &Request,
        edits: &mut Edits,
        sites: &Sites,
        mut occupancy: Option<&mut Occupancy>,
        value: Value,
        reach: u32,
    ) {
        let (kind, definition) = (code.function.kind(value), sites.definition(value));
        let is_cheap =
            |&bits: &i64| reach > MIDDLE || constant_units(bits, kind == Kind::Wide) <= 2;
        let constant = code.function.known_bits(value).filter(is_cheap);
        let is_load = definition
            .is_some_and(|site| code.function.inst(site.slot as usize).op == Opcode::MOVE)
            && code.traits[value].home != Value::NONE;
        self.pieces.clear();
        self.stretches.clear();
        self.readers.clear();
        self.last_type_test = None;
        self.covered.resize(code.function.block_count(), (0, 0));
        if let Some(occupancy) = occupancy.as_deref_mut() {
            for (block, index) in sites.demands(value, reach) {
                let point = occupancy.point(block, index);
                occupancy.points[point].promised -= kind.width() as u16;
            }
        }
        let planner = Planner {
            function: &code.function,
            cfg,
            request,
            occupancy: occupancy.as_deref(),
            width: kind.width(),
        };
        if let Some(site) = definition.filter(|site| site.limit <= reach && constant.is_none()) {
            self.start_piece(&planner, site, true);
        }
        let mut has_far_uses = false;
        let mut literals = Vec::new();
        for &site in sites.uses(value) {
            let inst = planner.function.inst(site.index as usize);
            if constant.is_some()
                && request.uses_literals
                && planner
                    .function
                    .literal_operand(inst)
                    .is_some_and(|(operand, ..)| inst.args.start + operand as u32 == site.slot)
            {
                literals.push(site.index as usize);
            } else if site.limit > reach {
                has_far_uses = true;
            } else {
                let piece = self
                    .join(&planner, site)
                    .unwrap_or_else(|| self.start_piece(&planner, site, false));
                self.readers.push((piece, site));
            }
        }
        literals
            .into_iter()
            .for_each(|index| code.function.use_literal(index));
        if let Some(site) = definition.filter(|_| (constant.is_some() || is_load) && !has_far_uses)
        {
            code.function.inst_mut(site.slot as usize).remove();
        }
        self.write(code, edits, value, constant, definition, has_far_uses);
        if let Some(occupancy) = occupancy {
            self.take_registers(code, occupancy, kind.width());
        }
    }

    fn start_piece(&mut self, planner: &Planner<'_>, site: Site, is_definition: bool) -> usize {
        let mut room = 0;
        if let Some(occupancy) = planner.occupancy {
            let point = occupancy.point(site.block, site.index as usize);
            room = occupancy.points[point].room(planner.width);
            self.stretches.push((self.pieces.len(), point, point));
        }
        self.last_stamp = self.last_stamp.wrapping_add(1).max(1);
        let (block, index, stamp) = (site.block, site.index, self.last_stamp);
        let feeds_type_test = self.last_type_test == Some(self.pieces.len());
        self.pieces.push(Piece {
            block,
            index,
            is_definition,
            feeds_type_test,
            room,
            is_extended: false,
            stamp,
            value: Value::NONE,
        });
        self.pieces.len() - 1
    }

    /// Stretches an earlier piece to a use, if there is room.
    fn join(&mut self, planner: &Planner<'_>, site: Site) -> Option<usize> {
        let inst = planner.function.inst(site.index as usize);
        if self
            .readers
            .last()
            .is_some_and(|(_, last)| last.index == site.index)
        {
            return self.readers.last().map(|&(piece, _)| piece);
        }
        if matches!(inst.op, Opcode::MONITOR_ENTER | Opcode::MONITOR_EXIT) {
            return self.join_lock(planner, site);
        }
        // Only a copy right before the test passes the narrowed type on to the home.
        if inst.narrowing == Narrowing::Keep {
            self.last_type_test = Some(self.pieces.len());
            return None;
        }
        // A piece that is loaded before the test, or rises above it, would lack that type.
        let latest = (self.last_type_test.unwrap_or(0)..self.pieces.len())
            .rev()
            .take(CANDIDATES);
        let (above, beside): (smallvec::SmallVec<[usize; CANDIDATES]>, _) =
            latest.partition(|&piece| planner.cfg.dominates(self.pieces[piece].block, site.block));
        let may_rise = self.last_type_test.is_none();
        above
            .into_iter()
            .chain(beside.into_iter().filter(|_| may_rise))
            .find(|&piece| self.stretch(planner, piece, site))
    }

    /// The verifier follows a lock by its register, so all monitor instructions share a piece.
    fn join_lock(&mut self, planner: &Planner<'_>, site: Site) -> Option<usize> {
        let is_monitor =
            |site: &Site| planner.function.inst(site.index as usize).op == Opcode::MONITOR_ENTER;
        let &(piece, _) = self.readers.iter().rev().find(|(piece, other)| {
            is_monitor(other) && planner.cfg.dominates(self.pieces[*piece].block, site.block)
        })?;
        self.pieces[piece].is_extended = true;
        Some(piece)
    }

    /// Walks back from a use to the piece's load, which rises to a common dominator if it must.
    fn stretch(&mut self, planner: &Planner<'_>, number: usize, site: Site) -> bool {
        let (Some(occupancy), function) = (planner.occupancy, planner.function) else {
            return false;
        };
        let mut piece = self.pieces[number];
        self.pending.clear();
        self.pending.push((site.block, site.index));
        if !planner.cfg.dominates(piece.block, site.block) {
            self.pending.push((piece.block, piece.index));
            let above = planner.cfg.raise_over(piece.block, site.block);
            let (block, index) = load_point(function, planner.cfg, planner.request, above);
            (piece.block, piece.index) = (block, index as u32);
        }
        let first_stretch = self.stretches.len();
        self.undo.clear();
        while let Some((block, end)) = self.pending.pop().filter(|_| piece.room != 0) {
            let known = Some(self.covered[block])
                .filter(|&(stamp, _)| stamp == piece.stamp)
                .map(|(_, end)| end);
            let top = if block == piece.block {
                piece.index
            } else {
                function.inst_range(block).start as u32
            };
            // The block of the old load is covered only from that load on.
            let was_load = block == self.pieces[number].block
                && block != piece.block
                && !self.undo.iter().any(|&(seen, _)| seen == block);
            let start = known.filter(|_| !was_load).map_or(top, |known| known + 1);
            if start <= end {
                let (first, last) = (
                    occupancy.point(block, start as usize),
                    occupancy.point(block, end as usize),
                );
                piece.room = if self.undo.len() < MAX_BLOCKS_PER_STEP {
                    occupancy.room(first..=last, planner.width, piece.room)
                } else {
                    0
                };
                self.stretches.push((number, first, last));
                self.undo.push((
                    block,
                    std::mem::replace(
                        &mut self.covered[block],
                        (piece.stamp, end.max(known.unwrap_or(0))),
                    ),
                ));
                if start == top && block != piece.block {
                    let ends = planner
                        .cfg
                        .predecessors(block)
                        .iter()
                        .map(|&from| (from, function.inst_range(from).end as u32));
                    self.pending.extend(ends);
                }
            }
        }
        if piece.room == 0 {
            self.stretches.truncate(first_stretch);
            self.undo
                .drain(..)
                .rev()
                .for_each(|(block, old)| self.covered[block] = old);
            return false;
        }
        self.pieces[number] = Piece {
            is_extended: true,
            ..piece
        };
        true
    }

    /// Inserts the loads and the store, and points the uses at their pieces.
    fn write(
        &mut self,
        code: &mut Lowered,
        edits: &mut Edits,
        value: Value,
        constant: Option<i64>,
        definition: Option<Site>,
        has_far_uses: bool,
    ) {
        let home = code.traits[value].home.get().unwrap_or(value);
        let needs_home = has_far_uses || self.pieces.len() > 1;
        code.traits[value].hint = NO_REGISTER;
        for piece in &mut self.pieces {
            let origin = code
                .function
                .insts()
                .get(piece.index as usize)
                .map_or(NO_INDEX, |inst| inst.origin);
            match definition.filter(|_| piece.is_definition) {
                // An earlier split has left a store, or none is needed.
                Some(_) if home != value || !needs_home => piece.value = value,
                Some(site) => {
                    piece.value =
                        code.add_value(code.function.kind(value), code.traits[value].number);
                    code.function.inst_mut(site.slot as usize).result = piece.value;
                    edits.insert_first(
                        piece.block,
                        piece.index as usize,
                        code.function
                            .new_copy(value, piece.value, CopyCause::Reach, NO_INDEX),
                    );
                }
                None => {
                    let load = code.duplicate(home, constant, CopyCause::Reach, origin);
                    piece.value = load.result;
                    let insert = if piece.feeds_type_test {
                        Edits::insert_last
                    } else {
                        Edits::insert
                    };
                    insert(edits, piece.block, piece.index as usize, load);
                }
            }
            let traits = &mut code.traits[piece.value];
            traits.home = if piece.value == home || constant.is_some() {
                Value::NONE
            } else {
                home
            };
            traits.is_temporary = !piece.is_extended;
        }
        for &(piece, site) in &self.readers {
            code.function
                .set_operand(site.slot as usize, self.pieces[piece].value);
        }
    }

    fn take_registers(&mut self, code: &mut Lowered, occupancy: &mut Occupancy, width: u32) {
        for &(piece, first, last) in &self.stretches {
            let Piece { room, value, .. } = self.pieces[piece];
            let aligned = if width == 2 && room & 0x5555 != 0 {
                room & 0x5555
            } else {
                room
            };
            let register = aligned.trailing_zeros();
            if register <= LOW {
                code.traits[value].hint = register;
                occupancy.points[first..=last]
                    .iter_mut()
                    .for_each(|point| point.take(value, register, width));
            }
        }
    }
}

struct Planner<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    request: &'a Request<'a>,
    occupancy: Option<&'a Occupancy>,
    width: u32,
}
