//! Each way to edit a method, run on ART.

use dexalloc::edit::Operand;
use dexalloc::{MethodEditor, NamedFile, Options, Output, optimize};
use dexalloc_testkit::{Oracle, Smali, scratch};
use std::fs;

const LOG: &str = r#"
.class public LLog; .super Ljava/lang/Object; .source "Log.smali"
.field public static last:J
.method public static say(Ljava/lang/Object;)V .registers 2
    .line 7
    sget-object v0, Ljava/lang/System;->out:Ljava/io/PrintStream;
    invoke-virtual {v0, p0}, Ljava/io/PrintStream;->print(Ljava/lang/Object;)V
    const-string p0, " "
    invoke-virtual {v0, p0}, Ljava/io/PrintStream;->print(Ljava/lang/Object;)V
    return-void
.end method"#;

const MAIN: &str = r#"
.class public LMain; .super Ljava/lang/Object;
.method public constructor <init>()V .registers 1
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method
.method public toString()Ljava/lang/String; .registers 1
    const-string p0, "main"
    return-object p0
.end method
.method static length(Ljava/lang/Object;)I .registers 2
    instance-of v0, p0, Ljava/lang/String;
    if-eqz v0, :other
    invoke-virtual {p0}, Ljava/lang/String;->length()I
    move-result v0
    :other
    return v0
.end method
.method static parse(Ljava/lang/Thread;Ljava/lang/String;)I .registers 4
    const/4 v1, 0
    move-object v0, p0
    if-eqz p1, :done
    move-object v0, p1
    :start
    invoke-static {v0}, Ljava/lang/Integer;->parseInt(Ljava/lang/String;)I
    move-result v1
    :done
    return v1
    :end
    .catch Ljava/lang/NumberFormatException; {:start .. :end} :end
    invoke-virtual {v0}, Ljava/lang/String;->length()I
    move-result v1
    div-int/lit8 v1, v1, 0
    return v1
