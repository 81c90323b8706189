"""Checks of arguments, whose messages name them as the caller knows them."""

import operator
from collections.abc import Iterable

from ._errors import InvalidTypeError
from ._hosts import is_a
from ._types import TypeName


def mode(rounding: object) -> str:
    """Also takes the constants of the `decimal` module, whose modes have the same names."""
    if not isinstance(rounding, str):
        raise InvalidTypeError(f'`rounding` is a str such as "half_even", not {rounding!r}')
    return rounding.removeprefix("ROUND_")


def places(scale: object) -> int:
    if not hasattr(scale, "__index__"):
        raise InvalidTypeError(f"`scale` is an int, not {scale!r}")
    return operator.index(scale)


def type_name(name: TypeName) -> TypeName:
    if is_a(name, "polars", "DataType") or is_a(name, "polars.datatypes", "DataTypeClass"):
        from ._polars import name_of

        return name_of(name)
    if not isinstance(name, str) and not hasattr(name, "__arrow_c_schema__"):
        raise InvalidTypeError(f'a type is a name such as "decimal(38,2)" or a pyarrow type, not {name!r}')
    return name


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


def quoted(name: str) -> str:
    """The name of a column, as it stands in an expression."""
    return '"' + name.replace('"', '""') + '"'
