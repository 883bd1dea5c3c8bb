//! The method under construction: registers, labels, try ranges, lines and locals.
//!
//! Registers are handed out as a stack, as dx does without its optimiser. Values are all one word wide, and the frame
//! stays within v0 to v15, so every instruction reaches every register. Other frames are the method generator's job.

use super::file::{Code, Prototype, Reference, Symbol, Text};
use super::hierarchy::Ty;
use crate::generator::{resolve_labels, tries_of};
use dexalloc_dex::{Catch, DebugEvent, DebugKind, Insn, Local, NO_INDEX, Opcode, Span};

/// A register, with the type that the Java source would give it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Var {
    pub(super) register: u32,
    pub(super) ty: Ty,
}

/// Until the method is finished, branches and handlers hold this in place of a position.
pub(super) type Label = u32;

#[derive(Default)]
pub(super) struct Assembler {
    /// The parameters are the lowest registers here, and debug events have positions for addresses.
    code: Code,
    labels: Vec<u32>,
    /// The handlers of each instruction.
    guards: Vec<Span>,
    /// The handlers of the instructions to come.
    pub(super) handlers: Span,
    /// The lowest register that is not in use.
    pub(super) top: u32,
    /// The variables that have names and are in scope.
    pub(super) locals: Vec<Var>,
}

impl Assembler {
    pub(super) fn temporary(&mut self, ty: Ty) -> Var {
        let register = self.top;
        self.top += 1;
        self.code.body.registers = self.code.body.registers.max(self.top);
        Var { register, ty }
    }

    /// Adds the next parameter. `this` comes first, and needs no name.
    pub(super) fn parameter(&mut self, ty: Ty, is_this: bool) -> Var {
        let var = self.temporary(ty);
        self.code.body.ins += 1;
        self.locals.push(var);
        if !is_this {
            let name = self.symbol(Symbol::String(format!("p{}", var.register).into()));
            self.code.debug.parameter_names.push(name);
        }
        var
    }

    pub(super) fn symbol(&mut self, symbol: Symbol) -> u32 {
        self.code.symbols.push(symbol);
        self.code.symbols.len() as u32 - 1
    }

    fn note(&mut self, kind: DebugKind) {
        let pc = self.code.body.insns.len() as u32;
        self.code.debug.events.push(DebugEvent { pc, kind });
    }

    pub(super) fn next_line(&mut self) {
        self.note(DebugKind::Line(self.code.body.insns.len() as u32 + 1));
    }

    /// Gives an assigned variable a name that no other in the method has.
    pub(super) fn name(&mut self, var: Var, descriptor: Text) {
        let name = format!("v{}", self.code.debug.events.len());
        let local = Local {
            name: self.symbol(Symbol::String(name.into())),
            ty: self.symbol(Symbol::Type(descriptor)),
            signature: NO_INDEX,
        };
        let register = var.register;
        self.note(DebugKind::StartLocal { register, local });
        self.locals.push(var);
    }

    /// Frees the registers from `top` up, and ends their locals.
    pub(super) fn release(&mut self, top: u32) {
        while let Some(Var { register, .. }) = self.locals.pop_if(|var| var.register >= top) {
            self.note(DebugKind::EndLocal { register });
        }
        self.top = top;
    }

    pub(super) fn label(&mut self) -> Label {
        self.labels.push(NO_INDEX);
        self.labels.len() as Label - 1
    }

    pub(super) fn bind(&mut self, label: Label) {
        self.labels[label as usize] = self.code.body.insns.len() as u32;
    }

    /// Puts a handler before those in force.
    pub(super) fn enter_try(&mut self, caught: Text, target: Label) {
        let mut list = self.code.body.catches[self.handlers.range()].to_vec();
        let same_class = Symbol::Type(caught);
        list.retain(|outer| self.code.symbols[outer.ty as usize] != same_class);
        let ty = self.symbol(same_class);
        list.insert(0, Catch { ty, target });
        self.handlers = Span::append(&mut self.code.body.catches, list);
    }

    fn push(&mut self, insn: Insn) {
        self.code.body.insns.push(insn);
        self.guards.push(self.handlers);
    }

    pub(super) fn emit(&mut self, op: Opcode, operands: &[Var], imm: impl Into<i64>) {
        let mut regs = [0; 3];
        for (place, var) in regs.iter_mut().zip(operands) {
            *place = var.register;
        }
        self.push(Insn::new(op, regs, imm.into()));
    }

    pub(super) fn emit_naming(&mut self, op: Opcode, operands: &[Var], symbol: Symbol) {
        let index = self.symbol(symbol);
        self.emit(op, operands, index);
    }

    /// Emits a call or `filled-new-array`, and takes its result unless `result` is void.
    pub(super) fn call(
        &mut self,
        op: Opcode,
        symbol: Symbol,
        arguments: &[Var],
        result: Ty,
    ) -> Var {
        let index = self.symbol(symbol);
        let body = &mut self.code.body;
        let list = Span::append(&mut body.args, arguments.iter().map(|var| var.register));
        body.outs = body.outs.max(list.len);
        let insn = Insn::new(op, [0; 3], index.into());
        self.push(Insn { list, ..insn });
        let op = match result {
            Ty::Void => {
                return Var {
                    register: 0,
                    ty: result,
                };
            }
            Ty::Int => Opcode::MOVE_RESULT,
            Ty::Class(_) => Opcode::MOVE_RESULT_OBJECT,
        };
        let var = self.temporary(result);
        self.emit(op, &[var], 0);
        var
    }

    pub(super) fn constant(&mut self, ty: Ty, value: i32) -> Var {
        let var = self.temporary(ty);
        self.emit(Opcode::CONST_16, &[var], value);
        var
    }

    pub(super) fn copy(&mut self, to: Var, from: Var) {
        let op = if to.ty == Ty::Int {
            Opcode::MOVE
        } else {
            Opcode::MOVE_OBJECT
        };
        self.emit(op, &[to, from], 0);
    }

    /// `None` means that the frame has grown too large.
    pub(super) fn finish(self) -> Option<Code> {
        let mut code = self.code;
        let body = &mut code.body;
        let (registers, ins) = (body.registers, body.ins);
        if registers > 16 {
            return None;
        }
        let place = |register: &mut u32| *register = (*register + registers - ins) % registers;
        for insn in &mut body.insns {
            insn.regs[..insn.op.info().operands.len()]
                .iter_mut()
                .for_each(place);
        }
        body.args.iter_mut().for_each(place);
        resolve_labels(body, &self.labels);
        body.tries = tries_of(&self.guards);
        body.assign_addresses();
        code.debug
            .events
            .retain(|event| (event.pc as usize) < body.insns.len());
        for event in &mut code.debug.events {
            event.pc = body.insns[event.pc as usize].pc;
            if let DebugKind::StartLocal { register, .. } | DebugKind::EndLocal { register } =
                &mut event.kind
            {
                place(register);
            }
        }
        Some(code)
    }
}

/// A method that the program does not define. `types` are the parameters, and last the result.
pub(super) fn outside(class: &str, name: &str, types: &[&str]) -> Symbol {
    let (result, parameters) = types.split_last().expect("a result");
    Symbol::Method(Reference {
        class: class.into(),
        name: name.into(),
        ty: Prototype {
            result: (*result).into(),
            parameters: parameters.iter().map(|&ty| ty.into()).collect(),
        },
    })
}
