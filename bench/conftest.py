import statistics
import time
from pathlib import Path

import pytest
import torch

from bench.contenders import MODEL, with_ctranslate2
from bench.support import data, judging
from bench.support.tables import table
from lenbeam import Translator


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="few lines, one round and no limits")
    parser.addoption("--miniature", action="store_true", help="try bench/gpu on the CPU, tiny")
    parser.addoption("--data", type=Path, help="a folder with newstest2014.en and newstest2014.de")
    parser.addoption("--isometric", type=Path, help="a folder with test.en and test.de")
    parser.addoption("--multi30k", type=Path, help="a folder with train.en, test2016.de and so on")
    parser.addoption(
        "--firefox", type=Path, help="a folder with a student's settings and vocabulary"
    )
    parser.addoption("--stand-ins", action="store_true", help="try test_real_models.py, offline")
    parser.addoption("--languages", type=Path, help="a folder with flores.fa and so on")
    parser.addoption("--tags", type=Path, help="a folder with dev-glossary.en and so on")
    parser.addoption("--documents", type=Path, help="a folder with .md and .html files")
    parser.addoption("--speech", type=Path, help="a folder with english/, fleurs/ and unlabelled/")
    parser.addoption("--release", type=Path, help="a built checkout, for test_release.py")
    parser.addoption("--year", type=int, default=2014, help="of test_alignment.py's news")
    parser.addoption("--every", type=int, default=10, help="time every Nth line (default: 10)")
    parser.addoption("--rounds", type=int, default=3, help="of each timing (default: 3)")


def pytest_configure(config):
    config.pluginmanager.register(judging)


def pytest_generate_tests(metafunc):
    """Every contender runs once before any runs again, so that a busy minute hits all alike."""
    if marker := metafunc.definition.get_closest_marker("in_turns"):
        rounds = range(metafunc.config.getoption("--rounds"))
        metafunc.parametrize(("name", "turn"), [(n, turn) for turn in rounds for n in marker.args])


@pytest.fixture(scope="session")
def whole_test_set(request):
    return data.news(request.config.getoption("--data"), 2014)


@pytest.fixture(scope="session")
def workload(request, whole_test_set):
    return [lines[:: request.config.getoption("--every")] for lines in whole_test_set]


@pytest.fixture(scope="session")
def firefox(request):
    if not (given := request.config.getoption("--firefox")):
        pytest.skip("give --firefox, a folder with tiny.metadata.json, vocab.*.gz and lex.*.gz")
    return given


@pytest.fixture(scope="session")
def converted(tmp_path_factory):
    """The workload's model as a folder for CTranslate2."""
    folder = tmp_path_factory.mktemp("ctranslate2")
    with_ctranslate2.convert(MODEL, folder)
    return str(folder)


@pytest.fixture(scope="module")
def translator():
    translator = Translator(MODEL, target="de")
    translator.translate(["The first call starts the threads."] * 16)
    return translator


@pytest.fixture
def race(request):
    """Times the contenders in turns, prints each against the first, and gives their outputs."""

    def run(contenders, lines):
        seconds, outputs = {name: [] for name in contenders}, {}
        for _ in range(request.config.getoption("--rounds")):
            for name, contender in contenders.items():
                start = time.perf_counter()
                outputs[name] = contender.translate(lines)
                seconds[name].append(time.perf_counter() - start)
        rows, first = [], next(iter(seconds.values()))
        for name, times in seconds.items():
            ratios = [theirs / ours for theirs, ours in zip(first, times, strict=True)]
            ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            memory = f"{contenders[name].peak_megabytes():,.0f}"
            rows.append([name, f"{statistics.median(times):.2f}", ratio, memory])
            contenders[name].close()
        print()
        table([request.node.name, "Seconds", "Speed", "Peak MB"], rows)
        return outputs

    return run


@pytest.fixture
def one_torch_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
