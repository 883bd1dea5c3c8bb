use crate::with_flipped_bits;
use dexalloc_package::Place;
use dexalloc_package::mapping::{Mapping, MovedLines, MovedMethod, Revision};
use proguard::{ProguardMapper, ProguardMapping};
use sha2::{Digest, Sha256};
use std::fmt::Write;

fn fixture() -> String {
    std::fs::read_to_string(dexalloc_testkit::testdata("release/mapping.txt")).unwrap()
}

/// A method that had the lines up to `last_line`, and keeps as many.
fn method(descriptor: &str, last_line: u32, lines: &[(u32, u32)]) -> MovedMethod {
    MovedMethod {
        descriptor: descriptor.to_owned(),
        lines: lines.to_vec(),
        old_entry: 0,
        old_lines: 0..=last_line,
        new_lines: 0..=last_line,
    }
}

fn group(class: &str, name: &str, overloads: Vec<MovedMethod>) -> MovedLines {
    MovedLines {
        class: class.to_owned(),
        method: name.to_owned(),
        source_file: None,
        overloads,
    }
}

fn moved(
    class: &str,
    name: &str,
    descriptor: &str,
    last_line: u32,
    lines: &[(u32, u32)],
) -> MovedLines {
    group(class, name, vec![method(descriptor, last_line, lines)])
}

fn fixture_moves() -> [MovedLines; 4] {
    let share = [(2, 1), (6, 3), (8, 5), (14, 11)];
    let wrap_long = MovedMethod {
        old_entry: 7,
        old_lines: 7..=8,
        new_lines: 1001..=1009,
        ..method("(J)J", 0, &[(8, 1004)])
    };
    [
        moved("a.a", "a", "(II[I)I", 7, &[(2, 1), (5, 2)]),
        moved("a.b", "a", "(II)I", 10, &[(4, 2), (6, 3)]),
        moved("a.b", "b", "(Ljava/lang/Object;)I", 16, &share),
        group("a.b", "c", vec![method("(I)I", 4, &[(2, 1)]), wrap_long]),
    ]
}

fn rewrite(text: &str, moved: &[MovedLines]) -> String {
    Mapping::parse(text.as_bytes()).unwrap().rewrite(moved, &[])
}

fn retrace(mapping: &str, frames: &[(&str, u32)]) -> String {
    let frames: String = frames
        .iter()
        .map(|(method, line)| format!("    at {method}(SourceFile:{line})\n"))
        .collect();
    let mapper = ProguardMapper::new(ProguardMapping::new(mapping.as_bytes()));
    mapper
        .remap_stacktrace(&format!("java.lang.NullPointerException: x\n{frames}"))
        .unwrap()
}

#[test]
fn frames_overloads_outlines_and_metadata_follow_the_code() {
    let body = r#"com.example.Shop -> a.b:
# {"id":"sourceFile","fileName":"Shop.java"}
    0:2:int lookup(int,int):20:20 -> a
    3:10:int lookup(int,int):0:0 -> a
      # {"id":"com.android.tools.r8.outlineCallsite","positions":{"1":11,"2":12},"outline":"La/a;a(II[I)I"}
    11:11:int com.example.Prices.ratio(int,int):31:31 -> a
    11:11:int lookup(int,int):21 -> a
    12:12:int lookup(int,int):22:22 -> a
    0:2:int com.example.Label.width():11:11 -> b
    0:2:int share(com.example.Label):41 -> b
      # {"id":"com.android.tools.r8.rewriteFrame","conditions":["throws(Ljava/lang/NullPointerException;)"],"actions":["removeInnerFrames(1)"]}
      # {"id":"com.android.tools.r8.residualsignature","signature":"(Ljava/lang/Object;)I"}
    3:10:java.lang.String com.example.Label.text():5:5 -> b
    3:10:int com.example.Label.width():12 -> b
    3:10:int share(com.example.Label):41 -> b
    11:16:int share(com.example.Label):42:42 -> b
    0:4:int wrap(int):51:51 -> c
    1001:1003:long wrap(long):60:60 -> c
    1004:1009:long wrap(long):61:61 -> c
    1:2:long one(long):70:71 -> d
com.example.Shop$$ExternalSyntheticOutline0 -> a.a:
# {"id":"sourceFile","fileName":"R8$$SyntheticClass"}
# {"id":"com.android.tools.r8.synthesized"}
    0:1:int m(int,int,int[]):1:1 -> a
      # {"id":"com.android.tools.r8.outline"}
      # {"id":"com.android.tools.r8.synthesized"}
    2:7:int m(int,int,int[]):2:2 -> a
"#;
    let old = fixture();
    let hash: String = Sha256::digest(body)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let header = old.split_once("# pg_map_hash").unwrap().0;
    assert_eq!(
        rewrite(&old, &fixture_moves()),
        format!("{header}# pg_map_hash: SHA-256 {hash}\n{body}")
    );
    assert_eq!(rewrite(&old, &[]), old);
}

