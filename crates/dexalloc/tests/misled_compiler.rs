//! Mutants of `inline` and `private-calls`: the compiler is shown an app with other callees than the checker is.

use dexalloc_checker::whole_program::{CallChecker, Verdict};
use dexalloc_checker::{DeviceRules, Lines, Rewrite};
use dexalloc_compile::{Compiler, Effort, Links, Route, Scope, Settings, Source, survey};
use dexalloc_dex::{Body, Container, DexFile, Edit, Insn, MethodItem, Opcode};
use dexalloc_ir::Pass;
use dexalloc_linking::{ClassTable, Method, Origin, Symbols};
use dexalloc_testkit::programs::Batch;

const MIN_SDK: u32 = 26;
/// No generated program has this constant.
const LIE: i64 = 0x7777;

fn without_operation(dex: &DexFile<'_>, item: &MethodItem, result: Option<i64>) -> Vec<u8> {
    let mut old = Body::default();
    old.decode(dex.code(item)).unwrap();
    let insns = match result {
        Some(value) => vec![
            Insn::new(Opcode::CONST_16, [0; 3], value),
            Insn::new(Opcode::RETURN, [0; 3], 0),
        ],
        None => vec![Insn::new(Opcode::RETURN_VOID, [0; 3], 0)],
    };
    let mut code = Vec::new();
    Body {
        registers: old.ins + 1,
        ins: old.ins,
        insns,
        ..Body::default()
    }
    .encode(&mut code)
    .unwrap();
    code
}

/// Compiles each method with what `damage` makes of the app. Returns how many results differ from those for the true
/// app in a way that `is_wrong`, all of which the checker must refuse, and how many true results it accepts.
fn judge(
    pass: Pass,
    damage: impl Fn(&DexFile<'_>, &MethodItem) -> Option<Vec<u8>>,
    is_wrong: impl Fn(&Body, bool) -> bool,
) -> (usize, usize) {
    let app = Batch::generate(0..800).app;
    let container = Container::parse(&app).unwrap();
    let dex = &container.files()[0];
    let bodies: Vec<_> = dex.methods().iter().map(|item| damage(dex, item)).collect();
    let edits = bodies.iter().map(|code| Edit {
        code: code.as_deref(),
        ..Edit::default()
    });
    let damaged = dexalloc_model::rewrite(&container, &[edits.collect()], false).unwrap();

    let mut classes = ClassTable::default();
    classes.add_dex(dex, Origin::App(0), true);
    let symbols = Symbols::of(dex, &classes).unwrap();
    let scope = Scope {
        chooses: &|_, _| true,
        finds_unused: pass == Pass::PrivateCalls,
    };
    let surveys = [app.clone(), damaged].map(|file| survey(&[file], &classes, scope).unwrap());
    let [truth, lie] = surveys
        .each_ref()
        .map(|survey| Links::new(survey, &symbols, MIN_SDK));
    let mut enabled = [true; Pass::ALL.len()];
    enabled[Pass::Inline as usize] = pass == Pass::Inline;
    let settings = Settings {
        min_sdk: MIN_SDK,
        effort: Effort::Default,
        enabled,
        reserved: 0,
        debuggable: false,
    };

    let (mut compiler, mut checker, mut original) =
        (Compiler::default(), CallChecker::default(), Body::default());
    let (mut refused, mut accepted) = (0, 0);
    for item in dex.methods() {
        original.decode(dex.code(item)).unwrap();
        let method = Method {
            symbols: &symbols,
            index: item.index,
            access: item.access,
        };
        let mut attempt = |links| {
            let source = Source {
                method,
                body: &original,
                lines: &[],
                locals: None,
                anchors: &[],
                goal: None,
            };
            let candidate = compiler
                .compile(source, &settings, Route::AcrossCalls(links), &mut ())
                .ok()?;
            let (changes, mut code_item) = (candidate.crossing?.changes.clone(), Vec::new());
            candidate.code.body.encode(&mut code_item).unwrap();
            let rewrite = Rewrite {
                original: &original,
                code_item: &code_item,
                lines: Lines::Ignore,
                stands_for: &candidate.code.stands_for,
                token: None,
                min_sdk: MIN_SDK,
                device_rules: DeviceRules::Release,
            };
            let verdict = checker.check(&truth.judge, &method, &rewrite, &changes);
            Some((
                candidate.code.body.clone(),
                changes,
                matches!(verdict, Ok(Verdict::Right { .. })),
            ))
        };
        let (sound, mutant) = (attempt(&truth), attempt(&lie));
        accepted += usize::from(sound.as_ref().is_some_and(|sound| sound.2));
        let Some((body, changes, is_accepted)) = mutant else {
            continue;
        };
        let allowed = sound.map(|sound| sound.1).unwrap_or_default();
        let claims_more = changes
            .inlined
            .iter()
            .any(|call| !allowed.inlined.contains(call))
            || changes
                .zeroed
                .iter()
                .any(|operand| !allowed.zeroed.contains(operand));
        if is_wrong(&body, claims_more) {
            assert!(
                !is_accepted,
                "{}\n{original}\n{body}",
                dex.method_signature(item.index)
            );
            refused += 1;
        }
    }
    (refused, accepted)
}

fn name<'a>(dex: &DexFile<'a>, item: &MethodItem) -> &'a [u8] {
    dex.method_name(item.index).1
}

#[test]
fn a_wrong_body_is_not_accepted_in_the_place_of_a_call() {
    let (refused, accepted) = judge(
        Pass::Inline,
        |dex, item| {
            (dex.method_descriptor(item.index) == "()I")
                .then(|| without_operation(dex, item, Some(LIE)))
        },
        |body, _| {
            body.insns
                .iter()
                .any(|insn| insn.op.is_const() && insn.imm == LIE)
        },
    );
    assert!(refused > 50 && accepted > 50, "{refused} {accepted}");
}

#[test]
fn a_call_that_runs_an_initialiser_is_not_inlined() {
    let (refused, _) = judge(
        Pass::Inline,
        |dex, item| (name(dex, item) == b"<clinit>").then(|| without_operation(dex, item, None)),
        |_, claims_more| claims_more,
    );
    assert!(refused > 10, "{refused}");
}

#[test]
fn an_argument_that_the_callee_reads_is_not_zeroed() {
    let (refused, accepted) = judge(
        Pass::PrivateCalls,
        |dex, item| (name(dex, item) == b"helper").then(|| without_operation(dex, item, Some(1))),
        |_, claims_more| claims_more,
    );
    assert!(refused > 2 && accepted > 2, "{refused} {accepted}");
}
