from typing import Any, final

from ._errors import Error
from ._files import Part
from ._request import Request
from ._tables import FileList
from ._types import Arrow, Constant, Path, TypeName

__all__ = [
    "Column",
    "Table",
    "__version__",
    "aggregate",
    "arithmetic",
    "cast",
    "check_options",
    "check_plan",
    "common_habits",
    "common_schema",
    "compare",
    "concatenate",
    "evaluate",
    "habits_yield",
    "is_aggregate",
    "merge",
    "option_names",
    "partial",
    "parts",
    "round",
    "survey",
    "write",
]
__version__: str

@final
class Column:
    """An immutable column. `pyarrow.chunked_array` and `polars.Series` take it without a copy."""

    @property
    def type(self) -> str:
        """The name of the type, such as `decimal(18,2)`."""

    def to_pylist(self) -> list[Any]:
        """The values as Python objects: `decimal.Decimal` for a decimal, and `None` for a null."""

    def __len__(self) -> int: ...
    def __sizeof__(self) -> int: ...
    def __arrow_c_schema__(self) -> object: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...

@final
class Table:
    """An immutable table. `pyarrow.table`, `polars.DataFrame` and DuckDB take it without a copy."""

    @property
    def column_names(self) -> list[str]:
        """The names of the columns, in order."""

    def to_pydict(self) -> dict[str, list[Any]]:
        """Each column's name with its `to_pylist()`."""

    def __getitem__(self, name: str, /) -> Column: ...
    def __len__(self) -> int: ...
    def __sizeof__(self) -> int: ...
    def __arrow_c_schema__(self) -> object: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...

def arithmetic(
    operator: str,
    a: Arrow | Constant,
    b: Arrow | Constant,
    rule: tuple[int | None, str | None, bool],
    threads: int | None,
) -> Any: ...
def compare(operator: str, a: Arrow | Constant, b: Arrow | Constant, threads: int | None) -> Any: ...
def round(x: Arrow | Constant, scale: int, rounding: str, threads: int | None) -> Any: ...
def cast(x: Arrow | Constant | float, to: TypeName, rounding: str | None, threads: int | None) -> Any: ...
def aggregate(name: str, x: Arrow, threads: int | None) -> Any: ...
def is_aggregate(request: Request) -> bool: ...
def check_options(given: dict[str, object]) -> None: ...
def check_plan(table: Table, request: Request) -> None: ...
def option_names() -> list[list[str]]: ...
def evaluate(source: Arrow | Path | FileList | Part, request: Request) -> tuple[Table, list[str]]: ...
def partial(source: Part, request: Request) -> tuple[Table, list[str]]: ...
def write(
    source: Arrow | Path | FileList, request: Request, path: Path, edition: str | None, compact: bool
) -> tuple[list[str], list[str]]: ...
def parts(paths: list[str], request: Request) -> tuple[list[tuple[str, list[str], Table | None]], list[str]]: ...
def survey(part: Part, request: Request) -> tuple[bytes, Table | None, Error | None]: ...
def common_habits(each: list[bytes]) -> bytes: ...
def habits_yield(own: bytes, common: bytes) -> bool: ...
def common_schema(earlier: Table, next: Table) -> Table: ...
def merge(partials: list[Table], request: Request, finish: bool) -> tuple[Table, list[str]]: ...
def concatenate(first: Table, rest: list[Table]) -> Table: ...
def sql(
    request: Request, tables: list[tuple[str, Arrow | Path | FileList]], memory_limit: str | None
) -> tuple[Table, list[str]]: ...
