//! What the driver promises its callers, whatever the passes and the allocator do.

use dexalloc_compile::{Compiler, Effort, Observer, Route, Settings, Source, Step};
use dexalloc_ir::Pass;
use dexalloc_smali::{Program, body_text};

const SQUARE: &str = ".class LA;\n.method static f(I)I\n.locals 3\nmove v1, p0\nmul-int v2, v1, v1\nreturn v2\n.end method";
const SUM: &str = ".class LA;\n.method static f()I\n.locals 2\nconst/4 v0, 3\nadd-int/lit8 v1, v0, 4\nreturn v1\n.end method";

#[derive(Default)]
struct Steps(Vec<Step>);

impl Observer for Steps {
    fn finished(&mut self, step: Step) {
        self.0.push(step);
    }
}

fn compile(
    compiler: &mut Compiler,
    smali: &str,
    disabled: &[Pass],
    observer: &mut dyn Observer,
) -> String {
    let program = Program::parse(smali).unwrap();
    let (symbols, text) = (program.symbols(), &program.methods[0]);
    let source = Source {
        method: text.method(&symbols),
        body: &text.body,
        lines: &[],
        locals: None,
        anchors: &[],
        goal: Some(text.body.units),
    };
    let settings = Settings {
        min_sdk: 26,
        effort: Effort::Default,
        enabled: std::array::from_fn(|pass| !disabled.contains(&Pass::ALL[pass])),
        reserved: 0,
        debuggable: false,
    };
    let candidate = compiler
        .compile(source, &settings, Route::Plain, observer)
        .unwrap();
    let text = body_text(&symbols, &candidate.code.body);
    text.lines().map(str::trim).collect::<Vec<_>>().join("; ")
}

#[test]
fn an_observer_sees_each_step_once_and_in_order() {
    let mut steps = Steps::default();
    let code = compile(&mut Compiler::default(), SQUARE, &[], &mut steps);
    assert_eq!(code, ".registers 1; mul-int/2addr v0, v0; return v0");
    assert_eq!(
        steps.0,
        [Step::Lift, Step::Rename, Step::Passes, Step::Allocate]
    );
}

#[test]
fn a_pass_that_is_off_leaves_its_work_undone() {
    let adds =
        |disabled| compile(&mut Compiler::default(), SUM, disabled, &mut ()).contains("add-int");
    assert!(!adds(&[]));
    assert!(adds(&[Pass::Fold]));
}

#[test]
fn a_method_does_not_depend_on_the_one_before_it() {
    let mut compiler = Compiler::default();
    let first = compile(&mut compiler, SUM, &[], &mut ());
    compile(&mut compiler, SQUARE, &[], &mut ());
    assert_eq!(compile(&mut compiler, SUM, &[], &mut ()), first);
}

/// The original holds the first object while it uses the second, and again in each round of the loop.
#[test]
fn an_object_with_a_finaliser_gets_a_register_that_the_allocator_would_not_spend() {
    let class = |finaliser: &str| {
        format!(
            ".class LA;\n.super Ljava/lang/Object;\n.method static f()V\n.locals 3\n:again\n\
             sget-object v0, LA;->first:LA;\ninvoke-static {{v0}}, LA;->use(LA;)V\n\
             sget-object v1, LA;->second:Ljava/lang/String;\nmove-object v2, v1\n\
             invoke-static {{v2}}, LA;->more(Ljava/lang/String;)V\ngoto :again\n.end method\n\
             .method protected native {finaliser}\n.end method"
        )
    };
    let frame = |finaliser| {
        let code = compile(&mut Compiler::default(), &class(finaliser), &[], &mut ());
        assert!(!code.contains("move"), "{code}");
        code.split(';').next().unwrap().to_owned()
    };
    assert_eq!(frame("finalize()V"), ".registers 2");
    assert_eq!(frame("finalize(I)V"), ".registers 1");
}

/// Each round holds the node of the round before. The allocator gives all nodes one register, which no renaming can mend.
#[test]
fn only_the_object_that_is_lost_gets_a_keeper() {
    let copies = "move-object v4, v3\nmove-object v3, v4\n".repeat(6);
    let class = format!(
        ".class LA;\n.super Ljava/lang/Object;\n.method static f(LA;)V\n.locals 5\n\
         sget-object v3, LA;->other:LA;\n{copies}invoke-static {{v3}}, LA;->use(LA;)V\n\
         move-object v1, p0\n:again\nmove-object v0, v1\niget-object v1, v0, LA;->next:LA;\n\
         invoke-static {{v1}}, LA;->use(LA;)V\nif-nez v1, :again\nreturn-void\n.end method\n\
         .method protected native finalize()V\n.end method"
    );
    let code = compile(&mut Compiler::default(), &class, &[], &mut ());
    assert!(
        (1..=3).contains(&code.matches("move-object").count()),
        "{code}"
    );
}

/// The original overwrites the array with a value that nothing reads, so the compiler drops that overwrite.
#[test]
fn an_object_that_would_leak_on_two_paths_gets_one_null() {
    let class = ".class LA;\n.method static f(I)V\n.locals 1\n\
         new-array v0, p0, [I\ninvoke-static {v0, p0}, LA;->use([II)V\nconst/16 v0, 100\nif-eqz p0, :right\n\
         invoke-static {}, LA;->left()V\nreturn-void\n\
         :right\ninvoke-static {}, LA;->right()V\nreturn-void\n.end method";
    let code = compile(&mut Compiler::default(), class, &[], &mut ());
    assert_eq!(code.matches("const").count(), 1, "{code}");
    assert!(code.contains("const/4 v0, 0x0; if-eqz"), "{code}");
}
