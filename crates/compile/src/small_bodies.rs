//! Finds the methods that are worth inlining, and the classes whose initialisation nobody can see.

use dexalloc_checker::whole_program::Member;
use dexalloc_dex::{Body, IndexKind, Insn, Opcode, access};
use dexalloc_linking::{Method, ResolvedField, ResolvedMethod, TypeId};
use std::collections::{HashMap, HashSet};

/// No longer body is as short as a call.
const MAX_UNITS: u32 = 8;
const MAX_REGISTERS: u32 = 32;
/// Keeps the work on a long initialiser in proportion to its length.
const MAX_LOOK_BACK: usize = 64;

/// The one instruction of a small body that is no copy, constant or return, in terms that hold in any DEX file.
#[derive(Clone)]
pub(crate) enum Operation {
    None,
    Arithmetic,
    String(Box<[u8]>),
    Class(TypeId),
    Field {
        /// The class through which the instruction names the field.
        named: TypeId,
        field: ResolvedField,
        /// Whether it throws if `this` is null, as the call would.
        is_of_this: bool,
    },
}

/// Where the value in a register of a small body comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    This,
    Parameter(TypeId),
    Constant(i64),
    /// The operation, which gives a field's value, a string or a class of this type.
    Loaded(TypeId),
    /// Arithmetic, which gives an int or a type that needs no care.
    Computed,
}

pub(crate) struct SmallBody {
    pub(crate) body: Body,
    pub(crate) operation: Operation,
    /// `None` for a void method.
    pub(crate) result: Option<Origin>,
}

/// What the inliner knows of the app's code.
#[derive(Default)]
pub(crate) struct SmallBodies {
    pub(crate) bodies: HashMap<ResolvedMethod, SmallBody>,
    /// The names of those that can override.
    pub(crate) virtual_names: HashSet<Box<[u8]>>,
    /// The classes that fail to verify, or whose initialiser does more than store constants in its own class.
    pub(crate) loud_classes: HashSet<TypeId>,
    /// Private fields that outside code names. That access must go on failing, so they stay private.
    pub(crate) contested_fields: HashSet<ResolvedField>,
}

impl SmallBodies {
    pub(crate) fn of_invalid_class(class: TypeId) -> SmallBodies {
        SmallBodies {
            loud_classes: [class].into(),
            ..SmallBodies::default()
        }
    }