#[test]
fn line_ends_blank_lines_and_a_byte_order_mark_make_no_difference() {
    let (clean, moves) = (fixture(), fixture_moves());
    let crlf = clean.replace('\n', "\r\n");
    for text in [
        &crlf,
        &format!("\u{feff}{crlf}"),
        &format!("\u{feff}{clean}"),
        clean.trim_end(),
        crlf.trim_end(),
    ] {
        assert_eq!(rewrite(text, &moves), rewrite(&clean, &moves));
    }
    for line_end in [" \n", "\n\n", "\t\r\n  \r\n"] {
        assert_eq!(
            rewrite(&clean.replace('\n', line_end), &moves),
            rewrite(&clean, &moves)
        );
    }
}

#[test]
fn what_is_said_of_a_method_stays_below_its_first_range() {
    let signature = r#"      # {"id":"com.android.tools.r8.residualsignature","signature":"()V"}"#;
    let old = format!(
        "A -> a:\n    1:2:void f(int):7:7 -> m\n{signature}\n    3:5:void f(int):8:8 -> m\n"
    );
    let new = format!(
        "A -> a:\n    0:2:void f(int):8:8 -> m\n{signature}\n    3:5:void f(int):7:7 -> m\n"
    );
    assert_eq!(
        rewrite(&old, &[moved("a", "m", "()V", 5, &[(4, 1), (2, 3)])]),
        new
    );
}

#[test]
fn a_synthesized_range_does_not_hide_the_frames_of_another_method() {
    let (lambda, body) = (
        "void run():0:0 -> m\n      # {'id':'com.android.tools.r8.synthesized'}",
        "void B.f():8:8 -> m",
    );
    let old = format!("A -> a:\n    1:2:{lambda}\n    3:5:{body}\n");
    let new = format!("A -> a:\n    0:2:{body}\n    3:5:{lambda}\n");
    assert_eq!(
        rewrite(&old, &[moved("a", "m", "()V", 5, &[(4, 1), (2, 3)])]),
        new
    );
}

#[test]
fn a_range_that_ends_in_zero_is_one_line_and_a_backward_one_is_turned() {
    let old = "A -> a:\n    1:3:void f():45:0 -> m\n    4:0:void f():50:50 -> m\n    7:5:void f():62:60 -> m\n";
    let new = "A -> a:\n    0:1:void f():45:0 -> m\n    2:2:void f():50:50 -> m\n    3:7:void f():61:61 -> m\n";
    assert_eq!(
        rewrite(old, &[moved("a", "m", "()V", 7, &[(3, 1), (4, 2), (6, 3)])]),
        new
    );
}

#[test]
fn an_appended_mapping_is_kept() {
    let appended = "# compiler: L8\n# pg_map_id: 1\nj$.A -> j$.a:\n    1:2:void f():3:3 -> a\n";
    let new = rewrite(&(fixture() + appended), &fixture_moves());
    assert!(
        new.ends_with(&format!(
            "    2:7:int m(int,int,int[]):2:2 -> a\n{appended}"
        )),
        "{new}"
    );
}

