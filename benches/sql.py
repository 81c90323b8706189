"""`decilane sql` beside DuckDB: the answers and times of TPC-H, the start, and groups that spill.

docs/performance.md says how to run this.
"""

import argparse
import csv
import io
import math
import os
import re
import subprocess
import sys
import time
from decimal import Decimal
from functools import partial
from pathlib import Path

import duckdb
from queries import THREADS, best_ms, timed

TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
QUERIES = (Path(__file__).parent / "tpch.sql").read_text().split(";")[:22]
KEYS = 50_000_000


def command(decilane: str, query: str, *flags: str) -> list[str]:
    return [decilane, "sql", "--verbatim", "--threads", str(THREADS), *flags, "--", query]


def on_files(query: str, folder: Path, extension: str) -> str:
    """Defines the tables that a query names."""
    text = re.sub(r"--.*", "", query).strip()
    used = [name for name in TABLES if re.search(rf"\b{name}\b", text)]
    tables = ", ".join(f"{name} as (select * from '{folder / name}.{extension}')" for name in used)
    return f"with {tables}, {text.removeprefix('with')}" if text.startswith("with") else f"with {tables} {text}"


def agree(ours: str, theirs: object) -> bool:
    """DuckDB's quotients and means are floats. All else must be equal."""
    if isinstance(theirs, float):
        return math.isclose(float(ours), theirs, rel_tol=1e-14)
    return Decimal(ours) == theirs if isinstance(theirs, Decimal | int) else ours == str(theirs)


def check(arguments: list[str], expected: list[tuple[object, ...]], name: str) -> None:
    output = subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = list(csv.reader(io.StringIO(output)))[1:]
    cells = (pair for row, other in zip(rows, expected, strict=True) for pair in zip(row, other, strict=True))
    if not all(agree(ours, theirs) for ours, theirs in cells):
        sys.exit(f"{name} differs from DuckDB's answer")


def tpch(decilane: str, folder: Path, rounds: int) -> None:
    duck = duckdb.connect(config={"threads": THREADS})
    for name in TABLES:
        duck.execute(f"create view {name} as from '{folder / name}.parquet'")

    def rows_of(query: str) -> list[tuple[object, ...]]:
        return duck.execute(query).fetchall()

    vortex = folder / "lineitem.vortex"
    if not vortex.exists():
        subprocess.run([decilane, "convert", "-q", folder / "lineitem.parquet", vortex], check=True)
    print("| ms | Ours | DuckDB, Parquet | Ratio |\n|---|--:|--:|--:|")
    jobs = [(number, "parquet") for number in range(1, 23)] + [(1, "vortex"), (6, "vortex")]
    for number, extension in jobs:
        query, name = QUERIES[number - 1], f"Q{number}, {extension.title()}"
        ours = command(decilane, on_files(query, folder, extension))
        check(ours, rows_of(query), name)
        own, theirs = best_ms(timed(ours), partial(rows_of, query), rounds=rounds)
        print(f"| {name} | {own:.0f} | {theirs:.0f} | {theirs / own:.2f} |", flush=True)


def spilling(decilane: str, folder: Path) -> None:
    path = folder / "keys.parquet"
    if not path.exists():
        rows = f"select hash(range) as k, (range % 100000 * 0.01)::decimal(12,2) as x from range({KEYS})"
        duckdb.execute(f"copy ({rows}) to '{path}'")
    query = f"select count(*), sum(s) from (select k, sum(x) as s from '{path}' group by k)"
    expected = duckdb.execute(f"select {KEYS}, sum(x) from '{path}'").fetchall()
    start = time.perf_counter()
    process = subprocess.Popen(command(decilane, query, "--memory-limit", "1G"), stdout=subprocess.PIPE, text=True)
    assert process.stdout is not None
    # This process is large when it starts the other, so the peak is read while that runs.
    peak = 0
    while process.poll() is None:
        status = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = int(status[1]) if status else peak
        time.sleep(0.05)
    if not all(map(agree, process.stdout.read().split()[-1].split(","), expected[0])):
        sys.exit("the groups differ from DuckDB's answer")
    print(f"\n{KEYS} groups under 1G: {time.perf_counter() - start:.1f} s and {peak / 1000:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("decilane", type=os.path.abspath, help="built with the feature `sql`")
    parser.add_argument("folder", type=Path, help="with the tables of TPC-H as Parquet")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    tpch(arguments.decilane, arguments.folder, arguments.rounds)
    print(f"\n`select 1`: {best_ms(timed(command(arguments.decilane, 'select 1')))[0]:.1f} ms")
    spilling(arguments.decilane, arguments.folder)


if __name__ == "__main__":
    main()
