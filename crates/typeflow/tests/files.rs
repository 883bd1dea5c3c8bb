//! The type of each value, for the cases of a file. `INSTA_UPDATE=always` writes the snapshot anew.

use dexalloc_filetests::run_file;
use dexalloc_ir::Kind;
use dexalloc_smali::type_text;
use dexalloc_typeflow::{Type, TypeFlow};

#[test]
fn types() {
    let snapshot = run_file("tests/cases/types.ir", |case| {
        case.make_ssa();
        let (function, symbols) = (&case.function, case.method.symbols);
        let mut flow = TypeFlow::default();
        flow.analyse(function, &case.cfg, symbols);
        let describe = |value| match flow.type_of(function, symbols, value) {
            Type::Exact(ty) => format!("{value:?} is exactly {}\n", type_text(symbols, ty)),
            Type::Declared(ty) => format!("{value:?} is within {}\n", type_text(symbols, ty)),
            other => format!("{value:?} is {other:?}\n"),
        };
        let references = function
            .values()
            .filter(|&value| function.kind(value) == Kind::Ref);
        let types: String = references.map(describe).collect();
        format!("{}--\n{types}", case.text())
    });
    insta::assert_snapshot!("types", snapshot);
}
