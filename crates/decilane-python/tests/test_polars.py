"""Results back in Polars, and formulas inside it. Python's decimal module gives the expected values."""

import random
from decimal import ROUND_HALF_EVEN, Decimal, localcontext

import decilane
import decilane.polars
import polars as pl
import pyarrow as pa
import pytest
from decilane.polars import expr

CENTS = pl.Decimal(38, 2)
TAX = "round(x * r, 2, 'half_even')"
engines = pytest.mark.parametrize("engine", ["in-memory", "streaming"])


def cents(value):
    return value.quantize(Decimal("0.01"), ROUND_HALF_EVEN)


@pytest.fixture(scope="module")
def lines():
    chance = random.Random(20)
    rows = range(3000)
    return pl.DataFrame(
        {
            "g": [row % 1000 for row in rows],
            "x": [Decimal(chance.randrange(1, 10**9)).scaleb(-2) for _ in rows],
            "r": [Decimal(chance.choice([50, 825, 2500, 5000])).scaleb(-4) for _ in rows],
        }
    )


@pytest.mark.parametrize(
    ("result", "dtype", "value"),
    [
        (lambda x: decilane.add(x, 1), CENTS, "1251.00"),
        (lambda x: decilane.multiply(x, x), pl.Decimal(38, 4), "1562500"),
        (lambda x: decilane.round(x, -2), pl.Decimal(37, 0), "1300"),
        (lambda x: decilane.cast(x, "uint256"), pl.Decimal(38, 0), "1250"),
        (lambda x: decilane.cast(x, pa.decimal256(9, 2)), pl.Decimal(9, 2), "1250"),
        (lambda x: decilane.cast(x, pa.decimal64(9, 2)), pl.Decimal(9, 2), "1250"),
    ],
)
def test_a_column_is_narrowed_exactly(result, dtype, value):
    series = result(pl.Series("x", [Decimal("1250.00"), None])).to_polars()
    assert (series.name, series.dtype, series.to_list()) == ("x", dtype, [Decimal(value), None])


def test_a_value_that_does_not_fit_has_its_row():
    values = pa.array([0] * 70_000 + [10**36], pa.decimal256(50, 2))
    for result in (decilane.add(values, 0), decilane.eval(pa.table({"x": values}), "1 as one", "x")):
        with pytest.raises(decilane.DecimalOverflowError) as caught:
            result.to_polars()
        assert caught.value.row == 70_000
    assert caught.value.column == "x"
    with pytest.raises(decilane.DecimalOverflowError):
        decilane.add([Decimal("1e-40")], 0).to_polars()


def test_a_table_goes_back(lines):
    totals = decilane.eval(lines, "sum(x) as x", "count(*) as n", group_by="g").to_polars()
    assert totals.schema == {"g": pl.Int64, "x": CENTS, "n": pl.Int64}
    assert totals.rows() == lines.group_by("g").agg(pl.sum("x"), pl.len()).sort("g").rows()
    assert decilane.eval(lines.clear(), "x + 1 as x").to_polars().schema == {"x": CENTS}


@engines
@pytest.mark.parametrize(
    "tax",
    [
        expr(TAX, dtype=CENTS),
        expr(TAX),
        pl.col("x").decilane.multiply(pl.col("r"), scale=2, rounding="half_even"),
        pl.col("x").decilane.multiply("r").decilane.round(2, rounding=ROUND_HALF_EVEN),
    ],
)
def test_formulas_work_in_every_context(lines, engine, tax):
    expected = [cents(x * r) for _, x, r in lines.rows()]
    totals = [sum(expected[group::1000]) for group in range(1000)]
    lazy = lines.lazy()
    assert lazy.select(tax).collect_schema() == {"x": CENTS}
    assert lazy.select(tax).collect(engine=engine)["x"].to_list() == expected
    assert lazy.group_by("g").agg(tax.sum()).sort("g").collect(engine=engine)["x"].to_list() == totals
    assert lazy.select(tax.sum().over("g")).collect(engine=engine)["x"].to_list() == totals * 3
    assert lazy.filter(tax > 10**6).collect(engine=engine).height == sum(value > 10**6 for value in expected)
    assert lazy.filter(pl.col("g") < 0).select(tax).collect(engine=engine).schema == {"x": CENTS}


