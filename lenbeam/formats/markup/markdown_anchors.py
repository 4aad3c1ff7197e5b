"""A heading's anchor is made from its words, so the links to it must follow its translation."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import unquote

import regex

from lenbeam.formats.splice import Edit
from lenbeam.text.alignment import Range

_EXPLICIT_ID = re.compile(r"""\b(?:id|name)=["']?([^\s"'<>]+)|\{:? ?#([^\s{}]+)""")


def following_links(
    text: str, fragments: Sequence[Range], headings: Iterable[str], translations: Iterable[str]
) -> Iterator[Edit]:
    """Yields an edit for each of the fragments, the parts of links after #, that must change."""
    new_anchors = dict(zip(_anchors(headings), _anchors(translations), strict=True))
    explicit = {match[1] or match[2] for match in _EXPLICIT_ID.finditer(text)}
    for start, end in fragments:
        fragment = unquote(html.unescape(text[start:end]))
        old = fragment.lower()
        new = new_anchors.get(old, old)
        if new != old and fragment not in explicit:
            yield Edit(start, end, new)


def _anchors(headings: Iterable[str]) -> Iterator[str]:
    """Yields the anchors as GitHub makes them. One that is taken gets a number."""
    repeats = Counter[str]()
    for heading in headings:
        stem = regex.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        anchor = stem
        while anchor in repeats:
            repeats[stem] += 1
            anchor = f"{stem}-{repeats[stem]}"
        repeats[anchor] = 0
        yield anchor
