//! What the original code of the whole app shows of its classes.

use super::callee::{Callee, is_inert_initialiser};
use super::unused::PrivateMethods;
use crate::Checker;
use dexalloc_dex::{Body, IndexKind, access};
use dexalloc_linking::{
    ClassTable, Method, ResolvedField, ResolvedMethod, Subclasses, Symbols, TypeId, Unused,
};
use hashbrown::{HashMap, HashSet};

/// A method that has code, as the input has it.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub method: Method<'a>,
    pub body: &'a Body,
    /// Whether no change may rely on its body, since the user wants it left alone.
    pub is_opaque: bool,
}

/// What the code of one class shows.
#[derive(Debug)]
pub struct ClassFacts {
    class: TypeId,
    is_valid: bool,
    /// Whether the program can tell when the class is initialised.
    is_noisy: bool,
    callees: Vec<(ResolvedMethod, Callee)>,
    foreign_fields: Vec<ResolvedField>,
    unused: Vec<(u32, Unused)>,
}

impl ClassFacts {
    /// For a class that does not verify, and so throws when it is initialised.
    pub fn invalid(class: TypeId) -> ClassFacts {
        let (callees, foreign_fields, unused) = Default::default();
        ClassFacts {
            class,
            is_valid: false,
            is_noisy: true,
            callees,
            foreign_fields,
            unused,
        }
    }

    /// `members` are all methods of `class` that have code.
    pub fn read(checker: &mut Checker, class: TypeId, members: &[Member<'_>]) -> ClassFacts {
        let mut facts = ClassFacts::invalid(class);
        if members
            .iter()
            .any(|member| checker.verify_item(&member.method, member.body).is_err())
        {
            return facts;
        }
        (facts.is_valid, facts.is_noisy) = (true, false);
        for &Member {
            ref method,
            body,
            is_opaque,
        } in members
        {
            let symbols = method.symbols;
            if method.name() == b"<clinit>" {
                facts.is_noisy |= is_opaque || !is_inert_initialiser(method, body);
            } else if let Some(callee) = Callee::read(method, body).filter(|_| !is_opaque) {
                let definition = symbols
                    .classes
                    .declared_method(class, symbols.signature_of(method.id()));
                facts
                    .callees
                    .extend(definition.map(|definition| (definition, callee)));
            }
            let accesses = body
                .insns
                .iter()
                .filter(|insn| insn.op.info().index == IndexKind::Field);
            let fields = accesses.filter_map(|insn| symbols.fields[insn.index() as usize].resolved);
            facts.foreign_fields.extend(
                fields.filter(|field| field.access & access::PRIVATE != 0 && field.owner != class),
            );
        }
        facts
    }

    pub fn is_valid(&self) -> bool {
        self.is_valid
    }

    /// Keeps as much of `claims`, one for each member, as can be proved.
    pub fn admit_unused(&mut self, private: &PrivateMethods<'_>, claims: &[Unused]) {
        if self.is_valid {
            self.unused = private.prove(claims);
        }
    }
}

/// The facts of all classes.
#[derive(Debug, Default)]
pub struct World {
    pub(super) callees: HashMap<ResolvedMethod, Callee>,
    pub(super) noisy: HashSet<TypeId>,
    pub(super) subclasses: Subclasses,
    /// Private fields that some code names, but must go on failing to reach.
    pub(super) guarded: HashSet<ResolvedField>,
    /// By class, and index in its DEX file.
    pub(super) unused: HashMap<(TypeId, u32), Unused>,
}

impl World {
    /// The classes of the app must list their methods.
    pub fn new(classes: &ClassTable) -> World {
        World {
            subclasses: Subclasses::new(classes),
            ..World::default()
        }
    }

    pub fn subclasses(&self) -> &Subclasses {
        &self.subclasses
    }

    /// Notes what a DEX file holds beside code: the type indices of its classes and their superclasses, and the members
    /// that its method handles name.
    pub fn add_file(
        &mut self,
        symbols: &Symbols<'_>,
        superclass_pairs: impl Iterator<Item = (usize, usize)>,
        handles: &[(IndexKind, usize)],
    ) {
        self.subclasses.add_file(symbols, superclass_pairs);
        let fields = handles.iter().filter(|(kind, _)| *kind == IndexKind::Field);
        self.guarded
            .extend(fields.filter_map(|&(_, index)| symbols.fields.get(index)?.resolved));
    }

    pub fn add_class(&mut self, facts: ClassFacts) {
        self.noisy.extend(facts.is_noisy.then_some(facts.class));
        self.guarded.extend(facts.foreign_fields);
        self.callees.extend(facts.callees);
        self.unused.extend(
            facts
                .unused
                .into_iter()
                .map(|(index, unused)| ((facts.class, index), unused)),
        );
    }
}
