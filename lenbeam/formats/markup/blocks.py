"""Cuts HTML and XML into blocks at their tags, so that it does not matter where the lines end."""

import re
from collections.abc import Iterable, Iterator, Set

from lenbeam.formats.outline import (
    LINE_END,
    Outline,
    Stretch,
    markup_stretch,
    stretch_around,
    text_part,
)
from lenbeam.pieces import Placed, is_break
from lenbeam.text.alignment import Range

_OPENING_TAG = re.compile(r"<([^\s<>/!?]+)[^<]*>")


class TagOutline(Outline):
    block_break = ""


class MarkdownOutline(Outline):
    block_break = "\n\n"
    anchors: Set[str] = frozenset()  # Those that its headings end with.


def element_stretches(text: str, spans: list[Placed], runs: Iterable[Range]) -> Iterator[Stretch]:
    """A run of text is a block with the element that holds just it. Each other tag is one too."""
    texts = set(runs)
    breaks = {(start, end) for start, end, span in spans if is_break(span) and start < end}
    ranges = sorted(texts | breaks)
    index = 0
    while index < len(ranges):
        trio = ranges[index : index + 3]
        start, end = trio[0]
        if len(trio) == 3 and trio[1] in texts and _are_a_pair(text, trio[0], trio[2]):
            yield stretch_around(text, start, trio[2][1], [text_part(text, *trio[1])])
            index += 3
            continue
        if trio[0] in texts:
            yield stretch_around(text, start, end, [text_part(text, start, end)])
        elif _OPENING_TAG.fullmatch(text, start, end) or not LINE_END.search(text, start, end):
            yield markup_stretch(text, start, end)  # A script of many lines is left to be cut.
        index += 1


def _are_a_pair(text: str, opening: Range, closing: Range) -> bool:
    tag = _OPENING_TAG.fullmatch(text, *opening)
    return tag is not None and text[slice(*closing)].lower() == f"</{tag[1].lower()}>"
