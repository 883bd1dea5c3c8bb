//! The rules that one body must keep.

use crate::{edited, verify, with_method};
use dexalloc_checker::FaultKind::{self, *};
use dexalloc_checker::{Checker, RegisterKind};
use dexalloc_dex::{Body, Insn, Opcode};

/// A valid method, and edits that each break it.
#[track_caller]
fn breaks(header: &str, body: &str, edits: &[(&str, &str, FaultKind)]) {
    assert_eq!(
        verify(header, body).map(|verified| verified.lock_fault),
        Ok(None)
    );
    for &(from, to, kind) in edits {
        let fault = verify(header, &edited(body, from, to))
            .map_or_else(Some, |verified| verified.lock_fault);
        assert_eq!(
            fault.as_ref().map(|fault| fault.kind),
            Some(kind),
            "{from} -> {to}: {fault:?}"
        );
    }
}

#[test]
fn registers_lie_in_the_frame_and_are_written_on_every_path() {
    let body = ".registers 3  if-eqz p0, :b  const/4 v0, 1  goto :c  :b const/4 v0, 2  :c move v1, v0  return v1
        const-wide/16 v1, 0  return v0";
    breaks(
        "static f(I)I",
        body,
        &[
            ("const/4 v0, 2", "nop", Undefined { register: 0 }),
            ("return v1", "return v3", OutsideFrame { register: 3 }),
            (
                "const-wide/16 v1",
                "const-wide/16 v2",
                OutsideFrame { register: 3 },
            ),
            ("return v1", "return-object v1", Invalid),
            (
                "const/4 v0, 2",
                "const-string v0, \"\"",
                TypeConflict { register: 1 },
            ),
        ],
    );
}

#[test]
fn a_fault_names_its_instruction() {
    let fault = verify(
        "static f(I)I",
        ".registers 2  const/16 v0, 1  array-length v0, p0  return v0",
    )
    .unwrap_err();
    assert_eq!(
        (fault.position, fault.to_string().as_str()),
        (
            1,
            "at 0x0002: array-length needs an array, but v1 holds an int"
        )
    );
}

#[test]
fn moves_suit_their_source_and_pairs_stay_whole() {
    let body = ".registers 8  const/4 v0, 0  move-object v1, v0  move v1, v0  move-object v0, p2
        move-wide v1, p0  move-wide v2, v1  nop  neg-long v0, v2  return-wide v0";
    breaks(
        "static f(JLA;)J",
        body,
        &[
            (
                "const/4 v0, 0",
                "const/4 v0, 1",
                TypeConflict { register: 0 },
            ),
            (
                "move-object v0, p2",
                "move v0, p2",
                TypeConflict { register: 7 },
            ),
            ("nop", "move v0, v3", TypeConflict { register: 3 }),
            ("nop", "const/4 v3, 0", TypeConflict { register: 2 }),
            (
                "neg-long v0, v2",
                "neg-long v0, v1",
                TypeConflict { register: 1 },
            ),
            ("neg-long", "neg-double", TypeConflict { register: 2 }),
        ],
    );
}

#[test]
fn a_copied_conflict_must_suit_the_path_that_art_visits_first() {
    let body = ".registers 3  if-eqz p0, :b  const/4 v0, 1  goto :c  :b const-string v0, \"\"  :c move v1, v0  return-void";
    breaks(
        "static f(I)V",
        body,
        &[("move v1", "move-object v1", TypeConflict { register: 0 })],
    );
}

#[test]
fn small_return_types_take_an_int_but_no_large_constant() {
    breaks(
        "static f(I)Z",
        ".registers 2  const/4 v0, 1  if-eqz p0, :b  return p0  :b return v0",
        &[
            (
                "const/4 v0, 1",
                "const/4 v0, 2",
                TypeConflict { register: 0 },
            ),
            (
                "const/4 v0, 1",
                "int-to-char v0, p0",
                TypeConflict { register: 0 },
            ),
        ],
    );
}

