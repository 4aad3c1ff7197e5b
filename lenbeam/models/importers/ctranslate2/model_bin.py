"""The variables in CTranslate2's model.bin, of any age, under the names that it writes today."""

import math
import mmap
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lenbeam._util import system
from lenbeam.errors import ModelError
from lenbeam.models.storage.tensors import bfloat16

# The layout. 3 added aliases, 4 types, and 6 moved the special tokens out to config.json.
VERSIONS = range(2, 7)
TYPES = [np.float32, np.int8, np.int16, np.int32, np.float16]
BFLOAT16 = 5  # The next of their numbers.
TYPES_BY_SIZE = {4: np.float32, 2: np.int16, 1: np.int8}
INT16_SCALE = 1000  # Of the weights that were stored without one.
# With its heads, which an early file does not store.
KINDS = {"TransformerSpec": None, "TransformerBase": 8, "TransformerBig": 16}
WHISPER = "WhisperSpec"
STACKS = "encoder", "decoder"
Variables = dict[str, NDArray[Any]]


class ModelBin(NamedTuple):
    variables: Variables  # Views of the mapped file. An alias is the same array as its original.
    config: dict[str, Any] | None  # What a later version has in config.json.
    drop_pages: Callable[[], None] = lambda: None  # Frees the memory of what has been read.


def read_model_bin(path: Path, *, speech: bool = False) -> ModelBin:
    try:
        with path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        parsed = _parse(path, _Cursor(np.frombuffer(mapped, np.uint8)), speech)
        return parsed._replace(drop_pages=lambda: system.drop_pages(mapped, 0, len(mapped)))
    except ModelError:
        raise
    except (OSError, ValueError, LookupError) as error:
        raise ModelError(f"{path} is truncated or damaged: {error}") from None


class _Cursor:
    def __init__(self, data: NDArray[np.uint8]) -> None:
        self.rest = data

    def take(self, size: int) -> NDArray[np.uint8]:
        if size > len(self.rest):
            raise ValueError("it ends too soon")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def number(self, kind: str) -> int:
        return int(struct.unpack(f"<{kind}", self.take(struct.calcsize(kind)).data)[0])

    def text(self) -> str:
        return self.take(self.number("H"))[:-1].tobytes().decode()


def _parse(path: Path, cursor: _Cursor, speech: bool) -> ModelBin:
    version = cursor.number("I")
    if version not in VERSIONS:
        raise ModelError(
            f"{path} is damaged, or has the format version {version}; lenbeam reads "
            f"CTranslate2's versions {VERSIONS[0]} to {VERSIONS[-1]}"
        )
    kind = cursor.text()
    _check_kind(path, kind, speech)
    revision = cursor.number("I")  # Of its variables. What a new one adds is refused by name.
    if revision < (3 if speech else 2):
        raise ModelError(f"{path} has the unsupported revision {revision}: convert the model again")
    variables = _variables(cursor, version)
    if len(cursor.rest):
        raise ValueError("it goes on past its end")
    if speech:
        return ModelBin(variables, None)
    if KINDS[kind] is not None:
        variables.setdefault("num_heads", np.array(KINDS[kind]))
    if revision < 5:
        _upgrade(variables)
    return ModelBin(variables, _take_config(variables) if version < 6 else None)


def _check_kind(path: Path, kind: str, speech: bool) -> None:
    if speech:
        if kind != WHISPER:
            raise ModelError(f"{path} holds a {kind[:40]!r}, and not a Whisper model")
    elif kind == WHISPER:
        raise ModelError(f"{path} holds a Whisper model: open it with ctranslate2.models.Whisper")
    elif kind not in KINDS:
        raise ModelError(f"{path} holds a {kind[:40]!r}, and not an encoder-decoder transformer")


def _variables(cursor: _Cursor, version: int) -> Variables:
    count = cursor.number("I")
    variables = dict(_variable(cursor, version) for _ in range(count))
    for name, value in list(variables.items()):
        if name.endswith("weight") and value.dtype == np.int16:
            variables.setdefault(f"{name}_scale", np.array(INT16_SCALE, np.float32))

    alias_count = cursor.number("I") if version >= 3 else 0
    for _ in range(alias_count):
        alias = cursor.text()
        original = cursor.text()
        variables[alias] = variables[original]
        if f"{original}_scale" in variables:
            variables.setdefault(f"{alias}_scale", variables[f"{original}_scale"])
    return variables


def _variable(cursor: _Cursor, version: int) -> tuple[str, NDArray[Any]]:
    name = cursor.text()
    shape = [cursor.number("I") for _ in range(cursor.number("B"))]
    number, size = cursor.number("B"), cursor.number("I")
    if version >= 4:
        dtype = bfloat16() if number == BFLOAT16 else np.dtype(TYPES[number])
    else:
        dtype, size = np.dtype(TYPES_BY_SIZE[number]), size * number
    if not 0 < size == math.prod(shape) * dtype.itemsize:
        raise ValueError(f"{name[:80]!r} has the wrong size")
    return name, cursor.take(size).view(dtype).reshape(shape)


def _upgrade(variables: Variables) -> None:
    """Before revision 5 the two stacks shared their settings, and some were not yet stored."""

    def flag(value: int) -> NDArray[np.int8]:
        return np.array(value, np.int8)

    for name in [name for name in variables if name.startswith("encoder/embeddings/")]:
        variables[name.replace("embeddings", "embeddings_0", 1)] = variables.pop(name)
    for stack, embeddings in zip(STACKS, ("embeddings_0", "embeddings"), strict=True):
        scaled = variables.pop(f"{stack}/{embeddings}/multiply_by_sqrt_depth", flag(True))
        variables.setdefault(f"{stack}/scale_embeddings", scaled)
    for name, default in {"pre_norm": True, "activation": 0}.items():
        variables.setdefault(name, flag(default))
    owners: dict[str, tuple[str, ...]] = {
        **dict.fromkeys(["num_heads", "pre_norm", "activation"], STACKS),
        **dict.fromkeys(["alignment_layer", "alignment_heads"], STACKS[1:]),
        # The weights show these.
        **dict.fromkeys(["with_relative_position", "layernorm_embedding", "embeddings_merge"], ()),
    }
    for name in owners.keys() & variables.keys():
        value = variables.pop(name)
        variables |= {f"{stack}/{name}": value for stack in owners[name]}


def _take_config(variables: Variables) -> dict[str, Any]:
    def flag(name: str, default: bool = False) -> bool:
        return bool(variables.pop(name, default))

    config: dict[str, Any] = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
    for name in config.keys() & variables.keys():
        config[name] = variables.pop(name).tobytes().decode()
    start = config["bos_token" if flag("with_target_bos", True) else "eos_token"]
    return config | {
        "decoder_start_token": None if flag("user_decoder_start_tokens") else start,
        "add_source_bos": flag("with_source_bos"),
        "add_source_eos": flag("with_source_eos"),
    }
