"""Polars exports two of its types in forms that Arrow's C interface does not define."""

from typing import Any

import polars as pl


def portable(data: Any) -> Any:
    substitutes: dict[Any, Any] = {pl.Null: pl.Decimal(1, 0), pl.Int128: pl.Decimal(38, 0)}
    if isinstance(data, pl.Series):
        return data.cast(substitutes[data.dtype.base_type()]) if data.dtype.base_type() in substitutes else data
    if isinstance(data, pl.DataFrame):
        return data.with_columns(portable(column) for column in data if column.dtype.base_type() in substitutes)
    return data
