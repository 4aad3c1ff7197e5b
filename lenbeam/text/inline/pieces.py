"""Text with typed inline spans, and the string as which it travels from a format to a search.

That string, of the format SPANS, is escaped as XML is. Each span is a tag with its number.
"""

import bisect
import html
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from lenbeam._util.patterns import pattern
from lenbeam.pieces import Inline, Piece, Role, merged
from lenbeam.text.alignment import Link

SPANS = "spans"
TAG = pattern(r"</?g\d+>|<[mb]\d+/>|<w\d+ (\d+)(?: \d+)?/>")
_TOKEN = pattern(f"{TAG.pattern}|&(?:amp|lt|gt);")


class Packed(NamedTuple):
    text: str
    spans: dict[str, Inline]  # By tag, in order.


def pack(pieces: Sequence[Piece]) -> Packed:
    """A CLOSE belongs to the last OPEN that is still open. One with no partner acts as a MARK."""
    opened, openers = list[int](), dict[int, int]()
    for index, piece in enumerate(pieces):
        if isinstance(piece, Inline) and piece.role is Role.OPEN:
            opened.append(index)
        elif isinstance(piece, Inline) and piece.role is Role.CLOSE and opened:
            openers[index] = first = opened.pop()
            openers[first] = first
    parts, spans = [], {}
    for index, piece in enumerate(pieces):
        if isinstance(piece, str):
            parts.append(html.escape(piece, False))
            continue
        if index in openers:
            tag = f"<{piece.role.value}{openers[index]}>"
        elif piece.role is Role.WORD:
            count = "" if piece.count is None else f" {piece.count}"
            tag = f"<w{index} {len(piece.text)}{count}/>"
        else:
            tag = f"<{'b' if piece.role is Role.BREAK else 'm'}{index}/>"
        parts.append(tag)
        spans[tag] = piece
    return Packed("".join(parts), spans)


def unpack(text: str, source: Packed) -> tuple[tuple[Piece, ...], bool]:
    """The pieces of a translation, and whether its spans were all there and nested as they were.

    If not, they take the places that there are in the order of the source, so the file stays whole.
    """
    found, texts = [tag[0] for tag in TAG.finditer(text)], TAG.split(text)[::2]
    tags = list(source.spans)
    is_sure = found == tags or (len(found) == len(tags) and _parents(found) == _parents(tags))
    spans = (source.spans[tag] for tag in (found if is_sure else tags))
    pairs = itertools.zip_longest(map(_unescaped, texts), spans, fillvalue="")
    return merged(itertools.chain.from_iterable(pairs)), is_sure


def visible(text: str) -> str:
    """As long as what a reader sees of a packed string."""
    return _unescaped(TAG.sub(lambda tag: "x" * int(tag[1] or 0), text))


def plain_links(links: Sequence[Link], source: str, target: str) -> tuple[Link, ...]:
    """From places in two packed strings to places in their `plain` texts."""
    if not links:
        return ()
    tables = [_shrinkage(source), _shrinkage(target)]

    def moved(side: int, place: int) -> int:
        ends, lost = tables[side]
        return place - lost[bisect.bisect_right(ends, place)]

    return tuple(
        ((moved(0, a), moved(0, b)), (moved(1, c), moved(1, d))) for (a, b), (c, d) in links
    )


def _shrinkage(text: str) -> tuple[list[int], list[int]]:
    tokens = list(_TOKEN.finditer(text))
    lost = (len(token[0]) - len(visible(token[0])) for token in tokens)
    return [token.end() for token in tokens], [0, *itertools.accumulate(lost)]


def _unescaped(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _parents(tags: list[str]) -> dict[str, str]:
    """The innermost open pair at each tag of a pair. The other spans may move freely."""
    parents, opened = {}, [""]
    for tag in tags:
        parents[tag] = opened[-1] if "g" in tag else ""
        if tag.startswith("<g"):
            opened.append(tag)
        elif tag.startswith("</") and len(opened) > 1:
            opened.pop()
    return parents
