"""A run that nobody waits for, as a future that can be cancelled until it is done."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from lenbeam.decoding.rounds import Answer, Run
from lenbeam.errors import SentenceError

WAITERS = 64  # They mostly sleep: a run's first round is under way before it has one.


@functools.cache
def _waiters(process: int) -> ThreadPoolExecutor:
    """A forked child has none of its parent's threads."""
    return ThreadPoolExecutor(WAITERS, "lenbeam-waiter")


def in_background(start: Callable[[], Run[Answer]], *, single: bool) -> Future[Any]:
    """The future gives the run's answers, or with `single` the only one."""
    future: Future[Any] = Future()
    try:
        run = start()
    except SentenceError as error:
        future.set_exception(error)
        return future
    future.add_done_callback(lambda _: run.cancel())
    _waiters(os.getpid()).submit(_finish, run, future, single)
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
