//! A debugger takes `this` from its register, whatever the method's debug item says.

use dexalloc::{DebugInfo, NamedFile, Options, assemble, optimize};
use dexalloc_dex::{Body, Container};

/// `first` has no table of locals, and reaches its last parameter in a short form only if it has no local
/// register. Its one number must then go into the register of `this`.
fn overwrites_this(other_method: &str, change: impl FnOnce(&mut Options)) -> bool {
    let text = format!(
        ".class LA; .super Ljava/lang/Object;
        .field count:I
        .method first(IIIIIIIIIIIIIII)V
            .registers 17
            .line 1
            iget v0, p0, LA;->count:I
            add-int v0, v0, p15
            invoke-static {{v0}}, LA;->other(I)V
            invoke-static/range {{p1 .. p15}}, LB;->all(IIIIIIIIIIIIIII)V
            return-void
        .end method
        .method static other(I)V
            .registers 1
            {other_method}
            return-void
        .end method"
    );
    let files = [NamedFile::new("A.smali", text.into())];
    let input = assemble(&files, &Default::default()).unwrap().dex_files;
    let mut options = Options::default();
    (options.min_sdk, options.force_rewrite) = (Some(35), true);
    change(&mut options);
    let output = optimize(&input[0], &options).unwrap();
    assert_eq!(output.report.methods.rewritten, 2);
    let container = Container::parse(&output.bytes).unwrap();
    let (dex, mut body) = (&container.files()[0], Body::default());
    body.decode(dex.code(&dex.methods()[1])).unwrap();
    assert_eq!(dex.method_name(dex.methods()[1].index).1, b"first");
    body.insns.iter().any(|insn| insn.writes(body.locals()))
}

#[test]
fn this_keeps_its_register_in_every_method_of_a_file_that_names_its_locals() {
    let with_names = ".param p0, \"number\" \n .line 2";
    assert!(!overwrites_this(with_names, |_| {}));
    assert!(overwrites_this(".line 2", |_| {}));
    assert!(overwrites_this(with_names, |options| {
        options.debug_info = DebugInfo::Lines
    }));
}
