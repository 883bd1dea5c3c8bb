//! The copies that lifting puts before each `instance-of`.
//!
//! The verifier retypes the tested register on the true edge. That usually only adds knowledge, and the copy can go. But
//! a null becomes the tested class, as does an unrelated class on some devices; other copies of such a value must not
//! share the register.

use crate::Subject;
use dexalloc_dex::Opcode;
use dexalloc_ir::{CopyCause, Def, Function, Narrowing, Value};
use dexalloc_linking::{ClassTable, Symbols, TypeId};
use dexalloc_typeflow::stated_type;

/// A value with more sources than this is taken to be at risk.
const MAX_SOURCES: usize = 64;

pub(crate) fn remove_needless_pins(subject: &mut Subject<'_>) {
    let (function, symbols) = (&mut *subject.function, subject.method.symbols);
    for &block in subject.cfg.order() {
        let mut pin = None;
        for index in function.inst_range(block) {
            let inst = *function.inst(index);
            if inst.op == Opcode::MOVE && inst.cause == CopyCause::TypeTest {
                pin = Some(index);
            } else if let Some(pin) = pin.take_if(|_| inst.op == Opcode::INSTANCE_OF) {
                let (copy, source) = (
                    function.inst(pin).result,
                    function.args(function.inst(pin))[0],
                );
                if !may_lose_type(
                    function,
                    symbols,
                    source,
                    symbols.types[inst.index() as usize],
                ) {
                    function.replace(copy, source);
                    function.inst_mut(pin).remove();
                } else if inst.narrowing == Narrowing::Harmless {
                    function.inst_mut(index).narrowing = Narrowing::Avoid;
                }
            }
        }
    }
    subject.settle(false);
}

fn may_lose_type(function: &Function, symbols: &Symbols<'_>, value: Value, tested: TypeId) -> bool {
    let classes = symbols.classes;
    // Each with the number of array loads between it and the tested value.
    let mut sources =
        smallvec::SmallVec::<[(Value, usize); 8]>::from_slice(&[(function.resolve(value), 0)]);
    let mut next = 0;
    while let Some(&(source, loads)) = sources.get(next) {
        next += 1;
        let mut add = |value: Value, loads: usize| {
            let source = (function.resolve(value), loads);
            if !sources.contains(&source) && sources.len() <= MAX_SOURCES {
                sources.push(source);
            }
        };
        match (function.def(source), stated_type(function, symbols, source)) {
            (Def::Constant(_), _) => return true,
            (Def::Phi(index), _) => function
                .inputs_of(&function.phi(index))
                .iter()
                .for_each(|input| add(input.value, loads)),
            // An element of a null array is null to the verifier.
            (Def::Inst(index), None) => {
                let inst = function.inst(index as usize);
                add(
                    function.args(inst)[0],
                    loads + usize::from(inst.op == Opcode::AGET_OBJECT),
                )
            }
            (_, stated) => {
                // A later pass may remove the cast, and the register then has the type of its operand.
                if let Some(cast) = function
                    .definition(source)
                    .filter(|inst| inst.op == Opcode::CHECK_CAST)
                {
                    add(function.args(cast)[0], loads);
                }
                let stated = stated.and_then(|stated| stated.id());
                let ty = std::iter::successors(stated, |&ty| classes.component(ty)).nth(loads);
                if ty.is_some_and(|ty| is_unrelated(classes, ty, tested)) {
                    return true;
                }
            }
        }
    }
    sources.len() > MAX_SOURCES
}

/// Whether both are classes or arrays, and enough is known of them to doubt that `tested` lies below `ty`.
fn is_unrelated(classes: &ClassTable, ty: TypeId, tested: TypeId) -> bool {
    let is_array = |ty| classes.component(ty).is_some();
    let is_built_in = |ty| (TypeId::OBJECT..=TypeId::METHOD_TYPE).contains(&ty);
    let is_defined = |ty| classes.class(ty).is_some_and(|class| !class.is_interface());
    let has_known_ancestry = |ty| classes.superclasses(ty).last().is_some_and(is_built_in);
    let both = [ty, tested];
    both.iter()
        .all(|&ty| is_defined(ty) || is_built_in(ty) || is_array(ty))
        && !classes.is_subtype(tested, ty)
        && (both.into_iter().all(is_defined)
            || both.into_iter().all(has_known_ancestry)
            || both.into_iter().any(is_array))
}
