"""Each stage's time, for each shape of model, against what its arithmetic takes at the peak."""

import time

import pytest

from bench.contenders import MODEL
from bench.support.shapes import converted, student
from lenbeam import Translator, _native
from lenbeam._util import machine
from lenbeam.compat import ctranslate2

pytestmark = pytest.mark.benchmark(group="stages")


def peak(precision):
    """In multiply-adds a second, on one core."""
    kernels, rates = _native.Kernels.named(machine.instruction_set()), []
    for _ in range(50):
        start = time.perf_counter()
        work = kernels.run_peak(_native.Precision[precision], 200_000)
        rates.append(work / (time.perf_counter() - start))
    return max(rates)


def measure(benchmark, name, function, lines, **options):
    function(lines[:32], **options)
    before = _native.stages()
    benchmark.pedantic(function, [lines], options)
    int8, float32, stages = peak("int8"), peak("float32"), {}
    for stage, (seconds, work) in _native.stages().items():
        rate = float32 if stage.endswith("attention") else int8
        if seconds > before[stage][0]:
            stages[stage] = seconds - before[stage][0], (work - before[stage][1]) / rate
    assert all(seconds > limit for seconds, limit in stages.values())
    benchmark.extra_info.update(contender=name, stages=stages)


@pytest.mark.parametrize(("preset", "length"), [("exact", "norm"), ("fast", "auto")])
def test_t5_small(benchmark, workload, preset, length):
    translate = Translator(MODEL, target="de").translate
    measure(benchmark, preset, translate, workload[0], length=length, preset=preset, split=False)


@pytest.mark.parametrize("name", converted.SHAPES)
def test_shapes(benchmark, workload, tmp_path, name):
    converted.save(shape := converted.SHAPES[name], tmp_path)
    translate = ctranslate2.Translator(str(tmp_path), compute_type="int8").translate_batch
    measure(benchmark, name, translate, converted.sources(shape, workload[0]), **converted.SEARCH)


def test_student(benchmark, whole_test_set, firefox, tmp_path):
    lines = student.fitting(whole_test_set[0], folder := student.save(firefox, tmp_path))
    translate = Translator(folder).translate
    measure(benchmark, "tiny", translate, lines, beam=1, preset="fast", split=False)
