"""Writes a file so that it appears whole or not at all, and so that two runs never share one."""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import xxhash

from lenbeam._util import shutdown, system
from lenbeam._util.files import file_state
from lenbeam.errors import LenbeamError

# The endings of a job's hidden files.
PARTIAL = "partial"
JOURNAL = "resume"
FOLDER_JOURNAL = "lenbeam-resume"
RECORD = "lenbeam"
NEXT_RECORD = "lenbeam.next"

LONGEST_NAME = 199  # In bytes. A longer one may leave no room for an ending.


def write_file(path: Path, content: bytes) -> None:
    with writing(path), replacing(path) as file:
        file.write(content)


@contextmanager
def writing(name: str | Path) -> Iterator[None]:
    """Turns a failure to write into an error that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has had enough, as in `| head`. click exits quietly.
    except OSError as error:
        raise LenbeamError(f"cannot write {name}: {error.strerror}") from None


def is_stream(path: Path) -> bool:
    """Tells whether it is a device or a pipe, which cannot be replaced."""
    try:
        mode = path.stat().st_mode
    except OSError:  # Opening it will make it, or say why not.
        return False
    return not stat.S_ISREG(mode) or path.parent in (Path("/dev"), Path("/dev/fd"))


@contextmanager
def replacing(path: Path, *, alone: bool = False) -> Iterator[BinaryIO]:
    """Opens a file that takes the place of `path` if the block ends well, and vanishes if not.

    With `alone`, a second writer is refused, and the next one clears up after a kill.
    """
    if is_stream(path):
        with path.open("ab") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))  # A link keeps pointing at the new file.
    ending = PARTIAL if alone else f"{os.urandom(4).hex()}.{PARTIAL}"
    partial = hidden_file(target, ending)
    with ExitStack() as stack:
        # A claim that is refused must not remove its holder's file, so it is made outside the try.
        claimed = stack.enter_context(claim(path, ending)) if alone else None
        try:
            file = claimed or stack.enter_context(system.open_movable(partial))
            file.truncate(0)
            old_state = file_state(target)
            if old_state:
                partial.chmod(stat.S_IMODE(old_state.st_mode))
            yield file
            shutdown.check()
            file.flush()
            os.fsync(file.fileno())
            partial.replace(target)
        except BaseException:
            with suppress(OSError):  # It may not have been made.
                partial.unlink()
            raise


@contextmanager
def claim(path: Path, ending: str, mode: int = 0o666, *, wait: bool = False) -> Iterator[BinaryIO]:
    """Opens a hidden file of `path`, which one process at a time may hold. It goes if left empty.

    A second process is refused, unless it is to `wait` its turn.
    """
    hidden = hidden_file(path, ending)
    try:
        while True:
            with system.open_movable(hidden, mode) as file:
                try:
                    system.lock(file, wait=wait)
                except BlockingIOError:
                    raise LenbeamError(f"another run is writing {path}") from None
                if not _is_at(file, hidden):  # Its last holder removed it meanwhile.
                    continue
                try:
                    yield file
                finally:
                    _remove_if_empty(file, hidden)
                return
    except (SystemExit, KeyboardInterrupt):  # A signal may land as the file is made, or removed.
        with suppress(OSError), system.open_movable(hidden, mode) as file:
            system.lock(file)
            _remove_if_empty(file, hidden)
        raise


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(file.fileno()))
    except FileNotFoundError:
        return False


def _remove_if_empty(file: BinaryIO, path: Path) -> None:
    if _is_at(file, path) and os.fstat(file.fileno()).st_size == 0:
        path.unlink(missing_ok=True)
        system.unlock(file)  # A forked child may have it open.


def hidden_file(path: str | Path, ending: str) -> Path:
    """It lies beside `path`, except for a FOLDER_JOURNAL: a folder's parent may be read-only."""
    path = Path(os.path.realpath(path))
    if ending == FOLDER_JOURNAL:
        return path / f".{ending}"
    return _beside(path, ending)


def hidden_files(path: str | Path) -> list[Path]:
    """Returns all that a job may write beside an output."""
    path = Path(os.path.realpath(path))
    return [_beside(path, ending) for ending in (PARTIAL, JOURNAL, RECORD, NEXT_RECORD)]


def _beside(path: Path, ending: str) -> Path:
    name = path.name
    name_bytes = os.fsencode(name)
    if len(name_bytes) > LONGEST_NAME:
        name = xxhash.xxh3_64_hexdigest(name_bytes)
    return path.parent / f".{name}.{ending}"
