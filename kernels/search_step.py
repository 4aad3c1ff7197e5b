"""The fused search step. Its reference is `best_candidates` in lenbeam/backends/reference.py.

One program for each row reads its logits once, a block at a time, with a running maximum, a running
sum and a list of its best tokens. Then one program for each sentence takes the best of its rows'
candidates in turn, and does what `Beam::advance` in csrc/search/beam.h does.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from lenbeam.kernels.layout import BEAM_WORDS, WORD_OF

BLOCK = 4096

# Where the fields of a Beam are, in 32-bit words.
WORDS = tl.constexpr(BEAM_WORDS)
CAP = tl.constexpr(WORD_OF["cap"])
LENGTH = tl.constexpr(WORD_OF["length"])
LIVE = tl.constexpr(WORD_OF["live"])
FINISHED_COUNT = tl.constexpr(WORD_OF["finished_count"])
NARROWS = tl.constexpr(WORD_OF["narrows"])
FAILED = tl.constexpr(WORD_OF["failed"])
SUMS = tl.constexpr(WORD_OF["sums"])
FINISHED = tl.constexpr(WORD_OF["finished"])

INFINITY = tl.constexpr(float("inf"))
NO_TOKEN = tl.constexpr(1 << 30)


@triton.jit
def summarize_rows(
    logits: tl.tensor,
    stride: tl.tensor,
    slots: tl.tensor,
    beams: tl.tensor,
    tables: tl.tensor,
    banned: tl.tensor,
    scores: tl.tensor,
    tokens: tl.tensor,
    capacity: tl.tensor,
    eos: tl.constexpr,
    vocabulary: tl.constexpr,
    beam: tl.constexpr,
    padded_beam: tl.constexpr,
    block: tl.constexpr,
) -> None:
    """Writes a row's best `beam` tokens, in no order, and then EOS."""
    row = tl.program_id(0).to(tl.int64)
    slot = tl.load(slots + row // beam)
    state = beams + slot * WORDS
    if row % beam < tl.load(state + LIVE):
        logits += row * stride
        places = tl.arange(0, padded_beam)
        best = tl.where(places < beam, -INFINITY, INFINITY)
        best_tokens = NO_TOKEN + places
        worst = tl.min(best, 0)
        # Finite, so that a logit of minus infinity never gives inf - inf.
        row_max = tl.full([], -3.4e38, tl.float32)
        sums = tl.zeros([block], tl.float32)
        for first in range(0, vocabulary, block):
            columns = first + tl.arange(0, block)
            x = tl.load(logits + columns, columns < vocabulary, -INFINITY).to(tl.float32)
            top = tl.max(x, 0)
            new_max = tl.maximum(row_max, top)
            sums = sums * tl.exp(row_max - new_max) + tl.exp(x - new_max)
            row_max = new_max
            if top > worst:
                allowed = tl.load(banned + columns, columns < vocabulary, 1) == 0
                x = tl.where(allowed & (x == x), x, -INFINITY)
                top = tl.max(x, 0)
                # Tokens arrive in rising order, so an equal logit never displaces a lower token.
                while top > worst:
                    token = tl.min(tl.where(x == top, columns, NO_TOKEN), 0)
                    leaves = best_tokens == tl.max(tl.where(best == worst, best_tokens, -1), 0)
                    best = tl.where(leaves, top, best)
                    best_tokens = tl.where(leaves, token, best_tokens)
                    worst = tl.min(best, 0)
                    x = tl.where(columns == token, -INFINITY, x)
                    top = tl.max(x, 0)

        log_sum = tl.log(tl.sum(sums, 0))
        so_far = tl.load(state + SUMS + row % beam).to(tl.float32, bitcast=True)
        out = row * (beam + 1)
        tl.store(scores + out + places, so_far + (best - row_max - log_sum), places < beam)
        tl.store(tokens + out + places, best_tokens, places < beam)
        # This is NaN if the logits give no distribution.
        eos_score = so_far + (tl.load(logits + eos).to(tl.float32) - row_max - log_sum)
        bonus = tl.load(tables + slot * 3 * capacity + tl.load(state + LENGTH))
        tl.store(scores + out + beam, eos_score + bonus)
        tl.store(tokens + out + beam, eos)


@triton.jit
def write_finished(
    entry: tl.tensor,
    score: tl.tensor,
    tokens: tl.tensor,
    last: tl.tensor,
    capped: tl.tensor,
    wanted: tl.tensor,
) -> None:
    tl.store(entry, score.to(tl.int32, bitcast=True), wanted)
    tl.store(entry + 1, tokens, wanted)
    tl.store(entry + 2, last, wanted)
    tl.store(entry + 3, capped, wanted)


@triton.jit
def advance_beams(
    scores: tl.tensor,
    tokens: tl.tensor,
    slots: tl.tensor,
    beams: tl.tensor,
    links: tl.tensor,
    tables: tl.tensor,
    capacity: tl.tensor,
    eos: tl.constexpr,
    vocabulary: tl.constexpr,
    beam: tl.constexpr,
    padded_beam: tl.constexpr,
    padded_candidates: tl.constexpr,
) -> None:
    sentence = tl.program_id(0).to(tl.int64)
    slot = tl.load(slots + sentence)
    state = beams + slot * WORDS
    rows = tl.load(state + LIVE)
    length = tl.load(state + LENGTH)
    finished = tl.load(state + FINISHED_COUNT)
    taken = tl.where(tl.load(state + NARROWS) > 0, beam - finished, 2 * beam)
    tl.debug_barrier()  # No thread may write the state before all have read it.
    if rows > 0:
        scale = tl.load(tables + (slot * 3 + 1) * capacity + length)
        offset = tl.load(tables + (slot * 3 + 2) * capacity + length)
        indices = tl.arange(0, padded_candidates)
        real = indices < rows * (beam + 1)
        first = sentence * beam * (beam + 1)
        x = tl.load(scores + first + indices, real, -INFINITY)
        failed = tl.max((x != x).to(tl.int32), 0)
        x = tl.where((failed == 0) & (x > -INFINITY), x, -INFINITY)
        # Of equal scores the lowest key wins: the lower hypothesis, and then the lower token.
        keys = indices // (beam + 1) * vocabulary + tl.load(tokens + first + indices, real, 0)

        places = tl.arange(0, padded_beam)
        sums = tl.zeros([padded_beam], tl.float32)
        survivors = tl.zeros([padded_beam], tl.int32)
        live = tl.zeros([], tl.int32)
        for rank in range(2 * beam):
            top = tl.where(rank < taken, tl.max(x, 0), -INFINITY)
            key = tl.min(tl.where(x == top, keys, NO_TOKEN), 0)
            x = tl.where(keys == key, -INFINITY, x)
            ends = (top > -INFINITY) & (key % vocabulary == eos) & (rank < beam)
            entry = state + FINISHED + 4 * finished
            write_finished(entry, top * scale + offset, length, key // vocabulary, 0, ends)
            finished += ends.to(tl.int32)
            lives = (top > -INFINITY) & (key % vocabulary != eos) & (live < beam)
            here = places == tl.where(lives, live, -1)
            sums = tl.where(here, top, sums)
            survivors = tl.where(here, key, survivors)
            live += lives.to(tl.int32)

        length += 1
        link = links + ((slot * (capacity + 1) + length) * beam + places) * 2
        tl.store(link, survivors // vocabulary, places < live)
        tl.store(link + 1, survivors % vocabulary, places < live)
        tl.store(state + SUMS + places, sums.to(tl.int32, bitcast=True), places < live)
        live = tl.where(finished >= beam, 0, live)
        capped = tl.where(length >= tl.load(state + CAP), live, 0)
        entries = state + FINISHED + 4 * (finished + places)
        write_finished(entries, sums * scale + offset, length, places, 1, places < capped)
        tl.store(state + LENGTH, length)
        tl.store(state + LIVE, live - capped)
        tl.store(state + FINISHED_COUNT, finished + capped)
        tl.store(state + FAILED, failed)


def search_step(logits: Tensor, slots: Tensor, state: Any) -> None:
    """`state` is the torch back end's SearchState."""
    logits = state.aligned(logits, slots)
    beam, capacity = state.shape.beam, state.shape.target
    scores = logits.new_empty((len(logits), beam + 1), dtype=torch.float32)
    tokens = torch.empty_like(scores, dtype=torch.int32)
    sizes = capacity, state.eos, state.vocabulary, beam, triton.next_power_of_2(beam)
    summarize_rows[(len(logits),)](
        logits,
        logits.stride(0),
        slots,
        state.beams,
        state.tables,
        state.banned,
        scores,
        tokens,
        *sizes,
        block=min(BLOCK, triton.next_power_of_2(state.vocabulary)),
        num_warps=8,
    )
    candidates = triton.next_power_of_2(beam * (beam + 1))
    advance_beams[(len(slots),)](
        scores,
        tokens,
        slots,
        state.beams,
        state.links,
        state.tables,
        *sizes,
        candidates,
        num_warps=1 if candidates <= 256 else 8,
    )
