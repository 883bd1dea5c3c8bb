//! Shows that arguments and results of private methods make no difference to the program.
//!
//! Only its own class can call a private method. The claims for a class are assumed together, and each original body
//! must bear them out. So they hold whichever of the methods get new code.

use super::graph::{Graph, arguments, successors, with_words};
use super::world::Member;
use dexalloc_dex::{Body, IndexKind, Insn, Opcode, access};
use dexalloc_linking::{Method, MethodRef, Subclasses, TypeId, Unused};
use fixedbitset::FixedBitSet;
use hashbrown::{HashMap, HashSet};

/// The private methods that serialisation calls by name.
const SERIALISATION_HOOKS: [&[u8]; 6] = [
    b"writeObject",
    b"readObject",
    b"readObjectNoData",
    b"writeReplace",
    b"readResolve",
    b"$deserializeLambda$",
];
/// Claims that are still falling after this many rounds are all given up.
const MAX_ROUNDS: usize = 8;
/// The most instructions times registers in a body that is followed.
const MAX_CELLS: usize = 1 << 24;

/// The methods of one valid class.
pub struct PrivateMethods<'a> {
    members: &'a [Member<'a>],
    /// For each member, all that could be unused, given who may call it.
    limits: Vec<Unused>,
    /// The position of each member that has such a part, by its method index.
    by_index: HashMap<u32, usize>,
}

impl<'a> PrivateMethods<'a> {
    /// The name and prototype of each method that a handle names. A call site names methods only through handles.
    pub fn handled(
        methods: &[MethodRef],
        handles: &[(IndexKind, usize)],
    ) -> impl Iterator<Item = (u32, u32)> {
        let indices = handles
            .iter()
            .filter(|(kind, _)| *kind == IndexKind::Method);
        indices.filter_map(|&(_, index)| methods.get(index).map(|id| (id.name, id.proto)))
    }

