"""File sizes beside Vortex and Parquet. docs/performance.md says how to run this."""

import argparse
import itertools
import random
import subprocess
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import vortex
from pyarrow import parquet

ROWS = 200_000
PREVIEW = "preview2026.11.0"
LINEITEM_DECIMALS = ["l_quantity", "l_extendedprice", "l_discount", "l_tax"]


def with_digits(rng: random.Random, digits: int) -> int:
    return rng.randrange(10 ** (digits - 1), 10**digits)


def amount(rng: random.Random) -> int:
    return rng.choice([-1, 1]) * with_digits(rng, max(1, round(rng.gauss(21, 3))))


def token(rng: random.Random) -> int:
    round_amount = with_digits(rng, rng.randint(1, 3)) * 10 ** rng.randint(15, 21)
    small, huge = with_digits(rng, rng.randint(1, 12)), with_digits(rng, rng.randint(60, 76))
    return rng.choices([0, round_amount, small, amount(rng), huge], [3, 30, 20, 46.5, 0.5])[0]


def wide_columns() -> Iterator[pa.Table]:
    rng = random.Random(76)
    steps = (rng.randrange(-(10**24) + 1, 10**24) for _ in range(ROWS - 1))
    columns = {
        "amounts": [amount(rng) for _ in range(ROWS)],
        "balance": list(itertools.accumulate(steps, initial=10**69)),
        "token mix": [token(rng) for _ in range(ROWS)],
    }
    for name, values in columns.items():
        decimals = [Decimal(f"{value}E-18") for value in values]
        yield pa.table({name: pa.array(decimals, pa.decimal256(76, 18))})


def print_row(decilane: str, table: pa.Table, edition: str, folder: Path) -> None:
    names = ["ours.vortex", "theirs.vortex", "compact.vortex", "zstd.parquet"]
    ours, theirs, compact, zstd = (folder / name for name in names)
    # Parquet gets the better of its two usual forms.
    sizes: dict[Path, int] = {}
    for use_dictionary in [True, False]:
        parquet.write_table(table, zstd, compression="zstd", use_dictionary=use_dictionary)
        sizes[zstd] = min(zstd.stat().st_size, sizes.get(zstd, 2**63))
    vortex.io.write(table, str(theirs), edition=edition)
    for path, flags in [(ours, []), (compact, ["--compact"])]:
        subprocess.run([decilane, "convert", zstd, path, "--edition", edition, *flags], check=True)
        back = vortex.open(str(path)).to_arrow().read_all()
        if not back.cast(table.schema).equals(table):
            raise SystemExit(f"Vortex reads other values from {path.name}")
    sizes |= {path: path.stat().st_size for path in [ours, theirs, compact]}
    cells = [table.column_names[0]]
    for path, peer in [(ours, theirs), (compact, zstd)]:
        cells += [f"{sizes[file] / table.num_rows:.3f}" for file in [path, peer]]
        cells.append(f"{sizes[path] / sizes[peer]:.4f}")
    print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("decilane", help="the path of the command")
    parser.add_argument("--lineitem", type=Path, help="TPC-H lineitem as Parquet")
    arguments = parser.parse_args()
    print("| Bytes per value | Decilane | Vortex | ratio | `--compact` | Parquet, zstd | ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for table in wide_columns():
            print_row(arguments.decilane, table, PREVIEW, Path(folder))
        for name in LINEITEM_DECIMALS if arguments.lineitem else []:
            table = parquet.read_table(arguments.lineitem, columns=[name])
            print_row(arguments.decilane, table, "core2026.08.3", Path(folder))


if __name__ == "__main__":
    main()
