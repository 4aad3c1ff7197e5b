"""The speed of a model of Firefox's shape, beside Marian and fxtranslate. `make marian` runs it."""

import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from bench.contenders.command import COMMAND
from bench.support.figures import by_cpu
from bench.support.metrics import texts_of
from bench.support.shapes import student
from bench.support.tables import table
from lenbeam import Translator
from lenbeam._util import machine
from lenbeam.benchmark.timing import race, timed, with_range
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
def folder(given, tmp_path_factory):
    return student.save(given("--firefox"), tmp_path_factory.mktemp("student"))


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
    found, seconds = timed(translator.translate, lines, **FAST, **options)
    return texts_of(found), seconds


def marian_at_its_best(folder, lines, rate):
    """Returns the type of weights and the batch size that give the highest `rate`."""
    suffix = "avx512" if machine.instruction_set().startswith("avx512") else "avx2"
    kinds = [f"packed8{suffix}", "intgemm8", *dict.fromkeys(["intgemm8avx2", f"intgemm8{suffix}"])]
    # Some of Marian's types write other text for this model, and so are out.
    wanted = by_marian(folder, "float32", 32, lines[:8])[0]
    kinds = [each for each in kinds if by_marian(folder, each, 32, lines[:8])[0] == wanted]
    print("\nMarian's types that write the right text:", *kinds)
    kind = max(kinds, key=lambda kind: rate(partial(by_marian, folder, kind, 32)))
    batch = max([4, 8, 16, 32, 64], key=lambda size: rate(partial(by_marian, folder, kind, size)))
    return kind, batch


def test_speed(figures, marian_tools, folder, pieces, lines, rounds):
    def rate(contender):
        """In tokens a second. Each engine gives its own time, which leaves its loading out."""
        found, seconds = contender(lines)
        tokens = sum(len(each) + 1 for each in pieces.encode(found))
        assert tokens >= student.LENGTH * len(lines)
        return tokens / seconds

    kind, batch = marian_at_its_best(folder, lines, rate)
    marian = f"Marian, {kind}, batches of {batch}"
    translator = Translator(folder)
    translator.translate(lines[:16], **FAST)
    contenders = {
        marian: partial(by_marian, folder, kind, batch),
        "fxtranslate": partial(by_fxtranslate, folder),
        "lenbeam, split=False": partial(by_lenbeam, translator, {"split": False}),
        "lenbeam": partial(by_lenbeam, translator, {}),
    }
    rates = [{name: rate(each) for name, each in contenders.items()} for _ in range(rounds)]

    def speed_of(name):
        return [each[name] / max(each[marian], each["fxtranslate"]) for each in rates]

    rows = [
        [
            name,
            f"{statistics.median(each[name] for each in rates):,.0f}",
            with_range(speed_of(name)),
        ]
        for name in contenders
    ]
    table([f"{len(lines):,} lines on {THREADS} cores", "Tokens/s", "Speed"], rows)
    bare = speed_of("lenbeam, split=False")
    figures.at_least("Speed with split=False", bare, by_cpu(vnni=2.5, without=1.7), goal=2.5)
    figures.at_least("Speed with text handling", speed_of("lenbeam"), 1.5, goal=2.5)


def test_the_command(figures, marian_tools, folder, lines, rounds, tmp_path):
    """With no option, and both programs from start to exit."""
    kind, batch = marian_at_its_best(folder, lines, lambda run: 1 / run(lines[:400])[1])
    (source := tmp_path / "news.txt").write_text("\n".join(lines) + "\n")
    command = [COMMAND, "translate", "--model", folder, "-i", source]
    calls = {
        "Marian": partial(by_marian, folder, kind, batch, lines),
        "lenbeam": partial(subprocess.check_output, command, stderr=subprocess.DEVNULL),
    }
    calls["lenbeam"]()  # It packs the weights.
    times = race(calls, rounds)
    assert len(times.outputs["lenbeam"].splitlines()) == len(lines)
    print(f"Marian, {kind}, batches of {batch}: {times.median('Marian'):.2f} s")
    print(f"lenbeam: {times.median('lenbeam'):.2f} s")
    speed = times.speed_of("lenbeam", against="Marian")
    figures.at_least("Speed of the command", speed, 1.2, goal=by_cpu(vnni=3.5, without=2))


def test_what_text_handling_adds(figures, folder, lines, rounds):
    translate = partial(Translator(folder).translate, lines)
    calls = {"split=False": partial(translate, split=False), "the default call": translate}
    translate()
    times = race(calls, rounds)
    for name in calls:
        print(f"\n{name}: {len(lines) / times.median(name):,.0f} lines a second", end="")
    ratios = times.time_of("the default call", against="split=False")
    figures.at_most("Time with text handling, against without", ratios, 1.5, goal=1.15)


def test_memory_and_start(figures, folder, lines, tmp_path, monkeypatch):
    def alone(lines):
        start, command = time.perf_counter(), [sys.executable, "-c", _ALONE, folder]
        peak = subprocess.check_output(command, input="\n".join(lines), text=True)
        return time.perf_counter() - start, int(peak) * 1024 / 1e6

    monkeypatch.setenv("LENBEAM_CACHE", str(tmp_path))
    first, peak = alone(lines[:1]), alone(lines)[1]
    start = statistics.median(alone(lines[:1])[0] for _ in range(9))
    print(f"\nThe first start, which packs the weights: {first[0]:.2f} s and {first[1]:.0f} MB")
    figures.at_most("Peak MB for all the lines", peak, 135, goal=120)
    figures.at_most(
        "Seconds for one line, from start to exit", start, by_cpu(vnni=0.6, without=1), goal=0.4
    )