#[test]
fn calls_pass_what_is_declared() {
    let body = ".registers 5  invoke-static {p0, p1, p2}, LX;->g(JLA;)F  move-result v0  return v0";
    breaks(
        "static f(JLB;LD;)F",
        body,
        &[
            ("p1, p2", "p1", ArgumentCount),
            ("p1, p2", "p2, p2", ArgumentCount),
            ("p1, p2", "p1, p3", TypeConflict { register: 4 }),
            ("move-result v0", "nop move-result v0", Invalid),
            ("move-result v0", "move-result-object v0", Invalid),
            (
                "move-result v0",
                ":again move-result v0  goto :again",
                Invalid,
            ),
            ("LA;)F", "LA;)I", TypeConflict { register: 0 }),
            ("return v0", "nop", Invalid),
        ],
    );
}

#[test]
fn fields_and_arrays_suit_their_instructions() {
    let body = ".registers 4  iget v0, p0, LA;->f:I  aget-byte v0, p1, v0  aput-object p0, p2, v0
        fill-array-data p1, :data  return-void  :data .array-data 1 7 .end array-data";
    breaks(
        "f([B[LI;)V",
        body,
        &[
            ("iget v0", "iget-byte v0", Invalid),
            ("iget v0, p0", "iget v0, p1", TypeConflict { register: 2 }),
            ("aget-byte", "aget-boolean", TypeConflict { register: 2 }),
            ("p1, v0", "p1, p0", TypeConflict { register: 1 }),
            ("p0, p2", "v0, p2", TypeConflict { register: 0 }),
            (
                ".array-data 1",
                ".array-data 2",
                TypeConflict { register: 2 },
            ),
            ("return-void", "nop", Invalid),
        ],
    );
}

#[test]
fn objects_are_initialised_once_before_use() {
    let body = ".registers 4  iput p1, p0, LA;->f:I  invoke-direct {p0}, Ljava/lang/Object;-><init>()V
        new-instance v0, LD;  move-object v1, v0  nop  invoke-direct {v0}, LD;-><init>()V  check-cast v1, LD;  return-void";
    breaks(
        "constructor <init>(I)V",
        body,
        &[
            (
                "invoke-direct {p0}, Ljava/lang/Object;-><init>()V",
                "",
                Invalid,
            ),
            (
                "iput p1, p0, LA;->f:I",
                "iput-object p0, p0, LA;->o:LA;",
                TypeConflict { register: 2 },
            ),
            ("nop", "check-cast v1, LD;", TypeConflict { register: 1 }),
            (
                "nop",
                "invoke-direct {v1}, LD;-><init>()V",
                TypeConflict { register: 0 },
            ),
            (
                "nop",
                "if-eqz p1, :b  new-instance v0, LD;  :b",
                TypeConflict { register: 0 },
            ),
        ],
    );
}

#[test]
fn instance_of_narrows_only_when_adjacent() {
    let body = ".registers 3  move-object v0, p0  instance-of v1, v0, LA;  if-eqz v1, :other
        iget v1, v0, LA;->f:I  iget v1, p0, LA;->f:I  :other return v1";
    breaks(
        "static f(Ljava/lang/Object;)I",
        body,
        &[
            ("if-eqz", "nop if-eqz", TypeConflict { register: 0 }),
            ("if-eqz", "if-nez", TypeConflict { register: 0 }),
            (
                "instance-of",
                "nop instance-of",
                TypeConflict { register: 2 },
            ),
        ],
    );
}

#[test]
fn narrowing_loses_null() {
    let body = ".registers 3  const/4 v0, 0  move-object v1, v0  nop  instance-of v2, v1, LA;  if-eqz v2, :b  :b return-object v0";
    breaks(
        "static f()LD;",
        body,
        &[("nop", "", TypeConflict { register: 0 })],
    );
}

#[test]
fn handlers_see_the_registers_before_the_throw() {
    let body = ".registers 3  const/4 v0, 1  :a const-string v0, \"\"  :b return p0
        :caught move-exception v1  return v0  .catchall {:a .. :b} :caught";
    breaks(
        "static f(I)I",
        body,
        &[
            (
                ":b return",
                "div-int/lit8 v1, p0, 2  :b return",
                TypeConflict { register: 0 },
            ),
            (":b return p0", ":b nop", Invalid),
            (":b return p0", ":b goto :caught", Invalid),
            (
                ":caught move-exception",
                ":caught nop move-exception",
                Invalid,
            ),
        ],
    );
}

