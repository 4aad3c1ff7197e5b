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

FORMAT_VERSION = 2
_TRANSLATION = msgspec.json.Decoder(Translation)


class Journal:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def replay(self, unit: object) -> Translation | None:
        """That of the next whole line for this unit. If there is none, the record ends here.

        A finished file that is now its own earlier translation has lines which no unit asks for.
        """
        end = self._file.tell()
        for line in self._file:
            if line == _sealed(line[9:-1], unit):
                return _TRANSLATION.decode(line[9:])
        self._file.seek(end)
        self._file.truncate()
        return None

    def add(self, unit: object, translation: Translation) -> None:
        self._file.write(_sealed(msgspec.json.encode(translation), unit))
        self._file.flush()


@contextmanager
def open_journal(
    file: BinaryIO,
    output: str,
    facts: Mapping[str, str],
    say: Callable[[str], None],
    *,
    resume: bool,
) -> Iterator[Journal]:
    """It is emptied when the block ends, unless that is by an error and `resume` was asked for."""
    header = msgspec.json.encode({"format version": FORMAT_VERSION, **facts})
    found = file.readline()
    if found and not resume:
        say(f"lenbeam: starting {output} again; --resume would have carried on a stopped run")
        found = b""
    whole = found == _sealed(found[9:-1])
    if whole and found != _sealed(header):
        old, new = (msgspec.json.decode(each) for each in (found[9:], header))
        changed = next(key for key in [*new, *old] if old.get(key) != new.get(key))
        cause = f"its {changed} has changed. Undo that, or start"
        if changed == "format version":
            cause = "another version of lenbeam wrote its record. Start"
        raise OptionError(f"cannot resume {output}: {cause} again without --resume")
    try:
        if not whole:
            file.seek(0)
            file.truncate()
            file.write(_sealed(header))
            file.flush()
        yield Journal(file)
        resume = False
    finally:
        if not resume:
            os.ftruncate(file.fileno(), 0)


def _sealed(content: bytes, unit: object = None) -> bytes:
    start = 0 if unit is None else zlib.crc32(msgspec.json.encode(unit))
    return b"%08x %s\n" % (zlib.crc32(content, start), content)
