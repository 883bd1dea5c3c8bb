//! The workarounds for bugs in old devices. Where it can, a test shows too that a newer device gets the shorter code.

use crate::{MODERN, Method, method, pressure, registers_of};

#[track_caller]
fn result_overlaps_source(method: &Method, op: &str, source_width: u32) -> bool {
    let registers = method.compile().registers(op);
    registers[1..]
        .iter()
        .any(|&source| (source..source + source_width).contains(&registers[0]))
}

#[test]
fn a_type_test_does_not_overwrite_the_source_of_the_move_before_it() {
    let walk = method(
        "static m()LA;",
        ".locals 3 | sget-object v0, LA;->first:LA;
         :again | move-object v1, v0 | instance-of v2, v1, LB; | if-eqz v2, :next | invoke-static {}, LA;->run()V
         :next | iget-object v0, v1, LA;->next:LA; | if-nez v0, :again | return-object v1",
    );
    let code = walk.at(29).compile();
    assert_eq!(
        code.opcodes()[1..4],
        ["move-object", "instance-of", "if-eqz"]
    );
    assert_eq!(
        code.registers("move-object")[1],
        code.registers("instance-of")[0]
    );
    assert_eq!(
        walk.at(28).compile().opcodes()[1..4],
        ["move-object", "nop", "instance-of"]
    );
}

#[test]
fn a_tested_null_does_not_share_its_register_with_a_null_of_another_type() {
    let code = method(
        "static m()V",
        ".locals 3 | const/4 v0, 0 | const/4 v1, 0 | instance-of v2, v0, LB; | if-eqz v2, :no
         invoke-static {v1}, LA;->take(LD;)V | :no | return-void",
    )
    .at(21)
    .compile();
    let tested = code.registers("instance-of")[1];
    let is_loaded_again = code
        .0
        .iter()
        .skip_while(|line| !line.starts_with("if-"))
        .any(|line| line.starts_with("const"));
    assert!(
        code.registers("invoke-static") != [tested] || is_loaded_again,
        "{code:#?}"
    );
}

#[test]
fn this_keeps_its_register() {
    let walk = method(
        "m()V",
        ".locals 0 | :next | iget-object p0, p0, LA;->next:LA; | if-nez p0, :next | return-void",
    );
    assert_eq!(walk.at(22).compile().registers("move-object"), [0, 1]);
    assert_eq!(walk.at(23).compile().registers("iget-object"), [0, 0]);
}

#[test]
fn a_wide_result_never_half_overlaps_an_operand() {
    let code = method(
        "static m(IJ)J",
        ".locals 0 | add-long p0, p1, p1 | invoke-static {p0, p1}, LA;->take(J)V | return-wide p0",
    )
    .at(23)
    .compile();
    let registers = code.registers("add-long");
    assert_ne!(registers[0].abs_diff(registers[1]), 1, "{code:#?}");
}

#[test]
fn a_wide_compare_does_not_write_over_its_operands() {
    for (ty, name, op) in [("J", "long", "cmp-long"), ("D", "double", "cmpg-double")] {
        let body = format!(".locals 2 | neg-{name} v0, p0 | {op} v0, v0, p0 | return v0");
        let compare = method(&format!("static m({ty})I"), &body);
        assert_eq!(
            [22, 23].map(|level| result_overlaps_source(&compare.at(level), op, 2)),
            [false, true]
        );
    }
}

#[test]
fn one_long_compare_does_not_feed_two_branches() {
    let twice = method(
        "static m(JJ)V",
        ".locals 1 | cmp-long v0, p0, p2 | if-ltz v0, :end | cmp-long v0, p0, p2 | if-gtz v0, :end
         invoke-static {}, LA;->equal()V | :end | return-void",
    );
    twice.at(20).has(2, "cmp-long");
    twice.at(21).has(1, "cmp-long");
}

#[test]
fn long_to_int_does_not_write_over_its_source() {
    let narrow = method(
        "static m(J)I",
        ".locals 0 | neg-long p0, p0 | long-to-int p0, p0 | return p0",
    );
    assert_eq!(
        [22, 23].map(|level| result_overlaps_source(&narrow.at(level), "long-to-int", 1)),
        [false, true]
    );
}

#[test]
fn a_wide_element_does_not_replace_its_array() {
    let load = method(
        "static m(I)J",
        ".locals 2 | sget-object v0, LA;->all:[J | aget-wide v0, v0, p0 | return-wide v0",
    );
    assert_eq!(
        [27, 28].map(|level| result_overlaps_source(&load.at(level), "aget-wide", 1)),
        [false, true]
    );
}

#[test]
fn no_multiplication_has_two_addresses() {
    for (ty, name, second, exit) in [
        ("I", "int", 1, "return"),
        ("F", "float", 1, "return"),
        ("J", "long", 2, "return-wide"),
    ] {
        let body = format!(".locals 0 | mul-{name}/2addr p0, p{second} | {exit} p0");
        let product = method(&format!("static m({ty}{ty}){ty}"), &body);
        product.at(22).has(1, &format!("mul-{name} "));
        product.at(23).has(1, &format!("mul-{name}/2addr "));
    }
}

