"""Takes what a memory has out of an input, and puts it back among the model's translations."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from lenbeam.formats.document import FileLanguages
from lenbeam.options import Input, memory_paths
from lenbeam.pieces import Inline, Piece, Pieces, Role, merged, plain, prose, spans_of, unprotected
from lenbeam.results import Flag, Translation
from lenbeam.text import segments
from lenbeam.text.alignment import Link, moved
from lenbeam.text.inline.rules.breaks import LINE_SPACE
from lenbeam.text.readable import Reader
from lenbeam.text.segments import Segment, Segmented
from lenbeam.translate.budget.windows import Window, windows_for
from lenbeam.translate.memory.files import open_memory
from lenbeam.translate.memory.index import Memory
from lenbeam.translate.memory.matching import Matcher
from lenbeam.translate.plan import Plan, Route

_LINE_BREAK = "\n"
_READS_ALL = Reader(lambda character: True)  # A memory may have what the model cannot read.


class _Stretch(NamedTuple):
    """Some sentences in a row, by their indices."""

    sentences: range
    translation: Pieces | None  # It is None if they are left to the model.


class Recall:
    """An input of which memories have some or all.

    Attributes:
        rest: What is left for the model, with a break for each stretch that has been taken out.
            It is None if nothing is.
    """

    def __init__(
        self,
        given: Input,
        segmented: Segmented,
        translations: list[Pieces | None],
        windows: Sequence[Window],
    ) -> None:
        self._given = given
        self._segmented = segmented
        self._translations = translations
        self._windows = windows
        self._left = [index for index, known in enumerate(translations) if known is None]
        self._break = Inline(Role.BREAK, text=_LINE_BREAK)
        self.rest = self._rest() if self._left else None

    def translation(self, of_rest: Translation | None = None) -> Translation:
        """Returns that of the whole input."""
        parts = iter(self._parted(of_rest) if of_rest else ())
        translations = [next(parts) if each is None else each for each in self._translations]
        texts = list(map(plain, translations))
        text = self._segmented.join(texts)
        pieces = self._segmented.join_pieces(translations) if self._given.pieces else ()
        if of_rest is None:
            source = self._given.source
            return Translation(text, 0, source_language=source, pieces=pieces, from_memory=True)
        flags = of_rest.flags - {Flag.BUDGET_MISSED}
        if not all(window.holds(text) for window in self._windows):
            flags |= {Flag.BUDGET_MISSED}
        return replace(
            of_rest,
            text=text,
            pieces=pieces,
            flags=flags,
            alignment=tuple(self._links(of_rest, texts)),
            alternatives=tuple(map(self.translation, of_rest.alternatives)),
        )

    def fits(self) -> bool:
        """Tells whether the memory's words keep to the budget, or leave some of it for the rest."""
        if self.rest is None:
            return all(window.holds(self.translation().text) for window in self._windows)
        return self.rest.max_chars is None or self.rest.max_chars > 0

    def _rest(self) -> Input:
        given = self._given
        pieces: list[Piece] = []
        for index in self._left:
            pieces += [self._break, *self._segmented.segments[index].pieces]
        text = plain(pieces[1:])
        rest = given._replace(text=text, pieces=merged(pieces[1:]) if given.pieces else ())
        if given.length is not None:
            rest = rest._replace(length=max(given.length * len(text) / len(given.text), 1))
        if given.max_chars is not None:
            known = self._segmented.join(plain(each or ()) for each in self._translations)
            breaks = len(self._left) - 1
            rest = rest._replace(max_chars=given.max_chars - len(known) + breaks)
        return rest

    def _parted(self, of_rest: Translation) -> list[Pieces]:
        """Returns the translation of each stretch that was left to the model."""
        if self._given.pieces:
            parts: list[list[Piece]] = [[]]
            for piece in of_rest.pieces:
                if piece is self._break:
                    parts.append([])
                else:
                    parts[-1].append(piece)
            return list(map(tuple, parts))
        lines = iter(of_rest.text.split(_LINE_BREAK))
        counts = [self._segmented.segments[i].text.count(_LINE_BREAK) + 1 for i in self._left]
        stretches = [itertools.islice(lines, count) for count in counts[:-1]]
        return [(_LINE_BREAK.join(stretch),) for stretch in [*stretches, lines]]

    def _links(self, of_rest: Translation, texts: list[str]) -> Iterator[Link]:
        """Only the model's own words have links."""
        if not of_rest.alignment:
            return
        starts = self._segmented.starts(texts)
        source_starts = _starts([self._segmented.segments[index].text for index in self._left])
        target_starts = _starts([texts[index] for index in self._left])
        for link in of_rest.alignment:
            (start, _), _ = link
            place = bisect.bisect_right(source_starts, start) - 1
            source, target = starts[self._left[place]]
            yield moved(link, source - source_starts[place], target - target_starts[place])