#[test]
fn lines_that_a_call_site_refers_to_get_out_of_the_way() {
    let old = "\
Outline -> a:
    1:9:int outline() -> a
# { 'id':'com.android.tools.r8.outline' }
Caller -> b:
    1:1:void Other.inlined():42:42 -> s
    4:4:int caller(int):98:98 -> s
    5:5:int caller(int):100:100 -> s
    27:27:int caller(int):0:0 -> s
# { 'id':'com.android.tools.r8.outlineCallsite', 'positions': { '3': 4, '7': 5 }, 'outline':'La;a()I'}
";
    let moves = [
        moved("a", "a", "()I", 9, &[(3, 1), (7, 2)]),
        moved("b", "s", "(I)I", 30, &[(1, 1), (27, 4)]),
    ];
    // The `proguard` crate reads only strict JSON.
    let strict = |mapping: &str| mapping.replace('\'', "\"");
    let new = strict(&rewrite(old, &moves));
    for (old_line, new_line, original) in [(3, 1, ":98)"), (7, 2, ":100)")] {
        let expected = retrace(&strict(old), &[("a.a", old_line), ("b.s", 27)]);
        assert!(expected.contains(original), "{expected}");
        assert_eq!(
            retrace(&new, &[("a.a", new_line), ("b.s", 4)]),
            expected,
            "{new}"
        );
    }
}

#[test]
fn a_method_stays_unless_the_mapping_can_follow_it() {
    let text = "\
A -> a:
    void noLines() -> a
    2:5:void gap():7:7 -> b
    0:5:void one():7:7 -> c
    3:8:void other():9:9 -> c
    void one() -> f
    void other() -> f
    0:5:void outline():1:1 -> d
      # {\"id\":\"com.android.tools.r8.outline\"}
    0:5:void caller():0:0 -> e
      # {\"id\":\"com.android.tools.r8.outlineCallsite\",\"positions\":{\"1\":7}}
";
    let mapping = Mapping::parse(text.as_bytes()).unwrap();
    let can_follow =
        |method, descriptor: &str| mapping.can_follow("a", method, &[descriptor.to_owned()]);
    for method in ["a", "b", "e", "unlisted"] {
        assert!(can_follow(method, "()V"), "{method}");
    }
    for method in ["c", "d", "f", "two words", "line\nbreak", "", "a->b"] {
        assert!(!can_follow(method, "()V"), "{method}");
    }
    assert!(!can_follow("unlisted", "(Ltwo words;)V"));
    assert!(!mapping.can_follow("", "unlisted", &["()V".to_owned()]));
}

#[test]
fn what_the_mapping_does_not_list_stands_for_itself() {
    let old = "\
com.example.A -> a:
    void noLines() -> m
    int field -> f
# compiler: L8
j$.B -> j$.b:
";
    let in_file = |name: &str, moved| MovedLines {
        source_file: Some(name.to_owned()),
        ..moved
    };
    let moves = [
        in_file(
            "A.kt",
            moved("a", "kept", "([[La;J)La;", 9, &[(7, 0), (7, 2), (9, 4)]),
        ),
        in_file("A.kt", moved("a", "m", "()V", 9, &[(8, 0)])),
        in_file("\"C\".kt", moved("x.C", "<init>", "()V", 3, &[(2, 0)])),
    ];
    let new = r#"com.example.A -> a:
    0:9:void noLines():8:8 -> m
    int field -> f
    0:3:com.example.A kept(com.example.A[][],long):7:7 -> kept
    4:9:com.example.A kept(com.example.A[][],long):9:9 -> kept
# compiler: L8
j$.B -> j$.b:
x.C -> x.C:
# {"id":"sourceFile","fileName":"\"C\".kt"}
    0:3:void <init>():2:2 -> <init>
"#;
    assert_eq!(rewrite(old, &moves), new);
}

#[test]
fn a_mapping_names_the_latest_revision_of_each_file() {
    let revision = |classes, lines| Revision {
        classes,
        lines,
        input_crc32: lines as u32 + 100,
    };
    for start in [Mapping::empty().rewrite(&[], &[]), fixture()] {
        let mut text = start;
        for revisions in [&[revision(1, 10), revision(2, 20)][..], &[revision(1, 11)]] {
            let next = Mapping::parse(text.as_bytes())
                .unwrap()
                .rewrite(&[], revisions);
            text = next;
        }
        let mapping = Mapping::parse(text.as_bytes()).unwrap();
        assert_eq!(
            [1, 2, 3].map(|it| mapping.revision_of(it)),
            [Some(11), Some(20), None]
        );
        assert!(mapping.has_revision(11) && !mapping.has_revision(10));
        assert!(
            [110, 120, 111]
                .iter()
                .all(|&it| mapping.is_rewritten_from(it))
        );
    }
}

