//! Measures the speed and memory of dexalloc, and prints tables in Markdown.

mod overview;
mod shapes;
mod timing;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand, ValueEnum};
use dexalloc::Effort;
use dexalloc::stages::{STAGES, count_visits, time_stages};
use dexalloc_testkit::Smali;
use shapes::Shape;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;
use timing::{alternate, measure, median};

/// The last is ten times the largest method of a usual app.
const CURVE_UNITS: [u32; 5] = [4_000, 8_000, 16_000, 32_000, 64_000];

const HOOKS: &str = "
    .class public LHooks;
    .super Ljava/lang/Object;
    .method public static hit(I)V
        .locals 0
        return-void
    .end method";

/// Measures the speed and memory of dexalloc
#[derive(Parser)]
struct Args {
    /// The binary to time
    #[arg(long, global = true, default_value = "target/release/dexalloc")]
    dexalloc: PathBuf,
    /// How often to run each command; medians are reported [default: 7, and 3 for the overview]
    #[arg(long, global = true, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// Use `--effort fast`
    #[arg(long, global = true)]
    fast: bool,
    /// Use `--whole-program`
    #[arg(long, global = true)]
    whole_program: bool,
    /// Time `instrument` with all three hooks
    #[arg(long, global = true, conflicts_with = "whole_program")]
    instrument: bool,
    /// By default the command finds it itself, and the stages take 21
    #[arg(long, global = true)]
    min_sdk: Option<u32>,
    #[command(subcommand)]
    table: Table,
}

#[derive(Subcommand)]
enum Table {
    /// Every effort, `addresses` and `instrument` on the shipped apps and tvleanback; takes about five minutes
    Overview {
        /// Only apps whose name holds this; repeatable
        #[arg(long, value_name = "TEXT")]
        only: Vec<String>,
        /// Also write the figures here, for scripts/draw-speed
        #[arg(long, value_name = "FILE")]
        json: Option<PathBuf>,
    },
    /// The whole process on two threads and on one, beside `gzip -6 -c` of the same file
    Speed {
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// The time by stage for a DEX file, on one thread in this process
    Stages { file: PathBuf },
    /// The blocks that type flow visits, in full and driven by a watch list
    Visits {
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Time against the size of one generated method; needs smali
    Curve {
        shapes: Vec<Shape>,
        /// Leave the generated DEX files in this folder, for a profiler
        #[arg(long, value_name = "FOLDER")]
        keep: Option<PathBuf>,
    },
}

struct Bench {
    args: Args,
    folder: TempDir,
}

/// Makes `command` an `instrument` with all three hooks, whose files are in `folder`.
fn instrument<'a>(command: &'a mut Command, folder: &Path) -> &'a mut Command {
    let hooks = ["entry", "exit", "block"].map(|at| format!("--on-{at}=LHooks;->hit(I)V"));
    command.arg("instrument").args(hooks);
    command.arg("--runtime").arg(folder.join("Hooks.smali"));
    command.arg("--sites").arg(folder.join("sites.json"))
}

impl Bench {
    fn rounds(&self) -> u32 {
        self.args.rounds.unwrap_or(7)
    }

    fn optimize(&self, file: &Path, jobs: u32) -> Command {
        let mut command = Command::new(&self.args.dexalloc);
        if self.args.instrument {
            instrument(&mut command, self.folder.path());
        } else {
            command.arg("optimize");
        }
        command
            .arg(file)
            .arg("-o")
            .arg(self.folder.path().join("out"));
        command.args(["--quiet", "--jobs", &jobs.to_string()]);
        command.args(self.args.min_sdk.map(|level| format!("--min-sdk={level}")));
        command.args(["--effort", if self.args.fast { "fast" } else { "default" }]);
        command.args(self.args.whole_program.then_some("--whole-program"));
        command
    }

    /// The code units of `file`, and the methods that a run gives up on and so is quicker for. It also warms the caches.
    fn survey(&self, file: &Path) -> Result<(u64, u64)> {
        let report = self.folder.path().join("report.json");
        measure(self.optimize(file, 2).arg("--report").arg(&report))?;
        let report: serde_json::Value = serde_json::from_slice(&fs::read(report)?)?;
        let number = |path: &str| {
            report
                .pointer(path)
                .and_then(|value| value.as_u64())
                .context("an unknown report")
        };
        Ok((
            number("/units/before")?,
            number("/methods/skipped")? + number("/methods/rejected")?,
        ))
    }

