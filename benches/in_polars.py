"""Decilane beside Polars' own arithmetic, from a Polars frame back to one. docs/performance.md says how to run this."""

import os
import random
import sys
import timeit
from collections.abc import Callable
from decimal import Decimal
from functools import partial

os.environ["POLARS_MAX_THREADS"] = "2"

import decilane
import polars as pl
from decilane.polars import expr
from queries import best_ms

ROWS = 1_000_000
CENTS = pl.Decimal(38, 2)


def ledger() -> pl.DataFrame:
    """Amounts of 3 to 11 digits with two places, a few of them null, and rates with six."""
    chance = random.Random(20)
    amounts = [chance.choice([-1, 1, 1, 1]) * chance.randrange(10 ** chance.randint(3, 11)) for _ in range(ROWS)]
    rates = [chance.randrange(1000, 10 ** chance.randint(5, 8)) for _ in range(ROWS)]
    return pl.DataFrame(
        {
            "x": [Decimal(amount).scaleb(-2) if chance.random() > 0.02 else None for amount in amounts],
            "r": [Decimal(rate).scaleb(-6) for rate in rates],
        }
    )


def compare(frame: pl.DataFrame, name: str, sign: str, theirs: pl.Expr, exact: pl.Expr) -> None:
    """Polars rounds twice in `theirs`, so the results are compared with its slower `exact` one."""
    function = getattr(decilane, name)
    method = getattr(pl.col("x").decilane, name)(pl.col("r"), scale=2, rounding="half_even")  # type: ignore[attr-defined]
    formula = expr(f"round(x {sign} r, 2, 'half_even')", dtype=CENTS)
    ours: list[Callable[[], pl.Series]] = [
        lambda: function(frame["x"], frame["r"], scale=2, rounding="half_even").to_polars(),
        lambda: frame.select(method).to_series(),
        lambda: frame.select(formula).to_series(),
    ]
    expected = frame.select(exact.round(2, mode="half_to_even").cast(CENTS)).to_series()
    if not all(each().equals(expected) for each in ours):
        sys.exit(f"{name} differs from Polars")
    query = frame.lazy().select(theirs.round(2, mode="half_to_even"))
    engines = [partial(query.collect, engine="in-memory"), partial(query.collect, engine="streaming")]
    *own, in_memory, streaming = best_ms(*ours, *engines, rounds=25)
    cells = [f"{ms:.2f} ({min(in_memory, streaming) / ms:.1f}) |" for ms in own]
    print(f"| {name.title()} | {in_memory:.1f} | {streaming:.1f} |", *cells)


def main() -> None:
    frame, x, r = ledger(), pl.col("x"), pl.col("r")
    print(
        "| ms | Polars in memory | Polars streaming | `to_polars` | `.decilane` | `expr` |\n|---|--:|--:|--:|--:|--:|"
    )
    compare(frame, "multiply", "*", x * r, x.cast(pl.Decimal(38, 8)) * r)
    compare(frame, "divide", "/", x / r, x.cast(pl.Decimal(38, 18)) / r)

    amount, rate = Decimal("1250.00"), Decimal("0.0825")
    calls: dict[str, Callable[[], object]] = {
        "add(a, b)": lambda: decilane.add(amount, rate),
        "multiply(a, b, scale=2, rounding=...)": lambda: decilane.multiply(amount, rate, scale=2, rounding="half_even"),
        "divide(a, 3, scale=2)": lambda: decilane.divide(amount, 3, scale=2),
        "less(a, b)": lambda: decilane.less(amount, rate),
    }
    print("\n| On two constants | µs |\n|---|--:|")
    for title, call in calls.items():
        print(f"| `{title}` | {min(timeit.repeat(call, number=10_000, repeat=9)) * 100:.2f} |")


if __name__ == "__main__":
    main()
