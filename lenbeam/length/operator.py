"""The fused C++ kernel as `torch.ops.lenbeam.conv_pool`. Importing this module registers it."""

from typing import Any

import torch
from torch import Tensor

from lenbeam import _native
from lenbeam._util import machine
from lenbeam.length import heads
from lenbeam.length.spec import POSITIONS, TAPS, WINDOW


@torch.library.custom_op("lenbeam::conv_pool", mutates_args=(), device_types="cpu")
def conv_pool(x: Tensor, sizes: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`heads.conv_pool`, computed in float32. Its work follows `sizes`, and not the padding."""
    if weight.dim() != 3 or weight.shape[2] != TAPS:
        raise ValueError(f"weight must be [channels, width, {TAPS}], not {list(weight.shape)}")
    kernels = _native.Kernels.named(machine.instruction_set())
    rows, filters, biases = (each.detach().float().numpy() for each in (x, weight.mT, bias))
    pooled = kernels.conv_pool(rows, sizes.tolist(), filters.reshape(len(weight), -1), biases)
    return torch.from_numpy(pooled).to(x.dtype)


@conv_pool.register_fake
def _shape(x: Tensor, sizes: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return x.new_empty(x.shape[0], POSITIONS // WINDOW, weight.shape[0])


def _save_inputs(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    """The kernel does not record where each maximum was, so plain PyTorch finds that again."""
    x, sizes, weight, bias = ctx.saved_tensors
    pull_back = torch.func.vjp(lambda x, w, b: heads.conv_pool(x, sizes, w, b), x, weight, bias)[1]
    to_x, to_weight, to_bias = pull_back(gradient)
    return to_x, None, to_weight, to_bias


conv_pool.register_autograd(_backward, setup_context=_save_inputs)
