"""What the searches for a character budget ask of the back end."""

import itertools
from dataclasses import replace

import pytest

from lenbeam import Flag, Translator
from lenbeam.backends.requests import LengthRequest, ScoreRequest
from lenbeam.options import Input, Options
from lenbeam.translate.budget.stages import STAGES
from lenbeam.translate.call import Call
from lenbeam.translate.cutting import prepare
from lenbeam.translator import plan_for

SHORT = "We have to follow our passions."
LONG = (
    "The committee of the city council met on Monday to discuss the budget for schools and roads."
)


class Recording:
    """No search under a budget finds anything, so each one is tried."""

    lookahead = 1

    def __init__(self, backend):
        self.backend, self.budgeted = backend, []

    def submit(self, requests, urgent):
        self.budgeted += (budgeted := [each for each in requests if getattr(each, "budget", None)])
        return self.backend.submit([LengthRequest(r.source) if budgeted else r for r in requests])


@pytest.fixture(scope="module")
def plan():
    return plan_for(Translator("google-t5/t5-small", target="de", threads=1))


@pytest.fixture(scope="module")
def pipeline(plan):
    return plan.pipeline()


def searches(plan, text):
    """The unconstrained translation, and the requests for a budget that none of them meets."""
    (free,) = Call(plan).translate_all([text])
    pipeline = plan.pipeline()
    backend, options = Recording(pipeline.backend), Options(max_chars=int(0.6 * len(free.text)) + 1)
    recorded = replace(plan, options=options, substitute=replace(pipeline, backend=backend))
    (found,) = Call(recorded).translate_all([text])
    assert found.flags == {Flag.BUDGET_MISSED}
    return free.text, options.max_chars, backend.budgeted


def test_only_a_short_translation_gets_the_widest_beam(plan):
    short, long = ([each.beam for each in searches(plan, text)[2]] for text in (SHORT, LONG))
    assert short == [4 * stage.widening for stage in STAGES]
    assert max(long) < max(short)


def test_the_closing_mark_is_paid_for_first_and_copies_are_banned(plan, pipeline):
    free, limit, (request, *_) = searches(plan, SHORT)
    source, written = (pipeline.codec.target(text)[:-1] for text in (SHORT, free))
    assert (request.budget.widths[written[-1]], request.budget.most) == (0, limit)
    assert tuple(source[:2]) in request.bans.sequences
    assert not set(itertools.pairwise(written)) & set(request.bans.sequences)


def test_a_kept_beginning_counts_in_the_log_probability(plan, pipeline):
    request = searches(plan, LONG)[2][1]
    assert request.prefix.tokens
    (sentence,) = prepare(plan.route().last, 0, Input(LONG)).sentences
    (result,) = pipeline.backend.submit([request]).wait()
    tokens = (*result.hypotheses[0].tokens, pipeline.spec.eos)
    scoring = ScoreRequest(request.source, request.start, tokens, request.bans.tokens)
    (whole,) = pipeline.backend.submit([scoring]).wait()
    found = next(sentence.drafts(result))
    assert found.log_probability == pytest.approx(sum(whole.log_probabilities), abs=0.05)
