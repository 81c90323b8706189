"""SQL, with expected values from exact fractions."""

import datetime
import math
import random
from decimal import Decimal
from fractions import Fraction

import decilane
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracle import MODES, decimal, rounded
from pyarrow import parquet
from test_threads import run

TYPES = [(5, 2), (18, 0), (18, 6), (30, 18), (38, 4), (45, 20)]


def rows_of(table):
    return list(zip(*table.to_pydict().values(), strict=True))


def column(source, count, precision, scale):
    """Values repeat, so that joins match and distinct values are fewer than all."""
    pool = [decimal(source.choice((-1, 1)) * source.randrange(1, 10 ** source.randint(1, precision)), scale)]
    pool += [Decimal(source.randint(1, 3)) for _ in range(2)]
    cells = []
    for _ in range(count):
        pool.append(decimal(source.choice((-1, 1)) * source.randrange(1, 10 ** source.randint(1, precision)), scale))
        cells.append(None if source.random() < 0.1 else source.choice(pool))
    return pa.array(cells, (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale))


def table(source, count, names):
    columns = {name: column(source, count, *source.choice(TYPES)) for name in names}
    return pa.table({"id": range(count), "k": [source.randrange(4) for _ in range(count)], **columns})


def lifted(operation):
    return lambda *values: None if None in values else operation(*values)


OPERATORS = {"+": Fraction.__add__, "-": Fraction.__sub__, "*": Fraction.__mul__}


def formula(source, leaves, depth):
    """Its text, and its value as a function of a row. Only a leaf is a divisor, since none is zero."""
    if depth == 0:
        if source.random() < 0.2:
            constant = source.choice(["3", "7", "0.25", "100"])
            return constant, lambda _: Fraction(constant)
        name = source.choice(leaves)
        return name, lambda row: row[name]
    (left, first), (right, second) = (formula(source, leaves, source.randrange(depth)) for _ in range(2))
    match source.choice(["+", "-", "*", "/", "/", "case", "coalesce", "abs"]):
        case "/":
            right, second = formula(source, leaves, 0)
            return f"({left} / {right})", lambda row: lifted(Fraction.__truediv__)(first(row), second(row))
        case "case":
            is_less = lifted(Fraction.__lt__)
            text = f"case when {left} < {right} then {left} else -{right} end"
            return (
                f"({text})",
                lambda row: first(row) if is_less(first(row), second(row)) else lifted(Fraction.__neg__)(second(row)),
            )
        case "coalesce":
            return f"coalesce({left}, {right})", lambda row: second(row) if first(row) is None else first(row)
        case "abs":
            return f"abs({left})", lambda row: lifted(abs)(first(row))
        case sign:
            return f"({left} {sign} {right})", lambda row: lifted(OPERATORS[sign])(first(row), second(row))


def median(values):
    ordered = sorted(values)
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


AGGREGATES = {"sum": sum, "avg": lambda values: sum(values) / len(values), "median": median}


def aggregate(source, leaves):
    """Its text, and its value as a function of rows."""
    name = source.choice(list(AGGREGATES))
    is_distinct = source.random() < 0.4
    text, value = formula(source, leaves, 0 if is_distinct or name == "median" else 2)
    is_filtered = source.random() < 0.3

    def total(rows):
        values = [value(row) for row in rows if not is_filtered or row["l.id"] % 3]
        values = [each for each in (set(values) if is_distinct else values) if each is not None]
        return AGGREGATES[name](values) if values else None

    return f"{name}({'distinct ' * is_distinct}{text}){' filter (where l.id % 3 <> 0)' * is_filtered}", total


def fractions_of(table, alias):
    return [
        {f"{alias}.{name}": Fraction(cell) if isinstance(cell, Decimal) else cell for name, cell in row.items()}
        for row in table.to_pylist()
    ]


