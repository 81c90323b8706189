"""Tables and operands of every kind, and what a column can do."""

import operator
from decimal import Decimal

import dask.dataframe as dd
import decilane
import decilane.dask
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

ROWS = {"k": ["b", "a", "a"], "x": [Decimal("1.25"), Decimal("-3.00"), Decimal("100.10")]}


def fail(_rows):
    raise RuntimeError("the odd column was computed")


def dask_frame():
    return dd.from_pandas(pd.DataFrame(ROWS | {"odd": [1j, 2j, 3j]}), npartitions=3)


SOURCES = {
    "lazy": lambda: pl.LazyFrame(ROWS).with_columns(odd=pl.col("x").map_batches(fail, pl.Int8, is_elementwise=True)),
    "polars": lambda: pl.DataFrame(ROWS).with_columns(odd=pl.Series([object()] * 3, dtype=pl.Object)),
    "duckdb": lambda: duckdb.from_arrow(pa.table(ROWS)).project("error('odd ' || k) as odd, *"),
    "pandas": lambda: pd.DataFrame(ROWS | {"odd": [object(), 1, "a"]}),
    "dask": dask_frame,
    "pyarrow": lambda: pa.table(ROWS | {"odd": [[1], [], None]}),
}


@pytest.mark.parametrize("source", SOURCES)
def test_only_the_named_columns_are_asked_for(source):
    def run(*expressions, **options):
        return decilane.eval(SOURCES[source](), *expressions, **options).to_pydict()

    assert run("sum(X) as t", group_by="k") == {"k": ["a", "b"], "t": [Decimal("97.10"), Decimal("1.25")]}
    assert run("x * 2 as t", where="k = 'a'") == {"t": [-6, Decimal("200.2")]}
    assert run("count(*) as n") == {"n": [3]}
    assert repr(run("max(x) as x", types={"x": "decimal(9,3)"})) == "{'x': [Decimal('100.100')]}"
    with pytest.raises(decilane.InvalidArgumentError, match="no column `xx`"):
        run("sum(xx)")
    with pytest.raises(decilane.DecimalOverflowError):
        run("sum(x)", types={"x": "decimal(9,0)"})
    with pytest.raises(decilane.InvalidArgumentError, match="CSV"):
        run("sum(x)", delimiter=";")


@pytest.mark.parametrize("source", SOURCES)
def test_sql_takes_them_too(source):
    totals = decilane.sql("select sum(x) as x from t", t=SOURCES[source](), types={"x": "decimal(9,3)"})
    assert repr(totals.to_pydict()) == "{'x': [Decimal('98.350')]}"


def test_a_lazy_frames_own_error_is_kept():
    with pytest.raises(pl.exceptions.InvalidOperationError):
        decilane.eval(pl.LazyFrame(ROWS).select(pl.col("k").cast(pl.Int8)), "sum(k)")


def test_partitions_are_one_table():
    cells = pd.DataFrame({"x": ["1.250", "2,5", "0"]}, index=pd.Index([7, 8, 9], name="id"))
    frame = dd.from_pandas(cells, npartitions=3)
    assert decilane.dask.eval(frame, "sum(x * id) as x").to_pydict() == {"x": [8770]}
    assert decilane.eval(frame, "x + 1 as x", where="id > 7").to_pandas()["x"].to_dict() == {8: 3.5, 9: 1}
    with pytest.raises(decilane.DivisionByZeroError, match="partition 2"):
        decilane.eval(frame, "sum(1 / x)")


@pytest.mark.parametrize(
    ("operand", "total"),
    [
        ([Decimal("0.1"), 7, None, Decimal("1E+3"), np.int8(-1)], Decimal("1006.1")),
        ((2**63, -1), 2**63 - 1),
        ([2**256 - 2, 1], 2**256 - 1),
        (range(5), 10),
        ([], None),
        ([None], None),
        (np.array([2**64 - 1, 1], np.uint64), 2**64),
        (np.arange(10, dtype=">i2")[::3], 18),
        (np.ma.array([1, 2], mask=[True, False]), 2),
        (np.array([10**40, 1]), 10**40 + 1),
        (pl.Series([2**128 - 1, None, 1], dtype=pl.UInt128), 2**128),
    ],
    ids=repr,
)
def test_operands(operand, total):
    assert decilane.sum(operand) == total


def test_polars_uint128_in_tables():
    frame = pl.DataFrame({"x": pl.Series([2**128 - 1, 1], dtype=pl.UInt128)})
    for table in (frame, frame.lazy()):
        assert decilane.eval(table, "sum(x) as x").to_pydict() == {"x": [2**128]}


@pytest.mark.parametrize(
    ("operand", "row"), [([1, 0.5], 1), ([1, 2, [3]], 2), ([Decimal(1), "2"], 1), ([-1, 2**256 - 1], 0)], ids=repr
)
def test_a_bad_item_has_its_row(operand, row):
    with pytest.raises(decilane.Error) as caught:
        decilane.sum(operand)
    assert caught.value.row == row


def test_floats_need_a_cast():
    for floats in ([1.005], np.array([1.005]), np.array([1.005], np.float32)):
        assert list(decilane.cast(floats, "decimal(9,2)")) == [Decimal("1.01")]
        with pytest.raises(decilane.InvalidTypeError, match="float"):
            decilane.add(floats, np.int64(1))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "mod", "lt", "le", "eq", "ne", "gt", "ge"])
