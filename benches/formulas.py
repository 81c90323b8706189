"""Formulas that are too wide for the block kernels, beside Python's fractions. See docs/performance.md."""

import argparse
import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

import decilane
import pyarrow as pa

ROUNDS = 7


@dataclass(frozen=True)
class Job:
    title: str
    expression: str
    scale: int
    columns: dict[str, pa.DataType]
    row: Callable[[random.Random], tuple[int, ...]]
    """The unscaled values of one row."""
    peer: Callable[..., int]
    """The unscaled result, from a fraction for each column."""


def payment(principal: Fraction, rate: Fraction, months: Fraction) -> int:
    monthly = rate / 12
    return round(principal * monthly / (1 - (1 + monthly) ** -int(months)) * 100)


JOBS = [
    Job(
        "An annuity of 10 to 30 years",
        "round(p * (r / 12) / (1 - power(1 + r / 12, -n)), 2, 'half_even')",
        2,
        {"p": pa.decimal128(15, 2), "r": pa.decimal128(6, 5), "n": pa.decimal128(3, 0)},
        lambda source: (source.randrange(10**6, 10**8), source.randrange(500, 9000), 12 * source.randint(10, 30)),
        payment,
    ),
    Job(
        "`a * b / c` on 75 digits",
        "round(a * b / c, 0, 'down')",
        0,
        dict.fromkeys("abc", pa.decimal256(76, 0)),
        lambda source: tuple(source.randrange(10**74, 10**75) for _ in range(3)),
        lambda a, b, c: math.trunc(a * b / c),
    ),
    Job(
        "A pool's inverse price, from a 160-bit root",
        "round(power(s / power(2, 96), -2), 18, 'half_even')",
        18,
        {"s": pa.decimal256(76, 0)},
        lambda source: (source.getrandbits(source.randint(80, 160)),),
        lambda s: round((s / 2**96) ** -2 * 10**18),
    ),
]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def race(job: Job, rows: int) -> str:
    source = random.Random(1)
    unscaled = zip(*(job.row(source) for _ in range(rows)), strict=True)
    arrays = {
        name: pa.array([Decimal(f"{value}e-{dtype.scale}") for value in values], dtype)
        for (name, dtype), values in zip(job.columns.items(), unscaled, strict=True)
    }
    # The peer is handed its fractions ready made.
    fractions = [list(map(Fraction, array.to_pylist())) for array in arrays.values()]
    ours = partial(decilane.eval, pa.table(arrays), f"{job.expression} as v", threads=1)
    own_best = peer_best = math.inf
    for _ in range(ROUNDS):
        own_seconds, found = timed(ours)
        peer_seconds, expected = timed(lambda: list(map(job.peer, *fractions)))
        own_best, peer_best = min(own_best, own_seconds), min(peer_best, peer_seconds)
    if found["v"].to_pylist() != [Decimal(f"{value}e-{job.scale}") for value in expected]:
        raise SystemExit(f"{job.title}: the results differ")
    return f"| {job.title} | {own_best / rows * 1e6:.2f} | {peer_best / rows * 1e6:.2f} | {peer_best / own_best:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1 << 16)
    rows = parser.parse_args().rows
    print("| µs per row | Decilane | `fractions` | Speed-up |\n|---|--:|--:|--:|")
    for job in JOBS:
        print(race(job, rows), flush=True)


if __name__ == "__main__":
    main()
