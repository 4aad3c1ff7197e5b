"""Cuts an input into sentences that the model can take, and finds their terms."""

import functools
import math
from collections.abc import Sequence, Set
from dataclasses import replace

from msgspec import Struct

from lenbeam.errors import SentenceError
from lenbeam.options import Input
from lenbeam.text import segments
from lenbeam.text.glossary import Glossary, Term
from lenbeam.text.segments import Fullness, Segment, Segmented
from lenbeam.text.terms import find_terms
from lenbeam.translate.sentence import Sentence
from lenbeam.translate.settings import LONGEST_SENTENCE, Settings

HUGE_SENTENCE = 50 * LONGEST_SENTENCE  # In characters. It cannot fit, and is slow to tokenise.


class Cut(Struct, frozen=True):
    """An input's segments, and the sentence that the model sees for each."""

    segmented: Segmented
    sentences: list[Sentence]

    def shown(self) -> list[str]:
        return [sentence.shown for sentence in self.sentences]

    def take_sources(self, sources: Sequence[list[int] | None]) -> None:
        """Takes the tokens of what is shown, from a batch with that of other inputs."""
        for number, sentence in enumerate(self.sentences):
            sentence.source = sources[number] or []


def prepare(
    settings: Settings,
    index: int,
    given: Input,
    glossary: Glossary | None = None,
    too_long: Set[Segment] = frozenset(),
) -> Cut:
    """Does `cut` and `fitted` at once. The segments that are `too_long` are cut further."""
    first = _cut_to_size(settings, given, too_long) if too_long else cut(settings, given)
    return fitted(settings, index, given, glossary, first)


def cut(settings: Settings, given: Input) -> Cut:
    """Cuts an input without tokenising it, so that many inputs can be tokenised in one batch."""
    if not settings.reader:
        split = segments.by_line if settings.options.split else segments.whole
        return _with_sentences(settings, split(given.text))
    segmented = _by_sentence(settings, given, _never_full)
    may_be_huge = given.pieces or len(given.text) > HUGE_SENTENCE
    if may_be_huge and any(segment.width() > HUGE_SENTENCE for segment in segmented.segments):
        return _cut_to_size(settings, given)
    return _with_sentences(settings, segmented)


def fitted(
    settings: Settings, index: int, given: Input, glossary: Glossary | None, first: Cut
) -> Cut:
    """Cuts again if a sentence is too long, and gives each sentence its terms.

    Raises SentenceError with `index` if the model cannot take the text.
    """
    parts = first
    if settings.reader:
        for sentence in first.sentences:
            if sentence.size() > settings.sentence_room:
                parts = _cut_to_size(settings, given)
                break
    if glossary and glossary.entries:
        parts = _with_terms(parts, glossary)
    for sentence in parts.sentences:
        fault = settings.pipeline.members.fault(sentence.shown, sentence.source)
        if fault:
            raise SentenceError(index, fault)
    return parts


def terms_in(settings: Settings, index: int, given: Input, glossary: Glossary) -> list[Term]:
    """Returns the terms of all its sentences, with their ranges in the whole text."""
    parts = prepare(settings, index, given, glossary)
    starts = parts.segmented.starts(segment.text for segment in parts.segmented.segments)
    return [
        term._replace(start=start + term.start, end=start + term.end)
        for (start, _), sentence in zip(starts, parts.sentences, strict=True)
        for term in sentence.terms
    ]


def _cut_to_size(settings: Settings, given: Input, too_long: Set[Segment] = frozenset()) -> Cut:
    fullness = functools.partial(_segment_fullness, settings, too_long)
    return _with_sentences(settings, _by_sentence(settings, given, fullness))


def _by_sentence(settings: Settings, given: Input, fullness: Fullness) -> Segmented:
    assert settings.reader
    source = settings.pipeline.source_language
    target = settings.pipeline.target_language
    content = given.pieces or given.text
    return segments.by_sentence(content, source, settings.reader, fullness, target)


def _with_sentences(settings: Settings, segmented: Segmented) -> Cut:
    return Cut(segmented, [Sentence(settings, segment) for segment in segmented.segments])


def _with_terms(parts: Cut, glossary: Glossary) -> Cut:
    sentences = []
    for sentence in parts.sentences:
        terms = find_terms(sentence.segment, glossary)
        sentences.append(replace(sentence, terms=terms) if terms else sentence)
    return Cut(parts.segmented, sentences)


def _never_full(segment: Segment) -> float:
    return 0


def _segment_fullness(settings: Settings, too_long: Set[Segment], segment: Segment) -> float:
    if segment.width() > HUGE_SENTENCE or segment in too_long:
        return math.inf
    return Sentence(settings, segment).size() / settings.sentence_room
