//! The copies that lifting puts before each `instance-of`.
//!
//! The verifier retypes the tested register on the true edge. That usually only adds knowledge, and the copy can go. But
//! a null becomes the tested class, as does an unrelated class on some devices; other copies of such a value must not
//! share the register.

use crate::Subject;
use dexalloc_dex::{Opcode, Symbols, TypeId};
use dexalloc_ir::{CopyCause, Def, Function, Narrowing, Value};
use dexalloc_typeflow::stated_type;

/// A value with more sources than this is taken to be at risk.
const MAX_SOURCES: usize = 64;

pub(crate) fn remove_needless_pins(subject: &mut Subject<'_>) {
    let (function, symbols) = (&mut *subject.function, subject.method.symbols);
    for &block in subject.cfg.order() {
        let mut pin = None;
        for index in function.blocks[block].insts.range() {
            let inst = function.insts[index];
            if inst.op == Opcode::MOVE && inst.cause == CopyCause::TypeTest {
                pin = Some(index);
            } else if let Some(pin) = pin.take_if(|_| inst.op == Opcode::INSTANCE_OF) {
                let (copy, source) = (function.insts[pin].result, function.args(&function.insts[pin])[0]);
                if !may_lose_type(function, symbols, source, symbols.types[inst.index() as usize]) {
                    function.replace(copy, source);
                    function.insts[pin].remove();
                } else if inst.narrowing == Narrowing::Harmless {
                    function.insts[index].narrowing = Narrowing::Avoid;
                }
            }
        }
    }
    subject.settle(false);
}

fn may_lose_type(function: &Function, symbols: &Symbols<'_>, value: Value, tested: TypeId) -> bool {
    let classes = symbols.classes;
    let is_class = |ty| classes.class(ty).is_some_and(|class| !class.is_interface());
    let mut sources = smallvec::SmallVec::<[Value; 8]>::from_slice(&[function.resolve(value)]);
    let mut next = 0;
    while let Some(&source) = sources.get(next) {
        next += 1;
        let mut add = |value: Value| {
            let value = function.resolve(value);
            if !sources.contains(&value) && sources.len() <= MAX_SOURCES {
                sources.push(value);
            }
        };
        match (function.values[source].def, stated_type(function, symbols, source)) {
            (Def::Constant(_), _) => return true,
            (Def::Phi(index), _) => {
                function.inputs_of(&function.phis[index as usize]).iter().for_each(|input| add(input.value))
            }
            // An element of a null array is null to the verifier.
            (Def::Inst(index), None) => add(function.args(&function.insts[index as usize])[0]),
            (_, stated) => {
                let is_unrelated = |ty| is_class(ty) && is_class(tested) && !classes.is_subtype(tested, ty);
                if stated.and_then(|stated| stated.id()).is_some_and(is_unrelated) {
                    return true;
                }
            }
        }
    }
    sources.len() > MAX_SOURCES
}
