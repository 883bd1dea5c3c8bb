//! Each kind of change that the compiler makes, and the nearest changes that are wrong.

use crate::{accepts, edited};

#[test]
fn registers_are_renamed_but_not_confused() {
    let original = ".registers 9  move v3, p0  move v1, p1  move-wide v4, p2
        invoke-static {v3, v1, v4, v5}, LX;->g(IIJ)I  move-result v2  sub-int v0, v2, v3  return v0";
    let new = ".registers 5  invoke-static/range {p0 .. p3}, LX;->g(IIJ)I  move-result v0  sub-int/2addr v0, p0  return v0";
    accepts("static f(IIJ)I", original, new)
        .but_not("/range {p0 .. p3}", " {p1, p0, p2, p3}")
        .but_not("v0, p0", "v0, p1")
        .but_not("sub-int/2addr v0, p0", "sub-int v0, p0, v0")
        .but_not("move-result v0", "move v0, p1")
        .but_not("LX;->g", "LX;->h");
}

#[test]
fn loops_keep_their_variables_apart() {
    let original = ".registers 5  const/4 v0, 0  const/4 v1, 0  const/4 v2, 0
        :loop if-ge v0, p0, :done  move v3, v1  move v1, v2  move v2, v0  add-int/lit8 v0, v0, 1  goto :loop
        :done return v1";
    let new = edited(original, "move v3, v1", "");
    accepts("static f(I)I", original, &new)
        .but_not("return v1", "return v2")
        .but_not("return v1", "const/4 v1, 0  return v1")
        .but_not("move v1, v2  move v2, v0", "move v2, v0  move v1, v2")
        .but_not("if-ge", "if-gt");
}

#[test]
fn a_value_that_goes_round_a_loop_unchanged_is_one_value() {
    let original = ".registers 3  move v0, p0  :loop move v1, v0  invoke-static {v1}, LX;->g(I)V  move v0, v1  goto :loop";
    let new = ".registers 1  :loop invoke-static {p0}, LX;->g(I)V  goto :loop";
    accepts("static f(I)V", original, new).but_not("goto", "neg-int p0, p0  goto");
}

#[test]
fn effects_keep_their_order_and_number() {
    let body = ".registers 2  sput p0, LA;->s:I  sput p1, LD;->s:I  div-int p0, p0, p1  const-class p0, LX;  return-void";
    accepts("static f(II)V", body, body)
        .but_not(
            "sput p0, LA;->s:I  sput p1, LD;->s:I",
            "sput p1, LD;->s:I  sput p0, LA;->s:I",
        )
        .but_not("sput p0, LA;->s:I", "")
        .but_not("div-int p0, p0, p1", "")
        .but_not("const-class p0, LX;", "")
        .but_not("return-void", "sput p1, LD;->s:I  return-void");
}

#[test]
fn array_data_is_compared() {
    let body = ".registers 1  fill-array-data p0, :data  return-void  :data .array-data 1 7 8 .end array-data";
    accepts("static f([B)V", body, body)
        .but_not("7 8", "7 9")
        .but_not("7 8", "7");
}

#[test]
fn handlers_and_lines_stay() {
    let original = ".registers 3  .line 5  const/4 v0, 1  :a invoke-static {}, LX;->g()V  .line 6  const/4 v0, 2
        invoke-static {}, LX;->h()V  :b return p0  :first return v0  :second move-exception v1  throw v1
        .catch LE; {:a .. :b} :first  .catchall {:a .. :b} :second";
    let new = edited(original, "const/4 v0, 2", "nop  const/4 v0, 2");
    accepts("static f(I)I", original, &new)
        .but_not(".line 5", ".line 4")
        .but_not("const/4 v0, 1", "const/4 v0, 2")
        .but_not("LE;", "LF;")
        .but_not(".catch LE; {:a .. :b} :first", "")
        .but_not(
            ":a invoke-static {}, LX;->g()V",
            "invoke-static {}, LX;->g()V :a",
        )
        .but_not("throw v1", "const/4 v1, 0  throw v1");
}

