"""Exports as they come: whole `decilane` processes beside queries in DuckDB, at one size and at ten times that.

docs/performance.md says how to run this.
"""

import argparse
import csv
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path

import duckdb

THREADS = 2
ROWS = 200_000
ROWS_PER_FILE = 1000
AMOUNT = "decimal(18,2)"


@dataclass
class Export:
    """A ledger in one form. Both engines total it by month, and DuckDB is told how it is written."""

    title: str
    name: str
    columns: str
    copy_options: str
    source: str
    amount: str = "amount"


def exports() -> Iterator[Export]:
    def as_csv(amount: str = AMOUNT, options: str = "") -> str:
        types = {"paid": "date", "memo": "varchar", "amount": amount}
        return f"read_csv('{{}}', columns = {types}, header = true, auto_detect = false{options})"

    plain = "paid, memo, amount"
    yield Export("Clean CSV", "clean.csv", plain, "", as_csv())
    spelt = "strftime(paid, '%d/%m/%Y') as paid, memo, amount"
    yield Export("Dates as 31/01/2026", "dates.csv", spelt, "", as_csv(options=", dateformat = '%d/%m/%Y'"))
    coded = "paid, memo, case when id % 50 = 7 then 'N/A' else amount || ' CHF' end as amount"
    without_code = f"replace(amount, ' CHF', '')::{AMOUNT}"
    yield Export("12.50 CHF and N/A", "units.csv", coded, "", as_csv("varchar", ", nullstr = 'N/A'"), without_code)
    yield Export("gzip", "clean.csv.gz", plain, "(compression gzip)", as_csv())
    yield Export("zstd", "clean.csv.zst", plain, "(compression zstd)", as_csv())
    as_json = f"read_json('{{}}', columns = {{paid: 'date', amount: '{AMOUNT}'}})"
    yield Export("JSON lines", "lines.jsonl", plain, "(format json)", as_json)
    parted = f"{plain}, id // {ROWS_PER_FILE} as part"
    in_folders = as_csv(options=", hive_partitioning = false").replace("{}", "{}/*/*.csv")
    yield Export("Files of 1,000 rows", "parts", parted, "(format csv, partition_by part)", in_folders)


def write(duck: duckdb.DuckDBPyConnection, export: Export, path: Path, rows: int) -> None:
    ledger = f"""
        select i as id, date '2024-01-01' + (hash(i, 1) % 1000)::int as paid, 'Invoice ' || hash(i, 2) % 99991 as memo,
            (((hash(i, 3) % 2000000)::bigint - 900000) * 0.01)::{AMOUNT} as amount
        from range({rows}) as numbers(i)"""
    path.parent.mkdir(parents=True, exist_ok=True)
    duck.execute(f"copy (select {export.columns} from ({ledger})) to '{path}' {export.copy_options}")


def ours(command: str, path: Path) -> list[tuple[str, Decimal]]:
    outputs = ["date_trunc('month', paid) as month", "sum(amount)"]
    call = [command, "eval", str(path), *outputs, "--group-by", "month", "--threads", str(THREADS)]
    lines = subprocess.run(call, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return [(month, Decimal(total)) for month, total in csv.reader(lines[1:])]


def theirs(duck: duckdb.DuckDBPyConnection, export: Export, path: Path) -> list[tuple[str, Decimal]]:
    source = export.source.replace("{}", str(path))
    query = f"select date_trunc('month', paid)::date, sum({export.amount}) from {source} group by 1 order by 1"
    return [(str(month), total) for month, total in duck.sql(query).fetchall()]


def best_ms(work: Callable[[], object], rounds: int) -> float:
    best = float("inf")
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - start)
    return 1000 * best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("decilane", help="a release build of the command")
    parser.add_argument("folder", type=Path, help="where the files are made")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    duck = duckdb.connect(config={"threads": THREADS})

    print("| Form | Decilane | DuckDB | Speed-up | Ten times the rows take |\n|---|--:|--:|--:|--:|")
    for export in exports():
        times = []
        for rows in (ROWS, 10 * ROWS):
            path = arguments.folder / str(rows) / export.name
            if not path.exists():
                write(duck, export, path, rows)
            if ours(arguments.decilane, path) != theirs(duck, export, path):
                sys.exit(f"the totals of {path} differ from those of DuckDB")
            times.append(best_ms(partial(ours, arguments.decilane, path), arguments.rounds))
        peer = best_ms(partial(theirs, duck, export, path), arguments.rounds)
        small, large = times
        print(f"| {export.title} | {large:.0f} | {peer:.0f} | {peer / large:.2f} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
