"""Requests that between them use every rule of the search."""

from dataclasses import replace

import numpy as np
import pytest

from lenbeam import Sampling
from lenbeam._native import Stop
from lenbeam.backends.requests import Budget, Countdown, Draws, Prefix, Pruning, Stopping
from lenbeam.length import GNMT, NoPenalty, Norm, Predicted, Reward
from tests.support.networks import models
from tests.support.networks.models import EOS, random_sources, request


def varied_requests(spec):
    one, short, medium, long, longer = random_sources(spec, [1, 5, 17, 40, 70])
    return [
        request(one, beam=1, cap=1),
        request(short, beam=4, n_best=4, cap=40, policy=Predicted(), length=20),
        request(medium, beam=5, n_best=2, min_length=6, policy=GNMT()),
        request(long, beam=12, n_best=3, policy=Predicted(5), length=4),
        request(longer, beam=64, cap=4, policy=NoPenalty()),
        replace(
            request(short, n_best=4, cap=20, policy=Predicted(4), length=3),
            stopping=Stopping(narrows=True),
        ),
        request(short, cap=30, policy=Predicted(3) if spec.length_head else None),
        replace(
            request(short, n_best=4, cap=20),
            start=7,
            prefix=Prefix((9, 11)),
            bans=models.BANS._replace(no_repeat_ngram=2),
        ),
        *countdown_requests(spec),
    ]


def countdown_requests(spec):
    """Their bounds are passed, and run off both ends of the model's tables."""
    if not spec.length_encoding:
        return []
    widths = np.random.default_rng(0).integers(0, 6, spec.vocabulary, np.uint8)
    plain = request(random_sources(spec, [7])[0], n_best=4, cap=14, min_length=8)
    return [
        replace(plain, countdown=Countdown(widths, 9, 20)),
        replace(plain, countdown=Countdown(widths, 0, 115, scale=1.17), prefix=Prefix((9, 11))),
        replace(plain, countdown=Countdown(widths, 0.7, 1.4, relative=True), heads=(1,)),
    ]


def budget_requests(spec):
    widths = np.random.default_rng(0).integers(1, 6, spec.vocabulary, np.uint8)
    widths[EOS] = 0
    plain = request(random_sources(spec, [9])[0], n_best=4, cap=20, policy=Predicted(), length=5)
    return [
        replace(plain, budget=Budget(widths, *each))
        for each in [(0, 12, 0, 99), (20, 25, 0.3, 3), (9, 60, -0.2, 1)]
    ]


def assert_int8_scores_are_near(model, requests, results):
    """Near ties may fall either way in int8, so the reference scores what int8 found."""
    for asked, result in zip(requests, results, strict=True):
        for found in result.hypotheses:
            target = found.tokens if found.capped else [*found.tokens, EOS]
            exact = models.log_probabilities(model, asked.source, target).sum().item()
            # Some 20 products, each 1.5% off, leave logits with a spread of 1.6 about 0.1 off.
            assert found.score == pytest.approx(exact, abs=0.1 * len(target))


SETTINGS = [
    Sampling(seed=1),
    Sampling(seed=2, temperature=0.5),
    Sampling(seed=3, top_k=5, temperature=2),
    Sampling(seed=4, top_p=0.6),
    Sampling(seed=5, top_k=150, top_p=0.8, temperature=0.7),
]


def sample(source, sampling, number=0, cap=8, **options):
    request = models.request(source, beam=1, cap=cap, **options)
    return replace(request, draws=Draws.of(sampling, source, number, cap))


def sampling_requests(spec):
    sources = models.random_sources(spec, [3, 9, 5, 7, 4])
    requests = [
        sample(*pair, policy=Predicted(), length=4) for pair in zip(sources, SETTINGS, strict=True)
    ]
    return [
        *requests,
        replace(requests[2], prefix=Prefix((9,)), bans=models.BANS._replace(no_repeat_ngram=1)),
    ]


def assert_frequencies(tokens, shares):
    """Within five standard deviations of each count, and one more for the rare ones."""
    counts = np.bincount(tokens, minlength=len(shares))
    assert not counts[shares == 0].any()
    expected = len(tokens) * shares
    assert (abs(counts - expected) < 5 * np.sqrt(expected * (1 - shares)) + 2).all()


PRUNINGS = [
    Pruning(margin=0.7),
    Pruning(merge=1, margin=50),
    Pruning(rescored=8),
    Pruning(listed=True),
    Pruning(margin=1.5, merge=2, rescored=20),
]


def fast_requests(spec):
    sources, policies = random_sources(spec, [3, 9, 30]), [Predicted(5), Norm(), Reward()]
    return [
        replace(
            request(source, n_best=4, cap=20, policy=policy, length=8),
            pruning=pruning,
            bans=models.BANS._replace(no_repeat_ngram=2 * (pruning is PRUNINGS[-1])),
        )
        for pruning in PRUNINGS
        for source, policy in zip(sources, policies, strict=True)
    ]


def random_request(chance, spec, common):
    beam = chance.choice([1, 2, 5])
    stop = chance.choice(list(Stop))

    def some(**choices):
        return {name: value for name, value in choices.items() if chance.random() < 0.5}

    bans = some(
        no_repeat_ngram=chance.randint(1, 3),
        sequences=tuple(tuple(chance.choices(common, k=2)) for _ in range(9)),
        repetition_penalty=chance.choice([0.5, 2.0]),
        unseen=1,
        on_logits=True,
        renormalize=True,
    )
    stopping, prefix = some(forced_eos=True), some(scored=True)
    if stop is not Stop.own:
        stopping |= some(finishers=chance.randint(1, 7), bound_scale=0.1)
        prefix |= some(demotes_eos=True)
    else:
        stopping |= some(narrows=True)
    policy = chance.choice([Norm(), Predicted(4), Predicted(9)])
    source = chance.choices(range(spec.vocabulary), k=5)
    request = models.request(
        source, beam=beam, policy=policy, length=2, min_length=chance.randint(1, 4)
    )
    forced = tuple(chance.choices(common, k=chance.randint(0, 2)))
    return replace(
        request,
        n_best=stopping.get("finishers", beam),
        prefix=Prefix(forced, **prefix),
        bans=request.bans._replace(**bans),
        stopping=Stopping(stop, **stopping),
    )
