"""Exact arithmetic as Polars expressions. Importing this gives expressions and series the namespace `.decilane`.

>>> import decilane.polars, polars as pl
>>> from decimal import Decimal
>>> lines = pl.LazyFrame({"x": [Decimal("0.05")], "r": [Decimal("0.05")]})
>>> lines.select(pl.col("x").decilane.multiply(pl.col("r"))).collect().item()
Decimal('0.0025')

All of it works lazily, when streaming, in `group_by` and under `over`. Polars hands over one batch of rows at a time,
and the row in an error's message counts from the start of that batch.
"""

from collections.abc import Callable, Sized
from dataclasses import replace
from typing import Any, Generic, TypeVar

import polars as pl

from . import _compute, _native
from ._arguments import mode, places
from ._errors import DivisionByZeroError, Error, InvalidArgumentError, InvalidTypeError
from ._native import Column
from ._notes import give
from ._polars import name_of, table_of_frame, to_series
from ._request import Request
from ._types import Number

__all__ = ["Namespace", "expr"]

Subject = TypeVar("Subject", pl.Expr, pl.Series)

_DIGITS = 38
_IS_DATA = "#is_data"
_OPERAND = "#operand"

_MOST_ROWS_ON_ONE_THREAD = 1 << 18
"""When Polars streams, its batches are shorter than this, and each of its threads has one."""


def expr(formula: str, dtype: pl.DataType | type[pl.DataType] | None = None) -> pl.Expr:
    """One of `eval`'s formulas, such as "round(x * r, 2, 'half_even')", as a Polars expression.

    It is named by its `as NAME`, or else after its first column. The names of columns are in Polars' letter case.

    Args:
        formula: It has no aggregates: put Polars' own around it, as in `expr(...).sum()`. Polars may compute it before
            a `when` or a filter, so guard a divisor in the formula itself, as in "x / nullif(y, 0)".
        dtype: A decimal or integer type for the result, which must hold it exactly. A quotient that nothing rounds gets
            at least its places. By default a decimal has 38 digits and the formula's own places.

    Raises:
        ParseError, InvalidArgumentError: At once, if the formula is malformed or has an aggregate.
        DecimalOverflowError, DivisionByZeroError, InvalidTypeError: When the query runs.
    """
    type_name = None if dtype is None else name_of(dtype)
    scale = dtype.scale if isinstance(dtype, pl.Decimal) else None
    request = Request.of([formula], {}, quotient_scale=scale)
    if _native.is_aggregate(request) or request.has_star:
        raise InvalidArgumentError("`expr` computes one value in each row; for a total, write `expr(...).sum()`")
    columns, alias = _native.names_in(request)

    def compute(rows: pl.DataFrame) -> pl.Series:
        for_batch = replace(request, threads=_threads_for(len(rows)))
        column, notes = _native.formula(table_of_frame(rows), for_batch, type_name)
        give(notes)
        return _for_polars(column, dtype, None)

    result = _on_rows([pl.selectors.by_name(name).as_expr() for name in columns], compute, dtype)
    return result.alias(alias or (columns[0] if columns else "literal"))


