"""Token amounts: totals beside ClickHouse and DuckDB, and the size of a table of transfers.

docs/performance.md says how to run this.
"""

import argparse
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from chdb import session
from everyday_data import addresses, skewed, transfers
from pyarrow import parquet
from queries import THREADS, best_ms

ROWS = 2_000_000
MAX = 2**256 - 1


def approvals(path: Path) -> dict[bytes, int]:
    """Writes amounts of 6 to 27 digits on 50,000 skewed holders, and returns their totals.

    One row in a thousand is unlimited. It has a holder to itself, since no larger total is a uint256.
    """
    chance = random.Random(5)
    known = [bytes.fromhex(address[2:]) for address in addresses()]
    holders = chance.choices(known, cum_weights=skewed(len(known)), k=ROWS)
    amounts = [chance.randrange(10**5, 10 ** chance.randint(6, 27)) for _ in range(ROWS)]
    for row in chance.sample(range(ROWS), ROWS // 1000):
        holders[row], amounts[row] = chance.randbytes(20), MAX
    words = pa.array([amount.to_bytes(32) for amount in amounts], pa.binary(32))
    table = pa.table({"holder": holders, "word": words, "digits": list(map(str, amounts))})
    parquet.write_table(table, path, compression="zstd", row_group_size=122_880)
    totals: Counter[bytes] = Counter()
    for holder, amount in zip(holders, amounts, strict=True):
        totals[holder] += amount
    return totals


def time_totals(decilane: str, folder: Path, rounds: int) -> None:
    path = folder / "approvals.parquet"
    expected = sorted(approvals(path).items())
    duck = duckdb.connect(config={"threads": THREADS})
    untyped: Any = session
    house = untyped.Session()

    def ours(column: str) -> bytes:
        command = [decilane, "eval", str(path), f"sum({column}) as t", "--type", f"{column}=uint256"]
        command += ["--group-by", "holder", "--threads", str(THREADS)]
        return subprocess.run(command, check=True, capture_output=True).stdout

    def clickhouse(amount: str) -> bytes:
        source = f"file('{path.resolve()}')"
        query = f"select '0x' || lower(hex(holder)), toString(sum({amount})) from {source} group by holder"
        return bytes(house.query(f"{query} order by holder settings max_threads = {THREADS}", "TSV").bytes())

    def in_duckdb() -> pa.Table:
        query = f"select holder, sum(digits::bignum)::text as t from '{path}' group by holder order by holder"
        return duck.sql(query).to_arrow_table()

    from_word, from_digits = "reinterpretAsUInt256(reverse(word))", "toUInt256(digits)"
    lines = "".join(f"0x{holder.hex()},{total}\n" for holder, total in expected).encode()
    answers = [ours(column).removeprefix(b"holder,t\n") for column in ("word", "digits")]
    answers += [clickhouse(amount).replace(b"\t", b",") for amount in (from_word, from_digits)]
    if set(answers) != {lines} or list(map(int, in_duckdb()["t"].to_pylist())) != [total for _, total in expected]:
        sys.exit("the totals differ")

    print("| Amounts as | Decilane, ms | ClickHouse, ms | DuckDB, ms | Speed-up |\n|---|--:|--:|--:|--:|")
    # DuckDB has no cast from bytes to its big integers.
    own, peer = best_ms(lambda: ours("word"), lambda: clickhouse(from_word), rounds=rounds)
    print(f"| 32 bytes | {own:.0f} | {peer:.0f} | | {peer / own:.2f} |")
    own, peer, duck_ms = best_ms(lambda: ours("digits"), lambda: clickhouse(from_digits), in_duckdb, rounds=rounds)
    print(f"| Digits | {own:.0f} | {peer:.0f} | {duck_ms:.0f} | {min(peer, duck_ms) / own:.2f} |")


def compare_sizes(decilane: str, folder: Path) -> None:
    """Parquet gets the smaller of its plain and dictionary forms."""
    as_text = transfers()
    as_binary = as_text
    for name in ("sender", "receiver"):
        column = pa.array([bytes.fromhex(address[2:]) for address in as_text[name].to_pylist()])
        as_binary = as_binary.set_column(as_text.column_names.index(name), name, column)
    print("\n| Addresses as | `--compact`, MB | Parquet with zstd, MB | Ratio |\n|---|--:|--:|--:|")
    source, compact = folder / "transfers.parquet", folder / "transfers.vortex"
    for title, table in [("Hex text", as_text), ("Binary", as_binary)]:
        sizes = []
        for has_dictionary in (False, True):
            parquet.write_table(table, source, compression="zstd", use_dictionary=has_dictionary)
            sizes.append(source.stat().st_size)
        subprocess.run([decilane, "convert", source, compact, "--compact", "--quiet"], check=True)
        own = compact.stat().st_size
        print(f"| {title} | {own / 1e6:.1f} | {min(sizes) / 1e6:.1f} | {own / min(sizes):.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("decilane", help="a release build of the command")
    parser.add_argument("folder", type=Path, help="where the data is written")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    time_totals(arguments.decilane, arguments.folder, arguments.rounds)
    compare_sizes(arguments.decilane, arguments.folder)


if __name__ == "__main__":
    main()