    /// `is_handled` knows what [`PrivateMethods::handled`] gives for the DEX file.
    pub fn new(
        members: &'a [Member<'a>],
        subclasses: &Subclasses,
        is_handled: impl Fn((u32, u32)) -> bool,
    ) -> Self {
        let key = |id: &MethodRef| (id.name, id.proto);
        let calls = members.iter().flat_map(|member| &member.body.insns);
        let called: HashSet<u32> = calls
            .filter(|insn| insn.op.is_invoke())
            .map(Insn::index)
            .collect();
        let limit = |member: &Member<'_>| {
            let method = &member.method;
            let is_private = method.access & access::PRIVATE != 0 && !member.is_opaque;
            let has_other_callers =
                || SERIALISATION_HOOKS.contains(&method.name()) || is_handled(key(method.id()));
            if !is_private || has_other_callers() {
                return Unused::NOTHING;
            }
            // An argument that is never read may be passed to keep it from its finaliser.
            let classes = method.symbols.classes;
            let parameters = method
                .parameter_types()
                .enumerate()
                .skip(usize::from(!method.is_static()));
            let droppable =
                parameters.filter(|&(_, ty)| !subclasses.lifetime_may_matter(classes, ty));
            // A method that no instruction calls is there for reflection or native code.
            let may_be_called_by_name =
                classes.habits().calls_by_name || !called.contains(&method.index);
            Unused {
                arguments: droppable.map(|(number, _)| Unused::bit(number)).sum(),
                result: method.proto().return_type != TypeId::VOID && !may_be_called_by_name,
            }
        };
        let mut limits: Vec<Unused> = members.iter().map(limit).collect();
        let candidates = (0..members.len()).filter(|&position| limits[position] != Unused::NOTHING);
        let by_key: HashMap<_, _> = candidates
            .map(|position| (key(members[position].method.id()), position))
            .collect();
        let mut indices = HashSet::new();
        for member in members.iter().filter(|_| !by_key.is_empty()) {
            if !indices.insert(member.method.index) {
                limits.fill(Unused::NOTHING);
            }
            for call in member
                .body
                .insns
                .iter()
                .filter(|insn| insn.op.info().index == IndexKind::Method)
            {
                let id = &member.method.symbols.methods[call.index() as usize];
                if let Some(&position) = by_key
                    .get(&key(id))
                    .filter(|&&at| is_alias(&members[at].method, call, id))
                {
                    limits[position] = Unused::NOTHING;
                }
            }
        }
        let positions = by_key
            .into_values()
            .filter(|&position| limits[position] != Unused::NOTHING);
        let by_index = positions
            .map(|position| (members[position].method.index, position))
            .collect();
        PrivateMethods {
            members,
            limits,
            by_index,
        }
    }

    /// For each member, the most that may be claimed.
    pub fn limits(&self) -> &[Unused] {
        &self.limits
    }

    /// The member that an instruction calls, if something may be claimed of it.
    fn callee(&self, insn: &Insn) -> Option<usize> {
        (insn.op.info().index == IndexKind::Method)
            .then(|| self.by_index.get(&insn.index()).copied())?
    }

    /// Whether the body of a member can refute any of `claims`.
    pub fn bears_on(&self, position: usize, claims: &[Unused]) -> bool {
        let reads_claimed = |pair: &[Insn]| {
            pair[1].op.is_move_result()
                && self
                    .callee(&pair[0])
                    .is_some_and(|callee| claims[callee].result)
        };
        claims[position].arguments != 0
            || self.members[position]
                .body
                .insns
                .windows(2)
                .any(reads_claimed)
    }

    /// What is left of the claims once every body agrees, by method index.
    pub(super) fn prove(&self, claims: &[Unused]) -> Vec<(u32, Unused)> {
        let within = |(position, limit): (usize, &Unused)| {
            let claim = claims.get(position).copied().unwrap_or_default();
            Unused {
                arguments: claim.arguments & limit.arguments,
                result: claim.result && limit.result,
            }
        };
        let mut claims: Vec<Unused> = self.limits.iter().enumerate().map(within).collect();
        let mut graph = Graph::default();
        for _ in 0..MAX_ROUNDS {
            let assumed = claims.clone();
            for position in (0..claims.len()).filter(|&position| self.bears_on(position, &assumed))
            {
                let body = self.members[position].body;
                if body.insns.len() * body.registers as usize > MAX_CELLS
                    || graph.read(body).is_err()
                {
                    return Vec::new();
                }
                Demand::new(self, position, &graph, &mut claims).run();
            }
            if claims == assumed {
                let claims = self
                    .members
                    .iter()
                    .map(|member| member.method.index)
                    .zip(claims);
                return claims
                    .filter(|(_, claim)| *claim != Unused::NOTHING)
                    .collect();
            }
        }
        Vec::new()
    }
}

/// Whether a call of the same name and prototype may reach `method` in some other way than the usual one.
fn is_alias(method: &Method<'_>, call: &Insn, named: &MethodRef) -> bool {
    let (classes, own) = (method.symbols.classes, method.id().class);
    let usual = if method.is_static() {
        Opcode::INVOKE_STATIC
    } else {
        Opcode::INVOKE_DIRECT
    };
    let may_be_own = |ty| ty == own || (classes.class(ty).is_none() && !classes.is_platform(ty));
    (call.index(), call.op.without_range()) != (method.index, usual)
        && classes.superclasses(named.class).any(may_be_own)
}

/// Follows what one body needs back to its parameters and calls, and strikes those from the claims.
struct Demand<'a> {
    class: &'a PrivateMethods<'a>,
    position: usize,
    body: &'a Body,
    graph: &'a Graph,
    claims: &'a mut [Unused],
    needed: FixedBitSet,
    /// By instruction and register: whether its value before the instruction matters.
    live: FixedBitSet,
    pending: Vec<(usize, u32)>,
}

impl<'a> Demand<'a> {
    fn new(
        class: &'a PrivateMethods<'a>,
        position: usize,
        graph: &'a Graph,
        claims: &'a mut [Unused],
    ) -> Self {
        let body = class.members[position].body;
        let needed = FixedBitSet::with_capacity(body.insns.len());
        let live = FixedBitSet::with_capacity(body.insns.len() * body.registers as usize);
        Demand {
            class,
            position,
            body,
            graph,
            claims,
            needed,
            live,
            pending: Vec::new(),
        }
    }

