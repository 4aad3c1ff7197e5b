"""The table that maps each flag to its repairs, and the loop that applies it.

A repair looks at a flagged draft and proposes retries. A retry is data: how to show the source, and
how to search. The caller of `repair` runs it, so the table serves any kind of source.

bench/quality/test_repairs.py measures what each repair mends, what it spoils, and its time.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import replace
from typing import NamedTuple

from lenbeam._native import MAX_BEAM
from lenbeam.backends.requests import Pruning, SearchRequest
from lenbeam.backends.sources import tokens_of
from lenbeam.driver.decoding import Decoding
from lenbeam.length.policies import Norm, Predicted
from lenbeam.models.profile import Framing, Profile
from lenbeam.pieces import Role
from lenbeam.results import Flag
from lenbeam.text.glossary import Term
from lenbeam.text.inline.sentinels import STYLES
from lenbeam.translate.quality.checks import SLACK, Expectation
from lenbeam.translate.quality.draft import Draft

LEAST_WIDE_BEAM = 4
FIRM_ALPHA = 30
BANNED_NGRAM = 4
# Confidences. A model is very sure of a copy if the text is in the target language already.
SURE_COPY = -0.12
LEAST_TO_REPLACE_A_COPY = -1.0


class Presentation(NamedTuple):
    """How a sentence is shown to the model. Later retries keep that of one that did better."""

    sentinel_style: str = STYLES[0]
    framing: Framing | None = None
    terms: tuple[tuple[Term, Role], ...] = ()  # Each is shown as a span with that role.


class LengthWindow(NamedTuple):
    """In tokens, with EOS."""

    shortest: int
    target: float
    longest: int


class Retry(NamedTuple):
    """A further search. The defaults search as the first search did."""

    presentation: Presentation
    may_prune: bool = True
    widens: bool = False  # See `widened`.
    bans_copying: bool = False
    window: LengthWindow | None = None  # See `steered`.


class Attempt(NamedTuple):
    """What one search gave, with the best draft first."""

    drafts: list[Draft]
    presentation: Presentation = Presentation()


class Fault(NamedTuple):
    """All that a repair may go by."""

    draft: Draft
    presentation: Presentation
    expected: Expectation | None
    profile: Profile


def other_sentinels(fault: Fault) -> list[Retry]:
    return [Retry(fault.presentation._replace(sentinel_style=STYLES[1]))]


def framings(fault: Fault) -> list[Retry]:
    """After an invention. The faithful wording begins with tokens that pruning would drop."""
    coverage = fault.draft.coverage
    if not (coverage and coverage.invented):
        return []
    return [
        Retry(fault.presentation._replace(framing=framing), may_prune=False)
        for framing in fault.profile.framings
    ]


def wider_beam(fault: Fault) -> list[Retry]:
    is_copy = Flag.UNTRANSLATED in fault.draft.flags
    return [Retry(fault.presentation, widens=True, bans_copying=is_copy)]


def ban_on_copying(fault: Fault) -> list[Retry]:
    if fault.draft.confidence > SURE_COPY:
        return []
    return [Retry(fault.presentation, widens=True, bans_copying=True)]


def expected_length(fault: Fault) -> list[Retry]:
    expected = fault.expected
    if expected is None:
        return []
    shortest = 1
    if Flag.TOO_SHORT in fault.draft.flags:
        shortest += math.ceil(expected.least_share * expected.length)
    longest = math.ceil(expected.most_share * expected.length) + SLACK
    window = LengthWindow(shortest, max(expected.length, 1), longest)
    return [Retry(fault.presentation, window=window)]


def terms_in_the_source(fault: Fault) -> list[Retry]:
    """The model mostly copies a term's translation, and fits the grammar around it."""
    return [Retry(_showing_missed_terms(fault, Role.TERM))]


def sentinels_for_terms(fault: Fault) -> list[Retry]:
    return [Retry(_showing_missed_terms(fault, Role.WORD))]


