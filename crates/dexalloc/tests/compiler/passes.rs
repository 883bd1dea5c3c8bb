//! What each pass does, that it can be turned off, and what it must leave alone.

use crate::{Method, method};
use dexalloc::Pass;

/// `pass` takes the lines that begin with `start` from `before` to `after`.
#[track_caller]
fn changes(method: &Method, pass: Pass, start: &str, before: usize, after: usize) {
    method.has(after, start).without(pass).has(before, start);
}

#[test]
fn copies_vanish_unless_both_values_are_needed() {
    method(
        "static m(I)I",
        ".locals 2 | move v0, p0 | move v1, v0 | add-int v1, v1, p0 | return v1",
    )
    .has(0, "move");
    let swap = ".locals 1 | :again | move v0, p0 | move p0, p1 | move p1, v0 | invoke-static {p0, p1}, LA;->more(II)Z
         move-result v0 | if-nez v0, :again | return p0";
    method("static m(II)I", swap).has(3, "move ");
}

#[test]
fn folding_spares_division_by_zero_and_floats() {
    let quotient = method(
        "static m()I",
        ".locals 2 | const/4 v0, 6 | const/4 v1, 2 | div-int/2addr v0, v1 | return v0",
    );
    changes(&quotient, Pass::Fold, "div-int", 1, 0);
    quotient
        .has(1, "const/4 v0, 0x3")
        .edited("v1, 2", "v1, 0")
        .has(1, "div-int");
    // -0.0 + 0.0 is not -0.0.
    method(
        "static m(F)F",
        ".locals 1 | const/4 v0, 0 | add-float/2addr p0, v0 | return p0",
    )
    .has(1, "add-float");
}

#[test]
fn a_value_is_computed_once_only_where_the_first_always_runs() {
    let twice = method(
        "static m(II)V",
        ".locals 2 | sub-int v0, p0, p1 | invoke-static {v0}, LA;->take(I)V
         :second | sub-int v1, p0, p1 | invoke-static {v1}, LA;->take(I)V | return-void",
    );
    changes(&twice, Pass::Values, "sub-int", 2, 1);
    twice.edited("v1, p0, p1", "v1, p1, p0").has(2, "sub-int");
    twice
        .edited(".locals 2", ".locals 2 | if-eqz p0, :second")
        .has(2, "sub-int");
    // Which of two NaNs comes out depends on the order.
    let sums = ".locals 2 | add-float v0, p0, p1 | add-float v1, p1, p0 | invoke-static {v0, v1}, LA;->take(FF)V | return-void";
    method("static m(FF)V", sums).has(2, "add-float");
}

#[test]
fn a_literal_goes_into_an_int_instruction_if_it_fits() {
    let sum = method(
        "static m(I)I",
        ".locals 1 | const/16 v0, 1000 | add-int p0, v0, p0 | return p0",
    );
    changes(&sum, Pass::Literals, "add-int/lit16", 0, 1);
    sum.edited("add-int", "sub-int").has(1, "rsub-int");
    sum.edited("add-int", "div-int").has(0, "div-int/lit");
    sum.edited("const/16 v0, 1000", "const v0, 0x8000")
        .has(0, "add-int/lit");
    sum.edited("const/16 v0, 1000", "const/16 v0, -0x8000")
        .edited("add-int p0, v0, p0", "sub-int p0, p0, v0")
        .has(1, "const");
}

#[test]
fn a_constant_is_shared_unless_dalvik_would_see_two_types() {
    let twice = method(
        "static m()V",
        ".locals 1 | const v0, 0x3f800001 | invoke-static {v0}, LA;->take(I)V
         const v0, 0x3f800001 | invoke-static {v0}, LA;->take(F)V | return-void",
    );
    changes(&twice, Pass::Constants, "const", 2, 1);
    twice
        .at(20)
        .has(2, "const")
        .edited("(F)V", "(I)V")
        .has(1, "const");
}

#[test]
fn a_field_is_loaded_again_if_anything_could_change_it() {
    let twice = method(
        "m(LA;I)I",
        ".locals 2 | iget v0, p0, LA;->f:I | nop | iget v1, p0, LA;->f:I | add-int/2addr v0, v1 | return v0",
    );
    changes(&twice, Pass::Loads, "iget", 2, 1);
    twice.edited("nop", "iput p2, p1, LA;->g:I").has(1, "iget");
    for barrier in [
        "invoke-static {}, LA;->run()V",
        "iput p2, p1, LA;->f:I",
        "iput p2, p1, LA;->v:I",
        "iput p2, p1, LA;->missing:I",
        "monitor-enter p1 | monitor-exit p1",
        "sput p2, LD;->s:I",
        "new-instance v1, LD;",
    ] {
        twice.edited("nop", barrier).has(2, "iget");
    }
    method("m()I", ".locals 2 | iget v0, p0, LA;->v:I | iget v1, p0, LA;->v:I | add-int/2addr v0, v1 | return v0")
        .has(2, "iget");
}

