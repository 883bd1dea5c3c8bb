//! Reading and writing whole files, with the `dex` crate as a second reader.

use dexalloc_dex::{Body, Container, DexFile, MethodItem, access};
use dexalloc_linking::{ClassTable, Origin, Symbols, TypeId, define_class_file};
use dexalloc_testkit::{corpus, scratch, succeed, testdata, tool};
use sha1::{Digest, Sha1};
use std::fs;
use std::process::Command;

fn fixture(name: &str) -> Vec<u8> {
    fs::read(testdata("container").join(name)).unwrap()
}

fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()) as usize
}

fn repair_checksum(bytes: &mut [u8]) {
    let checksum = simd_adler32::adler32(&&bytes[12..]);
    bytes[8..12].copy_from_slice(&checksum.to_le_bytes());
}

fn copy(container: &Container<'_>, share_code: bool) -> Result<Vec<u8>, dexalloc_model::Error> {
    dexalloc_testkit::replace_code(container, if share_code { 31 } else { 1 }, |_| None)
}

fn method<'a>(dex: &'a DexFile<'_>, name: &str) -> &'a MethodItem {
    dex.methods()
        .iter()
        .find(|method| dex.method_name(method.index).1 == name.as_bytes())
        .unwrap()
}

/// All that the second reader sees of each class.
fn second_reading(bytes: &[u8]) -> Vec<String> {
    let dex = dex_parser::DexReader::from_vec(bytes).unwrap();
    let describe = |class: dex_parser::class::Class| {
        let code: Vec<_> = class
            .methods()
            .filter_map(|method| method.code())
            .map(|code| (code.insns(), code.tries()))
            .collect();
        format!("{class:?} {code:?}")
    };
    dex.classes()
        .map(|class| describe(class.unwrap()))
        .collect()
}

#[test]
fn the_second_reader_finds_the_same_methods_before_and_after() {
    for name in [
        "okhttp.dx.039.dex",
        "okhttp.d8.039.dex",
        "gson.r8-api21.dex",
    ] {
        let Some(path) = corpus(name) else { return };
        let bytes = fs::read(path).unwrap();
        let container = Container::parse(&bytes).unwrap();
        let dex = &container.files()[0];
        let mut ours = dex.methods().iter();
        for class in dex_parser::DexReader::from_vec(&bytes).unwrap().classes() {
            let class = class.unwrap();
            for (theirs, code) in class
                .methods()
                .filter_map(|method| Some((method, method.code()?)))
            {
                let item = ours.next().unwrap();
                let parameters: String = theirs.params().iter().map(ToString::to_string).collect();
                let signature = format!(
                    "{}->{}({parameters}){}",
                    class.jtype(),
                    theirs.name(),
                    theirs.return_type()
                );
                let units: Vec<u8> = code
                    .insns()
                    .iter()
                    .flat_map(|unit| unit.to_le_bytes())
                    .collect();
                assert_eq!(dex.method_signature(item.index), signature);
                assert_eq!(u64::from(item.access), theirs.access_flags().bits());
                assert_eq!(dex.code(item)[16..][..2 * item.units as usize], units);
                assert_eq!(
                    dex.debug_item(item).is_some(),
                    code.debug_info_item().is_some()
                );
            }
        }
        assert!(ours.next().is_none());

        let written = copy(&container, true).unwrap();
        assert!(written.len() <= bytes.len() && written != bytes, "{name}");
        assert_eq!(written[12..32], Sha1::digest(&written[32..])[..]);
        assert!(second_reading(&written) == second_reading(&bytes), "{name}");
    }
}

#[test]
fn every_version_is_kept() {
    for version in [b"035", b"037", b"038", b"039", b"040"] {
        let mut bytes = fixture("hidden.dex");
        bytes[4..7].copy_from_slice(version);
        assert_eq!(
            &copy(&Container::parse(&bytes).unwrap(), false).unwrap()[4..7],
            version
        );
    }
}

#[test]
fn equal_items_are_shared_where_that_is_safe() {
    let shared = |bytes: &[u8]| {
        let container = Container::parse(bytes).unwrap();
        let dex = &container.files()[0];
        let [same, twin, name, twin_name] =
            ["same", "twin", "name", "twinName"].map(|name| method(dex, name));
        (
            same.debug == twin.debug,
            same.code == twin.code && same.shares_code,
            name.code == twin_name.code,
        )
    };
    let rewritten =
        |bytes: &[u8], share_code| copy(&Container::parse(bytes).unwrap(), share_code).unwrap();
    let input = fixture("whole.dex");
    assert_eq!(shared(&input), (false, false, false));
    assert_eq!(shared(&rewritten(&input, false)), (true, false, false));
    let input = rewritten(&input, true);
    assert_eq!(shared(&input), (true, true, false));
    assert_eq!(shared(&rewritten(&input, false)), (true, true, false));
}

