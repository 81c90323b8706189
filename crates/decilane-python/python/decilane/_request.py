"""A query in the form that the extension takes, and that can be sent to a worker."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ._errors import InvalidTypeError
from ._native import Table
from ._types import TypeName


@dataclass(frozen=True)
class Request:
    expressions: list[str]
    filters: list[str]
    keys: list[str]
    types: list[tuple[str, TypeName]]
    threads: int | None
    common: Table | None = None
    """An empty table of the columns that several files have in common."""

    @classmethod
    def of(
        cls,
        exprs: Sequence[str],
        *,
        where: str | None = None,
        group_by: str | Iterable[str] | None = None,
        types: Mapping[str, TypeName] | None = None,
        threads: int | None = None,
    ) -> "Request":
        return cls(
            texts(exprs, "an expression"),
            texts(where, "`where`"),
            texts(group_by, "a name in `group_by`"),
            list((types or {}).items()),
            threads,
        )


def texts(one_or_more: str | Iterable[str] | None, what: str) -> list[str]:
    if one_or_more is None:
        return []
    items = (
        list(one_or_more) if isinstance(one_or_more, Iterable) and not isinstance(one_or_more, str) else [one_or_more]
    )
    for item in items:
        if not isinstance(item, str):
            raise InvalidTypeError(f"{what} is a str, not {type(item).__name__}")
    return items
