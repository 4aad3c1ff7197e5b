"""Tiny models that read audio, windows for them, and a few seconds of speech."""

import functools
import io
import json
import random
import re
from dataclasses import replace

import numpy as np
import torch

from lenbeam._native import Stop
from lenbeam.backends.requests import Draws, Prefix, Probe, ScoreRequest, Stopping, Timestamps
from lenbeam.length import NoPenalty
from lenbeam.options import Sampling
from lenbeam.speech.windows import Thinning, window_of_features
from tests.support.networks import models
from tests.support.paths import FIXTURES

# Piper's voice en_US-ljspeech-medium says it. That was trained on LJ Speech, in the public domain.
RECORDING = FIXTURES / "speech" / "house.opus"
SAID = "The house is small. The train leaves early in the morning, and we will be there."
TINY = "openai/whisper-tiny"
RATE = 16_000

EOS, FIRST_TIMESTAMP = 150, 161
# Its window has two blocks of keys, and the second is not full.
WHISPER_LIKE = replace(
    models.POST_NORM,
    mel_bins=7,
    max_source=150,
    heads=2,
    head_width=64,
    attention_scale=0.125,
    pre_norm=True,
    final_norm=True,
    activation="gelu",
    embedding_scale=1.0,
    output_bias=False,
    eos=EOS,
)


@functools.cache
def recorded_samples():
    from faster_whisper import decode_audio

    return decode_audio(str(RECORDING))


def words_of(text):
    """Without case or punctuation, on which int8 may fall either way."""
    return re.findall(r"\w+", text.lower())


def random_window(spec, seed=0, sound=20, thinning=None, frames=None):
    shape = frames or 2 * spec.max_source, spec.mel_bins
    features = np.random.default_rng(seed).standard_normal(shape, np.float32)
    return window_of_features(features, sound, thinning)


def speech_requests(spec, count):
    """Searches with random rules, and then scores, on whole, thinned and cut windows."""
    windows = [
        random_window(spec, 0),
        random_window(spec, 1, thinning=Thinning(5, 9)),
        random_window(spec, 2, frames=61),
    ]
    chance = random.Random(0)
    searches = [_random_search(chance, spec, windows[index % 3]) for index in range(count)]
    target = chance.choices(range(spec.vocabulary), k=27)
    return [
        ScoreRequest(windows[0], 3, target, attends=True),
        ScoreRequest(windows[1], 3, target[:5], attends=True, heads=(3, 0), apart=True),
        *searches,
    ]


def _random_search(chance, spec, window):
    prefix = tuple(chance.choices(range(spec.vocabulary), k=chance.choice([0, 1, 4])))
    beam = chance.choice([1, 2, 5, 7])
    plain = models.request([0], beam=beam, n_best=beam, cap=len(prefix) + 10, policy=NoPenalty())
    bans = plain.bans._replace(
        tokens=(2, 64, EOS + 3, FIRST_TIMESTAMP + 30),
        at_start=tuple(chance.sample(range(spec.vocabulary), chance.choice([0, 60]))),
        unseen=chance.randint(0, len(prefix) + 1),
        no_repeat_ngram=chance.choice([0, 0, 2]),
        repetition_penalty=chance.choice([1, 1, 1.7]),
        on_logits=chance.random() < 0.6,
        renormalize=chance.random() < 0.3,
    )
    timestamps = Timestamps(FIRST_TIMESTAMP, chance.choice([0, 12, 12, 99]))
    sampling = Sampling(seed=chance.randint(0, 99), top_k=chance.choice([None, 4]))
    return replace(
        plain,
        source=window,
        prefix=Prefix(prefix, scored=chance.random() < 0.3),
        bans=bans,
        stopping=Stopping(Stop.count),
        draws=Draws.of(sampling, window, 0, plain.cap) if beam == 1 else None,
        heads=chance.choice([(), (1, 2, 3)]),
        timestamps=timestamps if chance.random() < 0.85 else None,
        probe=Probe(chance.randint(0, len(prefix)), (EOS + 3, 5, FIRST_TIMESTAMP)),
    )


def speech_weights(spec):
    """EOS is made likelier, so that some searches end before their cap."""
    weights = models.random_weights(spec.weight_shapes())
    weights["embedding.weight"][EOS] *= 1.5
    return weights


def assert_int8_scores_follow(found, wanted):
    """Some 20 products, each 1.5% off, leave logits with a spread of 1.6 about 0.1 off."""
    for rough, right in zip(found, wanted, strict=True):
        errors = np.subtract(rough.log_probabilities, right.log_probabilities)
        assert abs(errors).mean() < 0.1
        assert abs(rough.attention - right.attention).sum() < 0.1 * right.attention.sum()