class Namespace(Generic[Subject]):
    """`.decilane` of an expression or a series. Its methods are the functions of the same names.

    The other operand is an expression, the name of a column, a series, a `Decimal` or an `int`. A result has its exact
    number of places and 38 digits, and one that does not fit those is a `DecimalOverflowError`.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject: Subject = subject

    def add(self, other: "Operand", *, scale: int | None = None, rounding: str | None = None) -> Subject:
        """The exact sum, rounded once if a `scale` is given."""
        return self._arithmetic("+", other, scale, rounding)

    def subtract(self, other: "Operand", *, scale: int | None = None, rounding: str | None = None) -> Subject:
        """The exact difference, rounded once if a `scale` is given."""
        return self._arithmetic("-", other, scale, rounding)

    def multiply(self, other: "Operand", *, scale: int | None = None, rounding: str | None = None) -> Subject:
        """The exact product, rounded once if a `scale` is given."""
        return self._arithmetic("*", other, scale, rounding)

    def divide(self, other: "Operand", *, scale: int | None = None, rounding: str | None = None) -> Subject:
        """The quotient, rounded once to `scale` places. Without those it has four more, and is cut off."""
        return self._arithmetic("/", other, scale, rounding)

    def round(self, scale: int = 0, *, rounding: str = "half_up") -> Subject:
        """Rounds to at most `scale` places, in any of the seven modes."""
        return self._map(lambda x, threads: _compute.round(x, scale, rounding=rounding, threads=threads))

    def cast(self, dtype: pl.DataType | type[pl.DataType], *, rounding: str | None = "half_up") -> Subject:
        """Converts numbers or text to a decimal or integer type. `rounding=None` refuses to lose a digit."""
        name = name_of(dtype)
        return self._map(lambda x, threads: _compute.cast(x, name, rounding=rounding, threads=threads), dtype)

    def _map(self, function: Callable[[pl.Series, int | None], Column], dtype: Any = None) -> Subject:
        def compute(rows: pl.Series) -> pl.Series:
            threads = _threads_for(len(rows))
            return _for_polars(function(rows, threads), dtype, threads)

        if isinstance(self._subject, pl.Series):
            return compute(self._subject)
        # A struct would take all the columns of such an expression at once.
        if self._subject.meta.has_multiple_outputs():
            return self._subject.map_batches(_explained(compute), dtype, is_elementwise=True)
        return _on_rows([self._subject], lambda rows: compute(rows.to_series()), dtype)

    def _arithmetic(self, operator: str, other: "Operand", scale: int | None, rounding: str | None) -> Subject:
        rule = (None if scale is None else places(scale), None if rounding is None else mode(rounding), False)
        precision = _DIGITS if scale is not None and 0 <= scale <= _DIGITS else None

        def apply(a: pl.Series, b: Any, threads: int | None) -> Column:
            result: Column = _native.arithmetic(operator, a, b, rule, threads, precision)
            return result

        if isinstance(self._subject, pl.Series):
            return self._map(lambda a, threads: apply(a, other, threads))
        if not isinstance(other, pl.Expr | pl.Series | str):
            if isinstance(other, Sized):
                raise InvalidTypeError("beside an expression, a sequence must be a `polars.Series`")
            return self._map(lambda a, threads: apply(a, other, threads))

        def compute(rows: pl.DataFrame) -> pl.Series:
            if rows.width != 2:
                raise InvalidArgumentError("beside another expression, `.decilane` takes one column at a time")
            threads = _threads_for(len(rows))
            return _for_polars(apply(rows.to_series(0), rows.to_series(1), threads), None, threads)

        operand = pl.col(other) if isinstance(other, str) else pl.lit(other) if isinstance(other, pl.Series) else other
        return _on_rows([self._subject, operand.alias(_OPERAND)], compute, None)


Operand = pl.Expr | pl.Series | str | Number

pl.api.register_expr_namespace("decilane")(Namespace)
pl.api.register_series_namespace("decilane")(Namespace)


def _on_rows(inputs: list[pl.Expr], compute: Callable[[pl.DataFrame], pl.Series], dtype: Any) -> pl.Expr:
    """In a struct, Polars spreads literals and a group's totals over the rows, and so makes one call for all groups."""

    def on_struct(struct: pl.Series) -> pl.Series:
        rows = struct.struct.unnest()
        # Without any column, a frame would forget its length.
        operands = rows.drop(_IS_DATA) if inputs else rows
        if rows.is_empty() or rows[_IS_DATA].any():
            return compute(operands)
        # To learn the result's type, Polars passes rows of zeros and `False`, by which nothing can be divided.
        try:
            return compute(operands.clear()).clear(len(rows))
        except Error:
            # Polars would hide this error. The real rows raise it again.
            return pl.Series([None] * len(rows), dtype=pl.Decimal(_DIGITS, 0))

    struct = pl.struct(*inputs, pl.lit(True).alias(_IS_DATA))
    return struct.map_batches(_explained(on_struct), dtype, is_elementwise=True)


def _for_polars(result: Column, dtype: object, threads: int | None) -> pl.Series:
    """Unless a `dtype` was chosen, a decimal has 38 digits, as every result of Polars' own does."""
    series = to_series(result, threads)
    if dtype is None and isinstance(series.dtype, pl.Decimal):
        return series.cast(pl.Decimal(_DIGITS, series.dtype.scale))
    return series


def _explained(compute: Callable[[pl.Series], pl.Series]) -> Callable[[pl.Series], pl.Series]:
    def explained(rows: pl.Series) -> pl.Series:
        try:
            return compute(rows)
        except Error as error:
            # Polars raises it anew, with nothing but its class and its arguments.
            if isinstance(error, DivisionByZeroError):
                error.args = (
                    f"{error}, in a formula such as `x / nullif(y, 0)`, since `when` and filters may come later",
                )
            if error.row is not None:
                error.args = (
                    f"{error} (the row counts from 0 in a batch of {len(rows)} rows, which Polars has chosen)",
                )
            raise

    return explained


def _threads_for(rows: int) -> int:
    return 1 if rows <= _MOST_ROWS_ON_ONE_THREAD else pl.thread_pool_size()
