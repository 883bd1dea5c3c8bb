//! What the original code of the whole app shows of its classes.

use super::callee::{Callee, is_inert_initialiser};
use super::platform;
use super::unused::PrivateMethods;
use crate::Checker;
use dexalloc_dex::{Body, IndexKind, access};
use dexalloc_linking::{
    ClassTable, Method, ResolvedField, ResolvedMethod, Symbols, TypeId, Unused,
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
    /// The names of the callees that can override.
    pub(super) virtual_names: HashSet<Box<[u8]>>,
    pub(super) noisy: HashSet<TypeId>,
    /// The classes whose nearest inherited declaration is this method, and which declare it again.
    pub(super) overriders: HashMap<ResolvedMethod, Vec<TypeId>>,
    /// Classes with a subclass whose definition is not known. `Object` stands for all.
    pub(super) open: HashSet<TypeId>,
    /// Classes with a supertype that a device may lack.
    pub(super) doubtful: HashSet<TypeId>,
    /// Those, and their superclasses.
    pub(super) above_doubtful: HashSet<TypeId>,
    /// Private fields that some code names, but must go on failing to reach.
    pub(super) guarded: HashSet<ResolvedField>,
    /// By class, and index in its DEX file.
    pub(super) unused: HashMap<(TypeId, u32), Unused>,
}

impl World {
    /// Finds the overrides, and the classes that may not load. The classes of the app must list their methods.
    pub fn new(classes: &ClassTable) -> World {
        let mut world = World::default();
        for ty in classes.types() {
            let Some((class, parent)) = classes
                .class(ty)
                .and_then(|class| Some((class, class.superclass?)))
            else {
                continue;
            };
            let top = classes
                .superclasses(parent)
                .last()
                .and_then(|top| classes.class(top));
            if top.is_some_and(|top| top.superclass.is_some()) {
                // The hierarchy is deeper than a search goes.
                world.open.insert(TypeId::OBJECT);
                world.doubtful.extend(classes.types());
                world.above_doubtful.extend(classes.types());
                break;
            }
            let is_there =
                |ty| classes.class(ty).is_some() || platform::is_usual(classes.descriptor(ty));
            if !classes
                .supertypes(ty)
                .is_some_and(|supertypes| supertypes.into_iter().all(is_there))
            {
                world.doubtful.insert(ty);
                world.above_doubtful.extend(classes.superclasses(ty));
            }
            for method in class
                .methods
                .iter()
                .filter(|method| method.access & access::CONSTRUCTOR == 0)
            {
                if let Some(overridden) =
                    classes.inherited_method(parent, classes.signature(method))
                {
                    world.overriders.entry(overridden).or_default().push(ty);
                }
            }
        }
        world
    }

    /// Notes what a DEX file holds beside code: the type indices of its classes and their superclasses, and the members
    /// that its method handles name.
    pub fn add_file(
        &mut self,
        symbols: &Symbols<'_>,
        superclass_pairs: impl Iterator<Item = (usize, usize)>,
        handles: &[(IndexKind, usize)],
    ) {
        let classes = symbols.classes;
        for (_, parent) in
            superclass_pairs.filter(|&(class, _)| classes.class(symbols.types[class]).is_none())
        {
            self.open.extend(
                classes
                    .superclasses(symbols.types[parent])
                    .filter(|&ty| ty != TypeId::OBJECT),
            );
        }
        let fields = handles.iter().filter(|(kind, _)| *kind == IndexKind::Field);
        self.guarded
            .extend(fields.filter_map(|&(_, index)| symbols.fields.get(index)?.resolved));
    }

    pub fn add_class(&mut self, classes: &ClassTable, facts: ClassFacts) {
        self.noisy.extend(facts.is_noisy.then_some(facts.class));
        self.guarded.extend(facts.foreign_fields);
        let Some(class) = classes.class(facts.class) else {
            return;
        };
        for (method, callee) in facts.callees {
            if method.access & (access::STATIC | access::PRIVATE) == 0 {
                self.virtual_names.insert(
                    classes
                        .text(class.methods[method.position as usize].name)
                        .into(),
                );
            }
            self.callees.insert(method, callee);
        }
        self.unused.extend(
            facts
                .unused
                .into_iter()
                .map(|(index, unused)| ((facts.class, index), unused)),
        );
    }
}
