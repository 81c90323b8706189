"""Exact decimal arithmetic of up to 76 digits, on Arrow columns, tables and files.

Whatever speaks the Arrow PyCapsule protocol goes in as it is, and takes a result: pyarrow, Polars,
DuckDB and pandas all do. Every function gives the exact answer, or raises an error that names the row.

>>> import decilane, pyarrow
>>> from decimal import Decimal
>>> amounts = pyarrow.array([Decimal("1250.00"), Decimal("19.99")])
>>> decilane.sum(decilane.multiply(amounts, Decimal("0.0825"), scale=2, rounding="half_even"))
Decimal('104.77')
"""

from ._compute import (
    add,
    cast,
    divide,
    equal,
    greater,
    greater_equal,
    less,
    less_equal,
    max,
    mean,
    min,
    multiply,
    not_equal,
    round,
    subtract,
    sum,
)
from ._errors import (
    DecimalOverflowError,
    DivisionByZeroError,
    Error,
    InvalidArgumentError,
    InvalidDataError,
    InvalidTypeError,
    OutOfMemoryError,
    ParseError,
)
from ._native import Column, Table
from ._native import __version__ as __version__
from ._notes import Note
from ._sql import sql
from ._tables import eval, read, write

__all__ = [
    "Column",
    "DecimalOverflowError",
    "DivisionByZeroError",
    "Error",
    "InvalidArgumentError",
    "InvalidDataError",
    "InvalidTypeError",
    "Note",
    "OutOfMemoryError",
    "ParseError",
    "Table",
    "add",
    "cast",
    "divide",
    "equal",
    "eval",
    "greater",
    "greater_equal",
    "less",
    "less_equal",
    "max",
    "mean",
    "min",
    "multiply",
    "not_equal",
    "read",
    "round",
    "sql",
    "subtract",
    "sum",
    "write",
]
