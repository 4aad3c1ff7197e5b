"""All the search's state, in tensors of fixed shape. A sentence keeps its slot until it ends.

csrc/engine/slots.h describes the same memory to the C++ and the CUDA kernels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lenbeam import _native
from lenbeam.backends import Hypothesis, Request

# A row of `SearchState.beams` is the struct Beam of csrc/engine/beam.h, as 32-bit words.
BEAM = _native.beam_type()
BEAM_WORDS = BEAM.itemsize // 4
WORD_OF = {name: field[1] // 4 for name, field in (BEAM.fields or {}).items()}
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


class SearchState:
    def __init__(
        self, shape: Shape, vocabulary: int, start: int, eos: int, device: torch.device
    ) -> None:
        self.shape, self.vocabulary, self.eos, self.device = shape, vocabulary, eos, device
        self._start = start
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
        self.links[:, 0, :, 1] = start
        self.banned[[*shape.banned, eos]] = 1  # EOS takes a path of its own.

    def start(self, slots: Tensor, requests: Sequence[Request], predicted: Tensor | None) -> None:
        beams = np.zeros(len(requests), BEAM)
        beams["size"] = self.shape.beam
        beams["cap"] = [len(each.tables.scale) for each in requests]
        beams["live"] = [each.n_best > 0 for each in requests]
        self.beams[slots] = (
            torch.from_numpy(beams.view(np.int32)).view(len(beams), -1).to(self.device)
        )

        tables = np.zeros((len(requests), 3, self.shape.target), np.float32)
        forced = np.full((len(requests), self.shape.target), -1)
        for table, tokens, each in zip(tables, forced, requests, strict=True):
            if each.n_best:
                table[:, : len(each.tables.scale)] = each.tables[:3]
                table[0, : len(each.forced)] = -np.inf
                tokens[: len(each.forced)] = each.forced
        self.forced[slots] = torch.from_numpy(forced).to(self.device)
        if self.shape.sampling:
            uniforms = np.zeros(forced.shape, np.float32)
            for row, each in zip(uniforms, requests, strict=True):
                if each.draws:
                    row[: len(each.draws.uniforms)] = each.draws.uniforms
            self.uniforms[slots] = torch.from_numpy(uniforms).to(self.device)
        starts = [[self._start if each.start is None else each.start] for each in requests]
        self.links[slots, 0, :, 1] = torch.tensor(starts, dtype=torch.int32, device=self.device)
        terms = [(each.tables.length_weight, each.target_length or 0) for each in requests]
        weights, lengths = torch.tensor(terms, dtype=torch.float32, device=self.device).T
        if predicted is not None:
            lengths = torch.where(lengths > 0, lengths, predicted)
        on_device = torch.from_numpy(tables).to(self.device)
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
            else [
                Hypothesis(h.tokens, h.score, h.capped)
                for h in _native.best_hypotheses(beam, path, n)
            ]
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
