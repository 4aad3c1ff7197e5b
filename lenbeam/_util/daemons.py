"""Threads that serve the whole process. They start on first use, and again in a forked child.

They are daemons: a ThreadPoolExecutor takes no work once main has ended, and holds the exit up.
"""

import atexit
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue

from lenbeam.errors import OptionError

# At exit: for a thread to end the work that it has begun, and then to leave it when interrupted.
SECONDS_TO_END, SECONDS_TO_LEAVE = 1, 10
Work = Callable[[], object]


class _Worker:
    def __init__(self) -> None:
        self.queue, self._busy, self.stopped = SimpleQueue[Work](), threading.Lock(), False
        self._thread = 0

    def serve(self) -> None:
        self._thread = threading.get_ident()
        while not self.stopped:
            self._do(self.queue.get())

    def wait_until_idle(self) -> None:
        if not self._busy.acquire(timeout=SECONDS_TO_END):
            import ctypes

            thread, stop = ctypes.c_ulong(self._thread), ctypes.py_object(SystemExit)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, stop)
            self._busy.acquire(timeout=SECONDS_TO_LEAVE)

    def _do(self, work: Work) -> None:
        with self._busy:
            if not self.stopped:
                work()


_workers: dict[tuple[int, str], _Worker] = {}


def start(name: str, work: Work) -> None:
    """A thread of its own, for work that waits for ever. The exit does not wait for it."""
    try:
        threading.Thread(target=work, name=f"lenbeam-{name}", daemon=True).start()
    except RuntimeError as error:
        raise OptionError(f"cannot start a thread ({error})") from None


def post(name: str, work: Work) -> None:
    """Has the thread of that name do `work`, after what was posted before. It must not raise."""
    key, new = (os.getpid(), name), _Worker()
    if (worker := _workers.setdefault(key, new)) is new:
        try:
            start(name, new.serve)
        except OptionError:
            del _workers[key]
            raise
    worker.queue.put(work)


class _Stopper:
    """Python ends a daemon wherever it is, and within a C++ library that aborts the process."""

    def __del__(self) -> None:
        own = [worker for (process, _), worker in _workers.copy().items() if process == os.getpid()]
        for worker in own:
            worker.stopped = True
        for worker in own:
            worker.wait_until_idle()


# atexit lets go of its arguments after the last handler, so any handler may wait for a future.
atexit.register(id, _Stopper())
