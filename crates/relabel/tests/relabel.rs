//! Small methods before and after renaming. The tests of generated methods show that renamed code does the same.

use dexalloc_dex::Body;
use dexalloc_relabel::{Relabeller, Rules};
use dexalloc_smali::{Program, body_text};

/// The instructions of a method after renaming. In `body` and in the result, `|` ends a line.
fn renamed(header: &str, body: &str, pins_this: bool) -> String {
    let lines = body.replace('|', "\n");
    let text = format!(
        ".class LHandle;\n.super Ljava/lang/Object;\n.method finalize()V\n.locals 0\nreturn-void\n.end method\n.class LA;\n.method {header}\n{lines}\n.end method"
    );
    let mut program = Program::parse(text).unwrap();
    let mut item = Vec::new();
    program.methods[1].body.encode(&mut item).unwrap();
    let (mut old, mut new) = (Body::default(), Body::default());
    old.decode(&item).unwrap();
    let symbols = program.symbols();
    let rules = Rules {
        method: program.methods[1].method(&symbols),
        pins_this,
        reserved: 0,
        spare: 0..0,
        locals: None,
    };
    Relabeller::default().relabel(&rules, &old, &mut item);
    new.decode(&item).unwrap();
    let shape =
        |body: &Body| -> Vec<_> { body.insns.iter().map(|insn| (insn.op, insn.pc)).collect() };
    assert_eq!((shape(&old), old.registers), (shape(&new), new.registers));
    let text = body_text(&symbols, &new);
    let lines: Vec<&str> = text.lines().skip(1).map(str::trim).collect();
    lines.join("|")
}

#[test]
fn two_namings_of_one_method_come_out_equal() {
    let method = |long: u32, short: u32| {
        let body = format!(
            ".locals 3|sget v{long}, LA;->a:I|sget v{short}, LA;->b:I|sput v{short}, LA;->c:I\
             |sget v{short}, LA;->d:I|sput v{short}, LA;->e:I|return v{long}"
        );
        renamed("static m()I", &body, false)
    };
    assert_eq!(
        method(0, 2),
        "sget v1, LA;->a:I|sget v0, LA;->b:I|sput v0, LA;->c:I|sget v0, LA;->d:I|sput v0, LA;->e:I|return v1"
    );
    assert_eq!(method(2, 1), method(0, 2));
    assert_eq!(method(0, 1), method(0, 2));
}

#[test]
fn a_pair_and_a_range_move_as_one() {
    let body = ".locals 6|sget-wide v3, LA;->a:J|const/4 v5, 1|invoke-static/range {v3 .. v5}, LA;->f(JI)V|return-void";
    let code = renamed("static m()V", body, false);
    assert!(
        code.starts_with("sget-wide v0, LA;->a:J|const/4 v2, "),
        "{code}"
    );
    assert!(code.contains("{v0 .. v2}"), "{code}");
}

#[test]
fn a_handler_keeps_the_register_that_it_reads() {
    let body = ".locals 2|const/4 v0, 7|:a|sget v1, LA;->a:I|:b|return v1|:h|return v0|.catchall {:a .. :b} :h";
    let code = renamed("static m()I", body, false);
    let register_after = |start: &str| code.split(start).last().unwrap()[..1].to_owned();
    assert_eq!(register_after("const/4 v"), register_after("return v"));
}

#[test]
fn a_product_stays_off_an_operand_that_it_was_off() {
    let body = ".locals 3|sget v0, LA;->a:I|sget v1, LA;->b:I|mul-int v2, v0, v1|return v2";
    let code = renamed("static m()I", body, false);
    let product = code.split('|').nth(2).unwrap();
    assert!(
        ["v0", "v1", "v2"].iter().all(|name| product.contains(name)),
        "{code}"
    );
}

#[test]
fn nothing_new_goes_into_a_pinned_this() {
    let body = ".registers 2|sget p1, LA;->a:I|return p1";
    assert!(renamed("m(I)I", body, false).starts_with("sget v0"));
    assert!(renamed("m(I)I", body, true).starts_with("sget v1"));
}

#[test]
fn the_next_value_still_overwrites_a_dead_object_before_a_call() {
    // The string would take v0, since it lives shortest, and leave the array in v1 while `fill` runs.
    let body = ".locals 2|sget-object v0, LA;->big:[B|sget v1, LA;->a:I|sput v1, LA;->b:I|sput-object v0, LA;->big:[B\
                |const-string v0, \"x\"|invoke-static {v0}, LA;->fill(Ljava/lang/String;)V|return-void";
    let code = renamed("static m()V", body, false);
    assert!(
        code.starts_with("sget-object v1, LA;->big:[B|sget v0,"),
        "{code}"
    );
    assert!(code.contains("const-string v1,"), "{code}");
}

#[test]
fn nothing_overwrites_an_object_with_a_finaliser_sooner() {
    let method = |class: &str| {
        let body = format!(
            ".locals 2|sget-object v0, LA;->h:{class}|const/4 v1, 1|invoke-static {{v1}}, LA;->f(I)V|return-void"
        );
        let code = renamed("static m()V", &body, false);
        code.starts_with("sget-object v0") && code.contains("const/4 v0")
    };
    assert_eq!(
        ["LA;", "LHandle;", "Ljava/lang/Object;"].map(method),
        [true, false, false]
    );
}

/// Each exception stays in v2 until a later handler overwrites it, so the demands grow with the square of the handlers.
#[test]
fn a_method_whose_demands_outgrow_it_keeps_its_names() {
    let keeps_names = |handlers: u32| {
        let step = |n| {
            format!(
                ":start{n}|invoke-static {{}}, LA;->f()V|:end{n}|goto :next{n}|\
                 .catchall {{:start{n} .. :end{n}}} :handler{n}|:handler{n}|move-exception v2|:next{n}|"
            )
        };
        let steps: String = (0..handlers).map(step).collect();
        let body = format!(".locals 4|sget v3, LA;->a:I|sput v3, LA;->b:I|{steps}return-void");
        renamed("static m()V", &body, false).starts_with("sget v3")
    };
    assert!(!keeps_names(10));
    assert!(keeps_names(1500));
}

#[test]
fn a_type_test_stays_off_the_source_of_the_move_before_it() {
    for label in ["", ":test|"] {
        let branch = if label.is_empty() {
            ""
        } else {
            "if-eqz p0, :test|"
        };
        let body = format!(
            ".locals 3|const-string v0, \"a\"|const-string v1, \"b\"|{branch}move-object v1, v0\
             |{label}instance-of v2, v1, LB;|if-eqz v2, :end|sput v2, LA;->a:I|:end|return-object v1"
        );
        let code = renamed("static m(I)Ljava/lang/Object;", &body, false);
        let register_after = |start: &str| &code[code.find(start).unwrap() + start.len()..][..2];
        let source = register_after(&format!("move-object {}, ", register_after("move-object ")));
        assert_ne!(register_after("instance-of "), source, "{code}");
    }
}
