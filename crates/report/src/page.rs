//! The report of a run as a page.
//!
//! The page is a summary and then a list of *sections*, each with an id, a title, a one-line legend and a body. Every
//! figure is a [`Change`], a value before and after the run. A *saving* is their difference in code units, and is
//! negative where code has grown.
//!
//! The sections on packages and single methods are computed here from the report's list of methods, and are left out if
//! the run kept none. This file only chooses and sorts rows. `dexalloc_pages` makes the markup, and keeps an app's
//! names as text.

use crate::{Change, KeptMethod, MethodReport, Report};
use dexalloc_dex::{class_name, printable};
use dexalloc_ir::Pass;
use dexalloc_pages::{Areas, Cell, Table, Tile};
use dexalloc_pages::{changes, grouped, page, section, shown_package, table, treemap};
use maud::{Markup, html};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

const TOP_METHODS: usize = 50;
const MAX_PACKAGES: usize = 1000;

impl Report {
    /// One self-contained HTML page, headed by `title`. It shows packages and single methods only if the run had
    /// `Options::list_methods` set.
    pub fn to_html(&self, title: &str) -> String {
        let (packages, mut sections) = (self.packages(), Vec::new());
        if !packages.is_empty() {
            let tiles = packages
                .iter()
                .map(|it| Tile::of_package(&it.name, it.units.after as i64));
            let tiles: Vec<_> = tiles.collect();
            let legend = "Each area is a package's code units in the output.";
            let map = treemap(&tiles, Areas::Sizes, "code units");
            sections.push(("code", "Where the code is", legend, map));
        }
        sections.extend([
            (
                "dex-files",
                "Savings by DEX file",
                "In 16-bit code units, and in bytes before compression.",
                self.by_dex(),
            ),
            (
                "passes",
                "Savings by pass",
                "The code units that each step removed.",
                self.by_pass(),
            ),
        ]);
        if !self.method_list.is_empty() {
            sections.extend([
                (
                    "packages",
                    "Savings by package",
                    "In code units, the largest saving first.",
                    by_package(&packages),
                ),
                (
                    "gains",
                    "The methods that gain most",
                    "In code units.",
                    self.gains(),
                ),
                (
                    "moves",
                    "The methods that keep most moves",
                    "dexalloc explain gives the cause of each move.",
                    self.moves(),
                ),
            ]);
        }
        let skipped =
            "They are invalid in the input or past a limit on work, and keep their original code.";
        let rejected = "The checker refused their new code, so they keep the original. Each is a bug in dexalloc.";
        sections.push((
            "skipped",
            "Skipped methods",
            skipped,
            self.kept("skipped", &self.skipped),
        ));
        sections.push((
            "rejected",
            "Rejected methods",
            rejected,
            self.kept("rejected", &self.rejected),
        ));
        let ids: Vec<&str> = sections.iter().map(|section| section.0).collect();
        let body = html! {
            (self.summary())
            @for (id, title, legend, body) in sections { (section(id, title, legend, body)) }
        };
        page("optimize", title, &ids, body)
    }

    fn summary(&self) -> Markup {
        let mut moves = Change::default();
        self.method_list
            .iter()
            .for_each(|method| moves.add(method.moves));
        let figures = [
            ("download", self.download.unwrap_or_default()),
            ("direct download", self.direct_download.unwrap_or_default()),
            ("deflated DEX", self.dex_download.unwrap_or_default()),
            ("code units", self.units),
            ("moves", moves),
            ("DEX bytes", self.dex_bytes),
            ("file bytes", self.file_bytes),
        ];
        let known = figures
            .into_iter()
            .filter(|(_, change)| *change != Change::default());
        let cards: Vec<_> = known
            .map(|(name, change)| (name, change.before, change.after))
            .collect();
        let methods = self.methods;
        html! {
            p {
                (grouped(methods.total)) " methods: " (grouped(methods.rewritten)) " rewritten, "
                (grouped(methods.unchanged)) " unchanged, " (grouped(methods.skipped)) " skipped, "
                (grouped(methods.rejected)) " rejected. min-sdk " (self.min_sdk.value) ", from " (self.min_sdk.source) "."
            }
            (changes(&cards))
            @if let Some(device) = &self.device { p.legend { "The download is the first install on one device: " (device) "." } }
            @for warning in &self.warnings { p.warning { "Warning: " (printable(warning)) } }
            @for note in &self.notes { p.legend { "Note: " (printable(note)) } }
        }
    }

