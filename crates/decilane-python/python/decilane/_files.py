"""A query on several files, in steps that may each run anywhere."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from . import _native
from ._errors import Error, InvalidArgumentError, InvalidTypeError, ParseError
from ._native import Table
from ._request import Request
from ._types import Path

FAN_IN = 8
"""The most partial results that one step merges."""


def query_files(paths: Iterable[Path], request: Request, step: Callable[..., Any]) -> Any:
    """Gives the last step of the query. `step(function, *arguments)` runs one, or plans to."""
    files = [os.path.abspath(path) for path in paths]
    if not files:
        raise InvalidArgumentError("a query needs at least one file")
    is_aggregate = _native.is_aggregate(request)
    settled = step(settle_types, files, [step(survey, file, request) for file in files], request)
    if not is_aggregate:
        return step(concatenate, [step(evaluate, file, settled) for file in files])

    def reduce(files: list[str], finish: bool) -> Any:
        if len(files) == 1 and not finish:
            return step(aggregate, files[0], settled)
        size = -(-len(files) // FAN_IN)
        parts = [reduce(files[start : start + size], False) for start in range(0, len(files), size)]
        return step(merge, parts, settled, finish)

    return reduce(files, True)


@contextmanager
def naming(file: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        error.path, error.args = file, (f"{file}: {error}",)
        raise


def survey(file: str, request: Request) -> tuple[Table, Error | None]:
    with naming(file):
        return _native.schema_of(file, request)


def settle_types(files: list[str], surveys: list[tuple[Table, Error | None]], request: Request) -> Request:
    """All files are computed in the same types, since the scale of a quotient or a mean depends on them."""
    common = surveys[0][0]
    # A later file may make a column text, which then takes in types that do not go together.
    for schema, _ in surveys:
        with suppress(Error):
            common = _native.common_schema(common, schema)
    for file, (schema, _) in zip(files, surveys, strict=True):
        with naming(file):
            common = _native.common_schema(common, schema)
    for file, (_, objection) in zip(files, surveys, strict=True):
        # A bad cell among numbers is one in any company, even where the query would run on text.
        if isinstance(objection, ParseError) and objection.row is not None:
            with naming(file):
                raise objection
    try:
        with suppress(ArithmeticError):
            _native.evaluate(common, replace(request, types=[], decimal_mark=None, header_line=None, footer_rows=None))
    except InvalidTypeError as error:
        # One bad cell makes a column text in all files, and only its own file knows which.
        for file, (_, objection) in zip(files, surveys, strict=True):
            if objection is not None and objection.column == error.column:
                with naming(file):
                    raise objection from None
        raise
    return replace(request, common=common)


def evaluate(file: str, request: Request) -> Table:
    with naming(file):
        return _native.evaluate(file, request)


def concatenate(tables: list[Table]) -> Table:
    return _native.concatenate(tables[0], tables[1:])


def aggregate(file: str, request: Request) -> Table:
    with naming(file):
        return _native.partial(file, request)


def merge(partials: list[Table], request: Request, finish: bool) -> Table:
    return _native.merge(partials, request, finish)
