//! Shows that the receiver of each inlined call leads to the inlined body, by following it back to where it is made.

use super::expand::{Expansion, InlinedCall};
use super::graph::{Graph, with_words};
use super::linker::Linker;
use crate::fault::{Checked, FaultKind, Work, fault};
use dexalloc_dex::Opcode;
use dexalloc_linking::{Method, Receiver, TypeId};
use hashbrown::HashSet;

/// The steps that one look at a register counts for.
const STEPS_PER_QUERY: usize = 256;
const MAX_DIMENSIONS: u8 = 8;

/// What a register holds before an instruction; or, with `depth`, an element of an element ... of that.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Query {
    position: usize,
    register: u32,
    depth: u8,
}

/// Where a reference comes from.
#[derive(Clone, Copy)]
struct Source {
    class: Receiver,
    is_object: bool,
}

impl Source {
    const UNKNOWN: Source = Source {
        class: Receiver::Unknown,
        is_object: false,
    };

    fn declared(ty: TypeId) -> Source {
        Source {
            class: Receiver::Declared(ty),
            is_object: false,
        }
    }
}

#[derive(Default)]
pub(super) struct ReceiverProof {
    graph: Graph,
    seen: HashSet<Query>,
    pending: Vec<Query>,
    work: Work,
}

impl ReceiverProof {
    /// The expanded body must be valid. A proof may rest on the inlined calls that run earlier, since each of those is
    /// proved in its turn.
    pub(super) fn prove(
        &mut self,
        linker: &Linker<'_>,
        method: &Method<'_>,
        expansion: &Expansion,
    ) -> Checked {
        let is_open = |site: &&InlinedCall| {
            site.needs_object || linker.target(site.call, Receiver::Unknown) != Some(site.target)
        };
        let mut sites = expansion.calls.iter().filter(is_open).peekable();
        if sites.peek().is_some() {
            self.graph.read(&expansion.body)?;
            self.work = Work::default();
        }
        for site in sites {
            if !self.holds(linker, method, expansion, site)? {
                let message =
                    "the receiver is not shown to be an object that runs the inlined body";
                return fault(&expansion.body, site.position, FaultKind::Differs, message);
            }
        }
        Ok(())
    }

    fn holds(
        &mut self,
        linker: &Linker<'_>,
        method: &Method<'_>,
        expansion: &Expansion,
        site: &InlinedCall,
    ) -> Checked<bool> {
        let (body, symbols) = (&expansion.body, method.symbols);
        let Some(register) = site.receiver else {
            return Ok(false);
        };
        let suits = |mut source: Source, depth: u8| {
            for _ in 0..depth {
                let (Receiver::Exact(array) | Receiver::Declared(array)) = source.class else {
                    break;
                };
                source = symbols
                    .classes
                    .component(array)
                    .map_or(Source::UNKNOWN, Source::declared);
            }
            let leads_there = |class| linker.target(site.call, class) == Some(site.target);
            (source.is_object || !site.needs_object)
                && (leads_there(source.class) || leads_there(Receiver::Unknown))
        };
        self.seen = HashSet::new();
        self.pending.clear();
        self.pending.push(Query {
            position: site.position,
            register,
            depth: 0,
        });
        while let Some(
            query @ Query {
                position,
                register,
                depth,
            },
        ) = self.pending.pop()
        {
            self.work.add(STEPS_PER_QUERY);
            self.work.check(0, body, position)?;
            if !self.seen.insert(query) {
                continue;
            }
            if position == 0
                && !suits(
                    parameter(method, register.wrapping_sub(body.registers - body.ins)),
                    depth,
                )
            {
                return Ok(false);
            }
            for edge in self.graph.ways_into(position) {
                let (insn, earlier) = (
                    &body.insns[edge.from],
                    Query {
                        position: edge.from,
                        ..query
                    },
                );
                if !edge.writes(body, register) {
                    self.pending.push(earlier);
                } else if insn.op.is_move() {
                    if !expansion
                        .result_type(edge.from)
                        .is_some_and(|ty| suits(Source::declared(ty), depth))
                    {
                        self.pending.push(Query {
                            register: insn.regs[1],
                            ..earlier
                        });
                    }
                } else if insn.op == Opcode::AGET_OBJECT && depth < MAX_DIMENSIONS {
                    self.pending.push(Query {
                        register: insn.regs[1],
                        depth: depth + 1,
                        ..earlier
                    });
                } else if insn.op.is_const() {
                    // On null, the call throws whatever its target.
                    if site.needs_object {
                        return Ok(false);
                    }
                } else if !suits(made_at(method, expansion, edge.from), depth) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

fn parameter(method: &Method<'_>, word: u32) -> Source {
    let found = with_words(method.parameter_types()).find(|&(_, first)| first == word as usize);
    found.map_or(Source::UNKNOWN, |(ty, _)| Source {
        is_object: word == 0 && !method.is_static(),
        ..Source::declared(ty)
    })
}

fn made_at(method: &Method<'_>, expansion: &Expansion, position: usize) -> Source {
    let (symbols, insns) = (method.symbols, &expansion.body.insns);
    let insn = &insns[position - usize::from(position > 0 && insns[position].op.is_move_result())];
    let index = insn.index() as usize;
    match insn.op.without_range() {
        Opcode::NEW_INSTANCE | Opcode::NEW_ARRAY | Opcode::FILLED_NEW_ARRAY => Source {
            class: Receiver::Exact(symbols.types[index]),
            is_object: true,
        },
        Opcode::CHECK_CAST => Source::declared(symbols.types[index]),
        Opcode::IGET_OBJECT | Opcode::SGET_OBJECT => Source::declared(symbols.fields[index].ty),
        op if op.is_invoke() => symbols
            .proto_of_call(insn)
            .map_or(Source::UNKNOWN, |proto| Source::declared(proto.return_type)),
        _ => Source::UNKNOWN,
    }
}
