"""The standard workload as a service sees it: a sentence at a time, many callers, and the start."""

import subprocess
import sys

import pytest

from bench.contenders import MODEL, Contender, fastest, with_ctranslate2
from lenbeam._util.machine import usable_cores
from lenbeam.models.storage.hub import ModelFiles

CALLS = {"16 sentences a call": (16, 1), "16 threads with one each": (1, 16)}
FIRST_CALL = """
import os
from bench.contenders.with_{} import load
print(*load({!r}, precision="int8", **{})(["The house is small."]), flush=True)
os._exit(0)
"""


@pytest.fixture(scope="module")
def contenders(workload, converted):
    fixed = {"precision": "int8", "inter_threads": 1, "batch": 1}
    threads = [{"intra_threads": count} for count in sorted({1, usable_cores()})]
    started = {
        "ctranslate2": fastest("ctranslate2", converted, workload[0], fixed, [threads], per_call=1),
        "lenbeam": Contender("lenbeam", MODEL, precision="int8"),
    }
    yield started
    for contender in started.values():
        contender.close()


@pytest.mark.benchmark(group="One sentence at a time")
@pytest.mark.in_turns("ctranslate2", "lenbeam")
def test_one_at_a_time(benchmark, contenders, workload, name, turn):
    found = benchmark.pedantic(contenders[name].translate, [workload[0], 1])
    assert len(found) == len(workload[0])
    benchmark.extra_info.update(contender=name, turn=turn, settings=contenders[name].settings)


@pytest.mark.benchmark(group="Many callers")
@pytest.mark.in_turns(*CALLS)
def test_many_callers(benchmark, contenders, workload, name, turn):
    found = benchmark.pedantic(contenders["lenbeam"].translate, [workload[0], *CALLS[name]])
    assert found == contenders["lenbeam"].translate(workload[0])
    benchmark.extra_info.update(contender=name, turn=turn)


@pytest.fixture(scope="module")
def converted_to_int8(tmp_path_factory):
    """Which spares CTranslate2 the quantising at each start, as its cache spares lenbeam."""
    folder = tmp_path_factory.mktemp("int8")
    with_ctranslate2.convert(MODEL, folder, "int8")
    return str(folder)


@pytest.mark.benchmark(group="From the process's start to a translation")
@pytest.mark.in_turns("ctranslate2", "lenbeam", "lenbeam, by the hub's name")
def test_start(benchmark, converted_to_int8, name, turn):
    rival = converted_to_int8, {"inter_threads": 1, "intra_threads": 1, "batch": 1}
    folder = str(ModelFiles(MODEL).require("config.json").parent)
    ours = folder if name == "lenbeam" else MODEL, {}
    program = FIRST_CALL.format(name.split(",")[0], *(rival if name == "ctranslate2" else ours))
    command = [sys.executable, "-c", program]
    found = benchmark.pedantic(subprocess.check_output, [command], rounds=5, warmup_rounds=1)
    assert b"Das Haus" in found
    benchmark.extra_info.update(contender=name, turn=turn)
