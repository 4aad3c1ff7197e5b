"""How often the torch back end writes the native engine's text, with t5-small in float32."""

import pytest

from bench.contenders import MODEL
from lenbeam import Translator

TERMS = {"said": "äußerte", "people": "Leute", "government": "Regierung", "year": "Jahr"}
CALLS = {
    "fast": {"preset": "fast"},
    "isometric": {"isometric": True},
    "glossary": {"glossary": TERMS},
}


@pytest.mark.parametrize("name", CALLS)
def test_the_same_text(workload, name):
    native, in_torch = (
        Translator(MODEL, target="de", backend=backend, precision="float32", threads=1).translate(
            workload[0], **CALLS[name]
        )
        for backend in ("native", "torch")
    )
    same = sum(one.text == other.text for one, other in zip(native, in_torch, strict=True))
    print(f"\n{name}: the same text on {same} of {len(native)} lines")
    assert same >= 0.95 * len(native)
