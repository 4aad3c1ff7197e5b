"""Cuts a text into the segments that go to the model, and puts their translations back."""

import bisect
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from lenbeam._util.patterns import pattern
from lenbeam.pieces import (
    Inline,
    Piece,
    Pieces,
    Protected,
    Role,
    merged,
    partners,
    plain,
    prose,
    spans_of,
    unprotected,
)
from lenbeam.text import spacing
from lenbeam.text.alignment import Range
from lenbeam.text.inline import grammar, scanning
from lenbeam.text.inline.rules.breaks import LINE_SPACE
from lenbeam.text.readable import Reader
from lenbeam.text.sentences import sentence_ends

# The room that a format's span takes in an outline. With fewer digits, a WORD would read as an
# ordinal, after which a full stop ends no German sentence.
SPAN_WIDTH = 7

_LINE = pattern(r"(\S(?:.*\S)?)")  # Without the white space around it. `.` stops at LF alone.
_BULLETS = pattern(r"\s*+(?:[-*+>#\u2013\u2014\u2022]++\s++)++")
# Where to cut an overlong sentence, best first.
_JOINTS = (
    pattern(r"[;:\u2013\u2014\u061b\u1364]\s|[\uff1b\uff1a]"),
    pattern(r"[,\u060c\u104a\u1363]\s|[\uff0c\u3001]|(?<=\p{Han}),"),
    pattern(r"[\s\u200b]"),  # Khmer and Burmese mark their words with the latter.
    pattern(r"\X"),
)
_OPENING_MARKS = frozenset("\"'(\u00a1\u00ab\u00bf\u2018\u201c\u201e")
_NO_GAPS = (), ()  # Those of a text that is a single segment.


class Segment(Struct, frozen=True, gc=False):
    """A sentence, a part of one, or with no text handling a whole line."""

    text: str
    pieces: Pieces  # The same, with its format's spans and its protected ones.
    cut: bool = False  # Whether it is a part of a sentence that was too long.

    @classmethod
    def of(cls, text: str) -> "Segment":
        """Returns the segment of a text that has no span."""
        return cls(text, (text,))

    def has_spans(self) -> bool:
        return self.pieces != (self.text,)

    def format_spans(self) -> tuple[Inline, ...]:
        """Returns the spans that its translation's pieces have too."""
        return tuple(spans_of(unprotected(self.pieces))) if self.has_spans() else ()

    def width(self) -> int:
        """Returns its length, with some room for each span that a reader does not see."""
        return sum(map(_width, self.pieces))

    def shape(self) -> Hashable:
        """Returns a key. Segments with the same one have the same translation, but for spans."""
        return (tuple(map(_shape, self.pieces)), self.cut) if self.has_spans() else self


class Segmented(Struct, frozen=True):
    """A text as its segments, and what is kept as it is: before, between and after them."""

    segments: list[Segment]
    gaps: Sequence[Pieces]
    respaced: Mapping[int, Pieces] = {}  # The gaps that the target language spaces otherwise.

    def join(self, translations: Iterable[str]) -> str:
        """Returns what a reader sees of the whole translation."""
        if self.gaps == _NO_GAPS:
            return "".join(translations)
        parts = [plain(self.gaps[0])]
        for index, text in enumerate(translations):
            parts.append(text)
            parts.append(plain(self._gap_after(index, text)))
        return "".join(parts)

    def join_pieces(self, translations: Iterable[Pieces]) -> Pieces:
        """Returns the same as `join`, with the spans."""
        parts = list(self.gaps[0])
        for index, pieces in enumerate(translations):
            parts.extend(pieces)
            parts.extend(self._gap_after(index, plain(pieces)))
        return merged(parts)

    def starts(self, translations: Iterable[str]) -> list[tuple[int, int]]:
        """Returns the start of each segment in the source, and of its translation in the whole."""
        starts = []
        source = target = len(plain(self.gaps[0]))
        for index, text in enumerate(translations):
            starts.append((source, target))
            source += len(self.segments[index].text) + len(plain(self.gaps[index + 1]))
            target += len(text) + len(plain(self._gap_after(index, text)))
        return starts

    def _gap_after(self, index: int, translation: str) -> Pieces:
        new_gap = self.respaced.get(index + 1)
        if new_gap is None or spacing.keeps_its_gap(self.segments[index].text, translation):
            return self.gaps[index + 1]
        return new_gap


