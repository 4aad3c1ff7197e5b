"""Each stage's time, for each shape of model, against what its arithmetic takes at the peak."""

import pytest

from bench.contenders import MODEL
from bench.support.shapes import converted, student
from bench.support.tables import table
from lenbeam import Translator, _native
from lenbeam._util import machine
from lenbeam.benchmark.timing import timed
from lenbeam.compat import ctranslate2


def peak(precision):
    """In multiply-adds a second, on one core."""
    kernels = _native.Kernels.named(machine.instruction_set())
    runs = [timed(kernels.run_peak, _native.Precision[precision], 200_000) for _ in range(50)]
    return max(work / seconds for work, seconds in runs)


def share_of_the_peak(name, function, lines, **options):
    """Prints each stage's row, and returns the percentage that the whole reaches."""
    function(lines[:32], **options)
    before = _native.stages()
    function(lines, **options)
    int8, float32 = peak("int8"), peak("float32")
    taken, least = {}, {}
    for stage, (seconds, work) in _native.stages().items():
        earlier_seconds, earlier_work = before[stage]
        if seconds > earlier_seconds:
            rate = float32 if stage.endswith("attention") else int8
            taken[stage] = seconds - earlier_seconds
            least[stage] = (work - earlier_work) / rate
    taken["all"] = sum(taken.values())
    least["all"] = sum(least.values())
    rows = []
    for stage, seconds in taken.items():
        assert seconds > least[stage], f"{stage} cannot be faster than the peak"
        share = seconds / taken["all"]
        reached = least[stage] / seconds
        rows.append(
            [stage, f"{share:.0%}", f"{seconds:.2f}", f"{least[stage]:.2f}", f"{reached:.0%}"]
        )
    print()
    table([name, "Share", "Seconds", "Limit", "Reached"], rows)
    return 100 * least["all"] / taken["all"]


@pytest.mark.parametrize(
    ("preset", "length", "floor"), [("exact", "norm", 30), ("fast", "auto", 25)]
)
def test_t5_small(figures, workload, preset, length, floor):
    translate = Translator(MODEL, target="de").translate
    options = {"length": length, "preset": preset, "split": False}
    share = share_of_the_peak(preset, translate, workload[0], **options)
    figures.at_least("Of the peak, %", share, floor)


@pytest.mark.parametrize("name", converted.SHAPES)
def test_shapes(figures, workload, tmp_path, name, quick):
    shape = converted.named(name, quick=quick)
    converted.save(shape, tmp_path)
    translate = ctranslate2.Translator(str(tmp_path), compute_type="int8").translate_batch
    sources = converted.sources(shape, workload[0])
    share = share_of_the_peak(name, translate, sources, **converted.SEARCH)
    figures.at_least("Of the peak, %", share, 35)


def test_student(figures, whole_test_set, given, tmp_path):
    folder = student.save(given("--firefox"), tmp_path)
    lines = student.fitting(whole_test_set[0], folder)
    options = {"beam": 1, "preset": "fast", "split": False}
    share = share_of_the_peak("tiny", Translator(folder).translate, lines, **options)
    figures.at_least("Of the peak, %", share, 22)
