//! The parser against the assembler, and the printer against the parser.

use dexalloc_dex::{Body, Container, DebugInfo, DebugKind, Opcode};
use dexalloc_linking::{ClassTable, Symbols};
use dexalloc_smali::{Program, body_text, insn_text, method_text};
use dexalloc_testkit::{Smali, scratch, testdata};
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

fn hazards() -> Vec<PathBuf> {
    fs::read_dir(testdata("hazards"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

/// A body as text, without the padding and the places of payloads, which are the assembler's choice.
fn listing(symbols: &Symbols<'_>, body: &Body) -> Vec<String> {
    body_text(symbols, body)
        .lines()
        .filter(|line| line.trim() != "nop")
        .map(str::to_owned)
        .collect()
}

fn events(debug: &DebugInfo) -> Vec<(u32, String)> {
    let text = |kind| match kind {
        DebugKind::StartLocal { register, .. } => format!("local {register}"),
        other => format!("{other:?}"),
    };
    debug
        .events
        .iter()
        .map(|event| (event.pc, text(event.kind)))
        .collect()
}

#[test]
fn reads_what_the_assembler_reads() {
    let Some(smali) = Smali::find() else { return };
    let folder = scratch();
    let (sources, dex) = (
        [hazards(), vec![testdata("repair/syntax.smali")]].concat(),
        folder.path().join("a.dex"),
    );
    smali.try_assemble(&sources, 28, &dex).unwrap();
    let bytes = fs::read(dex).unwrap();
    let container = Container::parse(&bytes).unwrap();
    let file = &container.files()[0];
    let mut classes = ClassTable::default();
    classes.add_dex(file, dexalloc_linking::Origin::App(0), false);
    let symbols = Symbols::of(file, &classes).unwrap();
    let mut assembled = BTreeMap::new();
    for item in file.methods() {
        let (mut body, mut debug) = (Body::default(), DebugInfo::default());
        body.decode(file.code(item)).unwrap();
        if let Some(item) = file.debug_item(item) {
            debug.decode(item, body.units).unwrap();
        }
        let facts = (
            item.access,
            body.ins,
            body.outs,
            listing(&symbols, &body),
            events(&debug),
        );
        assembled.insert(method_text(&symbols, item.index).unwrap(), facts);
    }
    let program = Program::parse(
        sources
            .iter()
            .flat_map(|path| fs::read(path).unwrap())
            .collect::<Vec<u8>>(),
    )
    .unwrap();
    let symbols = program.symbols();
    assert_eq!(program.methods.len(), assembled.len());
    for method in &program.methods {
        let (name, body) = (method_text(&symbols, method.index).unwrap(), &method.body);
        let parsed = (
            method.access,
            body.ins,
            body.outs,
            listing(&symbols, body),
            events(&method.debug),
        );
        assert_eq!(parsed, assembled[&name], "{name}");
    }
}

#[test]
fn printed_bodies_parse_to_the_same_code() {
    for path in hazards() {
        let program = Program::parse(fs::read(&path).unwrap()).unwrap();
        let symbols = program.symbols();
        for method in &program.methods {
            let text = body_text(&symbols, &method.body);
            let again =
                Program::parse(format!(".class LA; .method static f()V\n{text}.end method"))
                    .unwrap();
            assert_eq!(
                body_text(&again.symbols(), &again.methods[0].body),
                text,
                "{path:?}"
            );
        }
    }
}

#[test]
fn control_characters_stay_text() {
    let text = ".class LA; .method static f()V .locals 1 const-string v0, \"\\u001b[2J\\\"\" const-class v0, L`a\x1b b`; .end method";
    let program = Program::parse(text).unwrap();
    let printed =
        [0, 1].map(|position| insn_text(&program.symbols(), &program.methods[0].body, position));
    assert_eq!(
        printed,
        [
            "const-string v0, \"\\u001b[2J\\\"\"",
            "const-class v0, La\\u{1b} b;"
        ]
    );
    let fault = Program::parse(".class LA; \x1b[2J").unwrap_err();
    assert!(fault.cause.ends_with("found `\\u{1b}[2J`"), "{fault}");
}

#[test]
fn the_frame_may_be_given_last() {
    let program =
        Program::parse(".class LA; .method f(J)J return-wide p1 .locals 3 .end method").unwrap();
    let body = &program.methods[0].body;
    assert_eq!(
        (
            body.registers,
            body.ins,
            body.insns[0].op,
            body.insns[0].regs[0]
        ),
        (6, 3, Opcode::RETURN_WIDE, 4)
    );
}

#[test]
fn deep_annotations_need_no_stack() {
    let text = format!(
        ".class LA; .field f:I = {}{}",
        "{".repeat(1_000_000),
        "}".repeat(1_000_000)
    );
    assert!(Program::parse(text).unwrap().methods.is_empty());
}

#[test]
fn a_short_text_cannot_stand_for_a_huge_method() {
    let calls = "invoke-static/range {v0 .. v65000}, LA;->f()V\n".repeat(100);
    let fault = Program::parse(format!(
        ".class LA; .method f()V .locals 1 {calls} .end method"
    ))
    .unwrap_err();
    assert!(fault.cause.contains("too many entries"), "{fault}");
}

#[test]
fn every_prefix_of_a_file_is_read_or_refused_in_place() {
    let text = fs::read(testdata("repair/syntax.smali")).unwrap();
    for length in 0..text.len() {
        if let Err(fault) = Program::parse(&text[..length]) {
            assert!(
                fault.line as usize <= text[..length].split(|&byte| byte == b'\n').count(),
                "{fault}"
            );
        }
    }
}