    fn by_dex(&self) -> Markup {
        let columns = &[
            "file",
            "methods",
            "rewritten",
            "bytes_before",
            "bytes_after",
            "units_before",
            "units_after",
            "saved",
            "of_its_code",
        ];
        let share = Shares::of(self.dex_files.iter().map(|dex| dex.units));
        let rows = Table::new("dex_files", columns, &self.dex_files, |dex| {
            let counts = [
                dex.methods.total,
                dex.methods.rewritten,
                dex.bytes.before,
                dex.bytes.after,
            ];
            let [methods, rewritten, old_bytes, new_bytes] = counts.map(Cell::number);
            let [before, after, saved, bar] = share.cells(dex.units);
            [
                dex_name(&dex.name),
                methods,
                rewritten,
                old_bytes,
                new_bytes,
                before,
                after,
                saved,
                bar,
            ]
        });
        table(&rows, usize::MAX)
    }

    fn by_pass(&self) -> Markup {
        let mut passes: Vec<_> = self
            .passes
            .iter()
            .map(|pass| (pass.name, saved(pass.units)))
            .collect();
        passes.retain(|&(_, saved)| saved != 0);
        passes.sort_by_key(|&(_, saved)| Reverse(saved));
        let most = passes.first().map_or(0, |&(_, saved)| saved);
        let rows = Table::new(
            "passes",
            &["pass", "saved", "of_all_code", "what_it_does"],
            passes,
            |(name, saved)| {
                let pass = Pass::ALL.iter().find(|pass| pass.name() == name);
                let summary = pass.map_or(
                    "Fewer moves and shorter forms, by the choice of registers",
                    |pass| pass.summary(),
                );
                let bar = Cell::Bar(
                    100.0 * ratio(saved, self.units.before as i64),
                    ratio(saved.max(0), most),
                );
                [
                    Cell::code(name),
                    Cell::Number(saved),
                    bar,
                    Cell::words(summary),
                ]
            },
        );
        table(&rows, usize::MAX)
    }

    /// The largest saving first.
    fn packages(&self) -> Vec<Package> {
        let mut sums: BTreeMap<String, (u64, Change)> = BTreeMap::new();
        for method in &self.method_list {
            let (methods, units) = sums.entry(package_of(method)).or_default();
            *methods += 1;
            units.add(method.units);
        }
        let package = |(name, (methods, units))| Package {
            name,
            methods,
            units,
        };
        let mut packages: Vec<_> = sums.into_iter().map(package).collect();
        packages.sort_by_key(|package| Reverse(saved(package.units)));
        packages
    }

    /// The methods with the highest `score`, of those that have any.
    fn top(&self, score: impl Fn(&MethodReport) -> i64) -> Vec<&MethodReport> {
        let mut methods: Vec<_> = self
            .method_list
            .iter()
            .filter(|method| score(method) > 0)
            .collect();
        methods.sort_by_key(|method| Reverse(score(method)));
        methods.truncate(TOP_METHODS);
        methods
    }

    fn gains(&self) -> Markup {
        let methods = self.top(|method| saved(method.units));
        let share = Shares::of(methods.iter().map(|method| method.units));
        let rows = Table::new(
            "gains",
            &[
                "before",
                "after",
                "saved",
                "of_its_code",
                "original_name",
                "method",
            ],
            methods,
            |method| {
                let [before, after, saved, bar] = share.cells(method.units);
                [
                    before,
                    after,
                    saved,
                    bar,
                    original(method),
                    Cell::method(&method.method),
                ]
            },
        );
        table(&rows, TOP_METHODS)
    }

