"""Cuts a string into sentences that the model can take, and finds their terms."""

import math
from collections.abc import Callable, Set
from dataclasses import replace
from functools import partial

from lenbeam.errors import SentenceError
from lenbeam.text import segments
from lenbeam.text.glossary import Glossary, Term
from lenbeam.text.segments import Segment, Segmented
from lenbeam.text.terms import find_terms
from lenbeam.translate.sentence import Sentence
from lenbeam.translate.settings import Settings

# In tokens. Models learn from single sentences, and leave out parts of anything far longer.
LONGEST_SENTENCE = 128
HUGE_SENTENCE = 50 * LONGEST_SENTENCE  # In characters. It cannot fit, and is slow to tokenise.


def prepare(
    settings: Settings,
    index: int,
    text: str,
    glossary: Glossary | None = None,
    too_long: Set[Segment] = frozenset(),
) -> tuple[Segmented, list[Sentence]]:
    """Raises SentenceError with `index` if the model cannot take the text."""
    size = partial(_size_of, settings, too_long=too_long) if too_long else None
    return fitted(settings, index, text, glossary, *cut(settings, text, size))


def cut(
    settings: Settings, text: str, size: Callable[[Segment], float] | None = None
) -> tuple[Segmented, list[Sentence]]:
    if settings.reader:
        language, format = settings.pipeline.source_language, settings.options.format
        segmented = segments.by_sentence(
            text, language, settings.reader, size or (lambda _: 0), format
        )
    else:
        segmented = segments.by_line(text) if settings.options.split else segments.whole(text)
    huge = bool(settings.reader) and any(len(s.text) > HUGE_SENTENCE for s in segmented.segments)
    if huge and not size:
        return cut(settings, text, partial(_size_of, settings))
    return segmented, [Sentence(settings, each) for each in segmented.segments]


def fitted(
    settings: Settings,
    index: int,
    text: str,
    glossary: Glossary | None,
    segmented: Segmented,
    sentences: list[Sentence],
) -> tuple[Segmented, list[Sentence]]:
    """Cut again if a sentence is too long, and with their terms."""
    if settings.reader and any(_fullness(each) > 1 for each in sentences):
        segmented, sentences = cut(settings, text, partial(_size_of, settings))
    if glossary and glossary.entries:
        found = (find_terms(each.segment, glossary) for each in sentences)
        sentences = [replace(s, terms=t) if t else s for s, t in zip(sentences, found, strict=True)]
    for each in sentences:
        if fault := settings.pipeline.members.fault(each.shown, each.source):
            raise SentenceError(index, fault)
    return segmented, sentences


def _size_of(settings: Settings, segment: Segment, too_long: Set[Segment] = frozenset()) -> float:
    if len(segment.text) > HUGE_SENTENCE or segment in too_long:
        return math.inf
    return _fullness(Sentence(settings, segment))


def _fullness(sentence: Sentence) -> float:
    pipeline = sentence.settings.pipeline
    room = min(LONGEST_SENTENCE, pipeline.spec.max_source - pipeline.codec.overhead())
    return sentence.size() / max(room, 1)


def terms_in(settings: Settings, index: int, text: str, glossary: Glossary) -> list[Term]:
    """With their places in the whole string."""
    segmented, sentences = prepare(settings, index, text, glossary)
    starts = segmented.starts(each.text for each in segmented.segments)
    return [
        term._replace(start=start + term.start, end=start + term.end)
        for (start, _), sentence in zip(starts, sentences, strict=True)
        for term in sentence.terms
    ]
