"""Calls on a loaded model: from Python, over HTTP, and through the drop-in replacements.

`make drop-ins` has the large input of those, and `make speech` has faster-whisper's.
"""

import pytest
from transformers import AutoTokenizer

from bench.contenders import PREFIX, Contender, fastest
from bench.interfaces.cells import only
from bench.support import load
from bench.support.metrics import texts_of
from lenbeam._util.machine import usable_cores
from tests.support.serving import Server

CLIENTS = 64
RIVALS_LINES = 5  # transformers takes most of a second for each.


def each_call(work, call):
    """Returns what makes the workload's calls, and gives all their outputs."""
    return lambda: [output for lines in work.calls() for output in call(lines)]


def test_translate_stream_and_submit(cells, work):
    translator = work.translator

    def submit(lines):
        return [future.result() for future in [translator.submit(line) for line in lines]]

    calls = {
        "The bare search": each_call(work, work.bare_search),
        "`translate`": each_call(work, translator.translate),
        "`stream`": each_call(work, translator.stream),
        "`submit`, for each line": each_call(work, submit),
    }
    times = cells.race(work.column, calls, most=2, goal=1.15, per=len(work.calls()))
    _, translated, *others = times.outputs.values()
    assert others == [translated, translated]


def test_score(cells, work):
    """A score needs the whole vocabulary, so the search has no shortlist either."""

    def search(lines):
        return work.translator.translate(lines, beam=1, preset="exact")

    targets = dict(zip(work.lines, texts_of(search(work.lines)), strict=True))

    def score(lines):
        return work.translator.score(lines, map(targets.get, lines))

    calls = {
        "The greedy search that wrote the text": each_call(work, search),
        "`score`": each_call(work, score),
    }
    cells.race(work.column, calls, most=1.1, goal=0.7, per=len(work.calls()))


def test_the_server(cells, work, tmp_path):
    """Each request has one sentence. The clients share the server's cores."""
    clients = CLIENTS if work.is_large else 1
    with Server(tmp_path, "--model", work.model) as server:
        load.in_turn(server.port, work.lines[:CLIENTS], CLIENTS)
        calls = {
            "`translate`": each_call(work, work.translator.translate),
            "The server": lambda: load.in_turn(server.port, work.lines, clients)[0],
        }
        times = cells.race(work.column, calls, most=3, goal=1.2, per=len(work.calls()))
    assert texts_of(times.outputs["The server"]) == texts_of(times.outputs["`translate`"])


def one_at_a_time(cells, work, contenders, lines, **limits):
    calls = {
        name: lambda contender=contender: contender.translate(lines, per_call=1)
        for name, contender in contenders.items()
    }
    times = cells.race(work.column, calls, per=len(lines), **limits)
    for contender in contenders.values():
        contender.close()
    return times.outputs.values()


@pytest.mark.parametrize("work", only("t5-small", "small"), ids=", ".join, indirect=True)
def test_accelerate(cells, work):
    settings = {"prefix": PREFIX, "batch": 1, "options": {"num_beams": 4, "max_new_tokens": 200}}
    contenders = {
        name: Contender("generate", work.model, accelerated=precision, warm_up=1, **settings)
        for name, precision in {"transformers": None, "`accelerate`": "float32"}.items()
    }
    lines = work.lines[:RIVALS_LINES]
    theirs, ours = one_at_a_time(cells, work, contenders, lines, most=0.7, goal=0.33)
    assert texts_of(ours) == texts_of(theirs)


@pytest.mark.parametrize("work", only("t5-small", "small"), ids=", ".join, indirect=True)
def test_translate_batch(cells, work, t5_for_ctranslate2):
    tokenize = AutoTokenizer.from_pretrained(work.model).tokenize
    lines = [" ".join([*tokenize(PREFIX + line), "</s>"]) for line in work.lines[:RIVALS_LINES]]
    fixed = {"options": {}, "compute_type": "int8", "warm_up": 1}
    theirs = fixed | {"library": "ctranslate2"}
    threads = [{"intra_threads": count} for count in sorted({1, usable_cores()})]
    adapter = "translate_batch", t5_for_ctranslate2
    contenders = {
        "CTranslate2": fastest(*adapter, lines, theirs, [threads], per_call=1),
        "`ctranslate2`": Contender(*adapter, library="lenbeam.compat.ctranslate2", **fixed),
    }
    for found in one_at_a_time(cells, work, contenders, lines, most=0.8, goal=0.33):
        assert all(found)
