"""Cuts an input into sentences that the model can take, and finds their terms."""

import functools
import math
from collections.abc import Set
from dataclasses import replace
from typing import NamedTuple

from lenbeam.errors import SentenceError
from lenbeam.options import Input
from lenbeam.text import segments
from lenbeam.text.glossary import Glossary, Term
from lenbeam.text.segments import Fullness, Segment, Segmented
from lenbeam.text.terms import find_terms
from lenbeam.translate.sentence import Sentence
from lenbeam.translate.settings import Settings

# In tokens. Models learn from single sentences, and leave out parts of anything far longer.
LONGEST_SENTENCE = 128
HUGE_SENTENCE = 50 * LONGEST_SENTENCE  # In characters. It cannot fit, and is slow to tokenise.


class Cut(NamedTuple):
    """An input's segments, and the sentence that the model sees for each."""

    segmented: Segmented
    sentences: list[Sentence]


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
    segmented = _by_sentence(settings, given, lambda segment: 0)
    if any(segment.width() > HUGE_SENTENCE for segment in segmented.segments):
        return _cut_to_size(settings, given)
    return _with_sentences(settings, segmented)


def fitted(
    settings: Settings, index: int, given: Input, glossary: Glossary | None, first: Cut
) -> Cut:
    """Cuts again if a sentence is too long, and gives each sentence its terms.

    Raises SentenceError with `index` if the model cannot take the text.
    """
    segmented, sentences = first
    if settings.reader and any(_fullness(sentence) > 1 for sentence in sentences):
        segmented, sentences = _cut_to_size(settings, given)
    if glossary and glossary.entries:
        sentences = [_with_terms(sentence, glossary) for sentence in sentences]
    for sentence in sentences:
        fault = settings.pipeline.members.fault(sentence.shown, sentence.source)
        if fault:
            raise SentenceError(index, fault)
    return Cut(segmented, sentences)


def terms_in(settings: Settings, index: int, given: Input, glossary: Glossary) -> list[Term]:
    """Returns the terms of all its sentences, with their ranges in the whole text."""
    segmented, sentences = prepare(settings, index, given, glossary)
    starts = segmented.starts(segment.text for segment in segmented.segments)
    return [
        term._replace(start=start + term.start, end=start + term.end)
        for (start, _), sentence in zip(starts, sentences, strict=True)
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


def _with_terms(sentence: Sentence, glossary: Glossary) -> Sentence:
    terms = find_terms(sentence.segment, glossary)
    return replace(sentence, terms=terms) if terms else sentence


def _segment_fullness(settings: Settings, too_long: Set[Segment], segment: Segment) -> float:
    if segment.width() > HUGE_SENTENCE or segment in too_long:
        return math.inf
    return _fullness(Sentence(settings, segment))


def _fullness(sentence: Sentence) -> float:
    pipeline = sentence.settings.pipeline
    room = min(LONGEST_SENTENCE, pipeline.spec.max_source - pipeline.codec.overhead())
    return sentence.size() / max(room, 1)
