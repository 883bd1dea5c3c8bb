//! Which steps the keepers of a method take, and which keepers start with a null.

use dexalloc_relabel::{Keepers, Kept};
use dexalloc_smali::Program;

const GET: &str = "sget-object v0, LA;->any:Ljava/lang/Object;";
const CALL: &str = "invoke-static {}, LA;->collect()V";

/// The keepers for all objects of a method with these lines, in a class that has a finaliser.
fn keepers(lines: &[&str]) -> Keepers {
    let class = format!(
        ".class LA;\n.super Ljava/lang/Object;\n.method static f(I)V\n.locals 2\n{}\nreturn-void\n.end method\n\
         .method protected native finalize()V\n.end method",
        lines.join("\n")
    );
    let program = Program::parse(&class).unwrap();
    let (symbols, body) = (program.symbols(), &program.methods[0].body);
    Keepers::of(&symbols, body, Keepers::all_sources(&symbols, body)).unwrap()
}

fn steps(keepers: &Keepers) -> Vec<((u32, u32), Kept)> {
    keepers.steps.clone().into_iter().collect()
}

#[test]
fn a_keeper_follows_its_register() {
    let keepers = keepers(&[GET, CALL, "const/4 v0, 1", CALL]);
    assert_eq!(
        steps(&keepers),
        [((0, 0), Kept::Result), ((2, 0), Kept::Null)]
    );
    assert!(!keepers.starts_with_null(0));
}

#[test]
fn an_object_that_is_gone_before_any_safepoint_needs_no_keeper() {
    let keepers = keepers(&[GET, "check-cast v0, Ljava/lang/String;", CALL]);
    assert_eq!((keepers.count, steps(&keepers)), (0, vec![]));
}

#[test]
fn a_step_stays_for_a_copy_or_a_branch_that_sees_it() {
    let copied = keepers(&[GET, "move-object v1, v0", "const/4 v0, 1", CALL]);
    assert_eq!(
        steps(&copied),
        [
            ((0, 0), Kept::Result),
            ((1, 1), Kept::CopyOf(0)),
            ((2, 0), Kept::Null)
        ]
    );
    let branched = keepers(&[GET, "if-eqz p0, :on", "const/4 v0, 1", ":on", CALL]);
    assert_eq!(
        steps(&branched),
        [((0, 0), Kept::Result), ((2, 0), Kept::Null)]
    );
}

#[test]
fn a_keeper_that_only_one_path_fills_starts_with_a_null() {
    for after_join in [&[CALL][..], &["move-object v1, v0", "const/4 v0, 1", CALL]] {
        let join = ["const/4 v0, 0", "if-eqz p0, :join", GET, ":join"];
        assert!(keepers(&[&join, after_join].concat()).starts_with_null(0));
    }
}
