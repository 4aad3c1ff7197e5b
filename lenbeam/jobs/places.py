"""Where a run reads and writes: the standard streams, a file, or a folder of files."""

import glob
import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from lenbeam.errors import OptionError
from lenbeam.text.files import is_stream, open_input, read_lines, replacing, writing

STANDARD_STREAM = "-"


class Place(NamedTuple):
    source: str
    target: str
    makes_folders: bool = False

    @property
    def name(self) -> str:
        return "standard input" if self.source == STANDARD_STREAM else self.source

    def rereadable(self) -> bool:
        return stat.S_ISREG(os.stat(0 if self.source == STANDARD_STREAM else self.source).st_mode)  # noqa: PTH116

    def replaceable(self) -> bool:
        return self.target != STANDARD_STREAM and not is_stream(Path(self.target))

    def lines(self, encoding: str) -> Iterator[str]:
        with self._reading() as file:
            yield from read_lines(file, self.name, encoding)

    def digest(self) -> str:
        with self._reading() as file:
            return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()

    def remove_partial_files(self) -> None:
        """Those of a run that was killed."""
        target = Path(os.path.realpath(self.target))
        for path in target.parent.glob(f".{glob.escape(target.name[:50])}.{'?' * 8}.partial"):
            if len(target.name) < 50:  # Else it may be another file's.
                path.unlink(missing_ok=True)

    @contextmanager
    def output(self) -> Iterator[BinaryIO]:
        standard = self.target == STANDARD_STREAM
        with writing("standard output" if standard else self.target):
            if self.makes_folders:
                Path(self.target).parent.mkdir(parents=True, exist_ok=True)
            with open(1, "wb", closefd=False) if standard else replacing(Path(self.target)) as file:
                yield file

    @contextmanager
    def _reading(self) -> Iterator[BinaryIO]:
        # Not sys.stdin: at exit, Python would wait for the thread that reads it.
        with open_input(
            os.dup(0) if self.source == STANDARD_STREAM else self.source, self.name
        ) as file:
            start = file.tell() if self.rereadable() else None
            yield file
            if start is not None:
                os.lseek(file.fileno(), start, os.SEEK_SET)  # Standard input is read again.


def find_places(source: str, target: str) -> list[Place]:
    if source == STANDARD_STREAM or not (folder := Path(source)).is_dir():
        if target.endswith("/") or (target != STANDARD_STREAM and Path(target).is_dir()):
            raise OptionError(f"cannot write {target}: it names a folder")
        if source != STANDARD_STREAM and not os.access(source, os.R_OK):
            open_input(source, source).close()  # It says why not.
        return [Place(source, target)]
    if target == STANDARD_STREAM or Path(target).is_file():
        raise OptionError(f"{source} is a folder, so -o must name a folder too")
    if Path(target).resolve().is_relative_to(folder.resolve()):
        raise OptionError(f"{target} must lie outside {source}, or it would be translated too")
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    shown = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    if not shown:
        raise OptionError(f"the folder {source} has no files")
    return [Place(str(folder / name), str(Path(target, name)), True) for name in shown]
