"""What the searches for a character budget ask of the back end."""

import itertools
from dataclasses import replace

import pytest

from lenbeam import Flag
from lenbeam.backends import following
from lenbeam.decoding.budget import SEARCHES
from lenbeam.opening import load_pipeline
from lenbeam.pipeline import Order

SHORT = "We have to follow our passions."
LONG = (
    "The committee of the city council met on Monday to discuss the budget for schools and roads."
)


class Recording:
    """No search under a budget finds anything, so each one is tried."""

    has_all_rules, lookahead = True, 1

    def __init__(self, backend):
        self.backend, self.requests = backend, []

    def submit(self, requests):
        self.requests += requests
        return self.backend.submit([replace(r, n_best=0) if r.budget else r for r in requests])


@pytest.fixture(scope="module")
def pipeline():
    return load_pipeline("google-t5/t5-small", target="de", threads=1)


def searches(pipeline, text):
    """The free translation, and the requests for a budget that none of them meets."""
    options, backend = pipeline.options("auto", split=True), Recording(pipeline.backend)
    (free,) = pipeline.translate([text], options)
    order = Order(text, max_chars=int(0.6 * len(free.text)) + 1)
    (found,) = replace(pipeline, backend=backend).translate([order], options)
    assert found.flags == {Flag.BUDGET_MISSED}
    return free.text, order.max_chars, [each for each in backend.requests if each.budget]


def test_only_a_short_translation_gets_the_widest_beam(pipeline):
    short, long = ([each.beam for each in searches(pipeline, text)[2]] for text in (SHORT, LONG))
    assert short == [4 * search.widening for search in SEARCHES]
    assert max(long) < max(short)


def test_the_closing_mark_is_paid_for_first_and_copies_are_banned(pipeline):
    free, limit, (request, *_) = searches(pipeline, SHORT)
    source, written = (pipeline.codec.target(text)[:-1] for text in (SHORT, free))
    assert (request.budget.widths[written[-1]], request.budget.most) == (0, limit)
    assert tuple(source[:2]) in request.rules.banned_sequences
    assert not set(itertools.pairwise(written)) & set(request.rules.banned_sequences)


def test_a_kept_beginning_counts_in_the_log_probability(pipeline):
    request = searches(pipeline, LONG)[2][1]
    assert request.forced
    (sentence,) = pipeline.prepare(0, LONG, pipeline.options("auto", split=True))[1]
    (result,) = pipeline.backend.submit([request]).wait()
    tokens = (*result.hypotheses[0].tokens, pipeline.spec.eos)
    scoring = following(request.source, tokens, request.start, banned=request.banned)
    (whole,) = pipeline.backend.submit([scoring]).wait()
    found = next(sentence.drafts(request, result))
    assert found.log_probability == pytest.approx(whole.hypotheses[0].score, abs=0.05)
