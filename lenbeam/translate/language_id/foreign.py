"""Refuses a call, or a file, that is largely in a language which its translator does not read.

A few such strings among many, as a quotation is, only stay as they are and are flagged.
"""

from typing import NamedTuple

from lenbeam.errors import SentenceError
from lenbeam.languages import name_of

MOST_SHARE = 0.2  # Of the characters. A text that is too short to judge counts as readable.


class Foreign(NamedTuple):
    """What is wrong with one string's language."""

    likely: tuple[str, ...]  # More than one, if they are as likely as each other.
    readable: tuple[str, ...]

    def cause(self) -> str:
        likely = " or ".join(map(name_of, self.likely))
        is_few = len(self.readable) <= 3
        readable = " or ".join(map(name_of, self.readable)) if is_few else "any that has a model"
        return (
            f"seems to be in {likely}, and not in {readable}; "
            "--from names its language, as source= does in Python"
        )


class ForeignTally:
    def __init__(self) -> None:
        self._size = 0
        self._foreign_size = 0
        self._first: tuple[int, Foreign] | None = None

    def add(self, index: int, size: int, foreign: Foreign | None) -> None:
        self._size += size
        if foreign:
            self._foreign_size += size
            self._first = self._first or (index, foreign)

    def check(self) -> None:
        """Raises SentenceError for the first foreign string, if there are too many."""
        if self._first and self._is_too_much():
            index, foreign = self._first
            raise SentenceError(index, foreign.cause())

    def add_and_check(self, index: int, size: int, foreign: Foreign | None) -> None:
        """For a stream, which is judged by what has come so far."""
        self.add(index, size, foreign)
        if foreign and self._is_too_much():
            raise SentenceError(index, foreign.cause())

    def _is_too_much(self) -> bool:
        return self._foreign_size > MOST_SHARE * self._size
