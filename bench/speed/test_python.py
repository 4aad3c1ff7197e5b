"""What Python spends on a sentence, which more cores cannot share. `make calls` runs it."""

import time
from functools import partial

import pytest
import sentencepiece

from bench.contenders import MODEL
from lenbeam import Translator
from lenbeam.benchmark.timing import race
from lenbeam.models.storage.hub import ModelFiles

FAST = {"beam": 1, "preset": "fast"}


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
