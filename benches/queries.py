"""Whole `decilane` processes beside DuckDB and ClickHouse. docs/performance.md says how to run this."""

import argparse
import csv
import io
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from decimal import Decimal, localcontext
from pathlib import Path
from typing import Any

Rows = list[list[str]]

ROUNDS = 9
THREADS = 2
TOKEN_ROWS = 2_000_000
ACCOUNTS = 10_000
PAYMENT_ROWS = 6_000_000
PAYERS = 1_000_000

DISCOUNTED = "l_extendedprice * (1 - l_discount)"
Q1_SUMS = ["sum(l_quantity)", "sum(l_extendedprice)", f"sum({DISCOUNTED})", f"sum({DISCOUNTED} * (1 + l_tax))"]
Q1_MEANS = ["avg(l_quantity)", "avg(l_extendedprice)", "avg(l_discount)"]
Q6_FILTER = (
    "l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'"
    " and l_discount between 0.05 and 0.07 and l_quantity < 24"
)
# The outputs, the filter and the keys. DuckDB's averages are floats, so they come last and are not compared.
QUERIES = {
    "Q1": ([*Q1_SUMS, "count(*)", *Q1_MEANS], "l_shipdate <= date '1998-09-02'", ["l_returnflag", "l_linestatus"]),
    "Q6": (["sum(l_extendedprice * l_discount)"], Q6_FILTER, []),
    "1.5M groups": (["sum(l_extendedprice)", "count(*)"], "l_quantity > 0", ["l_orderkey"]),
    "2.1M sorted pairs": (["sum(l_extendedprice)", "count(*)"], "l_quantity > 0", ["l_orderkey", "l_returnflag"]),
    "800K groups of two keys": (["sum(l_extendedprice)", "count(*)"], "l_quantity > 0", ["l_partkey", "l_suppkey"]),
    "1M groups of integers": (["sum(amount)", "count(*)"], "amount > 0", ["payer_id"]),
    "1M groups of text": (["sum(amount)", "count(*)"], "amount > 0", ["payer"]),
}
# The others are on lineitem.
ON_PAYMENTS = ["1M groups of integers", "1M groups of text"]


def best_ms(*contenders: Callable[[], object], rounds: int = ROUNDS) -> list[float]:
    """The best of several turns each."""
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            start = time.perf_counter()
            contender()
            best[index] = min(best[index], (time.perf_counter() - start) * 1000)
    return best


def command(decilane: str, file: Path, name: str, threads: int = THREADS) -> list[str]:
    outputs, condition, keys = QUERIES[name]
    groups = ["--group-by", ",".join(keys)] if keys else []
    return [decilane, "eval", str(file), *outputs, "--where", condition, *groups, "--threads", str(threads)]


def timed(arguments: Sequence[str]) -> Callable[[], object]:
    return lambda: subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)


def answer(arguments: Sequence[str]) -> Rows:
    done = subprocess.run(arguments, check=True, capture_output=True, text=True)
    return list(csv.reader(io.StringIO(done.stdout)))[1:]