@pytest.mark.parametrize("seed", range(90))
def test_random_queries_equal_the_oracle(tmp_path, seed):
    source = random.Random(seed)
    left, right = table(source, 40, "ab"), table(source, 8, "c")
    rows, leaves, tables = fractions_of(left, "l"), ["l.a", "l.b"], "l"
    if source.random() < 0.6:
        own, other = source.choice([("l.k", "r.k"), ("l.a", "r.c")])
        others = fractions_of(right, "r")
        rows = [row | match for row in rows for match in others if row[own] is not None and row[own] == match[other]]
        leaves, tables = [*leaves, "r.c"], f"l join r on {own} = {other}"
    (low, low_value), (high, high_value) = formula(source, leaves, 1), formula(source, leaves, 1)
    rows = [row for row in rows if lifted(Fraction.__le__)(low_value(row), high_value(row)) or row["l.id"] % 2]
    tables += f" where {low} <= {high} or l.id % 2 = 1"
    order = "l.id, r.id" if "r.c" in leaves else "l.id"

    # A sum of quotients that is within 1e-20 of a boundary counts as on it, and tiny values are that near zero.
    scale, mode = source.choice([0, 2, 6]), source.choice(MODES if seed % 3 == 0 else MODES[:3])
    calls = [aggregate(source, leaves) for _ in range(3)]
    match seed % 3:
        case 0:
            items = [formula(source, leaves, 2) for _ in range(3)]
            clauses, exact = f"order by {order}", [[value(row) for _, value in items] for row in rows]
        case 1:
            items = [(f"{text} * 3", value) for text, value in calls]
            groups = [[row for row in rows if row["l.k"] == key] for key in sorted({row["l.k"] for row in rows})]
            exact = [[lifted(lambda total: total * 3)(value(group)) for _, value in items] for group in groups]
            clauses = "group by l.k order by l.k"
        case _:
            frame = f"over (partition by l.k order by {order} rows between 3 preceding and current row)"
            items = [(f"{text} {frame}", value) for text, value in calls]
            frames = [
                [each for each in rows[: at + 1] if each["l.k"] == row["l.k"]][-4:] for at, row in enumerate(rows)
            ]
            clauses, exact = f"order by {order}", [[value(each) for _, value in items] for each in frames]
    outputs = [f"round({text}, {scale}, '{mode}') as v{index}" for index, (text, _) in enumerate(items)]
    query = f"select {', '.join(outputs)} from {tables} {clauses}"
    expected = [tuple(lifted(rounded)(value, scale, mode) for value in row) for row in exact]

    parquet.write_table(left, tmp_path / "l.parquet")
    for given in (left, tmp_path / "l.parquet"):
        try:
            assert rows_of(decilane.sql(query, l=given, r=right)) == expected, query
        except decilane.DecimalOverflowError:
            # A rounded result has room for 38 digits at least.
            assert max(cell.adjusted() for row in expected for cell in row if cell) >= 38 - scale, query


@pytest.mark.parametrize("seed", range(10))
def test_allocations_add_up_and_follow_the_largest_remainders(seed):
    source = random.Random(seed)
    cents = source.choice((-1, 1)) * source.randrange(10 ** source.randint(1, 60))
    weights = [source.choice([None, 0, 1, 1, 3, -1, source.randrange(10**9)]) for _ in range(30)] + [100]
    lines = pa.table({"line": range(len(weights)), "weight": weights})
    query = f"select allocate({decimal(cents, 2):f}, weight, 2) over (order by line) as part from t order by line"
    parts = decilane.sql(query, t=lines).to_pydict()["part"]

    shares = {
        at: Fraction(abs(cents) * each, sum(filter(None, weights)))
        for at, each in enumerate(weights)
        if each is not None
    }
    ranked = sorted(shares, key=lambda at: (-(shares[at] % 1), at))
    lucky = ranked[: abs(cents) - sum(map(math.floor, shares.values()))]
    sign = -1 if cents < 0 else 1
    expected = {at: decimal(sign * (math.floor(share) + (at in lucky)), 2) for at, share in shares.items()}
    assert parts == [expected.get(at) for at in range(len(weights))]
    assert sum(Fraction(part) for part in parts if part is not None) == Fraction(cents, 100)


