"""The fused search step. Its reference is `beam_search` in lenbeam/backends/reference/search.py.

`summarize_rows` finds each row's candidates, and `advance_beams` takes each sentence's step.
csrc/search/slots.h gives the layout of their tensors.
"""

from typing import Any

import torch
import triton
from torch import Tensor

from lenbeam.kernels.bookkeeper import advance_beams
from lenbeam.kernels.fields import OFFSETS
from lenbeam.kernels.layout import most_choices
from lenbeam.kernels.rows import summarize_rows

BLOCK = 4096


def search_step(logits: Tensor, shifts: Tensor, slots: Tensor, state: Any) -> None:
    """`state` is the torch back end's SearchState."""
    logits = state.aligned(logits, slots)
    beam, choices = state.shape.beam, most_choices(state.shape.beam)
    scores = logits.new_empty((len(logits), choices + 1), dtype=torch.float32)
    tokens = torch.empty_like(scores, dtype=torch.int32)
    shared = [scores, tokens, slots, state.beams, state.rules, state.links, state.ancestors]
    shared += state.tables, state.prefixes, state.shape.target
    padded_vocabulary = state.marks.shape[2]
    sizes = state.eos, state.vocabulary, padded_vocabulary, beam, choices, OFFSETS
    summarize_rows[(len(logits),)](
        *shared,
        logits,
        logits.stride(0),
        shifts,
        state.marks,
        state.phrases,
        state.shape.phrases,
        *sizes,
        padded_choices=triton.next_power_of_2(choices),
        token_bits=state.vocabulary.bit_length(),
        block=min(BLOCK, triton.next_power_of_2(padded_vocabulary)),
        num_warps=8,
    )
    candidates = triton.next_power_of_2(beam * (choices + 1))
    advance_beams[(len(slots),)](
        *shared,
        state.widths,
        *sizes,
        padded_candidates=candidates,
        padded_ranks=triton.next_power_of_2(2 * beam),
        num_warps=1 if candidates <= 256 else 8,
    )
