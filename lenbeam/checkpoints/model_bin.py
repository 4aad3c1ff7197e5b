"""The variables in CTranslate2's model.bin."""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lenbeam.checkpoints.tensors import bfloat16
from lenbeam.errors import ModelError

VERSION = 6  # Since CTranslate2 3.0.
TYPES = [np.float32, np.int8, np.int16, np.int32, np.float16]
BFLOAT16 = 5  # The next of their numbers.


def read_variables(path: Path) -> dict[str, NDArray[Any]]:
    """Views of the mapped file. An alias is the very same array as its original."""
    try:
        return _parse(path, _Cursor(np.memmap(path, mode="r")))
    except ModelError:
        raise
    except (OSError, ValueError, LookupError) as error:
        raise ModelError(f"{path} is truncated or damaged: {error}") from None


class _Cursor:
    def __init__(self, data: NDArray[np.uint8]) -> None:
        self.rest = np.asarray(data)

    def take(self, size: int) -> NDArray[np.uint8]:
        if size > len(self.rest):
            raise ValueError("it ends too soon")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def number(self, kind: str) -> int:
        return int(struct.unpack(f"<{kind}", self.take(struct.calcsize(kind)).data)[0])

    def text(self) -> str:
        return self.take(self.number("H"))[:-1].tobytes().decode()


def _parse(path: Path, cursor: _Cursor) -> dict[str, NDArray[Any]]:
    if (version := cursor.number("I")) != VERSION:
        raise ModelError(
            f"{path} is damaged, or has the format version {version}; lenbeam reads version "
            f"{VERSION}, which CTranslate2 has written since 3.0"
        )
    if (kind := cursor.text()) != "TransformerSpec":
        raise ModelError(f"{path} holds a {kind[:40]!r}, and not an encoder-decoder transformer")
    cursor.number("I")  # Its revision. What that adds is refused by name.
    variables = {}
    for _ in range(cursor.number("I")):
        name = cursor.text()
        shape = [cursor.number("I") for _ in range(cursor.number("B"))]
        number, size = cursor.number("B"), cursor.number("I")
        dtype = bfloat16() if number == BFLOAT16 else np.dtype(TYPES[number])
        if size != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"{name[:80]!r} has the wrong size")
        variables[name] = cursor.take(size).view(dtype).reshape(shape)
    for _ in range(cursor.number("I")):
        alias = cursor.text()
        variables[alias] = variables[cursor.text()]
    if len(cursor.rest):
        raise ValueError("it goes on past its end")
    return variables
