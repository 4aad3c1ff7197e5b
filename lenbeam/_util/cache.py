"""A folder for what is slow to work out from a model's files. All of it may be deleted."""

import atexit
import functools
import os
import shutil
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import msgspec
import platformdirs
import xxhash

from lenbeam._util.outputs import replacing, write_file
from lenbeam.errors import LenbeamError

FOLDER_VARIABLE = "LENBEAM_CACHE"
OWNER_FILE = "lenbeam-model"  # In each model's folder: the path of its first file.
ABANDONED_SECONDS = 3600
Value = TypeVar("Value")
_SHARED: WeakValueDictionary[str, Any] = WeakValueDictionary()


def folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or platformdirs.user_cache_dir("lenbeam"))


def is_writable(path: Path) -> bool:
    """Whether that folder can be written, or made."""
    nearest = next(each for each in (path, *path.absolute().parents) if os.access(each, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


@functools.cache
def stand_in(read_only: Path, variable: str) -> Path:
    """A folder for a model that must be stored before it can run. It ends with this process."""
    import tempfile

    warnings.warn(
        f"cannot write {read_only}, so the model is kept only for this run; "
        f"{variable} names another folder",
        stacklevel=2,
    )
    atexit.register(shutil.rmtree, made := tempfile.mkdtemp("-lenbeam"), ignore_errors=True)
    return Path(made)


def has_stand_in() -> bool:
    return stand_in.cache_info().currsize > 0


def entry(paths: Sequence[Path], name: str) -> Path:
    """Where to keep `name` for the model that has those files."""
    return folder() / xxhash.xxh3_64_hexdigest(_owner(paths)) / name


def stamp(paths: Sequence[Path], *facts: object) -> str:
    """Changes if a file is written or replaced, even with its old time of modification."""
    states = list(map(_state, paths))
    return xxhash.xxh3_128_hexdigest(repr((states, facts)).encode())


def make_room(paths: Sequence[Path]) -> None:
    """Makes a model's folder, and clears out models that are gone and writes that were killed."""
    for owner in folder().glob(f"*/{OWNER_FILE}"):
        with suppress(OSError):  # Another process may be doing the same.
            if not Path(os.fsdecode(owner.read_bytes())).exists():
                shutil.rmtree(owner.parent)
            for partial in owner.parent.glob(".*.partial"):
                if time.time() - partial.stat().st_mtime > ABANDONED_SECONDS:
                    partial.unlink()
    owner = entry(paths, OWNER_FILE)
    owner.parent.mkdir(parents=True, exist_ok=True)
    with replacing(owner) as file:
        file.write(_owner(paths))


def remember(
    paths: Sequence[Path], name: str, kind: type[Value], compute: Callable[[], Value]
) -> Value:
    """A small fact about those files, computed again only when they change."""
    if not (paths and all(map(Path.exists, paths))):
        return compute()
    path, current = entry(paths, f"{name}.json"), stamp(paths)
    with suppress(OSError, msgspec.MsgspecError):
        seal, content = msgspec.json.decode(path.read_bytes(), type=tuple[str, msgspec.Raw])
        if seal == stamp([], current, bytes(content)):
            return msgspec.json.decode(content, type=kind)
    value = compute()
    encoded = msgspec.json.encode(value)
    with suppress(OSError, LenbeamError):  # It will be computed again.
        make_room(paths)
        write_file(path, msgspec.json.encode([stamp([], current, encoded), msgspec.Raw(encoded)]))
    return value


def shared(key: str, make: Callable[[], Value]) -> Value:
    """What `make` gives, or what it gave for that key before, while anything still holds that."""
    found: Value | None = _SHARED.get(key)
    return _SHARED.setdefault(key, make()) if found is None else found


def _state(path: Path) -> object:
    try:
        found = path.stat()
    except OSError:  # A model outlives its files, and then matches nothing that is kept.
        return os.urandom(16)
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _owner(paths: Sequence[Path]) -> bytes:
    return os.fsencode(paths[0].resolve())