.end method
.method public static main([Ljava/lang/String;)V .registers 3
    new-instance v0, LMain;
    invoke-direct {v0}, LMain;-><init>()V
    invoke-static {v0}, LMain;->length(Ljava/lang/Object;)I
    const-string v1, "12"
    invoke-static {v1}, LMain;->length(Ljava/lang/Object;)I
    move-result v2
    invoke-static {v2}, Ljava/lang/Integer;->valueOf(I)Ljava/lang/Integer;
    move-result-object v2
    invoke-static {v2}, LLog;->say(Ljava/lang/Object;)V
    const/4 v0, 0
    invoke-static {v0, v1}, LMain;->parse(Ljava/lang/Thread;Ljava/lang/String;)I
    const-string v1, "x"
    :start
    invoke-static {v0, v1}, LMain;->parse(Ljava/lang/Thread;Ljava/lang/String;)I
    :end
    .catchall {:start .. :end} :end
    return-void
.end method"#;

fn say(word: &str) -> String {
    format!(
        "const-string $word, \"{word}\" \n invoke-static {{$word}}, LLog;->say(Ljava/lang/Object;)V \n"
    )
}

struct App {
    art: Oracle,
    dex: Vec<u8>,
}

impl App {
    fn new() -> Option<App> {
        Some(App {
            art: Oracle::find()?,
            dex: Smali::find()?.assemble_text(&[MAIN]),
        })
    }

    fn edited(
        &self,
        name: &'static str,
        edit: impl Fn(&mut MethodEditor<'_>) + Send + Sync + 'static,
    ) -> Output {
        let mut options = Options::default();
        options
            .added_classes
            .push(NamedFile::new("Log.smali", LOG.into()));
        options.registers_only = true;
        options.edit_methods(move |method| {
            if method.name() == name {
                edit(method);
            }
        });
        optimize(&self.dex, &options).unwrap()
    }

    #[track_caller]
    fn prints(
        &self,
        name: &'static str,
        edit: impl Fn(&mut MethodEditor<'_>) + Send + Sync + 'static,
    ) -> String {
        let (Output { bytes, report, .. }, folder) = (self.edited(name, edit), scratch());
        assert_eq!(
            report.methods.rewritten, 1,
            "{:?} {:?}",
            report.skipped, report.rejected
        );
        let file = folder.path().join("app.dex");
        fs::write(&file, bytes).unwrap();
        self.art.assert_verifies(&file);
        self.art.run(&[&file], "Main", &[]).trim_end().to_owned()
    }
}

#[test]
fn the_editor_shows_operands_blocks_and_parameters() {
    let Some(app) = App::new() else { return };
    let report = app
        .edited("parse", |method| {
            let (code, blocks) = (method.code(), method.blocks());
            assert_eq!(
                (code[2].opcode, &code[2].operand, code[2].address),
                ("if-eqz", &Operand::Target(6), 2)
            );
            assert_eq!(
                code[4].operand,
                Operand::Method("Ljava/lang/Integer;->parseInt(Ljava/lang/String;)I".into())
            );
            let shape: Vec<_> = blocks
                .iter()
                .map(|block| (block.start, block.successors.clone()))
                .collect();
            assert_eq!(
                shape,
                [(0, vec![3, 6]), (3, vec![6]), (6, vec![]), (7, vec![])]
            );
            assert_eq!(
                (blocks[1].handlers[0].target, blocks[2].handlers.len()),
                (7, 0)
            );
            let parameter = &method.parameters()[1];
            assert_eq!(
                (parameter.register, &parameter.descriptor[..]),
                (3, "Ljava/lang/String;")
            );
            assert_eq!((method.access_flags(), &method.return_type()[..]), (8, "I"));
            method.prepend("nop");
        })
        .report;
    assert_eq!(report.methods.rewritten, 1, "{:?}", report.skipped);
}

#[test]
fn code_before_a_return_in_a_try_range_opens_no_way_to_the_handler() {
    let Some(app) = App::new() else { return };
    assert_eq!(
        app.prints("parse", |method| method.insert(6, say("out"))),
        "2 out"
    );
}

#[test]
fn code_goes_to_the_nearest_place_where_it_may_stand() {
    let Some(app) = App::new() else { return };
    assert_eq!(
        app.prints("length", |method| method.insert(1, say("tested"))),
        "tested tested 2"
    );
    assert_eq!(
        app.prints("length", |method| method.insert_after(0, say("tested"))),
        "tested tested 2"
    );
    assert_eq!(
        app.prints("length", |method| method.insert(3, say("called"))),
        "called 2"
    );
    let show_this = "invoke-static {p0}, LLog;->say(Ljava/lang/Object;)V";
    assert_eq!(
        app.prints("<init>", move |method| method.prepend(show_this)),
        "main 2"
    );
}

#[test]
fn edges_replacements_and_jumps_to_original_labels() {
    let Some(app) = App::new() else { return };
    let edges = app.prints("length", |method| {
        method.insert_on_edge(1, 4, say("other"));
        method.insert_on_edge(1, 2, say("string"));
    });
    assert_eq!(edges, "other string 2");
    let hash = "invoke-virtual {p0}, Ljava/lang/Object;->hashCode()I";
    assert_eq!(
        app.prints("length", move |method| method.replace(2, hash)),
        "1569"
    );
    assert_eq!(app.prints("length", |method| method.remove(3)), "1");
    assert_eq!(
        app.prints("length", |method| method
            .prepend("const/4 v0, 5 \n goto :L4")),
        "5"
    );
}

#[test]
fn exits_include_exceptions_and_see_the_registers_of_the_entry() {
    let Some(app) = App::new() else { return };
    let printed = app.prints("parse", |method| {
        method.prepend("const-wide $start, 0x100000000L");
        method.on_exit(
            "sput-wide $start, LLog;->last:J
             invoke-static {$start}, Ljava/lang/Long;->toHexString(J)Ljava/lang/String;
             move-result-object $text
             invoke-static {$text}, LLog;->say(Ljava/lang/Object;)V",
        );
        method.on_throw("invoke-static {$thrown}, LLog;->say(Ljava/lang/Object;)V");
    });
    assert_eq!(
        printed,
        "2 100000000 100000000 java.lang.ArithmeticException: divide by zero"
    );
}

#[test]
fn an_edit_that_unbalances_a_lock_is_dropped_loudly() {
    let Some(app) = App::new() else { return };
    let report = app
        .edited("length", |method| method.prepend("monitor-enter p0"))
        .report;
    assert!(
        report.skipped[0].reason.starts_with("after the edit"),
        "{:?}",
        report.skipped
    );
    assert!(
        report.warnings[0].starts_with("1 of 5 methods are NOT changed"),
        "{:?}",
        report.warnings
    );
}

#[test]
fn a_class_that_the_app_has_cannot_be_added() {
    let Some(app) = App::new() else { return };
    let mut options = Options::default();
    options
        .added_classes
        .push(NamedFile::new("again.dex", app.dex.clone()));
    assert!(
        optimize(&app.dex, &options)
            .unwrap_err()
            .to_string()
            .starts_with("cannot add LMain;")
    );
}
