//! The checker takes no change that crosses a call on trust.

use dexalloc_checker::whole_program::{
    CallChecker, Changes, ClassFacts, Linker, Member, PrivateMethods, Verdict, World,
};
use dexalloc_checker::{Checker, DeviceRules, FaultKind, Lines, Rewrite};
use dexalloc_linking::{Symbols, Unused};
use dexalloc_smali::Program;

const CLASSES: &str = "
    .class public LShape; .super Ljava/lang/Object; .field private sides:I .field public other:I
    .method public size()I .registers 2
        iget v0, p0, LShape;->sides:I
        return v0
    .end method
    .method public seven()I .registers 2
        const/4 v0, 7
        return v0
    .end method
    .method public declared-synchronized locked()I .registers 2
        const/4 v0, 7
        return v0
    .end method
    .class public LSquare; .super LShape; .field public edge:I
    .method public size()I .registers 2
        iget v0, p0, LSquare;->edge:I
        return v0
    .end method
    .class public LLoud; .super Ljava/lang/Object;
    .method static constructor <clinit>()V .registers 0
        invoke-static {}, LOutside;->print()V
        return-void
    .end method
    .method static seven()I .registers 1
        const/4 v0, 7
        return v0
    .end method
    .class public LA; .super Ljava/lang/Object; .field static kept:I
    .method private static first(II)V .registers 2
        sput p0, LA;->kept:I
        return-void
    .end method
";

/// Every argument and result of a private method is claimed to be unused.
fn world(program: &Program, symbols: &Symbols<'_>) -> World {
    let mut world = World::new(&program.classes);
    let members = program.methods.iter().map(|text| Member {
        method: text.method(symbols),
        body: &text.body,
        is_opaque: false,
    });
    let members: Vec<Member<'_>> = members
        .filter(|member| member.method.name() != b"new")
        .collect();
    for members in members.chunk_by(|a, b| a.method.id().class == b.method.id().class) {
        let mut facts = ClassFacts::read(
            &mut Checker::default(),
            members[0].method.id().class,
            members,
        );
        assert!(facts.is_valid());
        let claims = vec![
            Unused {
                arguments: u64::MAX,
                result: true
            };
            members.len()
        ];
        facts.admit_unused(
            &PrivateMethods::new(members, world.subclasses(), |_| false),
            &claims,
        );
        world.add_class(facts);
    }
    world
}

enum Claim<'a> {
    /// The last call runs the method of its name in this class.
    Inlined(&'a str),
    /// The last call passes zero for this operand.
    Zeroed(u32),
    ZeroedResult,
}
use Claim::*;

/// The number of widened fields, or the fault's message. `header` is as in `static (I)I`.
fn check(header: &str, original: &str, new: &str, claim: Claim<'_>) -> Result<usize, String> {
    let method = |name, body| {
        format!(
            ".method {} .locals 2\n{body}\n.end method\n",
            header.replace('(', name)
        )
    };
    let program =
        Program::parse([CLASSES, &method("old(", original), &method("new(", new)].concat())
            .unwrap();
    let (symbols, [.., original, new]) = (program.symbols(), &program.methods[..]) else {
        panic!("two methods")
    };
    let insns = &original.body.insns;
    let position = insns
        .iter()
        .rposition(|insn| insn.op.is_invoke())
        .unwrap_or(insns.len() - 1);
    let mut changes = Changes::default();
    match claim {
        Zeroed(operand) => changes.zeroed.push((position as u32, operand)),
        ZeroedResult => changes.zeroed.push((insns.len() as u32 - 1, 0)),
        Inlined(class) => {
            let signature =
                symbols.signature_of(&symbols.methods[insns[position].index() as usize]);
            let target = program
                .classes
                .declared_method(program.classes.find(class.as_bytes()).unwrap(), signature);
            changes.inlined.push((position as u32, target.unwrap()));
        }
    }
    let mut code_item = Vec::new();
    new.body.clone().encode(&mut code_item).unwrap();
    let rewrite = Rewrite {
        original: &original.body,
        code_item: &code_item,
        lines: Lines::Ignore,
        stands_for: &[],
        token: None,
        min_sdk: 29,
        device_rules: DeviceRules::Release,
    };
    let world = world(&program, &symbols);
    match CallChecker::default().check(
        &Linker::new(&world, &symbols, 26),
        &original.method(&symbols),
        &rewrite,
        &changes,
    ) {
        Ok(Verdict::Right { widened }) => Ok(widened.len()),
        Ok(Verdict::Unfit) => panic!("the case proves nothing"),
        Err(fault) if fault.kind == FaultKind::Differs => Err(fault.message),
        Err(fault) => panic!("{fault}"),
    }
}

