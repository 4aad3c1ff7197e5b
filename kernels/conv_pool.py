"""The length head's convolution over time, ReLU and max-pooling, forward and backward.

Its reference is `conv_pool` in lenbeam/length/heads.py. A program takes 32 positions, or four
pooling windows, as three matrix products on shifted rows. It keeps each window's maximum and where
that was, so the convolution's output is never stored, and nor is its gradient. Past a sentence's
end there is nothing to multiply.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from lenbeam.length import spec

POSITIONS = tl.constexpr(spec.POSITIONS)
WINDOW = tl.constexpr(spec.WINDOW)
WINDOWS = tl.constexpr(spec.POSITIONS // spec.WINDOW)
TAPS = tl.constexpr(spec.TAPS)
ROWS = tl.constexpr(32)
COLUMNS = tl.constexpr(64)
GROUPS = 16  # Of sentences, whose shares of the filters' gradient are summed afterwards.


@triton.jit
def load_tile(
    matrix: tl.tensor, rows: tl.tensor, columns: tl.tensor, height: tl.tensor, width: tl.tensor
) -> tl.tensor:
    """Zero outside the matrix."""
    inside = ((rows >= 0) & (rows < height))[:, None] & (columns < width)[None, :]
    return tl.load(matrix + rows[:, None] * width + columns[None, :], inside, 0)


@triton.jit
def load_gradient(
    gradient: tl.tensor,
    winners: tl.tensor,
    sentence: tl.tensor,
    positions: tl.tensor,
    lanes: tl.tensor,
    channels: tl.constexpr,
) -> tl.tensor:
    """That of the convolution's output [positions, lanes]: zero but at each window's maximum."""
    first = sentence * WINDOWS * channels
    windows = tl.where(positions < 0, -1, positions // WINDOW)
    pooled = load_tile(gradient + first, windows, lanes, WINDOWS, channels)
    won = load_tile(winners + first, windows, lanes, WINDOWS, channels)
    return tl.where(won == (positions % WINDOW)[:, None], pooled, 0).to(pooled.dtype)


@triton.jit
def pool_windows(
    x: tl.tensor,
    sizes: tl.tensor,
    filters: tl.tensor,
    bias: tl.tensor,
    pooled: tl.tensor,
    winners: tl.tensor,
    length: tl.tensor,
    width: tl.constexpr,
    channels: tl.constexpr,
    padded_channels: tl.constexpr,
) -> None:
    sentence = tl.program_id(0).to(tl.int64)
    first = tl.program_id(1) * ROWS
    size = tl.minimum(tl.load(sizes + sentence), POSITIONS)
    lanes = tl.arange(0, padded_channels)
    sums = tl.zeros([ROWS, padded_channels], tl.float32)
    if first <= size:
        for tap in tl.static_range(TAPS):
            rows = first + tap - 1 + tl.arange(0, ROWS)
            for start in range(0, width, COLUMNS):
                columns = start + tl.arange(0, COLUMNS)
                seen = load_tile(x + sentence * length * width, rows, columns, size, width)
                weights = load_tile(
                    filters + tap * width * channels, columns, lanes, width, channels
                )
                sums = tl.dot(seen, weights, sums, input_precision="ieee")
    sums += tl.load(bias + lanes, lanes < channels, 0).to(tl.float32)[None, :]

    grouped = tl.reshape(sums, [ROWS // WINDOW, WINDOW, padded_channels])
    top = tl.max(grouped, 1)
    within = tl.arange(0, WINDOW)[None, :, None]
    won = tl.min(tl.where(grouped == top[:, None, :], within, WINDOW), 1)
    windows = first // WINDOW + tl.arange(0, ROWS // WINDOW)
    places = (sentence * WINDOWS + windows[:, None]) * channels + lanes[None, :]
    inside = (windows < WINDOWS)[:, None] & (lanes < channels)[None, :]
    nan_or_zero = tl.sum(tl.where(grouped == grouped, 0, grouped), 1)  # A maximum drops NaN.
    tl.store(pooled + places, tl.maximum(top, 0) + nan_or_zero, inside)
    tl.store(winners + places, tl.where(top > 0, won, WINDOW), inside)


@triton.jit
def input_gradient(
    gradient: tl.tensor,
    winners: tl.tensor,
    sizes: tl.tensor,
    filters: tl.tensor,
    out: tl.tensor,
    length: tl.tensor,
    width: tl.constexpr,
    channels: tl.constexpr,
    padded_channels: tl.constexpr,
) -> None:
    sentence = tl.program_id(0).to(tl.int64)
    rows = tl.program_id(1) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(2) * COLUMNS + tl.arange(0, COLUMNS)
    size = tl.minimum(tl.load(sizes + sentence), POSITIONS)
    lanes = tl.arange(0, padded_channels)
    sums = tl.zeros([ROWS, COLUMNS], tl.float32)
    for tap in tl.static_range(TAPS):
        above = load_gradient(gradient, winners, sentence, rows + 1 - tap, lanes, channels)
        weights = load_tile(filters + tap * width * channels, columns, lanes, width, channels)
        sums = tl.dot(above, tl.trans(weights), sums, input_precision="ieee")
    places = (sentence * length + rows[:, None]) * width + columns[None, :]
    inside = (rows < length)[:, None] & (columns < width)[None, :]
    tl.store(out + places, tl.where((rows < size)[:, None], sums, 0), inside)


@triton.jit
def filter_gradient(
    gradient: tl.tensor,
    winners: tl.tensor,
    sizes: tl.tensor,
    x: tl.tensor,
    out: tl.tensor,
    sentences: tl.tensor,
    length: tl.tensor,
    width: tl.constexpr,
    channels: tl.constexpr,
    padded_channels: tl.constexpr,
) -> None:
    group = tl.program_id(0)
    tap = tl.program_id(1)
    columns = tl.program_id(2) * COLUMNS + tl.arange(0, COLUMNS)
    lanes = tl.arange(0, padded_channels)
    sums = tl.zeros([COLUMNS, padded_channels], tl.float32)
    sentence = group.to(tl.int64)
    while sentence < sentences:
        size = tl.minimum(tl.load(sizes + sentence), POSITIONS)
        first = tl.zeros([], tl.int32)
        while first < size:
            rows = first + tl.arange(0, ROWS)
            seen = load_tile(x + sentence * length * width, rows, columns, size, width)
            above = load_gradient(gradient, winners, sentence, rows + 1 - tap, lanes, channels)
            sums = tl.dot(tl.trans(seen), above, sums, input_precision="ieee")
            first += ROWS
        sentence += tl.num_programs(0)
    places = ((group * TAPS + tap) * width + columns[:, None]) * channels + lanes[None, :]
    tl.store(out + places, sums, (columns < width)[:, None] & (lanes < channels)[None, :])


def _sizes(filters: Tensor) -> tuple[int, int, int]:
    _, width, channels = filters.shape
    return width, channels, max(triton.next_power_of_2(channels), 16)


class _ConvPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, sizes: Tensor, filters: Tensor, bias: Tensor) -> Tensor:
        pooled = x.new_empty(len(x), WINDOWS.value, len(bias))
        winners = torch.empty_like(pooled, dtype=torch.int8)  # WINDOW where the ReLU gave zero.
        grid = len(x), triton.cdiv(spec.POSITIONS, ROWS.value)
        pool_windows[grid](x, sizes, filters, bias, pooled, winners, x.shape[1], *_sizes(filters))
        ctx.save_for_backward(x, sizes, filters, winners)
        return pooled

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor, Tensor]:
        x, sizes, filters, winners = ctx.saved_tensors
        sentences, length, width = x.shape
        given, strips = (gradient.contiguous(), winners, sizes), triton.cdiv(width, COLUMNS.value)
        to_x = torch.empty_like(x)
        input_gradient[sentences, triton.cdiv(length, ROWS.value), strips](
            *given, filters, to_x, length, *_sizes(filters)
        )
        shares = x.new_empty((min(GROUPS, sentences), *filters.shape), dtype=torch.float32)
        filter_gradient[len(shares), spec.TAPS, strips](
            *given, x, shares, sentences, length, *_sizes(filters)
        )
        to_bias = (gradient * (winners < spec.WINDOW)).sum(dim=(0, 1), dtype=torch.float32)
        return to_x, None, shares.sum(dim=0), to_bias


def conv_pool(x: Tensor, sizes: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """In the type of `x`, with sums in float32."""
    filters = weight.permute(2, 1, 0).contiguous().to(x.dtype)
    pooled: Tensor = _ConvPool.apply(x.contiguous(), sizes.contiguous(), filters, bias)  # type: ignore[no-untyped-call]
    return pooled
