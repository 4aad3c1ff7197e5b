"""The way through English, for a language pair that has no model of its own.

Both translations of a string are one decoding. So the driver need not know of the second model,
and one part of a call is with the second model while the next is with the first.
"""

from collections.abc import Sequence
from dataclasses import replace

from lenbeam.driver.decoding import Decoding
from lenbeam.driver.repeats import Repeats
from lenbeam.errors import SentenceError
from lenbeam.options import Input
from lenbeam.results import Flag, Translation
from lenbeam.text.alignment import Link, Range
from lenbeam.text.glossary import Glossary, Term
from lenbeam.text.terms import missing
from lenbeam.translate import strings
from lenbeam.translate.cutting import terms_in
from lenbeam.translate.plan import Route


def check(route: Route, index: int, given: Input) -> None:
    strings.check_input(route.first, index, Input(given.text, pieces=given.pieces))
    strings.check_budget(route.last, given)


def translate(route: Route, repeats: Repeats, index: int, given: Input) -> Decoding[Translation]:
    first, last = route
    source_input = Input(given.text, pieces=given.pieces, aligned=given.aligned)
    terms: list[Term] = []
    if last.glossary:
        terms = terms_in(first.for_input(source_input), index, source_input, last.glossary)
    # The alignment shows what each term became in English.
    if (terms or last.options.alignment) and first.pipeline.spec.attends():
        source_input = source_input._replace(aligned=True)
    names = Glossary.from_pairs((term.target, term.target) for term in terms if term.stays)
    english = yield from strings.translate(first, repeats, index, source_input, names)

    # The protected spans are text again, where the last model's settings find them anew.
    english_input = given._replace(text=english.text, pieces=english.pieces, original=given.text)
    english_terms = Glossary.from_pairs(_in_english(term, english) for term in terms)
    decoding = strings.translate(last, repeats, index, english_input, english_terms)
    try:
        translation = yield from decoding
    except SentenceError as error:
        raise SentenceError(index, f"in English, on its way: {error.cause}") from None
    return _combined(english, translation, terms)


def _combined(english: Translation, translation: Translation, terms: list[Term]) -> Translation:
    """Returns the translation with the score, the flags and the alignment of the whole way."""
    flags = (english.flags | translation.flags) - {Flag.TERM_MISSED}
    if missing(terms, translation.pieces or [translation.text]):
        flags |= {Flag.TERM_MISSED}
    return replace(
        translation,
        score=english.score + translation.score,
        flags=flags,
        alignment=_chained(english.alignment, translation.alignment),
        alternatives=tuple(_combined(english, other, terms) for other in translation.alternatives),
    )


def _in_english(term: Term, english: Translation) -> tuple[str, str]:
    """Returns the English words that the term became, and what they must become."""
    ranges = [
        english_range
        for (start, end), english_range in english.alignment
        if term.start < end and start < term.end
    ]
    if term.stays or not ranges:
        return term.target, term.target
    start = min(ranges)[0]
    end = max(ranges)[1]
    return english.text[start:end], term.target


def _chained(to_english: Sequence[Link], from_english: Sequence[Link]) -> tuple[Link, ...]:
    """Links each source word to the target words that its English words became."""
    targets: dict[Range, list[Range]] = {}
    for english, target in from_english:
        targets.setdefault(english, []).append(target)
    links = set()
    for source, english in to_english:
        for target in targets.get(english, ()):
            links.add((source, target))
    return tuple(sorted(links))