def test_a_table_is_a_path_a_list_or_anything_arrow(tmp_path):
    (tmp_path / "a.csv").write_text("Day,Amount\n01/02/2026,1.50\n")
    (tmp_path / "b.csv").write_text("day,amount\n03/02/2026,2.25\n")
    days = {"DAY": [datetime.date(2026, 2, 3)], "rate": [Decimal("1.1")], "tags": [[1, 2]]}
    query = "select amount * rate as eur from bank join rates using (day)"
    for bank in (tmp_path, str(tmp_path / "*.csv"), [tmp_path / "a.csv", tmp_path / "b.csv"]):
        for rates in (pa.table(days), pl.DataFrame(days), pd.DataFrame(days), duckdb.from_arrow(pa.table(days))):
            result = decilane.sql(query, bank=bank, rates=rates, unused=object(), options={"date_format": "day-first"})
            assert isinstance(result, decilane.Table)
            assert result.to_pydict() == {"eur": [Decimal("2.475")]}


def test_only_the_extension_type_is_a_number():
    hashes = pa.table({"h": pa.array([bytes(31) + b"\7"], pa.binary(32))})
    amounts = decilane.sql(f"select {2**256 - 1} as v")
    result = decilane.sql("select h, v, v % 10 as last from hashes, amounts", hashes=hashes, amounts=amounts)
    assert rows_of(result) == [(bytes(31) + b"\7", 2**256 - 1, 5)]


@pytest.mark.parametrize(
    ("query", "keywords", "error", "words"),
    [
        ("select x / (x - 1) from t", {}, decilane.DivisionByZeroError, "1 / 0"),
        ("select cast(x * 1000 as decimal(3,0)) from t", {}, decilane.DecimalOverflowError, "1000"),
        ("select y from t", {}, decilane.InvalidArgumentError, "no column `y`"),
        ("select (1", {}, decilane.ParseError, "cannot read the query"),
        ("drop table t", {}, decilane.InvalidArgumentError, "only a query"),
        ("select * from 'missing.csv'", {}, FileNotFoundError, "missing.csv"),
        ("select * from u", {"u": 3}, decilane.InvalidTypeError, "a path or an Arrow table"),
        ("select 1", {"memory_limit": "much"}, decilane.InvalidArgumentError, "such as 500M"),
        ("select 1", {"options": {"colour": 1}}, decilane.InvalidTypeError, "no option `colour`"),
        (1, {}, decilane.InvalidTypeError, "a query is a str"),
    ],
)
def test_errors_have_our_classes(query, keywords, error, words):
    with pytest.raises(error, match=words):
        decilane.sql(query, t=pa.table({"x": [1, 2]}), **keywords)


def test_groups_and_sorts_spill_and_a_join_that_cannot_says_so():
    numbers = "(select value as k, value * 0.01 as x from generate_series(1, 300000))"
    grouped = f"select count(*), sum(s) from (select k, sum(x) as s from {numbers} group by k)"
    assert rows_of(decilane.sql(grouped, memory_limit="10M", threads=2)) == [(300_000, Decimal("450001500.00"))]
    ordered = decilane.sql(f"select k from {numbers} order by x desc", memory_limit="10M", threads=2)
    assert ordered.to_pydict()["k"] == list(range(300_000, 0, -1))
    with pytest.raises(decilane.OutOfMemoryError, match="a join"):
        decilane.sql(f"select sum(a.x + b.x) from {numbers} a join {numbers} b using (k)", memory_limit=2_000_000)


def test_ctrl_c_ends_an_endless_query(tmp_path):
    script = """
import os, signal, threading, time, decilane
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    decilane.sql("select sum(value / 3) from generate_series(1, 9000000000000)")
except KeyboardInterrupt:
    time.sleep(1)
    start = time.process_time()
    time.sleep(0.5)
    print(time.process_time() - start < 0.2, decilane.sql("select 1 as one").to_pydict())
"""
    assert run(script, tmp_path) == "True {'one': [1]}"
