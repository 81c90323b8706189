"""Everyday jobs: whole `decilane` processes beside queries in DuckDB and Polars.

docs/performance.md says how to run this.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from pathlib import Path

THREADS = 2
os.environ["POLARS_MAX_THREADS"] = str(THREADS)

import duckdb
import polars as pl
from everyday_data import WRITERS, addresses, prepare
from queries import Q1_SUMS, QUERIES

# The peers are told these. Decilane finds them.
CSV_TYPES: dict[str, dict[str, tuple[str, pl.DataType]]] = {
    "ledger": {
        "date": ("date", pl.Date()),
        "account": ("varchar", pl.String()),
        "memo": ("varchar", pl.String()),
        "amount": ("decimal(18,2)", pl.Decimal(18, 2)),
        "rate": ("decimal(5,4)", pl.Decimal(5, 4)),
    },
    "transfers": {
        "token": ("varchar", pl.String()),
        "sender": ("varchar", pl.String()),
        "receiver": ("varchar", pl.String()),
        "value": ("decimal(38,0)", pl.Decimal(38, 0)),
    },
}


@dataclass
class Job:
    """Its expressions are SQL too. With no output file, the peers hand their result to Python."""

    title: str
    table: str
    reads: str
    polars: Callable[[pl.LazyFrame], pl.LazyFrame]
    outputs: list[str]
    where: str = ""
    keys: list[str] = field(default_factory=list)
    writes: str = ""


def product(lhs: pl.Expr, rhs: pl.Expr, scale: int) -> pl.Expr:
    """Polars rounds a product to the larger scale of its operands, so one is given the exact scale."""
    return lhs.cast(pl.Decimal(38, scale)) * rhs


def grouped(keys: list[str], *totals: pl.Expr) -> Callable[[pl.LazyFrame], pl.LazyFrame]:
    return lambda rows: rows.group_by(keys).agg(*totals).sort(keys)


def q1(rows: pl.LazyFrame) -> pl.LazyFrame:
    discounted = product(pl.col("l_extendedprice"), 1 - pl.col("l_discount"), 4)
    totals = [pl.col("l_quantity"), pl.col("l_extendedprice"), discounted, product(discounted, 1 + pl.col("l_tax"), 6)]
    sums = [total.sum().alias(f"sum{index}") for index, total in enumerate(totals)]
    shipped = rows.filter(pl.col("l_shipdate") <= date(1998, 9, 2))
    return grouped(QUERIES["Q1"][2], *sums, pl.len())(shipped)


def q6(rows: pl.LazyFrame) -> pl.LazyFrame:
    kept = rows.filter(
        pl.col("l_shipdate").is_between(date(1994, 1, 1), date(1995, 1, 1), closed="left"),
        pl.col("l_discount").is_between(Decimal("0.05"), Decimal("0.07")),
        pl.col("l_quantity") < 24,
    )
    return kept.select(product(pl.col("l_extendedprice"), pl.col("l_discount"), 4).sum())


def jobs() -> Iterator[Job]:
    tax = product(pl.col("amount"), pl.col("rate"), 6).round(2, mode="half_away_from_zero").sum()
    for reads in ("csv", "parquet"):
        outputs = ["sum(round(amount * rate, 2))"]
        yield Job("Tax by account", "ledger", reads, grouped(["account"], tax), outputs, keys=["account"])

    def total_where(condition: pl.Expr) -> Callable[[pl.LazyFrame], pl.LazyFrame]:
        return lambda rows: rows.filter(condition).select(pl.sum("value"))

    is_weth = total_where(pl.col("token") == "WETH")
    yield Job("One token's total", "transfers", "csv", is_weth, ["sum(value)"], "token = 'WETH'")
    keys = ["token", "sender"]
    totals = grouped(keys, pl.sum("value"))
    yield Job("By token and sender", "transfers", "parquet", totals, ["sum(value)"], "", keys, "parquet")
    listed = addresses()[:1000]
    is_listed, condition = total_where(pl.col("sender").is_in(listed)), f"sender in ({str(listed)[1:-1]})"
    yield Job("`in` with 1,000 addresses", "transfers", "parquet", is_listed, ["sum(value)"], condition)

    worth = product(pl.col("amount"), pl.col("price"), 24).round(18, mode="half_away_from_zero")
    worth_by_account = grouped(["account"], worth.cast(pl.Decimal(38, 18)).sum())
    outputs = ["sum(round(amount * price, 18))"]
    yield Job("Token holdings by account", "holdings", "parquet", worth_by_account, outputs, keys=["account"])

    totals, outputs = grouped(["l_orderkey"], pl.sum("l_extendedprice"), pl.len()), ["sum(l_extendedprice)", "count(*)"]
    yield Job("By order key, 1.5M groups", "lineitem", "parquet", totals, outputs, "", ["l_orderkey"], "parquet")
    yield Job("TPC-H Q1", "lineitem", "parquet", q1, [*Q1_SUMS, "count(*)"], *QUERIES["Q1"][1:])
    yield Job("TPC-H Q6", "lineitem", "parquet", q6, *QUERIES["Q6"])
    yield Job("Ledger", "ledger", "csv", lambda rows: rows, ["*"], writes="parquet")
    yield Job("Ledger", "ledger", "parquet", lambda rows: rows, ["*"], writes="csv")


class Contest:
    """One job on one file."""

    def __init__(self, job: Job, file: Path, decilane: str) -> None:
        self.job, self.file = job, file
        self.duck = duckdb.connect(config={"threads": THREADS})
        self.command = [decilane, "eval", str(file), *job.outputs, "--threads", str(THREADS), "--quiet"]
        self.command += ["--where", job.where] * bool(job.where) + ["--group-by", ",".join(job.keys)] * bool(job.keys)

    def output(self, name: str) -> Path:
        return self.file.with_name(f"out.{name}.{self.job.writes}")

    def ours(self, output: Path | None = None) -> None:
        output = self.output("decilane") if self.job.writes else output
        subprocess.run(self.command + (["-o", str(output)] if output else []), check=True, stdout=subprocess.DEVNULL)

    def csv_source(self, file: Path) -> str:
        types = {name: dtype for name, (dtype, _) in CSV_TYPES[self.job.table].items()}
        return f"read_csv('{file}', columns = {types}, header = true, auto_detect = false, escape = '\"')"

    def duckdb(self) -> object:
        job, keys = self.job, ", ".join(self.job.keys)
        source = self.csv_source(self.file) if job.reads == "csv" else f"'{self.file}'"
        query = f"select {', '.join(job.keys + job.outputs)} from {source} where {job.where or 'true'}"
        query += f" group by {keys} order by {keys}" if keys else ""
        if job.writes:
            return self.duck.execute(f"copy ({query}) to '{self.output('duckdb')}'")
        return self.duck.sql(query).to_arrow_table()

    def polars(self) -> object:
        if self.job.reads == "csv":
            types = {name: dtype for name, (_, dtype) in CSV_TYPES[self.job.table].items()}
            query = self.job.polars(pl.scan_csv(self.file, schema=types))
        else:
            query = self.job.polars(pl.scan_parquet(self.file))
        if not self.job.writes:
            return query.collect()
        sink = query.sink_csv if self.job.writes == "csv" else query.sink_parquet
        return sink(self.output("polars"))

    def check(self) -> None:
        """All three must give the same values in the same order."""
        from pyarrow import parquet, table

        def rows(result: object, name: str) -> list[list[object]]:
            if self.job.writes == "csv":
                result = self.duck.sql(f"from {self.csv_source(self.output(name))}").to_arrow_table()
            elif self.job.writes:
                result = parquet.read_table(self.output(name))
            return [column.to_pylist() for column in table(result).columns]

        small = self.file.with_name("out.parquet")
        self.ours(small)
        ours = rows(None if self.job.writes else parquet.read_table(small), "decilane")
        for name, peer in [("duckdb", self.duckdb), ("polars", self.polars)]:
            if rows(peer(), name) != ours:
                sys.exit(f"{self.job.title} on {self.file.name} differs from the answer of {name}")

    def best_ms(self, rounds: int) -> list[float]:
        contenders: list[Callable[[], object]] = [self.ours, self.duckdb, self.polars]
        best = [float("inf")] * len(contenders)
        for _ in range(rounds):
            for index, contender in enumerate(contenders):
                # Decilane waits for the disk, which must not be busy with what a peer has left to it.
                os.sync()
                start = time.perf_counter()
                contender()
                best[index] = min(best[index], (time.perf_counter() - start) * 1000)
        return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("decilane", help="a release build of the command")
    parser.add_argument("lineitem", type=Path, help="lineitem.parquet at scale 1; a folder is made beside it")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", help="run the jobs whose title has this text")
    parser.add_argument("--no-check", action="store_true", help="skip comparing the results")
    arguments = parser.parse_args()
    folder = arguments.lineitem.with_name("everyday")
    prepare(folder, arguments.lineitem)

    print("| Job | From | Decilane | DuckDB | Polars | Speed-up |\n|---|---|--:|--:|--:|--:|")
    speed_ups = []
    for job in (job for job in jobs() if arguments.only in job.title):
        forms = {"csv": "CSV"} if job.reads == "csv" else {f"{writer}.parquet": writer for writer in WRITERS}
        title = job.title + {"": "", "csv": ", to CSV", "parquet": ", to Parquet"}[job.writes]
        of_job = []
        for extension, origin in forms.items():
            contest = Contest(job, folder / f"{job.table}.{extension}", arguments.decilane)
            if not arguments.no_check:
                contest.check()
            times = contest.best_ms(arguments.rounds)
            of_job.append(min(times[1:]) / times[0])
            print(f"| {title} | {origin} |", *(f"{ms:.0f} |" for ms in times), f"{of_job[-1]:.2f} |", flush=True)
            title = ""
        speed_ups.append(statistics.geometric_mean(of_job))
    print(f"\nGeometric mean of the jobs: {statistics.geometric_mean(speed_ups):.2f}")


if __name__ == "__main__":
    main()
