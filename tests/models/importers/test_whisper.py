"""Whisper's shapes, from both kinds of folder, against transformers."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import WhisperForConditionalGeneration

from lenbeam import ModelError, Translator
from lenbeam.backends.native.backend import NativeBackend
from lenbeam.backends.reference.backend import ReferenceBackend
from lenbeam.backends.requests import ScoreRequest
from lenbeam.models.loading import load_speech_model
from lenbeam.nn.architectures import load_model
from lenbeam.speech.requests import task_tokens
from tests.support.networks import models
from tests.support.networks.speech import convert_whisper, random_window, save_whisper

LANGUAGES = [f"l{number}" for number in range(100)]
# What sets each published shape apart, at a small width. `make speech` has them at their full size.
SHAPES = {
    "english": {"languages": LANGUAGES[:99], "words": 51_706},
    "v3": {"num_mel_bins": 128, "languages": LANGUAGES},
    "turbo": {"num_mel_bins": 128, "encoder_layers": 6, "decoder_layers": 4},
    "distilled": {"encoder_layers": 4, "decoder_layers": 2, "tie_word_embeddings": False},
}


@pytest.mark.parametrize(
    "shape", [pytest.param("english", marks=pytest.mark.slow), *list(SHAPES)[1:]]
)
def test_each_shape_gives_the_probabilities_of_transformers(tmp_path, shape):
    folder = save_whisper(tmp_path / "saved", **SHAPES[shape])
    saved, converted = map(load_speech_model, [folder, convert_whisper(folder, tmp_path / "ct2")])
    assert saved.special == converted.special
    assert saved.vocabulary == converted.vocabulary
    assert saved.aligning_heads() == converted.aligning_heads() == (1, 2)
    assert len(saved.languages()) == {"english": 0, "v3": 100}.get(shape, 3)

    window, tokens = random_window(saved.spec), [saved.special.start, 5, 9, 200, 7]
    original = WhisperForConditionalGeneration.from_pretrained(folder)
    with torch.inference_mode():
        features = torch.tensor(window.features.T[None])
        logits = original(features, decoder_input_ids=torch.tensor([tokens[:-1]])).logits[0]
    wanted = logits.log_softmax(dim=1)[range(4), tokens[1:]].tolist()
    backends = [NativeBackend(model, "float32", 1) for model in (saved, converted)]
    for backend in *backends, ReferenceBackend(load_model(saved), saved.spec.eos):
        (answer,) = backend.submit([ScoreRequest(window, tokens[0], tokens[1:])]).wait()
        assert answer.log_probabilities == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("quantization", ["int8", "float16"])
def test_a_quantised_folder_has_the_same_weights(tiny_whisper, tmp_path, quantization):
    saved = load_speech_model(tiny_whisper)
    converted = load_speech_model(convert_whisper(tiny_whisper, tmp_path, quantization))
    assert converted.is_int8 == (quantization == "int8")
    for name in saved.spec.weight_shapes():
        wanted = saved.read(name)
        np.testing.assert_allclose(converted.read(name), wanted, atol=abs(wanted).max() / 250)


def test_the_prompt_and_the_tokenizer(tiny_whisper):
    model = load_speech_model(tiny_whisper)
    prompt = [model.vocabulary[token] for token in task_tokens(model, "de", "translate")]
    assert prompt == ["<|startoftranscript|>", "<|de|>", "<|translate|>"]
    assert model.vocabulary[model.special.first_timestamp + 2] == "<|0.04|>"
    tokenizer = model.read_tokenizer()
    assert tokenizer.decode(tokenizer.encode(" Grüße")) == " Grüße"


def test_heads_that_the_model_lacks_give_way_to_the_upper_layers(tiny_whisper):
    model = load_speech_model(tiny_whisper)
    for heads in [], [(0, 1), (25, 3)]:
        assert replace(model, alignment_heads=heads).aligning_heads() == (2, 3)


def test_each_kind_of_model_names_the_command_for_the_other(tiny_whisper, tiny_t5, tmp_path):
    for folder in tiny_whisper, convert_whisper(tiny_whisper, tmp_path):
        with pytest.raises(ModelError, match="lenbeam transcribe"):
            Translator(folder)
    with pytest.raises(ModelError, match="lenbeam translate"):
        load_speech_model(tiny_t5)


def test_a_damaged_folder_is_refused_with_its_cause(tiny_whisper, tmp_path):
    folder = shutil.copytree(tiny_whisper, tmp_path / "model")
    for settings, cause in [
        ({"suppress_tokens": [9999]}, "outside the vocabulary"),
        ({"alignment_heads": [[1]]}, r"generation_config\.json cannot be read"),
    ]:
        (folder / "generation_config.json").write_text(json.dumps(settings))
        with pytest.raises(ModelError, match=cause):
            load_speech_model(folder)
    tokenizer = folder / "tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace("notimestamps", "other"))
    with pytest.raises(ModelError, match="lacks the special token"):
        load_speech_model(folder)
    models.edit_config(folder, decoder_layers=1)
    with pytest.raises(ModelError, match="only 1 layers"):
        load_speech_model(folder)
