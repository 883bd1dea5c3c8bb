//! A copy of the plugin's test app, with a Gradle daemon of its own.

use dexalloc_testkit::{
    Oracle, Outcome, TempDir, corpus, repository, run, scratch, succeed, testdata, tool,
};
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use zip::{ZipArchive, ZipWriter};

pub const DEXALLOC: &str = env!("CARGO_BIN_EXE_dexalloc");
const VERSION: &str = env!("CARGO_PKG_VERSION");
const GSON: &str = "/usr/share/java/gson.jar";
const RULES: &str = "-keep class Checkout { public static void main(java.lang.String[]); }
    -keepattributes SourceFile,LineNumberTable,Signature
    -dontwarn **";

pub struct Project {
    folder: TempDir,
    gradle: PathBuf,
    /// It holds R8 and retrace.
    bundletool: PathBuf,
    pub art: Oracle,
}

impl Project {
    pub fn new() -> Option<Project> {
        let javac = tool("javac")?.canonicalize().unwrap();
        let project = Project {
            folder: scratch(),
            gradle: tool("gradle")?,
            bundletool: corpus("bundletool.jar")?,
            art: Oracle::find()?,
        };
        let mut copy = Command::new("cp");
        copy.arg("-r").arg(repository("tools/gradle-plugin"));
        succeed(copy.arg(project.folder.path()));
        project.write_library(&javac.with_file_name("../jmods/java.base.jmod"));
        project.compile();
        project.publish_plugin();
        Some(project)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("gradle-plugin/test/app").join(name)
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(self.path(""))
            .env("GRADLE_USER_HOME", self.folder.path().join("home"))
            .env("JAVA_OPTS", "-XX:TieredStopAtLevel=1")
            .args(arguments.split(' '));
        command
    }

    fn r8(&self, class: &str, arguments: &str) -> Command {
        let mut command = self.command("java", "-XX:TieredStopAtLevel=1 -cp");
        command
            .arg(&self.bundletool)
            .arg(format!("com.android.tools.r8.{class}"))
            .args(arguments.split(' '));
        command
    }

    /// Writes the JDK's public classes into `java.jar`, but for the records, which this R8 cannot read.
    fn write_library(&self, module: &Path) {
        let mut module = ZipArchive::new(File::open(module).unwrap()).unwrap();
        let mut jar = ZipWriter::new(File::create(self.path("java.jar")).unwrap());
        for index in 0..module.len() {
            let (mut entry, mut class) = (module.by_index(index).unwrap(), Vec::new());
            let name = entry.name().unwrap().replacen("classes/", "", 1);
            if !name.starts_with("java/") {
                continue;
            }
            entry.read_to_end(&mut class).unwrap();
            drop(entry);
            if !class.windows(16).any(|it| it == b"java/lang/Record") {
                jar.raw_copy_file_rename(module.by_index_raw(index).unwrap(), name)
                    .unwrap();
            }
        }
        jar.finish().unwrap();
    }

    /// Makes the files that the stand-in's compilers copy. Gson is the base module, and `Checkout` a dynamic feature.
    fn compile(&self) {
        let javac = format!("-J-XX:TieredStopAtLevel=1 --release 8 -cp {GSON} -d . Checkout.java");
        succeed(&mut self.command("javac", &javac));
        succeed(&mut self.command("zip", "checkout.jar Checkout.class"));
        self.write("rules.pro", RULES);
        let modules = ["fixtures/r8/base", "fixtures/r8/features/feature-checkout"];
        for folder in modules.iter().chain(&["fixtures/nothing"]) {
            fs::create_dir_all(self.path(folder)).unwrap();
        }
        let arguments = format!(
            "--release --min-api 24 --pg-conf rules.pro --pg-map-output fixtures/r8/mapping.txt \
             --no-data-resources --map-id-template %MAP_HASH --source-file-template r8-map-id-%MAP_ID \
             --output {} --feature checkout.jar {} {GSON} --lib java.jar",
            modules[0], modules[1]
        );
        succeed(&mut self.r8("R8", &arguments));

        let [base, feature] = modules.map(|it| sha256(&self.read(&format!("{it}/classes.dex"))));
        self.write(
            "fixtures/r8/r8.json",
            format!(
                r#"{{"dexFiles":[{{"checksum":"{base}"}}],"featureSplits":[{{"dexFiles":[{{"checksum":"{feature}"}}]}}]}}"#
            ),
        );
        self.write("fixtures/r8/mapping.prt", "R8's");
        self.write("fixtures/r8/baseline-prof.txt", "HSPLCheckout;->**(**)**\n");
        self.write("fixtures/BundleConfig.pb", "");
        let sample = fs::read(testdata("sample/sample.dex")).unwrap();
        self.write("fixtures/d8/classes.dex", sample);
    }

    /// The command in the plugin is a script that notes its arguments, and then runs the real one.
    fn publish_plugin(&self) {
        let processor = std::env::consts::ARCH;
        let release = format!("dexalloc-{VERSION}-{processor}-unknown-linux-gnu");
        let launcher = format!("{release}/bin/dexalloc");
        let log = self.path("runs.txt");
        self.write(
            &launcher,
            format!("#!/bin/sh\necho \"$*\" >>{log:?}\nexec {DEXALLOC:?} \"$@\"\n"),
        );
        fs::set_permissions(self.path(&launcher), fs::Permissions::from_mode(0o755)).unwrap();
        // With the same settings, one daemon serves all builds.
        let settings = self.folder.path().join("home/gradle.properties");
        fs::create_dir(settings.parent().unwrap()).unwrap();
        fs::copy(self.path("gradle.properties"), settings).unwrap();
        let script = repository("scripts/gradle-repository");
        succeed(&mut self.command(script, &format!("dexalloc-maven {release}")));
    }

    /// The arguments of each `dexalloc optimize` that the plugin's own command has run since the last call.
    pub fn take_runs(&self) -> Vec<String> {
        let log = String::from_utf8(self.read("runs.txt")).unwrap();
        self.write("runs.txt", "");
        let runs = log.lines().filter(|line| line.starts_with("optimize "));
        runs.map(str::to_owned).collect()
    }

    pub fn gradle(&self, arguments: &str) -> Outcome {
        let common = format!("--offline --console=plain -PdexallocVersion={VERSION}");
        run(&mut self.command(&self.gradle, &format!("{common} {arguments}")))
    }

    /// Returns the log of a build that succeeds.
    #[track_caller]
    pub fn build(&self, arguments: &str) -> String {
        let outcome = self.gradle(arguments);
        let log = outcome.stdout + &outcome.stderr;
        assert_eq!(outcome.status, Some(0), "{log}");
        log
    }

    /// The frames of the crash on ART: as they are printed, and after R8's retrace with `mapping`.
    pub fn crash(&self, code: [&[u8]; 2], mapping: &str) -> [String; 2] {
        self.write("base.dex", code[0]);
        self.write("feature.dex", code[1]);
        let class_path = [&*self.path("base.dex"), &*self.path("feature.dex")];
        let outcome = self.art.try_run(&class_path, "Checkout", &["{pears [3]}"]);
        assert_eq!(outcome.status, Some(1), "{outcome:?}");
        let is_frame = |line: &&str| line.trim_start().starts_with("at ");
        let frames: String = outcome
            .stderr
            .split_inclusive('\n')
            .filter(is_frame)
            .collect();
        self.write("trace.txt", &frames);
        let retraced = succeed(&mut self.r8("retrace.Retrace", &format!("{mapping} trace.txt")));
        [frames, retraced]
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        self.gradle("--stop");
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    let digest = Sha256::digest(bytes);
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}
