"""What can be counted of the torch back end with no GPU."""

from collections import Counter

import pytest

from bench.contenders import MODEL
from bench.support.data import TOY_MODEL
from bench.support.metrics import percent_same, texts_of
from lenbeam import Translator
from lenbeam.backends.torch import devices
from lenbeam.backends.torch.sharing import GPU_LIMITS, SharedDevice
from lenbeam.translator import plan_for
from tests.support.networks import toy
from tests.support.torch_backends import watch_as_on_a_gpu

TERMS = {"said": "äußerte", "people": "Leute", "government": "Regierung", "year": "Jahr"}
CALLS = {
    "fast": {"preset": "fast"},
    "isometric": {"isometric": True},
    "glossary": {"glossary": TERMS},
}


@pytest.mark.parametrize("name", CALLS)
def test_the_same_text(figures, workload, name):
    native, in_torch = (
        Translator(MODEL, target="de", backend=backend, precision="float32", threads=1).translate(
            workload[0], **CALLS[name]
        )
        for backend in ("native", "torch")
    )
    same = percent_same(texts_of(native), texts_of(in_torch))
    figures.at_least("Lines with the native engine's text, %", same, 95)


def test_captures_and_waits_under_a_mixed_load(monkeypatch):
    """With a toy model, in batches and rounds of a GPU's size."""
    limits = GPU_LIMITS._replace(memory=8 << 30)
    monkeypatch.setattr(devices, "shared_device", lambda device: SharedDevice(device, limits))
    translator = Translator(TOY_MODEL, backend="torch", threads=1)
    seen = watch_as_on_a_gpu(monkeypatch, plan_for(translator).pipeline().backend)
    texts = toy.pairs(2048, seed=0)[0]
    translator.translate(texts, glossary={"mi": "two"}, max_chars=[20, *[None] * 15] * 128)
    searches = [each for each in seen.requests if each.kind == "search"]
    shapes = {each[0] for each in seen.captures}
    print(
        f"\n{len(set(texts))} different lines, {len(searches)} searches "
        f"({sum(bool(each.budget) for each in searches)} with a budget) "
        f"in batches of {sorted((shape.beam, shape.slots) for shape in shapes)} (beam, slots): "
        f"{len(seen.captures)} captures of {len(set(seen.captures))} buckets, "
        f"{len(seen.waits)} waits in {len(seen.rounds)} rounds"
    )
    assert max(Counter(seen.captures).values()) == max(Counter(seen.waits).values()) == 1
