"""Models that are told how much remains, from their config to their translations."""

import random

import pytest
import torch

from lenbeam import Flag, OptionError, Translator
from lenbeam.backends.native.backend import NativeBackend
from lenbeam.training.config import read_config
from lenbeam.training.countdown import noisy_bounds
from lenbeam.training.run import train
from tests.support.networks import toy

LONGER = {"red": "dark red", "sun": "the hot sun", "two": "just two", "one": "only one"}


def write_config(folder, variant, unit, steps):
    """In this toy language, four words also have a longer translation."""
    model = {"length_encoding": unit}
    every = {"validate_every": steps, "checkpoint_every": steps}
    path = toy.write_config(folder, variant, model, "words", steps=steps, dropout=0, **every)
    chance = random.Random(0)
    lines = (folder / "train.en").read_text().splitlines()
    with (folder / "train.en").open("w") as file:
        for line in lines:
            words = [chance.choice([word, LONGER.get(word, word)]) for word in line.split()]
            print(*words, file=file)
    return path


@pytest.fixture(scope="module")
def told(once):
    def get(unit, variant="no-connection", steps=400):
        def fill(folder):
            train(read_config(write_config(folder, variant, unit, steps)))

        return once(f"told-{unit}-{variant}", fill) / "run"

    return get


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["native", "torch", "reference"])
def test_it_writes_as_many_tokens_as_it_is_asked_for(told, backend):
    translator = Translator(told("tokens"), backend=backend, precision="float32")
    translations = translator.translate(["ka lo"] * 2, target_lengths=[3, 5])
    assert [each.text for each in translations] == ["one two", "only one just two"]
    assert not any(each.flags for each in translations)


@pytest.mark.slow
@pytest.mark.parametrize("length", [2, 4, 30])
def test_a_length_out_of_reach_is_flagged_and_the_text_is_whole(told, length):
    (translation,) = Translator(told("tokens")).translate(["ri pe"], target_lengths=length)
    assert translation.text == "far from the sea big old cat"
    assert translation.flags == {Flag.LENGTH_MISSED}


@pytest.mark.slow
def test_a_length_is_not_met_by_stopping_within_the_sentence(told):
    """This model writes no full stop, so to a source with one all its wordings seem cut."""
    translator = Translator(told("tokens"))
    whole, cut = translator.translate(["ka lo", "ka lo."], target_lengths=4, split=False)
    assert (whole.length, whole.flags) == (4, set())
    assert cut.length != 4 and Flag.LENGTH_MISSED in cut.flags


@pytest.mark.slow
def test_a_budget_takes_one_more_search_which_is_told_of_it(told, monkeypatch):
    translator = Translator(told("characters"))
    budgets = []
    submit = NativeBackend.submit

    def watched(backend, requests, **options):
        budgets.extend(each for each in requests if getattr(each, "budget", None))
        return submit(backend, requests, **options)

    monkeypatch.setattr(NativeBackend, "submit", watched)
    translator.translate(["ri pe"], max_chars=24, beam=1)
    (request,) = budgets
    assert int(request.countdown.most) == 25  # The first token's width has a space.


@pytest.mark.slow
def test_with_no_head_it_must_be_given_a_length(told):
    translator = Translator(told("tokens", "baseline", steps=2))
    with pytest.raises(OptionError, match="no length head, so it needs target_lengths"):
        translator.translate(["ka lo"])
    assert translator.translate(["ka lo"], target_lengths=3)[0].predicted_length == 3


@pytest.mark.parametrize(
    ("variant", "architecture", "cause"),
    [
        ("no-connection", "recurrent", 'needs architecture = "transformer"'),
        ("length-only", "transformer", "needs a decoder"),
    ],
)
def test_what_it_needs_is_named(tmp_path, variant, architecture, cause):
    model = {"architecture": architecture, "length_encoding": "tokens"}
    with pytest.raises(OptionError, match=rf"line \d+: model.length_encoding {cause}"):
        read_config(toy.write_config(tmp_path, variant, model))


def test_the_bounds_of_training_contain_the_length_and_are_of_every_kind():
    torch.manual_seed(0)
    least, most = noisy_bounds(torch.full([1000], 20.0), "tokens").unbind(dim=1)
    assert (least <= 20).all() and (most >= 20).all()
    kinds = least == most, most.isinf(), (least <= 0) & most.isfinite(), (least > 0) & (most > 22)
    assert all(50 < kind.sum() < 500 for kind in kinds)
