"""Finds the runs of text in a fragment of HTML or XML, and the tags within each."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.languages import UNSPACED
from lenbeam.text.inline import pieces as inline
from lenbeam.text.inline.spans import (
    ENTITY,
    VOID,
    Kind,
    Span,
    count_for,
    element_name,
    partners,
    role,
)

# Nothing is scanned twice: an unclosed comment or raw element runs to the end, as in a browser,
# and an unclosed tag matches too, as `text`. (html.parser takes quadratic time on those.)
_QUOTED = r""" "[^"]*+"|'[^']*+' """
_COMMENT, _INSTRUCTION = r"<!--.*?(?:-->|\Z)", r"<\?.*?(?:\?>|\Z)"
_ANY = rf"""{_COMMENT}|<!\[CDATA\[.*?(?:\]\]>|\Z)
    |(?:<!\p{{L}}(?:{_QUOTED}|\[(?:{_COMMENT}|{_INSTRUCTION}|{_QUOTED}|[^\]])*+|[^<>])*+
       |</?[\p{{L}}_](?:[^<>=]++|=\s*+(?:{_QUOTED})?)*+
       |<[!?][^<>]*+
    )(?:>|(?P<text>))"""
_OF_HTML = r"""<(?P<raw>script|style|textarea)(?=[\s>])(?![^<>]*/>).*?(?:</(?P=raw)\s*+>|\Z)
    |<\?(?:[^?<]++|\?(?!>)|<(?!\?))*+\?>"""  # Word writes instructions that end as a tag does.
_TAGS = {
    name: pattern(f"{own}|{_ANY}", regex.DOTALL | regex.IGNORECASE | regex.VERBOSE)
    for name, own in {"xml": _INSTRUCTION, "html": _OF_HTML}.items()
} | {inline.SPANS: pattern(r"<[^>]*+(?:>|(?P<text>))")}
# What is text in a packed string, but which a model would take apart: "<div>" or "&nbsp;".
_SPOKEN_OF = pattern(r"&lt;/?\p{L}[\w:.-]{0,99}+/?&gt;|&amp;#?\w{1,31}+;")
_ATTRIBUTE = pattern(
    r"""([^\s=/>"']++)(?:\s*+=\s*+(?|(")([^"]*+)"|(')([^']*+)'|()([^\s>]*+)))?|(?P<end>>)"""
)
_REFERENCE = pattern(r"&#?[\w.:\u00b7-]++;")
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]*+"
_BEFORE, _AFTER = (pattern(_LETTERS, regex.V1 | way) for way in (regex.REVERSE, 0))
_WORD = pattern(r"\p{L}{3}|\p{L}\p{Ll}|\p{Lo}")  # So TM is none.
LONGEST_MARK = 12  # In characters, or in tags.

_CODE = pattern("code|kbd|samp|tt|var|pre|math|svg")
_ENDS_PARAGRAPH = (
    "address|article|aside|blockquote|body|caption|d[dlt]|details|dialog|div|fieldset|figcaption"
    "|figure|footer|form|h[1-6r]|head|header|html|legend|li|main|nav|[ou]l|p|pre|section|summary"
    "|table|t(?:body|foot|head|[dhr])"
)
_BLOCK = pattern(
    f"{_ENDS_PARAGRAPH}|br|button|input|label|link|meta|option|rt|script|select|style|textarea|title"
    "|audio|canvas|center|hgroup|iframe|menu|noscript|optgroup|search|template|video"
)
# An element that needs no closing tag, a space, and one whose start closes it.
_CLOSED_BY = pattern(
    f"p (?:{_ENDS_PARAGRAPH})|li li|d[dt] d[dt]|option opt(?:ion|group)|r[pt] r[pt]|head body"
    "|t[dh] t[dh]|(?:t[dhr]|caption) tr|(?:t(?:[dhr]|head|body)|caption) t(?:head|body|foot)"
)


class Attribute(NamedTuple):
    text: str  # Its value, with any references as they are.
    start: int  # Of that, in the tag.
    end: int
    quote: str


class Part(NamedTuple):
    """A tag, or a whole element that must stay."""

    start: int
    end: int
    kind: Kind
    tag: str  # Its first.
    breaks: bool  # Whether it lies between two runs of text.
    opens_run: bool  # Whether a run ends before it.


