"""Calls that nobody waits for, as futures that can be cancelled until they are done.

For each kind of back end, one thread drives all the urgent calls, and another the rest. Callbacks
have a thread of their own, so that none can hold a call up. The threads start on first use, and
again in a forked child.
"""

import functools
import logging
import os
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, Protocol, TypeVar

from lenbeam._util import shutdown
from lenbeam.driver.call import DrivenCall
from lenbeam.driver.loop import Driver
from lenbeam.errors import OptionError


class CallFuture(Future[Any]):
    def result(self, timeout: float | None = None) -> Any:
        with shutdown.resumed():
            return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        with shutdown.resumed():
            return super().exception(timeout)

    def add_done_callback(self, fn: Callable[[Future[Any]], object]) -> None:
        def hand_over(future: Future[Any]) -> None:
            if future.cancelled():
                fn(future)
            else:
                _serving("callbacks", _Callbacks).post(functools.partial(fn, future))

        super().add_done_callback(fn if self.done() else hand_over)


def in_background(call: DrivenCall[Any], kind: str, *, single: bool) -> Future[Any]:
    """Returns a future of the call's outputs, or with `single` of its only one."""
    driver = _serving(f"{'urgent' if call.is_urgent else 'calls'}-{kind}", Driver)
    future = CallFuture()
    number = call.number  # A future that is kept must not keep its call's model alive.

    def cancel_call(future: Future[Any]) -> None:
        if future.cancelled():
            driver.post(lambda driver: driver.cancel(number))

    Future.add_done_callback(future, cancel_call)
    settle = functools.partial(_settle, future, call, single)
    driver.post(lambda driver: driver.add(call, settle))
    if shutdown.is_exiting():
        future.exception()  # The driver works now only while it is waited for in this way.
    return future


def _settle(future: Future[Any], call: DrivenCall[Any], single: bool) -> None:
    # A future that is marked as running cannot be cancelled, so that is left until now.
    if not future.set_running_or_notify_cancel():
        return
    error = call.error()
    if error is not None:
        future.set_exception(error)
    elif single:
        future.set_result(call.outputs()[0])
    else:
        future.set_result(call.outputs())


class _Callbacks:
    """Runs users' callbacks, one after another."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[Callable[[], object]] = SimpleQueue()

    def post(self, callback: Callable[[], object]) -> None:
        self._queue.put(callback)

    def step(self) -> None:
        callback = self._queue.get()
        with shutdown.postponed():
            try:
                callback()
            except BaseException:
                logging.getLogger("concurrent.futures").exception("a callback failed: %r", callback)


class _Server(Protocol):
    def step(self) -> None: ...


_AnyServer = TypeVar("_AnyServer", bound=_Server)
_servers: dict[tuple[int, str], Any] = {}  # By the process, and the name of the thread.


def _serving(name: str, kind: type[_AnyServer]) -> _AnyServer:
    """Returns what the thread of that name runs, and starts the thread if there is none."""
    key = os.getpid(), name
    if key not in _servers:
        new = kind()
        if _servers.setdefault(key, new) is new:
            try:
                shutdown.start_daemon(name, functools.partial(_serve, new))
            except OptionError:
                del _servers[key]
                raise
    server: _AnyServer = _servers[key]
    return server


def _serve(server: _Server) -> None:
    while True:
        server.step()
