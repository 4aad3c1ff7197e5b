"""A job that worker processes share behaves as one that has none."""

import math
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from safetensors.numpy import load_file, save_file

from lenbeam import LenbeamError, OptionError, Translator, translate_file
from lenbeam.jobs.workers import local
from lenbeam.jobs.workers.shares import NO_ANSWER
from lenbeam.length import Norm
from lenbeam.translate.call import Call
from lenbeam.translator import plan_for
from tests.support.files.documents import write_every_format
from tests.support.files.jobs import read_folder
from tests.support.networks.models import SENTENCES

GB = 1 << 30
TINY = 17_000_000
LINES = [f"{SENTENCES[number % 5]} {number}" for number in range(40)]


@pytest.fixture(scope="module")
def translator(tiny_t5):
    return Translator(tiny_t5, target="de")


@pytest.fixture
def source(tmp_path):
    (path := tmp_path / "in.txt").write_text("".join(f"{line}\n" for line in LINES))
    return path


@pytest.fixture
def translated_here(monkeypatch):
    """The texts that this process has translated itself."""
    texts = []
    translate = Call.translate

    def noted(call, index, checked):
        texts.extend([checked.input.text] if checked.size else [])
        return translate(call, index, checked)

    monkeypatch.setattr(Call, "translate", noted)
    return texts


def state_and_parent(pid):
    try:
        state, parent, *_ = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()
    except OSError:
        return None, None
    return state, int(parent)


def children_of(parent):
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208
    return {pid for pid in pids if state_and_parent(pid)[1] == parent}


def is_running(pid):
    return state_and_parent(pid)[0] not in (None, b"Z")


@pytest.mark.parametrize(
    ("parameters", "cores", "memory", "lines", "wanted"),
    [
        (TINY, 2, 64 * GB, 10**6, 1),
        (TINY, 7, 64 * GB, 10**6, 1),
        (TINY, 16, 64 * GB, 10**6, 4),
        (TINY, 16, 64 * GB, None, 4),
        (TINY, 64, 64 * GB, 10**6, 8),
        (TINY, 64, 64 * GB, 9_999, 1),
        (TINY, 64, 64 * GB, 15_000, 3),
        (TINY, 64, GB, 10**6, 1),
        (600_000_000, 64, 64 * GB, 10**6, 1),
    ],
)
def test_only_a_large_job_on_many_cores_has_workers(parameters, cores, memory, lines, wanted):
    assert local.workers_for(parameters, cores, memory, lines) == wanted


@pytest.mark.parametrize(("texts", "words", "lines"), [(30, 2, 30), (10, 64, 40), (2, 640, 32)])
def test_a_job_is_as_large_as_its_lines_or_its_paragraphs(
    translator, source, monkeypatch, texts, words, lines
):
    asked = []
    monkeypatch.setattr(local, "workers_for", lambda *facts: asked.append(facts[-1]) or 1)
    source.write_text(f"{'a house ' * words}\n" * texts)
    translate_file(translator, source, source.with_name("out"), max_length=2)
    assert asked == [lines]


def test_the_same_files_records_and_messages(run, tmp_path, translated_here, monkeypatch):
    folder = write_every_format(tmp_path / "en", "The house is small.")
    (folder / "page.md").write_text("# The *house*\n\nA [train](a) is <b>late</b>.\n")
    foreign = "Je ne sais pas si le train est dans la gare."
    (folder / "lines.txt").write_text("\n".join([*LINES, "", foreign, *LINES]))
    (glossary := tmp_path / "terms.tsv").write_text("house\tHaus\n")
    options = "-i", folder, "--from", "en", "--glossary", glossary, "-o", tmp_path / "de"
    said = run(*options)
    assert "[wrong_language]" in said
    wanted = read_folder(tmp_path / "de")
    shutil.rmtree(tmp_path / "de")

    # A worker must not import what lies in the folder that the user is in.
    (tmp_path / "msgspec.py").write_text("raise ImportError")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(filter(None, sys.path)))
    monkeypatch.setattr(local, "workers_for", lambda *_: 2)
    translated_here.clear()
    before = children_of(os.getpid())
    assert run(*options) == said
    assert read_folder(tmp_path / "de") == wanted
    assert not translated_here
    assert children_of(os.getpid()) <= before


