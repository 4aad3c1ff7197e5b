"""faster-whisper on lenbeam against itself on CTranslate2, in int8, with its default beam of 5."""

import time

import numpy as np
import pytest

from bench.contenders import Contender
from bench.support.figures import by_cpu
from bench.support.speech import Clip, noise_of_difference, word_error_rate, word_errors
from bench.support.tables import table
from lenbeam._util import machine
from lenbeam.speech.features import SAMPLE_RATE

TURN = 5  # So many clips go to one contender, and then to the other.


def race(folder, clips, figures, **settings):
    """Prints both sides, judges their words and memory, and returns the ratio of their speeds."""
    settings |= {"compute_type": "int8", "cpu_threads": machine.usable_cores(), "warm_up": 0}
    sides = [Contender("faster_whisper", folder, on_lenbeam=on, **settings) for on in (False, True)]
    seconds, texts = np.zeros(2), [[], []]
    for side in sides:
        side.translate([(clips[0].samples[: 5 * SAMPLE_RATE], clips[0].language)])
    for first in range(0, len(clips), TURN):
        for index, side in enumerate(sides):
            start = time.perf_counter()
            texts[index] += side.translate([clip[:2] for clip in clips[first : first + TURN]])
            seconds[index] += time.perf_counter() - start
    memory = [side.peak_megabytes() for side in sides]
    for side in sides:
        side.close()

    theirs, ours = (word_errors(clips, each) for each in texts)
    rates = word_error_rate(theirs), word_error_rate(ours)
    audio = sum(len(clip.samples) for clip in clips) / SAMPLE_RATE
    print(f"\n{len(clips)} clips, {audio:.0f} s of audio, on {machine.instruction_set()}")
    columns = zip(["CTranslate2", "lenbeam"], seconds, rates, memory, strict=True)
    rows = [[name, f"{s:.1f}", f"{rate:.1f}", f"{mb:,.0f}"] for name, s, rate, mb in columns]
    table(["faster-whisper on", "Seconds", "Word error rate", "Peak MB"], rows)
    allowed = round(max(noise_of_difference(ours, theirs), 0.5), 1)
    figures.at_most("more word errors in 100", rates[1] - rates[0], allowed + 0.5, goal=allowed)
    figures.at_most("share of the memory", memory[1] / memory[0], 1, goal=1)
    return seconds[0] / seconds[1]


@pytest.mark.parametrize("name", ["english", "fleurs"])
@pytest.mark.parametrize("size", ["base", "small"])
def test_clips_one_at_a_time(converted_whisper, clips, figures, size, name):
    speed = race(converted_whisper(size), clips(name), figures)
    goal = by_cpu(vnni=3, without=2)
    figures.at_least("times as fast", speed, goal, goal=goal)


@pytest.mark.parametrize("size", ["base", "small"])
def test_the_batched_pipeline_on_a_long_recording(converted_whisper, clips, figures, size):
    pause, parts = np.zeros(SAMPLE_RATE, np.float32), clips("english")
    samples = np.concatenate([each for clip in parts for each in (clip.samples, pause)])
    recording = Clip(samples, "en", " ".join(clip.transcript for clip in parts))
    speed = race(converted_whisper(size), [recording], figures, batch_size=8)
    figures.at_least("times as fast", speed, by_cpu(vnni=2.3, without=1.6))
