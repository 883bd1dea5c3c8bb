//! The verifier refuses each kind of broken function, and the parser each kind of broken text.

use dexalloc_ir::{BlockId, Cfg, Form, Function, Value};

const SOUND: &str = "
b0(%0: @5, %1: @9, %2: @6):
  %3 = neg-int %0
  %4 = aget %1, %3
  to b1
  catch all: b2
b1:
  packed-switch %4
  to b3, 1: b4, 2: b4
b2 handler:
  to b4
b3:
  %5 = add-int %4, #1
  to b4
b4:
  %6 = phi b1: %4, b2: %3, b3: %5
  return %6
";

#[track_caller]
fn edited(from: &str, to: &str) -> String {
    assert_eq!(SOUND.matches(from).count(), 1, "`{from}` must occur once");
    SOUND.replace(from, to)
}

fn with_cfg(text: &str) -> (Function, Cfg) {
    let function = text.parse().unwrap();
    let mut cfg = Cfg::default();
    cfg.compute(&function);
    (function, cfg)
}

fn verdict(function: &Function, cfg: &Cfg, form: Form) -> String {
    let violations = function.violations(cfg, form);
    violations
        .iter()
        .map(|violation| format!("{violation}\n"))
        .collect()
}

#[test]
fn a_sound_function_is_accepted_and_prints_as_it_was_written() {
    let (function, cfg) = with_cfg(SOUND);
    assert_eq!(verdict(&function, &cfg, Form::Ssa), "");
    assert_eq!(function.to_string(), SOUND.trim_start());
}

#[test]
fn each_broken_rule_is_named() {
    for (from, to, message) in [
        (
            "handler:\n  to b4",
            "handler:\n  to b0",
            "an edge leads to the entry",
        ),
        (
            "%5 = add",
            "return-void\n%5 = add",
            "b3: return-void does not end its block",
        ),
        (
            "packed-switch %4",
            "if-eqz %4",
            "b1: the block cannot have 3 successors",
        ),
        ("return %6", "", "b4: the block cannot have 0 successors"),
        ("2: b4", "1: b4", "b1: the keys of the switch do not ascend"),
        ("2: b4", "2: b2", "b1: a plain edge leads to the handler b2"),
        ("b2 handler", "b2", "b0: an exception leads to b2"),
        ("aget %1,", "add-int %0,", "b0: the block has handlers, but"),
        ("2: b4", "2: b1", "b0: the successor b1 has another way in"),
        (
            "add-int",
            "add-int/2addr",
            "b3: add-int/2addr is not the plainest",
        ),
        ("%4, #1", "%4", "b3: add-int cannot have 1 operands"),
        (
            "return %6",
            "%7 = return %6",
            "b4: return and its result do not agree",
        ),
        ("neg-int %0", "neg-int %2", "b0: %2 has the wrong width"),
        (
            "%5 = add",
            "%3 = add",
            "b0: %3 is defined here, but also elsewhere",
        ),
        (
            "return %6",
            "return %9",
            "b4: %9 is read, but has no definition",
        ),
        ("return %6", "return %5", "b4: %5 is read where"),
        ("neg-int %0", "neg-int %3", "b0: %3 is read where"),
        ("b2: %3", "b2: %4", "b4: %4 is read where"),
        (" b2: %3,", "", "b4: %6 does not have one input for each"),
        (
            "b2: %3",
            "b1: %3",
            "b4: %6 does not have one input for each",
        ),
        ("return %6", "return v7", "b4: the undefined v7 is read"),
        (
            "%5 = add",
            "v7 = move #0\n%5 = add",
            "b3: the variable v7 is written",
        ),
    ] {
        let (function, cfg) = with_cfg(&edited(from, to));
        let verdict = verdict(&function, &cfg, Form::Ssa);
        assert!(verdict.contains(message), "`{to}` gives: {verdict}");
    }
}

#[test]
fn a_change_that_is_left_half_done_is_named() {
    let (mut function, mut cfg) = with_cfg(SOUND);
    assert_eq!(
        verdict(&function, &cfg, Form::Variables),
        "b4: %6 is a phi outside SSA form\n"
    );

    function.replace(Value(6), Value(0));
    assert!(verdict(&function, &cfg, Form::Ssa).contains("%6 is read, but %0 has replaced it"));

    let stray = function.add_block(BlockId::NONE, 0);
    function.set_successors(BlockId(2), [stray]);
    assert!(verdict(&function, &cfg, Form::Ssa).contains("edges have changed"));

    cfg.update(&mut function);
    assert!(verdict(&function, &cfg, Form::Ssa).contains("b5: the layout does not hold"));
}

#[test]
#[cfg(debug_assertions)]
#[should_panic = "`folding` has broken the IR: b4: %9 is read"]
fn a_debug_build_names_the_pass() {
    let (function, cfg) = with_cfg(&edited("return %6", "return %9"));
    function.debug_verify(&cfg, Form::Ssa, "folding");
}

#[test]
fn bad_text_is_refused_with_its_line() {
    for (from, to, message) in [
        (
            "neg-int",
            "negate",
            "line 3: expected an opcode, found `negate`",
        ),
        (
            "neg-int %0",
            "neg-int p0",
            "line 3: expected an operand, found `p0`",
        ),
        (
            "neg-int %0",
            "neg-int !odd %0",
            "line 3: expected a flag, found `odd`",
        ),
        (
            "%3 = neg",
            "%3: int = neg",
            "line 3: expected a kind, found `int`",
        ),
        (
            "%3 = neg",
            "%4000000000 = neg",
            "line 3: expected a value, found `%4000000000`",
        ),
        (
            "#1",
            "#4000000000",
            "line 13: expected a constant, found `#4000000000`",
        ),
        ("@9", "LA;", "line 2: expected a known id, found `LA;`"),
        ("b3:\n", "b1:\n", "line 12: b1 has two headers"),
        ("2: b4", "2: b9", "line 17: there is no block b9"),
    ] {
        let error = edited(from, to).parse::<Function>().unwrap_err();
        assert_eq!(error.to_string(), message);
    }
}
