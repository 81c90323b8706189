import decimal
import operator
import pickle
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import decilane
import numpy
import pyarrow as pa
import pytest
from oracle import MODES, from_unscaled, rounded, values

OPERATORS = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv}
CENTS = pa.decimal128(9, 2)
PAIRS = [
    (pa.decimal128(15, 2), 15, pa.decimal128(15, 2), 15),
    (pa.decimal32(9, 4), 9, pa.decimal64(18, 0), 18),
    (pa.decimal128(38, 10), 36, pa.decimal128(20, 18), 20),
    (pa.decimal256(76, 18), 50, pa.decimal128(12, 6), 12),
    (pa.decimal128(10, -3), 10, pa.decimal256(40, 5), 30),
]


def cents(*texts):
    return pa.array([text and Decimal(text) for text in texts], CENTS)


def operands(left, left_digits, right, right_digits):
    a, b = values(320, left_digits, left.scale, 1), values(320, right_digits, right.scale, 2)
    return a, b, pa.array(a, left), pa.array(b, right)


def expected(name, a, b, scale, mode):
    pairs = zip(a, b, strict=True)
    return [None if None in pair else rounded(OPERATORS[name](*map(Fraction, pair)), scale, mode) for pair in pairs]


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("types", PAIRS, ids=str)
def test_any_two_types_give_the_exact_value(name, types):
    a, b, left, right = operands(*types)
    scales = left.type.scale, right.type.scale
    scale = {"multiply": sum(scales), "divide": scales[0] + 4}.get(name, max(scales))
    result = pa.chunked_array(getattr(decilane, name)(left, right))
    assert (result.type.scale, result.to_pylist()) == (scale, expected(name, a, b, scale, "down"))
    for mode in MODES:
        result = getattr(decilane, name)(left, right, scale=1, rounding=mode)
        assert pa.chunked_array(result).to_pylist() == result.to_pylist() == expected(name, a, b, 1, mode)


@pytest.mark.parametrize("name", OPERATORS)
def test_fixed_point_keeps_the_type(name):
    dtype, function = pa.decimal128(30, 6), getattr(decilane, name)
    a, b, left, right = operands(dtype, 14, dtype, 14)
    result = pa.chunked_array(function(left, right, fixed_point=True, rounding=decimal.ROUND_HALF_EVEN))
    assert (result.type, result.to_pylist()) == (dtype, expected(name, a, b, 6, "half_even"))
    constant = Decimal("1.5")
    assert function(constant, right, fixed_point=True).to_pylist() == expected(name, [constant] * 320, b, 6, "down")


@pytest.mark.parametrize("constant", [3, numpy.int8(3), Decimal("3.000"), Decimal("0.03e2"), pa.scalar(3)], ids=repr)
def test_constants(constant):
    assert decilane.subtract(constant, cents("0.25", None)).to_pylist() == [Decimal("2.75"), None]
    assert decilane.multiply(constant, 10**70) == 3 * 10**70


def test_integers_do_not_wrap():
    largest = pa.array([2**63 - 1] * 3)
    assert decilane.add(largest, largest).to_pylist() == [2**64 - 2] * 3
    assert repr(decilane.sum(largest)) == f"Decimal('{3 * (2**63 - 1)}')"
    assert repr(decilane.max(largest)) == f"Decimal('{2**63 - 1}')"


def test_nulls_and_empty_columns():
    assert decilane.divide(cents("1"), None).to_pylist() == [None]
    assert decilane.add(pa.nulls(2), 1).to_pylist() == [None, None]
    for empty in (cents(), pa.chunked_array([], CENTS)):
        result = pa.chunked_array(decilane.divide(empty, 0))
        assert (len(result), result.type) == (0, pa.decimal128(13, 6))
        assert [reduce(empty) for reduce in (decilane.sum, decilane.mean, decilane.min, decilane.max)] == [None] * 4


