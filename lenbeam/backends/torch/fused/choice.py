"""Chooses the fused kernels for a device: of each, the best that passes its check there."""

import importlib
import os
import shutil
import warnings
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lenbeam import _native
from lenbeam._util import machine
from lenbeam.backends.torch.batch import Capture, SearchStep
from lenbeam.backends.torch.fused import proofs
from lenbeam.backends.torch.fused.checker import Checker
from lenbeam.backends.torch.fused.cuda import CudaKernels
from lenbeam.backends.torch.graphs import graphs_of
from lenbeam.backends.torch.precision import autocast, without_cudnn
from lenbeam.backends.torch.state import SearchState
from lenbeam.backends.torch.static import Attend, attend
from lenbeam.errors import OptionError
from lenbeam.length import heads, operator

KERNELS_VARIABLE = "LENBEAM_GPU_KERNELS"
PARTS = {"search_step": "search step", "attend": "attention", "conv_pool": "convolution"}
NO_COMPILER = "the Triton kernels (they need a C compiler: install gcc, or set CC to one)"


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
    wanted = _wanted_kernels()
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
    faults = []
    if wanted != "plain":
        if _can_run_triton():
            offers["Triton"] = triton_kernels()
        else:
            faults.append(NO_COMPILER)
    choice = choose(offers, graphs_of(device), device, dtype, again=again)
    return choice._replace(faults=faults + choice.faults)


def choose(
    offers: dict[str, Any], graphs: Any, device: torch.device, dtype: torch.dtype, *, again: bool
) -> Choice:
    """`offers` are sets of kernels by their names, best first. A set may lack some."""
    checker = Checker(device, dtype, again=again)
    chosen = plain_kernels(device)
    names = dict.fromkeys(PARTS.values(), "plain")
    for part, title in PARTS.items():
        for name, offer in offers.items():
            kernel = getattr(offer, part, None)
            prove = partial(getattr(proofs, part), kernel)
            if kernel and checker.passes(f"the {name} {title}", prove):
                chosen = chosen._replace(**{part: kernel})
                names[title] = name
                break
    names["graphs"] = "none"
    if "plain" not in (names["search step"], names["attention"]):  # Those wait for the device.
        prove = partial(proofs.graph, chosen.search_step, chosen.attend, graphs.capture)
        if checker.passes("CUDA graphs", prove, *names.values()):
            chosen = chosen._replace(capture=graphs.try_capture)
            names["graphs"] = "CUDA"
    checker.warn()
    return Choice(chosen, names, checker.faults)


def trainable_conv_pool(device: torch.device, dtype: torch.dtype) -> heads.ConvPool:
    """Returns Triton's kernel if its results and gradients are right here, or plain PyTorch."""
    if device.type != "cuda" or _wanted_kernels() == "plain":
        return heads.conv_pool
    if not (find_spec("triton") and _can_run_triton()):
        return heads.conv_pool
    kernel = triton_kernels().conv_pool
    checker = Checker(device, dtype)
    if checker.passes("the Triton convolution for training", partial(proofs.training, kernel)):
        return kernel
    checker.warn()
    return heads.conv_pool


def _wanted_kernels() -> str | None:
    wanted = os.environ.get(KERNELS_VARIABLE) or None
    if wanted not in (None, "cuda", "triton", "plain"):
        raise OptionError(f"{KERNELS_VARIABLE} must be cuda, triton or plain, not {wanted!r}")
    return wanted


def _can_run_triton() -> bool:
    """Triton compiles its launchers as it goes, so an earlier pass is no proof that it still can.

    This looks for a compiler as Triton does, and warns if there is none.
    """
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if any(shutil.which(compiler) for compiler in compilers):
        return True
    warnings.warn(f"lenbeam uses slower code in place of {NO_COMPILER}", stacklevel=1)
    return False