#[track_caller]
fn assert_refused(verdict: Result<usize, String>, words: &str) {
    assert!(
        verdict
            .as_ref()
            .is_err_and(|message| message.contains(words)),
        "{verdict:?}"
    );
}

const SIZE: &str = "invoke-virtual {p0}, LShape;->size()I\n move-result v0\n return v0";
const NEW_SHAPE: &str = "new-instance p0, LShape;\n invoke-direct {p0}, LShape;-><init>()V\n";

#[test]
fn the_new_code_must_do_what_the_inlined_body_does() {
    let edge = "iget v0, p0, LSquare;->edge:I\n return v0";
    assert_eq!(
        check("static (LSquare;)I", SIZE, edge, Inlined("LSquare;")),
        Ok(0)
    );
    assert_refused(
        check(
            "static (LSquare;)I",
            SIZE,
            &edge.replace("edge", "other"),
            Inlined("LSquare;"),
        ),
        "",
    );
}

#[test]
fn the_receiver_must_lead_to_the_inlined_body() {
    let sides = "iget v0, p0, LShape;->sides:I\n return v0";
    assert_refused(
        check("static (LShape;)I", SIZE, sides, Inlined("LShape;")),
        "receiver",
    );
    assert_refused(
        check("static (LSquare;)I", SIZE, sides, Inlined("LShape;")),
        "receiver",
    );
}

#[test]
fn a_null_check_may_go_only_for_a_new_object() {
    let (call, seven) = (SIZE.replace("size", "seven"), "const/4 v0, 7\n return v0");
    assert_refused(
        check("static (LShape;)I", &call, seven, Inlined("LShape;")),
        "receiver",
    );
    let [call, seven] = [&call, seven].map(|rest| format!("{NEW_SHAPE}{rest}"));
    assert_eq!(
        check("static (LShape;)I", &call, &seven, Inlined("LShape;")),
        Ok(0)
    );
    let locked = call.replace("seven", "locked");
    assert_refused(
        check("static (LShape;)I", &locked, &seven, Inlined("LShape;")),
        "may not be inlined",
    );
}

#[test]
fn a_private_field_is_named_for_widening() {
    let [call, sides] = [SIZE, "iget v0, p0, LShape;->sides:I\n return v0"]
        .map(|rest| format!("{NEW_SHAPE}{rest}"));
    assert_eq!(
        check("static (LShape;)I", &call, &sides, Inlined("LShape;")),
        Ok(1)
    );
}

#[test]
fn a_class_initialiser_must_still_run() {
    let call = "invoke-static {}, LLoud;->seven()I\n move-result v0\n return v0";
    assert_refused(
        check(
            "static ()I",
            call,
            "const/4 v0, 7\n return v0",
            Inlined("LLoud;"),
        ),
        "may not be inlined",
    );
}

#[test]
fn only_an_ignored_argument_may_be_zero() {
    let call = |arguments| {
        format!("const/4 v0, 0\n invoke-static {{{arguments}}}, LA;->first(II)V\n return-void")
    };
    assert_eq!(
        check("static (I)V", &call("p0, p0"), &call("p0, v0"), Zeroed(1)),
        Ok(0)
    );
    assert_refused(
        check("static (I)V", &call("p0, p0"), &call("v0, p0"), Zeroed(0)),
        "unused",
    );
    assert_refused(
        check("static (I)V", &call("p0, p0"), &call("v0, v0"), Zeroed(1)),
        "",
    );
}

#[test]
fn only_the_result_of_a_private_method_with_a_caller_may_be_zero() {
    let verdict = |header, callee| {
        let call = format!("invoke-static {{p0}}, LA;->{callee}(I)I\n");
        let (original, new) = (
            format!("{call} return p0"),
            format!("{call} const/4 v0, 0\n return v0"),
        );
        check(header, &original, &new, ZeroedResult)
    };
    assert_eq!(verdict("private static (I)I", "old"), Ok(0));
    assert_refused(verdict("static (I)I", "old"), "unused");
    assert_refused(verdict("private static (I)I", "other"), "unused");
}
