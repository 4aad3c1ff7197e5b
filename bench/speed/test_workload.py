"""The standard workload: t5-small, English to German, newstest2014, text in to text out."""

import pytest
import sacrebleu

from bench.contenders import MODEL, Contender, fastest
from lenbeam._util.machine import usable_cores
from lenbeam.models.loading import load_checkpoint

# The decoder, the precision, any preset, and the beam.
NAMES = [
    "lenbeam-int8-fast-4",
    "lenbeam-int8-fast-unfitted-4",
    *(f"{decoder}-int8-{beam}" for beam in (4, 2, 1) for decoder in ("lenbeam", "ctranslate2")),
    "lenbeam-float32-4",
    "ctranslate2-float32-4",
    *(f"transformers-float32-{beam}" for beam in (4, 2, 1)),
]


@pytest.fixture(scope="module")
def contenders(workload, converted):
    cores, lines, started = usable_cores(), workload[0], {}
    batches = [{"batch": size} for size in (32, 16, 64, 8)]
    threads = [
        {"inter_threads": cores, "intra_threads": 1},
        {"inter_threads": 1, "intra_threads": cores},
    ]

    def start(name):
        adapter, precision, *preset, beam = name.split("-")
        fixed = {"precision": precision, "beam": int(beam)}
        if adapter == "lenbeam":
            if "unfitted" in preset:
                fixed["fitted"] = False
            return Contender(adapter, MODEL, preset=preset[0] if preset else "exact", **fixed)
        if adapter == "transformers":
            return Contender(adapter, MODEL, threads=cores, beam=int(beam), batch=32)
        return fastest(adapter, converted, lines, fixed, [threads, batches])

    def get(name):
        if name not in started:
            started[name] = start(name)
        return started[name]

    yield get
    for contender in started.values():
        contender.close()


@pytest.fixture(scope="module")
def tokenizer():
    return load_checkpoint(MODEL).tokenizer


@pytest.mark.benchmark(group="standard workload")
@pytest.mark.in_turns(*NAMES)
def test_workload(benchmark, contenders, workload, tokenizer, name, turn):
    if turn and name.startswith("transformers"):
        pytest.skip("one round takes minutes, and is enough for so wide a gap")
    contender = contenders(name)
    sources, references = workload
    translations = benchmark.pedantic(contender.translate, [sources])
    assert len(translations) == len(sources)
    benchmark.extra_info.update(
        contender=name,
        settings=contender.settings,
        beam=contender.settings["beam"],
        tokens=sum(len(tokenizer.encode(text)) + 1 for text in translations),
        bleu=sacrebleu.corpus_bleu(translations, [references]).score,
        peak_megabytes=contender.peak_megabytes(),
    )