def test_aggregates_keep_every_digit():
    column = values(500, 72, 18, 3)
    valid, array = [Fraction(value) for value in column if value], pa.array(column, pa.decimal256(72, 18))
    assert decilane.sum(array) == sum(valid)
    assert decilane.mean(array) == rounded(sum(valid) / len(valid), 22, "down")
    assert (decilane.min(array), decilane.max(array)) == (min(valid), max(valid))


def test_only_the_final_total_has_to_fit():
    top = 10**76 - 1
    array = from_unscaled([top] * 70_000 + [-top] * 70_000 + [5], pa.decimal256(76, 0))
    assert decilane.sum(array) == 5
    with pytest.raises(OverflowError):
        decilane.sum(array[:2])


@pytest.mark.parametrize(
    "name, holds",
    [
        ("equal", operator.eq),
        ("not_equal", operator.ne),
        ("less", operator.lt),
        ("less_equal", operator.le),
        ("greater", operator.gt),
        ("greater_equal", operator.ge),
    ],
)
def test_comparisons_need_no_common_type(name, holds):
    a, b = [Decimal(10**75), Decimal(1), Decimal(-1), Decimal(1)], [Decimal("0.5"), Decimal(1), Decimal(0), None]
    left, right, function = (
        pa.array(a, pa.decimal256(76, 0)),
        pa.array(b, pa.decimal256(76, 70)),
        getattr(decilane, name),
    )
    assert function(left, right).to_pylist() == [*map(holds, a[:3], b), None]
    assert function(Decimal("1.0"), left).to_pylist() == [holds(1, value) for value in a]
    noon = datetime(2026, 1, 31, 12, tzinfo=UTC)
    same_moment = noon.astimezone(timezone(timedelta(hours=2)))
    for low, high, constant in [
        ("a", "b", "b"),
        (date(2026, 1, 1), date(2026, 1, 2), date(2026, 1, 2)),
        (noon - timedelta(microseconds=1), noon, same_moment),
    ]:
        assert function(pa.array([low, high]), constant).to_pylist() == [holds(0, 1), holds(1, 1)]


@pytest.mark.parametrize("mode", MODES)
def test_round_and_cast(mode):
    column = [Decimal(text) for text in ("2.50", "3.50", "-2.50", "2.10", "-0.01")]
    whole = [rounded(value, 0, mode) for value in column]
    assert decilane.round(pa.array(column), rounding=mode).to_pylist() == whole
    assert decilane.cast(pa.array(map(str, column)), "decimal(3,0)", rounding=mode).to_pylist() == whole
    result = pa.chunked_array(decilane.cast(pa.array(column), pa.decimal256(3, 0), rounding=mode))
    assert (result.type, result.to_pylist()) == (pa.decimal256(3, 0), whole)


@pytest.mark.parametrize("operand", [0.1, numpy.float64(0.1), numpy.float32(0.1), pa.array([0.1])], ids=repr)
def test_a_float_is_refused_until_it_is_cast(operand):
    for function in (decilane.add, decilane.divide, decilane.less):
        with pytest.raises(TypeError, match="decilane.cast"):
            function(cents("1"), operand)
    for function in (decilane.round, decilane.sum, decilane.mean):
        with pytest.raises(TypeError, match="decilane.cast"):
            function(operand)
    assert decilane.add(cents("1"), decilane.cast(operand, "decimal(3,2)")).to_pylist() == [Decimal("1.10")]


@pytest.mark.parametrize("threads", [1, 3])
def test_chunks_and_threads_change_neither_values_nor_the_failing_row(threads):
    count = 200_000
    a, b = from_unscaled(range(count), CENTS), from_unscaled([row % 150_000 + 1 for row in range(count)], CENTS)
    chunked = pa.chunked_array([a[:0], a[:3], a[3:70_001], a[70_001:]])
    result = pa.chunked_array(decilane.subtract(chunked, b, threads=threads))
    differences = from_unscaled([row - row % 150_000 - 1 for row in range(count)], pa.decimal128(10, 2))
    assert result.combine_chunks() == differences
    with pytest.raises(ZeroDivisionError) as caught:
        decilane.divide(chunked, decilane.subtract(b, 1400), threads=threads)
    assert caught.value.row == 139_999
    broken = pa.chunked_array([a, from_unscaled([1, 10**9], CENTS)])
    with pytest.raises(OverflowError, match="breaks the precision") as caught:
        decilane.sum(broken, threads=threads)
    assert caught.value.row == count + 1


