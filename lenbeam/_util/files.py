"""Reads text files, whole or as their lines arrive. Every error names the file."""

import io
import itertools
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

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
        self.file = file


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
