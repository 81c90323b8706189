"""What a user should know of a call that has succeeded."""

import itertools
import sys
import traceback
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from ._native import Table


class Note(UserWarning):
    """A result may not be what was meant. The message says what to write instead."""

    __module__ = "decilane"


def give(notes: Iterable[str]) -> None:
    """Warns once of each, at the line that has called this package."""
    for note in dict.fromkeys(notes):
        warnings.warn(note, Note, stacklevel=depth_in_package())


def depth_in_package() -> int:
    is_own = (frame.f_globals.get("__package__") == __package__ for frame, _ in traceback.walk_stack(sys._getframe()))
    return len(list(itertools.takewhile(bool, is_own)))


@dataclass(frozen=True)
class Answer:
    """A table with its notes. They travel with it, since nobody would see a warning on a worker."""

    table: Table
    notes: list[str]

    def __sizeof__(self) -> int:
        return self.table.__sizeof__()


def notes_of(answers: list[Answer]) -> list[str]:
    return list(dict.fromkeys(note for answer in answers for note in answer.notes))