@engines
def test_groups_share_their_calls(lines, engine, monkeypatch):
    calls = []
    arithmetic = decilane._native.arithmetic
    monkeypatch.setattr(decilane._native, "arithmetic", lambda *a: calls.append(1) or arithmetic(*a))
    share = pl.col("x").decilane.divide(pl.sum("x"), scale=2, rounding="half_even")
    values = lines["x"].to_list()
    with localcontext(prec=60):
        expected = [cents(x / sum(values[row % 1000 :: 1000])) for row, x in enumerate(values)]
    assert lines.lazy().select(share.over("g")).collect(engine=engine)["x"].to_list() == expected
    firsts = lines.lazy().group_by("g").agg(share.first()).sort("g").collect(engine=engine)
    assert firsts["x"].to_list() == expected[:1000]
    assert 2 <= len(calls) < 40


@engines
@pytest.mark.parametrize("four", [4, Decimal("4.0"), pl.lit(4), pl.lit(Decimal("4.00")), pl.Series([4, 4])])
def test_literals_are_operands(engine, four):
    lazy = pl.LazyFrame({"x": [Decimal("0.10"), None]})
    result = lazy.select(pl.col("x").decilane.divide(four, scale=3)).collect(engine=engine)
    assert result["x"].to_list() == [Decimal("0.025"), None]


def test_other_forms():
    frame = pl.DataFrame({"a": [Decimal("1.005")], "b c": [Decimal("2.675")], "t": ["7.125"]})
    assert frame.select(pl.col(pl.Decimal).decilane.round(2)).rows() == [(Decimal("1.01"), Decimal("2.68"))]
    assert frame.select(pl.lit(1).decilane.subtract("a")).item() == Decimal("-0.005")
    assert frame.select(pl.col("t").decilane.cast(CENTS, rounding="down")).item() == Decimal("7.12")
    assert frame["a"].decilane.add(frame["b c"]).to_list() == [Decimal("3.680")]
    assert frame.select(expr('a < "b c" as less'), expr("1 / 8")).to_dicts() == [
        {"less": True, "literal": Decimal("0.125")}
    ]
    assert frame.select(expr("2 / (a * 0 + 3)", pl.Decimal(38, 10))).item() == Decimal("0.6666666667")
    assert frame.select(expr("a * 1000", pl.Int32)).item() == 1005


@engines
def test_errors_keep_their_class_and_say_what_the_row_counts_from(engine):
    lazy = pl.LazyFrame({"x": [Decimal("1.25")] * 2, "y": [2, 0]})
    for quotient in (expr("round(x / y, 2)"), pl.col("x").decilane.divide("y")):
        with pytest.raises(decilane.DivisionByZeroError, match="1.25 / 0.*in a batch of"):
            lazy.select(quotient).collect(engine=engine)
    with pytest.raises(decilane.DecimalOverflowError):
        lazy.select(expr("x * x", CENTS)).collect(engine=engine)


def test_wrong_calls_say_what_to_write():
    with pytest.raises(decilane.InvalidArgumentError, match=r"\.sum\(\)"):
        expr("sum(x)")
    with pytest.raises(decilane.ParseError):
        expr("x +")
    with pytest.raises(decilane.InvalidTypeError, match="Decimal"):
        expr("x", pl.Float64)
    with pytest.raises(decilane.InvalidTypeError, match="decilane.polars"):
        decilane.add(pl.col("x"), 1)


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (expr("round(f * x, 2)"), "cast"),
        (pl.col("f").decilane.round(1), "float"),
        (pl.col("x").decilane.add(0.1), "float"),
        (pl.col("x").decilane.round(1, rounding="nearest"), "half_even"),
        (pl.col("x").decilane.divide(0), "nullif"),
        (expr("t * 2"), "cast"),
        (expr("t * 2", CENTS), "cast"),
        (pl.col("x", "f").decilane.multiply("x"), "one column"),
        (expr("x / 3", CENTS), "round it"),
    ],
)
def test_an_error_is_not_hidden_while_polars_learns_the_type(wrong, words):
    with pytest.raises(decilane.Error, match=words):
        pl.LazyFrame({"x": [Decimal("1.25")], "f": [0.5], "t": ["1.250"]}).select(wrong).collect()


def test_a_divisor_is_guarded_in_the_formula():
    frame = pl.DataFrame({"x": [1, 1], "y": [0, 8]})
    assert frame.select(expr("x / nullif(y, 0)"))["x"].to_list() == [None, Decimal("0.125")]
    assert decilane.cast(frame["y"], pl.Decimal(9, 1)).type == "decimal(9,1)"


def test_a_row_counts_across_the_chunks_of_a_batch():
    frame = pl.DataFrame({"x": range(100_000, -1, -1)})
    for wrong in (expr("round(1 / x, 2)"), pl.lit(1).decilane.divide("x")):
        with pytest.raises(decilane.Error, match="row 100000"):
            frame.select(wrong)
