"""What one call costs beside others, and what a second Translator adds. `make calls` runs it."""

import os
import time
from concurrent.futures import as_completed
from pathlib import Path

import pytest

from bench.contenders import MODEL
from lenbeam import Translator
from lenbeam.benchmark.timing import timed


@pytest.fixture(scope="module")
def translator(workload):
    translator = Translator(MODEL, target="de")
    translator.translate(workload[0])
    return translator


def threads():
    return len(list(Path("/proc/self/task").iterdir()))


def megabytes():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def test_a_second_pair_and_a_second_translator(figures, translator, workload):
    lines = workload[0][:16]
    threads_at_first, at_first = threads(), megabytes()
    assert translator.translate(lines, target="fr")
    with_the_pair = megabytes()
    other = Translator(MODEL, target="ro")
    assert other.translate(lines)
    figures.at_most("MB for a second pair", with_the_pair - at_first, 30, goal=10)
    figures.at_most("MB for a second Translator", megabytes() - with_the_pair, 30, goal=10)
    assert threads() == threads_at_first


def test_one_sentence_behind_a_large_call(figures, translator, workload, all_news, quick):
    """The first is sent at once, while the large call is still being tokenised."""

    def seconds(line):
        return timed(translator.translate, [line])[1]

    lines = ["The house is small.", *workload[0][: 3 if quick else 39]]
    alone = [min(seconds(line) for _ in range(3)) for line in lines]
    # With numbers, since a repeated sentence is translated only once.
    large = translator.submit([f"{n} {line}" for n, line in enumerate(all_news[0] * 3)])
    ratios = []
    for line, least in zip(lines, alone, strict=True):
        ratios.append(seconds(line) / least)
        time.sleep(0.3)
    assert large.cancel(), "the large call ended too soon"
    figures.at_most("Time against its time alone", ratios, 2.5)
    figures.at_most("The same, at the worst", max(ratios), 6, goal=4)


def test_ten_thousand_futures(translator, quick):
    start = time.perf_counter()
    count = 100 if quick else 10_000
    futures = [translator.submit(f"Room {number}", beam=1) for number in range(count)]
    thread_counts, arrivals = set(), []
    for future in as_completed(futures):
        assert future.result().text
        thread_counts.add(threads())
        arrivals.append(time.perf_counter() - start)
    first, middle, last = arrivals[0], arrivals[count // 2], arrivals[-1]
    print(
        f"\n{thread_counts} threads. Answers came after {first:.1f}, {middle:.1f} and {last:.1f} s"
    )
    assert len(thread_counts) == 1
