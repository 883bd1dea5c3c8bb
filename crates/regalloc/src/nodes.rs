//! What the instructions ask of each value's register: its limit, and its benefit from a low register.
//!
//! The benefit estimates the moves that the value would need if it were high. A `move/from16` takes 2 code units, so
//! each use or definition in a 4-bit field adds 2, or less for a use of a constant that is cheaper to load again.
//! `const/4` adds the 1 unit by which it is shorter than `const/16`, and `interference` adds 1 for each possible
//! `/2addr`.

use crate::lower::{Lowered, needs_range};
use crate::{HIGH, LOW, MIDDLE, Request};
use dexalloc_dex::Opcode;
use dexalloc_ir::{Def, Function, Inst, Kind, Narrowing, Value, ValueMap, constant_units};
use dexalloc_linking::TypeId;

/// A benefit that stands for the harm of a split which the verifier or a device may not accept. It is an estimate,
/// meant to exceed real benefits, so that the value chooses early and is evicted last. Three kinds of value get it:
///
/// - an object that is locked more than once, since the verifier follows a lock by its register;
/// - the result of an `instance-of` that narrows, since a move would part the test from its branch;
/// - a new `String`, which some devices miscompile if it is copied before its constructor runs.
///
/// This is only a preference. If such a value is split all the same and that does harm, a later check outside this crate,
/// which compares the new code with the original, refuses it. The method then keeps its original code.
pub(crate) const KEEP_WHOLE: u32 = 1000;
/// The code units of a move between a low and a high register.
pub(crate) const MOVE_UNITS: u32 = 2;

/// One value in the graphs.
#[derive(Debug, Clone, Copy)]
pub struct Node {
    pub kind: Kind,
    /// The highest register that all its uses and its definition can encode.
    pub limit: u32,
    /// The code units that a low register saves.
    pub benefit: u32,
    /// Whether any instruction names it, or it is a parameter.
    pub is_present: bool,
    pub is_parameter: bool,
    /// Whether it is one of the temporaries that hold the arguments of a range call.
    pub is_in_range: bool,
    /// Whether it only carries a value to or from one instruction, so that it cannot be split.
    pub is_temporary: bool,
}

impl Node {
    #[inline]
    pub fn width(&self) -> u32 {
        self.kind.width()
    }
}

/// The highest register that `inst` can write.
#[inline]
pub(crate) fn result_limit(inst: &Inst) -> u32 {
    match inst.op {
        Opcode::MOVE => HIGH,
        _ if inst.op.has_arguments() => MIDDLE,
        _ => plain_limit(inst),
    }
}

/// The highest register that `inst` can read. A call that is no range names both halves of a pair, so there the limit
/// also holds for the second half.
#[inline]
pub(crate) fn operand_limit(function: &Function, inst: &Inst, reserved: u32) -> u32 {
    match inst.op {
        // A cast works in the register of its result, and the emitter moves the operand there first.
        Opcode::MOVE | Opcode::CHECK_CAST => HIGH,
        op if !op.has_arguments() => plain_limit(inst),
        // These calls can take the range form, as their arguments are consecutive.
        _ if inst.args.len == 1
            || needs_range(function, inst, reserved)
            || passes_parameters(function, inst) =>
        {
            HIGH
        }
        _ => LOW,
    }
}

/// The limit of an instruction that is no move or call. A literal of more than 8 bits needs `/lit16`, which has 4-bit
/// fields.
#[inline]
fn plain_limit(inst: &Inst) -> u32 {
    if inst.has_literal() && i8::try_from(inst.imm).is_err() {
        LOW
    } else {
        inst.op.info().format.max_register(0)
    }
}

/// Whether the arguments are consecutive parameters. Those are in consecutive registers in every frame, so the call can
/// take the range form without any copy.
#[inline]
fn passes_parameters(function: &Function, inst: &Inst) -> bool {
    let args = function.args(inst);
    args.first()
        .is_some_and(|&first| matches!(function.def(first), Def::Parameter(_)))
        && function
            .parameters()
            .windows(args.len())
            .any(|window| window == args)
}

/// The code units that it takes to get `value` into a low register: a move, or the load of a constant if that is
/// shorter.
#[inline]
pub(crate) fn reload_units(function: &Function, value: Value) -> u32 {
    let wide = function.kind(value) == Kind::Wide;
    function.known_bits(value).map_or(MOVE_UNITS, |bits| {
        constant_units(bits, wide).min(MOVE_UNITS)
    })
}

/// Fills `nodes` with one entry for each value of `code`.
pub(crate) fn describe(code: &Lowered, request: &Request, nodes: &mut ValueMap<Node>) {
    let function = &code.function;
    nodes.clear();
    nodes.extend(function.values().zip(&code.traits).map(|(value, traits)| {
        let is_parameter = matches!(function.def(value), Def::Parameter(_));
        let is_temporary = traits.is_temporary;
        Node {
            kind: function.kind(value),
            limit: HIGH,
            benefit: if traits.is_relocked { KEEP_WHOLE } else { 0 },
            is_present: is_parameter,
            is_parameter,
            is_in_range: false,
            is_temporary,
        }
    }));
    for inst in function.insts() {
        let limit = operand_limit(function, inst, request.reserved);
        let is_call = inst.op.has_arguments();
        let is_range = is_call && limit == HIGH && needs_range(function, inst, request.reserved);
        for &value in function.args(inst) {
            let node = &mut nodes[value];
            node.is_present = true;
            node.is_in_range |= is_range;
            // A call that is no range names both halves of a pair in 4-bit fields.
            node.limit = node
                .limit
                .min(limit - u32::from(is_call && limit == LOW && node.kind == Kind::Wide));
            if limit == LOW {
                node.benefit += reload_units(function, value);
            }
        }
        if let Some(result) = inst.result.get() {
            let (node, limit) = (&mut nodes[result], result_limit(inst));
            node.is_present = true;
            node.limit = node.limit.min(limit);
            node.benefit += match inst.op {
                Opcode::INSTANCE_OF if inst.narrowing == Narrowing::Keep => KEEP_WHOLE,
                Opcode::NEW_INSTANCE
                    if request.device.has_new_string_bug()
                        && request.method.symbols.types[inst.index() as usize]
                            == TypeId::STRING =>
                {
                    KEEP_WHOLE
                }
                Opcode::CONST => u32::from(constant_units(inst.imm, node.kind == Kind::Wide) == 1),
                _ if limit == LOW => MOVE_UNITS,
                _ => 0,
            };
        }
    }
}
