"""A query on several files, in steps that may each run anywhere."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from . import _native
from ._errors import Error, InvalidArgumentError, InvalidTypeError, ParseError
from ._native import Table
from ._notes import Answer, notes_of
from ._request import Request
from ._types import Path

FAN_IN = 8
"""The most partial results that one step merges."""


@dataclass(frozen=True)
class Survey:
    """What one file has shown."""

    file: str
    habits: bytes
    schema: Table | None
    """An empty table of the columns that are read, or `None` if `objection` prevents reading them."""
    objection: Error | None
    """Why the file does not suit the query, if it stands alone."""


def query_files(paths: Iterable[Path], request: Request, step: Callable[..., Any]) -> Any:
    """Gives the last step of the query. `step(function, *arguments)` runs one, or plans to."""
    files = [os.path.abspath(path) for path in paths]
    if not files:
        raise InvalidArgumentError("a query needs at least one file")
    is_aggregate = _native.is_aggregate(request)
    alone = [step(survey, file, request) for file in files]
    together = step(settle_habits, alone, request)
    settled = step(settle_types, [step(survey_again, each, together) for each in alone], together)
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


def survey(file: str, request: Request) -> Survey:
    with naming(file):
        return Survey(file, *_native.survey(file, request))


def settle_habits(surveys: list[Survey], request: Request) -> Request:
    return replace(request, habits=_native.common_habits([each.habits for each in surveys]))


def survey_again(alone: Survey, request: Request) -> Survey:
    """Another file may have settled what this one left open, such as its decimal mark."""
    if request.habits is not None and _native.habits_yield(alone.habits, request.habits):
        return survey(alone.file, request)
    return alone


def schema_of(surveyed: Survey) -> Table:
    if surveyed.schema is None:
        assert surveyed.objection is not None
        with naming(surveyed.file):
            raise surveyed.objection
    return surveyed.schema


def settle_types(surveys: list[Survey], request: Request) -> Request:
    """All files are computed in the same types, since the scale of a quotient or a mean depends on them."""
    schemas = [schema_of(each) for each in surveys]
    common = schemas[0]
    # A later file may make a column text, which then takes in types that do not go together.
    for schema in schemas:
        with suppress(Error):
            common = _native.common_schema(common, schema)
    for each, schema in zip(surveys, schemas, strict=True):
        with naming(each.file):
            common = _native.common_schema(common, schema)
    for each in surveys:
        # A bad cell among numbers is one in any company, even where the query would run on text.
        if isinstance(each.objection, ParseError) and each.objection.row is not None:
            with naming(each.file):
                raise each.objection
    on_no_rows = replace(request, types=[], header_line=None, footer_rows=None, habits=None)
    try:
        with suppress(ArithmeticError):
            _native.evaluate(common, on_no_rows)
    except InvalidTypeError as error:
        # One bad cell makes a column text in all files, and only its own file knows which.
        for each in surveys:
            if each.objection is not None and each.objection.column == error.column:
                with naming(each.file):
                    raise each.objection from None
        raise
    return replace(request, common=common)


def evaluate(file: str, request: Request) -> Answer:
    with naming(file):
        return Answer(*_native.evaluate(file, request))


def concatenate(answers: list[Answer]) -> Answer:
    first, *rest = (answer.table for answer in answers)
    return Answer(_native.concatenate(first, rest), notes_of(answers))


def aggregate(file: str, request: Request) -> Answer:
    with naming(file):
        return Answer(*_native.partial(file, request))


def merge(partials: list[Answer], request: Request, finish: bool) -> Answer:
    table, notes = _native.merge([partial.table for partial in partials], request, finish)
    return Answer(table, notes_of(partials) + notes)
