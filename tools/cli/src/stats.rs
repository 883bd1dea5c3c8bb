//! `dexalloc stats`.

use crate::console::{self, number, percent};
use crate::{files, json};
use dexalloc::{Stats, printable};
use std::fmt::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// A .dex, .apk, .jar, .zip or .aab, told by its content
    file: PathBuf,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let stats = dexalloc::stats(&files::read(&args.file)?)
        .map_err(|error| files::blame(&args.file, error))?;
    let text = if args.json {
        json::document(&stats)?
    } else {
        tables(&stats, &args.file.display().to_string())?
    };
    console::data(text)?;
    Ok(ExitCode::SUCCESS)
}

/// Numbers come first, so that names of any length and script leave the columns straight.
fn row<const N: usize>(
    text: &mut String,
    cells: [impl fmt::Display; N],
    name: &str,
) -> fmt::Result {
    cells
        .iter()
        .try_for_each(|cell| write!(text, "{cell:>12}"))?;
    writeln!(text, "  {}", printable(name))
}

fn share(part: u64, whole: u64) -> [String; 2] {
    [number(part), format!("{:.1}%", percent(part as f64, whole))]
}

fn tables(stats: &Stats, file: &str) -> Result<String, fmt::Error> {
    let mut text = String::new();
    row(
        &mut text,
        ["bytes", "classes", "methods", "code units", "tax"],
        "DEX file",
    )?;
    for dex in &stats.dex_files {
        let name = format!(
            "{} (version {:03})",
            if dex.name.is_empty() { file } else { &dex.name },
            dex.version
        );
        row(
            &mut text,
            [
                dex.bytes,
                dex.classes,
                dex.code.methods,
                dex.code.units,
                dex.code.tax,
            ]
            .map(number),
            &name,
        )?;
    }
    let code = stats.code;
    if stats.dex_files.len() > 1 {
        let classes = stats.dex_files.iter().map(|dex| dex.classes).sum();
        row(
            &mut text,
            [stats.dex_bytes, classes, code.methods, code.units, code.tax].map(number),
            "total",
        )?;
    }

    text.push('\n');
    let tables = ["strings", "types", "prototypes", "fields", "methods"];
    row(&mut text, tables, "ids that still fit below 65,536")?;
    for dex in &stats.dex_files {
        let ids = dex.ids;
        let counts = [
            ids.strings,
            ids.types,
            ids.prototypes,
            ids.fields,
            ids.methods,
        ];
        let room = counts.map(|count| number((1u64 << 16).saturating_sub(count)));
        row(
            &mut text,
            room,
            if dex.name.is_empty() { file } else { &dex.name },
        )?;
    }

    text.push('\n');
    row(&mut text, ["bytes", "of the DEX"], "section")?;
    for section in &stats.sections {
        row(
            &mut text,
            share(section.bytes, stats.dex_bytes),
            section.name,
        )?;
    }

    text.push('\n');
    row(&mut text, ["code units", "of the code"], "register tax")?;
    row(
        &mut text,
        share(code.move_tax, code.units),
        &format!("{} moves", number(code.moves)),
    )?;
    row(
        &mut text,
        share(code.three_address_tax, code.units),
        "arithmetic that is not /2addr",
    )?;
    row(
        &mut text,
        share(code.constant_tax, code.units),
        "const/16 that would fit const/4",
    )?;
    row(&mut text, share(code.tax, code.units), "total")?;

    if !stats.worst_methods.is_empty() {
        text.push('\n');
        row(
            &mut text,
            ["tax", "code units", "registers"],
            "worst methods",
        )?;
    }
    for worst in &stats.worst_methods {
        row(
            &mut text,
            [worst.code.tax, worst.code.units, worst.code.registers].map(number),
            &worst.method,
        )?;
    }
    Ok(text)
}
