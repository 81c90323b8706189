"""A query on several files or partitions, in steps that may each run anywhere."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from . import _native
from ._errors import Error, InvalidTypeError, ParseError
from ._native import Table
from ._notes import Answer, notes_of
from ._request import Request
from ._types import Path

FAN_IN = 8
"""The most partial results that one step merges."""


@dataclass(frozen=True)
class Part:
    """One file of a table."""

    file: str
    keys: list[str]
    """The columns that its folders give it."""
    constants: Table | None
    """One row, with those of them that are read."""


@dataclass(frozen=True)
class Partition:
    """Some rows of a table, in memory."""

    table: Table
    number: int

    def __sizeof__(self) -> int:
        return self.table.__sizeof__()


@dataclass(frozen=True)
class Survey:
    """What one file or partition has shown."""

    origin: str | int
    """The file, or the number of the partition."""
    habits: bytes
    schema: Table | None
    """An empty table of the columns that are read, or `None` if `objection` prevents reading them."""
    objection: Error | None
    """Why the file does not suit the query, if it stands alone."""


def query_files(paths: Iterable[Path], request: Request, step: Callable[..., Any]) -> Any:
    """Gives the last step of the query. `step(function, *arguments)` runs one, or plans to."""
    listed, json_keys = _native.parts([os.path.abspath(path) for path in paths], request)
    return query_parts([Part(*fields) for fields in listed], replace(request, json_keys=json_keys), step)


def query_parts(parts: list[Any], request: Request, step: Callable[..., Any]) -> Any:
    """As `query_files`. Each part is a `Part`, or a step that gives a `Partition`."""
    is_aggregate = _native.is_aggregate(request)
    alone = [step(survey, part, request) for part in parts]
    together = step(settle_habits, alone, request)
    again = [step(survey_again, part, own, together) for part, own in zip(parts, alone, strict=True)]
    settled = step(settle_types, again, together)
    if not is_aggregate:
        return step(concatenate, [step(evaluate, part, settled) for part in parts])

    def reduce(parts: list[Any], finish: bool) -> Any:
        if len(parts) == 1 and not finish:
            return step(aggregate, parts[0], settled)
        size = -(-len(parts) // FAN_IN)
        partials = [reduce(parts[start : start + size], False) for start in range(0, len(parts), size)]
        return step(merge, partials, settled, finish)

    return reduce(parts, True)


def origin_of(part: Part | Partition) -> str | int:
    return part.file if isinstance(part, Part) else part.number


def rows_of(part: Part | Partition) -> Part | Table:
    return part if isinstance(part, Part) else part.table


@contextmanager
def naming(origin: str | int) -> Iterator[None]:
    try:
        yield
    except Error as error:
        if isinstance(origin, str):
            error.path, error.args = origin, (f"{origin}: {error}",)
        else:
            error.args = (f"partition {origin}: {error}",)
        raise


def survey(part: Part | Partition, request: Request) -> Survey:
    with naming(origin_of(part)):
        return Survey(origin_of(part), *_native.survey(rows_of(part), request))


def settle_habits(surveys: list[Survey], request: Request) -> Request:
    return replace(request, habits=_native.common_habits([each.habits for each in surveys]))


def survey_again(part: Part | Partition, alone: Survey, request: Request) -> Survey:
    """Another file may have settled what this one left open, such as its decimal mark."""
    if request.habits is not None and _native.habits_yield(alone.habits, request.habits):
        return survey(part, request)
    return alone


def schema_of(surveyed: Survey) -> Table:
    if surveyed.schema is None:
        assert surveyed.objection is not None
        with naming(surveyed.origin):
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
        with naming(each.origin):
            common = _native.common_schema(common, schema)
    for each in surveys:
        # A bad cell among numbers is one in any company, even where the query would run on text.
        if isinstance(each.objection, ParseError) and each.objection.row is not None:
            with naming(each.origin):
                raise each.objection
    try:
        _native.check_plan(common, request)
    except InvalidTypeError as error:
        # One bad cell makes a column text in all files, and only its own file knows which.
        for each in surveys:
            if each.objection is not None and each.objection.column == error.column:
                with naming(each.origin):
                    raise each.objection from None
        raise
    return replace(request, common=common)


def evaluate(part: Part, request: Request) -> Answer:
    with naming(part.file):
        return Answer(*_native.evaluate(part, request))


def concatenate(answers: list[Answer]) -> Answer:
    first, *rest = (answer.table for answer in answers)
    return Answer(_native.concatenate(first, rest), notes_of(answers))


def aggregate(part: Part | Partition, request: Request) -> Answer:
    with naming(origin_of(part)):
        return Answer(*_native.partial(rows_of(part), request))


def merge(partials: list[Answer], request: Request, finish: bool) -> Answer:
    table, notes = _native.merge([partial.table for partial in partials], request, finish)
    return Answer(table, notes_of(partials) + notes)
