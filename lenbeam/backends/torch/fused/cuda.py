"""Hands tensors to the kernels of csrc/cuda."""

from dataclasses import dataclass
from types import ModuleType

import torch
from torch import Tensor

from lenbeam.backends.torch.state import SearchState
from lenbeam.kernels.layout import most_choices
from lenbeam.length.spec import POSITIONS, WINDOW

ELEMENTS = [torch.float32, torch.float16, torch.bfloat16]  # As `Element` in csrc/cuda/kernels.h.


@dataclass(frozen=True)
class CudaKernels:
    module: ModuleType  # lenbeam._cuda, or the tests' build of it for a CPU.

    def search_step(
        self, logits: Tensor, shifts: Tensor, slots: Tensor, state: SearchState
    ) -> None:
        logits, room = state.aligned(logits, slots), most_choices(state.shape.beam) + 1
        candidates = logits.new_empty((len(logits), 2, room, 3), dtype=torch.int32)
        self.module.search_step(
            state.arguments(logits=logits, shifts=shifts, slots=slots),
            ELEMENTS.index(logits.dtype),
            candidates.data_ptr(),
            _stream(logits),
        )

    def conv_pool(self, x: Tensor, sizes: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """For decoding: it has no backward pass."""
        filters = weight.permute(2, 1, 0).to(x.dtype)
        pooled = x.new_empty(len(x), POSITIONS // WINDOW, len(bias))
        tensors = [each.contiguous() for each in (x, sizes.long(), filters, bias.float(), pooled)]
        addresses = (each.data_ptr() for each in tensors)
        self.module.conv_pool(*addresses, *x.shape, len(bias), ELEMENTS.index(x.dtype), _stream(x))
        return pooled


def _stream(tensor: Tensor) -> int:
    return torch.cuda.current_stream(tensor.device).cuda_stream if tensor.is_cuda else 0
