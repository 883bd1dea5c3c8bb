//! The bodies that may stand in for a call, and the class initialisers that may be put off.

use dexalloc_dex::{Body, IndexKind, Insn, Opcode, OperandType, access};
use dexalloc_linking::{Method, ResolvedField, TypeId};

/// No longer body is as short as a call.
const MAX_UNITS: u32 = 8;
const MAX_REGISTERS: u32 = 32;

/// What an index stands for, in any DEX file.
#[derive(Debug, Clone)]
pub(super) enum Symbol {
    None,
    String(Box<[u8]>),
    Class(TypeId),
    /// The class that the reference names, and the field that it leads to.
    Field(TypeId, ResolvedField),
}

/// What a register holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Held {
    This,
    /// A parameter of this type. In the caller it has the argument's type, which may be narrower or null.
    Argument(TypeId),
    Constant(i64),
    Typed(TypeId),
}

/// A straight body: copies and constants, at most one operation, and a return.
#[derive(Debug, Clone)]
pub(super) struct Callee {
    pub(super) body: Body,
    /// `nop` if there is none.
    pub(super) operation: Opcode,
    pub(super) symbol: Symbol,
    /// Whether the operation throws if `this` is null, as the call would.
    pub(super) checks_this: bool,
    pub(super) returned: Held,
}

impl Callee {
    /// The body must be valid.
    pub(super) fn read(method: &Method<'_>, body: &Body) -> Option<Callee> {
        let is_special = method.access & (access::SYNCHRONIZED | access::DECLARED_SYNCHRONIZED)
            != 0
            || method.name().starts_with(b"<");
        if is_special
            || body.units > MAX_UNITS
            || body.registers > MAX_REGISTERS
            || !body.tries.is_empty()
        {
            return None;
        }
        let (exit, steps) = body
            .insns
            .split_last()
            .filter(|(exit, _)| exit.op.is_return())?;
        let mut held = [Held::Typed(TypeId::VOID); MAX_REGISTERS as usize];
        let mut register = (body.registers - body.ins) as usize;
        for (number, ty) in method.parameter_types().enumerate() {
            held[register] = if number == 0 && !method.is_static() {
                Held::This
            } else {
                Held::Argument(ty)
            };
            register += 1 + usize::from(ty.is_wide());
        }
        let (mut operation, mut symbol, mut checks_this) = (Opcode::NOP, Symbol::None, false);
        for insn in steps {
            let [first, second, _] = insn.regs.map(|register| register as usize);
            if insn.op.is_move() {
                held[first] = held[second];
            } else if insn.op.is_const() {
                held[first] = Held::Constant(insn.imm);
            } else if operation == Opcode::NOP {
                let result;
                (symbol, result) = read_operation(method, insn)?;
                operation = insn.op;
                checks_this =
                    (Opcode::IGET..Opcode::SGET).contains(&insn.op) && held[second] == Held::This;
                if insn.op.writes_first() {
                    held[first] = Held::Typed(result);
                }
            } else {
                return None;
            }
        }
        let returned = if exit.op == Opcode::RETURN_VOID {
            Held::Typed(TypeId::VOID)
        } else {
            held[exit.regs[0] as usize]
        };
        Some(Callee {
            body: body.clone(),
            operation,
            symbol,
            checks_this,
            returned,
        })
    }
}

/// What the operation names and the type of its result, if it does the same in any frame.
fn read_operation(method: &Method<'_>, insn: &Insn) -> Option<(Symbol, TypeId)> {
    let (symbols, index) = (method.symbols, insn.index() as usize);
    match insn.op {
        Opcode::CONST_STRING | Opcode::CONST_STRING_JUMBO => Some((
            Symbol::String(symbols.strings[index].into()),
            TypeId::STRING,
        )),
        Opcode::CONST_CLASS => Some((Symbol::Class(symbols.types[index]), TypeId::CLASS)),
        op if op.info().index == IndexKind::Field => {
            let field = &symbols.fields[index];
            Some((Symbol::Field(field.class, field.resolved?), field.ty))
        }
        // A division keeps its frame, since a stack trace is how one finds the zero.
        op if (Opcode::NEG_INT..=Opcode::USHR_INT_LIT8).contains(&op) && !op.can_throw() => {
            let result = match op.info().operands[0] {
                OperandType::Long => TypeId::LONG,
                OperandType::Float => TypeId::FLOAT,
                OperandType::Double => TypeId::DOUBLE,
                _ => TypeId::INT,
            };
            Some((Symbol::None, result))
        }
        _ => None,
    }
}

/// Whether a valid class initialiser cannot fail, reads nothing, and writes only static fields of its own class. Nobody
/// can then tell when it runs, since each access to those fields runs it first.
pub(super) fn is_inert_initialiser(method: &Method<'_>, body: &Body) -> bool {
    // The value of an int constant, or the length of a new array.
    let mut sizes = vec![None; body.registers as usize];
    let is_primitive_array = |insn: &Insn| {
        let element = method
            .symbols
            .classes
            .component(method.symbols.types[insn.index() as usize]);
        element.is_some_and(|element| !element.is_reference())
    };
    for insn in &body.insns {
        let [first, second, _] = insn.regs.map(|register| register as usize);
        match insn.op {
            Opcode::RETURN_VOID => return true,
            Opcode::NOP => {}
            Opcode::CONST_STRING | Opcode::CONST_STRING_JUMBO => sizes[first] = None,
            op if op.is_const() => sizes[first] = Some(insn.imm),
            op if op.is_move() => sizes[first] = sizes[second],
            Opcode::NEW_ARRAY if is_primitive_array(insn) && sizes[second] >= Some(0) => {
                sizes[first] = sizes[second]
            }
            Opcode::FILL_ARRAY_DATA
                if sizes[first] >= Some((i64::from(insn.list.len) / insn.imm.max(1)).max(1)) => {}
            op if op.is_static_put() => {
                let field = method.symbols.fields[insn.index() as usize];
                let own = method.id().class;
                let is_own =
                    |found: ResolvedField| found.owner == own && found.access & access::STATIC != 0;
                if field.class != own || !field.resolved.is_some_and(is_own) {
                    return false;
                }
            }
            _ => return false,
        }
    }
    false
}
