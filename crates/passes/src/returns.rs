//! Leads all returns into one, so that the allocator tries one register for them and their tails can be shared.
//!
//! Where that fails nothing is lost: the emitter turns a move and a jump to a return back into a return.

use crate::Subject;
use dexalloc_dex::Span;
use dexalloc_ir::{Def, Inst, Kind, Phi, PhiInput};
use dexalloc_linking::TypeId;
use dexalloc_typeflow::{Type, stated_type};

pub(crate) fn unite(subject: &mut Subject<'_>) {
    let function = &mut *subject.function;
    let returned = |from| {
        function
            .insts_of(from)
            .last()
            .filter(|inst| inst.op.is_return())
            .map(|inst| PhiInput {
                from,
                value: function.args(inst)[0],
                copy: None,
            })
    };
    let mut inputs: Vec<PhiInput> = function
        .layout()
        .filter(|&block| subject.cfg.is_reachable(block))
        .filter_map(returned)
        .collect();
    let return_type = subject.method.proto().return_type;
    if return_type.is_reference() && !matches!(return_type, TypeId::OBJECT | TypeId::STRING) {
        // Two classes may merge to one that the verifier cannot resolve, or cannot assign.
        inputs.retain(|input| {
            stated_type(function, subject.method.symbols, input.value)
                .is_some_and(|ty| ty == Type::Null || ty.id() == Some(return_type))
        });
    }
    let [first, .., last] = inputs[..] else {
        return;
    };
    if inputs.iter().all(|input| input.value == first.value) {
        return;
    }
    let model = function.insts[function.blocks[last.from].insts.range().end - 1];
    let exit = function.add_block(last.from, model.origin);
    for input in &inputs {
        function.remove_inst(
            input.from,
            function.blocks[input.from].insts.range().end - 1,
        );
        function.set_successors(input.from, [exit]);
    }
    let result = function.add_value(Def::Phi(function.phis.len() as u32), Kind::Unknown);
    let inputs = Span::append(&mut function.phi_inputs, inputs);
    let args = Span::append(&mut function.operands, [result]);
    function.blocks[exit].phis = Span::append(&mut function.phis, [Phi { result, inputs }]);
    function.blocks[exit].insts = Span::append(&mut function.insts, [Inst { args, ..model }]);
    subject.cfg.compute(function);
}
