"""Puts a drop-in replacement's model on the CPU's engine, or on a GPU, and runs it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from lenbeam.backends import Answer, Backend
from lenbeam.backends.native.backend import NativeBackend
from lenbeam.backends.placement import Placement
from lenbeam.backends.requests import Request
from lenbeam.models.checkpoint import Network
from lenbeam.models.predictor import Predictor

if TYPE_CHECKING:
    from lenbeam.backends.torch.scheduler import TorchBackend

DeviceBackend: TypeAlias = "NativeBackend | TorchBackend"


def open_network(
    network: Network, device: str, precision: str, threads: int | None, predictor: Predictor | None
) -> DeviceBackend:
    # It checks them, and that PyTorch is there.
    Placement(device=device, backend="native" if device == "cpu" else "torch", precision=precision)
    if device == "cpu":
        return NativeBackend(network, precision, threads).with_predictor(predictor)
    from lenbeam.backends.torch.devices import find_device, open_torch
    from lenbeam.nn.architectures import load_model

    found = find_device(device)
    return open_torch(load_model(network, predictor), network.spec, found, precision)


def answers_to(backend: Backend, requests: Sequence[Request]) -> list[Answer]:
    job = backend.submit(requests)
    try:
        return job.wait()
    finally:
        job.cancel()  # After Ctrl-C, this frees the cores.
