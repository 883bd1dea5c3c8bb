//! Registers and encodings at their limits.

use crate::{method, pressure, registers_of};
use dexalloc::{Effort, Pass};

#[test]
fn parameters_that_already_form_a_range_are_not_copied() {
    let copies: String = (0..6)
        .map(|number| format!("move v{number}, p{number} |"))
        .collect();
    let body = format!(
        ".locals 6 | {copies} invoke-static/range {{v0 .. v5}}, LA;->take(IIIIII)V | return-void"
    );
    assert_eq!(
        method("static m(IIIIII)V", &body).compile().opcodes(),
        ["invoke-static/range", "return-void"]
    );
}

#[test]
fn a_cast_does_not_overwrite_what_its_handler_reads() {
    let code = method(
        "static m(LA;LA;)LA;",
        ".locals 1 | move-object v0, p0 | :start | check-cast v0, LB; | :end
         invoke-static {v0, p0}, LA;->take(LB;LA;)V | return-object p0
         .catchall {:start .. :end} :failed | :failed | return-object p1",
    )
    .compile();
    assert_ne!(
        code.registers("check-cast"),
        [code.frame_size() - 1],
        "{code:#?}"
    );
}

#[test]
fn an_idle_value_is_split_around_a_busy_region() {
    let (before, after) = pressure(16);
    let uses = "invoke-static {v0, v0}, LA;->take(II)V |".repeat(6);
    let body = format!(
        ".locals 200 | invoke-static {{}}, LA;->make()I | move-result v0 | {uses} {before} | {after} | {uses} return-void"
    );
    // One move out of the way, and one back.
    method("static m()V", &body).has(2, "move/");
}

#[test]
fn a_spilled_value_is_still_narrowed_by_its_type_test() {
    let (before, after) = pressure(18);
    for early_use in ["nop", "invoke-static {p0, p0}, LA;->take(LA;LA;)V"] {
        let body = format!(
            ".locals 200 | {before} | {early_use} | instance-of v0, p0, LB; | if-eqz v0, :no
             invoke-static {{p0, p0}}, LA;->take(LB;LB;)V | {after} | invoke-static {{p0, p0}}, LA;->take(LB;LB;)V
             :no | {after} | return-void"
        );
        let code = method("static m(LA;)V", &body).compile();
        let registers = code.registers("instance-of");
        assert_ne!(registers[0], registers[1], "{code:#?}");
    }
}

#[test]
fn any_number_of_live_values_is_allocated_around_any_reserve() {
    for count in [15, 17, 250, 400] {
        let (before, after) = pressure(count);
        let crowded = method(
            "static m(J)J",
            &format!(".locals 600 | {before} | neg-long p0, p0 | {after} | return-wide p0"),
        );
        for reserved in [0, 12] {
            let code = crowded
                .with(|options| options.reserved_registers = reserved)
                .compile();
            let lowest = code.0.iter().flat_map(|line| registers_of(line)).min();
            assert_eq!(lowest, Some(reserved), "{count} values");
        }
    }
}

#[test]
fn nothing_but_a_long_goto_branches_to_itself() {
    let spin = method(
        "static m(I)V",
        ".locals 0 | :again | nop | if-eqz p0, :again | return-void",
    );
    assert_eq!(spin.compile().opcodes(), ["nop", "if-eqz", "return-void"]);
    let inverted = spin.edited("if-eqz p0, :again", "if-eqz p0, :end | goto :again | :end");
    assert_eq!(
        inverted.compile().opcodes(),
        ["nop", "if-nez", "return-void"]
    );
    assert_eq!(
        spin.edited("if-eqz p0,", "goto").compile().opcodes(),
        ["nop", "goto"]
    );
}

#[test]
fn a_far_branch_hops_through_a_long_goto() {
    let calls = "invoke-static {}, LA;->run()V |".repeat(11_000);
    let body = format!(
        ".locals 0 | if-nez p0, :near | goto/32 :far | :near | {calls} :far | sput p0, LA;->s:I | return-void"
    );
    method("static m(I)V", &body)
        .has(1, "if-nez")
        .has(1, "goto/32");
}

