//! Writes a method and its fragments as one body.
//!
//! A handler sees the registers as they are where the exception arises, so a new way into a handler can bring it types
//! or locks that it cannot take. A fragment therefore has the handlers of its place only if it stands before, or in the
//! place of, an instruction that can throw to them itself.
//!
//! For [`Place::Throw`] one more handler is added at the end, and another for the code of each
//! [exit](crate::exits) but the last. It *covers* each instruction that can throw, has no
//! catch-all and runs with no lock held. Under a lock, compilers leave out the catch-all only where nothing is thrown.

use crate::exits::{Exit, exits_of, set_up_length};
use crate::places::Places;
use crate::registers::Frame;
use crate::unreachable::keep_only;
use crate::{Fragment, Place, THROWN, blocks};
use dexalloc_dex::{Body, Case, Catch, DebugEvent, Insn, Opcode, Span, Try};
use dexalloc_flow::{Path, edges_from};
use dexalloc_linking::{Method, TypeId};
use std::collections::{BTreeMap, HashMap};

/// A method with its fragments.
pub struct Edited {
    pub body: Body,
    /// For each instruction, the position of the original whose line it takes.
    pub origins: Vec<u32>,
    /// For each original position, where a branch to it now leads.
    starts: Vec<u32>,
    frame: Frame,
}

/// Until the end, jumps and handlers name labels. Each original position has two: one in front of the fragments that
/// stand before it, and one behind them.
type Label = u32;

/// For each edge from one position that has fragments, its target and the label in front of them.
type Detours = BTreeMap<usize, Label>;

/// What surrounds the code that is being written.
#[derive(Clone, Copy)]
struct Setting {
    origin: usize,
    handlers: Option<Span>,
    /// The first of the exits that have yet to run when the method is left from here.
    next_exit: usize,
    is_set_up: bool,
    holds_lock: bool,
}

impl Setting {
    fn with_handlers(self, handlers: Option<Span>) -> Setting {
        Setting { handlers, ..self }
    }
}

struct Splicer<'a> {
    method: &'a Method<'a>,
    original: &'a Body,
    /// Sorted by place. Those of one place keep their order.
    fragments: Vec<(Place, &'a Fragment)>,
    edited: Edited,
    labels: Vec<u32>,
    /// Empty, except while the code that replaces an instruction is written.
    detours_of_replacement: Detours,
    exits: Vec<Exit<'a>>,
    /// The handlers for [`Place::Throw`] that are in use, by the first exit that each runs.
    exit_handlers: BTreeMap<usize, Label>,
    /// The lists that have such a handler added, by the list that they came from and that handler.
    covered: HashMap<(Option<Span>, Label), Span>,
}

/// `original` must be valid. Whether the result is, is for the checker to say.
pub fn splice(
    method: &Method<'_>,
    original: &Body,
    edits: &[(Place, Fragment)],
) -> Result<Edited, String> {
    let new_body = edits.iter().rfind(|(place, _)| *place == Place::Body);
    let new_body = new_body.map(|(_, fragment)| as_body(fragment, original));
    let original = new_body.as_ref().unwrap_or(original);
    let places = Places::new(method, original, edits);
    let mut fragments = Vec::with_capacity(edits.len());
    for (wanted, fragment) in edits {
        if new_body.is_some() && wanted.position().is_some() {
            continue;
        }
        places.settle(*wanted, fragment, &mut |place| {
            fragments.push((place, fragment))
        })?;
    }
    fragments.sort_by_key(|&(place, _)| place);
    let sees_throws = edits.iter().any(|(place, _)| *place == Place::Throw);
    let frame = Frame::new(
        original,
        edits.iter().map(|(_, fragment)| fragment),
        sees_throws.then_some(THROWN),
    );
    let mut splicer = Splicer {
        method,
        original,
        fragments,
        edited: Edited {
            body: Body {
                registers: frame.size(),
                ins: original.ins,
                outs: edits
                    .iter()
                    .map(|(_, fragment)| fragment.body.outs)
                    .fold(original.outs, u32::max),
                array_data: original.array_data.clone(),
                catches: original.catches.clone(),
                ..Body::default()
            },
            origins: Vec::new(),
            starts: Vec::new(),
            frame,
        },
        labels: vec![0; 2 * original.insns.len()],
        detours_of_replacement: Detours::new(),
        exits: exits_of(edits),
        exit_handlers: BTreeMap::new(),
        covered: HashMap::new(),
    };
    splicer.write_all();
    let mut edited = splicer.finish();
    if new_body.is_some() {
        // The new code has the method's first line, and none of its locals.
        edited.origins.fill(0);
        edited.starts.clear();
    }
    Ok(edited)
}