@pytest.mark.parametrize("other", [Decimal("2.5"), -4, np.int64(8)], ids=repr)
def test_operators_agree_with_decimal(name, other):
    values, apply = [Decimal("2.50"), Decimal("-0.80")], getattr(operator, name)
    column, number = decilane.add(values, 0), Decimal(str(other))
    assert list(apply(column, other)) == [apply(value, number) for value in values]
    assert list(apply(other, column)) == [apply(number, value) for value in values]
    assert list(apply(column, column[::-1])) == list(map(apply, values, values[::-1]))


def test_other_operators():
    column = decilane.add([Decimal("-2.5"), None, Decimal("0.5")], 0)
    assert [list(-column), list(abs(column)), list(round(column))] == [
        [2.5, None, -0.5],
        [2.5, None, 0.5],
        [-2, None, 0],
    ]
    assert list(~(column > 0) | (column > 1) & [True, False, True]) == [True, None, False]
    assert column != None and column != object() and {column: 1}[column] == 1


def test_indexing_and_iteration_are_those_of_a_list():
    values = [Decimal(row) for row in range(9000)]
    column = decilane.add(pa.chunked_array([values[:2500], [], values[2500:]], pa.decimal128(9, 0)), 0)
    assert list(column) == values
    for key in (0, -1, np.int64(2500), slice(2490, 2510), slice(None, None, -7), slice(5, 2), slice(-3, 10**9)):
        assert (list(column[key]) if isinstance(key, slice) else column[key]) == values[key]
    for key in (9000, -9001):
        with pytest.raises(IndexError):
            column[key]


def test_a_requested_schema_is_honoured():
    table = decilane.eval(pa.table(ROWS), "k", "x * 10 as x")
    schema = pa.schema([("k", pa.large_string()), pa.field("x", pa.decimal64(9, 1), nullable=False)])
    reader = pa.RecordBatchReader._import_from_c_capsule(table.__arrow_c_stream__(schema.__arrow_c_schema__()))
    assert reader.read_all() == pa.table({"k": ROWS["k"], "x": [x * 10 for x in ROWS["x"]]}, schema)
    assert table.to_arrow().schema == pa.schema(table)
    with pytest.raises(decilane.DecimalOverflowError) as caught:
        pa.table(table, schema=schema.set(1, pa.field("x", pa.int64())))
    assert (caught.value.column, caught.value.row) == ("x", 0)
    with pytest.raises(decilane.InvalidArgumentError, match="nulls"):
        decilane.add([1, None], 0).__arrow_c_stream__(schema.field("x").__arrow_c_schema__())
    with pytest.raises(ValueError, match="columns"):
        pa.table(table, schema=schema.remove(0))


def test_wide_parquet_gets_a_note_or_is_narrowed(tmp_path):
    total, path = decilane.eval(pl.DataFrame(ROWS), "sum(x) as x"), tmp_path / "total.parquet"
    with pytest.warns(decilane.Note, match="DuckDB"):
        decilane.write(total, path)
    decilane.write(total, path, max_precision=38)
    assert duckdb.read_parquet(str(path)).fetchall() == pl.read_parquet(path).rows() == [(Decimal("98.35"),)]
    with pytest.raises(decilane.DecimalOverflowError):
        decilane.write(total, path, max_precision=3)
    assert parquet.read_schema(path).types == [pa.decimal128(38, 2)]


def test_a_clause_of_sql_is_shown_as_that():
    table = pa.table(ROWS)
    with pytest.raises(TypeError) as caught:
        decilane.eval(table, "sum(x) as x", group_by="k", order_by="x desc", limit=1)
    call = str(caught.value).split(": ", 1)[1]
    assert eval(call, {"decilane": decilane, "table": table}).to_pydict() == {"k": ["a"], "x": [Decimal("97.10")]}


def test_a_duckdb_join_has_its_merged_key():
    lines, rates = duckdb.sql("select 1 k, 5 v, 0 same"), duckdb.sql("select 2 k, 6 w, 9 same").set_alias("r")
    joined = lines.join(rates, "k", how="outer")
    assert decilane.eval(joined, "sum(k) as k", "sum(w) as w").to_pydict() == {"k": [3], "w": [6]}
    assert [list(column) for column in decilane.eval(joined.order("k"), "*").to_pydict().values()] == [
        list(column) for column in zip(*joined.order("k").fetchall(), strict=True)
    ]
    with pytest.raises(Exception, match="DECIMAL"):
        decilane.eval(duckdb.sql(f"select '{2**128 - 1}'::uhugeint as x"), "x")


def test_a_struct_is_not_taken_for_its_field():
    for frame in (pl.DataFrame, pd.DataFrame):
        with pytest.raises(decilane.InvalidTypeError, match="`o`.*Struct"):
            decilane.eval(frame({"o": [{"x": 1}]}), "*")


def test_a_column_is_a_sequence():
    column = decilane.cast([1, 2], "decimal(9,1)")
    assert list(np.array(column)) == pa.array(column).to_pylist() == list(reversed(column))[::-1] == [1, 2]
    assert pl.Series(column).dtype == pl.Decimal(9, 1)
    assert list(pd.Series([True, True]) & (column > 1)) == [False, True]