def save_whisper(folder, *, languages=("en", "de", "fr"), words=256, **changes):
    """Saves a Whisper model with random weights and a tokenizer of bytes, as transformers does."""
    from tokenizers import Tokenizer, decoders, pre_tokenizers
    from tokenizers.models import BPE
    from transformers import GenerationConfig, WhisperConfig, WhisperForConditionalGeneration

    sizes = {"d_model": 32, "max_source_positions": 50, "max_target_positions": 40}
    for stack in "encoder", "decoder":
        sizes |= {f"{stack}_layers": 2, f"{stack}_attention_heads": 2, f"{stack}_ffn_dim": 48}
    sizes |= changes
    pieces = sorted(pre_tokenizers.ByteLevel.alphabet())
    pieces += [f"word{number}" for number in range(words - len(pieces))]
    tokenizer = Tokenizer(BPE({piece: index for index, piece in enumerate(pieces)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tasks = "translate", "transcribe", "startoflm", "startofprev", "nospeech", "notimestamps"
    names = ["endoftext", "startoftranscript", *languages, *tasks]
    tokenizer.add_special_tokens([f"<|{name}|>" for name in names])
    ids = {name: words + index for index, name in enumerate(names)}

    tokens = dict.fromkeys(["eos_token_id", "pad_token_id", "bos_token_id"], words)
    tokens["decoder_start_token_id"] = ids["startoftranscript"]
    size = words + len(names) + sizes["max_source_positions"] + 1
    config = WhisperConfig(vocab_size=size, begin_suppress_tokens=None, **sizes, **tokens)
    torch.manual_seed(0)
    model = WhisperForConditionalGeneration(config)
    with torch.no_grad():  # As they begin, they would write one token whatever they heard.
        for name, parameter in model.named_parameters():
            if parameter.ndim == 1:
                parameter.add_(0.1 * torch.randn_like(parameter))
            elif "embed_" in name:
                parameter.normal_(std=2 / config.d_model**0.5)
            else:
                parameter.normal_(std=1.5 / parameter[0].numel() ** 0.5)
    model.generation_config = GenerationConfig(
        max_length=sizes["max_target_positions"],
        suppress_tokens=[1, 7, ids["startoftranscript"], ids["startofprev"], ids["nospeech"]],
        begin_suppress_tokens=[220, words],
        alignment_heads=[[0, 1], [1, 0]],
        is_multilingual=True,
        lang_to_id={f"<|{code}|>": ids[code] for code in languages},
        task_to_id={task: ids[task] for task in tasks[:2]},
        no_timestamps_token_id=ids["notimestamps"],
        prev_sot_token_id=ids["startofprev"],
        max_initial_timestamp_index=10,
        **tokens,
    )
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"tokenizer_class": "WhisperTokenizer"})
    )
    return folder


def convert_whisper(source, folder, quantization=None):
    from ctranslate2.converters import TransformersConverter

    converter = TransformersConverter(str(source), copy_files=["tokenizer.json"])
    return converter.convert(str(folder), quantization=quantization, force=True)


def tone(seconds, rate=RATE):
    return (0.3 * np.sin(2 * np.pi * 440 * np.arange(seconds * rate) / rate)).astype(np.float32)


def noise(seconds):
    return 0.05 * np.random.default_rng(0).standard_normal(seconds * RATE, np.float32)


def media(
    samples, container, codec, *, rate=RATE, layout="mono", options=None, video_seconds=0, delay=0
):
    """Returns a file with those samples in each channel, if any, and perhaps a black picture."""
    import av

    file = io.BytesIO()
    with av.open(file, "w", container, options=options) as output:
        video = output.add_stream("mpeg4", 1, width=16, height=16) if video_seconds else None
        sound = None if samples is None else output.add_stream(codec, rate, layout=layout)
        output.start_encoding()
        if video:
            black = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            for second in range(video_seconds):
                black.pts = second
                output.mux(video.encode(black))
            output.mux(video.encode(None))
        if sound and len(samples):
            channels = np.repeat(samples, len(av.AudioLayout(layout).channels))[None]
            frame = av.AudioFrame.from_ndarray(channels, "flt", layout)
            frame.sample_rate, frame.pts = rate, delay * rate
            output.mux(sound.encode(frame) + sound.encode(None))
    return file.getvalue()
