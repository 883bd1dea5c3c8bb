//! A Java program through the real R8, D8, retrace and bundletool, all of which bundletool's JAR holds.

use crate::*;
use dexalloc_testkit::{Oracle, TempDir, corpus, scratch, succeed, tool};

const GSON: &str = "/usr/share/java/gson.jar";
const FRAMEWORK: &str = "/usr/share/android-framework-res/framework-res.apk";
const RULES: &str = "-keep class Orders { public static void main(java.lang.String[]); }
    -keepattributes SourceFile,LineNumberTable,Signature
    -renamesourcefileattribute SourceFile
    -dontwarn **";

/// A folder with the program's class files, in which all commands run.
struct Project {
    folder: TempDir,
    jar: PathBuf,
    java: PathBuf,
}

impl Project {
    fn new() -> Option<Project> {
        let (jar, java) = (
            corpus("bundletool.jar")?,
            tool("java")?.canonicalize().unwrap(),
        );
        let project = Project {
            folder: scratch(),
            jar,
            java,
        };
        let mut javac = project.command(&tool("javac")?, &format!("--release 8 -cp {GSON} -d ."));
        succeed(javac.arg(fixture("src/Orders.java")));
        fs::write(project.path("rules.pro"), RULES).unwrap();
        // This R8 cannot read the records among the JDK's other classes.
        let module = project.java.with_file_name("../jmods/java.base.jmod");
        let is_public_api = |entry: Entry| {
            let name = entry
                .name
                .strip_prefix("classes/")
                .filter(|name| name.starts_with("java/"))?;
            let is_record = entry
                .contents
                .windows(16)
                .any(|name| name == b"java/lang/Record");
            (!is_record).then(|| Entry::new(name, entry.contents))
        };
        let classes: Vec<Entry> = entries(&module)
            .into_iter()
            .filter_map(is_public_api)
            .collect();
        write_archive(&classes, &project.path("java.jar"));
        Some(project)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, program: &Path, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.folder)
            .env("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1")
            .args(arguments.split(' '));
        command
    }

    fn google(&self, class: &str, arguments: &str) -> Command {
        let mut command = self.command(&self.java, "-cp");
        command
            .arg(&self.jar)
            .arg(format!("com.android.tools.{class}"))
            .args(arguments.split(' '));
        command
    }

    /// Makes `app.zip`.
    fn compile(&self, compiler: &str, min_sdk: u32, more: &str) {
        let arguments = format!(
            "--release --min-api {min_sdk} --output app.zip {more}Orders.class {GSON} --lib java.jar"
        );
        succeed(&mut self.google(compiler, &arguments));
    }

    fn shrink(&self, min_sdk: u32) {
        self.compile(
            "r8.R8",
            min_sdk,
            "--pg-conf rules.pro --pg-map-output mapping.txt ",
        );
    }

    fn dexalloc(&self, arguments: &str) -> String {
        messages(&mut self.command(DEXALLOC.as_ref(), arguments))
    }

    fn bundletool(&self, arguments: &str) -> String {
        succeed(&mut self.google("build.bundletool.BundleToolMain", arguments))
    }

    /// What the program prints on ART, and that after R8's retrace.
    fn traces(&self, art: &Oracle, app: &str, mapping: &str) -> [String; 2] {
        let printed = art.run(&[&self.path(app)], "Orders", &[]);
        fs::write(self.path("trace.txt"), &printed).unwrap();
        let retraced =
            succeed(&mut self.google("r8.retrace.Retrace", &format!("{mapping} trace.txt")));
        [printed, retraced]
    }
}

#[test]
fn traces_of_r8_output_retrace_to_the_same_frames_in_each_mode() {
    let (Some(project), Some(art)) = (Project::new(), Oracle::find()) else {
        return;
    };
    for min_sdk in [21, 26] {
        project.shrink(min_sdk);
        let [printed, expected] = project.traces(&art, "app.zip", "mapping.txt");
        assert!(
            expected.contains("Orders.share(Orders.java:38)") && !printed.contains("Orders.share"),
            "{expected}"
        );

        let summary = project.dexalloc("optimize app.zip -o plain.zip --strict");
        assert!(
            summary.contains("--debug-info addresses would"),
            "{summary}"
        );
        assert_eq!(
            project.traces(&art, "plain.zip", "mapping.txt")[1],
            expected
        );
        for (name, mode) in [("mapped", "keep"), ("addresses", "addresses")] {
            let mappings = format!("--mapping mapping.txt --mapping-out {name}.txt");
            project.dexalloc(&format!(
                "optimize app.zip -o {name}.zip --strict --debug-info {mode} {mappings}"
            ));
            let [moved, retraced] =
                project.traces(&art, &format!("{name}.zip"), &format!("{name}.txt"));
            assert_eq!(retraced, expected, "{name} at {min_sdk}");
            assert!(mode == "keep" || moved != printed);
        }
        let sizes = ["addresses.zip", "plain.zip", "app.zip"]
            .map(|name| project.path(name).metadata().unwrap().len());
        assert!(sizes[0] < sizes[1] && sizes[1] < sizes[2], "{sizes:?}");
    }
}

