"""Queries on many files, on a Dask cluster."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from ._dask import DaskFrame, outcome_of, task
from ._errors import InvalidTypeError
from ._files import query_files
from ._frames import is_table
from ._hosts import is_a
from ._native import Table
from ._notes import give
from ._options import ReadOptions
from ._request import Request
from ._types import Path, TypeName

__all__ = ["eval"]


def eval(
    paths: Path | Iterable[Path],
    *exprs: str,
    where: str | None = None,
    group_by: str | Iterable[str] | None = None,
    quotient_scale: int | None = None,
    types: Mapping[str, TypeName] | None = None,
    decimal_mark: str | None = None,
    header_line: int | None = None,
    footer_rows: int | None = None,
    threads: int | None = 1,
    client: Any = None,
    **options: Unpack[ReadOptions],
) -> Table:
    """As `decilane.eval` on a list of files, with a task for each, and with the same result.

    Workers read the files and aggregate them, and their exact partial states are merged in a tree. Only the
    final result has to fit its type. A task that is lost with its worker runs again.

    Args:
        paths: The files, a folder, or a pattern such as "ledger/*.parquet".
            Every worker must see them at those paths. A Dask DataFrame may stand in their place.
        exprs, where, group_by, quotient_scale, types, decimal_mark, header_line, footer_rows, options:
            As for `decilane.eval`.
        threads: For each task; `None` is one for each core of its worker.
        client: A `distributed.Client`. By default, the current one or else Dask's local scheduler.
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
    if is_a(paths, "dask.dataframe", "DataFrame"):
        answer = DaskFrame(paths, client).evaluate(request)
    elif is_table(paths):
        raise InvalidTypeError("a table in memory needs no cluster; pass it to `decilane.eval`")
    else:
        files = [paths] if isinstance(paths, str | os.PathLike) else paths
        answer = outcome_of(query_files(files, request, task), client)
    give(answer.notes)
    return answer.table