#[test]
fn locks_follow_registers() {
    let body =
        ".registers 3  move-object v0, p0  monitor-enter p0  :a invoke-static {}, LX;->g()V  :b
        monitor-exit v0  return-void
        :caught move-exception v1  monitor-exit p0  throw v1  .catchall {:a .. :b} :caught";
    breaks(
        "f()V",
        body,
        &[
            ("monitor-enter", "nop monitor-enter", Lock),
            ("monitor-exit v0", "", Lock),
            ("monitor-exit v0", "monitor-exit v0  monitor-exit v0", Lock),
            (".catchall", ".catch LE;", Invalid),
        ],
    );
}

#[test]
fn indices_and_outs_are_checked() {
    with_method(
        "static f(I)V",
        ".registers 1  invoke-static {p0}, LX;->g(I)V  return-void",
        |method, body| {
            let verdicts = |body: &Body| {
                let mut checker = Checker::default();
                [
                    checker.verify(method, body).is_ok(),
                    checker.verify_item(method, body).is_ok(),
                ]
            };
            assert_eq!(
                verdicts(&Body {
                    outs: 0,
                    ..body.clone()
                }),
                [true, false]
            );
            assert_eq!(
                verdicts(&Body {
                    outs: 6,
                    ..body.clone()
                }),
                [true, false]
            );
            assert_eq!(
                verdicts(&Body {
                    ins: 0,
                    ..body.clone()
                }),
                [false, false]
            );
            for op in [
                Opcode::CONST_STRING,
                Opcode::CHECK_CAST,
                Opcode::SGET,
                Opcode::INVOKE_CUSTOM,
                Opcode::GOTO,
            ] {
                let mut body = body.clone();
                body.insns.push(Insn::new(op, [0; 3], 1000));
                assert_eq!(verdicts(&body), [false, false], "{op:?}");
            }
        },
    );
}

#[test]
fn a_huge_frame_is_past_the_limit_but_a_large_one_is_not() {
    with_method(
        "static f()I",
        ".registers 1  const/4 v0, 1  return v0",
        |method, body| {
            let verify = |registers| {
                Checker::default().verify(
                    method,
                    &Body {
                        registers,
                        ..body.clone()
                    },
                )
            };
            assert!(verify(100_000).is_ok());
            assert_eq!(verify(u32::MAX).unwrap_err().kind, WorkLimit);
        },
    );
}

#[test]
fn the_kind_of_each_register_can_be_asked() {
    let body = ".registers 7  const/4 v0, 0  const-wide/16 v1, 1  const/4 v3, 1
        if-eqz p1, :b  move-object v3, p0  const/4 v4, 1  :b nop  return-void  return-void";
    with_method("f(I)V", body, |method, body| {
        let mut checker = Checker::default();
        let token = checker.verify(method, body).unwrap().token;
        let mut kinds = |position| {
            [0, 1, 2, 3, 4, 5, 6]
                .map(|register| checker.register_kind(token, method, body, position, register))
        };
        use RegisterKind as K;
        assert_eq!(
            kinds(7),
            [
                K::Zero,
                K::WideLow,
                K::WideHigh,
                K::Conflict,
                K::Undefined,
                K::Reference,
                K::Narrow
            ]
        );
        assert_eq!(kinds(4)[3], K::Narrow);
        assert_eq!(kinds(8), [K::Undefined; 7]);
    });
}

#[test]
fn a_receiver_needs_only_the_class_that_may_declare_the_method() {
    let body = ".registers 3  invoke-virtual {p0}, LB;->inherited()V  invoke-virtual {p1}, LB;->hashCode()I
        invoke-virtual {p2}, LB;->own()V  return-void";
    breaks(
        "static f(LC;LD;LX;)V",
        body,
        &[("{p0}", "{p1}", TypeConflict { register: 1 })],
    );
}
