"""What a memory holds, and the key under which it finds a text.

An entry stays a plain string until a text matches it. Only then are its placeholders and tags made
into spans, since doing so for a large memory would take a minute.
"""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lenbeam.pieces import Inline, Piece, Pieces, Protected, Role, merged
from lenbeam.text.inline import scanning
from lenbeam.text.inline.grammar import Syntax

FINAL_MARKS = ".!?:\u2026\u3002\uff01\uff1f\uff1a\uff0e\u061f\u06d4\u0964\u0589\u1362"

# A text may differ from an entry in these. Any other name, such as an address, must be the same.
_SYNTAX = Syntax(
    (
        "subtitle style",
        "subtitle override",
        "bracket tag",
        "markdown link",
        "markdown bold",
        "brace tag",
        "printf in prose",
        "per cent number",
        "dollar name",
        "braces in prose",
        "backticks",
        "block tag",
        "numbered tag",
        "tag",
        "gap",
    )
)
_SIGN = re.compile(r"[%$#{<\[\]!*`]")  # Each of those but a gap begins with one.
_QUOTATION_MARK = re.compile("[\xab\xbb\u201c-\u201e]")
_IGNORED = re.compile("[\xa1\xbf\xad\u200b\u200e\u200f\ufeff]")

Text = str | Pieces  # It has pieces only if its file marks some spans itself, as TMX does.


@dataclass(frozen=True, slots=True)
class Forms:
    """The translations of a text with a count in it.

    Attributes:
        index_of: Gives the index of the translation for a number.
        number: The number that its source is most like.
    """

    texts: tuple[Text, ...]
    index_of: Callable[[int], int] = field(compare=False)
    number: int


class Entry(NamedTuple):
    source: Text
    target: Text | Forms


@functools.lru_cache(4096)
def marked_span(role: Role, label: str, name: str = "") -> Inline:
    """Returns the same span for the same arguments, so that equal entries are equal.

    The `label` is what a span of the source shares with its counterpart in the translation.
    """
    return Inline(role, label, name=name)


def with_spans(text: Text) -> Pieces:
    """Returns the text with a protected span for each placeholder and tag that is spelled in it."""
    pieces: list[Piece] = []
    for piece in _as_pieces(text):
        if isinstance(piece, Inline):
            pieces.append(piece)
            continue
        for each in scanning.scan(piece, _SYNTAX):  # Its number tells a span from an equal one.
            pieces.append(each if isinstance(each, str) else replace(each, data=len(pieces)))
    return scanning.with_pairs(merged(pieces), lambda span: isinstance(span, Protected))


def with_own_spans(text: Text) -> Pieces:
    """Does the same for an entry, whose marked spans may be shared or come twice."""
    return tuple(each if isinstance(each, str) else replace(each) for each in with_spans(text))


def key_of(text: Text) -> str:
    """Returns its characters without spans, spaces, case and the final mark."""
    if isinstance(text, str):
        prose = _without_spans(text)
    else:
        prose = "".join([_without_spans(piece) for piece in text if isinstance(piece, str)])
    return "".join(folded(prose).split()).rstrip(FINAL_MARKS)


def folded(text: str) -> str:
    """Returns the same for a text in any case, and with any kind of quotation marks."""
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFC", text.casefold()).replace("\u2018", "'")
    text = _QUOTATION_MARK.sub('"', text.replace("\u2019", "'"))
    return _IGNORED.sub("", text)


def stripped(pieces: Iterable[Piece]) -> Text:
    """Returns an entry's text from its pieces, without the white space around it."""
    result = list(merged(pieces))
    if result and isinstance(result[0], str):
        result[0] = result[0].lstrip()
    if result and isinstance(result[-1], str):
        result[-1] = result[-1].rstrip()
    if len(result) == 1 and isinstance(result[0], str):
        return result[0]
    return tuple(filter(None, result))


def _as_pieces(text: Text) -> Pieces:
    return (text,) if isinstance(text, str) else text


def _without_spans(text: str) -> str:
    """The grammar is slow to search with, so it is only tried where a span may begin."""
    sign = _SIGN.search(text)
    if sign is None:
        return text
    match_span = _SYNTAX.pattern().match
    parts = []
    position = 0
    while sign:
        span = match_span(text, sign.start())
        if span:
            parts.append(text[position : span.start()])
            position = span.end()
        sign = _SIGN.search(text, max(position, sign.end()))
    return "".join(parts) + text[position:]
