//! Stack traces before and after, with lines from `dexdump` or ART, retraced by the `proguard` crate.

use crate::*;
use dexalloc_testkit::{Oracle, TempDir, Throwing, corpus, scratch, throwing_instructions, tool};
use proguard::{ProguardMapper, ProguardMapping};
use std::collections::{BTreeMap, HashSet};

/// An instruction, and its frames. Without a line it has none, since a retracer can then only guess.
type Retraced = (String, Option<String>);

/// Code, and the mapping that goes with it.
pub struct Build {
    pub code: PathBuf,
    pub mapping: String,
}

/// The input, the output without `--mapping`, and the output with it.
fn three_builds(code: &Path, mapping: &Path, options: &[&str], folder: &TempDir) -> [Build; 3] {
    let name = code.file_name().unwrap().display();
    let [plain, mapped, new_mapping] =
        ["plain", "mapped", "map"].map(|it| folder.path().join(format!("{it}-{name}")));
    messages(optimize(code, &plain).args(options));
    let summary = messages(with_mapping(
        optimize(code, &mapped).args(options),
        mapping,
        &new_mapping,
    ));
    assert_eq!(
        summary.contains("upload and keep"),
        moves_lines(mapping),
        "{summary}"
    );
    [
        (code.to_owned(), mapping),
        (plain, mapping),
        (mapped, &new_mapping),
    ]
    .map(|(code, mapping)| Build {
        code,
        mapping: fs::read_to_string(mapping).unwrap(),
    })
}

/// Whether `--mapping` alone makes lines move. Below API 26, the shared tables of R8 3.3 count from 0 and not from 1.
/// dexalloc takes those for ordinary tables, whose lines stay unless `--debug-info addresses` is given.
fn moves_lines(mapping: &Path) -> bool {
    let text = fs::read_to_string(mapping).unwrap();
    !text.contains("# compiler_version: 3.3.28\n# min_api: 21\n")
}

fn with_mapping<'a>(
    command: &'a mut Command,
    mapping: &Path,
    new_mapping: &Path,
) -> &'a mut Command {
    command
        .arg("--mapping")
        .arg(mapping)
        .arg("--mapping-out")
        .arg(new_mapping)
}

fn gson_builds() -> Option<[(PathBuf, PathBuf); 2]> {
    let build = |name| {
        Some((
            corpus(&format!("{name}.dex"))?,
            corpus(&format!("{name}.map"))?,
        ))
    };
    Some([build("gson.r8")?, build("gson.r8-api21")?])
}

