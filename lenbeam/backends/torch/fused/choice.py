"""Chooses the fused kernels for a device: of each, the best that passes its check there."""

import ctypes
import functools
import importlib
import os
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lenbeam import _native
from lenbeam._util import cache, machine
from lenbeam.backends.torch.batch import Capture, SearchStep
from lenbeam.backends.torch.fused import proofs
from lenbeam.backends.torch.fused.cuda import CudaKernels
from lenbeam.backends.torch.graphs import graphs_of
from lenbeam.backends.torch.precision import autocast, without_cudnn
from lenbeam.backends.torch.scheduler import NO_MEMORY
from lenbeam.backends.torch.state import SearchState
from lenbeam.backends.torch.static import Attend, attend
from lenbeam.errors import OptionError, is_out_of_memory
from lenbeam.kernels import layout
from lenbeam.length import heads, operator

KERNELS_VARIABLE = "LENBEAM_GPU_KERNELS"
PARTS = {"search_step": "search step", "attend": "attention", "conv_pool": "convolution"}


class Kernels(NamedTuple):
    search_step: SearchStep
    attend: Attend
    conv_pool: heads.ConvPool
    capture: Capture | None = None


class Choice(NamedTuple):
    kernels: Kernels
    names: dict[str, str]  # Of what does each part.
    faults: list[str]


def search_on_host(logits: Tensor, shifts: Tensor, slots: Tensor, state: SearchState) -> None:
    """The CPU engine's own step, on a copy of those slots."""
    copies = {name: tensor[slots].cpu() for name, tensor in state.tensors.items()}
    copies |= {"logits": logits.float().cpu().contiguous(), "shifts": shifts.cpu()}
    copies["slots"] = torch.arange(len(slots), device="cpu")
    kernels = _native.Kernels.named(machine.instruction_set())
    _native.advance_slots(kernels, state.arguments(**copies))
    for name in "beams", "links":
        state.tensors[name][slots] = copies[name].to(state.device)


def plain_kernels(device: torch.device) -> Kernels:
    def conv_pool(x: Tensor, sizes: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        with without_cudnn(device), autocast(device, torch.float32):
            return heads.conv_pool(x.float(), sizes, weight.float(), bias.float()).to(x.dtype)

    return Kernels(
        search_on_host, attend, operator.conv_pool if device.type == "cpu" else conv_pool
    )


def triton_kernels() -> Kernels:
    from lenbeam.kernels.attention import attend
    from lenbeam.kernels.conv_pool import conv_pool
    from lenbeam.kernels.search_step import search_step

    return Kernels(search_step, attend, conv_pool)


def kernels_for(device: torch.device, dtype: torch.dtype, *, again: bool = False) -> Choice:
    """The checks run at the first contact with this device and driver, or `again`."""
    if device.type == "cpu":
        return Choice(plain_kernels(device), {}, [])
    wanted = os.environ.get(KERNELS_VARIABLE) or None
    if wanted not in (None, "cuda", "triton", "plain"):
        raise OptionError(f"{KERNELS_VARIABLE} must be cuda, triton or plain, not {wanted!r}")
    offers: dict[str, Any] = {}
    if wanted in (None, "cuda") and find_spec("lenbeam._cuda"):
        module = importlib.import_module("lenbeam._cuda")
        torch.cuda.synchronize()  # The module takes up the context that this makes current.
        if module.usable():
            offers["CUDA"] = CudaKernels(module)
    if wanted == "cuda" and not offers:
        raise OptionError(
            f"{KERNELS_VARIABLE} is cuda, but those kernels were not built or cannot run here: "
            "install lenbeam again with an nvcc on the PATH that the GPU's driver supports"
        )
    if wanted != "plain":
        offers["Triton"] = triton_kernels()
    return choose(offers, graphs_of(device), device, dtype, again=again)


def choose(
    offers: dict[str, Any], graphs: Any, device: torch.device, dtype: torch.dtype, *, again: bool
) -> Choice:
    """`offers` are sets of kernels by their names, best first. A set may lack some."""
    chosen, names, faults = plain_kernels(device), dict.fromkeys(PARTS.values(), "plain"), []
    code = [Path(_native.__file__), *Path(_native.__file__).parent.glob("_cuda.*")]
    code += sorted(
        [*Path(layout.__file__).parent.glob("*.py"), *Path(__file__).parents[1].rglob("*.py")]
    )

    def passes(what: str, prove: Callable[[torch.device, torch.dtype], None], *facts: str) -> bool:
        name = f"gpu-{cache.stamp([], describe(device), dtype, what, facts)}"
        if again:
            cache.entry(code, f"{name}.json").unlink(missing_ok=True)
        if fault := cache.remember(code, name, str, lambda: _fault_of(prove, device, dtype)):
            faults.append(f"{what} ({fault})")
            _check_usable(device, faults[-1])
        return not fault

    for part, title in PARTS.items():
        for name, offer in offers.items():
            kernel, proof = getattr(offer, part, None), getattr(proofs, part)
            if kernel and passes(f"the {name} {title}", functools.partial(proof, kernel)):
                chosen, names[title] = chosen._replace(**{part: kernel}), name
                break
    names["graphs"] = "none"
    if "plain" not in (names["search step"], names["attention"]):  # Those wait for the device.
        prove = functools.partial(proofs.graph, chosen.search_step, chosen.attend, graphs.capture)
        if passes("CUDA graphs", prove, *names.values()):
            chosen, names["graphs"] = chosen._replace(capture=graphs.try_capture), "CUDA"
    if faults:
        warnings.warn(
            f"on this GPU, lenbeam uses slower code in place of {'; '.join(faults)}. "
            "Please report this, with the output of `lenbeam info --check`",
            stacklevel=1,  # So that it shows once, however many models are opened.
        )
    return Choice(chosen, names, faults)


def describe(device: torch.device) -> str:
    import triton

    driver = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(driver))
    version = f"{driver.value // 1000}.{driver.value % 1000 // 10}"
    return (
        f"{torch.cuda.get_device_name(device)}, driver for CUDA {version}, "
        f"PyTorch {torch.__version__}, Triton {triton.__version__}"
    )


def _fault_of(
    prove: Callable[[torch.device, torch.dtype], None], device: torch.device, dtype: torch.dtype
) -> str:
    try:
        prove(device, dtype)
    except Exception as error:
        if is_out_of_memory(error) or NO_MEMORY in str(error):  # Which says nothing of the kernel.
            raise OptionError(f"{device} has too little free memory") from None
        return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return ""


def _check_usable(device: torch.device, fault: str) -> None:
    """A kernel that reads out of bounds spoils the device for the rest of the process."""
    try:
        torch.ones(1, device=device).item()
    except RuntimeError:
        raise OptionError(
            f"{fault} failed its check, and left {device} unusable in this process. Start again, "
            "and lenbeam will do without it. Please report this"
        ) from None