#[test]
fn random_moves_retrace_as_before() {
    let mut state = 1u64;
    let mut below = |bound: u32| {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (state >> 33) as u32 % bound
    };
    for _ in 0..500 {
        let (mut old, mut next) = ("A -> a:\n".to_owned(), 1);
        for _ in 0..1 + below(6) {
            let (last, line) = (next + below(5), 10 + below(50));
            let original = [
                format!(":{line}:{line}"),
                format!(":{line}:{}", line + last - next),
                String::new(),
            ];
            let original = &original[below(3) as usize];
            match below(2) {
                0 => writeln!(old, "    {next}:{last}:void f(){original} -> m"),
                _ => writeln!(
                    old,
                    "    {next}:{last}:void B.g(){original} -> m\n    {next}:{last}:void f():7 -> m"
                ),
            }
            .unwrap();
            next = last + 1;
        }
        writeln!(old, "    {next}:{next}:void overload():99:99 -> m").unwrap();
        let new_lines: Vec<_> = (1..40).filter(|_| below(3) == 0).collect();
        let mut lines: Vec<_> = new_lines
            .into_iter()
            .map(|new| (1 + below(next - 1), new))
            .collect();
        let new = rewrite(
            &old,
            &[group(
                "a",
                "m",
                vec![
                    MovedMethod {
                        old_lines: 1..=next - 1,
                        new_lines: 1..=40,
                        ..method("()V", 0, &lines)
                    },
                    MovedMethod {
                        old_lines: next..=next,
                        new_lines: 1001..=1002,
                        ..method("(I)V", 0, &[(next, 1001)])
                    },
                ],
            )],
        );
        lines.push((next, 1001));
        for (old_line, new_line) in lines {
            assert_eq!(
                retrace(&new, &[("a.m", new_line)]),
                retrace(&old, &[("a.m", old_line)]),
                "{old}\n{new}"
            );
        }
    }
}

#[test]
fn damage_is_refused_with_its_line() {
    let good = fixture();
    let cases = [
        (good.replace("16:16:int", "16:x:int"), 13, "not a number"),
        (good.replace("16:16:int ", "16: 16:"), 13, "no return type"),
        (good.replace("Shop -> a.b:", "Shop -> a.b"), 6, "colon"),
        (good.replace(":20:20 -> a", ":20:2"), 8, "no \"->\""),
        (good.replace("{\"2\":13,", "{\"2\","), 10, "call site"),
        (good.replace(":20:20", ":21:21"), 5, "pg_map_hash"),
        (
            good.lines()
                .take(12)
                .flat_map(|line| [line, "\n"])
                .collect(),
            5,
            "pg_map_hash",
        ),
        ("    int a -> b\n".to_owned(), 1, "before the first class"),
        (good.replace('\n', "\r"), 1, "CR alone"),
        (String::new(), 1, "no class"),
    ];
    for (text, line, cause) in cases {
        let error = Mapping::parse(text.as_bytes()).err().unwrap();
        assert!(
            error.place == Place::Line(line) && error.reason.contains(cause),
            "{error}"
        );
    }
    let utf16: Vec<u8> = format!("\u{feff}{good}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert!(
        Mapping::parse(&utf16)
            .err()
            .unwrap()
            .reason
            .contains("UTF-8")
    );
}

#[test]
fn whatever_is_accepted_is_rewritten_to_a_mapping() {
    let without_hash = fixture().replace("pg_map_hash", "none");
    for damaged in with_flipped_bits(without_hash.as_bytes()) {
        if let Ok(mapping) = Mapping::parse(&damaged) {
            assert!(Mapping::parse(mapping.rewrite(&fixture_moves(), &[]).as_bytes()).is_ok());
        }
    }
}