#[test]
fn an_element_is_loaded_again_after_a_store_that_may_alias() {
    let twice = method(
        "static m([I[II)I",
        ".locals 2 | aget v0, p0, p2 | nop | aget v1, p0, p2 | add-int/2addr v0, v1 | return v0",
    );
    changes(&twice, Pass::Loads, "aget", 2, 1);
    twice.edited("nop", "aput p2, p1, v0").has(2, "aget");
    // The store cuts the value to eight bits.
    method(
        "static m([BI)I",
        ".locals 0 | aput-byte p1, p0, p1 | aget-byte p1, p0, p1 | return p1",
    )
    .has(1, "aget");
}

#[test]
fn a_cast_goes_only_if_it_cannot_throw() {
    let upward = method(
        "static m(LB;)LA;",
        ".locals 0 | check-cast p0, LA; | return-object p0",
    );
    changes(&upward, Pass::Casts, "check-cast", 1, 0);
    upward
        .edited("m(LB;)", "m(Ljava/lang/Object;)")
        .has(1, "check-cast");
    upward.edited("m(LB;)", "m(LUnknown;)").has(1, "check-cast");
    // The verifier lets any object pass as an interface.
    method(
        "static m(LI;)LI;",
        ".locals 0 | check-cast p0, LI; | return-object p0",
    )
    .has(1, "check-cast");
}

#[test]
fn a_cast_does_not_replace_the_class_that_a_type_test_has_shown() {
    let tested = method(
        "static m(Ljava/lang/Object;)V",
        ".locals 1 | instance-of v0, p0, LB; | if-eqz v0, :no | move-object v0, p0 | check-cast v0, LI;
         invoke-static {v0, p0}, LA;->take(LI;LB;)V | :no | return-void",
    );
    tested
        .has(1, "move-object")
        .edited("v0, LI;", "v0, LB;")
        .has(0, "move-object");
}

#[test]
fn only_the_platforms_builders_are_known_to_return_their_receiver() {
    let append = method(
        "static m(Ljava/lang/StringBuilder;I)Ljava/lang/Object;",
        ".locals 0 | invoke-virtual {p0, p1}, Ljava/lang/StringBuilder;->append(I)Ljava/lang/StringBuilder;
         move-result-object p0 | return-object p0",
    );
    changes(&append, Pass::Builders, "move-result", 1, 0);
    append.edited("->append", "->other").has(1, "move-result");
    append
        .edited("m(Ljava/lang/StringBuilder;", "m(LUnknown;")
        .has(1, "move-result");
    let either = append.edited(
        ".locals 0",
        ".locals 0 | if-eqz p1, :call | sget-object p0, LA;->o:LUnknown; | :call",
    );
    either
        .has(1, "move-result")
        .edited("LUnknown;", "Ljava/lang/StringBuilder;")
        .has(0, "move-result");
    let own = ".locals 0 | invoke-virtual {p0, p1}, LA;->append(I)LA; | move-result-object p0 | return-object p0";
    method("m(I)LA;", own).has(1, "move-result");
}

#[test]
fn a_branch_is_decided_only_by_the_same_test() {
    let again = method(
        "static m(II)V",
        ".locals 0 | if-ltz p0, :end | invoke-static {}, LA;->one()V
         if-gez p0, :end | invoke-static {}, LA;->two()V | :end | return-void",
    );
    changes(&again, Pass::Branches, "if-", 2, 1);
    again.edited("if-gez p0", "if-gez p1").has(2, "if-");
    again.edited("if-gez p0", "if-gtz p0").has(2, "if-");
}

#[test]
fn a_constant_jumps_past_the_branch_that_tests_it() {
    let flag = method(
        "static m(II)V",
        ".locals 1 | const/4 v0, 1 | if-lt p0, p1, :test | const/4 v0, 0
         :test | if-eqz v0, :end | invoke-static {}, LA;->run()V | :end | return-void",
    );
    changes(&flag, Pass::Branches, "const", 2, 0);
    flag.edited(
        "invoke-static {}, LA;->run()V",
        "invoke-static {v0}, LA;->take(I)V",
    )
    .has(2, "if-");
}

