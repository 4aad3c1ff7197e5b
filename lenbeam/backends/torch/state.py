"""Each search's state and rules, in tensors of fixed shape. A sentence keeps its slot to its end.

csrc/search/slots.h describes the same memory to the C++ and the CUDA kernels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lenbeam import _native
from lenbeam.backends.reference.rules import listed
from lenbeam.backends.requests import SearchRequest
from lenbeam.backends.torch.transfers import upload
from lenbeam.kernels.layout import BEAM_WORDS, RULES_WORDS, UNLISTED, WORD_OF
from lenbeam.models.shortlist import Shortlist

ALIGNMENT = 16  # The kernels read logits and marks in runs of up to so many.


@dataclass(frozen=True)
class Shape:
    slots: int
    beam: int
    source: int  # The most tokens that a slot has room for.
    target: int
    phrases: int  # Of all its banned sequences together.


class Rows(NamedTuple):
    """What a model needs for one step. Rows with no live hypothesis hold stale, valid numbers."""

    slots: Tensor  # [sentences]
    positions: Tensor  # [sentences]
    tokens: Tensor  # [sentences, beam]
    ancestors: Tensor  # [sentences, beam, target]: the row in which each position was computed.

    def parents(self) -> Tensor:
        """[sentences, beam]: the row of the last step that each row continues."""
        before = (self.positions - 1).clamp(min=0)[:, None, None].expand(*self.tokens.shape, 1)
        return self.ancestors.gather(2, before)[..., 0].long()


class Step(NamedTuple):
    """What a model gives for one."""

    logits: Tensor  # [sentences * beam, vocabulary]
    shifts: Tensor  # [sentences * beam]: what it took from all of a row's logits.
    attention: Tensor | None  # [sentences, beam, up to source], of the heads that were asked for.
    outputs: Tensor | None  # [sentences * beam, width]: what a transformer made the logits from.


def _layout(shape: Shape, vocabulary: int) -> dict[str, tuple[torch.dtype, tuple[int, ...]]]:
    """Of one slot."""
    tokens = vocabulary + -vocabulary % ALIGNMENT
    return {
        "beams": (torch.int32, (BEAM_WORDS,)),
        "rules": (torch.int32, (RULES_WORDS,)),
        "links": (torch.int32, (shape.target + 1, shape.beam, 2)),
        "ancestors": (torch.uint8, (shape.beam, shape.target)),
        "tables": (torch.float32, (4, shape.target)),
        "prefixes": (torch.int32, (shape.target,)),
        "phrases": (torch.int32, (shape.phrases, 2)),
        "timestamps": (torch.int32, (2,)),  # For the step on the host alone.
        "marks": (torch.uint8, (1 + shape.beam, tokens)),
        "widths": (torch.uint8, (tokens,)),
    }


class SearchState:
    beams: Tensor
    rules: Tensor
    links: Tensor
    ancestors: Tensor
    marks: Tensor
    widths: Tensor

    def __init__(self, shape: Shape, vocabulary: int, eos: int, device: torch.device) -> None:
        self.shape, self.vocabulary, self.eos, self.device = shape, vocabulary, eos, device
        self.tensors = {
            name: torch.zeros(shape.slots, *sizes, dtype=dtype, device=device)
            for name, (dtype, sizes) in _layout(shape, vocabulary).items()
        }
        vars(self).update(self.tensors)
        self._own_rows = torch.arange(shape.beam, dtype=torch.uint8, device=device)[:, None]

    @staticmethod
    def slot_bytes(shape: Shape, vocabulary: int) -> int:
        parts = _layout(shape, vocabulary).values()
        return sum(dtype.itemsize * math.prod(sizes) for dtype, sizes in parts)

    def start(
        self,
        slots: Tensor,
        requests: Sequence[SearchRequest],
        predicted: Tensor | None,
        shortlist: Shortlist | None = None,
    ) -> None:
        names = "beams", "rules", "tables", "prefixes", "phrases", "timestamps"
        filled = {name: self.tensors[name] for name in names} | {"marks": self.marks[:, 0]}
        if any(each.budget for each in requests):
            filled["widths"] = self.widths
        arrays = {
            name: np.zeros((len(requests), *to.shape[1:]), str(to.dtype).removeprefix("torch."))
            for name, to in filled.items()
        }
        _native.start_slots(requests, arrays, self.vocabulary, self.shape.target, self.eos)
        arrays["marks"][:, self.vocabulary :] = UNLISTED
        for row, each in enumerate(requests):
            if each.budget:
                arrays["widths"][row, : self.vocabulary] = each.budget.widths
            if each.pruning.listed:
                assert shortlist
                with torch.device("cpu"):
                    kept = listed(torch.zeros(1, self.vocabulary), shortlist, each, self.eos)
                arrays["marks"][row, : self.vocabulary][kept[0].isinf().numpy()] = UNLISTED
        moved = {name: upload(array, self.device) for name, array in arrays.items()}

        terms = [(each.tables.length_weight, each.target_length or 0) for each in requests]
        weights, lengths = upload(np.array(terms, np.float32), self.device).unbind(dim=1)
        if predicted is not None:
            lengths = torch.where(lengths > 0, lengths, predicted)
        term = weights * lengths.clamp(min=1).log()
        moved["rules"][:, WORD_OF["length_term"]] = term.view(torch.int32)
        for name, to in filled.items():
            to[slots] = moved[name]
        self.links[:, 0, :, 1][slots] = moved["rules"][:, WORD_OF["start"], None]

    def field(self, name: str, slots: Tensor) -> Tensor:
        """A whole number of each one's Beam."""
        return self.beams[:, WORD_OF[name]][slots].long()

    def next_rows(self, slots: Tensor) -> Rows:
        """Follows the last step's links. The table of ancestors is all that a reordering copies."""
        positions = self.field("length", slots).clamp(max=self.shape.target - 1)
        parents, tokens = self.links[slots, positions].long().unbind(dim=2)
        ancestors = self.ancestors[slots[:, None], parents]
        column = positions[:, None, None].expand(*parents.shape, 1)
        ancestors.scatter_(2, column, self._own_rows.expand_as(column))
        self.ancestors[slots] = ancestors
        return Rows(slots, positions, tokens, ancestors)

    def aligned(self, logits: Tensor, slots: Tensor) -> Tensor:
        """The logits as the kernels read them, with no copy if they already are."""
        wanted = (len(slots) * self.shape.beam, self.vocabulary)
        if logits.shape != wanted or logits.device != self.beams.device:
            raise ValueError(f"logits must be {wanted} on {self.device}, not {logits.shape}")
        end = logits.storage_offset() + len(logits) * logits.stride(0)
        if (
            logits.stride(1) == 1
            and logits.stride(0) >= self.vocabulary
            and logits.stride(0) % ALIGNMENT == 0
            and logits.data_ptr() % 16 == 0
            and end * logits.element_size() <= logits.untyped_storage().nbytes()
        ):
            return logits
        padded = functional.pad(logits, (0, ALIGNMENT - self.vocabulary % ALIGNMENT))
        return padded.contiguous()[:, : self.vocabulary]

    def arguments(self, **given: Tensor) -> dict[str, int]:
        """For csrc/python/slot_arguments.h, from the logits, shifts and slots, and any tensors that
        stand in for its own. The caller keeps them alive.
        """
        return {name: tensor.data_ptr() for name, tensor in (self.tensors | given).items()} | {
            "stride": given["logits"].stride(0),
            "sentences": len(given["slots"]),
            "beam": self.shape.beam,
            "capacity": self.shape.target,
            "phrase_room": self.shape.phrases,
            "vocabulary": self.vocabulary,
            "padded_vocabulary": self.marks.shape[2],
            "eos": self.eos,
        }
