"""A checkpoint's weights by their stored names, read one at a time so as to take little memory."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from lenbeam.errors import ModelError
from lenbeam.models.spec import Architecture, Array
from lenbeam.models.storage.hub import ModelFiles, read_json

Shape = tuple[int, ...]
RUN_VALUES = 1 << 20  # In one run of a matrix's rows.


def bfloat16() -> np.dtype[Any]:
    """Numpy knows this type from the first call on. The import would double a start's time."""
    import ml_dtypes

    kind: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return kind


def in_runs(matrix: NDArray[Any]) -> Iterator[Array]:
    """Yields a few of its rows at a time, in float32. They may be views."""
    step = max(RUN_VALUES // matrix.shape[1], 1)
    for first in range(0, len(matrix), step):
        yield matrix[first : first + step].astype(np.float32, copy=False)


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
        return np.require(self._checked(name, shape), np.float32, ["C", "W"])

    def read_rows(self, name: str, shape: Shape) -> Iterator[Array]:
        """Yields a matrix in runs of its rows, so that it is never whole in float32."""
        return in_runs(self._checked(name, shape))

    def _checked(self, name: str, shape: Shape) -> NDArray[Any]:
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
    def _read(self, name: str) -> NDArray[Any]:
        """A copy, or else read-only."""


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

    def _read(self, name: str) -> NDArray[Any]:
        path, file = self._files[name]
        if (kind := file.get_slice(name).get_dtype()) not in ("F64", "F32", "F16", "BF16"):
            raise ModelError(f"{path}: {name} has the unsupported type {kind}")
        if kind == "BF16":
            bfloat16()
        try:
            return np.asarray(file.get_tensor(name))
        except (SafetensorError, OSError) as error:
            raise ModelError(f"{path} is truncated or damaged: {error}") from None


class PickledTensors(Tensors):
    def __init__(self, paths: Sequence[Path]) -> None:
        from lenbeam.models.storage.pickled import PickledFile

        files = map(PickledFile, paths)
        self._places = {name: (file, view) for file in files for name, view in file.views.items()}
        super().__init__(_name_of(paths), paths, _originals(self._places))

    def _read(self, name: str) -> NDArray[Any]:
        file, view = self._places[name]
        if "float" not in (kind := view.storage.kind):
            raise ModelError(f"{file.path}: {name} has the unsupported type {kind}")
        return file.values(view, bfloat16() if kind == "bfloat16" else kind)


class TorchTensors(Tensors):
    """The state dict of a model in memory."""

    def __init__(
        self, name: str, paths: Sequence[Path], load: Callable[[], Mapping[str, Any]]
    ) -> None:
        self._tensors = load()
        places = {key: (t.data_ptr(), t.shape, t.stride()) for key, t in self._tensors.items()}
        super().__init__(name, paths, _originals(places))

    def _read(self, name: str) -> NDArray[Any]:
        tensor = self._tensors[name]
        if not tensor.is_floating_point():
            raise ModelError(f"{self.name}: {name} has the unsupported type {tensor.dtype}")
        return np.array(tensor.detach().float().cpu().numpy(), order="C")


class _ShardIndex(msgspec.Struct):
    weight_map: dict[str, str]


def open_tensors(files: ModelFiles) -> Tensors:
    if paths := _shards(files, "model.safetensors"):
        return SafeTensors(paths)
    if paths := _shards(files, "pytorch_model.bin"):
        return PickledTensors(paths)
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


def _originals(places: Mapping[str, object]) -> dict[str, str]:
    first: dict[object, str] = {}
    return {name: first.setdefault(place, name) for name, place in places.items()}