    fn speed(&self, files: &[PathBuf]) -> Result<()> {
        println!(
            "| File | Gzips | Seconds | CPU seconds | Peak MiB | 2 threads against 1 | Serial share | Methods given up |"
        );
        println!("|---|---:|---:|---:|---:|---:|---:|---:|");
        for file in files {
            let (_, given_up) = self.survey(file)?;
            let mut gzip = Command::new("gzip");
            gzip.args(["-6", "-c", "--"]).arg(file);
            let rounds = alternate(
                self.rounds(),
                [gzip, self.optimize(file, 2), self.optimize(file, 1)],
            )?;
            let speedup = median(&rounds, |[_, two, one]| one.seconds / two.seconds);
            println!(
                "| {} | {:.2} | {:.3} | {:.3} | {:.0} | {speedup:.2} | {:.0}% | {given_up} |",
                file.display(),
                median(&rounds, |[gzip, two, _]| two.seconds / gzip.seconds),
                median(&rounds, |[_, two, _]| two.seconds),
                median(&rounds, |[_, two, _]| two.cpu_seconds),
                median(&rounds, |[_, two, _]| two.peak_mib),
                // Amdahl's law, solved for two threads.
                100.0 * (2.0 / speedup - 1.0).clamp(0.0, 1.0),
            );
        }
        Ok(())
    }

    fn stages(&self, file: &Path) -> Result<()> {
        let dex = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let effort = if self.args.fast {
            Effort::Fast
        } else {
            Effort::Default
        };
        let rounds =
            (0..self.rounds()).map(|_| time_stages(&dex, self.args.min_sdk.unwrap_or(21), effort));
        let rounds = rounds
            .collect::<Result<Vec<_>, _>>()
            .with_context(|| file.display().to_string())?;
        let seconds: Vec<f64> = (0..STAGES.len())
            .map(|stage| median(&rounds, |times| times[stage].as_secs_f64()))
            .collect();
        let total: f64 = seconds.iter().sum();
        println!("| Stage | Milliseconds | Share |\n|---|---:|---:|");
        for (stage, seconds) in STAGES.into_iter().zip(seconds).chain([("all", total)]) {
            println!(
                "| {stage} | {:.1} | {:.0}% |",
                1e3 * seconds,
                100.0 * seconds / total
            );
        }
        Ok(())
    }

    fn curve(&self, shapes: &[Shape], folder: &Path) -> Result<()> {
        let smali = Smali::find().context("the curve needs the smali assembler")?;
        fs::create_dir_all(folder)?;
        println!(
            "| Shape | Code units | CPU milliseconds | Times the row above | Peak MiB | Methods given up |"
        );
        println!("|---|---:|---:|---:|---:|---:|");
        for &shape in if shapes.is_empty() {
            Shape::value_variants()
        } else {
            shapes
        } {
            let mut previous = None;
            for size in CURVE_UNITS {
                let file = folder.join(format!("{shape:?}-{size}.dex"));
                fs::write(&file, smali.assemble_text(&[shape.class(size)]))?;
                let (units, given_up) = self.survey(&file)?;
                let rounds = alternate(self.rounds(), [self.optimize(&file, 2)])?;
                let (time, peak) = (
                    median(&rounds, |[run]| 1e3 * run.cpu_seconds),
                    median(&rounds, |[run]| run.peak_mib),
                );
                let growth = previous
                    .replace(time)
                    .map_or(String::new(), |previous| format!("{:.1}", time / previous));
                println!("| {shape:?} | {units} | {time:.1} | {growth} | {peak:.0} | {given_up} |");
            }
        }
        Ok(())
    }
}

fn visits(files: &[PathBuf]) -> Result<()> {
    println!(
        "| File | Casts | Full | Watch list | Calls | Full | Watch list |\n|---|---:|---:|---:|---:|---:|---:|"
    );
    let cells = |counts: &[u64]| {
        counts
            .iter()
            .map(|count| format!(" {count} |"))
            .collect::<String>()
    };
    let mut totals = [0; 6];
    for file in files {
        let input = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let visits = count_visits(&input).with_context(|| file.display().to_string())?;
        let counts = visits
            .map(|visits| [visits.sites, visits.full, visits.watched])
            .concat();
        totals
            .iter_mut()
            .zip(&counts)
            .for_each(|(total, count)| *total += count);
        println!("| {} |{}", file.display(), cells(&counts));
    }
    println!("| all |{}", cells(&totals));
    Ok(())
}

fn main() -> Result<()> {
    let bench = Bench {
        args: Args::parse(),
        folder: TempDir::new()?,
    };
    let binary = &bench.args.dexalloc;
    let is_needed = !matches!(
        bench.args.table,
        Table::Stages { .. } | Table::Visits { .. }
    );
    ensure!(
        !is_needed || binary.is_file(),
        "{} is missing; run `cargo build --release`",
        binary.display()
    );
    fs::write(bench.folder.path().join("Hooks.smali"), HOOKS)?;
    match &bench.args.table {
        Table::Overview { only, json } => overview::run(&bench, only, json.as_deref()),
        Table::Speed { files } => bench.speed(files),
        Table::Stages { file } => bench.stages(file),
        Table::Visits { files } => visits(files),
        Table::Curve { shapes, keep } => {
            bench.curve(shapes, keep.as_deref().unwrap_or(bench.folder.path()))
        }
    }
}