    fn run(mut self) {
        let (body, graph) = (self.body, self.graph);
        graph
            .reached
            .ones()
            .filter(|&at| has_effect(&body.insns[at]))
            .for_each(|at| self.need(at));
        let is_branch = |&at: &usize| body.insns[at].op.is_if() || body.insns[at].op.is_switch();
        for round in 1.. {
            self.propagate();
            let arrivals = self.arrivals();
            let decides = |&at: &usize| {
                !self.needed.contains(at)
                    && (arrivals[at].is_none_or(|to| to == at) || round > MAX_ROUNDS)
            };
            let deciding: Vec<usize> = graph
                .reached
                .ones()
                .filter(is_branch)
                .filter(decides)
                .collect();
            if deciding.is_empty() {
                break;
            }
            deciding.into_iter().for_each(|at| self.need(at));
        }
        let parameters = with_words(self.class.members[self.position].method.parameter_types());
        for (number, (_, word)) in parameters.enumerate() {
            if self
                .live
                .contains((body.registers - body.ins) as usize + word)
            {
                self.claims[self.position].arguments &= !Unused::bit(number);
            }
        }
    }

    fn need(&mut self, at: usize) {
        if self.needed.put(at) {
            return;
        }
        let (insn, symbols) = (
            &self.body.insns[at],
            self.class.members[self.position].method.symbols,
        );
        if insn.op.is_move_result() {
            if let Some(callee) = at
                .checked_sub(1)
                .and_then(|call| self.class.callee(&self.body.insns[call]))
            {
                self.claims[callee].result = false;
            }
        } else if insn.op.is_invoke() {
            let unused = self
                .class
                .callee(insn)
                .map_or(Unused::NOTHING, |callee| self.claims[callee]);
            let used = arguments(symbols, insn)
                .enumerate()
                .filter(|&(number, _)| !unused.has_argument(number));
            self.pending
                .extend(used.map(|(_, (_, word))| (at, self.body.args_of(insn)[word])));
        } else if insn.op.has_arguments() {
            self.pending.extend(
                self.body
                    .args_of(insn)
                    .iter()
                    .map(|&register| (at, register)),
            );
        } else if !(insn.op.is_return() && self.claims[self.position].result) {
            let operands = insn.regs.iter().take(insn.op.info().operands.len());
            self.pending.extend(
                operands
                    .skip(usize::from(!insn.op.reads_first()))
                    .map(|&register| (at, register)),
            );
        }
    }

    fn propagate(&mut self) {
        let graph = self.graph;
        while let Some((at, register)) = self.pending.pop() {
            if !self
                .live
                .put(at * self.body.registers as usize + register as usize)
            {
                for edge in graph.ways_into(at) {
                    if edge.writes(self.body, register) {
                        self.need(edge.from)
                    } else {
                        self.pending.push((edge.from, register))
                    }
                }
            }
        }
    }

    /// For each instruction, the next that matters on every path from it; for a branch whose ways differ, itself. A loop
    /// that may never end gets none.
    fn arrivals(&self) -> Vec<Option<usize>> {
        let mut arrivals = vec![None; self.body.insns.len()];
        // Each further sweep sees through one more backward jump.
        for _ in 0..3 {
            for at in self.graph.reached.ones().rev() {
                let ways = successors(self.body, at).map(|to| arrivals[to]);
                let met =
                    || ways.reduce(|a, b| a.zip(b).map(|(a, b)| if a == b { a } else { at }))?;
                let arrival = if self.needed.contains(at) {
                    Some(at)
                } else {
                    met()
                };
                arrivals[at] = arrivals[at].or(arrival);
            }
        }
        arrivals
    }
}

fn has_effect(insn: &Insn) -> bool {
    match insn.op {
        Opcode::CONST_STRING | Opcode::CONST_STRING_JUMBO => false,
        Opcode::DIV_INT_LIT8
        | Opcode::DIV_INT_LIT16
        | Opcode::REM_INT_LIT8
        | Opcode::REM_INT_LIT16 => insn.imm == 0,
        op => op.can_throw() || op.is_return(),
    }
}
