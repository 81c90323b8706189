"""What the functions take."""

from datetime import date
from decimal import Decimal
from os import PathLike
from typing import Any, Protocol, TypeAlias


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[object, object]: ...


class ArrowType(Protocol):
    def __arrow_c_schema__(self) -> object: ...


Arrow: TypeAlias = ArrowStream | ArrowArray
Number: TypeAlias = Decimal | int | None
Constant: TypeAlias = Number | str | date
Path: TypeAlias = str | PathLike[str]
TypeName: TypeAlias = str | ArrowType
