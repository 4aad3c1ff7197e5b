"""Ensembles, averages of checkpoints, and a user's own model."""

import runpy
import shutil
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import torch

from lenbeam import ModelError, OptionError, Translator
from lenbeam.models.loading import load_checkpoint
from lenbeam.training.averaging import average
from lenbeam.training.checkpoints import Checkpoints, read_checkpoint
from lenbeam.training.config import read_config
from lenbeam.training.run import train
from lenbeam.translator import plan_for
from tests.support.networks import toy
from tests.support.paths import ROOT


class Fixed:
    """Whatever it reads, it writes a, b or EOS with the same probabilities."""

    vocabulary: ClassVar = ["a", "b", "</s>", "<pad>"]
    start = pad = 3
    eos = 2

    def __init__(self, *shares, cut=list):
        self.logits, self.cut, self.sources = torch.tensor([*shares, 1e-9]).log() + 5, cut, []

    def tokenize(self, text):
        return ["ab".index(letter) for letter in self.cut(text)]

    def tokenize_target(self, text):
        return ["ab".index(letter) for letter in text]

    def detokenize(self, tokens):
        return "".join(self.vocabulary[token] for token in tokens)

    def encode(self, source, sizes):
        self.sources += source.tolist()

    def step(self, state, tokens):
        return self.logits.expand(len(tokens), -1), state

    def reorder(self, state, parents):
        return state


@pytest.mark.parametrize("backend", ["torch", "reference"])
@pytest.mark.parametrize("kind", ["linear", "log-linear"])
def test_the_two_mixtures(backend, kind):
    one, other = np.array([0.7, 0.2, 0.1]), np.array([0.1, 0.3, 0.6])
    wanted = 0.75 * one + 0.25 * other if kind == "linear" else one**0.75 * other**0.25
    translator = Translator(
        [Fixed(*one), Fixed(*other)], weights=[3, 1], ensemble=kind, backend=backend
    )
    (score,) = translator.score(["a"], ["ab"])
    assert score.log_probabilities == pytest.approx(np.log(wanted / wanted.sum()), abs=1e-5)


def test_each_member_cuts_the_source_in_its_own_way():
    members = [Fixed(0.1, 0.1, 0.8), Fixed(0.1, 0.1, 0.8, cut=lambda text: text[::-2])]
    Translator(members).translate(["aab", "b"], split=False)
    assert members[0].sources == [[0, 0, 1, 2], [1, 2, 3, 3]]
    assert members[1].sources == [[1, 0, 2], [1, 2, 3]]


@pytest.fixture(scope="module")
def mixed(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recurrent")
    train(
        read_config(toy.write_config(folder, "baseline", {"architecture": "recurrent"}, steps=60))
    )
    return [trained("cross-concat"), folder / "run"]


@pytest.mark.parametrize("kind", ["linear", "log-linear"])
def test_a_transformer_and_a_recurrent_model_mix(mixed, kind):
    sources = toy.pairs(25, seed=2)[0]
    found, wanted = (
        Translator(mixed, ensemble=kind, backend=name).translate(sources, attention=True)
        for name in ("auto", "reference")
    )
    assert [(t.text, t.predicted_length) for t in found] == [
        (t.text, t.predicted_length) for t in wanted
    ]
    assert [t.score for t in found] == pytest.approx([t.score for t in wanted], abs=1e-4)
    assert found[3].attention[0].weights == pytest.approx(
        np.array(wanted[3].attention[0].weights), abs=1e-5
    )


def test_the_command_takes_several_models(lenbeam, mixed):
    arguments = "--model", mixed[0], "--model", mixed[1], "--weight", 9, "--weight", 1
    assert lenbeam("translate", *arguments, stdin=b"ka pe").stdout == b"one big old cat\n"


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"weights": [1]}, OptionError, "one weight for each model, so 2"),
        ({"weights": [1, 0]}, OptionError, "number above 0"),
        ({"ensemble": "mean"}, OptionError, "linear, log-linear"),
        ({"precision": "int8"}, OptionError, "on the torch back end"),
        ({"backend": "native"}, OptionError, "an ensemble runs on the torch"),
    ],
)
def test_a_bad_ensemble(mixed, options, error, message):
    with pytest.raises(error, match=message):
        Translator(mixed, **options)


