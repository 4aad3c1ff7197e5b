"""How the process ends: when the interpreter exits, and when a signal stops the command.

Python ends a daemon thread at the moment that it next takes the GIL. If that is inside a C++
library, such as SentencePiece, PyTorch or the engine, the process aborts. So work that may call one
is done in short `postponed` blocks. The exit waits for the blocks that have begun, and a thread
that comes to another one sleeps there for good, as Python itself would have it do a moment later.
"""

import atexit
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lenbeam._util import system
from lenbeam.errors import OptionError

WAIT_MILLISECONDS = 50  # The longest wait for the engine, between two looks for Ctrl-C or the exit.
SECONDS_TO_FINISH = 10  # For the blocks that have begun. A user's own model may never return.

_working: set[int] = set()  # The threads that are in a block.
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
def postponed() -> Iterator[None]:
    """Keeps the interpreter from finalising until the block has ended. Blocks may nest."""
    thread = threading.get_ident()
    if thread in _working or thread == _exiting:
        yield
        return
    try:
        # A thread enters and then looks at the flag, and the exit does the reverse. So one of them
        # sees the other, with no lock that Ctrl-C or a fork could leave held.
        _working.add(thread)
        while not _may_work.is_set():
            _working.discard(thread)
            _may_work.wait()
            _working.add(thread)
        yield
    finally:
        _working.discard(thread)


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
    deadline = time.monotonic() + SECONDS_TO_FINISH
    while _working - {_exiting} and time.monotonic() < deadline:
        time.sleep(0.001)


atexit.register(_stop_threads)
system.after_fork(_working.clear)
