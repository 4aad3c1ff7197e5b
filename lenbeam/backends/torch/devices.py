"""Puts a model on the device that the caller named."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from lenbeam.backends import Backend
from lenbeam.backends.placement import Placement
from lenbeam.backends.reference import ReferenceBackend
from lenbeam.backends.torch.dynamic import DynamicModel
from lenbeam.backends.torch.kernels import kernels_for
from lenbeam.backends.torch.scheduler import TorchBackend, device_lock
from lenbeam.backends.torch.static import StaticTransformer
from lenbeam.checkpoints.spec import Interface
from lenbeam.errors import OptionError, is_out_of_memory
from lenbeam.nn.ensemble import Ensemble
from lenbeam.nn.protocol import SteppingModel
from lenbeam.nn.transformer import Transformer


def find_device(name: str) -> torch.device:
    """`name` is "cpu", "cuda" or "cuda:N"."""
    if name == "cpu":
        return torch.device(name)
    if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        raise OptionError(
            f"the device {name} needs a PyTorch with CUDA, and {torch.__version__} has none: "
            "install a CUDA build of PyTorch"
        )
    if not torch.cuda.is_available():
        raise OptionError(
            f"the device {name} needs an NVIDIA GPU, and PyTorch finds none: "
            "check that its driver is installed, and CUDA_VISIBLE_DEVICES"
        )
    index = int(name.partition(":")[2] or torch.cuda.current_device())
    if index >= (count := torch.cuda.device_count()):
        raise OptionError(f"there is no device {name}: PyTorch finds cuda:0 to cuda:{count - 1}")
    return torch.device("cuda", index)


def safe_precision(device: torch.device) -> str:
    """bfloat16 has the range of float32, so it suits any model. T5 can overflow float16."""
    has_bfloat16 = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    return "bfloat16" if has_bfloat16 else "float32"


def use_threads(threads: int | None) -> None:
    if threads is not None:
        torch.set_num_threads(threads)


def open_in_pytorch(
    models: Sequence[SteppingModel],
    specs: Sequence[Interface],
    weights: list[float],
    is_linear: bool,
    placement: Placement,
) -> Backend:
    model, spec, device = models[0], specs[0], find_device(placement.device)
    if len(models) > 1:
        model = Ensemble(models, [each.source_tokens() for each in specs], weights, is_linear)
        sources, targets = zip(*((each.max_source, each.max_target) for each in specs), strict=True)
        spec = replace(spec, max_source=sum(sources), max_target=min(targets))
    if placement.backend == "reference":
        return ReferenceBackend(model, spec.eos)
    return open_torch(model, spec, device, placement.precision)


def open_torch(
    model: SteppingModel, spec: Interface, device: torch.device, precision: str | None
) -> TorchBackend:
    try:
        with device_lock(device), torch.inference_mode(False):
            kernels = kernels_for(device)
            dtype = getattr(torch, precision or safe_precision(device))
            if isinstance(model, Transformer) and model.spec.positions != "shaw":
                static = StaticTransformer(model, device, dtype, kernels.attend, kernels.conv_pool)
                return TorchBackend(static, kernels.search_step)
            if isinstance(model, torch.nn.Module):
                model.to(device)
            return TorchBackend(DynamicModel(model, spec, device, dtype), kernels.search_step)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise OptionError(f"the model does not fit the free memory of {device}") from None
