//! Methods that share a code item in the input.

use dexalloc::{Options, optimize};
use dexalloc_dex::Container;
use dexalloc_testkit::Smali;

fn code_items(dex: &[u8]) -> usize {
    let container = Container::parse(dex).unwrap();
    container.files()[0]
        .methods()
        .chunk_by(|a, b| a.code == b.code)
        .count()
}

#[test]
fn sharers_get_new_code_together_or_not_at_all() {
    let Some(smali) = Smali::find() else { return };
    let method = |name| {
        format!(
            ".method static {name}(I)I .registers 3 \n move v0, p0 \n move v1, v0 \n return v1 \n .end method\n"
        )
    };
    let apart = smali.assemble_text(&[format!(
        ".class LA; .super Ljava/lang/Object; {} {}",
        method("a"),
        method("b")
    )]);
    let run = |dex: &[u8], min_sdk, exclude: &str| {
        let mut options = Options::default();
        (options.min_sdk, options.exclude) = (Some(min_sdk), vec![exclude.to_owned()]);
        let output = optimize(dex, &options).unwrap();
        assert!(output.bytes.len() <= dex.len());
        (
            (output.report.methods.rewritten, code_items(&output.bytes)),
            output.bytes,
        )
    };
    assert_eq!(run(&apart, 30, "").0, (2, 2));
    assert_eq!(run(&apart, 31, "").0, (2, 1));
    let (counts, shared) = run(&apart, 31, "*");
    assert_eq!(counts, (0, 1));
    assert_eq!(run(&shared, 30, "").0, (2, 1));
    assert_eq!(run(&shared, 31, "A.b").0, (0, 1));
}

/// The neighbours load a number over their element, which the sharer with an array of handles must not copy.
#[test]
fn sharers_keep_their_registers_if_only_one_holds_objects_with_a_finaliser() {
    let Some(smali) = Smali::find() else { return };
    let method = |name: &str, element: &str, register: &str| {
        // The first number is named so often that it takes v0, which leaves v1 to the element.
        let first_uses = "invoke-static {v0, v0}, LA;->first(II)V \n".repeat(12);
        let uses = format!("invoke-static {{{register}}}, LA;->take(I)V \n").repeat(8);
        format!(
            ".method static {name}([{element}I)V .registers 4
                sget v0, LA;->count:I
                aget-object v1, p0, p1
                invoke-static {{v1}}, LA;->use(Ljava/lang/Object;)V
                {first_uses}
                sget {register}, LA;->count:I
                {uses}
                sget v1, LA;->{}:I
                invoke-static {{p0, p1, v1}}, LA;->end(Ljava/lang/Object;II)V
                return-void
            .end method\n",
            if register == "v1" { name } else { "count" }
        )
    };
    let neighbours = (0..40).map(|number| method(&format!("n{number}"), "LA;", "v1"));
    let classes = [
        format!(
            ".class LA; .super Ljava/lang/Object; {} {} {}",
            neighbours.collect::<String>(),
            method("plain", "LA;", "v0"),
            method("withHandles", "LHandle;", "v0")
        ),
        ".class LHandle; .super Ljava/lang/Object;
        .method protected finalize()V .registers 1 \n return-void \n .end method"
            .to_owned(),
    ];
    let mut options = Options::default();
    (options.min_sdk, options.exclude) = (Some(31), vec!["*".to_owned()]);
    options.force_rewrite = true;
    let shared = optimize(&smali.assemble_text(&classes), &options).unwrap();
    assert_eq!(code_items(&shared.bytes), 42);
    (options.force_rewrite, options.exclude) = (false, Vec::new());
    let output = optimize(&shared.bytes, &options).unwrap();
    assert_eq!(output.report.methods.rejected, 0);
    assert_eq!(code_items(&output.bytes), 42);
}
