"""A heading's anchor is made from its words, so a translation would break the links to it.

So a heading that a link points to keeps its anchor, as an empty <a id="..."></a> at its end. No
link changes, and it does not matter by which rule a site makes anchors, or who rewords the heading.
"""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import NamedTuple
from urllib.parse import unquote

import regex

from lenbeam._util.patterns import pattern

_EXPLICIT_ID = re.compile(r"""(?:<a\s[^<>]*?\bname|\sid)=["']?([^\s"'<>]+)|\{:? ?#([^\s{}]+)""")
_LINK = re.compile(
    r"""(?:\]\(|\]:|\b(?:href|to)=)\s*+["'<]?(?P<path>[^\s"'<>()#]{0,999}+)"""
    r"""#(?P<anchor>[^\s"'<>()]++)"""
)
_ANCHOR = r'<a id="(?P<id>[^"<>]*+)"></a>'
# Attributes such as {.wide} must stay last.
_TAIL = pattern(rf"(?r)\s*(?:{_ANCHOR})*(?:\s+\{{(?::| ?[#.]|/\*)[^{{}}\n]*\}})?")


class PageLink(NamedTuple):
    path: str  # It is empty within a page.
    anchor: str


def links_in(text: str) -> Iterator[PageLink]:
    """Yields the links to places in pages, in Markdown or HTML. Those in code do no harm."""
    if "#" not in text:
        return
    for link in _LINK.finditer(text):
        path, anchor = (unquote(html.unescape(each)) for each in link.groups())
        yield PageLink(path, unicodedata.normalize("NFC", anchor).lower())


def tail_of(text: str, start: int, end: int) -> tuple[int, list[str]]:
    """Returns where a heading's words end, and the anchors that follow them."""
    tail = _TAIL.match(text, start, end)
    assert tail  # It matches an empty string, at the least.
    return tail.start(), tail.captures("id")


def kept_anchors(text: str, headings: Mapping[int, str], linked: Set[str]) -> dict[int, str]:
    """Returns the markup that keeps the anchors of each heading, for those that need any.

    Args:
        headings: The words of each, in order, by any key.
        linked: The anchors that other pages link to.
    """
    wanted = {*linked, *(link.anchor for link in links_in(text) if not link.path)}
    if not wanted:
        return {}
    wanted -= {match[1] or match[2] for match in _EXPLICIT_ID.finditer(text)}
    words = [unicodedata.normalize("NFC", heading.strip()) for heading in headings.values()]
    markup = {}
    for key, *anchors in zip(headings, _as_on_github(words), _as_in_mkdocs(words), strict=True):
        kept = [anchor for anchor in dict.fromkeys(anchors) if anchor in wanted]
        wanted.difference_update(kept)
        if kept:
            markup[key] = "".join(f'<a id="{anchor}"></a>' for anchor in kept)
    return markup


def _as_on_github(headings: Iterable[str]) -> Iterator[str]:
    """Docusaurus and most others go by this rule too."""
    stems = (regex.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return _numbered(stems, "-")


def _as_in_mkdocs(headings: Iterable[str]) -> Iterator[str]:
    """It drops accents, and all other letters outside ASCII."""

    def stem(heading: str) -> str:
        letters = unicodedata.normalize("NFKD", heading).encode("ascii", "ignore").decode()
        return re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", letters).strip().lower())

    return _numbered(map(stem, headings), "_")


def _numbered(stems: Iterable[str], joint: str) -> Iterator[str]:
    """An anchor that is empty or taken gets a number."""
    repeats = Counter({"": 0})
    for stem in stems:
        anchor = stem
        while anchor in repeats:
            repeats[stem] += 1
            anchor = f"{stem}{joint}{repeats[stem]}"
        repeats[anchor] = 0
        yield anchor
