"""Inline text: strings, and typed spans between them. It is the one model of such text.

A format reads its file into pieces. They travel as they are to the sentence that the model sees,
and the translation comes back as pieces with the very same spans. "Press <b>Enter</b> &amp; wait"
is, in HTML:

    ("Press ", Inline(Role.OPEN, "<b>"), "Enter", Inline(Role.CLOSE, "</b>"), " & wait")

The strings hold no escapes. Every offset and every budget counts the characters of `plain(pieces)`.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple


class Role(Enum):
    """The part that a span plays in its sentence.

    Attributes:
        OPEN, CLOSE: A pair, such as a link's. It comes back around the words that its own became.
        MARK: It stands alone between words, as a picture does. The model does not see it.
        ANCHOR: It is like a MARK but takes no room, as a comment does. So it may be within a word.
        WORD: It is a word that must not change, as code or a placeholder is. The model sees a
            sentinel in its place.
        BREAK: No sentence runs across it, and no other span moves across it.
        TERM: It is a glossary's term, and the model sees its translation. No format makes one.
    """

    OPEN = auto()
    CLOSE = auto()
    MARK = auto()
    ANCHOR = auto()
    WORD = auto()
    BREAK = auto()
    TERM = auto()


@dataclass(frozen=True, slots=True, eq=False)
class Inline:
    """A span. It equals only itself, so a format can tell two <b> apart.

    Attributes:
        data: Whatever the format needs to write it again, such as its characters in the file.
        text: What a reader sees of it.
        count: For a WORD that stands for a number, a number for the model to see in its place.
        name: A CLOSE belongs to the last OPEN of the same name that is still open.
        is_positional: Whether it gets its value by its place among others, as %s does. Such spans
            keep their order.
    """

    role: Role
    data: Any = ""
    text: str = ""
    count: int | None = None
    name: str = ""
    is_positional: bool = False


Piece = str | Inline
Pieces = tuple[Piece, ...]


@dataclass(frozen=True, slots=True)
class Protected(Inline):
    """A span that lenbeam itself made of a part of the text, such as an address.

    No format ever sees one: in the translation, it turns back into the pieces that it `holds`.
    """

    holds: Pieces = ()


class Placed(NamedTuple):
    """A piece, and the range that it takes in some text."""

    start: int
    end: int
    piece: Piece


def plain(pieces: Iterable[Piece]) -> str:
    """Returns what a reader sees."""
    return "".join([piece if isinstance(piece, str) else piece.text for piece in pieces])


def prose(pieces: Iterable[Piece]) -> str:
    """Returns the text outside the spans."""
    return "".join([piece for piece in pieces if isinstance(piece, str)])


def has_letters(pieces: Iterable[Piece]) -> bool:
    """Tells whether there is a letter outside the spans."""
    return any(map(str.isalpha, prose(pieces)))


def is_break(piece: object) -> bool:
    return isinstance(piece, Inline) and piece.role is Role.BREAK


def spans_of(pieces: Iterable[Piece]) -> list[Inline]:
    return [piece for piece in pieces if isinstance(piece, Inline)]


def merged(pieces: Iterable[Piece]) -> Pieces:
    """Returns the pieces with no empty string, and with no two strings together."""
    result: list[Piece] = []
    for kind, group in itertools.groupby(filter(None, pieces), type):
        if issubclass(kind, str):
            result.append(plain(group))
        else:
            result.extend(group)
    return tuple(result)


def unprotected(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Yields the pieces with each protected span turned back into what it holds."""
    for piece in pieces:
        if isinstance(piece, Protected):
            yield from piece.holds
        else:
            yield piece


def substituted(pieces: Iterable[Piece], others: Mapping[Inline, Inline]) -> Pieces:
    """Returns the pieces with another span in the place of each."""
    return tuple(piece if isinstance(piece, str) else others[piece] for piece in pieces)


def cut_out(text: str, placed: Iterable[Placed], start: int = 0, end: int | None = None) -> Pieces:
    """Returns that range of a text as pieces. Those that are `placed` come in order."""
    pieces: list[Piece] = []
    position = start
    for each in placed:
        pieces.append(text[position : each.start])
        pieces.append(each.piece)
        position = each.end
    pieces.append(text[position:end])
    return merged(pieces)


def partners(pieces: Iterable[Piece]) -> dict[int, int]:
    """Returns the index of each pair's CLOSE, by the index of its OPEN.

    The pairs nest. Of <b><i></b></i>, only the first and the third are a pair.
    """
    closers = {}
    opened: list[tuple[str, int]] = []
    open_names = Counter[str]()
    for index, piece in enumerate(pieces):
        if isinstance(piece, str):
            continue
        if piece.role is Role.OPEN:
            opened.append((piece.name, index))
            open_names[piece.name] += 1
        elif piece.role is Role.CLOSE:
            while open_names[piece.name]:
                name, opener = opened.pop()
                open_names[name] -= 1
                if name == piece.name:
                    closers[opener] = index
                    break
    return closers


def depth(pieces: Iterable[Piece]) -> int:
    """Returns how many pairs lie around the most deeply nested place."""
    closers = partners(pieces)
    steps = dict.fromkeys(closers, 1) | dict.fromkeys(closers.values(), -1)
    return max(itertools.accumulate(steps[index] for index in sorted(steps)), default=0)
