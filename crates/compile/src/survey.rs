//! Reads the original code of the whole app, class by class, before any method is rewritten.

use crate::small_bodies::SmallBodies;
use dexalloc_checker::Checker;
use dexalloc_checker::whole_program::{ClassFacts, Member, PrivateMethods, World};
use dexalloc_dex::{Body, Container, DexError, DexFile, IndexKind, MethodItem};
use dexalloc_ir::{Lifter, Renamer, Renaming};
use dexalloc_linking::{ClassTable, Method, Subclasses, Symbols, TypeId, Unused};
use dexalloc_liveness::{CallLiveness, Routine};
use rayon::prelude::*;
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Enough to pay for a fresh [`Scratch`].
const CLASSES_PER_TASK: usize = 32;

/// In a class with a member that has this annotation, a register that is reused lets a finaliser run too early.
pub const REACHABILITY_SENSITIVE: &[u8] = b"Ldalvik/annotation/optimization/ReachabilitySensitive;";

/// What the options of a run leave to the survey.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// Whether the method with this index may be changed.
    pub chooses: &'a (dyn Fn(&DexFile<'_>, u32) -> bool + Sync),
    /// Whether to look for arguments and results that nobody needs.
    pub finds_unused: bool,
}

/// What the checker and the compiler have each learnt of the app.
#[derive(Default)]
pub struct Survey {
    pub(crate) world: World,
    pub(crate) small: SmallBodies,
}

/// `None` if a file is damaged, which rewriting it will report.
pub fn survey(files: &[Vec<u8>], classes: &ClassTable, scope: Scope<'_>) -> Option<Survey> {
    let containers: Vec<_> = files
        .iter()
        .map(|bytes| Container::parse(bytes).ok())
        .collect::<Option<_>>()?;
    let files = || containers.iter().flat_map(Container::files);
    let mut survey = Survey {
        world: World::new(classes),
        ..Survey::default()
    };
    // What may be claimed in one file depends on the subclasses in all.
    for dex in files() {
        let (symbols, handles) = (Symbols::of(dex, classes).ok()?, dex.handle_targets().ok()?);
        survey
            .world
            .add_file(&symbols, dex.superclass_pairs(), &handles);
        let fields = handles.iter().filter(|(kind, _)| *kind == IndexKind::Field);
        (survey.small.contested_fields)
            .extend(fields.filter_map(|&(_, index)| symbols.fields[index].resolved));
    }
    for dex in files() {
        add_file(&mut survey, dex, classes, scope).ok()?;
    }
    Some(survey)
}

type Findings = (ClassFacts, SmallBodies);

fn invalid(class: TypeId) -> Findings {
    (
        ClassFacts::invalid(class),
        SmallBodies::of_invalid_class(class),
    )
}

/// What holds for every class of one DEX file.
struct File<'a> {
    dex: &'a DexFile<'a>,
    symbols: &'a Symbols<'a>,
    subclasses: &'a Subclasses,
    scope: Scope<'a>,
    /// By class definition.
    reachability_sensitive: Vec<bool>,
    handled: HashSet<(u32, u32)>,
}

fn add_file(
    survey: &mut Survey,
    dex: &DexFile<'_>,
    classes: &ClassTable,
    scope: Scope<'_>,
) -> Result<(), DexError> {
    let (symbols, handles) = (&Symbols::of(dex, classes)?, dex.handle_targets()?);
    let file = File {
        dex,
        symbols,
        subclasses: survey.world.subclasses(),
        scope,
        reachability_sensitive: dex.classes_with_annotated_member(REACHABILITY_SENSITIVE)?,
        handled: PrivateMethods::handled(&symbols.methods, &handles).collect(),
    };
    let by_class: Vec<&[MethodItem]> = dex
        .methods()
        .chunk_by(|a, b| a.class_def == b.class_def)
        .collect();
    let read = |scratch: &mut Scratch, items: &&[MethodItem]| {
        // A panic costs only what this class could have saved.
        catch_unwind(AssertUnwindSafe(|| scratch.read_class(&file, items))).unwrap_or_else(|_| {
            *scratch = Scratch::default();
            invalid(symbols.methods[items[0].index as usize].class)
        })
    };
    let findings: Vec<Findings> = by_class
        .par_iter()
        .with_min_len(CLASSES_PER_TASK)
        .map_init(Scratch::default, read)
        .collect();
    for (facts, small) in findings {
        survey.world.add_class(facts);
        survey.small.add(small);
    }
    Ok(())
}

