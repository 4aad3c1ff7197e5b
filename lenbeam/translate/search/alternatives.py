"""Checks a sentence's runners-up as its best draft was checked, and against that draft too.

It runs only if the caller wants alternatives, and never changes which draft is the best.
"""

from dataclasses import replace

from msgspec import structs

from lenbeam.driver.decoding import Decoding, together
from lenbeam.results import Flag
from lenbeam.translate.quality.coverage import lacks_a_word_of
from lenbeam.translate.quality.draft import Draft
from lenbeam.translate.search import decoding
from lenbeam.translate.search.decoding import Decoded
from lenbeam.translate.sentence import Sentence
from lenbeam.translate.settings import Settings


def are_checked(settings: Settings) -> bool:
    """With no text handling, the list is the search's own. Samples are never chosen among."""
    options = settings.options
    return options.n_best > 1 and settings.reader is not None and not options.sampling


def decode(sentence: Sentence, length: float | None) -> Decoding[Decoded]:
    """Takes the whole beam, since some of its drafts may be equal or unsound."""
    decoded = yield from decoding.decode(sentence, length, sentence.settings.beam)
    return (yield from checked(decoded))


def checked(decoded: Decoded) -> Decoding[Decoded]:
    """Returns it with each text once, and with the sound alternatives before the flagged ones."""
    if len(decoded.drafts) < 2:
        return decoded
    best, *others = decoding.distinct(decoded.drafts)
    others = yield from together(_judged(decoded.sentence, other, best) for other in others)
    others.sort(key=lambda draft: (bool(draft.flags - best.flags), -draft.score))
    return structs.replace(decoded, drafts=[best, *others])


def _judged(sentence: Sentence, draft: Draft, best: Draft) -> Decoding[Draft]:
    # In the search, suspicion was enough to pass over a runner-up.
    is_unfaithful = Flag.UNFAITHFUL in draft.flags
    if is_unfaithful:
        is_unfaithful = yield from decoding.is_unfaithful(sentence, draft)
    is_ensemble = len(sentence.settings.pipeline.members) > 1  # Its source cannot be shortened.
    if not is_unfaithful and not is_ensemble and draft.coverage and best.coverage:
        is_unfaithful = yield from lacks_a_word_of(
            best.coverage, draft.coverage, sentence.source, sentence.codec, sentence.score
        )
    flags = draft.flags - {Flag.UNFAITHFUL}
    return replace(draft, flags=flags | {Flag.UNFAITHFUL} if is_unfaithful else flags)
