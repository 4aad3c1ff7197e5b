"""The search, on both back ends, with models whose answers are known."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from lenbeam.length import GNMT, NoPenalty, Norm, Predicted, Reward
from lenbeam.nn.transformer import Transformer
from tests.support.networks import models
from tests.support.networks.models import EOS, PAD, UNKNOWN, open_backend, request

START, A, B, C, SINK = PAD, 3, 4, 5, 6

pytestmark = pytest.mark.parametrize("backend", ["reference", "float32"])


def search(backend, chain, **options):
    """Searches a Markov chain, {token: {next token: probability}}, dressed as a transformer."""
    spec = replace(models.T5_LIKE, vocabulary=7, width=7, final_norm=False, tied_output=False)
    weights = {name: np.zeros(shape, np.float32) for name, shape in spec.weight_shapes().items()}
    weights["embedding.weight"] = np.eye(7, dtype=np.float32) / spec.output_scale
    weights["output_weight"][:] = -40
    # A beam's spare places go to a token that never ends, so that they cannot stop the search.
    weights["output_weight"][SINK] = -20
    for token, followers in chain.items():
        for follower, probability in followers.items():
            weights["output_weight"][follower, token] = math.log(probability)
    options = {"policy": NoPenalty()} | options
    (result,) = open_backend(backend, spec, weights).submit([request([A], **options)]).wait()
    return result.hypotheses


GARDEN_PATH = {START: {A: 0.6, B: 0.4}, A: {EOS: 0.55, C: 0.45}, B: {EOS: 1}, C: {EOS: 1}}
SHORT_OR_LONG = {START: {EOS: 0.6, A: 0.4}, A: {B: 1}, B: {C: 1}, C: {EOS: 1}}
LOOP = {START: {A: 1}, A: {A: 0.7, EOS: 0.3}}


def test_greedy_takes_the_garden_path_and_a_beam_does_not(backend):
    (greedy,), (wide,) = (search(backend, GARDEN_PATH, beam=beam) for beam in (1, 2))
    assert (greedy.tokens, greedy.score) == ([A], pytest.approx(math.log(0.33), abs=1e-5))
    assert (wide.tokens, wide.score) == ([B], pytest.approx(math.log(0.4), abs=1e-5))


def test_an_n_best_list_is_in_order(backend):
    found = search(backend, GARDEN_PATH, beam=3, n_best=3)
    assert [each.tokens for each in found] == [[B], [A], [A, C]]


@pytest.mark.parametrize(
    ("policy", "tokens", "score"),
    [
        (NoPenalty(), [], math.log(0.6)),
        (Norm(), [A, B, C], math.log(0.4) / 4),
        (Norm(0.5), [A, B, C], math.log(0.4) / 2),
        (GNMT(), [], math.log(0.6)),
        (GNMT(2), [A, B, C], math.log(0.4) / 1.5**2),
        (Reward(), [A, B, C], math.log(0.4) + 1.2),
    ],
)
def test_policies_rank_by_their_formula(backend, policy, tokens, score):
    (best,) = search(backend, SHORT_OR_LONG, beam=2, policy=policy)
    assert (best.tokens, best.score) == (tokens, pytest.approx(score, abs=1e-5))


@pytest.mark.parametrize("wanted", [2, 5, 9])
def test_the_predicted_length_lifts_eos_before_the_top_k(backend, wanted):
    # Greedy search ends at the first L with ln 0.3 + 10 ln(L / wanted) > ln 0.7.
    length = math.ceil(wanted * (0.7 / 0.3) ** 0.1)
    (best,) = search(backend, LOOP, beam=1, policy=Predicted(), length=wanted)
    assert best.tokens == [A] * (length - 1)
    score = (length - 2) * math.log(0.7) + math.log(0.3) + 10 * math.log(length / wanted)
    assert best.score == pytest.approx(score, abs=1e-5)


def test_the_cap_ends_a_loop_and_says_so(backend):
    (best,) = search(backend, LOOP, beam=1, cap=7)
    assert (best.tokens, best.capped) == ([A] * 7, True)


def test_the_minimum_length_counts_eos(backend):
    (best,) = search(backend, {START: {A: 1}, A: {EOS: 0.9, A: 0.1}}, beam=1, min_length=4)
    assert (best.tokens, best.capped) == ([A] * 3, False)


def test_a_banned_token_keeps_its_share_of_the_probability(backend):
    (best,) = search(backend, {START: {UNKNOWN: 0.5, PAD: 0.3, A: 0.2}, A: {EOS: 1}}, beam=1)
    assert (best.tokens, best.score) == ([A], pytest.approx(math.log(0.2), abs=1e-5))


def test_ties_go_to_the_lower_token(backend):
    chain = {START: {C: 0.5, B: 0.5}, B: {EOS: 1}, C: {EOS: 1}}
    assert search(backend, chain, beam=1)[0].tokens == [B]
    assert [each.tokens for each in search(backend, chain, beam=2, n_best=2)] == [[B], [C]]


@pytest.mark.parametrize("policy", [NoPenalty(), Norm(), GNMT(), Reward(), Predicted(2)])
@pytest.mark.parametrize("seed", range(3))
def test_a_beam_that_holds_everything_is_exhaustive_search(backend, policy, seed):
    spec, source, cap, wanted = replace(models.T5_LIKE, vocabulary=6), [A, C, B, EOS], 3, 2
    weights = models.random_weights(spec.weight_shapes(), seed)
    model, tables = Transformer.load(spec, weights.__getitem__), policy.tables(cap)
    everything = []
    for size in range(cap + 1):
        for words in itertools.product([A, B, C], repeat=size):
            target = list(words) if size == cap else [*words, EOS]
            score = models.log_probabilities(model, source, target).sum().item()
            if size < cap:
                score += tables.length_weight * math.log(len(target) / wanted)
            last = len(target) - 1
            everything.append((score * tables.scale[last] + tables.offset[last], list(words)))
    everything.sort(reverse=True)

    asked = request(source, beam=64, n_best=64, cap=cap, policy=policy, length=wanted)
    (result,) = open_backend(backend, spec, weights).submit([asked]).wait()
    assert [each.tokens for each in result.hypotheses] == [words for _, words in everything]
    scores = [score for score, _ in everything]
    assert [each.score for each in result.hypotheses] == pytest.approx(scores, abs=1e-4)