#[derive(Default)]
struct Scratch {
    bodies: Vec<Body>,
    checker: Checker,
    finder: UnusedFinder,
}

impl Scratch {
    fn read_class(&mut self, file: &File<'_>, items: &[MethodItem]) -> Findings {
        let File { dex, symbols, .. } = *file;
        let class = symbols.methods[items[0].index as usize].class;
        self.bodies
            .resize_with(self.bodies.len().max(items.len()), Body::default);
        if items
            .iter()
            .zip(&mut self.bodies)
            .any(|(item, body)| body.decode(dex.code(item)).is_err())
        {
            return invalid(class);
        }
        let members = items.iter().zip(&self.bodies).map(|(item, body)| Member {
            method: Method {
                symbols,
                index: item.index,
                access: item.access,
            },
            body,
            is_opaque: file.reachability_sensitive[item.class_def as usize]
                || !(file.scope.chooses)(dex, item.index),
        });
        let members: Vec<Member<'_>> = members.collect();
        let mut facts = ClassFacts::read(&mut self.checker, class, &members);
        if !facts.is_valid() {
            return invalid(class);
        }
        if file.scope.finds_unused {
            let private =
                PrivateMethods::new(&members, file.subclasses, |key| file.handled.contains(&key));
            if let Some(claims) = self.finder.find(symbols, &members, &private) {
                facts.admit_unused(&private, &claims);
            }
        }
        (facts, SmallBodies::of_class(class, &members))
    }
}

#[derive(Default)]
struct UnusedFinder {
    lifter: Lifter,
    renamer: Renamer,
    routines: Vec<Routine>,
    liveness: CallLiveness,
}

impl UnusedFinder {
    /// One entry for each member, or `None` if nothing is unused.
    fn find(
        &mut self,
        symbols: &Symbols<'_>,
        members: &[Member<'_>],
        private: &PrivateMethods<'_>,
    ) -> Option<Vec<Unused>> {
        let limits = private.limits();
        limits.iter().find(|&&limit| limit != Unused::NOTHING)?;
        let takes_part = |&position: &usize| {
            limits[position] != Unused::NOTHING || private.bears_on(position, limits)
        };
        let mut positions: Vec<usize> = (0..members.len()).filter(takes_part).collect();
        positions.sort_unstable_by_key(|&position| members[position].method.index);
        self.routines
            .resize_with(self.routines.len().max(positions.len()), Routine::default);
        let routines = &mut self.routines[..positions.len()];
        for (&position, routine) in positions.iter().zip(&mut *routines) {
            let Member { method, body, .. } = members[position];
            (routine.index, routine.unused) = (method.index, limits[position]);
            self.lifter.lift(method, body, &mut routine.function);
            routine.cfg.compute(&routine.function);
            let renaming = Renaming {
                threshold: 0,
                count: body.registers,
                fold_copies: true,
                record: false,
            };
            self.renamer
                .rename(&mut routine.function, &routine.cfg, renaming)
                .ok()?;
        }
        self.liveness.solve(symbols, routines);
        let mut claims = vec![Unused::NOTHING; members.len()];
        positions
            .iter()
            .zip(routines)
            .for_each(|(&position, routine)| claims[position] = routine.unused);
        claims
            .iter()
            .any(|&claim| claim != Unused::NOTHING)
            .then_some(claims)
    }
}
