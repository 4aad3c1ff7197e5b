"""Whisper's `generate` on lenbeam, against the original."""

import warnings
from unittest.mock import Mock

import pytest
import torch
from transformers import (
    LogitsProcessorList,
    TemperatureLogitsWarper,
    WhisperForConditionalGeneration,
    pipeline,
)

import lenbeam
from lenbeam import _native
from tests.support.networks.speech import SAID, TINY, recorded_samples, words_of

FEATURES = torch.randn(2, 80, 250, generator=torch.Generator().manual_seed(0))
SHORT = {"input_features": FEATURES[..., :100], "max_new_tokens": 12}
LONG = {"input_features": FEATURES[:1], "max_new_tokens": 8, "return_timestamps": True}
CALLS = {
    "detected": SHORT,
    "beam": SHORT | {"num_beams": 5, "language": ["de", "fr"], "task": "translate"},
    "timestamps": SHORT | {"return_timestamps": True, "language": "en"},
    "timestamps in a beam": SHORT | {"return_timestamps": True, "num_beams": 3},
    "bans": SHORT | {"repetition_penalty": 1.5, "no_repeat_ngram_size": 2, "num_beams": 2},
    "prompt": SHORT | {"prompt_ids": torch.tensor([264, 40, 41]), "language": "en"},
    "to the last position": {"input_features": FEATURES[:1, :, :100], "language": "en"},
    "long": LONG | {"condition_on_prev_tokens": True},
}


@pytest.fixture(scope="module")
def pair(tiny_whisper):
    original, model = (WhisperForConditionalGeneration.from_pretrained(tiny_whisper) for _ in "ab")
    return original, lenbeam.accelerate(model)


@pytest.fixture
def strictly():
    """A call that went to the original would prove nothing."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "lenbeam does not support")
        yield


@pytest.mark.parametrize("name", CALLS)
def test_it_gives_the_same_tokens(pair, strictly, monkeypatch, name):
    original, model = pair
    wanted = original.generate(**CALLS[name])
    encoder = Mock(side_effect=AssertionError("PyTorch ran the encoder"))
    monkeypatch.setattr(type(model.model.encoder), "forward", encoder)
    assert torch.equal(model.generate(**CALLS[name]), wanted)


def test_detection_and_each_temperature_share_one_encoding(pair, strictly):
    def encoded(**options):
        features = torch.randn_like(SHORT["input_features"])  # No earlier call has encoded them.
        _, before = _native.stages()["encoder attention"]
        # A timestamp that is sampled would otherwise start another window.
        pair[1].generate(features, max_new_tokens=12, force_unique_generate_call=True, **options)
        return _native.stages()["encoder attention"][1] - before

    again = {"temperature": (0.0, 0.5, 1.0), "compression_ratio_threshold": 0.01}
    assert encoded(**again) == encoded(language="en") > 0


@pytest.mark.parametrize(
    ("cause", "options"),
    [
        ("logprob_threshold", {"logprob_threshold": -1.0, "temperature": 0.0}),
        (
            "TemperatureLogits",
            {"logits_processor": LogitsProcessorList([TemperatureLogitsWarper(2.0)])},
        ),
    ],
)
def test_any_other_call_goes_to_the_original(pair, cause, options):
    original, model = pair
    with pytest.warns(UserWarning, match=cause):
        assert torch.equal(
            model.generate(**SHORT, **options), original.generate(**SHORT, **options)
        )


@pytest.mark.slow
def test_the_pipeline_runs_on_it(strictly):
    recognise = pipeline("automatic-speech-recognition", TINY, device="cpu")
    lenbeam.accelerate(recognise.model, precision="int8")
    found = recognise(recorded_samples().copy(), return_timestamps=True)
    assert words_of(found["text"]) == words_of(SAID)
    assert found["chunks"][0]["timestamp"][0] == 0
