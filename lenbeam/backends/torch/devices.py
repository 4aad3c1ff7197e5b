"""Puts a model on the device that the caller named."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from lenbeam.backends import Backend
from lenbeam.backends.placement import PRECISIONS, Placement
from lenbeam.backends.reference.backend import ReferenceBackend
from lenbeam.backends.torch.batch import BatchedModel
from lenbeam.backends.torch.dynamic import DynamicModel
from lenbeam.backends.torch.fused.checker import describe
from lenbeam.backends.torch.fused.choice import kernels_for, search_on_host
from lenbeam.backends.torch.scheduler import TorchBackend
from lenbeam.backends.torch.sharing import shared_device
from lenbeam.backends.torch.static import StaticTransformer
from lenbeam.errors import OptionError, is_out_of_memory
from lenbeam.length.heads import ConvHead
from lenbeam.models.spec import Interface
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
    try:
        torch.cuda.init()  # type: ignore[no-untyped-call]
    except RuntimeError as error:
        if "too old" in str(error):
            raise OptionError(
                f"the NVIDIA driver is too old for PyTorch {torch.__version__}: update it, or "
                "install a PyTorch that was built for an older CUDA"
            ) from None
        if "forked subprocess" in str(error):
            raise OptionError(
                f"the device {name} cannot be used after a fork: start processes with spawn"
            ) from None
        raise OptionError(
            f"the device {name} needs an NVIDIA GPU, and PyTorch finds none: "
            "check that its driver is installed, and CUDA_VISIBLE_DEVICES"
        ) from None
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
    shared, dtype = shared_device(device), getattr(torch, precision or safe_precision(device))
    try:
        with shared.lock, shared.entered(), torch.device("cpu"):  # Whatever the user's default.
            kernels = kernels_for(device, dtype).kernels
            for module in model.modules() if isinstance(model, torch.nn.Module) else ():
                if isinstance(module, ConvHead):
                    module.conv_pool = kernels.conv_pool
            batched: BatchedModel
            if isinstance(model, Transformer) and model.spec.mel_bins:
                # Only the step on the host has the rules for timestamps.
                return TorchBackend(
                    DynamicModel(model, spec, device, dtype), search_on_host, shared
                )
            if isinstance(model, Transformer) and model.spec.positions not in ("shaw", "rotary"):
                batched = StaticTransformer(model, device, dtype, kernels.attend)
            else:
                batched = DynamicModel(model, spec, device, dtype)
            return TorchBackend(batched, kernels.search_step, shared, kernels.capture)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise OptionError(f"the model does not fit the free memory of {device}") from None


def gpu_facts(*, check: bool) -> dict[str, str]:
    """For `lenbeam info`. With `check`, the kernels are tested again, in each precision."""
    device = find_device("cuda")
    shared, usual = shared_device(device), safe_precision(device)
    with shared.lock, shared.entered():
        choices = {
            each: kernels_for(device, getattr(torch, each), again=check)
            for each in (PRECISIONS["torch"] if check else [usual])
        }
    faults = [f"{fault} in {each}" for each, choice in choices.items() for fault in choice.faults]
    return {
        "GPU": describe(device),
        "GPU kernels": ", ".join(f"{part}: {name}" for part, name in choices[usual].names.items()),
        "GPU faults": "; ".join(faults) or "none",
    }
