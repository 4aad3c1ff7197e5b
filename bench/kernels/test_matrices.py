"""Each matrix kernel on one core, against what the same instructions reach on registers alone."""

import numpy as np
import pytest

from lenbeam import _native

ROWS = 128
SHAPES = [(512, 512), (2048, 512), (512, 2048), (32128, 512)]  # t5-small's [outputs, inputs].

pytestmark = [
    pytest.mark.benchmark(group="matrices", max_time=0.3),
    pytest.mark.parametrize("precision", ["int8", "float32"]),
    pytest.mark.parametrize("isa", [name for name, ok in _native.instruction_sets().items() if ok]),
]


def test_peak(benchmark, isa, precision):
    work = benchmark(_native.Kernels.named(isa).run_peak, _native.Precision[precision], 200_000)
    benchmark.extra_info.update(kernel=f"{isa} {precision}", shape="peak", multiply_adds=work)


@pytest.mark.parametrize(("outputs", "inputs"), SHAPES)
def test_linear(benchmark, isa, precision, outputs, inputs):
    random = np.random.default_rng(0)
    weights = random.standard_normal((outputs, inputs), np.float32)
    rows = random.standard_normal((ROWS, inputs), np.float32)
    kernels = _native.Kernels.named(isa)
    linear = _native.Linear(kernels, weights, None, None, _native.Precision[precision])
    linear.load(rows)
    benchmark(linear.run, _native.Epilogue.store)
    exact = rows @ weights.T
    assert np.linalg.norm(linear.results() - exact) < 0.05 * np.linalg.norm(exact)
    benchmark.extra_info.update(
        kernel=f"{isa} {precision}",
        shape=f"{inputs} to {outputs}",
        multiply_adds=ROWS * outputs * inputs,
    )