#[test]
fn an_edit_of_one_sharer_leaves_the_other_alone() {
    let input = copy(&Container::parse(&fixture("whole.dex")).unwrap(), true).unwrap();
    let container = Container::parse(&input).unwrap();
    let dex = &container.files()[0];
    let (mut body, mut code) = (Body::default(), Vec::new());
    body.decode(dex.code(method(dex, "twin"))).unwrap();
    body.insns[0].imm = 2;
    body.encode(&mut code).unwrap();
    let replace = |position: usize| {
        let is_twin = dex.methods()[position].index == method(dex, "twin").index;
        is_twin.then(|| (code.clone(), Some(vec![9, 1, 0, 0x0e, 0])))
    };
    let output = dexalloc_testkit::replace_code(&container, 31, replace).unwrap();
    let container = Container::parse(&output).unwrap();
    let dex = &container.files()[0];
    let literal_and_line = |name| {
        (
            dex.code(method(dex, name))[19],
            dex.debug_item(method(dex, name)).unwrap()[0],
        )
    };
    assert_eq!(
        [literal_and_line("same"), literal_and_line("twin")],
        [(1, 7), (2, 9)]
    );
}

#[test]
fn a_word_is_respelled_in_every_file_unless_that_could_break_the_order() {
    let input = fixture("joined.dex");
    let container = Container::parse(&input).unwrap();
    assert_eq!(container.respelled("nowhere", "NOWHERE").unwrap(), None);
    let output = container.respelled("Object;", "Objecu;").unwrap().unwrap();
    // Parsing checks each checksum.
    for dex in Container::parse(&output).unwrap().files() {
        assert!(dex.ids().strings.contains(&&b"Ljava/lang/Objecu;"[..]));
    }
    assert!(
        container
            .respelled("Ljava/lang/Object", "Xjava/lang/Object")
            .is_err()
    );
    assert!(container.respelled("Object;", "Thing;").is_err());
}

#[test]
fn a_container_keeps_its_files_and_their_shared_strings() {
    let input = fixture("joined.dex");
    let output = copy(&Container::parse(&input).unwrap(), false).unwrap();
    let second = word(&output, 0x20);
    assert_eq!(second + word(&output, second + 0x20), output.len());
    for (start, end) in [(0, second), (second, output.len())] {
        let file = &output[start..end];
        assert_eq!(file[..8], *b"dex\n041\0");
        assert_eq!(
            [0x24, 0x68, 0x6c, 0x70, 0x74].map(|at| word(file, at)),
            [0x78, 0, 0, output.len(), start]
        );
        assert_eq!(file[12..32], Sha1::digest(&file[32..])[..]);
        assert_eq!(
            word(file, 0x3c),
            second + 0x78,
            "both use the string ids of the second"
        );
        assert!((start..end).contains(&word(file, 0x34)));
    }
    let container = Container::parse(&output).unwrap();
    let methods: Vec<_> = container
        .files()
        .iter()
        .map(|dex| dex.method_signature(dex.methods()[0].index))
        .collect();
    assert_eq!(
        methods,
        [
            "Lfixture/First;->main([Ljava/lang/String;)V",
            "Lfixture/Second;->twice(I)I"
        ]
    );
}

#[test]
fn symbols_resolve_fields_and_call_sites() {
    let bytes = fixture("whole.dex");
    let container = Container::parse(&bytes).unwrap();
    let dex = &container.files()[0];
    let mut table = ClassTable::default();
    table.add_dex(dex, Origin::App(0), true);
    let whole = table.find(b"Lfixture/Whole;").unwrap();
    assert!(table.is_subtype(whole, TypeId::CLONEABLE));
    assert_eq!(
        table.class(whole).unwrap().methods.len(),
        dex.methods().len() + 1,
        "the native one too"
    );

    let symbols = Symbols::of(dex, &table).unwrap();
    let access = |name: &[u8]| {
        let field = symbols
            .fields
            .iter()
            .find(|field| symbols.strings[field.name as usize] == name)
            .unwrap();
        field.resolved.map(|resolved| resolved.access)
    };
    assert_eq!(
        [&b"count"[..], b"NAME", b"NEW"].map(access),
        [
            Some(access::VOLATILE),
            Some(access::STATIC | access::FINAL),
            None
        ]
    );
    let site = &symbols.protos[symbols.call_sites[0] as usize];
    assert_eq!(
        (site.return_type, symbols.parameters_of(site)),
        (TypeId::LONG, &[TypeId::LONG][..])
    );
    assert_eq!(symbols.method_handles, 2);
    assert_eq!(
        dex.classes_with_annotated_member(b"Lfixture/Note;"),
        Ok(vec![true])
    );
    assert_eq!(
        dex.classes_with_annotated_member(b"Ljava/lang/Object;"),
        Ok(vec![false])
    );
}

