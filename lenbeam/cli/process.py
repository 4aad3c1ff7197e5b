"""The command's signals and standard streams."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any

from lenbeam._util import shutdown, system
from lenbeam._util.outputs import writing

SECONDS_TO_STOP = 30
BAD_INPUT = 2  # The exit status.


class _Stream(io.RawIOBase):
    """It wraps what `open` gives, which for a Windows console is no FileIO."""

    def __init__(self, descriptor: int) -> None:
        self._raw = open(descriptor, "wb", buffering=0, closefd=False)  # noqa: SIM115

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._raw.fileno()

    def isatty(self) -> bool:
        return self._raw.isatty()

    @property
    def name(self) -> int:
        return self.fileno()


class _Messages(_Stream):
    """A message that cannot be written is dropped, since it must never cost the output."""

    def write(self, content: Any) -> int:
        with suppress(OSError):
            return self._raw.write(content) or len(content)
        return len(content)


class _Output(_Stream):
    def write(self, content: Any) -> int:
        with writing("standard output"):
            return self._raw.write(content)


def prepare() -> None:
    sys.unraisablehook = _report_dropped_error
    for number in system.STOPPING:
        if signal.getsignal(number) is not signal.SIG_IGN:  # As it is under nohup.
            signal.signal(number, _stop)
    # The next file to be opened would take a closed stream's number. This one holds the number,
    # and is open the wrong way round, so that using it is an error.
    for descriptor, name in enumerate(["stdin", "stdout", "stderr"]):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDONLY if descriptor else os.O_WRONLY), descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r", closefd=False))
    raw, encoding = _Messages(os.dup(2)), system.STREAM_ENCODING or sys.stderr.encoding
    sys.stderr = io.TextIOWrapper(raw, encoding, "backslashreplace", write_through=True)
    output, encoding = io.BufferedWriter(_Output(1)), system.STREAM_ENCODING or sys.stdout.encoding
    sys.stdout = io.TextIOWrapper(output, encoding, sys.stdout.errors, None, True)


@contextmanager
def keeping_a_stop() -> Iterator[None]:
    """A library may put an error of its own in the place of a signal's, as `regex` does."""
    try:
        yield
    finally:
        shutdown.check()


def outlive_terminal() -> None:
    if system.HANGUP and signal.getsignal(system.HANGUP) is _stop:
        signal.signal(system.HANGUP, signal.SIG_IGN)


def drop_output() -> None:
    """Or Python would try again at exit to write what a full disk or a stalled pipe refused."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


@contextmanager
def libraries_silenced() -> Iterator[None]:
    """Rust prints a backtrace before it raises an error. Python's messages still show."""
    kept = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _stop(number: int, frame: FrameType | None) -> None:
    """Unwinds the stack, so that a half-written file is removed. No second signal may cut in."""
    for each in system.STOPPING:
        signal.signal(each, lambda *_: None)
    shutdown.request(status=128 + number)
    system.die_after(SECONDS_TO_STOP)  # In case the unwinding hangs.
    drop_output()
    shutdown.check()


def _report_dropped_error(dropped: Any) -> None:
    """Python drops the stop if the signal lands in a finalizer. The next check raises it again."""
    if not isinstance(dropped.exc_value, SystemExit):
        sys.__unraisablehook__(dropped)