#[test]
fn monitor_exit_may_throw_although_the_verifier_ignores_that() {
    let body =
        ".registers 5  monitor-enter p0  move-wide v0, p1  :a monitor-exit p0  :b return-wide p1
        :caught return-wide v0  .catchall {:a .. :b} :caught";
    accepts("f(J)J", body, body).but_not(":a monitor-exit", "const/4 v1, 0  :a monitor-exit");
}

#[test]
fn dead_code_goes_but_no_loop_does() {
    let original = ".registers 3  const-string v0, \"\"  :a div-int/lit8 v0, p0, 3  :b
        if-eqz p0, :same  neg-int v0, v0  :same  const/4 v1, 0
        :loop add-int/2addr v1, v0  if-nez p0, :loop  return p0
        :caught const/4 v0, 7  return v0  .catchall {:a .. :b} :caught";
    let new = ".registers 1  :loop nop  if-nez p0, :loop  return p0";
    accepts("static f(I)I", original, new).but_not("if-nez p0, :loop", "");
}

#[test]
fn a_loop_that_does_nothing_matches_only_another() {
    let (spins, returns) = (
        ".registers 1  :loop goto/32 :loop",
        ".registers 1  return-void",
    );
    let counts = ".registers 1  :loop add-int/lit8 p0, p0, 1  goto :loop";
    accepts("static f(I)V", counts, spins).but_not(spins, returns);
    accepts("static f(I)V", spins, spins).but_not(spins, returns);
    accepts("static f(I)V", returns, returns)
        .but_not(returns, spins)
        .but_not(returns, counts);
}

#[test]
fn constants_fold_as_the_machine_computes() {
    for (operation, result) in [
        (
            "const v0, 0x80000000  const/4 v1, -1  div-int/2addr v0, v1",
            "0x80000000",
        ),
        ("const/4 v0, -7  rem-int/lit8 v0, v0, 2", "-1"),
        ("const/4 v0, -1  ushr-int/lit8 v0, v0, 60", "15"),
        ("const/4 v0, -8  shr-int/lit8 v0, v0, 33", "-4"),
        ("const/4 v0, 2  rsub-int v0, v0, 9", "7"),
        ("const/4 v0, -1  int-to-char v0, v0", "0xffff"),
        ("const/16 v0, 0x180  int-to-byte v0, v0", "-128"),
        (
            "const-wide/16 v0, -1  const/16 v2, 124  ushr-long/2addr v0, v2  long-to-int v0, v0",
            "15",
        ),
        (
            "const-wide v0, 0x100000000L  const-wide/16 v2, 1  cmp-long v0, v2, v0",
            "-1",
        ),
        ("const/4 v0, 5  not-int v0, v0  neg-int v0, v0", "6"),
    ] {
        let (original, new) = (
            format!(".registers 4 {operation} return v0"),
            format!(".registers 1 const v0, {result} return v0"),
        );
        accepts("static f()I", &original, &new).but_not(result, "3");
    }
    let original = ".registers 1  const v0, 16777217  int-to-float v0, v0  return v0";
    accepts(
        "static f()F",
        original,
        ".registers 1  const v0, 0x4b800000  return v0",
    )
    .but_not("0x4b800000", "0x4b800001");
}

#[test]
fn literal_forms_and_identities() {
    let original = ".registers 3  const/4 v0, 5  sub-int p0, p0, v0  sub-int p0, v0, p0  mul-int p0, p1, p0
        const/16 v0, 34  shl-int/2addr p0, v0  or-int/lit8 p0, p0, 0  div-int/lit8 p0, p0, 1  return p0";
    let new = ".registers 2  add-int/lit8 p0, p0, -5  rsub-int/lit8 p0, p0, 5  mul-int/2addr p0, p1
        shl-int/lit8 p0, p0, 2  return p0";
    accepts("static f(II)I", original, new)
        .but_not("-5", "5")
        .but_not("rsub", "add")
        .but_not("p0, 2", "p0, 3");
}

