"""What CTranslate2's Translator and Whisper share: their arguments, and loading and unloading."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from lenbeam._util.checks import check_choice, check_count
from lenbeam.compat.ctranslate2.search import refuse_lacking
from lenbeam.compat.devices import DeviceBackend, open_network
from lenbeam.errors import LenbeamError, OptionError
from lenbeam.models.checkpoint import Network
from lenbeam.options import MAX_THREADS

PRECISIONS = {
    "auto": "int8",
    "int8": "int8",
    "int8_float32": "int8",
    "float32": "float32",
    "float": "float32",
}
# A GPU has no int8 here, so the weights take the type of the other layers.
GPU_PRECISIONS = dict.fromkeys(PRECISIONS, "float32") | {
    "auto": "bfloat16",
    **dict.fromkeys(["float16", "int8_float16"], "float16"),
    **dict.fromkeys(["bfloat16", "int8_bfloat16"], "bfloat16"),
}
FilePath = str | os.PathLike[str]
Model = TypeVar("Model")


class _UnloadedError(LenbeamError, RuntimeError):
    """CTranslate2 raises the latter."""


class _Running(NamedTuple, Generic[Model]):
    """A call holds this until it ends, whatever is unloaded meanwhile."""

    model: Model
    backend: DeviceBackend


class Loaded(ABC, Generic[Model]):
    device = "cpu"

    def __init__(
        self,
        model_path: FilePath,
        device: str = "cpu",
        *,
        device_index: int | list[int] = 0,
        compute_type: str | Mapping[str, str] = "default",
        inter_threads: int = 1,
        intra_threads: int = 0,
        max_queued_batches: int = 0,  # The engine's queue has no limit.
        **others: Any,
    ) -> None:
        refuse_lacking(others)
        check_choice("device", device, ["cpu", "cuda", "auto"])
        self.device = "cuda" if device == "cuda" else "cpu"
        self.device_index = device_index if isinstance(device_index, list) else [device_index]
        if len(self.device_index) != 1 or (self.device == "cpu" and self.device_index != [0]):
            raise OptionError(f"lenbeam does not support device_index={device_index!r}")
        if isinstance(compute_type, Mapping):
            compute_type = compute_type.get(self.device, "default")
        precisions = PRECISIONS if self.device == "cpu" else GPU_PRECISIONS
        check_choice("compute_type", compute_type, ["default", *precisions])
        check_count("inter_threads", inter_threads, MAX_THREADS)
        check_count("intra_threads", intra_threads, MAX_THREADS // inter_threads, lowest=0)
        self.num_translators = self.num_workers = inter_threads
        self._path, self._precision = os.fspath(model_path), precisions.get(compute_type)
        self._threads = int(inter_threads) * int(intra_threads) or None
        self._loaded: _Running[Model] | None = None
        self._loading = threading.Lock()
        self.load_model()

    @property
    def model_is_loaded(self) -> bool:
        return self._loaded is not None

    def load_model(self, keep_cache: bool = False) -> None:
        """Reads the model again after `unload_model`. `keep_cache` changes nothing."""
        with self._loading:
            if self._loaded is None:
                model, network, is_int8 = self._read_model()
                device = "cpu" if self.device == "cpu" else f"cuda:{self.device_index[0]}"
                stored = "int8" if is_int8 and device == "cpu" else "float32"
                precision = self._precision or stored
                backend = open_network(network, device, precision, self._threads, None)
                self._loaded = _Running(model, backend)
                self.compute_type = "int8_float32" if precision == "int8" else precision

    def unload_model(self, to_cpu: bool = False) -> None:
        """With `to_cpu`, a model that is on the CPU stays."""
        if not to_cpu or self.device != "cpu":
            self._loaded = None

    def _ready(self) -> _Running[Model]:
        if (loaded := self._loaded) is None:
            raise _UnloadedError(f"the model {self._path} was unloaded: call load_model() first")
        return loaded

    @abstractmethod
    def _read_model(self) -> tuple[Model, Network, bool]:
        """Returns the model, its network, and whether its weights are stored in int8."""
