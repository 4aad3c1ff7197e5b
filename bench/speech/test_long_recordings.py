"""A long recording must lose nothing, double nothing, and take no more memory than a short one."""

import difflib
import wave

import numpy as np
import pytest

from bench.contenders import Contender
from bench.support.speech import joined_clips, normalized, word_error_rate, word_errors
from lenbeam import Transcriber
from lenbeam.speech.features import SAMPLE_RATE

SENTENCE = 4  # So many words in a row count as one that is lost or added.


def noises(seconds):
    """Silence, hiss, hum, bursts, clicks and a tune."""
    chance, size = np.random.default_rng(seconds), seconds * SAMPLE_RATE
    time, hiss = np.arange(size) / SAMPLE_RATE, chance.standard_normal(size)
    beats = (4 * time).astype(int)
    pitches = 220 * 2 ** (chance.integers(12, size=4 * seconds)[beats] / 12)
    tune = sum(np.sin(2 * np.pi * k * pitches * time) / k for k in range(1, 6))
    sounds = [
        0 * time,
        0.02 * hiss,
        0.05 * np.sin(2 * np.pi * 50 * time) + 0.001 * hiss,
        0.04 * hiss * (chance.random(4 * seconds) > 0.6)[beats],
        0.4 * (chance.random(size) < 3 / SAMPLE_RATE),
        0.04 * tune * np.exp(-8 * (time % 0.25)),
    ]
    return [sound.astype(np.float32) for sound in sounds]


@pytest.fixture(scope="module")
def ten_minutes(clips):
    pauses = [sound for seconds in (1, 7, 3, 5) for sound in noises(seconds)]
    return joined_clips(clips("english"), pauses)


@pytest.mark.parametrize("size", ["base", "small"])
def test_clips_with_pauses_and_noise_between(clips, ten_minutes, figures, size):
    transcriber, parts = Transcriber(f"openai/whisper-{size}"), clips("english")
    recordings = [clip.samples for clip in [ten_minutes, *parts]]
    whole, *own = (each.text for each in transcriber.transcribe(recordings, language="en"))
    alone = word_error_rate(word_errors(parts, own))
    joined = word_error_rate(word_errors([ten_minutes], [whole]))
    print(
        f"\n{len(recordings[0]) / SAMPLE_RATE:.0f} s: {joined:.1f}, and {alone:.1f} for the clips"
    )
    figures.at_most("more word errors in 100", joined - alone, 2, goal=1)

    said, written = normalized(ten_minutes.transcript, "en"), normalized(whole, "en")
    faults = []
    for _, start, end, first, last in difflib.SequenceMatcher(
        None, said, written, False
    ).get_opcodes():
        fewer, more = sorted([end - start, last - first])
        if more - fewer >= SENTENCE and fewer <= 1:  # A name may be misheard as several words.
            faults.append((" ".join(said[start:end]), " ".join(written[first:last])))
    print(*faults, sep="\n")
    figures.at_most("sentences lost or added", len(faults), 1, goal=0)

    on_noise = transcriber.transcribe([sound for seconds in (1, 8) for sound in noises(seconds)])
    figures.at_most(
        "of 12 noises, with words", sum(bool(each.text) for each in on_noise), 1, goal=0
    )


def test_memory_for_three_hours(request, ten_minutes, figures, tmp_path):
    path, peaks = tmp_path / "long.wav", []
    for minutes in 10, 20 if request.config.getoption("--quick") else 180:
        samples = np.resize(ten_minutes.samples, 600 * SAMPLE_RATE)
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            for _ in range(minutes // 10):
                file.writeframes((32767 * samples.clip(-1, 1)).astype("<i2").tobytes())
        with Contender("transcriber", "openai/whisper-base", warm_up=0) as contender:
            contender.translate([(path, "en")])
            peaks.append(contender.peak_megabytes())
    path.unlink()
    print(f"\nPeak MB: {peaks[0]:.0f} for ten minutes, and {peaks[1]:.0f} for {minutes}")
    figures.at_most("times the memory", peaks[1] / peaks[0], 1.25, goal=1.1)
