"""Running the steps of a query as Dask's tasks, on files or on the partitions of a DataFrame."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from . import _native
from ._errors import Error
from ._files import Partition, naming, query_parts
from ._frames import Frame
from ._native import Table
from ._notes import Answer
from ._request import Request

if TYPE_CHECKING:
    from ._pandas import PandasFrame

try:
    from dask.delayed import delayed
except ModuleNotFoundError as _cause:
    raise ModuleNotFoundError("decilane.dask needs Dask; install `decilane[dask]`", name="dask") from _cause


class DaskFrame(Frame):
    """An index counts as a column if it has a name."""

    def __init__(self, frame: Any, client: Any = None) -> None:
        self.frame = frame
        self.client = client
        self.names = frame_of_pandas(frame._meta).names

    def selected(self, positions: list[int]) -> Any:
        columns = self.frame.columns
        return self.frame[[columns[position] for position in positions if position < len(columns)]]

    def read(self, positions: list[int]) -> Table:
        rows = self.selected(positions).compute(scheduler=self.client)
        return named_columns(rows, [self.names[position] for position in positions])

    def evaluate(self, request: Request) -> Answer:
        """Groups are computed where the partitions are. Any other result has every row, so those come here."""
        positions = _native.positions_in(self.names, request)
        selected = self.selected(positions)
        if not _native.is_aggregate(request):
            return frame_of_pandas(selected.compute(scheduler=self.client)).evaluate(request)
        names = [self.names[position] for position in positions]
        parts = [task(partition_of, rows, names, number) for number, rows in enumerate(selected.to_delayed())]
        return outcome_of(query_parts(parts, replace(request, threads=request.threads or 1), task), self.client)


def frame_of_pandas(rows: Any) -> "PandasFrame":
    from ._pandas import PandasFrame

    return PandasFrame(rows, has_unnamed_levels=False, has_named_range=True)


def named_columns(rows: Any, names: list[str]) -> Table:
    frame = frame_of_pandas(rows)
    return frame.read([frame.names.index(name) for name in names])


def partition_of(rows: Any, names: list[str], number: int) -> Partition:
    with naming(number):
        return Partition(named_columns(rows, names), number)


def outcome_of(last_step: Any, client: Any) -> Answer:
    outcome: Answer | Error | OSError = last_step.compute(scheduler=client)
    if isinstance(outcome, Error | OSError):
        raise outcome
    return outcome


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    # A file may have changed since the same query last ran, so no task is pure.
    return delayed(attempt, pure=False)(function, *arguments, dask_key_name=f"{function.__name__}-{uuid4().hex}")


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """Returns an error as a value, since Dask would raise whichever came first in time, and not in the list."""
    for argument in arguments:
        for item in argument if isinstance(argument, list) else [argument]:
            if isinstance(item, Error | OSError):
                return item
    try:
        return function(*arguments)
    except (Error, OSError) as error:
        return error
