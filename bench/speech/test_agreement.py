"""In float32, the drop-in replacements must give their originals' tokens and word timestamps."""

import itertools
import warnings

import ctranslate2 as theirs
import numpy as np
import pytest
import torch
from faster_whisper import WhisperModel
from faster_whisper.tokenizer import Tokenizer
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

import lenbeam
from lenbeam._util import machine
from lenbeam.compat import ctranslate2 as ours
from lenbeam.speech.features import HOP_SAMPLES, SAMPLE_RATE, log_mel

SEARCHES = list(itertools.product([1, 5], [False, True]))  # The beam, and whether with timestamps.
FRAMES = 3000


def describe(beam, timestamps):
    return f"same tokens, beam {beam}, {'with' if timestamps else 'no'} timestamps"


@pytest.mark.parametrize("size", ["tiny", "base"])
def test_against_ctranslate2(converted_whisper, clips, figures, size):
    folder, threads = converted_whisper(size), machine.usable_cores()
    wrapper = WhisperModel(folder, compute_type="float32", cpu_threads=threads)
    sides = [
        (theirs, wrapper.model),
        *((ours, ours.models.Whisper(folder, compute_type=each)) for each in ("float32", "int8")),
    ]
    same, near = {search: [] for search in SEARCHES}, {"float32": [], "int8": []}
    for clip in clips("english") + clips("fleurs"):
        samples = clip.samples[: FRAMES * HOP_SAMPLES]
        features = np.ascontiguousarray(log_mel(samples, 80, FRAMES).T[None])
        encoded = [(model, model.encode(m.StorageView.from_array(features))) for m, model in sides]
        tokenizer = Tokenizer(wrapper.hf_tokenizer, True, "transcribe", clip.language)
        for beam, timestamps in SEARCHES:
            prompt = wrapper.get_prompt(tokenizer, [], without_timestamps=not timestamps)
            wanted, found = (
                model.generate(window, [prompt], beam_size=beam)[0].sequences_ids[0]
                for model, window in encoded[:2]
            )
            same[beam, timestamps].append(found == wanted)

        text, times = [token for token in wanted if token < tokenizer.eot], []
        for wrapper.model, window in encoded:
            (words,) = wrapper.find_alignment(
                tokenizer, [text], window, len(samples) // HOP_SAMPLES
            )
            times.append(np.array([(word["start"], word["end"]) for word in words]))
        for shares, own in zip(near.values(), times[1:], strict=True):
            shares += (abs(own - times[0]).reshape(-1, 2) < 0.0401).all(axis=1).tolist()

    for search, each in same.items():
        figures.at_least(describe(*search), 100 * np.mean(each), 98, goal=98)
    figures.at_least("words within 40 ms, float32", 100 * np.mean(near["float32"]), 99, goal=95)
    figures.at_least("words within 40 ms, int8", 100 * np.mean(near["int8"]), 90, goal=95)


@pytest.mark.parametrize("size", ["tiny", "base"])
def test_against_transformers(clips, figures, size):
    name = f"openai/whisper-{size}"
    original, model = (WhisperForConditionalGeneration.from_pretrained(name) for _ in range(2))
    lenbeam.accelerate(model)
    warnings.filterwarnings("error", "lenbeam does not support")
    extractor, same = WhisperFeatureExtractor.from_pretrained(name), {each: [] for each in SEARCHES}
    for clip in clips("english") + clips("fleurs"):
        features = extractor(clip.samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        for beam, timestamps in SEARCHES:
            options = {"num_beams": beam, "return_timestamps": timestamps}
            options |= {"language": clip.language, "max_new_tokens": 128}
            wanted, found = (each.generate(**features, **options) for each in (original, model))
            same[beam, timestamps].append(torch.equal(found, wanted))
    for search, each in same.items():
        figures.at_least(describe(*search), 100 * np.mean(each), 98, goal=98)
