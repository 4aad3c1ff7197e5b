"""Where a job reads and writes: the standard streams, a file, or a folder of files."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import xxhash

from lenbeam.checks import check_path
from lenbeam.errors import OptionError
from lenbeam.files import is_stream, open_input, read_lines, replacing, writing

STANDARD_STREAM = "-"


class Place(NamedTuple):
    source: str
    target: str
    in_folder: bool = False

    @property
    def name(self) -> str:
        return "standard input" if self.source == STANDARD_STREAM else self.source

    def rereadable(self) -> bool:
        return _identity(0 if self.source == STANDARD_STREAM else self.source) is not None

    def replaceable(self) -> bool:
        return self.target != STANDARD_STREAM and not is_stream(Path(self.target))

    def lines(self, encoding: str) -> Iterator[str]:
        with self._reading() as file:
            yield from read_lines(file, self.name, encoding)

    def digest(self) -> str:
        digest = xxhash.xxh3_128()
        with self._reading() as file:
            while block := file.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()

    @contextmanager
    def output(self) -> Iterator[BinaryIO]:
        standard, path = self.target == STANDARD_STREAM, Path(self.target)
        with writing("standard output" if standard else self.target):
            if self.in_folder:
                path.parent.mkdir(parents=True, exist_ok=True)
            with open(1, "wb", closefd=False) if standard else replacing(path, alone=True) as file:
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
    for name, path in ("-i", source), ("-o", target):
        check_path(name, path)
    if source == STANDARD_STREAM or not (folder := Path(source)).is_dir():
        if target.endswith("/") or (target != STANDARD_STREAM and Path(target).is_dir()):
            raise OptionError(f"cannot write {target}: it names a folder")
        if source != STANDARD_STREAM and not os.access(source, os.R_OK):
            open_input(source, source).close()  # It says why not.
        return [Place(source, target)]
    if target == STANDARD_STREAM or Path(target).is_file():
        raise OptionError(f"{source} is a folder, so -o must name a folder too")
    names = [path.relative_to(folder) for path in _files_in(folder, (), Path(target).resolve())]
    if not names:
        raise OptionError(f"the folder {source} has no files")
    places = [Place(str(folder / name), str(Path(target, name)), True) for name in names]
    for place in places:
        if check_path("an output", place.target).resolve().is_relative_to(folder.resolve()):
            raise OptionError(f"cannot write {place.target}: it lies among the inputs, in {source}")
    return places


def check_apart(places: list[Place], others: Iterable[Path]) -> None:
    """No output may be another's, or an input under any name. `others` are read too.

    A lone file may be replaced by its translation, since that happens only when it is complete.
    """
    read = {_identity(path): str(path) for path in others}
    sources = {_identity(0 if p.source == STANDARD_STREAM else p.source): p.name for p in places}
    written: dict[str, str] = {}
    for place in places:
        standard = place.target == STANDARD_STREAM
        name = "standard output" if standard else place.target
        identity = _identity(1 if standard else place.target)
        in_place = place.replaceable() and not place.in_folder
        if identity and (clash := read.get(identity) or (not in_place and sources.get(identity))):
            raise OptionError(f"cannot write {name}: it is the input {clash}")
        if (other := written.setdefault(os.path.realpath(place.target), name)) != name:
            raise OptionError(f"cannot write both {other} and {name}: they are one file")
    if (identity := _identity(2)) and (clash := read.get(identity) or sources.get(identity)):
        raise OptionError(f"cannot write messages to standard error: it is the input {clash}")


def _identity(file: str | Path | int) -> tuple[int, int] | None:
    """None unless it is a regular file."""
    try:
        found = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
    except OSError:
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None


def _files_in(folder: Path, above: tuple[Path, ...], output: Path) -> Iterator[Path]:
    """Those that are not hidden, through links too."""
    if (real := folder.resolve()) in above:
        raise OptionError(f"cannot read {folder}: it is a link to a folder that holds it")
    if output.is_relative_to(real):
        raise OptionError(f"{output} must lie outside {folder}, or it would be translated too")
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            yield from _files_in(path, (*above, real), output)
        elif path.is_file():
            yield path
        else:
            kind = "a link that leads nowhere" if not path.exists() else "not a regular file"
            raise OptionError(f"cannot read {path}: it is {kind}")
