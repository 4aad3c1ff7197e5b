"""The matrix kernels and their epilogues."""

import numpy as np
import pytest
import torch

from lenbeam import _native
from lenbeam.nn.transformer import ACTIVATIONS

SHAPES = [(1, 1, 1), (5, 17, 33), (7, 64, 64), (13, 130, 200), (300, 70, 2048)]
EPSILON = np.finfo(np.float32).eps


def run(kernels, precision, weights, rows, bias=None, balance=None, epilogues=("store",)):
    linear = _native.Linear(kernels, weights, bias, balance, _native.Precision[precision])
    linear.load(rows)
    for epilogue in epilogues:
        linear.run(_native.Epilogue[epilogue])
    return linear.results()


def random_problem(rows, outputs, inputs):
    random = np.random.default_rng(0)
    shapes = (outputs, inputs), (rows, inputs), outputs
    return [random.standard_normal(shape, np.float32) for shape in shapes]


@pytest.mark.parametrize("shape", SHAPES)
def test_float32_is_within_the_rounding_of_its_sum(kernels, shape):
    weights, rows, bias = random_problem(*shape)
    exact = torch.nn.functional.linear(*(torch.tensor(x).double() for x in (rows, weights, bias)))
    bound = (shape[2] ** 0.5 + 1) * EPSILON * (np.abs(rows) @ np.abs(weights).T + np.abs(bias))
    assert (np.abs(run(kernels, "float32", weights, rows, bias) - exact.numpy()) <= bound).all()


@pytest.mark.parametrize("shape", SHAPES[1:])
def test_int8_is_within_the_rounding_of_its_operands(isa, kernels, shape):
    weights, rows, bias = random_problem(*shape)
    balance = np.linspace(0.8, 1.25, shape[2], dtype=np.float32)
    exact = rows @ weights.T
    error = run(kernels, "int8", weights, rows, bias, balance) - bias - exact
    x, w = rows * balance, weights / balance
    x_steps, w_steps = np.ptp(x, axis=1) / 255, np.abs(w).max(axis=1) / 127
    words = {"avx2": 4, "avx512": 4, "avx2-fine": 1}.get(isa)
    if words:  # The weights that share a 16-bit sum, two of each word, must fit 128 steps.
        groups = np.pad(w, ((0, 0), (0, -shape[2] % 16))).reshape(len(w), -1, words, 2, 2)
        reach = [np.maximum(sign * groups, 0).sum(axis=(2, 4)).max(axis=(1, 2)) for sign in (1, -1)]
        w_steps = np.maximum(w_steps, np.max(reach, axis=0) / 128)
    # Each rounding has a variance of its step squared over 12.
    variance = ((x_steps**2).sum() * (w**2).sum() + (w_steps**2).sum() * (x**2).sum()) / 12
    assert np.linalg.norm(error) == pytest.approx(variance**0.5, rel=0.2)


@pytest.mark.parametrize("sign", [1, -1])
def test_int8_is_exact_on_integers_up_to_the_extremes(kernels, sign):
    random = np.random.default_rng(0)
    rows = random.choice([0, 1, 128, 254, 255], (9, 256)).astype(np.float32)
    rows[0], rows[:, 0] = 255, 255
    # In each run of 16 inputs, every pair of neighbours reaches 128 in all: the most that AVX2's
    # 16-bit sums take with no rescaling.
    weights = np.zeros((70, 16, 4, 2, 2), np.float32)
    weights[:, :, 0, :, 0], weights[:, :, 3, :, 1] = 127 * sign, sign
    weights[1:, :, 1] = -sign * random.integers(0, 65, (69, 16, 2, 2))
    weights = weights.reshape(70, 256)
    assert (run(kernels, "int8", weights, rows) == rows @ weights.T).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_int8_does_not_saturate_when_everything_is_at_its_largest(kernels, sign):
    found = run(kernels, "int8", np.full((3, 512), sign, np.float32), np.ones((2, 512), np.float32))
    assert found == pytest.approx(512 * sign, rel=1e-6)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations(kernels, activation):
    x = np.concatenate([np.linspace(-12, 12, 999), [-1e4, -100, 100, 1e4]]).astype(np.float32)
    found = run(kernels, "float32", np.ones((1, 1), np.float32), x[:, None], epilogues=[activation])
    exact = ACTIVATIONS[activation](torch.tensor(x).double()).numpy()
    assert found[:, 0] == pytest.approx(exact, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_epilogues_that_read_their_output(kernels, precision):
    problem = random_problem(7, 70, 33)
    y = run(kernels, precision, *problem)
    found = run(kernels, precision, *problem, epilogues=["store", "add", "multiply"])
    assert (found == (y + y) * y).all()


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_row_is_the_same_alone_and_keeps_its_nan_to_itself(kernels, precision):
    weights, rows, _ = random_problem(8, 70, 100)
    rows[3, 50] = np.nan
    together = run(kernels, precision, weights, rows, epilogues=["relu"])
    alone = [run(kernels, precision, weights, row[None], epilogues=["relu"])[0] for row in rows]
    np.testing.assert_array_equal(together, alone)
    assert np.isnan(together).all(axis=1).tolist() == [row == 3 for row in range(8)]


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("count", [1, 7, 300])
def test_skipping_zeros_saves_work_and_changes_no_bit(isa, kernels, precision, count):
    weights, dense, bias = random_problem(count, 70, 2040)
    sparse = np.maximum(dense - 1.7, 0)
    sparse[1::5] = 0
    linear = _native.Linear(kernels, weights, bias, None, _native.Precision[precision])

    def work_and_results(rows):
        linear.load(rows)
        return linear.run(_native.Epilogue.store), linear.results()

    little, alone = work_and_results(sparse)
    whole, among_dense = work_and_results(np.stack([dense, dense, sparse], 1).reshape(-1, 2040))
    assert whole == 3 * count * weights.size
    if precision == "float32" or not isa.startswith("neon"):
        assert 0 < little < 0.25 * count * weights.size
    np.testing.assert_array_equal(alone, among_dense[2::3])


@pytest.mark.parametrize("share", [0, 0.002, 0.15])
def test_many_sparse_rows_give_the_bits_of_each_alone(kernels, share):
    """Together they skip single inputs, and alone only runs of four."""
    weights, dense, bias = random_problem(25, 130, 300)
    rows = np.abs(dense) * (np.random.default_rng(1).random(dense.shape) < share)
    rows[-1] = np.abs(dense[-1])
    alone = [run(kernels, "int8", weights, row[None], bias)[0] for row in rows]
    np.testing.assert_array_equal(run(kernels, "int8", weights, rows, bias), alone)


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("broken", [np.nan, np.inf])
def test_a_broken_weight_shows_even_if_its_input_is_skipped(kernels, precision, broken):
    weights, rows = np.ones((3, 256), np.float32), np.eye(1, 256, dtype=np.float32)
    weights[1, 100] = broken
    assert np.isnan(run(kernels, precision, weights, rows)).tolist() == [[False, True, False]]