#[test]
fn no_constant_comes_between_a_float_compare_and_its_branch() {
    let less = method(
        "static m(FF)V",
        ".locals 1 | cmpl-float v0, p0, p1 | if-gez v0, :other | const/16 v0, 100
         invoke-static {v0}, LA;->one(I)V | return-void
         :other | const/16 v0, 100 | invoke-static {v0}, LA;->two(I)V | return-void",
    );
    assert_eq!(
        less.at(22).compile().opcodes()[..3],
        ["const/16", "cmpl-float", "if-gez"]
    );
    assert_eq!(
        less.at(23).compile().opcodes()[..3],
        ["cmpl-float", "const/16", "if-gez"]
    );
}

#[test]
fn a_narrow_constant_is_loaded_and_not_moved() {
    let twice = method(
        "static m()V",
        ".locals 6 | const v0, 0x12345 | move v1, v0 | move v2, v0 | move v3, v0 | move v4, v0 | move v5, v0
         invoke-static/range {v0 .. v5}, LA;->take(IIIIII)V | return-void",
    );
    twice.at(22).has(6, "const").has(0, "move");
    twice.at(23).has(1, "const").has(5, "move");
}

#[test]
fn a_new_string_reaches_its_constructor_in_one_register() {
    let (before, after) = pressure(20);
    let body = format!(
        ".locals 200 | new-instance v0, Ljava/lang/String; | {before} | {after}
         invoke-direct {{v0, p0}}, Ljava/lang/String;-><init>([C)V | return-object v0"
    );
    let crowded = method("static m([C)Ljava/lang/String;", &body);
    let copies = |min_sdk| {
        let code = crowded.at(min_sdk).compile();
        let string = code.registers("new-instance")[0];
        code.all("move-object")
            .iter()
            .filter(|line| registers_of(line)[1] == string)
            .count()
    };
    assert_eq!([copies(28), copies(MODERN)], [0, 1]);
}

#[test]
fn each_caught_type_keeps_its_own_handler() {
    method(
        "static m()Ljava/lang/Object;",
        ".locals 1 | :start | invoke-static {}, LA;->run()V | :end | const/4 v0, 0 | return-object v0
         .catch Ljava/lang/Error; {:start .. :end} :one | .catch Ljava/lang/Exception; {:start .. :end} :two
         :one | move-exception v0 | return-object v0 | :two | move-exception v0 | return-object v0",
    )
    .at(24)
    .has(2, "move-exception");
}

#[test]
fn a_handler_is_not_the_test_of_a_loop() {
    let retry = method(
        "static m(I)V",
        ".locals 1 | :test | if-eqz p0, :done | :start | invoke-static {}, LA;->run()V | :end | :done | return-void
         .catchall {:start .. :end} :handler | :handler | move-exception v0 | goto :test",
    );
    let handler_is_the_test = |min_sdk| {
        let code = retry.at(min_sdk).compile();
        let label = code.all(".catchall")[0]
            .rsplit(' ')
            .next()
            .unwrap()
            .to_owned();
        let mut from_label = code
            .0
            .iter()
            .skip_while(|line| **line != label)
            .filter(|line| !line.starts_with(':'));
        from_label.next().unwrap().starts_with("if-")
    };
    assert!(!handler_is_the_test(22) && handler_is_the_test(23));
}

#[test]
fn a_forwarding_constructor_keeps_a_local() {
    let forwards = method(
        "constructor <init>(DDLA;)V",
        ".locals 1 | const/4 v0, 0 | invoke-direct/range {p0 .. p5}, Ljava/lang/Object;-><init>(DDLA;)V | return-void",
    );
    assert_eq!(
        (
            forwards.at(22).compile().frame_size(),
            forwards.at(23).compile().frame_size()
        ),
        (7, 6)
    );
}

#[test]
fn a_method_with_a_loop_does_not_end_in_a_throw() {
    let looping = method(
        "static m(ILjava/lang/Error;)V",
        ".locals 0 | :again | add-int/lit8 p0, p0, -1 | if-nez p0, :again | throw p1",
    );
    assert_eq!(
        looping.at(20).compile().opcodes()[2..],
        ["goto", "throw", "goto"]
    );
    assert_eq!(looping.at(21).compile().opcodes()[2..], ["throw"]);
}

#[test]
fn no_jump_leads_to_the_next_instruction_or_to_a_jump() {
    let hops = method(
        "static m()V",
        ".locals 0 | goto :one | :one | goto :two | :two | return-void",
    );
    assert_eq!(
        hops.at(16)
            .without(dexalloc::Pass::Branches)
            .compile()
            .opcodes(),
        ["return-void"]
    );
}

#[test]
fn calls_and_handlers_that_look_useless_stay() {
    method(
        "static m(JD)V",
        ".locals 1 | invoke-static {p0, p1}, Ljava/lang/Long;->signum(J)I
         invoke-static {p2, p3}, Ljava/lang/Double;->isNaN(D)Z
         :start | invoke-static {p0, p1, p2, p3}, LA;->m(JD)V | :end | return-void
         .catchall {:start .. :end} :again | :again | move-exception v0 | throw v0",
    )
    .at(19)
    .has(3, "invoke-static")
    .has(1, ".catchall")
    .has(1, "throw");
}

#[test]
fn casts_that_old_verifiers_need_stay() {
    method(
        "static m(I)I",
        ".locals 1 | const/4 v0, 0 | check-cast v0, [I | aget p0, v0, p0 | return p0",
    )
    .at(15)
    .has(1, "check-cast");
    method(
        "static m(Z[LB;[LC;)V",
        ".locals 0 | if-eqz p0, :join | move-object p1, p2 | :join | check-cast p1, [LI;
         invoke-static {p1}, LA;->take([LI;)V | return-void",
    )
    .has(1, "check-cast");
    method(
        "static m()Landroid/view/View;",
        ".locals 1 | invoke-static {}, LA;->make()Landroid/widget/Toolbar; | move-result-object v0
         check-cast v0, Landroid/view/View; | return-object v0",
    )
    .has(1, "check-cast");
}

#[test]
fn a_xor_does_not_become_a_not() {
    let code = method(
        "static m(I)I",
        ".locals 1 | const/4 v0, -1 | xor-int/2addr p0, v0 | return p0",
    )
    .at(20)
    .compile();
    assert!(
        code.all("not-").is_empty() && registers_of(code.all("xor-int")[0]).contains(&0),
        "{code:#?}"
    );
}

#[test]
fn an_object_tested_for_an_unrelated_class_keeps_a_copy_with_its_own() {
    let test = method(
        "static m(LA;)I",
        ".locals 2 | move-object v1, p0 | nop | instance-of v0, v1, Ljava/lang/String; | if-eqz v0, :no
         iget v0, p0, LA;->f:I | :no | return v0",
    );
    test.has(1, "move-object");
    test.edited("nop", "check-cast v1, Ljava/lang/Object;")
        .has(1, "move-object")
        .has(0, "check-cast");
    test.edited("Ljava/lang/String;", "LB;")
        .has(0, "move-object");
}

#[test]
fn blocks_keep_their_order_even_where_another_would_save_jumps() {
    let code = method(
        "static m()V",
        ".locals 0 | goto :second | :first | invoke-static {}, LA;->first()V | goto :third
         :second | invoke-static {}, LA;->second()V | goto :first
         :third | invoke-static {}, LA;->third()V | return-void",
    )
    .at(21)
    .compile();
    let callees: Vec<_> = code
        .all("invoke")
        .iter()
        .filter_map(|call| call.split("->").nth(1))
        .collect();
    assert_eq!(callees, ["first()V", "second()V", "third()V"]);
}

#[test]
fn a_return_that_is_copied_leaves_nothing_unreachable_behind() {
    let code = method(
        "static m(I)I",
        ".locals 2 | :a | const/4 v1, 1 | invoke-static {}, LA;->run()V | move v1, p0 | invoke-static {}, LA;->run()V
         add-int/lit8 v1, p0, 3 | invoke-static {}, LA;->run()V | :b | return p0
         :caught | invoke-static {}, LA;->run()V | return v1 | .catchall {:a .. :b} :caught",
    );
    code.has(2, "return");
}

#[test]
fn a_handler_of_a_missing_class_keeps_the_class_that_dalvik_can_load() {
    let code = method(
        "static m()V",
        r#".locals 1 | :a | invoke-static {}, LA;->run()V | :b | const-string v0, "unused" | :c | return-void
           :caught | move-exception v0 | return-void
           .catch LMissing; {:a .. :b} :caught | .catch Ljava/lang/Error; {:b .. :c} :caught"#,
    );
    code.at(20).has(1, "const-string");
    code.at(21).has(0, "const-string");
}

#[test]
fn two_branches_on_one_compare_are_not_brought_together() {
    let dead_code = "add-int v1, v1, v1 | ".repeat(40);
    let body = format!(
        ".locals 2 | long-to-int v1, p0 | cmp-long v0, p0, p2 | if-ltz v0, :end | {dead_code} if-gtz v0, :end
         invoke-static {{}}, LA;->equal()V | :end | return-void"
    );
    let apart = method("static m(JJ)V", &body);
    apart.at(20).has(40, "add-int/2addr");
    apart.at(21).has(0, "add-int/2addr");
}

/// The copy is no instruction of the emitter's, but a step of the register that keeps the object from its finaliser.
#[test]
fn a_handler_that_comes_to_start_with_a_copy_is_padded() {
    let code = method(
        "static m()V",
        r#".locals 5 | const/4 v1, 0 | :a | sget-object v1, LD;->any:Ljava/lang/Object;
           :caught | const/4 v0, 0 | move-object v0, v1 | const-string v1, "x" | invoke-static {}, LA;->run()V
           :b | return-void | .catchall {:a .. :b} :caught"#,
    )
    .with_finaliser();
    code.at(21).has(1, "nop");
    code.at(23).has(0, "nop");
}
