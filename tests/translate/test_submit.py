"""Calls that share a running engine, as in a service."""

import asyncio
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError, wait
from queue import SimpleQueue

import pytest

from lenbeam import OptionError, SentenceError, Translator
from lenbeam.backends.torch.jobs import TorchJob
from lenbeam.driver.loop import BOUND
from lenbeam.translate import strings
from tests.support.networks.models import SENTENCES

SHORT = {"max_length": 12}
ENDLESS = {"beam": 16, "min_length": 12_000, "max_length": 12_000}
PATIENCE = 120  # Only a broken engine makes a test wait so long.


@pytest.fixture(scope="module")
def translator(tiny_t5):
    return Translator(tiny_t5, target="de", threads=2)


@pytest.mark.parametrize("backend", ["native", "torch", "reference"])
def test_a_future_gives_what_translate_gives(tiny_t5, backend):
    translator = Translator(tiny_t5, target="de", backend=backend)
    texts = [*SENTENCES[:2], ""]
    wanted = translator.translate(texts, beam=2, **SHORT)
    one, many = (translator.submit(each, beam=2, **SHORT) for each in (texts[0], texts))
    assert one.result(PATIENCE).text == wanted[0].text
    assert [each.text for each in many.result(PATIENCE)] == [each.text for each in wanted]


def threads():
    return len(os.listdir("/proc/self/task"))  # noqa: PTH208


def test_futures_in_asyncio(translator):
    texts = SENTENCES * 60

    async def serve():
        futures = (translator.submit(text, **SHORT) for text in texts)
        return await asyncio.gather(*map(asyncio.wrap_future, futures))

    assert asyncio.run(serve()) == translator.translate(SENTENCES, **SHORT) * 60


@pytest.mark.slow
def test_pending_futures_take_no_threads_and_hold_up_no_other(translator):
    endless = [translator.submit(SENTENCES[0], **ENDLESS) for _ in range(3)]
    assert translator.submit("A", **SHORT).result(PATIENCE)
    before = threads()
    futures = [translator.submit("", max_length=1) for _ in range(10_000)]
    futures += [translator.submit("A", max_length=1) for _ in range(300)]
    assert threads() <= before + 1  # That of the callbacks.
    assert not wait(futures, PATIENCE).not_done
    assert all(future.cancel() for future in endless)


def test_a_callback_may_fail_or_wait_for_another_call(translator, caplog, monkeypatch):
    added, cut = threading.Event(), strings.cut
    monkeypatch.setattr(strings, "cut", lambda *given: added.wait(PATIENCE) and cut(*given))
    found, gate = SimpleQueue(), translator.submit(SENTENCES[0], **SHORT)
    gate.add_done_callback(lambda _: sys.exit("in a callback"))
    gate.add_done_callback(lambda _: found.put(translator.submit("A", **SHORT).result(PATIENCE)))
    added.set()
    assert [found.get(timeout=PATIENCE)] == translator.translate(["A"], **SHORT)
    assert "in a callback" in caplog.text


@pytest.mark.slow
def test_only_so_much_text_is_tokenised_at_a_time(tiny_t5, monkeypatch):
    translator, prepared, prepare = Translator(tiny_t5, target="de", threads=1), [], strings.cut
    monkeypatch.setattr(strings, "cut", lambda *given: prepared.append(0) or prepare(*given))
    futures = [translator.submit(["A"] * 5000, **ENDLESS | {"beam": 1}) for _ in range(12)]
    assert translator.submit("A", **SHORT).result(PATIENCE)
    while len(prepared) < 4 * 288:
        time.sleep(0.01)
    assert not wait(futures, 0.5).done
    assert len(prepared) <= BOUND * 256 + 1
    assert all(future.cancel() for future in futures)


def test_a_small_run_need_not_wait_for_all_the_older_ones(tiny_t5):
    translator = Translator(tiny_t5, target="de", threads=1)
    large = [translator.submit([""] * 600 + ["A"], **ENDLESS | {"beam": 1}) for _ in range(9)]
    small = translator.submit([""] * 17)
    try:
        for future in large[:2]:  # Room for the oldest, and then for the smallest.
            future.cancel()
        assert len(small.result(PATIENCE)) == 17
        assert not any(future.done() for future in large[2:])
    finally:
        for future in large:
            future.cancel()


