"""Reads lines as they arrive, and writes a file so that it appears whole or not at all."""

import itertools
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from lenbeam.errors import LenbeamError

MAX_LINE_BYTES = 1_000_000


class LineError(LenbeamError):
    def __init__(self, file: str, number: int, cause: str) -> None:
        super().__init__(f"{file}, line {number}: {cause}")


def read_lines(file: BinaryIO, name: str) -> Iterator[str]:
    """The lines of a UTF-8 file, without their ends. Only LF and CRLF end a line."""
    for number in itertools.count(1):
        try:
            raw = file.readline(MAX_LINE_BYTES + 1)
        except OSError as error:
            raise LineError(name, number, f"cannot be read: {error.strerror}") from None
        if len(raw) > MAX_LINE_BYTES:
            raise LineError(name, number, f"is longer than the limit of {MAX_LINE_BYTES:,} bytes")
        try:
            line = raw.decode("utf-8-sig" if number == 1 else "utf-8")
        except UnicodeDecodeError as error:
            byte = error.object[error.start]
            cause = f"is not UTF-8 (the byte 0x{byte:02x} at position {error.start + 1})"
            raise LineError(name, number, cause) from None
        if not line:
            return
        yield line[:-2] if line.endswith("\r\n") else line.removesuffix("\n")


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


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well, and vanishes if not."""
    if path.exists() and (not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd"))):
        with path.open("ab") as stream:  # A device or a pipe, which cannot be replaced.
            yield stream
        return
    target = Path(os.path.realpath(path))  # A link keeps pointing at the new file.
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