def test_a_pipe_gets_workers_once_it_proves_large(translator, translated_here, monkeypatch):
    """With a detected source, a worker opens each route only when a text needs it."""
    monkeypatch.setattr(local, "workers_for", lambda *_: 2)
    monkeypatch.setattr(local, "PIPED_LINES", 10)
    call = Call(plan_for(translator, source="auto", max_length=12))
    inputs = call.plan.options.inputs(LINES)
    texts = (call.check(index, given) for index, given in enumerate(inputs))
    found = list(local.translate_on_machine(call, texts, None))
    assert translated_here == LINES[:10]
    assert found == translator.translate(LINES, source="auto", max_length=12)


@pytest.mark.filterwarnings("error:.*worker process")
def test_a_text_that_fails_in_a_worker_gives_the_same_error(tiny_t5, source, tmp_path):
    """The damaged weights are those for far distances, so only a long text meets them."""
    weights_file = shutil.copytree(tiny_t5, tmp_path / "damaged") / "model.safetensors"
    weights = load_file(weights_file)
    weights["encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight"][15] = math.nan
    save_file(weights, weights_file)
    translator = Translator(weights_file.parent, target="de", precision="float32")
    source.write_text("\n".join(["A", "B", "C", "house " * 100, "D", "E"]))
    for processes in 1, 2:
        options = {"split": False, "max_length": 4, "processes": processes}
        with pytest.raises(LenbeamError, match=r"in\.txt, line 4: the model's logits are NaN"):
            translate_file(translator, source, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_job_stands_in_for_a_killed_worker(translator, source, translated_here, monkeypatch):
    translate_file(translator, source, source.with_name("wanted"), max_length=12)
    start = local.LocalWorkers.start
    before = children_of(os.getpid())

    def start_and_kill_one(workers, call):
        start(workers, call)
        victim = min(children_of(os.getpid()) - before)
        os.kill(victim, signal.SIGKILL)
        os.waitid(os.P_PID, victim, os.WEXITED | os.WNOWAIT)

    monkeypatch.setattr(local.LocalWorkers, "start", start_and_kill_one)
    translated_here.clear()
    with pytest.warns(UserWarning, match="a worker process has ended with the status -9"):
        translate_file(translator, source, source.with_name("found"), max_length=12, processes=2)
    assert 0 < len(translated_here) < len(LINES)
    assert source.with_name("found").read_bytes() == source.with_name("wanted").read_bytes()


def test_it_tells_of_a_worker_that_is_killed_with_its_last_share(translator):
    before = children_of(os.getpid())
    workers = local.LocalWorkers(count=1, threads=1)
    workers.start(Call(plan_for(translator)))
    answer = workers.send(0, NO_ANSWER)
    (victim,) = children_of(os.getpid()) - before
    os.kill(victim, signal.SIGKILL)
    os.waitid(os.P_PID, victim, os.WEXITED | os.WNOWAIT)
    assert answer.result() == NO_ANSWER
    with pytest.warns(UserWarning, match="a worker process has ended with the status -9"):
        workers.close()


def test_and_for_workers_that_cannot_start(translator, source, translated_here, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(source))
    with pytest.warns(UserWarning, match="cannot start a worker process"):
        translate_file(translator, source, source.with_name("out"), max_length=12, processes=2)
    assert sorted(translated_here) == sorted(LINES)


def test_what_a_worker_could_not_open_stays_here(translator, source, translated_here, monkeypatch):
    class Own(Norm):
        pass

    monkeypatch.setattr(local, "workers_for", lambda *_: 2)
    translate_file(translator, source, source.with_name("out"), max_length=12, length=Own())
    assert translated_here == LINES
    with pytest.raises(OptionError, match="with a length policy of your own"):
        translate_file(translator, source, source.with_name("out"), length=Own(), processes=2)


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -signal.SIGKILL)]
)
def test_a_line_is_answered_at_once_and_no_worker_outlives_the_job(arguments, number, status):
    command = [sys.executable, "-m", "lenbeam", *arguments, "--processes", "2"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes, start_new_session=True) as job:
        job.stdin.write(b"The house is small.\n")
        job.stdin.flush()
        assert job.stdout.readline().strip()
        workers = children_of(job.pid)
        assert len(workers) == 2
        os.killpg(job.pid, number)
        assert job.wait(60) == status
        assert b"Traceback" not in job.stderr.read()
    deadline = time.monotonic() + 60
    while any(map(is_running, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.01)
