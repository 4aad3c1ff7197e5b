"""lenbeam against faster-whisper on CTranslate2, in int8, with the default beam of 5 in both."""

import time
from typing import NamedTuple

import numpy as np
import pytest

from bench.contenders import Contender
from bench.support.figures import by_cpu
from bench.support.speech import joined_clips, noise_of_difference, word_error_rate, word_errors
from bench.support.tables import table
from lenbeam._util import machine
from lenbeam.speech.features import SAMPLE_RATE

TURN = 5  # So many clips go to one contender, and then to the next.
BATCH_SIZES = 4, 8  # On two cores, 16 is slower.
DROP_IN = "faster-whisper on lenbeam"


class Run(NamedTuple):
    seconds: float
    errors: np.ndarray
    megabytes: float


def faster_whisper(folder, **settings):
    threads = machine.usable_cores()
    settings = {"on_lenbeam": False, "compute_type": "int8", "cpu_threads": threads} | settings
    return Contender("faster_whisper", folder, warm_up=0, **settings)


def transcriber(size, **options):
    return Contender("transcriber", f"openai/whisper-{size}", warm_up=0, **options)


def race(contenders, clips):
    """Prints and returns each one's run, and closes them."""
    seconds, texts = dict.fromkeys(contenders, 0.0), {name: [] for name in contenders}
    for contender in contenders.values():
        contender.translate([(clips[0].samples[: 5 * SAMPLE_RATE], clips[0].language)])
    for first in range(0, len(clips), TURN):
        for name, contender in contenders.items():
            start = time.perf_counter()
            texts[name] += contender.translate([clip[:2] for clip in clips[first : first + TURN]])
            seconds[name] += time.perf_counter() - start
    runs = {}
    for name, contender in contenders.items():
        runs[name] = Run(seconds[name], word_errors(clips, texts[name]), contender.peak_megabytes())
        contender.close()

    audio = sum(len(clip.samples) for clip in clips) / SAMPLE_RATE
    print(f"\n{len(clips)} clips, {audio:.0f} s of audio, on {machine.instruction_set()}")
    rows = [
        [name, f"{run.seconds:.1f}", f"{word_error_rate(run.errors):.1f}", f"{run.megabytes:,.0f}"]
        for name, run in runs.items()
    ]
    table(["", "Seconds", "Word error rate", "Peak MB"], rows)
    return runs


def judge(figures, name, ours, theirs, floor, goal=None):
    figures.at_least(f"{name}: times as fast", theirs.seconds / ours.seconds, floor, goal=goal)
    more = word_error_rate(ours.errors) - word_error_rate(theirs.errors)
    allowed = round(max(noise_of_difference(ours.errors, theirs.errors), 0.5), 1)
    figures.at_most(f"{name}: more word errors in 100", more, allowed + 1, goal=allowed)
    figures.at_most(f"{name}: share of the memory", ours.megabytes / theirs.megabytes, 1, goal=1)


@pytest.mark.parametrize("name", ["english", "fleurs"])
@pytest.mark.parametrize("size", ["base", "small"])
def test_clips_one_at_a_time(converted_whisper, clips, figures, size, name):
    folder = converted_whisper(size)
    contenders = {
        "faster-whisper": faster_whisper(folder),
        DROP_IN: faster_whisper(folder, on_lenbeam=True),
        "exact": transcriber(size),
        "fast": transcriber(size, preset="fast"),
    }
    runs = race(contenders, clips(name))
    rival = runs["faster-whisper"]
    for own, goal in (DROP_IN, by_cpu(vnni=3, without=2)), ("fast", by_cpu(vnni=6, without=4)):
        judge(figures, own, runs[own], rival, round(0.8 * goal, 1), goal)
    judge(figures, "exact", runs["exact"], rival, by_cpu(vnni=2.4, without=1.6))


@pytest.mark.parametrize("size", ["base", "small"])
def test_a_long_recording(converted_whisper, clips, figures, size):
    """The rival is the batched pipeline, at the quickest of its batch sizes."""
    folder = converted_whisper(size)
    rivals = {f"faster-whisper, batches of {each}": each for each in BATCH_SIZES}
    contenders = {name: faster_whisper(folder, batch_size=each) for name, each in rivals.items()}
    contenders[DROP_IN] = faster_whisper(folder, batch_size=8, on_lenbeam=True)
    contenders["Transcriber"] = transcriber(size)
    pause = np.zeros(SAMPLE_RATE, np.float32)
    runs = race(contenders, [joined_clips(clips("english"), [pause])])
    rival = min((runs[name] for name in rivals), key=lambda run: run.seconds)
    goal = by_cpu(vnni=3 if size == "base" else 2.5, without=1.8)
    judge(figures, "Transcriber", runs["Transcriber"], rival, round(0.8 * goal, 1), goal)
    judge(figures, DROP_IN, runs[DROP_IN], rival, by_cpu(vnni=2, without=1.4))
