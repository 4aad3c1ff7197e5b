"""The fused step on given logits, against `best_candidates`."""

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lenbeam.backends.reference.search import best_candidates
from lenbeam.backends.requests import Bans


def assert_matches(kernels, logits, sums, bonus, beam, eos, banned):
    (found,) = kernels.search_step(logits[None], sums, np.float32([bonus]), beam, eos, banned)
    wanted = best_candidates(
        torch.tensor(logits), torch.tensor(sums), bonus, beam, eos, Bans(banned)
    )
    found = found[found["score"] > -np.inf]
    assert found[["hypothesis", "token"]].tolist() == [candidate[1:] for candidate in wanted]
    assert found["score"].tolist() == pytest.approx([each[0] for each in wanted], abs=2e-5)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 1000),
    vocabulary=st.sampled_from([1, 2, 15, 16, 63, 64, 65, 1000, 32128]),
    beam=st.sampled_from([1, 2, 4, 5, 12, 64]),
    bonus=st.sampled_from([0.0, -3.0, 25.0, -np.inf]),
)
def test_random_logits(kernels, seed, vocabulary, beam, bonus):
    random = np.random.default_rng(seed)
    live, eos = random.integers(1, beam + 1), int(random.integers(vocabulary))
    logits = 3 * random.standard_normal((live, vocabulary), np.float32)
    banned = sorted({int(logits[0].argmax()), 0} - {eos})
    assert_matches(kernels, logits, -5 * random.random(live, np.float32), bonus, beam, eos, banned)


def test_ties_go_to_the_lower_hypothesis_and_then_the_lower_token(kernels):
    logits = np.zeros((3, 200), np.float32)
    logits[:, [190, 7, 70]] = 1
    assert_matches(kernels, logits, np.zeros(3, np.float32), 0.0, 4, 70, [])


@pytest.mark.parametrize("offset", [-1e4, 0, 1e4])
def test_logits_that_keep_rising_from_any_level(kernels, offset):
    logits = (offset + np.arange(1000, dtype=np.float32) / 4)[None]
    assert_matches(kernels, logits, np.zeros(1, np.float32), 0.0, 4, 1, [])


def test_logits_of_minus_infinity_are_never_candidates(kernels):
    logits = np.full((1, 300), -np.inf, np.float32)
    logits[0, [150, 299]] = 1, 2
    assert_matches(kernels, logits, np.zeros(1, np.float32), 0.0, 4, 1, [])


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("place", [0, 100, 299])
def test_logits_that_give_no_distribution_are_an_error(kernels, value, place):
    logits, zero = np.zeros((1, 1, 300), np.float32), np.zeros(1, np.float32)
    logits[0, 0, place] = value
    with pytest.raises(ValueError, match="NaN"):
        kernels.search_step(logits, zero, zero, 4, 1, [0])
