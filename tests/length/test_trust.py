"""`auto` gives a predicted length only the weight that the head's errors deserve."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from lenbeam import Translator
from lenbeam.evaluation.alpha import tune_trust
from lenbeam.length.trust import Trust
from lenbeam.models.predictor import Predictor
from lenbeam.text.parallel import ParallelText
from lenbeam.training.predictor.own_translations import with_phrases
from tests.support.networks import toy
from tests.support.paths import FIXTURES

FORMATS = FIXTURES / "stored"
MODEL, PREDICTOR = FORMATS / "2/run", FORMATS / "3/predictor.safetensors"
LABELS = ["Basket", "Checkout", "Price", "Log out", "Add to basket", "Shipping address", "Total"]


@pytest.mark.parametrize(("spread", "decay"), [(0.5, 0.4), (0.2, 0.0)])
def test_the_spread_of_errors_is_found(spread, decay):
    random = np.random.default_rng(0)
    sizes = random.integers(2, 60, 20_000)
    true = 100.0 * sizes
    found = Trust.of(sizes, true * np.exp(random.normal(0, spread / sizes**decay)), true)
    assert (found.spread, found.decay) == pytest.approx((spread, decay), abs=0.02)


def test_a_head_that_was_never_wrong_still_rounds():
    lengths = np.full(5, 4)
    assert Trust.of(lengths, lengths, lengths).spread_at(4) == pytest.approx(12**-0.5 / 4)


def test_the_weight_grows_from_nothing_to_alpha():
    weights = [Trust(0.6, 0.5, alpha=10).weight(size) for size in (1, 16, 32, 160)]
    assert weights == pytest.approx([0, 0, 5, 9])


@pytest.mark.parametrize("backend", ["native", "reference", "torch"])
def test_auto_is_norm_with_the_weighted_bonus(backend):
    translator = Translator(MODEL, predictor=PREDICTOR, backend=backend, precision="float32")
    sources, trust = ["ka", "ri mi", "pe lo nu"], Predictor.read(PREDICTOR).facts.head.trust
    found = translator.translate(sources)
    scores = translator.score(sources, [each.text for each in found])
    weights = [trust.weight(len(source.split()) + 1) for source in sources]
    assert 0 == weights[0] < weights[1] < weights[2]
    assert found[0] == translator.translate(sources, length="norm")[0]
    assert any(each.length != each.predicted_length for each in found[1:])
    for each, score, weight in zip(found, scores, weights, strict=True):
        bonus = weight * math.log(each.length / each.predicted_length)
        assert each.score == pytest.approx((score.log_probability + bonus) / each.length, abs=1e-5)


def test_a_callers_lengths_are_trusted_fully():
    found, wanted = (
        Translator(MODEL, predictor=each).translate(["ka", "ri mi"], target_lengths=9)
        for each in (PREDICTOR, False)
    )
    assert found == wanted


@pytest.mark.parametrize(
    ("helped", "alpha"),
    [
        ("we take the early train to Berlin today", 3),
        ("we take the early train", 0),  # The same.
        ("wetake the early train toBerlin today", 0),  # Higher in chrF, and lower in BLEU.
    ],
)
def test_a_weight_must_gain_in_both_bleu_and_chrf(helped, alpha):
    def translate(_, length, split):
        return [SimpleNamespace(text=helped if length.trust.alpha else "we take the early train")]

    dev = ParallelText("", ["source"], ["we take the early train to Berlin today"])
    trust = Trust(0.5, 0.5)
    assert tune_trust(SimpleNamespace(translate=translate), dev, trust) == replace(
        trust, alpha=alpha
    )


def test_phrases_are_cut_from_the_text_and_translated(trained):
    text, translator = ParallelText("", *toy.pairs(200, seed=3)), Translator(trained("baseline"))
    mixed = with_phrases(translator, text, 2, np.random.default_rng(0))
    assert mixed.select(range(200)) == text
    assert 210 <= len(mixed) <= 220
    phrases = mixed.sources[200:]
    assert all(any(phrase in line for line in text.sources) for phrase in phrases)
    own = translator.translate(phrases, length="norm", split=False)
    assert mixed.targets[200:] == [each.text for each in own]
    # No translation is so short, so all count as made up.
    assert with_phrases(translator, text, 0.1, np.random.default_rng(0)) == text


def test_the_shipped_predictor_leaves_labels_to_norm():
    translator = Translator("google-t5/t5-small", target="de")
    auto, norm, predicted = (
        [each.text for each in translator.translate(LABELS, length=name, split=False)]
        for name in ("auto", "norm", "predicted")
    )
    assert auto == norm != predicted
