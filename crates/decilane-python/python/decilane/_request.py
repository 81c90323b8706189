"""A query in the form that the extension takes, and that can be sent to a worker."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from . import _native
from ._arguments import texts, type_name
from ._errors import InvalidTypeError
from ._native import Table
from ._options import READING, checked
from ._types import TypeName

SQL_CLAUSES = ("having", "order_by", "limit")


def as_clause(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


@dataclass(frozen=True)
class Request:
    expressions: list[str]
    filters: list[str]
    keys: list[str]
    quotient_scale: int | None
    types: list[tuple[str, TypeName]]
    options: dict[str, object]
    threads: int | None
    common: Table | None = None
    """An empty table of the columns that several files have in common."""
    habits: bytes | None = None
    """How those files write their numbers and dates."""
    json_keys: list[str] = field(default_factory=list)
    """The keys of those that are JSON."""

    @property
    def has_star(self) -> bool:
        return any(expression.strip() == "*" for expression in self.expressions)

    @classmethod
    def of(
        cls,
        exprs: Sequence[str],
        options: Mapping[str, object],
        *,
        where: str | None = None,
        group_by: str | Iterable[str] | None = None,
        quotient_scale: int | None = None,
        types: Mapping[str, TypeName] | None = None,
        known: list[str] = READING,
        threads: int | None = None,
    ) -> "Request":
        clauses = {name: as_clause(options[name]) for name in SQL_CLAUSES if options.get(name) is not None}
        request = cls(
            texts(exprs, "an expression"),
            texts(where, "`where`"),
            texts(group_by, "a name in `group_by`"),
            quotient_scale,
            [(column, type_name(name)) for column, name in (types or {}).items()],
            checked({name: value for name, value in options.items() if name not in clauses}, known),
            threads,
        )
        if clauses:
            query = _native.as_sql(request, *map(clauses.get, SQL_CLAUSES))
            raise InvalidTypeError(
                f"there is no option `{next(iter(clauses))}`, but SQL has the clause: decilane.sql({query!r}, t=table)"
            )
        return request
