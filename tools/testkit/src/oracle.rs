//! The outside judges: the smali assembler, and ART's verifier and interpreter.

use crate::find::{cache, existing, repository, tool};
use crate::process::{Outcome, run, succeed};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The smali assembler and its disassembler. Each call starts a JVM, so give it many files at once.
#[derive(Debug, Clone)]
pub struct Smali {
    smali: PathBuf,
    baksmali: PathBuf,
}

impl Smali {
    pub fn find() -> Option<Smali> {
        Some(Smali {
            smali: tool("smali")?,
            baksmali: tool("baksmali")?,
        })
    }

    /// Assembles files and folders into `dex`, or returns the assembler's complaints. `api` sets the DEX version.
    pub fn try_assemble(
        &self,
        sources: &[impl AsRef<OsStr>],
        api: u32,
        dex: &Path,
    ) -> Result<(), String> {
        // The assembler exits with 0 after an error; only the missing output tells.
        let _ = fs::remove_file(dex);
        let mut command = short_lived_jvm(&self.smali);
        let outcome = run(command
            .args(["assemble", "--api", &api.to_string(), "-o"])
            .arg(dex)
            .args(sources));
        if outcome.status == Some(0) && dex.exists() {
            Ok(())
        } else {
            Err(outcome.stderr)
        }
    }

    /// Assembles files and folders into `dex`, for API 26.
    #[track_caller]
    pub fn assemble(&self, sources: &[impl AsRef<OsStr>], dex: &Path) {
        self.try_assemble(sources, 26, dex)
            .unwrap_or_else(|errors| panic!("smali refuses the input:\n{errors}"));
    }

    /// Assembles one class from each text into the bytes of a DEX file, for API 26.
    #[track_caller]
    pub fn assemble_text(&self, classes: &[impl AsRef<str>]) -> Vec<u8> {
        let folder = crate::scratch();
        for (number, text) in classes.iter().enumerate() {
            fs::write(folder.path().join(format!("{number}.smali")), text.as_ref())
                .expect("a writable folder");
        }
        let dex = folder.path().join("classes.dex");
        self.assemble(&[folder.path()], &dex);
        fs::read(dex).expect("the assembler's output")
    }

    /// Disassembles a DEX file, or an entry as in `app.apk/classes2.dex`, into `folder`.
    #[track_caller]
    pub fn disassemble(&self, dex: &Path, folder: &Path, options: &[&str]) {
        succeed(
            short_lived_jvm(&self.baksmali)
                .arg("disassemble")
                .args(options)
                .arg("-o")
                .arg(folder)
                .arg(dex),
        );
    }
}

/// The optimising JIT costs a short run more than it gains.
fn short_lived_jvm(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env(
        "JDK_JAVA_OPTIONS",
        "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    );
    command
}

/// One line of `art-verify --soft`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// `REJECTED`, `HARD`, `LOCK`, `UNRESOLVED` or `SOFT`.
    pub kind: String,
    /// As in `Lcom/example/Foo;->bar(I)V`, or `-` for the whole file.
    pub method: String,
    pub message: String,
}

impl Finding {
    /// Whether a device refuses the code, or cannot prove its locks balanced.
    pub fn is_failure(&self) -> bool {
        matches!(self.kind.as_str(), "REJECTED" | "HARD" | "LOCK")
    }
}

/// What ART's verifier says of one file. A correct rewrite of a valid file adds no finding.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    pub findings: Vec<Finding>,
}

impl Verdict {
    pub fn failures(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_failure())
    }
}

/// The Android Runtime, as built by `tools/art-oracle/setup`.
#[derive(Debug, Clone)]
pub struct Oracle {
    commands: PathBuf,
}

impl Oracle {
    pub fn find() -> Option<Oracle> {
        let stamp = cache("ART_ORACLE_HOME", "art-oracle").join("stamp");
        existing(stamp, "scripts/test builds the ART oracle on Debian 12")?;
        Some(Oracle {
            commands: repository("tools/art-oracle"),
        })
    }

    /// The Java classes of the oracle's device, for `--classpath`.
    pub fn core_library(&self) -> PathBuf {
        cache("ART_ORACLE_HOME", "art-oracle").join("lib/core.dex")
    }

