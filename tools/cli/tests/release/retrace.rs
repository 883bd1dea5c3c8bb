//! Stack traces before and after, with lines from `dexdump` or ART, retraced by the `proguard` crate.

use crate::*;
use dexalloc_testkit::{Oracle, TempDir, corpus, scratch, throwing_instructions, tool};
use proguard::{ProguardMapper, ProguardMapping};

/// Code, and the mapping that goes with it.
struct Build {
    code: PathBuf,
    mapping: String,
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
    assert!(summary.contains("upload"), "{summary}");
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

    /// For each method, each throwing instruction with its frames for two kinds of exception.
    fn frames(&self, dexdump: &Path) -> Vec<(String, Vec<String>)> {
        let mapper = self.mapper();
        let retrace = |method: &str, line: u32| {
            let method = method.split(':').next().unwrap();
            let trace =
                |class| format!("java.lang.{class}: x\n    at {method}(SourceFile:{line})\n");
            mapper
                .remap_stacktrace(&(trace("Error") + &trace("NullPointerException")))
                .unwrap()
        };
        let methods =
            throwing_instructions(dexdump, &self.code)
                .into_iter()
                .map(|(method, instructions)| {
                    // R8 leaves out the debug item below API 26 only where the line does not matter.
                    let native_pc = |pc| {
                        if self.mapping.contains("# min_api: 26") {
                            pc
                        } else {
                            0
                        }
                    };
                    let frames = instructions.iter().map(|it| {
                        it.what.clone() + &retrace(&method, it.line.unwrap_or(native_pc(it.pc)))
                    });
                    (method.clone(), frames.collect())
                });
        methods.collect()
    }
}

#[test]
fn every_throwing_instruction_of_gson_retraces_to_the_same_frames() {
    let (Some(builds), Some(dexdump)) = (gson_builds(), tool("dexdump")) else {
        return;
    };
    for ((code, mapping), options) in builds
        .iter()
        .flat_map(|it| [(it, &[][..]), (it, &["--force-rewrite"])])
    {
        let folder = scratch();
        let [input, plain, mapped] = three_builds(code, mapping, options, &folder);
        if options.is_empty() {
            assert!(
                mapped.size() < plain.size() && plain.size() <= input.size(),
                "{code:?}"
            );
        }
        assert_ne!(mapped.mapping, input.mapping);
        let before: std::collections::BTreeMap<_, _> = input.frames(&dexdump).into_iter().collect();
        for output in [plain, mapped] {
            let mut kept = 0;
            // Some are removed, as repeated loads are; the others stay in their order.
            for (method, frames) in output.frames(&dexdump) {
                let mut originals = before[&method].iter();
                for frames in &frames {
                    assert!(
                        originals.any(|original| original == frames),
                        "{method} of {:?}: {frames}",
                        output.code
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
        assert_ne!(traces[2], traces[0], "no line has moved");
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
    let [_, plain, mapped] =
        &three_builds(&fixture("app.aab"), &fixture("mapping.txt"), &[], &folder);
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
            &mut optimize(&fixture("app.apk"), &apk),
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
        &mut optimize(&apk, &output),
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
