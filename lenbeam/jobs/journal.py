"""A record of the translations so far, beside the output, from which a killed run carries on.

Its first line says what the run was. Each later one is a checksum and a translation. The output is
always written afresh from these, so every format resumes in the same way.
"""

import fcntl
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from lenbeam.errors import LenbeamError, OptionError
from lenbeam.progress import say
from lenbeam.results import Translation

FORMAT_VERSION = 1
_TRANSLATION = msgspec.json.Decoder(Translation)


class Journal:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def replay(self) -> Iterator[Translation]:
        """Drops a last line that was cut off, and whatever follows a damaged one."""
        end = self._file.tell()
        for line in self._file:
            if line != _sealed(content := line[9:-1]):
                break
            end += len(line)
            yield _TRANSLATION.decode(content)
        self._file.seek(end)
        self._file.truncate()

    def add(self, translation: Translation) -> None:
        self._file.write(_sealed(msgspec.json.encode(translation)))
        self._file.flush()


@contextmanager
def open_journal(output: Path, facts: Mapping[str, object], *, resume: bool) -> Iterator[Journal]:
    """It is removed when the block ends, unless that is by an error and `resume` was asked for."""
    path = output.with_name(f".{output.name[:200]}.resume")
    header = msgspec.json.encode({"format version": FORMAT_VERSION, **facts})
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LenbeamError(f"another run is writing {output}") from None
        found = file.readline()
        if found and not resume:
            say(f"lenbeam: starting {output} again; --resume would have carried on a stopped run")
            found = b""
        whole = found == _sealed(found[9:-1])
        if whole and found != _sealed(header):
            old, new = (msgspec.json.decode(each) for each in (found[9:], header))
            changed = next(key for key in [*new, *old] if old.get(key) != new.get(key))
            raise OptionError(
                f"cannot resume {output}: its {changed} has changed. Undo that, or start again "
                "without --resume"
            )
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
                path.unlink(missing_ok=True)


def _sealed(content: bytes) -> bytes:
    return b"%08x %s\n" % (zlib.crc32(content), content)
