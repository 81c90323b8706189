"""Operands of every kind, as columns."""

from typing import Any

from . import _native
from ._errors import InvalidTypeError
from ._hosts import is_a
from ._native import Column


def column_of(value: Any) -> Column | None:
    """`None` for what may be a constant."""
    if isinstance(value, list | tuple | range):
        return _native.column_of_values(list(value))
    if is_a(value, "polars", "Series"):
        from ._polars import from_series

        return from_series(value, is_operand=True)
    if is_a(value, "polars", "DataFrame"):
        return column_of(only_column(value.get_columns()))
    if is_a(value, "pandas", "Series", "Index") or is_a(value, "pandas.api.extensions", "ExtensionArray"):
        from ._pandas import from_operand

        return from_operand(value)
    if is_a(value, "pandas", "DataFrame"):
        return column_of(only_column([column for _, column in value.items()]))
    if is_a(value, "numpy", "ndarray"):
        return column_of_ndarray(value)
    if is_a(value, "polars", "Expr"):
        raise InvalidTypeError("a Polars expression is no column; `import decilane.polars` gives it `.decilane`")
    if is_a(value, "polars", "LazyFrame") or is_a(value, "dask.dataframe", "Series", "DataFrame"):
        raise InvalidTypeError("a lazy frame or series is no column; compute it first, or pass the frame to `eval`")
    return _native.column_of_arrow(value, True)


def only_column(columns: list[Any]) -> Any:
    if len(columns) != 1:
        raise InvalidTypeError(f"expected a column, not a table of {len(columns)} columns; choose one, or use `eval`")
    return columns[0]


def column_of_ndarray(array: Any) -> Column:
    if array.ndim != 1:
        raise InvalidTypeError(f"a column has one dimension, and this array has {array.ndim}")
    name = f"{array.dtype.kind}{8 * array.dtype.itemsize}"
    is_number = array.dtype.kind in "iu" or name in ("f32", "f64")
    if is_number and not is_a(array, "numpy.ma", "MaskedArray"):
        return _native.column_of_bytes(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes(), name)
    if array.dtype.kind in "mM":
        raise InvalidTypeError(f"NumPy's {array.dtype} is not supported; `pyarrow.array` makes a column of it")
    return _native.column_of_values(array.tolist())
