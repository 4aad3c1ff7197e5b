"""The settings of all benchmarks, and their data. support/figures.py says how they are judged."""

from pathlib import Path

import pytest
import torch

from bench.contenders import MODEL, with_ctranslate2
from bench.support import data, judging
from lenbeam import Translator
from tests.support.marian import engines

# What the options name without which some benchmarks are skipped.
INPUTS = {
    "--isometric": "a folder with test.en and test.de of the IWSLT 2022 isometric test",
    "--multi30k": "a folder with Multi30k's train.en, test2016.de and so on",
    "--firefox": "a folder with tiny.metadata.json, vocab.*.gz and lex.*.gz",
    "--tags": "a folder with dev-glossary.en and so on, of Hanneman and Dinu",
    "--catalogue": "a .po file that is translated into German",
    "--french-catalogue": "a .po file that is translated into French",
    "--speech": "a folder with english/, fleurs/ and unlabelled/, as support/speech.py describes",
    "--languages": "a folder with flores.fa and so on",
    "--release": "another checkout, whose engine is built",
}
QUICK_EVERY = 150


def pytest_addoption(parser):
    for name, meaning in INPUTS.items():
        parser.addoption(name, type=Path, help=meaning)
    parser.addoption("--data", type=Path, help="a folder with newstest2014.en and newstest2014.de")
    parser.addoption("--documents", type=Path, help="a folder with .md and .html files")
    parser.addoption("--year", type=int, default=2014, help="of test_alignment.py's news")
    parser.addoption("--every", type=int, help="time every Nth line (default: 10)")
    parser.addoption("--every-clip", type=int, default=1, help="take every Nth clip of speech")
    parser.addoption("--rounds", type=int, help="of each timing (default: 3)")
    parser.addoption("--quick", action="store_true", help="few lines, one round and no limits")
    parser.addoption("--cpu-time", action="store_true", help="for bench/interfaces, under load")
    parser.addoption("--miniature", action="store_true", help="try bench/gpu on the CPU, tiny")
    parser.addoption("--stand-ins", action="store_true", help="try test_real_models.py, offline")


def pytest_configure(config):
    config.pluginmanager.register(judging)
    option = config.option
    option.every = option.every or (QUICK_EVERY if option.quick else 10)
    option.rounds = option.rounds or (1 if option.quick else 3)


@pytest.fixture(scope="session")
def quick(request):
    return request.config.getoption("--quick")


@pytest.fixture(scope="session")
def rounds(request):
    return request.config.getoption("--rounds")


@pytest.fixture(scope="session")
def given(request):
    """Returns the path that one of INPUTS names, or skips."""

    def get(option):
        return request.config.getoption(option) or pytest.skip(f"give {option}: {INPUTS[option]}")

    return get


@pytest.fixture(scope="session")
def thinned(quick):
    """Returns all of a list, or with --quick about twenty of its items."""
    return lambda items: items[:: max(len(items) // 20, 1)] if quick else items


@pytest.fixture(scope="session")
def all_news(request):
    """The sources and references of newstest2014, even with --quick."""
    return data.news(request.config.getoption("--data"), 2014)


@pytest.fixture(scope="session")
def whole_test_set(all_news, thinned):
    """For quality, which chance would move too far on fewer lines."""
    return [thinned(lines) for lines in all_news]


@pytest.fixture(scope="session")
def workload(request, all_news):
    """For speed."""
    return [lines[:: request.config.getoption("--every")] for lines in all_news]


@pytest.fixture(scope="session")
def t5_for_ctranslate2(tmp_path_factory):
    """The workload's model, converted."""
    folder = tmp_path_factory.mktemp("ctranslate2")
    with_ctranslate2.convert(MODEL, folder)
    return str(folder)


@pytest.fixture(scope="session")
def marian_tools():
    if not (engines.TOOLS / "pymarian").exists():
        pytest.skip("Marian and fxtranslate are not installed: make marian-tools does that")


@pytest.fixture(scope="module")
def translator():
    translator = Translator(MODEL, target="de")
    translator.translate(["The first call starts the threads."] * 16)
    return translator


@pytest.fixture
def one_torch_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
