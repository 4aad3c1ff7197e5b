"""The items in Marian's .npz and .bin files, and in Firefox's int8 .bin. Each may be gzipped."""

import gzip
import io
import math
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from lenbeam.errors import ModelError

MOST_UNPACKED = 2 << 30  # In bytes.
MOST_GROWTH = 50  # Of a file past LEAST_UNPACKED. Weights hardly shrink, and shortlists to a third.
LEAST_UNPACKED = 16 << 20
TYPES = {0x0404: "<f4", 0x0402: "<f2", 0x0101: "i1"}
FIREFOX_INT8 = 0x4101
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    SyntaxError,
    struct.error,
    zlib.error,
    zipfile.BadZipFile,
)

Items = dict[str, Callable[[], NDArray[Any]]]  # Each is read when it is called.


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except ModelError:  # It is a ValueError too.
        raise
    except _DAMAGE as error:
        raise ModelError(f"{path} is truncated or damaged: {error}") from None


def _most_unpacked(path: Path) -> int:
    return min(max(MOST_GROWTH * path.stat().st_size, LEAST_UNPACKED), MOST_UNPACKED)


def _check_growth(path: Path, size: int) -> None:
    if size > (limit := _most_unpacked(path)):
        raise ModelError(f"{path} unpacks to more than the limit of {limit:,} bytes for its size")


def read_bytes(path: Path) -> bytes:
    with _reading(path):
        if path.suffix != ".gz":
            return path.read_bytes()
        with gzip.open(path) as file:
            content = file.read(_most_unpacked(path) + 1)
        _check_growth(path, len(content))
        return content


def open_items(path: Path) -> Items:
    gzipped = path.suffix == ".gz"

    def opened() -> BinaryIO:
        return io.BytesIO(content) if gzipped else path.open("rb")

    def guarded(read: Callable[[BinaryIO], NDArray[Any]]) -> NDArray[Any]:
        with _reading(path), opened() as file:
            return read(file)

    content = read_bytes(path) if gzipped else b""
    index = _index_npz if path.name.removesuffix(".gz").endswith(".npz") else _index_bin
    with _reading(path), opened() as file:
        return {name: partial(guarded, read) for name, read in index(path, file)}


_Index = Iterator[tuple[str, Callable[[BinaryIO], NDArray[Any]]]]


def _index_npz(path: Path, file: BinaryIO) -> _Index:
    def read(member: zipfile.ZipInfo, file: BinaryIO) -> NDArray[Any]:
        stream = io.BytesIO(zipfile.ZipFile(file).read(member))
        np.lib.format.read_magic(stream)
        shape, by_columns, kind = np.lib.format.read_array_header_1_0(stream)
        values = np.frombuffer(stream.getbuffer(), kind, offset=stream.tell())
        return values.reshape(shape, order="F" if by_columns else "C")

    members = zipfile.ZipFile(file).infolist()
    if any(member.compress_type for member in members):
        _check_growth(path, sum(member.file_size for member in members))
    for member in members:
        yield member.filename.removesuffix(".npy"), partial(read, member)


def _index_bin(path: Path, file: BinaryIO) -> _Index:
    """The headers, all names, all shapes, some padding, and all data."""
    end = file.seek(0, io.SEEK_END)

    def take(size: int) -> bytes:
        if size > end - file.tell():
            raise ValueError("a size in it passes its end")
        return file.read(size)

    file.seek(0)
    version, count = struct.unpack("<2Q", take(16))
    if version != 1:
        raise ModelError(f"{path} is not a model of Marian's")
    headers = list(struct.iter_unpack("<4Q", take(32 * count)))
    names = [take(size)[:-1].decode() for size, _, _, _ in headers]
    shapes = [np.frombuffer(take(4 * rank), "<u4").tolist() for _, _, rank, _ in headers]
    place = int.from_bytes(take(8), "little") + file.tell()
    for name, shape, (_, kind, _, size) in zip(names, shapes, headers, strict=True):
        if kind not in (*TYPES, FIREFOX_INT8):
            raise ModelError(
                f"{path}: {name!r:.80} has the unsupported type {kind:#x}; lenbeam reads float32, "
                "float16 and Firefox's int8, so use the model that this one was converted from"
            )
        if place + size > end:
            raise ValueError("a size in it passes its end")
        yield name, partial(_read_item, name, kind, shape, place, size)
        place += size


def _read_item(
    name: str, kind: int, shape: list[int], place: int, size: int, file: BinaryIO
) -> NDArray[Any]:
    file.seek(place)
    data, count = file.read(size), math.prod(shape)
    if count > size:
        raise ValueError(f"{name!r:.80} is smaller than its shape")
    if kind != FIREFOX_INT8:
        return np.frombuffer(data, TYPES[kind], count).reshape(shape)
    (multiplier,) = struct.unpack_from("<f", data, count)
    if not 0 < multiplier < math.inf:
        raise ValueError(f"{name!r:.80} has the multiplier {multiplier}")
    values = np.frombuffer(data, np.int8, count) * np.float32(1 / multiplier)
    return cast(
        NDArray[Any], values.reshape(shape) if "Wemb" in name else values.reshape(shape[::-1]).T
    )
