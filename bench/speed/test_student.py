"""The speed of a model of Firefox's shape, beside Marian and fxtranslate. `make marian` runs it."""

import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from bench.support.shapes import student
from lenbeam import Translator
from lenbeam._util import machine
from tests.support.marian import engines

FAST = {"beam": 1, "preset": "fast"}
THREADS = machine.usable_cores()
_ALONE = """
import sys, lenbeam
translator = lenbeam.Translator(sys.argv[1])
translator.translate(sys.stdin.read().splitlines(), beam=1, preset="fast")
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


@pytest.fixture(scope="module")
def folder(firefox, tmp_path_factory):
    return student.save(firefox, tmp_path_factory.mktemp("student"))


@pytest.fixture(scope="module")
def pieces(folder):
    return student.pieces(folder)


@pytest.fixture(scope="module")
def lines(whole_test_set, folder):
    return student.fitting(whole_test_set[0], folder)


def by_marian(folder, kind, batch, lines):
    if not (model := folder.parent / f"{kind}.bin").exists():
        engines.marian("convert", "-f", folder.parent / "model.npz", "-t", model, "-g", kind)
    (log := folder.parent / "log").unlink(missing_ok=True)
    found = engines.marian(
        "decode",
        *("-m", model, "-v", *[folder / "vocab.ende.spm"] * 2, "--log", log),
        *("--shortlist", folder / "lex.50.50.ende.s2t.bin", "false --mini-batch", batch),
        "-b 1 --skip-cost --maxi-batch 100 --maxi-batch-sort src -w 128 --quiet-translation",
        *("--cpu-threads", THREADS),
        lines=lines,
    )
    return found, float(re.search(r"Total time: ([\d.]+)s", log.read_text())[1])  # Without loading.


def by_fxtranslate(folder, lines):
    """It has one thread, so each core gets a process."""
    files = folder / student.INT8, [folder / "vocab.ende.spm"] * 2
    run = partial(engines.fxtranslate, *files, shortlist=folder / "lex.50.50.ende.s2t.bin")
    with ThreadPoolExecutor(THREADS) as pool:
        parts = list(pool.map(run, (lines[first::THREADS] for first in range(THREADS))))
    return [line for part, _ in parts for line in part], max(seconds for _, seconds in parts)


def by_lenbeam(translator, options, lines):
    start = time.perf_counter()
    found = [each.text for each in translator.translate(lines, **FAST, **options)]
    return found, time.perf_counter() - start


def test_speed(request, folder, pieces, lines):
    def rate(contender):
        found, seconds = contender(lines)
        tokens = sum(len(each) + 1 for each in pieces.encode(found))
        assert tokens >= student.LENGTH * len(lines)
        return tokens / seconds, tokens

    suffix = "avx512" if machine.instruction_set().startswith("avx512") else "avx2"
    kinds = [f"packed8{suffix}", "intgemm8", *dict.fromkeys(["intgemm8avx2", f"intgemm8{suffix}"])]
    # Some of Marian's types write other text for this model, and so are out.
    wanted = by_marian(folder, "float32", 32, lines[:8])[0]
    kinds = [each for each in kinds if by_marian(folder, each, 32, lines[:8])[0] == wanted]
    print("\nMarian's types that write the right text:", *kinds)
    kind = max(kinds, key=lambda kind: rate(partial(by_marian, folder, kind, 32)))
    batch = max([4, 8, 16, 32, 64], key=lambda size: rate(partial(by_marian, folder, kind, size)))
    translator = Translator(folder)
    contenders = {
        f"Marian, {kind}, batches of {batch}": partial(by_marian, folder, kind, batch),
        "fxtranslate": partial(by_fxtranslate, folder),
        "lenbeam, split=False": partial(by_lenbeam, translator, {"split": False}),
        "lenbeam": partial(by_lenbeam, translator, {}),
    }
    rounds = [
        list(map(rate, contenders.values())) for _ in range(request.config.getoption("--rounds"))
    ]
    print(f"\n{len(lines):,} lines on {THREADS} cores")
    ratios = []
    for index, name in enumerate(contenders):
        ratios.append(sorted(each[index][0] / max(each[:2])[0] for each in rounds))
        print(
            f"{name}: {rounds[0][index][1]:,} tokens, "
            f"{statistics.median(each[index][0] for each in rounds):,.0f} a second, "
            f"{statistics.median(ratios[-1]):.2f} times the faster rival "
            f"({ratios[-1][0]:.2f} to {ratios[-1][-1]:.2f})"
        )
    assert min(map(statistics.median, ratios[2:])) >= 2.5


def test_memory_and_start(folder, lines, tmp_path, monkeypatch):
    def alone(lines):
        start, command = time.perf_counter(), [sys.executable, "-c", _ALONE, folder]
        peak = subprocess.check_output(command, input="\n".join(lines), text=True)
        return time.perf_counter() - start, int(peak) * 1024 / 1e6

    monkeypatch.setenv("LENBEAM_CACHE", str(tmp_path))
    first, peak = alone(lines[:1]), alone(lines)[1]
    start = statistics.median(alone(lines[:1])[0] for _ in range(9))
    print(f"\nThe first start, which packs the weights: {first[0]:.2f} s and {first[1]:.0f} MB")
    print(f"Later, one line from start to exit: {start:.2f} s. All lines: {peak:.0f} MB")
    assert peak < 120 and start < 0.4
