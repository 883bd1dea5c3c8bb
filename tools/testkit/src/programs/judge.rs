//! Runs a batch on ART in every world, before and after dexalloc.

use super::{Batch, WORLDS};
use crate::{Oracle, TempDir, repository, run, scratch, succeed, testdata};
use std::fmt;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

const CLASS_LISTS: &str = "classes.txt";
const NO_CLASS: &str = "Ljava/lang/NoClassDefFoundError;";

/// ART 11 now and then aborts with this in compiled code, the original's too, while a second thread initialises a class.
const RACE_IN_ART: &str = "Check failed: code == nullptr == self->IsExceptionPending()";

/// How ART runs the code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Interpreted,
    /// By dex2oat, ahead of time.
    Compiled,
}

/// What went wrong with one program or batch.
#[derive(Debug)]
pub struct Difference {
    pub seed: u64,
    pub flags: String,
    pub what: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {} with [{}]: {}", self.seed, self.flags, self.what)
    }
}

#[derive(Debug, Default)]
pub struct Tally {
    /// A program counts once for each world and set of flags.
    pub compared: usize,
    /// Those left out because the original itself does not verify in that world.
    pub invalid: usize,
    /// Those that agree until one side fails to find a class whose initialiser has failed. ART finds such a class only
    /// if it is still in a cache, so that the same code gives either answer.
    pub cut_short: usize,
    pub differences: Vec<Difference>,
}

impl Tally {
    pub fn merged(mut self, other: Tally) -> Tally {
        self.compared += other.compared;
        self.invalid += other.invalid;
        self.cut_short += other.cut_short;
        self.differences.extend(other.differences);
        self
    }
}

pub struct Judge {
    folder: TempDir,
    dexalloc: PathBuf,
}

impl Judge {
    pub fn new(art: &Oracle, dexalloc: &Path) -> Judge {
        let folder = scratch();
        let sources =
            ["Harness", "Trace"].map(|class| testdata(&format!("generator/{class}.java")));
        art.compile_java(&sources, &[], &folder.path().join("harness.dex"));
        Judge {
            folder,
            dexalloc: dexalloc.to_owned(),
        }
    }

    /// Tries the programs with and without `--whole-program` and `--classpath`. Their files stay in `folder`.
    pub fn judge(&self, seeds: Range<u64>, mode: Mode, folder: &Path) -> Tally {
        let batch = Batch::generate(seeds.clone());
        let world_file = |world: usize| folder.join(format!("world{world}.dex"));
        let input = folder.join("app.dex");
        fs::write(&input, &batch.app).expect("a writable folder");
        fs::write(folder.join(CLASS_LISTS), &batch.class_lists).expect("a writable folder");
        for (world, bytes) in batch.worlds.iter().enumerate() {
            fs::write(world_file(world), bytes).expect("a writable folder");
        }
        let print =
            |app: &Path, world| self.print(app, &world_file(world), world, seeds.clone(), mode);
        let expected: Vec<_> = (0..WORLDS).map(|world| print(&input, world)).collect();

        let mut tally = Tally::default();
        for variant in 0..4 {
            // A program keeps its level whatever the batch, if batches start at multiples of their size.
            let level = ["24", "21", "26", "30"]
                [(seeds.start / (seeds.end - seeds.start) + variant) as usize % 4];
            let mut flags = vec!["--force-rewrite".to_owned(), format!("--min-sdk={level}")];
            flags.extend((variant & 1 != 0).then(|| "--whole-program".to_owned()));
            flags.extend(
                (variant & 2 != 0)
                    .then(|| format!("--classpath={}", world_file(WORLDS - 1).display())),
            );
            let mut differ = |seed, what| {
                tally.differences.push(Difference {
                    seed,
                    flags: flags.join(" "),
                    what,
                })
            };
            let output = folder.join(format!("app{variant}.dex"));
            let mut command = Command::new(&self.dexalloc);
            let outcome = run(command
                .args(["optimize", "-q", "-j1"])
                .arg(&input)
                .arg("-o")
                .arg(&output)
                .args(&flags));
            if outcome.status != Some(0) || !outcome.stderr.is_empty() {
                differ(seeds.start, outcome.stderr);
            }
            for (world, expected) in expected
                .iter()
                .enumerate()
                .filter(|_| outcome.status == Some(0))
            {
                for (seed, (old, new)) in seeds
                    .clone()
                    .zip(expected.iter().zip(print(&output, world)))
                {
                    if old.contains("VerifyError") {
                        tally.invalid += 1;
                        continue;
                    }
                    tally.compared += 1;
                    match first_difference(old, &new) {
                        None => {}
                        Some(words) if has_failed_initialiser(old) && words.contains(&NO_CLASS) => {
                            tally.cut_short += 1
                        }
                        Some(_) => differ(
                            seed,
                            format!("world {world} prints\n  {new}\nin place of\n  {old}"),
                        ),
                    }
                }
            }
        }
        tally
    }

    /// One line for each program.
    fn print(
        &self,
        app: &Path,
        device: &Path,
        world: usize,
        seeds: Range<u64>,
        mode: Mode,
    ) -> Vec<String> {
        let harness = self.folder.path().join("harness.dex");
        let class_path = std::env::join_paths([&harness, device, app]).expect("no colon in a path");
        let mut command = Command::new("timeout");
        command.args(["--signal=KILL", "300"]);
        match mode {
            Mode::Interpreted => command.arg(repository("tools/art-oracle/art-run")),
            Mode::Compiled => command
                .arg(repository("tools/art-oracle/art-exec"))
                .args(["11", "aot"]),
        };
        let numbers = [1 << world, seeds.start, seeds.end - 1].map(|number| number.to_string());
        command.arg(class_path).arg("Harness").args(numbers);
        command.arg(app.with_file_name(CLASS_LISTS));
        let first = run(&mut command);
        let printed = if first.stderr.contains(RACE_IN_ART) {
            succeed(&mut command)
        } else {
            assert_eq!(first.status, Some(0), "{command:?}: {}", first.stderr);
            first.stdout
        };
        let lines: Vec<String> = printed.lines().map(str::to_owned).collect();
        assert_eq!(lines.len(), seeds.count(), "a line for each program");
        lines
    }
}

/// The harness ends each line with this flag.
fn has_failed_initialiser(line: &str) -> bool {
    line.ends_with("1 ")
}

/// A local may go out of scope early, but each one that a debugger shows must have the value that it had.
///
/// The result is the two words that differ, and the one before them: both sides may report a class as missing there,
/// one from a handler that goes on and one from an instruction that ends the method.
fn first_difference<'a>(old: &'a str, new: &'a str) -> Option<[&'a str; 3]> {
    let locals = |word: &str| -> Option<Vec<String>> {
        let list = word.strip_prefix('{')?.strip_suffix('}')?;
        Some(list.split_terminator(',').map(str::to_owned).collect())
    };
    let agree = |old: &str, new: &str| match locals(old).zip(locals(new)) {
        Some((old, new)) => new.iter().all(|local| old.contains(local)),
        None => old == new,
    };
    // Both end with an empty word, so neither can be a mere start of the other.
    let before = std::iter::once("").chain(old.split(' '));
    let words = old.split(' ').zip(new.split(' ')).zip(before);
    words
        .map(|((old, new), before)| [old, new, before])
        .find(|[old, new, _]| !agree(old, new))
}
