"""Seeded tables for the everyday jobs, as CSV and as the Parquet that three programs write."""

import datetime
import itertools
import random
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
from pyarrow import parquet

LEDGER_ROWS = 2_000_000
TRANSFER_ROWS = 500_000
HOLDING_ROWS = 2_000_000
TOKENS = ["USDC", "USDT", "WETH", "DAI", "WBTC", "LINK"]
WRITERS = ["pyarrow", "duckdb", "polars"]
WORDS = [
    "invoice",
    "refund",
    "rent",
    "salary",
    "March",
    "April",
    "order",
    "fee",
    "transfer",
    "card",
    "Müller",
    "café",
    "office",
    "travel",
    "licence",
]


def skewed(count: int) -> list[float]:
    """Cumulative weights under which the value of rank n is n times as rare as the first."""
    return list(itertools.accumulate(1 / rank for rank in range(1, count + 1)))


def addresses(count: int = 50_000) -> list[str]:
    chance = random.Random(1)
    return [f"0x{chance.getrandbits(160):040x}" for _ in range(count)]


def decimals(unscaled: list[int], precision: int, scale: int) -> pa.Array:
    dtype = pa.decimal128(precision, scale) if precision <= 38 else pa.decimal256(precision, scale)
    return pa.array([Decimal(f"{value}E-{scale}") for value in unscaled], dtype)


def memo(chance: random.Random) -> str:
    words = chance.choices(WORDS, k=chance.randint(1, 4))
    if chance.random() < 0.02:
        words[0] = f'"{words[0]}"'
    separator = chance.choices([" ", ", ", "\n"], [600, 399, 1])[0]
    return separator.join([*words, str(chance.randrange(100_000))])


def ledger() -> pa.Table:
    """Three years of bookings on 300 skewed accounts. Two memos in five need quotes."""
    chance, rows = random.Random(2), range(LEDGER_ROWS)
    accounts = [f"{chance.choice(WORDS[:10])}:{number}" for number in chance.sample(range(1000, 9999), 300)]
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(row * 1096 // LEDGER_ROWS) for row in rows]
    cents = [chance.choice([-1, 1, 1, 1]) * chance.randrange(10 ** chance.randint(3, 8)) for _ in rows]
    return pa.table(
        {
            "date": days,
            "account": chance.choices(accounts, cum_weights=skewed(300), k=LEDGER_ROWS),
            "memo": [memo(chance) for _ in rows],
            "amount": decimals(cents, 18, 2),
            "rate": decimals(chance.choices([0, 500, 700, 825, 1900, 2000], k=LEDGER_ROWS), 5, 4),
        }
    )


def transfers() -> pa.Table:
    """Six tokens, moved between 50,000 addresses in values of 6 to 27 digits."""
    chance, known = random.Random(3), addresses()
    values = [chance.randrange(10**5, 10 ** chance.randint(6, 27)) for _ in range(TRANSFER_ROWS)]
    return pa.table(
        {
            "token": chance.choices(TOKENS, cum_weights=skewed(6), k=TRANSFER_ROWS),
            "sender": chance.choices(known, k=TRANSFER_ROWS),
            "receiver": chance.choices(known, k=TRANSFER_ROWS),
            "value": decimals(values, 38, 0),
        }
    )


def holdings() -> pa.Table:
    """Amounts of up to 26 digits with prices, on 10,000 accounts. The peers hold products of 38 digits."""
    chance, rows = random.Random(4), range(HOLDING_ROWS)
    return pa.table(
        {
            "account": chance.choices(addresses(10_000), k=HOLDING_ROWS),
            "amount": decimals([chance.randrange(10 ** chance.randint(10, 26)) for _ in rows], 38, 18),
            "price": decimals([chance.randrange(1, 10**10) for _ in rows], 10, 6),
        }
    )


def write_parquet(table: pa.Table, folder: Path, name: str) -> None:
    """Each program has its defaults, but for pyarrow's zstd."""
    parquet.write_table(table, folder / f"{name}.pyarrow.parquet", compression="zstd")
    duckdb.from_arrow(table).write_parquet(str(folder / f"{name}.duckdb.parquet"))
    pl.DataFrame(table).write_parquet(folder / f"{name}.polars.parquet")


def prepare(folder: Path, lineitem: Path) -> None:
    """Writes the files that are missing."""
    folder.mkdir(parents=True, exist_ok=True)
    tables: dict[str, Callable[[], pa.Table]] = {
        "ledger": ledger,
        "transfers": transfers,
        "holdings": holdings,
        "lineitem": lambda: parquet.read_table(lineitem),
    }
    for name, make in tables.items():
        if not (folder / f"{name}.polars.parquet").exists():
            table = make()
            if name in ("ledger", "transfers"):
                pl.DataFrame(table).write_csv(folder / f"{name}.csv")
            write_parquet(table, folder, name)
