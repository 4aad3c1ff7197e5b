"""What one call costs beside others, and what a second Translator adds. `make calls` runs it."""

import os
import statistics
import time
from concurrent.futures import as_completed
from pathlib import Path

import pytest

from bench.contenders import MODEL
from lenbeam import Translator


@pytest.fixture(scope="module")
def translator(workload):
    translator = Translator(MODEL, target="de")
    translator.translate(workload[0])
    return translator


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def threads_and_megabytes():
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return len(list(Path("/proc/self/task").iterdir())), resident / 1e6


def test_a_second_pair_and_a_second_translator(translator, workload):
    for name, call in [
        ("pair", lambda: translator.translate(workload[0][:16], target="fr")),
        (
            "Translator",
            lambda: (other := Translator(MODEL, target="ro"), other.translate(workload[0][:16])),
        ),
    ]:
        before, kept, after = threads_and_megabytes(), call(), threads_and_megabytes()
        print(f"A second {name}: {after[0] - before[0]} threads, {after[1] - before[1]:.1f} MB")
        assert kept and after[0] == before[0] and after[1] < before[1] + 10


def test_one_sentence_behind_a_large_call(translator, workload, whole_test_set):
    """The first is sent at once, while the large call is still being tokenised."""
    lines = ["The house is small.", *workload[0][:39]]
    alone = [min(seconds(translator.translate, [line]) for _ in range(3)) for line in lines]
    large, ratios = translator.submit(whole_test_set[0]), []
    for line, least in zip(lines, alone, strict=True):
        ratios.append(seconds(translator.translate, [line]) / least)
        time.sleep(0.3)
    assert large.cancel()
    middle = statistics.median(ratios)
    print(f"Against its time alone: {middle:.2f}, at most {max(ratios):.2f}, first {ratios[0]:.2f}")
    assert max(ratios) <= 4


def test_scoring_against_greedy_search(request, translator, workload):
    sources, ratios = workload[0], []
    targets = [each.text for each in translator.translate(sources, beam=1)]
    for _ in range(request.config.getoption("--rounds")):
        search = seconds(translator.translate, sources, beam=1)
        ratios.append(seconds(translator.score, sources, targets) / search)
    middle = statistics.median(ratios)
    print(f"Of the search: {middle:.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
    assert middle <= 0.8


def test_ten_thousand_futures(translator):
    start, counts, times = time.perf_counter(), set(), []
    futures = [translator.submit(f"Room {number}", beam=1) for number in range(10_000)]
    for future in as_completed(futures):
        assert future.result().text
        counts.add(threads_and_megabytes()[0])
        times.append(time.perf_counter() - start)
    print(
        f"{counts} threads; the first, middle and last after",
        *(f"{t:.1f} s" for t in times[::4999]),
    )
    assert len(counts) == 1
