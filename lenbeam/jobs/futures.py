"""A run that nobody waits for, as a future that can be cancelled until it is done."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from lenbeam.decoding.rounds import Answer, Run
from lenbeam.errors import SentenceError

WAITERS = 256  # They mostly sleep: a run's first round is under way before it has one.


class _Waiters:
    """Daemons. A ThreadPoolExecutor takes no work once main has ended, and holds the exit up."""

    def __init__(self) -> None:
        self._work: deque[Callable[[], None]] = deque()
        self._lock, self._count = threading.Lock(), 0

    def add(self, work: Callable[[], None]) -> None:
        with self._lock:
            self._work.append(work)
            if self._count < WAITERS:
                threading.Thread(target=self._serve, name="lenbeam-waiter", daemon=True).start()
                self._count += 1

    def _serve(self) -> None:
        while True:
            with self._lock:
                if not self._work:
                    self._count -= 1
                    return
                work = self._work.popleft()
            work()


@functools.cache
def _waiters(process: int) -> _Waiters:
    """A forked child has none of its parent's threads."""
    return _Waiters()


def in_background(start: Callable[[], Run[Answer]], *, single: bool) -> Future[Any]:
    """The future gives the run's answers, or with `single` the only one."""
    future: Future[Any] = Future()
    try:
        run = start()
    except SentenceError as error:
        future.set_exception(error)
        return future
    held = [run]  # A future keeps its callbacks, and must not keep the model.
    future.add_done_callback(lambda _: held.pop().cancel())
    _waiters(os.getpid()).add(functools.partial(_finish, run, future, single))
    return future


def _finish(run: Run[Answer], future: Future[Any], single: bool) -> None:
    failure = None
    try:
        while run.asking and not future.cancelled():
            run.advance()
    except Exception as error:
        failure = error
    # A future that is marked as running cannot be cancelled, so that comes last.
    if not future.set_running_or_notify_cancel():
        run.cancel()
    elif failure:
        future.set_exception(failure)
    else:
        future.set_result(run.finish()[0] if single else run.finish())
