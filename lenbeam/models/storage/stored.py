"""lenbeam's own files: safetensors, with what the file is and its facts as JSON in the header."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from lenbeam._util.outputs import write_file
from lenbeam.errors import ModelError
from lenbeam.models.spec import Array

Facts = TypeVar("Facts")


class _Header(msgspec.Struct):
    kind: str
    format_version: int
    checksum: int = 0
    facts: msgspec.Raw = msgspec.Raw()


def write_stored(
    path: Path,
    kind: str,
    version: int,
    facts: object,
    tensors: Mapping[str, Array],
    narrowed: Mapping[str, type] | None = None,
) -> None:
    """Tensors are stored in float32, or in the type that `narrowed` gives for their name."""
    arrays = {
        name: np.require(array, (narrowed or {}).get(name, np.float32), "C")
        for name, array in tensors.items()
    }
    encoded = msgspec.json.encode(facts)
    header = _Header(kind, version, _checksum(encoded, arrays), msgspec.Raw(encoded))
    write_file(path, save(arrays, {"lenbeam": msgspec.json.encode(header).decode()}))


def read_stored(
    path: Path, kind: str, version: int, facts: type[Facts]
) -> tuple[Facts, dict[str, Array]]:
    if not path.is_file():
        raise ModelError(f"there is no {kind} file {path}")
    try:
        with safe_open(path, "numpy", backend="pread") as file:
            text = (file.metadata() or {}).get("lenbeam")
            header = None if text is None else msgspec.json.decode(text, type=_Header)
            if header is None or header.kind != kind:
                raise ModelError(f"{path} is not a {kind} of lenbeam's")
            check_version(path, header.format_version, version)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _checksum(bytes(header.facts), tensors) != header.checksum:
            raise ModelError(f"{path} is damaged: its checksum does not match")
        widened = {name: array.astype(np.float32, copy=False) for name, array in tensors.items()}
        return msgspec.json.decode(header.facts, type=facts), widened
    except (SafetensorError, OSError, msgspec.MsgspecError) as error:
        raise ModelError(f"{path} is damaged, or is not a {kind}: {error}") from None


def check_version(path: Path, found: Any, known: int) -> None:
    if found not in range(1, known + 1):
        raise ModelError(
            f"{path} has format version {found!r}, and this lenbeam reads up to version {known}; "
            "a newer lenbeam may read it"
        )


def _checksum(facts: bytes, tensors: Mapping[str, Array]) -> int:
    total = zlib.crc32(facts)
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].tobytes(), zlib.crc32(name.encode(), total))
    return total
