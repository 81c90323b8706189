"""What the functions take."""

from datetime import date
from decimal import Decimal
from os import PathLike
from typing import Any, Protocol, SupportsIndex, TypeAlias


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[object, object]: ...


class ArrowType(Protocol):
    def __arrow_c_schema__(self) -> object: ...


class NumpyArray(Protocol):
    @property
    def __array_interface__(self) -> dict[str, Any]: ...
    def __len__(self) -> int: ...


class PolarsLazyFrame(Protocol):
    def collect_schema(self) -> object: ...


class DaskDataFrame(Protocol):
    def __dask_graph__(self) -> object: ...


Arrow: TypeAlias = ArrowStream | ArrowArray
AnyColumn: TypeAlias = Arrow | NumpyArray | list[Any] | tuple[Any, ...] | range
AnyTable: TypeAlias = Arrow | PolarsLazyFrame | DaskDataFrame
Number: TypeAlias = Decimal | SupportsIndex | None
Constant: TypeAlias = Number | str | date
Path: TypeAlias = str | PathLike[str]
TypeName: TypeAlias = str | ArrowType
