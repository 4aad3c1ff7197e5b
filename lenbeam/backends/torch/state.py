"""All the search's state, in tensors of fixed shape. A sentence keeps its slot until it ends.

csrc/search/slots.h describes the same memory to the C++ and the CUDA kernels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from lenbeam import _native
from lenbeam.backends import Hypothesis
from lenbeam.backends.requests import LengthRequest, SearchRequest
from lenbeam.kernels.layout import BEAM, BEAM_WORDS, WORD_OF

ALIGNMENT = 8  # The kernels read logits and bans in runs of this many.


@dataclass(frozen=True)
class Shape:
    slots: int
    beam: int
    source: int  # The most tokens that a slot has room for.
    target: int
    banned: tuple[int, ...]
    forces: bool = False  # Whether a sentence may have forced tokens.
    no_repeat_ngram: int = 0
    sampling: tuple[float, int, float] | None = None  # The settings of Draws.


class Rows(NamedTuple):
    """What a model needs for one step. Rows with no live hypothesis hold stale, valid numbers."""

    slots: Tensor  # [sentences]
    positions: Tensor  # [sentences]
    tokens: Tensor  # [sentences, beam]
    ancestors: Tensor  # [sentences, beam, target]: the row in which each position was computed.
    live: Tensor  # [sentences]: how many hypotheses.

    def parents(self) -> Tensor:
        """[sentences, beam]: the row of the last step that each row continues."""
        before = (self.positions - 1).clamp(min=0)[:, None, None].expand(*self.tokens.shape, 1)
        return self.ancestors.gather(2, before)[..., 0].long()


class SearchState:
    def __init__(self, shape: Shape, vocabulary: int, eos: int, device: torch.device) -> None:
        self.shape, self.vocabulary, self.eos, self.device = shape, vocabulary, eos, device
        slots, beam, target = shape.slots, shape.beam, shape.target
        with device:
            self.beams = torch.zeros(slots, BEAM_WORDS, dtype=torch.int32)
            self.links = torch.zeros(slots, target + 1, beam, 2, dtype=torch.int32)
            self.tables = torch.zeros(slots, 3, target)
            self.forced = torch.full((slots, target), -1)
            self.uniforms = torch.zeros(slots, target if shape.sampling else 0)
            self.banned = torch.zeros(vocabulary + -vocabulary % ALIGNMENT, dtype=torch.uint8)
            self._ancestors = torch.zeros(slots, beam, target, dtype=torch.uint8)
            self._own_rows = torch.arange(beam, dtype=torch.uint8)[:, None]
        self.banned[[*shape.banned, eos]] = 1  # EOS takes a path of its own.

    def start(
        self,
        slots: Tensor,
        requests: Sequence[SearchRequest | LengthRequest],
        predicted: Tensor | None,
    ) -> None:
        count, target = len(requests), self.shape.target
        beams, starts = np.zeros(count, BEAM), np.zeros((count, 1), np.int32)
        beams["size"] = self.shape.beam
        tables, forced = np.zeros((count, 3, target), np.float32), np.full((count, target), -1)
        uniforms = np.zeros((count, self.uniforms.shape[1]), np.float32)
        terms = np.zeros((2, count), np.float32)
        for row, each in enumerate(requests):
            if not isinstance(each, SearchRequest):
                continue
            beams["cap"][row], beams["live"][row], starts[row] = each.cap, 1, each.start
            beams["narrows"][row] = each.stopping.narrows
            tables[row, :, : each.cap] = each.tables[:3]
            tables[row, 0, : len(each.prefix.tokens)] = -np.inf
            forced[row, : len(each.prefix.tokens)] = each.prefix.tokens
            terms[:, row] = each.tables.length_weight, each.target_length or 0
            if each.draws:
                uniforms[row, : each.cap] = each.draws.uniforms

        def moved(array: NDArray[Any]) -> Tensor:
            return torch.from_numpy(array).to(self.device)

        self.beams[slots] = moved(beams.view(np.int32).reshape(count, -1))
        self.forced[slots], self.uniforms[slots] = moved(forced), moved(uniforms)
        self.links[slots, 0, :, 1] = moved(starts)
        (weights, lengths), on_device = moved(terms), moved(tables)
        if predicted is not None:
            lengths = torch.where(lengths > 0, lengths, predicted)
        on_device[:, 0] -= (weights * lengths.clamp(min=1).log())[:, None]
        self.tables[slots] = on_device

    def next_rows(self, slots: Tensor) -> Rows:
        """Follows the last step's links. The table of ancestors is all that a reordering copies."""
        positions = self.beams[slots, WORD_OF["length"]].clamp(max=self.shape.target - 1).long()
        parents, tokens = self.links[slots, positions].long().unbind(dim=2)
        ancestors = self._ancestors[slots[:, None], parents]
        column = positions[:, None, None].expand(*parents.shape, 1)
        ancestors.scatter_(2, column, self._own_rows.expand_as(column))
        self._ancestors[slots] = ancestors
        return Rows(slots, positions, tokens, ancestors, self.beams[slots, WORD_OF["live"]])

    def history(self, rows: Rows) -> Tensor:
        """[sentences, beam, target]: each row's tokens from the start token, then stale ones."""
        tokens = self.links[rows.slots, :-1, :, 1].mT
        return tokens.gather(1, rows.ancestors.long()).long()

    def ended(self, slots: Sequence[int]) -> list[int]:
        """This waits for the device."""
        live = self.beams[:, WORD_OF["live"]].tolist()
        return [slot for slot in slots if not live[slot]]

    def hypotheses(self, slots: list[int], n_best: list[int]) -> list[list[Hypothesis] | None]:
        """Of searches that have ended. None for one whose logits gave no distribution."""
        beams = self.beams[slots].cpu().numpy()
        links = self.links[slots, 1 : 1 + int(beams[:, WORD_OF["length"]].max())].cpu().numpy()
        return [
            None
            if beam[WORD_OF["failed"]]
            else [Hypothesis(*h) for h in _native.best_hypotheses(beam, path, n)]
            for beam, path, n in zip(beams, links, n_best, strict=True)
        ]

    def aligned(self, logits: Tensor, slots: Tensor) -> Tensor:
        """The logits as the kernels read them, with no copy if they already are."""
        wanted = (len(slots) * self.shape.beam, self.vocabulary)
        if logits.shape != wanted or logits.device != self.beams.device:
            raise ValueError(f"logits must be {wanted} on {self.device}, not {logits.shape}")
        end = logits.storage_offset() + len(logits) * logits.stride(0)
        if (
            logits.stride(1) == 1
            and logits.stride(0) >= self.vocabulary
            and logits.stride(0) % ALIGNMENT == logits.data_ptr() % 16 == 0
            and end * logits.element_size() <= logits.untyped_storage().nbytes()
        ):
            return logits
        padded = functional.pad(logits, (0, ALIGNMENT - self.vocabulary % ALIGNMENT))
        return padded.contiguous()[:, : self.vocabulary]

    def arguments(self, logits: Tensor, slots: Tensor) -> dict[str, int]:
        """For csrc/python/slot_arguments.h. The caller keeps the tensors alive."""
        tensors = {"logits": logits, "slots": slots, "beams": self.beams, "links": self.links}
        tensors |= {"tables": self.tables, "banned": self.banned}
        return {name: tensor.data_ptr() for name, tensor in tensors.items()} | {
            "stride": logits.stride(0),
            "vocabulary": self.vocabulary,
            "sentences": len(slots),
            "beam": self.shape.beam,
            "capacity": self.shape.target,
            "eos": self.eos,
        }
