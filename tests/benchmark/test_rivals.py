"""Each rival is given the very model and search that lenbeam runs."""

import sys

import pytest

from lenbeam import Translator
from lenbeam._util import machine
from lenbeam.benchmark import conversion, with_ctranslate2, with_transformers
from lenbeam.benchmark.contender import fastest_settings
from lenbeam.benchmark.rivals import RIVALS
from lenbeam.benchmark.workload import TaskModel
from lenbeam.models.checkpoint import Task
from lenbeam.models.loading import load_checkpoint
from lenbeam.translator import plan_for
from tests.support.networks import families
from tests.support.paths import ROOT

LINES = families.sentences(12)


@pytest.fixture(params=["marian", "marian-separate", "bart", "flan", "nllb", "mbart"])
def greedy(request, family):
    """A model, and lenbeam's greedy translation of each line that ended by itself."""
    name = request.param
    folder = str(family(name))
    source, target = families.LANGUAGES.get(name, (None, "de" if name == "marian" else None))
    translator = Translator(folder, source=source, target=target, precision="float32")
    results = translator.translate(LINES, beam=1, split=False, length="norm")
    wanted = {line: each.text for line, each in zip(LINES, results, strict=True) if not each.flags}
    assert len(wanted) >= 4
    return TaskModel(folder, plan_for(translator).pipeline().task), wanted


@pytest.mark.slow
def test_ctranslate2_writes_the_same_text_with_a_converted_model(greedy, tmp_path, monkeypatch):
    model, wanted = greedy
    conversion.convert(model.checkpoint(), model.start(), tmp_path, "float32")
    for hidden in "torch", "transformers":  # The adapter hides them, and this brings them back.
        monkeypatch.setitem(sys.modules, hidden, sys.modules[hidden])
    threads = {"inter_threads": 1, "intra_threads": 1}
    translate = with_ctranslate2.load(
        model, folder=str(tmp_path), precision="float32", batch=4, beam=1, **threads
    )
    assert translate(list(wanted)) == list(wanted.values())


@pytest.mark.slow
def test_transformers_writes_the_same_text(greedy):
    model, wanted = greedy
    translate = with_transformers.load(model, threads=1, batch=4, beam=1)
    assert translate(list(wanted)) == list(wanted.values())


@pytest.mark.slow
def test_transformers_writes_the_same_text_with_a_decoder_only_model(decoder):
    folder = str(decoder("qwen3"))
    translator = Translator(folder, source="en", target="de", precision="float32")
    results = translator.translate(LINES, beam=1, split=False, length="norm")
    wanted = {line: each.text for line, each in zip(LINES, results, strict=True) if not each.flags}
    assert len(wanted) >= 4
    model = TaskModel(folder, plan_for(translator).pipeline().task)
    translate = with_transformers.load(model, threads=1, batch=4, beam=1)
    assert translate(list(wanted)) == list(wanted.values())


def test_each_rival_that_cannot_run_a_decoder_only_model_says_why(decoder, monkeypatch):
    model = TaskModel(str(decoder("qwen3")), Task("en", "de", ""))
    checkpoint = model.checkpoint()
    ctranslate2, transformers = RIVALS
    assert "decoder-only" in ctranslate2.obstacle(model)
    assert transformers.obstacle(model) is None
    monkeypatch.setattr(machine, "usable_memory", lambda: 4 * checkpoint.spec.parameters())
    assert "memory" in transformers.obstacle(model)


@pytest.mark.parametrize(
    ("folder", "reason"),
    [
        ("marian/student", "SSRU"),
        ("stored/2-recurrent/run", "recurrent"),
        ("stored/3-length-encoding/run", "told a length"),
    ],
)
def test_what_ctranslate2_cannot_run_is_named(folder, reason):
    assert reason in conversion.obstacle(load_checkpoint(ROOT / "tests/fixtures" / folder).spec)


def test_the_fastest_of_each_group_of_settings_is_kept():
    def seconds_with(settings):
        return abs(settings["batch"] - 16) + settings["intra_threads"]

    assert fastest_settings(with_ctranslate2.choices(8), seconds_with) == {
        "inter_threads": 8,
        "intra_threads": 1,
        "batch": 16,
    }
