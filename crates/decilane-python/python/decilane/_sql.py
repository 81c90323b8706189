"""SQL on files and tables."""

from collections.abc import Mapping, Sequence

from . import _native
from ._errors import InvalidTypeError
from ._native import Table
from ._notes import give
from ._request import Request
from ._tables import source_of
from ._types import AnyTable, Path, TypeName


def sql(
    query: str,
    /,
    *,
    memory_limit: int | str | None = None,
    quotient_scale: int | None = None,
    types: Mapping[str, TypeName] | None = None,
    options: Mapping[str, object] | None = None,
    threads: int | None = None,
    **tables: AnyTable | Path | Sequence[Path],
) -> Table:
    """Runs one SQL query with exact arithmetic, joins, windows and ordering.

    >>> import decilane, pyarrow
    >>> lines = pyarrow.table({"line": [1, 2, 3], "weight": [1, 1, 1]})
    >>> decilane.sql("select allocate(100, weight, 2) over (order by line) as part from t", t=lines).to_pydict()
    {'part': [Decimal('33.34'), Decimal('33.33'), Decimal('33.33')]}

    Args:
        query: A table in it is one of `tables`, or a path in single quotes.
        memory_limit: In bytes, or such as "1G". Past it, sorts and groups spill to temporary files.
        quotient_scale: The least number of places of a quotient that nothing rounds; by default 18.
        types: As for `read`. Each holds in every table that has the column.
        options: The other keywords of `read`, such as {"date_format": "day-first"}, for every file.
        threads: How many to use; by default one for each core.
        tables: Each any table that `eval` takes, or files as for `read`.

    Raises:
        ParseError: The query is malformed, or a cell is not the number or date that it must be.
        InvalidArgumentError: A table, column or function is unknown, or the package was built without SQL.
        DecimalOverflowError, DivisionByZeroError: With the operands.
        OutOfMemoryError: A join, or something else that cannot spill, needs more than `memory_limit`.
    """
    if not isinstance(query, str):
        raise InvalidTypeError(f"a query is a str, not {type(query).__name__}")
    request = Request.of([query], options or {}, quotient_scale=quotient_scale, types=types, threads=threads)
    sources = [(name, source_of(table)) for name, table in tables.items()]
    table, notes = _native.sql(request, sources, None if memory_limit is None else str(memory_limit))
    give(notes)
    return table
