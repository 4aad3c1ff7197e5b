"""What each rule costs, with text handling and the guard on, and a toy model that was trained."""

import statistics

import pytest

from bench.support.data import TOY_MODEL
from lenbeam import Translator
from tests.support.networks import toy

CALLS = {
    "lenbeam": {},
    "lenbeam fast": {"preset": "fast"},
    "lenbeam glossary": {"glossary": {"mi": "two"}},
    "lenbeam isometric": {"isometric": True},
}


def on_device(device, precision):
    return Translator(TOY_MODEL, device=str(device), backend="torch", precision=precision)


@pytest.mark.parametrize("name", CALLS)
def test_float32_writes_the_text_of_the_cpu(figures, device, name):
    texts = toy.pairs(200 if device.type == "cuda" else 2, seed=0)[0]
    found = on_device(device, "float32").translate(texts, **CALLS[name])
    wanted = Translator(TOY_MODEL, precision="float32").translate(texts, **CALLS[name])
    same = [ours.text == native.text for ours, native in zip(found, wanted, strict=True)]
    figures.at_least("Lines with the same text, %", 100 * statistics.mean(same), 95)


@pytest.mark.benchmark(group="GPU pipeline")
@pytest.mark.parametrize("name", CALLS)
def test_pipeline(benchmark, device, precision, name):
    benchmark.group += f", {precision}"
    texts = toy.pairs(2048 if device.type == "cuda" else 2, seed=0)[0]
    translate = on_device(device, precision).translate
    warm_ups = 1 if device.type == "cuda" else 0
    found = benchmark.pedantic(translate, [texts], CALLS[name], warmup_rounds=warm_ups)
    assert all(each.text for each in found)
    benchmark.extra_info["contender"] = name