    fn moves(&self) -> Markup {
        let methods = self.top(|method| method.moves.after as i64);
        let rows = Table::new(
            "moves",
            &[
                "moves_before",
                "moves_after",
                "units",
                "original_name",
                "method",
            ],
            methods,
            |method| {
                let [before, after, units] =
                    [method.moves.before, method.moves.after, method.units.after].map(Cell::number);
                [
                    before,
                    after,
                    units,
                    original(method),
                    Cell::method(&method.method),
                ]
            },
        );
        table(&rows, TOP_METHODS)
    }

    fn kept(&self, name: &'static str, methods: &[KeptMethod]) -> Markup {
        let listed = self.method_list.iter();
        let listed: HashMap<_, _> = listed.map(|it| (&it.method, it)).collect();
        let row = |kept: &KeptMethod| {
            [
                dex_name(&kept.dex),
                Cell::words(&kept.reason),
                listed.get(&kept.method).copied().map(original).into(),
                Cell::method(&kept.method),
            ]
        };
        let columns = &["file", "reason", "original_name", "method"];
        table(&Table::new(name, columns, methods, row), usize::MAX)
    }
}

struct Package {
    name: String,
    methods: u64,
    units: Change,
}

fn package_of(method: &MethodReport) -> String {
    let class = match without_parameters(method).and_then(|name| name.rsplit_once('.')) {
        Some((class, _)) => class.to_owned(),
        None => class_name(
            method
                .method
                .split_inclusive(';')
                .next()
                .unwrap_or_default()
                .as_bytes(),
        ),
    };
    class
        .rsplit_once('.')
        .map_or("", |(package, _)| package)
        .to_owned()
}

/// Such as `com.example.Foo.run`, if there is a mapping.
fn without_parameters(method: &MethodReport) -> Option<&str> {
    Some(method.original.as_ref()?.rsplit_once('(')?.0)
}

fn original(method: &MethodReport) -> Cell {
    without_parameters(method).map(Cell::name).into()
}

fn by_package(packages: &[Package]) -> Markup {
    let share = Shares::of(packages.iter().map(|package| package.units));
    let columns = &[
        "package",
        "methods",
        "before",
        "after",
        "saved",
        "of_its_code",
    ];
    let rows = Table::new("packages", columns, packages, |package| {
        let name = Cell::name(shown_package(&package.name));
        let [before, after, saved, bar] = share.cells(package.units);
        [
            name,
            Cell::number(package.methods),
            before,
            after,
            saved,
            bar,
        ]
    });
    table(&rows, MAX_PACKAGES)
}

/// A bare DEX file has no name but the page's title.
fn dex_name(entry: &str) -> Cell {
    (!entry.is_empty()).then(|| Cell::code(entry)).into()
}

fn saved(change: Change) -> i64 {
    change.before as i64 - change.after as i64
}

fn ratio(part: i64, whole: i64) -> f64 {
    if whole > 0 {
        part as f64 / whole as f64
    } else {
        0.0
    }
}

/// Scales the bars of a table to its largest relative saving.
struct Shares {
    largest: f64,
}

impl Shares {
    fn of(changes: impl Iterator<Item = Change>) -> Shares {
        Shares {
            largest: changes
                .map(|change| ratio(saved(change), change.before as i64))
                .fold(f64::EPSILON, f64::max),
        }
    }

    /// Before, after, the saving, and its share.
    fn cells(&self, change: Change) -> [Cell; 4] {
        let share = ratio(saved(change), change.before as i64);
        let bar = Cell::Bar(100.0 * share, share.max(0.0) / self.largest);
        [
            Cell::number(change.before),
            Cell::number(change.after),
            Cell::Number(saved(change)),
            bar,
        ]
    }
}
