"""uint256 and binary, with Python's integers as the oracle."""

from decimal import Decimal

import decilane
import decilane.dask
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

MAX = 2**256 - 1
AMOUNTS = [5, None, MAX, 2**255, 10**76]


def words(values):
    return pa.array([None if value is None else value.to_bytes(32) for value in values], pa.binary(32))


def test_values_are_integers():
    column = decilane.cast(words(AMOUNTS), "uint256")
    assert column.to_pylist() == AMOUNTS
    assert (decilane.min(column), decilane.max(column)) == (5, MAX)
    assert type(decilane.max(column)) is int
    assert decilane.greater(column, 2**255).to_pylist() == [False, None, True, False, False]
    assert decilane.equal(column, MAX).to_pylist() == [False, None, True, False, False]
    with pytest.raises(decilane.DecimalOverflowError, match="2\\^256"):
        decilane.sum(column)


def test_arithmetic_gives_decimals():
    column = decilane.cast(pa.array(["0x0de0b6b3a7640000", "7"]), "uint256")
    assert decilane.sum(column) == 10**18 + 7
    assert decilane.divide(column, 10**18, scale=18).to_pylist() == [1, Decimal("7e-18")]
    with pytest.raises(decilane.DecimalOverflowError) as raised:
        decilane.add(decilane.cast(words(AMOUNTS), "uint256"), 1)
    assert raised.value.row == 2


@pytest.mark.parametrize("carrier", [pa.table, pl.DataFrame], ids=["pyarrow", "polars"])
def test_the_type_survives_another_library(carrier):
    table = decilane.eval(pa.table({"x": words(AMOUNTS)}), "cast(x as uint256) as x")
    assert pa.table(table)["x"].to_pylist() == words(AMOUNTS).to_pylist()
    assert decilane.eval(carrier(table), "x").to_pydict() == {"x": AMOUNTS}


def test_bytes_are_bytes():
    table = pa.table({"holder": [b"\xff\x00", b"", b"\xff\x00"], "x": [1, 2, 3]})
    assert decilane.eval(table, "sum(x) as t", group_by="holder").to_pydict() == {
        "holder": [b"", b"\xff\x00"],
        "t": [2, 4],
    }
    assert decilane.equal(table["holder"], b"").to_pylist() == [False, True, False]


@pytest.mark.parametrize("evaluate", [decilane.eval, decilane.dask.eval], ids=["here", "dask"])
def test_files_of_every_width_are_one_table(evaluate, tmp_path):
    key = pa.array([b"\x01", b"\x02"])
    wide = decilane.eval(pa.table({"key": key, "x": words([MAX - 10, 2**255])}), "key", "cast(x as uint256) as x")
    decilane.write(wide, tmp_path / "1.parquet")
    parquet.write_table(pa.table({"key": key, "x": pa.array([3, 4], pa.int64())}), tmp_path / "2.parquet")
    parquet.write_table(pa.table({"key": key, "x": [Decimal(7), Decimal(10**30)]}), tmp_path / "3.parquet")
    assert evaluate(tmp_path, "sum(x) as t", "min(x) as least", "max(x) as most", group_by="key").to_pydict() == {
        "key": [b"\x01", b"\x02"],
        "t": [MAX, 2**255 + 4 + 10**30],
        "least": [3, 4],
        "most": [MAX - 10, 2**255],
    }
