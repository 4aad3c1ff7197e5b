"""Reads lines as they arrive, and writes a file so that it appears whole or not at all."""

import io
import itertools
import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import xxhash

from lenbeam._util import system
from lenbeam.errors import LenbeamError

MAX_LINE_CHARACTERS = 1_000_000
MAX_FILE_BYTES = 256 << 20  # Of a file that is held in memory whole.
PARTIAL, RECORD, FOLDER_RECORD = "partial", "resume", "lenbeam-resume"  # Of a job's hidden files.


class LineError(LenbeamError):
    def __init__(self, file: str, number: int, cause: str) -> None:
        super().__init__(f"{file}, line {number}: {cause}")


def read_lines(file: BinaryIO, name: str, encoding: str = "UTF-8") -> Iterator[str]:
    """The lines of a text file, without their ends. Only LF and CRLF end a line."""
    # With these escapes, a bad byte is met in its own line, and not when its block is read.
    text = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="\n")
    try:
        for number in itertools.count(1):
            try:
                line = text.readline(MAX_LINE_CHARACTERS + 1)
            except OSError as error:
                raise LineError(name, number, f"cannot be read: {error.strerror}") from None
            except UnicodeError as error:
                raise LineError(name, number, f"is not {encoding} ({error})") from None
            if cause := _fault(line, encoding):
                raise LineError(name, number, cause)
            if len(line) > MAX_LINE_CHARACTERS:
                cause = f"is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
                raise LineError(name, number, cause)
            if not (line := line.removeprefix("\ufeff") if number == 1 else line):
                return
            yield line[:-2] if line.endswith("\r\n") else line.removesuffix("\n")
    finally:
        if not file.closed:
            text.detach()  # Or it would close the file.


def read_bytes(file: BinaryIO, name: str) -> bytes:
    data = bytearray()
    try:
        while len(data) <= MAX_FILE_BYTES and (block := file.read(1 << 20)):
            data += block
    except OSError as error:
        raise LenbeamError(f"cannot read {name}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise LenbeamError(f"{name} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return bytes(data)


def read_text(data: bytes, name: str, encoding: str) -> str:
    try:
        text = data.decode(encoding, "surrogateescape")
    except UnicodeError as error:
        raise LenbeamError(f"{name} is not {encoding} ({error})") from None
    if bad := re.search(r"[\0\ud800-\udfff]", text):
        line = text[text.rfind("\n", 0, bad.start()) + 1 : bad.end()]
        raise LineError(name, text.count("\n", 0, bad.start()) + 1, _fault(line, encoding) or "")
    return text


def _fault(line: str, encoding: str) -> str | None:
    if bad := re.search(r"[\ud800-\udfff]", line):
        return (
            f"is not {encoding} (the byte 0x{ord(bad[0]) & 0xFF:02x} at position {bad.start() + 1})"
        )
    if "\0" in line:
        return f"has a NUL character, so the file is binary, or is not {encoding}"
    return None


def stream_file(path: Path) -> Iterator[str]:
    with open_input(path, str(path)) as file:
        yield from read_lines(file, str(path))


def read_file(path: Path) -> list[str]:
    return list(stream_file(path))


def open_input(path: str | Path | int, name: str) -> BinaryIO:
    try:
        return open(path, "rb")  # noqa: PTH123 (it may be a descriptor)
    except OSError as error:
        raise LenbeamError(f"cannot read {name}: {error.strerror}") from None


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


def file_state(file: str | Path | int) -> os.stat_result | None:
    """None unless it is a regular file. It looks once: another run may remove it at any time."""
    try:
        found = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
    except OSError:
        return None
    return found if stat.S_ISREG(found.st_mode) else None


def is_stream(path: Path) -> bool:
    """Whether it is a device or a pipe, which cannot be replaced."""
    try:
        mode = path.stat().st_mode
    except OSError:  # Opening it will make it, or say why not.
        return False
    return not stat.S_ISREG(mode) or path.parent in (Path("/dev"), Path("/dev/fd"))


@contextmanager
def replacing(path: Path, *, alone: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well, and vanishes if not.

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
        claimed = stack.enter_context(claim(path, ending)) if alone else None
        try:
            file = claimed or stack.enter_context(system.open_movable(partial))
            file.truncate(0)
            if old := file_state(target):
                partial.chmod(stat.S_IMODE(old.st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
            partial.replace(target)
        except BaseException:
            with suppress(OSError):  # It may not have been made.
                partial.unlink()
            raise


@contextmanager
def claim(path: Path, ending: str, mode: int = 0o666, *, wait: bool = False) -> Iterator[BinaryIO]:
    """A hidden file of `path`, which one process at a time may hold. It goes if left empty.

    A second one is refused, unless it is to `wait` its turn.
    """
    own = hidden_file(path, ending)

    def is_there(file: BinaryIO) -> bool:
        with suppress(FileNotFoundError):
            return os.path.samestat(own.stat(), os.fstat(file.fileno()))
        return False

    def remove_if_empty(file: BinaryIO) -> None:
        if is_there(file) and not os.fstat(file.fileno()).st_size:
            own.unlink(missing_ok=True)
            system.unlock(file)  # A forked child may have it open.

    try:
        while True:
            with system.open_movable(own, mode) as file:
                try:
                    system.lock(file, wait=wait)
                except BlockingIOError:
                    raise LenbeamError(f"another run is writing {path}") from None
                if not is_there(file):  # Its last holder removed it meanwhile.
                    continue
                try:
                    yield file
                finally:
                    remove_if_empty(file)
                return
    except (SystemExit, KeyboardInterrupt):  # A signal may land as the file is made, or removed.
        with suppress(OSError), system.open_movable(own, mode) as file:
            system.lock(file)
            remove_if_empty(file)
        raise


def hidden_file(path: str | Path, ending: str) -> Path:
    """It lies beside `path`, except for a FOLDER_RECORD: a folder's parent may be read-only."""
    path = Path(os.path.realpath(path))
    if ending == FOLDER_RECORD:
        return path / f".{ending}"
    name = os.fsencode(path.name)  # It may be as long as a name can be.
    short = path.name if len(name) < 200 else xxhash.xxh3_64_hexdigest(name)
    return path.parent / f".{short}.{ending}"
