"""The Python package beside pyarrow and Polars. docs/performance.md says how to run this."""

import argparse
import os
import random
import timeit
from collections.abc import Callable
from decimal import ROUND_DOWN, Decimal, localcontext
from functools import partial
from operator import add, mul, truediv
from typing import Any

os.environ["POLARS_MAX_THREADS"] = "1"

import decilane
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

ROUNDS = 9
OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {"add": add, "multiply": mul, "divide": truediv}


def column(rows: int, digits: int, seed: int) -> list[Decimal]:
    source = random.Random(seed)
    return [Decimal(source.choice((-1, 1)) * source.randrange(1, 10**digits)).scaleb(-2) for _ in range(rows)]


def ours(name: str, a: pa.Array, b: pa.Array) -> pa.ChunkedArray:
    return pa.chunked_array(getattr(decilane, name)(a, b, threads=1))


def check(name: str, result: pa.ChunkedArray, a: list[Decimal], b: list[Decimal]) -> None:
    unit = Decimal(1).scaleb(-result.type.scale)
    with localcontext(prec=80, rounding=ROUND_DOWN):
        if result.to_pylist() != [OPERATIONS[name](x, y).quantize(unit) for x, y in zip(a, b, strict=True)]:
            raise SystemExit(f"{name} disagrees with Python's decimal")


def best_seconds(contenders: list[Callable[[], object]], calls: int) -> list[float]:
    best = [float("inf")] * len(contenders)
    for _ in range(ROUNDS):
        for index, contender in enumerate(contenders):
            best[index] = min(best[index], *timeit.repeat(contender, number=1, repeat=calls))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1 << 20)
    parser.add_argument("--calls", type=int, default=5, help="in a row, in each turn; with 1 the caches are cold")
    arguments = parser.parse_args()
    rows = arguments.rows
    pa.set_cpu_count(1)
    print("| ns per row | Digits | Decilane | pyarrow | Polars | Speed-up |\n|---|--:|--:|--:|--:|--:|")
    for digits in (9, 15):
        values = [column(rows, digits, seed) for seed in (1, 2)]
        a, b = (pa.array(each, pa.decimal128(15, 2)) for each in values)
        # Polars gets its own series, and need not hand the result back.
        series = pl.Series(a), pl.Series(b)
        for name, operation in OPERATIONS.items():
            check(name, ours(name, a, b), *values)
            contenders: list[Callable[[], object]] = [
                partial(ours, name, a, b),
                partial(getattr(pc, name), a, b),
                partial(operation, *series),
            ]
            own, *peers = (seconds / rows * 1e9 for seconds in best_seconds(contenders, arguments.calls))
            print(f"| {name} | {digits} | {own:.2f} | {peers[0]:.2f} | {peers[1]:.2f} | {min(peers) / own:.2f} |")


if __name__ == "__main__":
    main()