impl Build {
    fn mapper(&self) -> ProguardMapper<'_> {
        ProguardMapper::new(ProguardMapping::new(self.mapping.as_bytes()))
    }

    fn size(&self) -> u64 {
        self.code.metadata().unwrap().len()
    }

    /// The methods, as in `a.b.name`, for which the mapping has ranges of lines, but none that starts at 0.
    fn methods_without_line_zero(&self) -> HashSet<String> {
        let (mut class, mut with_ranges, mut with_zero) = ("", HashSet::new(), HashSet::new());
        for (old, new) in self.mapping.lines().filter_map(|it| it.split_once(" -> ")) {
            if let Some(name) = new.strip_suffix(':') {
                class = name;
            } else if old.starts_with("    0:") {
                with_zero.insert(format!("{class}.{new}"));
            } else if old.trim_start().starts_with(|it: char| it.is_ascii_digit()) {
                with_ranges.insert(format!("{class}.{new}"));
            }
        }
        &with_ranges - &with_zero
    }

    /// For each method, each throwing instruction with its frames for two kinds of exception.
    pub fn frames(&self, min_sdk: u32, dexdump: &Path) -> BTreeMap<String, Vec<Retraced>> {
        // The crate takes line 0 for an unknown line, where R8's retrace takes it for address 0. So that gets a stand-in.
        const ZERO: &str = "9999999";
        let moved = |line: &str| match line
            .strip_prefix("    0:")
            .and_then(|rest| rest.split_once(':'))
        {
            Some((_, rest)) => format!("    {ZERO}:{ZERO}:{rest}"),
            None => line.to_owned(),
        };
        let of_zero: String = self.mapping.split_inclusive('\n').map(moved).collect();
        let (mapper, mapper_of_zero) = (self.mapper(), ProguardMapper::from(&of_zero[..]));
        let retrace = |method: &str, instruction: &Throwing| {
            let (mapper, line) = match instruction.line.unwrap_or(instruction.pc) {
                0 => (&mapper_of_zero, ZERO.to_owned()),
                line => (&mapper, line.to_string()),
            };
            let method = method.split(':').next().unwrap();
            let trace =
                |class| format!("java.lang.{class}: x\n    at {method}(SourceFile:{line})\n");
            let frames = mapper
                .remap_stacktrace(&(trace("Error") + &trace("NullPointerException")))
                .unwrap();
            // The crate makes up a file's name for a line that the mapping does not list.
            let without_file = |frame: &str| match (frame.split_once('('), frame.rsplit_once(':')) {
                (Some((name, _)), Some((_, line))) => {
                    format!("{name}:{}\n", line.replace(ZERO, "0"))
                }
                _ => frame.to_owned(),
            };
            frames.lines().map(without_file).collect::<String>()
        };
        let without_line_zero = self.methods_without_line_zero();
        let of_method = |(method, instructions): (String, Vec<Throwing>)| {
            let shows_addresses = min_sdk >= 26 && instructions.iter().all(|it| it.line.is_none());
            // R8 3.3 lists no range for the code that it makes up at the start of a merged method.
            let is_zero_unknown = without_line_zero.contains(method.split(':').next().unwrap());
            let retraced = |it: &Throwing| {
                let frames = match it.line.or(shows_addresses.then_some(it.pc)) {
                    None => None,
                    Some(0) if is_zero_unknown => None,
                    Some(_) => Some(retrace(&method, it)),
                };
                (it.what.clone(), frames)
            };
            let frames = instructions.iter().map(retraced).collect();
            (method, frames)
        };
        throwing_instructions(dexdump, &self.code)
            .into_iter()
            .map(of_method)
            .collect()
    }
}

/// Some instructions are removed, as repeated loads are; the others stay in their order.
#[track_caller]
fn assert_same_frames(input: &Build, outputs: &[Build], min_sdk: u32, dexdump: &Path) {
    let before = input.frames(min_sdk, dexdump);
    for output in outputs {
        let mut kept = 0;
        for (method, frames) in output.frames(min_sdk, dexdump) {
            let mut originals = before[&method].iter();
            for frames in &frames {
                assert!(
                    originals.any(|original| original == frames
                        || (original.0 == frames.0 && original.1.is_none())),
                    "{method} of {:?}: {frames:?} is none of {:?}",
                    output.code,
                    before[&method]
                );
            }
            kept += frames.len();
        }
        assert!(
            kept > 5000 && kept * 10 > before.values().flatten().count() * 9,
            "{kept}"
        );
    }
}

fn assert_each_mode_keeps_the_frames(code: &Path, mapping: &Path, min_sdk: u32, dexdump: &Path) {
    for options in [&[][..], &["--force-rewrite"]] {
        let folder = scratch();
        let [input, plain, mapped] = three_builds(code, mapping, options, &folder);
        let [code_out, mapping_out] =
            ["addresses", "addresses.txt"].map(|name| folder.path().join(name));
        messages(with_mapping(
            optimize(code, &code_out)
                .args(options)
                .arg("--debug-info=addresses"),
            mapping,
            &mapping_out,
        ));
        let addresses = Build {
            code: code_out,
            mapping: fs::read_to_string(mapping_out).unwrap(),
        };
        if options.is_empty() {
            let sizes = [&addresses, &mapped, &plain, &input].map(Build::size);
            assert!(
                sizes.is_sorted() && sizes[0] < sizes[2],
                "{code:?}: {sizes:?}"
            );
        }
        assert_ne!(addresses.mapping, input.mapping);
        assert_same_frames(&input, &[plain, mapped, addresses], min_sdk, dexdump);
    }
}

