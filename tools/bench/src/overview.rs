//! The times and savings of every effort on the shipped APKs and on tvleanback, in one run.
//!
//! A *case* is one way to run dexalloc on the bare DEX file of an app. Its commands alternate with `gzip -6 -c` of that
//! file, and a *gzip* is the time that this takes. Savings are counted here, from the output under zlib at level 6.

use crate::timing::{Cost, alternate, median};
use crate::{Bench, instrument};
use anyhow::{Context, Result, ensure};
use dexalloc_testkit::{corpus, testdata};
use flate2::{Compression, write::ZlibEncoder};
use serde::Serialize;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The app on which Redex and D8 were timed. Unlike the shipped apps it is unminified output of dx.
const TVLEANBACK: &str = "com.example.android.tvleanback.apk";
const ROUNDS: u32 = 3;

const FAST: &str = "fast";
const DEFAULT: &str = "default";
const MAX: &str = "max";
const ADDRESSES: &str = "addresses";
const INSTRUMENT: &str = "instrument";

struct App {
    name: String,
    is_shipped: bool,
    min_sdk: u32,
    apk: PathBuf,
    dex: PathBuf,
}

/// The figures of one case, each a median over the rounds. Serialised, it is what `scripts/draw-speed` reads.
#[derive(Serialize)]
struct Figures {
    app: String,
    is_shipped: bool,
    case: &'static str,
    gzips: f64,
    seconds: f64,
    peak_mib: f64,
    /// How many times as long one thread takes as two.
    speedup: Option<f64>,
    deflated_before: u64,
    deflated_after: u64,
}

