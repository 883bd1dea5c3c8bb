//! An edit that overfills a table of ids, so that classes move to a new DEX file and the profile must follow.

use crate::profiles::word;
use crate::*;
use dexalloc::{NamedFile, Options};
use dexalloc_testkit::{Oracle, Smali, scratch};
use std::collections::BTreeSet;

const CLASSES: usize = 37;
/// Each class calls all of these under its own name, which makes 64,750 method ids.
const INHERITED: usize = 1_750;
/// The added class declares the rest of the 70,000.
const DECLARED: usize = 5_250;
const PROFILE: &str = "assets/dexopt/baseline.prof";

const ADDED: &str = "
    .class public LAdded;
    .super Ljava/lang/Object;
    .method public static print(I)V
        .locals 1
        sget-object v0, Ljava/lang/System;->out:Ljava/io/PrintStream;
        invoke-virtual {v0, p0}, Ljava/io/PrintStream;->println(I)V
        return-void
    .end method";

fn static_method(name: &str, body: &str) -> String {
    format!(".method public static {name}\n.locals 1\n{body}\nreturn-void\n.end method\n")
}

fn classes() -> Vec<String> {
    let count = "sget v0, LBase;->calls:I\nadd-int/lit8 v0, v0, 1\nsput v0, LBase;->calls:I";
    let counters = (0..INHERITED).map(|number| static_method(&format!("m{number}()V"), count));
    let runs = (0..CLASSES).map(|class| format!("invoke-static {{}}, LC{class};->run()V\n"));
    let base = format!(
        ".class public LBase;\n.super Ljava/lang/Object;\n.field public static calls:I\n{}{}",
        counters.collect::<String>(),
        static_method("main([Ljava/lang/String;)V", &runs.collect::<String>())
    );
    let run = static_method("run()V", "");
    let others =
        (0..CLASSES).map(|class| format!(".class public LC{class};\n.super LBase;\n{run}"));
    others.chain([base]).collect()
}

/// The names of the type ids and the method ids of a DEX file whose strings are short.
fn ids(dex: &[u8]) -> [Vec<String>; 2] {
    let table = |header: usize, size: usize| {
        let start = word(dex, header + 4) as usize;
        dex[start..start + size * word(dex, header) as usize].chunks(size)
    };
    let string = |id: &[u8]| {
        let at = word(id, 0) as usize;
        String::from_utf8_lossy(&dex[at + 1..][..usize::from(dex[at])]).into_owned()
    };
    let strings: Vec<String> = table(0x38, 4).map(string).collect();
    let types: Vec<String> =
        (table(0x40, 4).map(|id| strings[word(id, 0) as usize].clone())).collect();
    let method = |id: &[u8]| {
        let (class, name) = (word(id, 0) as u16, word(id, 4));
        format!("{}{}", types[usize::from(class)], strings[name as usize])
    };
    let methods = table(0x58, 8).map(method).collect();
    [types, methods]
}

/// The classes, the hot methods and the start-up methods that a profile names.
type Named = [BTreeSet<String>; 3];

/// A profile of version 010 for one file.
fn profile_of(dex: &[u8], [classes, hot, startup]: &Named) -> Vec<u8> {
    let [types, methods] = ids(dex);
    let steps = |all: &[String], chosen: &BTreeSet<String>| {
        let indices = (0u16..).zip(all).filter(|(_, name)| chosen.contains(*name));
        let step = |last: &mut u16, (index, _)| Some(index - std::mem::replace(last, index));
        indices.scan(0, step).collect::<Vec<u16>>()
    };
    let mut flags = vec![0u8; (2 * methods.len()).div_ceil(8)];
    for (index, name) in methods.iter().enumerate() {
        flags[index / 8] |= u8::from(startup.contains(name)) << (index % 8);
    }
    let sizes = [11 | classes.len() << 16, 4 * hot.len()];
    let header = [
        sizes[0] as u32,
        sizes[1] as u32,
        Entry::new("", dex).crc32(),
        methods.len() as u32,
    ];
    let mut data: Vec<u8> = header.into_iter().flat_map(u32::to_le_bytes).collect();
    data.extend(b"classes.dex");
    data.extend(
        steps(&methods, hot)
            .into_iter()
            .flat_map(|step| u32::from(step).to_le_bytes()),
    );
    data.extend(
        steps(&types, classes)
            .into_iter()
            .flat_map(u16::to_le_bytes),
    );
    data.extend(flags);
    let mut deflated = Vec::new();
    let mut encoder = flate2::read::ZlibEncoder::new(&data[..], Default::default());
    encoder.read_to_end(&mut deflated).unwrap();
    let lengths = [data.len(), deflated.len()].map(|length| (length as u32).to_le_bytes());
    [&b"pro\x00010\0\x01"[..], &lengths.concat(), &deflated].concat()
}

