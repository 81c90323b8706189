"""The keywords of reading and writing, for type checkers. The extension has their meanings."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from . import _native
from ._errors import InvalidTypeError

READING, WRITING = _native.option_names()


class ReadOptions(TypedDict, total=False):
    """Those beside `decimal_mark`, `header_line` and `footer_rows`, which are parameters of their own."""

    format: str | None
    date_format: str | None
    null: str | Iterable[str] | None
    ignore_units: bool
    negative: str | None
    encoding: str | None
    delimiter: str | None
    no_header: bool
    short_rows: bool


class WriteOptions(ReadOptions, total=False):
    """Those beside `verbatim`. The ones of reading are for a file that is converted."""

    decimal_mark: str | None
    header_line: int | None
    footer_rows: int | None
    output_format: str | None
    max_precision: int | None
    output_delimiter: str | None
    output_decimal_mark: str | None
    bom: bool


def checked(options: Mapping[str, object], known: list[str]) -> dict[str, object]:
    """The options in a form that can be read many times, and sent to a worker."""
    for name in options:
        if name not in known:
            raise InvalidTypeError(f"there is no option `{name}`; the options are {', '.join(known)}")
    lasting = {
        name: list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else value
        for name, value in options.items()
    }
    _native.check_options(lasting)
    return lasting