#[test]
fn every_throwing_instruction_of_gson_retraces_to_the_same_frames() {
    let (Some(builds), Some(dexdump)) = (gson_builds(), tool("dexdump")) else {
        return;
    };
    for ((code, mapping), min_sdk) in builds.iter().zip([26, 21]) {
        assert_each_mode_keeps_the_frames(code, mapping, min_sdk, &dexdump);
    }
}

#[test]
#[ignore = "the shipped apps are on GitHub; scripts/check-large-apps runs this"]
fn every_throwing_instruction_of_shipped_apps_retraces_to_the_same_frames() {
    for (name, min_sdk) in [
        ("circletosearch.aab", 29),
        ("filmify.aab", 21),
        ("noteit.aab", 21),
    ] {
        let (Some(bundle), Some(dexdump)) = (corpus(name), tool("dexdump")) else {
            return;
        };
        // `dexdump` reads no bundle.
        let folder = scratch();
        let [code, mapping] = ["app.jar", "mapping.txt"].map(|name| folder.path().join(name));
        let in_base = |entry: Entry| {
            Some(Entry::new(
                entry.name.strip_prefix("base/dex/")?,
                entry.contents,
            ))
        };
        write_archive(
            &entries(&bundle)
                .into_iter()
                .filter_map(in_base)
                .collect::<Vec<_>>(),
            &code,
        );
        fs::write(
            &mapping,
            contents(
                &bundle,
                "BUNDLE-METADATA/com.android.tools.build.obfuscation/proguard.map",
            ),
        )
        .unwrap();
        assert_each_mode_keeps_the_frames(&code, &mapping, min_sdk, &dexdump);
    }
}

#[test]
fn exceptions_thrown_on_art_retrace_to_the_same_frames() {
    let (Some(art), Some(gson)) = (Oracle::find(), gson_builds()) else {
        return;
    };
    let folder = scratch();
    let provoke = folder.path().join("provoke.dex");
    art.compile_java(&[fixture("src/Provoke.java")], &[], &provoke);
    let retraced = |code: &Path, mapping: &Path, classes: &[&str]| {
        let builds = three_builds(code, mapping, &["--force-rewrite"], &folder);
        let traces = builds
            .each_ref()
            .map(|build| art.run(&[&provoke, &build.code], "Provoke", classes));
        if moves_lines(mapping) {
            assert_ne!(traces[2], traces[0], "no line has moved");
        }
        let [before, plain, mapped] =
            [0, 1, 2].map(|i| builds[i].mapper().remap_stacktrace(&traces[i]).unwrap());
        // A frame outside the mapping shows its file, which is unknown while there is no debug item.
        let [before, plain, mapped] =
            [before, plain, mapped].map(|it| it.replace("Unknown Source", "SourceFile"));
        assert_eq!(plain, before);
        assert_eq!(mapped, before);
        before
    };

    let traces = retraced(&fixture("app.apk"), &fixture("mapping.txt"), &["a.b"]);
    for expected in [
        "ArithmeticException: thrown\n    at com.example.Prices.ratio(Prices.java:31)\n    at com.example.Shop.lookup(Shop.java:21)\n\n",
        "IndexOutOfBoundsException: thrown\n    at com.example.Shop.lookup(Shop.java:22)\n\n",
        "NullPointerException: thrown\n    at com.example.Shop.share(Shop.java:41)\n\n",
        "ClassCastException: thrown\n    at com.example.Label.text(Label.java:5)\n    at com.example.Label.width(Label.java:12)\n",
        "wrap(Shop.java:51)",
        "wrap(Shop.java:61)",
        "one(Shop.java:71)",
    ] {
        assert!(traces.contains(expected), "{expected} is not in {traces}");
    }
    for (code, mapping) in gson {
        let text = fs::read_to_string(&mapping).unwrap();
        let classes = text
            .lines()
            .filter_map(|line| line.strip_suffix(':')?.split_once(" -> "))
            .map(|names| names.1);
        let classes: Vec<_> = classes.filter(|class| !class.contains("REMOVED")).collect();
        let thrown = retraced(&code, &mapping, &classes)
            .matches(": thrown")
            .count();
        assert!(thrown > 500, "{thrown}");
    }
}