/// A fragment as the code of a method. Its fresh registers still lie past the frame.
fn as_body(fragment: &Fragment, original: &Body) -> Body {
    let mut body = fragment.body.clone();
    (body.registers, body.ins) = (original.registers, original.ins);
    // A label behind the last instruction needs one to stand on.
    body.insns.push(Insn::default());
    body
}

/// For each position, how many locks are held before it. Empty if the method takes none.
fn lock_depths(body: &Body) -> Vec<Option<u32>> {
    if body.insns.iter().all(|it| it.op != Opcode::MONITOR_ENTER) {
        return Vec::new();
    }
    let mut depths = vec![None; body.insns.len()];
    let mut pending = vec![(0, 0u32)];
    while let Some((position, depth)) = pending.pop() {
        // A fragment's jumps may leave it.
        if depths.get(position) != Some(&None) {
            continue;
        }
        depths[position] = Some(depth);
        let op = body.insns[position].op;
        pending.extend(
            edges_from(body, position).filter_map(|edge| match (op, edge.path) {
                // ART's verifier has no such edge.
                (Opcode::MONITOR_EXIT, Path::Throw) => None,
                (Opcode::MONITOR_EXIT, _) => Some((edge.to, depth.saturating_sub(1))),
                (Opcode::MONITOR_ENTER, Path::Next) => Some((edge.to, depth + 1)),
                _ => Some((edge.to, depth)),
            }),
        );
    }
    depths
}

impl<'a> Splicer<'a> {
    fn new_labels(&mut self, count: usize) -> Label {
        self.labels.resize(self.labels.len() + count, 0);
        (self.labels.len() - count) as Label
    }

    fn bind(&mut self, label: Label) {
        self.labels[label as usize] = self.edited.body.insns.len() as u32;
    }

    /// Where the fragments of a place lie in `fragments`.
    fn at(&self, place: Place) -> std::ops::Range<usize> {
        let start = self.fragments.partition_point(|&(other, _)| other < place);
        start..self.fragments.partition_point(|&(other, _)| other <= place)
    }

    fn write_all(&mut self) {
        let original = self.original;
        let outside = Setting {
            origin: 0,
            handlers: None,
            next_exit: 0,
            is_set_up: false,
            holds_lock: false,
        };
        self.write_entry(outside);
        let depths = lock_depths(original);
        let holds_lock =
            |position: usize| depths.get(position).is_some_and(|&depth| depth != Some(0));
        for (position, insn) in original.insns.iter().enumerate() {
            let own = Setting {
                origin: position,
                handlers: original.try_at(position).map(|range| range.catches),
                holds_lock: holds_lock(position),
                ..outside
            };
            let reaches_handlers = insn.op.can_throw() && insn.op != Opcode::MONITOR_EXIT;
            let unguarded = own.with_handlers(None);
            let beside = if reaches_handlers { own } else { unguarded };
            self.bind(position as Label);
            self.write_fragments(Place::Before(position), beside);
            self.bind((original.insns.len() + position) as Label);
            if self.at(Place::Instead(position)).is_empty() {
                let on_way_to = |to| Setting {
                    holds_lock: holds_lock(to),
                    ..unguarded
                };
                self.write_original(position, own, on_way_to);
            } else {
                self.write_replacement(position, beside);
            }
        }
        // The code that a handler runs throws only to the handlers of later exits.
        while let Some((next_exit, label)) = self.exit_handlers.pop_first() {
            let thrown = [self.edited.frame.place(THROWN), 0, 0];
            let mut setting = Setting {
                origin: original.insns.len() - 1,
                next_exit,
                ..outside
            };
            self.bind(label);
            self.push(Insn::new(Opcode::MOVE_EXCEPTION, thrown, 0), setting);
            self.write_exits(|exit| exit.on_throw, setting);
            setting.next_exit = self.exits.len();
            self.push(Insn::new(Opcode::THROW, thrown, 0), setting);
        }
    }

    fn write_entry(&mut self, setting: Setting) {
        let fragments = self.fragments[self.at(Place::Entry)].to_vec();
        let set_up = |(_, fragment): &(Place, &Fragment)| set_up_length(fragment, &self.exits);
        let lengths: Vec<usize> = fragments.iter().map(set_up).collect();
        for (number, (place, fragment)) in fragments.into_iter().enumerate() {
            let goes_on = lengths[number + 1..].iter().any(|&length| length > 0);
            let length = if goes_on { usize::MAX } else { lengths[number] };
            self.write_fragment(place, fragment, length, setting);
        }
    }