/// What the profile in an APK names, by DEX file.
fn named_by_profile(apk: &Path) -> Vec<Named> {
    let (profile, mut data) = (contents(apk, PROFILE), Vec::new());
    let mut decoder = flate2::read::ZlibDecoder::new(&profile[17..]);
    decoder.read_to_end(&mut data).unwrap();
    let mut rest = &data[..];
    let mut take = |length: usize| rest.split_off(..length).unwrap();
    let headers: Vec<_> = (0..profile[8])
        .map(|_| {
            let header = take(16);
            (
                header,
                str::from_utf8(take(usize::from(header[0]))).unwrap(),
            )
        })
        .collect();
    let names = |steps: &[u8], size: usize, all: &[String]| {
        let step = |index: &mut usize, step: &[u8]| {
            *index += usize::from(u16::from_le_bytes([step[0], step[1]]));
            Some(all[*index].clone())
        };
        steps.chunks(size).scan(0, step).collect()
    };
    let read = |(header, name): (&[u8], &str)| {
        let dex = Entry::new(name, contents(apk, name));
        let [types, methods] = ids(&dex.contents);
        assert_eq!(
            [8, 12].map(|at| word(header, at)),
            [dex.crc32(), methods.len() as u32]
        );
        let hot = names(take(word(header, 4) as usize), 4, &methods);
        let classes = names(take(2 * (word(header, 0) >> 16) as usize), 2, &types);
        let flags = take((2 * methods.len()).div_ceil(8));
        let startup = methods.into_iter().enumerate();
        let startup = startup.filter(|(index, _)| flags[index / 8] >> (index % 8) & 1 == 1);
        [classes, hot, startup.map(|(_, name)| name).collect()]
    };
    headers.into_iter().map(read).collect()
}

#[test]
fn a_class_and_seventy_thousand_method_ids_are_added() {
    let (Some(smali), Some(art)) = (Smali::find(), Oracle::find()) else {
        return;
    };
    let dex = smali.assemble_text(&classes());
    let every = |step: usize, member: &str| {
        let chosen = (0..CLASSES).step_by(step);
        chosen.map(|class| format!("LC{class};{member}")).collect()
    };
    let named: Named = [every(3, ""), every(3, "run"), every(1, "run")];
    let folder = scratch();
    let [input, output] = ["in.apk", "out.apk"].map(|name| folder.path().join(name));
    let manifest = contents(&fixture("app.apk"), "AndroidManifest.xml");
    let parts = [
        Entry::new("AndroidManifest.xml", manifest),
        Entry::new(PROFILE, profile_of(&dex, &named)),
        Entry::new("classes.dex", dex),
    ];
    write_archive(&parts, &input);

    let declared = (0..DECLARED).map(|number| static_method(&format!("a{number}()V"), ""));
    let added = format!("{ADDED}\n{}", declared.collect::<String>());
    let mut options = Options::default();
    options
        .added_classes
        .push(NamedFile::new("Added.smali", added.into()));
    options.edit_methods(|method| match &method.name()[..] {
        "run" => {
            let class = method.class();
            let call = |number| format!("invoke-static {{}}, {class}->m{number}()V\n");
            method.prepend((0..INHERITED).map(call).collect::<String>());
        }
        "main" => method
            .on_exit("sget $calls, LBase;->calls:I\ninvoke-static {$calls}, LAdded;->print(I)V"),
        _ => {}
    });
    let edited = dexalloc::optimize(&fs::read(input).unwrap(), &options).unwrap();
    assert!(edited.report.warnings.is_empty(), "{:?}", edited.report);
    fs::write(&output, edited.bytes).unwrap();

    art.assert_verifies(&output);
    assert_eq!(art.run(&[&output], "Base", &[]), "64750\n");
    let [first, second] = <[Named; 2]>::try_from(named_by_profile(&output)).unwrap();
    for ((first, second), all) in first.iter().zip(&second).zip(&named) {
        assert!(!second.is_empty() && first.is_disjoint(second));
        assert_eq!(&(first | second), all);
    }
}
