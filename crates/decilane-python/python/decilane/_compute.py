"""Functions of columns and constants."""

from decimal import Decimal
from typing import Any, Protocol, overload

from . import _native
from ._arguments import mode, places, type_name
from ._native import Column
from ._types import AnyColumn, Constant, Number, TypeName


class Arithmetic(Protocol):
    """A column if an operand is one, and otherwise a value."""

    @overload
    def __call__(
        self,
        a: AnyColumn,
        b: AnyColumn | Number,
        *,
        scale: int | None = None,
        rounding: str | None = None,
        fixed_point: bool = False,
        threads: int | None = None,
    ) -> Column: ...
    @overload
    def __call__(
        self,
        a: Number,
        b: AnyColumn,
        *,
        scale: int | None = None,
        rounding: str | None = None,
        fixed_point: bool = False,
        threads: int | None = None,
    ) -> Column: ...
    @overload
    def __call__(
        self,
        a: Number,
        b: Number,
        *,
        scale: int | None = None,
        rounding: str | None = None,
        fixed_point: bool = False,
        threads: int | None = None,
    ) -> Decimal | None: ...


def _arithmetic(name: str, operator: str, widening: str) -> Arithmetic:
    def function(
        a: AnyColumn | Number,
        b: AnyColumn | Number,
        *,
        scale: int | None = None,
        rounding: str | None = None,
        fixed_point: bool = False,
        threads: int | None = None,
    ) -> Any:
        rule = (
            None if scale is None else places(scale),
            None if rounding is None else mode(rounding),
            bool(fixed_point),
        )
        return _native.arithmetic(operator, a, b, rule, threads)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"""`a {operator} b` in every row: the exact value, rounded at most once.

    Args:
        a, b: Columns of any decimal or integer types, lists of such numbers, or `Decimal` or `int` constants.
        scale: The result's digits after the point. Without it, {widening}.
        rounding: "half_even", "half_up", "half_down", "up", "down", "ceiling" or "floor". The default is
            "half_up" with a `scale`, and "down" without.
        fixed_point: Whether the result keeps the type of the columns, which must be the same.
        threads: How many to use; by default one for each core. No result depends on it.

    Returns:
        A column, which is null where an operand is; or a `Decimal` from two constants.

    Raises:
        OverflowError: A result does not fit its type. The exception's `row` is the first such.
        TypeError: An operand is a float, or no number.
    """
    if operator == "/":
        function.__doc__ += "    ZeroDivisionError: A divisor is zero.\n    "
    return function


add = _arithmetic("add", "+", "the greater of the operands' scales")
subtract = _arithmetic("subtract", "-", "the greater of the operands' scales")
multiply = _arithmetic("multiply", "*", "the sum of the operands' scales")
divide = _arithmetic("divide", "/", "four more than `a` has")


class Comparison(Protocol):
    """A column if an operand is one, and otherwise a value."""

    @overload
    def __call__(self, a: AnyColumn, b: AnyColumn | Constant, *, threads: int | None = None) -> Column: ...
    @overload
    def __call__(self, a: Constant, b: AnyColumn, *, threads: int | None = None) -> Column: ...
    @overload
    def __call__(self, a: Constant, b: Constant, *, threads: int | None = None) -> bool | None: ...


def _comparison(name: str, operator: str) -> Comparison:
    def function(a: AnyColumn | Constant, b: AnyColumn | Constant, *, threads: int | None = None) -> Any:
        return _native.compare(operator, a, b, threads)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"""Whether `a {operator} b` in every row, or null where an operand is.

    Decimals and integers compare by their exact values, whatever their types. Text, bools, dates and
    timestamps compare with their own kind. A float is a `TypeError`.
    """
    return function


equal = _comparison("equal", "=")
not_equal = _comparison("not_equal", "!=")
less = _comparison("less", "<")
less_equal = _comparison("less_equal", "<=")
greater = _comparison("greater", ">")
greater_equal = _comparison("greater_equal", ">=")


@overload
def round(x: AnyColumn, scale: int = 0, *, rounding: str = "half_up", threads: int | None = None) -> Column: ...
@overload
def round(x: Number, scale: int = 0, *, rounding: str = "half_up", threads: int | None = None) -> Decimal | None: ...
def round(x: AnyColumn | Number, scale: int = 0, *, rounding: str = "half_up", threads: int | None = None) -> Any:
    """Rounds to at most `scale` digits after the point, in one of the modes of `multiply`.

    Ties go away from zero by default, as in SQL. Python's own `round` is `rounding="half_even"`.
    """
    return _native.round(x, places(scale), mode(rounding), threads)


@overload
def cast(x: AnyColumn, type: TypeName, *, rounding: str | None = "half_up", threads: int | None = None) -> Column: ...
@overload
def cast(
    x: Constant | float, type: TypeName, *, rounding: str | None = "half_up", threads: int | None = None
) -> Any: ...
def cast(
    x: AnyColumn | Constant | float, type: TypeName, *, rounding: str | None = "half_up", threads: int | None = None
) -> Any:
    """Converts among decimals, integers, floats and text, rounding at most once.

    A float counts as its shortest text that reads back, so 1.005 becomes 1.01.

    Args:
        x: A column or a constant.
        type: A name such as "decimal(38,2)", "i64", "f64" or "utf8", or a pyarrow type.
        rounding: One of the modes of `multiply`, or `None` to make a lost digit an `OverflowError`.
        threads: How many to use; by default one for each core.

    Raises:
        OverflowError: A value does not fit the type.
        ValueError: Text is not a number.
    """
    return _native.cast(x, type_name(type), None if rounding is None else mode(rounding), threads)


def sum(x: AnyColumn, *, threads: int | None = None) -> Decimal | None:
    """The exact total of the values that are not null, or `None` if there is none.

    It has room for ten more digits than the column, up to 76. Only the final total has to fit.
    """
    total: Decimal | None = _native.aggregate("sum", x, threads)
    return total


def mean(x: AnyColumn, *, threads: int | None = None) -> Decimal | None:
    """The mean of the values that are not null, or `None` if there is none.

    It has up to four more digits after the point than the column, and is truncated toward zero.
    """
    average: Decimal | None = _native.aggregate("avg", x, threads)
    return average


def min(x: AnyColumn, *, threads: int | None = None) -> Any:
    """The least value that is not null, or `None` if there is none. A number is a `Decimal`."""
    return _native.aggregate("min", x, threads)


def max(x: AnyColumn, *, threads: int | None = None) -> Any:
    """The greatest value that is not null, or `None` if there is none. A number is a `Decimal`."""
    return _native.aggregate("max", x, threads)
