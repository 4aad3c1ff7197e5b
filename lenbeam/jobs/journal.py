"""A record of the translations so far, beside the output, from which a killed job carries on.

Its first line says what the job was. Each later one is a checksum and a translation. The checksum
also covers the unit that it is for, so no line can be taken for another unit's. The output is
always written afresh from these, so every format resumes in the same way.
"""

import os
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import BinaryIO

import msgspec

from lenbeam.errors import OptionError
from lenbeam.results import Translation

FORMAT_VERSION = 3
_TRANSLATION_DECODER = msgspec.json.Decoder(Translation)


class Journal:
    """A unit is known by its key, which is any value that JSON can hold."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def replay(self, key: object) -> Translation | None:
        """Finds the next whole line for that unit. If there is none, the record ends here.

        A finished file that is now its own earlier translation has lines which no unit asks for.
        """
        position = self._file.tell()
        for line in self._file:
            content = _unsealed(line, key)
            if content is not None:
                return _TRANSLATION_DECODER.decode(content)
        self._file.seek(position)
        self._file.truncate()
        return None

    def add(self, key: object, translation: Translation) -> None:
        self._file.write(_sealed(msgspec.json.encode(translation), key))
        self._file.flush()


@contextmanager
def open_journal(
    file: BinaryIO,
    output_name: str,
    facts: Mapping[str, str],
    say: Callable[[str], None],
    *,
    resume: bool,
) -> Iterator[Journal]:
    """It is emptied when the block ends, unless that is by an error and `resume` was asked for."""
    header = msgspec.json.encode({"format version": FORMAT_VERSION, **facts})
    first_line = file.readline()
    if first_line and not resume:
        say(f"lenbeam: starting {output_name} again; --resume would have carried on a stopped run")
    old_header = _unsealed(first_line) if resume else None
    if old_header is not None and old_header != header:
        raise _cannot_resume(output_name, old_header, header)

    is_kept = resume
    try:
        if old_header is None:
            file.seek(0)
            file.truncate()
            file.write(_sealed(header))
            file.flush()
        yield Journal(file)
        is_kept = False
    finally:
        if not is_kept:
            os.ftruncate(file.fileno(), 0)


def _cannot_resume(output_name: str, old_header: bytes, new_header: bytes) -> OptionError:
    old = msgspec.json.decode(old_header)
    new = msgspec.json.decode(new_header)
    changed = next(name for name in [*new, *old] if old.get(name) != new.get(name))
    if changed == "format version":
        cause = "another version of lenbeam wrote its record. Start again without --resume"
    else:
        cause = f"its {changed} has changed. Undo that, or start again without --resume"
    return OptionError(f"cannot resume {output_name}: {cause}")


def _sealed(content: bytes, key: object = None) -> bytes:
    """Returns the line for that content, with a checksum of it and of the key."""
    checksum = 0 if key is None else zlib.crc32(msgspec.json.encode(key))
    checksum = zlib.crc32(content, checksum)
    return b"%08x %s\n" % (checksum, content)


def _unsealed(line: bytes, key: object = None) -> bytes | None:
    """Returns a line's content, or None if it is damaged or is for another key."""
    _, _, content = line.removesuffix(b"\n").partition(b" ")
    return content if line == _sealed(content, key) else None
