"""Queries on many files, on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Unpack
from uuid import uuid4

from ._errors import Error
from ._files import query_files
from ._native import Table
from ._notes import Answer, give
from ._options import ReadOptions
from ._request import Request
from ._types import Path, TypeName

try:
    from dask.delayed import delayed
except ModuleNotFoundError as _cause:
    raise ModuleNotFoundError("decilane.dask needs Dask; install `decilane[dask]`", name="dask") from _cause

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
            Every worker must see them at those paths.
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
    files = [paths] if isinstance(paths, str | os.PathLike) else paths
    outcome: Answer | Error | OSError = query_files(files, request, _task).compute(scheduler=client)
    if isinstance(outcome, Error | OSError):
        raise outcome
    give(outcome.notes)
    return outcome.table


def _task(function: Callable[..., Any], *arguments: Any) -> Any:
    # A file may have changed since the same query last ran, so no task is pure.
    return delayed(_attempt, pure=False)(function, *arguments, dask_key_name=f"{function.__name__}-{uuid4().hex}")


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """Returns an error as a value, since Dask would raise whichever came first in time, and not in the list."""
    for argument in arguments:
        for item in argument if isinstance(argument, list) else [argument]:
            if isinstance(item, Error | OSError):
                return item
    try:
        return function(*arguments)
    except (Error, OSError) as error:
        return error
