//! Small texts of two methods, of which the second is named against the first.

use dexalloc_dex::Body;
use dexalloc_linking::Method;
use dexalloc_relabel::{Depth, Item, Renamable, Rules, WindowNamer};
use dexalloc_smali::{Program, body_text};

fn free_rules(method: Method<'_>) -> Rules<'_> {
    Rules {
        method,
        pins_this: false,
        reserved: 0,
        spare: 0..0,
        locals: None,
    }
}

/// The instructions of `second` after naming, where `first` lies before it and stays as it is. `|` ends a line.
fn named_after(first: &str, second: &str) -> String {
    named_again_after(first, second, second)
}

/// The same for a method whose registers were those of `unnamed` before an earlier renaming.
fn named_again_after(first: &str, second: &str, unnamed: &str) -> String {
    let method = |name: &str, body: &str| {
        let lines = body.replace('|', "\n");
        format!(".method static {name}()V\n.locals 4\n{lines}\nreturn-void\n.end method\n")
    };
    let source = [
        ".class LA;\n".to_owned(),
        method("a", first),
        method("b", second),
        method("c", unnamed),
    ]
    .concat();
    let mut program = Program::parse(source).unwrap();
    let mut text = Vec::new();
    program.methods[0].body.encode(&mut text).unwrap();
    text.resize(text.len().next_multiple_of(4), 0);
    let start = text.len();
    program.methods[1].body.encode(&mut text).unwrap();
    let mut code_item = Vec::new();
    program.methods[2].body.encode(&mut code_item).unwrap();

    let symbols = program.symbols();
    let rules = free_rules(program.methods[1].method(&symbols));
    let items = [
        Item {
            place: 0..start,
            method: None,
        },
        Item {
            place: start..text.len(),
            method: Some(Renamable {
                rules,
                code_item: &code_item,
                compiled_from: None,
            }),
        },
    ];
    let mut namer = WindowNamer::new(Depth::DEFAULT.sweeps().next().unwrap());
    let named = namer.name_piece(&text, &items, 0..2);
    assert_eq!(named[..start], text[..start]);
    let mut body = Body::default();
    body.decode(&named[start..]).unwrap();
    let listing = body_text(&symbols, &body);
    let lines: Vec<&str> = listing.lines().skip(1).map(str::trim).collect();
    lines[..lines.len() - 1].join("|")
}

#[test]
fn a_method_takes_the_registers_of_its_twin() {
    let body = |a: u32, b: u32| {
        format!("sget v{a}, LA;->a:I|sget v{b}, LA;->b:I|invoke-static {{v{a}, v{b}}}, LA;->f(II)V")
    };
    assert_eq!(named_after(&body(3, 2), &body(0, 1)), body(3, 2));
    assert_eq!(named_after(&body(1, 0), &body(0, 1)), body(1, 0));
}

#[test]
fn the_value_that_overwrites_a_dead_object_follows_it() {
    let take =
        |to: u32| format!("sget-object v{to}, LA;->big:[B|invoke-static {{v{to}}}, LA;->use([B)V");
    let overwrite =
        |to: u32| format!("sget v{to}, LA;->size:I|invoke-static {{v{to}}}, LA;->fill(I)V");
    let named = named_after(&take(3), &format!("{}|{}", take(0), overwrite(0)));
    assert_eq!(named, format!("{}|{}", take(3), overwrite(3)));
}

#[test]
fn a_twin_is_not_followed_into_a_register_that_is_in_use() {
    let first = "sget v2, LA;->a:I|sget v2, LA;->b:I|sput v2, LA;->c:I";
    let named = named_after(
        first,
        "sget v0, LA;->a:I|sget v1, LA;->b:I|sput v1, LA;->c:I|sput v0, LA;->d:I",
    );
    assert!(
        named.contains("sget v2, LA;->b:I|sput v2, LA;->c:I"),
        "{named}"
    );
    assert!(!named.contains("sget v2, LA;->a:I"), "{named}");
}

#[test]
fn an_overwrite_that_an_earlier_renaming_has_added_need_not_stay() {
    let body = |object: u32, size: u32| {
        format!(
            "sget-object v{object}, LA;->big:[B|invoke-static {{v{object}}}, LA;->use([B)V|\
             sget v{size}, LA;->size:I|invoke-static {{v{size}}}, LA;->fill(I)V"
        )
    };
    let twin = body(3, 2);
    assert_eq!(named_again_after(&twin, &body(0, 0), &body(0, 1)), twin);
    assert_ne!(named_again_after(&twin, &body(0, 0), &body(0, 0)), twin);
}

#[test]
fn only_a_later_sweep_sees_the_code_ahead() {
    let method = |name: &str, register: u32| {
        format!(
            ".method static {name}()V\n.locals 4\nsget v{register}, LA;->a:I\n\
             invoke-static {{v{register}}}, LA;->f(I)V\nsput v{register}, LA;->b:I\nreturn-void\n.end method\n"
        )
    };
    let mut program =
        Program::parse(format!(".class LA;\n{}{}", method("a", 2), method("b", 3))).unwrap();
    let [mut own, mut next] = [Vec::new(), Vec::new()];
    program.methods[0].body.encode(&mut own).unwrap();
    program.methods[1].body.encode(&mut next).unwrap();
    let (text, symbols) = ([&own[..], &next].concat(), program.symbols());
    let items = [Item {
        place: 0..own.len(),
        method: Some(Renamable {
            rules: free_rules(program.methods[0].method(&symbols)),
            code_item: &own,
            compiled_from: None,
        }),
    }];
    let has_adopted = |sweep| WindowNamer::new(sweep).name_piece(&text, &items, 0..1) == next;
    let results: Vec<bool> = Depth::DEFAULT.sweeps().map(has_adopted).collect();
    assert_eq!(results, [false, true]);
}