    fn write_exits(&mut self, code: fn(Exit<'a>) -> Option<&'a Fragment>, mut setting: Setting) {
        while let Some(&exit) = self.exits.get(setting.next_exit) {
            setting.next_exit += 1;
            if let Some(fragment) = code(exit) {
                let length = set_up_length(fragment, &self.exits[setting.next_exit..]);
                self.write_fragment(Place::Return, fragment, length, setting);
            }
        }
    }

    /// The code for a jump's edge stands right behind the jump. A forward edge then gains no backward branch, which
    /// would look like a loop to a device.
    fn write_original(
        &mut self,
        position: usize,
        own: Setting,
        on_way_to: impl Fn(usize) -> Setting,
    ) {
        let detours = self.new_detours(position);
        let label = |target: u32| *detours.get(&(target as usize)).unwrap_or(&target);
        let insn = &self.original.insns[position];
        self.copy(self.original, insn, 0, label, own);
        if !(insn.op.has_target() || insn.op.is_switch()) {
            return self
                .write_fragments(Place::Edge(position, position + 1), on_way_to(position + 1));
        }
        if insn.op.falls_through() && !detours.is_empty() {
            self.jump(label(position as u32 + 1), own);
        }
        for (to, detour) in detours {
            self.bind(detour);
            self.write_fragments(Place::Edge(position, to), on_way_to(to));
            self.jump(to as Label, own);
        }
    }

    /// The jumps of the new code pass through the fragments of their edges, as those of the instruction would have.
    fn write_replacement(&mut self, position: usize, setting: Setting) {
        let mut detours = self.new_detours(position);
        self.detours_of_replacement = detours.clone();
        self.write_fragments(Place::Instead(position), setting);
        self.detours_of_replacement.clear();

        let unguarded = setting.with_handlers(None);
        let to_next = detours.remove(&(position + 1));
        let to_next = to_next.unwrap_or_else(|| self.new_labels(1));
        if !detours.is_empty() {
            self.jump(to_next, unguarded);
        }
        for (to, detour) in detours {
            self.bind(detour);
            self.write_fragments(Place::Edge(position, to), unguarded);
            self.jump(to as Label, unguarded);
        }
        self.bind(to_next);
        self.write_fragments(Place::Edge(position, position + 1), unguarded);
    }

    fn new_detours(&mut self, position: usize) -> Detours {
        let first = self.at(Place::Edge(position, 0)).start;
        let targets = self.fragments[first..]
            .iter()
            .map_while(|&(place, _)| match place {
                Place::Edge(from, to) if from == position => Some(to),
                _ => None,
            });
        let mut targets: Vec<usize> = targets.collect();
        targets.dedup();
        let labels = self.new_labels(targets.len())..;
        targets.into_iter().zip(labels).collect()
    }

    fn jump(&mut self, label: Label, setting: Setting) {
        let jump = Insn::new(Opcode::GOTO_32, [0; 3], label.into());
        self.push(jump, setting.with_handlers(None));
    }

    fn write_fragments(&mut self, place: Place, setting: Setting) {
        for number in self.at(place) {
            self.write_fragment(place, self.fragments[number].1, 0, setting);
        }
    }

    /// Its first `set_up` instructions are set-up for the exits.
    fn write_fragment(
        &mut self,
        place: Place,
        fragment: &Fragment,
        set_up: usize,
        setting: Setting,
    ) {
        let Fragment {
            body, originals, ..
        } = fragment;
        let own = self.new_labels(body.insns.len() + 1);
        let length = body.insns.len() as u32;
        let behind = self.original.insns.len();
        let label = |target: u32| match target
            .checked_sub(length + 1)
            .map(|number| originals[number as usize])
        {
            None => own + target,
            // A jump to the instruction that the fragment stands before must not run the fragment again.
            Some(position) if place == Place::Before(position) => (behind + position) as Label,
            Some(position) => position as Label,
        };
        // The way to a handler is no edge, so only jumps take a detour.
        let detours = self.detours_of_replacement.clone();
        let label_of_jump = |target: u32| {
            let direct = label(target);
            *detours.get(&(direct as usize)).unwrap_or(&direct)
        };
        let edited = &mut self.edited.body;
        let catches = body.catches.iter().map(|catch| Catch {
            target: label(catch.target),
            ..*catch
        });
        let catches = Span::append(&mut edited.catches, catches).start;
        let data = Span::append(&mut edited.array_data, body.array_data.iter().copied()).start;
        let depths = lock_depths(body);
        for (position, insn) in body.insns.iter().enumerate() {
            let handlers = body.try_at(position).map(|range| Span {
                start: range.catches.start + catches,
                ..range.catches
            });
            self.bind(own + position as Label);
            let inside = Setting {
                handlers: handlers.or(setting.handlers),
                is_set_up: setting.is_set_up || position < set_up,
                holds_lock: setting.holds_lock
                    || depths.get(position).is_some_and(|&it| it != Some(0)),
                ..setting
            };
            self.copy(body, insn, data, label_of_jump, inside);
        }
        self.bind(own + length);
    }

    /// Writes an instruction of `from`, whose array data now starts at `data`.
    fn copy(
        &mut self,
        from: &Body,
        insn: &Insn,
        data: u32,
        label: impl Fn(u32) -> Label,
        setting: Setting,
    ) {
        if insn.op.is_return() {
            self.write_exits(|exit| exit.on_return, setting.with_handlers(None));
        }
        let Edited { body, frame, .. } = &mut self.edited;
        let mut new = *insn;
        for register in new.operands_mut() {
            *register = frame.place(*register);
        }
        if insn.op.has_target() {
            new.imm = label(insn.imm as u32).into();
        } else if insn.op.has_arguments() {
            let words = from.args_of(insn).iter();
            new.list = Span::append(&mut body.args, words.map(|&word| frame.place(word)));
        } else if insn.op.is_switch() {
            let cases = from.cases_of(insn).iter().map(|case| Case {
                target: label(case.target),
                ..*case
            });
            new.list = Span::append(&mut body.cases, cases);
        } else if insn.op == Opcode::FILL_ARRAY_DATA {
            new.list.start += data;
        }
        self.push(new, setting);
    }

    fn push(&mut self, insn: Insn, setting: Setting) {
        let is_covered = insn.op.can_throw()
            && insn.op != Opcode::MONITOR_EXIT
            && (insn.op == Opcode::THROW || !setting.is_set_up)
            && !setting.holds_lock;
        let sees_throws = |&exit: &usize| self.exits[exit].on_throw.is_some();
        let handlers = match (setting.next_exit..self.exits.len()).find(sees_throws) {
            Some(exit) if is_covered => Some(self.with_catch_all(setting.handlers, exit)),
            _ => setting.handlers,
        };
        let body = &mut self.edited.body;
        let position = body.insns.len() as u32;
        body.insns.push(insn);
        self.edited.origins.push(setting.origin as u32);
        match (body.tries.last_mut(), handlers) {
            (Some(last), Some(catches)) if last.end == position && last.catches == catches => {
                last.end += 1
            }
            (_, Some(catches)) => body.tries.push(Try {
                start: position,
                end: position + 1,
                catches,
            }),
            (_, None) => {}
        }
    }

    fn with_catch_all(&mut self, handlers: Option<Span>, exit: usize) -> Span {
        let types = &self.method.symbols.types;
        let old = handlers.unwrap_or_default();
        let takes_all = |catch: &Catch| {
            catch.ty == Catch::ALL || types.get(catch.ty as usize) == Some(&TypeId::THROWABLE)
        };
        if self.edited.body.catches[old.range()].iter().any(takes_all) {
            return old;
        }
        let target = *self.exit_handlers.entry(exit).or_insert_with(|| {
            self.labels.push(0);
            self.labels.len() as Label - 1
        });
        let catches = &mut self.edited.body.catches;
        *self.covered.entry((handlers, target)).or_insert_with(|| {
            let start = catches.len();
            catches.extend_from_within(old.range());
            catches.push(Catch {
                ty: Catch::ALL,
                target,
            });
            Span::of(start..catches.len())
        })
    }

    fn finish(mut self) -> Edited {
        let (body, labels) = (&mut self.edited.body, &self.labels);
        // A label behind the last instruction needs one to stand on.
        body.insns.push(Insn::default());
        self.edited.origins.push(0);
        body.map_targets(|label| labels[label as usize]);
        let reached: Vec<usize> = blocks(body)
            .into_iter()
            .flat_map(|it| it.positions)
            .collect();
        let moved = |old: u32| reached.partition_point(|&other| other < old as usize) as u32;
        keep_only(body, &reached);
        body.map_targets(moved);
        body.assign_addresses();
        let starts = labels[..self.original.insns.len()].iter();
        Edited {
            starts: starts.map(|&start| moved(start)).collect(),
            origins: reached
                .iter()
                .map(|&old| self.edited.origins[old])
                .collect(),
            ..self.edited
        }
    }
}

impl Edited {
    /// The starts and ends of locals among the events of `original`, at their new addresses and registers.
    pub fn locals(&self, original: &Body, events: &[DebugEvent]) -> Vec<DebugEvent> {
        let moved = |event: &DebugEvent| {
            let mut kind = event.kind;
            let register = kind.register_mut()?;
            *register = self.frame.of_old(*register)?;
            let start = self
                .starts
                .get(original.insns.partition_point(|insn| insn.pc < event.pc))?;
            Some(DebugEvent {
                pc: self.body.address(*start as usize),
                kind,
            })
        };
        events.iter().filter_map(moved).collect()
    }
}
