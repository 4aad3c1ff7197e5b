"""Puts any model with `encode`, `step` and `reorder` on the torch back end.

Its state is opaque, so sentences that were encoded together stay a group, which only shrinks.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from lenbeam.backends.torch.state import Rows, Shape
from lenbeam.checkpoints.spec import Interface
from lenbeam.nn.protocol import SteppingModel
from lenbeam.nn.transformer import every_head


@dataclass
class _Group:
    state: Any
    places: dict[int, int]  # Of its sentences in the state, by their slots.
    stepped: bool = False  # Until then, a sentence has one row.


class DynamicModel:
    is_static = False

    def __init__(
        self, model: SteppingModel, spec: Interface, device: torch.device, dtype: torch.dtype
    ) -> None:
        self._model, self.spec, self.device, self.dtype = model, spec, device, dtype

    def slot_bytes(self, shape: Shape) -> int:
        """A guess, since the state is unknown. Running out of memory halves the batch."""
        return shape.beam * (16 * self.spec.vocabulary + 4096 * (shape.source + shape.target))

    def allocate(self, shape: Shape) -> list[_Group]:
        return []

    def encode(
        self, cache: list[_Group], slots: Tensor, source: Tensor, sizes: Tensor
    ) -> Tensor | None:
        places = {slot: place for place, slot in enumerate(slots.tolist())}
        for group in cache:
            group.places = {slot: at for slot, at in group.places.items() if slot not in places}
        with autocast(self.device, self.dtype):
            cache[:] = [group for group in cache if group.places]
            cache.append(_Group(self._model.encode(source, sizes), places))
            return self._model.predict_length(cache[-1].state)

    def step(self, cache: list[_Group], rows: Rows) -> Tensor:
        sentences, beam = rows.tokens.shape
        logits = torch.zeros(sentences, beam, self.spec.vocabulary, device=self.device)
        parents = rows.parents()
        pairs = enumerate(zip(rows.slots.tolist(), rows.live.tolist(), strict=True))
        live = {slot: index for index, (slot, count) in pairs if count}
        for group in cache:
            kept = [slot for slot in group.places if slot in live]
            if kept:
                chosen = [live[slot] for slot in kept]
                first = parents.new_tensor([group.places[slot] for slot in kept])[:, None]
                order = first * beam + parents[chosen] if group.stepped else first.expand(-1, beam)
                found = self._advance(group, order.flatten(), rows.tokens[chosen].flatten())
                logits[chosen] = found.reshape(len(kept), beam, -1).float()
            group.places = {slot: place for place, slot in enumerate(kept)}
        return logits.flatten(0, 1)

    def attention(self, cache: list[_Group]) -> Tensor:
        (group,) = cache
        return every_head(self._model, group.state)

    def _advance(self, group: _Group, order: Tensor, tokens: Tensor) -> Tensor:
        with autocast(self.device, self.dtype):
            logits, group.state = self._model.step(self._model.reorder(group.state, order), tokens)
        group.stepped = True
        return logits


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    half = dtype != torch.float32
    return torch.autocast(device.type, dtype if half else None, half, False)
