"""Each matrix kernel on one core, against what the same instructions reach on registers alone."""

import time
from functools import partial

import numpy as np
import pytest

from bench.support.tables import table
from lenbeam import _native
from lenbeam.benchmark.timing import race

ROWS = 128
SHAPES = [(512, 512), (512, 2048), (2048, 512), (512, 32128)]  # t5-small's inputs and outputs.
CALLS_A_ROUND = 5


def rate_of(call, multiply_adds, rounds):
    """In billions a second. The calls follow each other, so that the weights stay in the cache."""
    return (
        multiply_adds
        / race({"it": call}, CALLS_A_ROUND * rounds, time.thread_time).median("it")
        / 1e9
    )


def rate_of_linear(kernels, precision, inputs, outputs, rounds):
    random = np.random.default_rng(0)
    weights = random.standard_normal((outputs, inputs), np.float32)
    rows = random.standard_normal((ROWS, inputs), np.float32)
    linear = _native.Linear(kernels, weights, None, None, precision)
    linear.load(rows)
    rate = rate_of(partial(linear.run, _native.Epilogue.store), ROWS * outputs * inputs, rounds)
    exact = rows @ weights.T
    assert np.linalg.norm(linear.results() - exact) < 0.05 * np.linalg.norm(exact)
    return rate


@pytest.mark.parametrize("precision", ["int8", "float32"])
@pytest.mark.parametrize("isa", _native.instruction_sets())
def test_linear(figures, rounds, isa, precision):
    if not _native.instruction_sets()[isa]:
        pytest.skip(f"this CPU lacks {isa}")
    kernels = _native.Kernels.named(isa)
    number_type = _native.Precision[precision]
    on_registers = partial(kernels.run_peak, number_type, 200_000)
    peak = rate_of(on_registers, on_registers(), rounds)
    rates = [rate_of_linear(kernels, number_type, *shape, rounds) for shape in SHAPES]
    header = ["GMAC/s", "Peak", *(f"{inputs} to {outputs}" for inputs, outputs in SHAPES)]
    print()
    table(header, [[f"{isa} {precision}", *(f"{rate:.0f}" for rate in (peak, *rates))]])
    figures.at_least("Of the peak over the shapes, %", [100 * rate / peak for rate in rates], 55)
