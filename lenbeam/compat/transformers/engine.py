"""An engine that follows a live model's weights."""

import threading
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from lenbeam.compat.devices import DeviceBackend, open_network
from lenbeam.models.checkpoint import Network
from lenbeam.models.loading import load_network
from lenbeam.models.predictor import load_predictor
from lenbeam.models.spec import ModelSpec
from lenbeam.models.storage.tensors import TorchTensors

PLAIN_MODULES = (nn.Linear, nn.Conv1d, nn.Embedding, nn.LayerNorm, nn.Dropout, nn.ModuleList)
PLAIN_ACTIVATIONS = (nn.ReLU, nn.SiLU)


class Engine(NamedTuple):
    spec: ModelSpec
    backend: DeviceBackend
    alpha: float | None  # The predictor's, if there is one.


class LiveEngine:
    def __init__(self, precision: str | None, predictor: Path | None, threads: int | None) -> None:
        self._settings = precision, predictor, threads
        self._lock = threading.Lock()
        self._engine: Engine | None = None
        self._marks: list[object] = []

    def __reduce__(self) -> tuple[object, ...]:
        """A copy of the model packs its own weights."""
        return LiveEngine, self._settings

    def engine(self, model: Any) -> Engine:
        precision, path, threads = self._settings
        with self._lock:
            marks = [_mark(tensor) for tensor in (*model.parameters(), *model.buffers())]
            if self._engine is None or marks != self._marks:
                self._engine = None  # Its memory goes first.
                network = network_of(model)
                predictor = load_predictor(path, network, None) if path else None
                own = "float32" if model.device.type == "cpu" else str(model.dtype)
                placement = str(model.device), precision or own.removeprefix("torch.")
                threads = threads or torch.get_num_threads()
                backend = open_network(network, *placement, threads, predictor)
                alpha = predictor.facts.alpha if predictor else None
                assert isinstance(network.spec, ModelSpec)
                self._engine, self._marks = Engine(network.spec, backend, alpha), marks
            return self._engine


def network_of(model: Any) -> Network:
    name = f"this {type(model).__name__}"
    config = model.config.to_dict()
    if not model.config.is_encoder_decoder and model.generation_config.eos_token_id is not None:
        config["eos_token_id"] = model.generation_config.eos_token_id
    return load_network(name, config, TorchTensors(name, (), model.state_dict))


def obstacle(model: Any) -> str | None:
    """What makes the model compute anything but what its config and weights say."""
    if model.device.type not in ("cpu", "cuda"):
        return f"a model on the device {model.device}"
    plain = (*PLAIN_MODULES, *PLAIN_ACTIVATIONS)
    for name, module in model.named_modules():
        kinds = type(module).__mro__
        known = next(k for k in kinds if k.__module__.startswith(("torch.", "transformers.")))
        overrides = (
            callable(getattr(known, attribute, None)) and not attribute.startswith("__")
            for kind in kinds[: kinds.index(known)]
            for attribute in vars(kind)
        )
        hooks = [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
        if (
            not (known in plain or known.__module__.startswith("transformers."))
            or any(overrides)
            or "forward" in vars(module)
            or not all(str(getattr(h, "__module__", "")).startswith("transformers.") for h in hooks)
        ):
            return f"the hook or the added code in {name or 'the model'}"
    return None


def _mark(tensor: torch.Tensor) -> object:
    version = None if tensor.is_inference() else tensor._version
    return id(tensor), tensor.data_ptr(), version, tensor.dtype, tensor.shape