#[test]
fn each_output_of_one_r8_build_has_a_map_id_of_its_own() {
    let (Some(project), Some(art)) = (Project::new(), Oracle::find()) else {
        return;
    };
    // The templates are the defaults of R8 8.12.
    let flags = "--pg-conf rules.pro --pg-map-output app.txt \
        --map-id-template %MAP_HASH --source-file-template r8-map-id-%MAP_ID ";
    project.compile("r8.R8", 26, flags);
    let read = |name: &str| fs::read_to_string(project.path(&format!("{name}.txt"))).unwrap();
    let id_of = |name: &str| {
        let text = read(name);
        let id = text.lines().find_map(|it| it.strip_prefix("# pg_map_id: "));
        id.unwrap().to_owned()
    };
    let optimize = |input: &str, output: &str, flags: &str| {
        let mappings = format!("--mapping {input}.txt --mapping-out {output}.txt");
        project.dexalloc(&format!(
            "optimize {input}.zip -o {output}.zip --strict {mappings} {flags}"
        ))
    };
    let code = |name: &str| contents(&project.path(&format!("{name}.zip")), "classes.dex");
    let mentions = |name: &str, id: &str| {
        code(name)
            .windows(id.len())
            .filter(|it| *it == id.as_bytes())
            .count()
    };
    let [_, expected] = project.traces(&art, "app.zip", "app.txt");
    let mut ids = vec![id_of("app")];
    // The program is too small to pay for its new line tables.
    let full = "--debug-info addresses --force-rewrite";
    let fast = &format!("{full} --effort fast")[..];
    for (input, output, flags) in [
        ("app", "fast", fast),
        ("app", "full", full),
        ("fast", "twice", full),
    ] {
        let summary = optimize(input, output, flags);
        assert!(
            summary.contains("a new map id") && !summary.contains("warning"),
            "{summary}"
        );
        let id = id_of(output);
        // One is the source file name, and one R8's marker.
        assert_eq!(
            [mentions(output, &id), mentions(output, &id_of(input))],
            [2, 0]
        );
        let [printed, retraced] =
            project.traces(&art, &format!("{output}.zip"), &format!("{output}.txt"));
        assert!(printed.contains(&format!("(r8-map-id-{id}:")), "{printed}");
        assert_eq!(retraced, expected);
        assert!(!ids.contains(&id));
        ids.push(id);
    }

    // The same run gives the same id, also to a bare file, and one in which no line moves keeps R8's.
    fs::write(project.path("app.dex"), code("app")).unwrap();
    project.dexalloc(&format!(
        "optimize app.dex -o bare.dex --mapping app.txt --mapping-out bare.txt {fast}"
    ));
    assert_eq!(read("bare"), read("fast"));
    assert!(fs::read(project.path("bare.dex")).unwrap() == code("fast"));
    optimize("app", "same", "--exclude=*");
    assert_eq!(
        (id_of("same"), mentions("same", &ids[0])),
        (id_of("app"), 2)
    );

    // Either mapping gives `diff` the names of both builds.
    for mapping in ["app.txt", "full.txt"] {
        let mut command = project.command(
            DEXALLOC.as_ref(),
            &format!("diff app.zip full.zip --mapping {mapping}"),
        );
        diff::assert_has_the_same_methods(&mut command, "com.google.gson");
    }

    // Code that the run does not see would go on naming the old id.
    fs::copy(project.path("app.zip"), project.path("part.zip")).unwrap();
    let feature = "Feature -> Feature:\n    1:1:void run():7:7 -> a\n";
    fs::write(project.path("part.txt"), read("app") + feature).unwrap();
    let summary = optimize("part", "kept", fast);
    assert!(summary.contains("only a part of the code"), "{summary}");
    assert_eq!(
        (id_of("kept"), mentions("kept", &ids[0])),
        (id_of("app"), 2)
    );
}

#[test]
fn a_mapping_that_stands_alone_leads_back_to_the_lines_of_d8_output() {
    let (Some(project), Some(art)) = (Project::new(), Oracle::find()) else {
        return;
    };
    for min_sdk in [21, 26] {
        project.compile("r8.D8", min_sdk, "");
        project.dexalloc(
            "optimize app.zip -o out.zip --strict --debug-info addresses --mapping-out out.txt",
        );
        let expected = art.run(&[&project.path("app.zip")], "Orders", &[]);
        let [printed, retraced] = project.traces(&art, "out.zip", "out.txt");
        assert_ne!(printed, expected);
        assert_eq!(retraced, expected, "at {min_sdk}");
    }
}

