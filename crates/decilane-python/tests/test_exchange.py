import pickle
import sqlite3
from datetime import UTC, date, datetime
from decimal import Decimal

import decilane
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

ROWS = {"account": ["b", "a", None, "a"], "amount": [Decimal("1.25"), Decimal("-3.00"), Decimal("0.10"), None]}
TOTALS = {"account": ["a", "b", None], "total": [Decimal("-3.00"), Decimal("1.25"), Decimal("0.10")]}
TABLES = {
    "pyarrow": lambda: pa.table(ROWS),
    "batch": lambda: pa.record_batch(ROWS),
    "reader": lambda: pa.table(ROWS).to_reader(max_chunksize=1),
    "polars": lambda: pl.DataFrame(ROWS).with_columns(unused=pl.lit([1])),
    "categorical": lambda: pl.DataFrame(ROWS).cast({"account": pl.Categorical}),
    "pandas": lambda: pd.DataFrame(ROWS),
    "duckdb": lambda: duckdb.from_arrow(pa.table(ROWS)),
}
COLUMNS = {
    "sliced": lambda: pa.array([Decimal(7), *ROWS["amount"]])[1:],
    "dictionary": lambda: pa.array(ROWS["amount"]).dictionary_encode(),
    "polars": lambda: pl.Series(ROWS["amount"]),
    "pandas": lambda: pd.Series(ROWS["amount"]),
    "duckdb": lambda: duckdb.from_arrow(pa.table(ROWS)).select("amount"),
    "own": lambda: decilane.eval(pa.table(ROWS), "*")["amount"],
}


@pytest.mark.parametrize("source", TABLES)
def test_tables_come_in(source):
    assert decilane.eval(TABLES[source](), "sum(amount) as total", group_by="account").to_pydict() == TOTALS


@pytest.mark.parametrize("source", COLUMNS)
def test_columns_come_in(source):
    assert decilane.multiply(COLUMNS[source](), 2).to_pylist() == [Decimal("2.5"), -6, Decimal("0.2"), None]


def test_results_go_out():
    totals = decilane.eval(pa.table(ROWS), "sum(amount) as total", group_by=["account"])
    assert pa.table(totals).to_pydict() == pl.DataFrame(totals).to_dict(as_series=False) == TOTALS
    assert duckdb.sql("select * from totals").fetchall() == list(zip(*TOTALS.values(), strict=True))
    assert list(pd.DataFrame.from_arrow(totals)["total"]) == TOTALS["total"]
    column = totals["total"]
    assert pl.Series(column).to_list() == list(pd.Series.from_arrow(column)) == TOTALS["total"]
    assert (len(totals), totals.column_names, len(column), column.type) == (3, list(TOTALS), 3, "decimal(13,2)")
    assert "total: decimal(13,2) [-3.00, 1.25, 0.10]" in repr(totals)
    assert pickle.loads(pickle.dumps(totals)).to_pydict() == TOTALS
    assert pickle.loads(pickle.dumps(column)).to_pylist() == TOTALS["total"]
    with pytest.raises(KeyError, match="did you mean `total`"):
        totals["totl"]


@pytest.mark.parametrize("dtype", [pa.decimal128(20, 2), pa.decimal256(60, 2), pa.int32()], ids=str)
def test_memory_is_shared_both_ways(dtype):
    array = pa.array(range(1000), dtype)
    passed_on = pa.table(decilane.eval(pa.table({"x": array}), "x"))["x"]
    assert passed_on.chunk(0).buffers()[1].address == array.buffers()[1].address
    result = decilane.add(array, 1)
    assert len({pa.chunked_array(result).chunk(0).buffers()[1].address for _ in range(2)}) == 1


def test_a_requested_type_never_turns_an_overflow_into_a_null():
    result, narrow = decilane.eval(pa.table({"x": [1, 10**9]}), "x + 1 as x"), pa.decimal128(5, 0)
    with pytest.raises(pa.ArrowInvalid) as of_column:
        pa.chunked_array(result["x"], type=narrow)
    with pytest.raises(pa.ArrowInvalid) as of_table:
        pa.table(result, schema=pa.schema({"x": narrow}))
    for error in (of_column.value, of_table.value, pickle.loads(pickle.dumps(of_table.value))):
        assert isinstance(error, decilane.DecimalOverflowError)
        assert (error.column, error.row) == ("x", 1)


@pytest.mark.parametrize(
    "value",
    [Decimal("1.00E-8"), Decimal(300), 300, 2**60 + 1, 0.1, 2.0, True, "0xab", "1.50", "2026-01-31"]
    + [date(2026, 1, 31), datetime(2026, 1, 31, 12, 0, 0, 5), datetime(2026, 1, 31, 23, tzinfo=UTC)],
    ids=repr,
)
def test_a_requested_type_gives_what_pyarrow_would_cast_to(value):
    def outcome(convert, dtype):
        try:
            return convert(dtype)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return "refused"

    given = pa.chunked_array([[value]])
    column = decilane.eval(pa.table({"x": given}), "x")["x"]
    dtypes = [pa.decimal128(38, 2), pa.int8(), pa.float64(), pa.bool_(), pa.string(), pa.large_string(), pa.binary()]
    for dtype in [*dtypes, pa.date32(), pa.timestamp("s"), pa.timestamp("us", "Asia/Tokyo")]:
        assert outcome(lambda dtype: pa.chunked_array(column, type=dtype), dtype) == outcome(given.cast, dtype), dtype


def test_a_requested_float_is_the_nearest():
    tenth = decilane.cast([Decimal("0.1")], "decimal(50,20)")
    assert pa.chunked_array(tenth, type=pa.float64()).to_pylist() == [0.1]


def test_other_types_become_python_objects():
    moments = [datetime(2026, 1, 31, 12, 0, 0, 5), datetime(2026, 1, 31, 12, tzinfo=UTC)]
    columns = {
        str(index): [value] for index, value in enumerate([True, -7, 0.5, "é", date(2026, 1, 31), *moments, None])
    }
    assert repr(decilane.eval(pa.table(columns), "*").to_pydict()) == repr(columns)
    with pytest.raises(OverflowError, match="finer"):
        decilane.min(pa.array([1], pa.timestamp("ns")))


def test_a_stream_is_pulled_on_the_calling_thread_and_its_error_is_kept():
    database, schema = sqlite3.connect(":memory:"), pa.schema({"x": pa.int64()})

    def stream(query):
        batches = (pa.record_batch({"x": database.execute(query).fetchone()}) for _ in range(9))
        return pa.RecordBatchReader.from_batches(schema, batches)

    assert decilane.eval(stream("select 2"), "sum(x) as x").to_pydict() == {"x": [18]}
    with pytest.raises(ValueError, match="no such column"):
        decilane.eval(stream("select y"), "sum(x)")


def test_polars_null_and_int128_columns():
    frame = pl.DataFrame({"a": pl.Series([2**100, 1], dtype=pl.Int128), "n": [None, None]})
    assert decilane.eval(frame, "sum(a) as a", "sum(n) as n").to_pydict() == {"a": [2**100 + 1], "n": [None]}
    assert decilane.sum(frame["n"]) is None


def test_ctrl_c_in_the_code_behind_a_stream_stays_an_interrupt():
    def batches():
        yield pa.record_batch({"a": [1]})
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        decilane.eval(pa.RecordBatchReader.from_batches(pa.schema({"a": pa.int64()}), batches()), "sum(a)")