def test_a_slow_pytorch_model_holds_up_no_native_one(tiny_t5, translator, monkeypatch):
    gate, work = threading.Event(), TorchJob.work
    monkeypatch.setattr(TorchJob, "work", lambda job: gate.wait() and work(job))
    slow = Translator(tiny_t5, target="de", backend="torch").submit("A", **SHORT)
    try:
        assert translator.submit("A", **SHORT).result(PATIENCE)
        assert not slow.done()
    finally:
        gate.set()
    assert slow.result(PATIENCE)


def test_cancelling_frees_the_engine(translator):
    """They fill every batch for hours."""
    futures = [translator.submit(SENTENCES * 5, **ENDLESS) for _ in range(2)]
    assert not wait(futures, 0.2).done
    assert all(future.cancel() for future in futures)
    assert not wait(futures, PATIENCE).not_done
    with pytest.raises(CancelledError):
        futures[0].result()
    assert translator.submit(SENTENCES[0], **ENDLESS | {"min_length": 1, **SHORT}).result(PATIENCE)


def test_a_small_call_does_not_wait_for_a_large_one(tiny_t5):
    translator = Translator(tiny_t5, target="de", threads=1)
    large = translator.submit(SENTENCES * 300, beam=16, min_length=600, max_length=600)
    assert translator.submit(SENTENCES[0], **SHORT).result(PATIENCE).text
    assert large.cancel()


def test_a_small_call_needs_no_room_in_the_running_batches(tiny_t5):
    """The large call's sentences never leave them."""
    first, second = (Translator(tiny_t5, target="de", threads=os.cpu_count()) for _ in range(2))
    large = first.submit(SENTENCES * 100, **ENDLESS)
    for each in first, second:
        assert each.translate(SENTENCES[:1], **SHORT)[0].text
    assert large.cancel()


def test_a_thread_may_submit_after_main_has_ended_and_exit_waits_for_no_future(tiny_t5):
    program = f"""
import threading, lenbeam
translator = lenbeam.Translator({str(tiny_t5)!r}, target="de")
def serve():
    threading.main_thread().join()
    print(translator.submit("A house.", max_length=3).result().length)
    translator.submit(["A house."] * 50, **{ENDLESS})
threading.Thread(target=serve).start()
"""
    assert 0 < int(subprocess.check_output([sys.executable, "-c", program], timeout=PATIENCE)) <= 3


def test_an_exit_handler_may_wait_for_a_future(tiny_t5):
    program = f"""
import atexit, os

@atexit.register
def last():
    os.write(1, b"%d" % translator.submit("A house.", min_length=3, max_length=3).result().length)

import lenbeam
translator = lenbeam.Translator({str(tiny_t5)!r}, target="de")
translator.submit("A house.", max_length=3).result()
"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=PATIENCE) == b"3"


def test_threads_that_cannot_start_give_an_error(tiny_t5):
    program = f"""
import lenbeam, resource
translator = lenbeam.Translator({str(tiny_t5)!r}, target="de", threads=1024)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (500 << 20),) * 2)
try:
    translator.translate(["A house."])
except lenbeam.OptionError as error:
    print(error)
"""
    said = subprocess.check_output([sys.executable, "-c", program], timeout=PATIENCE)
    assert b"cannot start the threads" in said


def test_errors(translator):
    with pytest.raises(OptionError, match="beam must be"):
        translator.submit("A house.", beam=0)
    with pytest.raises(TypeError, match="beams"):
        translator.submit("A house.", beams=2)
    error = translator.submit(["A house."] * 100 + [None]).exception(PATIENCE)
    assert isinstance(error, SentenceError) and error.index == 100


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_submits(translator):
    def call():
        return translator.submit(SENTENCES[0], **SHORT).result(PATIENCE)

    wanted = call()
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(call() != wanted))
    child.start()
    child.join()
    assert child.exitcode == 0
