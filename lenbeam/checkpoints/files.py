"""A checkpoint's files, from a folder or the Hugging Face hub. None of them is ever run."""

import json
import os
import re
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (teaches numpy the bfloat16 that many checkpoints use)
import numpy as np
from safetensors import SafetensorError, safe_open

from lenbeam.checkpoints.spec import Array
from lenbeam.errors import ModelError


class ModelFiles:
    def __init__(self, model: str | os.PathLike[str]) -> None:
        self.name = os.fspath(model)
        folder = Path(self.name).expanduser()
        self._folder = folder if self.name and folder.is_dir() else None
        if self._folder:
            return
        if folder.is_file():
            raise ModelError(f"{self.name} is a file, and a model is a folder or a hub name")
        if not isinstance(model, str) or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", model):
            raise ModelError(f"there is no model folder {self.name!r}")

    def find(self, filename: str) -> Path | None:
        if self._folder is None:
            return self._fetch(filename)
        path = self._folder / filename
        return path if path.is_file() else None

    def require(self, filename: str) -> Path:
        path = self.find(filename)
        if path is None:
            raise ModelError(f"the model {self.name} has no {filename}")
        return path

    def read_json(self, filename: str) -> dict[str, Any]:
        path = self.require(filename)
        try:
            content = json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise ModelError(f"{path} cannot be read: {error}") from None
        if not isinstance(content, dict):
            raise ModelError(f"{path} does not hold a JSON object")
        return content

    def _fetch(self, filename: str) -> Path | None:
        # Imported late, because it is slow to import and a folder does not need it.
        import huggingface_hub as hub

        try:
            # The cache comes first, so that a model once downloaded starts with no network.
            cached = hub.try_to_load_from_cache(self.name, filename)
            if cached is not None:
                return Path(cached) if isinstance(cached, str) else None
            return Path(hub.hf_hub_download(self.name, filename))
        except hub.errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:  # The hub passes on whatever its HTTP library raises.
            reason = next((line for line in str(error).splitlines() if line), type(error).__name__)
            raise ModelError(
                f"the model {self.name} is no folder here, and its {filename} could not be "
                f"downloaded from the hub: {reason}"
            ) from None


class TensorFile:
    """A safetensors file, read a tensor at a time so that loading takes little memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._file = safe_open(path, "numpy", backend="pread")
        except (SafetensorError, OSError) as error:
            raise ModelError(f"{path} is truncated or damaged: {error}") from None
        self.names = frozenset(self._file.keys())

    def read(self, name: str, shape: tuple[int, ...]) -> Array:
        if name not in self.names:
            raise ModelError(f"{self.path} lacks the weight {name}")
        stored = self._file.get_slice(name)
        if tuple(stored.get_shape()) != shape:
            raise ModelError(
                f"{self.path}: {name} has the shape {tuple(stored.get_shape())}, "
                f"where the model's config gives {shape}"
            )
        if stored.get_dtype() not in ("F64", "F32", "F16", "BF16"):
            raise ModelError(f"{self.path}: {name} has the unsupported type {stored.get_dtype()}")
        try:
            return np.require(self._file.get_tensor(name), np.float32, ["C", "W"])
        except (SafetensorError, OSError) as error:
            raise ModelError(f"{self.path} is truncated or damaged: {error}") from None
