"""Files that pyarrow writes and reads, with Python's decimal module as the oracle."""

import decimal
import random
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

FORMATS = {
    "parquet": (pyarrow.parquet.write_table, pyarrow.parquet.read_table),
    "arrow": (pyarrow.feather.write_feather, pyarrow.feather.read_table),
}
ROWS = 70_000


@pytest.fixture(autouse=True)
def exact_context():
    with decimal.localcontext(prec=200):
        yield


def decimals(rng, dtype):
    limits = (10 ** rng.randint(1, dtype.precision) for _ in range(ROWS))
    values = (decimal.Decimal(rng.randrange(1 - limit, limit)).scaleb(-dtype.scale) for limit in limits)
    return pa.array([None if rng.random() < 0.1 else value for value in values], dtype)


@pytest.mark.parametrize("extension", FORMATS)
def test_rounded_products(decilane, tmp_path, extension):
    write, read = FORMATS[extension]
    rng, source, result = random.Random(1), tmp_path / f"in.{extension}", tmp_path / f"out.{extension}"
    table = pa.table({"a": decimals(rng, pa.decimal256(60, 18)), "b": decimals(rng, pa.decimal128(20, 12))})
    write(table, source)
    decilane("eval", source, "multiply(a, b, 2, 'half_even') as p", "b + 1 as q", "--where", "b != 0", "-o", result)

    cent = decimal.Decimal("0.01")
    rows = [(row["a"], row["b"]) for row in table.to_pylist() if row["b"]]
    assert read(result).schema.types == [pa.decimal256(53, 2), pa.decimal128(21, 12)]
    assert read(result).to_pylist() == [
        {"p": None if a is None else (a * b).quantize(cent, decimal.ROUND_HALF_EVEN), "q": b + 1} for a, b in rows
    ]


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_key_columns_convert(decilane, tmp_path, source, target):
    table = pa.table(
        {
            "text": ["", None, "=é,\n"],
            "coded": pa.array(["x", "x", None]).dictionary_encode(),
            "int": pa.array([0, 2**64 - 1, None], pa.uint64()),
            "float": [0.1, None, float("inf")],
            "flag": [True, None, False],
            "day": [date(1, 1, 1), date(2026, 1, 31), None],
            "time": pa.array([datetime(2026, 1, 31, 12, tzinfo=UTC), None, None], pa.timestamp("s", "UTC")),
            "none": pa.nulls(3),
        }
    )
    FORMATS[source][0](table, tmp_path / f"in.{source}")
    decilane("convert", tmp_path / f"in.{source}", tmp_path / f"out.{target}")
    assert FORMATS[target][1](tmp_path / f"out.{target}").to_pylist() == table.to_pylist()


def test_a_nested_column_hinders_only_itself(decilane, tmp_path):
    path = tmp_path / "nested.parquet"
    pyarrow.parquet.write_table(pa.table({"tags": [[1], [2, 3]], "n": [4, 5]}), path)
    assert decilane("eval", path, "sum(n) as total").split() == ["total", "9"]
    assert "invalid type in column `tags`" in decilane("convert", path, "-", status=1)


@pytest.mark.parametrize("as_integer", [False, True])
def test_row_groups_are_pruned_and_rows_still_count_from_the_start(decilane, tmp_path, as_integer):
    path, numbers = tmp_path / "sorted.parquet", range(-500, 500)
    columns = {
        "x": pa.array([decimal.Decimal(number).scaleb(-2) for number in numbers], pa.decimal128(12, 2)),
        "name": pa.array([None if number < -400 else f"é{number + 1000:04}" for number in numbers]),
        "big": pa.array([2**63 + number for number in numbers], pa.uint64()),
    }
    pyarrow.parquet.write_table(pa.table(columns), path, row_group_size=100, store_decimal_as_integer=as_integer)
    # Only a reader that skips the fourth row group gets past its pages.
    damaged = bytearray(path.read_bytes())
    for index in range(3):
        chunk = pyarrow.parquet.read_metadata(path).row_group(3).column(index)
        damaged[chunk.dictionary_page_offset : chunk.dictionary_page_offset + 40] = b"\xff" * 40
    path.write_bytes(damaged)
    assert "cannot read" in decilane("eval", path, "sum(x)", "--where", "x < -1.5", status=1)
    for condition, count in [
        ("x >= -1", 600),
        ("x < -2 or x = 0.07", 301),
        ("name is null", 100),
        ("name > 'é1450'", 49),
        (f"big >= {2**63 - 1}", 501),
    ]:
        assert decilane("eval", path, "count(*) as n", "--where", condition) == f"n\n{count}\n"
    assert "row 801" in decilane("eval", path, "1 / (x - 3)", "--where", "x > 2", "-o", tmp_path / "o.csv", status=1)


def test_groups_match_python(decilane, tmp_path):
    rng = random.Random(6)
    names, amounts = [rng.choice(["a", "b", "", None]) for _ in range(ROWS)], decimals(rng, pa.decimal256(60, 18))
    schema = pa.schema([("name", pa.string()), pa.field("code", pa.string(), nullable=False), ("x", amounts.type)])
    codes = [str(rng.randrange(500)) for _ in names]
    pyarrow.parquet.write_table(pa.table([names, codes, amounts], schema), tmp_path / "in.parquet", 9000)
    totals = {}
    for name, code, amount in zip(names, codes, amounts.to_pylist(), strict=True):
        totals[name, code] = totals.get((name, code), 0) + (amount or 0)
    arguments = ["coalesce(sum(x), 0) as total", "--group-by", "name,code", "-o", tmp_path / "out.parquet"]
    decilane("eval", tmp_path / "in.parquet", *arguments)
    found = [tuple(row.values()) for row in pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()]
    assert found == sorted(((*key, total) for key, total in totals.items()), key=lambda row: (row[0] is None, row))
