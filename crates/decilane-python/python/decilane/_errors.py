"""The exceptions. A file that cannot be opened or written raises a plain `OSError`."""


class Error(Exception):
    """The base of Decilane's exceptions, each of which is also the fitting built-in."""

    row: int | None = None
    """The first failing row, counted from 0."""

    column: str | None = None
    """The column of a table in which the error arose."""

    path: str | None = None
    """In a query on several files, the one whose row that is."""


class DecimalOverflowError(Error, OverflowError):
    """An exact value does not fit its type."""


class DivisionByZeroError(Error, ZeroDivisionError):
    """A divisor is zero in a row that is not null."""


class InvalidTypeError(Error, TypeError):
    """A type cannot exist, or an operation does not apply to it."""


class ParseError(Error, ValueError):
    """Text is not a well-formed value or expression."""


class InvalidArgumentError(Error, ValueError):
    """Arguments do not go together, or name something that is not there."""


class InvalidDataError(Error, ValueError):
    """A file or a stream is damaged."""


class OutOfMemoryError(Error, MemoryError):
    """The groups of a query, or its result, do not fit in memory."""


# Tracebacks and pickles then name the classes as users import them.
for _class in (Error, *Error.__subclasses__()):
    _class.__module__ = "decilane"
