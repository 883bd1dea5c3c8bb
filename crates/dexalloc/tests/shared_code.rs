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