class Memories:
    """The memory that a plan names, for each of its routes. It opens those of `routes` at once."""

    def __init__(self, plan: Plan, routes: Iterable[Route]) -> None:
        self._plan = plan
        self._paths = memory_paths(plan.options.memory)
        self._by_route: dict[Route, Memory] = {}
        for route in routes:
            self.of(route)

    def of(self, route: Route) -> Memory:
        if route not in self._by_route:
            languages = FileLanguages(*self._plan.languages(route))
            self._by_route[route] = open_memory(self._paths, languages)
        return self._by_route[route]

    def recall(self, given: Input, route: Route, further: Memory | None = None) -> Recall | None:
        """Returns None if they have nothing of the input, or nothing that keeps to its budget.

        A `further` memory counts as a later file.
        """
        memories = [memory for memory in (self.of(route), further) if memory]
        return _recall(memories, given, route) if memories else None


def _recall(memories: Sequence[Memory], given: Input, route: Route) -> Recall | None:
    matcher = Matcher(memories, is_plain=not given.pieces)
    windows = windows_for(given.text, given.max_chars, route.last.options.isometric)
    pieces = given.pieces or (given.text,)
    whole = matcher.translation(pieces, is_whole=True)
    if whole:
        as_one = Segmented([Segment(given.text, pieces)], [(), ()])
        recalled = Recall(given, as_one, [whole], windows)
    else:
        sentences = _by_sentence(given, route)
        stretches = list(_stretches(sentences, matcher, given)) if sentences else []
        if not sentences or all(stretch.translation is None for stretch in stretches):
            return None
        translations = [stretch.translation for stretch in stretches]
        recalled = Recall(given, _regrouped(sentences, stretches), translations, windows)
    return recalled if recalled.fits() else None


def _by_sentence(given: Input, route: Route) -> Segmented | None:
    """Returns None if the input is not to be cut, or is just one sentence."""
    if route.first.reader is None:
        return None
    source = route.first.pipeline.source_language
    target = route.last.pipeline.target_language
    content = given.pieces or given.text
    sentences = segments.by_sentence(content, source, _READS_ALL, lambda segment: 0, target)
    return sentences if len(sentences.segments) > 1 or any(sentences.gaps) else None


def _stretches(sentences: Segmented, matcher: Matcher, given: Input) -> Iterator[_Stretch]:
    """Yields them in order. The sentences between two matches are one stretch."""
    left = 0  # The first sentence since the last match.
    for line in _lines(sentences, is_plain=not given.pieces):
        translation = matcher.translation(_pieces_of(sentences, line)) if len(line) > 1 else None
        matches = [_Stretch(line, translation)]
        if translation is None:
            singles = [range(index, index + 1) for index in line]
            matches = [
                _Stretch(each, matcher.translation(_pieces_of(sentences, each))) for each in singles
            ]
        for match in matches:
            if match.translation is None:
                continue
            if left < match.sentences.start:
                yield _Stretch(range(left, match.sentences.start), None)
            yield match
            left = match.sentences.stop
    if left < len(sentences.segments):
        yield _Stretch(range(left, len(sentences.segments)), None)


def _lines(sentences: Segmented, *, is_plain: bool) -> Iterator[range]:
    """Yields the runs of sentences with no break between them."""
    start = 0
    count = len(sentences.segments)
    for end in range(1, count + 1):
        gap = sentences.gaps[end]
        has_break = any(span.role is Role.BREAK for span in spans_of(gap))
        if end == count or has_break or (is_plain and LINE_SPACE.search(prose(gap))):
            yield range(start, end)
            start = end


def _pieces_of(sentences: Segmented, indices: range) -> Pieces:
    pieces = list(sentences.segments[indices.start].pieces)
    for index in indices[1:]:
        pieces += [*sentences.gaps[index], *sentences.segments[index].pieces]
    return merged(unprotected(pieces))


def _regrouped(sentences: Segmented, stretches: Sequence[_Stretch]) -> Segmented:
    """Returns the same text with a segment for each stretch."""
    starts = [stretch.sentences.start for stretch in stretches]
    pieces = [_pieces_of(sentences, stretch.sentences) for stretch in stretches]
    gaps = [*(sentences.gaps[start] for start in starts), sentences.gaps[-1]]
    respaced = {
        index: sentences.respaced[start]
        for index, start in enumerate(starts)
        if start in sentences.respaced
    }
    return Segmented([Segment(plain(each), each) for each in pieces], gaps, respaced)


def _starts(texts: Sequence[str]) -> list[int]:
    """Returns the start of each in the text of them all, with a line break between them."""
    return list(itertools.accumulate((len(text) + len(_LINE_BREAK) for text in texts), initial=0))
