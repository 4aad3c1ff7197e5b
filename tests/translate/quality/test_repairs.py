"""The table of repairs, with a caller that has no sentence and no model."""

import pytest

from lenbeam import Flag
from lenbeam.backends.requests import SearchRequest
from lenbeam.length.policies import Norm
from lenbeam.models.importers.t5 import PROFILE as T5
from lenbeam.models.profile import Profile
from lenbeam.translate.quality import repairs
from lenbeam.translate.quality.checks import Expectation
from lenbeam.translate.quality.coverage import Coverage
from lenbeam.translate.quality.draft import Draft

INVENTED = Coverage(None, [], [], omitted=range(0), invented=range(3))


def draft(*flags, length=10, **facts):
    return Draft("", length=length, flags=frozenset(flags), **facts)


def repaired(first, later, profile):
    """Returns the best draft and the retries, if each retry gives the next of `later`."""
    retries = []

    def search(retry):
        yield from ()
        retries.append(retry)
        return later[len(retries) - 1 : len(retries)]

    expected = Expectation.of(predicted=10, source_tokens=10)
    with pytest.raises(StopIteration) as stop:
        next(repairs.repair(repairs.Attempt([first]), search, expected, profile))
    return stop.value.value.drafts[0], retries


@pytest.mark.parametrize("profile", [T5, Profile()])
def test_an_invention_is_framed_only_as_the_familys_profile_says(profile):
    first = draft(Flag.UNFAITHFUL, coverage=INVENTED)
    best, retries = repaired(first, [], profile)
    framings = [retry.presentation.framing for retry in retries]
    assert best is first
    assert tuple(filter(None, framings)) == profile.framings


def test_the_repairs_end_with_the_flag():
    sound = draft()
    best, retries = repaired(draft(Flag.UNFAITHFUL, coverage=INVENTED), [sound], T5)
    assert best is sound
    assert len(retries) == 1


def test_a_retry_with_more_faults_is_dropped():
    first = draft(Flag.TOO_SHORT, length=3)
    best, (retry,) = repaired(first, [draft(Flag.LOOP, Flag.LENGTH_CAP)], Profile())
    assert best is first
    assert retry.window == (8, 10, 21)


@pytest.mark.parametrize(("source", "ngram"), [([3, 4, 5, 6], 4), ([3, 4, 5, 3, 4, 5], 0)])
def test_a_steered_search_may_repeat_only_what_its_source_does(source, ngram):
    request = SearchRequest(source, 0, Norm().tables(40), beam=4)
    steered = repairs.steered(request, repairs.LengthWindow(8, 10, 21), limit=16)
    assert (steered.cap, steered.target_length, steered.bans.no_repeat_ngram) == (16, 10, ngram)
