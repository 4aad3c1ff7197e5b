"""The drop-in replacement for Whisper against CTranslate2, and faster-whisper on it."""

import random
import sys

import ctranslate2 as theirs
import numpy as np
import pytest
from huggingface_hub import snapshot_download

from lenbeam import ModelError, OptionError
from lenbeam.compat import ctranslate2 as ours
from lenbeam.models.loading import load_speech_model
from lenbeam.speech.requests import task_tokens
from tests.support.networks.speech import SAID, TINY, convert_whisper, recorded_samples, words_of

FEATURES = np.random.default_rng(0).standard_normal((2, 80, 100), np.float32)
EVERYTHING = {"return_scores": True, "return_no_speech_prob": True, "max_length": 30}


@pytest.fixture(scope="module")
def folder(tiny_whisper, tmp_path_factory):
    return convert_whisper(tiny_whisper, tmp_path_factory.mktemp("converted"))


@pytest.fixture(scope="module")
def model(folder):
    return load_speech_model(folder)


@pytest.fixture(scope="module")
def both(folder):
    """Theirs and ours, each with the encoded features."""
    pairs = [(each, each.models.Whisper(folder, intra_threads=1)) for each in (theirs, ours)]
    return [(whisper, whisper.encode(m.StorageView.from_array(FEATURES))) for m, whisper in pairs]


def random_call(chance, model):
    special, task = model.special, task_tokens(model, "de")
    prompt = chance.choice([[], [special.previous, 40, 41]]) + chance.choice([task, task[:1]])
    prompt += chance.choice([[], [], [special.no_timestamps], [special.first_timestamp, 50, 51]])
    beam = chance.choice([1, 2, 5])
    options = {
        "patience": 2 if beam > 1 else 1,
        "num_hypotheses": min(beam, 2),
        "length_penalty": chance.choice([0, 0.5]),
        "repetition_penalty": 1.5,
        "no_repeat_ngram_size": 2,
        "max_initial_timestamp_index": 12,
        "suppress_blank": False,
        "suppress_tokens": chance.choice([[], [-1, *range(60, 200)], [*range(100)]]),
    }
    chosen = {name: value for name, value in options.items() if chance.random() < 0.4}
    return prompt, {"beam_size": beam, **chosen}


def test_generate_gives_their_tokens_and_scores(both, model):
    chance = random.Random(0)
    for _ in range(40):
        prompt, options = random_call(chance, model)
        wanted, found = (w.generate(e, [prompt] * 2, **EVERYTHING, **options) for w, e in both)
        for one, right in zip(found, wanted, strict=True):
            assert one.sequences_ids == right.sequences_ids, (prompt, options)
            assert one.sequences == right.sequences
            assert one.scores == pytest.approx(right.scores, abs=1e-4, rel=1e-5)
            assert one.no_speech_prob == pytest.approx(right.no_speech_prob, rel=1e-3)


def test_it_takes_features_and_strings_and_may_answer_later(both, model):
    (_, (whisper, encoded)), task = both, task_tokens(model, "fr")
    wanted = whisper.generate(encoded, [task] * 2)
    words = [model.vocabulary[token] for token in task]
    later = whisper.generate(ours.StorageView.from_array(FEATURES), [words] * 2, asynchronous=True)
    assert [each.result() for each in later] == wanted
    assert (wanted[0].scores, wanted[0].no_speech_prob) == ([], 0)
    assert encoded.shape == both[0][1].shape


def test_samples_differ_follow_the_seed_and_come_best_first(both, model):
    (_, (whisper, encoded)), prompts = both, [task_tokens(model, "en")] * 2
    options = {"beam_size": 1, "num_hypotheses": 4, "sampling_topk": 0, "sampling_temperature": 0.8}
    runs = []
    for seed in 1, 1, 2:
        ours.set_random_seed(seed)
        runs.append(whisper.generate(encoded, prompts, **options, **EVERYTHING)[0])
    assert runs[0] == runs[1] != runs[2]
    assert len(set(map(tuple, runs[0].sequences_ids))) == 4
    assert runs[0].scores == sorted(runs[0].scores, reverse=True)


@pytest.mark.parametrize("frames", [[100, 61], [40, 90]])
def test_align_gives_their_paths(both, model, frames):
    texts = [[5, 80, 33, 9, 120], [17]]
    wanted, found = (w.align(e, task_tokens(model, "en"), texts, frames) for w, e in both)
    for one, right in zip(found, wanted, strict=True):
        assert one.alignments == right.alignments
        assert one.text_token_probs == pytest.approx(right.text_token_probs, rel=1e-3)


def test_bad_calls_name_their_cause(both, model, folder):
    (_, (whisper, encoded)), task = both, task_tokens(model, "en")
    for features, cause in [(FEATURES[:, :7], "the shape"), (FEATURES * np.nan, "NaN")]:
        with pytest.raises(OptionError, match=cause):
            whisper.encode(ours.StorageView.from_array(features))
    for prompts, options, cause in [
        ([task], {}, "1 entries, for 2 windows"),
        ([[5], [5]], {}, "startoftranscript"),
        ([[*task, 9999]] * 2, {}, "9999"),
        ([[5] * 50 + task] * 2, {}, "fills the max_length"),
        ([task] * 2, {"return_logits_vocab": True}, "does not support"),
    ]:
        with pytest.raises(OptionError, match=cause):
            whisper.generate(encoded, prompts, **options)
    with pytest.raises(OptionError, match="at most 35"):
        whisper.align(encoded, task, [[5] * 36] * 2, 100)
    with pytest.raises(OptionError, match="as an array"):
        np.array(encoded)
    with pytest.raises(ModelError, match=r"ctranslate2\.models\.Whisper"):
        ours.Translator(folder)


@pytest.fixture
def faster_whisper(monkeypatch):
    """Imported anew, after `install`."""
    for name in [
        name for name in sys.modules if name.startswith(("faster_whisper", "ctranslate2"))
    ]:
        monkeypatch.delitem(sys.modules, name)
    ours.install()
    import faster_whisper

    yield faster_whisper
    for name in [
        name for name in sys.modules if name.startswith(("faster_whisper", "ctranslate2"))
    ]:
        del sys.modules[name]


@pytest.mark.slow
def test_faster_whisper_runs_unchanged(faster_whisper):
    path = snapshot_download(
        TINY, allow_patterns=["*config.json", "tokenizer.json", "*.safetensors"]
    )
    model, samples = faster_whisper.WhisperModel(path, compute_type="int8"), recorded_samples()
    assert isinstance(model.model, ours.models.Whisper)

    segments, info = model.transcribe(samples, word_timestamps=True)
    words = [word for segment in segments for word in segment.words]
    assert words_of("".join(word.word for word in words)) == words_of(SAID)
    assert (info.language, info.language_probability > 0.9) == ("en", True)
    assert words[3].end < 1.6 < words[4].end  # The pause between the sentences.

    # No transcript is so likely, so it falls back on sampling.
    segments, _ = model.transcribe(samples, log_prob_threshold=0, temperature=[0, 0.2])
    assert {segment.temperature for segment in segments} == {0.2}

    pipeline = faster_whisper.BatchedInferencePipeline(model)
    clips = [{"start": 0, "end": 1.6}, {"start": 1.6, "end": 5.4}]
    segments, _ = pipeline.transcribe(samples, clip_timestamps=clips, multilingual=True)
    assert words_of("".join(segment.text for segment in segments)) == words_of(SAID)