@pytest.mark.parametrize(
    "call, kind, row, mention",
    [
        (lambda: decilane.add(cents("1", "9999999.99"), 1, fixed_point=True), OverflowError, 1, "row 1"),
        (lambda: decilane.add(cents("1"), Decimal("0.001"), fixed_point=True), OverflowError, None, "lose digits"),
        (lambda: decilane.cast(cents("1", "1.25"), "decimal(3,1)", rounding=None), OverflowError, 1, "lose digits"),
        (lambda: decilane.add(10**76, 1), OverflowError, None, "76"),
        (lambda: decilane.add(10**5000, 1), OverflowError, None, "76"),
        (lambda: decilane.divide(1, 0), ZeroDivisionError, None, "division by zero"),
        (lambda: decilane.add(cents("1"), pa.array([1]), fixed_point=True), TypeError, None, "one type"),
        (lambda: decilane.add(cents("1"), "1"), TypeError, None, "utf8"),
        (lambda: decilane.add(cents("1"), True), TypeError, None, "bool"),
        (lambda: decilane.add(cents("1"), {1}), TypeError, None, "neither a column"),
        (lambda: decilane.less(cents("1"), "1"), TypeError, None, "utf8"),
        (lambda: decilane.sum(pa.array([[1]])), TypeError, None, "List"),
        (lambda: decilane.sum(pa.table({"a": [1], "b": [2]})), TypeError, None, "2 columns"),
        (lambda: decilane.add(1, 1, scale=300), TypeError, None, "300"),
        (lambda: decilane.cast(pa.array(["1", "x"]), "decimal(3,1)"), ValueError, 1, "not a number"),
        (lambda: decilane.add(1, Decimal("NaN")), ValueError, None, "NaN"),
        (lambda: decilane.add(cents("1"), cents("1", "2")), ValueError, None, "1 and 2"),
        (lambda: decilane.add(1, 1, rounding="bankers"), ValueError, None, "half_even"),
        (lambda: decilane.add(1, 1, scale=1, fixed_point=True), ValueError, None, "fixed_point"),
        (lambda: decilane.add(1, 1, threads=0), ValueError, None, "threads"),
    ],
)
def test_errors_are_built_ins_with_a_row(call, kind, row, mention):
    with pytest.raises(kind, match=mention) as caught:
        call()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, decilane.Error)
    assert (type(copy), copy.row, str(copy)) == (type(caught.value), row, str(caught.value))


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("bad", [10**9, -(10**9), 2**64])
def test_precision_is_checked_on_either_side_but_not_under_nulls(name, bad):
    function, rows = getattr(decilane, name), [100] * 8192
    good, broken = from_unscaled(rows, pa.decimal128(12, 2)), from_unscaled([*rows[:5000], bad, *rows[5001:]], CENTS)
    for pair in [(good, broken), (broken, good)]:
        with pytest.raises(OverflowError, match="breaks the precision") as caught:
            function(*pair)
        assert caught.value.row == 5000
    valid = pa.array([row != 5000 for row in range(8192)]).buffers()[1]
    masked = pa.Array.from_buffers(CENTS, 8192, [valid, broken.buffers()[1]])
    assert function(good, masked).to_pylist()[4999:5001] == [OPERATORS[name](1, 1), None]


