"""The interpreter's exit, while other threads translate."""

import subprocess
import sys

import pytest

from tests.support.mock_catalogue import STUDENT

PATIENCE = 120  # Only a broken exit makes a test wait so long.


def run(program):
    command = [sys.executable, "-c", program, str(STUDENT)]
    done = subprocess.run(command, capture_output=True, timeout=PATIENCE)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.slow
def test_daemon_threads_in_every_kind_of_call_let_the_process_exit():
    """One that came back from SentencePiece or the engine to a finalising Python would abort it."""
    program = """
import lenbeam, sys, threading, time

class SlowToFinalise:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)

translator = lenbeam.Translator(sys.argv[1])
lines = [f"ka lo {number}" for number in range(40)]
options = {"max_length": 2, "beam": 1}
calls = [
    lambda: translator.translate(lines, **options),
    lambda: list(translator.stream(lines, **options)),
    lambda: translator.submit(lines, **options).result(),
    lambda: translator.score(lines, lines),
]
began = threading.Semaphore(0)

def repeat(call):
    while call():
        began.release()

for call in calls * 2:
    threading.Thread(target=repeat, args=[call], daemon=True).start()
for _ in range(16):
    began.acquire()
sys.slow = SlowToFinalise()
"""
    assert run(program) == (0, b"", b"")


@pytest.mark.slow
def test_exit_waits_for_a_decodings_turn_however_long_and_starts_no_other():
    program = """
import os, threading, time, types
from lenbeam import driver
from lenbeam._util import shutdown
from lenbeam.driver.decoding import together

def decode(*_):
    began.set()
    while shutdown._may_work.is_set():
        time.sleep(0.01)
    time.sleep(0.1)
    os.write(1, b"ended")
    yield from together([])

shutdown.SECONDS_TO_FINISH = 0
began = threading.Event()
driver.submit(decode, [types.SimpleNamespace(size=1)] * 2, [])
began.wait()
"""
    assert run(program) == (0, b"ended", b"")


@pytest.mark.slow
def test_an_exit_handler_that_runs_after_lenbeams_may_still_translate():
    program = """
import atexit, concurrent.futures, sys

@atexit.register
def last():
    print(len(pending.result()))
    print(translator.translate(["ka lo"])[0].text)
    print(len(list(stream)))
    (done,) = concurrent.futures.wait([translator.submit("ka lo")]).done
    print(done.result().text)

import lenbeam
translator = lenbeam.Translator(sys.argv[1], threads=1)
translator.submit("ka lo").result()
stream = translator.stream(["ka"] * 400)
next(stream)
pending = translator.submit([f"ka {number}" for number in range(200)], max_length=2)
"""
    assert run(program) == (0, b"200\none two\n399\none two\n", b"")