Fullness = Callable[[Segment], float]  # It is 1 for the longest segment that the model can take.


def whole(text: str) -> Segmented:
    if not text.strip():
        return Segmented([], [(text,)])
    return Segmented([Segment.of(text)], _NO_GAPS)


def by_line(text: str) -> Segmented:
    parts = _LINE.split(text)
    return Segmented([Segment.of(line) for line in parts[1::2]], [(gap,) for gap in parts[::2]])


def by_sentence(
    content: str | Pieces, language: str, reader: Reader, fullness: Fullness, target: str = ""
) -> Segmented:
    """Cuts a plain string, or the pieces that a format has read, into sentences.

    A sentence that is too long is cut into parts that are at most half full, where it can be.
    The `target` language decides the spaces between the translations.
    """
    is_plain = isinstance(content, str)
    pieces = (content,) if isinstance(content, str) else content
    syntax = grammar.PLAIN_TEXT if is_plain else grammar.FORMAT_TEXT
    text = pieces[0] if len(pieces) == 1 else None
    if isinstance(text, str) and _is_one_plain_sentence(text, language, syntax, reader):
        only = Segment(text, pieces)
        if fullness(only) <= 1:
            return Segmented([only], _NO_GAPS)

    source = _Outline(pieces)
    lines = _plain_lines(content) if isinstance(content, str) else source.lines()
    segments: list[Segment] = []
    gaps = []
    respaced = {}
    position = 0
    for line_start, line_end in lines:
        unwrapped = _unwrapped(source.between(line_start, line_end))
        line = _Line(scanning.protect(unwrapped, syntax, reader), fullness)
        for (start, end), segment in line.segments(language):
            gaps.append(source.between(position, line_start + start))
            if position > line_start and not LINE_SPACE.search(prose(gaps[-1])):
                gap = line.between(position - line_start, start)
                new_gap = spacing.respaced(segments[-1].text, gap, segment.text, target)
                if new_gap is not None:
                    respaced[len(segments)] = new_gap
            segments.append(segment)
            position = line_start + end
    gaps.append(source.between(position, source.width))
    return Segmented(segments, tuple(gaps), respaced)


def _is_one_plain_sentence(
    text: str, language: str, syntax: grammar.Syntax, reader: Reader
) -> bool:
    """Most strings are, and this is quick to see. It may miss some."""
    return (
        (text[:1].isalnum() or text[:1] in _OPENING_MARKS)
        and any(map(str.isalpha, text))
        and text.isprintable()
        and text[-1] != " "
        and "   " not in text
        and scanning.is_all_prose(text, syntax, reader)
        and len(sentence_ends(text, language)) == 1
    )


def _plain_lines(text: str) -> Iterator[Range]:
    """Yields the ranges of a plain string that lie between its breaks."""
    position = 0
    for match in grammar.LINE_BREAKS.matches(text):
        yield position, match.start()
        position = match.end()
    yield position, len(text)


def _unwrapped(line: Pieces) -> Pieces:
    """Within a format's text, a line break is only a space."""
    return tuple(LINE_SPACE.sub(" ", piece) if isinstance(piece, str) else piece for piece in line)


def _width(piece: Piece) -> int:
    if isinstance(piece, str):
        return len(piece)
    if isinstance(piece, Protected):
        return sum(map(_width, piece.holds))
    return SPAN_WIDTH


def _shape(piece: Piece) -> Hashable:
    if isinstance(piece, str):
        return piece
    held = tuple(map(_shape, piece.holds)) if isinstance(piece, Protected) else ()
    return piece.role, piece.text, piece.count, piece.name, piece.is_positional, held