def attributes(tag: str) -> dict[str, Attribute]:
    """Of an opening tag. As in a browser, the first of two with one name counts."""
    found: dict[str, Attribute] = {}
    for match in itertools.islice(_ATTRIBUTE.finditer(tag), 1, None) if tag[1] not in "/!?" else ():
        if match["end"]:
            break
        start, end = match.span(3) if match[3] is not None else (match.end(), match.end())
        found.setdefault(match[1].lower(), Attribute(match[3] or "", start, end, match[2] or ""))
    return found


def forbids_translation(values: Mapping[str, Attribute]) -> bool:
    words = {
        key: values[key].text.lower().split() for key in values.keys() & {"translate", "class"}
    }
    return words.get("translate") == ["no"] or "notranslate" in words.get("class", ())


def depth(text: str, format: str) -> int:
    """Of its most deeply nested pair of tags."""
    closes = partners([tag[0] for tag in _tags(text, format)])
    steps = sorted([*((index, 1) for index in closes), *((index, -1) for index in closes.values())])
    level = deepest = 0
    for _, step in steps:
        deepest = max(deepest, level := level + step)
    return deepest


def runs(text: str, format: str) -> Iterator[tuple[int, int, list[Span]]]:
    """The range of each run, and its inline spans. An element that must stay is one word."""
    return _packed_runs(text) if format == inline.SPANS else runs_between(text, parts(text, format))


def parts(text: str, format: str) -> Iterator[Part]:
    tags, is_html = _tags(text, format), format == "html"
    closes = partners([tag[0] for tag in tags])
    ends = set(closes.values())
    breaks = _html_breaks(tags) if is_html else _xml_breaks(text, tags, closes)
    allowed = [first for first in sorted(closes) if _allows_translation(tags[first][0])]
    # Where an element that stays goes on after one that says translate="yes", and where it ends.
    resumed: dict[int, tuple[int, int]] = {}

    def until_allowed(first: int, after: int, end: int) -> tuple[int, int]:
        place = bisect.bisect_left(allowed, first)
        if place == len(allowed) or closes[inner := allowed[place]] >= after:
            return after, end
        resumed[closes[inner] + 1] = after, end
        return inner, tags[inner].start()

    index = 0
    while index < len(tags) or index in resumed:
        if index in resumed:
            start = tags[index - 1].end()
            index, end = until_allowed(index, *resumed.pop(index))
            yield Part(start, end, Kind.WORD, "", True, True)
            continue
        tag, after, is_apart = tags[index], index + 1, index in breaks
        end, kind = tag.end(), Kind.WORD if tag[0].startswith("<![") else Kind.TAG
        if index in closes and _is_mark(text, tags, index, closes[index]):
            after, end, kind = closes[index] + 1, tags[closes[index]].end(), Kind.SYMBOL
        elif _is_kept(tag, is_html):
            if index in closes:
                after, end = closes[index] + 1, tags[closes[index]].end()
            else:
                after = _after_unclosed(tags, index, closes, ends, is_html)
                end = tags[after].start() if after < len(tags) else len(text)
            whole, kind = end, Kind.WORD
            after, end = until_allowed(index + 1, after, end)
            is_apart |= end < whole
        is_next_link = is_html and index > 0 and _parts_links(tags[index - 1], tag)
        yield Part(tag.start(), end, kind, tag[0], is_apart, is_apart or is_next_link)
        index = after


def runs_between(text: str, found: Iterable[Part]) -> Iterator[tuple[int, int, list[Span]]]:
    start, spans = 0, list[Span]()
    for first, end, kind, _, breaks, opens_run in found:
        if opens_run:
            yield _run(text, start, first, spans)
            start, spans = end if breaks else first, []
        if not breaks:
            if kind is Kind.SYMBOL and spans and spans[-1][1:] == (first - start, Kind.SYMBOL):
                first = start + spans.pop().start
            spans.append(Span(first - start, end - start, kind))
    yield _run(text, start, len(text), spans)


def _packed_runs(text: str) -> Iterator[tuple[int, int, list[Span]]]:
    start, spans = 0, list[Span]()
    for tag in sorted(
        [*_tags(text, inline.SPANS), *_SPOKEN_OF.finditer(text)], key=regex.Match.start
    ):
        if tag[0].startswith("<b"):
            yield _run(text, start, tag.start(), spans)
            start, spans = tag.end(), []
        else:
            kind = Kind.WORD if tag[0].startswith(("<w", "&")) else Kind.TAG
            spans.append(Span(tag.start() - start, tag.end() - start, kind))
    yield _run(text, start, len(text), spans)


