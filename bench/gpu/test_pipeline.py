"""What each rule costs, with text handling and the guard on, and a toy model that was trained."""

from pathlib import Path

import pytest

from lenbeam import Translator
from tests.support import toy

MODEL = Path(__file__).parents[2] / "tests/fixtures/stored/2/run"
CALLS = {
    "lenbeam": {},
    "lenbeam fast": {"preset": "fast"},
    "lenbeam glossary": {"glossary": {"mi": "two"}},
    "lenbeam isometric": {"isometric": True},
}


@pytest.mark.benchmark(group="GPU pipeline")
@pytest.mark.parametrize("name", CALLS)
def test_pipeline(benchmark, device, name):
    texts = toy.pairs(2048 if device.type == "cuda" else 2, seed=0)[0]
    translator = Translator(MODEL, device=str(device), backend="torch", precision="float32")
    found = benchmark.pedantic(translator.translate, [texts], CALLS[name], warmup_rounds=1)
    wanted = Translator(MODEL, precision="float32").translate(texts[:200], **CALLS[name])
    same = [ours.text == native.text for ours, native in zip(found, wanted, strict=False)]
    assert sum(same) >= 0.95 * len(same)
    benchmark.extra_info["contender"] = name
