//! The inliner by itself. Every call in a case runs the same small body, whatever it names.

use dexalloc_filetests::{changes, run_file};
use dexalloc_ir::{Form, Inst};
use dexalloc_linking::ResolvedMethod;
use dexalloc_passes::{Callees, Inlinee, Inliner};
use dexalloc_smali::Program;
use dexalloc_typeflow::Type;

const CALLEE: &str = "
    .class LA;
    .super Ljava/lang/Object;
    .method quotient(II)I
        .locals 0
        div-int/2addr p1, p2
        return p1
    .end method";

struct OneCallee<'a>(Inlinee<'a>);

impl Callees for OneCallee<'_> {
    fn may_inline(&self, call: &Inst) -> bool {
        call.op.is_invoke()
    }

    fn choose(&self, _: &Inst, receiver: Type) -> Option<Inlinee<'_>> {
        matches!(receiver, Type::Exact(_)).then_some(self.0)
    }
}

#[test]
fn inline() {
    let program = Program::parse(CALLEE).unwrap();
    let symbols = program.symbols();
    let callee = &program.methods[0];
    let callees = OneCallee(Inlinee {
        method: ResolvedMethod {
            owner: callee.method(&symbols).id().class,
            position: 0,
            access: callee.access,
        },
        body: &callee.body,
        index: None,
        needs_object: true,
    });
    let snapshot = run_file("tests/cases/inline.ir", |case| {
        case.make_ssa();
        let before = case.text();
        Inliner::default()
            .run(case.method, &mut case.function, &mut case.cfg, &callees)
            .unwrap();
        case.verify(Form::Ssa);
        changes(&before, &case.reachable_text())
    });
    insta::assert_snapshot!("inline", snapshot);
}