#[test]
fn more_effort_never_gives_longer_code() {
    let (before, after) = pressure(19);
    let crowded = method(
        "static m(IIII)I",
        &format!(".locals 200 | {before} | sub-int p0, p1, p3 | {after} | return p0"),
    );
    let units = |effort| {
        crowded
            .with(|options| options.effort = effort)
            .compile()
            .units()
    };
    assert!(units(Effort::Max) <= units(Effort::Default));
    assert!(units(Effort::Default) <= crowded.without(Pass::Recolour).compile().units());
}

#[test]
fn constants_reach_a_range_that_ends_past_v255() {
    let loads: String = (0..255)
        .map(|register| format!("const/16 v{register}, {register} |"))
        .collect();
    let body = format!(
        ".locals 255 | {loads} invoke-static/range {{v0 .. v254}}, LA;->take({})V",
        "I".repeat(255)
    );
    let call = method("static m()V", &format!("{body} | return-void"));
    call.has(0, "move");
    call.with(|options| options.reserved_registers = 12)
        .has(12, "move/16");
    let with_field = call.edited("const/16 v250, 250", "sget v250, LA;->s:I");
    for reserved in 1..12 {
        with_field
            .with(|options| options.reserved_registers = reserved)
            .has(1, "invoke-static/range");
    }
}

#[test]
fn an_object_is_not_copied_between_two_locks_on_it() {
    let (before, after) = pressure(18);
    let body = format!(
        ".locals 200 | monitor-enter p0 | {before} | iget v0, p0, LA;->f:I | {after} | monitor-enter p0
         if-eqz v0, :join | iput v0, p0, LA;->g:I | :join | monitor-exit p0 | monitor-exit p0 | return-void"
    );
    method("m()V", &body).has(1, "move-object");
}

#[test]
fn more_values_than_eight_bits_can_name_are_allocated() {
    for count in [254, 256, 257, 300, 321] {
        let each = |line: fn(u32) -> String| (0..count).map(line).collect::<String>();
        let loads = each(|number| format!("sget-object v{number}, LA;->object{number}:LA; |"));
        let stores =
            each(|number| format!("const/16 v400, {number} | aput-object v{number}, p0, v400 |"));
        let table = method(
            "static m([LA;)V",
            &format!(".locals 401 | {loads} {stores} return-void"),
        );
        table.has(count as usize, "aput-object");
    }
}

#[test]
fn nothing_parts_a_type_test_in_a_try_range_from_its_branch() {
    let code = method(
        "static m(LA;)V",
        ".locals 2 | :start | instance-of v0, p0, LB; | :end | if-eqz v0, :no
         const/16 v1, 100 | invoke-static {p0, v1}, LA;->take(LB;I)V | return-void
         :no | const/16 v1, 100 | invoke-static {v1}, LA;->take(I)V | :failed | return-void
         .catchall {:start .. :end} :failed",
    )
    .compile();
    assert_eq!(code.opcodes()[..3], ["const/16", "instance-of", "if-eqz"]);
}

#[test]
fn two_locks_on_one_object_keep_their_own_registers() {
    let twice = method(
        "static m(LA;LA;)V",
        ".locals 2 | move-object v0, p0 | monitor-enter v0 | move-object v1, p0 | monitor-enter v1
         monitor-exit v1 | monitor-exit v0 | return-void",
    );
    twice
        .has(1, "move-object")
        .edited("v1, p0", "v1, p1")
        .has(0, "move-object");
    let either = "move-object v1, p0 | if-eqz p1, :lock | move-object v1, p1 | :lock";
    let code = twice.edited("move-object v1, p0", either).compile();
    assert_eq!(code.opcodes()[..2], ["move-object", "monitor-enter"]);
}
