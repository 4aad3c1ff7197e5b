"""What a large file job would reach on many cores, worked out from parts that are measured here.

Each part is CPU time, so two cores are enough to measure it. The working assumes that the engine's
time divides by the cores, and knows nothing of the memory's bandwidth.
"""

import gc
import itertools
import time
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

import msgspec
import pytest

from bench.support import documents
from bench.support.shapes import student
from bench.support.tables import table
from lenbeam import Translator, translate_file
from lenbeam._util import garbage
from lenbeam.benchmark.timing import race, timed
from lenbeam.jobs import reading
from lenbeam.jobs.workers import local
from lenbeam.translator import plan_for

NEXT_TO_NOTHING = {
    "dim-emb": 64,
    "transformer-dim-ffn": 64,
    "transformer-heads": 1,
    "enc-depth": 1,
    "dec-depth": 1,
}
LINES = 20_000
CORES = 2, 16, 64
MEMORY = 64 << 30


@dataclass
class Parts:
    """In seconds for a line."""

    check: float  # The job reads and checks all its texts before it translates any.
    serial: float  # Then it reads them again, sends them, and writes its journal and its output.
    python: float  # In a worker.
    engine: float

    def lines_a_second(self, cores: int, workers: int) -> float:
        """With one worker, the job itself does that one's part."""
        slowest_thread = max(self.serial, self.python / workers)
        if workers == 1:
            slowest_thread = self.serial + self.python
        all_cores = (self.serial + self.python + self.engine) / cores
        return 1 / (self.check + max(slowest_thread, all_cores))


class FreeWorkers:
    """They stand for a model that costs nothing, and for as many cores as its Python needs."""

    def __init__(self, answer, count, threads):
        self._answer = msgspec.Raw(msgspec.msgpack.encode(answer))
        self.count = count
        self.threads = threads

    def start(self, call):
        pass

    def send(self, worker, share):
        texts = msgspec.msgpack.decode(share, type=list[msgspec.Raw])
        answer = Future()
        answer.set_result(msgspec.msgpack.encode([self._answer] * len(texts)))
        return answer

    def close(self):
        pass


@pytest.fixture(scope="module")
def nothing(given, tmp_path_factory):
    """One thread of the engine outruns Python with this model."""
    folder = student.save(given("--firefox"), tmp_path_factory.mktemp("nothing"), NEXT_TO_NOTHING)
    return Translator(folder, threads=1)


@pytest.fixture(scope="module")
def corpus(news_lines, quick, tmp_path_factory):
    """A job translates a repeated sentence only once, so each copy has a first word of its own."""
    starts = "So But And Then Now Still Yet Also Thus Here Today Later".split()  # noqa: SIM905
    lines = [f"{start}, {line}" for start, line in itertools.product(starts, news_lines)]
    lines = lines[: 500 if quick else LINES]
    return documents.write(tmp_path_factory.mktemp("corpus") / "en.txt", lines), len(lines)


@pytest.fixture
def job(nothing, corpus, monkeypatch):
    """It holds nothing of the file from its check, as with one of millions of lines."""
    monkeypatch.setattr(reading, "MOST_HELD_BYTES", 0)
    source, _ = corpus

    def run(processes, progress=None):
        output = source.with_name("de.txt")
        translate_file(nothing, source, output, processes=processes, progress=progress)
        return output.read_bytes()

    thresholds = gc.get_threshold()
    gc.freeze()  # The collector is set as in the command.
    garbage.collect_rarely()
    yield run
    gc.set_threshold(*thresholds)
    gc.unfreeze()


def python_and_engine(translator, lines):
    """Returns the CPU time for a line of the calling thread, and of all others."""
    thread, process = time.thread_time(), time.process_time()
    translator.translate(lines)
    python = time.thread_time() - thread
    return python / len(lines), (time.process_time() - process - python) / len(lines)


def test_the_ceiling(figures, job, nothing, corpus, news_lines, rounds, monkeypatch):
    _, count = corpus
    answer = nothing.translate(news_lines[:1])[0]
    monkeypatch.setattr(local, "LocalWorkers", partial(FreeWorkers, answer))
    calls = {"One process": partial(job, 1), "Free workers": partial(job, local.MOST_WORKERS)}
    times = race(calls, rounds)
    for name in calls:
        assert times.outputs[name].count(b"\n") == count
        print(f"\n{name}: {count / times.median(name):,.0f} lines a second", end="")
    speed = times.speed_of("Free workers", against="One process")
    figures.at_least("The ceiling with workers, against one process", speed, 3)


def test_many_cores(figures, job, corpus, loaded, news_lines, thinned):
    _, count = corpus
    marks = []

    def mark_end_of_check(done, total):
        if not done:
            marks.append(time.process_time())

    start = time.process_time()
    _, seconds = timed(job, 2, mark_end_of_check)
    check, serial = (marks[0] - start) / count, (time.process_time() - marks[0]) / count
    print(f"\nTwo real workers: {count / seconds:,.0f} lines a second")
    print(f"The job's own microseconds for a line: {1e6 * check:.1f} and {1e6 * serial:.1f}")
    figures.at_most("The job's own microseconds for a line", 1e6 * (check + serial), 120)

    rows = []
    for name, (_, translator) in loaded.items():
        lines = thinned(news_lines if name == "tiny" else news_lines[::10])
        parts = Parts(check, serial, *python_and_engine(translator, lines))
        parameters = plan_for(translator).pipeline().backend.spec.parameters()
        row = [name, f"{1e6 * parts.python:,.0f}", f"{1e6 * parts.engine:,.0f}"]
        for cores in CORES:
            workers = local.workers_for(parameters, cores, MEMORY, None)
            rates = (parts.lines_a_second(cores, each) for each in (1, workers))
            row.append("{:,.0f}, {:,.0f} with {}".format(*rates, workers))
        rows.append(row)
    print("Worked out, in lines a second: one process, and the default with its processes")
    table(["", "Python, us", "Engine, us", *(f"{cores} cores" for cores in CORES)], rows)
