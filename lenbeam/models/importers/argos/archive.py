"""The files in an .argosmodel, which is a zip of one folder."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath

from lenbeam._util import cache
from lenbeam._util.files import file_state
from lenbeam._util.outputs import replacing
from lenbeam.errors import LenbeamError, ModelError

METADATA = "metadata.json"  # It shows which folder of the zip is the package.
MAX_GROWTH = 20  # Times the size of the zip. Weights shrink by about a tenth.
_Members = dict[str, zipfile.ZipInfo]  # By their names within the package's folder.


def read_file(path: Path, name: str) -> bytes:
    with _open(path) as (archive, members):
        return archive.read(members[name])


def unpack(path: Path, names: Sequence[str]) -> Path:
    """Puts those that it has side by side in the cache, once. No name in the zip becomes a path."""
    folder = cache.entry([path], METADATA).parent
    if not (is_cached := os.access(folder, os.R_OK) or cache.is_writable(folder)):
        folder = cache.stand_in(cache.folder(), cache.FOLDER_VARIABLE) / folder.name
        folder.mkdir(exist_ok=True)
    places = {name: folder / PurePosixPath(name).name for name in names}

    def run() -> dict[str, int]:
        with _open(path) as (archive, members):
            try:
                if is_cached:
                    cache.make_room([path])
                for name, place in places.items():
                    if name in members:
                        with archive.open(members[name]) as packed, replacing(place) as file:
                            shutil.copyfileobj(packed, file)
                    else:
                        place.unlink(missing_ok=True)
            except OSError as error:
                raise ModelError(
                    f"cannot unpack {path} into {folder} ({error.strerror}); "
                    f"{cache.FOLDER_VARIABLE} names another folder"
                ) from None
        return {name: members[name].file_size for name in names if name in members}

    sizes = cache.remember([path], "unpacked", dict[str, int], run)
    if sizes != {name: found.st_size for name in places if (found := file_state(places[name]))}:
        run()
    return folder


@contextmanager
def _open(path: Path) -> Iterator[tuple[zipfile.ZipFile, _Members]]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive, _members(path, archive.infolist())
    except LenbeamError:
        raise
    # A RuntimeError is about a password, or a feature that zipfile lacks.
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise ModelError(f"{path} is truncated, damaged or no zip file: {error}") from None


def _members(path: Path, entries: list[zipfile.ZipInfo]) -> _Members:
    size = path.stat().st_size
    for entry in entries:
        name = PureWindowsPath(entry.filename)  # It takes either kind of slash.
        if name.anchor or ".." in name.parts:
            raise ModelError(f"{path} has a path that leads outside it: {entry.filename[:80]!r}")
        # Only with these does zipfile inflate no more than the stated size.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ModelError(f"{path} has an unsupported compression: unpack it, and open that")
        if not 0 <= entry.header_offset < size:
            raise ValueError("a file lies outside it")
    if (total := sum(entry.file_size for entry in entries)) > MAX_GROWTH * size:
        raise ModelError(
            f"{path} would unpack to {total:,} bytes, and the limit is {MAX_GROWTH} times its size"
        )
    by_path = {PurePosixPath(entry.filename): entry for entry in entries}
    roots = [name.parent for name in by_path if name.name == METADATA and len(name.parts) <= 2]
    if not roots:
        raise ModelError(f"{path} is no Argos package: it has no {METADATA}")
    root = min(roots, key=lambda name: len(name.parts))
    if root.parts and len(roots) > 1:
        raise ModelError(f"{path} holds several packages: unpack it, and open one of them")
    return {
        str(name.relative_to(root)): entry
        for name, entry in by_path.items()
        if name.is_relative_to(root)
    }