/// Writes `NAME.zip`, which is one module of a bundle.
fn write_module(project: &Project, aapt2: &Path, name: &str, dex: Vec<u8>) {
    let feature = r#"split="feature" android:isFeatureSplit="true">
        <dist:module dist:instant="false">
            <dist:delivery><dist:install-time><dist:removable dist:value="true"/></dist:install-time></dist:delivery>
            <dist:fusing dist:include="true"/>
        </dist:module"#;
    let manifest = format!(
        r#"<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="com.example.orders"
            xmlns:dist="http://schemas.android.com/apk/distribution" android:versionCode="1" {}>
            <uses-sdk android:minSdkVersion="26"/><application/></manifest>"#,
        if name == "base" { "" } else { feature }
    );
    fs::write(project.path("AndroidManifest.xml"), manifest).unwrap();
    succeed(&mut project.command(
        aapt2,
        &format!("link --proto-format -I {FRAMEWORK} --manifest AndroidManifest.xml -o linked.zip"),
    ));
    let manifest = Entry::new(
        "manifest/AndroidManifest.xml",
        contents(&project.path("linked.zip"), "AndroidManifest.xml"),
    );
    write_archive(
        &[manifest, Entry::new("dex/classes.dex", dex)],
        &project.path(&format!("{name}.zip")),
    );
}

#[test]
fn bundletool_takes_an_optimised_bundle_and_dexalloc_takes_its_splits() {
    let (Some(project), Some(art), Some(aapt2)) = (Project::new(), Oracle::find(), tool("aapt2"))
    else {
        return;
    };
    project.shrink(26);
    write_module(
        &project,
        &aapt2,
        "base",
        contents(&project.path("app.zip"), "classes.dex"),
    );
    write_module(
        &project,
        &aapt2,
        "feature",
        fs::read(testdata("sample/sample.dex")).unwrap(),
    );
    let mapping = "com.android.tools.build.obfuscation/proguard.map";
    project.bundletool(&format!("build-bundle --modules=base.zip,feature.zip --output=app.aab --metadata-file={mapping}:mapping.txt"));

    project.dexalloc("optimize app.aab -o out.aab --strict --debug-info addresses --mapping-out out.txt --layout download --report r.json");
    assert!(
        project
            .bundletool("validate --bundle=out.aab")
            .contains("Feature module: feature")
    );
    let [before, after] = ["app", "out"].map(|name| {
        project.bundletool(&format!(
            "build-apks --bundle={name}.aab --output={name}.apks"
        ));
        let sizes = project.bundletool(&format!("get-size total --apks={name}.apks"));
        sizes
            .trim()
            .rsplit(',')
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
    });
    let report: serde_json::Value =
        serde_json::from_slice(&fs::read(project.path("r.json")).unwrap()).unwrap();
    let [our_before, our_after] =
        ["before", "after"].map(|side| report["download"][side].as_f64().unwrap());
    let (saved, claimed) = (before - after, our_before - our_after);
    assert!(
        saved > 0.0 && (saved - claimed).abs() < 0.002 * before,
        "{saved} of {before}, and {claimed} claimed"
    );

    let expected = project.traces(&art, "app.zip", "mapping.txt")[1].clone();
    let unpack = |set: &str| {
        fs::write(
            project.path("base.apk"),
            contents(&project.path(set), "splits/base-master.apk"),
        )
        .unwrap()
    };
    unpack("out.apks");
    assert_eq!(project.traces(&art, "base.apk", "out.txt")[1], expected);
    project.dexalloc("optimize app.apks -o set.apks --strict");
    unpack("set.apks");
    assert_ne!(
        contents(&project.path("base.apk"), "classes.dex"),
        contents(&project.path("app.zip"), "classes.dex")
    );
    assert_eq!(project.traces(&art, "base.apk", "mapping.txt")[1], expected);
}

#[test]
fn bundletool_can_add_code_transparency_again() {
    let (Some(project), Some(aapt2), Some(keytool)) =
        (Project::new(), tool("aapt2"), tool("keytool"))
    else {
        return;
    };
    let dex = fs::read(testdata("sample/sample.dex")).unwrap();
    write_module(&project, &aapt2, "base", dex);
    project.bundletool("build-bundle --modules=base.zip --output=app.aab");
    let key = "-keyalg RSA -keysize 3072 -dname CN=test -alias key -storepass throwaway -keystore keys.p12";
    succeed(&mut project.command(&keytool, &format!("-genkeypair {key}")));
    let add_transparency = |input: &str, output: &str| {
        let key = "--ks=keys.p12 --ks-key-alias=key --ks-pass=pass:throwaway";
        project.bundletool(&format!(
            "add-transparency --bundle={input} --output={output} {key}"
        ))
    };
    add_transparency("app.aab", "signed.aab");

    project.dexalloc("optimize signed.aab -o out.aab");
    let dex_of = |name| contents(&project.path(name), "base/dex/classes.dex");
    assert_ne!(dex_of("out.aab"), dex_of("signed.aab"));
    project.bundletool("validate --bundle=out.aab");
    add_transparency("out.aab", "again.aab");
    let verdict = project.bundletool("check-transparency --mode=bundle --bundle=again.aab");
    assert!(verdict.contains("Code transparency verified"), "{verdict}");
}