    /// Verifies a DEX, JAR or APK as dex2oat does: all of its code, with no verdict where a class is missing.
    #[track_caller]
    pub fn verify(&self, file: &Path) -> Verdict {
        self.verify_with(file, &[])
    }

    /// Verifies a DEX, JAR or APK with options of `art-verify`. `--run-time` judges as a device does.
    #[track_caller]
    pub fn verify_with(&self, file: &Path, options: &[&str]) -> Verdict {
        let outcome = run(Command::new(self.commands.join("art-verify"))
            .args(options)
            .arg("--soft")
            .arg(file));
        assert!(
            matches!(outcome.status, Some(0 | 1)),
            "ART gives no verdict on {file:?}: {}",
            outcome.stderr
        );
        let finding = |line: &str| match line.splitn(4, '\t').collect::<Vec<_>>()[..] {
            [kind, _, method, message] => Some(Finding {
                kind: kind.into(),
                method: method.into(),
                message: message.into(),
            }),
            _ => None,
        };
        Verdict {
            findings: outcome.stdout.lines().filter_map(finding).collect(),
        }
    }

    /// Fails the test unless ART accepts every method of `file`, locks included.
    #[track_caller]
    pub fn assert_verifies(&self, file: &Path) {
        let verdict = self.verify(file);
        let failures: Vec<_> = verdict.failures().take(10).collect();
        assert!(failures.is_empty(), "ART refuses {file:?}: {failures:#?}");
    }

    /// Runs the `main` of `class` for two minutes at most.
    #[track_caller]
    pub fn try_run(&self, class_path: &[&Path], class: &str, arguments: &[&str]) -> Outcome {
        let class_path = std::env::join_paths(class_path).expect("no colon in a path");
        let mut command = Command::new("timeout");
        command
            .args(["--signal=KILL", "120"])
            .arg(self.commands.join("art-run"));
        run(command.arg(class_path).arg(class).args(arguments))
    }

    /// Runs the `main` of `class` and returns what it prints. Any status but 0 fails the test.
    #[track_caller]
    pub fn run(&self, class_path: &[&Path], class: &str, arguments: &[&str]) -> String {
        let Outcome {
            status,
            stdout,
            stderr,
        } = self.try_run(class_path, class, arguments);
        assert!(
            status == Some(0),
            "{class} of {class_path:?} ended with status {status:?}\n{stderr}"
        );
        stdout
    }

    /// Compiles Java 8 source files with `javac -g` and dx into `dex`. `libraries` are JARs to compile against.
    #[track_caller]
    pub fn compile_java(&self, sources: &[impl AsRef<OsStr>], libraries: &[&Path], dex: &Path) {
        let classes = crate::scratch();
        let mut javac = Command::new("javac");
        javac
            .args([
                "-J-XX:TieredStopAtLevel=1",
                "-g",
                "--release",
                "8",
                "-encoding",
                "UTF-8",
                "-d",
            ])
            .arg(classes.path());
        succeed(
            javac
                .arg("-cp")
                .arg(std::env::join_paths(libraries).expect("no colon in a path"))
                .args(sources),
        );
        let output = format!("--output={}", dex.display());
        succeed(
            Command::new(self.commands.join("art-dx"))
                .arg(output)
                .arg(classes.path()),
        );
    }
}

/// What the `# expect:` lines of a smali program say that it prints.
pub fn expected_output(smali: &str) -> String {
    let lines = smali
        .lines()
        .filter_map(|line| line.strip_prefix("# expect:"));
    lines
        .flat_map(|line| [line.strip_prefix(' ').unwrap_or(line), "\n"])
        .collect()
}

/// The class of a smali program, as Java names it.
#[track_caller]
pub fn main_class(smali: &str) -> String {
    let header = smali
        .lines()
        .find(|line| line.starts_with(".class "))
        .expect("a .class line");
    let descriptor = header
        .split_whitespace()
        .find_map(|word| word.strip_prefix('L')?.strip_suffix(';'));
    descriptor.expect("a class descriptor").replace('/', ".")
}
