//! The shapes of code that verify, but that some device's compiler or interpreter gets wrong.
//!
//! A *rule* names one shape and the last API level that has the bug. It applies to an app whose minSdk is at or below that
//! level. The new code may hold no more instances of the shape than the original does. A workaround that the original has
//! is an instruction which breaks up a shape, so dropping it makes an instance.
//!
//! The comment on each rule gives its source, mostly a predicate in R8's `InternalOptions`. `r8-predicates.md`, beside
//! this file, says why the other predicates need no rule.

mod control;
mod operands;

use crate::Rewrite;
use crate::equivalence::Code;
use crate::fault::{Checked, FaultKind, fault};
use dexalloc_dex::{Body, Insn, Opcode};
use dexalloc_linking::{Method, SureClasses};
use std::sync::LazyLock;

/// Which of the device rules new code must keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeviceRules {
    /// Those for its minSdk.
    Release,
    /// Also those that matter only under a debugger.
    Debuggable,
    /// None, for code whose instructions its author has chosen.
    Off,
}

/// A body in which shapes are looked for.
struct Scan<'a> {
    method: &'a Method<'a>,
    sure: SureClasses<'a>,
    code: Code<'a>,
    body: &'a Body,
}

#[derive(Clone, Copy)]
enum Finder {
    /// The opcodes at which an instance can start, and whether one starts at this position.
    At(fn(Opcode) -> bool, fn(&Scan<'_>, usize, &Insn) -> bool),
    /// Reports the position of each instance in the body.
    Whole(fn(&Scan<'_>, &mut dyn FnMut(usize))),
}

struct Rule {
    name: &'static str,
    last_level: u32,
    last_level_if_debuggable: u32,
    /// Completes "the new code has".
    shape: &'static str,
    finder: Finder,
}

const fn rule(name: &'static str, last_level: u32, shape: &'static str, finder: Finder) -> Rule {
    Rule {
        name,
        last_level,
        last_level_if_debuggable: last_level,
        shape,
        finder,
    }
}

const EVERY_LEVEL: u32 = u32::MAX;

#[rustfmt::skip]
const RULES: [Rule; 24] = {
    use Finder::{At, Whole};
    use {Opcode as O, control::*, operands::*};
    [
        // `canHaveSwitchMaxIntBug`
        rule("switch-max-key", 18, "a switch with the largest int as a key",
            At(O::is_switch, has_largest_key)),
        // `canUseNotInstruction`
        rule("not", 20, "a not-int or not-long",
            At(|op| matches!(op, O::NOT_INT | O::NOT_LONG), |_, _, _| true)),
        // `canHaveCmpLongBug`
        rule("compare-two-branches", 20, "a cmp-long that feeds two branches",
            At(|op| op == O::CMP_LONG, feeds_two_branches)),
        // `canHaveNumberConversionRegisterAllocationBug`
        rule("fresh-double", 20, "a conversion to double that feeds arithmetic with no call between",
            At(converts_to_double, feeds_arithmetic)),
        // `canHaveTracingPastInstructionsStreamBug`
        rule("final-throw", 20, "a backward branch, and a throw at its end",
            Whole(final_throw_after_loop)),
        // `canHaveDalvikCatchHandlerVerificationBug`
        rule("unsure-handler", 20, "a move-exception for classes that may all be missing",
            Whole(handlers_of_unsure_classes)),
        // `canHaveThisTypeVerifierBug`. A debugger shows that register as `this`, and up to API 28 may crash if it
        // holds anything else (`canHaveThisJitCodeDebuggingBug`).
        Rule {
            last_level_if_debuggable: EVERY_LEVEL,
            ..rule("this-overwritten", 22, "a write to the register of `this`",
                Whole(writes_to_this))
        },
        // `canHaveCmpLongBug`
        rule("compare-over-operand", 22, "a wide compare that writes over an operand",
            At(compares_pairs, overwrites_pair)),
        // `canHaveLongToIntBug`
        rule("long-to-int-in-place", 22, "a long-to-int that writes over the low half of its operand",
            At(|op| op == O::LONG_TO_INT, writes_over_first_source)),
        // `canHaveMul2AddrBug`
        rule("mul-2addr", 22, "a multiplication in its /2addr form",
            At(|op| op.is_2addr() && multiplies(op.without_2addr()), |_, _, _| true)),
        // R8's `Mul`
        rule("mul-over-second", 22, "a multiplication that writes over its second operand alone",
            At(multiplies, writes_over_second_source)),
        // `canHaveCmpIfFloatBug`
        rule("constant-after-compare", 22, "a constant between a compare and its branch",
            At(compares, has_constant_before_branch)),
        // `canHaveBoundsCheckEliminationBug`
        rule("moved-constant", 22, "a move of a narrow constant",
            At(|op| matches!(op, O::MOVE | O::MOVE_FROM16), moves_constant)),
        // `canHaveExceptionTargetingLoopHeaderBug`
        rule("handler-at-loop-test", 22, "a handler that leads straight to a test in a loop",
            Whole(handlers_at_loop_tests)),
        // Android 5's verifier
        rule("stale-handler", 22, "a handler that reads a register first, and a target in its range that cannot throw",
            Whole(handler_with_stale_types)),
        // `canHaveForwardingInitInliningBug`
        rule("forwarding-constructor", 22, "no local register, in a constructor of two doubles and an object",
            Whole(constructor_without_locals)),
        // `canHaveDex2OatLinkedListBug`
        rule("mul-long-at-target", 23, "a mul-long and an add or sub at the start of a block",
            At(|op| op.without_2addr() == O::MUL_LONG, starts_block_with_sum)),
        // R8's `DexBuilder`
        rule("goto-next", 23, "a goto to the next instruction",
            At(O::is_goto, |_, position, insn| insn.target() == position + 1)),
        // The note on `canHaveTracingPastInstructionsStreamBug`
        rule("filler", 24, "an instruction that nothing leads to",
            Whole(unreachable_instructions)),
        // `canUseSameArrayAndResultRegisterInArrayGetWide`
        rule("aget-wide-over-array", 27, "an aget-wide that writes over its array",
            At(|op| op == O::AGET_WIDE, writes_over_first_source)),
        // `canHaveArtStringNewInitBug`
        rule("copied-new-string", 28, "a new String that is copied before its constructor runs",
            At(|op| op == O::NEW_INSTANCE, is_copied_string)),
        // `canHaveExceptionTypeBug`
        rule("shared-move-exception", 28, "a move-exception for several caught classes",
            Whole(handlers_of_several_classes)),
        // `canHaveVerifyErrorForUnknownUnusedReturnValue`
        rule("doubt-in-try", 32, "a return or move-exception that may fail to verify, inside a try range",
            Whole(soft_failures_in_try_ranges)),
        // `canHaveOverlappingLongRegisterBug`
        rule("half-overlap", EVERY_LEVEL, "a wide result that half overlaps a wide operand",
            At(computes_pair_from_pair, half_overlaps)),
    ]
};

/// The name of each rule, with the last API level to which it applies in a release build.
pub fn device_rule_names() -> impl Iterator<Item = (&'static str, u32)> {
    RULES.iter().map(|rule| (rule.name, rule.last_level))
}

/// One bit for each entry of [`RULES`].
type RuleSet = u32;

fn rules_where(test: impl Fn(&Rule) -> bool) -> RuleSet {
    let chosen = RULES.iter().enumerate().filter(|(_, rule)| test(rule));
    chosen.map(|(number, _)| 1 << number).sum()
}

fn members(mut set: RuleSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let number = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(number)
    })
}

/// By opcode, the rules whose shape can start there. Most opcodes have none.
static BY_OPCODE: LazyLock<[RuleSet; 256]> = LazyLock::new(|| {
    std::array::from_fn(|code| {
        rules_where(
            |rule| matches!(rule.finder, Finder::At(starts, _) if starts(Opcode(code as u8))),
        )
    })
});

impl Scan<'_> {
    /// Reports the number of the rule and the position of each instance.
    fn find(&self, rules: RuleSet, mut report: impl FnMut(usize, usize)) {
        let by_opcode = &*BY_OPCODE;
        for (position, insn) in self.body.insns.iter().enumerate() {
            for number in members(by_opcode[usize::from(insn.op.0)] & rules) {
                if let Finder::At(_, is_instance) = RULES[number].finder
                    && is_instance(self, position, insn)
                {
                    report(number, position);
                }
            }
        }
        for number in members(rules) {
            if let Finder::Whole(find) = RULES[number].finder {
                find(self, &mut |position| report(number, position));
            }
        }
    }
}

/// Both bodies have verified. The original is read only for the shapes that the new code has.
pub(crate) fn check(
    method: &Method<'_>,
    rewrite: &Rewrite<'_>,
    original: Code<'_>,
    new: Code<'_>,
) -> Checked {
    let rules = rules_where(|rule| match rewrite.device_rules {
        DeviceRules::Release => rewrite.min_sdk <= rule.last_level,
        DeviceRules::Debuggable => rewrite.min_sdk <= rule.last_level_if_debuggable,
        DeviceRules::Off => false,
    });
    let sure = SureClasses::new(method, rewrite.min_sdk);
    let [original, new] = [original, new].map(|code| Scan {
        method,
        sure,
        code,
        body: code.body,
    });
    let mut found: RuleSet = 0;
    let mut surplus = [0i32; RULES.len()];
    let mut positions = [0; RULES.len()];
    new.find(rules, |number, position| {
        found |= 1 << number;
        surplus[number] += 1;
        positions[number] = position;
    });
    if found != 0 {
        original.find(found, |number, _| surplus[number] -= 1);
    }
    let Some(number) = members(found).find(|&number| surplus[number] > 0) else {
        return Ok(());
    };
    let Rule { name, shape, .. } = RULES[number];
    let message = format!("the new code has {shape}, against the device rule `{name}`");
    fault(new.body, positions[number], FaultKind::Device, message)
}
