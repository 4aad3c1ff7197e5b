"""Keeps packed weights in a file that later runs map into memory, and share with each other.

The file holds each weight on a cache line, an index in JSON, the index's place, and a checksum of
all that and of the stamp of what it was made from. So one check finds both damage and staleness.
"""

import mmap
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from lenbeam import _native
from lenbeam._util import cache, system
from lenbeam._util.outputs import replacing
from lenbeam.backends.native.packing import Packed

ALIGNMENT = 64
CHUNK = 8 << 20
NUMBER = 8  # The bytes of each of the two numbers at the end.
_Index = list[tuple[str, int, int, str | None, bool, int, int]]  # Packed, with its data's range.


class _Weights(list[Packed]):
    """Unlike a list, it can be referred to weakly."""


def cached(
    paths: Sequence[Path], name: str, facts: object, pack: Callable[[], Iterable[Packed]]
) -> list[Packed]:
    """What `pack` makes of the files in `paths`, which depends only on them and on `facts`."""
    here = Path(__file__).parent
    importers = (here.parents[1] / "models").rglob("*.py")
    code = [Path(_native.__file__), *here.glob("*.py"), *importers]
    # By content, so that two installs of one build share the file.
    version = sorted(xxhash.xxh3_64_hexdigest(each.read_bytes()) for each in code)
    path, stamp = cache.entry(paths, f"{name}.packed"), cache.stamp(paths, version, facts)
    return cache.shared(f"{path} {stamp}", lambda: _Weights(_open(paths, path, stamp, pack)))


def _open(
    paths: Sequence[Path], path: Path, stamp: str, pack: Callable[[], Iterable[Packed]]
) -> list[Packed]:
    if found := _map(path, stamp):
        return found
    try:
        cache.make_room(paths)
        _write(path, stamp, pack())
    except OSError as error:
        warnings.warn(
            f"cannot write to {cache.folder()} ({error.strerror}), so each start packs the model "
            f"again; {cache.FOLDER_VARIABLE} names another folder",
            stacklevel=2,
        )
    return _map(path, stamp) or list(pack())


def _write(path: Path, stamp: str, weights: Iterable[Packed]) -> None:
    digest, index = xxhash.xxh3_64(stamp.encode()), []
    with replacing(path) as file:

        def add(content: bytes | memoryview) -> None:
            file.write(content)
            digest.update(content)

        for *facts, data, _ in weights:
            add(bytes(-file.tell() % ALIGNMENT))
            index.append([*facts, file.tell(), file.tell() + len(data)])
            add(data.data)
            del data  # Before the next is made, since two may be the vocabulary's.
        add(msgspec.json.encode(index) + file.tell().to_bytes(NUMBER))
        file.write(digest.digest())


def _map(path: Path, stamp: str) -> list[Packed] | None:
    digest = xxhash.xxh3_64(stamp.encode())
    try:
        with path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):  # An empty file cannot be mapped.
        return None
    data = np.frombuffer(mapped, np.uint8)
    for first in range(0, len(data), CHUNK):
        digest.update(data[:-NUMBER][first : first + CHUNK].data)
        system.drop_pages(mapped, first, CHUNK)  # Or unused embeddings count as memory.
    if mapped[-NUMBER:] != digest.digest():
        return None
    text = mapped[int.from_bytes(mapped[-2 * NUMBER : -NUMBER]) : -2 * NUMBER]
    return [
        Packed(name, rows, columns, precision, by_rows, data[first:end], is_mapped=True)
        for name, rows, columns, precision, by_rows, first, end in msgspec.json.decode(
            text, type=_Index
        )
    ]
