"""What the scripts that work on the corpus share: its tables, its cache, and the programs that they call."""

import argparse
import csv
import json
import os
import re
import statistics
import subprocess
import sys
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("DEXALLOC_CORPUS", Path.home() / ".cache" / "dexalloc-corpus"))
PEERS = ("redex_regalloc", "redex_cleanup", "d8_again", "best_per_method")


@dataclass(frozen=True)
class Row:
    """One line of testdata/corpus.tsv or testdata/shipped.tsv."""

    file: str
    # The compiler that made the file, or None for one that only accompanies the corpus.
    group: str | None
    # None if the file holds no code.
    min_sdk: int | None
    # Code units by column of PEERS; a peer that gives no result is left out.
    listed_peers: dict[str, int]
    # `deb:NAME`, `npm:NAME`, `shared`, or `github:OWNER/NAME` with an optional `@COMMIT`.
    source: str
    path: str
    sha256: str
    # Why a shipped app is listed: `size`, `mapping`, `update` or `chain`. None for a row of corpus.tsv.
    use: str | None = None

    @property
    def cached(self) -> Path:
        return CACHE / self.file

    @property
    def own_hash(self) -> Path:
        """Exists if gather-corpus has compiled the file to other bytes than the table's, and holds their SHA-256."""
        return CACHE / f"{self.file}.sha256"

    @property
    def peers(self) -> dict[str, int]:
        """The peers were measured on the table's bytes, so their figures say nothing of another build."""
        return {} if self.own_hash.exists() else self.listed_peers

    @property
    def counts(self) -> bool:
        """Whether the totals of a group include the file. Those on GitHub may vanish, so no total depends on them."""
        return self.group is not None and not self.source.startswith("github:")


def read_table(name: str) -> list[dict[str, str]]:
    with open(ROOT / "testdata" / name, newline="", encoding="utf-8") as table:
        return list(csv.DictReader(table, delimiter="\t"))


def rows() -> list[Row]:
    """The apps and libraries that dx, D8 and R8 made, with what the peers make of them."""
    return [
        Row(
            file=line["file"],
            group=None if line["group"] == "-" else line["group"],
            min_sdk=None if line["min_sdk"] == "-" else int(line["min_sdk"]),
            listed_peers={peer: int(line[peer]) for peer in PEERS if line[peer] != "-"},
            source=line["source"],
            path=line["path"],
            sha256=line["sha256"],
        )
        for line in read_table("corpus.tsv")
    ]


def shipped_rows() -> list[Row]:
    """R8's release builds of open-source apps.

    An `update` row is an earlier release of its namesake without `.old`. The `chain` rows are one app's releases.
    """
    return [
        Row(
            file=line["file"],
            group="r8",
            min_sdk=int(line["min_sdk"]),
            listed_peers={},
            source=f"github:{line['repository']}@{line['commit']}",
            path=line["path"],
            sha256=line["sha256"],
            use=line["use"],
        )
        for line in read_table("shipped.tsv")
    ]


def all_rows() -> list[Row]:
    """Both tables. A file that is in both comes once, as a shipped app."""
    return list({row.file: row for row in [*rows(), *shipped_rows()]}.values())


@dataclass(frozen=True)
class Job:
    """What the user asked a script to run, and on which files."""

    dexalloc: Path
    flags: list[str]
    rows: list[Row]

    def optimize(self, row: Row, out: Path, *flags: str) -> dict[str, int]:
        """Rewrites one file, and returns the report's counts of methods."""
        report = out.with_name(out.name + ".json")
        min_sdk = [] if "--min-sdk" in self.flags else ["--min-sdk", str(row.min_sdk)]
        command = [str(self.dexalloc), "optimize", str(row.cached), "-o", str(out), "--quiet", "--report", str(report)]
        mapping = ["--mapping-out", f"{out}.map"] if "addresses" in [*flags, *self.flags] else []
        subprocess.run([*command, *min_sdk, *mapping, *flags, *self.flags], check=True)
        counts: dict[str, int] = json.loads(report.read_bytes())["methods"]
        return counts


def parse_job(parser: argparse.ArgumentParser, table: list[Row] | None = None) -> tuple[Job, argparse.Namespace]:
    """Adds the common options to `parser` and reads the command line. The job takes its rows from `table`."""
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("--dexalloc", type=Path, default=ROOT / "target" / "release" / "dexalloc", help="the binary")
    parser.add_argument("--only", action="append", metavar="TEXT", help="only files whose name holds TEXT; repeatable")
    parser.add_argument("flags", nargs="*", help="after --, further flags for `dexalloc optimize`")
    args = parser.parse_args()
    if not args.dexalloc.is_file():
        parser.error(f"{args.dexalloc} is missing; run `cargo build --release`, or give --dexalloc")
    chosen = [row for row in table or rows() if row.min_sdk and any(text in row.file for text in args.only or [""])]
    for row in chosen:
        if not row.cached.exists() and row.counts:
            parser.error(f"{row.file} is not in {CACHE}; scripts/gather-corpus collects the corpus")
        if not row.cached.exists():
            print(f"{row.file}: left out, since it is not in {CACHE}", file=sys.stderr)
    present = [row for row in chosen if row.cached.exists()]
    if not present:
        parser.error("no file to work on; scripts/gather-corpus --github collects the corpus")
    return Job(args.dexalloc.resolve(), args.flags, present), args


def dex_files(app: Path) -> list[bytes]:
    """The code of a DEX file, an APK or a bundle, in the order in which a device loads it."""
    if not zipfile.is_zipfile(app):
        return [app.read_bytes()]
    with zipfile.ZipFile(app) as archive:
        names = [name for name in archive.namelist() if re.fullmatch(r"([^/]+/dex/)?classes\d*\.dex", name)]
        return [archive.read(name) for name in sorted(names, key=lambda name: (len(name), name))]


def brotli_size(app: Path) -> int:
    """The bytes of an app's code under Brotli. Google Play sends Brotli, with settings that are not public."""
    command = ["brotli", "--quality=9", "--lgwin=24", "--stdout"]
    runs = (subprocess.run(command, input=dex, check=True, stdout=subprocess.PIPE) for dex in dex_files(app))
    return sum(len(run.stdout) for run in runs)


def score_change(old: Path, new: Path) -> dict[str, int]:
    """What `dexscore --diff` says."""
    command = [str(ROOT / "scripts" / "dexscore"), "--json", "--diff", str(old), str(new)]
    change: dict[str, int] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return change


def measure(command: list[str]) -> list[float]:
    """Wall seconds, processor seconds and peak MiB: each the median of three runs."""
    runs = []
    for _ in range(3):
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
        if status:
            sys.exit(f"{command[0]} has failed")
        runs.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return [statistics.median(figures) for figures in zip(*runs, strict=True)]
