"""The native engine against the reference, on every kind of model that a ModelSpec describes."""

import functools
import random
from dataclasses import replace

import numpy as np
import pytest

from lenbeam import SentenceError
from lenbeam.backends.requests import Bans, ScoreRequest
from lenbeam.length import NoPenalty, Predicted
from tests.support.networks import models
from tests.support.networks.models import (
    EOS,
    SPECS,
    open_backend,
    random_sources,
    random_weights,
    request,
)
from tests.support.requests import assert_int8_scores_are_near, budget_requests, varied_requests


@pytest.mark.parametrize("name", ["t5", "post-norm"])
def test_budgets_equal_the_reference_and_hold(name):
    spec = SPECS[name]
    weights, requests = random_weights(spec.weight_shapes()), budget_requests(spec)
    found, wanted = (
        open_backend(b, spec, weights).submit(requests).wait() for b in ("float32", "reference")
    )
    models.assert_same_results(found, wanted)
    assert sum(len(result.hypotheses) for result in found) > 3
    for (widths, least, most, *_), result in zip((r.budget for r in requests), found, strict=True):
        assert all(least <= widths[each.tokens].sum() <= most for each in result.hypotheses)


def varied_answers(backend, name):
    spec = SPECS[name]
    weights = random_weights(spec.weight_shapes())
    return open_backend(backend, spec, weights).submit(varied_requests(spec)).wait()


@functools.cache
def reference_answers(name):
    """They are the same for every instruction set."""
    return varied_answers("reference", name)


@pytest.mark.parametrize("name", SPECS)
def test_float32_equals_the_reference(isa, name):
    found, wanted = varied_answers("float32", name), reference_answers(name)
    models.assert_same_results(found, wanted)
    assert {each.capped for result in wanted for each in result.hypotheses} == {False, True}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["t5", "ssru", "shaw"])
def test_the_attention_of_chosen_heads_equals_the_reference(name):
    spec, heads = SPECS[name], (4, 0, 2)
    weights, (source, target) = random_weights(spec.weight_shapes()), random_sources(spec, [21, 9])
    requests = [replace(each, heads=heads) for each in varied_requests(spec) if each.beam < 10]
    requests += [ScoreRequest(source, 0, target, (), True, heads, apart) for apart in (False, True)]
    found, in_torch, wanted = (
        open_backend(backend, spec, weights).submit(requests).wait()
        for backend in ("float32", "torch", "reference")
    )
    models.assert_same_results(found, wanted)
    models.assert_same_results(in_torch, wanted)
    assert all(each.aligned is not None for result in found for each in result.hypotheses)
    assert found[-1].attention.shape == (9, 3, 21)


@pytest.mark.parametrize("name", SPECS)
def test_int8_scores_are_near_those_of_the_reference(isa, name):
    spec = SPECS[name]
    weights = random_weights(spec.weight_shapes())
    requests = [
        request(each, n_best=4, policy=NoPenalty()) for each in random_sources(spec, [3, 40])
    ]
    results = open_backend("int8", spec, weights).submit(requests).wait()
    assert_int8_scores_are_near(open_backend("reference", spec, weights).model, requests, results)


@pytest.mark.parametrize("precision", ["int8", "float32"])
@pytest.mark.parametrize("name", ["t5", "additive", "conv"])
def test_order_batch_and_threads_change_no_bit(isa, precision, name):
    spec = SPECS[name]
    weights, sources = random_weights(spec.weight_shapes()), random_sources(spec, range(1, 61))
    requests = [
        request(source, beam=1 + i % 7, cap=5 + i % 20, policy=Predicted(), length=1 + i % 15)
        for i, source in enumerate(sources)
    ]
    single = open_backend(precision, spec, weights, threads=1)
    alone = [single.submit([each]).wait()[0] for each in requests]
    for threads in (1, 2, 5):
        order = random.Random(threads).sample(range(len(requests)), len(requests))
        job = open_backend(precision, spec, weights, threads=threads).submit(
            [requests[i] for i in order]
        )
        assert job.wait() == [alone[i] for i in order]


def test_a_team_that_takes_a_wide_beams_logits_in_turns_changes_no_bit():
    spec = SPECS["t5"]
    weights = random_weights(spec.weight_shapes())
    single, team = (open_backend("int8", spec, weights, threads=count) for count in (1, 6))
    for source in random_sources(spec, range(5, 10)):
        wide = [request(source, beam=30, cap=100, policy=Predicted(), length=90)]
        assert team.submit(wide).wait() == single.submit(wide).wait()


@pytest.mark.parametrize("backend", ["reference", "float32", "int8"])
@pytest.mark.parametrize("name", ["t5", "conv"])
def test_nan_fails_its_own_sentence_and_leaves_the_engine_whole(backend, name):
    spec = replace(SPECS[name], tied_output=False)
    weights = random_weights(spec.weight_shapes())
    weights["embedding.weight"][100] = np.nan
    engine = open_backend(backend, spec, weights)
    good, bad = (replace(request([5, token, EOS]), bans=Bans((100,))) for token in (6, 100))
    before = engine.submit([good]).wait()
    with pytest.raises(SentenceError, match="NaN") as caught:
        engine.submit([good, bad, good]).wait()
    assert caught.value.index == 1
    assert engine.submit([good] * 3).wait() == before * 3


@pytest.mark.parametrize(
    "bad",
    [
        request([]),
        request([203]),
        request([-1]),
        request([3] * 301),
        request([3], beam=65),
        request([3], cap=101),
        request([3], policy=Predicted()),
    ],
)
def test_the_engine_refuses_what_it_cannot_run(bad):
    spec = models.T5_LIKE
    with pytest.raises(ValueError, match=r"out of range|outside the vocabulary|no head"):
        open_backend("int8", spec, random_weights(spec.weight_shapes())).submit([bad])