def beside_duckdb(decilane: str, parquet: Path, names: list[str]) -> None:
    import duckdb

    vortex = parquet.with_suffix(".vortex")
    subprocess.run([decilane, "convert", parquet, vortex], check=True)
    duck = duckdb.connect(config={"threads": THREADS})
    duck.execute(f"create table loaded as from '{parquet}'")
    print("\n| ms | Ours, Vortex | on one thread | Ours, Parquet | DuckDB, Parquet | DuckDB, in memory |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in names:
        outputs, condition, keys = QUERIES[name]
        groups = f"group by {', '.join(keys)} order by {', '.join(keys)}" if keys else ""
        on_file, in_memory = (
            f"select {', '.join(keys + outputs)} from {table} where {condition} {groups}"
            for table in (f"'{parquet}'", "loaded")
        )
        exact = len(keys) + sum(not output.startswith("avg") for output in outputs)
        expected = [[str(cell) for cell in row[:exact]] for row in duck.execute(on_file).fetchall()]
        for file in (vortex, parquet):
            if [row[:exact] for row in answer(command(decilane, file, name))] != expected:
                sys.exit(f"{name} on {file} differs from DuckDB's answer")
        ours = [command(decilane, vortex, name), command(decilane, vortex, name, 1), command(decilane, parquet, name)]
        theirs = [lambda sql=sql: duck.sql(sql).to_arrow_table() for sql in (on_file, in_memory)]
        print(f"| {name} |", *(f"{ms:.0f} |" for ms in best_ms(*map(timed, ours), *theirs)))


def write_payments(file: Path) -> None:
    """Writes payments whose payers come in no order, and have numbers with wide gaps between them."""
    import duckdb

    payer_id = f"hash(hash(range) % {PAYERS}) % 10000000000"
    amount = "(hash(range, 'amount') % 1000000 * 0.01)::decimal(12,2)"
    rows = f"select ({payer_id})::bigint as payer_id, 'acct-' || payer_id as payer, {amount} as amount"
    duckdb.execute(f"copy ({rows} from range({PAYMENT_ROWS})) to '{file}'")


def write_tokens(file: Path) -> Rows:
    """Writes amounts of up to 56 digits, whose products ClickHouse can hold, and returns their totals."""
    import pyarrow as pa
    from pyarrow import parquet

    rng = random.Random(76)
    accounts = [f"0x{rng.getrandbits(160):040x}" for _ in range(ACCOUNTS)]
    owners = rng.choices(accounts, k=TOKEN_ROWS)
    amounts = [rng.randrange(10 ** rng.randint(10, 56)) for _ in owners]
    prices = [rng.randrange(1, 10**18) for _ in owners]
    totals = dict.fromkeys(sorted(accounts), 0)
    for owner, amount, price in zip(owners, amounts, prices, strict=True):
        whole, rest = divmod(amount * price, 10**12)
        totals[owner] += whole + (2 * rest + whole % 2 > 10**12)
    columns = {
        "account": pa.array(owners),
        "amount": pa.array([Decimal(f"{amount}E-18") for amount in amounts], pa.decimal256(76, 18)),
        "price": pa.array([Decimal(f"{price}E-12") for price in prices], pa.decimal128(18, 12)),
    }
    parquet.write_table(pa.table(columns), file, row_group_size=1 << 17)
    return [[owner, f"{Decimal(f'{total}E-18'):f}"] for owner, total in totals.items()]


def tokens(decilane: str, folder: Path) -> None:
    from chdb import session

    parquet, vortex = folder / "tokens.parquet", folder / "tokens.vortex"
    expected = write_tokens(parquet)
    subprocess.run([decilane, "convert", parquet, vortex, "--edition", "preview2026.11.0"], check=True)
    job = ["sum(multiply(amount, price, 18, 'half_even'))", "--group-by", "account", "--threads", str(THREADS)]
    ours = [[decilane, "eval", str(file), *job] for file in (vortex, parquet)]
    new_session: Callable[[], Any] = session.Session
    house = new_session()
    house.query(f"set max_threads = {THREADS}, max_parsing_threads = {THREADS}")
    house.query(f"create table tokens engine = Memory as select * from file('{parquet}')")
    theirs = [
        f"select account, sum(roundBankers(amount * price, 18)) from {table} group by account order by account"
        for table in (f"file('{parquet}')", "tokens")
    ]
    answers = [*map(answer, ours), list(csv.reader(io.StringIO(str(house.query(theirs[0], "CSV")))))]
    with localcontext(prec=100):
        if any(
            [(key, Decimal(total)) for key, total in rows] != [(k, Decimal(t)) for k, t in expected] for rows in answers
        ):
            sys.exit("a total of the token job differs from Python's")
    print(
        "\n| ms | Ours, Vortex | Ours, Parquet | ClickHouse, Parquet | ClickHouse, in memory |\n|---|--:|--:|--:|--:|"
    )
    times = best_ms(*map(timed, ours), *(lambda sql=sql: house.query(sql, "CSV") for sql in theirs))
    print("| Token job |", *(f"{ms:.0f} |" for ms in times))


def usage(arguments: Sequence[str]) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in MB."""
    start = time.perf_counter()
    child = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - start, used.ru_maxrss * 1024 / 1e6


def growth(decilane: str, small: Path, large: Path) -> None:
    print("| | MB | MB, tenfold | s | s, tenfold |\n|---|--:|--:|--:|--:|")
    for name in ["Parquet to Vortex", "Vortex to Parquet", "Vortex to CSV", "Q6, Vortex", "Q6, Parquet"]:
        figures = []
        for parquet in (small, large):
            vortex, threads = parquet.with_suffix(".vortex"), ["--threads", str(THREADS)]
            arguments = {
                "Parquet to Vortex": [decilane, "convert", str(parquet), str(vortex), *threads],
                "Vortex to Parquet": [
                    decilane,
                    "convert",
                    str(vortex),
                    str(parquet.with_name("copy.parquet")),
                    *threads,
                ],
                "Vortex to CSV": [decilane, "convert", str(vortex), "-", *threads],
                "Q6, Vortex": command(decilane, vortex, "Q6"),
                "Q6, Parquet": command(decilane, parquet, "Q6"),
            }[name]
            figures.append(min(usage(arguments) for _ in range(ROUNDS if "Q6" in name else 1)))
        (seconds, peak), (more_seconds, more_peak) = figures
        print(f"| {name} | {peak:.0f} | {more_peak:.0f} | {seconds:.3g} | {more_seconds:.3g} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("decilane", help="a release build of the command")
    parser.add_argument("lineitem", type=Path, help="lineitem.parquet at scale 1; other files are written beside it")
    parser.add_argument("--tenfold", type=Path, help="the same at scale 10, to measure memory and growth instead")
    arguments = parser.parse_args()
    # A child's peak starts at its parent's size, which is why the peers are imported late.
    if arguments.tenfold:
        return growth(arguments.decilane, arguments.lineitem, arguments.tenfold)
    beside_duckdb(arguments.decilane, arguments.lineitem, [name for name in QUERIES if name not in ON_PAYMENTS])
    payments = arguments.lineitem.with_name("payments.parquet")
    write_payments(payments)
    beside_duckdb(arguments.decilane, payments, ON_PAYMENTS)
    tokens(arguments.decilane, arguments.lineitem.parent)


if __name__ == "__main__":
    main()