    /// `members` are the methods of a class that verifies.
    pub(crate) fn of_class(class: TypeId, members: &[Member<'_>]) -> SmallBodies {
        let mut found = SmallBodies::default();
        for Member {
            method,
            body,
            is_opaque,
        } in members
        {
            let symbols = method.symbols;
            let fields = body.insns.iter().filter_map(|insn| field_of(method, insn));
            (found.contested_fields).extend(
                fields.filter(|field| field.owner != class && field.access & access::PRIVATE != 0),
            );
            if method.name() == b"<clinit>" && (*is_opaque || !stores_only_constants(method, body))
            {
                found.loud_classes.insert(class);
            }
            let small = (!is_opaque).then(|| SmallBody::of(method, body)).flatten();
            let definition = || {
                symbols
                    .classes
                    .declared_method(class, symbols.signature_of(method.id()))
            };
            if let Some((small, definition)) = small.and_then(|small| Some((small, definition()?)))
            {
                if definition.access & (access::STATIC | access::PRIVATE) == 0 {
                    found.virtual_names.insert(method.name().into());
                }
                found.bodies.insert(definition, small);
            }
        }
        found
    }

    pub(crate) fn add(&mut self, other: SmallBodies) {
        self.bodies.extend(other.bodies);
        self.virtual_names.extend(other.virtual_names);
        self.loud_classes.extend(other.loud_classes);
        self.contested_fields.extend(other.contested_fields);
    }
}

fn field_of(method: &Method<'_>, insn: &Insn) -> Option<ResolvedField> {
    (insn.op.info().index == IndexKind::Field)
        .then(|| method.symbols.fields[insn.index() as usize].resolved)?
}

fn stores_only_constants(method: &Method<'_>, body: &Body) -> bool {
    let own = method.id().class;
    let stores_own_field = |insn: &Insn| {
        insn.op.is_static_put()
            && method.symbols.fields[insn.index() as usize].class == own
            && field_of(method, insn)
                .is_some_and(|field| field.owner == own && field.access & access::STATIC != 0)
    };
    let last_write = |before: usize, register: u32| {
        let mut earlier = body.insns[..before]
            .iter()
            .enumerate()
            .rev()
            .take(MAX_LOOK_BACK);
        earlier.find(|(_, insn)| insn.op.writes_first() && insn.regs[0] == register)
    };
    let length_of_new_array = |position: usize| {
        let (classes, insn) = (method.symbols.classes, &body.insns[position]);
        let ty = *method
            .symbols
            .types
            .get(insn.index() as usize)
            .filter(|_| insn.op == Opcode::NEW_ARRAY)?;
        let (_, length) = last_write(position, insn.regs[1])?;
        (length.op.is_const() && classes.component(ty).is_some_and(|ty| !ty.is_reference()))
            .then_some(length.imm)
    };
    body.insns
        .iter()
        .enumerate()
        .all(|(position, insn)| match insn.op {
            Opcode::RETURN_VOID | Opcode::CONST_STRING | Opcode::NOP | Opcode::PAYLOAD => true,
            Opcode::NEW_ARRAY => length_of_new_array(position) >= Some(0),
            Opcode::FILL_ARRAY_DATA => {
                let length =
                    last_write(position, insn.regs[0]).and_then(|(at, _)| length_of_new_array(at));
                length.is_some_and(|length| {
                    length > 0 && length * insn.imm >= i64::from(insn.list.len)
                })
            }
            op => op.is_const() || stores_own_field(insn),
        })
}

impl SmallBody {
    fn of(method: &Method<'_>, body: &Body) -> Option<SmallBody> {
        let is_plain = method.access & (access::SYNCHRONIZED | access::DECLARED_SYNCHRONIZED) == 0
            && !method.name().starts_with(b"<")
            && body.tries.is_empty();
        if !is_plain || body.units > MAX_UNITS || body.registers > MAX_REGISTERS {
            return None;
        }
        let (exit, steps) = body.insns.split_last()?;
        let mut operations =
            (0..steps.len()).filter(|&at| !steps[at].op.is_move() && !steps[at].op.is_const());
        let operation = match (operations.next(), operations.next()) {
            (None, _) => Operation::None,
            (Some(at), None) => Operation::of(method, body, at)?,
            _ => return None,
        };
        let result = match exit.op {
            Opcode::RETURN_VOID => None,
            op if op.is_return() => Some(origin(method, body, steps.len(), exit.regs[0])?),
            _ => return None,
        };
        Some(SmallBody {
            body: body.clone(),
            operation,
            result,
        })
    }
}

impl Operation {
    fn of(method: &Method<'_>, body: &Body, position: usize) -> Option<Operation> {
        let (symbols, insn) = (method.symbols, &body.insns[position]);
        let index = insn.index() as usize;
        if let Some(field) = field_of(method, insn) {
            let is_static = field.access & access::STATIC != 0;
            // Neither access would link: one of the wrong kind, and a store to a final field from another class.
            let links = is_static == (insn.op >= Opcode::SGET)
                && (insn.op.writes_first() || field.access & access::FINAL == 0);
            let is_of_this =
                !is_static && origin(method, body, position, insn.regs[1]) == Some(Origin::This);
            return links.then_some(Operation::Field {
                named: symbols.fields[index].class,
                field,
                is_of_this,
            });
        }
        match insn.op {
            Opcode::CONST_STRING | Opcode::CONST_STRING_JUMBO => {
                Some(Operation::String(symbols.strings[index].into()))
            }
            Opcode::CONST_CLASS => Some(Operation::Class(symbols.types[index])),
            // A division keeps its frame, since a stack trace is how one finds the zero.
            op => ((Opcode::NEG_INT..=Opcode::USHR_INT_LIT8).contains(&op) && !op.can_throw())
                .then_some(Operation::Arithmetic),
        }
    }
}

/// What `register` holds before the instruction at `position` of a straight body.
fn origin(method: &Method<'_>, body: &Body, position: usize, mut register: u32) -> Option<Origin> {
    for insn in body.insns[..position].iter().rev() {
        if !insn.op.writes_first() || insn.regs[0] != register {
            continue;
        }
        match insn.op.info().index {
            _ if insn.op.is_move() => register = insn.regs[1],
            _ if insn.op.is_const() => return Some(Origin::Constant(insn.imm)),
            IndexKind::Field => {
                return Some(Origin::Loaded(
                    method.symbols.fields[insn.index() as usize].ty,
                ));
            }
            IndexKind::String => return Some(Origin::Loaded(TypeId::STRING)),
            IndexKind::Type => return Some(Origin::Loaded(TypeId::CLASS)),
            _ => return Some(Origin::Computed),
        }
    }
    let mut next = body.registers - body.ins;
    if next == register && !method.is_static() {
        return Some(Origin::This);
    }
    let mut parameters = method.parameter_types();
    let holder = parameters.find(|ty| {
        let first = next;
        next += 1 + u32::from(ty.is_wide());
        first == register
    });
    holder.map(Origin::Parameter)
}