def test_members_must_share_a_target_vocabulary(mixed):
    with pytest.raises(ModelError, match="different target vocabularies"):
        Translator([mixed[0], Fixed(0.1, 0.1, 0.8)])


def test_an_average_is_the_mean_and_runs_on_the_native_engine(lenbeam, mixed, tmp_path):
    paths = Checkpoints(mixed[0]).paths()[-2:]
    assert lenbeam("average", *paths, "-o", tmp_path / "mean").returncode == 0
    model, (one, other) = load_checkpoint(tmp_path / "mean"), (read_checkpoint(p)[1] for p in paths)
    for name in model.spec.weight_shapes():
        np.testing.assert_allclose(
            model.read(name), (one[f"model.{name}"] + other[f"model.{name}"]) / 2, atol=1e-7
        )
    (found,) = Translator(tmp_path / "mean", backend="native").translate(["ka mi"], length="prior")
    assert found.text == "one red"


def test_untrained_weights_are_left_out_of_an_average(tmp_path, capsys):
    train(read_config(toy.write_config(tmp_path, "baseline", steps=1)))
    untrained, last = Checkpoints(tmp_path / "run").paths()
    average([untrained, last], tmp_path / "mean")
    assert f"skipping {untrained}" in capsys.readouterr().err
    found = load_checkpoint(tmp_path / "mean").read("embedding.weight")
    assert (found == read_checkpoint(last)[1]["model.embedding.weight"]).all()
    with pytest.raises(ModelError, match="no trained checkpoint"):
        average([untrained], tmp_path / "none")


def test_what_cannot_be_averaged(mixed, tiny_t5, tmp_path):
    last, output = Checkpoints(mixed[0]).paths()[-1], tmp_path / "mean"
    with pytest.raises(ModelError, match=r"cannot be averaged: the weight \S+ is"):
        average([last, mixed[1]], output)
    with pytest.raises(ModelError, match="not made by `lenbeam train`"):
        average([tiny_t5], output)
    with pytest.raises(ModelError, match="needs its run's vocabulary"):
        average([Path(shutil.copy(last, tmp_path))], output)
    with pytest.raises(OptionError, match="not an empty folder"):
        average([last], mixed[0])
    assert not output.exists()


@pytest.mark.slow
def test_the_example_of_an_own_model(capsys):
    runpy.run_path(ROOT / "examples" / "own_model.py", run_name="__main__")
    assert capsys.readouterr().out.split() == ["137", "099", "245"]


def test_an_own_model_gets_the_length_policies():
    class Predicting(Fixed):
        def predict_length(self, state):
            return torch.tensor([5.2])

    translator = Translator(Predicting(0.5, 0.1, 0.4))
    found = [
        translator.translate(["a"], beam=1, length=name, split=False)[0]
        for name in ("auto", "none")
    ]
    assert [(each.text, each.predicted_length) for each in found] == [("a" * 5, 5), ("a" * 16, 5)]


def test_own_models_of_one_shape_do_not_share_a_journal():
    translators = Translator(Fixed(0.7, 0.2, 0.1)), Translator(Fixed(0.1, 0.3, 0.6))
    first, second = (plan_for(translator).pipeline() for translator in translators)
    assert first.identity != second.identity


def test_an_own_tokenizer_sees_only_the_users_text():
    model = Fixed(0.1, 0.1, 0.8)  # Which knows two letters, and fails on any other.
    Translator(model).translate(["abba"], beam=1)
    assert model.sources[0] == [0, 1, 1, 0, 2]


@pytest.mark.parametrize(
    ("name", "value"),
    [("unknown", "<unk>"), ("unknown", 99), ("max_source", None), ("max_target", 0)],
)
def test_a_faulty_attribute_of_an_own_model_is_named(name, value):
    setattr(model := Fixed(0.1, 0.1, 0.8), name, value)
    with pytest.raises(ModelError, match=f"{name} must be"):
        Translator(model)


def test_a_faulty_own_model_is_told_why():
    with pytest.raises(ModelError, match=r"this Linear .* lacks vocabulary, start"):
        Translator(torch.nn.Linear(1, 1))
    with pytest.raises(ModelError, match=r"logits of the shape \(4, 4\)"):
        Translator(Fixed(0.5, 0.5)).translate(["a"], split=False)
    with pytest.raises(OptionError, match="no attention"):
        Translator(Fixed(0.1, 0.1, 0.8)).translate(["a"], attention=True)
