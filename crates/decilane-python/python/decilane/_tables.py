"""Functions of tables and files."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from . import _native
from ._arguments import quoted, texts
from ._errors import InvalidArgumentError
from ._hosts import is_a
from ._native import Table
from ._notes import Answer, give
from ._options import READING, WRITING, ReadOptions, WriteOptions
from ._request import Request
from ._types import AnyTable, Path, TypeName


@dataclass(frozen=True)
class FileList:
    paths: list[str]


def source_of(table_or_path: AnyTable | Path | Sequence[Path]) -> AnyTable | Path | FileList:
    if isinstance(table_or_path, Sequence) and not isinstance(table_or_path, str):
        return FileList([os.path.abspath(path) for path in table_or_path])
    return table_or_path


def eval(
    table_or_path: AnyTable | Path | Sequence[Path],
    *exprs: str,
    where: str | None = None,
    group_by: str | Iterable[str] | None = None,
    quotient_scale: int | None = None,
    types: Mapping[str, TypeName] | None = None,
    decimal_mark: str | None = None,
    header_line: int | None = None,
    footer_rows: int | None = None,
    threads: int | None = None,
    **options: Unpack[ReadOptions],
) -> Table:
    """Computes SQL-like expressions, such as "sum(round(amount * rate, 2, 'half_even')) as tax".

    A formula is exact until it is rounded, once. The input is read a few batches at a time, and only in the
    columns that are named.

    >>> import decilane, pyarrow
    >>> lines = pyarrow.table({"account": ["rent", "fees", "rent"], "cents": [120000, 99, 5]})
    >>> decilane.eval(lines, "sum(cents / 100) as total", group_by="account").to_pydict()
    {'account': ['fees', 'rent'], 'total': [Decimal('0.9900'), Decimal('1200.0500')]}

    Args:
        table_or_path: An Arrow table or stream, a data frame of Polars (also a lazy one), pandas or Dask, a DuckDB
            relation, or files as for `read`.
        exprs: One for each output column, which is named by `as NAME` or else by its text. "*" is every column.
        where: Keeps the rows in which this is true. The others never raise an error.
        group_by: Gives one row for each combination of values in these columns, aliases or expressions, sorted by them.
        quotient_scale: Gives a quotient that nothing rounds at least this many places, half to even. By default it
            has four more than its dividend, and a `Note` warns if a digit is cut off.
        types, decimal_mark, header_line, footer_rows, options: As for `read`.
        threads: How many to use; by default one for each core. No result depends on it.

    Raises:
        ParseError: An expression is malformed, or a cell is not the number or date that it must be.
        InvalidArgumentError: A column is unknown.
        InvalidTypeError: An operation does not apply to a column, such as a sum to floats.
        DecimalOverflowError, DivisionByZeroError: With the `column` and the `row`.
    """
    request = Request.of(
        exprs,
        {"decimal_mark": decimal_mark, "header_line": header_line, "footer_rows": footer_rows, **options},
        where=where,
        group_by=group_by,
        quotient_scale=quotient_scale,
        types=types,
        threads=threads,
    )
    answer = evaluate(source_of(table_or_path), request)
    give(answer.notes)
    return answer.table


def evaluate(source: Any, request: Request) -> Answer:
    if is_a(source, "dask.dataframe", "DataFrame"):
        from ._dask import DaskFrame

        return DaskFrame(source).evaluate(request)
    if is_a(source, "pandas", "DataFrame") or (isinstance(source, Table) and source._labels):
        from ._pandas import evaluate_with_index

        return evaluate_with_index(source, request)
    return Answer(*_native.evaluate(source, request))


def read(
    path: Path | Sequence[Path],
    columns: str | Iterable[str] | None = None,
    *,
    types: Mapping[str, TypeName] | None = None,
    decimal_mark: str | None = None,
    header_line: int | None = None,
    footer_rows: int | None = None,
    threads: int | None = None,
    **options: Unpack[ReadOptions],
) -> Table:
    """Reads CSV, JSON lines, Parquet, Arrow or Vortex. No number passes through a float.

    Args:
        path: A file, whose extension names its format; or a folder, a pattern or a list that makes up one table.
        columns: The ones to read, in this order; by default all.
        types: Reads columns as these types, such as {"price": "decimal(18,2)"}. A lost digit is an error.
        decimal_mark: "point" or "comma", in every number that is read from text. By default each column shows its own.
        header_line: The line of a CSV file that has the column names, from 1. By default, the first that is no title.
        footer_rows: How many rows to skip at the end of a CSV file. By default a last row that looks like totals
            is an error; 0 keeps it.
        threads: How many to use; by default one for each core.
        options: As the command's flags of the same names:
            format: An extension such as "csv.gz", for a file whose own does not tell.
            date_format: "day-first", "month-first", "year-first", or such as "%d/%m/%Y".
            null: One or more texts that stand for a missing number or date, beside `N/A` and its like.
            ignore_units: Lets a column of numbers mix currencies or units.
            negative: Whether "dr" or "cr" beside an amount makes it negative.
            encoding: A standard label such as "windows-1252".
            delimiter: What stands between the cells of CSV.
            no_header: The first line is data, and the columns are `column1` and so on.
            short_rows: The cells that a row lacks at its end are null.

    Raises:
        OSError: The file cannot be opened.
        ParseError: A cell is not what its column must be, or can be read in two ways. The message names the option.
        InvalidDataError: The file is damaged.
    """
    names = [quoted(name) for name in texts(columns, "a name in `columns`")]
    if columns is not None and not names:
        raise InvalidArgumentError("`columns` is empty; leave it out to read them all")
    request = Request.of(
        ["*"] if columns is None else names,
        {"decimal_mark": decimal_mark, "header_line": header_line, "footer_rows": footer_rows, **options},
        types=types,
        threads=threads,
    )
    table, notes = _native.evaluate(source_of(path), request)
    give(notes)
    return table


def write(
    table: AnyTable | Path | Sequence[Path],
    path: Path,
    *,
    edition: str | None = None,
    compact: bool = False,
    verbatim: bool = False,
    threads: int | None = None,
    **options: Unpack[WriteOptions],
) -> None:
    """Writes a .csv, .tsv, .parquet, .arrow or .vortex file. After an error, an earlier file is as it was.

    Args:
        table: Any table that `eval` takes, or files to convert, as for `read`.
        path: The file, whose extension names its format.
        edition: For Vortex. The default is "core2026.08.3"; "preview2026.11.0" also compresses decimals beyond
            64 bits.
        compact: For Vortex: a smaller file, which is slower to read.
        verbatim: For CSV: writes text as it is, even where a spreadsheet would run it as a formula.
        threads: How many to use; by default one for each core.
        options: Those of `read`, for files that are converted, and:
            output_format: An extension such as "csv.gz", for a path whose own does not tell.
            max_precision: Narrows every decimal to at most so many digits. DuckDB and Polars read up to 38.
            output_delimiter: What stands between the cells of CSV.
            output_decimal_mark: "comma" writes 1,50, by default with ";" between the cells.
            bom: Starts CSV with a byte-order mark, by which a spreadsheet knows that it is UTF-8.

    Raises:
        OSError: The file cannot be written.
        DecimalOverflowError: A value does not fit `max_precision`.
    """
    request = Request.of(["*"], {"verbatim": verbatim, **options}, known=READING + WRITING, threads=threads)
    on_writing, on_reading = _native.write(source_of(table), request, path, edition, compact)
    # Whoever has chosen an edition needs no note on it, and a Vortex file has no other.
    give(on_reading + (on_writing if edition is None else []))
