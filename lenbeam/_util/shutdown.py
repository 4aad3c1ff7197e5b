"""How the process ends: when the interpreter exits, and when a signal stops the command.

Python ends a daemon thread at the moment that it next takes the GIL. If that is inside a C++
library, such as SentencePiece, PyTorch or the engine, the process aborts. So work that may call one
is done in short `postponed` blocks. The exit waits for the blocks that have begun, and a thread
that comes to another one sleeps there for good, as Python itself would have it do a moment later.
"""

import atexit
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lenbeam._util import system
from lenbeam.errors import OptionError

WAIT_MILLISECONDS = 50  # The longest wait for the engine, between two looks for Ctrl-C or the exit.
SECONDS_TO_FINISH = 10  # For a block that may never end, such as a download or a user's callback.

_working: dict[int, float] = {}  # For each thread in a block, the seconds that the exit gives it.
_exiting: int | None = None  # The thread that runs the exit handlers, from when it reaches ours.
_may_work = threading.Event()
_may_work.set()
_status: int | None = None


def start_daemon(name: str, work: Callable[[], object]) -> None:
    """Not a ThreadPoolExecutor: it takes no work once main has ended, and holds the exit up."""
    try:
        threading.Thread(target=work, name=f"lenbeam-{name}", daemon=True).start()
    except RuntimeError as error:
        raise OptionError(f"cannot start a thread ({error})") from None


@contextmanager
def postponed(*, always_ends: bool = False) -> Iterator[None]:
    """Keeps the interpreter from finalising until the block has ended. Blocks may nest.

    The exit gives up on a block after SECONDS_TO_FINISH, unless it `always_ends`.
    """
    thread = threading.get_ident()
    if thread in _working or thread == _exiting:
        yield
        return
    try:
        # A thread enters and then looks at the flag, and the exit does the reverse. So one of them
        # sees the other, with no lock that Ctrl-C or a fork could leave held.
        _working[thread] = math.inf if always_ends else SECONDS_TO_FINISH
        make_way()
        yield
    finally:
        _working.pop(thread, None)


def make_way() -> None:
    """Lets the exit go on, from a point of a long block at which the thread holds no lock."""
    if _exiting is None or is_exiting():
        return
    while not _may_work.is_set():
        thread = threading.get_ident()
        seconds = _working.pop(thread)
        _may_work.wait()
        _working[thread] = seconds


@contextmanager
def resumed() -> Iterator[None]:
    """Lets the other threads work again, if an exit handler that runs after ours waits for them."""
    if not is_exiting():
        yield
        return
    _may_work.set()
    try:
        yield
    finally:
        _stop_threads()


def is_exiting() -> bool:
    """Whether the caller is an exit handler that runs after the other threads were stopped."""
    return threading.get_ident() == _exiting


def request(status: int) -> None:
    """Sets the command's stop flag."""
    global _status
    _status = status


def check() -> None:
    """Raises SystemExit if the command has been told to stop. Long loops call it, in any thread."""
    if _status is not None:
        raise SystemExit(_status)


def _stop_threads() -> None:
    global _exiting
    _exiting = threading.get_ident()
    _may_work.clear()
    start = time.monotonic()
    while True:
        allowed = [seconds for thread, seconds in _working.copy().items() if thread != _exiting]
        if time.monotonic() - start >= max(allowed, default=0):
            return
        time.sleep(0.001)


atexit.register(_stop_threads)
system.after_fork(_working.clear)
