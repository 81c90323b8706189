import warnings
from decimal import Decimal
from fractions import Fraction

import decilane
import pyarrow as pa
import pytest
from oracle import MODES, rounded, values

THIRDS = pa.table({"a": [1, 2, 3]})


@pytest.mark.parametrize("mode", MODES)
def test_a_loan_payment_is_the_fraction_rounded_once(mode):
    principals = [abs(value or 1) for value in values(40, 10, 2, 1)]
    rates = [abs(value or 1) for value in values(40, 4, 5, 2)]
    months = [12 * (1 + row % 30) for row in range(40)]
    table = pa.table({"p": list(map(Decimal, principals)), "r": list(map(Decimal, rates)), "n": months})
    found = decilane.eval(table, f"round(p * (r / 12) / (1 - power(1 + r / 12, -n)), 2, '{mode}') as v")
    monthly = [Fraction(rate) / 12 for rate in rates]
    exact = [Fraction(p) * i / (1 - (1 + i) ** -n) for p, i, n in zip(principals, monthly, months, strict=True)]
    assert found["v"].to_pylist() == [rounded(value, 2, mode) for value in exact]


def test_a_quotient_is_cast_to_the_nearest_float():
    a, b = values(2000, 70, 3, 3), values(2000, 70, 9, 4)
    table = pa.table({"a": pa.array(a, pa.decimal256(76, 3)), "b": pa.array(b, pa.decimal256(76, 9))})
    expected = [x and y and float(Fraction(x) / Fraction(y)) for x, y in zip(a, b, strict=True)]
    assert decilane.eval(table, "cast(a / b as f64) as v")["v"].to_pylist() == expected


def test_a_note_is_one_warning_at_the_callers_line():
    with pytest.warns(decilane.Note, match=r"write `round\(a / 3, 4\)`") as caught:
        decilane.eval(THIRDS.to_reader(max_chunksize=1), "a / 3 as q")
    assert [each.filename for each in caught] == [__file__]


def test_what_is_exact_or_rounded_gives_no_note():
    with warnings.catch_warnings(action="error"):
        decilane.eval(THIRDS, "a / 4", "round(a / 3, 2)")
        found = decilane.eval(THIRDS, "a / 3 as q", quotient_scale=6)
    assert found["q"].to_pylist() == [Decimal("0.333333"), Decimal("0.666667"), 1]
    with pytest.raises(decilane.InvalidArgumentError, match="between 0 and 76"):
        decilane.eval(THIRDS, "a / 3", quotient_scale=1000)
