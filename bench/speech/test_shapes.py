"""The published shapes whose weights are too large to fetch, at full size with random weights."""

import numpy as np
import pytest
import torch
from transformers import WhisperForConditionalGeneration

from lenbeam.backends.native.backend import NativeBackend
from lenbeam.backends.requests import ScoreRequest
from lenbeam.models.loading import load_speech_model
from tests.support.networks.speech import convert_whisper, random_window, save_whisper

# The width, the layers of the encoder and of the decoder, the mel bins, and the languages.
SHAPES = {
    "distil-medium.en": (1024, 24, 2, 80, 99),
    "large-v3-turbo": (1280, 32, 4, 128, 100),
    "large-v3": (1280, 32, 32, 128, 100),
}


@pytest.mark.parametrize("name", SHAPES)
def test_it_gives_the_probabilities_of_transformers(tmp_path, figures, name):
    width, encoder_layers, decoder_layers, mel_bins, languages = SHAPES[name]
    sizes = {"d_model": width, "num_mel_bins": mel_bins}
    sizes |= {"max_source_positions": 1500, "max_target_positions": 448}
    for stack, layers in ("encoder", encoder_layers), ("decoder", decoder_layers):
        sizes[f"{stack}_layers"] = layers
        sizes |= {f"{stack}_attention_heads": width // 64, f"{stack}_ffn_dim": 4 * width}
    codes, words = [f"l{number}" for number in range(languages)], 50_257 - name.endswith(".en")
    folder = save_whisper(tmp_path / "saved", languages=codes, words=words, **sizes)
    saved = load_speech_model(folder)
    assert len(saved.languages()) == (0 if name.endswith(".en") else languages)

    window, tokens = random_window(saved.spec), [saved.special.start, *range(100, 50_000, 2000)]
    with torch.inference_mode():
        inputs = {"decoder_input_ids": torch.tensor([tokens[:-1]])}
        inputs["input_features"] = torch.tensor(window.features.T[None])
        logits = WhisperForConditionalGeneration.from_pretrained(folder)(**inputs).logits[0]
    wanted = logits.log_softmax(dim=1)[range(len(logits)), tokens[1:]].numpy()

    converted = load_speech_model(convert_whisper(folder, tmp_path / "converted", "float16"))
    for model, precision, limit in (saved, "float32", 1e-3), (converted, "int8", 0.2):
        request = ScoreRequest(window, tokens[0], tokens[1:])
        (answer,) = NativeBackend(model, precision, None).submit([request]).wait()
        error = np.abs(answer.log_probabilities - wanted).mean()
        figures.at_most(f"error of a log-probability, {precision}", error, limit)
