"""What a user should know of a call that has succeeded."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from ._native import Table


class Note(UserWarning):
    """A result may not be what was meant. The message says what to write instead."""

    __module__ = "decilane"


def give(notes: Iterable[str]) -> None:
    """Warns once of each, at the line that has called the public function which calls this."""
    for note in dict.fromkeys(notes):
        warnings.warn(note, Note, stacklevel=3)


@dataclass(frozen=True)
class Answer:
    """A table with its notes. They travel with it, since nobody would see a warning on a worker."""

    table: Table
    notes: list[str]

    def __sizeof__(self) -> int:
        return self.table.__sizeof__()


def notes_of(answers: list[Answer]) -> list[str]:
    return list(dict.fromkeys(note for answer in answers for note in answer.notes))
