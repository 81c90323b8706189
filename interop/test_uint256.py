"""Other programs open the uint256 and binary columns that we write, and we read their binary."""

import random

import duckdb
import polars as pl
import pyarrow as pa
import pytest
import vortex
from pyarrow import feather, parquet

MAX = 2**256 - 1
ROWS = range(3000)
CHANCE = random.Random(1)
AMOUNTS = {
    "mixed": [CHANCE.choice([None, MAX, 2**255, *[CHANCE.getrandbits(70)] * 40]) for _ in ROWS],
    "few": [CHANCE.choice([None, MAX - 7, 3**150]) for _ in ROWS],
    "constant": [MAX for _ in ROWS],
    "absent": [None for _ in ROWS],
}
BYTES = {
    "token": CHANCE.choices([None, *(CHANCE.randbytes(20) for _ in range(5))], k=len(ROWS)),
    "hash": [CHANCE.randbytes(32) for _ in ROWS],
    "data": [CHANCE.randbytes(1).rjust(CHANCE.randrange(70), b"\0") for _ in ROWS],
    "same": [b"\xff" for _ in ROWS],
}
WORDS = {name: [None if value is None else value.to_bytes(32) for value in rows] for name, rows in AMOUNTS.items()}


@pytest.fixture
def written(decilane, tmp_path):
    def write(name, *flags):
        source = tmp_path / "source.parquet"
        parquet.write_table(
            pa.table({name: pa.array(rows, pa.binary()) for name, rows in (WORDS | BYTES).items()}), source
        )
        types = [word for name in AMOUNTS for word in ["--type", f"{name}=uint256"]]
        decilane("convert", source, tmp_path / name, *types, *flags)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.parquet", parquet.read_table),
        ("out.parquet", lambda path: duckdb.read_parquet(str(path)).to_arrow_table()),
        ("out.parquet", lambda path: pl.read_parquet(path).to_arrow()),
        ("out.arrow", feather.read_table),
        ("out.arrow", lambda path: pl.read_ipc(path).to_arrow()),
    ],
)
def test_amounts_are_32_bytes_to_others(written, name, read):
    assert read(written(name)).to_pydict() == WORDS | BYTES


@pytest.mark.parametrize(
    "flags", [[], ["--compact"], ["--edition", "core2025.05.0"], ["--edition", "preview2026.11.0", "--compact"]]
)
def test_amounts_are_four_words_to_vortex(written, flags):
    table = vortex.open(str(written("out.vortex", *flags))).to_arrow().read_all().to_pydict()
    for name, rows in AMOUNTS.items():
        joined = [row and sum(row[f"uint256_{part}"] << 64 * part for part in range(4)) for row in table[name]]
        assert joined == rows
    assert {name: table[name] for name in BYTES} == BYTES


def test_binary_from_vortex(decilane, tmp_path):
    vortex.io.write(pa.table(BYTES), str(tmp_path / "in.vortex"))
    decilane("convert", tmp_path / "in.vortex", tmp_path / "out.arrow")
    assert feather.read_table(tmp_path / "out.arrow").to_pydict() == BYTES
