"""From Polars and back."""

import polars as pl

from . import _native
from ._errors import InvalidTypeError
from ._frames import Frame, Pieces, converted_table, unused_name
from ._native import Column, Table


def from_series(series: pl.Series, *, is_operand: bool = False) -> Column:
    """Polars exports three of its types in forms that Arrow's C interface does not define."""
    if series.dtype == pl.UInt128:
        digits: Column = _native.cast(from_series(series.cast(pl.String)), "decimal(39,0)", None, 1)
        return digits
    if series.dtype == pl.Null:
        series = series.cast(pl.Decimal(1, 0))
    elif series.dtype == pl.Int128:
        series = series.cast(pl.Decimal(38, 0))
    column = _native.column_of_arrow(series, is_operand)
    assert column is not None
    return column


def table_of_frame(frame: pl.DataFrame) -> Table:
    return converted_table(((series.name, series) for series in frame), from_series)


def name_of(dtype: object) -> str:
    """Our name for a decimal or integer type."""
    if isinstance(dtype, pl.Decimal):
        return f"decimal({dtype.precision},{dtype.scale})"
    for bits in (8, 16, 32, 64):
        for prefix, kind in (("i", "Int"), ("u", "UInt")):
            if isinstance(dtype, pl.DataType | type) and dtype == getattr(pl, f"{kind}{bits}"):
                return f"{prefix}{bits}"
    raise InvalidTypeError(f"expected a Polars type such as `pl.Decimal(38, 2)` or `pl.Int64`, not {dtype!r}")


class PolarsFrame(Frame):
    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self.frame = frame
        self.names = frame.collect_schema().names()

    def read(self, positions: list[int]) -> Table | Pieces:
        if positions:
            selected = self.frame.select(pl.nth(positions))
        else:
            selected = self.frame.with_row_index(name := unused_name(self.names)).select(name)
        if isinstance(selected, pl.DataFrame):
            return table_of_frame(selected)
        empty = table_of_frame(pl.DataFrame(schema=selected.collect_schema()))
        return Pieces(empty, map(table_of_frame, selected.collect_batches(lazy=True)))


def to_series(column: Column, threads: int | None = None) -> pl.Series:
    return pl.Series(_native.narrowed(column, threads))


def to_frame(table: Table) -> pl.DataFrame:
    return pl.DataFrame([to_series(column) for column in table._columns()])
