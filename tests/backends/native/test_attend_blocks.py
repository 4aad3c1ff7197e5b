"""Attention in blocks, against plain PyTorch."""

import numpy as np
import pytest
import torch

from lenbeam._native import Precision

# Queries, keys, the width, and for a causal sight the first query's position and the reach.
CASES = [
    (1, 1, 16, None),
    (5, 1500, 64, None),
    (53, 129, 80, None),
    (131, 131, 64, (0, 0)),
    (29, 400, 128, (371, 0)),
    (60, 420, 32, (360, 135)),
]


def problem(queries, keys, width):
    random = np.random.default_rng(0)
    shapes = (queries, width), (keys, width), (keys, width), keys
    asked, *rest = (random.standard_normal(shape, np.float32) for shape in shapes)
    return asked * np.float32(2 / width**0.5), *rest


def reference(queries, keys, values, biases, sight):
    scores = torch.tensor(queries).double() @ torch.tensor(keys).double().T + torch.tensor(biases)
    if sight:
        first, reach = sight
        back = first + torch.arange(len(queries))[:, None] - torch.arange(len(keys))
        scores[(back < 0) | (back >= (reach or len(keys)))] = -torch.inf
    weights = scores.softmax(dim=1).numpy()
    return weights @ values, weights


def attend(kernels, precision, given, sight=None):
    return kernels.attend_blocks(precision, *given, bool(sight), *(sight or (0, 0)))


@pytest.mark.parametrize(("queries", "keys", "width", "sight"), CASES)
def test_it_equals_the_reference(kernels, queries, keys, width, sight):
    given = problem(queries, keys, width)
    wanted, weights = reference(*given, sight)
    exact, exact_weights = attend(kernels, Precision.float32, given, sight)
    np.testing.assert_allclose(exact, wanted, atol=1e-5)
    # With seven bits a query is 1.2% off, and scores with a spread of 2 are then 0.03 off.
    rough, rough_weights = attend(kernels, Precision.int8, given, sight)
    assert np.linalg.norm(rough - wanted) < 0.04 * np.linalg.norm(wanted)
    if not sight:
        np.testing.assert_allclose(exact_weights, weights, atol=1e-6)
        assert np.linalg.norm(rough_weights - weights) < 0.04 * np.linalg.norm(weights)


@pytest.mark.parametrize("precision", Precision)
@pytest.mark.parametrize("reach", [0, 135])
def test_a_causal_query_depends_on_no_other_and_on_no_later_key(kernels, precision, reach):
    queries, *keys = problem(300, 300, 64)
    whole, _ = attend(kernels, precision, [queries, *keys], (0, reach))
    given = [queries[251:270], *(each[:270] for each in keys)]
    part, _ = attend(kernels, precision, given, (251, reach))
    assert np.array_equal(part, whole[251:270])


def test_in_int8_many_small_weights_still_count_beside_a_large_one(kernels):
    queries, keys = np.zeros((1, 16), np.float32), np.zeros((1500, 16), np.float32)
    values, biases = np.ones_like(keys), np.zeros(1500, np.float32)
    values[0], biases[0] = 0, np.log(1499)  # A value of zeros takes half of the attention.
    found, _ = attend(kernels, Precision.int8, [queries, keys, values, biases])
    assert found == pytest.approx(0.5, abs=0.005)


def test_in_int8_the_extremes_do_not_saturate(kernels):
    queries, keys = np.full((1, 64), 0.1, np.float32), np.ones((200, 64), np.float32)
    keys[100:] = -1
    biases = np.where(keys[:, 0] > 0, -6.4, 6.4).astype(np.float32)  # So all weights are equal.
    for sign in 1, -1:
        found, weights = attend(kernels, Precision.int8, [queries, keys, sign * abs(keys), biases])
        assert weights == pytest.approx(1 / 200, rel=1e-4)
        assert found == pytest.approx(sign, rel=0.005)


@pytest.mark.parametrize("precision", Precision)
@pytest.mark.parametrize("part", range(3))
def test_nan_is_passed_on(kernels, precision, part):
    given = problem(1, 200, 16)
    given[part][0, 3] = np.nan
    assert np.isnan(attend(kernels, precision, given)[0]).any()