class _Outline:
    """Pieces laid out in a row, so that offsets can name their parts.

    Every span has a width, and protecting a part of the text moves nothing.
    """

    def __init__(self, pieces: Pieces) -> None:
        self.pieces = pieces
        self.starts = [0, *itertools.accumulate(map(_width, pieces))]
        self.width = self.starts[-1]

    def text(self) -> str:
        """Returns the text, with digits for each span that is a word and spaces for the others."""
        parts = []
        for piece in self.pieces:
            if isinstance(piece, str):
                parts.append(piece)
            else:
                filler = "0" if piece.role is Role.WORD else " "
                parts.append(filler * _width(piece))
        return "".join(parts)

    def range_of(self, index: int) -> Range:
        return self.starts[index], self.starts[index + 1]

    def index_at(self, offset: int) -> int:
        return bisect.bisect_right(self.starts, offset) - 1

    def indices(self, start: int, end: int) -> range:
        """Returns the indices of the pieces that reach into that range."""
        return range(self.index_at(start), self.index_at(end - 1) + 1) if start < end else range(0)

    def between(self, start: int, end: int) -> Pieces:
        """Returns the pieces in a range, which must not begin or end within a span."""
        pieces = []
        for index in self.indices(start, end):
            piece = self.pieces[index]
            if isinstance(piece, str):
                piece_start = self.starts[index]
                piece = piece[max(start - piece_start, 0) : end - piece_start]
            pieces.append(piece)
        return tuple(pieces)

    def lines(self) -> Iterator[Range]:
        """Yields the ranges between the spans that are breaks."""
        position = 0
        for index, piece in enumerate(self.pieces):
            if isinstance(piece, Inline) and piece.role is Role.BREAK:
                yield position, self.starts[index]
                position = self.starts[index + 1]
        yield position, self.width


class _Line:
    """Pieces with no break among them. Its ranges are those of their outline."""

    def __init__(self, pieces: Pieces, fullness: Fullness) -> None:
        self._outline = _Outline(pieces)
        self._text = self._outline.text()
        self._fullness = fullness
        self._position = 0  # The end of the last segment.
        closers = partners(pieces) if len(pieces) > 1 else {}
        self._partners = closers | {closer: opener for opener, closer in closers.items()}

    def between(self, start: int, end: int) -> Pieces:
        return self._outline.between(start, end)

    def segments(self, language: str) -> Iterator[tuple[Range, Segment]]:
        if not any(map(str.isalpha, self._text)):
            return
        for start, end in itertools.pairwise([0, *sentence_ends(self._text, language)]):
            bullets = _BULLETS.match(self._text, start, end)
            yield from self._segments_in(bullets.end() if bullets else start, end, cut=False)

    def _segments_in(self, start: int, end: int, *, cut: bool) -> Iterator[tuple[Range, Segment]]:
        """Text with no letters is left out, and so are the tags and symbols at the edges."""
        text = self._text[start:end]
        if not any(map(str.isalpha, text)):
            return
        end = start + len(text.rstrip())
        start += len(text) - len(text.lstrip())
        if not cut and self._partners:
            start, end = self._with_partners(start, end)
        pieces = self._outline.between(start, end)
        segment = Segment(plain(pieces), pieces, cut)
        is_too_long = self._fullness(segment) > (0.5 if cut else 1)
        joint = self._joint(start, end) if is_too_long else None
        if joint:
            yield from self._segments_in(start, joint, cut=True)
            yield from self._segments_in(joint, end, cut=True)
        else:
            self._position = end
            yield (start, end), segment

    def _with_partners(self, start: int, end: int) -> Range:
        """Widens a range to take in each tag at its edge whose partner is inside."""
        for index in self._outline.indices(start, end):
            if index not in self._partners:
                continue
            tag_start, tag_end = self._outline.range_of(self._partners[index])
            if self._position <= tag_start < start and self._text[tag_start:start].isspace():
                start = tag_start
            elif tag_end > end and self._text[end:tag_end].isspace():
                end = tag_end
        return start, end

    def _joint(self, start: int, end: int) -> int | None:
        """Returns the best kind of place in the middle half, and of those the most central."""
        margin = (end - start) // 4
        for joint in _JOINTS:
            matches = joint.finditer(self._text, start + margin, end - margin)
            places = [match.end() for match in matches if match.end() < end]
            places = [place for place in places if not self._is_within_span(place)]
            if places:
                return _most_central(places, start, end)
        edges = [self._outline.starts[index] for index in self._outline.indices(start, end)[1:]]
        return _most_central(edges, start, end) if edges else None

    def _is_within_span(self, offset: int) -> bool:
        index = self._outline.index_at(offset)
        is_span = isinstance(self._outline.pieces[index], Inline)
        return is_span and self._outline.starts[index] < offset


def _most_central(places: Sequence[int], start: int, end: int) -> int:
    return min(places, key=lambda place: abs(2 * place - start - end))