#[test]
fn only_a_small_switch_becomes_branches() {
    let switch = |cases: u32| {
        let each = |line: &dyn Fn(u32) -> String| (0..cases).map(line).collect::<String>();
        let targets = each(&|case| {
            format!(":case{case} | invoke-static {{}}, LA;->run{case}()V | return-void |")
        });
        let table = each(&|case| format!("{case} -> :case{case} |"));
        let body = format!(
            ".locals 0 | sparse-switch p0, :table | return-void | {targets} :table | .sparse-switch | {table} .end sparse-switch"
        );
        method("static m(I)V", &body)
    };
    changes(&switch(2), Pass::Switches, "if-", 0, 2);
    switch(12).has(0, "if-").has(1, "packed-switch");
}

#[test]
fn dead_code_goes_but_whatever_may_throw_stays() {
    let unused = method(
        "static m([ILA;I)V",
        ".locals 2 | add-int v0, p2, p2 | return-void",
    );
    changes(&unused, Pass::DeadCode, "add-int", 1, 0);
    unused
        .edited("add-int v0, p2, p2", "div-int/lit8 v0, p2, 3")
        .has(0, "div-int");
    for effect in [
        "div-int v0, p2, p2",
        "rem-int/lit8 v0, p2, 0",
        "aget v0, p0, p2",
        "array-length v0, p0",
        "iget v0, p1, LA;->f:I",
        "sget v0, LD;->s:I",
        "new-array v0, p2, [I",
        "new-instance v0, LD;",
        "const-class v0, LMissing;",
        "instance-of v0, p1, LMissing;",
        "check-cast p1, LB;",
    ] {
        unused
            .edited("add-int v0, p2, p2", effect)
            .has(1, effect.split([' ', '/']).next().unwrap());
    }
}

#[test]
fn a_dead_cycle_goes_but_its_loop_stays() {
    method(
        "static m(I)V",
        ".locals 1 | const/4 v0, 0 | :again | mul-int/2addr v0, p0 | add-int/lit8 p0, p0, 2 | if-nez p0, :again | return-void",
    )
    .has(0, "mul-int")
    .has(1, "if-nez");
    method(
        "static m(I)V",
        ".locals 0 | if-eqz p0, :end | nop | :end | return-void",
    )
    .has(0, "if-");
}

#[test]
fn tails_are_shared_unless_their_types_or_handlers_differ() {
    let both = method(
        "static m(ZLB;LC;)V",
        ".locals 1 | if-eqz p0, :other
         invoke-static {}, LA;->one()LB; | move-result-object v0
         :start | invoke-static {v0}, LA;->take(LI;)V | :end | invoke-static {}, LA;->run()V | return-void
         :other | invoke-static {}, LA;->two()LB; | move-result-object v0
         invoke-static {v0}, LA;->take(LI;)V | invoke-static {}, LA;->run()V | :exit | return-void",
    );
    changes(&both, Pass::Tails, "invoke-static {v", 2, 1);
    both.edited("two()LB;", "two()LC;")
        .has(2, "invoke-static {v");
    both.edited(":exit", ".catchall {:start .. :end} :exit | :exit")
        .has(2, "invoke-static {v");
}

/// Only the way on which the second `const-string` throws brings a plain object to the cast, and the passes remove it.
#[test]
fn a_cast_of_a_merge_that_has_lost_a_way_stays() {
    let code = method(
        "static m()V",
        r#".locals 2 | const/4 v0, 0 | :a | const-string v1, "x" | sget-object v0, LA;->any:Ljava/lang/Object;
           const-string v0, "x" | invoke-static {v1}, LA;->use(Ljava/lang/Object;)V
           :b | check-cast v0, Ljava/lang/String; | return-void | .catchall {:a .. :b} :b"#,
    );
    code.has(1, "const-string").has(1, "check-cast");
}

#[test]
fn a_zero_that_is_tested_for_a_class_still_merges_with_ints() {
    let code = method(
        "static m()V",
        ".locals 1 | :again | const/4 v0, 0 | :a | instance-of v0, v0, LA; | if-eqz v0, :zero | invoke-static {}, LA;->run()V
         :zero | const/4 v0, 0 | :caught | if-eqz v0, :again | invoke-static {}, LA;->more()V | :b | return-void
         .catchall {:a .. :b} :caught",
    );
    code.at(15).has(0, "move-object");
}
