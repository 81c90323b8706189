"""Functions of tables and files."""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence

from . import _native
from ._arguments import texts
from ._errors import InvalidArgumentError
from ._files import query_files
from ._native import Table
from ._notes import Answer, give
from ._request import Request
from ._types import Arrow, Path, TypeName


def eval(
    table_or_path: Arrow | Path | Sequence[Path],
    *exprs: str,
    where: str | None = None,
    group_by: str | Iterable[str] | None = None,
    quotient_scale: int | None = None,
    types: Mapping[str, TypeName] | None = None,
    decimal_mark: str | None = None,
    header_line: int | None = None,
    footer_rows: int | None = None,
    threads: int | None = None,
) -> Table:
    """Computes SQL-like expressions, such as "sum(round(amount * rate, 2, 'half_even')) as tax".

    A formula is exact until it is rounded, once. The input is read a few batches at a time, and only in the
    columns that are named.

    Args:
        table_or_path: An Arrow table or stream; a CSV, Parquet, Arrow or Vortex file; or a list of files that
            make up one table.
        exprs: One for each output column, which is named by `as NAME` or else by its text. "*" is every column.
        where: Keeps the rows in which this is true. The others never raise an error.
        group_by: Gives one row for each combination of values in these columns, sorted by them.
        quotient_scale: Gives a quotient that nothing rounds at least this many places, half to even. By default it
            has four more than its dividend, and a `Note` warns if a digit is cut off.
        types, decimal_mark, header_line, footer_rows: As for `read`.
        threads: How many to use; by default one for each core. No result depends on it.
    """
    request = Request.of(
        exprs,
        where=where,
        group_by=group_by,
        quotient_scale=quotient_scale,
        types=types,
        decimal_mark=decimal_mark,
        header_line=header_line,
        footer_rows=footer_rows,
        threads=threads,
    )
    if isinstance(table_or_path, Sequence) and not isinstance(table_or_path, str):
        answer: Answer = query_files(table_or_path, request, operator.call)
    else:
        answer = Answer(*_native.evaluate(table_or_path, request))
    give(answer.notes)
    return answer.table


def read(
    path: Path,
    columns: str | Iterable[str] | None = None,
    *,
    types: Mapping[str, TypeName] | None = None,
    decimal_mark: str | None = None,
    header_line: int | None = None,
    footer_rows: int | None = None,
    threads: int | None = None,
) -> Table:
    """Reads a .csv, .tsv, .parquet, .arrow or .vortex file. No number passes through a float.

    Args:
        path: The file, whose extension names its format.
        columns: The ones to read, in this order; by default all.
        types: Reads columns as these types, such as {"price": "decimal(18,2)"}. A lost digit is an error.
        decimal_mark: "point" or "comma", in every number that is read from text. By default each column shows its own.
        header_line: The line of a CSV file that has the column names, from 1. By default, the first that is no title.
        footer_rows: How many rows to skip at the end of a CSV file. By default a last row that looks like totals
            is an error; 0 keeps it.
        threads: How many to use; by default one for each core.
    """
    quoted = ['"' + name.replace('"', '""') + '"' for name in texts(columns, "a name in `columns`")]
    if columns is not None and not quoted:
        raise InvalidArgumentError("`columns` is empty; leave it out to read them all")
    request = Request.of(
        ["*"] if columns is None else quoted,
        types=types,
        decimal_mark=decimal_mark,
        header_line=header_line,
        footer_rows=footer_rows,
        threads=threads,
    )
    table, notes = _native.evaluate(path, request)
    give(notes)
    return table


def write(
    table: Arrow | Path,
    path: Path,
    *,
    edition: str | None = None,
    compact: bool = False,
    verbatim: bool = False,
    threads: int | None = None,
) -> None:
    """Writes a .csv, .tsv, .parquet, .arrow or .vortex file. After an error, an earlier file is as it was.

    Args:
        table: An Arrow table or stream, or a file to convert.
        path: The file, whose extension names its format.
        edition: For Vortex. The default is "core2026.08.3"; "preview2026.11.0" also compresses decimals beyond
            64 bits.
        compact: For Vortex: a smaller file, which is slower to read.
        verbatim: For CSV: writes text as it is, even where a spreadsheet would run it as a formula.
        threads: How many to use; by default one for each core.
    """
    if (edition is not None or compact) and not os.fspath(path).lower().endswith(".vortex"):
        raise InvalidArgumentError("`edition` and `compact` need a path that ends in .vortex")
    notes = _native.write(table, Request.of(["*"], threads=threads), path, (edition, compact, verbatim))
    # The one note is about the edition.
    if edition is None:
        give(notes)
