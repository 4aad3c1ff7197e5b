"""The server under load, beside the library and LibreTranslate. `make server` runs it.

Each test is one row of the table in docs/performance.md. The clients share the server's cores.
"""

import os
import re
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

import pytest

from bench.contenders import MODEL
from bench.support import load
from bench.support.shapes import argos
from lenbeam import Translator
from lenbeam._util import machine
from tests.support.networks import toy
from tests.support.serving import Server, save_students, until

CLIENTS, CORES = 64, machine.usable_cores()
GUNICORN = Path(__file__).parents[2] / "build/libretranslate/bin/gunicorn"
# gunicorn's workers and threads, and CTranslate2's translations at once and threads for each.
LAYOUTS = [(CORES, 1, 1, 1), (1, 2 * CORES, CORES, 1), (1, 2, 1, CORES)]


@pytest.fixture(scope="module")
def lines(request, all_news):
    """No line comes twice, since the library would translate it once and the server twice."""
    distinct = list(dict.fromkeys(all_news[0]))
    return distinct[:: max(request.config.getoption("--every") // 2, 1)]


@pytest.fixture(scope="module")
def server(tmp_path_factory, lines):
    with Server(tmp_path_factory.mktemp("server"), "--model", MODEL) as server:
        load.in_turn(server.port, lines[:CLIENTS], CLIENTS)
        yield server


def test_beside_a_document(figures, server, workload, all_news):
    def seconds():
        return [each.seconds for each in load.in_turn(server.port, workload[0][:40], 1)[0]]

    alone = seconds()
    # With numbers, since a file's repeated sentence is translated only once.
    document = "".join(f"{n} {line}\n" for n, line in enumerate(all_news[0] * 4))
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
    figures.at_most("Time against its time alone", median(ratios), 2.5, goal=4)


def test_overload(figures, server, lines, quick):
    _, before = load.in_turn(server.port, lines[:256], CLIENTS)
    answers, sizes = [], []
    for _ in range(3):
        answers += load.at_rate(server.port, lines, 10 * before, 3 if quick else 5)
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
    figures.at_most("Milliseconds for a 429", waits[49], 50)
    figures.at_most("Memory at the end, against the first third's", sizes[-1] / sizes[0], 1.05)
    figures.at_least("Throughput afterwards, against before", after / before, 0.8)


def test_100_000_requests(figures, request, tmp_path):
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
    figures.at_most("Memory at the end, against the second tenth's", sizes[-1] / sizes[1], 1.05)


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


def test_against_libretranslate(figures, request, tmp_path, all_news, rounds):
    if not GUNICORN.exists():
        pytest.skip("LibreTranslate is not installed: make server does that")
    package = tmp_path / "packages/translate-en_de"
    sentence = argos.save(package, [*all_news[0], *all_news[1]])
    count = 640 // request.config.getoption("--every")
    # Single sentences, for which the model's one sentence passes lenbeam's length guard.
    lines = [line for line in all_news[0] if re.fullmatch(r"[A-Za-z ,]{80,170}\.", line)]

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
        both = [
            (rate(port, lines[:count]), rate(ours.port, lines[: 4 * count])) for _ in range(rounds)
        ]
        sizes = load.megabytes(pid), load.megabytes(ours.process.pid)
    ratios = [own / theirs for theirs, own in both]
    for name, found, size in zip(
        ["LibreTranslate", "lenbeam"], zip(*both, strict=True), sizes, strict=True
    ):
        print(f"{name}: {median(found):.1f} requests a second, in {size:.0f} MB")
    figures.at_least("Requests a second, against LibreTranslate's", ratios, 2.4, goal=3)
    figures.at_most("Memory, against LibreTranslate's", sizes[1] / sizes[0], 0.9, goal=1)
