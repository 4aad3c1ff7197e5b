"""The server under load, beside the library and LibreTranslate. `make server` runs it.

Each test is one row of the table in docs/performance.md. The clients share the server's cores.
"""

import os
import re
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

import pytest

from bench.contenders import MODEL
from bench.support import load
from bench.support.shapes import argos
from lenbeam import Translator
from lenbeam._util import machine
from tests.support import toy
from tests.support.serving import Server, save_students, until

CLIENTS, CORES = 64, machine.usable_cores()
GUNICORN = Path(__file__).parents[2] / "build/libretranslate/bin/gunicorn"
# gunicorn's workers and threads, and CTranslate2's translations at once and threads for each.
LAYOUTS = [(CORES, 1, 1, 1), (1, 2 * CORES, CORES, 1), (1, 2, 1, CORES)]


@pytest.fixture(scope="module")
def lines(request, whole_test_set):
    """No line comes twice, since the library would translate it once and the server twice."""
    distinct = list(dict.fromkeys(whole_test_set[0]))
    return distinct[:: max(request.config.getoption("--every") // 2, 1)]


@pytest.fixture(scope="module")
def rounds(request):
    return range(request.config.getoption("--rounds"))


@pytest.fixture(scope="module")
def server(tmp_path_factory, lines):
    with Server(tmp_path_factory.mktemp("server"), "--model", MODEL) as server:
        load.in_turn(server.port, lines[:CLIENTS], CLIENTS)
        yield server


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def test_throughput(server, translator, lines, rounds):
    shares = []
    for _ in rounds:
        wanted, seconds = timed(translator.translate, lines)
        answers, rate = load.in_turn(server.port, lines, CLIENTS)
        assert [each.text for each in answers] == [each.text for each in wanted]
        shares.append(rate * seconds / len(lines))
        print(f"\nThe library: {len(lines) / seconds:.1f} a second. {CLIENTS} clients: {rate:.1f}")
    print(f"The same text, at {median(shares):.0%} of the library's throughput")
    assert median(shares) >= 0.85


def test_added_time(server, translator, workload):
    added = []
    for first in range(0, len(some := workload[0][:60]), 10):
        alone = [timed(translator.translate, [line])[1] for line in some[first : first + 10]]
        answers, _ = load.in_turn(server.port, some[first : first + 10], 1)
        added += (each.seconds - own for each, own in zip(answers, alone, strict=True))
    print(f"\nThe server adds {1000 * median(added):.2f} ms to a sentence, by the median")
    assert median(added) < 0.005


def test_beside_a_document(server, workload, whole_test_set):
    def seconds():
        return [each.seconds for each in load.in_turn(server.port, workload[0][:40], 1)[0]]

    alone = seconds()
    # With numbers, since a file's repeated sentence is translated only once.
    document = "".join(f"{n} {line}\n" for n, line in enumerate(whole_test_set[0] * 4))
    handle = server.upload("news.txt", document).json()
    until(lambda: server.document(handle).json()["progress"])
    ratios = [busy / own for busy, own in zip(seconds(), alone, strict=True)]
    assert server.document(handle).json()["status"] == "translating"
    server.document(handle, method="DELETE")
    until(lambda: server.metric("lenbeam_documents") == 0)
    print(
        f"\nA sentence takes {1000 * median(alone):.0f} ms alone, and {median(ratios):.2f} times "
        f"that beside a document (95th percentile: {quantiles(ratios, n=20)[-1]:.2f})"
    )
    assert median(ratios) <= 4


def test_overload(server, lines):
    _, before = load.in_turn(server.port, lines[:256], CLIENTS)
    answers, sizes = [], []
    for _ in range(3):
        answers += load.at_rate(server.port, lines, 10 * before, 5)
        sizes.append(load.megabytes(server.process.pid))
    _, after = load.in_turn(server.port, lines[:256], CLIENTS)
    refused = [each for each in answers if each.status != 200]
    assert {(each.status, each.has_retry_after) for each in refused} == {(429, True)}
    waits = quantiles([1000 * each.seconds for each in refused], n=100)
    print(
        f"\nAt {10 * before:.0f} a second, {len(refused):,} of {len(answers):,} got 429, in "
        f"{waits[49]:.1f} ms (99th percentile: {waits[98]:.1f}). Memory after each third: "
        f"{', '.join(f'{each:.0f}' for each in sizes)} MB. "
        f"Before: {before:.1f} a second. After: {after:.1f}"
    )
    assert waits[49] < 50 and sizes[-1] < 1.05 * sizes[0] and after > 0.8 * before


def test_100_000_requests(request, tmp_path):
    """On a tiny model, whose own memory hides no growth. No text comes twice."""
    part, sizes = 100_000 // request.config.getoption("--every"), []
    with Server(tmp_path, "--model", save_students(tmp_path / "models", "de-en")) as server:
        for first in range(0, 10 * part, part):
            lines = toy.pairs(part, seed=first)[0]
            texts = [f"{line}\n{number}" for number, line in enumerate(lines, first)]
            _, rate = load.in_turn(server.port, texts, CLIENTS, source="de", target="en")
            sizes.append(load.megabytes(server.process.pid))
    listed = ", ".join(f"{each:.1f}" for each in sizes)
    print(f"\nMemory after each {part:,} requests, at {rate:,.0f} a second: {listed} MB")
    assert sizes[-1] < 1.05 * sizes[1]


@contextmanager
def libretranslate(home, layout):
    workers, threads, inter, intra = map(str, layout)
    settings = {"HOME": str(home), "ARGOS_PACKAGES_DIR": str(home / "packages")}
    settings |= {"ARGOS_INTER_THREADS": inter, "ARGOS_INTRA_THREADS": intra}
    settings |= {
        "ARGOS_COMPUTE_TYPE": "int8",
        "PYTHONPATH": str(Path(__file__).parents[1] / "contenders"),
    }
    settings["PYTHONWARNINGS"] = "ignore"
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        command = [GUNICORN, "--workers", workers, "--threads", threads, "--timeout=300"]
        command += ["--preload", "--log-level=warning", f"--bind=fd://{listener.fileno()}"]
        process = subprocess.Popen(
            [*command, "libretranslate_offline:app()"],
            cwd=home,
            env=settings | {"PATH": os.environ["PATH"]},
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        port = listener.getsockname()[1]
    try:
        yield port, process.pid
    finally:
        os.killpg(process.pid, signal.SIGKILL)  # A forked worker crashes in its own exit.
        process.wait()


def test_against_libretranslate(request, tmp_path, whole_test_set, rounds):
    assert GUNICORN.exists(), "make server installs LibreTranslate"
    package = tmp_path / "packages/translate-en_de"
    sentence = argos.save(package, [*whole_test_set[0], *whole_test_set[1]])
    count = 640 // request.config.getoption("--every")
    # Single sentences, for which the model's one sentence passes lenbeam's length guard.
    lines = [line for line in whole_test_set[0] if re.fullmatch(r"[A-Za-z ,]{80,170}\.", line)]

    def rate(port, lines):
        answers, found = load.in_turn(port, lines, CLIENTS)
        assert {each.text.lower().rstrip(".") for each in answers} == {sentence}
        return found

    rates = {}
    for layout in LAYOUTS:
        with libretranslate(tmp_path, layout) as (port, _):
            rate(port, lines[:8])
            rates[layout] = rate(port, lines[: count // 2])
    print("\nLibreTranslate's layouts:", {each: round(found, 1) for each, found in rates.items()})
    Translator(package).translate(lines[:1])  # It packs the weights, as a first start does.
    with (
        libretranslate(tmp_path, max(rates, key=rates.get)) as (port, pid),
        Server(tmp_path, "--model", package) as ours,
    ):
        rate(port, lines[:8]), rate(ours.port, lines[:8])
        both = [(rate(port, lines[:count]), rate(ours.port, lines[: 4 * count])) for _ in rounds]
        sizes = load.megabytes(pid), load.megabytes(ours.process.pid)
    ratios = sorted(own / theirs for theirs, own in both)
    for name, found, size in zip(
        ["LibreTranslate", "lenbeam"], zip(*both, strict=True), sizes, strict=True
    ):
        print(f"{name}: {median(found):.1f} requests a second, in {size:.0f} MB")
    print(f"{median(ratios):.2f} times as many ({ratios[0]:.2f} to {ratios[-1]:.2f})")
    assert median(ratios) >= 3 and sizes[1] < sizes[0]