def _tags(text: str, format: str) -> list[regex.Match[str]]:
    return [tag for tag in _TAGS[format].finditer(text) if tag["text"] is None]


def _run(text: str, start: int, stop: int, tags: list[Span]) -> tuple[int, int, list[Span]]:
    """Adds the references that plain text does not know, and makes one word of H<sub>2</sub>O."""
    run, found, done = text[start:stop], list[Span](), 0
    for tag in [*tags, Span(len(run), len(run), Kind.TAG)]:
        references = _REFERENCE.finditer(run, done, tag.start)
        found += [Span(*r.span(), Kind.WORD) for r in references if not ENTITY.fullmatch(r[0])]
        found.append(tag)
        done = tag.end
    spans: list[Span] = []
    for (first, end, kind), following in itertools.pairwise(found):
        done = spans[-1].end if spans else 0
        before, after = _BEFORE.match(run, done, first), _AFTER.match(run, end, following.start)
        assert before and after  # They match nothing, at the least.
        if kind is not Kind.TAG and spans and spans[-1][1:] == (first, Kind.WORD):
            first, kind = spans.pop().start, Kind.WORD
        elif kind is Kind.SYMBOL and before[0] and after[0]:
            first, kind = before.start(), Kind.WORD
        is_ending = after[0].isalpha() and count_for(run[first:end]) is not None  # As of 1st.
        spans.append(Span(first, after.end() if kind is Kind.WORD and not is_ending else end, kind))
    return start, stop, spans


def _is_mark(text: str, tags: list[regex.Match[str]], first: int, last: int) -> bool:
    """Whether it is a short superscript or subscript with no word, such as a footnote's mark."""
    if role(tags[first][0])[0] not in ("sup", "sub") or last - first > LONGEST_MARK:
        return False
    own = "".join(text[a.end() : b.start()] for a, b in itertools.pairwise(tags[first : last + 1]))
    own = _REFERENCE.sub("&", own).strip()
    return len(own) <= LONGEST_MARK and not _WORD.search(own)


def _is_kept(tag: regex.Match[str], is_html: bool) -> bool:
    """Whether it opens an element whose contents must stay."""
    name, side = role(tag[0])
    if side < 1 or (is_html and (tag["raw"] or VOID.fullmatch(name))):
        return False
    is_code = is_html and bool(_CODE.fullmatch(name))
    return is_code or ("translate" in tag[0].lower() and forbids_translation(attributes(tag[0])))


def _allows_translation(tag: str) -> bool:
    own = attributes(tag).get("translate") if "translate" in tag.lower() else None
    return own is not None and own.text.lower() in ("yes", "")


def _after_unclosed(
    tags: list[regex.Match[str]], first: int, closes: dict[int, int], ends: set[int], is_html: bool
) -> int:
    """The first tag after an unclosed element: its parent's end, or a start that closes it."""
    own, index = role(tags[first][0])[0], first + 1
    while index < len(tags) and index not in ends:
        if is_html and _CLOSED_BY.fullmatch(f"{own:.9} {element_name(tags[index][0])}"):
            break
        index = closes.get(index, index) + 1
    return index


def _parts_links(first: regex.Match[str], second: regex.Match[str]) -> bool:
    """Links that touch, as in a menu, are no sentence."""
    touch = first.end() == second.start()
    return touch and role(first[0]) == ("a", -1) and role(second[0]) == ("a", 1)


def _html_breaks(tags: list[regex.Match[str]]) -> set[int]:
    return {index for index, tag in enumerate(tags) if _BLOCK.fullmatch(element_name(tag[0]))}


def _xml_breaks(text: str, tags: list[regex.Match[str]], closes: dict[int, int]) -> set[int]:
    """An element is a part of a sentence only if one that holds it has text of its own."""
    ends, parents = set(closes.values()), [-1]
    ancestors, has_text, done = {}, set(), 0
    for index, tag in enumerate([*tags, None]):
        if text[done : tag.start() if tag else None].strip():
            has_text.add(parents[-1])
        if index in ends:
            parents.pop()
        ancestors[index], done = parents[-1], tag.end() if tag else 0
        if index in closes:
            parents.append(index)
    for index in sorted(closes):
        if ancestors[index] in has_text:
            has_text.add(index)
    return {index for index in range(len(tags)) if ancestors[index] not in has_text}
