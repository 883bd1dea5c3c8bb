//! Each way to edit a method, run on ART.

use dexalloc::edit::Operand;
use dexalloc::{MethodEditor, NamedFile, Options, Output, optimize};
use dexalloc_testkit::{Generator, Oracle, Random, Smali, is_thorough, scratch};
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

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
    fn refusal(
        &self,
        name: &'static str,
        edit: impl Fn(&mut MethodEditor<'_>) + Send + Sync + 'static,
    ) -> String {
        let report = self.edited(name, edit).report;
        assert_eq!((report.methods.rewritten, report.skipped.len()), (0, 1));
        report.skipped[0].reason.clone()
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
fn code_on_the_edges_of_a_replaced_branch_runs_on_the_ways_of_its_new_code() {
    let Some(app) = App::new() else { return };
    let edges = app.prints("length", |method| {
        method.insert_on_edge(1, 4, say("other"));
        method.insert_on_edge(1, 2, say("string"));
        method.replace(1, "if-nez v0, :L2 \n goto :L4");
    });
    assert_eq!(edges, "other string 2");
    let after = app.prints("length", |method| {
        method.insert(1, say("before"));
        method.insert_after(1, say("after"));
        method.replace(1, "goto :L4");
    });
    assert_eq!(after, "before after before after 1");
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
fn a_whole_body_can_be_replaced_though_it_has_handlers() {
    let Some(app) = App::new() else { return };
    let one_by_one = app.prints("parse", |method| {
        method.replace(0, say("new") + "const $r, 1 \n return $r");
        (1..method.code().len()).for_each(|position| method.remove(position));
    });
    assert_eq!(one_by_one, "2 new new");
    // In the old frame v1 is the parameter.
    for frame in ["", ".locals 2", ".registers 3"] {
        let printed = app.prints("length", move |method| {
            method.on_exit(say("exit"));
            method.replace_body(format!(
                "{frame} \n const/4 v1, 7 \n invoke-static {{p0}}, LLog;->say(Ljava/lang/Object;)V \n return v1"
            ));
        });
        assert_eq!(printed, "main exit 12 exit 7");
    }
    let printed = app.prints("<init>", |method| {
        method.prepend("invoke-static {p0}, LLog;->say(Ljava/lang/Object;)V");
        method.replace_body(
            say("first") + "invoke-direct {p0}, Ljava/lang/Object;-><init>()V \n return-void",
        );
    });
    assert_eq!(printed, "first main 2");
    let reason = app.refusal("length", |method| {
        method.insert(0, "nop");
        method.replace_body("const v0, 0 \n return v0");
    });
    assert!(reason.ends_with("the body is replaced"), "{reason}");
}

#[test]
fn an_exit_runs_once_however_inserted_code_leaves() {
    const RETURN: &str = "const $r, 1 \n return $r";
    const FAIL: &str = "const $r, 1 \n div-int/lit8 $r, $r, 0";
    const THROW: &str = "const $r, 0 \n throw $r";
    let Some(app) = App::new() else { return };
    let cases: [fn(&mut MethodEditor<'_>); 7] = [
        |method| method.prepend(RETURN),
        |method| method.prepend(FAIL),
        |method| method.prepend(THROW),
        |method| method.prepend(format!("monitor-enter p0 \n monitor-exit p0 \n {FAIL}")),
        |method| method.on_exit(RETURN),
        |method| method.on_exit(FAIL),
        |method| method.on_exit(THROW),
    ];
    for (number, leave) in cases.into_iter().enumerate() {
        // The last exit swallows the exception, so that the program goes on.
        let printed = app.prints("length", move |method| {
            leave(method);
            method.on_exit(say("exit"));
            method.on_throw(RETURN);
        });
        assert_eq!(printed, "exit exit 1", "case {number}");
    }
    let printed = app.prints("parse", |method| {
        method.prepend(
            "invoke-static {p1}, Ljava/lang/String;->valueOf(Ljava/lang/Object;)Ljava/lang/String;
             move-result-object $text",
        );
        method.on_throw(RETURN);
        method.on_exit("invoke-static {$text}, LLog;->say(Ljava/lang/Object;)V");
    });
    assert_eq!(printed, "2 12 x");
}

#[test]
fn new_code_is_held_against_the_classes_of_the_app() {
    let Some(app) = App::new() else { return };
    for (code, cause) in [
        (
            "invoke-static {p0}, LMain;->lenght(Ljava/lang/Object;)I",
            "did you mean `length`?",
        ),
        (
            "invoke-static {}, LLog;->say()V",
            "does not define LLog;->say()V",
        ),
        ("sget $n, LLog;->last:I", "does not define LLog;->last:I"),
        (
            "invoke-static {}, LMain;->toString()Ljava/lang/String;",
            "write `invoke-virtual`",
        ),
        (
            "const $o, 0 \n iget-wide $n, $o, LLog;->last:J",
            "write `sget-wide`",
        ),
        (
            "new-instance $o, Ljava/lang/Object; \n invoke-direct {$o}, LMain;-><init>()V",
            "only known to be",
        ),
        (
            "new-instance $o, Ljava/lang/Thread; \n invoke-direct {$o}, LMain;-><init>()V",
            "only known to be",
        ),
        ("const-method-type $t, ()V", "needs minSdk 28"),
    ] {
        let reason = app.refusal("length", move |method| method.prepend(code));
        assert!(reason.contains(cause), "{code}: {reason}");
    }
    let misspelt = "invoke-static {}, LLgo;->say()V \n invoke-static {}, Ljava/lang/Thread;->yield()V \n const-class $c, [Ljava/io/File;";
    let report = app
        .edited("length", move |method| method.prepend(misspelt))
        .report;
    assert!(
        matches!(&report.warnings[..], [only] if only.starts_with("new code names LLgo;")),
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

/// Pieces of code, of which many are wrong, or wrong in most places. `%` is any register, and `@` any position.
const PIECES: &[&str] = &[
    "nop",
    "const %, 0",
    "const %, 7",
    "const-wide %, 7",
    "const-string %, \"text\"",
    "const-class %, V",
    "move %, %",
    "move-object %, %",
    "move-wide %, %",
    "move-result %",
    "move-exception %",
    "div-int %, %, %",
    "check-cast %, LCell;",
    "instance-of $a, %, LCell; \n if-eqz $a, @",
    "if-eqz %, @",
    "goto @",
    "if-nez %, :out \n const %, 1 \n :out",
    "packed-switch %, :table \n :table \n .packed-switch 0 \n @ \n @ \n .end packed-switch",
    "const $a, 1 \n new-array %, $a, [I",
    "fill-array-data %, :data \n :data \n .array-data 4 \n 1 \n .end array-data",
    "filled-new-array {%}, [I",
    "const-wide $w, 1 \n filled-new-array {$w}, [J",
    "return-void",
    "return %",
    "return-object %",
    "const-wide $w, 1 \n return-wide $w",
    "const $a, 0 \n return $a",
    "const $a, 0 \n throw $a",
    "throw %",
    "monitor-enter %",
    "monitor-exit %",
    "const-class $a, LCell; \n monitor-enter $a \n monitor-exit $a",
    "iget %, %, LCell;->number:I",
    "iput-object %, %, LCell;->next:LCell;",
    "sget %, LCell;->number:I",
    "invoke-static {}, Ljava/lang/Thread;->yield()V",
    "invoke-static {}, Ljava/lang/Thread;->currentThread()Ljava/lang/Thread; \n move-result-object %",
    "invoke-static {}, Ljava/lang/Thread;->currentThread()Ljava/lang/Thread; \n move-result-object $a \n const $b, 0 \n iput-object $a, $b, LCell;->next:LCell;",
    "invoke-static {}, Ljava/lang/Thread;-><clinit>()V",
    "invoke-static {}, Ljava/lang/Object;-><init>()V",
    "const-string $a, \"\" \n invoke-virtual {$a}, Ljava/lang/Object;-><init>()V",
    "invoke-virtual {%}, LCell;->area()I",
    "invoke-interface {%}, LShape;->area()I",
    "invoke-super {%}, Ljava/lang/Object;->hashCode()I",
    "invoke-direct {%}, Ljava/lang/Object;-><init>()V",
    "new-instance %, LCell;",
    "new-instance $a, LCell; \n const $b, 1 \n invoke-direct {$a, $b}, LCell;-><init>(I)V",
    "new-instance $a, LCell; \n invoke-direct {$a}, Ljava/lang/Thread;-><init>()V",
    "new-instance $a, Ljava/lang/Object; \n const $b, 1 \n invoke-direct {$a, $b}, LCell;-><init>(I)V",
    ":try \n const-string $a, \"\" \n :end \n .catchall {:try .. :end} @",
    ":try \n const-string $a, \"\" \n :end \n .catchall {:try .. :end} :end",
    ":try \n const-string $a, \"\" \n goto :on \n :end \n .catch LCell; {:try .. :end} :end \n move-exception % \n :on",
];

fn random_code(method: &MethodEditor<'_>, random: &mut Random) -> String {
    let pieces: Vec<&str> = (0..random.between(1, 2))
        .map(|_| random.pick(PIECES))
        .collect();
    let fill = |letter| match letter {
        '%' if random.percent(25) => random.pick(&["$a", "$b", "$thrown"]).to_owned(),
        '%' => format!("v{}", random.below(method.registers() + 1)),
        '@' => format!(":L{}", random.below(method.code().len() as u32 + 1)),
        _ => letter.to_string(),
    };
    pieces.join("\n").chars().map(fill).collect()
}

fn edit_at_random(method: &mut MethodEditor<'_>, random: &mut Random) {
    for _ in 0..random.pick(&[1, 1, 1, 2, 3]) {
        let (code, length) = (random_code(method, random), method.code().len());
        let at = random.below(length as u32 + 1) as usize;
        match random.below(10) {
            0 => method.prepend(code),
            1 => method.insert(at, code),
            2 => method.insert_after(at, code),
            3 => method.insert_on_edge(at, at + 1, code),
            4 => method.on_exit(code),
            5 => method.on_throw(code),
            6 => method.replace(at, code),
            7 => method.remove(at),
            8 => method.replace_body(code + "\n const $z, 0 \n throw $z"),
            _ => {
                method.replace(at, code + "\n const $z, 0 \n throw $z");
                (at + 1..length).for_each(|position| method.remove(position));
            }
        }
    }
}

#[test]
fn seeded_edits_never_panic_and_what_is_saved_verifies() {
    let Some(art) = Oracle::find() else { return };
    let (generator, folder) = (Generator::new(&art, 60), scratch());
    let library = fs::read(art.core_library()).unwrap();
    let (mut saved, mut refused) = (0, 0);
    for seed in 0..if is_thorough() { 100 } else { 2 } {
        let mut options = Options::default();
        // Only a classpath tells that a `Thread` is no `Throwable`.
        options
            .classpath
            .push(NamedFile::new("core.dex", library.clone()));
        (options.registers_only, options.min_sdk) = (seed % 2 == 0, Some(21));
        options.edit_methods(move |method| {
            let hasher = BuildHasherDefault::<DefaultHasher>::default();
            let mut random = Random::new(hasher.hash_one((seed, method.signature())));
            edit_at_random(method, &mut random);
        });
        let Output { bytes, report, .. } = optimize(&generator.program(seed), &options).unwrap();
        let is_explained = |reason: &str| {
            let starts = ["after the edit", "the insertion", "the new body"];
            starts.iter().any(|start| reason.starts_with(start))
        };
        let all = report.skipped.iter().chain(&report.rejected);
        let faults: Vec<_> = all.filter(|kept| !is_explained(&kept.reason)).collect();
        assert!(faults.is_empty(), "seed {seed}: {faults:#?}");
        saved += report.methods.rewritten;
        refused += report.skipped.len() as u64;
        let file = folder.path().join("edited.dex");
        fs::write(&file, bytes).unwrap();
        for version in ["11", "14"] {
            let verdict = art.verify_with(&file, &["--art", version]);
            let failures: Vec<_> = verdict.failures().collect();
            assert!(
                failures.is_empty(),
                "seed {seed}, ART {version}: {failures:#?}"
            );
        }
    }
    println!("{saved} edited methods are saved, and {refused} refused");
    assert!(saved * 20 > refused && refused * 20 > saved);
}
