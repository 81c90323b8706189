"""From pandas and back, with the index."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import pyarrow as pa

from . import _native
from ._arguments import quoted
from ._errors import InvalidTypeError
from ._frames import Frame, converted_table, unused_name
from ._native import Column, Table
from ._notes import Answer, give
from ._request import Request


@dataclass(frozen=True)
class Labels:
    """What pandas knows the rows of a result by."""

    index: Any
    name: object = None
    """That of a series."""
    index_columns: tuple[str, ...] = ()
    """The columns of a table that only repeat the index."""

    def sliced(self, rows: slice) -> "Labels":
        return replace(self, index=self.index[rows])

    def check_beside(self, other: "Labels") -> None:
        if len(self.index) == len(other.index) and not self.index.equals(other.index):
            problem = "the operands' indexes differ, and their rows were paired by position"
            give([f"{problem}; to pair them by label, call `a.align(b)` first"])


def from_operand(values: Any) -> Column:
    """Takes a series, an index or one of pandas' arrays."""
    labels = Labels(values.index, values.name) if isinstance(values, pd.Series) else None
    return from_values(values, is_operand=True)._labelled(labels)


def from_values(values: Any, *, is_operand: bool = False) -> Column:
    try:
        array = pa.array(values, from_pandas=True)
    except (OverflowError, TypeError, pa.ArrowException) as cause:
        if values.dtype != object:
            raise InvalidTypeError(f"pandas' {values.dtype} is not supported") from cause
        # pyarrow stops at ints of 64 bits, and names no row.
        pairs = zip(values, values.isna(), strict=True)
        return _native.column_of_values([None if is_null else value for value, is_null in pairs])
    column = _native.column_of_arrow(array, is_operand)
    assert column is not None
    return column


class PandasFrame(Frame):
    """The levels of its index are further columns, named as pyarrow names them. A plain range is left out."""

    def __init__(self, frame: Any, *, has_unnamed_levels: bool = True, has_named_range: bool = False) -> None:
        self.frame = frame
        self.names = [str(name) for name in frame.columns]
        self.levels = []
        is_range = isinstance(frame.index, pd.RangeIndex)
        for level, name in enumerate(frame.index.names):
            is_named = name is not None and str(name) not in self.names
            if (is_named and has_named_range) if is_range else (is_named or has_unnamed_levels):
                self.levels.append(level)
                self.names.append(str(name) if is_named else f"__index_level_{level}__")

    def read(self, positions: list[int]) -> Table:
        columns = [(self.names[position], self.values_at(position)) for position in positions]
        return converted_table(columns or [(unused_name(self.names), pd.RangeIndex(len(self.frame)))], from_values)

    def values_at(self, position: int) -> Any:
        width = self.frame.shape[1]
        if position < width:
            return self.frame.iloc[:, position]
        return self.frame.index.get_level_values(self.levels[position - width])

    def evaluate(self, request: Request) -> Answer:
        if _native.is_aggregate(request):
            return Answer(*_native.evaluate(self, request))
        index_columns = self.names[self.frame.shape[1] :] if request.has_star else []
        table = self.read(_native.positions_in(self.names, request))
        return evaluate_by_row(table, Labels(self.frame.index, index_columns=tuple(index_columns)), request)


def evaluate_with_index(source: Any, request: Request) -> Answer:
    """Takes a data frame, or a table that was computed from one."""
    if not isinstance(source, Table):
        return PandasFrame(source, has_named_range=not request.has_star).evaluate(request)
    if source._labels is None or _native.is_aggregate(request):
        return Answer(*_native.evaluate(source, request))
    return evaluate_by_row(source, source._labels if request.has_star else Labels(source._labels.index), request)


def evaluate_by_row(table: Table, labels: Labels, request: Request) -> Answer:
    """The result has the labels of the rows that pass the filter, whose numbers go through the query with them."""
    if not request.filters:
        result, notes = _native.evaluate(table, request)
        return Answer(result._labelled(labels), notes)

    number = unused_name(table.column_names + request.expressions)
    columns = [(column._name, column) for column in table._columns()]
    numbered = _native.table_of([*columns, (number, from_values(pd.RangeIndex(len(table))))])
    outputs = request.expressions if request.has_star else [*request.expressions, quoted(number)]
    result, notes = _native.evaluate(numbered, replace(request, expressions=outputs))
    passing = labels.index.take(pa.chunked_array(result[number]).to_numpy())
    rest = _native.table_of([(column._name, column) for column in result._columns() if column._name != number])
    return Answer(rest._labelled(replace(labels, index=passing)), notes)


def to_array(column: Column) -> Any:
    """Integers and bools get the types of pandas that have nulls, since a float would lose digits."""
    if column.type == "uint256":
        return pd.array(column.to_pylist(), dtype=object)
    values = pa.chunked_array(column)
    if pa.types.is_boolean(values.type):
        return pd.BooleanDtype().__from_arrow__(values)
    if pa.types.is_integer(values.type):
        name = f"{'U' if pa.types.is_unsigned_integer(values.type) else ''}Int{values.type.bit_width}"
        return pd.api.types.pandas_dtype(name).__from_arrow__(values)
    return values.to_pandas().array


def to_series(column: Column) -> Any:
    labels = column._labels or Labels(None)
    values = to_array(column)
    return pd.Series(values, index=labels.index, name=column._name or labels.name, dtype=values.dtype)


def to_frame(table: Table) -> Any:
    labels = table._labels or Labels(pd.RangeIndex(len(table)))
    columns = [column._labelled(None) for column in table._columns() if column._name not in labels.index_columns]
    frame = pd.DataFrame(dict(enumerate(map(to_series, columns))), index=pd.RangeIndex(len(table)))
    return frame.set_axis([column._name for column in columns], axis="columns").set_axis(labels.index)
