"""What Python spends on a sentence, which more cores cannot share. `make calls` runs it."""

import statistics
import time

import pytest
import sentencepiece

from bench.contenders import MODEL
from bench.support.shapes import student
from lenbeam import Translator
from lenbeam.models.storage.hub import ModelFiles

FAST = {"beam": 1, "preset": "fast"}
NEXT_TO_NOTHING = {
    "dim-emb": 64,
    "transformer-dim-ffn": 64,
    "transformer-heads": 1,
    "enc-depth": 1,
    "dec-depth": 1,
}


def seconds(clock, function, *arguments, **options):
    start = clock()
    function(*arguments, **options)
    return clock() - start


@pytest.mark.parametrize("split", [False, True])
def test_the_calling_thread(request, workload, split):
    pieces = sentencepiece.SentencePieceProcessor(str(ModelFiles(MODEL).require("spiece.model")))
    translator, lines, rounds = Translator(MODEL, target="de"), workload[0], []
    translator.translate(lines, split=split, **FAST)
    for _ in range(request.config.getoption("--rounds")):
        ours = seconds(time.thread_time, translator.translate, lines, split=split, **FAST)
        least = seconds(time.thread_time, lambda: [pieces.decode(pieces.encode(x)) for x in lines])
        rounds.append((ours / len(lines) * 1e6, least / len(lines) * 1e6, ours / least))
    ours, least, ratio = map(statistics.median, zip(*rounds, strict=True))
    print(f"\nsplit={split}: {ours:.0f} us a line, {ratio:.1f} times SentencePiece's {least:.1f}")
    assert ratio <= 10


def test_the_ceiling(request, whole_test_set, firefox, tmp_path):
    """One worker outruns Python with this model, which leaves the calling thread a core."""
    folder = student.save(firefox, tmp_path, NEXT_TO_NOTHING)
    translator, lines = Translator(folder, threads=1), student.fitting(whole_test_set[0], folder)
    for split in False, True:
        assert all(each.text for each in translator.translate(lines, split=split, **FAST))
        taken = statistics.median(
            seconds(time.perf_counter, translator.translate, lines, split=split, **FAST)
            for _ in range(request.config.getoption("--rounds"))
        )
        print(f"\nsplit={split}: {len(lines) / taken:,.0f} sentences a second")
