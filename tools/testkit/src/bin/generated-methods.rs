//! The long run of generated programs; `scripts/check-generated` builds and starts it.

use clap::Parser;
use dexalloc_testkit::{Generator, Oracle, Trial, scratch};
use rayon::prelude::*;
use std::path::PathBuf;
use std::process::ExitCode;

const CASES_PER_PROGRAM: usize = 500;

/// The programs take these in turn.
const FLAG_SETS: [&[&str]; 9] = [
    &["--force-rewrite", "--min-sdk", "26"],
    &["--force-rewrite", "--min-sdk", "15"],
    &["--force-rewrite", "--min-sdk", "21"],
    &["--force-rewrite", "--min-sdk", "24", "--effort", "fast"],
    &["--force-rewrite", "--min-sdk", "31", "--debug-info", "none"],
    &[
        "--force-rewrite",
        "--min-sdk",
        "24",
        "--debug-info",
        "lines",
    ],
    &["--force-rewrite", "--min-sdk", "29", "--effort", "max"],
    &[],
    &["--force-rewrite", "--min-sdk", "26", "--whole-program"],
];

const KEPT_FOR_A_DEVICE: &str = "would have a shape that an old device gets wrong";

/// Rewrites generated programs, and compares what they print on ART before and after
#[derive(Parser)]
struct Args {
    /// The binary to test
    #[arg(long)]
    dexalloc: PathBuf,
    /// How many methods to generate, rounded up to whole programs
    #[arg(long, default_value_t = 100_000)]
    methods: usize,
    /// The seed of the first program
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Further flags for `dexalloc optimize`
    #[arg(last = true)]
    flags: Vec<String>,
}

/// Whether the program of `seed` passes. If not, its files are kept.
fn passes(args: &Args, art: &Oracle, generator: &Generator, seed: u64) -> bool {
    let mut flags = FLAG_SETS[seed as usize % FLAG_SETS.len()].to_vec();
    flags
        .retain(|flag| *flag != "--whole-program" || !args.flags.iter().any(|given| given == flag));
    flags.extend(args.flags.iter().map(String::as_str));
    let mut folder = scratch();
    folder.disable_cleanup(true);
    let mut faults = Trial::new(
        art,
        generator,
        seed,
        folder.path(),
        !flags.contains(&"none"),
    )
    .faults(&args.dexalloc, &flags);
    // The generator makes shapes that no compiler would, and the right answer to a few of them is to keep the original.
    for kept in faults.extract_if(.., |fault| fault.contains(KEPT_FOR_A_DEVICE)) {
        println!("seed {seed}, and no failure: {kept}");
    }
    if !faults.is_empty() {
        println!(
            "seed {seed} with [{}], in {}:\n  {}",
            flags.join(" "),
            folder.path().display(),
            faults.join("\n  ")
        );
    }
    folder.disable_cleanup(!faults.is_empty());
    faults.is_empty()
}

fn main() -> ExitCode {
    let args = Args::parse();
    let Some(art) = Oracle::find() else {
        return ExitCode::FAILURE;
    };
    let generator = Generator::new(&art, CASES_PER_PROGRAM);
    let programs = args.methods.div_ceil(generator.methods_per_program());
    let seeds = (args.seed..args.seed + programs as u64).into_par_iter();
    let failed = seeds
        .filter(|&seed| !passes(&args, &art, &generator, seed))
        .count();
    println!(
        "{} methods in {programs} programs, of which {failed} failed",
        programs * generator.methods_per_program()
    );
    if failed == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
