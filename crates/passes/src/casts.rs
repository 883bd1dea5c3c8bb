//! Casts that cannot fail, and whose uses verify without them.

use crate::Subject;
use dexalloc_dex::{Opcode, access};
use dexalloc_ir::{Cfg, Function, Pass, Value};
use dexalloc_linking::{ClassTable, Method, Origin, TypeId};
use dexalloc_typeflow::{Site, Type, TypeFlow, stated_type};

/// The watch list: every cast.
pub fn cast_sites(function: &Function, cfg: &Cfg, sites: &mut Vec<Site>) {
    sites.clear();
    for &block in cfg.order() {
        for index in function.inst_range(block) {
            let inst = function.inst(index);
            if inst.op == Opcode::CHECK_CAST {
                sites.push(Site::new(block, index, function.args(inst)[0]));
            }
        }
    }
}

/// The test of the watch list: whether the type found so far passes the cast.
pub fn is_redundant_cast(function: &Function, method: Method<'_>, site: &Site) -> bool {
    site.ty
        .is_within(target_of(function, method, site), method.symbols.classes)
}

fn target_of(function: &Function, method: Method<'_>, site: &Site) -> TypeId {
    method.symbols.types[function.inst(site.inst as usize).index() as usize]
}

pub(crate) fn remove_redundant(
    subject: &mut Subject<'_>,
    types: &mut TypeFlow,
    sites: &mut Vec<Site>,
) {
    let method = subject.method;
    cast_sites(subject.function, subject.cfg, sites);
    types.watch(
        subject.function,
        subject.cfg,
        method.symbols,
        sites,
        |site| is_redundant_cast(subject.function, method, site),
    );
    sites.retain(|site| {
        is_safe_to_remove(method, site.ty, target_of(subject.function, method, site))
    });
    let mut edges_changed = false;
    for site in sites.iter() {
        let inst = *subject.function.inst(site.inst as usize);
        subject.credit(Pass::Casts, &inst);
        subject.function.replace(inst.result, site.value);
        edges_changed |= subject.function.remove_inst(site.block, site.inst as usize);
    }
    if !sites.is_empty() {
        subject.settle(edges_changed);
    }
}

/// Marks the casts that only add to what the verifier knows of their operand, so that it needs no copy first.
pub(crate) fn mark_in_place(subject: &mut Subject<'_>, sites: &mut Vec<Site>) {
    let (function, method) = (&mut *subject.function, subject.method);
    // Android 6 forgets that a register is locked when it is cast.
    if function
        .insts()
        .iter()
        .any(|inst| inst.op == Opcode::MONITOR_ENTER)
    {
        return;
    }
    // Each tested value, with the rank of the test and its type index.
    let mut tests: Vec<(Value, u32, u32)> = Vec::new();
    for &block in subject.cfg.order() {
        let own = function
            .insts_of(block)
            .iter()
            .filter(|inst| inst.op == Opcode::INSTANCE_OF);
        tests.extend(own.map(|test| {
            (
                function.args(test)[0],
                subject.cfg.rank(block),
                test.index(),
            )
        }));
    }
    tests.sort_unstable();
    cast_sites(function, subject.cfg, sites);
    for site in sites.iter() {
        let (rank, target) = (
            subject.cfg.rank(site.block),
            function.inst(site.inst as usize).index(),
        );
        let from_first = &tests[tests.partition_point(|test| test.0 < site.value)..];
        // A later test could replace the class of the cast, and the cast that of an earlier test.
        let mut own_tests = from_first.iter().take_while(|test| test.0 == site.value);
        let is_this = !method.is_static() && site.value == function.parameters()[0];
        function.inst_mut(site.inst as usize).casts_in_place = !is_this
            && stated_type(function, method.symbols, site.value)
                == Some(Type::Declared(TypeId::OBJECT))
            && own_tests.all(|&(_, test_rank, tested)| test_rank < rank && tested == target);
    }
}

fn is_safe_to_remove(method: Method<'_>, source: Type, target: TypeId) -> bool {
    let classes = method.symbols.classes;
    // A cast gives a null the type that old verifiers need, and a library's class may be missing on an old device.
    let keeps_verifying = match source.id() {
        Some(ty) => {
            ty == target
                || classes
                    .class(element_of(classes, ty))
                    .is_none_or(|class| class.origin != Origin::Library)
        }
        None => source == Type::Unknown,
    };
    keeps_verifying && is_accessible(classes, method.id().class, element_of(classes, target))
}

fn element_of(classes: &ClassTable, ty: TypeId) -> TypeId {
    std::iter::successors(Some(ty), |&ty| classes.component(ty))
        .last()
        .unwrap_or(ty)
}

/// A cast to a class that is missing or out of reach throws.
fn is_accessible(classes: &ClassTable, from: TypeId, ty: TypeId) -> bool {
    let package = |ty| {
        classes
            .descriptor(ty)
            .rsplitn(2, |&byte| byte == b'/')
            .nth(1)
    };
    ty <= TypeId::STRING_BUFFER
        || classes
            .class(ty)
            .is_some_and(|class| class.access & access::PUBLIC != 0 || package(ty) == package(from))
}
