"""Cuts a string into the segments that go to the model, and puts their translations back."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from lenbeam._util.patterns import pattern
from lenbeam.languages import is_wide
from lenbeam.text.inline import markup
from lenbeam.text.inline.spans import BLOCK_NAMES, Kind, Span, find_spans, may_have_spans, partners
from lenbeam.text.readable import Reader
from lenbeam.text.sentences import sentence_ends

_LINE = pattern(r"(\S(?:.*\S)?)")  # Without the white space around it. `.` stops at LF alone.
_LINE_SPACE = pattern(r"[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]")
# No sentence runs across these.
_BREAK = pattern(
    rf"{_LINE_SPACE.pattern}| {{3,}}+|</?(?:{BLOCK_NAMES})(?:\s[^<>\n]{{0,999}}+|/)?>",
    regex.IGNORECASE,
)
_BULLET = pattern(r"\s*+(?:[-*+>#\u2013\u2014\u2022]++\s++)*+")
# Where to cut an overlong sentence, best first.
_JOINTS = [
    pattern(each)
    for each in (r"[;:\u2013\u2014]\s|[\uff1b\uff1a]", r",\s|[\uff0c\u3001]", r"\s", r"\X")
]


class Segment(NamedTuple):
    text: str
    spans: tuple[Span, ...] = ()
    cut: bool = False  # Whether it is a part of a sentence that was too long.


class Segmented(NamedTuple):
    segments: list[Segment]
    gaps: list[str]  # What is kept as it is: before, between and after the segments.

    def join(self, translations: Iterable[str]) -> str:
        if len(self.segments) == 1:
            return self.gaps[0] + "".join(translations) + self.gaps[1]
        return "".join(self._parts(translations))

    def starts(self, translations: Iterable[str]) -> list[tuple[int, int]]:
        """Of each segment in the source, and of its translation in the joined one."""
        sizes = zip(self.gaps, self.segments, strict=False)
        source = itertools.accumulate(n for gap, each in sizes for n in (len(gap), len(each.text)))
        target = itertools.accumulate(map(len, self._parts(translations)))
        return list(zip(source, target, strict=False))[::2]

    def _parts(self, translations: Iterable[str]) -> list[str]:
        parts = [self.gaps[0]]
        for segment, text, gap in zip(self.segments, translations, self.gaps[1:], strict=True):
            # Chinese has no space after a sentence, and its English needs one.
            lacks_space = not gap and is_wide(segment.text[-1:]) and not is_wide(text[-1:])
            parts += [text, " " if lacks_space and segment is not self.segments[-1] else gap]
        return parts


def whole(text: str) -> Segmented:
    return Segmented([Segment(text)], ["", ""]) if text.strip() else Segmented([], [text])


def by_line(text: str) -> Segmented:
    parts = _LINE.split(text)
    return Segmented(list(map(Segment, parts[1::2])), parts[::2])


def by_sentence(
    text: str, language: str, reader: Reader, size: Callable[[Segment], float], format: str = "text"
) -> Segmented:
    """A segment whose `size` passes 1 is cut into parts of at most half that, where it can be."""
    is_plain = format == "text" and _is_one_plain_sentence(text, language, reader)
    if is_plain and size(only := Segment(text)) <= 1:
        return Segmented([only], ["", ""])
    segments, gaps, done = [], [], 0
    lines = _plain_lines(text, reader) if format == "text" else _marked_lines(text, reader, format)
    for offset, line, spans in lines:
        for start, segment in _Line(line, spans, size).segments(language):
            gaps.append(text[done : offset + start])
            segments.append(segment)
            done = offset + start + len(segment.text)
    return Segmented(segments, [*gaps, text[done:]])


def _is_one_plain_sentence(text: str, language: str, reader: Reader) -> bool:
    """Most strings are, and this is quick to see. It may miss some."""
    return (
        text[:1].isalpha()
        and text.isprintable()
        and text[-1] != " "
        and "   " not in text
        and not may_have_spans(text, reader)
        and len(sentence_ends(text, language)) == 1
    )


def _plain_lines(text: str, reader: Reader) -> Iterator[tuple[int, str, list[Span]]]:
    edges = [0, *(edge for match in _BREAK.finditer(text) for edge in match.span()), len(text)]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        if (line := text[start:end]).strip():
            yield start, line, find_spans(line, reader)


def _marked_lines(text: str, reader: Reader, format: str) -> Iterator[tuple[int, str, list[Span]]]:
    """In markup, a line break between tags is only a space."""
    for offset, stop, tags in markup.runs(text, format):
        run, line, spans = text[offset:stop], "", []
        for tag in [*tags, None]:
            between = _LINE_SPACE.sub(" ", run[len(line) : tag.start if tag else None])
            found = find_spans(between, reader)
            spans += [Span(len(line) + a, len(line) + b, kind) for a, b, kind in found]
            spans += [tag] if tag else []
            line += between + (run[tag.start : tag.end] if tag else "")
        if line.strip():
            yield offset, line, spans


def mask(line: str, spans: Sequence[Span], word: str = "0") -> str:
    """As long as the line: a word for each span that is one, and spaces for the others."""
    parts, done = [], 0
    for start, end, kind in spans:
        parts += [line[done:start], (word if kind is Kind.WORD else " ") * (end - start)]
        done = end
    return "".join([*parts, line[done:]])


class _Line:
    def __init__(self, text: str, spans: list[Span], size: Callable[[Segment], float]) -> None:
        self._text, self._spans, self._size = text, spans, size
        self._masked, self._done = mask(text, spans), 0
        closes = partners([text[a:b] * (kind is Kind.TAG) for a, b, kind in spans]) if spans else {}
        self._partners = closes | {last: first for first, last in closes.items()}

    def segments(self, language: str) -> Iterator[tuple[int, Segment]]:
        for start, end in itertools.pairwise([0, *sentence_ends(self._masked, language)]):
            bullet = _BULLET.match(self._masked, start, end)
            has_bullet = bullet and bullet[0].strip()
            yield from self._parts(bullet.end() if bullet and has_bullet else start, end, cut=False)

    def _parts(self, start: int, end: int, *, cut: bool) -> Iterator[tuple[int, Segment]]:
        """Tags and symbols at its edges are left out, and text with no letters."""
        masked = self._masked[start:end]
        if not any(map(str.isalpha, masked)):
            return
        start, end = end - len(masked.lstrip()), start + len(masked.rstrip())
        first, last = (bisect.bisect_left(self._spans, (edge,)) for edge in (start, end))
        # A tag at the edge stays if its partner is inside.
        for index in () if cut else range(first, last):
            partner = self._partners.get(index, index)
            a, b, _ = self._spans[partner]
            if self._done <= a < start and not self._masked[a:start].strip():
                first, start = partner, a
            elif b > end and not self._masked[end:b].strip():
                last, end = partner + 1, b
        spans = (Span(a - start, b - start, kind) for a, b, kind in self._spans[first:last])
        segment = Segment(self._text[start:end], tuple(spans), cut)
        if self._size(segment) > (0.5 if cut else 1) and (joint := self._joint(start, end)):
            yield from self._parts(start, joint, cut=True)
            yield from self._parts(joint, end, cut=True)
        else:
            self._done = end
            yield start, segment

    def _joint(self, start: int, end: int) -> int | None:
        """The best kind of place in the middle half, and of those the nearest to the middle."""
        margin = (end - start) // 4
        for joint in _JOINTS:
            places = [
                place
                for match in joint.finditer(self._masked, start + margin, end - margin)
                if (place := match.end()) < end and not self._within_span(place)
            ]
            if places:
                return min(places, key=lambda place: abs(2 * place - start - end))
        edges = (edge for span in self._spans for edge in span[:2] if start < edge < end)
        return min(edges, key=lambda place: abs(2 * place - start - end), default=None)

    def _within_span(self, place: int) -> bool:
        index = bisect.bisect_left(self._spans, (place,))
        return index > 0 and self._spans[index - 1].end > place
