"""A checkpoint's weights by their stored names, read one at a time so as to take little memory."""

import re
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache as once
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open

from lenbeam import cache
from lenbeam.checkpoints.files import ModelFiles, read_json
from lenbeam.checkpoints.spec import Architecture, Array
from lenbeam.errors import ModelError

Shape = tuple[int, ...]


def bfloat16() -> np.dtype[Any]:
    """Numpy knows this type from the first call on. The import would double a start's time."""
    import ml_dtypes

    kind: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return kind


class Tensors(ABC):
    def __init__(self, name: str, paths: Sequence[Path], originals: Mapping[str, str]) -> None:
        """`originals` gives for each weight the first with the same memory, often itself."""
        self.name, self.paths, self._originals = name, tuple(paths), originals

    def find(self, *names: str) -> str | None:
        """The original of the first of these that is there."""
        return next((self._originals[name] for name in names if name in self._originals), None)

    def check_layers(self, spec: Architecture) -> None:
        """A config with fewer layers than the weights would load, and write nonsense."""
        for name in self._originals:
            found = re.search(r"(?:^|\.)(encoder|decoder)\.(?:layers|block)\.(\d+)\.", name)
            if found and int(found[2]) >= (count := getattr(spec, f"{found[1]}_layers")):
                raise ModelError(
                    f"{self.name} has the weight {name}, "
                    f"but the model's config gives its {found[1]} only {count} layers"
                )

    def read(self, name: str, shape: Shape) -> Array:
        if name not in self._originals:
            raise ModelError(f"{self.name} lacks the weight {name}")
        values = self._read(name)
        if values.shape != shape:
            raise ModelError(
                f"{self.name}: {name} has the shape {values.shape}, "
                f"where the model's config gives {shape}"
            )
        return values

    @abstractmethod
    def _read(self, name: str) -> Array: ...


class SafeTensors(Tensors):
    def __init__(self, paths: Sequence[Path]) -> None:
        self._files: dict[str, tuple[Path, Any]] = {}
        for path in paths:
            try:
                file = safe_open(path, "numpy", backend="pread")
            except (SafetensorError, OSError) as error:
                raise ModelError(f"{path} is truncated or damaged: {error}") from None
            self._files |= dict.fromkeys(file.keys(), (path, file))
        super().__init__(_name_of(paths), paths, {name: name for name in self._files})

    def _read(self, name: str) -> Array:
        path, file = self._files[name]
        if (kind := file.get_slice(name).get_dtype()) not in ("F64", "F32", "F16", "BF16"):
            raise ModelError(f"{path}: {name} has the unsupported type {kind}")
        if kind == "BF16":
            bfloat16()
        try:
            return np.require(file.get_tensor(name), np.float32, ["C", "W"])
        except (SafetensorError, OSError) as error:
            raise ModelError(f"{path} is truncated or damaged: {error}") from None


class TorchTensors(Tensors):
    """A state dict. Its names are remembered, so a model whose packing is cached needs no torch."""

    def __init__(
        self, name: str, paths: Sequence[Path], load: Callable[[], Mapping[str, Any]]
    ) -> None:
        self._load = once(load)
        super().__init__(name, paths, cache.remember(paths, "names", dict[str, str], self._names))

    def _names(self) -> dict[str, str]:
        first: dict[object, str] = {}
        return {
            name: first.setdefault((tensor.data_ptr(), tensor.shape, tensor.stride()), name)
            for name, tensor in self._load().items()
        }

    def _read(self, name: str) -> Array:
        tensor = self._load()[name]
        if not tensor.is_floating_point():
            raise ModelError(f"{self.name}: {name} has the unsupported type {tensor.dtype}")
        return np.array(tensor.detach().float().cpu().numpy(), order="C")


class _ShardIndex(msgspec.Struct):
    weight_map: dict[str, str]


def open_tensors(files: ModelFiles) -> Tensors:
    if paths := _shards(files, "model.safetensors"):
        return SafeTensors(paths)
    if paths := _shards(files, "pytorch_model.bin"):
        return TorchTensors(_name_of(paths), paths, lambda: _unpickle(paths))
    raise files.lacks("model.safetensors or pytorch_model.bin")


def _shards(files: ModelFiles, filename: str) -> list[Path]:
    if whole := files.find(filename):
        return [whole]
    if not (index := files.find(f"{filename}.index.json")):
        return []
    names = sorted(set(read_json(index, _ShardIndex).weight_map.values()))
    if any(Path(name).name != name for name in names):
        raise ModelError(f"{index} names a file outside the model's folder")
    return [files.require(name) for name in names]


def _name_of(paths: Sequence[Path]) -> str:
    return str(paths[0] if len(paths) == 1 else paths[0].parent)


def _unpickle(paths: Sequence[Path]) -> dict[str, Any]:
    if find_spec("torch") is None:
        raise ModelError(
            f"{paths[0]} needs PyTorch the first time that it is read: "
            "install lenbeam with its [torch] extra"
        )
    import torch

    tensors: dict[str, Any] = {}
    for path in paths:
        try:
            # With weights_only, nothing in the file is run. Only the newer format can be mapped.
            found = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
            tensors |= {k: v for k, v in found.items() if isinstance(v, torch.Tensor)}
        except Exception:  # Its message would advise switching that safeguard off.
            raise ModelError(f"{path} is damaged, or holds something besides weights") from None
    return tensors
