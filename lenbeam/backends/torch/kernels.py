"""Chooses the three fused kernels for a device."""

import importlib
import os
from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

import torch
from torch import Tensor

from lenbeam import _native, machine
from lenbeam.backends.torch.cuda_kernels import CudaKernels
from lenbeam.backends.torch.state import SearchState
from lenbeam.backends.torch.static import Attend, attend
from lenbeam.errors import OptionError
from lenbeam.length import operator
from lenbeam.length.heads import ConvPool

KERNELS_VARIABLE = "LENBEAM_GPU_KERNELS"

# Takes one step for the sentences in `slots`, from their logits [sentences * beam, vocabulary].
SearchStep = Callable[[Tensor, Tensor, SearchState], None]


class Kernels(NamedTuple):
    name: str
    search_step: SearchStep
    attend: Attend
    conv_pool: ConvPool


def cpu_kernels() -> Kernels:
    native = _native.Kernels.named(machine.instruction_set())

    def search_step(logits: Tensor, slots: Tensor, state: SearchState) -> None:
        logits = state.aligned(logits.float(), slots)
        native.advance_slots(state.arguments(logits, slots))

    return Kernels("C++", search_step, attend, operator.conv_pool)


def triton_kernels() -> Kernels:
    from lenbeam.kernels.attention import attend
    from lenbeam.kernels.conv_pool import conv_pool
    from lenbeam.kernels.search_step import search_step

    return Kernels("Triton", search_step, attend, conv_pool)


def with_cuda(kernels: Kernels, cuda: CudaKernels) -> Kernels:
    name = f"CUDA, and {kernels.name} for attention"
    return Kernels(name, cuda.search_step, kernels.attend, cuda.conv_pool)


def kernels_for(device: torch.device) -> Kernels:
    """On a GPU, the CUDA kernels if they were built and can run there, and else Triton's."""
    if device.type == "cpu":
        return cpu_kernels()
    wanted = os.environ.get(KERNELS_VARIABLE) or None
    if wanted not in (None, "cuda", "triton"):
        raise OptionError(f"{KERNELS_VARIABLE} must be cuda or triton, not {wanted!r}")
    if find_spec("triton") is None:
        raise OptionError("a GPU needs Triton: install lenbeam with its [gpu] extra")
    if wanted != "triton" and find_spec("lenbeam._cuda"):
        module = importlib.import_module("lenbeam._cuda")
        with torch.cuda.device(device):
            torch.cuda.synchronize()  # The module takes up the context that this makes current.
            if module.usable():
                return with_cuda(triton_kernels(), CudaKernels(module))
    if wanted == "cuda":
        raise OptionError(
            f"{KERNELS_VARIABLE} is cuda, but those kernels were not built or cannot run here: "
            "install lenbeam again with an nvcc on the PATH that the GPU's driver supports"
        )
    return triton_kernels()
