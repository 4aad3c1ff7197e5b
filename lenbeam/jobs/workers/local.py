"""Workers on the job's own machine, and when they are worth their start.

They are new interpreters on every platform, so they run nothing of the caller's program. They share
the weights, which each maps from the same file of the cache.
"""

import itertools
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, suppress
from queue import SimpleQueue

from lenbeam._util import cache, machine, shutdown, system
from lenbeam.backends.native.backend import NativeBackend
from lenbeam.errors import OptionError
from lenbeam.jobs.workers.shares import NO_ANSWER, setup_for, spread
from lenbeam.results import Translation
from lenbeam.translate.call import Call, Checked

# The engine's time for a line grows with the model, and Python's does not. With Firefox's tiny
# shape, of 17 million parameters, one Python thread keeps four cores busy with room to spare.
PARAMETERS_FOR_A_CORE = 4_000_000
FEWEST_CORES = 4  # For a worker. A still smaller model gains little from more Python.
LINES_FOR_A_WORKER = 5_000  # They take Python about three times as long as a worker's start.
PIPED_LINES = 20_000  # A pipe counts as large once so many have come.
MEMORY_FOR_A_WORKER = 1 << 30  # Of the machine's. One takes about a tenth of that.
MOST_WORKERS = 8  # The job's own reading and writing could not keep more of them busy.


def translate_on_machine(
    call: Call, texts: Iterator[Checked], lines: int | None, *, processes: int | None = None
) -> Iterator[Translation]:
    """Without a number of `processes`, it suits that to the job, the model and the machine."""
    if lines is None and processes is None:
        yield from call.stream_checked(itertools.islice(texts, PIPED_LINES))
        following = next(texts, None)
        if following is None:
            return
        texts = itertools.chain([following], texts)
    count = _worker_count(processes, call, lines)
    if count == 1:
        yield from call.stream_checked(texts)
        return
    with closing(LocalWorkers(count, max(_cores(call) // count, 1))) as workers:
        workers.start(call)
        yield from spread(call, texts, workers)


def workers_for(parameters: int, cores: int, memory: int, lines: int | None) -> int:
    """Returns how many pay, or 1 if the job's own process does as well."""
    limits = [
        MOST_WORKERS,
        cores // max(parameters // PARAMETERS_FOR_A_CORE, FEWEST_CORES),
        memory // MEMORY_FOR_A_WORKER,
    ]
    if lines is not None:
        limits.append(lines // LINES_FOR_A_WORKER)
    return max(min(limits), 1)


def _worker_count(processes: int | None, call: Call, lines: int | None) -> int:
    obstacle = _obstacle(call)
    if processes:
        if obstacle and processes > 1:
            raise OptionError(f"a job cannot be spread over processes {obstacle}")
        return processes
    backends = [pipeline.backend for pipeline in call.pipelines]
    sizes = [each.spec.parameters() for each in backends if isinstance(each, NativeBackend)]
    if obstacle or not sizes:
        return 1
    return workers_for(max(sizes), _cores(call), machine.usable_memory(), lines)


def _obstacle(call: Call) -> str | None:
    """Says why a new interpreter could not open the same call, or could not share its weights."""
    if not sys.executable or hasattr(sys, "frozen"):
        return "in a program that has no Python of its own"
    if not all(isinstance(pipeline.backend, NativeBackend) for pipeline in call.pipelines):
        return "except on the native back end"
    has_files = all(pipeline.paths for pipeline in call.pipelines)
    if not has_files or cache.has_stand_in() or call.plan.substitute:
        return "unless its model is stored on disk"
    length = call.plan.options.length
    if not isinstance(length, str) and not type(length).__module__.startswith("lenbeam."):
        return "with a length policy of your own"
    return None


def _cores(call: Call) -> int:
    cores = machine.usable_cores()
    return min(call.plan.arguments["threads"] or cores, cores)


class LocalWorkers:
    def __init__(self, count: int, threads: int) -> None:
        self.count = count
        self.threads = threads
        self._children: list[_Child] = []

    def start(self, call: Call) -> None:
        identities = {pipeline.identity for pipeline in call.pipelines}
        first_message = setup_for(call.plan, self.threads), identities
        try:
            for _ in range(self.count):
                self._children.append(_Child())
                self._children[-1].start(first_message)
        except OSError as error:  # As under a limit on processes.
            _warn(f"cannot start a worker process ({error.strerror})")

    def send(self, worker: int, share: bytes) -> Future[bytes]:
        if worker < len(self._children):
            return self._children[worker].send(share)
        unanswered: Future[bytes] = Future()
        unanswered.set_result(NO_ANSWER)
        return unanswered

    def close(self) -> None:
        for child in self._children:
            child.kill()
        for child in self._children:
            child.wait()
        for child in self._children:
            child.tell_of_loss()


class _Child:
    """Each of its pipes has a thread, so that the job never waits for a busy worker."""

    def __init__(self) -> None:
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
            "HF_HUB_OFFLINE": "1",  # The job has fetched all that there is.
            "OPENBLAS_NUM_THREADS": "1",  # Or NumPy starts one for each core.
        }
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "lenbeam.jobs.workers.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # The job has given the same warnings.
            env=environment,
            **system.APART_FROM_TERMINAL,
        )
        self._messages: SimpleQueue[object] = SimpleQueue()
        self._answers: SimpleQueue[Future[bytes] | None] = SimpleQueue()
        self._own_status: int | None = None  # If it has ended before the job's own kill.
        self._is_loss_told = False

    def start(self, first_message: object) -> None:
        self._messages.put(first_message)
        shutdown.start_daemon("to-worker", self._write)
        shutdown.start_daemon("from-worker", self._read)

    def send(self, share: bytes) -> Future[bytes]:
        self._own_status = self._process.poll()
        self.tell_of_loss()
        answer: Future[bytes] = Future()
        self._answers.put(answer)
        self._messages.put(share)
        return answer

    def kill(self) -> None:
        self._own_status = self._process.poll()
        self._process.kill()
        self._messages.put(None)
        self._answers.put(None)

    def wait(self) -> None:
        self._process.wait()

    def tell_of_loss(self) -> None:
        """One that has met a bad text ends with 0, and the job will tell of that text."""
        if self._own_status and not self._is_loss_told:
            self._is_loss_told = True
            _warn(f"a worker process has ended with the status {self._own_status}")

    def _write(self) -> None:
        assert self._process.stdin
        messages = iter(self._messages.get, None)
        with suppress(OSError), self._process.stdin as pipe:
            for message in messages:
                pickle.dump(message, pipe)
                pipe.flush()
        for _ in messages:  # The worker is gone, and its shares must not pile up.
            pass

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            for answer in iter(self._answers.get, None):
                try:
                    content = NO_ANSWER if pipe.closed else pickle.load(pipe)
                except Exception:  # A pickle that is cut off may raise any.
                    content = NO_ANSWER
                    pipe.close()
                answer.set_result(content)


def _warn(cause: str) -> None:
    warnings.warn(f"{cause}, so the job translates that one's texts itself", stacklevel=1)
