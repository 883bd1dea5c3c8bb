//! What a whole-program run adds to the analyses: the calls that may be inlined, and the operands that nobody needs.

use crate::Stage;
use crate::Subject;
use crate::names::{Names, Statement};
use dexalloc_checker::whole_program::Changes;
use dexalloc_compile::Links;
use dexalloc_compile::Surroundings;
use dexalloc_dex::Opcode;
use dexalloc_ir::{BlockId, Inst, Value};
use dexalloc_pages::{Cell, Table};
use dexalloc_passes::{Callees, is_object};
use dexalloc_smali::type_text;
use dexalloc_typeflow::{Type, TypeFlow};

/// The table that `stage` gains, if any.
pub(crate) fn table(stage: Stage, subject: &Subject<'_>, names: Names<'_>) -> Option<Table> {
    let (links, none) = (subject.links?, Changes::default());
    let changes = subject.changes.as_ref().unwrap_or(&none);
    match stage {
        Stage::SparseLiveness => Some(unused_operands(links, changes, names)),
        Stage::Types => Some(watched_calls(
            &Surroundings::new(links, subject.source),
            changes,
            names,
        )),
        _ => None,
    }
}

fn instructions(names: Names<'_>) -> impl Iterator<Item = (BlockId, Statement<'_>, &Inst)> {
    names
        .statements()
        .filter_map(|(block, statement)| match statement {
            Statement::Inst(_, inst) => Some((block, statement, inst)),
            _ => None,
        })
}

fn unused_operands(links: &Links<'_>, changes: &Changes, names: Names<'_>) -> Table {
    let (method, mut rows) = (&names.method, Vec::new());
    for (_, statement, inst) in instructions(names) {
        let why = |number| match inst.op {
            Opcode::INVOKE_DIRECT | Opcode::INVOKE_STATIC => links
                .unused(method, inst.index())
                .has_argument(number)
                .then_some("the callee ignores it"),
            op => (op.is_return() && links.unused(method, method.index).result)
                .then_some("no caller reads it"),
        };
        for (number, &value) in names.function.args(inst).iter().enumerate() {
            let is_zeroed = || changes.zeroed.contains(&(inst.origin, number as u32));
            rows.extend(why(number).map(|why| (value, why, is_zeroed(), statement)));
        }
    }
    let columns = &["operand", "why", "replaced_by_zero", "instruction"];
    Table::new(
        "unused_across_calls",
        columns,
        rows,
        |(value, why, is_zeroed, statement)| {
            [
                Cell::code(names.value(value)),
                Cell::words(why),
                Cell::Flag(is_zeroed),
                Cell::code(names.statement(statement)),
            ]
        },
    )
}

fn watched_calls(surroundings: &Surroundings<'_>, changes: &Changes, names: Names<'_>) -> Table {
    let symbols = names.method.symbols;
    let mut flow = TypeFlow::default();
    flow.analyse(names.function, names.cfg, symbols);
    let sites = instructions(names).filter(|(.., inst)| surroundings.may_inline(inst));
    let columns = &["block", "site", "receiver_type", "verdict", "body_from"];
    Table::new(
        "call_watch_list",
        columns,
        sites,
        |(block, statement, call)| {
            let receiver = names
                .function
                .args(call)
                .first()
                .filter(|_| call.op != Opcode::INVOKE_STATIC);
            let target = changes
                .inlined
                .iter()
                .find(|&&(position, _)| position == call.origin);
            let ty = receiver.map_or(Type::Unknown, |&value| {
                flow.type_of(names.function, symbols, value)
            });
            let is_not_null = |&value: &Value| is_object(names.method, names.function, value);
            let verdict = match surroundings.choose(call, ty) {
                _ if target.is_some() => "inlined",
                None if surroundings.target(call, ty).is_none() => "many-targets",
                None => "not-allowed",
                Some(inlinee) if inlinee.needs_object && !receiver.is_some_and(is_not_null) => {
                    "null-check"
                }
                Some(_) => "no-gain",
            };
            [
                Cell::code(names.labels.of(block)),
                Cell::code(names.statement(statement)),
                receiver
                    .and_then(|&value| names.type_of(&flow, value))
                    .map(Cell::code)
                    .into(),
                Cell::words(verdict),
                target
                    .map(|(_, method)| Cell::code(type_text(symbols, method.owner)))
                    .into(),
            ]
        },
    )
}
