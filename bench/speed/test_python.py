"""What Python spends on a sentence, which more cores cannot share. `make calls` runs it."""

import time
from functools import partial

import pytest
import sentencepiece

from bench.contenders import MODEL
from bench.support.shapes import student
from lenbeam import Translator
from lenbeam.benchmark.timing import race
from lenbeam.models.storage.hub import ModelFiles

FAST = {"beam": 1, "preset": "fast"}
NEXT_TO_NOTHING = {
    "dim-emb": 64,
    "transformer-dim-ffn": 64,
    "transformer-heads": 1,
    "enc-depth": 1,
    "dec-depth": 1,
}


@pytest.mark.parametrize(
    ("split", "limit"), [(False, 9), (True, 22)], ids=["bare", "text handling"]
)
def test_the_calling_thread(figures, workload, rounds, split, limit):
    pieces = sentencepiece.SentencePieceProcessor(str(ModelFiles(MODEL).require("spiece.model")))
    lines = workload[0]
    calls = {
        "lenbeam": partial(Translator(MODEL, target="de").translate, lines, split=split, **FAST),
        "SentencePiece": lambda: [pieces.decode(pieces.encode(line)) for line in lines],
    }
    race(calls, 1)  # It starts the threads.
    times = race(calls, rounds, clock=time.thread_time)
    for name in calls:
        print(f"\n{name}: {1e6 * times.median(name) / len(lines):.1f} us a line", end="")
    ratios = times.time_of("lenbeam", against="SentencePiece")
    figures.at_most("Time against SentencePiece's", ratios, limit, goal=10)


def test_the_ceiling(figures, whole_test_set, given, tmp_path, rounds):
    """One worker outruns Python with this model, which leaves the calling thread a core."""
    folder = student.save(given("--firefox"), tmp_path, NEXT_TO_NOTHING)
    lines = student.fitting(whole_test_set[0], folder)
    translate = partial(Translator(folder, threads=1).translate, lines, **FAST)
    calls = {"split=False": partial(translate, split=False), "text handling": translate}
    race(calls, 1)  # It starts the threads.
    times = race(calls, rounds)
    for name in calls:
        assert all(each.text for each in times.outputs[name])
        print(f"\n{name}: {len(lines) / times.median(name):,.0f} sentences a second", end="")
    ratios = times.time_of("text handling", against="split=False")
    figures.at_most("Time with text handling, against without", ratios, 2.8)