@pytest.mark.parametrize("name", OPERATORS)
def test_a_million_rows_with_nulls_and_a_rare_wide_value(name):
    a, b = values(1001, 12, 2, seed=1), values(1001, 9, 2, seed=2)
    a[700], b[700] = Decimal(10**25), Decimal(7)
    function, dtype = getattr(decilane, name), pa.decimal128(30, 2)
    long_a, long_b = (pa.concat_arrays([pa.array(rows, dtype)] * 1000)[3:] for rows in (a, b))
    result = pa.chunked_array(function(long_a, long_b, scale=2, rounding="half_even"))
    expected = [
        None if x is None or y is None else rounded(OPERATORS[name](Fraction(x), Fraction(y)), 2, "half_even")
        for x, y in zip(a, b, strict=True)
    ]
    assert result.equals(pa.chunked_array([pa.array(expected, result.type)] * 1000)[3:])

    broken = from_unscaled([1] * 900_300 + [10**9] + [1] * 1000, CENTS)
    with pytest.raises(OverflowError, match="breaks the precision") as caught:
        function(broken, 3)
    assert caught.value.row == 900_300


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("digits, scale", [(2, 0), (9, 4), (12, 2), (18, 0), (18, 9)])
def test_whole_vectors_are_divided_in_every_mode(mode, digits, scale):
    a, b = values(2048, digits, 2, seed=3), values(2048, digits, 2, seed=4)
    columns = [pa.array(rows, pa.decimal128(20, 2)) for rows in (a, b)]
    expected = [
        None if x is None or y is None else rounded(Fraction(x) / Fraction(y), scale, mode)
        for x, y in zip(a, b, strict=True)
    ]
    assert decilane.divide(*columns, scale=scale, rounding=mode).to_pylist() == expected


@pytest.mark.parametrize(
    "name, a, b, kind",
    [
        ("divide", 1, 0, ZeroDivisionError),
        ("divide", 10**7, 1, OverflowError),
        ("multiply", 10**5, 10**4, OverflowError),
    ],
)
def test_whole_vectors_name_their_failing_row(name, a, b, kind):
    dtype = pa.decimal128(9, 0) if name == "multiply" else CENTS
    columns = [from_unscaled([1] * 2000 + [value] + [1] * 47, dtype) for value in (a, b)]
    with pytest.raises(kind) as caught:
        getattr(decilane, name)(*columns, fixed_point=True)
    assert caught.value.row == 2000


def test_a_long_fixed_point_sum_overflows():
    large = from_unscaled([1] * 63 + [5 * 10**8], CENTS)
    with pytest.raises(OverflowError) as caught:
        decilane.add(large, large, fixed_point=True)
    assert caught.value.row == 63


@pytest.mark.parametrize("row", [5, 1024, 70_000])
def test_a_comparison_names_the_row_that_breaks_its_precision(row):
    with pytest.raises(OverflowError) as caught:
        decilane.equal(from_unscaled([1] * row + [10], pa.decimal128(1, 0)), 1)
    assert (caught.value.row, caught.value.column) == (row, None)


def test_a_single_float_is_cast_by_its_own_shortest_text():
    column = pa.array([1.005], pa.float32())
    for constant in (column[0], column.to_numpy()[0]):
        assert decilane.cast(constant, "decimal(5,2)") == Decimal("1.01")


def test_nulls_take_the_fixed_point_type():
    result = decilane.add(cents("1"), pa.nulls(1), fixed_point=True)
    assert (result.type, result.to_pylist()) == ("decimal(9,2)", [None])


@pytest.mark.parametrize(
    "call, mention",
    [
        (lambda x: decilane.add(x, 1, scale=2.0), "`scale` is an int"),
        (lambda x: decilane.round(x, rounding=None), "`rounding` is a str"),
        (lambda x: decilane.cast(x, int), "a type is a name"),
        (lambda x: decilane.cast(x, pa.float16()), "16-bit float"),
        (lambda x: bool(decilane.equal(x, 2)), "neither true nor false"),
        (lambda x: decilane.sum(pa.array([{"a": 1}, None])), "null rows"),
    ],
)
def test_wrong_arguments_are_named(call, mention):
    with pytest.raises(decilane.Error, match=mention):
        call(cents("1"))
