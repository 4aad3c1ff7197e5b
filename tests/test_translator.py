"""The Python interface."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lenbeam import Flag, OptionError, SentenceError, Translation, Translator, length
from lenbeam._util import machine
from tests.support.networks import models
from tests.support.networks.models import SENTENCES

SHORT = {"max_length": 12}


@pytest.fixture(scope="module")
def translator(tiny_t5):
    return Translator(tiny_t5, target="de", threads=2)


def texts(translations):
    return [each.text for each in translations]


def test_blank_strings_stay_as_they_are(translator):
    assert translator.translate([]) == []
    assert translator.translate(["", " \t"]) == [Translation("", 0), Translation(" \t", 0)]


def test_lines_are_translated_one_by_one_and_keep_their_white_space(translator):
    first, second = texts(translator.translate(SENTENCES[:2], **SHORT))
    text = f"  {SENTENCES[0]}\r\n\n\t{SENTENCES[1]} "
    assert first != second
    assert texts(translator.translate([text], **SHORT)) == [f"  {first}\r\n\n\t{second} "]
    assert "\n" not in translator.translate([text], split=False, **SHORT)[0].text


def test_the_language_chooses_the_prefix(tiny_t5, translator):
    by_code, by_prefix = (
        Translator(tiny_t5, **options).translate(SENTENCES, **SHORT)
        for options in (
            {"source": "en", "target": "fr"},
            {"prefix": "translate English to French: "},
        )
    )
    assert by_code == by_prefix != translator.translate(SENTENCES, **SHORT)


def test_alternatives_follow_the_best(translator):
    (best,) = translator.translate(SENTENCES[:1], beam=5, n_best=3, **SHORT)
    scores = [each.score for each in (best, *best.alternatives)]
    assert len(set(scores)) == 3
    assert scores == sorted(scores, reverse=True)


def test_target_lengths_steer_the_search(translator):
    policy = length.Predicted(alpha=200)
    short, long = translator.translate(SENTENCES[:1] * 2, length=policy, target_lengths=[3, 25])
    assert (short.predicted_length, long.predicted_length) == (3, 25)
    assert 3 * len(short.text) < len(long.text)
    assert not short.flags | long.flags


def test_flags(translator):
    capped, unread = translator.translate(
        ["The house.", "\N{SNOWMAN}"], min_length=3, max_length=3, split=False
    )
    assert capped.flags == {Flag.LENGTH_CAP}
    assert Flag.UNKNOWN_SOURCE in unread.flags
    assert (
        Flag.UNKNOWN_SOURCE
        in translator.translate(["The </s> house."], split=False, **SHORT)[0].flags
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beam": 0}, "beam must be a whole number from 1 to 64"),
        ({"beam": 65}, "beam must be"),
        ({"beam": 2.0}, "beam must be"),
        ({"n_best": 5}, "n_best must be"),
        ({"max_length": 0}, "max_length must be"),
        ({"min_length": 9, "max_length": 8}, "min_length must be"),
        ({"length": "long"}, "length must be a policy or one of auto, none"),
        ({"length": "predicted"}, "fit-length"),
        ({"target_lengths": [1, 2]}, "for each of 1 strings, not 2"),
        ({"target_lengths": [np.nan]}, "numbers of tokens"),
        ({"target_lengths": [5], "length": "norm"}, "only by the length policy 'predicted'"),
    ],
)
def test_bad_search_options(translator, options, message):
    with pytest.raises(OptionError, match=message):
        translator.translate(["The house."], **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "ja"}, "does not translate to 'ja': it translates en to de, en to fr"),
        ({"prefix": "translate English to French: "}, "give either a prefix or languages"),
        ({"threads": 0}, "threads must be"),
        ({"precision": "int4"}, "must be one of int8, float32"),
        ({"backend": "reference", "precision": "int8"}, "must be one of float32"),
        ({"device": "tpu"}, "device must be"),
    ],
)
def test_bad_model_options(tiny_t5, options, message):
    with pytest.raises(OptionError, match=message):
        Translator(tiny_t5, **{"target": "de"} | options)


def test_one_string_is_not_taken_for_a_list(translator):
    with pytest.raises(OptionError, match="a list of strings"):
        translator.translate("The house.")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("house " * 200_000, "the limit is 1,000,000"),
        (None, "not a string"),
        ("\ud800", "surrogate"),
    ],
    ids=["long", "none", "surrogate"],
)
def test_a_bad_string_is_refused_by_its_index(translator, text, cause):
    with pytest.raises(SentenceError, match=cause) as caught:
        translator.translate(["Good.\nGood.", "", text])
    assert caught.value.index == 2


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_nan_logits_are_an_error(tiny_t5, tmp_path, precision):
    folder = shutil.copytree(tiny_t5, tmp_path / "model")
    models.edit_weights(folder, lambda w: w["decoder.final_layer_norm.weight"].put(3, np.nan))
    with pytest.raises(SentenceError, match=r"line 2 .*NaN"):
        Translator(folder, target="de", precision=precision).translate(["", "The house."])


def test_many_threads_share_one_translator(translator):
    def call(index):
        return translator.translate(SENTENCES[index % 5 :], beam=1 + index % 4, **SHORT)

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(call, range(64))) == [call(index) for index in range(64)]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_translates(translator):
    wanted = translator.translate(SENTENCES, **SHORT)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(translator.translate(SENTENCES, **SHORT) != wanted), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.slow
def test_ctrl_c_ends_a_call_and_frees_the_engine(translator):
    """The call is hours of work, and the next would queue behind it."""
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        translator.translate(SENTENCES * 20, beam=64, min_length=12_000, max_length=12_000)
    assert translator.translate(SENTENCES[:1], **SHORT)[0].text


def test_translating_does_not_import_torch(tiny_t5):
    program = (
        "import sys, lenbeam, lenbeam.cli\n"
        "lenbeam.Translator(sys.argv[1], target='de').translate(['The house.'])\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, tiny_t5]).returncode == 0


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/cpu.max": "250000 100000"}, 3),
        ({"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "max 100000"}, 8),
        (
            {
                "proc/self/cgroup": "3:memory:/x\n2:cpu,cpuacct:/x",
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000",
                "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
            },
            1,
        ),
        ({}, 8),
    ],
)
def test_cores_follow_affinity_and_quotas(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8), raising=False)
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert machine.usable_cores(tmp_path) == cores
