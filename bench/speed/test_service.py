"""The standard workload as a service sees it: a sentence at a time, many callers, and the start."""

import subprocess
import sys
from functools import partial

import pytest

from bench.contenders import MODEL, PREFIX, Contender, fastest, race_contenders, with_ctranslate2
from bench.support.figures import by_cpu
from lenbeam._util.machine import usable_cores
from lenbeam.benchmark.timing import race
from lenbeam.models.storage.hub import ModelFiles

STARTS_A_ROUND = 5
# The least that each one's users write, so that neither pays for the other's imports.
OUR_FIRST_CALL = """
import os, sys
from lenbeam import Translator
translator = Translator(sys.argv[1], target="de")
print(translator.translate(["The house is small."], split=False)[0].text, flush=True)
os._exit(0)
"""
RIVALS_FIRST_CALL = f"""
import os, sys
import ctranslate2, tokenizers
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1] + "/tokenizer.json")
source = tokenizer.encode("{PREFIX}The house is small.").tokens
translator = ctranslate2.Translator(sys.argv[1], intra_threads=1)
[result] = translator.translate_batch([source], beam_size=4)
print(tokenizer.decode([tokenizer.token_to_id(each) for each in result.hypotheses[0]]), flush=True)
os._exit(0)
"""


def test_one_sentence_at_a_time(figures, workload, t5_for_ctranslate2, rounds, quick):
    lines = workload[0]
    fixed = {"precision": "int8", "inter_threads": 1, "batch": 1}
    threads = [{"intra_threads": count} for count in sorted({1, usable_cores()})]
    contenders = {
        "CTranslate2": fastest(
            "ctranslate2", t5_for_ctranslate2, lines, fixed, [threads], per_call=1, quick=quick
        ),
        "lenbeam": Contender("lenbeam", MODEL, precision="int8"),
    }
    times = race_contenders(contenders, lines, rounds, per_call=1)
    assert all(len(texts) == len(lines) for texts in times.outputs.values())
    figures.at_least(
        "Speed against CTranslate2",
        times.speed_of("lenbeam", against="CTranslate2"),
        by_cpu(vnni=2.2, without=1.4),
        goal=by_cpu(vnni=2, without=1.5),
    )


def test_many_callers(figures, workload, rounds):
    lines = workload[0]
    with Contender("lenbeam", MODEL, precision="int8") as contender:
        wanted = contender.translate(lines)
        calls = {
            "batches": partial(contender.translate, lines, per_call=16),
            "threads": partial(contender.translate, lines, per_call=1, callers=16),
        }
        times = race(calls, rounds)
    assert times.outputs == {"batches": wanted, "threads": wanted}
    speed = times.speed_of("threads", against="batches")
    figures.at_least("16 threads with a sentence each, against 16 a call", speed, 0.9, goal=0.7)


@pytest.fixture(scope="module")
def converted_to_int8(tmp_path_factory):
    """Which spares CTranslate2 the quantising at each start, as its cache spares lenbeam."""
    folder = tmp_path_factory.mktemp("int8")
    with_ctranslate2.convert(MODEL, folder, "int8")
    return str(folder)


def first_call(program, model):
    return partial(subprocess.check_output, [sys.executable, "-c", program, model])


def test_from_the_start_of_a_process_to_a_translation(figures, converted_to_int8, rounds):
    folder = ModelFiles(MODEL).require("config.json").parent
    calls = {
        "CTranslate2": first_call(RIVALS_FIRST_CALL, converted_to_int8),
        "from a folder": first_call(OUR_FIRST_CALL, str(folder)),
        "by the hub's name": first_call(OUR_FIRST_CALL, MODEL),
    }
    race(calls, 1)  # It warms the caches.
    times = race(calls, STARTS_A_ROUND * rounds)
    print("\nSeconds:", ", ".join(f"{name} {times.median(name):.2f}" for name in calls))
    assert all(b"Das Haus" in output for output in times.outputs.values())
    for name in "from a folder", "by the hub's name":
        speed = times.speed_of(name, against="CTranslate2")
        figures.at_least(f"Speed against CTranslate2, {name}", speed, 0.75, goal=1)