def _showing_missed_terms(fault: Fault, role: Role) -> Presentation:
    terms = dict(fault.presentation.terms) | dict.fromkeys(fault.draft.missed_terms, role)
    return fault.presentation._replace(terms=tuple(terms.items()))


Repair = Callable[[Fault], list[Retry]]

# They are tried in this order, each only while its flag stands.
REPAIRS: Mapping[Flag, tuple[Repair, ...]] = {
    Flag.SPAN_GUESSED: (other_sentinels,),
    Flag.UNFAITHFUL: (framings, wider_beam),
    Flag.UNTRANSLATED: (ban_on_copying,),
    Flag.TOO_SHORT: (expected_length,),
    Flag.LOOP: (expected_length,),
    Flag.TERM_MISSED: (terms_in_the_source, sentinels_for_terms),
}


def repair(
    best: Attempt,
    search: Callable[[Retry], Decoding[list[Draft]]],
    expected: Expectation | None,
    profile: Profile,
) -> Decoding[Attempt]:
    """Returns the best attempt, after the retries that the flags of its best draft call for."""
    tried: list[Retry] = []
    for flag, repairs in REPAIRS.items():
        for propose in repairs:
            if flag not in best.drafts[0].flags:
                break
            for retry in propose(Fault(best.drafts[0], best.presentation, expected, profile)):
                if flag in best.drafts[0].flags and retry not in tried:
                    tried.append(retry)
                    drafts = yield from search(retry)
                    best = _better(best, retry, drafts)
    return best


def _better(best: Attempt, retry: Retry, drafts: list[Draft]) -> Attempt:
    """A retry wins with fewer faults, or with as many and a length that is nearer to its target."""

    def badness(draft: Draft) -> tuple[int, int, float]:
        distance = abs(math.log(draft.length / retry.window.target)) if retry.window else 0
        return len(draft.flags - {Flag.TERM_MISSED}), len(draft.missed_terms), distance

    if Flag.UNTRANSLATED in best.drafts[0].flags:  # A copy is better than nonsense.
        drafts = [draft for draft in drafts if draft.confidence >= LEAST_TO_REPLACE_A_COPY]
    if drafts and badness(drafts[0]) < badness(best.drafts[0]):
        return Attempt(drafts, retry.presentation)
    return best


def sound_first(drafts: Iterable[Draft], count: int, tolerated: Set[Flag]) -> list[Draft]:
    """Returns so many of one search's drafts, with those that pass the checks first.

    This is the cheapest repair, and comes before the table's. It reads no further than it must.
    """
    sound, flagged = [], []
    for draft in drafts:
        if draft.flags <= tolerated:
            sound.append(draft)
        else:
            flagged.append(draft)
        if len(sound) == count:
            return sound
    return [*sound, *flagged][:count]


def widened(request: SearchRequest) -> SearchRequest:
    """Returns the request with a wider beam, no pruning and no pull towards a length."""
    was_pruned = bool(request.pruning.margin)  # Then it was far narrower than its beam.
    beam = request.beam if was_pruned else 2 * request.beam
    beam = min(max(beam, LEAST_WIDE_BEAM), MAX_BEAM)
    tables = Norm().tables(request.cap)
    return replace(request, tables=tables, beam=beam, n_best=beam, pruning=Pruning())


def steered(request: SearchRequest, window: LengthWindow, limit: int) -> SearchRequest:
    """Returns the request with a strong pull towards the window's target, and a ban on repeats."""
    longest = min(window.longest, limit)
    tables = Predicted(FIRM_ALPHA).tables(longest, min_length=min(window.shortest, longest))
    # What the source repeats, its translation must.
    ngram = 0 if _has_repeat(tokens_of(request.source), BANNED_NGRAM - 1) else BANNED_NGRAM
    bans = request.bans._replace(no_repeat_ngram=ngram)
    return replace(
        request, tables=tables, target_length=window.target, bans=bans, pruning=Pruning()
    )


def _has_repeat(tokens: list[int], size: int) -> bool:
    ngrams = [tuple(tokens[start : start + size]) for start in range(len(tokens) - size + 1)]
    return len(set(ngrams)) < len(ngrams)
