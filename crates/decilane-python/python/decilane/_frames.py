"""Tables that can be asked for some of their columns, so that the others cost and hinder nothing."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from . import _native
from ._arguments import quoted
from ._errors import Error
from ._hosts import is_a
from ._native import Column, Table
from ._types import Arrow


@dataclass(frozen=True)
class Pieces:
    """A table whose rows come a piece at a time."""

    empty: Table
    rest: Iterator[Table]


class Frame:
    names: list[str]

    def read(self, positions: list[int]) -> Arrow | Pieces:
        """Some columns. If none is wanted there is another, by which the rows are counted."""
        raise NotImplementedError


class DuckDBFrame(Frame):
    def __init__(self, relation: Any) -> None:
        # This gives the names that Arrow would get, which differ where two are the same.
        self.relation = relation.project("*")
        self.names = self.relation.columns

    def read(self, positions: list[int]) -> Arrow:
        selected: Arrow = self.relation.project(", ".join(map(self.expression_for, positions)) or "true")
        return selected

    def expression_for(self, position: int) -> str:
        name = quoted(self.names[position])
        # DuckDB would export a large one as negative. In a cast it fails.
        is_unsigned = str(self.relation.types[position]) == "UHUGEINT"
        return f"{name}::decimal(38,0) as {name}" if is_unsigned else name


def unused_name(names: list[str]) -> str:
    """For a column of row numbers, which is added to a table that would have no column or would lose its index."""
    name = "#row"
    while any(name in other.lower() for other in names):
        name += "_"
    return name


def is_table(source: object) -> bool:
    return (
        hasattr(source, "__arrow_c_stream__")
        or isinstance(source, Frame)
        or is_a(source, "polars", "LazyFrame")
        or is_a(source, "dask.dataframe", "DataFrame")
    )


def frame_of(source: Any) -> Frame | None:
    """`None` for a table that gives all its columns or none."""
    if isinstance(source, Frame):
        return source
    if is_a(source, "polars", "DataFrame", "LazyFrame"):
        from ._polars import PolarsFrame

        return PolarsFrame(source)
    if is_a(source, "pandas", "DataFrame"):
        from ._pandas import PandasFrame

        return PandasFrame(source)
    if is_a(source, "dask.dataframe", "DataFrame"):
        from ._dask import DaskFrame

        return DaskFrame(source)
    return DuckDBFrame(source) if is_a(source, "duckdb", "DuckDBPyRelation") else None


def converted_table(columns: Iterable[tuple[str, Any]], convert: Callable[[Any], Column]) -> Table:
    converted = []
    for name, column in columns:
        try:
            converted.append((name, convert(column)))
        except Error as error:
            error.column, error.args = name, (f"in column `{name}`: {error}",)
            raise
    return _native.table_of(converted)