#[test]
fn float_operands_swap_only_beside_a_constant_that_is_a_number() {
    let original = ".registers 2  const v0, 0x40000000  mul-float v0, v0, p0  return v0";
    let new = ".registers 2  const v0, 0x40000000  mul-float/2addr p0, v0  return p0";
    accepts("static f(F)F", original, new)
        .unless("0x40000000", "0x7fc00001")
        .unless("const v0, 0x40000000", "neg-float v0, p0");
}

#[test]
fn conditions_are_inverted_and_mirrored() {
    let original = ".registers 3  const/4 v0, 1  if-lt p0, p1, :a  return p0  :a if-gt v0, p0, :b  return v0  :b return p1";
    let new =
        ".registers 3  if-le p1, p0, :a  if-gtz p0, :b  return p1  :b const/4 p0, 1  :a return p0";
    accepts("static f(II)I", original, new)
        .but_not("if-le", "if-lt")
        .but_not("if-gtz", "if-gez");
}

#[test]
fn a_repeated_operation_needs_its_first_on_every_path() {
    for operation in [
        "div-int v0, p1, p2",
        "array-length v0, p0",
        "instance-of v0, p0, LX;",
    ] {
        let original = format!(
            ".registers 4  const/4 v0, 0  {operation}  :b  invoke-static {{}}, LX;->g()V  {operation}  return v0"
        );
        let new = format!(
            ".registers 4  const/4 v0, 0  {operation}  :b  invoke-static {{}}, LX;->g()V  return v0"
        );
        accepts("static f([III)I", &original, &new)
            .unless("const/4 v0, 0", "const/4 v0, 0  if-eqz p1, :b");
    }
    let original = ".registers 2  new-array v0, p0, [I  array-length v0, v0  return v0";
    accepts(
        "static f(I)I",
        original,
        ".registers 2  new-array v0, p0, [I  return p0",
    );
}

#[test]
fn a_load_is_reused_until_something_may_change_it() {
    let original = ".registers 5  iget v0, p0, LA;->f:I  iput v0, p1, LA;->g:I  nop
        iget v0, p0, LA;->f:I  return v0";
    let new = ".registers 5  iget v0, p0, LA;->f:I  iput v0, p1, LA;->g:I  nop  return v0";
    let case = accepts("f(LB;I)I", original, new);
    for barrier in [
        "invoke-static {}, LX;->g()V",
        "iput p2, p1, LB;->f:I",
        "iget v1, p0, LA;->v:I",
        "iget v1, p0, LX;->unresolved:I",
        "sget v1, LD;->s:I",
        // `this` may have escaped from the initialiser of its own class.
        "sget v1, LA;->s:I",
        "new-instance v1, LD;",
        "monitor-enter p1  monitor-exit p1",
        "if-eqz p2, :skip  iput p2, p0, LA;->f:I  :skip",
    ] {
        case.unless("nop", barrier);
    }
}

#[test]
fn a_load_in_a_loop_or_handler_sees_later_stores() {
    let original =
        ".registers 3  iget v0, p0, LA;->f:I  :loop iget v0, p0, LA;->f:I  add-int/2addr p1, v0
        iput p1, p0, LA;->g:I  if-nez p1, :loop  return v0";
    let new = edited(original, ":loop iget v0, p0, LA;->f:I", ":loop");
    accepts("f(I)I", original, &new).unless("LA;->g", "LA;->f");

    let original =
        ".registers 3  iget v0, p0, LA;->f:I  :a invoke-static {}, LX;->g()V  :b return p1
        :caught iget v0, p0, LA;->f:I  return v0  .catchall {:a .. :b} :caught";
    accepts("f(I)I", original, original).but_not(":caught iget v0, p0, LA;->f:I", ":caught");
}

