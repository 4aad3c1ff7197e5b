"""Inline text: strings, and typed spans between them. It is the one model of such text.

A format reads its file into pieces, and gets pieces back. For "Press <b>Enter</b> &amp; wait":

    ("Press ", Inline(Role.OPEN, "<b>"), "Enter", Inline(Role.CLOSE, "</b>"), " & wait")
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any


class Role(Enum):
    """
    Attributes:
        OPEN, CLOSE: A pair, such as a link's. It comes back around the words that its own became.
        MARK: It stands alone, as an anchor or a picture does. The model does not see it.
        WORD: It has a part in the sentence and must not change, as code or a placeholder.
        BREAK: No sentence runs across it, and no other span moves across it.
    """

    OPEN, CLOSE, MARK, WORD, BREAK = "g", "/g", "m", "w", "b"


@dataclass(frozen=True, slots=True, eq=False)
class Inline:
    """A span. The very same object comes back in the translation."""

    role: Role
    data: Any = ""  # The format's own: usually the characters that it has in the file.
    text: str = ""  # Of a WORD: what a reader sees, which is what a budget counts.
    count: int | None = None  # Of a WORD that is a number: one for the model to see in its place.


Piece = str | Inline
Pieces = tuple[Piece, ...]


def plain(pieces: Iterable[Piece]) -> str:
    """What a reader sees."""
    return "".join(each if isinstance(each, str) else each.text for each in pieces)


def has_letters(pieces: Iterable[Piece]) -> bool:
    """Outside its spans."""
    return any(isinstance(each, str) and any(map(str.isalpha, each)) for each in pieces)


def merged(pieces: Iterable[Piece]) -> tuple[Piece, ...]:
    """With no empty string, and no two strings together."""
    found: list[Piece] = []
    for is_text, group in itertools.groupby(filter(None, pieces), lambda p: isinstance(p, str)):
        run = list(group)
        found += [plain(run)] if is_text else run
    return tuple(found)
