"""What a short window saves and changes, in int8 at beam 5, with timestamps."""

import time

import numpy as np
import pytest
from faster_whisper import decode_audio

from bench.support.speech import Clip, noise_of_difference, word_error_rate, word_errors
from bench.support.tables import table
from lenbeam.backends.native.backend import NativeBackend
from lenbeam.backends.requests import ScoreRequest
from lenbeam.models.loading import load_speech_model
from lenbeam.speech.requests import task_tokens, transcript_request, transcript_tokens
from lenbeam.speech.windows import POSITION_SAMPLES, SHORT, Thinning, window_of

TUNING_CLIPS = 40  # The shortest, which have the most padding.
CANDIDATES = [Thinning(margin, step) for margin in (16, 64, 128) for step in (8, 16, 32)]


def transcribe(model, backend, clip, thinning):
    samples = clip.samples[: model.spec.max_source * POSITION_SAMPLES]
    window = window_of(samples, model.spec, thinning)
    request = transcript_request(model, window, task_tokens(model, clip.language), beam=5)
    (answer,) = backend.submit([request]).wait()
    return transcript_tokens(request, answer.hypotheses[0])


@pytest.mark.parametrize("name", ["english", "fleurs"])
@pytest.mark.parametrize("size", ["base", "small"])
def test_against_the_full_window(clips, figures, size, name):
    model, chosen = load_speech_model(f"openai/whisper-{size}"), clips(name)
    backend, tokenizer = NativeBackend(model, "int8", None), model.read_tokenizer()
    seconds, texts = np.zeros(2), [[], []]
    for clip in chosen:
        for index, thinning in enumerate([None, SHORT]):
            start = time.perf_counter()
            tokens = transcribe(model, backend, clip, thinning)
            seconds[index] += time.perf_counter() - start
            texts[index].append(tokenizer.decode([t for t in tokens if t < model.special.eos]))
    full, short = (word_errors(chosen, each) for each in texts)
    rates = word_error_rate(full), word_error_rate(short)
    print()
    columns = zip(["Full", "Short"], seconds, rates, strict=True)
    table(
        ["Window", "Seconds", "Word error rate"],
        [[n, f"{s:.1f}", f"{r:.1f}"] for n, s, r in columns],
    )
    allowed = round(max(noise_of_difference(short, full), 0.5), 1)
    figures.at_most("more word errors in 100", rates[1] - rates[0], allowed + 0.5, goal=allowed)
    figures.at_least("times as fast", seconds[0] / seconds[1], 1.3)


@pytest.mark.parametrize("size", ["base", "small"])
def test_tune_the_margin_and_the_step(speech_folder, figures, size):
    """How far each moves the log-probabilities of the full window's own transcript."""
    recordings = [decode_audio(str(path)) for path in sorted(speech_folder.glob("unlabelled/*"))]
    model = load_speech_model(f"openai/whisper-{size}")
    backend, task = NativeBackend(model, "int8", None), task_tokens(model, "en")
    thinnings = sorted({*CANDIDATES, SHORT})
    positions, words, times = ({each: [] for each in thinnings} for _ in range(3))
    for samples in sorted(recordings, key=len)[:TUNING_CLIPS]:
        tokens = [*transcribe(model, backend, Clip(samples, "en", ""), None), model.special.eos]
        windows = [window_of(samples, model.spec, each) for each in [None, *thinnings]]
        scores = [ScoreRequest(window, task[0], task[1:] + tokens) for window in windows]
        full, *others = (each.log_probabilities for each in backend.submit(scores).wait())
        is_word = np.array(tokens) < model.special.eos
        for thinning, window, own in zip(thinnings, windows[1:], others, strict=True):
            moved = np.abs(np.subtract(own, full))[len(task) - 1 :]
            positions[thinning].append(len(window))
            words[thinning] += moved[is_word].tolist()
            times[thinning] += moved[~is_word].tolist()
    rows = [
        [
            *each,
            f"{np.mean(positions[each]):.0f}",
            *(f"{np.mean(m[each]):.3f}" for m in (words, times)),
        ]
        for each in thinnings
    ]
    print()
    table(["Margin", "Step", "Positions", "Words", "Timestamps and EOS"], rows)
    figures.at_most("change of a word's log-probability", np.mean(words[SHORT]), 0.06)
