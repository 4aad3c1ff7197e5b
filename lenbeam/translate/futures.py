"""Runs that nobody waits for, as futures that can be cancelled until they are done.

For each kind of back end, one thread takes the steps of all urgent runs, and another those of the
rest. The back end wakes a run when a job of its has ended. Callbacks have a thread of their own, so
that none can hold a run up.
"""

import bisect
import functools
import itertools
import logging
import os
from collections.abc import Callable
from concurrent.futures import Future
from operator import attrgetter
from typing import Any, NamedTuple

from lenbeam._util import daemons
from lenbeam.translate.runs import SENTENCE_SIZE, Run

LOOKAHEADS = 8  # Of text that one thread's runs may have under way. Further runs wait their turn.


class _Future(Future[Any]):
    def add_done_callback(self, fn: Callable[[Future[Any]], object]) -> None:
        def call(future: Future[Any]) -> None:
            if future.cancelled():
                fn(future)
            else:
                daemons.post("callbacks", functools.partial(_call_back, fn, future))

        super().add_done_callback(fn if self.done() else call)


def _call_back(callback: Callable[[Future[Any]], object], future: Future[Any]) -> None:
    try:
        callback(future)
    except BaseException:
        logging.getLogger("concurrent.futures").exception("a callback of %r failed", future)


class _Waiting(NamedTuple):
    number: int
    size: int
    future: Future[Any]


class _Runner:
    """But for `post` and `wake`, it is used by its own thread alone."""

    def __init__(self, name: str) -> None:
        self._name, self._size, self._admitting = name, 0, False
        self._numbers = itertools.count()
        # The runs that wait, by age and by size. The first list has the next turn.
        self._queues: list[tuple[list[_Waiting], Callable[[_Waiting], Any]]] = [
            ([], attrgetter("number")),
            ([], attrgetter("size", "number")),
        ]
        self._runs: dict[Future[Any], tuple[Run[Any], bool]] = {}
        self._admitted: set[Future[Any]] = set()
        self._woken: set[Future[Any]] = set()

    def post(self, work: Callable[..., None], *arguments: object) -> None:
        daemons.post(self._name, functools.partial(work, *arguments))

    def add(self, future: Future[Any], run: Run[Any], single: bool) -> None:
        self._runs[future] = run, single
        waiting = _Waiting(next(self._numbers), run.size, future)
        for queue, key in self._queues:
            bisect.insort(queue, waiting, key=key)
        self._admit_soon()

    def wake(self, future: Future[Any]) -> None:
        """From any thread."""
        if future not in self._woken:
            self._woken.add(future)
            self.post(self._step, future)

    def _step(self, future: Future[Any]) -> None:
        self._woken.discard(future)
        if future not in self._runs:
            return
        (run, single), failure = self._runs[future], None
        wake = functools.partial(self.wake, future)
        try:
            if not (future.cancelled() or run.done):
                if run.step(wake):
                    wake()
                return
        except BaseException as error:
            failure = error
        run.close()
        del self._runs[future]
        self._size -= run.size if future in self._admitted else 0
        self._admitted.discard(future)
        # A future that is marked as running cannot be cancelled, so that comes last.
        if future.set_running_or_notify_cancel():
            if failure:
                future.set_exception(failure)
            else:
                future.set_result(run.answers[0] if single else run.answers)
        self._admit_soon()

    def _admit_soon(self) -> None:
        """One at a time, so that a crowd of new runs does not delay the results of older ones."""
        if self._queues[0][0] and not self._admitting:
            self._admitting = True
            self.post(self._admit)

    def _admit(self) -> None:
        """The oldest and the smallest take turns, so a small run waits little and none for ever."""
        self._admitting, first = False, self._queues[0][0][0]
        if (future := first.future) in self._runs:
            run = self._runs[future][0]
            room = LOOKAHEADS * run.backend.lookahead * SENTENCE_SIZE
            if self._size and self._size + run.size > room:
                return
            self._size += run.size
            self._admitted.add(future)
        for queue, key in self._queues:
            del queue[bisect.bisect_left(queue, key(first), key=key)]
        self._queues.reverse()
        self._step(future)
        self._admit_soon()


_runners: dict[tuple[int, str], _Runner] = {}


def in_background(run: Run[Any], kind: str, *, single: bool) -> Future[Any]:
    """The future gives the run's answers, or with `single` the only one."""
    name = f"{'urgent' if run.is_urgent else 'runs'}-{kind}"
    runner, future = _runners.setdefault((os.getpid(), name), _Runner(name)), _Future()
    runner.post(runner.add, future, run, single)
    Future.add_done_callback(future, runner.wake)  # If cancelled.
    return future
