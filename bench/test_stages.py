"""Each stage's time on the standard workload, against what its arithmetic takes at the peak."""

import time

import pytest

from bench.contenders import MODEL
from lenbeam import Translator, _native, machine


def peak(precision):
    """In multiply-adds a second, on one core."""
    kernels, rates = _native.Kernels.named(machine.instruction_set()), []
    for _ in range(50):
        start = time.perf_counter()
        work = kernels.run_peak(_native.Precision[precision], 200_000)
        rates.append(work / (time.perf_counter() - start))
    return max(rates)


@pytest.mark.benchmark(group="stages")
@pytest.mark.parametrize(("preset", "length"), [("exact", "norm"), ("fast", "auto")])
def test_stages(benchmark, workload, preset, length):
    translator = Translator(MODEL, target="de")
    options = {"length": length, "preset": preset, "split": False}
    translator.translate(workload[0], **options)
    before = _native.stages()
    benchmark.pedantic(translator.translate, [workload[0]], options)
    int8, float32, stages = peak("int8"), peak("float32"), {}
    for name, (seconds, work) in _native.stages().items():
        rate = float32 if name.endswith("attention") else int8
        stages[name] = seconds - before[name][0], (work - before[name][1]) / rate
    assert all(seconds > limit for seconds, limit in stages.values())
    benchmark.extra_info.update(contender=preset, stages=stages)