#[test]
fn stores_are_forwarded_unless_they_cut_the_value() {
    let original = ".registers 4  aput p1, p0, p2  nop  aget p1, p0, p2  return p1";
    let new = ".registers 4  aput p1, p0, p2  nop  return p1";
    accepts("static f([III[I)I", original, new).unless("nop", "aput p2, p3, p1");
    let original =
        ".registers 2  iput-byte p1, p0, LA;->b:B  iget-byte p1, p0, LA;->b:B  return p1";
    accepts("f(I)I", original, original).but_not("iget-byte p1, p0, LA;->b:B", "");
}

#[test]
fn a_cast_goes_only_if_the_class_is_proved() {
    let original = ".registers 4  move-object v0, p0  check-cast v0, LI;  return-object v0";
    let new = ".registers 4  move-object v0, p0  return-object v0";
    accepts("static f(LB;LA;LI;)LI;", original, new)
        .unless("v0, p0", "v0, p1")
        .unless("v0, p0", "v0, p2");

    let original = ".registers 2  nop  check-cast p0, LX;  :b check-cast p0, LX;  return-void";
    let new = edited(original, ":b check-cast p0, LX;", ":b");
    accepts("static f(LX;I)V", original, &new).unless("nop", "if-eqz p1, :b");
}

#[test]
fn append_returns_its_receiver() {
    let call =
        "invoke-virtual {p0, p1}, Ljava/lang/StringBuilder;->append(I)Ljava/lang/StringBuilder;";
    let original = format!(".registers 2  {call}  move-result-object p0  return-object p0");
    let new = format!(".registers 2  {call}  return-object p0");
    accepts(
        "static f(Ljava/lang/StringBuilder;I)Ljava/lang/Object;",
        &original,
        &new,
    )
    .unless("append", "other");
}

#[test]
fn jumps_are_threaded_through_decided_branches() {
    let original = ".registers 3  if-eqz p0, :a  const/4 v0, 1  goto :test  :a if-eqz p1, :b  const/4 v0, 2  goto :test
        :b const/4 v0, 0  :test if-eqz v0, :no  return p0  :no if-nez p0, :never  return p1  :never return v0";
    let new = ".registers 2  if-nez p0, :yes  if-eqz p1, :no  :yes return p0  :no return p1";
    accepts("static f(II)I", original, new)
        .but_not("if-nez p0, :yes", "if-nez p0, :no")
        .but_not("if-eqz p1", "if-nez p1");
}

#[test]
fn a_loop_is_entered_past_its_first_test() {
    let original = ".registers 2  const/4 v0, 0  const/4 v1, 5
        :test if-ge v0, v1, :done  :body invoke-static {v0}, LX;->g(I)V  add-int/lit8 v0, v0, 1  goto :test  :done return v0";
    let new = edited(original, ":test if", "goto :body  :test if");
    accepts("static f()I", original, &new).unless("v1, 5", "v1, 0");
}

#[test]
fn a_switch_takes_any_form() {
    let arms = ":other return p0  :one const/4 v0, -1  return v0  :two const/4 v0, -2  return v0";
    let original = format!(
        ".registers 2  sparse-switch p0, :cases  {arms}
        :cases .sparse-switch 3 -> :one  4 -> :one  6 -> :two  9 -> :other .end sparse-switch"
    );
    let packed = format!(
        ".registers 2  packed-switch p0, :cases  {arms}  :cases .packed-switch 3 :one :one :other :two .end packed-switch"
    );
    accepts("static f(I)I", &original, &packed)
        .but_not(":other :two", ":two :two")
        .but_not("switch 3", "switch 2");
    let chain = format!(
        ".registers 2  add-int/lit8 v0, p0, -6  if-eqz v0, :two  const/4 v0, 3  if-lt p0, v0, :other
        const/4 v0, 4  if-le p0, v0, :one  {arms}"
    );
    accepts("static f(I)I", &original, &chain)
        .but_not("-6", "-5")
        .but_not("if-lt", "if-le")
        .but_not("v0, 4", "v0, 5");
}

