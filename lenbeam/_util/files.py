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

from lenbeam._util import shutdown, system
from lenbeam.errors import LenbeamError

MAX_LINE_CHARACTERS = 1_000_000
MAX_FILE_BYTES = 256 << 20  # Of a file that is held in memory whole.
BLOCK_BYTES = 1 << 20

# Text is decoded with "surrogateescape", so a bad byte becomes a surrogate and has its own line.
_BAD_BYTE = re.compile(r"[\ud800-\udfff]")
_BAD_CHARACTER = re.compile(r"[\0\ud800-\udfff]")


class LineError(LenbeamError):
    def __init__(self, file: str, number: int, cause: str) -> None:
        super().__init__(f"{file}, line {number}: {cause}")


class EncodingError(LineError):
    """A file is not in the encoding that it was read with."""


def open_input(path: str | Path | int, name: str) -> BinaryIO:
    try:
        return open(path, "rb")  # noqa: PTH123 (it may be a descriptor)
    except OSError as error:
        raise LenbeamError(f"cannot read {name}: {error.strerror}") from None


def file_state(file: str | Path | int) -> os.stat_result | None:
    """Returns None unless it is a regular file. It looks once, as another run may remove it."""
    try:
        state = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
    except OSError:
        return None
    return state if stat.S_ISREG(state.st_mode) else None


def read_file(path: Path) -> list[str]:
    return list(stream_file(path))


def stream_file(path: Path) -> Iterator[str]:
    with open_input(path, str(path)) as file:
        yield from read_lines(file, str(path))


def read_lines(file: BinaryIO, name: str, encoding: str = "UTF-8") -> Iterator[str]:
    """Yields the lines of a text file, without a BOM or their ends. Only LF and CRLF end one."""
    text = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="\n")
    try:
        for number in itertools.count(1):
            line = _read_line(text, name, number, encoding)
            if number == 1:
                line = line.removeprefix("\ufeff")
            if not line:
                return
            line_end = "\r\n" if line.endswith("\r\n") else "\n"
            yield line.removesuffix(line_end)
    finally:
        if not file.closed:
            text.detach()  # Or it would close the file.


def _read_line(text: io.TextIOWrapper, name: str, number: int, encoding: str) -> str:
    try:
        line = text.readline(MAX_LINE_CHARACTERS + 1)
    except OSError as error:
        raise LineError(name, number, f"cannot be read: {error.strerror}") from None
    except UnicodeError as error:
        raise EncodingError(name, number, f"is not {encoding} ({error})") from None
    if _BAD_CHARACTER.search(line):
        raise EncodingError(name, number, _encoding_fault(line, encoding))
    if len(line) > MAX_LINE_CHARACTERS:
        cause = f"is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
        raise LineError(name, number, cause)
    return line


def read_bytes(file: BinaryIO, name: str) -> bytes:
    data = bytearray()
    try:
        while block := file.read(BLOCK_BYTES):
            data += block
            if len(data) > MAX_FILE_BYTES:
                raise LenbeamError(f"{name} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    except OSError as error:
        raise LenbeamError(f"cannot read {name}: {error.strerror}") from None
    return bytes(data)


def read_text(data: bytes, name: str, encoding: str) -> str:
    try:
        text = data.decode(encoding, "surrogateescape")
    except UnicodeError as error:  # As for UTF-16 that is cut off within a character.
        number = _line_of_failure(error, encoding)
        raise EncodingError(name, number, f"is not {encoding} ({error})") from None
    bad = _BAD_CHARACTER.search(text)
    if bad:
        number = text.count("\n", 0, bad.start()) + 1
        line_start = text.rfind("\n", 0, bad.start()) + 1
        raise EncodingError(name, number, _encoding_fault(text[line_start : bad.end()], encoding))
    return text


def _line_of_failure(error: UnicodeError, encoding: str) -> int:
    if not isinstance(error, UnicodeDecodeError):
        return 1
    before = error.object[: error.start]
    return before.decode(encoding, "replace").count("\n") + 1


def _encoding_fault(line: str, encoding: str) -> str:
    """Says what is wrong with a line that has a bad character."""
    bad_byte = _BAD_BYTE.search(line)
    if bad_byte is None:
        return f"has a NUL character, so the file is binary, or is not {encoding}"
    byte = ord(bad_byte[0]) & 0xFF
    return f"is not {encoding} (the byte 0x{byte:02x} at position {bad_byte.start() + 1})"


# The endings of a job's hidden files.
PARTIAL = "partial"
RECORD = "resume"
FOLDER_RECORD = "lenbeam-resume"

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
    """It lies beside `path`, except for a FOLDER_RECORD: a folder's parent may be read-only."""
    path = Path(os.path.realpath(path))
    if ending == FOLDER_RECORD:
        return path / f".{ending}"
    name = path.name
    name_bytes = os.fsencode(name)
    if len(name_bytes) > LONGEST_NAME:
        name = xxhash.xxh3_64_hexdigest(name_bytes)
    return path.parent / f".{name}.{ending}"
