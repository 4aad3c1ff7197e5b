"""The standard workload: t5-small, English to German, newstest2014, text in to text out."""

import pytest
import sacrebleu

from bench.contenders import MODEL, Contender, fastest, with_ctranslate2
from lenbeam.checkpoints import load_checkpoint
from lenbeam.machine import usable_cores

NAMES = [
    "lenbeam int8",
    "ctranslate2 int8",
    "lenbeam float32",
    "ctranslate2 float32",
    "transformers float32",
]


def pytest_generate_tests(metafunc):
    """Every contender runs once before any runs again, so that a busy minute hits all alike."""
    turns = [
        (name, turn) for turn in range(metafunc.config.getoption("--rounds")) for name in NAMES
    ]
    metafunc.parametrize(("name", "turn"), turns)


@pytest.fixture(scope="module")
def contenders(workload, tmp_path_factory):
    cores, started = usable_cores(), {}
    converted = tmp_path_factory.mktemp("ctranslate2")
    with_ctranslate2.convert(MODEL, converted)
    batches = [{"batch": size} for size in (16, 32, 8, 64)]
    threads = [
        {"inter_threads": cores, "intra_threads": 1},
        {"inter_threads": 1, "intra_threads": cores},
    ]

    def start(adapter, precision):
        if adapter == "lenbeam":
            return Contender(adapter, MODEL, precision=precision)
        if adapter == "transformers":
            return fastest(adapter, MODEL, workload[0], {"threads": cores}, [batches[:2]])
        choices = [threads, batches]
        return fastest(adapter, str(converted), workload[0], {"precision": precision}, choices)

    def get(name):
        if name not in started:
            started[name] = start(*name.split())
        return started[name]

    yield get
    for contender in started.values():
        contender.close()


@pytest.fixture(scope="module")
def tokenizer():
    return load_checkpoint(MODEL).tokenizer


@pytest.mark.benchmark(group="standard workload")
def test_workload(benchmark, contenders, workload, tokenizer, name, turn):
    contender = contenders(name)
    sources, references = workload
    translations = benchmark.pedantic(contender.translate, [sources])
    assert len(translations) == len(sources)
    benchmark.extra_info.update(
        contender=name,
        settings=contender.settings,
        lines=len(sources),
        tokens=sum(len(tokenizer.encode(text)) + 1 for text in translations),
        bleu=sacrebleu.corpus_bleu(translations, [references]).score,
        peak_megabytes=contender.peak_megabytes(),
    )