#[test]
fn a_range_test_on_a_shifted_key_must_not_wrap() {
    let original =
        ".registers 2  const/4 v0, 5  if-lt p0, v0, :low  return p0  :low const/4 v0, 0  return v0";
    accepts("static f(I)I", original, original).but_not(
        "const/4 v0, 5  if-lt p0, v0,",
        "add-int/lit8 v0, p0, -5  if-ltz v0,",
    );
}

#[test]
fn equal_tails_merge_if_their_lines_agree() {
    let original =
        ".registers 2  .line 3  if-eqz p0, :b  invoke-static {p0}, LX;->g(I)V  return-void
        :b nop  invoke-static {p1}, LX;->g(I)V  return-void";
    let new = ".registers 2  .line 3  if-nez p0, :b  nop  move p0, p1  :b invoke-static {p0}, LX;->g(I)V  return-void";
    accepts("static f(II)V", original, new)
        .unless("nop", ".line 4")
        .but_not("move p0, p1", "");
}

#[test]
fn a_loop_late_in_a_method_with_many_registers_and_blocks_is_still_checked() {
    let blocks: String = (0..200)
        .map(|n| format!("if-eqz v1, :skip{n}  sput v0, LA;->s:I  :skip{n} "))
        .collect();
    let body = format!(
        ".registers 5000  move/from16 v1, p0  const/4 v0, 0  {blocks}
        :loop add-int/lit8 v0, v0, 1  if-ne v0, v1, :loop  return v0"
    );
    accepts("static f(I)I", &body, &body).but_not("return v0", "const/4 v0, 1  return v0");
}

#[test]
fn art_reports_the_first_of_two_lines_at_one_address() {
    let body = ".registers 1  .line 3  nop  .line 10  .line 20  throw p0";
    accepts("static f(Ljava/lang/Throwable;)V", body, body)
        .but_not(".line 10", "")
        .but_not(".line 20", "")
        .but_not("throw", "nop  throw");
}

#[test]
fn a_cast_to_an_interface_goes_twice_after_paths_meet() {
    let original = ".registers 3  if-eqz p0, :b  move-object p1, p2  :b check-cast p1, LI;  check-cast p1, LI;  return-object p1";
    let new = ".registers 3  if-eqz p0, :b  move-object p1, p2  :b return-object p1";
    accepts("static f(ILB;LC;)LI;", original, new);
}

#[test]
fn a_cast_to_an_array_of_a_missing_class_throws_even_for_null() {
    let original = ".registers 2  check-cast p0, [LB;  check-cast p1, [LX;  return-void";
    accepts(
        "static f([LB;[LX;)V",
        original,
        &edited(original, "check-cast p0, [LB;", ""),
    )
    .but_not("check-cast p1, [LX;", "");
}

#[test]
fn types_prove_no_cast_behind_an_unbalanced_monitor_exit() {
    let original = ".registers 4  move-object v0, p1  :a invoke-static {}, LX;->g()V  move-object v0, p2
        monitor-exit p0  :b return-void  :caught check-cast v0, LB;  return-void  .catchall {:a .. :b} :caught";
    accepts("f(LB;LD;)V", original, original).but_not("check-cast v0, LB;", "");
}

#[test]
fn a_range_that_holds_on_each_path_outlasts_their_meeting() {
    for (test, values) in [("if-gez", ["0", "7"]), ("if-nez", ["-1", "7"])] {
        let start = format!(
            ".registers 2  const/4 v0, {}  if-eqz p0, :b  const/4 v0, {}  :b sput v0, LA;->s:I",
            values[0], values[1]
        );
        let original = format!("{start}  {test} v0, :end  sput p0, LD;->s:I  :end return-void");
        let wrong = if test == "if-gez" { "v0, -7" } else { "v0, 0" };
        accepts("static f(I)V", &original, &format!("{start}  return-void")).unless("v0, 7", wrong);
    }
}