/// `only` chooses apps by a part of their names.
pub fn run(bench: &Bench, only: &[String], json: Option<&Path>) -> Result<()> {
    let apps = apps(only, bench.folder.path())?;
    let rounds = bench.args.rounds.unwrap_or(ROUNDS);
    let mut all = Vec::new();
    println!(
        "| DEX | Run | Gzips | Seconds | Peak MiB | 2 threads against 1 | Saving in deflated DEX |"
    );
    println!("|---|---|---:|---:|---:|---:|---:|");
    for case in [FAST, DEFAULT, MAX, ADDRESSES, INSTRUMENT] {
        let start = all.len();
        for (place, app) in apps.iter().enumerate() {
            // Max effort takes ten times as long, so it gets one round and one of the shipped apps.
            let (rounds, on_one_thread_too) = match case {
                FAST | DEFAULT => (rounds, true),
                MAX if place == 0 || !app.is_shipped => (1, place == 0),
                ADDRESSES if app.is_shipped => (rounds, false),
                INSTRUMENT if !app.is_shipped => (rounds, false),
                _ => continue,
            };
            let figures = time_case(bench, app, case, rounds, on_one_thread_too)?;
            print_row(&figures);
            all.push(figures);
        }
        print_total(&all[start..]);
    }
    print_cost_of_apks(bench, &apps, rounds)?;
    if let Some(path) = json {
        let written = fs::write(path, serde_json::to_string_pretty(&all)?);
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// The shipped APKs that count in the headline figures and then tvleanback, each with its DEX file put into `folder`.
fn apps(only: &[String], folder: &Path) -> Result<Vec<App>> {
    let tables =
        fs::read_to_string(testdata("shipped.tsv"))? + &fs::read_to_string(testdata("corpus.tsv"))?;
    let mut apps = Vec::new();
    for row in tables.lines() {
        let [file, kind, min_sdk, ..] = row.split('\t').collect::<Vec<_>>()[..] else {
            continue;
        };
        let is_shipped = kind == "size";
        let is_chosen = only.is_empty() || only.iter().any(|text| file.contains(text));
        if !is_chosen || !(is_shipped || file == TVLEANBACK) {
            continue;
        }
        let apk = corpus(file).context("`scripts/gather-corpus --github` collects the apps")?;
        let name = file.rsplit('.').nth(1).unwrap_or(file).to_owned();
        let dex = folder.join(format!("{name}.dex"));
        let mut archive = zip::ZipArchive::new(File::open(&apk)?)?;
        io::copy(
            &mut archive.by_name("classes.dex")?,
            &mut File::create(&dex)?,
        )?;
        apps.push(App {
            name,
            is_shipped,
            min_sdk: min_sdk.parse()?,
            apk,
            dex,
        });
    }
    ensure!(!apps.is_empty(), "no app has such a name");
    Ok(apps)
}

fn gzip(app: &App) -> Command {
    let mut gzip = Command::new("gzip");
    gzip.args(["-6", "-c", "--"]).arg(&app.dex);
    gzip
}

fn output(bench: &Bench) -> PathBuf {
    bench.folder.path().join("out")
}

fn command(bench: &Bench, app: &App, input: &Path, case: &str, jobs: u32) -> Command {
    let (mut command, folder) = (Command::new(&bench.args.dexalloc), bench.folder.path());
    match case {
        INSTRUMENT => instrument(&mut command, folder),
        ADDRESSES => command
            .args(["optimize", "--debug-info=addresses", "--mapping-out"])
            .arg(folder.join("mapping.txt")),
        effort => command.args(["optimize", "--effort", effort]),
    };
    command.arg(input).arg("-o").arg(output(bench));
    command.args([
        format!("--jobs={jobs}"),
        format!("--min-sdk={}", app.min_sdk),
    ]);
    command
}

fn quietly(mut command: Command) -> Command {
    command.arg("--quiet");
    command
}

fn time_case(
    bench: &Bench,
    app: &App,
    case: &'static str,
    rounds: u32,
    on_one_thread_too: bool,
) -> Result<Figures> {
    let on_threads = |jobs| quietly(command(bench, app, &app.dex, case, jobs));
    let (pairs, speedup): (Vec<[Cost; 2]>, _) = if on_one_thread_too {
        let costs = alternate(rounds, [gzip(app), on_threads(2), on_threads(1)])?;
        let speedup = median(&costs, |[_, two, one]| one.seconds / two.seconds);
        let pairs = costs.into_iter().map(|[gzip, two, _]| [gzip, two]);
        (pairs.collect(), Some(speedup))
    } else {
        (alternate(rounds, [gzip(app), on_threads(2)])?, None)
    };
    Ok(Figures {
        app: app.name.clone(),
        is_shipped: app.is_shipped,
        case,
        gzips: median(&pairs, |[gzip, two]| two.seconds / gzip.seconds),
        seconds: median(&pairs, |[_, two]| two.seconds),
        peak_mib: median(&pairs, |[_, two]| two.peak_mib),
        speedup,
        deflated_before: deflated_size(&app.dex)?,
        deflated_after: deflated_size(&output(bench))?,
    })
}

fn deflated_size(file: &Path) -> Result<u64> {
    let mut encoder = ZlibEncoder::new(io::sink(), Compression::new(6));
    encoder.write_all(&fs::read(file)?)?;
    encoder.try_finish()?;
    Ok(encoder.total_out())
}

fn saving(before: u64, after: u64) -> String {
    format!("{:.2}%", 100.0 * (1.0 - after as f64 / before as f64))
}

fn print_row(it: &Figures) {
    let speedup = it.speedup.map_or(String::new(), |it| format!("{it:.2}"));
    let saving = match it.case {
        INSTRUMENT => String::new(),
        _ => saving(it.deflated_before, it.deflated_after),
    };
    println!(
        "| {} | `{}` | {:.2} | {:.2} | {:.0} | {speedup} | {saving} |",
        it.app, it.case, it.gzips, it.seconds, it.peak_mib
    );
}

/// Adds up the shipped apps of one case.
fn print_total(figures: &[Figures]) {
    let shipped: Vec<&Figures> = figures.iter().filter(|it| it.is_shipped).collect();
    if shipped.len() < 2 {
        return;
    }
    let seconds: f64 = shipped.iter().map(|it| it.seconds).sum();
    let gzip_seconds: f64 = shipped.iter().map(|it| it.seconds / it.gzips).sum();
    let before = shipped.iter().map(|it| it.deflated_before).sum();
    let after = shipped.iter().map(|it| it.deflated_after).sum();
    println!(
        "| **{} shipped apps** | `{}` | {:.2} | {seconds:.2} | | | **{}** |",
        shipped.len(),
        shipped[0].case,
        seconds / gzip_seconds,
        saving(before, after)
    );
}

/// At fast effort, since a difference of two long runs would drown in their noise.
fn print_cost_of_apks(bench: &Bench, apps: &[App], rounds: u32) -> Result<()> {
    println!(
        "\n| APK on top of its bare DEX, in gzips of CPU time | With `-q` | With the summary |"
    );
    println!("|---|---:|---:|");
    for app in apps.iter().filter(|app| app.is_shipped) {
        let of = |input| command(bench, app, input, FAST, 2);
        let mut with_summary = of(&app.apk);
        with_summary.stderr(Stdio::null());
        let [bare, quiet] = [&app.dex, &app.apk].map(|input| quietly(of(input)));
        let commands = [gzip(app), bare, quiet, with_summary];
        let costs = alternate(rounds, commands)?;
        let [quiet, with_summary] = [2, 3].map(|apk| {
            median(&costs, |it| {
                (it[apk].cpu_seconds - it[1].cpu_seconds) / it[0].cpu_seconds
            })
        });
        println!("| {} | {quiet:.2} | {with_summary:.2} |", app.name);
    }
    Ok(())
}