#[test]
fn damage_is_named_with_its_offset() {
    let good = fixture("whole.dex");
    let refusal = |at: usize, new: &[u8]| {
        let mut bytes = good.clone();
        bytes[at..at + new.len()].copy_from_slice(new);
        repair_checksum(&mut bytes);
        Container::parse(&bytes)
            .and_then(|container| container.check_sections())
            .unwrap_err()
            .to_string()
    };
    let (map, methods) = (word(&good, 0x34), word(&good, 0x5c));
    assert_eq!(
        refusal(4, b"036"),
        "at offset 0x4: DEX version 036 is not supported (035 and 037 to 041 are)"
    );
    assert_eq!(
        refusal(0x28, &[0x12, 0x34, 0x56, 0x78]),
        "at offset 0x28: the endian tag is 0x78563412, not 0x12345678"
    );
    assert_eq!(
        refusal(0x38, &[0xff; 4]),
        "at offset 0x38: the string ids run past the end of the file"
    );
    assert!(refusal(methods, &[0xff; 2]).starts_with(&format!(
        "at offset {methods:#x}: type index 65535 is outside"
    )));
    assert!(refusal(map + 4, &[0x77]).starts_with(&format!(
        "at offset {:#x}: the map list has the unknown",
        map + 4
    )));
}

/// With its checksum repaired, a damaged file gets past the first guard.
#[test]
fn whatever_is_accepted_after_damage_is_written_so_that_it_is_accepted_again() {
    for name in ["whole.dex", "hidden.dex", "joined.dex"] {
        let good = fixture(name);
        assert!((0..good.len()).all(|length| Container::parse(&good[..length]).is_err()));
        let (first_end, mut written) = (word(&good, 0x20), 0);
        for (at, mask) in
            (32..good.len()).flat_map(|at| [0x01, 0x04, 0x20, 0xff].map(|mask| (at, mask)))
        {
            let mut bytes = good.clone();
            bytes[at] ^= mask;
            repair_checksum(if at < first_end {
                &mut bytes[..first_end]
            } else {
                &mut bytes[first_end..]
            });
            let Ok(container) = Container::parse(&bytes) else {
                continue;
            };
            let mut table = ClassTable::default();
            for dex in container.files() {
                table.add_dex(dex, Origin::App(0), true);
                let _ = (
                    Symbols::of(dex, &table),
                    dex.markers(),
                    dex.classes_with_annotated_member(b"Lfixture/Note;"),
                );
            }
            if let Ok(output) = copy(&container, true) {
                let again =
                    Container::parse(&output).and_then(|container| container.check_sections());
                assert_eq!(again, Ok(()), "{name} with {mask:#x} at {at:#x}");
                written += 1;
            }
        }
        assert!(written > 0);
    }
}

#[test]
fn a_class_file_gives_its_supertypes_and_fields() {
    let Some(javac) = tool("javac") else { return };
    let folder = scratch();
    let source = "package p; class Box extends Thread implements Cloneable {
        static final long BIG = 1L << 40; volatile int[] größe; Runnable make() { return () -> {}; } }";
    fs::write(folder.path().join("Box.java"), source).unwrap();
    succeed(
        Command::new(javac)
            .args(["-encoding", "UTF-8", "Box.java"])
            .current_dir(folder.path()),
    );
    let bytes = fs::read(folder.path().join("Box.class")).unwrap();
    let mut table = ClassTable::default();
    define_class_file(&bytes, &mut table).unwrap();
    let [class, thread, ints] =
        [&b"Lp/Box;"[..], b"Ljava/lang/Thread;", b"[I"].map(|name| table.find(name).unwrap());
    assert!(table.is_subtype(class, thread) && table.is_subtype(class, TypeId::CLONEABLE));
    assert_eq!(
        table
            .resolve_field(class, "größe".as_bytes(), ints)
            .unwrap()
            .access,
        access::VOLATILE
    );
    assert!(table.resolve_field(class, b"BIG", TypeId::LONG).is_some());
    let error = define_class_file(&bytes[..100], &mut table).unwrap_err();
    assert_eq!(error.reason, "the class file is damaged");
}
