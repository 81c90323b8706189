"""The methods of `Column` and `Table` that are simpler in Python. The extension calls them."""

import sys
from collections.abc import Iterator
from typing import Any

from . import _native
from ._columns import column_of
from ._errors import DecimalOverflowError
from ._native import Column, Table
from ._request import Request

VALUES_AT_ONCE = 4096


def to_polars(result: Column | Table) -> Any:
    from . import _polars

    return _polars.to_series(result) if isinstance(result, Column) else _polars.to_frame(result)


def to_pandas(result: Column | Table) -> Any:
    from . import _pandas

    return _pandas.to_series(result) if isinstance(result, Column) else _pandas.to_frame(result)


def to_arrow(result: Column | Table) -> Any:
    import pyarrow as pa

    return pa.chunked_array(result) if isinstance(result, Column) else pa.table(result)


def as_refusal(error: BaseException) -> BaseException:
    """The error to raise when a column cannot take the type that a consumer has requested."""
    if "pyarrow" not in sys.modules or not isinstance(error, DecimalOverflowError):
        return error
    from ._pyarrow import RequestedTypeOverflowError

    refusal = RequestedTypeOverflowError(*error.args)
    refusal.row = error.row
    refusal.column = error.column
    return refusal


def values_of(column: Column) -> Iterator[Any]:
    unlabelled = column._labelled(None)
    for start in range(0, len(column), VALUES_AT_ONCE):
        yield from unlabelled[start : start + VALUES_AT_ONCE].to_pylist()


def by_formula(formula: str, a: Column, *others: Any) -> Any:
    """Computes a formula of `a`, and perhaps of a second column `b`."""
    columns = [("a", a)]
    for other in others:
        b = other if isinstance(other, Column) else column_of(other)
        if b is None:
            return NotImplemented
        if a._labels and b._labels:
            a._labels.check_beside(b._labels)
        columns.append(("b", b))
    result, _ = _native.evaluate(_native.table_of(columns), Request.of([formula], {}))
    labels = next((column._labels for _, column in columns if column._labels), None)
    return result._columns()[0]._named(a._name)._labelled(labels)