#[test]
fn a_bundle_carries_the_new_mapping() {
    let folder = scratch();
    let [_, plain, mapped] = &three_builds(
        &fixture("app.aab"),
        &fixture("mapping.txt"),
        &[MOVE_LINES],
        &folder,
    );
    assert_ne!(mapped.mapping, plain.mapping);
    for build in [plain, mapped] {
        let inside = contents(
            &build.code,
            "BUNDLE-METADATA/com.android.tools.build.obfuscation/proguard.map",
        );
        assert_eq!(String::from_utf8(inside).unwrap(), build.mapping);
    }
}

#[test]
fn line_ends_and_a_byte_order_mark_make_no_difference() {
    let folder = scratch();
    let clean = fs::read_to_string(fixture("mapping.txt")).unwrap();
    let [mapping, apk] = ["mapping.txt", "out.apk"].map(|name| folder.path().join(name));
    let [from_clean, from_windows] = [
        clean.clone(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
    ]
    .map(|text| {
        fs::write(&mapping, text).unwrap();
        messages(with_mapping(
            optimize(&fixture("app.apk"), &apk).arg(MOVE_LINES),
            &mapping,
            &mapping,
        ));
        (
            fs::read_to_string(&mapping).unwrap(),
            fs::read(&apk).unwrap(),
        )
    });
    assert_ne!(from_clean.0, clean);
    assert_eq!(from_windows, from_clean);
}

#[test]
fn a_damaged_or_foreign_mapping_is_refused() {
    let folder = scratch();
    let [mapping, new_mapping, output] =
        ["old.txt", "new.txt", "out"].map(|name| folder.path().join(name));
    let (apk, unmarked) = (fixture("app.apk"), testdata("sample/sample.dex"));
    messages(with_mapping(
        optimize(&apk, &output).arg(MOVE_LINES),
        &fixture("mapping.txt"),
        &new_mapping,
    ));
    let [good, rewritten] =
        [&fixture("mapping.txt"), &new_mapping].map(|path| fs::read_to_string(path).unwrap());
    for (input, text, cause) in [
        (
            &apk,
            good.replace("pg_map_id: ", "pg_map_id: 0"),
            "another build",
        ),
        (&apk, good.replace("pg_map_id", "nothing"), "another build"),
        (&unmarked, good.clone(), "another build"),
        (&apk, rewritten, "earlier run"),
        (&apk, good.replace(" -> c", " c"), "line 23"),
        (&apk, good.replace(":50:50", ":55:55"), "pg_map_hash"),
    ] {
        fs::write(&mapping, text).unwrap();
        let mut command = optimize(input, &output);
        assert_refused(
            with_mapping(&mut command, &mapping, &new_mapping),
            folder.path(),
            &["old.txt", cause],
        );
    }
}

#[test]
fn an_upload_is_asked_for_only_if_a_line_has_moved() {
    let folder = scratch();
    let mut command = optimize(&fixture("app.aab"), &folder.path().join("out.aab"));
    command
        .arg("--mapping-out")
        .arg(folder.path().join("out.txt"));
    assert!(messages(command.arg(MOVE_LINES)).contains("upload and keep"));
    let summary = messages(command.arg("--exclude=*"));
    assert!(summary.contains("no line has moved") && !summary.contains("upload and keep"));
}
