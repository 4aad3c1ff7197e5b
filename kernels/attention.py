"""Attention for one step of decoding.

Its reference is `attend` in lenbeam/backends/torch/static.py.

One program for each row and head walks the row's real length, with a running softmax. In
self-attention the table of ancestors says whose key and value each position has, so a beam that is
reordered copies none. In cross-attention a sentence's rows all read its one copy, and a head whose
weights are wanted walks the keys again to add them up.
"""

import triton
import triton.language as tl
from torch import Tensor

BLOCK = 32  # Positions. Few, because most sentences are short.


@triton.jit
def attend_row(
    queries: tl.tensor,
    query_stride: tl.tensor,
    cache: tl.tensor,
    slots: tl.tensor,
    lengths: tl.tensor,
    ancestors: tl.tensor,
    bias: tl.tensor,
    shares: tl.tensor,
    share_stride: tl.tensor,
    kept: tl.tensor,
    out: tl.tensor,
    scale: tl.tensor,
    capacity: tl.tensor,
    beam: tl.constexpr,
    heads: tl.constexpr,
    width: tl.constexpr,
    reach: tl.constexpr,
    padded_width: tl.constexpr,
    block: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    head = tl.program_id(1)
    slot = tl.load(slots + row // beam)
    length = tl.load(lengths + row // beam).to(tl.int32)
    inside = tl.arange(0, padded_width) < width
    columns = head * width + tl.arange(0, padded_width)
    query = tl.load(queries + row * query_stride + columns, inside, 0).to(tl.float32) * scale

    top = tl.full([], float("-inf"), tl.float32)
    total = tl.zeros([], tl.float32)
    mixed = tl.zeros([padded_width], tl.float32)
    first = tl.zeros([], tl.int32)
    while first < length:
        positions = first + tl.arange(0, block)
        real = positions < length
        if ancestors is None:
            entries = slot * capacity + positions
        else:
            owners = tl.load(ancestors + row * capacity + positions, real, 0).to(tl.int64)
            entries = (slot * beam + owners) * capacity + positions
        places = cache + entries[:, None] * (2 * heads * width) + columns[None, :]
        wanted = real[:, None] & inside[None, :]
        keys = tl.load(places, wanted, 0).to(tl.float32)
        values = tl.load(places + heads * width, wanted, 0).to(tl.float32)

        scores = tl.sum(keys * query[None, :], 1)
        if bias is not None:
            distances = tl.maximum(positions - (length - 1), -reach)
            scores += tl.load(bias + head * (2 * reach + 1) + reach + distances, real, 0)
        scores = tl.where(real, scores, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, 0))
        weights = tl.exp(scores - new_top)
        rescale = tl.exp(top - new_top)
        total = total * rescale + tl.sum(weights, 0)
        mixed = mixed * rescale + tl.sum(weights[:, None] * values, 0)
        top = new_top
        first += block
    tl.store(out + row * (heads * width) + columns, mixed / total, inside)

    if kept is not None:
        share = tl.load(shares + slot * share_stride + head)
        first = tl.where(share > 0, 0, length)
        while first < length:
            positions = first + tl.arange(0, block)
            real = positions < length
            places = cache + (slot * capacity + positions)[:, None] * (2 * heads * width)
            keys = tl.load(places + columns[None, :], real[:, None] & inside[None, :], 0)
            weights = tl.exp(tl.sum(keys.to(tl.float32) * query[None, :], 1) - top) / total
            tl.atomic_add(kept + row * capacity + positions, share * weights, real, sem="relaxed")
            first += block


def attend(
    queries: Tensor,
    cache: Tensor,
    slots: Tensor,
    lengths: Tensor,
    ancestors: Tensor | None,
    bias: Tensor | None,
    scale: float,
    shares: Tensor | None = None,
    kept: Tensor | None = None,
) -> Tensor:
    sentences, beam, heads, width = queries.shape
    rows = queries.view(sentences * beam, heads * width)
    out = queries.new_empty(queries.shape)
    attend_row[(len(rows), heads)](
        rows,
        rows.stride(0),
        cache,
        slots,
        lengths,
        None if ancestors is None else ancestors.contiguous(),
        None if bias is None else bias.contiguous(),
        shares,
        0 if shares is None else shares.stride(0),
        kept,
        out,
        scale,
        cache.shape[2],
        beam=beam,
        heads=heads,
        width=width,
        reach=0 if bias is None else bias.shape[1] // 2,
        padded_width=triton.next_power_of_2(width),
        block=BLOCK,
        num_warps=2,
    )
    return out
