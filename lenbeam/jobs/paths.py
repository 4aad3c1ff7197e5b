"""Where a job reads and writes: the standard streams, a file, or a folder of files."""

import filecmp
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import xxhash

from lenbeam._util.checks import check_path
from lenbeam._util.files import (
    FOLDER_RECORD,
    PARTIAL,
    RECORD,
    claim,
    file_state,
    hidden_file,
    is_stream,
    open_input,
    replacing,
    writing,
)
from lenbeam.errors import OptionError
from lenbeam.formats.document import Source

STANDARD_STREAM = "-"
_STREAMS: dict[object, str] = {0: "standard input", 1: "standard output", 2: "standard error"}
File = str | Path | int  # A number is a descriptor.


class Place(NamedTuple):
    source: str
    target: str
    in_folder: bool = False

    @property
    def read(self) -> File:
        return 0 if self.source == STANDARD_STREAM else self.source

    @property
    def written(self) -> File:
        return 1 if self.target == STANDARD_STREAM else self.target

    @property
    def name(self) -> str:
        return _name(self.read)

    def rereadable(self) -> bool:
        return _identity(self.read) is not None

    def is_in_place(self) -> bool:
        """Whether both are one entry of one folder. Two names of one file are not."""
        source, target = (Path(os.path.realpath(p.parent), p.name) for p in map(Path, self[:2]))
        return source == target and self.read != 0 and self.replaceable()

    def replaceable(self) -> bool:
        return self.target != STANDARD_STREAM and not is_stream(Path(self.target))

    def lines(self, encoding: str) -> Iterator[str]:
        return self.opened(encoding).lines()

    def opened(self, encoding: str) -> Source:
        return Source(self.name, self._reading, encoding)

    def earlier(self) -> Source | None:
        """The output of an earlier run."""
        if not (self.replaceable() and (found := file_state(self.target)) and found.st_size):
            return None
        if (found.st_dev, found.st_ino) == _identity(self.read):
            return None
        with suppress(OSError):  # People begin a translation with a copy of its source.
            if self.read != 0 and filecmp.cmp(self.source, self.target, shallow=False):
                return None
        return Source(self.target, lambda: open_input(self.target, self.target))

    def digest(self) -> str:
        digest = xxhash.xxh3_128()
        with self._reading() as file:
            while block := file.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()

    @contextmanager
    def output(self) -> Iterator[BinaryIO]:
        with writing(_name(self.written)):
            if self.replaceable():
                with replacing(Path(self.target), alone=True) as file:
                    yield file
                return
            # Appending starts with a seek, which Windows may refuse on a pipe.
            is_named = self.written != 1
            with open(self.written, "ab" if is_named else "wb", closefd=is_named) as stream:
                try:
                    yield stream
                except SystemExit:
                    stream.raw.close()  # Or closing would wait for a reader that has stalled.
                    raise

    @contextmanager
    def _reading(self) -> Iterator[BinaryIO]:
        # Not sys.stdin: at exit, Python would wait for the thread that reads it.
        with open_input(os.dup(0) if self.read == 0 else self.source, self.name) as file:
            start = file.tell() if self.rereadable() else None
            yield file
            if start is not None:
                os.lseek(file.fileno(), start, os.SEEK_SET)  # Standard input is read again.


def find_places(source: str, target: str) -> list[Place]:
    for name, path in ("-i", source), ("-o", target):
        check_path(name, path)
    if source == STANDARD_STREAM or not (folder := Path(source)).is_dir():
        if target.endswith(("/", os.sep)) or (target != STANDARD_STREAM and Path(target).is_dir()):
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
    written: dict[Path, str] = {}
    for name in (place.target for place in places):
        if (real := check_path("an output", name).resolve()).is_relative_to(folder.resolve()):
            raise OptionError(f"cannot write {name}: it lies among the inputs, in {source}")
        if real.is_dir():
            raise OptionError(f"cannot write {name}: it names a folder")
        if (other := written.setdefault(real, name)) != name:
            raise OptionError(f"cannot write both {other} and {name}: they are one file")
    return places


def check_apart(read: Iterable[File], written: Iterable[File]) -> None:
    """Nothing that is written, and that includes standard error, may be an input under any name."""
    inputs = {identity: each for each in read if (identity := _identity(each))}
    for each in (*written, 2):
        if (identity := _identity(each)) in inputs:
            clash = (
                "also standard input" if inputs[identity] == 0 else f"the input {inputs[identity]}"
            )
            raise OptionError(f"cannot write {_name(each)}: it is {clash}")


def check_places(places: list[Place], output: str, others: list[Path]) -> None:
    """`others` are read too. A file may be replaced by its own translation, once that is whole."""
    targets = [place.target for place in places if place.replaceable()]
    hidden = [hidden_file(target, ending) for target in targets for ending in (PARTIAL, RECORD)]
    hidden.append(hidden_file(output, FOLDER_RECORD))
    check_apart(others, [*hidden, *(place.written for place in places)])
    apart = (place.written for place in places if not place.is_in_place())
    check_apart((place.read for place in places), [*hidden, *apart])


@contextmanager
def locked(places: list[Place], output: str) -> Iterator[BinaryIO]:
    """The file of the resume record, which is the lock on the output even if no record is kept.

    A folder's covers all that lies in it. So each job tries the locks of the folders above its
    files, and a folder job those of its files, which also shows that they can be written.
    """
    folder, files = places[0].in_folder, [Path(p.target) for p in places if p.replaceable()]
    if folder:
        Path(output).mkdir(parents=True, exist_ok=True)
    with claim(Path(output), FOLDER_RECORD if folder else RECORD, 0o600) as record:
        for above in {each for file in files for each in file.resolve().parents}:
            with suppress(OSError):  # It may be another user's.
                other = hidden_file(above, FOLDER_RECORD)
                if above != Path(output).resolve() and other.exists():
                    # Jobs take turns to try it, or one would take another for its holder.
                    with claim(other, "lock", wait=True), claim(above, FOLDER_RECORD):
                        pass
        for file in files if folder else ():
            with writing(file):
                file.parent.mkdir(parents=True, exist_ok=True)
                with claim(file, RECORD):
                    pass
        yield record


def _name(file: File) -> str:
    return _STREAMS.get(file, str(file))


def _identity(file: File) -> tuple[int, int] | None:
    """None unless it is a regular file."""
    return (found.st_dev, found.st_ino) if (found := file_state(file)) else None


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
